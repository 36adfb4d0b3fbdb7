"""Draws traits in several environments, where QTNs and polygenes may act differently in each."""

from dataclasses import dataclass, replace

import numpy as np

from gwastool.core.arrays import Floats, Ints
from gwastool.core.genotypes.interface import Panel
from gwastool.methods.simulate_traits import (
    TRIAL_STREAM,
    Simulation,
    as_observed,
    noise,
    polygenes,
    qtn_values,
)
from gwastool.settings.simulation import QTN_PATTERNS, Architecture, TrialPlan

_CROSSING, _SPECIFIC = QTN_PATTERNS.index("crossing"), QTN_PATTERNS.index("specific")


@dataclass(frozen=True)
class Trial:
    simulation: Simulation  # with a value for each environment, plot and line, and the QTNs' mean effects
    patterns: Ints  # of every trait's QTNs in turn
    effects: Floats  # (len(patterns), environments)


def _multipliers(patterns: Ints, environments: int, random: np.random.Generator) -> Floats:
    """(QTNs, environments) factors on the effects. Those of a crossing QTN have mean 0 and variance 1."""
    draws = random.standard_normal((len(patterns), environments))
    crossing = (draws - draws.mean(axis=1, keepdims=True)) / draws.std(axis=1, keepdims=True)
    specific = draws == draws.max(axis=1, keepdims=True)
    kinds = patterns[:, None]
    factors: Floats = np.select([kinds == _CROSSING, kinds == _SPECIFIC], [crossing, specific], 1.0)
    return factors


def simulate_trial(panel: Panel, causes: Simulation, plan: Architecture, trial: TrialPlan) -> Trial:
    count = trial.environments or 1
    patterns = np.resize(
        [QTN_PATTERNS.index(name) for name in trial.qtn_pattern] or 0, len(causes.qtns[0].h2)
    )
    cells, averaged, effects = np.repeat(causes.values[:, None], count, axis=1), [], []
    absent = np.empty(cells.shape, bool)
    for replicate, qtns in enumerate(causes.qtns):
        random = np.random.default_rng([plan.seed, TRIAL_STREAM, replicate])
        absent[replicate] = random.random(absent.shape[1:]) < trial.absent
        cells[replicate] += random.normal(0, np.sqrt(causes.total_variance), (count, 1))
        factors = _multipliers(patterns, count, random)
        values = qtn_values(panel, qtns.snps[:, 0], qtns.beta, qtns.dominance)
        cells[replicate] += (factors.T - 1) @ (values - values.mean(axis=1, keepdims=True))
        mean = np.where(patterns == _CROSSING, 0, factors.mean(axis=1))
        averaged.append(qtns._replace(beta=qtns.beta * mean + 0.0, dominance=qtns.dominance * mean + 0.0))
        effects.append(qtns.beta[:, None] * factors + 0.0)
    if shared := causes.polygenic_variance * trial.genetic_correlation:
        cells += np.sqrt(shared) * polygenes(panel, plan)[:, None]
    if own := causes.polygenic_variance - shared:
        for place in range(count):
            cells[:, place] += np.sqrt(own) * polygenes(panel, plan, place + 1)

    variances = np.geomspace(1, trial.noise_ratio, count)
    spreads = np.sqrt(plan.residual_variance * variances / variances.mean())
    plots = [
        np.where(
            absent[:, place],
            np.nan,
            as_observed(
                cells[:, place] + spreads[place] * noise(plan, panel.n, place + 1, plot + 1), plan.prevalence
            ),
        )
        for place, plot in np.ndindex(count, trial.plots)
    ]
    simulation = replace(causes, values=np.hstack(plots), qtns=averaged)
    return Trial(simulation, np.tile(patterns, plan.replicates), np.concatenate(effects))
