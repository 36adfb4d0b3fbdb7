"""The genomic relationship matrix, from standardised SNPs (Yang et al. 2010)."""

from gwastool.core.arrays import Floats, Ints, evenly_spaced
from gwastool.core.genotypes.interface import Panel

KINSHIP_SNPS = 100_000


def kinship_snps(panel: Panel) -> Ints:
    return evenly_spaced(panel.m, KINSHIP_SNPS)


def kinship(panel: Panel) -> Floats:
    """ZZ'/m, whose diagonal averages 1. Every SNP of the panel must vary."""
    snps = kinship_snps(panel)
    total = panel.take(snps).relationship_sum()
    total /= len(snps)
    return total
