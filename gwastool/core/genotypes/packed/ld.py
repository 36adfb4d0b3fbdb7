"""Pruning of SNPs in linkage disequilibrium, as by PLINK's --indep-pairwise (Chang et al. 2015)."""

from typing import TYPE_CHECKING

import numpy as np

from gwastool.core import parallel
from gwastool.core.arrays import Bools, Bytes, Floats, Ints
from gwastool.core.compiling import simd
from gwastool.core.compiling.jit import inlined, kernel
from gwastool.core.genotypes.interface import Pruning
from gwastool.core.genotypes.packed.bits import sample_mask, word_at

if TYPE_CHECKING:
    from gwastool.core.genotypes.packed.store import PackedPanel

_SLACK = 2.0**-44


@inlined
def _r_squared(planes: Ints, first: int, second: int) -> float:
    """Among the samples called at both SNPs."""
    n = sum_x = sum_y = squares_x = squares_y = products = 0
    for word in range(planes.shape[2]):
        both = planes[first, 0, word] & planes[second, 0, word]
        hom_x, hom_y = planes[first, 1, word] & both, planes[second, 1, word] & both
        minus_x, minus_y = planes[first, 2, word] & both, planes[second, 2, word] & both
        n += simd.popcount(both)
        squares_x += simd.popcount(hom_x)
        squares_y += simd.popcount(hom_y)
        sum_x += simd.popcount(minus_x)
        sum_y += simd.popcount(minus_y)
        products += simd.popcount(hom_x & hom_y) - 2 * simd.popcount(hom_x & hom_y & (minus_x ^ minus_y))
    sum_x, sum_y = squares_x - 2 * sum_x, squares_y - 2 * sum_y
    covariance = float(n * products - sum_x * sum_y)
    return covariance * covariance / (float(n * squares_x - sum_x * sum_x) * (n * squares_y - sum_y * sum_y))


@inlined
def _load_planes(packed: Bytes, row: int, mask: Ints, planes: Ints, slot: int) -> None:
    """One bit a sample for each of: called, homozygous, and A2/A2. Two packed words interleave into one."""
    for word in range(planes.shape[2]):
        called = homozygous = minus = 0
        for half in range(min(2, len(mask) - 2 * word)):
            bits, wanted = word_at(packed, row, 2 * word + half), mask[2 * word + half]
            called |= ((~bits | bits >> 1) & wanted) << half
            homozygous |= (~(bits ^ bits >> 1) & wanted) << half
            minus |= (bits & bits >> 1 & wanted) << half
        planes[slot, 0, word], planes[slot, 1, word], planes[slot, 2, word] = called, homozygous, minus


@kernel
def _prune(
    packed: Bytes,
    rows: Ints,
    mask: Ints,
    maf: Floats,
    ends: Ints,
    step: int,
    r2: float,
    planes: Ints,
    partners: Ints,
    kept: Bools,
) -> None:
    """One chromosome of m SNPs. The window that starts at SNP i stops before `ends[i]`.

    `rows`, `maf`, `ends`, `partners` and `kept` are (m,); `mask` is a `sample_mask`, and `planes` a ring of
    (slots, 3, words). `partners[i]` is the next SNP to compare with i. Each SNP in turn settles one conflict,
    until none is left: in this order the result is PLINK's.
    """
    ring, loaded = len(planes) - 1, 0
    for start in range(0, len(rows), step):
        end = ends[start]
        unsettled = end > loaded
        for snp in range(max(loaded, start), end):
            _load_planes(packed, rows[snp], mask, planes, snp & ring)
        loaded = end
        while unsettled:
            unsettled = False
            for first in range(start, end):
                while kept[first] and partners[first] < end:
                    second = partners[first]
                    partners[first] += 1
                    if kept[second] and _r_squared(planes, first & ring, second & ring) > r2:
                        kept[first if maf[first] < maf[second] - _SLACK else second] = False
                        unsettled = True
                        break


def prune(panel: "PackedPanel", chromosomes: Ints, positions: Ints, pruning: Pruning) -> Bools:
    window, step, r2 = pruning.window, pruning.step, pruning.r2
    order = np.lexsort((positions, chromosomes))
    mask = sample_mask(panel.samples, panel.store.packed.shape[1])
    kept, frequencies = panel.varies, panel.minor_frequency

    def prune_chromosome(snps: Ints) -> None:
        starts = np.arange(len(snps))
        if pruning.kb:
            ends = np.searchsorted(positions[snps], positions[snps] + round(1000 * window), side="right")
        else:
            ends = np.minimum(starts + int(min(window, len(snps))), len(snps))
        ring = 1 << int((ends - starts).max(initial=1)).bit_length()
        planes = np.empty((ring, 3, -(-len(mask) // 2)), np.int64)
        maf, here = frequencies[snps], kept[snps]
        _prune(
            panel.store.packed,
            panel.rows[snps],
            mask,
            maf,
            ends,
            step,
            r2 * (1 + _SLACK),
            planes,
            starts + 1,
            here,
        )
        kept[snps] = here

    parallel.each(prune_chromosome, np.split(order, np.flatnonzero(np.diff(chromosomes[order])) + 1))
    return kept
