"""The store of hard diploid calls, and its panels."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gwastool.core.arrays import Bools, Floats, Ints, frozen
from gwastool.core.genotypes import pruning
from gwastool.core.genotypes.bed_code import HET, HOM_A1, HOM_A2, MISSING
from gwastool.core.genotypes.dosage_code import Coded
from gwastool.core.genotypes.interface import Panel, Pruning, Store, Tally, Weights
from gwastool.core.genotypes.packed import (
    bits,
    combinations,
    information,
    ld,
    products,
    quality,
    relationships,
    single,
)


class PackedStore(Store):
    ploidy = bits = 2

    def __init__(self, packed: Ints, sample_count: int) -> None:
        # Kernels read whole words.
        readable = (
            packed if packed.size >= bits.WORD else np.pad(packed, ((0, bits.WORD), (0, 0)))[: len(packed)]
        )
        self.packed, self.sample_count = frozen(readable), sample_count

    def panel(self, rows: Ints, samples: Ints) -> PackedPanel:
        return PackedPanel(self, rows, samples, *bits.survey(self.packed, rows, samples))

    def count_by_sample(self, rows: Ints) -> Ints:
        return quality.count_by_sample(self.packed, rows, self.sample_count)

    def first_twins(self, rows: Ints, samples: Ints, most: float, least_called: int) -> tuple[Ints, Floats]:
        return quality.first_twins(self.packed, rows, samples, most, least_called)

    def coded(self, rows: Ints, samples: Ints) -> Coded:
        return Coded(quality.subset(self.packed, rows, samples), 2, len(samples))


@dataclass(frozen=True)
class PackedPanel(Panel):
    store: PackedStore
    counts: Ints  # (m, 4), by code

    def take(self, snps: Ints | slice) -> PackedPanel:
        counts = self.counts[snps] if isinstance(snps, slice) else self.counts.take(snps, axis=0)
        return PackedPanel(
            self.store, self.rows[snps], self.samples, self.mean[snps], self.sum_squares[snps], counts
        )

    def _decoded(self, snps: Ints | slice, values: Floats) -> Floats:
        out = np.empty((len(values), self.n), values.dtype)
        bits.decode(self.store.packed, self.rows[snps], self.samples, values, out)
        return out

    def by_code(self, snps: Ints | slice) -> Floats:
        """(len(snps), 4) centred values."""
        mean = self.mean[snps]
        values = np.zeros((len(mean), 4))
        values[:, HOM_A1], values[:, HET], values[:, HOM_A2] = 1 - mean, -mean, -1 - mean
        return values

    def centred(self, snps: Ints | slice, dtype: Any = np.float64, scale: Floats | None = None) -> Floats:
        values = self.by_code(snps)
        if scale is not None:
            values *= scale[:, None]
        return self._decoded(snps, values.astype(dtype, copy=False))

    def copies(self, snps: Ints | slice) -> Floats:
        return self._decoded(snps, np.tile([2.0, np.nan, 1.0, 0.0], (len(self.rows[snps]), 1)))

    def tally(self) -> Tally:
        counts = self.counts
        return Tally(
            self.n - counts[:, MISSING], counts[:, HET], 2 * counts[:, HOM_A1] + counts[:, HET], ploidy=2
        )

    def classes(self) -> Ints:
        return self.counts.take([HOM_A2, HET, HOM_A1], axis=1)

    def _one_by_one(self, vectors: int) -> bool:
        return 0 < vectors <= single.MOST_VECTORS and self.store.packed.shape[1] >= single.CHUNK

    def products(self, vectors: Floats) -> Floats:
        return (single.products if self._one_by_one(len(vectors)) else products.products)(self, vectors)

    def combined(self, coefficients: Floats) -> Floats:
        few = self._one_by_one(coefficients.shape[1])
        return (single.combined if few else combinations.combined)(self, coefficients)

    def relationship_sum(self) -> Floats:
        if relationships.LEAST_SAMPLES <= self.n <= self.m / relationships.LEAST_SNPS_A_SAMPLE:
            return relationships.relationship_sum(self)
        return super().relationship_sum()

    def squared_products(
        self, vectors: Floats, sum_weights: Floats | float = 1.0, peak_weights: Floats | float = 1.0
    ) -> tuple[Floats, Floats]:
        if len(vectors) == 1 and self._one_by_one(1):
            squares = np.square(single.products(self, vectors)[:, 0])
            return squares * np.float32(sum_weights), squares * np.float32(peak_weights)
        sums, peaks = products.squares(self, vectors, (sum_weights, peak_weights), None)[0]
        return sums, peaks

    def squares_with_deviations(self, vectors: Floats, additive: Weights, curved: Weights) -> Floats:
        return products.squares(self, vectors, additive, curved)

    def mutual_information(self, bins: Ints) -> Floats:
        return information.mutual_information(self, bins)

    def prune(self, chromosomes: Ints, positions: Ints, settings: Pruning) -> Bools:
        mask = bits.sample_mask(self.samples, self.store.packed.shape[1])
        rows = pruning.Rows(ld.prune, self.store.packed, mask, (3, len(mask) // 2 + bits.PLANE), np.int64)
        return pruning.prune(self, rows, chromosomes, positions, settings)
