"""Maximum likelihood under the ADMIXTURE model (Alexander, Novembre and Lange 2009).

A sample's copies of an allele are Binomial(2, q'f), for its ancestry proportions q and the populations'
frequencies f. Given every f, each q is a small concave problem, and the reverse. A sweep takes one
constrained Newton step on each, and SQUAREM (Varadhan and Roland 2008) extrapolates the sweeps.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gwastool.core import parallel
from gwastool.core.arrays import Floats, Ints
from gwastool.core.compiling import simd
from gwastool.core.compiling.jit import inlined, kernel

NO_CALL = -1
BOUND = 1e-5
_LANES = 8
# No probability is below BOUND squared, so a product of this many cannot underflow.
_FACTORS = 28
_MOST_CYCLES = 500
_CELLS_PER_BLOCK = 1 << 18


def _padded(matrix: Any, fill: float) -> Any:
    """Rows lengthened to whole vectors."""
    out = np.full((len(matrix), -(-matrix.shape[1] // _LANES) * _LANES), fill, matrix.dtype)
    out[:, : matrix.shape[1]] = matrix
    return out


@dataclass(frozen=True)
class Calls:
    """Copies of an allele or NO_CALL, held both ways round so that each half of a sweep reads in order."""

    by_snp: Ints
    by_sample: Ints

    @classmethod
    def of(cls, copies: Ints) -> Self:
        """From (m, n) int8."""
        return cls(_padded(copies, NO_CALL), _padded(copies.T, NO_CALL))


@dataclass(frozen=True)
class Fit:
    proportions: Floats  # (n, K)
    frequencies: Floats  # (m, K)
    log_likelihood: float
    converged: bool = False


@kernel
def _log_likelihood(copies: Ints, own: Floats, others: Floats, chances: Floats) -> float:
    """Of one row of calls: a SNP's over the samples, or a sample's over the SNPs.

    `copies` is (L,), padded to whole vectors. `own` (K,) is the row's parameters and `others` (K, L) those of
    the other side. `chances` (L,) receives each call's allele frequency.
    """
    length, total = len(copies), 0.0
    one = simd.splat(1.0, _LANES)
    for start in range(0, length, _FACTORS * _LANES):
        product = one
        for at in range(start, min(start + _FACTORS * _LANES, length), _LANES):
            chance = simd.splat(0.0, _LANES)
            for k in range(len(own)):
                chance = chance + simd.load(others, k * length + at, _LANES) * own[k]
            simd.store(chances, at, chance)
            count = simd.load(copies, at, _LANES)
            both = simd.select(count > 0, chance, one - chance) * simd.select(count > 1, chance, one - chance)
            product = product * simd.select(count > NO_CALL, both, one)
        for lane in range(_LANES):
            total += np.log(simd.lane(product, lane))
    return total


@inlined
def _differentiate(copies: Ints, others: Floats, work: Floats, gradient: Floats, curvature: Floats) -> None:
    """`work` comes with the chances in its first row, and is overwritten."""
    length = len(copies)
    zero, one = simd.splat(0.0, _LANES), simd.splat(1.0, _LANES)
    for at in range(0, length, _LANES):
        calls, chance = simd.load(copies, at, _LANES), simd.load(work, at, _LANES)
        count = simd.to_float(calls, np.float64)
        precision = simd.select(calls > NO_CALL, one / (chance * (one - chance)), zero)
        per_copy, per_other = (one - chance) * precision, chance * precision
        rise, fall = count * per_copy, (one + one - count) * per_other
        simd.store(work, at, rise - fall)
        simd.store(work, length + at, rise * per_copy + fall * per_other)
    for k in range(len(gradient)):
        slope = zero
        for at in range(0, length, _LANES):
            other = simd.load(others, k * length + at, _LANES)
            slope = slope + other * simd.load(work, at, _LANES)
            simd.store(work, 2 * length + at, other * simd.load(work, length + at, _LANES))
        gradient[k] = simd.total(slope)
        for j in range(k + 1):
            bend = zero
            for at in range(0, length, _LANES):
                weighted = simd.load(work, 2 * length + at, _LANES)
                bend = bend + weighted * simd.load(others, j * length + at, _LANES)
            curvature[k, j] = curvature[j, k] = simd.total(bend)


@inlined
def _maximise_in_box(point: Floats, gradient: Floats, curvature: Floats) -> None:
    """Coordinate ascent on the quadratic model, between the bounds."""
    for _ in range(20):
        moved = 0.0
        for k in range(len(point)):
            target = min(max(point[k] + gradient[k] / (curvature[k, k] + 1e-12), BOUND), 1 - BOUND)
            step, point[k] = target - point[k], target
            moved += abs(step)
            for j in range(len(point)):
                gradient[j] -= step * curvature[k, j]
        if moved < 1e-6:
            break


@inlined
def _maximise_on_simplex(point: Floats, gradient: Floats, curvature: Floats) -> None:
    """The same, by moving ancestry between two populations at a time."""
    for _ in range(100):
        moved = 0.0
        for k in range(len(point)):
            for giver in range(k):
                bend = curvature[k, k] + curvature[giver, giver] - 2 * curvature[k, giver]
                step = (gradient[k] - gradient[giver]) / (abs(bend) + 1e-9)
                step = min(max(step, BOUND - point[k]), point[giver] - BOUND)
                point[k] += step
                point[giver] -= step
                moved += abs(step)
                for j in range(len(point)):
                    gradient[j] -= step * (curvature[k, j] - curvature[giver, j])
        if moved < 1e-8:
            break


@kernel
def _improve_rows(
    copies: Ints, rows: Floats, others: Floats, on_simplex: bool, work: Floats, small: Floats
) -> float:
    """A Newton step for each of `rows`, halved until it is no worse. Returns their log likelihood.

    `copies` is (R, L), `rows` (R, K) and `others` (K, L). `work` (3, L) and `small` (K + 2, K) are scratch.
    """
    gradient, trial, curvature = small[0], small[1], small[2:]
    total = 0.0
    for row in range(len(rows)):
        own = rows[row]
        best = _log_likelihood(copies[row], own, others, work[0])
        _differentiate(copies[row], others, work, gradient, curvature)
        for k in range(len(own)):
            trial[k] = own[k]
        if on_simplex:
            _maximise_on_simplex(trial, gradient, curvature)
        else:
            _maximise_in_box(trial, gradient, curvature)
        for _ in range(8):
            value = _log_likelihood(copies[row], trial, others, work[0])
            if value >= best - 1e-10:
                best = value
                for k in range(len(own)):
                    own[k] = trial[k]
                break
            for k in range(len(own)):
                trial[k] = (trial[k] + own[k]) / 2
        total += best
    return total


def _improve(copies: Ints, rows: Floats, others: Floats, on_simplex: bool) -> tuple[Floats, float]:
    rows, others = rows.copy(), _padded(others.T, 0.5)
    populations, length = others.shape

    def improve(block: slice) -> float:
        scratch = np.empty((3, length)), np.empty((populations + 2, populations))
        return _improve_rows(copies[block], rows[block], others, on_simplex, *scratch)

    return rows, sum(parallel.each(improve, parallel.blocks(len(rows), max(1, _CELLS_PER_BLOCK // length))))


def _sweep(calls: Calls, proportions: Floats, frequencies: Floats) -> Fit:
    frequencies, _ = _improve(calls.by_snp, frequencies, proportions, on_simplex=False)
    proportions, log_likelihood = _improve(calls.by_sample, proportions, frequencies, on_simplex=True)
    return Fit(proportions, frequencies, log_likelihood)


def _extrapolate(start: Fit, first: Fit, second: Fit, longest: float) -> tuple[Floats, Floats, float]:
    """SQUAREM's point beyond two sweeps, moved back within the bounds, and the length of its step."""
    points = [np.concatenate([fit.proportions, fit.frequencies]) for fit in (start, first, second)]
    change, bend = points[1] - points[0], points[2] - 2 * points[1] + points[0]
    step = float(np.clip(np.sqrt((change**2).sum() / max((bend**2).sum(), 1e-300)), 1, longest))
    point = np.clip(points[0] + 2 * step * change + step**2 * bend, BOUND, 1 - BOUND)
    proportions, frequencies = np.split(point, [len(start.proportions)])
    spare = proportions - BOUND + 1e-300
    return BOUND + spare * (1 - BOUND * spare.shape[1]) / spare.sum(axis=1, keepdims=True), frequencies, step


