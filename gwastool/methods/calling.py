"""Which loci are called, given their probabilities."""

import numpy as np
from scipy import special

from gwastool.core.arrays import Bools, Floats
from gwastool.core.sampler.model import expected_qtns
from gwastool.methods.design import Design

_USUAL_ALPHA = 0.05
# The variance of effects that the sampler settles on for a trait without QTNs, in squared standard errors.
_NULL_EFFECT_VARIANCE = 9


def first_odds(design: Design, alpha: float) -> float:
    """What a trait's likeliest locus needs: the odds of a lone SNP at the genome-wide threshold."""
    threshold, variance = design.gaussian_threshold(alpha), _NULL_EFFECT_VARIANCE
    bayes_factor = np.exp(special.chdtri(1, threshold) / 2 * variance / (1 + variance)) / np.sqrt(
        1 + variance
    )
    independent_tests = alpha / threshold
    qtns = expected_qtns(design.panel.m, design.relatedness.genome.panel.m)
    return float(bayes_factor * qtns / independent_tests)


def calls_at_alpha(design: Design, probabilities: Floats, alpha: float) -> Bools:
    """Once one locus is called, the others need only be likelier than not, at the usual alpha."""
    later = np.sqrt(_USUAL_ALPHA / alpha)
    first = max(first_odds(design, alpha), later)
    called: Bools = (probabilities > later / (1 + later)) & (
        probabilities.max(initial=0) > first / (1 + first)
    )
    return called


def calls_at_fdr(descending: Floats, fdr: float) -> Bools:
    """The longest list whose expected share of false loci is at most `fdr`."""
    called: Bools = np.cumsum(1 - descending) <= fdr * np.arange(1, len(descending) + 1) + 1e-9
    return called
