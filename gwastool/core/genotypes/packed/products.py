"""Products of every SNP with 32 vectors at a time, straight from the packed bytes.

Each byte holds four samples, so a table of its 256 values gives their part of 32 products in one
addition. The vectors are rounded to 16 bits, which leaves an error of about 0.1% of a typical
product.
"""

import threading
from collections.abc import Callable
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

TILE = 16  # bytes of a row whose tables stay in the cache together
TABLE = (256 + 21) * LANES  # the gap keeps the tables' common entries off the same cache sets
_scratch = threading.local()
_GENOTYPES, _MISSING, _HETEROZYGOUS, _CONSTANT = range(4)


@kernel
def _round(vectors: Floats, samples: Ints, rounded: Ints, totals: Floats, units: Floats) -> None:
    """Scale each of the (k, n) `vectors` so that no tile's sum can overflow, and round it.

    `samples` is (n,), and `rounded` (groups, file samples, LANES). `totals` and `units` (k,) receive each
    rounded vector's sum, and what undoes its scale.
    """
    for index in range(len(vectors)):
        vector = vectors[index]
        largest, tile_sum, tile = 0.0, 0.0, 0
        for i in range(len(samples)):
            if samples[i] // (4 * TILE) != tile:
                tile, tile_sum = samples[i] // (4 * TILE), 0.0
            tile_sum += abs(vector[i])
            largest = max(largest, tile_sum)
        if largest > 0:
            scale, total = (32767 - 2 * TILE) / largest, 0.0
            for i in range(len(samples)):
                value = np.rint(vector[i] * scale)
                rounded[index // LANES, samples[i], index % LANES] = np.int16(value)
                total += value
            totals[index], units[index] = total, 1 / scale


@inlined
def _fill(table: Ints, rounded: Ints, start: int, width: int, part: int) -> None:
    """Sums for each value of each byte: of the genotypes, or over the missing or the heterozygous calls."""
    zero = simd.splat(np.int16(0), LANES)
    for byte in range(width):
        origin = byte * TABLE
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
            total = total + simd.load(table, (byte + step) * TABLE + value * LANES, LANES)
    for byte in range(whole, width):
        value = np.int64(simd.lane(simd.load(packed, start + byte, 1), 0))
        total = total + simd.load(table, byte * TABLE + value * LANES, LANES)
    return simd.to_float(total, np.float32)


@kernel
def _multiply(
    packed: Bytes,
    rows: Ints,
    weights: Floats,
    rounded: Ints,
    used: Bools,
    totals: Floats,
    table: Ints,
    products: Floats,
) -> None:
    """Fill the first m x LANES `products` for a block of m SNPs and one group of vectors.

    `rows` is (m,), and `weights` (4, m) says how much a SNP has of each part. `rounded` and `totals` (LANES,)
    are as `_round` leaves them, and `used` (tiles,) marks the tiles that are not all zero.
    """
    row_bytes, sums = packed.shape[1], simd.load(totals, 0, LANES)
    for snp in range(len(rows)):
        simd.store(products, snp * LANES, sums * weights[_CONSTANT, snp])
    for part in range(_CONSTANT):
        own, needed = weights[part], False
        for snp in range(len(rows)):
            needed |= own[snp] != 0
        for first in range(0, row_bytes if needed else 0, TILE):
            if not used[first // TILE]:
                continue
            width = min(TILE, row_bytes - first)
            _fill(table, rounded, 4 * first * LANES, width, part)
            for snp in range(len(rows)):
                simd.prefetch(packed, rows[min(snp + 16, len(rows) - 1)] * row_bytes + first + TILE - 1)
                if own[snp]:
                    more = _look_up(table, packed, rows[snp] * row_bytes + first, width) * own[snp]
                    simd.store(products, snp * LANES, simd.load(products, snp * LANES, LANES) + more)


@kernel
def _add_squares(products: Floats, in_sum: Floats, in_peak: Floats, sums: Floats, peaks: Floats) -> None:
    """Add the weighted squares of m x LANES `products` to (m,) `sums`, and raise (m,) `peaks` to them."""
    sum_weights, peak_weights = simd.load(in_sum, 0, LANES), simd.load(in_peak, 0, LANES)
    for snp in range(len(sums)):
        product = simd.load(products, snp * LANES, LANES)
        square = product * product
        sums[snp] += simd.total(square * sum_weights)
        peaks[snp] = max(peaks[snp], simd.largest(square * peak_weights))


def thread_scratch() -> tuple[Ints, Floats]:
    if not hasattr(_scratch, "arrays"):
        table = simd.aligned_zeros((TILE * TABLE,), np.int16)
        _scratch.arrays = table, simd.aligned_zeros((BLOCK * LANES,), np.float32)
    arrays: tuple[Ints, Floats] = _scratch.arrays
    return arrays


def _weights(panel: PackedPanel, block: slice, deviations: bool) -> Floats:
    weights = np.empty((4, block.stop - block.start), np.float32)
    if deviations:
        none, one, two, _ = dominance.deviations(panel.take(block).classes()).T
        weights[_GENOTYPES], weights[_CONSTANT] = (two - none) / 2, (two + none) / 2
        weights[_HETEROZYGOUS] = one - weights[_CONSTANT]
    else:
        weights[_GENOTYPES], weights[_HETEROZYGOUS], weights[_CONSTANT] = 1, 0, -panel.mean[block]
    weights[_MISSING] = -weights[_CONSTANT] * (panel.counts[block, MISSING] > 0)
    return weights


class _Rounded:
    """Vectors over a panel's samples, in groups of LANES."""

    def __init__(self, panel: PackedPanel, vectors: Floats) -> None:
        groups, tiles = -(-len(vectors) // LANES), -(-panel.store.packed.shape[1] // TILE)
        self._panel, self._rounded = panel, np.zeros((groups, tiles * 4 * TILE, LANES), np.int16)
        totals, self.units = np.zeros((2, groups * LANES))
        _round(np.ascontiguousarray(vectors, float), panel.samples, self._rounded, totals, self.units)
        self._totals = totals.reshape(groups, LANES).astype(np.float32)
        self._used = np.count_nonzero(self._rounded.reshape(groups, tiles, -1), axis=2) > 0

    def multiply(self, deviations: bool, receive: Callable[[slice, slice, Floats], None]) -> None:
        """`receive` takes some SNPs, some lanes, and their products in the lanes' `units`."""
        panel = self._panel

        def of_block(block: slice) -> None:
            snps = panel.store.packed, panel.rows[block], _weights(panel, block, deviations)
            table, products = thread_scratch()
            for group, vectors in enumerate(zip(self._rounded, self._used, self._totals, strict=True)):
                _multiply(*snps, *vectors, table, products)
                own = products[: len(snps[1]) * LANES].reshape(-1, LANES)
                receive(block, slice(group * LANES, (group + 1) * LANES), own)

        pairs_of_blocks = -(-panel.m // (2 * BLOCK))
        parallel.each(of_block, parallel.blocks(panel.m, -(-panel.m // (2 * pairs_of_blocks))))


def products(panel: PackedPanel, vectors: Floats) -> Floats:
    rounded = _Rounded(panel, vectors)
    out, units = np.empty((panel.m, len(rounded.units)), np.float32), rounded.units.astype(np.float32)

    def store(block: slice, lanes: slice, found: Floats) -> None:
        np.multiply(found, units[lanes], out=out[block, lanes])

    rounded.multiply(False, store)
    return out[:, : len(vectors)]


def squared_products(
    panel: PackedPanel,
    vectors: Floats,
    sum_weights: Floats | float,
    peak_weights: Floats | float,
    deviations: bool,
) -> tuple[Floats, Floats]:
    rounded, count = _Rounded(panel, vectors), len(vectors)
    in_sum, in_peak = np.zeros((2, len(rounded.units)), np.float32)
    units = rounded.units[:count] ** 2
    in_sum[:count], in_peak[:count] = units * sum_weights, units * peak_weights
    sums, peaks = np.zeros(panel.m, np.float32), np.zeros(panel.m, np.float32)

    def add(block: slice, lanes: slice, found: Floats) -> None:
        _add_squares(found, in_sum[lanes], in_peak[lanes], sums[block], peaks[block])

    rounded.multiply(deviations, add)
    return sums, peaks
