"""Reads the long lines of a table of genotypes, a block at a time and on all threads."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from gwastool.core import parallel
from gwastool.core.parsing.cells import WRONG_WIDTH, Cells, LineFault, scan_cells
from gwastool.io.genotypes.spool import BLOCK_CALLS
from gwastool.io.text import Row, TextFile, split

_MOST_LINES = 1024  # so that a block's indels cannot fill its palette


@dataclass(frozen=True)
class Block:
    cells: Cells
    rows: list[Row]  # the leading cells of each line

    def first_use(self, entry: int) -> tuple[int, int]:
        """The line and the column of genotypes where an entry of the palette is first used."""
        row = self.cells.first_lines[entry]
        return self.rows[row].line, int((self.cells.places[row] == entry).argmax())


def scan_lines(
    file: TextFile, lines: Iterable[tuple[int, str]], leading: int, width: int, numbers: bool
) -> Iterator[Block]:
    """Each line has `leading` cells, and then `width` genotypes."""

    def batches() -> Iterator[list[tuple[int, str]]]:
        batch, size = [], min(BLOCK_CALLS // width + 1, _MOST_LINES)
        for line in lines:
            batch.append(line)
            if len(batch) == size:
                yield batch
                batch = []
        yield from [batch] if batch else []

    def scan(batch: list[tuple[int, str]]) -> Block:
        try:
            cells = scan_cells([text for _, text in batch], file.separator, leading, width, numbers)
        except LineFault as fault:
            number, text = batch[fault.line]
            if fault.kind != WRONG_WIDTH:
                raise file.error(number, "thousands of different cells, which cannot be genotypes.") from None
            found = len(split(text, file.separator))
            raise file.error(
                number,
                f"{found:,} cells where {leading + width:,} were expected. Give each column one "
                "cell, NA if missing.",
            ) from None
        starts = ((split(start.decode(), file.separator) or [""])[:leading] for start in cells.leading)
        rows = [Row(number, own) for (number, _), own in zip(batch, starts, strict=True)]
        return Block(cells, [file.fitted(row, leading) for row in rows])

    return parallel.streamed(scan, batches())
