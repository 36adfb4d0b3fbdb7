"""Each locus's P and its effects in every environment, given the calls."""

from dataclasses import replace

import numpy as np

from gwastool.core.arrays import Floats, Ints
from gwastool.core.joint.fit import JointFit, Scores
from gwastool.core.joint.patterns import chances_of_varying
from gwastool.core.sampler.model import effect_sizes
from gwastool.core.significance import pair_minus_log10_p
from gwastool.methods.columns import columns_of
from gwastool.methods.confounding import allowing_for
from gwastool.methods.findings import ByEnvironment, Tests
from gwastool.methods.joint import JointTrait
from gwastool.methods.locus_tests import Leads, leaving_out, with_loci


def _given_calls(null: JointFit, leads: Leads, calls: Ints) -> tuple[Scores, Floats]:
    """Also returns the loci's -log10 P, over all patterns and with any dominance."""
    fit, owners = with_loci(null, leads.columns, leads.nonadditive, calls)
    genotypes = leads.columns.genotypes
    scores, both = fit.scores(genotypes), np.full(len(genotypes), np.nan)
    for locus in np.union1d(calls, np.flatnonzero(leads.nonadditive)).tolist():
        others, own = leaving_out(fit, owners, locus), leads.columns.take(np.array([locus]))
        for whole, part in zip(scores[:3], others.scores(own.genotypes)[:3], strict=True):
            whole[locus] = part[0]
        if leads.nonadditive[locus]:
            both[locus] = pair_minus_log10_p(own.shares(others), others.freedom - 1)[0]
    return scores._replace(residuals=scores.residuals + bool(len(calls))), both


def _varied(joint: JointTrait, snps: Ints) -> Floats:
    """(SNPs, environments): 1 where the lines grown there differ in the SNP, else NaN."""
    copies = joint.design.panel.copies(snps)
    grown = [copies[:, ~np.isnan(values)] for values in joint.environments.values]
    differ = [np.fmax.reduce(own, axis=1) > np.fmin.reduce(own, axis=1) for own in grown]
    return np.where(np.transpose(differ), 1, np.nan)


def jointly(joint: JointTrait, tests: Tests, groups: Ints, leads: Leads, calls: Ints) -> Tests:
    """The `tests` of the mean, with the joint model's P."""
    design = joint.design
    scores, both = _given_calls(allowing_for(design, joint.null, groups), leads, calls)
    raw = (
        scores
        if joint.null is joint.raw_null
        else _given_calls(allowing_for(design, joint.raw_null, groups), leads, calls)[0]
    )
    explained = np.where(np.isnan(tests.effects), np.nan, 1)
    logs, units = (
        scores.minus_log10_p() * explained,
        joint.spreads * _varied(joint, leads.snps) * explained[:, None],
    )
    spreads = np.sqrt(design.panel.sum_squares[leads.snps] / design.panel.n)[:, None, None]
    varies = chances_of_varying(
        scores._replace(loadings=scores.loadings / spreads), effect_sizes(design.panel.n)
    )
    effects, errors = raw.effects()
    each = ByEnvironment(varies * explained, effects * units, errors * np.abs(units))
    combined = np.where(np.isnan(both), logs[0], both)
    return replace(tests, minus_log10_p=combined, by_pattern=logs[1:].T, by_environment=each)


def alone(joint: JointTrait, tests: Tests, groups: Ints) -> ByEnvironment | None:
    """Of each SNP with no other in the model."""
    columns = columns_of(joint.design, tests.snps, dominance=False).embedded(joint.null)
    leads = Leads(tests.snps, columns, np.zeros(len(tests.snps), bool))
    return jointly(joint, tests, groups, leads, np.empty(0, np.int64)).by_environment
