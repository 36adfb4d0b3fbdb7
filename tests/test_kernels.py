"""The packed kernels against dense arithmetic, on seeded random shapes."""

import numpy as np
import pytest
from helpers import dense_kinship, panel_of, random_copies
from scipy import stats
from sklearn.metrics import mutual_info_score

from gwastool.core import parallel, ranking, wide
from gwastool.core.covariance.choice import covariance_of
from gwastool.core.covariance.kinship import kinship
from gwastool.core.genotypes.interface import Panel
from gwastool.core.regression import screens
from gwastool.core.regression.em_blasso import em_blasso
from gwastool.core.regression.least_squares import lod_scores
from gwastool.core.regression.rank_regression import residual_scores
from gwastool.core.regression.scad import GAMMA, cross_validated_scad
from gwastool.core.significance import lod_minus_log10_p, minus_log10_p, p_value, share_at
from gwastool.methods.covariates import covariate_basis

NONE = np.empty(0, np.int64)


@pytest.fixture(params=range(8))
def case(request):
    """Row lengths around the word and tile sizes, with and without missing calls and absent samples."""
    seed, random = request.param, np.random.default_rng(request.param)
    n = [30, 33, 64, 127, 128, 131, 257, 600][seed]
    copies = random_copies(seed, 300, n, missing=0.1 * (seed % 2), inbred=seed % 3 == 0)
    samples = np.flatnonzero(random.random(n) < 0.8) if seed > 3 else np.arange(n)
    panel, dense = panel_of(copies, samples)
    return panel, dense, copies[np.ix_(panel.rows, samples)], random


def test_decoding_and_statistics(case):
    panel, dense, copies, _ = case
    np.testing.assert_allclose(panel.centred(slice(None)), dense, atol=1e-12)
    np.testing.assert_array_equal(panel.copies(slice(None)), copies)
    np.testing.assert_allclose(panel.sum_squares, np.square(dense).sum(axis=1))
    np.testing.assert_allclose(panel.frequency(slice(None)), np.nanmean(copies, axis=1) / 2)


def test_kinship_and_its_spectrum(case):
    panel, dense, *_ = case
    expected = dense_kinship(dense)
    np.testing.assert_allclose(kinship(panel), expected, atol=1e-5)
    covariance = covariance_of(panel)
    values, vectors = covariance.leading(panel.n)[0], covariance.components(panel.n)
    np.testing.assert_allclose(vectors.T * values @ vectors, expected, atol=1e-5)


@pytest.mark.parametrize("count", [1, 32, 70])
def test_products_are_within_their_stated_error(case, count):
    panel, dense, _, random = case
    vectors = random.standard_t(2, (count, panel.n)) * random.lognormal(0, 3, (count, 1))
    weights = 1 / np.square(vectors).sum(axis=1)
    sums, peaks = panel.squared_products(vectors, weights, weights)
    exact, typical = np.square(dense @ vectors.T) * weights, np.sqrt(panel.sum_squares / panel.n)
    assert (np.abs(np.sqrt(sums) - np.sqrt(exact.sum(axis=1))) < 0.006 * typical).all()
    assert (np.abs(np.sqrt(peaks) - np.sqrt(exact.max(axis=1))) < 0.006 * typical).all()


@pytest.mark.parametrize("count", [1, 3, 6, 40])
@pytest.mark.parametrize(("m", "n"), [(1, 9), (67, 125), (67, 133), (150, 1024), (130, 4203)])
def test_products_and_combinations_are_those_of_the_matrix_with_either_allele(count, m, n):
    random, copies = np.random.default_rng(count), random_copies(m, m, n)
    copies[random.random(copies.shape) < random.choice([0, 0.02, 0.3], (m, 1))] = np.nan
    samples = np.flatnonzero(random.random(n) < (0.9 if n % 2 else 1))
    (panel, dense), swapped = panel_of(copies, samples), panel_of(2 - copies, samples)[0]
    vectors, coefficients = random.normal(size=(count, panel.n)), random.normal(size=(panel.m, count))
    for kind in type(panel), Panel:
        for found, expected, typical in (
            (kind.products(panel, vectors), dense @ vectors.T, np.sqrt(panel.sum_squares.mean())),
            (kind.combined(panel, coefficients), coefficients.T @ dense, np.sqrt(panel.m) * dense.std()),
        ):
            np.testing.assert_allclose(found, expected, atol=0.008 * typical)
    np.testing.assert_array_equal(swapped.products(vectors), -panel.products(vectors))
    np.testing.assert_array_equal(swapped.combined(coefficients), -panel.combined(coefficients))


