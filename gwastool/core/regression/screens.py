"""Sure independence screens (Fan and Lv 2008): the SNPs that, one at a time, say most about a trait."""

import numpy as np

from gwastool.core import ranking
from gwastool.core.arrays import Floats, Ints
from gwastool.core.genotypes.interface import INFORMATION_BINS, Panel


def pearson(panel: Panel, trait: Floats, size: int, excluded: Ints) -> Ints:
    """The `size` SNPs most correlated with the trait, ascending."""
    rough = panel.squared_products(trait[None] - trait.mean())[0] / panel.sum_squares
    rough[excluded] = -1
    shortlist = np.setdiff1d(ranking.near_top(rough, size, slack=0.02), excluded, assume_unique=True)
    exact = [np.abs(panel.standardised(shortlist[b]) @ trait) for b in panel.blocks(len(shortlist))]
    return shortlist[ranking.top(np.concatenate([np.empty(0), *exact]), size)]


def informative(panel: Panel, trait: Floats, size: int, excluded: Ints) -> Ints:
    """The `size` SNPs of highest mutual information with the trait, ascending."""
    information = panel.mutual_information(ranking.equal_count_bins(trait, INFORMATION_BINS))
    information[excluded] = -1
    return np.setdiff1d(ranking.top(information, size), excluded, assume_unique=True)
