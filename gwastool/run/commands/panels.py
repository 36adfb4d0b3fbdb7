"""Steps shared by the commands that work on one panel, with no trait to narrow it."""

from typing import Any

import polars as pl
from numpy.typing import NDArray

from gwastool.core.genotypes.interface import Panel
from gwastool.errors import InputError
from gwastool.io.genotypes.dataset import Genotypes
from gwastool.io.selection import SAMPLE_REASONS, SNP_REASONS, describe, log_removals, select
from gwastool.io.tables.reader import TableReader
from gwastool.methods.filters import filtered_panel
from gwastool.run.session import log
from gwastool.settings.inputs import Filters, TableOptions
from gwastool.wording import count_of


def analysed_panel(genotypes: Genotypes, filters: Filters, options: TableOptions) -> Panel:
    """The samples and the varying SNPs that pass the filters."""
    reader = TableReader(genotypes.samples, options)
    selection = select(genotypes, filters, reader)
    reader.finish()
    log_removals(selection.snp_reasons, SNP_REASONS, "SNP")
    log_removals(selection.sample_reasons, SAMPLE_REASONS, "sample")
    panel, removed = filtered_panel(genotypes.store, selection.snps, selection.samples, filters)
    if not panel.m:
        raise InputError(
            f"No SNP is left among the {count_of(panel.n, 'sample')}: removed {describe(removed)}. "
            "Relax the filters, or use more samples."
        )
    if removed:
        log.info("Left out %s: %s", count_of(sum(removed.values()), "SNP"), describe(removed))
    return panel


def sample_table(samples: pl.DataFrame, stem: str, rows: NDArray[Any]) -> pl.DataFrame:
    """FID and IID, then each of the (columns, n) `rows` as a numbered column: Q1, Q2, ..."""
    columns = [pl.Series(f"{stem}{number}", row) for number, row in enumerate(rows, 1)]
    return samples.select("FID", "IID").hstack(columns)
