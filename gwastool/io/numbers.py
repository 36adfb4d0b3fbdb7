"""Numbers as people and spreadsheets spell them: 1234.5, 1234,5, 1,234.5, 1.234,5, 1 234,5, 1.2345E+03."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np
import polars as pl

from gwastool.core.arrays import Bools, Floats, Ints

# With no number to show the mark, 1.234 is a decimal; 1,234 is one among semicolons, and doubtful elsewhere.
DecimalMark = Literal[".", ",", "unknown", "semicolons", "mixed"]
LARGEST_WHOLE = 2**53
MISSING_WORDS = frozenset(
    ["", ".", "-", "--", "\u2013", "\u2014", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none"]
)

# 1,234 and 1.234 are either a little over one or over a thousand; the file's other numbers decide.
_EITHER = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_SPACED = r"^[+-]?\d{1,3}([ '\u2019\u00a0\u202f\u2009]\d{3})+([.,]\d*)?$"
_COMMA_GROUPS = r"^[+-]?[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d*)?$"
_POINT_GROUPS = r"^[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?$"
_A_FEW_THOUSAND, _HUNDREDS = r"^[+-]?[1-9]\.\d{3}$", r"^[+-]?[1-8]\d\d$"
_DECIMAL = r"^[+-]?\d*{}\d+([eE][+-]?\d+)?$"


@dataclass(frozen=True)
class Numbers:
    values: Floats  # NaN where missing or unreadable
    words: Bools  # neither a number nor a word for missing
    unreadable: Bools  # words, infinities, and numbers that could be read in two ways

    @staticmethod
    def complaint(cell: str, remedy: str = "Save the file with decimal points and no digit groups.") -> str:
        if re.match(_EITHER, cell):
            readings = f"{cell.replace(',', '.')} or {re.sub('[.,]', '', cell)}"
            return f"{cell!r} could be {readings}. {remedy}"
        return f"{cell[:40]!r} is not a finite number. Correct it, or write NA if it is missing."


def _tidied(cells: pl.Series) -> pl.DataFrame:
    cell = pl.col("cell")
    frame = cells.to_frame("cell").select(
        cell.str.replace_all("[\u2212\u2013]", "-").str.strip_chars_end("% \xa0")
    )
    unspaced = cell.str.replace_all(r"[^\d.,+-]", "")
    return frame.select(pl.when(cell.str.contains(_SPACED)).then(unspaced).otherwise(cell))


def _evidence(cells: pl.Series) -> Bools:
    """(2, len(cells)): the cells that are numbers only with a decimal comma, and only with a point."""
    plain = _tidied(cells).to_series()
    decided = ~plain.str.contains(_EITHER)
    patterns = f"{_DECIMAL.format(',')}|{_POINT_GROUPS}", f"{_DECIMAL.format('[.]')}|{_COMMA_GROUPS}"
    return np.array([(plain.str.contains(pattern) & decided).to_numpy() for pattern in patterns])


@dataclass(frozen=True)
class DecimalMarks:
    """A column's own numbers show its mark. Where they do not, those of the whole file may."""

    usual: DecimalMark = "."
    by_column: Mapping[int, DecimalMark] = field(default_factory=dict)

    @classmethod
    def found_in(cls, blocks: Iterable[tuple[pl.Series, Ints]], semicolons: bool = False) -> Self:
        """Each block is some cells, and the column of each."""
        commas, points, thousands, hundreds = (Counter[int]() for _ in range(4))
        for cells, columns in blocks:
            sizes = (cells.str.contains(pattern).to_numpy() for pattern in (_A_FEW_THOUSAND, _HUNDREDS))
            for votes, voting in zip(
                (commas, points, thousands, hundreds), (*_evidence(cells), *sizes), strict=True
            ):
                votes.update(columns[voting].tolist())
        by_column: dict[int, DecimalMark] = dict.fromkeys(commas - points, ",")
        by_column |= dict.fromkeys(points - commas, ".")
        marks = set(by_column.values())
        usual: DecimalMark = (
            "mixed" if len(marks) > 1 else next(iter(marks), "semicolons" if semicolons else "unknown")
        )
        # 1.354 beside 508 is more likely over a thousand than a little over one.
        grouped = (thousands & hundreds).keys() - by_column.keys() if usual != "," else set()
        by_column = by_column if usual == "mixed" else {}
        return cls(usual, by_column | dict.fromkeys(grouped, "," if usual == "semicolons" else "mixed"))

    def parse(self, cells: pl.Series, columns: Sequence[int] = (-1,)) -> Numbers:
        """The cells run through `columns` in turn, row after row."""
        numbers = parse_numbers(cells, self.usual)
        for mark in set(self.by_column.values()):
            own = np.resize([self.by_column.get(column) == mark for column in columns], len(cells))
            other = parse_numbers(cells.filter(own), mark)
            numbers.values[own], numbers.unreadable[own] = other.values, other.unreadable
        return numbers


def _respelled(cells: pl.Series, mark: DecimalMark) -> pl.DataFrame:
    cell = pl.col("cell")
    either = cell.str.contains(_EITHER)
    plain = (
        pl.when(cell.str.contains(_COMMA_GROUPS) & (~either | (mark == ".")))
        .then(cell.str.replace_all(",", "", literal=True))
        .when(cell.str.contains(_POINT_GROUPS) & (~either | (mark == ",")))
        .then(cell.str.replace_all(".", "", literal=True))
        .otherwise(cell)
    )
    return _tidied(cells).select(
        value=plain.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False),
        doubtful=either & (cell.str.contains(",", literal=True) & (mark == "unknown") | (mark == "mixed")),
    )


def is_missing(cells: pl.Series) -> Bools:
    return cells.str.to_lowercase().is_in(list(MISSING_WORDS)).to_numpy()


def parse_numbers(cells: pl.Series, mark: DecimalMark = ".") -> Numbers:
    values = cells.cast(pl.Float64, strict=False).to_numpy(writable=True)
    words, doubtful = np.zeros((2, len(cells)), np.bool_)
    odd = np.arange(len(cells)) if mark in (",", "mixed") else np.flatnonzero(np.isnan(values))
    if len(odd) and len(odd := odd[~is_missing(cells.gather(odd))]):
        respelled = _respelled(cells.gather(odd), mark)
        values[odd] = respelled["value"].to_numpy()
        words[odd] = respelled["value"].is_null().to_numpy()
        doubtful[odd] = respelled["doubtful"].to_numpy()
    unreadable = words | doubtful | np.isinf(values)
    values[unreadable] = np.nan
    return Numbers(values, words, unreadable)


def parse_whole_numbers(cells: pl.Series) -> Floats:
    """NaN for any other cell. 1.234 is over a thousand, unless a cell such as 5678.000 says otherwise."""
    if (
        cells.str.contains_any([".", ","]).any()
        and not _evidence(cells.filter(~cells.str.contains("[eE]")))[1].any()
    ):
        cells = cells.str.replace(r"^([+-]?[1-9]\d{0,2})[.,](\d{3})$", "$1$2")
    values = parse_numbers(cells).values
    return np.where((values == np.rint(values)) & (np.abs(values) <= LARGEST_WHOLE), values, np.nan)
