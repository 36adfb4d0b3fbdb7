"""Mutual information between packed SNPs and a binned trait, by counting bits."""

from typing import TYPE_CHECKING

import numpy as np

from gwastool.core import parallel
from gwastool.core.arrays import Bytes, Floats, Ints
from gwastool.core.compiling import simd
from gwastool.core.compiling.jit import inlined, kernel
from gwastool.core.genotypes import information
from gwastool.core.genotypes.bed_code import HET, HOM_A2, MISSING
from gwastool.core.genotypes.interface import INFORMATION_BINS as BINS
from gwastool.core.genotypes.packed.bits import BLOCK, WORD, sample_mask, word_at

if TYPE_CHECKING:
    from gwastool.core.genotypes.packed.store import PackedPanel


@inlined
def _starts_with_a2(packed: Bytes, row: int) -> bool:
    """Settles a tie between the homozygotes in a way that does not depend on allele order."""
    for sample in range(4 * packed.shape[1]):
        code = (packed[row, sample >> 2] >> (2 * (sample & 3))) & 3
        if code != MISSING and code != HET:
            return bool(code == HOM_A2)
    return False


@kernel
def _information(
    packed: Bytes, rows: Ints, counts: Ints, mean: Floats, masks: Ints, sizes: Ints, xlogx: Ints, out: Floats
) -> None:
    """Fill (m,) `out` with the parts that `information.in_nats` needs.

    `rows` and `mean` are (m,), and `counts` (m, 4). `masks` (words, BINS) marks each bin's samples and
    `sizes` (BINS,) counts them: each lane counts one bin. `xlogx` is (n + 1,).
    """
    zero = simd.splat(np.int64(0), BINS)
    for snp in range(len(rows)):
        low_bits = high_bits = hom_a2 = zero
        for word in range(len(masks)):
            bits, mask = word_at(packed, rows[snp], word), simd.load(masks, word * BINS, BINS)
            low, high = mask & bits, mask & (bits >> 1)
            low_bits = low_bits + simd.popcount(low)
            high_bits = high_bits + simd.popcount(high)
            hom_a2 = hom_a2 + simd.popcount(low & high)
        het = high_bits - hom_a2
        if counts[snp, MISSING]:
            # To the nearest genotype that the SNP has: in inbred lines a heterozygote is a class of its own.
            missing, centre = low_bits - hom_a2, mean[snp]
            if abs(centre) <= 0.5 and counts[snp, HET]:
                het = het + missing
            elif centre < 0 or (centre == 0 and _starts_with_a2(packed, rows[snp])):
                hom_a2 = hom_a2 + missing
        hom_a1 = simd.load(sizes, 0, BINS) - het - hom_a2
        cells = simd.gather(xlogx, 0, hom_a1) + simd.gather(xlogx, 0, het) + simd.gather(xlogx, 0, hom_a2)
        classes = xlogx[simd.total(hom_a1)] + xlogx[simd.total(het)] + xlogx[simd.total(hom_a2)]
        out[snp] = simd.total(cells) - classes


def mutual_information(panel: PackedPanel, bins: Ints) -> Floats:
    width = panel.store.packed.shape[1]
    masks = np.stack([sample_mask(panel.samples[bins == index], width) for index in range(BINS)], axis=1)
    masks = masks[: -(-width // WORD)]
    sizes, xlogx, parts = np.bincount(bins, minlength=BINS), information.xlogx(panel.n), np.empty(panel.m)

    def fill(block: slice) -> None:
        per_snp = panel.rows[block], panel.counts[block], panel.mean[block]
        _information(panel.store.packed, *per_snp, masks, sizes, xlogx, parts[block])

    parallel.each(fill, parallel.blocks(panel.m, 4 * BLOCK))
    return information.in_nats(parts, bins)
