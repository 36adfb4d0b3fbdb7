"""Turns a method's candidates into calls whose error is controlled: stepwise selection in the mixed model."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from gwastool.core import parallel, ranking
from gwastool.core.arrays import Floats, Ints
from gwastool.core.mixed.fit import Contenders, Fit, embedded_snps
from gwastool.core.mixed.shortlist import rough_scan
from gwastool.core.mixed.thresholds import permutation_threshold
from gwastool.core.significance import minus_log10_p, p_value
from gwastool.methods.credible import credible_set
from gwastool.methods.effects import joint_effects
from gwastool.methods.findings import Calls, CredibleSet, Tests
from gwastool.methods.genome import Window
from gwastool.methods.trait import Trait

SAMPLES_A_CALL = 5
_SHORTLIST = 128
_SPARSE_KURTOSIS = 4
_BELOW_TIES = 1 - 1e-6
_CALLS_A_REML = 10
_CALLS_ROTATED_TOGETHER = 16
_KEPT_BYTES = 1 << 28


class _Pool(Contenders):
    def __init__(self, trait: Trait, snps: Ints) -> None:
        """`snps` is ascending, so that ties go to the earlier SNP."""
        super().__init__(embedded_snps(trait.design.panel, snps, trait.design.covariance))
        self.snps = snps


class Step:
    """The model with the calls so far, and the threshold t that goes with it."""

    def __init__(self, trait: Trait, fit: Fit, alpha: float) -> None:
        self._trait, self.fit, self.alpha = trait, fit, alpha

    @cached_property
    def rough(self) -> tuple[Floats, Floats]:
        return rough_scan(self._trait.design.panel, self.fit)

    @cached_property
    def _unmixed(self) -> Fit:
        return Fit.at(self.fit.covariance, self.fit.fixed, self.fit.trait, ratio=0)

    @cached_property
    def _sparse(self) -> bool:
        """Whether a few lines hold most of a tied trait's residual, as the exceptions to a major gene do."""
        if not self._trait.tied:
            return False
        squares = np.square(self.fit.covariance.restore(self._unmixed.residual))
        return bool(np.mean(squares**2) > _SPARSE_KURTOSIS * np.mean(squares) ** 2)

    @cached_property
    def threshold(self) -> float:
        """A call changes a tied trait's residuals, so its permutations are drawn again at each step."""
        design = self._trait.design
        nulls = [(self.fit, self.rough[1])] if self._trait.tied else []
        # Some rare SNP matches those few lines by chance, which decorrelating would hide by smearing them.
        if self._sparse and self.fit.heritability > 0.01:
            nulls.append((self._unmixed, rough_scan(design.panel, self._unmixed)[1]))
        permuted = [permutation_threshold(design.panel, *null, self.alpha, design.seed) for null in nulls]
        return min([design.gaussian_threshold(self.alpha), *permuted])

    def limit(self, number: int) -> float:
        """Call k must beat k t. With sparse residuals, P values are so lumpy that it must beat t itself."""
        return self.threshold * (_BELOW_TIES if self._sparse else number)

    def passes(self, p: float, number: int) -> bool:
        # What fails the Gaussian threshold needs no permutations.
        return p < number * self._trait.design.gaussian_threshold(self.alpha) and p < self.limit(number)


