"""What the mixed model may ask of a kinship K, however that is held.

K is centred, as every model has an intercept, and its diagonal averages 1. For a ratio g of the polygenic to
the residual variance, V = gK + I. A covariance works in orthonormal coordinates of its own choice: rows over
the samples are `embed`ded in them, and `restore`d. Lengths and products are the same in both.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from gwastool.core.arrays import Floats


class Whitening(ABC):
    """The symmetric V^-1/2 at one ratio. Applied twice it solves with V."""

    log_determinant: float  # of V

    @abstractmethod
    def __call__(self, embedded: Floats) -> Floats:
        """Of a vector or of each row, as a new array."""

    @abstractmethod
    def rows(self, block: slice) -> Floats:
        """Some rows of the matrix that takes a vector over the samples to its whitened embedding."""

    @abstractmethod
    def mean_weight(self, skipped: int) -> float:
        """x'V^-1 x / x'x for a typical SNP, once its part along the `skipped` leading components is gone."""

    @abstractmethod
    def median_weight(self) -> float:
        """Of the eigenvalues of V^-1, roughly."""


class Diagonal(ABC):
    """Coordinates in which K is diagonal, for the sampler. A covariance that lacks them may approximate K."""

    values: Floats

    @abstractmethod
    def embed(self, rows: Floats) -> Floats:
        """In single precision."""

    @abstractmethod
    def restore(self, embedded: Floats) -> Floats: ...

    @abstractmethod
    def redraw_within(
        self, residual: Floats, bounds: Floats, variances: Floats, random: np.random.Generator
    ) -> Floats:
        """One step of a Markov chain on a normal vector over the samples, which mostly stays between bounds.

        Its mean is 0, and it has these `variances` in these coordinates. `bounds` is (3, n): each sample's
        low and high, and the factor on its density outside them. A sample with equal bounds stays.
        """


class Covariance(ABC):
    n: int
    most_negative: (
        float  # K's lowest eigenvalue before it was clipped to 0, as a share of the largest in size
    )

    @abstractmethod
    def embed(self, rows: Floats) -> Floats:
        """Rows in single precision stay so."""

    @abstractmethod
    def restore(self, embedded: Floats) -> Floats: ...

    @abstractmethod
    def leading(self, count: int) -> tuple[Floats, Floats]:
        """The largest `count` eigenvalues, or all there are, and their embedded eigenvectors as rows."""

    @abstractmethod
    def whitening(self, ratio: float) -> Whitening: ...

    @abstractmethod
    def likelihood_terms(self, embedded: Floats) -> Callable[[float], tuple[Floats, float]]:
        """For (k, n) rows X, what gives the (k, k) X V^-1 X' and the log determinant of V at any ratio."""

    @abstractmethod
    def lengths(self, embedded: Floats, ratios: tuple[float, ...]) -> Floats:
        """(rows, ratios) x'V^-1 x, in the precision of the rows."""

    @abstractmethod
    def diagonal(self) -> Diagonal: ...

    def components(self, count: int) -> Floats:
        """(count, n) principal components of unit length, each with its largest entry positive."""
        vectors = self.restore(self.leading(count)[1])
        peaks = vectors[np.arange(len(vectors)), np.abs(vectors).argmax(axis=1)]
        signed: Floats = vectors * np.sign(peaks)[:, None]
        return signed
