"""`products` and `combinations` of a few vectors, one at a time, for which tables do not pay."""

from typing import TYPE_CHECKING

import numpy as np

from gwastool.core import parallel
from gwastool.core.arrays import Bytes, Floats, Ints
from gwastool.core.compiling import simd
from gwastool.core.compiling.jit import kernel
from gwastool.core.genotypes.packed.bits import BLOCK, sixteen, word_at

if TYPE_CHECKING:
    from gwastool.core.genotypes.packed.store import PackedPanel

MOST_VECTORS = 4


@kernel
def _multiply(packed: Bytes, rows: Ints, by_code: Floats, vector: Floats, out: Floats) -> None:
    """Fill (m,) `out`. `by_code` is (m, 4), and `vector` covers the words of a row."""
    for snp in range(len(rows)):
        values, low = simd.load(by_code, 4 * snp, 4), simd.splat(np.float32(0), 16)
        high, row = low, rows[snp]
        for word in range(len(vector) // 32):
            bits = word_at(packed, row, word)
            low = low + sixteen(bits, values) * simd.load(vector, 32 * word, 16)
            high = high + sixteen(bits >> 32, values) * simd.load(vector, 32 * word + 16, 16)
        out[snp] = simd.total(low + high)


@kernel
def _combine(packed: Bytes, rows: Ints, by_code: Floats, out: Floats) -> None:
    """Add the rows to `out`, which covers their words. `by_code` is (m, 4)."""
    for snp in range(len(rows)):
        values, row = simd.load(by_code, 4 * snp, 4), rows[snp]
        for word in range(len(out) // 32):
            bits, at = word_at(packed, row, word), 32 * word
            simd.store(out, at, simd.load(out, at, 16) + sixteen(bits, values))
            simd.store(out, at + 16, simd.load(out, at + 16, 16) + sixteen(bits >> 32, values))


def _over_words(panel: "PackedPanel", count: int) -> Floats:
    zeros: Floats = simd.aligned_zeros((count, -(-panel.store.packed.shape[1] // 8) * 32), np.float32)
    return zeros


def products(panel: "PackedPanel", vectors: Floats) -> Floats:
    spread, out = _over_words(panel, len(vectors)), np.empty((len(vectors), panel.m), np.float32)
    spread[:, panel.samples] = vectors

    def multiply(block: slice) -> None:
        by_code = panel.by_code(block).astype(np.float32)
        for vector, own in zip(spread, out, strict=True):
            _multiply(panel.store.packed, panel.rows[block], by_code, vector, own[block])

    parallel.each(multiply, parallel.blocks(panel.m, BLOCK))
    return out.T


def combined(panel: "PackedPanel", coefficients: Floats) -> Floats:
    sums, by_code = _over_words(panel, coefficients.shape[1]), panel.by_code(slice(None))
    for own, column in zip(sums, coefficients.T, strict=True):
        _combine(panel.store.packed, panel.rows, (by_code * column[:, None]).astype(np.float32), own)
    return sums[:, panel.samples]
