"""The polygenes among a SNP's own neighbours, which take more from it than from an unlinked row.

Beside the leading axes, V is about I / c + g Z'Z to a SNP, where Z has the SNPs of its window and c is the
weight that the rest of the genome leaves. So each window needs only the eigenvectors of its ZZ'.
"""

from collections.abc import Iterator

import numpy as np

from gwastool.core import parallel
from gwastool.core.arrays import Floats, Ints, evenly_spaced
from gwastool.core.covariance.interface import NOWHERE
from gwastool.core.covariance.markers import Markers
from gwastool.core.eigen import eigh
from gwastool.core.parallel import Memo, once

CORE, FLANK = 64, 32
_SAMPLED_WINDOWS = 128
_FEW_ROWS = 4


class _Local:
    """A window's Z, which is decoded only for more than a few rows."""

    def __init__(self, markers: Markers, snps: slice, rows: int) -> None:
        self._markers = markers.part(snps)
        self.decoded = self._markers.rows() if rows > _FEW_ROWS else None

    def loadings(self, rows: Floats) -> Floats:
        return self._markers.loadings(rows).T if self.decoded is None else rows @ self.decoded.T

    def combined(self, loadings: Floats) -> Floats:
        return self._markers.combined(loadings.T) if self.decoded is None else loadings @ self.decoded


class Windows:
    def __init__(self, markers: Markers, loadings: Floats, sites: Ints, places: Ints) -> None:
        """The markers are in the genome's order. Each of the ascending `sites` has a place among them."""
        self._markers, self._loadings, self._sites, self._places = markers, loadings, sites, places
        self._spectra: Memo[int, tuple[Floats, Floats]] = Memo()

    def _snps(self, window: int) -> slice:
        return slice(max(window * CORE - FLANK, 0), (window + 1) * CORE + FLANK)

    def _spectrum(self, window: int, rows: Floats | None = None) -> tuple[Floats, Floats]:
        def compute() -> tuple[Floats, Floats]:
            snps = self._snps(window)
            own, loadings = self._markers.part(snps).rows() if rows is None else rows, self._loadings[snps]
            values, vectors = eigh(own @ own.T - loadings @ loadings.T)
            return values.clip(min=0), vectors

        return self._spectra.get(window, compute)

    @once
    def _typical(self) -> tuple[Floats, Floats]:
        """Eigenvalues of windows, and the share of the SNPs' squares that goes with each."""

        def of(window: int) -> Floats:
            values, vectors = self._spectrum(window)
            core = vectors[min(window * CORE, FLANK) :][:CORE]
            return np.array([values, np.square(core).sum(axis=0) * values + 1e-20], float)

        windows = evenly_spaced(-(-self._markers.panel.m // CORE), _SAMPLED_WINDOWS)
        values, squares = np.hstack(parallel.each(of, windows.tolist()))
        return values, squares / squares.sum()

    def unlinked_weight(self, ratio: float, mean_weight: float) -> float:
        """The c at which the average SNP has its known weight, by Newton's method."""
        (values, shares), weight = self._typical, mean_weight
        for _ in range(8):
            kept = 1 / (1 + ratio * weight * values)
            weight = min(weight + float((mean_weight - weight * shares @ kept) / (shares @ kept**2)), 1.0)
        return weight

    def _projections(
        self, rows: Floats, leading: Floats, sites: Ints
    ) -> Iterator[tuple[Ints, Floats, Floats, Floats, _Local]]:
        """For each window: its rows, their products with its eigenvectors, those, their values, and Z."""
        windows = np.where(
            sites == NOWHERE, NOWHERE, self._places[np.searchsorted(self._sites, sites)] // CORE
        )
        for window in np.unique(windows[windows != NOWHERE]).tolist():
            own, snps = np.flatnonzero(windows == window), self._snps(window)
            markers = _Local(self._markers, snps, len(own))
            values, vectors = self._spectrum(window, markers.decoded)
            products = markers.loadings(rows[own]) - leading[own] @ self._loadings[snps].T
            yield own, products @ vectors, vectors, values, markers

    def shrink(self, rows: Floats, leading: Floats, sites: Ints, strength: float) -> None:
        """Multiply `rows` in place by (I + strength Z'Z)^-1/2, except along the axes that give `leading`."""
        for own, products, vectors, values, markers in self._projections(rows, leading, sites):
            roots = np.sqrt(1 + np.float32(strength) * values)
            rows[own] -= markers.combined(products * np.float32(strength) / (roots * (1 + roots)) @ vectors.T)

    def overlaps(self, rows: Floats, leading: Floats, sites: Ints) -> tuple[Floats, Floats]:
        """Each row's squared products with its window's eigenvectors, and their eigenvalues."""
        squares, eigenvalues = np.zeros((2, len(rows), CORE + 2 * FLANK), np.float32)
        for own, products, _, values, _ in self._projections(rows, leading, sites):
            squares[own, : len(values)], eigenvalues[own, : len(values)] = products**2, values
        return squares, eigenvalues
