"""The store of dosages and polyploid calls, and its panels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gwastool.core import parallel
from gwastool.core.arrays import Bools, Floats, Ints, frozen
from gwastool.core.genotypes import dominance, information, pruning
from gwastool.core.genotypes.dosage_code import WHOLE, Coded
from gwastool.core.genotypes.dosages import rows as kernels
from gwastool.core.genotypes.interface import Panel, Pruning, Store, Tally, Weights, cached_blocks

_COMPARED_AT_ONCE = 512


class DosageStore(Store):
    def __init__(self, coded: Coded, ploidy: int) -> None:
        self.matrix, self.sample_count, self.ploidy = frozen(coded.rows), coded.n, ploidy
        self.bits, self.whole = coded.bits, WHOLE >> 16 - coded.bits

    def panel(self, rows: Ints, samples: Ints) -> DosagePanel:
        sums, classes = np.empty((len(rows), 2), np.int64), np.empty((len(rows), self.ploidy + 1), np.int32)
        parallel.each(
            lambda block: kernels.survey(
                self.matrix, self.whole, rows[block], samples, sums[block], classes[block]
            ),
            parallel.blocks(len(rows), 4096),
        )
        mean, step = sums[:, 0] / np.maximum(classes.sum(axis=1), 1), self.ploidy / self.whole
        squares = (sums[:, 1] - sums[:, 0] * mean) * step**2
        return DosagePanel(self, rows, samples, mean * step, squares, classes)

    def nearest_calls(self, rows: Ints, samples: Ints) -> Ints:
        calls = np.empty((len(rows), len(samples)), np.uint8)
        kernels.nearest_calls(self.matrix, self.whole, rows, samples, self.ploidy, calls)
        return calls

    def count_by_sample(self, rows: Ints) -> Ints:
        everyone, totals = np.arange(self.sample_count), np.zeros((2, self.sample_count), np.int64)
        for block in cached_blocks(len(rows), self.sample_count):
            calls = self.nearest_calls(rows[block], everyone)
            totals[0] += (calls > self.ploidy).sum(axis=0, dtype=np.uint32)
            totals[1] += ((calls > 0) & (calls < self.ploidy)).sum(axis=0, dtype=np.uint32)
        return totals

    def first_twins(self, rows: Ints, samples: Ints, most: float, least_called: int) -> tuple[Ints, Floats]:
        twins, rates = np.full(len(samples), -1), np.full(len(samples), np.nan)
        calls = self.nearest_calls(rows, samples)

        def shared(marked: Bools, block: slice) -> Floats:
            ones = marked[:, : block.stop].astype(np.float32)
            return ones[:, block].T @ ones

        def compare(block: slice) -> None:
            called = shared(calls <= self.ploidy, block)
            differing = called - sum(shared(calls == copies, block) for copies in range(self.ploidy + 1))
            alike = np.tril((called >= least_called) & (differing <= most * called), block.start - 1)
            for own in np.flatnonzero(alike.any(axis=1)).tolist():
                twins[block.start + own] = other = alike[own].argmax()
                rates[block.start + own] = differing[own, other] / called[own, other]

        parallel.each(compare, parallel.blocks(len(samples), _COMPARED_AT_ONCE))
        return twins, rates

    def coded(self, rows: Ints, samples: Ints) -> Coded:
        return Coded(self.matrix[rows].take(samples, axis=1), self.bits, len(samples))


@dataclass(frozen=True)
class DosagePanel(Panel):
    store: DosageStore
    counts: Ints

    def take(self, snps: Ints | slice) -> DosagePanel:
        per_snp = self.mean[snps], self.sum_squares[snps], self.counts[snps]
        return DosagePanel(self.store, self.rows[snps], self.samples, *per_snp)

    def centred(self, snps: Ints | slice, dtype: Any = np.float64, scale: Floats | None = None) -> Floats:
        store, rows = self.store, np.ascontiguousarray(self.rows[snps])
        out, step = np.empty((len(rows), self.n), dtype), store.ploidy / store.whole
        scales = np.full(len(rows), step) if scale is None else scale * step
        means = (self.mean[snps] / step).astype(dtype)
        kernels.centre(store.matrix, store.whole, rows, self.samples, means, scales.astype(dtype), out)
        return out

    def copies(self, snps: Ints | slice) -> Floats:
        store = self.store
        codes = store.coded(self.rows[snps], self.samples).rows
        copies: Floats = np.where(codes > store.whole, np.nan, codes / (store.whole / store.ploidy))
        return copies

    def classes(self) -> Ints:
        return self.counts

    def tally(self) -> Tally:
        called, ploidy = self.counts.sum(axis=1), self.store.ploidy
        copies = np.round((self.mean + ploidy / 2) * called, 6)  # calls add up to a whole number
        return Tally(called, self.counts[:, 1:-1].sum(axis=1), copies, ploidy)

    def _squares(
        self,
        rows_of: Callable[[slice], Floats],
        vectors: Floats,
        sum_weights: Floats | float,
        peak_weights: Floats | float,
    ) -> tuple[Floats, Floats]:
        weights = np.array([np.full(len(vectors), own) for own in (sum_weights, peak_weights)], np.float32)
        used, (sums, peaks) = weights.any(axis=0), np.empty((2, self.m), np.float32)
        single, (in_sum, in_peak) = vectors[used].astype(np.float32), weights[:, used]

        def fill(block: slice) -> None:
            squares = np.square(single @ rows_of(block).T)
            sums[block], peaks[block] = in_sum @ squares, (squares * in_peak[:, None]).max(axis=0, initial=0)

        parallel.each(fill, cached_blocks(self.m, self.n))
        return sums, peaks

    def squared_products(
        self, vectors: Floats, sum_weights: Floats | float = 1.0, peak_weights: Floats | float = 1.0
    ) -> tuple[Floats, Floats]:
        return self._squares(
            lambda block: self.centred(block, np.float32), vectors, sum_weights, peak_weights
        )

    def squares_with_deviations(self, vectors: Floats, additive: Weights, curved: Weights) -> Floats:
        def deviations(block: slice) -> Floats:
            store = self.store
            calls = store.nearest_calls(self.rows[block], self.samples)
            values = dominance.deviations(self.counts[block]).astype(np.float32)
            return dominance.by_class(calls, values)

        return np.array(
            [self.squared_products(vectors, *additive), self._squares(deviations, vectors, *curved)]
        )

    def mutual_information(self, bins: Ints) -> Floats:
        xlogx, parts = information.xlogx(self.n), np.empty(self.m)

        def fill(block: slice) -> None:
            calls, means = self.store.nearest_calls(self.rows[block], self.samples), self.frequency(block)
            kernels.information(
                calls, self.counts[block], means * self.store.ploidy, bins, xlogx, parts[block]
            )

        parallel.each(fill, cached_blocks(self.m, self.n))
        return information.in_nats(parts, bins)

    def prune(self, chromosomes: Ints, positions: Ints, settings: Pruning) -> Bools:
        rows = pruning.Rows(kernels.prune, self.store.matrix, self.samples, (2, self.n), np.int32)
        return pruning.prune(self, rows, chromosomes, positions, settings)
