"""The mixed model, its scan, its thresholds and LARS, against plain dense versions."""

import numpy as np
import pytest
from conftest import table
from helpers import dense_kinship, null_fit, panel_of, random_copies, read_copies
from scipy import linalg, optimize
from sklearn.linear_model import lars_path

from gwastool.core.mixed import scan
from gwastool.core.mixed.fit import Fit, embedded_snps
from gwastool.core.mixed.scan import Scanner
from gwastool.core.mixed.shortlist import rough_scan, whitened_squares
from gwastool.core.mixed.thresholds import gaussian_threshold, permutation_threshold
from gwastool.core.regression.lars import lars
from gwastool.core.significance import share_at


def plain_gls(kinship, fixed, trait, log_ratio):
    """The restricted deviance, the last effect and its standard error."""
    covariance = np.exp(log_ratio) * kinship + np.eye(len(trait))
    inverse = np.linalg.inv(covariance)
    information = fixed @ inverse @ fixed.T
    effects = np.linalg.solve(information, fixed @ inverse @ trait)
    residual, freedom = trait - effects @ fixed, len(trait) - len(fixed)
    squares = residual @ inverse @ residual
    deviance = (
        np.linalg.slogdet(covariance)[1] + np.linalg.slogdet(information)[1] + freedom * np.log(squares)
    )
    return deviance, effects[-1], np.sqrt(np.linalg.inv(information)[-1, -1] * squares / freedom)


def plain_reml(*model):
    search = optimize.minimize_scalar(
        lambda at: plain_gls(*model, at)[0], bounds=(-6, 6), options={"xatol": 1e-7}
    )
    return search.x


@pytest.fixture(scope="module", params=[0, 1])
def model(request):
    random = np.random.default_rng(request.param)
    panel, dense = panel_of(random_copies(request.param, 1500, 120, missing=0.05, inbred=bool(request.param)))
    covariate = random.normal(size=panel.n)
    polygenes = random.normal(size=panel.m) @ dense
    trait = polygenes / polygenes.std() + 0.8 * dense[40] + covariate + random.normal(size=panel.n)
    fixed = np.vstack([np.ones(panel.n), covariate])
    return panel, dense, (dense_kinship(dense), fixed, trait), null_fit(panel, trait, [covariate])


def whitener(kinship, fixed, ratio):
    root = linalg.fractional_matrix_power(ratio * kinship + np.eye(len(kinship)), -0.5).real
    basis = linalg.orth(root @ fixed.T)
    return root - root @ basis @ basis.T


def test_reml_finds_the_optimum(model):
    *_, plain, fit = model
    best = plain_reml(*plain)
    assert np.log(fit.ratio) == pytest.approx(best, abs=1e-3)
    assert [part[-1] for part in fit.effects()] == pytest.approx(plain_gls(*plain, best)[1:], rel=1e-4)
    for start in (1e-5, 1e5):
        assert np.log(Fit.by_reml(fit.covariance, fit.fixed, fit.trait, start).ratio) == pytest.approx(
            best, abs=1e-3
        )


def test_adding_or_leaving_out_a_fixed_effect_equals_refitting(model):
    panel, _, _, null = model
    snps = embedded_snps(panel, np.array([40, 300, 900]), null.covariance)
    whole = Fit.at(null.covariance, np.vstack([null.fixed, snps]), null.trait, null.ratio)
    for index in range(3):
        refitted = Fit.at(null.covariance, np.delete(whole.fixed, 2 + index, 0), null.trait, null.ratio)
        reduced, others = (
            whole.leaving_out(2 + index),
            embedded_snps(panel, np.arange(30, 50), null.covariance),
        )
        np.testing.assert_allclose(reduced.shares(others), refitted.shares(others), atol=1e-12)
        np.testing.assert_allclose(reduced.residual, refitted.residual, atol=1e-10)
        np.testing.assert_allclose(reduced.effects(), refitted.effects())
        np.testing.assert_allclose(reduced.adding(snps[index]).squares, whole.squares)
        twice = Fit.at(null.covariance, refitted.fixed[:-1], null.trait, null.ratio)
        np.testing.assert_allclose(reduced.leaving_out(3).shares(others), twice.shares(others), atol=1e-12)
        added = np.array(refitted.effects_of_adding(snps))
        np.testing.assert_allclose(added[:, index], np.array(whole.effects())[:, 2 + index])
        assert np.isnan(np.delete(added, index, axis=1)).all()
    np.testing.assert_allclose(
        null.adding(snps[0]).adding(snps[1]).adding(snps[2]).effects(), whole.effects()
    )


@pytest.mark.parametrize("exact", [False, True])
def test_scan_matches_a_fit_for_each_snp(model, exact):
    panel, dense, (kinship, fixed, trait), fit = model
    found = Scanner(panel, fit.covariance, fixed[:1]).scan([fit], exact)[0]
    for snp in range(0, 400, 40):
        with_snp = kinship, np.vstack([fixed, dense[snp]]), trait
        _, effect, error = plain_gls(*with_snp, plain_reml(*with_snp) if exact else np.log(fit.ratio))
        assert [found.effects[snp], found.errors[snp]] == pytest.approx([effect, error], abs=1e-4 * error)


