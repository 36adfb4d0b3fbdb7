"""Least angle regression (Efron et al. 2004) over a whole genome of whitened SNPs.

The path runs on a working set of SNPs. One pass over the packed genotypes then checks 32 knots, between
which it is nearly straight. It is redone from the first step that another SNP came close to entering.
"""

from dataclasses import dataclass

import numpy as np

from gwastool.core import parallel, ranking
from gwastool.core.arrays import Floats, Ints, evenly_spaced
from gwastool.core.genotypes.interface import VECTORS_A_PASS, Panel
from gwastool.core.mixed.fit import Fit, embedded_snps
from gwastool.core.mixed.shortlist import rough_scan, whitened_squares
from gwastool.core.regression.lars_path import Path
from gwastool.core.regression.least_squares import without

_CLOSE = 0.99  # of the level: some twenty times the rounding error of the check
_BEND = 0.05  # of the level: how far the path may stray from a line between two checked knots
_CALIBRATION_SNPS = 2048
_FEW_SNPS = 300  # are quicker to embed than to fill tables for


@dataclass(frozen=True)
class LarsPath:
    snps: Ints  # in order of entry
    correlations: Floats  # with the residual, on entry


class _WorkingSet:
    def __init__(self, panel: Panel, fit: Fit) -> None:
        self._panel, self._fit = panel, fit
        self.snps: Ints = np.empty(0, np.int64)
        # An approximate covariance leaves no accuracy to lose.
        self.columns: Floats = np.empty((0, panel.n), np.float64 if fit.covariance.exact else np.float32)

    def become(self, snps: Ints) -> None:
        """`snps` is ascending, so that ties go to the earlier SNP."""
        panel, fit, known = self._panel, self._fit, np.isin(snps, self.snps, assume_unique=True)
        columns, new = np.empty((len(snps), panel.n), self.columns.dtype), np.flatnonzero(~known)
        old, sources = np.flatnonzero(known), np.searchsorted(self.snps, snps[known])

        def keep(block: slice) -> None:
            columns[old[block]] = self.columns[sources[block]]

        def embed(block: slice) -> None:
            columns[new[block]] = fit.unit_whiten(embedded_snps(panel, snps[new[block]], fit.covariance))

        parallel.each(keep, panel.blocks(len(old)))
        parallel.each(embed, parallel.blocks(len(new), 128))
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

    def closeness(self, peaks: Floats, near: float) -> Floats:
        """`peaks` over the squared lengths, measured wherever that could pass `near`."""
        self._measure(np.flatnonzero((peaks > near * self._floor * self.squares) & ~self._measured))
        return peaks / self.squares


def _first_close(panel: Panel, snps: Ints, probes: Floats, squares: Floats) -> Ints:
    """For each SNP, the first probe that it comes close to; len(probes) if none."""

    def first(block: slice) -> Ints:
        products = panel.centred(snps[block], probes.dtype) @ probes.T
        close = np.square(products) > _CLOSE**2 * squares[snps[block], None]
        return np.where(close.any(axis=1), close.argmax(axis=1), len(probes))

    return np.concatenate([snps[:0], *parallel.each(first, panel.blocks(len(snps), 1 << 22))])


def lars(panel: Panel, fit: Fit, steps: int) -> LarsPath:
    """The first `steps` SNPs to enter for `fit`'s whitened residual. Collinear SNPs are passed over."""
    steps = min(steps, fit.freedom + 1, panel.m)
    shares, rough_squares = rough_scan(panel, fit)
    lengths, working = _Lengths(panel, fit, rough_squares), _WorkingSet(panel, fit)
    path, snps = Path(fit.residual.astype(working.columns.dtype), steps), np.zeros(steps, np.int64)
    size = int(np.clip(3 * np.sqrt(panel.m), 400, 4000))
    working.become(ranking.near_top(shares, size))
    done, ahead, stalled = 0, 2 * VECTORS_A_PASS, False

    def probes_of(rows: Floats) -> Floats:
        blocks = parallel.blocks(len(rows), 2 * VECTORS_A_PASS)
        return np.vstack(parallel.each(lambda block: fit.probes(rows[block]), blocks), dtype=rows.dtype)

    while done < steps:
        entered = path.advance(working.columns, done, min(done + ahead, steps))
        if not len(entered):
            if stalled:
                break
            # The working set is used up. Only SNPs that predict what its full fit leaves can still enter.
            left = probes_of(path.left_by(done))
            working.become(ranking.near_top(panel.squared_products(left)[1] / lengths.squares, size))
            stalled = True
            continue
        snps[done : done + len(entered)], stalled = working.snps[entered], False
        checked = path.corners(done + 1, done + len(entered), _BEND, VECTORS_A_PASS)
        probes = probes_of(path.relative_residuals(np.arange(done + 1, checked[-1] + 1)))
        near = (_CLOSE - _BEND * (len(checked) < len(probes))) ** 2
        closeness = lengths.closeness(panel.squared_products(probes[checked - done - 1])[1], near)
        suspects = np.setdiff1d(np.flatnonzero(closeness > near), working.snps, assume_unique=True)
        first = _first_close(panel, suspects, probes, lengths.squares)
        confirmed = int(first.min(initial=len(probes)))
        done, ahead = done + confirmed, max(len(probes) + 2 * confirmed, VECTORS_A_PASS)
        if done < steps:
            # Without progress the set only grows, so the loop ends.
            kept = [suspects[first == confirmed], *([] if confirmed else [working.snps])]
            working.become(np.unique(np.concatenate([ranking.near_top(closeness, size + done), *kept])))
    return LarsPath(snps[:done], path.levels[1 : done + 1])
