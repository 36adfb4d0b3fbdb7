"""The columns by which a locus's SNPs enter a model."""

from typing import NamedTuple

import numpy as np

from gwastool.core.arrays import Floats, Ints
from gwastool.core.genotypes.dominance import heterozygosity
from gwastool.core.imputation import FULLY_CALLED, fill_gaps
from gwastool.core.mixed.fit import embedded_rows
from gwastool.core.mixed.model import Model
from gwastool.methods.design import Design

_FILLED_TOGETHER = 96


class Columns(NamedTuple):
    """Rows over the samples, or embedded. A SNP that cannot show dominance has zeros for it."""

    genotypes: Floats
    heterozygosity: Floats | None

    def take(self, snps: Ints | slice) -> Columns:
        return Columns(
            self.genotypes[snps], None if self.heterozygosity is None else self.heterozygosity[snps]
        )

    def embedded(self, fit: Model, sites: Ints) -> Columns:
        embedded = embedded_rows(self.genotypes, sites, fit.covariance)
        second = self.heterozygosity
        return Columns(embedded, None if second is None else embedded_rows(second, sites, fit.covariance))

    def shares(self, fit: Model) -> Floats:
        """Of embedded columns: how much of the fit's residual each SNP would explain."""
        if self.heterozygosity is None:
            return fit.shares(self.genotypes)
        return fit.pair_shares(self.genotypes, self.heterozygosity)


def heterozygosity_of(design: Design, snps: Ints | slice) -> Floats:
    panel = design.panel
    return heterozygosity(panel.copies(snps), panel.store.ploidy) * design.shows_dominance[snps, None]


def columns_of(design: Design, snps: Ints, dominance: bool) -> Columns:
    """With missing calls at the mean."""
    return Columns(design.panel.centred(snps), heterozygosity_of(design, snps) if dominance else None)


def embedded_columns(design: Design, snps: Ints, dominance: bool, fit: Model) -> Columns:
    return columns_of(design, snps, dominance).embedded(fit, design.panel.rows[snps])


def filled_columns(design: Design, snps: Ints, dominance: bool) -> Columns:
    """Of linked SNPs, each with its missing calls filled from the others.

    At the mean they would cost a cause its rank among neighbours that lack fewer.
    """
    columns = columns_of(design, snps, dominance)
    if (least := design.called_shares[snps].min(initial=1)) < 1:
        missing = np.isnan(design.panel.copies(snps))
        for rows in columns:
            if rows is not None:
                fill_gaps(rows, missing, _FILLED_TOGETHER, rounds=2 if least < FULLY_CALLED else 1)
    return columns
