"""What the mixed model may ask of a kinship K, however that is held.

K is centred, as every model has an intercept, and its diagonal averages 1. For a ratio g of the polygenic to
the residual variance, V = gK + I. A covariance works in orthonormal coordinates in which it takes V for
diagonal: rows over the samples are `embed`ded in them, and `restore`d.

A covariance that is not `exact` must be `posed` for a trait, and told where each SNP lies. A SNP's *site* is
its row in the store.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from gwastool.core import parallel
from gwastool.core.arrays import Floats, Ints

NOWHERE = -1  # the site of a row that is no SNP
SLACK, TOLERANCE = 0.02, 0.003
Lengths = Callable[[tuple[float, ...]], Floats]  # from some ratios to (rows, ratios) x'V^-1 x


def embedding_blocks(count: int, n: int) -> list[slice]:
    """Parts of `count` rows, large enough to be worth reading every axis for."""
    return parallel.blocks(count, max(96, 2**18 // n))


class Whitening:
    """The symmetric V^-1/2 at one ratio. Applied twice it solves with V."""

    def __init__(self, covariance: Covariance, ratio: float) -> None:
        self._values, self.root_weights = covariance.values, np.sqrt(covariance.weights(ratio))
        self.log_determinant = covariance.log_determinant(ratio)

    def __call__(self, embedded: Floats) -> Floats:
        """Of a vector or of each row, as a new array."""
        return embedded * self.root_weights

    def mean_weight(self, skipped: int) -> float:
        """x'V^-1 x / x'x for a typical SNP, once its part along the `skipped` leading components is gone."""
        return float(np.average(self.root_weights[skipped:] ** 2, weights=self._values[skipped:] + 1e-9))

    def median_weight(self) -> float:
        return float(np.median(self.root_weights) ** 2)


class Covariance(ABC):
    n: int
    exact: bool
    vectors: Floats  # (rank, n): the first coordinates' axes. The other coordinates share one weight
    values: Floats  # (n,): K's diagonal in the coordinates, with the leading eigenvalues first
    most_negative = 0.0  # K's lowest eigenvalue before it was clipped to 0, as a share of the largest in size

    @abstractmethod
    def embed(self, rows: Floats, sites: Ints | None = None) -> Floats:
        """Rows in single precision stay so. With their `sites`, this need not be linear."""

    @abstractmethod
    def restore(self, embedded: Floats) -> Floats:
        """Undoes `embed` without sites."""

    @abstractmethod
    def weights(self, ratio: float) -> Floats:
        """(n,) the diagonal of V^-1."""

    @abstractmethod
    def log_determinant(self, ratio: float) -> float:
        """Of V."""

    @abstractmethod
    def lengths(self, rows: Floats, sites: Ints) -> Lengths:
        """Of rows over the samples, in single precision, and to a few percent unless it is `exact`."""

    @abstractmethod
    def solved(self, rows: Floats, ratio: float, slack: float = SLACK) -> tuple[Floats, Floats]:
        """V^-1 x and x'V^-1 x for rows over the samples, which may take several passes for every 32.

        Iteration ends once further steps would add less than the share `slack` to the second. What they would
        add is estimated and included, which leaves an error of up to a third of that.
        """

    @abstractmethod
    def posed(
        self, covariates: Floats, responses: Floats, terms: Floats, sites: Ints, tolerance: float = TOLERANCE
    ) -> tuple[Covariance, Floats]:
        """A covariance that is accurate for models of the `responses` with about these fixed effects.

        Also returns the responses in its coordinates. All rows are over the samples, and the `covariates`
        are orthonormal. A SNP's z is then off by about the `tolerance`. This takes less work on a covariance
        that is already posed for a similar model.
        """

    def lengths_of_embedded(self, embedded: Floats) -> Lengths:
        """The rows are in single precision, and are overwritten."""
        squares = np.square(embedded, out=embedded)
        return lambda ratios: squares @ np.column_stack(list(map(self.weights, ratios))).astype(np.float32)

    def leading(self, count: int) -> tuple[Floats, Floats]:
        """The largest `count` eigenvalues, or all that are known, and their embedded eigenvectors as rows."""
        count = min(count, len(self.vectors))
        return self.values[:count], np.eye(count, self.n)

    def components(self, count: int) -> Floats:
        """(count, n) principal components of unit length, each with its largest entry positive."""
        vectors = self.vectors[:count].astype(float)
        peaks = vectors[np.arange(len(vectors)), np.abs(vectors).argmax(axis=1)]
        signed: Floats = vectors * np.sign(peaks)[:, None]
        return signed

    def likelihood_terms(self, embedded: Floats) -> Callable[[float], tuple[Floats, float]]:
        """For (k, n) rows X, what gives the (k, k) X V^-1 X' and the log determinant of V at any ratio."""
        rank = len(self.vectors)
        leading, rest = embedded[:, :rank], embedded[:, rank:] @ embedded[:, rank:].T

        def terms(ratio: float) -> tuple[Floats, float]:
            weights = self.weights(ratio)
            whitened = leading * np.sqrt(weights[:rank])
            return whitened @ whitened.T + weights[-1] * rest, self.log_determinant(ratio)

        return terms
