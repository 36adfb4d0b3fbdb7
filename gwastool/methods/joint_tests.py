"""Each locus's P and its effects in every environment, given the calls."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gwastool.core.arrays import Floats, Ints
from gwastool.core.joint.fit import JointFit, Scores
from gwastool.core.joint.patterns import chances_of_varying
from gwastool.core.sampler.model import effect_sizes
from gwastool.core.significance import pair_minus_log10_p
from gwastool.methods.columns import Columns, embedded_columns
from gwastool.methods.findings import ByEnvironment, Tests
from gwastool.methods.joint import JointTrait
from gwastool.methods.locus_tests import Leads, leaving_out, with_loci
from gwastool.methods.nulls import Nulls, nulls_near
from gwastool.methods.trait import Trait

_CLEAR = 2  # standard errors


class _Evidence(NamedTuple):
    additive: Scores
    dominant: Scores  # with z of 0 for an additive locus
    both: Floats  # -log10 P of the two together, or NaN


def _beside(fit: JointFit, row: Floats) -> JointFit:
    return fit.adding(row[0]) if fit.freedom > 2 and fit.shares(row)[0] > 0 else fit


def _given_calls(null: JointFit, leads: Leads, calls: Ints) -> _Evidence:
    fit, owners = with_loci(null, leads.columns, leads.nonadditive, calls)
    additive = fit.scores(leads.columns.genotypes, for_effects=True)
    dominant = additive._replace(z=np.zeros_like(additive.z), loadings=additive.loadings.copy())
    found = _Evidence(additive, dominant, np.full(len(leads.snps), np.nan))

    def record(scores: Scores, locus: int, own: Scores) -> None:
        scores.z[locus], scores.loadings[locus] = own.z[0], own.loadings[0]

    for locus in np.union1d(calls, np.flatnonzero(leads.nonadditive)).tolist():
        others, own = leaving_out(fit, owners, locus), leads.columns.take(np.array([locus]))
        if own.heterozygosity is not None and leads.nonadditive[locus]:
            found.both[locus] = pair_minus_log10_p(own.shares(others), others.freedom - 1)[0]
            record(
                dominant, locus, _beside(others, own.genotypes).scores(own.heterozygosity, for_effects=True)
            )
            others = _beside(others, own.heterozygosity)
        record(additive, locus, others.scores(own.genotypes, for_effects=True))
    return found


def _chances_of_varying(found: _Evidence, columns: Columns) -> Floats:
    """By the stronger of a locus's two effects."""

    def of(scores: Scores, rows: Floats) -> Floats:
        spreads = np.sqrt(np.mean(rows**2, axis=1) + 1e-12)[:, None, None]
        return chances_of_varying(
            scores._replace(loadings=scores.loadings / spreads), effect_sizes(rows.shape[1])
        )

    chances, curved = (
        of(found.additive, columns.genotypes),
        found.dominant.free_shares > found.additive.free_shares,
    )
    if columns.heterozygosity is None or not curved.any():
        return chances
    return np.where(curved, of(found.dominant, columns.heterozygosity), chances)


def _varied(joint: JointTrait, snps: Ints) -> Floats:
    """(SNPs, environments): 1 where the lines grown there differ in the SNP, else NaN."""
    copies = joint.design.panel.copies(snps)
    grown = [copies[:, ~np.isnan(values)] for values in joint.environments.values]
    differ = [np.fmax.reduce(own, axis=1) > np.fmin.reduce(own, axis=1) for own in grown]
    return np.where(np.transpose(differ), 1, np.nan)


def jointly(joint: JointTrait, nulls: Nulls, tests: Tests, leads: Leads, calls: Ints) -> Tests:
    """The `tests` of the mean, with the joint model's P."""
    assert nulls.joint_tested and nulls.joint_raw
    found = raw = _given_calls(nulls.joint_tested, leads, calls)
    if nulls.joint_raw is not nulls.joint_tested:
        raw = _given_calls(nulls.joint_raw, leads, calls)
    explained = np.where(np.isnan(tests.effects), np.nan, 1)
    logs, varies = (
        found.additive.minus_log10_p() * explained,
        _chances_of_varying(found, leads.columns) * explained,
    )
    (effects, errors), (bends, their_errors) = raw.additive.effects(), raw.dominant.effects()
    units = joint.spreads * _varied(joint, leads.snps) * explained[:, None]
    clear = (np.maximum(np.abs(effects) / errors, np.abs(bends) / their_errors) > _CLEAR) & ~np.isnan(units)
    each = ByEnvironment(varies, effects * units, errors * np.abs(units), clear)
    combined = np.where(np.isnan(found.both), logs[0], found.both)
    return replace(tests, minus_log10_p=combined, by_pattern=logs[1:].T, by_environment=each)


def alone(trait: Trait, tests: Tests, groups: Ints) -> ByEnvironment | None:
    """Of each SNP with no other in the model."""
    assert trait.joint
    none = np.empty(0, np.int64)
    nulls = nulls_near(trait.model.covariance, trait, groups, none, none)
    columns = embedded_columns(trait.design, tests.snps, False, nulls.model)
    leads = Leads(tests.snps, columns, np.zeros(len(tests.snps), bool))
    return jointly(trait.joint, nulls, tests, leads, none).by_environment
