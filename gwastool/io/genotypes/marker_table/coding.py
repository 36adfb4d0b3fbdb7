"""Decides what the numbers of a table stand for, from all of them together."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gwastool.core.arrays import Bools, Floats, Ints
from gwastool.errors import InputError
from gwastool.settings.inputs import GenotypeSource

_MISSING_DIGITS = 5, 9  # BLUPF90's and EIGENSTRAT's
_OVERSHOOT = 0.5  # imputation may pass a homozygote by this much
_RARE = 0.05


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


def _range(values: Floats, uses: Ints) -> tuple[int, int]:
    """Of ascending values, without the codes for a missing call and the few that imputation overshot."""
    if values[-1] in _MISSING_DIGITS and len(values) > 1 and values[-2] <= values[-1] - 3 + _OVERSHOOT:
        values, uses = values[:-1], uses[:-1]
    if values[0] == -1 and values[-1] > 1 + _OVERSHOOT and values[1] >= 0:
        values, uses = values[1:], uses[1:]
    held = np.cumsum(uses) / uses.sum()
    usual = values[(values % 1 == 0) | ((held > 0.01) & (held - uses / uses.sum() < 0.99))]
    low, high = math.floor(usual[0] + _RARE), math.ceil(usual[-1] - _RARE)
    return min(low, math.floor(values[0] + _OVERSHOOT)), max(high, math.ceil(values[-1] - _OVERSHOOT))


def find_coding(path: Path, values: Floats, uses: Ints, source: GenotypeSource, copies: bool) -> Coding:
    """From the ascending `values` of a table. With `copies`, its format says that they count an allele."""
    given = source.ploidy
    if source.geno_coding:
        low, high = source.geno_coding
        return Coding(low, high, given or max(round(high - low), 2))
    low, high = _range(values, uses)
    fractional = bool((values % 1).any())
    if low >= 0 and high <= (given or 2) and (copies or high > 1 or (given or 2) > 2) and (copies or not low):
        return Coding(0, given or 2, given or 2)
    if (low, high) == (0, 1) and fractional:
        return Coding(0, 1, given or 2)
    if not given and low == 0 and high > 2 and not high % 2:
        return Coding(0, high, high)
    shares = {value: uses[values == value].sum() / uses.sum() for value in (-1, 0)}
    if (
        low == -high
        and 2 * high == (given or 2)
        and (fractional or shares[-1] > _RARE * shares[0] or high > 1)
    ):
        return Coding(low, high, 2 * high)
    readings = {
        (0, 1): "--geno-coding 0,1 if 1 is a homozygote, or --geno-coding 0,2 if it is a heterozygote",
        (-1, 1): "--geno-coding=-1,1 if -1 is a homozygote, or --geno-coding 0,1 if it is a missing call",
        (0, 3): "--geno-coding 0,2 if 3 is a missing call, or --ploidy if the samples are polyploid",
    }
    remedy = readings.get((low, high), "--geno-coding with the numbers of the two homozygotes, such as 0,2")
    beside = f" with --ploidy {given}" if given else ""
    raise InputError(
        f"{path}: numbers from {low} to {high} could be read in several ways{beside}. Add {remedy}."
    )
