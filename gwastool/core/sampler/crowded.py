"""Sweeps for a model with many terms, in which a change costs O(p) where that of `gibbs` costs O(kp).

Only the visited slot's effect is integrated out. The others keep their drawn values, and each adds its prior
to the sum of squares, and so a degree of freedom. Linked terms then mix more slowly, until all are redrawn.
"""

import numpy as np

from gwastool.core.arrays import Floats
from gwastool.core.compiling.jit import inlined, kernel
from gwastool.core.compiling.random import normal
from gwastool.core.sampler import gibbs
from gwastool.core.sampler.gibbs import EMPTY, HERITABILITY, LENGTH, ODDS, PRODUCT, RIDGE, TERMS
from gwastool.core.sampler.model import Background, Prior
from gwastool.core.sampler.pool import Pool, gram_row


@inlined
def _change(pool: Pool, model: Background, state: gibbs.State, term: int, old: float, new: float) -> None:
    """A term's effect, in the pool's products with the residual and in the sum of squares."""
    work, step, level = state.work, new - old, state.at[HERITABILITY]
    gram_row(pool, model, level, term)
    rise = (
        step * (step * work[LENGTH, term] - 2 * work[PRODUCT, term]) + (new**2 - old**2) * work[RIDGE, term]
    )
    state.effects[-1] = max(state.effects[-1] + rise, 1e-6 * state.effects[-1])
    gibbs.add_multiple(work, PRODUCT, pool.gram[level], term, -step)


@inlined
def _draw_effect(state: gibbs.State, term: int, freedom: int) -> float:
    """From Student's t. Its chi-square is Wilson and Hilferty's, which is close at this many degrees."""
    precision, product = max(state.work[LENGTH, term], 0) + state.work[RIDGE, term], state.work[PRODUCT, term]
    left, ninth = max(state.effects[-1] - product**2 / precision, 1e-6 * state.effects[-1]), 2 / (9 * freedom)
    chi_square = freedom * (1 - ninth + np.sqrt(ninth) * normal(state.random)) ** 3
    return float(product / precision + normal(state.random) * np.sqrt(left / chi_square / precision))


@kernel
def update_priors(
    pool: Pool, model: Background, prior: Prior, response: gibbs.Response, state: gibbs.State
) -> None:
    """Afterwards the pool's products are with the residual of the terms' expected effects."""
    gibbs.restart(pool, prior, response, state, gibbs.draw_priors(pool, model, prior, response, state))
    level = state.at[HERITABILITY]
    for place in range(state.at[TERMS]):
        gram_row(pool, model, level, state.terms[place])
        gibbs.add_multiple(state.work, PRODUCT, pool.gram[level], state.terms[place], -state.effects[place])


@kernel
def sweep(
    pool: Pool,
    model: Background,
    prior: Prior,
    state: gibbs.State,
    drawn_effects: Floats,
    growing: bool,
    draws: gibbs.Draws,
) -> None:
    """As `gibbs.sweep`, from a `state` that `update_priors` left and (k,) effects drawn for its terms.

    Afterwards only its terms and slots hold.
    """
    at, slots, effects = state.at, state.slots, np.zeros(len(pool.columns))
    for place in range(at[TERMS]):
        term = state.terms[place]
        effects[term] = drawn_effects[place]
        _change(pool, model, state, term, state.effects[place], effects[term])
    for draw in range(len(draws.terms)):
        weighed, total, log_factor = False, 0.0, 0.0
        for slot in range(gibbs.open_slots(at, len(slots), growing)):
            held = slots[slot]
            if held != EMPTY:
                _change(pool, model, state, held, effects[held], 0.0)
                state.work[ODDS, held], weighed = gibbs.prior_odds(pool, prior, state, held), False
                at[TERMS] -= 1
            if not weighed:
                total, log_factor = gibbs.weigh(state, EMPTY, model.freedom + at[TERMS])
            drawn, doubt = gibbs.draw_term(state, total, log_factor, at[gibbs.SLOTS] - at[TERMS])
            if drawn != EMPTY:
                effects[drawn] = _draw_effect(state, drawn, model.freedom + at[TERMS])
                _change(pool, model, state, drawn, 0.0, effects[drawn])
                state.work[ODDS, drawn] = 0
                at[TERMS] += 1
            slots[slot] = draws.terms[draw, slot] = drawn
            weighed, draws.doubts[draw, slot] = drawn == EMPTY, doubt
        for counter in range(len(at)):
            draws.at[draw, counter] = at[counter]
    place = 0
    for term in slots:
        if term != EMPTY:
            state.terms[place], place = term, place + 1
