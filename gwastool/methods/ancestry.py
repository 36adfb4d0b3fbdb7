"""Ancestry proportions under the ADMIXTURE model, and the number of populations by cross-validation."""

import logging
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from gwastool.core import parallel
from gwastool.core.arrays import Floats, Ints, evenly_spaced
from gwastool.core.genotypes.interface import Panel, Pruning
from gwastool.core.population import admixture
from gwastool.core.population.admixture import BOUND, NO_CALL, Calls, Fit
from gwastool.errors import InputError

log = logging.getLogger("gwastool")

MOST_SNPS = 10_000
MOST_POPULATIONS = 30
AUTO_POPULATIONS = range(1, 6)
_MOST_SNPS_TO_PRUNE = 100_000
_PRUNING = Pruning(window=50, kb=False, step=10, r2=0.2)
_FOLDS = 5
_PRIOR_SAMPLES = 4
_STARTS = 4
# Gains in log likelihood: ADMIXTURE's own, and one for each call that is enough to compare two fits.
_TOLERANCE = 1e-4
_ROUGH_TOLERANCE = 2e-6


@dataclass(frozen=True)
class Ancestry:
    proportions: Floats  # (K, n), the largest population first
    cv_errors: dict[int, float]  # by K; empty when K was given
    snps: int
    log_likelihood: float


def _unlinked_snps(panel: Panel, chromosomes: Ints, positions: Ints) -> Ints:
    varying = np.flatnonzero(panel.varies)
    snps = varying[evenly_spaced(len(varying), _MOST_SNPS_TO_PRUNE)]
    snps = snps[panel.take(snps).prune(chromosomes[snps], positions[snps], _PRUNING)]
    return snps[evenly_spaced(len(snps), MOST_SNPS)]


def _copies(panel: Panel, snps: Ints) -> Ints:
    """(m, n) copies of the allele of each SNP's first homozygote, which no swap of A1 and A2 changes."""
    copies = np.empty((len(snps), panel.n), np.int8)
    for block in parallel.blocks(len(snps), 256):
        coded = np.rint(panel.copies(snps[block]) * 2 / panel.store.ploidy) - 1
        first_homozygote = (np.abs(coded) == 1).argmax(axis=1)
        oriented = coded * coded[np.arange(len(coded)), first_homozygote, None] + 1
        copies[block] = np.nan_to_num(oriented, nan=NO_CALL)
    return copies


def _rough_fit(calls: Calls, populations: int, rng: np.random.Generator) -> Fit:
    n, m = len(calls.by_sample), len(calls.by_snp)
    called = np.count_nonzero(calls.by_snp != NO_CALL, axis=1)
    frequencies = (np.maximum(calls.by_snp, 0).sum(axis=1) + 1) / (2 * called + 2)
    proportions = BOUND + (1 - BOUND * populations) * rng.dirichlet(np.ones(populations), n)
    start = proportions, np.repeat(frequencies[:, None], populations, axis=1)
    return admixture.maximise(calls, *start, _ROUGH_TOLERANCE * n * m)


def _shrunk(fit: Fit) -> Fit:
    """Each population's frequencies, with a few imaginary samples at the frequency of all added to it.

    An allele unseen in a population has frequency 0, and one masked carrier then outweighs dozens of ordinary
    calls. Inbred lines hold half as many independent alleles, so without this they favour too small a K.
    """
    sizes = fit.proportions.sum(axis=0)
    pooled = (fit.frequencies @ sizes + 0.5) / (sizes.sum() + 1)
    frequencies = (fit.frequencies * sizes + _PRIOR_SAMPLES * pooled[:, None]) / (sizes + _PRIOR_SAMPLES)
    return replace(fit, frequencies=frequencies)


def _cross_validate(copies: Ints, seed: int) -> dict[int, float]:
    """The mean deviance of masked genotypes, for each number of populations.

    Whole genotypes are masked, since one allele of an inbred line gives the other away. Each fit starts
    afresh: a start from the fit to all calls would have seen the masked ones.
    """
    choices = [count for count in AUTO_POPULATIONS if count <= copies.shape[1]]
    folds = np.random.default_rng([seed, 0]).integers(_FOLDS, size=copies.shape, dtype=np.int8)

    def deviances(fold: int) -> list[float]:
        masked = folds == fold
        training = Calls.of(np.where(masked, NO_CALL, copies))
        held_out = Calls.of(np.where(masked, copies, NO_CALL))
        rng = np.random.default_rng([seed, 1, fold])
        return [admixture.deviance(held_out, _shrunk(_rough_fit(training, count, rng))) for count in choices]

    errors = np.sum([deviances(fold) for fold in range(_FOLDS)], axis=0) / np.count_nonzero(copies != NO_CALL)
    return dict(zip(choices, errors.tolist(), strict=True))


def _best_fit(calls: Calls, populations: int, seed: int) -> Fit:
    """The likelihood has local maxima, so only the best of several starts is run to convergence."""
    starts = parallel.each(
        lambda start: _rough_fit(calls, populations, np.random.default_rng([seed, 2, start])), range(_STARTS)
    )
    best = max(starts, key=lambda fit: fit.log_likelihood)
    return admixture.maximise(calls, best.proportions, best.frequencies, _TOLERANCE)


def estimate_ancestry(
    panel: Panel, chromosomes: Ints, positions: Ints, populations: int | Literal["auto"], seed: int
) -> Ancestry:
    """`chromosomes` and `positions` have one entry for each SNP of the panel."""
    if populations != "auto" and populations > min(MOST_POPULATIONS, panel.n):
        raise InputError(
            f"--ancestries {populations} is too many: the limit is {MOST_POPULATIONS}, and no more than "
            f"the {panel.n:,} samples. Ask for fewer, or use --pcs."
        )
    snps = _unlinked_snps(panel, chromosomes, positions)
    if not len(snps):
        raise InputError(
            "No SNP varies among the samples, so ancestry cannot be estimated. Relax the filters."
        )
    copies = _copies(panel, snps)
    cv_errors: dict[int, float] = {}
    if populations == "auto":
        cv_errors = _cross_validate(copies, seed)
        populations = min(cv_errors, key=cv_errors.__getitem__)
        listed = ", ".join(f"{error:.5f} (K={count})" for count, error in cv_errors.items())
        log.info("Cross-validation errors: %s", listed)
        if populations == AUTO_POPULATIONS[-1]:
            log.info("The error was still falling at K=%d, the most that auto tries.", populations)
    fit = _best_fit(Calls.of(copies), populations, seed)
    if not fit.converged:
        log.warning("The ancestry proportions had not converged. The data may hold fewer populations.")
    log.info("Ancestry: K=%d, from %s LD-pruned SNPs.", populations, f"{len(snps):,}")
    log.debug("Log likelihood of the ancestry model: %.4f", fit.log_likelihood)
    largest_first = np.argsort(-fit.proportions.sum(axis=0), kind="stable")
    return Ancestry(fit.proportions.T[largest_first], cv_errors, len(snps), fit.log_likelihood)