def maximise(calls: Calls, proportions: Floats, frequencies: Floats, tolerance: float) -> Fit:
    """Climb from this start until a cycle gains less than `tolerance` in log likelihood."""
    fit, longest = _sweep(calls, proportions, frequencies), 4.0
    for _ in range(_MOST_CYCLES):
        first = _sweep(calls, fit.proportions, fit.frequencies)
        best = _sweep(calls, first.proportions, first.frequencies)
        proportions, frequencies, step = _extrapolate(fit, first, best, longest)
        leap = _sweep(calls, proportions, frequencies)
        if leap.log_likelihood < best.log_likelihood:
            longest = max(step / 2, 2)
        else:
            best, longest = leap, max(longest, 2 * step)
        gain, fit = best.log_likelihood - fit.log_likelihood, best
        if gain < tolerance:
            return Fit(fit.proportions, fit.frequencies, fit.log_likelihood, converged=True)
    return fit


def deviance(calls: Calls, fit: Fit) -> float:
    """The sum of squared binomial deviance residuals of `calls`."""
    frequencies = _padded(fit.frequencies.T, 0.5)
    chances = np.empty(frequencies.shape[1])
    log_likelihood = sum(
        _log_likelihood(copies, own, frequencies, chances)
        for copies, own in zip(calls.by_sample, fit.proportions, strict=True)
    )
    saturated = np.count_nonzero(calls.by_sample == 1) * np.log(0.25)
    return float(2 * (saturated - log_likelihood))
