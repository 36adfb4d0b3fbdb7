"""Counts and decodes the calls of packed rows."""

from typing import Any

import numpy as np

from gwastool.core import parallel
from gwastool.core.arrays import Bytes, Floats, Ints
from gwastool.core.compiling import simd
from gwastool.core.compiling.jit import inlined, kernel
from gwastool.core.genotypes.bed_code import HET, HOM_A1, HOM_A2, MISSING, pack

BLOCK = 4096  # SNPs that a thread takes at a time
WORD, PLANE = 8, 4  # bytes, and words
_GENOTYPES_A_CALL = 1 << 25
_LOW = 0x5555555555555555
_SHIFTS, _NUMBERS = np.arange(0, 32, 2, dtype=np.int32), np.arange(PLANE)


def sample_mask(samples: Ints, width: int) -> Ints:
    """64-bit words, in eights, over a row of `width` bytes, with the low bit of each listed sample set."""
    codes = np.zeros((1, -(-width // 64) * 256), np.uint8)
    codes[0, samples] = 1
    return pack(codes).ravel().view(np.int64)


@inlined
def word_from(packed: Bytes, offset: int) -> Any:
    """The 32 calls from any byte of a matrix. Nothing is read past its end, or its first WORD bytes."""
    within = min(offset, max(packed.size - WORD, 0))
    return simd.load_word(packed, within) >> (8 * (offset - within) & 63)


@inlined
def word_at(packed: Bytes, row: int, word: int) -> Any:
    """32 samples of a row. Bits past the row's end are arbitrary, for a mask to remove."""
    return word_from(packed, row * packed.shape[1] + WORD * word)


@inlined
def words_from(packed: Bytes, offset: int) -> Any:
    """PLANE lanes of `word_from`."""
    if offset + PLANE * WORD <= packed.size:
        return simd.load_as(packed, offset, PLANE, np.int64)
    words, numbers = simd.splat(np.int64(0), PLANE), simd.load(_NUMBERS, 0, PLANE)
    for word in range(PLANE):
        words = simd.select(numbers > word - 1, word_from(packed, offset + WORD * word), words)
    return words


@inlined
def planes_at(packed: Bytes, row: int, mask: Ints, at: int) -> Any:
    """The low and high bits of the samples of a `sample_mask`, and those. Two words interleave into one."""
    start = row * packed.shape[1] + 2 * WORD * at
    simd.prefetch(packed, start + 2048)
    one, other = words_from(packed, start), words_from(packed, start + PLANE * WORD)
    wanted = simd.load(mask, 2 * at, PLANE) | simd.load(mask, 2 * at + PLANE, PLANE) << 1
    return (one & _LOW | (other & _LOW) << 1) & wanted, (one >> 1 & _LOW | other & ~_LOW) & wanted, wanted


@inlined
def sixteen(row: Bytes, sample: int, by_code: Any) -> Any:
    """The values of 16 samples from a multiple of 4, given four lanes with those of the codes."""
    bits = simd.splat(simd.load_half_word(row, sample >> 2), 16)
    return simd.lookup(by_code, (bits >> simd.load(_SHIFTS, 0, 16)) & 3)


@kernel
def _count(
    packed: Bytes, rows: Ints, mask: Ints, n: int, counts: Ints, mean: Floats, squares: Floats
) -> None:
    """Fill (m, 4) `counts` and the (m,) others, for `rows` of `packed` and the n samples of the `mask`."""
    for snp in range(len(rows)):
        lows = highs = boths = simd.splat(np.int64(0), PLANE)
        for at in range(0, len(mask) // 2, PLANE):
            low, high, _ = planes_at(packed, rows[snp], mask, at)
            lows, highs = lows + simd.popcount(low), highs + simd.popcount(high)
            boths = boths + simd.popcount(low & high)
        both = simd.total(boths)
        missing, het = simd.total(lows) - both, simd.total(highs) - both
        first = n - missing - het - both
        counts[snp, HOM_A1], counts[snp, MISSING], counts[snp, HET], counts[snp, HOM_A2] = (
            first,
            missing,
            het,
            both,
        )
        mean[snp] = (first - both) / max(n - missing, 1)
        squares[snp] = first + both - (first - both) * mean[snp]


def survey(packed: Bytes, rows: Ints, samples: Ints) -> tuple[Floats, Floats, Ints]:
    """Among `samples`: each row's mean, its sum of squares about that, and (m, 4) counts of each code."""
    mask, found = sample_mask(samples, packed.shape[1]), (np.empty(len(rows)), np.empty(len(rows)))
    counts = np.empty((len(rows), 4), np.int32)
    parallel.each(
        lambda own: _count(packed, rows[own], mask, len(samples), counts[own], found[0][own], found[1][own]),
        parallel.blocks(len(rows), max(_GENOTYPES_A_CALL // max(len(samples), 1), 1024)),
    )
    return *found, counts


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