@pytest.mark.parametrize("commonest", [1, 0.01])
def test_a_kinship_by_tables_is_the_dense_one_with_any_threads(commonest):
    random = np.random.default_rng(0)
    copies = random.binomial(2, commonest * random.beta(0.4, 1, (8000, 1)), (8000, 701)).astype(float)
    copies[random.random(copies.shape) < 0.03] = np.nan
    panel, dense = panel_of(copies, np.flatnonzero(random.random(701) < 0.9))
    found, errors = kinship(panel), kinship(panel) - dense_kinship(dense)
    assert 1e-7 < np.sqrt(np.mean(errors**2)) < 0.006 / np.sqrt(panel.m) and np.abs(errors).max() < 1e-3
    parallel.set_threads(3)
    try:
        np.testing.assert_array_equal(kinship(panel).T, found)
    finally:
        parallel.set_threads(1)


def test_pearson_screen_keeps_the_most_correlated(case):
    panel, dense, _, random = case
    trait, excluded = dense[5] + random.normal(size=panel.n), np.array([5, 6])
    strength = np.abs([np.corrcoef(row, trait)[0, 1] for row in dense]).round(10)
    strength[excluded] = -1
    assert screens.pearson(panel, trait, 20, excluded).tolist() == sorted(
        np.argsort(-strength, kind="stable")[:20]
    )


