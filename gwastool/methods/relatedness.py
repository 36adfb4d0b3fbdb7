"""How some samples are related, from their whole genome: kinship, components and ancestries."""

from collections.abc import Callable

import numpy as np

from gwastool.core.arrays import Floats, Ints, evenly_spaced
from gwastool.core.covariance.choice import covariance_from, covariance_of, has_many_samples
from gwastool.core.covariance.interface import Covariance
from gwastool.core.covariance.kinship import kinship
from gwastool.core.genotypes.interface import Panel
from gwastool.core.parallel import once
from gwastool.errors import TraitError
from gwastool.methods.genome import Genome
from gwastool.methods.groups import Groups, find_groups
from gwastool.methods.regions import Regions
from gwastool.settings.methods import Model

_SAMPLED_SNPS = 20_000
_LEAST_HETEROZYGOSITY = 0.3  # of what random mating gives: an F3 has 0.5, and an F4 0.25
_MOST_NEGATIVE_EIGENVALUE = -0.2  # of the largest; missing calls alone take PLINK's to -0.04


class Relatedness:
    def __init__(
        self, genome: Genome, model: Model, given_kinship: Callable[[], Floats] | None = None
    ) -> None:
        """`given_kinship` returns a matrix of the panel's samples that may be overwritten."""
        self.genome, self.model, self._given_kinship = genome, model, given_kinship
        self.regions = Regions(genome)
        self.notes: list[str] = []  # for the log

    @property
    def has_matrix(self) -> bool:
        """Whether the covariance comes from the `kinship`."""
        return self._given_kinship is not None or not has_many_samples(self.genome.panel.n)

    def _new_kinship(self) -> Floats:
        return self._given_kinship() if self._given_kinship else kinship(self.genome.panel)

    @once
    def kinship(self) -> Floats:
        return self._new_kinship()

    @once
    def _to_decompose(self) -> list[Floats]:
        return [self._new_kinship()] if self.has_matrix else []

    def prepare(self) -> None:
        """Do the part of the `covariance` that threads can share. Other work can then overlap the rest."""
        _ = self._to_decompose

    @once
    def covariance(self) -> Covariance:
        if not self.has_matrix:
            return covariance_of(self.genome.panel, self.genome.order, self.model.pcs or 0)
        # The matrix is overwritten, so after a failure the next trait needs another.
        covariance = covariance_from(self._to_decompose.pop() if self._to_decompose else self._new_kinship())
        negative = f"{covariance.most_negative:.1%} of the largest"
        if covariance.most_negative < _MOST_NEGATIVE_EIGENVALUE:
            raise TraitError(
                f"--kinship has an eigenvalue of {negative}, so it is no covariance (distances?)"
            )
        if self._given_kinship and covariance.most_negative < -1e-4:
            self.notes.append(f"The kinship's negative eigenvalues (down to {negative}) were clipped to 0.")
        return covariance

    @once
    def eigenvectors_by_sample(self) -> Floats:
        return np.ascontiguousarray(self.covariance.vectors.T, np.float32)

    @once
    def _sampled(self) -> Panel:
        return self.genome.panel.take(evenly_spaced(self.genome.panel.m, _SAMPLED_SNPS))

    @once
    def outbred(self) -> bool:
        """Whether there are enough heterozygotes to look for dominance."""
        counts, rare = self._sampled.tally(), self._sampled.minor_frequency
        expected = counts.called @ (1 - rare**counts.ploidy - (1 - rare) ** counts.ploidy)
        return bool(counts.heterozygous.sum() > _LEAST_HETEROZYGOSITY * expected)

    @once
    def groups(self) -> Groups:
        return find_groups(self.genome.panel, self.covariance, self._sampled if self.outbred else None)

    @once
    def _embedded_groups(self) -> Floats:
        return self.covariance.embed(self.groups.standardised(slice(None)))

    def groups_in(self, covariance: Covariance, chosen: Ints | slice) -> Floats:
        own = covariance is self.covariance
        return self._embedded_groups[chosen] if own else covariance.embed(self.groups.standardised(chosen))

    @once
    def covariates(self) -> dict[str, Floats]:
        """The principal components and ancestry proportions that were asked for, by name."""
        model, genome, rows = self.model, self.genome, dict[str, Floats]()
        if model.pcs:
            rows |= {
                f"PC{number}": row for number, row in enumerate(self.covariance.components(model.pcs), 1)
            }
        if model.ancestries:
            from gwastool.methods.ancestry import estimate_ancestry

            places = genome.chromosomes, genome.positions
            shares = estimate_ancestry(genome.panel, *places, model.ancestries, model.seed).proportions
            rows |= {f"Q{number}": row for number, row in enumerate(shares[:-1], 1)}
            self.notes.append(f"Ancestry proportions of {len(shares)} populations are covariates.")
        return rows
