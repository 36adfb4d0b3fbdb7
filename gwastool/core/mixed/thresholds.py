"""The P value that a genome's best SNP beats in a share alpha of traits without a QTN."""

import numpy as np

from gwastool.core import parallel, ranking
from gwastool.core.arrays import Floats, Ints
from gwastool.core.genotypes.interface import VECTORS_A_PASS, Panel
from gwastool.core.mixed.fit import Fit, embedded_snps
from gwastool.core.mixed.shortlist import rough_scan, whitened_squares
from gwastool.core.regression.least_squares import extend_basis, without
from gwastool.core.significance import p_value, share_at

_GAUSSIAN_DRAWS = 256
_STRETCHES, _LONG_STRETCH = 12, 12_000
_EXCEEDANCES = 16  # permutations beyond the threshold; fewer make it noisy
_MOST_PERMUTATIONS = 16_384
_STRUCTURE_AXES, _LEAST_STRATUM, _MOST_STRATA = 5, 30, 8


def _unit(rows: Floats) -> Floats:
    unit: Floats = rows / np.sqrt(np.maximum(np.einsum("ij,ij->i", rows, rows), 1e-300))[:, None]
    return unit


def _stretches(order: Ints, length: int) -> Ints:
    """Evenly spaced runs of neighbouring SNPs."""
    if len(order) <= _STRETCHES * length:
        return order
    starts = np.linspace(0, len(order) - length, _STRETCHES).astype(np.int64)
    return np.concatenate([order[start : start + length] for start in starts])


def gaussian_threshold(panel: Panel, order: Ints, fit: Fit, alpha: float, seed: int) -> float:
    """For Gaussian traits. `order` lists the SNPs along the genome.

    The chance that any of m SNPs beats t is m t E[1 / N], where N SNPs beat t in a null trait drawn on
    condition that one random SNP does (Naiman and Priebe 2001). So m E[1 / N] is the effective number of
    tests, measured in the tail where it is used. If it is far below the first guess, as in a cross, LD is
    long: it is measured again, on longer stretches and in the tail that it implies.
    """
    guess, length = 0.7 * panel.m, max(2048, panel.m // 1000)
    while True:
        sample = panel.take(_stretches(order, length))
        tests = max(panel.m * _independent_share(sample, fit, min(alpha / guess, alpha), seed), 1)
        if tests > guess / 5:
            return alpha / tests
        guess, length = tests / 2, max(_LONG_STRETCH, length)


def _independent_share(sample: Panel, fit: Fit, level: float, seed: int) -> float:
    """E[1 / N] at t = `level`."""
    random = np.random.default_rng(seed)
    chosen = (np.arange(_GAUSSIAN_DRAWS) + random.random(_GAUSSIAN_DRAWS)) * sample.m / _GAUSSIAN_DRAWS
    snps = chosen.astype(np.int64)
    # Signs that ignore allele order.
    signs = ranking.orientation(sample.centred(snps))[:, None]
    leads = fit.unit_whiten(embedded_snps(sample, snps, fit.covariance)) * signs
    noise = without(random.standard_normal(leads.shape), fit.basis)
    noise = _unit(noise - np.einsum("ij,ij->i", noise, leads)[:, None] * leads)
    shares = share_at(level * (1 - random.random(len(leads))), fit.freedom)[:, None]
    probes = fit.probes(np.sqrt(shares) * leads + np.sqrt(1 - shares) * noise)
    needed = float(share_at(level, fit.freedom))
    rough = sample.squared_products(probes)[1] / rough_scan(sample, fit)[1]
    suspects = np.flatnonzero(rough > 0.6 * needed)
    if not len(suspects):
        return 1.0
    bounds = needed * whitened_squares(sample.take(suspects), fit)
    single = probes.astype(np.float32)

    def passing(block: slice) -> Ints:
        counts: Ints = (
            np.square(single @ sample.centred(suspects[block], np.float32).T) > bounds[block]
        ).sum(axis=1)
        return counts

    beaten = np.sum(parallel.each(passing, sample.blocks(len(suspects))), axis=0)
    return float(np.mean(1 / np.maximum(beaten, 1)))


def _strata(fit: Fit) -> list[Ints]:
    """Samples of similar expected value. The variance of a 0/1 trait or a score depends on it."""
    n = len(fit.trait)
    basis = extend_basis(
        np.empty((0, n)), np.vstack([fit.fixed, fit.covariance.leading(_STRUCTURE_AXES)[1]]), 1e-8
    )[0]
    expected = fit.covariance.restore((basis @ fit.trait) @ basis)
    bins = ranking.equal_count_bins(expected, int(np.clip(n // _LEAST_STRATUM, 1, _MOST_STRATA)))
    return [np.flatnonzero(bins == number) for number in np.unique(bins)]


def permutation_threshold(panel: Panel, fit: Fit, rough_squares: Floats, alpha: float, seed: int) -> float:
    """From permutations of the decorrelated residuals, for traits whose ties fatten the tails.

    The method is that of Abney (2015), within strata.
    """
    draws = min(int(np.ceil(_EXCEEDANCES / alpha / VECTORS_A_PASS)) * VECTORS_A_PASS, _MOST_PERMUTATIONS)
    rank = min(max(1, int(alpha * (draws + 1))), draws)
    random = np.random.default_rng(seed)
    residual, strata = fit.covariance.restore(fit.residual), _strata(fit)
    best = []
    for batch in parallel.blocks(draws, 16 * VECTORS_A_PASS):
        permuted = np.tile(residual, (batch.stop - batch.start, 1))
        for stratum in strata:
            permuted[:, stratum] = random.permuted(permuted[:, stratum] - residual[stratum].mean(), axis=1)
        traits = _unit(without(fit.covariance.embed(permuted), fit.basis))
        rough = panel.squared_products(fit.probes(traits))[1] / rough_squares
        # Only the highest few draws decide the threshold, and their SNPs lead this list.
        shortlist = ranking.top(rough, 1024)
        whitened = fit.unit_whiten(embedded_snps(panel, shortlist, fit.covariance))
        best.append(np.square(traits @ whitened.T).max(axis=1))
    share = float(np.sort(np.concatenate(best))[-rank])
    # Where chance alone gives near-exact fits, as for one or two affected lines, nothing can be called.
    return p_value(share, fit.freedom) if share < 0.9 else 0.0
