"""`products` and `combinations` of a few vectors, one at a time, for which tables do not pay.

A lane of 16 bits holds eight calls. Shifted, it is one of them plus four times the lane shifted further. So
calls need no unpacking: the surplus cancels exactly, in arithmetic that wraps around.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from gwastool.core import parallel
from gwastool.core.arrays import Bytes, Floats, Ints
from gwastool.core.compiling import simd
from gwastool.core.compiling.jit import inlined, kernel
from gwastool.core.genotypes.bed_code import MISSING

if TYPE_CHECKING:
    from gwastool.core.genotypes.packed.store import PackedPanel

LANES = 16
CHUNK = 2 * LANES  # bytes. A row needs one at least
MOST_VECTORS = 5
_TERMS = 64  # in a sum of 16 bits
_LARGEST_SUM = 32767 - _TERMS
_AHEAD = 2048  # bytes. The CPU itself does not read ahead across the pages of a mapped file
_GENOTYPES_A_CALL = 1 << 24


@inlined
def _calls(packed: Bytes, row: int, chunk: int) -> Any:
    """Lanes of the copies of A2, and of whether a call is missing. The last chunk overlaps the one before."""
    at = row * packed.shape[1] + min(chunk * CHUNK, packed.shape[1] - CHUNK)
    bits = simd.load_as(packed, at, LANES, np.int16)
    low, high = bits & 0x5555, bits >> 1 & 0x5555
    return high + (high & low), low - (high & low)


@inlined
def _shifted(calls: Any, slot: int) -> Any:
    """With zeros coming in."""
    return calls >> 2 * slot & (0xFFFF >> 2 * slot)


@inlined
def _dot(calls: Any, vector: Ints, chunk: int) -> Any:
    total = simd.splat(np.int16(0), LANES)
    for slot in range(8):
        total = total + _shifted(calls, slot) * simd.load(vector, (8 * chunk + slot) * LANES, LANES)
    return total


@inlined
def _place(sample: int, width: int) -> Any:
    """Among (chunks, 8, LANES), for a row of `width` bytes."""
    moved = sample + 4 * (-width % CHUNK) * (sample >= width // CHUNK * 4 * CHUNK)
    return np.uint64(moved & ~127 | (moved & 7) << 4 | moved >> 3 & 15)


@kernel
def _round(vector: Floats, samples: Ints, width: int) -> tuple[Ints, Ints, float]:
    """The (n,) `vector` as `_multiply` takes it, and what undoes its scale."""
    tiles = -(-width * 4 // (_TERMS * LANES))
    laid, sizes = np.zeros(tiles * _TERMS * LANES), np.zeros((tiles, LANES))
    for index in range(len(samples)):
        laid[_place(samples[index], width)] = vector[index]
    for at in range(0, len(laid), LANES):
        own, tile = simd.load(laid, at, LANES), at // (_TERMS * LANES) * LANES
        simd.store(sizes, tile, simd.load(sizes, tile, LANES) + simd.select(own > 0.0, own, own * -1.0))
    unit, slots, totals = 1e-300, np.empty(len(laid), np.int16), np.zeros((tiles, LANES), np.int16)
    for tile in range(tiles):
        unit = max(unit, simd.largest(simd.load(sizes, tile * LANES, LANES)) / _LARGEST_SUM)
    before = simd.splat(np.int16(0), LANES)
    for at in range(0, len(laid), LANES):
        whole, tile = (
            simd.rounded(simd.load(laid, at, LANES) * (1 / unit), np.int16),
            at // (_TERMS * LANES) * LANES,
        )
        simd.store(totals, tile, simd.load(totals, tile, LANES) + whole)
        simd.store(slots, at, whole - before * (4 if at % (8 * LANES) else 0))
        before = whole
    return slots, totals, unit


@kernel
def _multiply(
    packed: Bytes,
    rows: Ints,
    counts: Ints,
    means: Floats,
    vector: Ints,
    totals: Ints,
    unit: float,
    out: Floats,
) -> None:
    """Fill (m,) `out` for the (m,) `rows` with their (m, 4) `counts` and (m,) `means`.

    `vector` has each slot less four times the one before. `totals` (tiles, LANES) has its true sums over each
    _TERMS calls.
    """
    zero, everyone, whole = simd.splat(np.float32(0), LANES), 0.0, -(-packed.shape[1] // CHUNK)
    for tile in range(len(totals)):
        everyone += simd.total(simd.to_float(simd.load(totals, tile * LANES, LANES), np.float64))
    for snp in range(len(rows)):
        row, products, absent = rows[snp], zero, zero
        for tile in range(len(totals)):
            chunks = range(tile * _TERMS // 8, min((tile + 1) * _TERMS // 8, whole))
            own = simd.load(totals, tile * LANES, LANES)
            for chunk in chunks:
                simd.prefetch(packed, row * packed.shape[1] + chunk * CHUNK + _AHEAD)
                own = own - _dot(_calls(packed, row, chunk)[0], vector, chunk)
            if counts[snp, MISSING]:
                missing = simd.splat(np.int16(0), LANES)
                for chunk in chunks:
                    missing = missing + _dot(_calls(packed, row, chunk)[1], vector, chunk)
                own, absent = own - missing, absent + simd.to_float(missing, np.float32)
            products = products + simd.to_float(own, np.float32)
        out[snp] = (simd.total(products) - means[snp] * (everyone - simd.total(absent))) * unit


@inlined
def _added(sums: Any, calls: Any, times: Any) -> Any:
    return (
        sums[0] + calls * times,
        sums[1] + _shifted(calls, 1) * times,
        sums[2] + _shifted(calls, 2) * times,
        sums[3] + _shifted(calls, 3) * times,
        sums[4] + _shifted(calls, 4) * times,
        sums[5] + _shifted(calls, 5) * times,
        sums[6] + _shifted(calls, 6) * times,
        sums[7] + _shifted(calls, 7) * times,
    )


@kernel
def _combine(
    packed: Bytes, rows: Ints, counts: Ints, means: Floats, coefficients: Floats, samples: Ints, out: Floats
) -> None:
    """Fill (n,) `out` with the sum of the centred rows, times their (m,) `coefficients`."""
    laid = np.zeros((-(-packed.shape[1] // CHUNK), 8 * LANES), np.float32)
    of_copies, of_gaps = np.empty(_TERMS, np.int16), np.empty(_TERMS, np.int16)
    gappy, zero, width = np.empty(_TERMS, np.int64), simd.splat(np.int16(0), LANES), packed.shape[1]
    for start in range(0, len(rows), _TERMS):
        count, unit, total, centre, with_gaps = min(_TERMS, len(rows) - start), 1e-30, 0.0, 0.0, 0
        for snp in range(start, start + count):
            unit += abs(coefficients[snp]) / _LARGEST_SUM
        for snp in range(start, start + count):
            whole = np.rint(coefficients[snp] / unit)
            of_copies[snp - start], total, centre = (
                np.int64(-whole),
                total + whole,
                centre + whole * means[snp],
            )
            gappy[with_gaps], of_gaps[with_gaps] = rows[snp], np.int64(np.rint(whole * means[snp]) - whole)
            with_gaps += counts[snp, MISSING] > 0
        for chunk in range(len(laid)):
            sums = zero, zero, zero, zero, zero, zero, zero, zero
            # Near a row's end, that is the start of one of the next rows.
            ahead = (chunk + 8) * CHUNK + (_TERMS - 1) * width * (chunk + 8 >= len(laid))
            for place in range(np.uint64(count)):
                row = rows[np.uint64(start) + place]
                simd.prefetch(packed, row * width + ahead)
                sums = _added(sums, _calls(packed, row, chunk)[0], of_copies[place])
            for place in range(np.uint64(with_gaps)):
                sums = _added(sums, _calls(packed, gappy[place], chunk)[1], of_gaps[place])
            for slot in range(8):
                own = sums[slot] - (sums[slot + 1] if slot < 7 else zero) * 4 + np.int64(total)
                at, more = (8 * chunk + slot) * LANES, (simd.to_float(own, np.float32) - centre) * unit
                simd.store(laid, at, simd.load(laid, at, LANES) + more)
    for index in range(len(samples)):
        out[index] = simd.lane(simd.load(laid, _place(samples[index], width), 1), 0)


def products(panel: PackedPanel, vectors: Floats) -> Floats:
    packed, out = panel.store.packed, np.empty((len(vectors), panel.m), np.float32)
    rounded = [
        _round(vector, panel.samples, packed.shape[1]) for vector in np.ascontiguousarray(vectors, float)
    ]

    def multiply(block: slice) -> None:
        for vector, own in zip(rounded, out, strict=True):
            _multiply(packed, panel.rows[block], panel.counts[block], panel.mean[block], *vector, own[block])

    parallel.each(multiply, parallel.blocks(panel.m, max(_GENOTYPES_A_CALL // panel.n, 512)))
    return out.T


def combined(panel: PackedPanel, coefficients: Floats) -> Floats:
    out = np.empty((coefficients.shape[1], panel.n), np.float32)
    for own, column in zip(out, np.ascontiguousarray(coefficients.T, float), strict=True):
        _combine(panel.store.packed, panel.rows, panel.counts, panel.mean, column, panel.samples, own)
    return out
