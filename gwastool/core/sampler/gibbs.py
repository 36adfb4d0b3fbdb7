"""The kernels that sweep through the model's slots.

A slot is empty or holds a term. A visit empties it and draws again from "nothing" and every term of the pool,
by their Bayes factors. With A = X_S'P X_S + I / phi, those follow in O(p) from M = A^-1 X_S'P X, and only a
change costs O(kp), for k terms in the model and p in the pool.
"""

from typing import Any, NamedTuple

import numpy as np

from gwastool.core.arrays import Floats, Ints
from gwastool.core.compiling import simd
from gwastool.core.compiling.jit import inlined, kernel
from gwastool.core.compiling.random import random_below, uniform
from gwastool.core.sampler.model import GROUPS, SNPS, Background, Prior
from gwastool.core.sampler.pool import LANES, Pool, gram_among, gram_row

EMPTY = -1
# The entries of `State.at`: numbers of terms and of slots, then places on the grids, each kind's in turn.
TERMS, SLOTS, HERITABILITY, TILT, SIZES, RATES, COUNTERS = 0, 1, 2, 3, 4, 6, 8
_SPARE_SLOTS = 10
_SWEEPS_AN_UPDATE = 8  # of the priors, which costs as much as several
_NEGLIGIBLE = 50.0  # the log of a ratio of Bayes factors. Smaller ones would be slow, as denormal numbers


class Response(NamedTuple):
    products: Floats  # (H, p): X'Py
    squares: Floats  # (H,): y'Py


class State(NamedTuple):
    """Room for K terms. Only `at`, `slots` and `random` last from one call to the next."""

    at: Ints
    slots: Ints  # (K,): a term or EMPTY
    random: Any
    terms: Ints  # (K,): those in the model, in the order of the next three
    inverse: Floats  # (K, K): A^-1
    effects: Floats  # (K + 1,): their posterior means, and last the residual sum of squares
    spread: Floats  # (K + 1, p): M, and last a row of zeros
    work: Floats  # (6, p): the rows named below


LENGTH, PRODUCT, RIDGE, ODDS, LEFT, WEIGHT = range(6)


class Draws(NamedTuple):
    """One row a sweep."""

    terms: Ints  # (D, K): the slots
    doubts: Floats  # (D, K): the chance, given the others, that a slot's term is nothing rather than any term
    at: Ints  # (D, COUNTERS)

    def part(self, sweeps: slice) -> Draws:
        return Draws(self.terms[sweeps], self.doubts[sweeps], self.at[sweeps])

    def followed_by(self, later: Draws) -> Draws:
        pairs: Any = zip(self, later, strict=True)
        return Draws(*(np.vstack(pair) for pair in pairs))


@inlined
def add_multiple(target: Floats, row: int, source: Floats, source_row: int, times: Any) -> None:
    width = target.shape[1]
    for at in range(0, width, LANES):
        more = simd.load(source, source_row * width + at, LANES) * np.float32(times)
        simd.store(target, row * width + at, simd.load(target, row * width + at, LANES) + more)


@kernel
def _products(pool: Pool, model: Background, response: Response, terms: Ints, level: int) -> Floats:
    """(k + 1, k + 1) products under P of the (k,) `terms` and then the response, in the lower triangle."""
    count = len(terms)
    out = np.empty((count + 1, count + 1))
    out[count, count] = response.squares[level]
    if count:
        among = gram_among(pool, model, level, terms)
        for row in range(count):
            out[count, row] = response.products[level, terms[row]]
            for other in range(row + 1):
                out[row, other] = among[row, other]
    return out


@kernel
def _evidence(products: Floats, ridges: Floats, freedom: int, root: Floats) -> float:
    """The log likelihood, less the background's determinants. `root` receives the Cholesky factor.

    `products` and `root` are (k + 1, k + 1), of which the lower triangles count. `ridges` (k,) is 1 / phi.
    """
    count, total = len(ridges), 0.0
    for row in range(count + 1):
        for column in range(row + 1):
            sums, whole = simd.splat(0.0, 8), column & ~7
            for inner in range(0, whole, 8):
                sums = sums + simd.load(root, row * len(root) + inner, 8) * simd.load(
                    root, column * len(root) + inner, 8
                )
            rest = products[row, column] - simd.total(sums)
            for inner in range(whole, column):
                rest -= root[row, inner] * root[column, inner]
            if column < row:
                root[row, column] = rest / root[column, column]
            elif row < count:
                root[row, row] = np.sqrt(max(rest, 0.0) + ridges[row])
                total += np.log(root[row, row] ** 2 / ridges[row])
            else:
                root[row, row] = np.sqrt(max(rest, 1e-6 * products[row, row]))
    return float(-0.5 * total - freedom * np.log(root[count, count]))


