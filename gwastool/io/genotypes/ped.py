"""PLINK's text filesets: .ped and .map."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from gwastool.core.arrays import Ints
from gwastool.core.parsing.cells import NUMBERS
from gwastool.errors import InputError
from gwastool.io.genotypes import letters, maps
from gwastool.io.genotypes.checks import check_samples
from gwastool.io.genotypes.dataset import PEDIGREE_COLUMNS, Genotypes
from gwastool.io.genotypes.long_lines import scan_lines
from gwastool.io.genotypes.marker_table.calls import parts_of_calls
from gwastool.io.genotypes.marker_table.grid import Grid
from gwastool.io.genotypes.spool import Scratch, spool
from gwastool.io.text import TextFile
from gwastool.settings.inputs import GenotypeSource
from gwastool.wording import count_of

_COLUMNS = (*PEDIGREE_COLUMNS, "PHENO1")
_MISSING_ALLELES = ("0", "N", ".", "NA", "-9", "?")
_MOST_ALLELES = 255  # so that the pairs can be numbered in 16 bits


def _alleles(grid: Grid, cells_a_call: int) -> list[letters.Call]:
    """Of each word."""
    spelled = [(word,) if cells_a_call == 2 else tuple(word) for word in map(str.upper, grid.words)]
    for at, alleles in enumerate(spelled):
        if len(alleles) * cells_a_call != 2 or not all(
            allele in _MISSING_ALLELES or allele.isdecimal() or letters.call_of(f"{allele}/{allele}")
            for allele in alleles
        ):
            raise grid.error(
                NUMBERS + at, f"{''.join(alleles)[:20]!r} is not an allele. Correct it, or write 0."
            )
    if len(spelled) > _MOST_ALLELES:
        raise InputError(
            f"{grid.file.path} has over {_MOST_ALLELES} different alleles. Convert it with plink --make-bed."
        )
    return spelled


def read_ped(ped: Path, map_path: Path, source: GenotypeSource) -> Genotypes:
    snps, file = maps.read_map(map_path, source.map_unit, plink=True), TextFile(ped).split_by(None)
    rows = [row for row in file.head if not row.cells[0].startswith("#")]
    width = max((len(row.cells) for row in rows), default=0) - len(_COLUMNS)
    if width not in (len(snps.sites), 2 * len(snps.sites)):
        raise InputError(
            f"{ped} has {max(width, 0):,} columns after its first six, and the "
            f"{count_of(len(snps.sites), 'SNP')} of "
            f"{map_path.name} need two each. It is truncated, or the two files do not belong together."
        )
    lines, each = (line for line in file.lines() if not line[1].startswith("#")), width // len(snps.sites)
    with Scratch(ped) as scratch:
        grid = Grid(file, scan_lines(file, lines, len(_COLUMNS), width, numbers=False), scratch)
        samples = pl.DataFrame(dict(zip(_COLUMNS, grid.labels, strict=True)))
        check_samples(ped, grid.lines, samples)
        words = _alleles(grid, each)
        pairs = [one + other for one in words for other in words] if each == 2 else words
        calls = [() if set(pair) & set(_MISSING_ALLELES) else pair for pair in pairs]

        def blocks() -> Iterator[Ints]:
            for cells in grid.columns((np.arange(len(grid.uses)) - NUMBERS).astype(np.uint16), each):
                yield cells[::2] * np.uint16(len(words)) + cells[1::2] if each == 2 else cells

        store, variants = spool(
            ped, parts_of_calls(blocks(), calls, snps.sites.select(pl.exclude(f"^{maps.OTHER_NAMES}.*$")), 2)
        )
    return Genotypes(store, variants, samples, ped, snps.unit)
