"""A SNP's genotype and its heterozygosity, added to a model together."""

from dataclasses import dataclass

import numpy as np

from gwastool.core.arrays import Floats
from gwastool.core.genotypes.dominance import MODES, effects_of

_COLLINEAR = 1e-5


@dataclass(frozen=True)
class Pairs:
    """Whitened products of the genotype x, the heterozygosity h and the trait y, free of the fixed effects.

    A column that adds nothing is left out, and has the effect 0.
    """

    xx: Floats
    xh: Floats
    hh: Floats
    xy: Floats
    hy: Floats
    yy: Floats | float
    scale: Floats  # a whitened length before the fixed effects were removed

    def precisions(self) -> tuple[Floats, Floats]:
        """1 / xx, and the same of h given x. 0 for a column that is left out."""
        first = (self.xx > _COLLINEAR * self.scale) / np.maximum(self.xx, 1e-30)
        rest = self.hh - self.xh**2 * first
        return first, (rest > _COLLINEAR * self.scale) / np.maximum(rest, 1e-30)

    def solve(self) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        """The two effects, their variances over the residual one, and the share of yy that they explain."""
        first, second = self.precisions()
        left = self.hy - self.xh * first * self.xy
        share = ((self.xy**2 * first + left**2 * second) / self.yy).clip(max=1 - 1e-7)
        additive = (self.xy - self.xh * left * second) * first
        return additive, left * second, first + (self.xh * first) ** 2 * second, second, share

    def shares_by_mode(self, ploidy: int) -> Floats:
        """(modes, SNPs): how much of yy each of `MODES` explains."""
        x, h = effects_of(np.arange(len(MODES)), ploidy)[:, :, None]
        lengths = x * x * self.xx + 2 * x * h * self.xh + h * h * self.hh
        shares: Floats = (x * self.xy + h * self.hy) ** 2 / (lengths + _COLLINEAR * self.scale) / self.yy
        return shares
