"""Finds a table among a file's lines: its separator, its header, and where its rows start."""

import functools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from gwastool.core.arrays import Bools
from gwastool.errors import InputError
from gwastool.io.numbers import MISSING_WORDS, parse_numbers
from gwastool.io.sample_ids import SampleIndex
from gwastool.io.tables.names import heads_labels
from gwastool.io.text import Row, TextFile, filled_width, is_comment

_YEAR = re.compile(r"(19|20)\d\d")
_UNIT = re.compile(
    r"[(\[].*[)\]]|[-%]|units?|[cmkd]?[mgl]|t|d|days|°c|\w{1,6}/(ha|m2|m²|plant|plot|k?g|l|d)", re.I
)
_SPLIT_NUMBER = re.compile(r"[+-]?\d+(,\d+)?")
_TASSEL_TYPES = {"taxa", "data", "covariate", "factor"}
_LEADING_COLUMNS = 12


@dataclass(frozen=True)
class Grid:
    file: TextFile
    names: list[str]  # all empty if there is no header
    types: list[str]  # TASSEL's `data`, `covariate` or `factor`; else empty
    first_line: int
    index: SampleIndex
    stray_lines: set[int] = field(default_factory=set)  # notes and the like, as `rows` meets them

    @property
    def headed(self) -> bool:
        return any(self.names)

    def _names_a_sample(self, row: Row) -> bool:
        return any(
            word in self.index for cell in row.cells[:_LEADING_COLUMNS] for word in [cell, *cell.split()[:2]]
        )

    @functools.cached_property
    def _omits_empty_cells(self) -> bool:
        """Whether short rows are this file's way to end with missing values, rather than one slip."""
        signs = 0
        for row in self.file.rows(self.first_line):
            if self._names_a_sample(row):
                signs += (len(row.cells) < len(self.names)) + ("" in row.cells[1 : filled_width(row.cells)])
        return self.file.separator is not None and signs > 1

    def rows(self) -> Iterator[Row]:
        width = len(self.names)
        for row in self.file.rows(self.first_line):
            # Files joined with `cat` repeat the header.
            if is_comment(row.cells) or (self.headed and row.cells == self.names):
                continue
            try:
                yield self.file.fitted(row, width)
            except InputError:
                if not self._names_a_sample(row):
                    self.stray_lines.add(row.line)
                elif len(row.cells) < width and self._omits_empty_cells:
                    yield Row(row.line, row.cells + [""] * (width - len(row.cells)))
                else:
                    raise


def _commas_are_decimal(file: TextFile) -> bool:
    """Whether lines such as `13,55` are one number each, and not two."""
    lines = [",".join(row.cells) for row in file.head if not is_comment(row.cells)]
    is_data = [bool(_SPLIT_NUMBER.fullmatch(line)) or line.lower() in MISSING_WORDS for line in lines]
    start = is_data.index(True) if any(is_data) else len(lines)
    if start == len(lines) or not all(is_data[start:]) or (start and "," in lines[start - 1]):
        return False
    if file.given_mark:
        return file.given_mark == ","
    pairs = [line.split(",") for line in lines[start:]]
    if any(len(pair) == 1 or re.match(r"0\d", pair[1]) for pair in pairs):
        return True
    # IDs before the commas would not repeat.
    repeats = len({pair[0] for pair in pairs}) < len(pairs)
    if repeats == bool(start):
        return repeats
    raise file.error(
        file.head[-1].line,
        f"{lines[-1]!r} could be one number or two. Add --decimal comma for one, --decimal point for two.",
    )


def _number_and_word_cells(rows: Sequence[Row], width: int) -> tuple[Bools, Bools]:
    cells = [cell for row in rows for cell in (row.cells + [""] * width)[:width]]
    numbers = parse_numbers(pl.Series(cells, dtype=pl.String))
    return np.isfinite(numbers.values).reshape(-1, width), numbers.words.reshape(-1, width)


def _gives_units(row: Row) -> bool:
    cells = [cell for cell in row.cells[1:] if cell]
    return 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in cells) > len(cells)


