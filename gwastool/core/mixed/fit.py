"""The linear mixed model y = Fa + u + e, with var(u) = ratio x var(e) x K.

Rows here are embedded in the coordinates of the covariance. The likelihood is the restricted one (Patterson
and Thompson 1971).
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import blas

from gwastool.core import parallel
from gwastool.core.arrays import Floats, Ints
from gwastool.core.covariance.interface import Covariance, Whitening, embedding_blocks
from gwastool.core.genotypes.interface import Panel
from gwastool.core.mixed.pairs import Pairs
from gwastool.core.regression.least_squares import residual_of, without

LOG_RATIO_BOUND = float(np.log(1e5))  # GEMMA's range
_COLLINEAR = 1e-7


def _embedded(of_block: Callable[[slice], Floats], count: int, n: int) -> Floats:
    out = np.empty((count, n))

    def fill(block: slice) -> None:
        out[block] = of_block(block)

    parallel.each(fill, embedding_blocks(count, n))
    return out


def embedded_rows(rows: Floats, sites: Ints, covariance: Covariance) -> Floats:
    return _embedded(lambda block: covariance.embed(rows[block], sites[block]), len(rows), covariance.n)


def embedded_snps(panel: Panel, snps: Ints, covariance: Covariance) -> Floats:
    """Without their sites, so that they agree with their products with `Fit.probes`."""
    return _embedded(lambda block: covariance.embed(panel.centred(snps[block])), len(snps), covariance.n)


def _descend(function: Callable[[float], float], at: float) -> float:
    """Walk downhill in ever smaller steps, ending each walk at the vertex of a parabola."""
    for step in (1.0, 0.2, 0.02):
        while True:
            at = min(max(at, step - LOG_RATIO_BOUND), LOG_RATIO_BOUND - step)
            left, middle, right = function(at - step), function(at), function(at + step)
            if middle <= min(left, right):
                curvature = left - 2 * middle + right
                at += step * (left - right) / (2 * curvature) if curvature > 0 else 0
                break
            at += step if right < left else -step
            if abs(at) > LOG_RATIO_BOUND - 1e-9:
                break
    return at


def reml_ratio(covariance: Covariance, fixed: Floats, trait: Floats, near: float | None = None) -> float:
    """The variance ratio of highest restricted likelihood: over the whole range, or uphill from `near`."""
    terms = covariance.likelihood_terms(np.vstack([fixed, trait]))
    powers = np.append(np.full(len(fixed), 2.0), 2 * (len(trait) - len(fixed)))

    @functools.cache
    def deviance(log_ratio: float) -> float:
        products, log_determinant = terms(np.exp(log_ratio))
        products[-1, -1] *= 1 + 1e-10  # an exact fit stays positive definite
        return float(log_determinant + np.log(np.linalg.cholesky(products).diagonal()) @ powers)

    # A flat likelihood, as with K = I, says nothing: take no polygenes rather than what rounding prefers.
    if near is None:
        grid = np.linspace(-LOG_RATIO_BOUND, LOG_RATIO_BOUND, 17).tolist()
        start = min(grid, key=lambda at: round(deviance(at) - deviance(grid[0]), 3))
    else:
        start = float(np.log(near))
    found = _descend(deviance, start)
    return float(np.exp(found if deviance(found) < deviance(-LOG_RATIO_BOUND) - 1e-4 else -LOG_RATIO_BOUND))


def _shares(products: Floats, left: Floats, whole: Floats, squares: float) -> Floats:
    """From rows' products with a residual, and their squared lengths after and before the fixed effects."""
    found: Floats = np.square(products) / (np.where(left > _COLLINEAR * whole, left, np.inf) * squares)
    return found.clip(max=1 - 1e-15)


