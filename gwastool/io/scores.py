"""The table of SNPs' effects that PLINK's --score reads, with a column for each trait."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from gwastool import schema
from gwastool.core.arrays import Ints
from gwastool.io import positions, results
from gwastool.io.genotypes.dataset import Genotypes


def _plink_name(trait: str, taken: set[str]) -> str:
    """PLINK splits a header at white space."""
    name = "_".join(trait.split())
    while name in taken:
        name += "_"
    taken.add(name)
    return name


def widen(path: Path, genotypes: Genotypes, snps: Ints) -> None:
    """Replace a table of `schema.WEIGHTS` with one of `schema.SCORES` for these ascending rows."""
    variants = genotypes.variants[snps].select(schema.SCORES.names)
    sites = variants.with_columns(pl.col("SNP").str.replace_all(r"\s", "_"))
    weights = results.scan_table(path, schema.WEIGHTS).with_columns(pl.col("TRAIT").cast(pl.Categorical))
    columns, taken = [], set(sites.columns)
    for (trait,), own in weights.collect().group_by("TRAIT", maintain_order=True):
        effects = np.zeros(len(snps))
        effects[np.searchsorted(snps, own["ROW"])] = own["BETA"]
        columns.append(pl.Series(_plink_name(str(trait), taken), effects))
    results.write_table(positions.shown(sites, genotypes.unit).hstack(columns), path)


def join(parts: Sequence[Path], path: Path) -> None:
    """The tables of a run's shards, side by side."""
    first, *others = (
        pl.read_csv(part, separator="\t", quote_char=None, infer_schema=False, glob=False) for part in parts
    )
    taken = set(first.columns)
    columns = [
        own.alias(_plink_name(own.name, taken)) for other in others for own in other.drop(schema.SCORES.names)
    ]
    results.write_table(first.hstack(columns), path)
