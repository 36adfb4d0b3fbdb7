"""A table's cells as numbers. Text is read again for the columns that need it, so wide tables stay small."""

from collections.abc import Collection, Iterable

import numpy as np
import polars as pl

from gwastool.core.arrays import Bytes, Floats
from gwastool.io.tables.grid import Grid
from gwastool.io.text import blocks

# What a cell holds. UNREADABLE is an infinity, or a number that could be read in two ways.
NUMBER, PERCENTAGE, BLANK, WORD, UNREADABLE = range(5)
_COLUMNS_KEPT_AS_TEXT = 4  # the IDs are nearly always among them, which saves reading the file again


class Cells:
    def __init__(self, grid: Grid, missing_words: Collection[str] = ()) -> None:
        """`missing_words`, in lower case, are blank beside the usual ones."""
        width, most_rows = len(grid.names), sum(1 for _ in grid.file.lines())
        values, kinds = np.empty((width, most_rows)), np.empty((width, most_rows), np.uint8)
        self.grid = grid
        self.lines: list[int] = []
        self._text: dict[int, list[str]] = {column: [] for column in range(width)[:_COLUMNS_KEPT_AS_TEXT]}
        for rows, cells in blocks(grid.rows()):
            numbers = grid.file.numbers(cells, range(width))
            declared = missing_words and cells.str.to_lowercase().is_in(list(missing_words)).to_numpy()
            kind = np.where(cells.str.ends_with("%").to_numpy(), PERCENTAGE, NUMBER)
            kind[np.isnan(numbers.values)] = BLANK
            kind[numbers.unreadable], kind[numbers.words] = UNREADABLE, WORD
            if isinstance(declared, np.ndarray):
                kind[declared] = BLANK
            block = slice(len(self.lines), len(self.lines) + len(rows))
            values[:, block], kinds[:, block] = numbers.values.reshape(-1, width).T, kind.reshape(-1, width).T
            self.lines += [row.line for row in rows]
            for column, text in self._text.items():
                text += [row.cells[column] for row in rows]
        self.values: Floats = values[:, : len(self.lines)]  # (columns, rows), NaN for all but numbers
        self.kinds: Bytes = kinds[:, : len(self.lines)]

    def load_text(self, columns: Iterable[int]) -> None:
        """One pass for all the columns whose `text` will be asked for."""
        if wanted := {column: list[str]() for column in columns if column not in self._text}:
            for _, cells in self.grid.rows():
                for column, text in wanted.items():
                    text.append(cells[column])
            self._text |= wanted

    def text(self, column: int) -> list[str]:
        self.load_text([column])
        return self._text[column]

    def series(self, column: int) -> pl.Series:
        return pl.Series(self.text(column), dtype=pl.String)

    def whole_numbers(self, column: int) -> Floats | None:
        """The column's numbers, if it has some and all are whole."""
        numbers: Floats = self.values[column][np.isfinite(self.values[column])]
        return numbers if len(numbers) and (numbers == np.rint(numbers)).all() else None

    def counts_rows(self, column: int) -> bool:
        numbers = self.whole_numbers(column)
        return (
            numbers is not None
            and len(numbers) > 1
            and numbers[0] in (0, 1)
            and (np.diff(numbers) == 1).all().item()
        )
