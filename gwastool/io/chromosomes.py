"""Chromosome names, which stay text: no karyotype is assumed."""

import re
from collections.abc import Iterable

import numpy as np
import polars as pl

from gwastool.core.arrays import Ints

_PREFIX = re.compile(r"^(chromosome|chrom|chr)[_ .-]?(?=.)")
_NUMBER = re.compile(r"([0-9]+)")
_PLINK_CODES = {"X": "23", "Y": "24", "XY": "25", "MT": "26", "M": "26"}


def canonical(name: str) -> str:
    """One spelling for `1`, `chr1`, `Chr01` and pandas' `1.0`."""
    bare = re.sub(r"^(\d+)\.0+$", r"\1", _PREFIX.sub("", name.strip().lower()))
    return _NUMBER.sub(lambda digits: digits[0].lstrip("0") or "0", bare).upper()


def plink_codes(names: Iterable[str]) -> dict[str, str]:
    """PLINK's numbers for X, Y, XY and MT, unless these chromosomes use those numbers for others."""
    present = set(map(canonical, names))
    highest = max((int(name) for name in present if name.isdecimal()), default=0)
    own_numbers = highest > 26 or (highest > 22 and not present.isdisjoint(_PLINK_CODES))
    return {} if own_numbers else _PLINK_CODES


def as_spelled_in(names: Iterable[str], others: Iterable[str]) -> dict[str, str]:
    """Each name's canonical form, with X for 23 or the reverse where that is how `others` have it."""
    plain, known = {name: canonical(name) for name in names}, set(map(canonical, others))
    codes = plink_codes(plain.values()) and plink_codes(known)
    by_code = {codes.get(name, name): name for name in sorted(known)}
    return {
        name: own if own in known else by_code.get(codes.get(own, own), own) for name, own in plain.items()
    }


def natural_key(name: str) -> tuple[tuple[str, int, str], ...]:
    """Sorts 1, 1A, 2, 10, scaffold_2, scaffold_10, X."""
    parts = [*_NUMBER.split(canonical(name)), ""]
    return tuple((text, len(digits), digits) for text, digits in zip(parts[::2], parts[1::2], strict=True))


def chromosome_ranks(variants: pl.DataFrame) -> Ints:
    """Each row's chromosome as its rank in natural order. Spellings of one chromosome share a rank."""
    column = variants["CHR"].cast(pl.String) if variants["CHR"].dtype.is_numeric() else variants["CHR"]
    column = column.cast(pl.Categorical)
    distinct = column.unique()
    keys = [natural_key(name) for name in distinct]
    rank_of = {key: rank for rank, key in enumerate(sorted(set(keys)))}
    codes = distinct.to_physical().to_numpy()
    ranks = np.zeros(int(codes.max(initial=0)) + 1, np.int32)
    ranks[codes] = [rank_of[key] for key in keys]
    return np.take(ranks, column.to_physical().to_numpy())
