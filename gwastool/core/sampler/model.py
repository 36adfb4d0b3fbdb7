"""The model that is sampled, and its priors (after Guan and Stephens 2011, and Zhou et al. 2013).

    y = Fa + X_S b + u + e,   var(u + e) = s2 (hK + (1 - h) I),   b ~ N(0, phi s2)

X holds terms of variance 1, of two kinds: SNPs and groups of samples. S is the set of those in the model. The
terms of a kind enter as a Poisson process with its own rate, and have their own phi. a, b, u and s2 are
integrated out. S is sampled, and so are h, each phi, each rate and the tilt, on grids.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from gwastool.core.arrays import Floats, Ints
from gwastool.core.covariance.interface import Covariance

SNPS, GROUPS = range(2)
HERITABILITIES = (np.arange(16) + 0.5) / 16
_USUAL_QTNS, _USUAL_GROUPS = 15, 4
# A SNP's prior is its variance to the power of the tilt. So a trait whose clear QTNs are common alleles
# expects more of those. Half of the prior favours none.
_TILTS = 0, 0, 1, 3
# The share of QTNs that are not additive. It is learnt like the tilt, so additive traits pay little for it.
# A middling share would stay plausible for them, and take from their QTNs' prior.
_NONADDITIVE = 0.03, 0.03, 0.03, 0.65, 0.95
_AMONG_MODES = 0.28, 0.28, 0.44  # dominant, recessive and overdominant. The first two resemble the others
_LEAST_INFORMATION, _MOST_PHI = 4, 5  # the first is n phi: smaller effects cannot be told from polygenes


class Background(NamedTuple):
    """The covariates and polygenes at each of H heritabilities, in coordinates where K is diagonal."""

    weights: Floats  # (H, d): the diagonal of V^-1
    basis: Floats  # (H, c, d): with Q these rows, P = V^-1 - Q'Q is what the covariates leave of V^-1
    log_determinants: Floats  # (H,): of V and of F'V^-1 F
    freedom: int  # samples less covariates
    rank: int  # the coordinates after so many share one weight


def background(covariance: Covariance, covariates: Floats) -> Background:
    """The (c, n) covariates are over the samples."""
    fixed, ratios = covariance.embed(covariates), HERITABILITIES / (1 - HERITABILITIES)
    variances = (1 - HERITABILITIES[:, None]) / np.array([covariance.weights(ratio) for ratio in ratios])
    basis = np.empty((len(variances), *fixed.shape), np.float32)
    log_determinants = covariance.n * np.log1p(-HERITABILITIES) + list(
        map(covariance.log_determinant, ratios)
    )
    for level, variance in enumerate(variances):
        root = np.linalg.cholesky(fixed / variance @ fixed.T)
        basis[level] = np.linalg.solve(root, fixed / variance)
        log_determinants[level] += 2 * np.log(root.diagonal()).sum()
    weights = (1 / variances).astype(np.float32)
    return Background(weights, basis, log_determinants, covariance.n - len(fixed), len(covariance.vectors))


class Prior(NamedTuple):
    sizes: Floats  # (P,): the grid of phi, which is even in its log
    rates: Floats  # (2, R): for each kind, the grid of expected numbers of terms
    log_rate_priors: Floats  # (R,)


def expected_qtns(tested: int, snps: int) -> float:
    """Where only some of the SNPs are tested, fewer QTNs are expected among them, but still about one."""
    return min(_USUAL_QTNS * max(tested / snps, 1 / 12), tested / 4)


def effect_sizes(samples: int) -> Floats:
    sizes: Floats = np.exp(np.arange(np.log(_LEAST_INFORMATION / samples), np.log(_MOST_PHI) + 0.2, 0.4))
    return sizes


def prior(samples: int, qtns: float) -> Prior:
    """A rate is probably within a factor of three of the usual, but a long tail reaches 100 times that."""
    logs = np.arange(-12, 22) * np.log(1.25)
    chances = np.exp(-(logs**2) / 2) + 0.02 * np.exp(-np.abs(logs) / 2)
    return Prior(
        effect_sizes(samples), np.outer([qtns, _USUAL_GROUPS], np.exp(logs)), np.log(chances / chances.sum())
    )


def prior_shares(counts: Ints, minor_frequencies: Floats) -> Floats:
    """(tilts, m): each term's share of the prior, given how many SNPs it stands for."""
    variances = (4 * minor_frequencies * (1 - minor_frequencies)).astype(np.float32)
    weights = np.tile(counts.astype(np.float32), (len(_TILTS), 1))
    for row, tilt in zip(weights, _TILTS, strict=True):
        for _ in range(tilt):  # several times quicker than a power
            row *= variances
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


def mode_shares() -> Floats:
    """(levels, modes): how a SNP that can show dominance divides its share."""
    return np.array([[1 - share, *np.multiply(share, _AMONG_MODES)] for share in _NONADDITIVE], np.float32)


def unpooled_evidence(variances: Floats, cutoff: float, columns: int = 1) -> Floats:
    """The mean Bayes factor of SNPs without an effect whose chi-squares are below `cutoff`.

    `variances` are the prior's, in squared standard errors.
    """
    factors: Floats = special.chdtr(columns, cutoff / (1 + variances)) / special.chdtr(columns, cutoff)
    return factors
