"""The single-marker mixed-model scan: EMMAX (Kang et al. 2010), or GEMMA's test (Zhou and Stephens 2012)."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gwastool.core import parallel, ranking
from gwastool.core.arrays import Floats, Ints
from gwastool.core.covariance.interface import Covariance, Lengths
from gwastool.core.covariance.kinship import KINSHIP_SNPS
from gwastool.core.genotypes.interface import Panel
from gwastool.core.mixed.fit import LOG_RATIO_BOUND, Fit
from gwastool.core.mixed.pairs import Pairs
from gwastool.core.regression.least_squares import without

_GRID = np.linspace(-LOG_RATIO_BOUND, LOG_RATIO_BOUND, 47)
_NEAR_THE_NULL = np.arange(-2.4, 1.3, 0.3)  # a posed covariance is accurate no further from its ratio
_REACH = 5  # grid points on each side of the best that the interpolation uses
_OFFSETS = np.arange(-_REACH, _REACH + 1)
_TO_POLYNOMIAL = np.linalg.inv(np.vander(_OFFSETS.astype(float), increasing=True)).T
_COLLINEAR = 1e-5
# Each SNP that is solved for takes several products with the whole genome.
_SOLVED_GENOTYPES, _LEAST_SOLVED = 10**11, 64
_WORTH_SOLVING = 1  # a chi-square
# Above so many multiplications, lengths come from `Panel.products`, in blocks that repay its tables.
_LONG_SCAN, _QUICK_BLOCK = 5 * 10**10, 2800
_WORTH_RETESTING = 10  # a chi-square


@dataclass(frozen=True)
class Scan:
    """NaN marks a SNP that the covariates explain."""

    effects: Floats
    errors: Floats
    freedom: int
    pairs: Floats | None = None  # (3, m) in a genotypic scan: dominance, its error, and the share of both

    def shares(self) -> Floats:
        if self.pairs is not None:
            return self.pairs[2]  # type: ignore[no-any-return]
        squares = np.square(self.effects / self.errors)
        share: Floats = squares / (self.freedom + squares)
        return share


def _at_minimum(deviances: Floats, *curves: Floats) -> list[Floats]:
    """Each (SNPs, grid) curve's value where the deviance is least, by polynomial interpolation."""
    best = deviances.argmin(axis=1)
    centre = np.clip(best, _REACH, deviances.shape[1] - 1 - _REACH)
    window = centre[:, None] + _OFFSETS

    def polynomial(curve: Floats) -> Floats:
        return (np.take_along_axis(curve, window, axis=1) @ _TO_POLYNOMIAL).T

    value, derive = np.polynomial.polynomial.polyval, np.polynomial.polynomial.polyder
    slope = derive(polynomial(deviances))
    bend, at = derive(slope), (best - centre).astype(float)
    low, high = np.maximum(at - 1, -_REACH), np.minimum(at + 1, _REACH)
    for _ in range(4):
        at = np.clip(at - value(at, slope, False) / np.maximum(value(at, bend, False), 1e-9), low, high)
    return [value(at, polynomial(curve), False) for curve in curves]


