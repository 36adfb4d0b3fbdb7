"""One trait from values to findings, by any of the association methods."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gwastool.core import parallel
from gwastool.core.mixed.shortlist import whitened_squares
from gwastool.core.significance import inflation, p_value
from gwastool.methods.calling import call_qtns
from gwastool.methods.effects import least_squares_fit
from gwastool.methods.findings import Calls, Candidates, Findings
from gwastool.methods.lmm import GenomeScan, lead_snps
from gwastool.methods.mblasso import mblasso
from gwastool.methods.trait import Trait
from gwastool.methods.tslrf import tslrf
from gwastool.settings.methods import Association, Mblasso, Tslrf


def _inflation(trait: Trait, scanned: GenomeScan | None) -> float:
    """From the scan if it covers the genome, else from evenly spaced SNPs."""
    null = trait.tested_null
    if scanned and trait.design.genome is trait.design.relatedness.genome:
        shares = scanned.shares[~np.isnan(scanned.shares)]
    else:
        panel = trait.design.inflation_panel
        products = panel.squared_products(null.probes(null.residual[None]))[0]
        shares = products / (whitened_squares(panel, null) * null.squares)
    return inflation(p_value(float(np.median(shares)), null.freedom)) if len(shares) else np.nan


def _find(settings: Association, trait: Trait, scanned: GenomeScan | None) -> tuple[Candidates | None, Calls]:
    match settings.method:
        case Mblasso() as method:
            candidates = mblasso(trait, method)
        case Tslrf() as method:
            candidates = tslrf(trait, method)
        case _:
            assert scanned is not None
            return None, lead_snps(trait, scanned, settings.calling.alpha)
    return candidates, call_qtns(trait, candidates.best, settings.calling.alpha)


def associate(settings: Association, trait: Trait, scanned: GenomeScan | None) -> Findings:
    # Side by side, since the eigendecomposition and the calling steps keep only one thread busy.
    tasks: list[Callable[[], Any]] = [
        lambda: (trait.design.gaussian_threshold(settings.calling.alpha), _inflation(trait, scanned)),
        lambda: _find(settings, trait, scanned),
    ]
    (_, genomic_control), (candidates, calls) = parallel.each(lambda task: task(), tasks)
    published = candidates and settings.calling.rule == "published"
    reported, credible_sets = (candidates.published, []) if published else (calls.tests, calls.credible_sets)
    return Findings(
        calls,
        reported,
        credible_sets,
        candidates,
        scanned.tests if scanned else None,
        trait.raw_null.heritability,
        genomic_control,
        least_squares_fit(trait, reported.snps),
    )
