"""Statistics of genotype quality, computed on the packed bytes."""

import numpy as np

from gwastool.core import parallel
from gwastool.core.arrays import Bytes, Floats, Ints, frozen
from gwastool.core.compiling import simd
from gwastool.core.compiling.jit import kernel
from gwastool.core.genotypes.bed_code import pack
from gwastool.core.genotypes.packed.bits import BLOCK, PLANE, WORD, sample_mask, words_from

_HALF_BYTES, _BYTES = 0x1111111111111111, 0x0101010101010101  # the lowest bit of each


@kernel
def _count_by_sample(packed: Bytes, rows: Ints, totals: Ints) -> None:
    """Add the missing and the heterozygous calls of (m,) `rows` to (2, 4 x bytes a row) `totals`.

    Counts grow in the half bytes of words, then in single bytes, and move on before they overflow.
    """
    width = packed.shape[1]
    sums = np.zeros((2, 4, -(-width // (PLANE * WORD)) * PLANE), np.int64)
    for start in range(0, len(rows), 15):
        for at in range(0, sums.shape[2], PLANE):
            a = b = c = d = simd.splat(np.int64(0), PLANE)
            for row in rows[start : start + 15]:
                simd.prefetch(packed, (row + 15) * width + WORD * at)
                bits = words_from(packed, row * width + WORD * at)
                differing = bits ^ bits >> 1
                missing, het = differing & bits, differing & bits >> 1
                a, b = a + (missing & _HALF_BYTES), b + (missing >> 2 & _HALF_BYTES)
                c, d = c + (het & _HALF_BYTES), d + (het >> 2 & _HALF_BYTES)
            for number, halves in enumerate((a, b, c, d)):
                for high in range(2):
                    place = (number // 2 * 4 + number % 2 + 2 * high) * sums.shape[2] + at
                    simd.store(
                        sums, place, simd.load(sums, place, PLANE) + (halves >> 4 * high & 15 * _BYTES)
                    )
        if start % 255 == 240 or start + 15 >= len(rows):
            for kind in range(2):
                for slot in range(4):
                    for byte in range(width):
                        totals[kind, 4 * byte + slot] += sums[kind, slot, byte >> 3] >> 8 * (byte & 7) & 255
                    for at in range(sums.shape[2]):
                        sums[kind, slot, at] = 0


def count_by_sample(packed: Bytes, rows: Ints, n: int) -> Ints:
    """(2, n) numbers of missing and of heterozygous calls among `rows`."""

    def count(block: slice) -> Ints:
        totals = np.zeros((2, 4 * packed.shape[1]), np.int64)
        _count_by_sample(packed, rows[block], totals)
        return totals[:, :n]

    return sum(parallel.each(count, parallel.blocks(len(rows), 8 * BLOCK)), np.zeros((2, n), np.int64))


@kernel
def _subset(packed: Bytes, rows: Ints, samples: Ints, out: Bytes) -> None:
    """Fill (m, ceil(n / 4)) `out` with (m,) `rows` of `packed`, at the (n,) ascending `samples`."""
    for snp in range(len(rows)):
        row, target = packed[rows[snp]], out[snp]
        for byte in range(len(target)):
            first = samples[4 * byte]
            source, shift = np.uint64(first >> 2), 2 * (first & 3)
            if 4 * byte + 4 < len(samples) and samples[4 * byte + 3] == first + 3:
                target[byte] = (row[source] | row[source + np.uint64(1)] << 8) >> shift
            else:
                bits = 0
                for slot in range(min(4, len(samples) - 4 * byte)):
                    sample = samples[4 * byte + slot]
                    bits |= (row[np.uint64(sample >> 2)] >> 2 * (sample & 3) & 3) << 2 * slot
                target[byte] = bits


def subset(packed: Bytes, rows: Ints, samples: Ints) -> Bytes:
    """A packed copy of some rows and some ascending samples, padded with zeros."""
    width = -(-len(samples) // 4)
    if samples[-1] == len(samples) - 1:
        out = packed[rows, :width]
        out[:, -1] &= 0xFF >> 2 * (-len(samples) % 4)
        return out
    packed, out = frozen(packed), np.empty((len(rows), width), np.uint8)
    parallel.each(
        lambda block: _subset(packed, rows[block], samples, out[block]), parallel.blocks(len(rows), BLOCK)
    )
    return out


@kernel
def _first_twins(
    words: Ints, mask: Ints, start: int, most: float, least_called: int, twins: Ints, rates: Floats
) -> None:
    """Fill (k,) `twins` and `rates` for the k samples from `start` on.

    `words` is (samples, words): each sample's calls, packed. `mask` (words,) marks the SNPs among them.
    """
    hopeless = most * 32 * words.shape[1]
    for index in range(len(twins)):
        for other in range(start + index):
            called = differing = 0
            for word in range(words.shape[1]):
                mine, theirs = words[start + index, word], words[other, word]
                both = (~mine | mine >> 1) & (~theirs | theirs >> 1) & mask[word]
                called += simd.popcount(both)
                differing += simd.popcount(((mine ^ theirs) | (mine ^ theirs) >> 1) & both)
                if differing > hopeless:
                    break
            if called >= least_called and differing <= most * called:
                twins[index], rates[index] = other, differing / called
                break


def first_twins(
    packed: Bytes, rows: Ints, samples: Ints, most: float, least_called: int
) -> tuple[Ints, Floats]:
    twins, rates = np.full(len(samples), -1), np.full(len(samples), np.nan)
    mask, chosen = sample_mask(np.arange(len(rows)), -(-len(rows) // 4)), packed[rows]
    words = np.zeros((len(samples), len(mask)), np.int64)
    blocks = parallel.blocks(len(samples), 256)
    for block in blocks:
        codes = chosen[:, samples[block] >> 2] >> (2 * (samples[block] & 3)).astype(np.uint8) & 3
        words.view(np.uint8)[block, : -(-len(rows) // 4)] = pack(codes.T)
    parallel.each(
        lambda block: _first_twins(words, mask, block.start, most, least_called, twins[block], rates[block]),
        blocks,
    )
    return twins, rates
