"""Sums of the environments that are independent traits.

The genetic and residual covariances G and R between environments can be diagonalised together (Zhou and
Stephens 2014). So for some matrix T, each row of TY follows a single-trait mixed model with its own ratio.
Estimating T and the ratios by REML estimates G and R.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from gwastool.core.arrays import Floats, Ints
from gwastool.core.covariance.interface import Covariance
from gwastool.core.joint.noise import LineNoise, SnpNoise

# With no bound, some sum would fit the differences between near-identical lines exactly.
_LOG_RATIOS = np.arange(-8, 5.1, 0.25)
_MOST_STEPS, _DAMPING, _SETTLED = 100, 1.02, 0.01


def _improved(transform: Floats, products: Floats) -> Floats:
    """A Newton step of Ablin, Cardoso and Gramfort (2019), given (E, E, E) products at each row's ratio."""
    rows, seen = np.arange(len(transform)), transform @ products @ transform.T
    own = seen[rows, rows, rows][:, None]
    slopes, bends = seen[rows, rows] / own - np.eye(len(rows)), _DAMPING * seen[:, rows, rows] / own
    step: Floats = (slopes.T - bends.T * slopes) / np.maximum(bends * bends.T - 1, _DAMPING**2 - 1)
    return step @ transform


def diagonalise(covariance: Covariance, fixed: Floats, traits: Floats) -> tuple[Floats, Floats]:
    """T and the ratios, for (E, n) embedded `traits`."""
    terms, count = covariance.likelihood_terms(np.vstack([fixed, traits])), len(fixed)
    grams, determinants = map(np.array, zip(*map(terms, np.exp(_LOG_RATIOS)), strict=True))
    roots, freedom = np.linalg.cholesky(grams), traits.shape[1] - count
    determinants += 2 * np.log(roots.diagonal(axis1=1, axis2=2)[:, :count]).sum(axis=1)
    products = roots[:, count:, count:] @ roots[:, count:, count:].mT

    def scored(transform: Floats) -> tuple[float, Ints, Floats]:
        curves = freedom * np.log(np.sum(transform @ products * transform, axis=2)).T + determinants
        return (
            curves.min(axis=1).sum() - 2 * freedom * np.linalg.slogdet(transform)[1],
            curves.argmin(1),
            curves,
        )

    transform = linalg.eigh(products[np.searchsorted(_LOG_RATIOS, 1)], products[0])[1].T
    deviance, levels, curves = scored(transform)
    for _ in range(_MOST_STEPS):
        step, before = _improved(transform, products[levels]), deviance
        for length in 0.5 ** np.arange(8):
            if (tried := scored(transform + length * step))[0] < deviance:
                transform, (deviance, levels, curves) = transform + length * step, tried
                break
        if before - deviance < _SETTLED:
            break
    inner = levels.clip(1, len(_LOG_RATIOS) - 2)
    left, middle, right = np.take_along_axis(curves, inner[:, None] + [-1, 0, 1], axis=1).T
    shifts = np.where(inner == levels, (left - right) / np.maximum(2 * (left - 2 * middle + right), 1e-9), 0)
    return transform, np.exp(_LOG_RATIOS[levels] + shifts * (_LOG_RATIOS[1] - _LOG_RATIOS[0]))


class Channel(NamedTuple):
    """How the effects of p SNPs show in their z scores, of which each has one for each component."""

    loadings: Floats  # (p, E, E): take effects in the environments to the means of the evened scores
    evening: Floats | None  # (p, E, E): makes the scores' noise I, if the lines' is uneven
    unevening: Floats | None

    def evened(self, scores: Floats) -> Floats:
        return scores if self.evening is None else (self.evening @ scores[:, :, None])[:, :, 0]


def channel(transform: Floats, precisions: Floats, uneven: tuple[LineNoise, SnpNoise] | None) -> Channel:
    """`precisions` (p, E) are those of the SNPs' effects on the components."""
    loadings = np.sqrt(precisions)[:, :, None] * transform
    if uneven is None:
        return Channel(loadings, None, None)
    lines, noise = uneven
    turn = lines.turn(transform)
    evening = turn @ noise.inverse_roots @ turn.T
    return Channel(evening @ loadings @ noise.attenuations, evening, turn @ noise.roots @ turn.T)
