"""From a trait's posterior to its loci: where each lies, which are called, and what they do."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gwastool.core import parallel, ranking
from gwastool.core.arrays import Ints
from gwastool.core.covariance.interface import Covariance
from gwastool.core.genotypes.dominance import mirrored
from gwastool.core.mixed.model import Model
from gwastool.core.sampler.loci import LEAST_PROBABILITY
from gwastool.methods.calling import calls_at_alpha, calls_at_fdr
from gwastool.methods.columns import Columns, embedded_columns
from gwastool.methods.confounding import differing_groups
from gwastool.methods.credible import credible_set, located, neighbourhoods
from gwastool.methods.design import Design
from gwastool.methods.findings import CredibleSet, Loci, Tests
from gwastool.methods.genome import LOCUS_R2, Window
from gwastool.methods.joint_tests import jointly
from gwastool.methods.locus_tests import Leads, leaving_out, locus_tests, with_loci
from gwastool.methods.nulls import Nulls, nulls_near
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


def likely_model(
    covariance: Covariance, trait: Trait, posterior: Posterior, groups: Ints
) -> tuple[Nulls, Model, Ints]:
    """The nulls with the `groups`, the model with the likely leads, and each effect's locus, or -1."""
    likely = np.arange(np.sum(posterior.probabilities >= _LIKELY))
    leads, nonadditive = posterior.leads[likely], posterior.nonadditive[likely]
    nulls = nulls_near(covariance, trait, groups, leads, leads[nonadditive])
    columns = embedded_columns(trait.design, leads, bool(nonadditive.any()), nulls.model)
    return nulls, *with_loci(nulls.model, columns, nonadditive, likely)


def _may_move(design: Design, posterior: Posterior, lead: int, snp: int, leads: list[int]) -> bool:
    """A lead between two peaks speaks for both, which the better peak may not."""
    own, other = posterior.of_snps(np.array([lead, snp])).tolist()
    return other > own - _SAME_LOCUS and design.twins.first(snp) not in design.twins.first(np.array(leads))


def _placed(
    design: Design, fit: Model, owners: Ints, posterior: Posterior
) -> tuple[Leads, list[CredibleSet]]:
    """Move each lead to the best SNP of its locus, given the others. `owners` are as in `likely_model`."""
    weighed, chosen, leads = [], [], posterior.leads.tolist()
    for index, around in enumerate(neighbourhoods(design, fit, posterior.leads, posterior.nonadditive)):
        others = leaving_out(fit, owners, index)
        snp, neighbours, shares = leads[index], around.window, around.shares(others)
        best = int(neighbours.snps[ranking.best((shares + 1e-300) * (neighbours.r2 > LOCUS_R2))])
        if best != snp and _may_move(design, posterior, snp, best, leads):
            leads[index], neighbours = best, Window(neighbours.snps, design.genome.r2(neighbours.snps, best))
        chosen.append(around.columns(leads[index], neighbours.r2))
        if others is not fit and (leads[index] != snp or design.called_shares[snp] < 1):
            fit, owners = others, owners[owners != index]
            for row in around.embedded(leads[index], chosen[-1], fit):
                if fit.freedom > 1 and fit.shares(row[None])[0] > 0:
                    fit, owners = fit.adding(row), np.append(owners, index)
        weighed.append((leads[index], neighbours, shares, others.freedom))
    sets = parallel.each(lambda own: credible_set(design, *own), weighed)
    genotypes, heterozygosity = zip(*chosen, strict=True)
    columns = Columns(np.vstack(genotypes), np.vstack(heterozygosity) if design.dominance else None)
    return Leads(
        np.array(leads), columns.embedded(fit, design.panel.rows[leads]), posterior.nonadditive
    ), sets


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


def _mirrored(design: Design, tests: Tests, snps: Ints) -> Tests:
    """The tests of some leads, for their twins `snps`, which may count the other allele."""
    signs = np.sign(np.einsum("ij,ij->i", design.panel.centred(snps), design.panel.centred(tests.snps)))
    assert tests.dominance
    modes = np.where(signs < 0, mirrored(tests.dominance.modes), tests.dominance.modes)
    each = tests.by_environment and tests.by_environment._replace(
        effects=signs[:, None] * tests.by_environment.effects
    )
    dominance = tests.dominance._replace(modes=modes)
    return replace(tests, snps=snps, effects=signs * tests.effects, dominance=dominance, by_environment=each)


def find_loci(trait: Trait, posterior: Posterior, calling: Calling) -> Loci:
    design, signals = trait.design, posterior.probabilities
    nulls, fit, owners = likely_model(posterior.covariance, trait, posterior, np.empty(0, np.int64))
    if len(groups := differing_groups(design, fit)):
        nulls, fit, owners = likely_model(fit.covariance, trait, posterior, groups)
    leads, sets = _placed(design, fit, owners, posterior)
    rows = [row for at, own in enumerate(sets) for row in _rows(design, at, leads.snps[at], signals[at], own)]
    rows.sort(key=lambda row: -row.probability)
    of_row, snps, probabilities = (np.array([row[field] for row in rows]) for field in range(3))
    # One row speaks for each signal, since twins cannot be in a model together.
    speakers = np.unique(of_row, return_index=True)[1]
    called = np.zeros(len(rows), bool)
    if calling.fdr is None:
        called[speakers] = calls_at_alpha(trait, signals, nulls.model, leads, calling.alpha)
    else:
        called[np.sort(speakers)] = calls_at_fdr(probabilities[np.sort(speakers)], calling.fdr)
    calls = np.flatnonzero(called[speakers])
    tests, kept = locus_tests(trait, nulls, leads, calls, posterior.effect_variance)
    if trait.joint:
        tests = jointly(trait.joint, nulls, tests, leads, calls)
    tests = tests.take(of_row)
    tests = tests if np.array_equal(snps, tests.snps) else _mirrored(design, tests, snps)
    called &= ~np.isnan(tests.effects)  # likelier calls explain it completely
    shrunken = tests.effects * (kept * signals)[of_row]
    return Loci(tests, [row.credible_set for row in rows], called, probabilities, shrunken, groups)
