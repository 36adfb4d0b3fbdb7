"""The filters on SNPs' statistics, with PLINK's meanings."""

from collections.abc import Iterator

import numpy as np

from gwastool.core.arrays import Bools, Bytes, Floats, Ints
from gwastool.core.genotypes.equilibrium import hardy_weinberg
from gwastool.core.genotypes.interface import Panel, Store
from gwastool.io.selection import KEPT, SLACK, SNP_REASONS, first_reasons, tally
from gwastool.settings.inputs import Filters


def _failures(panel: Panel, filters: Filters, hwe_p: Floats | None) -> Iterator[tuple[str, Bools]]:
    counts = panel.tally()
    if filters.geno is not None:
        yield "geno", panel.n - counts.called > filters.geno * (1 + SLACK) * panel.n
    if filters.hwe:
        yield "hwe", (hardy_weinberg(panel.classes()) if hwe_p is None else hwe_p) < filters.hwe * (1 - 1e-9)
    if filters.maf:
        yield "maf", counts.minor_copies < filters.maf * (1 - SLACK) * counts.alleles
    if filters.min_mac:
        yield "min-mac", counts.minor_copies < filters.min_mac
    if filters.max_het is not None:
        yield "max-het", counts.heterozygous > filters.max_het * (1 + SLACK) * counts.called


def snp_removals(panel: Panel, filters: Filters, hwe_p: Floats | None = None) -> Bytes:
    """The first filter that each SNP fails, as an index into SNP_REASONS."""
    return first_reasons(panel.m, _failures(panel, filters, hwe_p), SNP_REASONS)


def filtered_panel(store: Store, rows: Ints, samples: Ints, filters: Filters) -> tuple[Panel, dict[str, int]]:
    """The SNPs that pass and that vary among `samples`, and how many were removed for each reason."""
    panel = store.panel(rows, samples)
    reasons = snp_removals(panel, filters)
    reasons[~panel.varies & (reasons == KEPT)] = SNP_REASONS.index("no-variation")
    return panel.take(np.flatnonzero(reasons == KEPT)) if reasons.any() else panel, tally(
        reasons, SNP_REASONS
    )
