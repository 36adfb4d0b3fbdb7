"""Counts and decodes the calls of packed rows."""

from typing import Any

import numpy as np

from gwastool.core import parallel
from gwastool.core.arrays import Bytes, Floats, Ints, frozen
from gwastool.core.compiling import simd
from gwastool.core.compiling.jit import inlined, kernel
from gwastool.core.genotypes.bed_code import HET, HOM_A1, HOM_A2, MISSING, pack

BLOCK = 4096  # SNPs that a thread takes at a time
WORD = 8
_SHIFTS = np.arange(0, 32, 2, dtype=np.int32)


def sample_mask(samples: Ints, width: int) -> Ints:
    """Pairs of 64-bit words over a row of `width` bytes, with the low bit of each listed sample set."""
    codes = np.zeros((1, -(-width // 16) * 64), np.uint8)
    codes[0, samples] = 1
    return pack(codes).ravel().view(np.int64)


@inlined
def word_from(packed: Bytes, offset: int) -> Any:
    """The 32 calls from any byte of a matrix of WORD bytes or more. Nothing is read past its end."""
    within = min(offset, packed.size - WORD)
    return simd.load_word(packed, within) >> (8 * (offset - within) & 63)


@inlined
def word_at(packed: Bytes, row: int, word: int) -> Any:
    """32 samples of a row. Bits past the row's end are arbitrary, for a mask to remove."""
    return word_from(packed, row * packed.shape[1] + WORD * word)


@inlined
def sixteen(row: Bytes, sample: int, by_code: Any) -> Any:
    """The values of 16 samples from a multiple of 4, given four lanes with those of the codes."""
    bits = simd.splat(simd.load_half_word(row, sample >> 2), 16)
    return simd.lookup(by_code, (bits >> simd.load(_SHIFTS, 0, 16)) & 3)


@kernel
def _count(packed: Bytes, rows: Ints, mask: Ints, n: int, counts: Ints) -> None:
    """Fill (m, 4) `counts` for (m,) `rows` of `packed`, among the n samples of a `sample_mask`."""
    for snp in range(len(rows)):
        low_bits = high_bits = both = 0
        for word in range(len(mask)):
            bits = word_at(packed, rows[snp], word)
            low, high = bits & mask[word], (bits >> 1) & mask[word]
            low_bits += simd.popcount(low)
            high_bits += simd.popcount(high)
            both += simd.popcount(low & high)
        counts[snp, HOM_A1] = n - low_bits - high_bits + both
        counts[snp, MISSING] = low_bits - both
        counts[snp, HET] = high_bits - both
        counts[snp, HOM_A2] = both


def count_genotypes(packed: Bytes, rows: Ints, samples: Ints) -> Ints:
    """(len(rows), 4) counts of each code among `samples`."""
    packed, mask = frozen(packed), sample_mask(samples, packed.shape[1])
    counts = np.empty((len(rows), 4), np.int32)
    parallel.each(
        lambda block: _count(packed, rows[block], mask, len(samples), counts[block]),
        parallel.blocks(len(rows), 8 * BLOCK),
    )
    return counts


@kernel
def decode(packed: Bytes, rows: Ints, samples: Ints, values: Floats, out: Floats) -> None:
    """Fill (m, n) `out` for (m,) `rows` of `packed` and (n,) `samples`, by the codes' (m, 4) `values`."""
    first = samples[0]
    done = len(samples) // 16 * 16 if samples[-1] - first == len(samples) - 1 and not first & 3 else 0
    for snp in range(len(rows)):
        simd.prefetch(packed, rows[min(snp + 8, len(rows) - 1)] * packed.shape[1] + (first >> 2))
        row, value, target = packed[rows[snp]], values[snp], out[snp]
        by_code = simd.load(value, 0, 4)
        for at in range(0, done, 16):
            simd.store(target, at, sixteen(row, first + at, by_code))
        for index in range(np.uint64(done), np.uint64(len(samples))):
            sample = samples[index]
            target[index] = value[(row[np.uint64(sample >> 2)] >> (2 * (sample & 3))) & 3]
