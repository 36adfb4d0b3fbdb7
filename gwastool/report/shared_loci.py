"""Groups the calls of different traits that point to the same place."""

import numpy as np
import polars as pl

from gwastool.io.positions import Unit

GAP = 20_000  # bp


def gap_in(unit: Unit) -> int:
    return GAP if unit == "bp" else 0


def number_loci(calls: pl.DataFrame, gap: int = GAP) -> pl.DataFrame:
    """Add LOCUS, the row of the strongest call there, and SHARED.

    The strongest free call gathers every free call whose interval comes within `gap` of its own.
    Merging all overlaps instead would chain the calls of many traits into whole chromosomes.
    """
    rows = calls.with_row_index("ROW").select(
        "ROW", "CHR", "LOG10P", START=pl.coalesce("CS_START", "BP"), END=pl.coalesce("CS_END", "BP")
    )
    locus = np.full(len(calls), -1)
    for chromosome in rows.sort("LOG10P", descending=True, nulls_last=True, maintain_order=True).partition_by(
        "CHR"
    ):
        row, start, end = (chromosome[column].to_numpy() for column in ("ROW", "START", "END"))
        while len(row):
            near = (start <= end[0] + gap) & (end >= start[0] - gap) & (start > 0) & (start[0] > 0)
            near[0] = True
            locus[row[near]] = row[0]
            row, start, end = row[~near], start[~near], end[~near]
    numbered = calls.with_columns(LOCUS=locus)
    return numbered.with_columns(SHARED=pl.col("TRAIT").n_unique().over("LOCUS") > 1)


def shared_loci(numbered: pl.DataFrame) -> pl.DataFrame:
    """A row a shared locus, those of most traits first. SNP, LOG10P and GENES are its strongest call's."""
    loci = (
        numbered.filter("SHARED")
        .group_by("LOCUS")
        .agg(
            START=pl.col("BP").min(),
            END=pl.col("BP").max(),
            TRAITS=pl.col("TRAIT").unique(maintain_order=True),
        )
        .with_columns(N_TRAITS=pl.col("TRAITS").list.len())
    )
    strongest = numbered[loci["LOCUS"].to_numpy()].select("CHR", "SNP", "LOG10P", "GENES")
    order = loci.hstack(strongest).sort(
        "N_TRAITS", "LOG10P", "LOCUS", descending=[True, True, False], nulls_last=True
    )
    return order.select("CHR", "START", "END", "SNP", "LOG10P", "GENES", "N_TRAITS", "TRAITS")
