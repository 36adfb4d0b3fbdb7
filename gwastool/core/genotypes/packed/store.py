"""Genotypes in PLINK's 2-bit code: a row of bytes a SNP, four samples a byte, lowest bits first.

The codes are 0 for A1/A1, 1 for missing, 2 for A1/A2 and 3 for A2/A2. Values are copies of A1 minus 1,
so swapping a SNP's alleles negates every sum exactly, and no choice depends on allele order.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gwastool.core import parallel
from gwastool.core.arrays import Bools, Bytes, Floats, Ints
from gwastool.core.compiling import simd
from gwastool.core.compiling.jit import inlined, kernel

HOM_A1, MISSING, HET, HOM_A2 = range(4)
BLOCK = 4096


def pack(codes: Ints) -> Bytes:
    """(m, n) codes as (m, ceil(n / 4)) bytes."""
    padded = np.zeros((len(codes), -(-codes.shape[1] // 4) * 4), np.uint8)
    padded[:, : codes.shape[1]] = codes
    quads = padded.view("<u4")
    quads |= quads >> 6
    quads |= quads >> 12
    return quads.astype(np.uint8)


def frozen(packed: Bytes) -> Bytes:
    """A read-only view, the type of a mapped file, so that each kernel compiles once."""
    view = np.ascontiguousarray(packed).view(np.ndarray)
    view.flags.writeable = False
    return view


def sample_mask(samples: Ints, width: int) -> Ints:
    """64-bit words over a row of `width` bytes, with the low bit of each listed sample set."""
    codes = np.zeros((1, -(-width // 8) * 32), np.uint8)
    codes[0, samples] = 1
    return pack(codes).ravel().view(np.int64)


@inlined
def word_at(packed: Bytes, row: int, word: int) -> Any:
    """32 samples of a row. Bits past the row's end are arbitrary, for a mask to remove."""
    offset = row * packed.shape[1] + 8 * word
    if offset + 8 <= packed.size:
        return simd.load_word(packed, offset)
    bits = 0
    for byte in range(8 * word, min(8 * word + 8, packed.shape[1])):
        bits |= np.int64(packed[row, byte]) << (8 * (byte & 7))  # type: ignore[assignment]
    return bits


@kernel
def _count(packed: Bytes, rows: Ints, mask: Ints, n: int, counts: Ints) -> None:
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
def _decode(packed: Bytes, rows: Ints, samples: Ints, values: Floats, out: Floats) -> None:
    for snp in range(len(rows)):
        row, value, target = packed[rows[snp]], values[snp], out[snp]
        if len(samples) == samples[-1] + 1:
            for byte in range(len(samples) // 4):
                for slot in range(4):
                    target[np.uint64(4 * byte + slot)] = value[(row[byte] >> (2 * slot)) & 3]
            done = len(samples) // 4 * 4
        else:
            done = 0
        for index in range(np.uint64(done), np.uint64(len(samples))):
            sample = samples[index]
            target[index] = value[(row[np.uint64(sample >> 2)] >> (2 * (sample & 3))) & 3]


@dataclass(frozen=True)
class Panel:
    """Some SNPs and samples of a packed matrix, which is never copied. Missing calls take the SNP's mean.

    Methods number SNPs from 0 to m - 1; `rows` maps those numbers to the file.
    """

    packed: Bytes
    rows: Ints
    samples: Ints  # ascending
    counts: Ints  # (m, 4), by code
    mean: Floats
    sum_squares: Floats  # about the mean

    @classmethod
    def of(cls, packed: Bytes, rows: Ints, samples: Ints, counts: Ints | None = None) -> Self:
        if counts is None:
            counts = count_genotypes(packed, rows, samples)
        total = counts[:, HOM_A1] - counts[:, HOM_A2]
        mean = total / np.maximum(len(samples) - counts[:, MISSING], 1)
        sum_squares = counts[:, HOM_A1] + counts[:, HOM_A2] - total * mean
        return cls(frozen(packed), rows, samples, counts, mean, sum_squares)

    @property
    def n(self) -> int:
        return len(self.samples)

    @property
    def m(self) -> int:
        return len(self.rows)

    @property
    def varies(self) -> Bools:
        return self.sum_squares > 1e-9

    def take(self, snps: Ints | slice) -> "Panel":
        per_snp = self.counts[snps], self.mean[snps], self.sum_squares[snps]
        return Panel(self.packed, self.rows[snps], self.samples, *per_snp)

    def frequency(self, snps: Ints | slice) -> Floats:
        """Of A1, among called samples."""
        return (self.mean[snps] + 1) / 2

    def centred(self, snps: Ints | slice, dtype: Any = np.float64, scale: Floats | None = None) -> Floats:
        """(len(snps), n) genotypes minus their means, each row times its `scale`."""
        values = np.array([1.0, 0.0, 0.0, -1.0]) - self.mean[snps, None]
        values[:, MISSING] = 0
        if scale is not None:
            values *= scale[:, None]
        out = np.empty((len(values), self.n), dtype)
        _decode(self.packed, self.rows[snps], self.samples, values.astype(dtype, copy=False), out)
        return out

    def standardised(self, snps: Ints | slice, dtype: Any = np.float64) -> Floats:
        """Centred rows of variance 1. The SNPs must vary."""
        return self.centred(snps, dtype, np.sqrt(self.n / self.sum_squares[snps]))

    def coded(self, snps: Ints | slice) -> Floats:
        """Copies of A1 minus 1."""
        return self.centred(snps) + self.mean[snps, None]

    def copies(self, snps: Ints | slice) -> Floats:
        """Copies of A1, with NaN for a missing call."""
        rows = self.rows[snps]
        out = np.empty((len(rows), self.n))
        _decode(self.packed, rows, self.samples, np.tile([2.0, np.nan, 1.0, 0.0], (len(rows), 1)), out)
        return out
