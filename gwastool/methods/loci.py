"""From a trait's posterior to its loci: where each lies, which are called, and what they do."""

from typing import NamedTuple

import numpy as np

from gwastool.core import ranking
from gwastool.core.arrays import Floats, Ints
from gwastool.core.mixed.fit import Fit, embedded_snps
from gwastool.core.sampler.loci import LEAST_PROBABILITY
from gwastool.core.significance import minus_log10_p, p_value
from gwastool.methods.calling import calls_at_alpha, calls_at_fdr
from gwastool.methods.confounding import allowing_for, differing_groups
from gwastool.methods.credible import credible_set, located, neighbourhoods
from gwastool.methods.design import Design
from gwastool.methods.effects import effects_given, with_snps
from gwastool.methods.findings import CredibleSet, Loci, Tests
from gwastool.methods.genome import LOCUS_R2, Window
from gwastool.methods.posterior import Posterior
from gwastool.methods.trait import Trait
from gwastool.settings.methods import Calling

_LIKELY = 0.5  # loci from this probability up are in the model while the others are placed
_SAME_LOCUS = 0.011  # the probability that a lead may lose by moving


class _Row(NamedTuple):
    """A locus. Twins on several chromosomes give one signal several."""

    signal: int
    lead: int
    probability: float
    credible_set: CredibleSet


def likely_model(trait: Trait, posterior: Posterior) -> tuple[Fit, Ints]:
    """The model with the likely leads as its last fixed effects, and their indices."""
    likely, null = posterior.leads[posterior.probabilities >= _LIKELY], trait.tested_null
    return with_snps(null, embedded_snps(trait.design.panel, likely, null.covariance))


def _may_move(design: Design, posterior: Posterior, lead: int, snp: int, leads: list[int]) -> bool:
    """A lead between two peaks speaks for both, which the better peak may not."""
    own, other = posterior.of_snps(np.array([lead, snp])).tolist()
    return other > own - _SAME_LOCUS and design.twins.first(snp) not in design.twins.first(np.array(leads))


def _placed(
    design: Design, fit: Fit, posterior: Posterior, held: dict[int, int], leads: list[int]
) -> list[CredibleSet]:
    """Move each lead to the best SNP of its locus, given the others. `held` gives their rows in the fit."""
    sets = []
    for index, neighbourhood in enumerate(neighbourhoods(design, np.array(leads))):
        others = fit.leaving_out(held[index]) if index in held else fit
        snp, neighbours, shares = leads[index], neighbourhood.window, neighbourhood.shares(others)
        best = int(neighbours.snps[ranking.best((shares + 1e-300) * (neighbours.r2 > LOCUS_R2))])
        if best != snp and _may_move(design, posterior, snp, best, leads):
            leads[index], neighbours = best, Window(neighbours.snps, design.genome.r2(neighbours.snps, best))
            if index in held:
                fixed = fit.fixed.copy()
                fixed[held[index]] = embedded_snps(design.panel, np.array([best]), fit.covariance)[0]
                fit = Fit.at(fit.covariance, fixed, fit.trait, fit.ratio)
        sets.append(credible_set(design, leads[index], neighbours, shares, others.freedom))
    return sets


def _rows(design: Design, signal: int, lead: int, probability: float, own: CredibleSet) -> list[_Row]:
    """Each chromosome on which the lead has a twin takes its part of the credible set's weight."""
    if not len(own.twins):
        return [_Row(signal, lead, probability, own)]
    genome, snps = design.genome, own.members.snps
    chromosomes, firsts = np.unique(genome.chromosomes[np.append(lead, own.twins)], return_index=True)
    weights = (genome.chromosomes[snps] == chromosomes[:, None]) @ own.probabilities
    rows: list[_Row] = []
    for snp, share in zip(np.append(lead, own.twins)[firsts].tolist(), weights / weights.sum(), strict=True):
        if snp == lead:
            rows.insert(0, _Row(signal, lead, probability * share, own))
        elif probability * share >= LEAST_PROBABILITY:
            twins = located(design, snp, own.members, own.probabilities, genome.window(snp).snps)
            rows.append(_Row(signal, snp, probability * share, twins))
    return rows


def _tests(
    trait: Trait, null: Fit, groups: Ints, snps: Ints, calls: Ints, effect_variance: float
) -> tuple[Tests, Floats]:
    """Given the calls, and `null` with its `groups`. Also returns what the prior leaves of a real effect."""
    design = trait.design
    embedded = embedded_snps(design.panel, snps, design.covariance)
    effects, errors, fit = effects_given(null, embedded, calls)
    squares, freedom = np.square(effects / errors), np.full(len(snps), fit.freedom)
    freedom[calls] += 1
    significance = np.empty(len(snps))
    for count in np.unique(freedom).tolist():
        significance[freedom == count] = minus_log10_p((squares / (count + squares))[freedom == count], count)
    variance = effect_variance * (1 + fit.ratio) * fit.squares / (fit.freedom + 1)
    kept = variance / (variance + errors**2 * design.panel.sum_squares[snps] / design.panel.n)
    if trait.tests_scores:
        effects, errors, _ = effects_given(allowing_for(design, trait.raw_null, groups), embedded, calls)
    return Tests(snps, effects * trait.spread, errors * trait.spread, significance), kept


def _p_alone(design: Design, null: Fit, snp: int) -> float:
    return p_value(
        null.shares(embedded_snps(design.panel, np.array([snp]), null.covariance))[0], null.freedom
    )


def find_loci(trait: Trait, posterior: Posterior, calling: Calling) -> Loci:
    design, leads, signals = trait.design, posterior.leads.tolist(), posterior.probabilities
    fit, likely = likely_model(trait, posterior)
    held = dict(zip(likely.tolist(), range(len(fit.fixed) - len(likely), len(fit.fixed)), strict=True))
    groups = differing_groups(design, fit)
    sets = _placed(design, allowing_for(design, fit, groups), posterior, held, leads)
    rows = [row for at, own in enumerate(sets) for row in _rows(design, at, leads[at], signals[at], own)]
    rows.sort(key=lambda row: -row.probability)
    of_row, snps, probabilities = (np.array([row[field] for row in rows]) for field in range(3))
    # One row speaks for each signal, since twins cannot be in a model together.
    speakers = np.unique(of_row, return_index=True)[1]
    called, null = np.zeros(len(rows), bool), allowing_for(design, trait.tested_null, groups)
    if calling.fdr is None:
        called[speakers] = calls_at_alpha(trait, signals, _p_alone(design, null, leads[0]), calling.alpha)
    else:
        called[np.sort(speakers)] = calls_at_fdr(probabilities[np.sort(speakers)], calling.fdr)
    tests, kept = _tests(
        trait, null, groups, snps[speakers], np.flatnonzero(called[speakers]), posterior.effect_variance
    )
    signs = np.sign(
        np.einsum("ij,ij->i", design.panel.centred(snps), design.panel.centred(tests.snps[of_row]))
    )
    tests = Tests(snps, signs * tests.effects[of_row], tests.errors[of_row], tests.minus_log10_p[of_row])
    called &= ~np.isnan(tests.effects)  # likelier calls explain it completely
    return Loci(
        tests,
        [row.credible_set for row in rows],
        called,
        probabilities,
        tests.effects * (kept * signals)[of_row],
        groups,
    )
