"""What the samplers of all traits with one design share."""

import weakref
from typing import TYPE_CHECKING

import numpy as np

from gwastool.core import ranking
from gwastool.core.arrays import Bools, Floats, Ints
from gwastool.core.covariance.interface import Covariance
from gwastool.core.genotypes.dominance import MODES, effects_of, heterozygosity
from gwastool.core.imputation import fill_some
from gwastool.core.parallel import Memo, once
from gwastool.core.sampler import model

if TYPE_CHECKING:
    from gwastool.methods.design import Design

_SCANNED_HERITABILITIES = 0.12, 0.5, 0.88
_TERMS_A_TEST = 5
_ALPHA = 0.05
_LEAST_CARRIERS = 5
_GAPPY, _HELPERS_A_SIDE = 0.75, 16  # the share of calls below which a term is filled


def _terms(design: Design) -> Ints:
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
    """A term is a SNP plus m times the number of its mode, or `first_group` plus a group's number."""

    def __init__(self, design: Design, plain: bool = False) -> None:
        """A `plain` model is a sum over the SNPs as they are, and so applies to any other sample."""
        # The design holds this. A cycle would keep every finished design's arrays until a collection.
        self._design: Design = weakref.proxy(design)
        panel, relatedness = design.panel, design.relatedness
        self.plain, self._background = plain, model.background(design.covariance, design.covariates)
        self.prior = model.prior(panel.n, model.expected_qtns(panel.m, relatedness.genome.panel.m))
        self.terms = _terms(design)
        counts = np.bincount(self.terms, minlength=panel.m)
        self._is_term = counts > 0
        self._shares = model.prior_shares(counts, panel.minor_frequency)
        self.first_group = len(MODES) * panel.m
        self.may_curve = self._is_term & design.shows_dominance if design.dominance and not plain else None
        self.groups = np.arange(0 if plain else len(relatedness.groups.kinds))
        self._scales: Memo[float, Floats] = Memo()

    def background(self, covariance: Covariance) -> model.Background:
        own = covariance is self._design.covariance
        return self._background if own else model.background(covariance, self._design.covariates)

    def shares(self, terms: Ints) -> Floats:
        """(choices of prior, terms) shares of the SNPs' prior."""
        modes, snps = np.divmod(terms, len(self.terms))
        if self.may_curve is None:
            return self._shares[:, snps]
        parts = np.where(self.may_curve[snps], model.mode_shares()[:, modes], 1)
        return (parts[:, None] * self._shares[:, snps]).reshape(len(parts) * len(self._shares), len(terms))

    def _filled(self, snp: int) -> Floats:
        """At the mean, a cause's gaps would leave a second QTN for a neighbour to explain.

        Its helpers are its neighbours on the map. The pool's would carry their own luck with the trait.
        """
        panel, helpers = self._design.panel, self._design.genome.flanked(snp, _HELPERS_A_SIDE)
        rows, own = panel.centred(helpers), np.flatnonzero(helpers == snp)
        fill_some(rows, np.isnan(panel.copies(helpers)), own)
        filled: Floats = rows[own[0]]
        return filled

    def rows(self, terms: Ints) -> Floats:
        """Standardised."""
        panel, ploidy = self._design.panel, self._design.panel.store.ploidy
        modes, snps = np.divmod(terms, panel.m)
        rows = panel.standardised(snps, np.float32)
        gappy = (self._design.called_shares[snps] < _GAPPY) & (not self.plain)
        if len(own := np.flatnonzero(gappy | (modes > 0))):
            coded = panel.centred(snps[own])
            for snp in np.unique(snps[gappy]).tolist():
                coded[snps[own] == snp] = self._filled(snp)
            if modes.any():
                slopes, bends = effects_of(modes[own], ploidy)[:, :, None]
                # The same modes whichever allele is A1.
                coded *= slopes * ranking.orientation(rows[own])[:, None]
                coded += bends * heterozygosity(panel.copies(snps[own]), ploidy)
            rows[own] = ranking.settled(coded / coded.std(axis=1, keepdims=True))
        # Draws of effects would otherwise depend on allele order.
        return rows * ranking.orientation(rows)[:, None]

    def groups_in(self, covariance: Covariance) -> Floats:
        if self.plain:
            return np.empty((0, covariance.n))
        return self._design.relatedness.groups_in(covariance, slice(None))

    def with_dominance(self, snps: Ints) -> Ints:
        """The terms of the other modes, for those SNPs that have them."""
        if self.may_curve is None:
            return snps[:0]
        snps = snps[self.may_curve[snps]]
        return (snps + len(self.terms) * np.arange(1, len(MODES))[:, None]).ravel()

    def carriers(self, terms: Ints) -> Floats:
        """The share of the samples on a term's rarer side, as far as its tails go."""
        modes, snps = np.divmod(terms, len(self.terms))
        classes = self._design.panel.classes()[snps] / self._design.panel.n
        others, rarer_homozygotes = 1 - classes.max(axis=1), classes[:, [0, -1]].min(axis=1)
        shares: Floats = np.where((modes > 0) & (rarer_homozygotes > 0), rarer_homozygotes, others)
        return shares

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
