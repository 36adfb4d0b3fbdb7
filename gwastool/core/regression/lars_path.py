"""The path of least angle regression among given columns, from their products with each other.

At knot k, k columns are in, each with the correlation `levels[k]`. Orthonormalised in their order of entry,
they are the path's axes. Once column j is in, a fall of 1 in the level adds `turns[j]` of axis j to the fit.
"""

import numpy as np
from scipy import linalg

from gwastool.core.arrays import Floats, Ints
from gwastool.core.compiling.jit import inlined, kernel
from gwastool.core.wide import inner, mixed

_BATCH = 32


@inlined
def _nearest(columns: Floats, distances: Floats, first: int, batch: Ints) -> Floats:
    """Fill `batch` with `first` and the next likeliest columns, and return their products with all."""
    left, rows = distances.copy(), np.empty((len(batch), columns.shape[1]), columns.dtype)
    for place in range(len(batch)):
        batch[place], left[first] = first, np.inf
        for i in range(columns.shape[1]):
            rows[place, i] = columns[first, i]
        for j in range(len(left)):
            first = j if left[j] < left[first] else first
    products: Floats = np.dot(rows, columns.T)
    return products


@kernel
def _advance(
    columns: Floats,
    correlations: Floats,
    coordinates: Floats,
    start: int,
    rounding: float,
    turns: Floats,
    levels: Floats,
    entered: Ints,
) -> int:
    """Extend the path from knot `start`, and return the last knot reached.

    `columns` is (w, n), of unit length, and `correlations` (w,) are theirs at `start`. `coordinates` (knots
    wanted, w) has the columns on the axes so far. `turns`, `levels` and `entered` have an entry a step.
    """
    count = len(columns)
    rates, distances, spent = np.zeros(count), np.empty(count), np.zeros(count, np.bool_)
    batch, products = np.full(_BATCH, -1), np.empty((_BATCH, count), columns.dtype)
    for axis in range(start):
        for j in range(count):
            rates[j] += turns[axis] * coordinates[axis, j]
    for knot in range(start, len(coordinates)):
        level, most = levels[knot], 1 - 10 * rounding
        for j in range(count):
            up = max(level - correlations[j], 0.0) / (1 - rates[j]) if rates[j] < most else np.inf
            down = max(level + correlations[j], 0.0) / (1 + rates[j]) if rates[j] > -most else np.inf
            distances[j] = np.inf if spent[j] else min(up, down)
        while True:
            distance = np.inf
            for j in range(count):
                distance = min(distance, distances[j])
            if distance > level * (1 - 100 * rounding):
                return knot
            new = 0
            while distances[new] > distance + rounding / 10 * level:
                new += 1
            spent[new], distances[new], own, left = True, np.inf, np.empty(knot), 1.0
            for axis in range(knot):
                own[axis] = coordinates[axis, new]
                left -= own[axis] ** 2
            if left > 10 * rounding:
                break
        place = 0
        while place < _BATCH and batch[place] != new:
            place += 1
        if place == _BATCH:
            products, place = _nearest(columns, distances, new, batch), 0
        explained, length = np.dot(own, coordinates[:knot]) if knot else np.zeros(count), np.sqrt(left)
        turn = ((1.0 if correlations[new] > distance * rates[new] else -1.0) - rates[new]) / length
        for j in range(count):
            coordinates[knot, j] = (products[place, j] - explained[j]) / length
            correlations[j] -= distance * rates[j]
            rates[j] += turn * coordinates[knot, j]
        turns[knot], levels[knot + 1], entered[knot] = turn, level - distance, new
    return len(coordinates)


class Path:
    def __init__(self, response: Floats, steps: int) -> None:
        """It works in the precision of the (n,) `response`."""
        self._response, self._held = response, np.empty((steps, len(response)), response.dtype)
        self._root, self._turns, self.levels = np.zeros((steps, steps)), np.zeros(steps), np.zeros(steps + 1)
        self.levels[0] = 2 * np.linalg.norm(response)

    def _fitted(self, count: int, levels: Floats) -> Floats:
        """(levels, count): the fit on the first axes, at each of these levels."""
        fitted: Floats = self._turns[:count] * (self.levels[1 : count + 1] - levels[:, None]).clip(min=0)
        return fitted

    def _solve(self, rows: Floats, transposed: bool) -> Floats:
        root = self._root[: len(rows), : len(rows)]
        return linalg.solve_triangular(root, rows, "T" if transposed else "N", True, check_finite=False)

    def advance(self, columns: Floats, start: int, stop: int) -> Ints:
        """Redo the path from one knot towards another, among (w, n) columns. Returns those that entered."""
        coordinates, entered = np.empty((stop, len(columns))), np.zeros(stop, np.int64)
        coordinates[:start] = self._solve(inner(self._held[:start], columns), False) if start else 0
        correlations = (
            columns @ self._response - self._fitted(start, self.levels[[start]])[0] @ coordinates[:start]
        )
        rounding = 1e-9 if columns.dtype == np.float64 else 1e-5
        reached = _advance(
            columns, correlations, coordinates, start, rounding, self._turns, self.levels, entered
        )
        new = entered[start:reached]
        self._held[start:reached] = columns[new]
        self._root[start:reached, :reached] = np.tril(coordinates[:reached, new].T, start)
        return new

    def _residuals(self, count: int, levels: Floats) -> Floats:
        effects = self._solve(self._fitted(count, levels).T, True).T if count else np.empty((len(levels), 0))
        return self._response - mixed(effects.astype(self._held.dtype), self._held[:count])

    def left_by(self, knot: int) -> Floats:
        """(1, n) the residual of least squares on the columns that are in at this knot."""
        return self._residuals(knot, np.zeros(1))

    def relative_residuals(self, knots: Ints) -> Floats:
        """At ascending knots, each over its level."""
        residuals = self._residuals(knots[-1], self.levels[knots])
        residuals /= self.levels[knots, None].astype(residuals.dtype)
        return residuals

    def corners(self, first: int, last: int, bend: float, most: int) -> Ints:
        """Up to `most` knots from `first`, between which the fit strays by `bend` times the level at most."""
        levels, squares, knots = self.levels, np.square(self._turns), [first]
        while knots[-1] < last and len(knots) < most:
            start = knots[-1]
            ends = levels[start + 1 : last + 1]
            # Each axis that enters on the way strays furthest where it enters.
            before, weights = levels[start] - ends, squares[start:last]
            moments = [np.cumsum(weights * before**power) for power in (2, 3, 4)]
            strays = before**2 * moments[0] - 2 * before * moments[1] + moments[2]
            too_far = strays[1:] > np.square(bend * ends * before)[1:]
            knots.append(start + 1 + int(np.append(too_far, True).argmax()))
        return np.array(knots)
