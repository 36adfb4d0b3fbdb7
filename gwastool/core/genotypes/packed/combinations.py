"""Sums of a panel's SNPs with 32 sets of coefficients at a time, by `tables` of SNPs.

This is the transpose of `products`.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from gwastool.core.arrays import Bytes, Floats, Ints
from gwastool.core.compiling import simd
from gwastool.core.compiling.jit import inlined, kernel
from gwastool.core.genotypes.interface import VECTORS_A_PASS as LANES
from gwastool.core.genotypes.packed import tables
from gwastool.core.genotypes.packed.tables import TABLE, TABLES, TILE

if TYPE_CHECKING:
    from gwastool.core.genotypes.packed.store import PackedPanel

_PIECE = 1024  # bytes of a row whose sums stay in the cache together
_WIDTH = _PIECE + 64  # with a gap as in TABLE


@inlined
def _fill(table: Ints, by_code: Floats, coefficients: Floats, lane: int, values: Ints) -> Any:
    """For up to TILE SNPs, and the coefficients from `lane`. Returns what undoes the scale of each."""
    zero, units = simd.splat(np.float32(0), LANES), simd.splat(np.float32(1e-30), LANES)
    for snp in range(len(by_code)):
        own = simd.load(coefficients, snp * coefficients.shape[1] + lane, LANES)
        largest = max(abs(by_code[snp, 0]), abs(by_code[snp, 3])) / np.float32(tables.LARGEST_SUM)
        units = units + simd.select(own > zero, own, zero - own) * largest
    scales = simd.splat(np.float32(1), LANES) / units
    for number in range(TABLES):
        for call in range(3):
            snp = min(3 * number + call, len(by_code) - 1)
            own = simd.load(coefficients, snp * coefficients.shape[1] + lane, LANES) * scales
            for code in range(4):
                value = by_code[snp, code] if snp == 3 * number + call else np.float32(0)
                simd.store(values, (4 * call + code) * LANES, simd.rounded(own * value, np.int16))
        tables.fill(table, number, values)
    return units


@inlined
def _regroup(packed: Bytes, rows: Ints, first: int, width: int, indices: Bytes) -> None:
    """`indices` (4, TABLES, _WIDTH) receives one for each place in a byte, three SNPs, and byte of a row."""
    for number in range(TABLES):
        a = packed[rows[min(3 * number, len(rows) - 1)], first : first + width]
        b = packed[rows[min(3 * number + 1, len(rows) - 1)], first : first + width]
        c = packed[rows[min(3 * number + 2, len(rows) - 1)], first : first + width]
        for slot in range(4):
            at, down = (slot * TABLES + number) * _WIDTH, 2 * slot
            for byte in range(0, width - 31, 32):
                low, middle, high = simd.load(a, byte, 32), simd.load(b, byte, 32), simd.load(c, byte, 32)
                simd.store(
                    indices, at + byte, low >> down & 3 | (middle >> down & 3) << 2 | (high >> down & 3) << 4
                )
            for byte in range(width & ~31, width):
                indices[slot, number, byte] = (
                    a[byte] >> down & 3 | (b[byte] >> down & 3) << 2 | (c[byte] >> down & 3) << 4
                )


@kernel
def _combine(
    packed: Bytes, rows: Ints, by_code: Floats, coefficients: Floats, table: Ints, out: Floats
) -> None:
    """Add to `out` (groups, 4, bytes, LANES). `by_code` is (m, 4) and `coefficients` (m, groups x LANES)."""
    indices, values = np.zeros((4, TABLES, _WIDTH), np.uint8), np.empty((3, 4, LANES), np.int16)
    whole = out.shape[2]
    usual = -(-whole // (64 * -(-whole // _PIECE))) * 64
    for piece in range(-(-whole // usual)):
        first = piece * usual
        width = min(usual, whole - first)
        for start in range(0, len(rows), TILE):
            end = start + TILE
            _regroup(packed, rows[start:end], first, width, indices)
            following, fetched = rows[end : end + TILE], 0
            for group in range(len(out)):
                units = _fill(table, by_code[start:end], coefficients[start:end], group * LANES, values)
                for slot in range(4):
                    for byte in range(width):
                        if not byte & 1 and fetched & 127 < len(following) and fetched < 2 * width:
                            row = following[fetched & 127]
                            simd.prefetch(packed, row * packed.shape[1] + first + (fetched >> 7) * 64)
                        fetched += not byte & 1
                        total = zero = simd.splat(np.int16(0), LANES)
                        for part in range(TABLES // 8):
                            own = zero
                            for number in range(8):
                                at = (slot * TABLES + 8 * part + number) * _WIDTH + byte
                                index = np.int64(simd.lane(simd.load(indices, at, 1), 0))
                                own = own + simd.load(
                                    table, (8 * part + number) * TABLE + index * LANES, LANES
                                )
                            total = total + own
                        at = ((4 * group + slot) * whole + first + byte) * LANES
                        simd.store(
                            out, at, simd.load(out, at, LANES) + simd.to_float(total, np.float32) * units
                        )


def combined(panel: PackedPanel, coefficients: Floats) -> Floats:
    count, samples = coefficients.shape[1], panel.samples
    groups, by_code = -(-count // LANES), panel.by_code(slice(None)).astype(np.float32)
    padded = np.pad(coefficients, ((0, 0), (0, -count % LANES))) if count % LANES else coefficients
    sums = simd.aligned_zeros((groups, 4, int(samples[-1]) // 4 + 1, LANES), np.float32)
    single = np.ascontiguousarray(padded, np.float32)
    _combine(panel.store.packed, panel.rows, by_code, single, tables.of_this_thread(), sums)
    by_sample: Floats = sums[:, samples & 3, samples >> 2]
    return by_sample.transpose(0, 2, 1).reshape(-1, panel.n)[:count]
