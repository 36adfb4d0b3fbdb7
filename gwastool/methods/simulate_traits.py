"""Draws traits with known causes: QTNs, epistatic pairs, polygenes and noise."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gwastool.core import parallel
from gwastool.core.arrays import Floats, Ints, evenly_spaced
from gwastool.core.covariance.kinship import KINSHIP_SNPS
from gwastool.core.genotypes import dominance
from gwastool.core.genotypes.interface import Panel
from gwastool.errors import InputError
from gwastool.io.causes import Causes
from gwastool.settings.simulation import QTN_MODES, Architecture

# Each part has a stream of its own, so adding polygenes or replicates changes no other draw.
_QTNS, _POLYGENES, _NOISE, TRIAL_STREAM = range(3, 7)
_POLYGENE_MAF = 0.01
_HEAVY_TAIL_DF = 4


class Effects(NamedTuple):
    snps: Ints  # as in Causes
    beta: Floats
    h2: Floats
    dominance: Floats
    modes: Ints


@dataclass(frozen=True)
class Simulation:
    values: Floats  # (replicates, n)
    qtns: list[Effects]  # for each replicate
    pairs: Effects
    total_variance: float
    polygenic_variance: float


def qtn_values(panel: Panel, snps: Ints, slopes: Floats, bends: Floats) -> Floats:
    """(len(snps), n), given the effects of a copy of A1 and of heterozygosity."""
    values = slopes[:, None] * panel.coded(snps)
    if bends.any():
        values += bends[:, None] * dominance.heterozygosity(panel.copies(snps), panel.store.ploidy)
    return values


def _term_values(panel: Panel, causes: Causes) -> Floats:
    """(terms, n) centred values of QTNs, or of the products of pairs' coded genotypes."""
    snps = causes.snps
    products = qtn_values(panel, snps[:, 0], *dominance.effects_of(causes.modes, panel.store.ploidy))
    for partner in snps.T[1:]:
        products *= panel.coded(np.ascontiguousarray(partner))
    centred: Floats = products - products.mean(axis=1, keepdims=True)
    return centred


def _stated_variances(causes: Causes, values: Floats) -> Floats:
    """The variance of each term that was sized in trait units, and 0 for those sized as a share."""
    stated = np.where(np.isnan(causes.variance), causes.beta**2 * values.var(axis=1), causes.variance)
    return np.where(np.isnan(causes.h2), stated, 0)


def explained_share(plan: Architecture, listed_qtns: float = 0, listed_pairs: float = 0) -> float:
    """The sum of the heritabilities that were asked for, which must be below 1."""
    shares = {
        "--qtn": listed_qtns,
        "--pairs": listed_pairs,
        "--h2": sum(plan.h2),
        "--polygenic": plan.polygenic,
    }
    explained = sum(shares.values())
    if explained > 1 - 1e-9:
        parts = " + ".join(f"{share:g} from {source}" for source, share in shares.items() if share)
        raise InputError(
            f"The heritabilities sum to {explained:g} ({parts}), which leaves nothing for the residual. "
            "Give fractions that sum to less than 1."
        )
    return explained


def _total_variance(panel: Panel, listed: list[Causes], plan: Architecture) -> float:
    """The variance at which every share, and every variance given in trait units, is as asked."""
    explained = explained_share(plan, *(float(np.nansum(causes.h2)) for causes in listed))
    stated = sum(_stated_variances(causes, _term_values(panel, causes)).sum() for causes in listed)
    return float((plan.residual_variance + plan.polygenic_variance + stated) / (1 - explained))


def _size(panel: Panel, causes: Causes, total_variance: float) -> tuple[Effects, Floats]:
    """The terms' effects, and what they add to each sample."""
    values = _term_values(panel, causes)
    variances = _stated_variances(causes, values) + np.nan_to_num(causes.h2) * total_variance
    beta = np.where(causes.beta < 0, -1, 1) * np.sqrt(variances / values.var(axis=1))
    slopes, bends = beta * dominance.effects_of(causes.modes, panel.store.ploidy) + 0.0
    return Effects(causes.snps, slopes, variances / total_variance, bends, causes.modes), beta @ values


def _with_frequency(panel: Panel, lowest: float, highest: float = 0.5) -> Ints:
    minor = panel.minor_frequency
    return np.flatnonzero((minor >= lowest - 1e-12) & (minor <= highest + 1e-12) & panel.varies)


def _eligible_qtns(panel: Panel, taken: Ints, plan: Architecture) -> Ints:
    eligible = _with_frequency(panel, plan.qtn_maf, plan.qtn_max_maf)
    eligible = eligible[~np.isin(eligible, taken)]
    curved = set(plan.qtn_mode) - {"additive"}
    eligible = eligible[dominance.shows_dominance(panel.classes()[eligible])] if curved else eligible
    if len(eligible) < plan.random_qtns:
        raise InputError(
            f"{plan.random_qtns:,} random QTNs were asked for, but {len(eligible):,} SNPs have a MAF of "
            f"{plan.qtn_maf:g} to {plan.qtn_max_maf:g}{' and enough heterozygotes' * bool(curved)}. "
            "Ask for fewer, or change --qtn-maf and --qtn-max-maf."
        )
    return eligible


