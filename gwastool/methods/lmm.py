"""The single-marker mixed-model scan."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from gwastool.core import parallel
from gwastool.core.arrays import Floats, Ints
from gwastool.core.covariance.choice import covariances_without
from gwastool.core.covariance.interface import Covariance, Lengths
from gwastool.core.covariance.kinship import kinship_snps
from gwastool.core.joint.fit import JointFit, Scores
from gwastool.core.mixed.fit import Fit
from gwastool.core.mixed.model import Model
from gwastool.core.mixed.scan import Scan, Scanner
from gwastool.core.significance import minus_log10_p, pair_minus_log10_p, share_of_minus_log10_p
from gwastool.errors import TraitError
from gwastool.methods.columns import embedded_columns, heterozygosity_of
from gwastool.methods.confounding import allowing_for, differing_groups
from gwastool.methods.design import Design
from gwastool.methods.findings import CredibleSet, Dominance, Loci, Tests, not_computed
from gwastool.methods.joint_tests import alone
from gwastool.methods.loci import likely_model
from gwastool.methods.locus_tests import modes_of
from gwastool.methods.nulls import nulls_in, own_nulls
from gwastool.methods.peaks import Peaks
from gwastool.methods.posterior import Posterior
from gwastool.methods.threshold import genome_wide_threshold
from gwastool.methods.trait import Trait
from gwastool.settings.methods import Association, Calling

# Each part that --loco leaves out costs a covariance, so the contigs of a draft share parts.
MOST_LEFT_OUT = 50
_CLEAR_DOMINANCE = 2  # standard errors


@dataclass(frozen=True)
class GenomeScan:
    tests: Tests
    shares: Floats
    hidden_groups: Ints
    threshold: float
    peaks: dict[int, CredibleSet] = field(default_factory=dict)  # by their leads


def _left_out(design: Design) -> Iterator[tuple[Ints, Covariance]]:
    """Each chromosome's tested SNPs, with the kinship of all the other chromosomes."""
    panel, chromosomes = design.relatedness.genome.panel, design.relatedness.genome.chromosomes
    names, sizes = np.unique(chromosomes, return_counts=True)
    part_of = (
        np.arange(len(names))
        if len(names) <= MOST_LEFT_OUT
        else (np.cumsum(sizes) - sizes) * MOST_LEFT_OUT // panel.m
    )
    used = kinship_snps(panel)
    used_parts, tested_parts = (
        part_of[np.searchsorted(names, own)] for own in (chromosomes[used], design.genome.chromosomes)
    )
    if len(np.unique(used_parts)) < 2:
        raise TraitError("--loco needs SNPs on at least two chromosomes")
    parts = np.unique(tested_parts)
    covariances = covariances_without(
        panel, design.relatedness.genome.order, [used[used_parts == part] for part in parts]
    )
    return zip((np.flatnonzero(tested_parts == part) for part in parts), covariances, strict=True)


def _hidden_groups(trait: Trait, calling: Calling) -> Ints:
    """Those that still differ once the trait's QTNs are in the model. A raw test is GEMMA's, with none."""
    design, none = trait.design, np.empty(0, np.int64)
    if calling.test == "raw" or not len(differing_groups(design, trait.model)):
        return none
    posterior = Posterior(trait, none, none)
    return differing_groups(design, likely_model(posterior.covariance, trait, posterior, none)[1])


def _blank_scan(trait: Trait, association: Association) -> GenomeScan:
    calling, genotypic = association.calling, association.genotypic_scan
    groups, threshold = parallel.together(
        lambda: _hidden_groups(trait, calling), lambda: genome_wide_threshold(trait, calling.alpha, genotypic)
    )
    m = trait.design.panel.m
    dominance = Dominance(not_computed(m), not_computed(m), np.zeros(m, np.int8)) if genotypic else None
    by_pattern = np.full((m, 2), np.nan) if trait.joint else None
    tests = Tests(np.arange(m), not_computed(m), not_computed(m), not_computed(m), dominance, by_pattern)
    return GenomeScan(tests, np.zeros(m), groups, threshold)


def _nulls(trait: Trait, groups: Ints, covariance: Covariance) -> tuple[Fit, Fit | JointFit]:
    """For the effects and for the tests, which may be one."""
    if covariance is trait.design.covariance and (covariance.exact or not len(groups)):
        nulls = own_nulls(trait, groups)
    else:
        nulls = nulls_in(covariance, trait, groups, np.empty((0, covariance.n)), groups[:0])
    return nulls.raw, nulls.joint_tested or nulls.tested


