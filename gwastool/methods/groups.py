"""Groups of samples that may differ in a trait for other reasons than their SNPs.

Subpopulations show in the leading components of the kinship. Families and batches that were genotyped apart
show in which calls are missing; filled with the mean, those SNPs would stand for them. Where inbreeding
depresses a trait, every heterozygote would look better, so the samples' heterozygosity counts as a group too.
"""

from dataclasses import dataclass

import numpy as np

from gwastool.core import ranking
from gwastool.core.arrays import Bools, Floats, Ints
from gwastool.core.clades import clades
from gwastool.core.covariance.interface import Covariance
from gwastool.core.genotypes.interface import Panel
from gwastool.methods.missing_patterns import MissingPatterns

_LEAST_MEMBERS, _SPLITS = 5, 12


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


def _heterozygosity(panel: Panel) -> list[Floats]:
    missing, heterozygous = panel.store.count_by_sample(panel.rows)[:, panel.samples]
    called = panel.m - missing
    # As if each missing call were of the usual kind.
    shares = (heterozygous + missing * heterozygous.sum() / called.sum()) / panel.m
    return [shares] if shares.std() > 1e-6 else []


def find_groups(panel: Panel, covariance: Covariance, outbred: Panel | None) -> Groups:
    """`outbred` holds SNPs to measure heterozygosity on, if there is enough."""
    by_genotype, patterns = np.vstack(_subpopulations(covariance)), MissingPatterns.of(panel)
    by_gaps = (
        clades(patterns.places, 2 * len(patterns.places), _LEAST_MEMBERS) if patterns else by_genotype[:0]
    )
    members = np.vstack([by_genotype, by_gaps]).astype(float)
    first, more = ranking.distinct(members - 0.5), _heterozygosity(outbred) if outbred else []
    kinds = np.where(first < len(by_genotype), BY_GENOTYPES, BY_MISSING_CALLS)
    return Groups(np.vstack([members[first], *more]), np.append(kinds, np.full(len(more), HETEROZYGOSITY)))
