"""Pruning of SNPs in linkage disequilibrium, as by PLINK's --indep-pairwise (Chang et al. 2015)."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gwastool.core import parallel
from gwastool.core.arrays import Bools, Floats, Ints, places
from gwastool.core.compiling.jit import kernel
from gwastool.core.genotypes.interface import Panel, Pruning

_SLACK = 2.0**-44


def pruning_kernel(load: Callable[..., None], r_squared: Callable[..., float]) -> Callable[..., None]:
    """From a store's `load(matrix, row, samples, ring, slot)` and `r_squared(ring, slot, slot)`."""

    @kernel
    def _prune(
        matrix: Ints,
        rows: Ints,
        samples: Ints,
        maf: Floats,
        ends: Ints,
        step: int,
        r2: float,
        ring: Ints,
        partners: Ints,
        kept: Bools,
    ) -> None:
        """One chromosome of m SNPs. The window that starts at SNP i stops before `ends[i]`.

        `rows`, `maf`, `ends`, `partners` and `kept` are (m,). `partners[i]` is the next SNP to compare with
        i. Each SNP in turn settles one conflict, until none is left: in this order the result is PLINK's.
        """
        last, loaded, living, count = len(ring) - 1, 0, np.empty(len(ring), np.uint64), 0
        for start in range(0, len(rows), step):
            end, left = ends[start], 0
            for place in range(count):
                living[left] = living[place]
                left += 1 if np.int64(living[place]) >= start else 0
            count, unsettled = left, end > loaded
            for new in range(max(loaded, start), end):
                load(matrix, rows[new], samples, ring, new & last)
                living[count], count = new, count + 1
            loaded = end
            while unsettled:
                unsettled, left = False, 0
                for place in range(count):
                    first = living[place]
                    second = partners[first] if kept[first] else end
                    while second < end:
                        other, second = np.uint64(second), second + 1
                        if kept[other] and r_squared(ring, np.int64(first) & last, (second - 1) & last) > r2:
                            kept[first if maf[first] < maf[other] - _SLACK else other] = False
                            unsettled = True
                            break
                    partners[first], living[left], left = second, first, left + kept[first]
                count = left

    return _prune


class Rows(NamedTuple):
    """A store's `pruning_kernel`, its arguments, and the shape and type of a loaded SNP."""

    kernel: Callable[..., None]
    matrix: Ints
    samples: Ints
    shape: tuple[int, int]
    dtype: Any


def prune(panel: Panel, rows: Rows, chromosomes: Ints, positions: Ints, pruning: Pruning) -> Bools:
    order = np.argsort(places(chromosomes, positions), kind="stable")
    kept, frequencies = panel.varies, panel.minor_frequency

    def prune_chromosome(snps: Ints) -> None:
        starts, own = np.arange(len(snps)), positions[snps]
        if pruning.kb:
            ends = np.searchsorted(own, own + round(1000 * pruning.window), side="right")
            ends = np.where(own == 0, starts + 1, ends)  # a SNP without a position is near no other
        else:
            ends = np.minimum(starts + int(min(pruning.window, len(snps))), len(snps))
        ring = np.empty((1 << int((ends - starts).max(initial=1)).bit_length(), *rows.shape), rows.dtype)
        source, here = (rows.matrix, panel.rows[snps], rows.samples), kept[snps]
        rows.kernel(
            *source, frequencies[snps], ends, pruning.step, pruning.r2 * (1 + _SLACK), ring, starts + 1, here
        )
        kept[snps] = here

    parallel.each(prune_chromosome, np.split(order, np.flatnonzero(np.diff(chromosomes[order])) + 1))
    return kept