def _significance(tested: Scan, shares: Floats) -> Floats:
    blocks = parallel.blocks(len(shares), 1 << 15)
    logs = np.concatenate(parallel.each(lambda block: minus_log10_p(shares[block], tested.freedom), blocks))
    if tested.pairs is None:
        return logs
    return np.where(np.isnan(tested.pairs[0]), logs, pair_minus_log10_p(shares, tested.freedom - 1))


def _record_jointly(filled: GenomeScan, snps: Ints, scores: Scores) -> None:
    assert filled.tests.by_pattern is not None
    logs = np.where(scores.z.any(axis=1), scores.minus_log10_p(), np.nan)
    filled.tests.minus_log10_p[snps], filled.tests.by_pattern[snps] = logs[0], logs[1:].T
    filled.shares[snps] = share_of_minus_log10_p(logs[0], scores.residuals - 1)


def scan_genome(traits: Sequence[Trait], association: Association) -> list[GenomeScan]:
    """Traits of one design, which share every SNP's length. All are joint, or none."""
    design, settings, genotypic = traits[0].design, association.scanning, association.genotypic_scan
    assert settings is not None
    panel, scans = design.panel, parallel.each(lambda trait: _blank_scan(trait, association), traits)

    def fill(snps: Ints | slice, covariance: Covariance) -> None:
        nulls = [
            _nulls(trait, own.hidden_groups, covariance) for trait, own in zip(traits, scans, strict=True)
        ]
        numbers = scans[0].tests.snps[snps]
        heterozygosity = (lambda block: heterozygosity_of(design, numbers[block])) if genotypic else None

        def test_jointly(block: slice, rows: Floats, lengths: Lengths) -> None:
            for filled, (_, null) in zip(scans, nulls, strict=True):
                if isinstance(null, JointFit):
                    scores = null.scores(null.covariance.embed(rows), lengths=lengths)
                    _record_jointly(filled, numbers[block], scores)

        tested = [null for _, null in nulls if isinstance(null, Fit)]
        raws = [raw for raw, null in nulls if raw is not null]
        scanner = Scanner(panel.take(snps), covariance, design.covariates, heterozygosity)
        found = scanner.scan(tested, settings.exact, test_jointly if traits[0].joint else None, raws)
        results = dict(zip(map(id, tested + raws), found, strict=True))

        def record(trait: Trait, filled: GenomeScan, null: Model, raw: Scan) -> None:
            tests = filled.tests
            tests.effects[snps], tests.errors[snps] = raw.effects * trait.spread, raw.errors * trait.spread
            if tests.dominance and raw.pairs is not None:
                tests.dominance.effects[snps], tests.dominance.errors[snps] = raw.pairs[:2] * trait.spread
            if tested := results.get(id(null)):
                filled.shares[snps] = shares = tested.shares()
                tests.minus_log10_p[snps] = _significance(tested, shares)
            if not association.two_stage:
                peaks = Peaks(design, null, filled.shares, tests.minus_log10_p, filled.threshold, genotypic)
                filled.peaks.update(peaks.among(numbers))

        jobs = zip(traits, scans, nulls, strict=True)
        parallel.each(lambda job: record(job[0], job[1], job[2][1], results[id(job[2][0])]), list(jobs))

    if settings.loco:
        for snps, covariance in _left_out(design):
            fill(snps, covariance)
    else:
        fill(slice(None), design.covariance)
    return scans


def lead_snps(trait: Trait, scanned: GenomeScan) -> Loci:
    peaks, design = scanned.peaks, trait.design
    tests, unknown = scanned.tests.take(np.array(list(peaks), np.int64)), not_computed(len(peaks))
    if own := tests.dominance:
        null = allowing_for(design, trait.raw_null, scanned.hidden_groups)
        genotypes, heterozygosity = embedded_columns(design, tests.snps, True, null)
        assert heterozygosity is not None
        clear = np.abs(own.effects) > _CLEAR_DOMINANCE * own.errors
        own.modes[:] = modes_of(null.pairs(genotypes, heterozygosity), clear, design.panel.store.ploidy)
    if trait.joint and peaks:
        tests = replace(tests, by_environment=alone(trait, tests, scanned.hidden_groups))
    return Loci(
        tests, list(peaks.values()), np.ones(len(peaks), bool), unknown, unknown, scanned.hidden_groups
    )
