"""The lead SNPs of a single-marker scan's peaks."""

from collections.abc import Iterator

import numpy as np

from gwastool.core import parallel, ranking
from gwastool.core.arrays import Floats, Ints
from gwastool.core.mixed.fit import Fit, embedded_snps
from gwastool.core.significance import share_at
from gwastool.methods.credible import credible_set
from gwastool.methods.design import Design
from gwastool.methods.findings import CredibleSet

_TESTED_TOGETHER = 256


def _first_still_passing(design: Design, fit: Fit, snps: Ints, threshold: float) -> int:
    for block in parallel.blocks(len(snps), _TESTED_TOGETHER):
        shares = fit.shares(embedded_snps(design.panel, snps[block], fit.covariance))
        if (still := shares > share_at(threshold, fit.freedom)).any():
            return int(block.start + still.argmax())
    return len(snps)


def _of_chromosome(
    design: Design, null: Fit, shares: Floats, passing: Ints, threshold: float
) -> Iterator[tuple[int, CredibleSet]]:
    """The best SNP claims its neighbours.

    In a cross, a strong QTN lifts SNPs far beyond those. So the next must still pass once the earlier leads
    are in the model.
    """
    fit, claimed = null, np.empty(0, np.int64)
    while len(passing):
        neighbours = design.genome.window(int(passing[0])).neighbours()
        # float32 may tell identical SNPs apart in the last digit; the first stands for all.
        lead = int(neighbours.snps[np.argmax(neighbours.r2 > 1 - 1e-12)])
        # What a stronger peak has claimed would take this one's probability.
        own = np.where(np.isin(neighbours.snps, claimed), 0, np.nan_to_num(shares[neighbours.snps]))
        yield lead, credible_set(design, lead, neighbours, own, null.freedom)
        claimed, passing = np.append(claimed, neighbours.snps), passing[~np.isin(passing, neighbours.snps)]
        embedded = embedded_snps(design.panel, np.array([lead]), fit.covariance) if len(passing) else None
        if embedded is not None and fit.freedom > 2 and fit.shares(embedded)[0] > 0:
            fit = fit.adding(embedded[0])
            passing = passing[_first_still_passing(design, fit, passing, threshold) :]


def find_peaks(
    design: Design, null: Fit, shares: Floats, snps: Ints, threshold: float
) -> dict[int, CredibleSet]:
    """Among the SNPs of whole chromosomes, which were tested against `null`. `shares` is the genome's."""
    passing = snps[shares[snps] > share_at(threshold, null.freedom)] if threshold else snps[:0]
    passing = passing[ranking.descending(shares[passing])]
    chromosomes = design.genome.chromosomes[passing]
    return dict(
        peak
        for own in np.unique(chromosomes)
        for peak in _of_chromosome(design, null, shares, passing[chromosomes == own], threshold)
    )
