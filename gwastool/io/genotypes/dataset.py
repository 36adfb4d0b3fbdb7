"""Genotypes as every reader returns them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from gwastool.core.genotypes.interface import Store
from gwastool.io.positions import Unit

VARIANT_SCHEMA = pl.Schema(
    {
        "CHR": pl.Categorical(),
        "SNP": pl.String(),
        "CM": pl.Float64(),
        "BP": pl.Int64(),
        "A1": pl.Categorical(),
        "A2": pl.Categorical(),
    }
)
FAILS_FILTER = "FAILS_FILTER"  # a further column, where the format has VCF's FILTER
UNNAMED = "unnamed_"  # with a number, for each sample of a table that names none
PEDIGREE_COLUMNS = ("FID", "IID", "PAT", "MAT", "SEX")


@dataclass(frozen=True)
class Genotypes:
    store: Store
    variants: pl.DataFrame  # VARIANT_SCHEMA, a row for each row of the store
    samples: pl.DataFrame  # text: PEDIGREE_COLUMNS, then PHENO1, PHENO2, ...
    origin: Path  # what names the samples, for messages
    unit: Unit = "bp"  # of the column BP


def fails_filter() -> pl.Expr:
    return ~pl.col("FILTER").str.strip_chars().str.to_uppercase().is_in(["PASS", ".", ""])


def by_alternative(sites: pl.DataFrame) -> pl.DataFrame:
    """A row for each of the ALT alleles in A1."""
    if not sites["A1"].str.contains(",", literal=True).any():
        return sites
    return sites.with_columns(pl.col("A1").str.split(",")).explode("A1")


def with_fam_columns(samples: pl.DataFrame) -> pl.DataFrame:
    """The columns of a .fam in order, with PLINK's `unknown` in those that `samples` lacks."""
    unknown = {"FID": "0", "PAT": "0", "MAT": "0", "SEX": "0"}
    if not set(samples.columns).difference(PEDIGREE_COLUMNS):
        unknown["PHENO1"] = "-9"
    filled = samples.with_columns(
        pl.lit(value).alias(name) for name, value in unknown.items() if name not in samples.columns
    )
    return filled.select(*PEDIGREE_COLUMNS, pl.exclude(PEDIGREE_COLUMNS))


def samples_named(names: Sequence[str]) -> pl.DataFrame:
    return with_fam_columns(pl.DataFrame({"IID": names}, {"IID": pl.String}))
