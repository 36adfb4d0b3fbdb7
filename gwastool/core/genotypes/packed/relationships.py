"""The sums of a kinship as `combinations` of SNPs, whose coefficients are some samples' own genotypes."""

import itertools
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from gwastool.core import parallel
from gwastool.core.arrays import Floats
from gwastool.core.genotypes.packed import bits, combinations, quality

if TYPE_CHECKING:
    from gwastool.core.genotypes.packed.store import PackedPanel

# With fewer samples, filling the tables takes too long. With fewer SNPs, their rounding does not average out.
LEAST_SAMPLES, LEAST_SNPS_A_SAMPLE = 512, 4
_STRIP, _SNPS = 128, 7200


def relationship_sum(panel: PackedPanel) -> Floats:
    n, everyone = panel.n, np.arange(panel.n)
    store = type(panel.store)(quality.subset(panel.store.packed, panel.rows, panel.samples), n)
    compact = replace(panel, store=store, rows=np.arange(panel.m), samples=everyone)
    weighted = (panel.by_code(slice(None)) * (n / panel.sum_squares)[:, None]).astype(np.float32)

    def with_earlier(job: tuple[slice, slice]) -> Floats:
        strip, snps = job
        part = replace(compact.take(snps), samples=everyone[: strip.stop])
        coefficients = np.empty((part.m, strip.stop - strip.start), np.float32)
        bits.decode(store.packed, part.rows, everyone[strip], weighted[snps], coefficients)
        return combinations.combined(part, coefficients)

    total, strips = np.zeros((n, n)), parallel.blocks(n, _STRIP)
    jobs = list(itertools.product(strips[::-1], parallel.blocks(panel.m, _SNPS)))
    for wave in parallel.blocks(len(jobs), 16 * parallel.threads()):
        for (strip, _), sums in zip(jobs[wave], parallel.each(with_earlier, jobs[wave]), strict=True):
            total[strip, : strip.stop] += sums
    for strip in strips:
        total[: strip.start, strip] = total[strip, : strip.start].T
        total[strip, strip] = (total[strip, strip] + total[strip, strip].T) / 2
    # A rare allele's small products with the other samples round to 0. True rows sum to 0, which undoes that.
    means = total.mean(axis=0)
    for strip in strips:
        total[strip] -= means[strip, None] + means - means.mean()
    return total
