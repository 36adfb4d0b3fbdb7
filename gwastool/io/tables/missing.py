"""Which cells mean that a value is missing: the usual words, codes of nines, and what --missing says."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from gwastool.core.arrays import Floats
from gwastool.io.numbers import MISSING_WORDS, parse_numbers

USUAL_CODES = (-9.0, -99.0, -999.0, -9999.0)
# 9, 99, 99.9, 999, -999.9 and so on
NINES = np.array(
    [
        float(f"{sign}{'9' * whole}.{'9' * decimals}")
        for sign in "+-"
        for whole in range(1, 10)
        for decimals in range(5)
    ]
)


def _numbers_among(codes: Sequence[str]) -> Floats:
    numbers = parse_numbers(pl.Series(codes, dtype=pl.String)).values
    return numbers[np.isfinite(numbers)]


class MissingCodes:
    """The items of --missing: CODE for every column, or COLUMN=CODE for one."""

    def __init__(self, items: Sequence[str]) -> None:
        self._general = [item.lower() for item in items if "=" not in item]
        self.by_column: dict[str, list[str]] = {}
        for column, _, code in (item.rpartition("=") for item in items if "=" in item):
            self.by_column.setdefault(column.strip(), []).append(code.strip().lower())
        self._own = {column.casefold(): codes for column, codes in self.by_column.items()}
        numbers = _numbers_among(self._general)
        self._general_numbers = numbers if len(numbers) or "na" in self._general else None
        is_word = parse_numbers(pl.Series(self._general, dtype=pl.String)).words
        self.words = [code for code, word in zip(self._general, is_word, strict=True) if word]

    def own(self, column: str) -> list[str] | None:
        return self._own.get(column.casefold())

    def numbers(self, column: str) -> Floats | None:
        """The numbers that the user declared missing; None leaves it to `judge_nines`."""
        own = self.own(column)
        return self._general_numbers if own is None else _numbers_among(own)

    def among_levels(self, column: str, cells: Sequence[str], plink: bool) -> set[str]:
        """Those of a factor's cells that are no level. `plink` is for a table in PLINK's layout."""
        words, distinct = self.own(column), set(cells)
        if words is None:
            usual = [f"{code:g}" for code in USUAL_CODES] if self._general_numbers is None else []
            # A treatment may be `none`, and a score `-` where others are `+`.
            levels = {"none", *(["-", "--"] if any(re.fullmatch(r"\++", cell) for cell in distinct) else [])}
            words = [*MISSING_WORDS - levels, *usual, *self._general]
            if plink and "NONE" in distinct:
                return {"NONE", *self.among_levels(column, cells, False)}
        return {cell for cell in distinct if not cell or cell.lower() in words}


def judge_nines(values: Floats) -> tuple[list[float], list[float]]:
    """The codes among a column's numbers that mean missing, and those that could as well be values.

    -9, -99, -999 and -9999 are missing unless other values come near them. Any other code of nines must
    repeat, and lie further from the other values than these do from each other.
    """
    codes, repeats = np.unique(values[np.isin(values, NINES)], return_counts=True)
    suspects = codes[(repeats > 1) | np.isin(codes, USUAL_CODES)]
    others = values[np.isfinite(values) & ~np.isin(values, suspects)]
    low, high = (others.min(), others.max()) if len(others) else (0.0, 0.0)
    missing, doubtful = list[float](), list[float]()
    for code in suspects.tolist():
        gap = max(low - code, code - high) / (high - low) if high > low else 0
        if code in USUAL_CODES:
            (missing if low > code / 2 else doubtful).append(code)
        elif code == 9:  # the top of many scales
            doubtful += [code] * bool(gap > 2)
        elif gap > 0.2:
            (missing if gap > 1 else doubtful).append(code)
    return missing, doubtful