def _draw_qtns(eligible: Ints, plan: Architecture, replicate: int) -> Causes:
    rng = np.random.default_rng([plan.seed, _QTNS, 0 if plan.same_qtns else replicate])
    count = plan.random_qtns
    snps, draws = rng.choice(eligible, count, replace=False), rng.standard_normal(count)
    h2 = np.array(plan.h2)
    if len(h2) < count:
        weights = np.sort(draws**2)[::-1] if plan.effects == "normal" else np.ones(count)
        h2 = h2 * weights / weights.sum()
    modes = np.resize([QTN_MODES.index(mode) for mode in plan.qtn_mode] or 0, count)
    return Causes(snps[:, None], h2, np.full(count, np.nan), draws, modes)


def polygenes(panel: Panel, plan: Architecture, *stream: int) -> Floats:
    """(replicates, n) draws from N(0, K), made as Z'a / sqrt(m) so that K is never formed."""
    common = _with_frequency(panel, _POLYGENE_MAF)
    if not len(common):
        raise InputError(f"Polygenes need SNPs with a MAF of {_POLYGENE_MAF} or more, and there is none.")
    snps = common[evenly_spaced(len(common), KINSHIP_SNPS)]

    def contribution(block: slice) -> Floats:
        rng = np.random.default_rng([plan.seed, _POLYGENES, block.start, *stream])
        return rng.standard_normal((plan.replicates, len(snps[block]))) @ panel.standardised(snps[block])

    total = np.zeros((plan.replicates, panel.n))
    blocks = parallel.blocks(len(snps), 512)
    for wave in parallel.blocks(len(blocks), min(parallel.threads(), 8)):
        for part in parallel.each(contribution, blocks[wave]):
            total += part
    total /= np.sqrt(len(snps))
    return total


def noise(plan: Architecture, n: int, *stream: int) -> Floats:
    """(replicates, n) draws of mean 0 and variance 1."""
    rng, shape = np.random.default_rng([plan.seed, _NOISE, *stream]), (plan.replicates, n)
    if plan.noise == "skewed":
        skewed: Floats = (rng.lognormal(size=shape) - np.exp(0.5)) / np.sqrt(np.exp(1) * np.expm1(1))
        return skewed
    if plan.noise == "heavy":
        heavy: Floats = rng.standard_t(_HEAVY_TAIL_DF, shape) * np.sqrt(1 - 2 / _HEAVY_TAIL_DF)
        return heavy
    return rng.standard_normal(shape)


def as_observed(liabilities: Floats, prevalence: float | None) -> Floats:
    """With a prevalence, each row becomes cases and controls."""
    if prevalence is None:
        return liabilities
    n = liabilities.shape[1]
    cases = round(prevalence * n)
    if not 0 < cases < n:
        raise InputError(
            f"--prevalence {prevalence:g} makes {cases} of the {n} samples cases. Move it nearer to 0.5."
        )
    return (liabilities >= np.sort(liabilities, axis=1)[:, [-cases]]).astype(float)


def simulate_causes(panel: Panel, qtns: Causes, pairs: Causes, plan: Architecture) -> Simulation:
    """Its values still lack the polygenes and the noise."""
    for pair in np.flatnonzero(_term_values(panel, pairs).var(axis=1) < 1e-12)[:1]:
        raise InputError(
            f"{plan.pairs}: the product of the genotypes of pair {pair + 1} is the same in every sample, "
            "so it can have no effect. Choose SNPs that are not in complete LD."
        )
    total_variance = _total_variance(panel, [qtns, pairs], plan)
    listed, additive = _size(panel, qtns, total_variance)
    pair_effects, epistatic = _size(panel, pairs, total_variance)
    values = np.tile(plan.mean + additive + epistatic, (plan.replicates, 1))

    effects = [listed] * plan.replicates
    if plan.random_qtns:
        eligible = _eligible_qtns(panel, qtns.snps, plan)
        for replicate in range(plan.replicates):
            drawn, genetic = _size(panel, _draw_qtns(eligible, plan, replicate), total_variance)
            values[replicate] += genetic
            effects[replicate] = Effects._make(map(np.concatenate, zip(listed, drawn, strict=True)))

    polygenic_variance = plan.polygenic * total_variance + plan.polygenic_variance
    return Simulation(values, effects, pair_effects, total_variance, polygenic_variance)


def simulate_traits(panel: Panel, causes: Simulation, plan: Architecture) -> Simulation:
    values = causes.values + np.sqrt(plan.residual_variance) * noise(plan, panel.n)
    if causes.polygenic_variance:
        values += np.sqrt(causes.polygenic_variance) * polygenes(panel, plan)
    return replace(causes, values=as_observed(values, plan.prevalence))
