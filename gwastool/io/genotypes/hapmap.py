"""HapMap as TASSEL and GAPIT use it: eleven columns about the SNP, then calls in letters."""

import functools
import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from gwastool.core import parallel
from gwastool.core.genotypes.dosage_code import Coded
from gwastool.core.parsing.cells import count_places
from gwastool.errors import InputError
from gwastool.io.genotypes import letters
from gwastool.io.genotypes.checks import check_names, cut_short
from gwastool.io.genotypes.dataset import Genotypes, samples_named
from gwastool.io.genotypes.long_lines import Block, scan_lines
from gwastool.io.genotypes.plink import parse_positions
from gwastool.io.genotypes.spool import Part, spool
from gwastool.io.text import Row, TextFile, filled_width, split
from gwastool.settings.inputs import GenotypeSource

_FIXED_COLUMNS = 11


def find_header(file: TextFile) -> Row:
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
def _listed_alleles(cell: str) -> tuple[str, str] | None:
    """A1 and A2."""
    call = letters.call_of(cell.replace(",", "/"))
    return (call[1], call[0]) if call and len(set(call)) == len(call) == 2 and len(cell) > 1 else None


def _part(file: TextFile, block: Block, names: list[str], given_ploidy: int | None) -> Part:
    cells, rows = block.cells, block.rows
    read = [letters.call_of(word) for word in cells.words.values()]
    calls = [call or () for call in read]
    ploidy, odd = letters.usual_ploidy(
        calls, count_places(cells.places, len(calls)).sum(axis=0), given_ploidy
    )
    odd += [at for at, word in enumerate(cells.words.values()) if letters.has_stray_mark(word, ploidy)]
    for entry in sorted([*odd, *(at for at, call in enumerate(read) if call is None)])[:1]:
        line, sample = block.first_use(entry)
        raise file.error(
            line,
            f"sample {names[sample]} has the call {cells.words[entry][:20]!r}. Write {ploidy} "
            "letters such as "
            f"{'A' * (ploidy - 1)}G, one IUPAC letter such as R, an indel such as ATG/A, or N if it "
            "is missing.",
        )
    listed = {at: pair for at, row in enumerate(rows) if (pair := _listed_alleles(row.cells[1]))}
    found = letters.split_alleles(cells.places, calls, listed)
    snps, chromosomes, positions = (
        pl.Series([row.cells[column] for row in rows], dtype=pl.String) for column in (0, 2, 3)
    )
    for row in (chromosomes == "").arg_true()[:1]:
        raise file.error(rows[row].line, "the chromosome is empty. Write 0 if it is unknown.")
    numbers = parse_positions(positions, [row.line for row in rows], file.path)
    sites = pl.DataFrame({"CHR": chromosomes, "SNP": snps, "BP": numbers})[found.sources]
    return Part(
        Coded.of(found.codes), sites.with_columns(A1=pl.Series(found.a1), A2=pl.Series(found.a2)), ploidy
    )


def _site_lines(file: TextFile, header: Row) -> Iterator[tuple[int, str]]:
    last = None
    for number, line in file.lines_from(header.line + 1):
        start = file.first_cells(line)
        # Files joined with `cat` repeat the header, and a spreadsheet may sum the positions.
        is_total = len(start) > _FIXED_COLUMNS and not start[1] and not any(start[_FIXED_COLUMNS:])
        if start[:4] != header.cells[:4] and not line.startswith(("#", '"#')) and not is_total:
            yield (last := (number, line))
    if last:
        *others, final = split(last[1], file.separator)[_FIXED_COLUMNS:] or [""]
        # A for AG would pass as a homozygote.
        if final in tuple("ACGT") and {len(call) for call in others} in ({2}, {3}):
            raise cut_short(file.path, last[0])


def read_hapmap(path: Path, source: GenotypeSource) -> Genotypes:
    file = TextFile(path)
    header = find_header(file)
    names = header.cells[_FIXED_COLUMNS:]
    check_names(path, header.line, names)
    blocks = scan_lines(file, _site_lines(file, header), _FIXED_COLUMNS, len(names), numbers=False)
    store, variants = spool(
        path, parallel.streamed(lambda block: _part(file, block, names, source.ploidy), blocks)
    )
    return Genotypes(store, variants, samples_named(names), path)
