"""The squared correlation of packed SNPs, for pruning."""

from gwastool.core.arrays import Bytes, Ints
from gwastool.core.compiling import simd
from gwastool.core.compiling.jit import inlined
from gwastool.core.genotypes.packed.bits import word_at
from gwastool.core.genotypes.pruning import pruning_kernel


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


prune = pruning_kernel(_load_planes, _r_squared)
