"""A kinship held as its eigenvectors, in which V is diagonal (Kang et al. 2008). It costs n^3 once."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg

from gwastool.core.arrays import Floats
from gwastool.core.compiling.jit import kernel
from gwastool.core.compiling.random import normal, uniform
from gwastool.core.covariance.interface import Covariance, Diagonal, Whitening
from gwastool.core.parallel import once

_MOST_IN_FLOAT64 = 1024


class _Weights(Whitening):
    def __init__(self, values: Floats, vectors: Floats, ratio: float) -> None:
        self._values, self._vectors = values, vectors
        self.root_weights = 1 / np.sqrt(ratio * values + 1)
        self.log_determinant = -2 * float(np.log(self.root_weights).sum())

    def __call__(self, embedded: Floats) -> Floats:
        return embedded * self.root_weights

    def rows(self, block: slice) -> Floats:
        return self._vectors[block] * self.root_weights[block, None]

    def mean_weight(self, skipped: int) -> float:
        return float(np.average(self.root_weights[skipped:] ** 2, weights=self._values[skipped:] + 1e-9))

    def median_weight(self) -> float:
        return float(np.median(self.root_weights) ** 2)


@kernel
def _redraw(by_sample: Floats, weights: Floats, residual: Floats, bounds: Floats, random: Any) -> None:
    """Draw each sample in turn given the others, by rejection. `bounds` (3, n) is as in `redraw_within`.

    `by_sample` is (n, n), with the eigenvectors in columns. `weights` and `residual` are (n,).
    """
    solved, weighted = np.dot(residual.astype(np.float32), by_sample), np.empty(len(weights), np.float32)
    for sample in range(len(residual)):
        low, high, leak = bounds[0, sample], bounds[1, sample], bounds[2, sample]
        if low < high:
            own = by_sample[sample]
            for i in range(len(own)):
                weighted[i] = own[i] * weights[i]
            precision = np.dot(weighted, own)
            mean = residual[sample] - np.dot(weighted, solved) / precision
            while True:
                drawn = mean + normal(random) / np.sqrt(precision)
                if low < drawn < high or uniform(random) < leak:
                    break
            step, residual[sample] = np.float32(drawn - residual[sample]), drawn
            for i in range(len(own)):
                solved[i] += step * own[i]


class _Eigenvectors(Diagonal):
    def __init__(self, values: Floats, vectors: Floats) -> None:
        self.values, self._vectors = values, vectors

    @once
    def _by_sample(self) -> Floats:
        return np.ascontiguousarray(self._vectors.T)

    def embed(self, rows: Floats) -> Floats:
        return rows.astype(np.float32, copy=False) @ self._vectors.T

    def restore(self, embedded: Floats) -> Floats:
        return embedded.astype(np.float32, copy=False) @ self._vectors

    def redraw_within(
        self, residual: Floats, bounds: Floats, variances: Floats, random: np.random.Generator
    ) -> Floats:
        moved, state = residual.copy(), random.integers(1 << 63, size=1, dtype=np.uint64)
        _redraw(self._by_sample, (1 / variances).astype(np.float32), moved, bounds, state)
        return moved


class Spectrum(Covariance):
    def __init__(self, matrix: Floats) -> None:
        """Centres and decomposes an (n, n) kinship, which is overwritten."""
        means = matrix.mean(axis=0)
        matrix -= means
        matrix -= (means - means.mean())[:, None]
        # Negated, so that LAPACK's ascending order puts the largest first without a copy.
        np.negative(matrix, out=matrix)
        # The sums were float32, so where time matters there is little accuracy left to lose.
        precision = np.float32 if len(matrix) > _MOST_IN_FLOAT64 else np.float64
        working: Floats = matrix.T.astype(precision, copy=False)
        values, vectors = linalg.eigh(working, overwrite_a=True, check_finite=False, driver="evd")
        values = -values.astype(np.float64)
        clipped, size = np.maximum(values, 0), max(float(np.abs(values).max()), 1e-300)
        self.n, self.most_negative = len(matrix), min(float(values[-1]) / size, 0.0)
        self._values, self._vectors = clipped / (clipped.mean() or 1), vectors.T

    @once
    def _single(self) -> Floats:
        return self._vectors.astype(np.float32, copy=False)

    def embed(self, rows: Floats) -> Floats:
        vectors = self._single if rows.dtype == np.float32 else self._vectors
        return (rows.astype(vectors.dtype, copy=False) @ vectors.T).astype(rows.dtype, copy=False)

    def restore(self, embedded: Floats) -> Floats:
        return (embedded.astype(self._vectors.dtype, copy=False) @ self._vectors).astype(float, copy=False)

    def leading(self, count: int) -> tuple[Floats, Floats]:
        return self._values[:count], np.eye(min(count, self.n), self.n)

    def whitening(self, ratio: float) -> _Weights:
        return _Weights(self._values, self._vectors, ratio)

    def likelihood_terms(self, embedded: Floats) -> Callable[[float], tuple[Floats, float]]:
        def terms(ratio: float) -> tuple[Floats, float]:
            variances = self._values * ratio + 1
            whitened = embedded / np.sqrt(variances)
            return whitened @ whitened.T, np.log(variances).sum()

        return terms

    def diagonal(self) -> Diagonal:
        return _Eigenvectors(self._values, self._single)

    def lengths(self, embedded: Floats, ratios: tuple[float, ...]) -> Floats:
        weights = 1 / (np.outer(self._values, ratios) + 1)
        lengths: Floats = np.square(embedded) @ weights.astype(embedded.dtype, copy=False)
        return lengths
