"""The squared correlation of packed SNPs, for pruning."""

from gwastool.core.arrays import Bytes, Ints
from gwastool.core.compiling import simd
from gwastool.core.compiling.jit import inlined
from gwastool.core.genotypes.packed.bits import word_at
from gwastool.core.genotypes.pruning import pruning_kernel

_CALLED, _HOMOZYGOUS, _MINUS = range(3)
_LOW = 0x5555555555555555


@inlined
def _r_squared(planes: Ints, first: int, second: int) -> float:
    """Among the samples called at both SNPs: from each one's own counts, less those at the other's gaps."""
    x, y, products = planes[first], planes[second], 0
    last = x.shape[1] - 2
    for word in range(last):
        both = x[_HOMOZYGOUS, word] & y[_HOMOZYGOUS, word]
        products += simd.popcount(both) - 2 * simd.popcount(both & (x[_MINUS, word] ^ y[_MINUS, word]))
    n, squares_x, minus_x = x[_CALLED, last], x[_HOMOZYGOUS, last], x[_MINUS, last]
    squares_y, minus_y = y[_HOMOZYGOUS, last], y[_MINUS, last]
    for word in range(last if y[_CALLED, last + 1] else 0):
        n -= simd.popcount(x[_CALLED, word] & ~y[_CALLED, word])
        squares_x -= simd.popcount(x[_HOMOZYGOUS, word] & ~y[_CALLED, word])
        minus_x -= simd.popcount(x[_MINUS, word] & ~y[_CALLED, word])
    for word in range(last if x[_CALLED, last + 1] else 0):
        squares_y -= simd.popcount(y[_HOMOZYGOUS, word] & ~x[_CALLED, word])
        minus_y -= simd.popcount(y[_MINUS, word] & ~x[_CALLED, word])
    sum_x, sum_y = squares_x - 2 * minus_x, squares_y - 2 * minus_y
    covariance = float(n * products - sum_x * sum_y)
    return float(covariance**2 / (float(n * squares_x - sum_x * sum_x) * (n * squares_y - sum_y * sum_y)))


@inlined
def _load_planes(packed: Bytes, row: int, mask: Ints, planes: Ints, slot: int) -> None:
    """One bit a sample for each of: called, homozygous, and A2/A2. Two packed words interleave into one.

    After its bits, each plane has their count. The first then says whether any call is missing.
    """
    own, last = planes[slot], planes.shape[2] - 2
    called = homozygous = minus = gaps = 0
    for word in range(last):
        one, other = word_at(packed, row, 2 * word), word_at(packed, row, 2 * word + 1)
        wanted = mask[2 * word] | mask[2 * word + 1] << 1
        low, high = one & _LOW | (other & _LOW) << 1, one >> 1 & _LOW | other & ~_LOW
        own[_CALLED, word] = bits = (~low | high) & wanted
        called, gaps = called + simd.popcount(bits), gaps | bits ^ wanted
        own[_HOMOZYGOUS, word] = bits = ~(low ^ high) & wanted
        homozygous += simd.popcount(bits)
        own[_MINUS, word] = bits = low & high & wanted
        minus += simd.popcount(bits)
    own[_CALLED, last], own[_HOMOZYGOUS, last], own[_MINUS, last] = called, homozygous, minus
    own[_CALLED, last + 1] = gaps


prune = pruning_kernel(_load_planes, _r_squared)
