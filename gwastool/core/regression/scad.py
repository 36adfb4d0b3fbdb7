"""Cross-validated SCAD regression by coordinate descent (Breheny and Huang 2011), on Gram matrices.

For standardised SNPs X it minimises |y - Xb|^2 / 2n + sum p(|b_j|). The slope of p is the penalty up to
|b_j| = penalty, and falls evenly to 0 at GAMMA times that (Fan and Li 2001).
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gwastool.core.arrays import Floats, Ints
from gwastool.core.compiling import simd
from gwastool.core.compiling.jit import inlined, kernel

GAMMA = 3.7
PENALTIES = 100
SMALLEST_PENALTY = 0.05
# The overfitted end of the grid takes most of the time, so the search ends once the error is clearly rising.
_PATIENCE, _CLEAR_RISE = 10, 1.3
_MOST_SWEEPS = 10_000  # for one penalty
_LANES = 16
_MANY_SAMPLES = 1000  # with fewer, a copy is quicker than the routine for symmetric products
_WEAK, _STRONG, _ACTIVE = range(3)


class _Path(NamedTuple):
    """One fit's state. Columns are moved to the front slots as they enter, so that sweeps stay short."""

    gram: Floats  # by slot, like the next three
    gradient: Floats
    beta: Floats
    synced: Floats  # the coefficients that the gradient of the back slots reflects
    column: Ints
    slot: Ints  # by column, like the next
    standing: Ints
    order: Ints  # the active slots in column order, then a 0; its last entry is their number


@inlined
def _subtract_row(path: _Path, slot: int, times: float, start: int, stop: int) -> None:
    row = slot * path.gram.shape[1]
    for at in range(start, stop, _LANES):
        moved = simd.load(path.gradient, at, _LANES) - simd.load(path.gram, row + at, _LANES) * times
        simd.store(path.gradient, at, moved)


@inlined
def _shift(gradient: float, beta: float, penalty: float, slope: Any) -> Any:
    """How far SCAD's threshold rule moves one coefficient. Sweeps repeat, so the branches predict well."""
    unpenalised = gradient + beta
    size = abs(unpenalised)
    if size <= penalty:
        return -beta
    if size <= penalty + penalty:
        return gradient - penalty if unpenalised > 0 else gradient + penalty
    edge = penalty + (penalty + penalty) * slope
    if size * slope >= edge:
        return gradient
    rest = beta * slope - edge if unpenalised > 0 else beta * slope + edge
    return gradient + gradient * slope + rest


@inlined
def _sweep(path: _Path, size: int, penalty: float, slope: Any, stop: int) -> Any:
    """Minimise over each active coefficient in turn, and return the largest move."""
    largest = penalty - penalty
    slot = np.uint64(path.order[0])
    gradient = path.gradient[slot]
    for index in range(1, size + 1):
        following = np.uint64(path.order[np.uint64(index)])
        shift = _shift(gradient, path.beta[slot], penalty, slope)
        # Read before the row is subtracted, so that the next coefficient need not wait for memory.
        gradient = path.gradient[following]
        if shift != 0:
            gradient -= path.gram[slot, following] * shift
            path.beta[slot] += shift
            _subtract_row(path, int(np.int64(slot)), shift, 0, stop)
            largest = max(largest, abs(shift))
        slot = following
    return largest


@inlined
def _move_to(path: _Path, column: int, slot: int) -> None:
    old, other, gram = path.slot[column], path.column[slot], path.gram
    for k in range(len(gram)):
        gram[old, k], gram[slot, k] = gram[slot, k], gram[old, k]
    for k in range(len(gram)):
        gram[k, old], gram[k, slot] = gram[k, slot], gram[k, old]
    path.gradient[old], path.gradient[slot] = path.gradient[slot], path.gradient[old]
    path.slot[column], path.slot[other], path.column[slot], path.column[old] = slot, old, column, other


