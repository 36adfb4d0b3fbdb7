"""The one place where users' text files are opened, decoded and split into rows."""

import contextlib
import copy
import csv
import functools
import io
import itertools
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple

import charset_normalizer
import numpy as np
import polars as pl

from gwastool.core.arrays import Ints
from gwastool.errors import InputError
from gwastool.io import workbooks
from gwastool.io.compression import decompressed
from gwastool.io.numbers import DecimalMark, DecimalMarks, Numbers
from gwastool.settings.inputs import InMemory
from gwastool.wording import count_of, suggestion

_SEPARATORS = "\t;,|"
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "gb18030"]
_ENCODING_SAMPLE_BYTES = 1 << 21
_HEAD_ROWS = 60
_HEAD_CHARACTERS = 1 << 20
_BLOCK_CELLS = 1 << 16
_WORD = re.compile(r'"([^"]*)"(?!\S)|(\S+)')
_OPEN_QUOTE = re.compile(r'(^|[\t;,|])"[^"]*$')
_MOST_LINES_IN_A_ROW = 100
_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or a zip archive. Save the table as CSV or tab-separated text",
    b"\xd0\xcf\x11\xe0": "an Excel workbook. Save the sheet as CSV or tab-separated text",
    b"\x6c\x1b\x01": "a PLINK .bed file, where text was expected. Genotypes in this form go to --bfile",
    b"BCF\x02": "BCF, where text was expected. Genotypes in this form go to --bcf",
    b"\xfd7zXZ": "compressed with xz. Decompress it first",
    b"BZh91AY": "compressed with bzip2. Decompress it first",
}


class Row(NamedTuple):
    line: int
    cells: list[str]


