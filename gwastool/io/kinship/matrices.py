"""Kinship matrices from GEMMA, GCTA, PLINK, TASSEL, GAPIT and `gwastool structure`."""

import itertools
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from gwastool.core import parallel
from gwastool.core.arrays import Floats, Ints
from gwastool.errors import InputError
from gwastool.io.kinship.pairs import pair_layout, read_pairs
from gwastool.io.numbers import parse_numbers
from gwastool.io.sample_ids import ABSENT, SampleIndex
from gwastool.io.text import Row, TextFile, filled_width, require_file
from gwastool.wording import count_of

log = logging.getLogger("gwastool")

# As a share of the largest diagonal entry: more than rounding could explain.
_ASYMMETRY = 1e-3
_BLOCK_CELLS = 1 << 17
_STORAGE = r"\.(bin|gz|zst)$"


@dataclass(frozen=True)
class Kinship:
    samples: Ints  # ascending rows of the genotypes
    matrix: Floats


@dataclass(frozen=True)
class _Stored:
    """A matrix in its file's order. A row that ends at the diagonal is part of a lower triangle."""

    samples: Ints  # for each row, the genotyped sample or ABSENT
    rows: Iterable[Floats]


def kinship_files(name: str) -> list[Path]:
    """The matrix, and the file of IDs that GCTA and PLINK write beside it. `name` may be their prefix."""
    stem = re.sub(rf"\.N\.bin$|{_STORAGE}|\.id$", "", name)
    matrices = [] if name.endswith((".id", ".N.bin")) else [name]
    matrices += [
        stem + kind + storage for kind in ("", ".grm", ".rel") for storage in (".bin", "", ".gz", ".zst")
    ]
    matrix = next((Path(path) for path in matrices if Path(path).exists() and not Path(path).is_dir()), None)
    if matrix is None:
        return [Path(name)]
    ids = Path(re.sub(_STORAGE, "", str(matrix)) + ".id")
    return [matrix, ids] if ids.exists() or ids.name.endswith((".grm.id", ".rel.id")) else [matrix]


def _matched(path: Path, labels: Sequence[Sequence[str]], index: SampleIndex) -> Ints:
    """The samples of rows labelled by IID, or by FID and IID."""
    names = [label[-1] for label in labels]
    families = [label[0] for label in labels] if labels and len(labels[0]) > 1 else None
    samples = index.rows(path, names, families)
    if (samples == ABSENT).all():
        raise index.nothing_in_common(path, names)
    for sample, uses in Counter(samples[samples != ABSENT].tolist()).most_common(1):
        if uses > 1:
            raise InputError(f"{path} lists sample {index.names[sample]} twice. Remove one of them.")
    return samples


def _read_ids(path: Path, index: SampleIndex) -> Ints:
    file = TextFile(path)
    rows = [row for row in file.rows() if row.cells[0].lstrip("#").upper() not in ("FID", "IID")]
    return _matched(path, [file.fitted(row, filled_width(rows[0].cells)).cells[:2] for row in rows], index)


def _binary_rows(path: Path, n: int) -> Iterator[Floats]:
    size, triangle = path.stat().st_size, n * (n + 1) // 2
    forms = {4 * n * n: ("<f4", True), 8 * n * n: ("<f8", True), 8 * triangle: ("<f8", False)}
    forms[4 * triangle] = ("<f4", False)
    if size not in forms:
        raise InputError(
            f"{path} has {size:,} bytes, but the {count_of(n, 'sample')} of its .id file need "
            f"{4 * triangle:,}. It is truncated, or the two do not belong together."
        )
    dtype, square = forms[size]
    with path.open("rb") as file:
        for row in range(n):
            yield np.fromfile(file, dtype, n if square else row + 1)