class _Tester:
    """One trait's model at one variance ratio, or on a grid of them, as matrices for rows over samples."""

    def __init__(self, null: Fit, exact: bool, m: int) -> None:
        grid = _GRID if null.covariance.exact else np.log(null.ratio) + _NEAR_THE_NULL
        fits = [Fit.at(null.covariance, null.fixed, null.trait, g) for g in np.exp(grid)] if exact else [null]
        self.ratios = tuple(fit.ratio for fit in fits)
        rows = np.array([fit.probe_rows for fit in fits], np.float32)
        self.null, self.probes = (
            null,
            null.covariance.restore(rows.swapaxes(0, 1).reshape(-1, len(null.trait))),
        )
        self.squares = np.array([fit.squares for fit in fits])
        self.determinants = np.array(
            [fit.whiten.log_determinant - 2 * np.log(fit.inverse_root.diagonal()).sum() for fit in fits]
        )
        self.scan = Scan(np.empty(m), np.empty(m), null.freedom)
        self.mostly_explained = np.zeros(m, bool)  # by the fixed effects

    def test(self, block: Ints | slice, rows: Floats, whole: Floats) -> None:
        """`whole` is each SNP's whitened squared length at each of the ratios."""
        products = (rows @ self.probes.T).reshape(len(rows), -1, len(self.squares))
        whole = whole.astype(float)
        lengths = whole - np.einsum("ijk,ijk->ik", products[:, 1:], products[:, 1:])
        testable = (lengths > _COLLINEAR * whole).any(axis=1)
        self.mostly_explained[block] = 2 * lengths[:, 0] < whole[:, 0]
        lengths = np.maximum(lengths, _COLLINEAR * whole + 1e-30)
        effects = products[:, 0] / lengths
        log_left = np.log(np.maximum(self.squares - effects * products[:, 0], 1e-7 * self.squares))
        log_lengths = np.log(lengths)
        if len(self.squares) > 1:
            deviances = self.determinants + log_lengths + self.scan.freedom * log_left
            effect, log_variance = _at_minimum(deviances, effects, log_left - log_lengths)
        else:
            effect, log_variance = effects[:, 0], (log_left - log_lengths)[:, 0]
        self.scan.effects[block] = np.where(testable, effect, np.nan)
        self.scan.errors[block] = np.where(
            testable, np.sqrt(np.exp(log_variance) / self.scan.freedom), np.nan
        )


class _PairTester(_Tester):
    def __init__(self, null: Fit, exact: bool, m: int) -> None:
        super().__init__(null, exact, m)
        self._pairs = np.empty((3, m))
        self.scan = replace(self.scan, pairs=self._pairs)

    def test(self, block: Ints | slice, rows: Floats, whole: Floats) -> None:
        """The rows are the SNPs' genotypes, then their heterozygosity, then the sums of the two."""
        count = len(rows) // 3
        x, h = (rows[: 2 * count] @ self.probes.T).reshape(2, count, -1, len(self.squares)).astype(float)
        xx, hh, both = whole.reshape(3, count, -1).astype(float)
        fixed = (
            np.einsum("ijk,ijk->ik", one[:, 1:], other[:, 1:]) for one, other in ((x, x), (x, h), (h, h))
        )
        free = (own - lost for own, lost in zip((xx, (both - xx - hh) / 2, hh), fixed, strict=True))
        pairs = Pairs(next(free), next(free), next(free), x[:, 0], h[:, 0], self.squares, xx)
        (additive, dominant, *variances, shares), precisions = pairs.solve(), pairs.precisions()
        testable, curved = ((own > 0).any(axis=1) for own in precisions)
        freedom, log_left = (
            self.scan.freedom - np.reshape(curved, (-1, 1)),
            np.log(self.squares * (1 - shares)),
        )
        curves = [
            additive,
            dominant,
            *(np.log(own + 1e-30) + log_left for own in variances),
            np.log1p(-shares),
        ]
        logs = sum(np.log(np.where(own > 0, own, 1)) for own in precisions)
        best = (
            _at_minimum(self.determinants - logs + freedom * log_left, *curves)
            if len(self.squares) > 1
            else [curve[:, 0] for curve in curves]
        )
        errors = np.sqrt(np.exp(best[2:4]) / freedom[:, 0])
        self.scan.effects[block], self.scan.errors[block] = np.where(testable, [best[0], errors[0]], np.nan)
        self._pairs[:2, block] = np.where(testable & curved, [best[1], errors[1]], np.nan)
        self._pairs[2, block] = np.where(testable, -np.expm1(best[4]).clip(max=0), np.nan)


