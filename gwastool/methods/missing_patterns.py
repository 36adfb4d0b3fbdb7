"""Which calls are missing together, as where a marker fails, or does not segregate, in whole families."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gwastool.core import ranking
from gwastool.core.arrays import Floats, Ints, evenly_spaced
from gwastool.core.genotypes.interface import Panel

_MOST_SNPS, _MOST_AXES = 2000, 64


def _gaps(panel: Panel, snps: Ints, shares: Floats) -> Floats:
    gaps = np.empty((len(snps), panel.n), np.float32)
    for block in panel.blocks(len(snps)):
        gaps[block] = np.isnan(panel.copies(snps[block])) - shares[block, None].astype(np.float32)
    return gaps


def _unexplained(gaps: Floats, places: Floats) -> Floats:
    squares: Floats = np.einsum("ij,ij->j", gaps, gaps) / len(gaps) - np.square(places).sum(axis=0)
    return squares


@dataclass(frozen=True)
class MissingPatterns:
    """The components of the missing calls that stand out from noise, by Halko et al. (2011)."""

    snps: Ints
    shares: Floats
    loadings: Floats  # (axes, SNPs)
    places: Floats  # (axes, n)
    most_unexplained: float

    @classmethod
    def of(cls, panel: Panel) -> Self | None:
        shares = 1 - panel.tally().called / panel.n
        gappy = np.flatnonzero(shares > 0.02)
        if not len(snps := gappy[evenly_spaced(len(gappy), _MOST_SNPS)]):
            return None
        gaps = _gaps(panel, snps, shares := shares[snps])
        axes: Floats = np.random.default_rng(0).standard_normal(
            (panel.n, min(_MOST_AXES, *gaps.shape)), np.float32
        )
        for _ in range(2):
            axes = gaps.T @ (basis := np.linalg.qr(gaps @ axes)[0])
        squares, turn = np.linalg.eigh((axes.T @ axes).astype(float))
        # The largest that independent gaps would give.
        variance = shares * (1 - shares)
        noise = (np.sqrt(variance.sum()) + np.sqrt(panel.n * np.average(variance, weights=variance))) ** 2
        if not (turn := turn[:, squares > 1.2 * noise]).size:
            return None
        places, loadings = ((own @ turn).T / np.sqrt(len(snps)) for own in (axes, basis))
        return cls(snps, shares, loadings, ranking.settled(places), float(_unexplained(gaps, places).max()))

    def placed(self, other: Panel) -> Floats:
        """(axes, samples) for a panel of the same SNPs. One whose gaps are like no other's is average."""
        places = self.loadings @ (gaps := _gaps(other, self.snps, self.shares))
        return np.where(_unexplained(gaps, places) < 1.1 * self.most_unexplained + 1e-3, places, 0)