@inlined
def _solve(path: _Path, penalty: float, previous: float, tolerance: float) -> bool:
    """Cycle over the columns that have ever been non-zero; on convergence, admit others in order.

    The loss is not convex, so the order decides the solution. It is ncvreg's: columns that the strong rule
    has ever marked come first, and the rest only when none of those enters. Returns whether it converged.
    """
    count, width = path.gram.shape
    slope = path.gram.dtype.type(1 / (GAMMA - 2))
    cutoff, size, sweeps = penalty + GAMMA * slope * (penalty - previous), path.order[-1], 0
    for slot in range(size, count):
        if abs(path.gradient[slot]) > cutoff:
            path.standing[path.column[slot]] = _STRONG
    while True:
        front = -(-size // _LANES) * _LANES
        while _sweep(path, size, penalty, slope, front) >= tolerance and sweeps < _MOST_SWEEPS:
            sweeps += 1
        for slot in range(size):
            _subtract_row(path, slot, path.beta[slot] - path.synced[slot], front, width)
            path.synced[slot] = path.beta[slot]
        for tried in range(_STRONG, _WEAK - 1, -1):
            for column in range(count if size == path.order[-1] else 0):
                if abs(path.gradient[path.slot[column]]) > penalty and path.standing[column] == tried:
                    _move_to(path, column, size)
                    path.beta[size] = _shift(path.gradient[size], path.beta[size], penalty, slope)
                    _subtract_row(path, size, path.beta[size], 0, width)
                    path.synced[size], path.standing[column] = path.beta[size], _ACTIVE
                    size += 1
        if size == path.order[-1]:
            return sweeps < _MOST_SWEEPS
        size = 0
        for column in range(count):
            if path.standing[column] == _ACTIVE:
                path.order[size] = path.slot[column]
                size += 1
        path.order[size], path.order[-1] = 0, size


@kernel
def _descend(
    grams: Floats,
    reals: Floats,
    ints: Ints,
    held: Floats,
    bounds: Ints,
    penalties: Floats,
    tolerances: Floats,
    patience: int,
    errors: Floats,
    coefficients: Floats,
) -> tuple[int, bool]:
    """Take every fold down the grid together. Returns the steps taken, and whether all fits converged.

    There are F fits of k SNPs, padded to a width w; the last fit holds out nothing. `grams` is (F, k, w).
    `reals` (F, 3, w) and `ints` (F, 4, k + 2) hold the other fields of each `_Path`, in order. `held` (k + 1,
    n) is the SNPs and the trait, with each sample scaled as in the fit that leaves it out, and `bounds` (F +
    1,) says where each fold's samples start. `tolerances` is (F,). For each of the `penalties`, it fills
    `errors` with the held-out mean square and `coefficients` (penalties, k) with the last fit.
    """
    residuals, best, converged = np.empty(held.shape[1]), 0, True
    for step in range(len(penalties)):
        for fold in range(len(grams)):
            real, whole = reals[fold], ints[fold]
            path = _Path(grams[fold], real[0], real[1], real[2], whole[0], whole[1], whole[2], whole[3])
            last = fold == len(grams) - 1
            # On all the samples, the largest penalty gives the empty fit, whatever the rounding.
            if step or not last:
                converged &= _solve(path, penalties[step], penalties[max(step - 1, 0)], tolerances[fold])
            own = range(np.uint64(bounds[fold]), np.uint64(bounds[fold + 1]))
            for sample in own:
                residuals[sample] = held[-1, sample]
            for slot in range(path.order[-1]):
                beta, genotypes = path.beta[slot], held[path.column[slot]]
                for sample in own:
                    residuals[sample] -= beta * genotypes[sample]
                if last:
                    coefficients[step, path.column[slot]] = beta
            for sample in own:
                errors[step] += residuals[sample] ** 2 / held.shape[1]
        best = step if errors[step] < errors[best] else best
        if step - best >= patience and errors[step] > _CLEAR_RISE * errors[best]:
            return step + 1, converged
    return len(penalties), converged


@kernel
def _correlations(
    products: Floats, held_products: Floats, mean: Floats, n: int, scale: Floats, out: Floats
) -> None:
    """Fill (k, width) `out` with the correlations among the n samples that remain when some are held out.

    `products` and `held_products` are (k + 1, k + 1), of all samples and of those held out; `mean` (k + 1,)
    is of the others. `scale` (k + 1,) receives 1 over each standard deviation, or 0 for a constant column.
    """
    for j in range(len(scale)):
        variance = (products[j, j] - held_products[j, j]) / n - mean[j] ** 2
        scale[j] = 1 / np.sqrt(variance) if variance > 1e-10 else 0.0
    for j in range(len(out)):
        whole, held, row, share, centre = (
            products[j],
            held_products[j],
            out[j],
            scale[j] / n,
            mean[j] * scale[j],
        )
        for k in range(len(out)):
            row[k] = ((whole[k] - held[k]) * share - mean[k] * centre) * scale[k]
        row[j] = scale[j] > 0


@dataclass(frozen=True)
class ScadFit:
    penalties: Floats
    cv_errors: Floats  # as far as the search went
    path: Floats  # coefficients on the genotypes' scale, from the largest penalty down to the best
    converged: bool  # false if any fit stopped at its cap of sweeps

    @property
    def coefficients(self) -> Floats:
        best: Floats = self.path[-1]
        return best


def cross_validated_scad(
    genotypes: Floats, trait: Floats, folds: Ints, tolerance: float = 1e-4, patience: int = _PATIENCE
) -> ScadFit:
    """SCAD of a trait on (k, n) genotypes, at the penalty of least error over the folds.

    A fit has converged when no coefficient moves by `tolerance` standard deviations; the default is ncvreg's.
    """
    count, n = genotypes.shape
    data = np.vstack([genotypes, trait]).take(np.argsort(folds, kind="stable"), axis=1)
    data -= data.mean(axis=1, keepdims=True)
    products = data @ data.T
    strength = np.abs(products[-1, :-1]) / np.sqrt(n * np.maximum(products.diagonal()[:-1], 1e-300))
    penalties = strength.max() * SMALLEST_PENALTY ** np.linspace(0, 1, PENALTIES)
    bounds = np.cumsum([0, *np.unique(folds, return_counts=True)[1], 0])
    fits, width = len(bounds) - 1, -(-count // _LANES) * _LANES
    dtype: Any = np.float32 if tolerance >= 1e-5 else np.float64
    grams, reals = (
        simd.aligned_zeros((fits, count, width), dtype),
        simd.aligned_zeros((fits, 3, width), dtype),
    )
    ints, tolerances, scale = (
        np.zeros((fits, 4, count + 2), np.int64),
        np.empty(fits, dtype),
        np.empty(count + 1),
    )
    ints[:, :2] = np.arange(count + 2)
    for fold in range(fits):
        held = data[:, bounds[fold] : bounds[fold + 1]]
        kept, held_products = n - held.shape[1], held @ (held.T if n > _MANY_SAMPLES else held.T.copy())
        mean = -held.sum(axis=1) / kept
        _correlations(products, held_products, mean, kept, scale, grams[fold])
        reals[fold, 0, :count] = (((products[-1] - held_products[-1]) / kept - mean * mean[-1]) * scale)[:-1]
        tolerances[fold] = tolerance / (scale[-1] or 1)
        held -= mean[:, None]
        held[:-1] *= scale[:-1, None]
    errors, path = np.zeros(PENALTIES), np.zeros((PENALTIES, count))
    steps, converged = _descend(
        grams, reals, ints, data, bounds, penalties.astype(dtype), tolerances, patience, errors, path
    )
    return ScadFit(penalties, errors[:steps], path[: np.argmin(errors[:steps]) + 1] * scale[:-1], converged)