class Scanner:
    """Tests every SNP against null models of one covariance, so each SNP is measured once.

    That is in float32, in fixed blocks, and no trait's sums involve another's. With some SNPs'
    `heterozygosity`, the test is of both effects.
    """

    def __init__(
        self,
        panel: Panel,
        covariance: Covariance,
        covariates: Floats,
        heterozygosity: Callable[[Ints], Floats] | None = None,
    ) -> None:
        """`covariates` are orthonormal rows over the samples, with the intercept first."""
        self._panel, self._covariance, self._heterozygosity = panel, covariance, heterozygosity
        self._covariates = covariates[1:].astype(np.float32)

    def _rows(self, snps: Ints) -> tuple[Floats, Lengths]:
        rows, sites = self._panel.centred(snps, np.float32), self._panel.rows[snps]
        if self._heterozygosity:
            second = self._heterozygosity(snps).astype(np.float32)
            rows, sites = np.vstack([rows, second, rows + second]), np.tile(sites, 3)
        # An approximate length would keep its error after the covariates had taken most of the rest.
        if len(self._covariates) and not self._covariance.exact:
            whole, rows = np.einsum("ij,ij->i", rows, rows), without(rows, self._covariates)
            rows[np.einsum("ij,ij->i", rows, rows) < _COLLINEAR * whole] = 0
        return rows, functools.cache(self._covariance.lengths(rows, sites))

    def _quick_rows(self, snps: Ints) -> tuple[Floats, Lengths]:
        """The products' errors mostly cancel in a length, which is right to about 0.01%."""
        embedded = self._panel.take(snps).products(self._covariance.vectors)
        lengths = functools.cache(self._covariance.lengths_of_embedded(embedded))
        return self._panel.centred(snps, np.float32), lengths

    def _retest(self, tester: _Tester) -> None:
        """After `_quick_rows`: the SNPs that may be reported, and those whose lengths are mostly lost."""
        strong = np.square(tester.scan.effects / tester.scan.errors) > _WORTH_RETESTING
        snps = np.flatnonzero(strong | tester.mostly_explained)
        for block in parallel.blocks(len(snps), 1024):
            rows, lengths = self._rows(snps[block])
            tester.test(snps[block], rows, lengths(tester.ratios))

    def _refine(self, tester: _Tester) -> None:
        """Test the best SNPs again with their true lengths, since their P is the most sensitive to those."""
        panel, ratio, shares = self._panel, tester.null.ratio, np.nan_to_num(tester.scan.shares())
        most = max(_SOLVED_GENOTYPES // (panel.n * min(panel.m, KINSHIP_SNPS)), _LEAST_SOLVED)
        best = ranking.top(shares, most // (3 if self._heterozygosity else 1))
        best = best[shares[best] * panel.n > _WORTH_SOLVING]
        for block in parallel.blocks(len(best), _LEAST_SOLVED * 4):
            rows, lengths = self._rows(best[block])
            errors = self._covariance.solved(rows, ratio)[1][:, None] / (lengths((ratio,)) + 1e-30)
            tester.test(best[block], rows, lengths(tester.ratios) * errors)

    def scan(
        self,
        nulls: Sequence[Fit],
        exact: bool,
        also: Callable[[slice, Floats, Lengths], None] | None = None,
        for_effects: Sequence[Fit] = (),
    ) -> list[Scan]:
        """Of the `nulls`, and then of those that give no P. `also` receives each block of SNPs."""
        panel = self._panel
        testers = [
            (_PairTester if self._heterozygosity else _Tester)(null, exact, panel.m)
            for null in (*nulls, *for_effects)
        ]

        is_long = panel.m * panel.n**2 > _LONG_SCAN
        quick = is_long and self._covariance.exact and not (exact or also or self._heterozygosity)

        def test(block: slice) -> None:
            rows, lengths = (self._quick_rows if quick else self._rows)(np.arange(block.start, block.stop))
            for tester in testers:
                tester.test(block, rows, lengths(tester.ratios))
            if also:
                also(block, rows, lengths)

        size = 2048 if panel.n < 512 else 1024 if self._covariance.exact else 256
        parallel.each(test, parallel.blocks(panel.m, _QUICK_BLOCK if quick else size))
        if quick:
            parallel.each(self._retest, testers)
        elif not self._covariance.exact:
            parallel.each(self._refine, testers[: len(nulls)])
        return [tester.scan for tester in testers]
