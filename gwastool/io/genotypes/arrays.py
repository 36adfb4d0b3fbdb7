"""Genotypes from arrays in memory, packed a block at a time."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gwastool.core import parallel
from gwastool.core.genotypes.bed_code import HET, HOM_A1, HOM_A2, MISSING, pack
from gwastool.core.genotypes.stores import store_of_calls
from gwastool.errors import InputError
from gwastool.io.genotypes.dataset import VARIANT_SCHEMA, Genotypes, with_fam_columns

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
    read: Callable[[slice], Any], samples: Mapping[str, Any], variants: Mapping[str, Any], *, counts_a1: bool
) -> Genotypes:
    """`read` gives (samples, some SNPs) copies of an allele. The others are .fam and .bim columns."""
    fam = with_fam_columns(pl.DataFrame({name: _text(values) for name, values in samples.items()}))
    bim = _variants(variants)
    if not len(fam) or not len(bim):
        raise InputError("The genotypes have no samples, or no SNPs.")
    for name in fam.filter(pl.struct("FID", "IID").is_duplicated())["IID"][:1]:
        raise InputError(f"Sample {name} is named twice in the genotypes. Rename one of them.")
    codes = (HOM_A2, HET, HOM_A1) if counts_a1 else (HOM_A1, HET, HOM_A2)
    packed = np.empty((len(bim), -(-len(fam) // 4)), np.uint8)
    for block in parallel.blocks(len(bim), max(_CALLS_AT_ONCE // len(fam), 1)):
        part = read(block)
        copies = np.asarray(part).T
        if copies.dtype.kind not in "biuf":
            raise InputError(f"The genotypes must be numbers, not {copies.dtype}.")
        missing = (copies != copies) | (copies == _MISSING_INTEGER) | np.ma.getmask(part).T
        coded = np.select(
            [missing, *(copies == count for count in range(3))],
            np.array([MISSING, *codes], np.uint8),
            np.uint8(255),
        )
        for snp, sample in np.argwhere(coded == 255)[:1].tolist() if coded.max() == 255 else []:
            raise InputError(
                f"Sample {fam['IID'][sample]} has {copies[snp, sample]} copies at SNP "
                f"{bim['SNP'][block.start + snp]}. A genotype must be 0, 1 or 2, or NaN if it is missing."
            )
        packed[block] = pack(coded)
    return Genotypes(store_of_calls(packed, len(fam)), bim, fam, Path("genotypes"))
