"""The squared correlation of packed SNPs, for pruning."""

from typing import Any

import numpy as np

from gwastool.core.arrays import Bytes, Ints
from gwastool.core.compiling import simd
from gwastool.core.compiling.jit import inlined
from gwastool.core.genotypes.packed.bits import PLANE, planes_at
from gwastool.core.genotypes.pruning import pruning_kernel

# A loaded SNP has a plane of bits for each of these. After its bits, each plane has their count.
_CALLED, _HOMOZYGOUS, _MINUS = range(3)


@inlined
def _bits(planes: Ints, slot: int, plane: int, at: int) -> Any:
    return simd.load(planes, (3 * slot + plane) * planes.shape[2] + at, PLANE)


@inlined
def _counts(planes: Ints, slot: int, other: int) -> Any:
    """Of a SNP's planes, among the samples that are called at the other."""
    end = planes.shape[2] - PLANE
    called = simd.lane(_bits(planes, slot, _CALLED, end), 0)
    homozygous = simd.lane(_bits(planes, slot, _HOMOZYGOUS, end), 0)
    minus = simd.lane(_bits(planes, slot, _MINUS, end), 0)
    if simd.lane(_bits(planes, other, _CALLED, end), 1):
        a = b = c = simd.splat(np.int64(0), PLANE)
        for at in range(0, end, PLANE):
            wanted = _bits(planes, other, _CALLED, at)
            a = a + simd.popcount(_bits(planes, slot, _CALLED, at) & wanted)
            b = b + simd.popcount(_bits(planes, slot, _HOMOZYGOUS, at) & wanted)
            c = c + simd.popcount(_bits(planes, slot, _MINUS, at) & wanted)
        called, homozygous, minus = simd.total(a), simd.total(b), simd.total(c)
    return called, homozygous, homozygous - 2 * minus


@inlined
def _r_squared(planes: Ints, first: int, second: int) -> float:
    """Among the samples called at both SNPs."""
    sums = simd.splat(np.int64(0), PLANE)
    for at in range(0, planes.shape[2] - PLANE, PLANE):
        both = _bits(planes, first, _HOMOZYGOUS, at) & _bits(planes, second, _HOMOZYGOUS, at)
        opposite = both & (_bits(planes, first, _MINUS, at) ^ _bits(planes, second, _MINUS, at))
        sums = sums + simd.popcount(both) - (simd.popcount(opposite) << 1)
    (n, squares_x, sum_x), (_, squares_y, sum_y) = (
        _counts(planes, first, second),
        _counts(planes, second, first),
    )
    covariance = float(n * simd.total(sums) - sum_x * sum_y)
    return float(covariance**2 / (float(n * squares_x - sum_x * sum_x) * (n * squares_y - sum_y * sum_y)))


@inlined
def _load_planes(packed: Bytes, row: int, mask: Ints, planes: Ints, slot: int) -> None:
    """After the count of the called samples comes whether any is not."""
    width, called = planes.shape[2], simd.splat(np.int64(0), PLANE)
    start, end, homozygous, minus, gaps = 3 * slot * width, width - PLANE, called, called, called
    for at in range(0, end, PLANE):
        low, high, wanted = planes_at(packed, row, mask, at)
        own = wanted ^ (low ^ (low & high)), wanted ^ low ^ high, low & high
        for plane in range(3):
            simd.store(planes, start + plane * width + at, own[plane])
        called, gaps = called + simd.popcount(own[_CALLED]), gaps | own[_CALLED] ^ wanted
        homozygous, minus = homozygous + simd.popcount(own[_HOMOZYGOUS]), minus + simd.popcount(own[_MINUS])
    planes[slot, _CALLED, end], planes[slot, _CALLED, end + 1] = (
        simd.total(called),
        simd.total(simd.popcount(gaps)),
    )
    planes[slot, _HOMOZYGOUS, end], planes[slot, _MINUS, end] = simd.total(homozygous), simd.total(minus)


prune = pruning_kernel(_load_planes, _r_squared)
