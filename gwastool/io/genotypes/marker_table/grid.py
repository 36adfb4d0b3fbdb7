"""A table's cells on disk. What they mean is known only when all have been seen."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from gwastool.core import parallel
from gwastool.core.arrays import Ints
from gwastool.core.parsing.cells import MOST_WORDS, NUMBERS, count_places, look_up
from gwastool.errors import InputError
from gwastool.io.genotypes.long_lines import Block
from gwastool.io.genotypes.spool import Scratch, snp_blocks
from gwastool.io.text import TextFile

_TRANSPOSED_CELLS = 1 << 26


class Grid:
    """Each different cell has a key: a number's steps, or NUMBERS plus a word's place in `words`."""

    def __init__(self, file: TextFile, blocks: Iterable[Block], scratch: Scratch) -> None:
        self.file, self._scratch, self._keys = file, scratch, list[Ints]()
        self.uses, self._first_lines = np.zeros((2, NUMBERS + MOST_WORDS), np.int64)
        self.words: dict[str, int] = {}
        labels, self._sizes = [], list[int]()

        def counted(block: Block) -> tuple[Block, Ints]:
            return block, count_places(block.cells.places.reshape(1, -1), len(block.cells.steps))[0]

        for block, uses in parallel.streamed(counted, blocks):
            keys, lines = block.cells.steps, np.array([row.line for row in block.rows])
            for entry, word in block.cells.words.items():
                keys[entry] = NUMBERS + self.words.setdefault(word, len(self.words))
            if len(self.words) > MOST_WORDS:
                raise InputError(f"{file.path} has thousands of different cells, which cannot be genotypes.")
            new = self.uses[keys] == 0
            self._first_lines[keys[new]] = lines[block.cells.first_lines[new]]
            np.add.at(self.uses, keys, uses)
            scratch.add(block.cells.places)
            self._keys.append(keys.astype(np.uint16))
            self._sizes.append(len(lines))
            self.width = block.cells.places.shape[1]
            columns = zip(*(row.cells for row in block.rows), strict=True)
            texts = [pl.Series(str(at), column, pl.String) for at, column in enumerate(columns)]
            labels.append(pl.DataFrame([*texts, pl.Series("LINE", lines)]))
        if not labels:
            raise InputError(f"{file.path} has no rows of genotypes.")
        *self.labels, numbers = pl.concat(labels, rechunk=True).get_columns()
        self.lines: Ints = numbers.to_numpy()

    def error(self, key: int, problem: str) -> InputError:
        """At the first line that has this cell."""
        return self.file.error(int(self._first_lines[key]), problem)

    def _read(self, index: int, meanings: Ints, columns: slice = slice(None)) -> Ints:
        places, rows = self._scratch.read(index, columns), np.arange(self._sizes[index])
        return look_up(places, rows, 0 * rows, meanings[None, self._keys[index]])

    def rows(self, meanings: Ints) -> Iterator[Ints]:
        """Blocks of rows, with each cell as the 16-bit `meanings` have it for its key."""
        return parallel.streamed(lambda index: self._read(index, meanings), range(len(self._keys)))

    def columns(self, meanings: Ints, together: int = 1) -> Iterator[Ints]:
        """As `rows`, transposed. A block has a multiple of `together`."""
        height, ends = len(self.lines), np.cumsum(self._sizes).tolist()
        for strip in parallel.blocks(self.width, together * max(_TRANSPOSED_CELLS // height // together, 1)):
            cells = np.empty((height, strip.stop - strip.start), np.uint16)

            def fill(index: int, strip: slice = strip, cells: Ints = cells) -> None:
                cells[ends[index] - self._sizes[index] : ends[index]] = self._read(index, meanings, strip)

            parallel.each(fill, range(len(ends)))
            for block in snp_blocks(cells.shape[1] // together, height * together):
                yield cells[:, together * block.start : together * block.stop].T
