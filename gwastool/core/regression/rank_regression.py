"""Regression that minimises Jaeckel's (1972) dispersion with normal scores.

For Gaussian noise it is as efficient as least squares. For skewed noise, or with an outlier, a least-squares
slope is mostly error, which then orders the bulk of the residuals by the covariates.
"""

import numpy as np

from gwastool.core.arrays import Floats
from gwastool.core.ranking import settled
from gwastool.core.regression.least_squares import without
from gwastool.core.significance import normal_scores

_MOST_STEPS = 100
_CLOSE_ENOUGH = 0.01  # the covariates' chi-square on the scores, which is their number by chance


def residual_scores(trait: Floats, covariates: Floats) -> Floats:
    """Rank-normal scores of the residuals, for a standardised trait and orthonormal rows."""

    def scored(residual: Floats) -> tuple[float, Floats, Floats]:
        scores = normal_scores(residual)
        return float((scores - scores.mean()) @ residual), residual, scores

    starts = scored(trait), scored(settled(without(trait, covariates)))
    dispersion, residual, scores = min(starts, key=lambda start: start[0])
    step = float(np.median(np.abs(residual - np.median(residual))))
    for _ in range(_MOST_STEPS):
        slopes = covariates @ (scores - scores.mean())
        if slopes @ slopes < _CLOSE_ENOUGH or step < 1e-9:
            break
        tried = scored(settled(residual - step * slopes @ covariates))
        if tried[0] < dispersion:
            (dispersion, residual, scores), step = tried, step * 1.5
        else:
            step /= 3
    return scores
