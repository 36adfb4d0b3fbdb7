"""One trait from values to findings, by any of the association methods."""

from dataclasses import replace

import numpy as np

from gwastool.core import parallel
from gwastool.core.arrays import Floats
from gwastool.core.significance import inflation, p_value
from gwastool.methods.confounding import describe
from gwastool.methods.effects import least_squares_fit
from gwastool.methods.findings import Candidates, Findings, Loci, not_computed
from gwastool.methods.joint_tests import alone
from gwastool.methods.lmm import GenomeScan, lead_snps
from gwastool.methods.loci import find_loci
from gwastool.methods.mblasso import mblasso
from gwastool.methods.posterior import Posterior
from gwastool.methods.trait import Trait
from gwastool.methods.tslrf import tslrf
from gwastool.settings.methods import Association, Mblasso, Tslrf, TwoStage


def _inflation(trait: Trait, scanned: GenomeScan | None) -> float:
    """From the scan if it covers the genome, else from evenly spaced SNPs."""
    if scanned and not trait.joint and trait.design.genome is trait.design.relatedness.genome:
        logs = scanned.tests.minus_log10_p[~np.isnan(scanned.shares)]
        return inflation(10 ** -float(np.median(logs))) if len(logs) else np.nan
    null, design = trait.tested_null, trait.design
    products = design.inflation_panel.squared_products(null.probes(null.residual[None]))[0]
    shares = products / (design.inflation_lengths(null) * null.squares)
    return inflation(p_value(float(np.median(shares)), null.freedom))


def _with_contrasts(trait: Trait, method: TwoStage) -> Candidates:
    """The method's candidates for the trait, and then those that only a contrast between environments has."""

    def stages(own: Trait) -> Candidates:
        if isinstance(method, Mblasso):
            return mblasso(own, method)
        assert isinstance(method, Tslrf)
        return tslrf(own, method)

    if not trait.joint:
        return stages(trait)
    main, *others = parallel.each(
        stages, [trait, *(Trait(trait.design, row) for row in trait.joint.contrasts())]
    )
    routes = {snp: [route] for snp, route in zip(main.snps.tolist(), main.found_by, strict=True)}
    for number, other in enumerate(others, 1):
        for snp in other.published.snps.tolist():
            routes.setdefault(snp, []).append(f"contrast{number}")
    snps = np.array(sorted(routes), np.int64)
    columns = {name: not_computed(len(snps)) for name in main.columns}
    for name, values in columns.items():
        values[np.searchsorted(snps, main.snps)] = main.columns[name]
    favourites = np.concatenate([own.favourites for own in (main, *others)])
    found_by = [",".join(routes[snp]) for snp in snps.tolist()]
    return Candidates(snps, found_by, columns, main.published, np.union1d(main.best, favourites), favourites)


def _find(
    settings: Association, trait: Trait, scanned: GenomeScan | None
) -> tuple[Candidates | None, Floats, Loci]:
    """The candidates with their probabilities, and the loci."""
    if not settings.two_stage:
        assert scanned is not None
        return None, np.empty(0), lead_snps(trait, scanned)
    candidates = _with_contrasts(trait, settings.two_stage)
    posterior = Posterior(trait, candidates.best, candidates.favourites)
    loci, probabilities = find_loci(trait, posterior, settings.calling), posterior.of_snps(candidates.snps)
    # A lead has its locus's own figure, which leaves out what likelier loci and twins claim.
    _, among_candidates, among_loci = np.intersect1d(candidates.snps, loci.tests.snps, return_indices=True)
    probabilities[among_candidates] = loci.probabilities[among_loci]
    return candidates, probabilities, loci


def associate(settings: Association, trait: Trait, scanned: GenomeScan | None) -> Findings:
    def of_the_genome() -> tuple[float, float]:
        if settings.two_stage:
            _ = trait.design.sampling
        # Without a scan, nothing would use the permutations that a tied trait's threshold takes.
        unscanned = np.nan if trait.tied else trait.design.gaussian_threshold(settings.calling.alpha)
        return scanned.threshold if scanned else unscanned, _inflation(trait, scanned)

    trait.design.relatedness.prepare()
    # Side by side, since the eigendecomposition and the sampler keep only one thread busy.
    (threshold, genomic_control), (candidates, chances, loci) = parallel.together(
        of_the_genome, lambda: _find(settings, trait, scanned)
    )
    if len(loci.hidden_groups):
        trait.details.append(describe(trait.design, loci.hidden_groups))
    published = bool(candidates) and settings.calling.rule == "published"
    reported = candidates.published if published else loci.tests.take(np.flatnonzero(loci.called))
    if published and trait.joint and len(reported.snps):
        reported = replace(reported, by_environment=alone(trait, reported, loci.hidden_groups))
    return Findings(
        loci,
        threshold,
        published,
        reported,
        candidates,
        chances,
        scanned.tests if scanned else None,
        trait.raw_null.heritability,
        genomic_control,
        least_squares_fit(trait, reported),
    )
