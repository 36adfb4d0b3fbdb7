"""Prediction by the mixed model: genomic BLUP (VanRaden 2008), with or without QTNs that are averaged over.

Its errors are those of the same predictor on traits that are simulated from the fitted model.
"""

import weakref
from typing import NamedTuple

import numpy as np

from gwastool.core import parallel
from gwastool.core.arrays import Floats
from gwastool.core.genotypes.interface import VECTORS_A_PASS
from gwastool.core.parallel import Memo
from gwastool.methods.averaging import EffectDraws
from gwastool.methods.design import Design
from gwastool.methods.prediction.target import Target

_SIMULATIONS, _SIMULATIONS_OF_MANY = 512, 128
_LOG_RATIO_STEP, _LEAST_LOG_RATIO = 0.2, -7
_SOLVED = 1e-5  # see `Covariance.solved`

_simulated: weakref.WeakKeyDictionary[Target, Memo[int, Floats]] = weakref.WeakKeyDictionary()


class Variances(NamedTuple):
    """Of each sample's genetic value."""

    before: Floats
    left: Floats  # once it is predicted


def solve(design: Design, rows: Floats, ratio: float, slack: float = _SOLVED) -> tuple[Floats, Floats]:
    """Py for each row y, and the covariates' effects."""
    covariates = design.covariates.astype(rows.dtype)
    solved = design.covariance.solved(np.vstack([covariates, rows]), ratio, slack)[0]
    fixed, own = solved[: len(covariates)], solved[len(covariates) :]
    effects = np.linalg.solve(covariates @ fixed.T, covariates @ own.T).T
    return own - effects @ fixed, effects


def _fitted_loadings(target: Target, rows: Floats, ratio: float) -> Floats:
    return target.markers.loadings(solve(target.design, rows, ratio, 0.003)[0]) * np.float32(ratio)


def _simulate(target: Target, ratio: float) -> Floats:
    """(2, samples) mean squares of the predictions and of their errors, for polygenes of variance 1."""
    design, markers = target.design, target.markers
    count = _SIMULATIONS if design.covariance.exact else _SIMULATIONS_OF_MANY
    # The same draws whichever allele is A1.
    signs = np.where(markers.panel.mean < 0, -1, 1).astype(np.float32)[:, None]

    def some(number: int) -> Floats:
        random = np.random.default_rng([design.seed, 4, number])
        loadings = (2 * random.integers(2, size=(markers.panel.m, VECTORS_A_PASS), dtype=np.int8) - 1) * signs
        noise = random.standard_normal((VECTORS_A_PASS, design.panel.n), np.float32) / np.float32(
            np.sqrt(ratio)
        )
        fitted = _fitted_loadings(target, markers.combined(loadings) + noise, ratio)
        return np.array([np.square(target.combined(own)).sum(axis=0) for own in (fitted, loadings - fitted)])

    squares: Floats = np.sum(parallel.each(some, range(count // VECTORS_A_PASS)), axis=0) / count
    return squares


def of_polygenes(target: Target, ratio: float, variance: float) -> Variances:
    """`variance` is theirs. Traits share the simulations of the nearest ratio on a grid."""
    step = round(max(np.log(ratio), _LEAST_LOG_RATIO) / _LOG_RATIO_STEP)
    known = _simulated.setdefault(target, Memo())
    explained, left = variance * known.get(step, lambda: _simulate(target, np.exp(step * _LOG_RATIO_STEP)))
    return Variances(explained + left, left)


def with_qtns(target: Target, draws: EffectDraws) -> Variances:
    """The polygenes make up for part of each draw's departure from the expected effects."""
    ratio = draws.heritability / (1 - draws.heritability)
    before, left = of_polygenes(target, ratio, draws.heritability * draws.variance)
    if not len(draws.snps):
        return Variances(before, left)
    trained, own = target.design.panel.take(draws.snps), target.panel.take(draws.snps)

    def errors(block: slice) -> Floats:
        departures = (draws.drawn[block] - draws.expected).T
        made_up = target.combined(_fitted_loadings(target, trained.combined(departures), ratio))
        squares: Floats = np.square(own.combined(departures) - made_up).sum(axis=0)
        return squares

    squares = np.sum(parallel.each(errors, parallel.blocks(len(draws.drawn), VECTORS_A_PASS)), axis=0)
    return Variances(before + trained.combined(draws.drawn.T).var(), left + squares / len(draws.drawn))
