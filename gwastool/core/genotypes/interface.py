"""What the methods may ask of genotypes, however these are stored.

A genotype's value is its copies of A1 less half the ploidy, so swapping a SNP's alleles negates every sum
exactly, and no choice depends on allele order. Matrices hold one SNP a row. Whatever counts genotypes takes a
dosage for the nearest call. Products are in single precision, so vectors should lie between 1e-15 and 1e15.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gwastool.core import parallel
from gwastool.core.arrays import Bools, Floats, Ints
from gwastool.core.genotypes.dosage_code import Coded

VECTORS_A_PASS = 32  # `Panel.squared_products` takes this many for the price of one
INFORMATION_BINS = 8
Weights = tuple[Floats | float, Floats | float]  # of each vector: in a sum, and in a maximum
_PARTIAL_SUM_BYTES = 1 << 30


def cached_blocks(m: int, n: int) -> list[slice]:
    """Parts of m SNPs that stay in the cache once decoded."""
    return parallel.blocks(m, max((1 << 17) // n, 32))


class Store(ABC):
    """All the genotypes of a file. `rows` and `samples` are ascending numbers among them."""

    ploidy: int
    sample_count: int
    bits: int  # for a genotype, in `coded`

    @abstractmethod
    def panel(self, rows: Ints, samples: Ints) -> Panel: ...

    @abstractmethod
    def count_by_sample(self, rows: Ints) -> Ints:
        """(2, sample_count) numbers of missing and of heterozygous calls."""

    @abstractmethod
    def first_twins(self, rows: Ints, samples: Ints, most: float, least_called: int) -> tuple[Ints, Floats]:
        """For each sample, the first earlier one that differs at the share `most` of their calls or fewer.

        Returns its position in `samples`, or -1, and that share. The two need `least_called` SNPs in common.
        """

    @abstractmethod
    def coded(self, rows: Ints, samples: Ints) -> Coded:
        """A copy, to be written."""


@dataclass(frozen=True)
class Tally:
    """Counts for each SNP of a panel."""

    called: Ints
    heterozygous: Ints
    a1_copies: Ints | Floats
    ploidy: int

    @property
    def alleles(self) -> Ints:
        return self.ploidy * self.called

    @property
    def minor_copies(self) -> Ints | Floats:
        minor: Floats = np.minimum(self.a1_copies, self.alleles - self.a1_copies)
        return minor


@dataclass(frozen=True)
class Pruning:
    """A window holds `window` SNPs, or spans that many kilobases with `kb`, and moves by `step` SNPs."""

    window: float
    kb: bool
    step: int
    r2: float


@dataclass(frozen=True)
class Panel(ABC):
    """Some SNPs and samples of a store, which is never copied. Missing calls take the SNP's mean.

    Methods number SNPs from 0 to m - 1; `rows` maps those numbers to the store.
    """

    store: Store
    rows: Ints
    samples: Ints
    mean: Floats
    sum_squares: Floats  # about the mean

    @property
    def n(self) -> int:
        return len(self.samples)

    @property
    def m(self) -> int:
        return len(self.rows)

    @property
    def varies(self) -> Bools:
        return self.sum_squares > 1e-9

    def frequency(self, snps: Ints | slice) -> Floats:
        """Of A1, among called samples."""
        return self.mean[snps] / self.store.ploidy + 0.5

    @property
    def minor_frequency(self) -> Floats:
        frequency: Floats = 0.5 - np.abs(self.mean) / self.store.ploidy
        return frequency

    def standardised(self, snps: Ints | slice, dtype: Any = np.float64) -> Floats:
        """Centred rows of variance 1. The SNPs must vary."""
        return self.centred(snps, dtype, np.sqrt(self.n / self.sum_squares[snps]))

    def coded(self, snps: Ints | slice) -> Floats:
        """(len(snps), n) values."""
        return self.centred(snps) + self.mean[snps, None]

    def blocks(self, count: int, values: int = 1 << 20) -> list[slice]:
        """Parts of `count` SNPs, of about this many values once decoded."""
        return parallel.blocks(count, max(values // self.n, 8))

    def products(self, vectors: Floats) -> Floats:
        """(m, k) products of the centred SNPs with (k, n) vectors, each to 0.1% of a typical one."""
        single = vectors.T.astype(np.float32)
        return np.vstack(
            parallel.each(
                lambda block: self.centred(block, np.float32) @ single, cached_blocks(self.m, self.n)
            )
        )

    def combined(self, coefficients: Floats) -> Floats:
        """(k, n) sums of the centred SNPs with (m, k) coefficients, as accurately, on one thread."""
        total = np.zeros((coefficients.shape[1], self.n), np.float32)
        for block in cached_blocks(self.m, self.n):
            total += coefficients[block].T.astype(np.float32) @ self.centred(block, np.float32)
        return total

    def scores(self, effects: Floats) -> Floats:
        """(n,) sums of the centred SNPs with (m,) effects, accurate enough to report."""
        single, snps = effects.astype(np.float32), np.flatnonzero(effects)

        def of(part: slice) -> Floats:
            own = snps[part]
            sums = (
                single[own[block]] @ self.centred(own[block], np.float32)
                for block in cached_blocks(len(own), self.n)
            )
            return sum(sums, np.zeros(self.n))

        return sum(parallel.each(of, parallel.blocks(len(snps), 8192)), np.zeros(self.n))

    def relationship_sum(self) -> Floats:
        """(n, n) Z'Z of the standardised SNPs, to about 0.5% of a typical entry among unrelated samples.

        Blocks are added in a fixed order, whatever the threads.
        """

        def product(block: slice) -> Floats:
            genotypes = self.standardised(block, np.float32)
            return genotypes.T @ genotypes

        total = np.zeros((self.n, self.n))
        # Adding a block's product costs as much as some 500 of its SNPs.
        blocks = parallel.blocks(self.m, 2048 if self.n < 1200 else 6144)
        at_once = max(min(4 * parallel.threads(), _PARTIAL_SUM_BYTES // (16 * self.n**2)), 2)
        for wave in parallel.blocks(len(blocks), at_once):
            for part in parallel.each(product, blocks[wave]):
                total += part
        return total

    @abstractmethod
    def take(self, snps: Ints | slice) -> Self: ...

    @abstractmethod
    def centred(self, snps: Ints | slice, dtype: Any = np.float64, scale: Floats | None = None) -> Floats:
        """(len(snps), n) values minus their means, each row times its `scale`."""

    @abstractmethod
    def copies(self, snps: Ints | slice) -> Floats:
        """(len(snps), n) copies of A1, with NaN for a missing call."""

    @abstractmethod
    def tally(self) -> Tally: ...

    @abstractmethod
    def classes(self) -> Ints:
        """(m, ploidy + 1) numbers of samples with 0, 1, ... copies of A1."""

    @abstractmethod
    def squared_products(
        self, vectors: Floats, sum_weights: Floats | float = 1.0, peak_weights: Floats | float = 1.0
    ) -> tuple[Floats, Floats]:
        """For each centred SNP x, the weighted sum and maximum of (x'v)^2 over the (k, n) vectors v.

        A product may be off by 0.1% of a typical one. Shortlist with these, and recompute what is reported.
        """

    @abstractmethod
    def squares_with_deviations(self, vectors: Floats, additive: Weights, curved: Weights) -> Floats:
        """(2, 2, m) `squared_products` of the SNPs, and then of their `dominance.deviations`."""

    @abstractmethod
    def mutual_information(self, bins: Ints) -> Floats:
        """In nats, between each SNP and the samples' INFORMATION_BINS. Equal tables must tie exactly.

        A missing call takes the genotype nearest the mean, among those that the SNP has.
        """

    @abstractmethod
    def prune(self, chromosomes: Ints, positions: Ints, settings: Pruning) -> Bools:
        """The SNPs to keep, so that no two in a window have a squared correlation above `settings.r2`.

        Windows follow the order of position. Of a pair, the SNP with the rarer minor allele goes, else the
        later one. SNPs that do not vary go too.
        """
