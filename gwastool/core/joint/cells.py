"""The table of lines by environments, in which some cells are absent.

An absent cell takes what the line's other cells predict, and the filled table is analysed as a whole one.
"""

import numpy as np

from gwastool.core import parallel
from gwastool.core.arrays import Floats
from gwastool.core.joint.noise import LineNoise

_ROUNDS, _SETTLED = 20, 1e-4
_MOST_DEVIATIONS, _OUTLIERS_A_LINE = 3.5, 3


def _first_covariance(deviations: Floats, seen: Floats) -> Floats:
    """With the same correlation for all pairs, since some may share no line."""
    pairs = seen @ seen.T
    spreads = np.sqrt(np.square(deviations).sum(axis=1) / pairs.diagonal())
    spreads = np.where(spreads > 0, spreads, spreads.max())
    scaled, off = deviations / spreads[:, None], 1 - np.eye(len(seen))
    shared = np.clip((np.sum(scaled @ scaled.T * off) + 0.5) / (np.sum(pairs * off) + 1), 0, 0.95)
    first: Floats = (1 - (1 - shared) * off) * np.outer(spreads, spreads)
    return first


class Cells:
    """The covariance between environments, by the EM algorithm of Dempster, Laird and Rubin (1977)."""

    def __init__(self, values: Floats, covariates: Floats) -> None:
        """`values` is (E, n), with NaN where absent. `covariates` has orthonormal rows."""
        self._seen = seen = ~np.isnan(values)
        self._patterns, self._pattern_of, counts = np.unique(
            seen.T, axis=0, return_inverse=True, return_counts=True
        )
        self._shares, self._values, n = counts / counts.sum(), np.nan_to_num(values), values.shape[1]
        centres = np.nanmean(values, axis=1, keepdims=True)
        self._means = centres + np.nan_to_num(values - centres) @ covariates.T @ covariates
        # Environments with few lines cannot carry a covariance alone, so some lines' worth is assumed.
        self._covariance = first = _first_covariance((self._values - self._means) * seen, seen.astype(float))
        assumed = len(values) * (1 - seen.mean()) + 1e-6
        for _ in range(1 if seen.all() else _ROUNDS):
            covariance, precisions = self._covariance, self._precisions()
            filled = self._filled(self._values, precisions)
            self._means = filled @ covariates.T @ covariates
            unknown = covariance - covariance @ np.tensordot(self._shares, precisions, 1) @ covariance
            left = filled - self._means
            self._covariance = (left @ left.T + n * unknown + assumed * first) / (n + assumed)
            if np.all(
                np.square(self._covariance - covariance)
                < _SETTLED**2 * np.outer(*[covariance.diagonal()] * 2)
            ):
                break

    def _precisions(self) -> Floats:
        """(patterns, E, E): the inverse covariance of the cells seen, with zeros for the others."""

        def of(block: slice) -> Floats:
            both = self._patterns[block, :, None] & self._patterns[block, None]
            inverses: Floats = np.linalg.inv(np.where(both, self._covariance, np.eye(len(self._seen)))) * both
            return inverses

        return np.concatenate(parallel.each(of, parallel.blocks(len(self._patterns), 256)))

    def _solved(self, values: Floats, precisions: Floats) -> Floats:
        solved: Floats = (precisions[self._pattern_of] @ (values - self._means).T[:, :, None])[:, :, 0].T
        return solved

    def _filled(self, values: Floats, precisions: Floats) -> Floats:
        return np.where(self._seen, values, self._means + self._covariance @ self._solved(values, precisions))

    def filled(self, tamed: bool = False) -> Floats:
        """(E, n). If `tamed`, a cell far from what its line's others predict is drawn in.

        Such a cell may look ordinary in its environment, and a rare SNP would still be called for it.
        """
        values, precisions, lines = self._values.copy(), self._precisions(), np.arange(self._seen.shape[1])
        roots = np.sqrt(precisions.diagonal(axis1=1, axis2=2)[self._pattern_of].T + 1e-30)
        for _ in range(_OUTLIERS_A_LINE * tamed):
            scores = self._solved(values, precisions) / roots
            worst = np.abs(scores).argmax(axis=0), lines
            excess = scores[worst] - scores[worst].clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
            values[worst] -= excess / roots[worst]
        return self._filled(values, precisions)

    @property
    def complete(self) -> bool:
        return bool(self._seen.all())

    def noise(self) -> LineNoise:
        root = np.linalg.cholesky(self._covariance)
        kept = root.T @ self._precisions() @ root
        average = np.linalg.cholesky(np.tensordot(self._shares, kept, 1))
        inverse = np.linalg.inv(average)
        by_line = (inverse @ kept @ inverse.T).astype(np.float32).reshape(len(kept), -1)[self._pattern_of]
        return LineNoise(root @ average, average.T @ np.linalg.inv(root), by_line, by_line)
