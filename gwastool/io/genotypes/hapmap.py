"""HapMap as TASSEL and GAPIT use it: eleven columns about the SNP, then one- or two-letter calls."""

import functools
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from gwastool.core.parsing.hapmap_calls import HAPMAP_ALLELES, allele_set, parse_hapmap
from gwastool.core.parsing.lines import READ, WRONG_WIDTH, Lines
from gwastool.errors import InputError
from gwastool.io.genotypes.dataset import Genotypes
from gwastool.io.genotypes.plink import parse_positions
from gwastool.io.genotypes.spool import check_names, cut_short, spool
from gwastool.io.text import Row, TextFile, filled_width

_FIXED_COLUMNS = 11
_BLOCK_CALLS = 1 << 20
_LETTERS = {0: ".", **{allele_set(letter): letter for letter in HAPMAP_ALLELES}}


def _find_header(file: TextFile) -> Row:
    for line, cells in file.head:
        names = [re.sub("[^a-z]", "", cell.lower()) for cell in cells[:_FIXED_COLUMNS]]
        if len(names) > 3 and names[2].startswith("chr") and names[3].startswith(("pos", "bp")):
            if len(names) < _FIXED_COLUMNS or not (names[10].startswith("q") or names[4] == "strand"):
                break
            return Row(line, cells[: filled_width(cells)])
    raise InputError(
        f"{file.path} is not HapMap: no header has rs#, alleles, chrom, pos, strand and six more columns "
        "up to QCcode, then the samples. Check the file's format."
    )


@functools.lru_cache(1024)
def _listed_alleles(cell: str) -> tuple[int, int]:
    letters = [] if cell.upper() in ("NA", "N/A") else re.findall(r"[^/|, ]", cell)
    return (allele_set(letters[0]), allele_set(letters[-1])) if 0 < len(letters) <= 2 else (0, 0)


def _fault(file: TextFile, row: Row, sample: int, names: list[str]) -> InputError:
    cell = file.fitted(row, _FIXED_COLUMNS + len(names)).cells[_FIXED_COLUMNS + sample]
    return file.error(
        row.line,
        f"sample {names[sample]} has the call {cell[:20]!r}. Write two letters such as AG, "
        "one IUPAC letter such as R, or N if it is missing.",
    )


def _block(file: TextFile, rows: list[Row], names: list[str]) -> tuple[Lines, pl.DataFrame]:
    """Each row has the fixed cells, then all its calls in one."""
    rows = [
        row if len(row.cells) > _FIXED_COLUMNS else file.fitted(row, _FIXED_COLUMNS + len(names))
        for row in rows
    ]
    listed = np.array([_listed_alleles(row.cells[1]) for row in rows], np.uint8)
    lines, alleles = parse_hapmap([row.cells[-1] for row in rows], listed, len(names))
    outcome, sample = lines.outcomes[-1].tolist()
    if outcome >= WRONG_WIDTH:
        line, cells = rows[len(lines.outcomes) - 1]
        raise _fault(file, Row(line, cells[:-1] + cells[-1].split("\t")), sample, names)
    rows = list(itertools.compress(rows, lines.outcomes[:, 0] == READ))
    snps, chromosomes, positions = (
        pl.Series([row.cells[column] for row in rows], dtype=pl.String) for column in (0, 2, 3)
    )
    for row in (chromosomes == "").arg_true()[:1]:
        raise file.error(rows[row].line, "the chromosome is empty. Write 0 if it is unknown.")
    a1, a2 = (
        pl.Series([_LETTERS[allele] for allele in column], dtype=pl.String) for column in alleles.T.tolist()
    )
    numbers = parse_positions(positions, [row.line for row in rows], file.path)
    return lines, pl.DataFrame({"CHR": chromosomes, "SNP": snps, "BP": numbers, "A1": a1, "A2": a2})


def _is_total(row: Row) -> bool:
    """A spreadsheet's sums of the chromosomes and positions, with neither alleles nor calls."""
    return len(row.cells) > _FIXED_COLUMNS and not row.cells[1] and not row.cells[-1].strip()


def _ends_in_half_a_call(row: Row) -> bool:
    """A for AG would pass as a homozygote."""
    *others, last = row.cells[-1].split("\t")
    return last in tuple("ACGT") and {len(call) for call in others} in ({2}, {3})


def _blocks(file: TextFile, header: Row, names: list[str]) -> Iterator[tuple[Lines, pl.DataFrame]]:
    # Files joined with `cat` repeat the header.
    rows = (
        row
        for row in file.long_rows(header.line + 1, _FIXED_COLUMNS)
        if row.cells[:4] != header.cells[:4] and not row.cells[0].startswith("#") and not _is_total(row)
    )
    last = None
    while block := list(itertools.islice(rows, min(_BLOCK_CALLS // len(names) + 1, 4096))):
        yield _block(file, block, names)
        last = block[-1]
    if last and _ends_in_half_a_call(last):
        raise cut_short(file.path, last.line)


def read_hapmap(path: Path) -> Genotypes:
    file = TextFile(path)
    header = _find_header(file)
    names = header.cells[_FIXED_COLUMNS:]
    check_names(path, header.line, names)
    return spool(path, names, _blocks(file, header, names))
