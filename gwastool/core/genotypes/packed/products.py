"""Products of every SNP with 32 vectors at a time, straight from the packed bytes.

Each byte holds four samples, so a table of its 256 values gives their part of 32 products in one
addition. The vectors are rounded to 16 bits, which leaves an error of about 0.1% of a typical
product.
"""

import threading
from typing import TYPE_CHECKING, Any

import numpy as np

from gwastool.core import parallel
from gwastool.core.arrays import Bools, Bytes, Floats, Ints
from gwastool.core.compiling import simd
from gwastool.core.compiling.jit import inlined, kernel
from gwastool.core.genotypes import dominance
from gwastool.core.genotypes.bed_code import MISSING
from gwastool.core.genotypes.interface import VECTORS_A_PASS as LANES
from gwastool.core.genotypes.packed.bits import BLOCK

if TYPE_CHECKING:
    from gwastool.core.genotypes.packed.store import PackedPanel

_TILE = 16  # bytes of a row whose tables stay in the cache together
_TABLE = (256 + 21) * LANES  # the gap keeps the tables' common entries off the same cache sets
_scratch = threading.local()
_GENOTYPES, _MISSING, _HETEROZYGOUS, _CONSTANT = range(4)


@kernel
def _round(vectors: Floats, samples: Ints, rounded: Ints, totals: Floats, units: Floats) -> None:
    """Scale each of the (k, n) `vectors` so that no tile's sum can overflow, and round it.

    `samples` is (n,), and `rounded` (groups, file samples, LANES). `totals` and `units` (k,) receive each
    rounded vector's sum, and what undoes its scale in a square.
    """
    for index in range(len(vectors)):
        vector = vectors[index]
        largest, tile_sum, tile = 0.0, 0.0, 0
        for i in range(len(samples)):
            if samples[i] // (4 * _TILE) != tile:
                tile, tile_sum = samples[i] // (4 * _TILE), 0.0
            tile_sum += abs(vector[i])
            largest = max(largest, tile_sum)
        if largest > 0:
            scale, total = (32767 - 2 * _TILE) / largest, 0.0
            for i in range(len(samples)):
                value = np.rint(vector[i] * scale)
                rounded[index // LANES, samples[i], index % LANES] = np.int16(value)
                total += value
            totals[index], units[index] = total, 1 / scale**2


@inlined
def _fill(table: Ints, rounded: Ints, start: int, width: int, part: int) -> None:
    """Sums for each value of each byte: of the genotypes, or over the missing or the heterozygous calls."""
    zero = simd.splat(np.int16(0), LANES)
    for byte in range(width):
        origin = byte * _TABLE
        simd.store(table, origin, zero)
        for slot in range(4):
            sample = simd.load(rounded, start + (4 * byte + slot) * LANES, LANES)
            step = LANES << (2 * slot)
            for at in range(origin, origin + step, LANES):
                known = simd.load(table, at, LANES)
                simd.store(table, at, known + sample if part == _GENOTYPES else known)
                simd.store(table, at + step, known + sample if part == _MISSING else known)
                simd.store(table, at + 2 * step, known + sample if part == _HETEROZYGOUS else known)
                simd.store(table, at + 3 * step, known - sample if part == _GENOTYPES else known)


@inlined
def _look_up(table: Ints, packed: Bytes, start: int, width: int) -> Any:
    total = simd.splat(np.int16(0), LANES)
    whole = width & ~3
    for byte in range(0, whole, 4):
        for step in range(4):
            value = np.int64(simd.lane(simd.load(packed, start + byte + step, 1), 0))
            total = total + simd.load(table, (byte + step) * _TABLE + value * LANES, LANES)
    for byte in range(whole, width):
        value = np.int64(simd.lane(simd.load(packed, start + byte, 1), 0))
        total = total + simd.load(table, byte * _TABLE + value * LANES, LANES)
    return simd.to_float(total, np.float32)


@kernel
def _accumulate(
    packed: Bytes,
    rows: Ints,
    weights: Floats,
    rounded: Ints,
    used: Bools,
    constants: Floats,
    scratch: tuple[Ints, Floats],
    sums: Floats,
    peaks: Floats,
) -> None:
    """Add a block of m SNPs' weighted squared products to (m,) `sums`, and raise (m,) `peaks` to them.

    `rows` is (m,), and `weights` (4, m) says how much a SNP has of each part.
    `rounded` is as `_round` leaves it, and `used` (groups, tiles)
    marks its tiles that are not all zero. `constants` (3, groups x LANES) holds the vectors' totals, then
    their weights in the sum and in the peak.
    """
    table, products = scratch
    row_bytes, groups = packed.shape[1], len(rounded)
    for group in range(groups):
        totals = simd.load(constants, group * LANES, LANES)
        for snp in range(len(rows)):
            simd.store(products, snp * LANES, totals * weights[_CONSTANT, snp])
        for part in range(_CONSTANT):
            own, needed = weights[part], False
            for snp in range(len(rows)):
                needed |= own[snp] != 0
            for first in range(0, row_bytes if needed else 0, _TILE):
                if not used[group, first // _TILE]:
                    continue
                width = min(_TILE, row_bytes - first)
                _fill(table, rounded, (group * rounded.shape[1] + 4 * first) * LANES, width, part)
                for snp in range(len(rows)):
                    if own[snp]:
                        more = _look_up(table, packed, rows[snp] * row_bytes + first, width) * own[snp]
                        simd.store(products, snp * LANES, simd.load(products, snp * LANES, LANES) + more)
        sum_weights = simd.load(constants, (groups + group) * LANES, LANES)
        peak_weights = simd.load(constants, (2 * groups + group) * LANES, LANES)
        for snp in range(len(rows)):
            product = simd.load(products, snp * LANES, LANES)
            square = product * product
            sums[snp] += simd.total(square * sum_weights)
            peaks[snp] = max(peaks[snp], simd.largest(square * peak_weights))


def _thread_scratch() -> tuple[Ints, Floats]:
    if not hasattr(_scratch, "arrays"):
        table = simd.aligned_zeros((_TILE * _TABLE,), np.int16)
        _scratch.arrays = table, simd.aligned_zeros((BLOCK * LANES,), np.float32)
    arrays: tuple[Ints, Floats] = _scratch.arrays
    return arrays


def _weights(panel: "PackedPanel", block: slice, deviations: bool) -> Floats:
    weights = np.empty((4, block.stop - block.start), np.float32)
    if deviations:
        none, one, two, _ = dominance.deviations(panel.take(block).classes()).T
        weights[_GENOTYPES], weights[_CONSTANT] = (two - none) / 2, (two + none) / 2
        weights[_HETEROZYGOUS] = one - weights[_CONSTANT]
    else:
        weights[_GENOTYPES], weights[_HETEROZYGOUS], weights[_CONSTANT] = 1, 0, -panel.mean[block]
    weights[_MISSING] = -weights[_CONSTANT] * (panel.counts[block, MISSING] > 0)
    return weights


def squared_products(
    panel: "PackedPanel",
    vectors: Floats,
    sum_weights: Floats | float,
    peak_weights: Floats | float,
    deviations: bool,
) -> tuple[Floats, Floats]:
    groups, tiles = -(-len(vectors) // LANES), -(-panel.store.packed.shape[1] // _TILE)
    rounded = np.zeros((groups, tiles * 4 * _TILE, LANES), np.int16)
    constants = np.zeros((3, groups * LANES))
    _round(np.ascontiguousarray(vectors), panel.samples, rounded, constants[0], constants[1])
    units = constants[1, : len(vectors)].copy()
    constants[1, : len(vectors)], constants[2, : len(vectors)] = units * sum_weights, units * peak_weights
    used = np.count_nonzero(rounded.reshape(groups, tiles, -1), axis=2) > 0
    shared = rounded, used, constants.astype(np.float32)
    sums, peaks = np.zeros(panel.m, np.float32), np.zeros(panel.m, np.float32)

    def accumulate(block: slice) -> None:
        rows, weights = panel.rows[block], _weights(panel, block, deviations)
        _accumulate(panel.store.packed, rows, weights, *shared, _thread_scratch(), sums[block], peaks[block])

    pairs_of_blocks = -(-panel.m // (2 * BLOCK))
    parallel.each(accumulate, parallel.blocks(panel.m, -(-panel.m // (2 * pairs_of_blocks))))
    return sums, peaks
