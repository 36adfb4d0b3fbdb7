"""The samples to predict, beside the design that is fitted."""

from dataclasses import replace

import numpy as np

from gwastool.core import ranking
from gwastool.core.arrays import Floats, Ints
from gwastool.core.covariance.kinship import kinship_snps
from gwastool.core.covariance.markers import Markers
from gwastool.core.genotypes.interface import Store
from gwastool.core.parallel import once
from gwastool.methods.design import Design
from gwastool.methods.genome import Genome
from gwastool.methods.missing_patterns import MissingPatterns
from gwastool.methods.relatedness import Relatedness
from gwastool.settings.methods import Model


def design_among(whole: Design, kept: Ints, matrix: bool) -> Design:
    """For some of a design's samples. With `matrix`, the kinship is their part of the whole one."""
    panel, genome = whole.panel.store.panel(whole.panel.rows, whole.panel.samples[kept]), whole.genome
    genome = Genome(panel, genome.chromosomes, genome.positions, genome.in_bp).take(
        np.flatnonzero(panel.varies)
    )
    relatedness, covariates = whole.relatedness, whole.covariates[1:, kept]
    own = Relatedness(
        genome, Model(seed=whole.seed), (lambda: relatedness.kinship[np.ix_(kept, kept)]) if matrix else None
    )
    return Design(
        own, genome, covariates, [str(number) for number in range(1, len(covariates) + 1)], "additive"
    )


class Target:
    """Its samples have average covariates. Their SNPs are centred and scaled as the design's are."""

    def __init__(self, design: Design, store: Store, samples: Ints) -> None:
        """The store has the rows of the design's."""
        self.design, own = design, design.panel
        self.panel = replace(store.panel(own.rows, samples), mean=own.mean, sum_squares=own.sum_squares)
        self.covariates: Floats = np.outer(design.covariates.mean(axis=1), np.ones(len(samples)))
        # The places, among its own samples and the design's, of those that are in both.
        self.trained = np.intersect1d(
            samples if store is own.store else samples[:0], own.samples, return_indices=True
        )[1:]

    @once
    def kinship_snps(self) -> Ints:
        return kinship_snps(self.design.panel)

    @once
    def markers(self) -> Markers:
        return Markers(self.design.panel.take(self.kinship_snps))

    @once
    def missing_patterns(self) -> tuple[Floats, Floats] | None:
        """(axes, samples) for the design's samples, and for these."""
        patterns = MissingPatterns.of(self.design.panel)
        return (patterns.places, patterns.placed(self.panel)) if patterns else None

    def combined(self, loadings: Floats) -> Floats:
        """`Markers.combined`, for these samples."""
        return self.markers.combined(loadings, self.panel.take(self.kinship_snps))

    def polygenes(self, weights: Floats) -> tuple[Floats, Floats | None]:
        """The kinship with the design's samples times (n,) `weights`, and the SNPs' effects behind it."""
        loadings, effects = self.markers.loadings(weights[None]), np.zeros(self.panel.m)
        effects[self.kinship_snps] = self.markers.effects(loadings[:, 0])
        return self.panel.scores(effects), effects

    def kinships(self) -> tuple[Floats, Floats, Floats]:
        """Among the design's samples, of these with them, and of each of these with itself."""
        panel, snps = self.design.panel, self.kinship_snps
        across, own = np.zeros((self.panel.n, panel.n), np.float32), np.zeros(self.panel.n)
        for block in self.panel.blocks(len(snps), 1 << 23):
            scales = np.sqrt(panel.n / len(snps) / panel.sum_squares[snps[block]])
            rows = self.panel.centred(snps[block], np.float32, scales)
            across += rows.T @ panel.centred(snps[block], np.float32, scales)
            own += np.einsum("ij,ij->j", rows, rows)
        return self.design.relatedness.kinship, across, own

    def genotypes(self, snps: Ints) -> Floats:
        """(SNPs, samples), the design's samples first, and signed as for any forest."""
        rows = np.hstack([panel.centred(snps, np.float32) for panel in (self.design.panel, self.panel)])
        rows *= ranking.orientation(rows)[:, None]
        return rows

    def fixed_part(self, response: Floats) -> Floats:
        return (self.design.covariates @ response) @ self.covariates


class Fold(Target):
    """The samples that one fold holds out, with their own covariates.

    Those and any kinship matrix do not depend on the trait, so they come from the whole design.
    """

    def __init__(self, whole: Design, number: int) -> None:
        self.held, self.kept = np.flatnonzero(whole.folds == number), np.flatnonzero(whole.folds != number)
        self._whole, covariates = whole.relatedness, whole.covariates
        design = design_among(whole, self.kept, self._whole.has_matrix)
        super().__init__(design, whole.panel.store, whole.panel.samples[self.held])
        to_basis = np.linalg.lstsq(covariates[:, self.kept].T, design.covariates.T, rcond=1e-8)[0]
        self.covariates = to_basis.T @ covariates[:, self.held]

    def polygenes(self, weights: Floats) -> tuple[Floats, Floats | None]:
        if not self._whole.has_matrix:
            return super().polygenes(weights)
        within, across, _ = self.kinships()
        means = within.mean(axis=0)
        return (across - means) @ weights / (within.diagonal().mean() - means.mean()), None

    def kinships(self) -> tuple[Floats, Floats, Floats]:
        kinship = self._whole.kinship
        within, across = (kinship[np.ix_(own, self.kept)] for own in (self.kept, self.held))
        return within, across, kinship.diagonal()[self.held]
