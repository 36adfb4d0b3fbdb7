"""The size of what the reported SNPs do, in the trait's own units."""

import numpy as np

from gwastool.core.arrays import Bools, Floats, Ints
from gwastool.core.mixed.model import Model
from gwastool.core.regression.least_squares import extend_basis, residual_of
from gwastool.methods.columns import embedded_columns, heterozygosity_of
from gwastool.methods.findings import LeastSquaresFit, Tests, not_computed
from gwastool.methods.trait import Trait


def with_snps[AnyModel: Model](null: AnyModel, embedded: Floats) -> tuple[AnyModel, Ints]:
    """The model with those of the embedded SNPs that the earlier ones do not explain, and which those are."""
    fitted = extend_basis(np.linalg.qr(null.fixed.T)[0].T, embedded, least_share=1e-7)[1][: null.freedom - 1]
    return null.refitted(np.vstack([null.fixed, embedded[fitted]])) if len(fitted) else null, fitted


def joint_effects(trait: Trait, snps: Ints) -> tuple[Floats, Floats]:
    """Effects and standard errors in one mixed model. NaN for a SNP that the earlier ones explain."""
    null = trait.raw_null
    fit, fitted = with_snps(null, embedded_columns(trait.design, snps, False, null).genotypes)
    effects, errors = not_computed(len(snps)), not_computed(len(snps))
    effects[fitted], errors[fitted] = (part[len(null.fixed) :] * trait.spread for part in fit.effects())
    return effects, errors


def variance_explained(trait: Trait, snps: Ints, effects: Floats) -> Floats:
    """From each genotype's observed variance: 2pq would halve it in inbred lines."""
    panel = trait.design.panel
    shares: Floats = np.square(effects / trait.spread) * panel.sum_squares[snps] / (panel.n - 1)
    return shares.clip(max=1)


def least_squares_fit(trait: Trait, tests: Tests) -> LeastSquaresFit:
    """AIC and BIC are R's for `lm`: the full likelihood, with the variance counted as a parameter."""
    design, n = trait.design, trait.design.panel.n
    basis = extend_basis(design.covariates, design.panel.centred(tests.snps))[0]
    if len(both := tests.nonadditive):
        basis = extend_basis(basis, heterozygosity_of(design, tests.snps[both]))[0]
    before, after = (residual_of(trait.standardised, rows)[1] for rows in (design.covariates, basis))
    deviance, parameters = n * (np.log(2 * np.pi * after / n) + 2 * np.log(trait.spread) + 1), len(basis) + 1
    return LeastSquaresFit(
        (before - after) / (n - 1), float(deviance + 2 * parameters), float(deviance + np.log(n) * parameters)
    )


def shares_of_calls(trait: Trait, tests: Tests, called: Bools, together: LeastSquaresFit) -> Floats:
    """`variance_explained` with any dominance, scaled so that the calls' sum is within `together`."""
    design, shares = trait.design, variance_explained(trait, tests.snps, tests.effects)
    if tests.dominance and len(both := tests.nonadditive):
        values = tests.effects[both, None] * design.panel.centred(tests.snps[both])
        values += tests.dominance.effects[both, None] * heterozygosity_of(design, tests.snps[both])
        shares[both] = (values / trait.spread).var(axis=1, ddof=1).clip(max=1)
    if not (total := float(np.nansum(shares[called]))):
        return shares
    # The margin keeps that true of the rounded figures too.
    return shares * min(1, (1 - 1e-4) * together.explained / total)