@inlined
def _ridges(pool: Pool, prior: Prior, state: State) -> Floats:
    ridges = np.empty(state.at[TERMS])
    for place in range(len(ridges)):
        ridges[place] = 1 / prior.sizes[state.at[SIZES + pool.kinds[state.terms[place]]]]
    return ridges


@inlined
def prior_odds(pool: Pool, prior: Prior, state: State, term: int) -> Any:
    kind = pool.kinds[term]
    return pool.shares[state.at[TILT], term] * prior.rates[kind, state.at[RATES + kind]]


@kernel
def restart(pool: Pool, prior: Prior, response: Response, state: State, root: Floats) -> Floats:
    """Solve for the terms, from the (k + 1, k + 1) `root` of `_evidence`, and return its (k, k) inverse.

    The pool's lengths and products become those of a model without terms.
    """
    count, level, work = state.at[TERMS], state.at[HERITABILITY], state.work
    for term in range(len(pool.columns)):
        work[LENGTH, term], work[PRODUCT, term] = pool.lengths[level, term], response.products[level, term]
        work[RIDGE, term] = 1 / prior.sizes[state.at[SIZES + pool.kinds[term]]]
        work[ODDS, term] = prior_odds(pool, prior, state, term)
    state.effects[-1], inverse_root = root[count, count] ** 2, np.zeros((count, count))
    if not count:
        return inverse_root
    for row in range(count):
        own = inverse_root[row]
        own[row] = 1
        for inner in range(row):
            times, earlier = root[row, inner], inverse_root[inner]
            for column in range(inner + 1):
                own[column] -= times * earlier[column]
        for column in range(row + 1):
            own[column] /= root[row, row]
        work[ODDS, state.terms[row]] = state.effects[row] = 0
    inverse = np.dot(inverse_root.T, inverse_root)
    for row in range(count):
        for column in range(count):
            state.inverse[row, column] = inverse[row, column]
            state.effects[column] += inverse_root[row, column] * root[count, row]
    return inverse_root


@kernel
def _rebuild(
    pool: Pool, model: Background, prior: Prior, response: Response, state: State, root: Floats
) -> None:
    """Compute all that `state` holds afresh, from the (k + 1, k + 1) `root` that `_evidence` gave."""
    inverse_root, work, size = restart(pool, prior, response, state, root), state.work, len(pool.columns)
    count = state.at[TERMS]
    if not count:
        return
    single, rows = np.empty((count, count), np.float32), np.empty((count, size), np.float32)
    for row in range(count):
        for column in range(count):
            single[row, column] = inverse_root[row, column]
        own = gram_row(pool, model, state.at[HERITABILITY], state.terms[row])
        for term in range(size):
            rows[row, term] = own[term]
    whitened = np.dot(single, rows)
    np.dot(single.T, whitened, state.spread[:count])
    for row in range(count):
        add_multiple(work, PRODUCT, whitened, row, -root[count, row])
        for term in range(size):
            work[LENGTH, term] -= whitened[row, term] ** 2


@kernel
def _draw_by_logs(scores: Floats, random: Any) -> int:
    """An index into the (k,) logs of weights. Gumbel noise turns the highest score into a draw."""
    drawn, best = 0, -np.inf
    for index in range(len(scores)):
        score = scores[index] - np.log(-np.log(uniform(random)))
        if score > best:
            drawn, best = index, score
    return drawn


@kernel
def draw_priors(pool: Pool, model: Background, prior: Prior, response: Response, state: State) -> Floats:
    """Given the terms, take Metropolis steps for h and each phi, and draw each rate and the tilt.

    Returns the root that `_evidence` gives there.
    """
    at, count = state.at, state.at[TERMS]
    terms, root, spare = (
        state.terms[:count],
        np.empty((count + 1, count + 1)),
        np.empty((count + 1, count + 1)),
    )
    products = _products(pool, model, response, terms, at[HERITABILITY])
    current = 0.0
    for step in range(7):
        # The first step only scores where the chain is.
        entry = HERITABILITY if step % 3 == 1 else SIZES + (SNPS if step % 3 else GROUPS)
        before, points = at[entry], len(model.weights) if entry == HERITABILITY else len(prior.sizes)
        jump = (1 + random_below(state.random, 4 if step < 4 else 1)) * (
            2 * random_below(state.random, 2) - 1
        )
        if step and not 0 <= before + jump < points:
            continue
        at[entry] += jump if step else 0
        tried = _products(pool, model, response, terms, at[entry]) if entry == HERITABILITY else products
        score = _evidence(tried, _ridges(pool, prior, state), model.freedom, spare)
        score -= model.log_determinants[at[HERITABILITY]] / 2
        for kind in range(2):
            score += prior.rates[kind, at[RATES + kind]] * pool.outside[kind, at[SIZES + kind]]
        if not step or np.log(uniform(state.random)) < score - current:
            current, products, root, spare = score, tried, spare, root
        else:
            at[entry] = before
    for kind in range(2):
        held, unexplored = 0, 1 - pool.outside[kind, at[SIZES + kind]]
        for term in terms:
            held += pool.kinds[term] == kind
        scores = np.empty(prior.rates.shape[1])
        for point, rate in enumerate(prior.rates[kind]):
            scores[point] = prior.log_rate_priors[point] + held * np.log(rate) - rate * unexplored
        at[RATES + kind] = _draw_by_logs(scores, state.random)
    scores = np.zeros(len(pool.shares))
    for tilt in range(len(scores)):
        for term in terms:
            scores[tilt] += np.log(pool.shares[tilt, term])
    at[TILT] = _draw_by_logs(scores, state.random)
    return root


