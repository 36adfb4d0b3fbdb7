"""Least angle regression (Efron et al. 2004) over a whole genome of whitened SNPs.

The path runs on a working set of SNPs. One pass over the packed genotypes then checks 32 steps at once,
and the path is redone from the first step that another SNP came close to entering.
"""

from dataclasses import dataclass

import numpy as np

from gwastool.core import ranking
from gwastool.core.arrays import Floats, Ints
from gwastool.core.compiling.jit import kernel
from gwastool.core.covariance.kinship import evenly_spaced
from gwastool.core.genotypes.interface import VECTORS_A_PASS, Panel
from gwastool.core.mixed.fit import Fit, embedded_snps
from gwastool.core.mixed.shortlist import rough_scan, whitened_squares
from gwastool.core.regression.least_squares import without

_CLOSE = 0.99**2  # some twenty times the rounding error of the check
_CALIBRATION_SNPS = 2048
_FEW_SNPS = 300  # are quicker to embed than to fill tables for


@kernel
def _advance(
    columns: Floats,
    start: int,
    stop: int,
    residuals: Floats,
    directions: Floats,
    basis: Floats,
    levels: Floats,
    entered: Ints,
) -> int:
    """Extend the path from knot `start`, and return the last knot reached.

    `columns` is (SNPs, n), of unit length. `residuals`, `directions` and `basis` are (steps + 1, n), and
    `levels` and `entered` have an entry a step. At knot k, k SNPs are in, each with correlation `levels[k]`;
    `directions[k]` lowers them all at rate 1, and `basis[:k]` spans them.
    """
    count, n = columns.shape
    correlations, spent = np.dot(columns, residuals[start]), np.zeros(count, np.bool_)
    distances = np.empty(count)
    for knot in range(start, stop):
        level, rates = levels[knot], np.dot(columns, directions[knot])
        for j in range(count):
            up = max(level - correlations[j], 0.0) / (1 - rates[j]) if rates[j] < 1 - 1e-8 else np.inf
            down = max(level + correlations[j], 0.0) / (1 + rates[j]) if rates[j] > 1e-8 - 1 else np.inf
            distances[j] = np.inf if spent[j] else min(up, down)
        while True:
            distance = np.inf
            for j in range(count):
                distance = min(distance, distances[j])
            if distance > level * (1 - 1e-7):
                return knot
            new = 0
            while distances[new] > distance + 1e-10 * level:
                new += 1
            spent[new], distances[new] = True, np.inf
            rest = columns[new].copy()
            for _ in range(2 if knot else 0):
                explained = np.dot(np.dot(basis[:knot], rest), basis[:knot])
                for i in range(n):
                    rest[i] -= explained[i]
            length = np.sqrt(np.dot(rest, rest))
            if length > 1e-6:
                break
        for j in range(count):
            correlations[j] -= distance * rates[j]
        turn = ((1.0 if correlations[new] > 0 else -1.0) - rates[new]) / length
        for i in range(n):
            basis[knot, i] = rest[i] / length
            residuals[knot + 1, i] = residuals[knot, i] - distance * directions[knot, i]
            directions[knot + 1, i] = directions[knot, i] + turn * basis[knot, i]
        levels[knot + 1], entered[knot] = level - distance, new
    return stop


@dataclass(frozen=True)
class LarsPath:
    snps: Ints  # in order of entry
    correlations: Floats  # with the residual, on entry


class _WorkingSet:
    def __init__(self, panel: Panel, fit: Fit) -> None:
        self._panel, self._fit = panel, fit
        self.snps: Ints = np.empty(0, np.int64)
        self.columns: Floats = np.empty((0, panel.n))

    def become(self, snps: Ints) -> None:
        """`snps` is ascending, so that ties go to the earlier SNP."""
        known = np.isin(snps, self.snps, assume_unique=True)
        columns = np.empty((len(snps), self._panel.n))
        columns[known] = self.columns[np.searchsorted(self.snps, snps[known])]
        columns[~known] = self._fit.unit_whiten(
            embedded_snps(self._panel, snps[~known], self._fit.covariance)
        )
        self.snps, self.columns = snps, columns