def _find_header(file: TextFile, rows: list[Row], index: SampleIndex) -> tuple[Row, int] | None:
    """The fullest of the rows above the first that holds a sample's ID or numbers where the body has them.

    Returns it with the last line before the samples, which is a later one if that gives the units.
    """
    width = min(max(len(row.cells) for row in rows), 100)
    numbers, words = _number_and_word_cells(rows, width)
    body = slice(len(rows) // 2, None)
    numeric = numbers[body].sum(axis=0) > words[body].sum(axis=0)
    candidates: list[tuple[tuple[int, ...], Row]] = []
    units = 0
    for position, row in enumerate(rows):
        named = row.cells[0] not in index and any(map(heads_labels, row.cells[:2]))
        named |= not row.cells[0] and file.separator is not None and not position and bool(rows[-1].cells[0])
        years = len(row.cells) > 1 and all(map(_YEAR.fullmatch, row.cells[1:]))
        named |= years and not position and row.cells[0] not in index and bool(words[0, 0])
        wordy = words[position, numeric].sum() >= max(int(numbers[position, numeric].sum()), 1)
        heads = wordy and not position
        known = index.has_exactly(row.cells[0]) if heads else any(cell in index for cell in row.cells[:2])
        if not named and (known or (numbers[position, numeric].any() and not wordy)):
            break
        if candidates and not named and _gives_units(row) and len(candidates[-1][1].cells) >= len(row.cells):
            units = row.line
        elif named or wordy or not numeric.any():
            order = position if named or numeric.any() else -position
            candidates.append(((sum(map(bool, row.cells[1:])), named, bool(row.cells[0]), order), row))
    if not candidates:
        return None
    header = max(candidates)[1]
    return header, max(header.line, units)


def _tassel_types(row: Row, width: int) -> list[str]:
    """From a row of types, TASSEL 3's `<Use>` row, or a `<Factor>` line that speaks for every column."""
    words = [cell.lower() for cell in row.cells[: filled_width(row.cells)]]
    if words == ["<factor>"]:
        return ["taxa", *["factor"] * width]
    words = ["taxa", *words[1:]] if words[0] == "<use>" else words
    return words if len(words) > 1 and "taxa" in words and _TASSEL_TYPES.issuperset(words) else []


def find_grid(file: TextFile, index: SampleIndex) -> Grid:
    if not file.head:
        raise InputError(f"{file.path} is empty. It needs a row for each sample.")
    if file.separator == "," and _commas_are_decimal(file):
        file = file.split_by(None, ",")
    body = file.head[len(file.head) // 2 :]
    width = Counter(len(row.cells) for row in reversed(body)).most_common(1)[0][0]
    if file.separator:
        # Most rows may omit their last, empty cells; the header does not.
        others = {len(row.cells) for row in file.head if row.cells[0] not in index}
        width = max([width, *others.intersection(len(row.cells) for row in body if row.cells[0] in index)])
    filled = max(filled_width(row.cells[:width]) for row in body)
    types: list[str] = []
    rows: list[Row] = []
    for row in file.head:
        used = filled_width(row.cells)
        if not types and (types := _tassel_types(row, width)):
            rows = []
        elif is_comment(row.cells) and not any(map(heads_labels, row.cells[:2])):
            continue
        elif row.cells[0] in index or (
            # R leaves the column of row names out of the header.
            len(row.cells) >= filled - 1
            and (used > 1 or filled == 1 or (filled == 2 and len(row.cells[0].split()) == 1))
            and (used <= width or heads_labels(row.cells[0]))
        ):
            rows.append(row)
    rows = rows or file.head
    found = _find_header(file, rows, index)
    if found is None:
        first = next((row for row in rows if len(row.cells) >= filled), rows[0])
        first = rows[0] if rows[0].cells[0] in index else first
        return Grid(file, [""] * filled, [""] * filled, first.line, index)
    header, last_line = found
    names = [" ".join(cell.split()) for cell in header.cells]
    names = names[1:] if names[0] == "#" and len(names) > width else names
    ids_second = 2 * sum(cell in index for row in body for cell in row.cells[1:2]) > len(body)
    if len(names) == width - 1 == filled - 1 and (ids_second or not heads_labels(names[0])):
        names = ["", *names]
    names = names[: max(filled_width(names), filled)]
    names[0] = names[0].lstrip("# ")
    return Grid(file, names, (types + [""] * len(names))[: len(names)], last_line + 1, index)
