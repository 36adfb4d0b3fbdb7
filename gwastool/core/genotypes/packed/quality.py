"""Statistics of genotype quality, computed on the packed bytes."""

import numpy as np

from gwastool.core import parallel
from gwastool.core.arrays import Bytes, Floats, Ints, frozen
from gwastool.core.compiling import simd
from gwastool.core.compiling.jit import kernel
from gwastool.core.genotypes.bed_code import pack
from gwastool.core.genotypes.packed.bits import BLOCK, sample_mask


@kernel
def _count_by_sample(packed: Bytes, rows: Ints, missing: Bytes, het: Bytes, totals: Ints) -> None:
    """Add the missing and the heterozygous calls of (m,) `rows` to (2, 4 x bytes a row) `totals`.

    Counts grow in the single bytes of `missing` and `het` (4, bytes a row), which vectorise well, and move on
    before they overflow.
    """
    width = packed.shape[1]
    for snp in range(len(rows)):
        row = packed[rows[snp]]
        for slot in range(4):
            low, high = np.uint8(1 << 2 * slot), np.uint8(2 << 2 * slot)
            missing_here, het_here = missing[slot], het[slot]
            for byte in range(width):
                code = np.uint8(row[byte] & (low | high))
                missing_here[byte] += np.uint8(code == low)
                het_here[byte] += np.uint8(code == high)
        if snp % 255 == 254 or snp == len(rows) - 1:
            for slot in range(4):
                for byte in range(width):
                    totals[0, 4 * byte + slot] += missing[slot, byte]
                    totals[1, 4 * byte + slot] += het[slot, byte]
                    missing[slot, byte] = het[slot, byte] = 0


def count_by_sample(packed: Bytes, rows: Ints, n: int) -> Ints:
    """(2, n) numbers of missing and of heterozygous calls among `rows`."""
    packed, width = frozen(packed), packed.shape[1]

    def count(block: slice) -> Ints:
        totals = np.zeros((2, 4 * width), np.int64)
        missing, het = np.zeros((2, 4, width), np.uint8)
        _count_by_sample(packed, rows[block], missing, het, totals)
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
