"""Writes genotypes in the simplest of PLINK's formats that loses nothing."""

from collections.abc import Callable, Iterable
from pathlib import Path

import polars as pl

from gwastool.core.genotypes.dosage_code import Coded
from gwastool.io.genotypes.plink import write_plink


def fileset_suffixes(diploid_calls: bool) -> tuple[str, ...]:
    return ("bed", "bim", "fam") if diploid_calls else ("pgen", "pvar", "psam")


def write_genotypes(
    path_for: Callable[[str], Path],
    blocks: Iterable[Coded],
    variants: pl.DataFrame,
    samples: pl.DataFrame,
    ploidy: int,
    diploid_calls: bool,
) -> None:
    if diploid_calls:
        write_plink(path_for, blocks, variants, samples)
    else:
        from gwastool.io.genotypes.pgen import write_pgen

        write_pgen(path_for, blocks, variants, samples, ploidy)
