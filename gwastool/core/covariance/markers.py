"""Products with K = Z'Z, straight from the genotypes. Z has the standardised SNPs over the root of m."""

import numpy as np

from gwastool.core import parallel
from gwastool.core.arrays import Floats
from gwastool.core.genotypes.interface import Panel

_PARTS, _LEAST_PART = 16, 4096


class Markers:
    def __init__(self, panel: Panel, count: int | None = None) -> None:
        """Every SNP of the panel must vary. It may be a part of a kinship's `count` SNPs."""
        self.panel, self._count = panel, count or panel.m
        self._scales = np.sqrt(panel.n / self._count / panel.sum_squares)
        pairs = min(-(-panel.m // (2 * _LEAST_PART)), _PARTS // 2)
        self._parts = parallel.blocks(panel.m, max(-(-panel.m // (2 * pairs)), _LEAST_PART // 8))

    def part(self, snps: slice) -> Markers:
        return Markers(self.panel.take(snps), self._count)

    def rows(self) -> Floats:
        """Of Z."""
        return self.panel.centred(slice(None), np.float32, self._scales)

    def loadings(self, vectors: Floats) -> Floats:
        """(m, k) Z times (k, n) vectors."""
        products = self.panel.products(vectors)
        products *= self._scales[:, None].astype(np.float32)
        return products

    def combined(self, loadings: Floats, samples: Panel | None = None) -> Floats:
        """(k, n) Z' times (m, k) loadings. Other `samples` must have this panel's SNPs and means."""
        panel, scaled = samples or self.panel, loadings * self._scales[:, None].astype(np.float32)
        first, *others = parallel.each(lambda part: panel.take(part).combined(scaled[part]), self._parts)
        for other in others:  # in a fixed order, whatever the threads
            first += other
        return first

    def effects(self, loadings: Floats) -> Floats:
        """(m,) what a copy of A1 adds to the `combined` of (m,) loadings."""
        effects: Floats = loadings * self._scales
        return effects

    def times(self, vectors: Floats) -> Floats:
        """K times each row."""
        return self.combined(self.loadings(vectors))