@dataclass(frozen=True)
class Fit:
    """Generalised least squares at one variance ratio. It is a `Model`."""

    covariance: Covariance
    ratio: float
    fixed: Floats
    trait: Floats
    whiten: Whitening
    inverse_root: Floats  # makes the whitened fixed effects orthonormal
    basis: Floats  # the result
    residual: Floats  # whitened
    squares: float  # of the residual

    @classmethod
    def at(cls, covariance: Covariance, fixed: Floats, trait: Floats, ratio: float) -> Self:
        whiten = Whitening(covariance, ratio)
        whitened, response = whiten(fixed), whiten(trait)
        inverse_root = np.linalg.inv(np.linalg.cholesky(whitened @ whitened.T))
        basis = inverse_root @ whitened
        return cls(
            covariance, ratio, fixed, trait, whiten, inverse_root, basis, *residual_of(response, basis)
        )

    @classmethod
    def by_reml(cls, covariance: Covariance, fixed: Floats, trait: Floats, near: float | None = None) -> Self:
        return cls.at(covariance, fixed, trait, reml_ratio(covariance, fixed, trait, near))

    def refitted(self, fixed: Floats) -> Fit:
        return Fit.by_reml(self.covariance, fixed, self.trait, self.ratio)

    def adding(self, embedded: Floats) -> Fit:
        """The fit at the same ratio with one more fixed effect. The old basis is the start of the new one."""
        whitened = self.whiten(embedded)
        explained = self.basis @ whitened
        rest = without(whitened - explained @ self.basis, self.basis)
        length = np.sqrt(rest @ rest)
        inverse_root = np.zeros((len(explained) + 1, len(explained) + 1))
        inverse_root[:-1, :-1] = self.inverse_root
        inverse_root[-1] = np.append(-explained @ self.inverse_root, 1) / length
        fixed, basis = np.vstack([self.fixed, embedded]), np.vstack([self.basis, rest / length])
        left = residual_of(self.whiten(self.trait), basis)
        return Fit(self.covariance, self.ratio, fixed, self.trait, self.whiten, inverse_root, basis, *left)

    def leaving_out(self, index: int) -> Fit:
        """The fit at the same ratio without one fixed effect."""
        return _Reduced(self, index)

    @property
    def freedom(self) -> int:
        return len(self.trait) - len(self.fixed) - 1

    @property
    def heritability(self) -> float:
        return self.ratio / (1 + self.ratio)

    def unit_whiten(self, embedded: Floats) -> Floats:
        """Whitened rows less the fixed effects, at unit length; zero where those explain the row."""
        whitened = self.whiten(embedded)
        explained = whitened @ self.basis.T
        whitened -= explained @ self.basis
        left, lost = (np.einsum("ij,ij->i", part, part) for part in (whitened, explained))
        whitened *= ((left > _COLLINEAR * lost) / np.sqrt(np.maximum(left, 1e-300)))[:, None]
        return whitened

    def shares(self, embedded: Floats) -> Floats:
        return self.contest(embedded)(self)

    def contest(self, embedded: Floats) -> Callable[[Fit], Floats]:
        whitened, removed = self.whiten(embedded), 0
        whole = np.einsum("ij,ij->i", whitened, whitened)
        left = whole.copy()

        def shares(fit: Fit) -> Floats:
            nonlocal left, removed
            left, removed = left - np.square(whitened @ fit.basis[removed:].T).sum(axis=1), len(fit.basis)
            return _shares(whitened @ fit.residual, left, whole, fit.squares)

        return shares

    def pairs(self, genotypes: Floats, heterozygosity: Floats) -> Pairs:
        whole = self.whiten(genotypes)
        x, h = without(whole, self.basis), without(self.whiten(heterozygosity), self.basis)
        xx, xh, hh, scale = (
            np.einsum("ij,ij->i", *pair) for pair in ((x, x), (x, h), (h, h), (whole, whole))
        )
        return Pairs(xx, xh, hh, x @ self.residual, h @ self.residual, self.squares, scale)

    def pair_shares(self, genotypes: Floats, heterozygosity: Floats) -> Floats:
        return self.pairs(genotypes, heterozygosity).solve()[-1]

    @functools.cached_property
    def probe_rows(self) -> Floats:
        """Embedded rows whose products with a SNP are its whitened ones with the residual and the basis."""
        return self.whiten(np.vstack([self.residual, self.basis]))

    def residual_probes(self) -> Floats:
        return self.probes(self.residual[None])

    def probes(self, whitened: Floats) -> Floats:
        """For rows v free of the fixed effects, vectors p over samples with x'p = (whitened x)'v."""
        return self.covariance.restore(self.whiten(whitened))

    @functools.cached_property
    def fitted(self) -> Floats:
        """The trait's coordinates on the basis."""
        return self.basis @ self.whiten(self.trait)

    def effects(self) -> tuple[Floats, Floats]:
        """The fixed effects and their standard errors."""
        estimates = self.fitted @ self.inverse_root
        variances = np.square(self.inverse_root).sum(axis=0) * self.squares / (self.freedom + 1)
        return estimates, np.sqrt(variances)

    def effects_of_adding(self, embedded: Floats) -> tuple[Floats, Floats]:
        """The effect and standard error that each row would have, at this ratio. NaN if it adds nothing."""
        unit = self.unit_whiten(embedded)
        lengths, parts = np.einsum("ij,ij->i", unit, self.whiten(embedded)), unit @ self.residual
        lengths[lengths <= 0] = np.nan
        left = np.maximum(self.squares - parts**2, 1e-15 * self.squares)
        return parts / lengths, np.sqrt(left / self.freedom) / lengths


class _Reduced(Fit):
    """A fit less one fixed effect. `shares` need no basis of its own, which is costly beside many loci."""

    def __init__(self, whole: Fit, index: int) -> None:
        vars(self).update(
            covariance=whole.covariance, ratio=whole.ratio, trait=whole.trait, whiten=whole.whiten
        )
        self._whole, self._index = whole, index
        # On the whole basis, the direction that only this effect spans.
        self._freed = whole.inverse_root[:, index] / np.linalg.norm(whole.inverse_root[:, index])

    def _reflected(self, rows: Floats) -> Floats:
        """So that the freed direction is the last row, which goes."""
        mirror = self._freed.astype(np.float64)
        mirror[-1] += np.copysign(1, mirror[-1])
        mirror *= np.sqrt(2) / np.linalg.norm(mirror)
        doubles = np.asarray(rows, np.float64)
        reflected: Floats = blas.dger(-1, mirror @ doubles, mirror[:-1], a=doubles[:-1].T).T
        return reflected

    @parallel.once
    def fixed(self) -> Floats:
        return np.delete(self._whole.fixed, self._index, axis=0)

    @parallel.once
    def inverse_root(self) -> Floats:
        return np.delete(self._reflected(self._whole.inverse_root), self._index, axis=1)

    @parallel.once
    def basis(self) -> Floats:
        return self._reflected(self._whole.basis)

    @parallel.once
    def residual(self) -> Floats:
        return self._whole.residual + self._regained * (self._freed @ self._whole.basis)

    @property
    def _regained(self) -> float:
        return float(self._freed @ self._whole.fitted)

    @property
    def squares(self) -> float:
        return self._whole.squares + self._regained**2

    @property
    def freedom(self) -> int:
        return self._whole.freedom + 1

    def shares(self, embedded: Floats) -> Floats:
        whitened = self.whiten(embedded)
        explained, whole = whitened @ self._whole.basis.T, np.einsum("ij,ij->i", whitened, whitened)
        freed = explained @ self._freed
        left = whole - np.einsum("ij,ij->i", explained, explained) + freed**2
        return _shares(whitened @ self._whole.residual + self._regained * freed, left, whole, self.squares)