def test_mutual_information_matches_scikit_learn(case):
    panel, _, copies, random = case
    trait = random.normal(size=panel.n).round(1)
    bins = ((stats.rankdata(trait) - 0.5) * 8 // panel.n).astype(int)
    for found, row in zip(
        panel.mutual_information(ranking.equal_count_bins(trait, 8))[:60], copies, strict=False
    ):
        present = np.unique(row[~np.isnan(row)])
        distances = np.abs(present - np.nanmean(row))
        options = [
            mutual_info_score(bins, np.nan_to_num(row, nan=fill))
            for fill in present[distances == distances.min()]
        ]
        assert np.isclose(found, options, atol=1e-8).any()


def test_scad_meets_its_optimality_conditions(case):
    panel, dense, _, random = case
    genotypes = dense[ranking.distinct(dense)][:: panel.m // 20]
    trait = genotypes[3] - 0.5 * genotypes[9] + random.normal(0, 0.7, panel.n)
    fit = cross_validated_scad(genotypes, trait, np.arange(panel.n) % 10, tolerance=1e-9)
    spread = genotypes.std(axis=1)
    for penalty, coefficients in zip(fit.penalties, fit.path, strict=False):
        gradient = genotypes @ (trait - trait.mean() - coefficients @ genotypes) / panel.n / spread
        size = np.abs(coefficients * spread)
        slope = np.where(size <= penalty, penalty, np.maximum(GAMMA * penalty - size, 0) / (GAMMA - 1))
        np.testing.assert_allclose(gradient[size > 0], (np.sign(coefficients) * slope)[size > 0], atol=1e-6)
        assert (np.abs(gradient[size == 0]) <= penalty + 1e-6).all()
    assert fit.coefficients[3] > 0


@pytest.mark.parametrize("count", [15, 90])
def test_em_blasso_matches_its_formulas_in_both_forms(count):
    random, n = np.random.default_rng(count), 50
    z, w = random_copies(1, count, n).T - 1, np.column_stack([np.ones(n), random.normal(size=n)])
    y = ranking.standardised(z[:, 2] - z[:, 11] + random.normal(size=n))
    a = np.linalg.lstsq(w, y)[0]
    s2 = np.mean(np.square(y - w @ a))
    v = (z.T @ (y - w @ a) / np.square(z).sum(axis=0)) ** 2 + s2 / np.square(z).sum(axis=0)
    for _ in range(200):
        before, inverse = np.concatenate([a, [s2], v]), np.linalg.inv(z * v @ z.T + s2 * np.eye(n))
        a = np.linalg.solve(w.T @ inverse @ w, w.T @ inverse @ y)
        r = y - w @ a
        u = v * (z.T @ inverse @ r)
        v, s2 = (u**2 + v - v**2 * np.diag(z.T @ inverse @ z)) / 3, r @ (r - z @ u) / n
        if np.mean(np.square(np.concatenate([a, [s2], v]) - before)) < 1e-8:
            break
    np.testing.assert_allclose(em_blasso(z.T, y, w.T).effects, u, atol=1e-7)


def test_lod_scores_match_separate_regressions():
    random = np.random.default_rng(0)
    genotypes = random_copies(0, 6, 80)
    trait, covariates = genotypes[1] + random.normal(size=80), covariate_basis(random.normal(size=(2, 80)))[0]

    def squares(rows):
        return np.linalg.lstsq(np.vstack([covariates, rows]).T, trait)[1][0]

    expected = [40 * np.log10(squares(np.delete(genotypes, j, 0)) / squares(genotypes)) for j in range(6)]
    found = lod_scores(np.vstack([genotypes, genotypes[0] - genotypes[2]]), trait, covariates)
    np.testing.assert_allclose(found, [*expected, np.nan])


@pytest.mark.parametrize("freedom", [10, 197, 5000, 29_000])
def test_p_values_by_their_logs(freedom):
    from scipy.integrate import quad

    for t in (0.1, 2.0, 9.0, 37.0, 45.0, 300.0, 5000.0):
        peak = stats.t.logpdf(t, freedom)
        scale = (freedom + t**2) / (freedom * t)
        area = quad(
            lambda x, t=t, s=scale, p=peak: np.exp(stats.t.logpdf(t + s * x, freedom) - p), 0, np.inf
        )[0]
        expected = -(np.log(2 * area * scale) + peak) / np.log(10)
        assert minus_log10_p(t**2 / (freedom + t**2), freedom)[0] == pytest.approx(expected, rel=1e-5)
    assert np.log(p_value(float(share_at(1e-9, freedom)), freedom)) == pytest.approx(np.log(1e-9))
    assert lod_minus_log10_p(np.array([3.0]))[0] == pytest.approx(-np.log10(stats.chi2.sf(6 * np.log(10), 1)))


def test_rounded_proportions_lose_one_column_and_polynomials_none():
    random = np.random.default_rng(0)
    for decimals in (2, 3, 6):
        assert covariate_basis(random.dirichlet([0.5] * 4, 200).T.round(decimals))[1] == [3]
    year = random.integers(2015, 2025, 200).astype(float)
    assert covariate_basis(np.array([year, year**2, np.ones(200), 2 * year + 1]))[1] == [2, 3]


def test_rank_regression_finds_a_slope_that_least_squares_misses():
    random = np.random.default_rng(0)
    covariate, noise = random.lognormal(size=400), random.lognormal(0, 2.5, 400)
    trait, basis = ranking.standardised(3 * covariate + noise), covariate_basis(covariate[None])[0]
    scores, by_least_squares = residual_scores(trait, basis), trait - basis.T @ (basis @ trait)
    assert 1 - stats.spearmanr(scores, noise)[0] < (1 - stats.spearmanr(by_least_squares, noise)[0]) / 10
    assert abs(np.corrcoef(scores, covariate)[0, 1]) < 0.01


def test_nested_parallel_work_keeps_its_order_and_its_errors():
    parallel.set_threads(3)
    try:
        nested = parallel.each(lambda i: parallel.each(lambda j: (i, j), range(20)), range(20))
        assert nested == [[(i, j) for j in range(20)] for i in range(20)]
        with pytest.raises(ZeroDivisionError):
            parallel.each(lambda i: 1 / (i - 17), range(40))
    finally:
        parallel.set_threads(1)


@pytest.mark.parametrize("threads", [1, 3])
def test_work_that_is_done_ahead_keeps_its_order_and_its_errors(threads):
    parallel.set_threads(threads)
    try:
        assert list(parallel.ahead(lambda i: sum(parallel.each(abs, range(i))), range(9))) == [
            i * (i - 1) // 2 for i in range(9)
        ]
        results = parallel.ahead(lambda i: 2 / (2 - i), range(5))
        assert [next(results), next(results)] == [1, 2]
        with pytest.raises(ZeroDivisionError):
            next(results)
    finally:
        parallel.set_threads(1)


def test_wide_products_are_the_plain_ones():
    random = np.random.default_rng(0)
    rows, basis, weights = (random.normal(size=shape) for shape in ((3, 20_001), (110, 20_001), (3, 110)))
    for own in (slice(None), 0):
        np.testing.assert_allclose(wide.inner(rows[own], basis), rows[own] @ basis.T, atol=1e-9)
        np.testing.assert_allclose(wide.mixed(weights[own], basis), weights[own] @ basis, atol=1e-9)


def test_counts_by_sample_pass_what_a_byte_holds():
    copies = random_copies(0, 1111, 203, missing=0.3)
    copies[:, 5], copies[:, 202] = np.nan, 1
    rows = np.flatnonzero(np.arange(1111) % 9)
    expected = np.isnan(copies[rows]).sum(axis=0), (copies[rows] == 1).sum(axis=0)
    np.testing.assert_array_equal(panel_of(copies)[0].store.count_by_sample(rows), expected)
