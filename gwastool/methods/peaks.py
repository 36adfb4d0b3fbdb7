"""The lead SNPs of a single-marker scan's peaks."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gwastool.core import parallel, ranking
from gwastool.core.arrays import Floats, Ints
from gwastool.core.mixed.model import Model
from gwastool.core.significance import share_at
from gwastool.methods.columns import embedded_columns
from gwastool.methods.credible import Neighbourhood, credible_set
from gwastool.methods.design import Design
from gwastool.methods.findings import CredibleSet

_TESTED_TOGETHER = 256


@dataclass(frozen=True)
class Peaks:
    """Of SNPs that were tested against `null`. `shares` and `minus_log10_p` are the genome's."""

    design: Design
    null: Model
    shares: Floats
    minus_log10_p: Floats
    threshold: float
    genotypic: bool

    def _first_still_passing(self, fit: Model, snps: Ints) -> int:
        needed = (
            1 - self.threshold ** (2 / (fit.freedom - 1))
            if self.genotypic
            else share_at(self.threshold, fit.freedom)
        )
        for block in parallel.blocks(len(snps), _TESTED_TOGETHER):
            shares = embedded_columns(self.design, snps[block], self.genotypic, fit).shares(fit)
            if (still := shares > needed).any():
                return int(block.start + still.argmax())
        return len(snps)

    def _of_chromosome(self, passing: Ints) -> Iterator[tuple[int, CredibleSet]]:
        """The best SNP claims its neighbours.

        In a cross, a strong QTN lifts SNPs far beyond those. So the next must still pass once the earlier
        leads are in the model.
        """
        design, fit, claimed = self.design, self.null, np.empty(0, np.int64)
        while len(passing):
            neighbours = design.genome.neighbours(int(passing[0]))
            # float32 may tell identical SNPs apart in the last digit; the first stands for all.
            lead, shares = (
                int(neighbours.snps[np.argmax(neighbours.r2 > 1 - 1e-12)]),
                self.shares[neighbours.snps],
            )
            if design.called_shares[neighbours.snps].min() < 1:
                shares = Neighbourhood(design, neighbours, self.genotypic, None).shares(self.null)
            # What a stronger peak has claimed would take this one's probability.
            own = np.where(np.isin(neighbours.snps, claimed), 0, np.nan_to_num(shares))
            yield lead, credible_set(design, lead, neighbours, own, self.null.freedom)
            claimed, passing = (
                np.append(claimed, neighbours.snps),
                passing[~np.isin(passing, neighbours.snps)],
            )
            if len(passing):
                for rows in embedded_columns(design, np.array([lead]), self.genotypic, fit):
                    if rows is not None and fit.freedom > 3 and fit.shares(rows)[0] > 0:
                        fit = fit.adding(rows[0])
                passing = passing[self._first_still_passing(fit, passing) :]

    def among(self, snps: Ints) -> dict[int, CredibleSet]:
        """The SNPs of whole chromosomes."""
        passing = snps[self.minus_log10_p[snps] > -np.log10(self.threshold)] if self.threshold else snps[:0]
        passing = passing[ranking.descending(self.minus_log10_p[passing])]
        chromosomes = self.design.genome.chromosomes[passing]
        return dict(
            peak
            for own in np.unique(chromosomes)
            for peak in self._of_chromosome(passing[chromosomes == own])
        )
