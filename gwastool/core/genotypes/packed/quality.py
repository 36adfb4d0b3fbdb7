"""Statistics of genotype quality, computed on the packed bytes."""

import numpy as np

from gwastool.core import parallel
from gwastool.core.arrays import Bytes, Floats, Ints
from gwastool.core.compiling import simd
from gwastool.core.compiling.jit import inlined, kernel
from gwastool.core.genotypes.bed_code import HET, HOM_A1, HOM_A2, pack
from gwastool.core.genotypes.packed.bits import BLOCK, frozen, sample_mask

_REMEMBERED_BITS = 17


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


@inlined
def _likelihood_ratio(het: int, step: int, rare: int, common: int) -> float:
    """P(het + step heterozygotes) / P(het) given the allele counts, for a step of 2 or -2."""
    if step > 0:
        return (rare - het) * (common - het) / ((het + 2.0) * (het + 1.0))
    return het * (het - 1.0) / ((rare - het + 2.0) * (common - het + 2.0))


@inlined
def _exact_p(observed: int, rare: int, common: int) -> float:
    middle = rare * common // max(rare + common, 1)
    middle += (middle ^ rare) & 1
    step = 2 if observed > middle else -2
    limit = 1.0
    for het in range(middle, observed, step):
        limit *= _likelihood_ratio(het, step, rare, common)
        if limit < 1e-300:
            return 0.0
    limit *= 1 + 1e-9
    total, tail = 1.0, 1.0 if limit >= 1 else 0.0
    for step in range(-2, 3, 4):
        het, likelihood = middle, 1.0
        while likelihood > limit * 1e-12:
            likelihood *= _likelihood_ratio(het, step, rare, common)
            het += step
            total += likelihood
            if likelihood <= limit:
                tail += likelihood
    return tail / total


@kernel
def _hardy_weinberg(counts: Ints, seen: Ints, seen_p: Floats, out: Floats) -> None:
    """Fill (m,) `out` from (m, 4) `counts`.

    Many SNPs share their counts, so recent ones are kept by their hash in `seen` (slots, 3) and `seen_p`
    (slots,).
    """
    for snp in range(len(counts)):
        het, first, second = (
            np.int64(counts[snp, HET]),
            np.int64(counts[snp, HOM_A1]),
            np.int64(counts[snp, HOM_A2]),
        )
        rare, common = 2 * min(first, second) + het, 2 * max(first, second) + het
        slot = ((het * 7919 + rare) * 104729 + common) * 2654435761 >> 15 & (len(seen) - 1)
        if seen[slot, 0] != het or seen[slot, 1] != rare or seen[slot, 2] != common:
            seen[slot, 0], seen[slot, 1], seen[slot, 2] = het, rare, common
            seen_p[slot] = _exact_p(het, rare, common)  # type: ignore[arg-type]
        out[snp] = seen_p[slot]


def hardy_weinberg(counts: Ints) -> Floats:
    """Two-sided exact P (Wigginton et al. 2005) for (m, 4) genotype counts."""
    counts, out = np.ascontiguousarray(counts, np.int32), np.empty(len(counts))

    def test(block: slice) -> None:
        seen = np.full((1 << _REMEMBERED_BITS, 3), -1, np.int32)
        _hardy_weinberg(counts[block], seen, np.empty(len(seen)), out[block])

    parallel.each(test, parallel.blocks(len(counts), 64 * BLOCK))
    return out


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
