"""One trait from values to findings, by any of the association methods."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gwastool.core import parallel, ranking
from gwastool.core.mixed.shortlist import whitened_squares
from gwastool.core.significance import inflation, p_value
from gwastool.methods.calling import call_qtns
from gwastool.methods.effects import least_squares_fit
from gwastool.methods.findings import Calls, Candidates, Findings
from gwastool.methods.lmm import GenomeScan, lead_snps
from gwastool.methods.mblasso import mblasso
from gwastool.methods.trait import Trait
from gwastool.methods.tslrf import tslrf

_TWO_STAGE: dict[str, Callable[[Trait], Candidates]] = {"mblasso": mblasso, "tslrf": tslrf}
_MOST_CANDIDATES_CALLED = 2000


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


def _find(method: str, trait: Trait, scanned: GenomeScan | None) -> tuple[Candidates | None, Calls]:
    if method not in _TWO_STAGE:
        assert scanned is not None
        return None, lead_snps(trait, scanned)
    candidates = _TWO_STAGE[method](trait)
    snps = candidates.snps
    if "IMPORTANCE" in candidates.columns:  # a plain forest ranks the whole genome
        snps = snps[ranking.top(candidates.columns["IMPORTANCE"].astype(float), _MOST_CANDIDATES_CALLED)]
    return candidates, call_qtns(trait, snps)


def associate(method: str, trait: Trait, scanned: GenomeScan | None) -> Findings:
    design = trait.design
    # Side by side, since the eigendecomposition and the calling steps keep only one thread busy.
    tasks: list[Callable[[], Any]] = [
        lambda: (design.gaussian_threshold, _inflation(trait, scanned)),
        lambda: _find(method, trait, scanned),
    ]
    (_, genomic_control), (candidates, calls) = parallel.each(lambda task: task(), tasks)
    reported = candidates.published if candidates and design.settings.rule == "published" else calls.tests
    return Findings(
        calls,
        reported,
        candidates,
        scanned.tests if scanned else None,
        trait.raw_null.heritability,
        genomic_control,
        least_squares_fit(trait, reported.snps),
    )
