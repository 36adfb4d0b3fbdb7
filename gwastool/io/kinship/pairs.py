"""A kinship with a line for each pair of samples."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from gwastool.core.arrays import Floats, Ints
from gwastool.errors import InputError
from gwastool.io.numbers import parse_numbers
from gwastool.io.sample_ids import ABSENT
from gwastool.io.text import TextFile, blocks, filled_width, is_comment

Label = tuple[str, ...]

# By the width of a line: plain, after R's or pandas' row number, and with FIDs. The value comes last.
_LABEL_CELLS = {3: (slice(0, 1), slice(1, 2)), 4: (slice(1, 2), slice(2, 3)), 5: (slice(0, 2), slice(2, 4))}
# Columns of KING, PLINK and VCFtools that estimate each pair's descent alone.
_NO_COVARIANCE = {"HETHET", "IBS0", "PI_HAT", "PROPIBD", "RELATEDNESS_PHI"}
_REMEDY = "Give a relationship matrix, as from plink2 --make-rel, or leave out --kinship."


class PairLayout(NamedTuple):
    first_line: int
    width: int


def pair_layout(file: TextFile) -> PairLayout | None:
    """None unless the file has few columns, and more lines than a matrix of that width."""
    for row in file.head:
        if len(row.cells) < 30 and _NO_COVARIANCE.intersection(cell.upper() for cell in row.cells):
            raise InputError(
                f"{file.path} is a table of relatives, as KING and PLINK write, and no covariance. {_REMEDY}"
            )
    width = max((filled_width(row.cells) for row in file.head[len(file.head) // 2 :]), default=0)
    if width not in _LABEL_CELLS:
        return None
    rows = [row for row in file.head if filled_width(row.cells) == width and not is_comment(row.cells)]
    words = parse_numbers(pl.Series([row.cells[width - 1] for row in rows], dtype=pl.String)).words
    rows = rows[int(np.argmin(words)) :]
    if len(rows) <= width + 1 or (width == 4 and len({row.cells[0] for row in rows}) < len(rows)):
        return None
    return PairLayout(rows[0].line, width)


def _entries(file: TextFile, layout: PairLayout) -> tuple[list[list[Label]], Ints, Floats]:
    """The labels on each side, each line's two places among them, and its value."""
    width, places, values = layout.width, [], []
    labels: tuple[dict[Label, int], ...] = ({}, {})
    records = (file.fitted(row, width) for row in file.rows(layout.first_line) if not is_comment(row.cells))
    for rows, cells in blocks(records):
        column = cells.gather_every(width, width - 1)
        numbers = file.numbers(column, [width - 1])
        for at in np.flatnonzero(numbers.unreadable)[:1]:
            raise file.error(rows[at].line, numbers.complaint(column[int(at)]))
        values.append(numbers.values)
        sides = [
            [seen.setdefault(tuple(row.cells[own]), len(seen)) for row in rows]
            for seen, own in zip(labels, _LABEL_CELLS[width], strict=True)
        ]
        places.append(np.array(sides, np.int32))
    return [list(seen) for seen in labels], np.hstack(places), np.concatenate(values)


def read_pairs(
    file: TextFile, layout: PairLayout, match: Callable[[list[Label]], Ints], names: Sequence[str]
) -> tuple[Ints, Floats]:
    """The genotyped samples that the file has, and their matrix. `match` finds each label's sample."""
    labels, places, values = _entries(file, layout)
    matched = [match(side) for side in labels]
    samples = np.setdiff1d(np.concatenate(matched), [ABSENT])
    known = ~np.isnan(values)
    for side, place in zip(matched, places, strict=True):
        known &= (side != ABSENT)[place]
    first, second = (
        np.searchsorted(samples, side)[place[known]] for side, place in zip(matched, places, strict=True)
    )
    matrix, values = np.full((len(samples), len(samples)), np.nan), values[known]
    matrix[first, second] = values

    def pair(row: int, column: int) -> str:
        return f"{names[samples[row]]} and {names[samples[column]]}"

    for at in np.flatnonzero(matrix[first, second] != values)[:1]:
        raise InputError(f"{file.path} has two values for {pair(first[at], second[at])}. Remove one.")
    if np.isnan(matrix.diagonal()).all():
        raise InputError(f"{file.path} pairs no sample with itself, so it is no covariance. {_REMEDY}")
    np.copyto(matrix, matrix.T, where=np.isnan(matrix))
    for row, column in np.argwhere(np.isnan(matrix))[:1]:
        raise InputError(
            f"{file.path} has no value for {pair(row, column)}. List every pair, with 0 for unrelated ones."
        )
    return samples, matrix