@kernel
def weigh(state: State, place: int, freedom: int) -> tuple[float, float]:
    """Fill the weights with each term's prior odds times its Bayes factor, without the term at `place`.

    Returns their sum, and the log of the factor that they were all divided by.
    """
    work, size = state.work, state.work.shape[1]
    variance = effect = 0.0
    if place != EMPTY:
        variance, effect = 1 / state.inverse[place, place], state.effects[place]
    row = (len(state.spread) - 1 if place == EMPTY else place) * size
    lengthens, adds = np.float32(variance), np.float32(effect * variance)
    per_square = np.float32(1 / (state.effects[-1] + effect * effect * variance))
    zero, one = simd.splat(np.float32(0), LANES), simd.splat(np.float32(1), LANES)
    most, nearly_all = zero, simd.splat(np.float32(1 - 1e-6), LANES)
    for at in range(0, size, LANES):
        spread, ridge = simd.load(state.spread, row + at, LANES), simd.load(work, RIDGE * size + at, LANES)
        length = simd.load(work, LENGTH * size + at, LANES) + spread * spread * lengthens
        precision = one / (simd.select(length > zero, length, zero) + ridge)
        product = simd.load(work, PRODUCT * size + at, LANES) + spread * adds
        share = product * product * precision * per_square
        share = simd.select(share > nearly_all, nearly_all, share)
        share = simd.select(simd.load(work, ODDS * size + at, LANES) > zero, share, zero)
        most = simd.select(share > most, share, most)
        simd.store(work, LEFT * size + at, one - share)
        simd.store(work, WEIGHT * size + at, ridge * precision)
    least_left = np.float32(1) - simd.largest(most)
    floor, total = simd.splat(np.float32(np.exp(-2 * _NEGLIGIBLE / freedom)), LANES), zero
    for at in range(0, size, LANES):
        # The ratio to the power of freedom / 2, by squaring, which is quicker than exp and log.
        ratio = simd.splat(least_left, LANES) / simd.load(work, LEFT * size + at, LANES)
        ratio = simd.select(ratio > floor, ratio, floor)
        weight = simd.load(work, WEIGHT * size + at, LANES)
        weight = simd.sqrt(weight * ratio if freedom & 1 else weight) * simd.load(
            work, ODDS * size + at, LANES
        )
        power = freedom >> 1
        while power > 1:
            weight = weight * ratio if power & 1 else weight
            ratio, power = ratio * ratio, power >> 1
        weight = weight * ratio
        simd.store(work, WEIGHT * size + at, weight)
        total = total + weight
    return float(simd.total(total)), -freedom / 2 * np.log(np.float64(least_left))


@inlined
def draw_by_weights(weights: Floats, target: float) -> int:
    """Where the running sum of a multiple of LANES weights passes `target`."""
    for at in range(0, len(weights), LANES):
        block = simd.total(simd.load(weights, at, LANES))
        if block < target:
            target -= block
            continue
        for term in range(at, at + LANES):
            target -= weights[term]
            if target < 0:
                return term
    return EMPTY  # by rounding