def _number_rows(file: TextFile, first_line: int, labels: int) -> Iterator[Floats]:
    """Each line's numbers, which never become Python strings."""
    rows = file.long_rows(first_line, labels)
    batch_size = max(_BLOCK_CELLS // len(file.head[-1].cells), 1)
    while batch := list(itertools.islice(rows, batch_size)):
        split = pl.Series([row.cells[-1].rstrip("\t") for row in batch]).str.split("\t")
        cells, ends = split.explode(), np.cumsum(split.list.len().to_numpy())
        numbers = file.numbers(cells)
        for cell in np.flatnonzero(numbers.unreadable)[:1]:
            row = batch[int(np.searchsorted(ends, cell, side="right"))]
            raise file.error(row.line, numbers.complaint(cells[int(cell)]))
        yield from np.split(numbers.values, ends[:-1])


def _gcta_rows(file: TextFile, n: int) -> Iterator[Floats]:
    """GCTA's text form has a line for each pair: both rows, a count of SNPs and the value."""
    pairs = (values for values in _number_rows(file, 1, 0) if len(values) == 4)
    for row in range(1, n + 1):
        found = np.array(list(itertools.islice(pairs, row))).reshape(-1, 4)
        if len(found) != row or (found[:, 0] != row).any() or (found[:, 1] != np.arange(row) + 1).any():
            raise InputError(f"{file.path} lacks some pairs of sample {row}. Make it again with GCTA.")
        yield found[:, 3]


def _has_words(cells: Sequence[str]) -> bool:
    return bool(parse_numbers(pl.Series(cells, dtype=pl.String)).words.any())


def _text_matrix(file: TextFile, ids: Ints | None, index: SampleIndex) -> _Stored:
    """The shape tells the labels apart from the numbers, as IDs may be numbers too."""
    starts = [
        (line, "\t".join(cells).rstrip("\t").count("\t") + 1, cells[:2])
        for line, cells in file.long_rows(1, 2)
    ]
    if not starts:
        raise InputError(f"{file.path} is empty. It needs a row for each sample.")
    width = starts[-1][1]
    is_triangle = len(starts) > 1 and starts[-2][1] == width - 1
    body = 1
    while body < len(starts) and starts[-body - 1][1] == width - body * is_triangle:
        body += 1
    above = next((row for row in file.head if row.line == starts[-body][0]), None)
    if above and body > 1 and not is_triangle and _is_header(above.cells[:width], starts[1 - body :], index):
        body -= 1
    labels = width - body
    if labels not in (0, 1, 2) or (labels == 0 and _has_words(starts[-1][2])):
        line = starts[max(-body - 1, -len(starts))][0]
        raise file.error(
            line,
            f"not a square matrix: it ends with {count_of(body, 'row')} of {count_of(width, 'cell')}. "
            "Give each sample one row and one column.",
        )
    first = starts[-body][0]
    names = [cells[:labels] for _, _, cells in starts[-body:]]
    header = next((row for row in reversed(file.head) if row.line < first), None)
    if labels:
        ids = _matched(file.path, names, index)
        order = _column_order(header, [name[-1] for name in names])
    else:
        order = None
        if header and filled_width(header.cells) == width and any(cell in index for cell in header.cells):
            ids = _matched(file.path, [[cell] for cell in header.cells[:width]], index)
    if ids is None and body == len(index):
        log.info("%s has no sample IDs: its rows are taken in the order of the genotypes", file.path)
        ids = np.arange(body)
    if ids is None or len(ids) != body:
        expected = f"the genotypes have {len(index):,}" if ids is None else f"its .id file lists {len(ids):,}"
        raise InputError(
            f"{file.path} has {count_of(body, 'row')} without IDs, but {expected} samples. "
            "Start each row with its sample's ID, or compute it from these genotypes."
        )
    rows = _number_rows(file, first, labels)
    return _Stored(ids, rows if order is None or is_triangle else (row[order] for row in rows))


def _is_header(cells: list[str], below: Sequence[tuple[int, int, list[str]]], index: SampleIndex) -> bool:
    """A header as wide as the rows holds words, or the IDs that label them."""
    if _has_words(cells[2:]) or not cells[0] or len(below) == len(cells):
        return True
    # Under the first row of a symmetric matrix, too, a column repeats it; but not with IDs.
    has_ids = sum(cell in index for cell in set(cells[2:])) > min(len(below), len(index)) / 4
    return has_ids and any(
        sorted(cells[labels:]) == sorted(row[2][labels - 1] for row in below) for labels in (1, 2)
    )


def _column_order(header: Row | None, names: list[str]) -> Ints | None:
    """Where each row's own column is, if the header lists the same samples in another order."""
    columns = header.cells[: filled_width(header.cells)][-len(names) :] if header else names
    if columns == names or sorted(columns) != sorted(names) or len(set(names)) < len(names):
        return None
    position = {name: column for column, name in enumerate(columns)}
    return np.array([position[name] for name in names])


def _stored(name: str, index: SampleIndex) -> tuple[Path, _Stored]:
    path, *id_files = kinship_files(name)
    require_file(path)
    ids = _read_ids(id_files[0], index) if id_files else None
    if ids is not None and path.suffix == ".bin":
        return path, _Stored(ids, _binary_rows(path, len(ids)))
    file = TextFile(path)
    if ids is not None and file.head and file.head[0].cells[:2] == ["1", "1"] and ".grm" in path.suffixes:
        return path, _Stored(ids, _gcta_rows(file, len(ids)))
    if layout := pair_layout(file):
        log.info("%s has a line for each pair: two sample IDs, then their value", path)
        pairs = read_pairs(file, layout, lambda labels: _matched(path, labels, index), index.names)
        return path, _Stored(*pairs)
    return path, _text_matrix(file, ids, index)


def _symmetrise(path: Path, matrix: Floats, names: Sequence[str], is_half: bool) -> None:
    """In place. `is_half` says that of each pair's two entries, one was left at zero."""
    largest = np.abs(np.nan_to_num(matrix.diagonal())).max()
    for block in parallel.blocks(len(matrix), 256):
        rows, columns = matrix[block, block.start :], matrix[block.start :, block].T
        total = rows + columns
        wrong, problem = ~np.isfinite(total), "has no value"
        if not wrong.any() and not is_half:
            wrong, problem = np.abs(rows - columns) > _ASYMMETRY * largest, "is not symmetric"
        for row, column in np.argwhere(wrong)[:1] + block.start:
            raise InputError(
                f"{path} {problem} for {names[row]} and {names[column]}: {matrix[row, column]:g} and "
                f"{matrix[column, row]:g}. Compute it again, or leave out --kinship."
            )
        if is_half:
            np.fill_diagonal(total, rows.diagonal())
        rows[:] = columns[:] = total if is_half else total / 2


def _held(matrix: Floats, index: SampleIndex) -> tuple[Path, _Stored]:
    if matrix.shape != (len(index), len(index)):
        raise InputError(
            f"--kinship has the shape {matrix.shape}, and needs a row and a column for each "
            f"of the {len(index)} genotyped samples."
        )
    return Path("kinship"), _Stored(np.arange(len(index)), matrix)


def read_kinship(source: str | Floats, index: SampleIndex, wanted: Ints) -> Kinship:
    """The matrix among those of the `wanted` samples that it has. An array is in the genotypes' order."""
    path, stored = _stored(source, index) if isinstance(source, str) else _held(source, index)
    sources = np.flatnonzero(np.isin(stored.samples, wanted))
    if not len(sources):
        raise InputError(f"{path} has none of the samples that are left. Check it against the filters.")
    sources = sources[np.argsort(stored.samples[sources])]
    targets = np.full(len(stored.samples), ABSENT)
    targets[sources] = np.arange(len(sources))
    matrix = np.zeros((len(sources), len(sources)))
    is_lower = True
    for position, (target, row) in enumerate(zip(targets, stored.rows, strict=True)):
        # PLINK writes a lower triangle, or fills the rest of the square with zeros.
        is_lower = is_lower and not row[position + 1 :].any()
        if target != ABSENT:
            held = sources < len(row)
            matrix[target, held] = row[sources[held]]
    samples = stored.samples[sources]
    _symmetrise(path, matrix, [index.names[sample] for sample in samples], is_lower)
    return Kinship(samples, matrix)
