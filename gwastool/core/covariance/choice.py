"""Chooses how a kinship is held, and says what that costs."""

from collections.abc import Iterator, Sequence

import numpy as np

from gwastool.core.arrays import Floats, Ints
from gwastool.core.covariance.interface import Covariance
from gwastool.core.covariance.iterative.covariance import Iterative
from gwastool.core.covariance.iterative.lanczos import MOST_RANK
from gwastool.core.covariance.kinship import KINSHIP_SNPS, kinship, kinship_snps
from gwastool.core.covariance.spectral import Spectrum
from gwastool.core.genotypes.interface import Panel

MOST_EXACT = 4000  # samples
MOST_SAMPLES = 250_000
MOST_IN_A_MATRIX = 30_000  # LAPACK's 32-bit workspace holds little more


def has_many_samples(samples: int) -> bool:
    return samples > MOST_EXACT


def covariance_bytes(samples: int, snps: int, given: bool) -> int:
    """At its peak. A `given` matrix is always decomposed."""
    if given or not has_many_samples(samples):
        return 28 * samples**2
    return MOST_RANK * (16 * samples + 12 * min(snps, KINSHIP_SNPS))


def covariance_from(matrix: Floats) -> Covariance:
    """Of an (n, n) kinship, which may be overwritten."""
    return Spectrum(matrix)


def _iterative(panel: Panel, order: Ints, snps: Ints, components: int = 0) -> Covariance:
    used = np.isin(order, snps)
    places = np.empty(panel.m, np.int64)
    places[order] = (np.cumsum(used) - 1).clip(min=0)
    return Iterative.of(panel.take(order[used]), panel.rows, places, components)


def covariance_of(panel: Panel, order: Ints | None = None, components: int = 0) -> Covariance:
    """`order` lists the SNPs along the genome, if the panel does not. So many `components` are accurate."""
    if not has_many_samples(panel.n):
        return covariance_from(kinship(panel))
    return _iterative(panel, np.arange(panel.m) if order is None else order, kinship_snps(panel), components)


def covariances_without(panel: Panel, order: Ints, parts: Sequence[Ints]) -> Iterator[Covariance]:
    """Without each of some parts of the `kinship_snps` in turn."""
    snps = kinship_snps(panel)
    if has_many_samples(panel.n):
        return (_iterative(panel, order, np.setdiff1d(snps, part)) for part in parts)
    whole = panel.take(snps).relationship_sum()
    return (covariance_from(whole - panel.take(part).relationship_sum()) for part in parts)
