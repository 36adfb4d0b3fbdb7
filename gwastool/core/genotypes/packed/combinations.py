"""Sums of a panel's SNPs with 32 sets of coefficients at a time: the transpose of `products`.

Here a byte holds one sample's calls at four SNPs, and indexes a table of their 256 sums.
"""

from typing import TYPE_CHECKING

import numpy as np

from gwastool.core.arrays import Bytes, Floats, Ints
from gwastool.core.compiling import simd
from gwastool.core.compiling.jit import inlined, kernel
from gwastool.core.genotypes.interface import VECTORS_A_PASS as LANES
from gwastool.core.genotypes.packed.products import TABLE, TILE, thread_scratch

if TYPE_CHECKING:
    from gwastool.core.genotypes.packed.store import PackedPanel

_SNPS = 4 * TILE
_WIDTH = 1040  # bytes of a row whose sums stay in the cache together, and a gap as in TABLE


@inlined
def _fill(table: Ints, by_code: Floats, coefficients: Floats, rounded: Ints, units: Floats) -> None:
    """For up to _SNPS SNPs. `units` (LANES,) undo the scale at which no sum can overflow."""
    for lane in range(LANES):
        units[lane] = 1e-30
    for snp in range(len(by_code)):
        largest = max(abs(by_code[snp, 0]), abs(by_code[snp, 3])) / np.float32(32767 - _SNPS)
        for lane in range(LANES):
            units[lane] += abs(coefficients[snp, lane]) * largest
    for snp in range(_SNPS):
        origin, step = (snp >> 2) * TABLE, LANES << (2 * (snp & 3))
        if not snp & 3:
            simd.store(table, origin, simd.splat(np.int16(0), LANES))
        if snp >= len(by_code):
            continue
        for code in range(4):
            for lane in range(LANES):
                rounded[code, lane] = np.rint(coefficients[snp, lane] * by_code[snp, code] / units[lane])
        for at in range(origin, origin + step, LANES):
            known = simd.load(table, at, LANES)
            for code in range(4):
                simd.store(table, at + code * step, known + simd.load(rounded, code * LANES, LANES))


@inlined
def _regroup(packed: Bytes, rows: Ints, first: int, width: int, quads: Bytes) -> None:
    """`quads` (TILE, 4, _WIDTH) receives a byte for each four SNPs, place in a byte, and byte of a row."""
    for snp in range(_SNPS):
        source = packed[rows[min(snp, len(rows) - 1)], first : first + width]
        kept, mask = np.uint8(255 if snp & 3 else 0), np.uint8(3 if snp < len(rows) else 0)
        for slot in range(4):
            at, down, up, whole = (snp // 4 * 4 + slot) * _WIDTH, 2 * slot, 2 * (snp & 3), width // 64 * 64
            for byte in range(0, whole, 64):
                codes = simd.load(source, byte, 64) >> down & mask
                simd.store(quads, at + byte, simd.load(quads, at + byte, 64) & kept | codes << up)
            target = quads[snp >> 2, slot]
            for byte in range(whole, width):
                target[byte] = target[byte] & kept | (source[byte] >> down & mask) << up


@kernel
def _combine(
    packed: Bytes, rows: Ints, by_code: Floats, coefficients: Floats, table: Ints, out: Floats
) -> None:
    """Add to `out` (4 x bytes of a row, LANES). `by_code` is (m, 4) and `coefficients` (m, LANES)."""
    quads, rounded = np.zeros((TILE, 4, _WIDTH), np.uint8), np.empty((4, LANES), np.int16)
    units, pieces = np.empty(LANES, np.float32), -(-packed.shape[1] // (_WIDTH - 16))
    usual = -(-packed.shape[1] // (64 * pieces)) * 64
    for piece in range(-(-packed.shape[1] // usual)):
        first = piece * usual
        width = min(usual, packed.shape[1] - first)
        for start in range(0, len(rows), _SNPS):
            end = start + _SNPS
            _fill(table, by_code[start:end], coefficients[start:end], rounded, units)
            _regroup(packed, rows[start:end], first, width, quads)
            following = rows[end : end + _SNPS]
            unit = simd.load(units, 0, LANES)
            for sample in range(4 * width):
                if not sample & 3 and (sample >> 2) % _SNPS < len(following):
                    byte = first + (sample >> 8) * 64
                    simd.prefetch(packed, following[(sample >> 2) % _SNPS] * packed.shape[1] + byte)
                total, at = simd.splat(np.int16(0), LANES), (sample & 3) * _WIDTH + (sample >> 2)
                for quad in range(TILE):
                    value = np.int64(simd.lane(simd.load(quads, 4 * quad * _WIDTH + at, 1), 0))
                    total = total + simd.load(table, quad * TABLE + value * LANES, LANES)
                at = (4 * first + sample) * LANES
                simd.store(out, at, simd.load(out, at, LANES) + simd.to_float(total, np.float32) * unit)


def combined(panel: PackedPanel, coefficients: Floats) -> Floats:
    packed, by_code = panel.store.packed, panel.by_code(slice(None)).astype(np.float32)
    count = coefficients.shape[1]
    out = np.empty((count, panel.n), np.float32)
    for first in range(0, count, LANES):
        own, sums = (
            np.zeros((panel.m, LANES), np.float32),
            simd.aligned_zeros((4 * packed.shape[1], LANES), np.float32),
        )
        own[:, : count - first] = coefficients[:, first : first + LANES]
        _combine(packed, panel.rows, by_code, own, thread_scratch()[0], sums)
        out[first : first + LANES] = sums[panel.samples, : count - first].T
    return out
