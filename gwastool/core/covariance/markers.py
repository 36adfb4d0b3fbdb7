"""Products with K = Z'Z, straight from the genotypes. Z has the standardised SNPs over the root of m."""

import numpy as np

from gwastool.core import parallel
from gwastool.core.arrays import Floats
from gwastool.core.genotypes.interface import Panel

_PARTS, _LEAST_PART = 16, 4096


class Markers:
    def __init__(self, panel: Panel) -> None:
        """Every SNP of the panel must vary."""
        self.panel = panel
        self._scales = np.sqrt(panel.n / panel.m / panel.sum_squares)
        pairs = min(-(-panel.m // (2 * _LEAST_PART)), _PARTS // 2)
        self._parts = parallel.blocks(panel.m, -(-panel.m // (2 * pairs)))

    def rows(self, snps: slice) -> Floats:
        """Of Z."""
        return self.panel.centred(snps, np.float32, self._scales[snps])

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

    def times(self, vectors: Floats) -> Floats:
        """K times each row."""
        return self.combined(self.loadings(vectors))
