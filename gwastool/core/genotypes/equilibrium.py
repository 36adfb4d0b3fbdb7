"""Tests of Hardy-Weinberg equilibrium."""

import numpy as np
from scipy import special

from gwastool.core import parallel
from gwastool.core.arrays import Floats, Ints
from gwastool.core.compiling.jit import inlined, kernel

_REMEMBERED_BITS = 17


@inlined
def _likelihood_ratio(het: int, step: int, rare: int, common: int) -> float:
    """P(het + step heterozygotes) / P(het) given the allele counts, for a step of 2 or -2."""
    if step > 0:
        return (rare - het) * (common - het) / ((het + 2.0) * (het + 1.0))
    return het * (het - 1.0) / ((rare - het + 2.0) * (common - het + 2.0))


@inlined
def _exact_p(observed: int, rare: int, common: int) -> float:
    middle = rare * common // max(rare + common, 1)
    middle += (middle ^ rare) & 1
    step = 2 if observed > middle else -2
    limit = 1.0
    for het in range(middle, observed, step):
        limit *= _likelihood_ratio(het, step, rare, common)
        if limit < 1e-300:
            return 0.0
    limit *= 1 + 1e-9
    total, tail = 1.0, 1.0 if limit >= 1 else 0.0
    for step in range(-2, 3, 4):
        het, likelihood = middle, 1.0
        while likelihood > limit * 1e-12:
            likelihood *= _likelihood_ratio(het, step, rare, common)
            het += step
            total += likelihood
            if likelihood <= limit:
                tail += likelihood
    return tail / total


@kernel
def _hardy_weinberg(counts: Ints, seen: Ints, seen_p: Floats, out: Floats) -> None:
    """Fill (m,) `out` from (m, 3) `counts`.

    Many SNPs share their counts, so recent ones are kept by their hash in `seen` (slots, 3) and `seen_p`
    (slots,).
    """
    for snp in range(len(counts)):
        het, first, second = (
            np.int64(counts[snp, 1]),
            np.int64(counts[snp, 0]),
            np.int64(counts[snp, 2]),
        )
        rare, common = 2 * min(first, second) + het, 2 * max(first, second) + het
        slot = ((het * 7919 + rare) * 104729 + common) * 2654435761 >> 15 & (len(seen) - 1)
        if seen[slot, 0] != het or seen[slot, 1] != rare or seen[slot, 2] != common:
            seen[slot, 0], seen[slot, 1], seen[slot, 2] = het, rare, common
            seen_p[slot] = _exact_p(het, rare, common)  # type: ignore[arg-type]
        out[snp] = seen_p[slot]


def _dispersion_p(classes: Ints) -> Floats:
    """Whether the copies vary more or less than binomial ones (Tarone 1979)."""
    ploidy, n = classes.shape[1] - 1, np.maximum(classes.sum(axis=1), 1)
    mean, squares = (classes @ np.arange(ploidy + 1) ** power / n for power in (1, 2))
    expected = mean * (1 - mean / ploidy)
    excess = (squares - mean**2 - expected) / np.maximum(expected, 1e-9)
    p: Floats = special.erfc(np.abs(excess) * np.sqrt(n * ploidy / (4 * (ploidy - 1))))
    return p


def hardy_weinberg(counts: Ints) -> Floats:
    """Two-sided P for (m, ploidy + 1) genotype counts. For diploids it is exact (Wigginton et al. 2005)."""
    if counts.shape[1] > 3:
        return _dispersion_p(counts)
    counts, out = np.ascontiguousarray(counts, np.int32), np.empty(len(counts))

    def test(block: slice) -> None:
        seen = np.full((1 << _REMEMBERED_BITS, 3), -1, np.int32)
        _hardy_weinberg(counts[block], seen, np.empty(len(seen)), out[block])

    parallel.each(test, parallel.blocks(len(counts), 1 << 18))
    return out
