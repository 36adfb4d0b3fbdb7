"""What the samplers of all traits with one design share."""

import weakref
from typing import TYPE_CHECKING

import numpy as np

from gwastool.core.arrays import Bools, Floats, Ints
from gwastool.core.parallel import Memo, once
from gwastool.core.sampler import model

if TYPE_CHECKING:
    from gwastool.methods.design import Design

_SCANNED_HERITABILITIES = 0.12, 0.5, 0.88
_TERMS_A_TEST = 5
_ALPHA = 0.05
_LEAST_CARRIERS = 5


def _terms(design: "Design") -> Ints:
    """The SNP that stands for each in the models: its first twin, or a close neighbour of that.

    Where markers far outnumber the independent tests, as in a cross, one peak would fill a pool.
    """
    firsts = design.twins.first(slice(None))
    distinct = design.genome.order[firsts[design.genome.order] == design.genome.order]
    stride = int(len(distinct) * design.gaussian_threshold(_ALPHA) / _ALPHA / _TERMS_A_TEST)
    if stride < 2:
        return firsts
    chromosomes, places = design.genome.chromosomes[distinct], np.arange(len(distinct))
    terms = firsts.copy()
    terms[distinct] = distinct[places - (places - np.searchsorted(chromosomes, chromosomes)) % stride]
    return terms[firsts]


class SamplingSpace:
    def __init__(self, design: "Design") -> None:
        # The design holds this. A cycle would keep every finished design's arrays until a collection.
        self._design: Design = weakref.proxy(design)
        panel, relatedness = design.panel, design.relatedness
        self.diagonal = relatedness.diagonal
        self.background = model.background(
            self.diagonal.values, self.diagonal.embed(design.covariates).astype(float)
        )
        self.prior = model.prior(panel.n, model.expected_qtns(panel.m, relatedness.genome.panel.m))
        self.terms = _terms(design)
        counts = np.bincount(self.terms, minlength=panel.m)
        self._is_term = counts > 0
        self.shares = model.prior_shares(counts, panel.minor_frequency)
        self.groups = self.diagonal.embed(relatedness.groups.standardised(slice(None)))
        self._scales: Memo[float, Floats] = Memo()

    @once
    def well_carried(self) -> Bools:
        """The SNPs that a trait with ties can tell from chance. A few lines share a class too easily."""
        tally = self._design.panel.tally()
        enough: Bools = (
            tally.heterozygous + (tally.minor_copies - tally.heterozygous) / tally.ploidy >= _LEAST_CARRIERS
        )
        return enough

    def score_scales(self, heritability: float) -> Floats:
        """1 / x'Px, roughly, for each SNP that is a term, and 0 for the others."""
        near = min(_SCANNED_HERITABILITIES, key=lambda scanned: abs(scanned - heritability))
        return self._scales.get(
            near, lambda: (self._is_term / self._design.rough_lengths(near)).astype(np.float32)
        )
