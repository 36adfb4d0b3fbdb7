"""The joint model with some fixed effects, and the tests of a SNP in it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from gwastool.core.arrays import Floats
from gwastool.core.covariance.interface import Covariance, Lengths
from gwastool.core.joint.components import channel, diagonalise
from gwastool.core.joint.noise import LineNoise, SnpNoise
from gwastool.core.mixed.fit import Fit
from gwastool.core.significance import minus_log10_p, share_of_minus_log10_p

_COLLINEAR = 1e-5
KIND_ODDS = np.array([0.7, 0.2, 0.1])  # of one effect everywhere, of free effects, and of one environment's


class Scores(NamedTuple):
    """Of p SNPs. A SNP that the fixed effects explain has zeros."""

    z: Floats  # (p, E): independent and standard normal without an effect
    loadings: Floats  # (p, E, E): take effects in the environments to the means of `z`
    residuals: int  # degrees of freedom without the SNP

    def _along(self, directions: Floats) -> Floats:
        products = np.einsum("pk,pkd->pd", self.z, directions)
        shares: Floats = products**2 / np.einsum("pkd,pkd->pd", directions, directions) / self.residuals
        return shares

    @property
    def free_shares(self) -> Floats:
        """Pillai's trace."""
        shares: Floats = (np.einsum("pk,pk->p", self.z, self.z) / self.residuals).clip(max=1 - 1e-9)
        return shares

    def minus_log10_p(self) -> Floats:
        """(3, p): over all patterns, for one effect everywhere, and for free effects.

        The first is the weighted harmonic mean of the patterns' P values (Wilson 2019), which is itself a P
        value where it is small. The best environment stands for all.
        """
        count, freedom = self.z.shape[1], self.residuals - 1
        same = minus_log10_p(self._along(self.loadings.sum(axis=2, keepdims=True))[:, 0], freedom)
        free = minus_log10_p(self.free_shares, self.residuals - count, count)
        alone = (minus_log10_p(self._along(self.loadings).max(axis=1), freedom) - np.log10(count)).clip(min=0)
        logs = np.log(10) * np.array([same, free, alone]) + np.log(KIND_ODDS)[:, None]
        return np.array([special.logsumexp(logs, axis=0).clip(min=0) / np.log(10), same, free])

    def effects(self) -> tuple[Floats, Floats]:
        """(p, E) effects in the environments, and their standard errors."""
        inverse = np.linalg.inv(self.loadings)
        effects = (inverse @ self.z[:, :, None])[:, :, 0]
        variances = np.square(inverse).sum(axis=2) - effects**2 / self.residuals
        return effects, np.sqrt(variances.clip(min=1e-30) * self.residuals / (self.residuals - 1))


def _unit_residuals(fits: list[Fit]) -> Floats:
    return np.array([fit.residual / np.sqrt(fit.squares) for fit in fits])


def _correlation_root(fits: list[Fit], power: float) -> Floats:
    unit = _unit_residuals(fits)
    values, vectors = np.linalg.eigh(unit @ unit.T)
    root: Floats = vectors * values.clip(min=1e-9) ** power @ vectors.T
    return root


