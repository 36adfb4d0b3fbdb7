"""What the sampled models say of a trait's loci."""

import numpy as np

from gwastool.core import parallel
from gwastool.core.arrays import Floats, Ints
from gwastool.core.sampler.loci import LEAST_LOCI, Visits
from gwastool.methods.averaging import sample_models
from gwastool.methods.trait import Trait

# The likeliest locus decides whether a trait has any call. In this range, that is worth more draws.
_IN_DOUBT = 0.4, 0.88
_BLOCK_VALUES = 1 << 22


class Posterior:
    def __init__(self, trait: Trait, candidates: Ints, favourites: Ints) -> None:
        """The chain starts among the `candidates`, and never loses sight of the `favourites`."""
        self._genome = genome = trait.design.genome
        for models in sample_models(trait, candidates, favourites):
            draws, slots = np.nonzero(
                (models.terms >= 0) & (models.terms < trait.design.sampling.first_group)
            )
            modes, snps = np.divmod(models.terms[draws, slots], genome.panel.m)
            self._visits = visits = Visits(
                snps, draws, models.doubts[draws, slots], modes > 0, len(models.terms)
            )
            self.leads, self.probabilities, curved = visits.loci(genome.linked(visits.snps, visits.snps))
            self.nonadditive = 2 * curved > self.probabilities
            if not _IN_DOUBT[0] < self.probabilities.max(initial=0) < _IN_DOUBT[1]:
                break
        self.effect_variance, self.covariance = models.effect_variance, models.covariance
        if models.full:
            trait.notes.append(
                f"the models reached their limit of {models.terms.shape[1]} QTNs, so some are missed"
            )
        if len(self.leads) < LEAST_LOCI:
            self._add_unvisited(models.runners_up)

    def _add_unvisited(self, snps: Ints) -> None:
        while len(self.leads) < LEAST_LOCI:
            if not len(snps := snps[~self._genome.linked(snps, self.leads).any(axis=1)]):
                return
            self.leads, self.probabilities = np.append(self.leads, snps[0]), np.append(self.probabilities, 0)
            self.nonadditive = np.append(self.nonadditive, False)

    def of_snps(self, snps: Ints) -> Floats:
        """For each, the probability of a QTN in its locus."""
        genome, visits = self._genome, self._visits
        blocks = parallel.blocks(len(snps), _BLOCK_VALUES // max(genome.panel.n, len(visits.snps)))
        return np.concatenate(
            [[], *(visits.chances(genome.linked(snps[block], visits.snps)) for block in blocks)]
        )