@inlined
def open_slots(at: Ints, room: int, growing: bool) -> int:
    """While `growing`, slots are added as the model needs them, which a chain may do only in its burn-in."""
    if growing:
        at[SLOTS] = min(max(at[SLOTS], at[TERMS] + at[TERMS] // 3 + _SPARE_SLOTS), room)
    return int(at[SLOTS])


@inlined
def _shift(state: State, source: Floats, row: int, variance: float, effect: float) -> None:
    """Give the pool's lengths and products what a term with this row of M took, or take it if negative."""
    size = source.shape[1]
    for at in range(0, size, LANES):
        spread = simd.load(source, row * size + at, LANES)
        length = simd.load(state.work, LENGTH * size + at, LANES) + spread * spread * np.float32(variance)
        simd.store(state.work, LENGTH * size + at, length)
    add_multiple(state.work, PRODUCT, source, row, effect * variance)
    state.effects[-1] = max(state.effects[-1] + effect * effect * variance, 1e-6 * state.effects[-1])


@kernel
def _remove(state: State, place: int) -> None:
    """Take the term at `place` out of the model. The last term takes its place."""
    inverse, effects, last = state.inverse, state.effects, state.at[TERMS] - 1
    variance = 1 / inverse[place, place]
    _shift(state, state.spread, place, variance, effects[place])
    for row in range(last + 1):
        if row != place:
            pull = inverse[row, place] * variance
            add_multiple(state.spread, row, state.spread, place, -pull)
            effects[row] -= pull * effects[place]
            for column in range(last + 1):
                inverse[row, column] -= pull * inverse[place, column]
    for term in range(state.spread.shape[1]):
        state.spread[place, term] = state.spread[last, term]
    for other in range(last + 1):
        inverse[place, other] = inverse[last, other]
    for other in range(last + 1):
        inverse[other, place] = inverse[other, last]
    effects[place], state.terms[place], state.at[TERMS] = effects[last], state.terms[last], last


@kernel
def _add(state: State, term: int, products: Floats) -> None:
    """Put a term in the model, given its (p,) products with the pool."""
    work, spread, inverse, count = state.work, state.spread, state.inverse, state.at[TERMS]
    variance = np.float64(max(work[LENGTH, term], 0) + work[RIDGE, term])
    effect = work[PRODUCT, term] / variance
    for other in range(len(products)):
        spread[count, other] = products[other] * np.float32(1 / variance)
    for row in range(count):
        add_multiple(spread, count, spread, row, -products[state.terms[row]] / variance)
        inverse[count, row] = inverse[row, count] = -spread[row, term] / variance
    for row in range(count):
        pull = spread[row, term]
        add_multiple(spread, row, spread, count, -pull)
        state.effects[row] -= pull * effect
        for column in range(count):
            inverse[row, column] -= pull * inverse[count, column]
    _shift(state, spread, count, -variance, effect)
    inverse[count, count], state.effects[count], state.terms[count] = 1 / variance, effect, term
    work[ODDS, term], state.at[TERMS] = 0, count + 1


@inlined
def draw_term(state: State, total: float, log_factor: float, free: int) -> tuple[int, float]:
    """From what `weigh` left: a term or EMPTY, and the chance that one slot alone would be empty.

    Any of the `free` slots could hold a term, so each has a share of its prior.
    """
    against = np.exp(-log_factor) / max(total, 1e-300)
    chance = uniform(state.random) * (1 + free * against)
    drawn = draw_by_weights(state.work[WEIGHT], chance * total) if chance < 1 else EMPTY
    return drawn, against / (1 + against)


@kernel
def sweep(
    pool: Pool,
    model: Background,
    prior: Prior,
    response: Response,
    state: State,
    growing: bool,
    draws: Draws,
) -> None:
    """Visit every slot once for each row of `draws`, and fill that row. The classes give the shapes."""
    at, slots = state.at, state.slots
    for draw in range(len(draws.terms)):
        open_slots(at, len(slots), growing)
        if draw % (2 if growing else _SWEEPS_AN_UPDATE) == 0:
            _rebuild(pool, model, prior, response, state, draw_priors(pool, model, prior, response, state))
        weighed, total, log_factor = False, 0.0, 0.0
        for slot in range(at[SLOTS]):
            held, place = slots[slot], EMPTY
            if held != EMPTY:
                place = 0
                while state.terms[place] != held:
                    place += 1
                state.work[ODDS, held] = prior_odds(pool, prior, state, held)
            if held != EMPTY or not weighed:
                total, log_factor = weigh(state, place, model.freedom)
            drawn, doubt = draw_term(state, total, log_factor, at[SLOTS] - at[TERMS] + (held != EMPTY))
            if held != EMPTY and drawn != held:
                _remove(state, place)
            if drawn != EMPTY and drawn != held:
                _add(state, drawn, gram_row(pool, model, at[HERITABILITY], drawn))
            if drawn != EMPTY:
                state.work[ODDS, drawn] = 0
            slots[slot] = draws.terms[draw, slot] = drawn
            weighed, draws.doubts[draw, slot] = drawn == EMPTY, doubt
        for counter in range(COUNTERS):
            draws.at[draw, counter] = at[counter]