def require_file(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file in it.")
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")


@contextlib.contextmanager
def _unzipped(path: Path, file: io.BufferedReader) -> Iterator[IO[bytes]]:
    with decompressed(path, file) as stream:
        for magic, kind in _NOT_TEXT.items():
            if stream.peek(8).startswith(magic):
                raise InputError(f"{path} is {kind}.")
        yield stream


@contextlib.contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """The bytes of a plain or compressed text file, which may be a pipe."""
    require_file(path)
    with path.open("rb") as file, _unzipped(path, file) as stream:
        yield stream


def encoding_of(path: Path, start: bytes) -> str:
    """The encoding of a file that starts with these whole lines."""
    # Tables are not prose, so no reading is ruled out for looking messy, and valid UTF-8 is always taken.
    matches = charset_normalizer.from_bytes(
        start, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    chaos = {encoding: match.chaos for match in matches for encoding in match.could_be_from_charset}
    if not chaos:
        raise InputError(f"{path} is not a text file. Save it as tab-separated text in UTF-8.")
    # On a tie the library would read Höhe as Chinese.
    return (
        "utf-8-sig"
        if "utf_8" in chaos
        else min(filter(chaos.__contains__, _ENCODINGS), key=chaos.__getitem__)
    )


def _sniff(line: str) -> str | None:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    try:
        return sniffer.sniff(re.sub('"[^"]*"', "x", line[:5000])[:500], _SEPARATORS).delimiter
    except csv.Error:
        return None


def split(line: str, separator: str | None) -> list[str]:
    """A line's cells, unquoted and unpadded. No separator means runs of white space, as in PLINK."""
    if separator is None:
        return [quoted or bare for quoted, bare in _WORD.findall(line)] if '"' in line else line.split()
    if '"' in line:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    else:
        cells = line.split(separator)
    return [cell.strip() for cell in cells] if " " in line or not line.isascii() else cells


def is_comment(cells: Sequence[str]) -> bool:
    """An ID may start with #, but not with # and a space."""
    return cells[0] == "#" or cells[0].startswith(("# ", "##"))


def filled_width(cells: Sequence[str]) -> int:
    """The number of cells, without the empty ones at the end."""
    return next((width for width in range(len(cells), 0, -1) if cells[width - 1]), 0)


class TextFile:
    """Rows of cells, read afresh on each pass so that a large file is never held whole."""

    def __init__(self, path: Path, content: bytes | None = None, mark: DecimalMark | None = None) -> None:
        """`content` stands for the file's. `mark` is the decimal mark, if the user gave it."""
        if content is None:
            require_file(path)
        self.path, self.given_mark = path, mark
        self._piped = path.read_bytes() if content is None and not path.is_file() else content
        with self._open() as stream:
            start = stream.read(_ENCODING_SAMPLE_BYTES) + stream.readline()
            # Plain ASCII says nothing of the encoding, so the sample is the first part that has more.
            parts = itertools.chain(
                [start], iter(lambda: stream.read(_ENCODING_SAMPLE_BYTES) + stream.readline(), b"")
            )
            self._encoding = encoding_of(path, next((part for part in parts if not part.isascii()), start))
        self._head_lines, size = [], 0
        for number, line in itertools.islice(self.lines(), _HEAD_ROWS):
            self._head_lines.append((number, line))
            if (size := size + len(line)) > _HEAD_CHARACTERS and len(self._head_lines) >= 8:
                break
        self.separator = self._separator([line for _, line in self._head_lines])
        self.head = list(self._split(self._head_lines))

    def split_by(self, separator: str | None, mark: DecimalMark | None = None) -> TextFile:
        file = copy.copy(self)
        file.separator, file.given_mark = separator, mark or self.given_mark
        file.head = list(file._split(self._head_lines))
        return file

    def _open(self) -> contextlib.AbstractContextManager[IO[bytes]]:
        if self._piped is None:
            return open_bytes(self.path)
        return _unzipped(self.path, io.BufferedReader(io.BytesIO(self._piped)))

    @staticmethod
    def _separator(lines: list[str]) -> str | None:
        # Titles come first, so the later lines decide.
        votes = Counter(map(_sniff, lines[len(lines) // 2 :][:9]))
        separator = votes.most_common(1)[0][0] if votes else None
        # PLINK's files may mix tabs and spaces, and their IDs may hold any other separator.
        words = {len(line.split()) for line in lines}
        if separator and len(words) == 1 and min(words) > 1:
            cells = {line.strip().count(separator) + 1 for line in lines}
            if len(cells) > 1 or (separator != "\t" and min(words) > max(min(cells), 3)):
                return None
        return separator

    def error(self, line: int, problem: str) -> InputError:
        return InputError(f"{self.path}, line {line}: {problem}")

    def _with_continuation(self, number: int, line: str, rest: Iterator[tuple[int, str]]) -> str:
        """A spreadsheet quotes a cell that holds line breaks. They become spaces."""
        following = itertools.islice(rest, _MOST_LINES_IN_A_ROW)
        while line.count('"') % 2 and _OPEN_QUOTE.search(line.replace('""', "")):
            if (more := next(following, None)) is None:
                raise self.error(number, "a quotation mark is not closed. Close or remove it.")
            line = f"{line[:-1]} {more[1]}"
        return line

    def lines(self) -> Iterator[tuple[int, str]]:
        """The lines that hold anything, with their numbers."""
        try:
            with self._open() as stream, io.TextIOWrapper(stream, self._encoding) as text:
                numbered = enumerate(text, 1)
                for number, line in numbered:
                    if '"' in line:
                        line = self._with_continuation(number, line, numbered)
                    if "\0" in line:
                        raise self.error(number, "this is not text. Save the file as plain text in UTF-8.")
                    if line.strip(' \t\n;,|"\x1a\xa0'):
                        yield number, line.rstrip("\n")
        except UnicodeError as error:
            raise InputError(f"{self.path} mixes text encodings. Save it as UTF-8.") from error

    def _split(self, lines: Iterable[tuple[int, str]]) -> Iterator[Row]:
        for number, line in lines:
            try:
                cells = split(line, self.separator)
            except csv.Error as error:
                raise self.error(number, "a quoted cell is too long. Check the quotation marks.") from error
            if any(cells):
                yield Row(number, cells)

    def lines_from(self, first_line: int) -> Iterator[tuple[int, str]]:
        return itertools.dropwhile(lambda line: line[0] < first_line, self.lines())

    def rows(self, first_line: int = 1) -> Iterator[Row]:
        return self._split(self.lines_from(first_line))

    def long_rows(self, first_line: int, leading: int) -> Iterator[Row]:
        """Rows whose cells after the `leading` ones stay in one string, with tabs between them."""
        for number, line in self.lines_from(first_line):
            if self.separator == "\t" and '"' not in line and " " not in line:
                yield Row(number, line.split("\t", leading))
            else:
                for _, cells in self._split([(number, line)]):
                    rest = ["\t".join(cells[leading:])] if len(cells) > leading else []
                    yield Row(number, cells[:leading] + rest)

    def first_cells(self, line: str) -> list[str]:
        """Of a line that may be very long. The last may be cut."""
        return split(line[:120], self.separator)

    def fitted(self, row: Row, width: int) -> Row:
        """The row with exactly `width` cells. A short row is refused, as nothing says which cell it lacks."""
        if len(row.cells) == width:
            return row
        if len(row.cells) < width and len(words := " ".join(row.cells).split()) == width and all(row.cells):
            return Row(row.line, words)  # typed with spaces in a file of tabs
        if len(row.cells) < width or any(row.cells[width:]):
            found = count_of(len(row.cells) if len(row.cells) < width else filled_width(row.cells), "cell")
            raise self.error(
                row.line, f"{found} where {width} were expected. Give each column one cell, NA if missing."
            )
        return Row(row.line, row.cells[:width])

    @functools.cached_property
    def decimal_marks(self) -> DecimalMarks:
        def placed(rows: Iterable[Row]) -> Iterator[tuple[pl.Series, Ints]]:
            for some, cells in blocks(rows):
                yield cells, np.concatenate([np.arange(len(row.cells)) for row in some])

        if self.given_mark:
            return DecimalMarks(self.given_mark)
        comma, has_point = '"' if self.separator == "," else ",", False
        for _, line in self.lines():
            if comma in line:
                break
            has_point = has_point or "." in line
        else:
            if not has_point or DecimalMarks.found_in(placed(self.head[-3:])).usual == ".":
                return DecimalMarks()
        return DecimalMarks.found_in(placed(self.rows()), semicolons=self.separator == ";")

    def numbers(self, cells: pl.Series, columns: Sequence[int] = (-1,)) -> Numbers:
        """Cells as numbers, spelled as in the `columns` of this file that they run through."""
        return self.decimal_marks.parse(cells, columns)


def is_workbook(source: str) -> bool:
    return Path(source).suffix.lower() in workbooks.SUFFIXES


def open_text(source: str, mark: DecimalMark | None = None, sheet: str | None = None) -> TextFile:
    """A path, or text that stands for one."""
    if is_workbook(source):
        path = Path(source)
        if not isinstance(source, InMemory):
            require_file(path)
        content = source.content if isinstance(source, InMemory) else path.read_bytes()
        return TextFile(path, workbooks.sheet_as_text(path, content, sheet)).split_by("\t", mark or ".")
    if not isinstance(source, InMemory):
        return TextFile(Path(source), mark=mark)
    file = TextFile(Path(source), source.content, mark)
    return file.split_by("\t", ".") if source.is_frame else file


def blocks(rows: Iterable[Row]) -> Iterator[tuple[list[Row], pl.Series]]:
    """A few rows at a time, each time with all their cells in one series."""
    taken: list[Row] = []
    cells: list[str] = []
    for row in rows:
        taken.append(row)
        cells += row.cells
        if len(cells) >= _BLOCK_CELLS:
            yield taken, pl.Series(cells, dtype=pl.String)
            taken, cells = [], []
    if taken:
        yield taken, pl.Series(cells, dtype=pl.String)


@dataclass(frozen=True)
class Table:
    """A small headed table. `frame` has upper-case column names; `lines` gives each row's line."""

    path: Path
    frame: pl.DataFrame
    lines: list[int]

    def error(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.path}, line {self.lines[row]}: {problem}")


def _column_name(cell: str) -> str:
    return cell.lstrip("#").strip().upper()


def read_table(path: Path, required: Collection[str] = (), numeric: Collection[str] = ()) -> Table:
    """The table under the first row that names all `required` columns, which are given in upper case.

    Those of the `numeric` columns that exist are Float64, null where missing. The others stay text.
    """
    file = TextFile(path)
    if not file.head:
        raise InputError(f"{path} is empty. It needs a header, then one row for each entry.")
    known = {*required, *numeric}

    def fit(row: Row) -> tuple[int, ...]:
        names = set(map(_column_name, row.cells))
        return len(names.intersection(required)), len(names & known), len(row.cells) == usual_width

    usual_width = len(file.head[-1].cells)
    header = max(file.head, key=fit)
    names = [_column_name(cell) for cell in header.cells[: filled_width(header.cells)]]
    if absent := [name for name in required if name not in names]:
        raise file.error(header.line, f"the header has no column {absent[0]}. {suggestion(absent[0], names)}")
    if repeated := [name for name in names if name and names.count(name) > 1]:
        raise file.error(header.line, f"two columns are named {repeated[0]}. Rename or remove one.")
    rows = [file.fitted(row, len(names)) for row in file.rows(header.line + 1) if not is_comment(row.cells)]
    columns = []
    for index, name in enumerate(names):
        column = pl.Series(name, [row.cells[index] for row in rows], pl.String)
        if name in numeric:
            numbers = file.numbers(column, [index])
            for row in np.flatnonzero(numbers.unreadable)[:1]:
                raise file.error(rows[row].line, f"in column {name}, {numbers.complaint(column[int(row)])}")
            column = pl.Series(name, numbers.values, nan_to_null=True)
        if name:
            columns.append(column)
    return Table(path, pl.DataFrame(columns), [row.line for row in rows])


def is_total(label: str) -> bool:
    """Whether it labels a spreadsheet's row of sums."""
    return label.casefold() in ("total", "sum")
