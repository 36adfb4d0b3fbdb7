"""Which loci are called, given their probabilities."""

import numpy as np

from gwastool.core.arrays import Bools, Floats
from gwastool.core.genotypes.dominance import MODES, effects_of
from gwastool.core.mixed.model import Model
from gwastool.core.sampler.model import expected_qtns, mode_shares
from gwastool.core.significance import share_at
from gwastool.methods.columns import Columns
from gwastool.methods.design import Design
from gwastool.methods.locus_tests import Leads
from gwastool.methods.trait import Trait

_USUAL_ALPHA = 0.05
_SUGGESTIVE = 1e-3
_SHARE_OF_ALPHA = 0.85  # the rest is for the few traits that pass by their odds alone
_SHARES_BY_MODE = _SHARE_OF_ALPHA, 0.27, 0.27, 0.3  # the modes' tests overlap, so these may exceed 1
# Heterozygosity changes twice as fast along a chromosome as the genotype does, so it makes more tests.
_TESTS_BY_MODE = 1, 4 / 3, 4 / 3, 2
# The variance of effects that the sampler settles on for a trait without QTNs, in squared standard errors.
_NULL_EFFECT_VARIANCE = 7.5
# Four modes give chance more ways to fit, and beside a lone true call a false one makes half the list.
_ODDS_OF_A_SECOND = 2
_JOINT_ODDS = 1.5  # a mean over environments is so heritable that its polygenes have peaks of their own


def first_odds(design: Design, alpha: float) -> float:
    """What a trait's likeliest locus needs: the odds of a lone SNP at the genome-wide threshold."""
    threshold, variance = design.gaussian_threshold(alpha), _NULL_EFFECT_VARIANCE
    freedom = design.panel.n - len(design.covariates)
    explained = share_at(threshold, freedom - 1) * variance / (1 + variance)
    bayes_factor = (1 - explained) ** (-freedom / 2) / np.sqrt(1 + variance)
    independent_tests = alpha / threshold
    qtns = expected_qtns(design.panel.m, design.relatedness.genome.panel.m)
    return float(bayes_factor * qtns / independent_tests)


def _passes_alone(design: Design, null: Model, lead: Columns, alpha: float) -> bool:
    threshold = design.gaussian_threshold(alpha)
    if lead.heterozygosity is None:
        return bool(null.shares(lead.genotypes)[0] > share_at(_SHARE_OF_ALPHA * threshold, null.freedom))
    slopes, bends = effects_of(np.arange(len(MODES)), design.panel.store.ploidy)[:, :, None]
    shares = null.shares(slopes * lead.genotypes + bends * lead.heterozygosity)
    allowed = [
        part * design.threshold_of_more_tests(threshold, alpha, more)
        for part, more in zip(_SHARES_BY_MODE, _TESTS_BY_MODE, strict=True)
    ]
    return bool((shares > share_at(np.array(allowed), null.freedom)).any())


def calls_at_alpha(trait: Trait, descending: Floats, null: Model, leads: Leads, alpha: float) -> Bools:
    """Loci need only be likelier than not, at the usual alpha, once the trait is shown to have a QTN.

    The likeliest locus shows that by its odds, or by the P that its lead has when tested alone. Ties
    make that P too small. Yet they need a suggestive one, as some SNPs together can single out a few cases.
    """
    odds = np.sqrt(_USUAL_ALPHA / alpha)
    first, design = first_odds(trait.design, alpha), trait.design
    if design.dominance and not leads.nonadditive[0]:
        first *= float(mode_shares()[:, 0].mean())  # a lone additive SNP has only this much of its prior
    called: Bools = descending > odds / (1 + odds)
    shown = descending[0] > first / (1 + first)
    if not trait.has_any_ties:
        shown = shown or _passes_alone(design, null, leads.columns.take(slice(1)), alpha)
    elif shown:
        needed = share_at(max(_SUGGESTIVE, design.gaussian_threshold(alpha)), null.freedom)
        shown = leads.columns.shares(null)[called].max(initial=0) > needed
    called &= shown
    if trait.joint:
        called[1:] &= descending[1:] > _JOINT_ODDS * odds / (1 + _JOINT_ODDS * odds)
    if design.dominance and called.sum() == 2:
        called[1] &= descending[1] > _ODDS_OF_A_SECOND * odds / (1 + _ODDS_OF_A_SECOND * odds)
    return called


def calls_at_fdr(descending: Floats, fdr: float) -> Bools:
    """The longest list whose expected share of false loci is at most `fdr`."""
    called: Bools = np.cumsum(1 - descending) <= fdr * np.arange(1, len(descending) + 1) + 1e-9
    return called
