"""One trait from values to findings, by any of the association methods."""

import numpy as np

from gwastool.core import parallel
from gwastool.core.arrays import Floats
from gwastool.core.significance import inflation, p_value
from gwastool.methods.confounding import describe
from gwastool.methods.effects import least_squares_fit
from gwastool.methods.findings import Candidates, Findings, Loci
from gwastool.methods.lmm import GenomeScan, lead_snps
from gwastool.methods.loci import find_loci
from gwastool.methods.mblasso import mblasso
from gwastool.methods.posterior import Posterior
from gwastool.methods.trait import Trait
from gwastool.methods.tslrf import tslrf
from gwastool.settings.methods import Association, Mblasso, Tslrf


def _inflation(trait: Trait, scanned: GenomeScan | None) -> float:
    """From the scan if it covers the genome, else from evenly spaced SNPs."""
    if scanned and trait.design.genome is trait.design.relatedness.genome:
        logs = scanned.tests.minus_log10_p[~np.isnan(scanned.shares)]
        return inflation(10 ** -float(np.median(logs))) if len(logs) else np.nan
    null, design = trait.tested_null, trait.design
    products = design.inflation_panel.squared_products(null.probes(null.residual[None]))[0]
    shares = products / (design.inflation_lengths(null) * null.squares)
    return inflation(p_value(float(np.median(shares)), null.freedom))


def _find(
    settings: Association, trait: Trait, scanned: GenomeScan | None
) -> tuple[Candidates | None, Floats, Loci]:
    """The candidates with their probabilities, and the loci."""
    match settings.method:
        case Mblasso() as method:
            candidates = mblasso(trait, method)
        case Tslrf() as method:
            candidates = tslrf(trait, method)
        case _:
            assert scanned is not None
            return None, np.empty(0), lead_snps(trait, scanned)
    posterior = Posterior(trait, candidates.best, candidates.published.snps)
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

    # Side by side, since the eigendecomposition and the sampler keep only one thread busy.
    (threshold, genomic_control), (candidates, chances, loci) = parallel.together(
        of_the_genome, lambda: _find(settings, trait, scanned)
    )
    if len(loci.hidden_groups):
        trait.details.append(describe(trait.design, loci.hidden_groups))
    published = bool(candidates) and settings.calling.rule == "published"
    reported = candidates.published if published else loci.tests.take(np.flatnonzero(loci.called))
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
