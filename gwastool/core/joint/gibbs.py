"""The kernels that sweep through the slots of a joint model.

Unlike those of one trait, the effects are drawn rather than integrated out, so that a visit costs the same
however many terms the model has. A visit empties a slot, and draws from "nothing" and every pattern of every
term in the pool.
"""

from typing import Any, NamedTuple

import numpy as np

from gwastool.core.arrays import Floats, Ints
from gwastool.core.compiling import simd
from gwastool.core.compiling.jit import inlined, kernel
from gwastool.core.compiling.random import normal, uniform
from gwastool.core.joint.patterns import FREE, Evidence, log_factors
from gwastool.core.sampler.gibbs import EMPTY, TERMS, Draws, draw_by_weights, open_slots
from gwastool.core.sampler.model import Background
from gwastool.core.sampler.pool import LANES, Pool, gram_row

_NEGLIGIBLE = 50


class Stage(NamedTuple):
    """What stays fixed between updates of the covariances and priors, for p terms and E components."""

    levels: Ints  # (E,): each component's heritability
    errors: Floats  # (E, p): the standard errors of effects
    evening: Floats  # (E, E, p), or empty if the lines' noise is even
    unevening: Floats  # (p, E, E), likewise
    prior: Evidence  # with the log prior odds in its constants


class State(NamedTuple):
    """Room for K terms."""

    at: Ints
    slots: Ints  # (K,)
    random: Any
    patterns: Ints  # (K,)
    effects: Floats  # (K, E): on the components
    seen: Floats  # (K, E): the evened scores that they were drawn from
    products: Floats  # (E, p): x'P times each component's residual
    work: Floats  # (2, E, p): scores, and the evened ones
    weights: Floats  # (R, p)


@kernel
def _move(pool: Pool, model: Background, stage: Stage, state: State, slot: int, sign: float) -> None:
    """Put a slot's effects in the model, or with the sign -1 take them out."""
    for component in range(len(stage.levels)):
        row, products = (
            gram_row(pool, model, stage.levels[component], state.slots[slot]),
            state.products[component],
        )
        effect = np.float32(sign * state.effects[slot, component])
        for term in range(len(row)):
            products[term] -= effect * row[term]
    state.at[TERMS] += int(sign)


@kernel
def _weigh(stage: Stage, state: State) -> tuple[float, float]:
    """Fill the weights with prior odds times Bayes factors. Returns their sum, and the log of their unit."""
    scores, evened, weights = state.work[0 if stage.evening.size else 1], state.work[1], state.weights
    for component in range(len(scores)):
        own, products, errors = scores[component], state.products[component], stage.errors[component]
        for term in range(len(own)):
            own[term] = products[term] * errors[term]
    for component in range(len(stage.evening)):
        own = evened[component]
        for term in range(len(own)):
            own[term] = 0
        for other in range(len(scores)):
            factors, source = stage.evening[component, other], scores[other]
            for term in range(len(own)):
                own[term] += factors[term] * source[term]
    log_factors(stage.prior, evened, weights)
    for term in state.slots:
        for pattern in range(len(weights) * (term != EMPTY)):
            weights[pattern, term] = -1e9
    most = simd.load(weights, 0, LANES)
    for at in range(0, weights.size, LANES):
        logs = simd.load(weights, at, LANES)
        most = simd.select(logs > most, logs, most)
    unit, total = simd.largest(most), simd.splat(np.float32(0), LANES)
    zero, floor = total, simd.splat(np.float32(-_NEGLIGIBLE), LANES)
    for at in range(0, weights.size, LANES):
        # exp, by squaring a short series, to 0.3% where it matters.
        logs = simd.load(weights, at, LANES) - unit
        small = simd.select(logs > floor, logs, floor) * np.float32(1 / 256)
        weight = (small * np.float32(0.5) + np.float32(1)) * small + np.float32(1)
        for _ in range(8):
            weight = weight * weight
        weight = simd.select(logs > floor, weight, zero)
        simd.store(weights, at, weight)
        total = total + weight
    return float(simd.total(total)), float(unit)


@inlined
def _draw_effects(stage: Stage, state: State, slot: int) -> None:
    """The effect along the pattern's direction, and then any free deviations."""
    term, pattern, count = state.slots[slot], state.patterns[slot], len(stage.levels)
    direction, precision, product = stage.prior.directions[pattern], 1.0, 0.0
    seen, means = state.seen[slot], np.empty(count)
    for at in range(count):
        seen[at], width = state.work[1, at, term], 1 + (pattern == FREE) * stage.prior.spreads[at, term]
        precision += direction[at, term] ** 2 / width
        product += direction[at, term] * seen[at] / width
    along = product / precision + normal(state.random) / np.sqrt(precision)
    for at in range(count):
        means[at] = along * direction[at, term]
        if pattern == FREE:
            kept = stage.prior.spreads[at, term] / (1 + stage.prior.spreads[at, term])
            means[at] += kept * (seen[at] - means[at]) + np.sqrt(kept) * normal(state.random)
    for at in range(count):
        mean = 0.0 if stage.evening.size else means[at]
        for other in range(len(stage.evening)):
            mean += stage.unevening[term, at, other] * means[other]
        state.effects[slot, at] = mean * stage.errors[at, term]


@kernel
def sweep(pool: Pool, model: Background, stage: Stage, state: State, growing: bool, draws: Draws) -> None:
    """Visit every slot once for each row of `draws`, and fill that row."""
    at, slots, size = state.at, state.slots, len(pool.columns)
    for draw in range(len(draws.terms)):
        count, weighed, total, log_unit = open_slots(at, len(slots), growing), False, 0.0, 0.0
        for slot in range(count):
            if slots[slot] != EMPTY:
                _move(pool, model, stage, state, slot, -1.0)
                slots[slot], weighed = EMPTY, False
            if not weighed:
                total, log_unit = _weigh(stage, state)
            against = np.exp(min(-log_unit, 600)) / total
            # Any of the free slots could hold a term, so each has a share of its prior.
            chance = uniform(state.random) * (1 + (count - at[TERMS]) * against)
            drawn = draw_by_weights(state.weights.ravel(), chance * total) if chance < 1 else EMPTY
            if drawn != EMPTY:
                state.patterns[slot], slots[slot] = divmod(drawn, size)
                _draw_effects(stage, state, slot)
                _move(pool, model, stage, state, slot, 1.0)
            draws.terms[draw, slot], draws.doubts[draw, slot] = slots[slot], against / (1 + against)
            weighed = drawn == EMPTY
        for counter in range(len(at)):
            draws.at[draw, counter] = at[counter]
