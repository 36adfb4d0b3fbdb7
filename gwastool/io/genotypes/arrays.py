"""Genotypes from arrays in memory, a block at a time."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gwastool.core import parallel
from gwastool.core.genotypes.dosage_code import Coded, encode
from gwastool.errors import InputError
from gwastool.io.genotypes.checks import on_one_line
from gwastool.io.genotypes.dataset import VARIANT_SCHEMA, Genotypes, with_fam_columns
from gwastool.io.genotypes.spool import Part, spool

_CALLS_AT_ONCE = 1 << 24
_MISSING_INTEGER = -127  # bed-reader's, in arrays of int8


def _text(values: Any) -> pl.Series:
    return pl.Series(np.asarray(values).astype(str))


def _variants(columns: Mapping[str, Any]) -> pl.DataFrame:
    positions = pl.Series(np.asarray(columns["BP"])).cast(pl.Float64, strict=False).to_numpy()
    for at in np.flatnonzero(~np.isfinite(positions) | (positions != np.rint(positions)))[:1]:
        raise InputError(f"`positions` must be whole numbers of base pairs, and entry {at} is not.")
    given = pl.DataFrame(
        {name: _text(one) for name, one in columns.items() if one is not None and name != "BP"}
    )
    usual = {"SNP": pl.format("{}_{}", "CHR", "BP"), "CM": pl.lit(0.0), "A1": pl.lit("1"), "A2": pl.lit("2")}
    filled = given.with_columns(BP=positions.astype(np.int64))
    filled = filled.with_columns(**{name: value for name, value in usual.items() if name not in given})
    return filled.select(VARIANT_SCHEMA.names()).cast(VARIANT_SCHEMA)


def genotypes_of(
    read: Callable[[slice], Any],
    samples: Mapping[str, Any],
    variants: Mapping[str, Any],
    *,
    counts_a1: bool,
    ploidy: int = 2,
) -> Genotypes:
    """`read` gives (samples, some SNPs) copies of an allele. The others are .fam and .bim columns."""
    fam = with_fam_columns(pl.DataFrame({name: _text(values) for name, values in samples.items()}))
    bim, origin = _variants(variants), Path("genotypes")
    if not len(fam) or not len(bim):
        raise InputError("The genotypes have no samples, or no SNPs.")
    for name in fam.filter(pl.struct("FID", "IID").is_duplicated())["IID"][:1]:
        raise InputError(f"Sample {name} is named twice in the genotypes. Rename one of them.")

    def part(block: slice) -> Part:
        given = read(block)
        if (kind := np.asarray(given[:0]).dtype).kind not in "biuf":
            raise InputError(f"The genotypes must be numbers, not {kind}.")
        copies = np.asarray(given).T.astype(np.float32, order="C")
        copies[(copies == _MISSING_INTEGER) | np.ma.getmask(given).T] = np.nan
        for snp, sample in np.argwhere((copies < 0) | (copies > ploidy))[:1].tolist():
            raise InputError(
                f"Sample {fam['IID'][sample]} has {copies[snp, sample]:g} copies at SNP "
                f"{bim['SNP'][block.start + snp]}. A genotype must be from 0 to the `ploidy`, "
                f"{ploidy}, or NaN "
                "if it is missing."
            )
        return Part(Coded.of(encode(copies if counts_a1 else ploidy - copies, ploidy)), ploidy=ploidy)

    blocks = parallel.blocks(len(bim), max(_CALLS_AT_ONCE // len(fam), 1))
    return Genotypes(spool(origin, map(part, blocks))[0], on_one_line(bim), on_one_line(fam), origin)
