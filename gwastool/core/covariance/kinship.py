"""The genomic relationship matrix and its eigenvectors."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from gwastool.core import parallel
from gwastool.core.arrays import Floats, Ints
from gwastool.core.genotypes.packed.store import Panel

KINSHIP_SNPS = 100_000
_MOST_IN_FLOAT64 = 1024
_PARTIAL_SUM_BYTES = 1 << 30


def evenly_spaced(count: int, most: int) -> Ints:
    return np.arange(count) if count <= most else np.arange(most) * count // most


def relationship_sum(panel: Panel, snps: Ints) -> Floats:
    """ZZ' over standardised SNPs. Blocks are added in a fixed order, whatever the threads."""

    def product(block: slice) -> Floats:
        genotypes = panel.standardised(snps[block], np.float32)
        return genotypes.T @ genotypes

    total = np.zeros((panel.n, panel.n))
    blocks = parallel.blocks(len(snps), 2048)
    at_once = max(1, min(4 * parallel.threads(), _PARTIAL_SUM_BYTES // (16 * panel.n**2)), 2)
    for wave in parallel.blocks(len(blocks), at_once):
        for part in parallel.each(product, blocks[wave]):
            total += part
    return total


def kinship(panel: Panel) -> Floats:
    """ZZ'/m, whose diagonal averages 1. Every SNP of the panel must vary."""
    snps = evenly_spaced(panel.m, KINSHIP_SNPS)
    total = relationship_sum(panel, snps)
    total /= len(snps)
    return total


@dataclass(frozen=True)
class Spectrum:
    """A kinship as `vectors.T @ diag(values) @ vectors`, largest value first. The values average 1."""

    values: Floats
    vectors: Floats  # one a row
    most_negative: float  # before clipping, as a share of the largest in size

    def components(self, count: int) -> Floats:
        """(count, n) principal components of unit length, each with its largest entry positive."""
        vectors = self.vectors[:count]
        peaks = vectors[np.arange(len(vectors)), np.abs(vectors).argmax(axis=1)]
        signed: Floats = vectors * np.sign(peaks)[:, None]
        return signed


def decompose(matrix: Floats) -> Spectrum:
    """Centre a kinship, as every model has an intercept, and decompose it. `matrix` becomes the vectors."""
    means = matrix.mean(axis=0)
    matrix -= means
    matrix -= (means - means.mean())[:, None]
    # Negated, so that LAPACK's ascending order puts the largest first without a copy.
    np.negative(matrix, out=matrix)
    # The sums were float32, so where time matters there is little accuracy left to lose.
    working: Floats = matrix.T.astype(
        np.float32 if len(matrix) > _MOST_IN_FLOAT64 else np.float64, copy=False
    )
    values, vectors = linalg.eigh(working, overwrite_a=True, check_finite=False, driver="evd")
    matrix.T[:] = vectors
    values = -values.astype(np.float64)
    clipped, size = np.maximum(values, 0), max(float(np.abs(values).max()), 1e-300)
    return Spectrum(clipped / (clipped.mean() or 1), matrix, min(float(values[-1]) / size, 0.0))