class _Selection:
    def __init__(self, trait: Trait) -> None:
        self._trait, self.fit = trait, trait.tested_null
        self.snps: list[int] = []
        self._limits: list[float] = []  # for the first call, the second, ...
        self._first_call = len(self.fit.fixed)
        self._since_reml = 0  # calls added since the variance ratio was fitted
        self._shortlist = _Pool(trait, np.empty(0, np.int64))
        self._neighbourhoods: dict[int, tuple[Window, Floats]] = {}

    def _refit(self, fixed: Floats) -> None:
        self.fit = Fit.by_reml(self.fit.covariance, fixed, self.fit.trait, near=self.fit.ratio)
        self._since_reml = 0

    def _pools(self, step: Step, candidates: _Pool) -> Iterator[_Pool]:
        yield candidates
        yield self._shortlist
        if not self._since_reml:
            self._shortlist = _Pool(self._trait, ranking.top(step.rough[0], _SHORTLIST + 2 * len(self.snps)))
            yield self._shortlist

    def _add_next(self, step: Step, candidates: _Pool) -> bool:
        """The best candidate if it passes, or else the genome's best SNP if that does."""
        number = len(self.snps) + 1
        for pool in self._pools(step, candidates):
            if len(pool.snps):
                shares = pool.shares(self.fit)
                best = ranking.best(shares)
                if shares[best] > 0 and step.passes(p_value(shares[best], self.fit.freedom), number):
                    self.snps.append(int(pool.snps[best]))
                    self._limits.append(step.limit(number))
                    self.fit = self.fit.adding(pool.embedded[best])
                    self._since_reml += 1
                    return True
        return False

    def grow(self, step: Step, candidates: _Pool, limit: int) -> None:
        # Once the calls explain the trait exactly, only rounding error is left to test.
        exact_fit = 1e-9 * self.fit.squares
        while len(self.snps) < limit and self.fit.squares > exact_fit:
            added = self._add_next(step, candidates)
            if not added and not self._since_reml:
                return
            # Among dozens of calls, one more hardly moves the ratio. No step fails on an old one.
            if not added or self._since_reml >= len(self.snps) // _CALLS_A_REML:
                self._refit(self.fit.fixed)
            step = Step(self._trait, self.fit, step.alpha)
        if self._since_reml:
            self._refit(self.fit.fixed)

    def _neighbourhoods_of_calls(self) -> Iterator[tuple[Window, Floats]]:
        """Each call's neighbours, embedded. Many go together, as a rotation reads all the eigenvectors."""
        design, known, leads = self._trait.design, self._neighbourhoods, list(self.snps)
        for block in parallel.blocks(len(leads), _CALLS_ROTATED_TOGETHER):
            if new := {
                snp: design.genome.window(snp).neighbours() for snp in leads[block] if snp not in known
            }:
                members = [window.snps for window in new.values()]
                embedded = embedded_snps(design.panel, np.concatenate(members), design.covariance)
                parts = np.split(embedded, np.cumsum(list(map(len, members)))[:-1])
                known.update(zip(new, zip(new.values(), parts, strict=True), strict=True))
            yield from [known[snp] for snp in leads[block]]
            if sum(rows.nbytes for _, rows in known.values()) > _KEPT_BYTES:
                for snp in new:
                    del known[snp]

    def _shares_instead_of(self, index: int, embedded: Floats) -> Floats:
        return self.fit.leaving_out(self._first_call + index).shares(embedded)

    def move_to_best_neighbours(self) -> None:
        before = list(self.snps)
        for index, (window, embedded) in enumerate(self._neighbourhoods_of_calls()):
            shares = self._shares_instead_of(index, embedded)
            best = ranking.best(shares)
            if shares[best] > 0 and window.snps[best] != self.snps[index]:
                self.snps[index], fixed = int(window.snps[best]), self.fit.fixed.copy()
                fixed[self._first_call + index] = embedded[best]
                self.fit = Fit.at(self.fit.covariance, fixed, self.fit.trait, self.fit.ratio)
        if self.snps != before:
            self._refit(self.fit.fixed)

    def shares(self) -> Floats:
        """Of each call, given the others."""
        return self.fit.fixed_shares()[self._first_call :]

    def drop_failing(self) -> None:
        while count := len(self.snps):
            shares = self.shares()
            weakest = int(np.argmin(shares))
            if p_value(shares[weakest], self.fit.freedom + 1) < self._limits[count - 1]:
                return
            del self.snps[weakest]
            self._refit(np.delete(self.fit.fixed, self._first_call + weakest, axis=0))

    def credible_sets(self) -> list[CredibleSet]:
        return [
            credible_set(
                self.snps[index], window, self._shares_instead_of(index, embedded), self.fit.freedom + 1
            )
            for index, (window, embedded) in enumerate(self._neighbourhoods_of_calls())
        ]


def call_qtns(trait: Trait, candidates: Ints, alpha: float) -> Calls:
    selection, first = _Selection(trait), Step(trait, trait.tested_null, alpha)
    limit = min(trait.design.panel.n // SAMPLES_A_CALL, first.fit.freedom - 2)
    selection.grow(first, _Pool(trait, candidates), limit)
    at_limit = len(selection.snps) == limit
    selection.move_to_best_neighbours()
    selection.drop_failing()
    snps = np.array(selection.snps, np.int64)
    significance = minus_log10_p(selection.shares(), selection.fit.freedom + 1)
    tests = Tests(snps, *joint_effects(trait, snps), significance)
    return Calls(tests, selection.credible_sets(), first.threshold, at_limit)
