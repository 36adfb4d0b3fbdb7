"""Families whose chromosomes are mosaics of their parents'."""

import numpy as np

from gwastool.core.arrays import Floats, Ints
from gwastool.settings.simulation import Population

# For each of a sample's two chromosomes, the pair of its family's founder haplotypes that it recombines.
_SOURCES = {"f2": [(0, 1), (0, 1)], "inbred": [(0, 1)], "fullsib": [(0, 1), (2, 3)]}


def founders_a_family(population: Population) -> int:
    return 4 if population.cross == "fullsib" else 2


def families_of(population: Population) -> Ints:
    return np.arange(population.samples) * population.families // population.samples


class Meioses:
    """The crossovers on one chromosome, which is one Morgan long."""

    def __init__(self, population: Population, positions: Ints, rng: np.random.Generator) -> None:
        assert population.cross
        pairs = (
            np.array(_SOURCES[population.cross])
            + founders_a_family(population) * families_of(population)[:, None, None]
        )
        self._pairs, self._sides = pairs.reshape(-1, 2), pairs.shape[1]
        # Selfing to an inbred line doubles the crossovers.
        counts = rng.poisson(2 / self._sides, len(self._pairs))
        self._gametes = np.repeat(np.arange(len(counts)), counts)
        self._snps = np.searchsorted(positions, rng.uniform(0, positions[-1], counts.sum()))
        self._starts = rng.integers(2, size=len(counts), dtype=np.uint8)

    def copies(self, founders: Floats, start: int) -> Floats:
        """(m, n) copies of A1, from (m, founders) haplotypes of the chromosome's SNPs from `start` on."""
        switches = np.zeros((len(founders), len(self._pairs)), np.uint8)
        passed = self._snps < start + len(founders)
        np.add.at(switches, (np.maximum(self._snps[passed] - start, 0), self._gametes[passed]), 1)
        second = (np.cumsum(switches, axis=0, dtype=np.uint8) + self._starts) & 1
        alleles = np.where(second, founders[:, self._pairs[:, 1]], founders[:, self._pairs[:, 0]])
        copies: Floats = sum(alleles[:, side :: self._sides] for side in range(self._sides)) * (
            2 // self._sides
        )
        return copies