def test_a_long_scan_is_close_and_its_strong_or_explained_snps_are_exact(model, monkeypatch):
    panel, dense, (kinship, fixed, trait), fit = model
    nearly = dense[200] + 0.02 * np.random.default_rng(9).normal(size=panel.n)
    fixed, trait = np.vstack([fixed, dense[7], nearly]), trait + dense[40]
    null = Fit.at(fit.covariance, fit.covariance.embed(fixed), fit.covariance.embed(trait), fit.ratio)
    scanner = Scanner(panel, fit.covariance, fixed[:1])
    (short,) = scanner.scan([null], exact=False)
    monkeypatch.setattr(scan, "_LONG_SCAN", 0)
    (long,) = scanner.scan([null], exact=False)
    gaps = np.abs(long.errors / short.errors - 1)
    assert np.isnan(long.effects[7]) and 1e-5 < np.nanmax(gaps) < 5e-4 and gaps[40] < 2e-6
    for snp in 200, 40, 80:
        _, effect, error = plain_gls(kinship, np.vstack([fixed, dense[snp]]), trait, np.log(fit.ratio))
        assert [long.effects[snp], long.errors[snp]] == pytest.approx([effect, error], abs=2e-3 * error)


def test_shortlist_statistics_are_close(model):
    panel, dense, (kinship, fixed, trait), fit = model
    whitened = dense @ whitener(kinship, fixed, fit.ratio)
    squares = np.square(whitened).sum(axis=1)
    np.testing.assert_allclose(whitened_squares(panel, fit), squares, rtol=2e-3)
    shares, rough_squares = rough_scan(panel, fit)
    np.testing.assert_allclose(rough_squares, squares, rtol=0.25)
    residual = trait @ whitener(kinship, fixed, fit.ratio)
    assert np.argmax((whitened @ residual) ** 2 / squares) in np.argsort(-shares)[:3]


@pytest.mark.parametrize("alpha", [0.05, 0.2])
def test_thresholds_are_beaten_by_alpha_of_null_traits(model, alpha):
    panel, dense, (kinship, fixed, _), fit = model
    whitened = dense @ whitener(kinship, fixed, fit.ratio)
    whitened /= np.linalg.norm(whitened, axis=1, keepdims=True)
    span = linalg.orth(whitened.T, rcond=1e-8)
    draws = np.random.default_rng(5).normal(size=(8000, span.shape[1])) @ span.T
    best = np.square(whitened @ draws.T).max(axis=0) / np.square(draws).sum(axis=1)
    gaussian = gaussian_threshold(panel, np.arange(panel.m), fit, alpha, seed=1)
    assert np.mean(best > share_at(gaussian, fit.freedom)) == pytest.approx(alpha, rel=0.18)
    permuted = permutation_threshold(panel, fit, rough_scan(panel, fit)[1], alpha, seed=1)
    assert np.mean(best > share_at(permuted, fit.freedom)) == pytest.approx(alpha, rel=0.6)


def plain_lars(columns, residual, steps):
    """Every column at every step, with a new solve each time."""
    correlations, active = columns @ residual, []
    rates, level, usable = np.zeros(len(columns)), 2 * np.linalg.norm(residual), np.ones(len(columns), bool)
    while len(active) < steps:
        with np.errstate(divide="ignore", invalid="ignore"):
            sides = [
                np.where(s * rates < 1 - 1e-8, (level - s * correlations) / (1 - s * rates), np.inf)
                for s in (1, -1)
            ]
        distances = np.where(usable, np.maximum(np.minimum(*sides), 0), np.inf)
        if distances.min() > level * (1 - 1e-7):
            break
        new = np.argmax(distances <= distances.min() + 1e-10 * level)
        usable[new] = False
        if np.linalg.matrix_rank(columns[[*active, new]], tol=1e-7) > len(active):
            active.append(new)
            correlations, level = correlations - distances[new] * rates, level - distances[new]
            chosen = columns[active]
            rates = columns @ (np.linalg.pinv(chosen) @ np.sign(correlations[active]))
    return active


def assert_plain_lars(panel, dense, fit, steps):
    columns = fit.unit_whiten(fit.covariance.embed(dense))
    assert lars(panel, fit, steps).snps.tolist() == plain_lars(columns, fit.residual, steps)


def test_lars_starts_as_scikit_learn_does(model):
    """Only the start: once a coefficient changes sign, scikit-learn's path is no longer Efron's."""
    panel, dense, (kinship, fixed, trait), fit = model
    whiten = whitener(kinship, fixed, fit.ratio)
    columns = dense @ whiten
    columns /= np.linalg.norm(columns, axis=1, keepdims=True)
    assert lars(panel, fit, 15).snps.tolist() == lars_path(columns.T, trait @ whiten, max_iter=15)[1]


@pytest.mark.parametrize("shape", ["plain", "identical SNPs", "duplicate samples", "few SNPs"])
def test_working_set_equals_plain_lars(shape):
    copies = random_copies(3, 40 if shape == "few SNPs" else 6000, 70, inbred=True)
    if shape == "identical SNPs":
        copies[3000:] = 2 - copies[:3000]
    if shape == "duplicate samples":
        copies[:, 50:] = copies[:, :20]
    panel, dense = panel_of(copies)
    fit = null_fit(panel, dense[7] + np.random.default_rng(0).normal(size=70), ratio=0.7)
    assert_plain_lars(panel, dense, fit, 69)


@pytest.mark.parametrize("name", ["1_LD", "33_avrRpm1"])
def test_working_set_equals_plain_lars_on_arabidopsis(validation_data, name):
    trait = table(validation_data / "panels/atwell/atwell.pheno.tsv")[name].cast(float).to_numpy()
    present = np.flatnonzero(~np.isnan(trait))
    panel, dense = panel_of(read_copies(validation_data / "panels/atwell/atwell")[0][:60_000], present)
    assert_plain_lars(panel, dense, null_fit(panel, trait[present] / trait[present].std()), panel.n - 1)