@dataclass(frozen=True)
class JointFit:
    """A `Model` whose share for a SNP is the one that gives its P over all patterns in a single trait."""

    traits: Floats  # (E, n), embedded
    noise: LineNoise | None
    transform: Floats
    fits: list[Fit]  # of the components
    fitted_root: Floats  # of the correlations of their residuals, when `transform` was estimated

    @classmethod
    def by_reml(cls, covariance: Covariance, fixed: Floats, traits: Floats, noise: LineNoise | None) -> Self:
        transform, ratios = diagonalise(covariance, fixed, traits)
        fits = [Fit.at(covariance, fixed, *pair) for pair in zip(transform @ traits, ratios, strict=True)]
        return cls(traits, noise, transform, fits, _correlation_root(fits, 0.5))

    @property
    def covariance(self) -> Covariance:
        return self.fits[0].covariance

    @property
    def fixed(self) -> Floats:
        return self.fits[0].fixed

    @property
    def freedom(self) -> int:
        return self.fits[0].freedom

    @property
    def main(self) -> Fit:
        """Of the component that best shows an effect that is the same everywhere."""
        return self.fits[np.argmax(self.transform.sum(axis=1) ** 2 / [fit.squares for fit in self.fits])]

    def heeding_residuals(self, noise: LineNoise) -> Self:
        unit = _unit_residuals(self.fits)
        residuals = (
            _correlation_root(self.fits, -0.5) @ self.covariance.restore(unit) * np.sqrt(unit.shape[1])
        )
        return replace(self, noise=noise.heeding(self.transform, residuals))

    def refitted(self, fixed: Floats) -> Self:
        return self.by_reml(self.covariance, fixed, self.traits, self.noise)

    def adding(self, embedded: Floats) -> Self:
        return replace(self, fits=[fit.adding(embedded) for fit in self.fits])

    def leaving_out(self, index: int) -> Self:
        return replace(self, fits=[fit.leaving_out(index) for fit in self.fits])

    def residual_probes(self) -> Floats:
        return self.covariance.restore(
            np.array([fit.whiten(fit.residual) / np.sqrt(fit.squares) for fit in self.fits])
        )

    def _uneven(self, embedded: Floats, for_effects: bool) -> tuple[LineNoise, SnpNoise] | None:
        if self.noise is None:
            return None
        main, restore = self.main, self.covariance.restore
        unit = main.unit_whiten(embedded)
        noise = self.noise.of_snps(restore(unit))
        if for_effects:
            weights = main.probes(unit) / (
                np.sum(unit * main.whiten(embedded), axis=1, keepdims=True) + 1e-30
            )
            noise = noise._replace(attenuations=self.noise.attenuations(restore(embedded), weights))
        return self.noise, noise

    def scores(self, embedded: Floats, for_effects: bool = False, lengths: Lengths | None = None) -> Scores:
        """`lengths` are those of the rows, if they are known better than their embedding says."""
        residuals, weights = self.freedom + 1, np.array([fit.whiten.root_weights for fit in self.fits]) ** 2
        ratios = tuple(fit.ratio for fit in self.fits)
        whole = (lengths(ratios) if lengths else np.square(embedded) @ weights.T).astype(float)
        z, precisions = np.empty(whole.shape), np.empty(whole.shape)
        for at, fit in enumerate(self.fits):
            products = embedded @ fit.probe_rows.T.astype(embedded.dtype, copy=False)
            left = whole[:, at] - np.einsum("ij,ij->i", products[:, 1:], products[:, 1:])
            least, variance = _COLLINEAR * whole[:, at] + 1e-30, fit.squares / residuals
            precisions[:, at] = np.maximum(left, least) / variance
            z[:, at] = products[:, 0] * (left > least) / variance / np.sqrt(precisions[:, at])
        through = channel(self.transform, precisions, self._uneven(embedded, for_effects))
        # A fixed effect that came or went since has changed the components' correlations.
        turn = self.fitted_root @ _correlation_root(self.fits, -0.5)
        return Scores(through.evened(z) @ turn.T, turn @ through.loadings, residuals)

    def shares(self, embedded: Floats) -> Floats:
        scores = self.scores(embedded)
        shares = share_of_minus_log10_p(scores.minus_log10_p()[0], self.freedom)
        return np.where(scores.z.any(axis=1), shares + 1e-30, 0)

    def contest(self, embedded: Floats) -> Callable[[Self], Floats]:
        return lambda fit: fit.shares(embedded)

    def pair_shares(self, genotypes: Floats, heterozygosity: Floats) -> Floats:
        pairs = self.main.pairs(genotypes, heterozygosity)
        first, second = pairs.precisions()
        deviations = (heterozygosity - (pairs.xh * first)[:, None] * genotypes) * (second > 0)[:, None]
        return 1 - (1 - self.shares(genotypes)) * (1 - self.shares(deviations))