class _Lengths:
    """Squared whitened lengths. Measuring one costs n / 32 passes, so most SNPs keep a floor under theirs."""

    def __init__(self, panel: Panel, fit: Fit, rough: Floats) -> None:
        self._panel, self._fit = panel, fit
        self._measured = np.zeros(panel.m, bool)
        self.squares = rough.copy()
        sample = evenly_spaced(panel.m, _CALIBRATION_SNPS)
        self._measure(sample)
        # Half as wide again as the worst error in the sample.
        worst = min(float((self.squares[sample] / rough[sample]).min()), 0.9)
        self._floor = worst**1.5

    def _measure(self, snps: Ints) -> None:
        if len(snps) < _FEW_SNPS:
            embedded = embedded_snps(self._panel, snps, self._fit.covariance)
            whitened = without(self._fit.whiten(embedded), self._fit.basis)
            self.squares[snps] = np.maximum(np.square(whitened).sum(axis=1), 1e-3 * self.squares[snps])
        else:
            self.squares[snps] = whitened_squares(self._panel.take(snps), self._fit)
        self._measured[snps] = True

    def closeness(self, peaks: Floats) -> Floats:
        """`peaks` over the squared lengths, measured wherever that could come near 1."""
        self._measure(np.flatnonzero((peaks > _CLOSE * self._floor * self.squares) & ~self._measured))
        return peaks / self.squares


def _first_close(panel: Panel, snps: Ints, probes: Floats, squares: Floats) -> Ints:
    """For each SNP, the first probe that it comes close to; len(probes) if none."""
    first = np.empty(len(snps), np.int64)
    for block in panel.blocks(len(snps)):
        close = np.square(panel.centred(snps[block]) @ probes.T) > _CLOSE * squares[snps[block], None]
        first[block] = np.where(close.any(axis=1), close.argmax(axis=1), len(probes))
    return first


def lars(panel: Panel, fit: Fit, steps: int) -> LarsPath:
    """The first `steps` SNPs to enter for `fit`'s whitened residual. Collinear SNPs are passed over."""
    steps = min(steps, fit.freedom + 1, panel.m)
    residuals, directions, basis = (np.zeros((steps + 1, panel.n)) for _ in range(3))
    levels, entered, snps = np.zeros(steps + 1), np.zeros(steps, np.int64), np.zeros(steps, np.int64)
    residuals[0], levels[0] = fit.residual, 2 * np.sqrt(fit.squares)
    shares, rough_squares = rough_scan(panel, fit)
    lengths, working = _Lengths(panel, fit, rough_squares), _WorkingSet(panel, fit)
    size = int(np.clip(3 * np.sqrt(panel.m), 400, 4000))
    working.become(ranking.near_top(shares, size))
    done, stalled = 0, False
    while done < steps:
        stop = min(done + VECTORS_A_PASS, steps)
        reached = _advance(working.columns, done, stop, residuals, directions, basis, levels, entered)
        if reached == done:
            if stalled:
                break
            # The working set is used up. Only SNPs that predict what its full fit leaves can still enter.
            left = fit.probes(residuals[[done]] - levels[done] * directions[done])
            working.become(ranking.near_top(panel.squared_products(left)[1] / lengths.squares, size))
            stalled = True
            continue
        snps[done:reached], stalled = working.snps[entered[done:reached]], False
        knots = slice(done + 1, reached + 1)
        probes = fit.probes(residuals[knots] / levels[knots, None])
        closeness = lengths.closeness(panel.squared_products(probes)[1])
        suspects = np.setdiff1d(np.flatnonzero(closeness > _CLOSE), working.snps, assume_unique=True)
        first = _first_close(panel, suspects, probes, lengths.squares)
        confirmed = int(first.min(initial=len(probes)))
        done += confirmed
        if done < steps:
            # Without progress the set only grows, so the loop ends.
            kept = [suspects[first == confirmed], *([] if confirmed else [working.snps])]
            working.become(np.unique(np.concatenate([ranking.near_top(closeness, size + done), *kept])))
    return LarsPath(snps[:done], levels[1 : done + 1])
