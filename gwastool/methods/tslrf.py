"""TSLRF (Sun et al. 2019, Scientific Reports 9:18034), and the forests that its paper compares it with."""

import numpy as np

from gwastool.core import parallel, ranking
from gwastool.core.arrays import Floats, Ints
from gwastool.core.forest.forest import Forest, grow_forest
from gwastool.core.genotypes.interface import Panel
from gwastool.core.regression.lars import lars
from gwastool.errors import TraitError
from gwastool.methods.effects import joint_effects
from gwastool.methods.findings import Candidates, Tests, not_computed
from gwastool.methods.trait import Trait
from gwastool.settings.methods import Tslrf

_MOST_CALLED_FROM = 2000
_STEPWISE_DROP = 1000
_TUNING_SHARES = (1 / 12, 1 / 6, 1 / 3, 2 / 3, 1)


def fit_forest(rows: Floats, response: Floats, settings: Tslrf, seed: int) -> Forest:
    """A forest on (SNPs, samples) values, with mtry as given, a third of the SNPs, or of least error."""
    values = np.ascontiguousarray(rows.T, np.float32)
    if isinstance(settings.mtry, int):
        tried = [settings.mtry]
    else:
        shares = _TUNING_SHARES if settings.mtry == "tune" else [1 / 3]
        tried = sorted({max(1, int(len(rows) * share + 1e-9)) for share in shares})
    forests = (grow_forest(values, response, settings.trees, mtry, seed) for mtry in tried)
    return min(forests, key=lambda forest: forest.error)


def oriented_genotypes(panel: Panel, snps: Ints) -> Floats:
    """Signed so that allele order cannot change which of two equal splits a tree takes."""
    genotypes = panel.centred(snps, np.float32)
    genotypes *= ranking.orientation(genotypes)[:, None]
    return genotypes


def stepwise_selection(trait: Trait, settings: Tslrf) -> Ints:
    """TSRF: drop the least important SNPs and refit, repeatedly, until one group is left."""
    panel = trait.design.panel
    snps = np.arange(panel.m)
    while len(snps) > _STEPWISE_DROP:
        forest = fit_forest(oriented_genotypes(panel, snps), trait.adjusted, settings, trait.design.seed)
        snps = snps[ranking.top(forest.importance, max(len(snps) - _STEPWISE_DROP, _STEPWISE_DROP))]
    return snps


def lars_selection(trait: Trait, settings: Tslrf) -> Ints:
    """Steps 1-3: REML, whitening and least angle regression. The SNPs are in their order of entry."""
    entered = lars(trait.design.panel, trait.raw_null, trait.design.screen_size(settings.screen_size)).snps
    if not len(entered):
        raise TraitError("no SNP is correlated with the trait once the covariates are removed")
    return entered


def _no_selection(trait: Trait, settings: Tslrf) -> Ints:
    return np.arange(trait.design.panel.m)


_SELECTIONS = {"lars": lars_selection, "stepwise": stepwise_selection, "none": _no_selection}


def _whitened(trait: Trait, snps: Ints) -> tuple[Floats, Floats]:
    """The SNPs and the trait after the symmetric whitening, which keeps a column for each sample."""
    panel, null = trait.design.panel, trait.raw_null
    restore, rows = null.covariance.restore, np.empty((len(snps), panel.n), np.float32)

    def fill(block: slice) -> None:
        centred = panel.centred(snps[block])
        unit = null.unit_whiten(null.covariance.embed(centred)) * ranking.orientation(centred)[:, None]
        rows[block] = ranking.settled(restore(unit))

    parallel.each(fill, panel.blocks(len(snps)))
    return rows, ranking.settled(restore(null.residual))


def tslrf(trait: Trait, settings: Tslrf) -> Candidates:
    panel = trait.design.panel
    selected = _SELECTIONS[settings.select](trait, settings)
    order, two_stage = np.argsort(selected), settings.select == "lars"
    snps = selected[order]
    rows, response = (
        _whitened(trait, snps) if two_stage else (oriented_genotypes(panel, snps), trait.adjusted)
    )
    importance = fit_forest(rows, response, settings, trait.design.seed).importance  # steps 4 and 5
    ranked = ranking.descending(importance)
    top = snps[ranked[: settings.top]]
    columns: dict[str, Floats | Ints] = {
        "LARS_STEP": order + 1 if two_stage else not_computed(len(snps)),
        "IMPORTANCE": importance,
        "RANK": np.argsort(ranked) + 1,
    }
    published = Tests(top, *joint_effects(trait, top), not_computed(len(top)))
    best = snps[ranking.top(importance, _MOST_CALLED_FROM)]
    return Candidates(snps, ["lars" if two_stage else "forest"] * len(snps), columns, published, best, top)
