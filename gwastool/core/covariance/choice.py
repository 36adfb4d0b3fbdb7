"""Chooses how a kinship is held, and says what that costs."""

from collections.abc import Iterator, Sequence

from gwastool.core.arrays import Floats, Ints
from gwastool.core.covariance.interface import Covariance
from gwastool.core.covariance.kinship import kinship, relationship_sum
from gwastool.core.covariance.spectral import Spectrum
from gwastool.core.genotypes.interface import Panel

MOST_SAMPLES = 30_000  # LAPACK's 32-bit workspace holds little more


def covariance_bytes(samples: int) -> int:
    """At its peak, in the eigendecomposition."""
    return 28 * samples**2


def covariance_from(matrix: Floats) -> Covariance:
    """Of an (n, n) kinship, which may be overwritten."""
    return Spectrum(matrix)


def covariance_of(panel: Panel) -> Covariance:
    return covariance_from(kinship(panel))


def covariances_without(panel: Panel, snps: Ints, parts: Sequence[Ints]) -> Iterator[Covariance]:
    """Of `snps` without each of some parts of them in turn."""
    whole = relationship_sum(panel, snps)
    return (covariance_from(whole - relationship_sum(panel, part)) for part in parts)
