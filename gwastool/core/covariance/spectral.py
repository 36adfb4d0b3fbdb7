"""A kinship held as its eigenvectors, in which V is diagonal (Kang et al. 2008). It costs n^3 once."""

import numpy as np

from gwastool.core.arrays import Floats, Ints
from gwastool.core.covariance.interface import SLACK, TOLERANCE, Covariance, Lengths
from gwastool.core.eigen import eigh
from gwastool.core.parallel import once

_MOST_IN_FLOAT64 = 1024


class Spectrum(Covariance):
    exact = True

    def __init__(self, matrix: Floats) -> None:
        """Centres and decomposes an (n, n) kinship, which is overwritten."""
        means = matrix.mean(axis=0)
        matrix -= means
        matrix -= (means - means.mean())[:, None]
        # Negated, so that LAPACK's ascending order puts the largest first.
        np.negative(matrix, out=matrix)
        # The sums were float32, so where time matters there is little accuracy left to lose.
        precision = np.float32 if len(matrix) > _MOST_IN_FLOAT64 else np.float64
        values, vectors = eigh(np.ascontiguousarray(matrix, precision))
        values = -values.astype(np.float64)
        clipped, size = np.maximum(values, 0), max(float(np.abs(values).max()), 1e-300)
        self.n, self.most_negative = len(matrix), min(float(values[-1]) / size, 0.0)
        self.values, self.vectors = clipped / (clipped.mean() or 1), np.ascontiguousarray(vectors.T)

    @once
    def _single(self) -> Floats:
        return self.vectors.astype(np.float32, copy=False)

    def _times(self, rows: Floats, transposed: bool) -> Floats:
        vectors = self._single if rows.dtype == np.float32 else self.vectors
        product = rows.astype(vectors.dtype, copy=False) @ (vectors.T if transposed else vectors)
        return product.astype(rows.dtype, copy=False)

    def embed(self, rows: Floats, sites: Ints | None = None) -> Floats:
        return self._times(rows, transposed=True)

    def restore(self, embedded: Floats) -> Floats:
        return self._times(embedded, transposed=False)

    def weights(self, ratio: float) -> Floats:
        return 1 / (ratio * self.values + 1)

    def log_determinant(self, ratio: float) -> float:
        return float(np.log(ratio * self.values + 1).sum())

    def lengths(self, rows: Floats, sites: Ints) -> Lengths:
        return self.lengths_of_embedded(self.embed(rows.astype(np.float32, copy=False)))

    def solved(self, rows: Floats, ratio: float, slack: float = SLACK) -> tuple[Floats, Floats]:
        solutions = self.restore(self.embed(rows) * self.weights(ratio).astype(rows.dtype))
        return solutions, np.einsum("ij,ij->i", rows, solutions)

    def posed(
        self, covariates: Floats, responses: Floats, terms: Floats, sites: Ints, tolerance: float = TOLERANCE
    ) -> tuple[Covariance, Floats]:
        return self, self.embed(responses)
