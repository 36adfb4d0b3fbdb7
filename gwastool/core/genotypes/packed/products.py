"""Products of every SNP with 32 vectors at a time, straight from the packed bytes, by `tables` of samples."""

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
from gwastool.core.genotypes.packed import tables
from gwastool.core.genotypes.packed.bits import sample_mask, word_at, word_from
from gwastool.core.genotypes.packed.tables import TABLE, TABLES, TILE

if TYPE_CHECKING:
    from gwastool.core.genotypes.packed.store import PackedPanel

_A_CALL, _A_TABLE = 8192, 1400  # SNPs: the products of the second stay in the cache
_GENOTYPES, _MISSING, _HETEROZYGOUS, _CONSTANT, _FEW_MISSING = range(5)
_FEW = 0.08  # a share of missing calls that is quicker to visit than to look up
_PARTS_BY_CODE = np.array([[1, 0, 0, -1], [0, 1, 0, 0], [0, 0, 1, 0]], np.int16)


@kernel
def _round(vectors: Floats, samples: Ints, rounded: Ints, totals: Floats, units: Floats) -> None:
    """Scale each of the (k, n) `vectors` so that no tile's sum can overflow, and round it.

    `samples` is (n,), and `rounded` (groups, file samples, LANES). `totals` and `units` (k,) receive each
    rounded vector's sum, and what undoes its scale.
    """
    for index in range(len(vectors)):
        vector = vectors[index]
        largest, tile_sum, end = 0.0, 0.0, 0
        for i in range(len(samples)):
            if samples[i] >= end:
                end, tile_sum = (samples[i] // TILE + 1) * TILE, 0.0
            tile_sum += abs(vector[i])
            largest = max(largest, tile_sum)
        if largest > 0:
            scale, total = tables.LARGEST_SUM / largest, 0.0
            for i in range(len(samples)):
                value = np.rint(vector[i] * scale)
                rounded[index // LANES, samples[i], index % LANES] = np.int16(value)
                total += value
            totals[index], units[index] = total, 1 / scale


@inlined
def _fill(table: Ints, rounded: Ints, tile: int, part: int, values: Ints) -> None:
    """Of the genotypes, or over the missing or the heterozygous calls."""
    for number in range(TABLES):
        for call in range(3):
            sample = simd.load(rounded, (tile * TILE + 3 * number + call) * LANES, LANES)
            for code in range(4):
                simd.store(values, (4 * call + code) * LANES, sample * _PARTS_BY_CODE[part, code])
        tables.fill(table, number, values)


@inlined
def _look_up(table: Ints, packed: Bytes, start: int) -> Any:
    """Calls past the row's end meet only zeros."""
    total = zero = simd.splat(np.int16(0), LANES)
    for word in range(TABLES // 8):
        bits, own = word_from(packed, start + 6 * word), zero
        for place in range(8):
            own = own + simd.load(table, (8 * word + place) * TABLE + (bits >> 6 * place & 63) * LANES, LANES)
        total = total + own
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
    """Fill the (m, LANES) `products` for a block of m SNPs and one group of vectors.

    `rows` is (m,), and `weights` (5, m) says how much a SNP has of each part. `rounded` and `totals` (LANES,)
    are as `_round` leaves them, and `used` (tiles,) marks the tiles that are not all zero.
    """
    sums, values = simd.load(totals, 0, LANES), np.empty((3, 4, LANES), np.int16)
    needy, starts = np.empty(len(rows), np.int64), np.zeros(len(rows) + 16, np.int64)
    for snp in range(len(rows)):
        simd.store(products, snp * LANES, sums * weights[_CONSTANT, snp])
    for part in range(_CONSTANT):
        own, count = weights[part], 0
        for snp in range(len(rows)):
            needy[count], starts[count] = snp, rows[snp] * packed.shape[1]
            count += own[snp] != 0
        pieces = -(-count // _A_TABLE)
        for piece in range(pieces):
            for tile in range(len(used)):
                if not used[tile]:
                    continue
                _fill(table, rounded, tile, part, values)
                first = tile * (TILE // 4)
                for place in range(
                    np.uint64(piece * count // pieces), np.uint64((piece + 1) * count // pieces)
                ):
                    simd.prefetch(packed, starts[place + np.uint64(16)] + first + TILE // 4 + 1)
                    snp = needy[place]
                    more = _look_up(table, packed, starts[place] + first) * own[np.uint64(snp)]
                    simd.store(products, snp * LANES, simd.load(products, snp * LANES, LANES) + more)


@kernel
def _add_gaps(
    packed: Bytes, rows: Ints, mask: Ints, weights: Floats, rounded: Ints, products: Floats
) -> None:
    """Add the vectors at each SNP's missing calls, times its one of the (m,) `weights`."""
    gaps = np.empty(32 * len(mask) + 64, np.int32)
    for snp in range(len(rows)):
        if not weights[snp]:
            continue
        count = 0
        for word in range(0, len(mask), 2):
            one, other = word_at(packed, rows[snp], word), word_at(packed, rows[snp], word + 1)
            bits = one & ~(one >> 1) & mask[word] | (other & ~(other >> 1) & mask[word + 1]) << 1
            at, count = count, count + simd.popcount(bits)
            while True:  # in fours, whatever their number, so that the branch is mostly predicted
                for step in range(4):
                    lowest = simd.popcount(~bits & bits - 1)
                    gaps[np.uint64(at + step)], bits = (
                        32 * (word + (lowest & 1)) + (lowest >> 1),
                        bits & bits - 1,
                    )
                at += 4
                if not bits:
                    break
        total = simd.splat(np.float32(0), LANES)
        for gap in gaps[:count]:
            total = total + simd.to_float(simd.load(rounded, gap * LANES, LANES), np.float32)
        simd.store(products, snp * LANES, simd.load(products, snp * LANES, LANES) + total * weights[snp])


@kernel
def _add_squares(products: Floats, in_sum: Floats, in_peak: Floats, sums: Floats, peaks: Floats) -> None:
    """Add the weighted squares of m x LANES `products` to (m,) `sums`, and raise (m,) `peaks` to them."""
    sum_weights, peak_weights = simd.load(in_sum, 0, LANES), simd.load(in_peak, 0, LANES)
    for snp in range(len(sums)):
        product = simd.load(products, snp * LANES, LANES)
        square = product * product
        sums[snp] += simd.total(square * sum_weights)
        peaks[snp] = max(peaks[snp], simd.largest(square * peak_weights))


def _weights(panel: PackedPanel, block: slice, deviations: bool) -> Floats:
    weights = np.empty((5, block.stop - block.start), np.float32)
    if deviations:
        none, one, two, _ = dominance.deviations(panel.take(block).classes()).T
        weights[_GENOTYPES], weights[_CONSTANT] = (two - none) / 2, (two + none) / 2
        weights[_HETEROZYGOUS] = one - weights[_CONSTANT]
    else:
        weights[_GENOTYPES], weights[_HETEROZYGOUS], weights[_CONSTANT] = 1, 0, -panel.mean[block]
    missing = panel.counts[block, MISSING]
    weights[_FEW_MISSING] = -weights[_CONSTANT] * (missing > 0)
    weights[_MISSING] = weights[_FEW_MISSING] * (missing > int(_FEW * panel.store.sample_count))
    weights[_FEW_MISSING] -= weights[_MISSING]
    return weights


class _Rounded:
    """Vectors over a panel's samples, in groups of LANES."""

    def __init__(self, panel: PackedPanel, vectors: Floats) -> None:
        groups, tiles = -(-len(vectors) // LANES), -(-panel.store.sample_count // TILE)
        self._panel, self._rounded = panel, np.zeros((groups, tiles * TILE, LANES), np.int16)
        totals, self.units = np.zeros((2, groups * LANES))
        _round(np.ascontiguousarray(vectors, float), panel.samples, self._rounded, totals, self.units)
        self._totals = totals.reshape(groups, LANES).astype(np.float32)
        self._used = self._rounded.reshape(groups, tiles, -1).view(np.int64).any(axis=2)

    def multiply(self, deviations: bool, receive: Callable[[slice, slice, Floats], None]) -> None:
        """`receive` takes some SNPs, some lanes, and their products in the lanes' `units`."""
        panel, packed = self._panel, self._panel.store.packed
        mask = sample_mask(panel.samples, packed.shape[1])

        def of_block(block: slice) -> None:
            rows, weights = panel.rows[block], _weights(panel, block, deviations)
            products, gappy = simd.aligned_zeros((len(rows), LANES), np.float32), weights[_FEW_MISSING].any()
            for group, vectors in enumerate(zip(self._rounded, self._used, self._totals, strict=True)):
                _multiply(packed, rows, weights, *vectors, tables.of_this_thread(), products)
                if gappy:
                    _add_gaps(packed, rows, mask, weights[_FEW_MISSING], vectors[0], products)
                receive(block, slice(group * LANES, (group + 1) * LANES), products)

        # No product depends on the blocks, so they can suit the threads.
        count = -(-panel.m // (parallel.threads() * _A_CALL)) * parallel.threads()
        parallel.each(of_block, parallel.blocks(panel.m, max(-(-panel.m // max(count, 1)), _A_TABLE // 2)))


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
