"""The genomic relationship matrix, from standardised SNPs (Yang et al. 2010)."""

import numpy as np

from gwastool.core import parallel
from gwastool.core.arrays import Floats, Ints, evenly_spaced
from gwastool.core.genotypes.interface import Panel

KINSHIP_SNPS = 100_000
_PARTIAL_SUM_BYTES = 1 << 30


def kinship_snps(panel: Panel) -> Ints:
    return evenly_spaced(panel.m, KINSHIP_SNPS)


def relationship_sum(panel: Panel, snps: Ints) -> Floats:
    """ZZ' over standardised SNPs. Blocks are added in a fixed order, whatever the threads."""

    def product(block: slice) -> Floats:
        genotypes = panel.standardised(snps[block], np.float32)
        return genotypes.T @ genotypes

    total = np.zeros((panel.n, panel.n))
    # Adding a block's product costs as much as some 500 of its SNPs.
    blocks = parallel.blocks(len(snps), 2048 if panel.n < 1200 else 6144)
    at_once = max(1, min(4 * parallel.threads(), _PARTIAL_SUM_BYTES // (16 * panel.n**2)), 2)
    for wave in parallel.blocks(len(blocks), at_once):
        for part in parallel.each(product, blocks[wave]):
            total += part
    return total


def kinship(panel: Panel) -> Floats:
    """ZZ'/m, whose diagonal averages 1. Every SNP of the panel must vary."""
    snps = kinship_snps(panel)
    total = relationship_sum(panel, snps)
    total /= len(snps)
    return total
