"""MBLASSO (Guo et al. 2020, Entropy 22:329, section 2.7)."""

from collections.abc import Callable

import numpy as np

from gwastool.core import parallel, ranking
from gwastool.core.arrays import Floats, Ints
from gwastool.core.genotypes.interface import Panel
from gwastool.core.regression import screens
from gwastool.core.regression.em_blasso import em_blasso
from gwastool.core.regression.least_squares import lod_scores
from gwastool.core.regression.scad import cross_validated_scad
from gwastool.core.significance import lod_minus_log10_p
from gwastool.methods.effects import variance_explained
from gwastool.methods.findings import Candidates, Tests, not_computed
from gwastool.methods.trait import Trait
from gwastool.settings.methods import Mblasso

Screen = Callable[[Panel, Floats, int, Ints], Ints]
_SCREENS: dict[str, Screen] = {"pearson": screens.pearson, "mi": screens.informative}
_LEAST_EFFECT = 1e-5  # standard deviations of the trait


def _screen_twice(trait: Trait, name: str, size: int) -> dict[str, Ints]:
    """Steps 2-4, or 5-7: screen and fit SCAD, then do so again for the residual, on the other SNPs."""
    design, response = trait.design, trait.adjusted
    selected: Ints = np.empty(0, np.int64)
    routes = {}
    for route in (f"{name}1", f"{name}2"):
        snps = _SCREENS[name](design.panel, response, size, selected)
        if not len(snps) or response.std() < 1e-5:
            break
        genotypes = design.panel.centred(snps)
        # Identical SNPs would split an effect as rounding dictates, so the first stands for all.
        first = ranking.distinct(genotypes)
        fit = cross_validated_scad(genotypes[first], response, design.folds)
        if not fit.converged:
            trait.details.append(f"SCAD stopped at its cap of sweeps in screen {route}")
        coefficients = fit.coefficients
        routes[route] = selected = snps[first][np.abs(coefficients) > 1e-6]
        response = ranking.settled(response - coefficients @ genotypes[first])
    return routes


def _union(trait: Trait, settings: Mblasso) -> tuple[Ints, list[str]]:
    """Steps 2-8: the SNPs that any screen keeps, and the routes to each."""
    panel, screen, size = trait.design.panel, settings.screen, trait.design.screen_size(settings.screen_size)
    if screen == "none":
        snps = ranking.distinct(panel.centred(slice(None), np.float32))
        return snps, ["all"] * len(snps)
    found: dict[int, list[str]] = {}
    names = list(_SCREENS) if screen == "both" else [screen]
    for routes in parallel.each(lambda name: _screen_twice(trait, name, size), names):
        for route, snps in routes.items():
            for snp in snps.tolist():
                found.setdefault(snp, []).append(route)
    snps = np.array(sorted(found), np.int64)
    snps = snps[ranking.distinct(panel.centred(snps))]
    return snps, [",".join(found[snp]) for snp in snps.tolist()]


def _likelihood_ratios(trait: Trait, genotypes: Floats, effects: Floats) -> Floats:
    """Step 10. Larger effects come first, so it is the smaller of a collinear set that goes untested."""
    covariates = trait.design.covariates
    order = ranking.descending(np.abs(effects))
    # Near saturation, least squares fits anything and every LOD is huge.
    tested = order[np.abs(effects[order]) > _LEAST_EFFECT][: (genotypes.shape[1] - len(covariates)) // 2]
    scores = not_computed(len(effects))
    scores[tested] = lod_scores(genotypes[tested], trait.standardised, covariates)
    return scores


def mblasso(trait: Trait, settings: Mblasso) -> Candidates:
    design = trait.design
    snps, found_by = _union(trait, settings)
    genotypes = design.panel.coded(snps)
    # Step 9. Covariates of unit variance keep the stopping rule free of their units.
    fit = em_blasso(genotypes, trait.standardised, design.covariates * np.sqrt(design.panel.n))
    if not fit.converged:
        trait.details.append("EM-BLASSO stopped at its cap of iterations")
    lod, effects = _likelihood_ratios(trait, genotypes, fit.effects), fit.effects * trait.spread
    if settings.screen == "none":
        # Without a screen, the candidates are the SNPs that EM-BLASSO leaves to be tested.
        kept = ~np.isnan(lod)
        snps, effects, lod, found_by = snps[kept], effects[kept], lod[kept], found_by[: kept.sum()]
    passed = np.flatnonzero(lod >= settings.lod)
    return Candidates(
        snps,
        found_by,
        {"EFFECT": effects, "LOD": lod, "PVE": variance_explained(trait, snps, effects)},
        Tests(snps, effects, not_computed(len(snps)), lod_minus_log10_p(lod)).take(passed),
        best=snps,
        favourites=snps[passed],
    )
