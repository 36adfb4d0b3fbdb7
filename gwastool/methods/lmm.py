"""The single-marker mixed-model scan, and the lead SNPs of its peaks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gwastool.core import parallel, ranking
from gwastool.core.arrays import Floats, Ints
from gwastool.core.covariance.choice import covariances_without
from gwastool.core.covariance.interface import Covariance
from gwastool.core.covariance.kinship import KINSHIP_SNPS, evenly_spaced
from gwastool.core.mixed.fit import Fit
from gwastool.core.mixed.scan import scan
from gwastool.core.significance import minus_log10_p
from gwastool.errors import TraitError
from gwastool.methods.calling import Step
from gwastool.methods.credible import credible_set
from gwastool.methods.design import Design
from gwastool.methods.findings import Calls, Tests, not_computed
from gwastool.methods.trait import Trait
from gwastool.settings.methods import Lmm

# Each part that --loco leaves out costs an eigendecomposition, so the contigs of a draft share parts.
MOST_LEFT_OUT = 50


@dataclass(frozen=True)
class GenomeScan:
    tests: Tests
    shares: Floats
    freedom: int


def _left_out(design: Design) -> Iterator[tuple[Ints, Covariance]]:
    """Each chromosome's tested SNPs, with the kinship of all the other chromosomes."""
    panel, chromosomes = design.relatedness.genome.panel, design.relatedness.genome.chromosomes
    names, sizes = np.unique(chromosomes, return_counts=True)
    part_of = (
        np.arange(len(names))
        if len(names) <= MOST_LEFT_OUT
        else (np.cumsum(sizes) - sizes) * MOST_LEFT_OUT // panel.m
    )
    used = evenly_spaced(panel.m, KINSHIP_SNPS)
    used_parts, tested_parts = (
        part_of[np.searchsorted(names, own)] for own in (chromosomes[used], design.genome.chromosomes)
    )
    if len(np.unique(used_parts)) < 2:
        raise TraitError("--loco needs SNPs on at least two chromosomes")
    parts = np.unique(tested_parts)
    covariances = covariances_without(panel, used, [used[used_parts == part] for part in parts])
    return zip((np.flatnonzero(tested_parts == part) for part in parts), covariances, strict=True)


def scan_genome(traits: Sequence[Trait], settings: Lmm) -> list[GenomeScan]:
    """Traits of one design, which share the embedding of every SNP."""
    design = traits[0].design
    panel = design.panel
    freedom = panel.n - len(design.covariates) - 1
    everything = np.arange(panel.m)
    scans = [
        GenomeScan(Tests(everything, *(not_computed(panel.m) for _ in range(3))), np.zeros(panel.m), freedom)
        for _ in traits
    ]

    def fill(snps: Ints | slice, nulls: list[list[Fit]]) -> None:
        results = iter(scan(panel.take(snps), [null for own in nulls for null in own], settings.exact))
        for trait, filled in zip(traits, scans, strict=True):
            raw = next(results)
            filled.tests.effects[snps] = raw.effects * trait.spread
            filled.tests.errors[snps] = raw.errors * trait.spread
            filled.shares[snps] = (next(results) if trait.tests_scores else raw).shares()

    if settings.loco:
        for snps, covariance in _left_out(design):
            fixed = covariance.embed(design.covariates)
            responses = [[trait.standardised, trait.tested][: 1 + trait.tests_scores] for trait in traits]
            fill(
                snps,
                [[Fit.by_reml(covariance, fixed, covariance.embed(y)) for y in own] for own in responses],
            )
    else:
        fill(slice(None), [[trait.raw_null, trait.tested_null][: 1 + trait.tests_scores] for trait in traits])

    def add_p_values(task: tuple[GenomeScan, slice]) -> None:
        filled, block = task
        filled.tests.minus_log10_p[block] = minus_log10_p(filled.shares[block], freedom)

    parallel.each(
        add_p_values, [(one, block) for one in scans for block in parallel.blocks(panel.m, 1 << 15)]
    )
    return scans


def lead_snps(trait: Trait, scanned: GenomeScan, alpha: float) -> Calls:
    """The best SNP past the threshold claims its neighbours; then the best unclaimed one, and so on."""
    threshold = Step(trait, trait.tested_null, alpha).threshold
    shares = np.nan_to_num(scanned.shares)
    passing = np.flatnonzero(10.0**-scanned.tests.minus_log10_p < threshold)
    claimed, leads, credible_sets = np.zeros(len(shares), bool), [], []
    for snp in passing[ranking.descending(shares[passing])].tolist():
        if not claimed[snp]:
            neighbours = trait.design.genome.window(snp).neighbours()
            # float32 may tell identical SNPs apart in the last digit; the first stands for all.
            lead = int(neighbours.snps[np.argmax(neighbours.r2 > 1 - 1e-12)])
            # What a stronger peak has claimed would take this one's probability.
            own = np.where(claimed[neighbours.snps], 0, shares[neighbours.snps])
            credible_sets.append(credible_set(lead, neighbours, own, scanned.freedom))
            claimed[neighbours.snps] = True
            leads.append(lead)
    return Calls(scanned.tests.take(np.array(leads, np.int64)), credible_sets, threshold)
