"""P values and their inverse. A test is held as the share of the residual variance that the SNP explains."""

import numpy as np
from scipy import special

from gwastool.core.arrays import Floats
from gwastool.core.ranking import midranks

_LN10 = np.log(10)
_CHI_SQUARE_MEDIAN = 0.4549364231195724


def minus_log10_p(share: Floats | float, freedom: int, columns: int = 1) -> Floats:
    """Of the F test of some columns that leave `freedom` residual degrees of freedom, without underflow."""
    share, half, part = np.minimum(np.atleast_1d(share), 1 - 1e-15), freedom / 2, columns / 2
    p = (
        2 * special.stdtr(freedom, -np.sqrt(freedom * share / (1 - share)))
        if columns == 1
        else special.betainc(half, part, 1 - share)
    )
    logs: Floats = 0.0 - np.log10(np.maximum(p, 1e-300))
    if (tiny := p < 1e-290).any():
        # The incomplete beta function's series (DLMF 8.17.8), whose ratio of terms is nearly constant here.
        rest, steps = 1 - share[tiny], np.arange(2000)
        terms = np.cumprod(rest[:, None] * (half + part + steps) / (half + 1 + steps), axis=1)
        lead = half * np.log(rest) + part * np.log(share[tiny]) - np.log(half) - special.betaln(half, part)
        logs[tiny] = -(lead + np.log1p(terms.sum(axis=1))) / _LN10
    return logs


def share_of_minus_log10_p(logs: Floats, freedom: int) -> Floats:
    """The inverse for one column, by the approximation of Wallace (1959)."""
    z = special.ndtri_exp(-_LN10 * logs - np.log(2))
    shares: Floats = (-np.expm1(-(z**2) / (freedom - 0.5))).clip(max=1 - 1e-15)
    return shares


def pair_minus_log10_p(share: Floats, freedom: int) -> Floats:
    """Of the F test of two columns that leave `freedom`."""
    logs: Floats = 0.0 - freedom / 2 * np.log1p(-share) / _LN10
    return logs


def p_value(share: float, freedom: int, columns: int = 1) -> float:
    """Of the F test of a term of some columns, such as a SNP or a factor, that leaves `freedom`."""
    return float(special.betainc(freedom / 2, columns / 2, max(1 - share, 0.0)))


def share_at(p: Floats | float, freedom: int) -> Floats:
    """The share whose P value is `p`."""
    squares = np.square(special.stdtrit(freedom, np.asarray(p) / 2))
    share: Floats = squares / (freedom + squares)
    return share


def lod_minus_log10_p(lod: Floats) -> Floats:
    """Of the likelihood ratio test, on one degree of freedom."""
    logs: Floats = -(special.log_ndtr(-np.sqrt(2 * _LN10 * lod)) + np.log(2)) / _LN10
    return logs


def inflation(median_p: float) -> float:
    """The genomic control factor, lambda."""
    return float(special.ndtri(max(median_p, 1e-300) / 2) ** 2 / _CHI_SQUARE_MEDIAN)


def normal_scores(values: Floats) -> Floats:
    """Rank-normal scores of values of order 1."""
    scores: Floats = special.ndtri(midranks(values) / len(values))
    return scores
