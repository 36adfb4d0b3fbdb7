"""Groups of samples that may differ in a trait for other reasons than their SNPs.

Subpopulations show in the leading components of the kinship. Families and batches that were genotyped apart
show in which calls are missing; filled with the mean, those SNPs would stand for them. Where inbreeding
depresses a trait, every heterozygote would look better, so the samples' heterozygosity counts as a group too.
"""

from dataclasses import dataclass

import numpy as np

from gwastool.core import ranking
from gwastool.core.arrays import Bools, Floats, Ints, evenly_spaced
from gwastool.core.clades import clades
from gwastool.core.covariance.interface import Covariance
from gwastool.core.genotypes.interface import Panel

_LEAST_MEMBERS, _SPLITS = 5, 12
_PATTERN_SNPS, _PATTERN_AXES = 2000, 64


BY_GENOTYPES, BY_MISSING_CALLS, HETEROZYGOSITY = range(3)


@dataclass(frozen=True)
class Groups:
    members: Floats  # (groups, n)
    kinds: Ints

    def standardised(self, chosen: Ints | slice) -> Floats:
        members = self.members[chosen]
        rows: Floats = (members - members.mean(axis=1, keepdims=True)) / members.std(axis=1, keepdims=True)
        return rows


def _subpopulations(covariance: Covariance) -> list[Bools]:
    values = covariance.leading(8)[0]
    points = ranking.settled(covariance.components(8) * np.sqrt(values / covariance.n)[:, None])
    return [clades(points[:axes], _SPLITS, _LEAST_MEMBERS) for axes in (4, 8)]


def _missing_patterns(panel: Panel) -> Floats:
    """(axes, n) components of the missing calls that stand out from noise, by Halko et al. (2011)."""
    share = 1 - panel.tally().called / panel.n
    gappy = np.flatnonzero(share > 0.02)
    snps = gappy[evenly_spaced(len(gappy), _PATTERN_SNPS)]
    if not len(snps):
        return np.empty((0, panel.n))
    gaps = np.empty((len(snps), panel.n), np.float32)
    for block in panel.blocks(len(snps)):
        gaps[block] = np.isnan(panel.copies(snps[block])) - share[snps[block], None].astype(np.float32)
    axes = np.random.default_rng(0).standard_normal((panel.n, min(_PATTERN_AXES, *gaps.shape)), np.float32)
    for _ in range(2):
        axes = gaps.T @ np.linalg.qr(gaps @ axes)[0]
    squares, turn = np.linalg.eigh((axes.T @ axes).astype(float))
    # The largest that independent gaps would give.
    variance = share[snps] * (1 - share[snps])
    noise = (np.sqrt(variance.sum()) + np.sqrt(panel.n * np.average(variance, weights=variance))) ** 2
    return ranking.settled((axes @ turn[:, squares > 1.2 * noise]).T / np.sqrt(len(snps)))


def _heterozygosity(panel: Panel) -> list[Floats]:
    missing, heterozygous = panel.store.count_by_sample(panel.rows)[:, panel.samples]
    called = panel.m - missing
    # As if each missing call were of the usual kind.
    shares = (heterozygous + missing * heterozygous.sum() / called.sum()) / panel.m
    return [shares] if shares.std() > 1e-6 else []


def find_groups(panel: Panel, covariance: Covariance, outbred: Panel | None) -> Groups:
    """`outbred` holds SNPs to measure heterozygosity on, if there is enough."""
    by_genotype, patterns = np.vstack(_subpopulations(covariance)), _missing_patterns(panel)
    by_gaps = clades(patterns, 2 * len(patterns), _LEAST_MEMBERS) if len(patterns) else by_genotype[:0]
    members = np.vstack([by_genotype, by_gaps]).astype(float)
    first, more = ranking.distinct(members - 0.5), _heterozygosity(outbred) if outbred else []
    kinds = np.where(first < len(by_genotype), BY_GENOTYPES, BY_MISSING_CALLS)
    return Groups(np.vstack([members[first], *more]), np.append(kinds, np.full(len(more), HETEROZYGOSITY)))
