"""Decides what the numbers of a table stand for, from all of them together."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from gwastool.core.arrays import Bools, Floats, Ints
from gwastool.errors import InputError
from gwastool.settings.inputs import GenotypeSource
from gwastool.wording import some_of

_MISSING_DIGITS = 5, 9  # BLUPF90's and EIGENSTRAT's
_OVERSHOOT = 0.5  # imputation may pass a homozygote by this much
_RARE = 0.05
_LEAST_HOMOZYGOTES = 0.35  # of one kind, for each heterozygote. An F2 has 0.5
Stated = Literal["copies", "centred"] | None  # what a table's format says that its numbers are


@dataclass(frozen=True)
class Coding:
    low: float  # the number for no copy of A1
    high: float  # and for all
    ploidy: int

    def shares(self, values: Floats) -> Floats:
        """NaN for a number outside the range."""
        return np.where(self.fits(values), ((values - self.low) / (self.high - self.low)).clip(0, 1), np.nan)

    def fits(self, values: Floats) -> Bools:
        return (values > self.low - _OVERSHOOT) & (values < self.high + _OVERSHOOT)


def _range(values: Floats, uses: Ints, ploidy: int | None) -> tuple[int, int]:
    """Of ascending values, without the codes for a missing call and the few that imputation overshot."""
    gap = values[-1] > ploidy if ploidy else values[-2:][0] <= values[-1] - 3 + _OVERSHOOT
    if values[-1] in _MISSING_DIGITS and len(values) > 1 and gap:
        values, uses = values[:-1], uses[:-1]
    if (
        values[0] == -1
        and values[-1] > 1 + _OVERSHOOT
        and values[1] >= 0
        and uses[0] < uses[values > 1].sum()
    ):
        values, uses = values[1:], uses[1:]
    held = np.cumsum(uses) / uses.sum()
    usual = values[(values % 1 == 0) | ((held > 0.01) & (held - uses / uses.sum() < 0.99))]
    low, high = math.floor(usual[0] + _RARE), math.ceil(usual[-1] - _RARE)
    return min(low, math.floor(values[0] + _OVERSHOOT)), max(high, math.ceil(values[-1] - _OVERSHOOT))


def find_coding(path: Path, values: Floats, uses: Ints, source: GenotypeSource, stated: Stated) -> Coding:
    """From the ascending `values` of a table."""
    given, shares = source.ploidy, uses / uses.sum()
    if source.geno_coding:
        low, high = source.geno_coding
        return Coding(low, high, given or max(round(high - low), 2))
    (low, high), ploidy, fractional = _range(values, uses, given), given or 2, bool((values % 1).any())
    if low >= 0 and high <= ploidy and (stated == "copies" or (not low and (high > 1 or ploidy > 2))):
        return Coding(0, ploidy, ploidy)
    if (low, high) == (0, 1) and fractional:
        return Coding(0, 1, ploidy)
    # A stray number, or a code for missing calls, would be rare or skip a class.
    every_class = set(np.rint(values).tolist()) >= set(range(high + 1))
    if (
        not given
        and not low
        and not high % 2
        and every_class
        and shares[(values > 2) & (values <= high)].sum() > _RARE
    ):
        return Coding(0, high, high)
    # If -1 were a missing call, it would be few.
    plenty = shares[values == low].sum() > _LEAST_HOMOZYGOTES * shares[values == 0].sum()
    if low == -high and 2 * high == ploidy and (fractional or high > 1 or plenty or stated == "centred"):
        return Coding(low, high, ploidy)
    readings = {
        (0, 1): "--geno-coding 0,1 if 1 is a homozygote, or --geno-coding 0,2 if it is a heterozygote",
        (-1, 1): "--geno-coding=-1,1 if -1 is a homozygote, or --geno-coding 0,1 if it is a missing call",
    }
    usual = (
        "--geno-coding LOW,HIGH with the numbers of the two homozygotes. Other whole numbers are then missing"
    )
    whole = [f"{value:g} ({share:.1%})" for value, share in zip(values, shares, strict=True) if not value % 1]
    raise InputError(
        f"{path}: numbers from {low} to {high} could be read in several ways. It has "
        f"{some_of(whole, 8) or 'only fractions'}.\n"
        f"Add {readings.get((low, high), usual)}. Polyploids may need --ploidy."
    )
