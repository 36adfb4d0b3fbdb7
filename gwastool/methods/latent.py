"""The hidden normal values behind a trait with ties (Albert and Chib 1993).

A few samples may have a class that says nothing of their value: a line was mis-scored, or is an exception to
a major gene. A model without that would explain each by some rare SNP that matches it by chance.
"""

import numpy as np
from scipy import special

from gwastool.core.arrays import Floats
from gwastool.core.sampler.chain import Chain
from gwastool.core.sampler.gibbs import HERITABILITY
from gwastool.core.sampler.truncated import redraw_within
from gwastool.methods.trait import Trait

_STRAYS, _OTHERS = 1.0, 19.0  # the beta prior on the share of such samples
_LEAST_STRAYS = 0.005  # bounds the draws that rejection takes


class LatentValues:
    def __init__(self, trait: Trait) -> None:
        self._trait, self._values, self._strays = trait, trait.tested, _STRAYS / (_STRAYS + _OTHERS)
        self._random = np.random.default_rng([trait.design.seed, 1])
        levels, classes, sizes = np.unique(trait.tested, return_inverse=True, return_counts=True)
        ranked = special.ndtri(np.cumsum(sizes)[:-1] / len(classes))
        cuts = ranked if trait.scale == "ranks" else (levels[1:] + levels[:-1]) / 2
        edges, self._first_cut = np.concatenate([[-np.inf], cuts, [np.inf]]), cuts[0]
        self._tied = (sizes[classes] > 1) | trait.binary
        self._low, self._high = (np.where(self._tied, edges[classes + side], trait.tested) for side in (0, 1))
        self._class_shares = sizes[classes] / len(classes)

    def _redraw_strays(self, leaks: Floats) -> None:
        outside = (self._values < self._low) | (self._values > self._high)
        strays = np.sum(self._tied & (outside | (self._random.random(len(leaks)) < leaks)))
        share = self._random.beta(_STRAYS + strays, _OTHERS + self._tied.sum() - strays)
        self._strays = max(share, _LEAST_STRAYS)

    def redraw(self, chain: Chain) -> None:
        """Given the chain's model, which then takes them as its response."""
        design, by_chance = self._trait.design, self._strays * self._class_shares
        embedded, spread = chain.draw_mean(self._random)
        mean = design.covariance.restore(embedded.astype(np.float32))
        leaks = by_chance / (by_chance + 1 - self._strays)
        weights = (chain.model.weights[chain.at[HERITABILITY]] / spread**2).astype(np.float32)
        residual, bounds = self._values - mean, np.array([self._low - mean, self._high - mean, leaks])
        state = self._random.integers(1 << 63, size=1, dtype=np.uint64)
        redraw_within(design.relatedness.eigenvectors_by_sample, weights, residual, bounds, state)
        self._values = mean + residual
        self._redraw_strays(leaks)
        if self._trait.binary:  # one cut sets no scale, which would drift
            self._values = self._first_cut + (self._values - self._first_cut) / spread
        chain.respond(design.covariance.embed(self._values.astype(np.float32)))
