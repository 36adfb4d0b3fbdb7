"""Each locus's effects and P, given the calls."""

from typing import NamedTuple

import numpy as np

from gwastool.core import parallel
from gwastool.core.arrays import Bools, Floats, Ints
from gwastool.core.mixed.fit import Fit, embedded_rows
from gwastool.core.mixed.model import Model
from gwastool.core.mixed.pairs import Pairs
from gwastool.core.regression.least_squares import without
from gwastool.core.significance import minus_log10_p, pair_minus_log10_p
from gwastool.methods.columns import Columns
from gwastool.methods.design import Design
from gwastool.methods.effects import with_snps
from gwastool.methods.findings import PARTIAL, Dominance, Tests, not_computed
from gwastool.methods.nulls import Nulls
from gwastool.methods.trait import Trait

_PLAIN_DOMINANCE = 4  # standard errors


class Leads(NamedTuple):
    snps: Ints
    columns: Columns  # embedded
    nonadditive: Bools


def leaving_out[AnyModel: Model](fit: AnyModel, owners: Ints, locus: int) -> AnyModel:
    """`owners` gives the locus of each fixed effect."""
    for row in np.flatnonzero(owners == locus)[::-1].tolist():
        fit = fit.leaving_out(row)
    return fit


def with_loci[AnyModel: Model](
    null: AnyModel, columns: Columns, nonadditive: Bools, loci: Ints
) -> tuple[AnyModel, Ints]:
    """The model with some loci, and the locus of each of its fixed effects, or -1. Genotypes come first."""
    both, rows = loci[nonadditive[loci]], columns.genotypes[loci]
    fit, fitted = with_snps(
        null, rows if columns.heterozygosity is None else np.vstack([rows, columns.heterozygosity[both]])
    )
    return fit, np.append(np.full(len(null.fixed), -1), np.append(loci, both)[fitted])


def modes_of(pairs: Pairs, nonadditive: Bools, ploidy: int) -> Ints:
    """Where dominance is clear but additivity still fits best, it is partial."""
    modes = pairs.shares_by_mode(ploidy).argmax(axis=0)
    return np.where(nonadditive, np.where(modes, modes, PARTIAL), 0)


def _pair_tests(fit: Fit, leads: Leads, loci: Ints, ploidy: int) -> tuple[Tests, Dominance]:
    """Of both effects together, for loci whose heterozygosity is not in the fit."""
    genotypes, heterozygosity = leads.columns.take(loci)
    assert heterozygosity is not None
    pairs = fit.pairs(genotypes, heterozygosity)
    additive, dominant, *variances, shares = pairs.solve()
    freedom = fit.freedom - (variances[0] > 0)
    errors = [
        np.sqrt(np.where(own > 0, own, np.nan) * fit.squares * (1 - shares) / freedom) for own in variances
    ]
    modes = modes_of(pairs, leads.nonadditive[loci] & (variances[1] > 0), ploidy)
    tests = Tests(
        leads.snps[loci], additive + 0 * errors[0], errors[0], pair_minus_log10_p(shares, fit.freedom - 1)
    )
    return tests, Dominance(dominant + 0 * errors[1], errors[1], modes)


def _given_calls(null: Fit, leads: Leads, calls: Ints, ploidy: int) -> tuple[Tests, Fit]:
    """The calls jointly, and each other locus added to them. NaN for one that the model explains."""
    fit, owners = with_loci(null, leads.columns, leads.nonadditive, calls)
    effects, errors = fit.effects_of_adding(leads.columns.genotypes)
    held, rows = (part[1:] for part in np.unique(owners, return_index=True))
    effects[held], errors[held] = (part[rows] for part in fit.effects())
    squares, significance = np.square(effects / errors), np.empty(len(effects))
    for chosen, freedom in ((slice(None), fit.freedom), (held, fit.freedom + 1)):
        significance[chosen] = minus_log10_p((squares / (freedom + squares))[chosen], freedom)
    if leads.columns.heterozygosity is None:
        return Tests(leads.snps, effects, errors, significance), fit
    dominance = _pair_tests(fit, leads, np.arange(len(effects)), ploidy)[1]
    for locus in np.flatnonzero(leads.nonadditive).tolist():
        both, own = _pair_tests(leaving_out(fit, owners, locus), leads, np.array([locus]), ploidy)
        if own.modes[0]:
            effects[locus], errors[locus], significance[locus] = (
                both.effects[0],
                both.errors[0],
                both.minus_log10_p[0],
            )
        for whole, part in zip(dominance, own, strict=True):
            whole[locus] = part[0]
    return Tests(leads.snps, effects, errors, significance, dominance), fit


def _on_own_scale(null: Fit, leads: Leads, calls: Ints, ploidy: int) -> Tests:
    """Ranks space a major gene's three genotypes evenly, and so hide its dominance from the sampler."""
    tests = _given_calls(null, leads, calls, ploidy)[0]
    if own := tests.dominance:
        plain = leads.nonadditive | (np.abs(own.effects) > _PLAIN_DOMINANCE * own.errors)
        if (plain != leads.nonadditive).any():
            return _given_calls(null, leads._replace(nonadditive=plain), calls, ploidy)[0]
    return tests


def _length_errors(design: Design, fit: Fit, snps: Ints) -> Floats:
    """Each SNP's true x'V^-1 x over that of its embedding."""
    rows, covariance = without(design.panel.centred(snps), design.covariates), fit.covariance
    embedded = fit.whiten(embedded_rows(rows, design.panel.rows[snps], covariance))
    errors: Floats = covariance.solved(rows, fit.ratio)[1] / np.einsum("ij,ij->i", embedded, embedded)
    return errors


def locus_tests(
    trait: Trait, nulls: Nulls, leads: Leads, calls: Ints, effect_variance: float
) -> tuple[Tests, Floats]:
    """Given the calls. Also returns what the prior leaves of a real effect."""
    design, panel = trait.design, trait.design.panel
    ploidy = panel.store.ploidy
    (tests, fit), raw = parallel.together(
        lambda: _given_calls(nulls.tested, leads, calls, ploidy),
        lambda: _on_own_scale(nulls.raw, leads, calls, ploidy) if trait.tests_scores else None,
    )
    raw = raw or tests
    if not fit.covariance.exact and len(plain := calls[~leads.nonadditive[calls]]):
        factors = np.sqrt(_length_errors(design, fit, leads.snps[plain]))
        for own in (tests, raw)[: 1 + trait.tests_scores]:
            own.errors[plain] /= factors
        squares = np.square(tests.effects / tests.errors)[plain]
        tests.minus_log10_p[plain] = minus_log10_p(squares / (fit.freedom + 1 + squares), fit.freedom + 1)
    variance = effect_variance * (1 + fit.ratio) * fit.squares / (fit.freedom + 1)
    kept = variance / (variance + tests.errors**2 * panel.sum_squares[leads.snps] / panel.n)
    count, spread = len(kept), trait.spread
    effects, errors, modes = raw.dominance or (
        not_computed(count),
        not_computed(count),
        np.zeros(count, np.int64),
    )
    dominance = Dominance(effects * spread, errors * spread, modes)
    return Tests(leads.snps, raw.effects * spread, raw.errors * spread, tests.minus_log10_p, dominance), kept
