"""`products` and `combinations` of a few vectors, one at a time, for which tables do not pay."""

from typing import TYPE_CHECKING

import numpy as np

from gwastool.core import parallel
from gwastool.core.arrays import Bytes, Floats, Ints
from gwastool.core.compiling import simd
from gwastool.core.compiling.jit import kernel
from gwastool.core.genotypes.packed.bits import BLOCK, sixteen

if TYPE_CHECKING:
    from gwastool.core.genotypes.packed.store import PackedPanel

MOST_VECTORS, LEAST_SAMPLES = 4, 512
_AHEAD = 2048  # bytes. The CPU itself does not read ahead across the pages of a mapped file


@kernel
def _multiply(packed: Bytes, rows: Ints, by_code: Floats, vector: Floats, out: Floats) -> None:
    """Fill (m,) `out`. `by_code` is (m, 4), and `vector` has four entries for each byte of a row."""
    whole = len(vector) // 64 * 64
    for snp in range(len(rows)):
        row, values, rest = packed[rows[snp]], simd.load(by_code, 4 * snp, 4), np.float32(0)
        a = b = c = d = simd.splat(np.float32(0), 16)
        for at in range(0, whole, 64):
            simd.prefetch(row, at // 4 + _AHEAD)
            a = a + sixteen(row, at, values) * simd.load(vector, at, 16)
            b = b + sixteen(row, at + 16, values) * simd.load(vector, at + 16, 16)
            c = c + sixteen(row, at + 32, values) * simd.load(vector, at + 32, 16)
            d = d + sixteen(row, at + 48, values) * simd.load(vector, at + 48, 16)
        for at in range(whole, len(vector)):
            rest += by_code[snp, row[at >> 2] >> 2 * (at & 3) & 3] * vector[at]
        out[snp] = simd.total(a + b + c + d) + rest


@kernel
def _combine(packed: Bytes, rows: Ints, by_code: Floats, out: Floats) -> None:
    """Add the rows to `out`, which is like the `vector` above. `by_code` is (m, 4)."""
    whole = len(out) // 64 * 64
    for snp in range(len(rows)):
        row, values = packed[rows[snp]], simd.load(by_code, 4 * snp, 4)
        for start in range(0, whole, 64):
            simd.prefetch(row, start // 4 + _AHEAD)
            for at in range(start, start + 64, 16):
                simd.store(out, at, simd.load(out, at, 16) + sixteen(row, at, values))
        for at in range(whole, len(out)):
            out[at] += by_code[snp, row[at >> 2] >> 2 * (at & 3) & 3]


def _over_bytes(panel: PackedPanel, count: int) -> list[Floats]:
    return [simd.aligned_zeros((4 * panel.store.packed.shape[1],), np.float32) for _ in range(count)]


def products(panel: PackedPanel, vectors: Floats) -> Floats:
    spread, out = _over_bytes(panel, len(vectors)), np.empty((len(vectors), panel.m), np.float32)
    for own, vector in zip(spread, vectors, strict=True):
        own[panel.samples] = vector

    def multiply(block: slice) -> None:
        by_code = panel.by_code(block).astype(np.float32)
        for vector, own in zip(spread, out, strict=True):
            _multiply(panel.store.packed, panel.rows[block], by_code, vector, own[block])

    parallel.each(multiply, parallel.blocks(panel.m, BLOCK))
    return out.T


def combined(panel: PackedPanel, coefficients: Floats) -> Floats:
    sums, by_code = _over_bytes(panel, coefficients.shape[1]), panel.by_code(slice(None))
    for own, column in zip(sums, coefficients.T, strict=True):
        _combine(panel.store.packed, panel.rows, (by_code * column[:, None]).astype(np.float32), own)
    return np.array([own[panel.samples] for own in sums])
