"""The sampler's probabilities against sums over every model, made with dense matrices."""

import itertools
import weakref

import numpy as np
import pytest
from helpers import dense_kinship, null_fit, panel_of, random_copies, trait_on
from scipy import special, stats
from scipy.cluster import hierarchy

from gwastool.core.clades import clades
from gwastool.core.covariance.choice import covariance_of
from gwastool.core.sampler import model
from gwastool.core.sampler.chain import Chain
from gwastool.core.sampler.gibbs import HERITABILITY
from gwastool.core.sampler.loci import Visits
from gwastool.core.sampler.pool import gram_among, gram_row, pool_of
from gwastool.core.sampler.tails import sample_variances, tail_discounts
from gwastool.core.sampler.truncated import redraw_within
from gwastool.methods.posterior import Posterior
from gwastool.methods.twins import Twins

SNPS, GROUPS = 6, 1


def enumerated(kinship, fixed, terms, trait, prior, shares):
    """The posterior probability of each term, and of each heritability."""
    n, sizes = len(trait), prior.sizes
    subsets = np.array(list(itertools.product([False, True], repeat=len(terms))))
    logs = np.empty((len(subsets), len(model.HERITABILITIES), len(sizes), len(sizes)))
    for row, held in enumerate(subsets):
        snps, groups = terms[:SNPS][held[:SNPS]], terms[SNPS:][held[SNPS:]]
        h = model.HERITABILITIES[:, None, None, None, None]
        variance = h * kinship + (1 - h) * np.eye(n)
        variance = (
            variance
            + sizes[:, None, None, None] * (snps.T @ snps)
            + sizes[:, None, None] * (groups.T @ groups)
        )
        columns = np.vstack([fixed, trait]).T
        products = columns.T @ np.linalg.solve(
            variance, np.broadcast_to(columns, (*variance.shape[:-1], len(columns.T)))
        )
        whole, covariates = (np.linalg.slogdet(part)[1] for part in (products, products[..., :-1, :-1]))
        logs[row] = (
            -(np.linalg.slogdet(variance)[1] + covariates + (n - len(fixed)) * (whole - covariates)) / 2
        )
        logs[row] += np.log(shares[:, held].prod(axis=1).mean())
        for rates, count in zip(prior.rates, (len(snps), len(groups)), strict=True):
            logs[row] += special.logsumexp(prior.log_rate_priors + count * np.log(rates) - rates)
    chances = special.softmax(logs).sum(axis=(2, 3))
    return chances.sum(axis=1) @ subsets, chances.sum(axis=0)


# With odd and even degrees of freedom, and with the sweeps that models of many terms get.
@pytest.mark.parametrize(("seed", "n", "crowded"), [(0, 40, False), (1, 41, False), (1, 41, True)])
def test_probabilities_equal_those_of_exact_enumeration(monkeypatch, seed, n, crowded):
    if crowded:
        monkeypatch.setattr("gwastool.core.sampler.chain._CROWDED_SLOTS", -1)
    random = np.random.default_rng(seed)
    panel, centred = panel_of(random_copies(seed, 200, n))
    terms = np.vstack(
        [panel.standardised(np.array([10, 11, 12, 60, 61, 150])), stats.zscore(np.arange(n) % 2)]
    )
    fixed = np.vstack([np.ones(n), random.normal(size=n)])
    trait = stats.zscore(
        0.7 * terms[1] + 0.4 * terms[4] + centred.T @ random.normal(0, 0.08, 200) + random.normal(size=n)
    )
    usual = model.prior(n, 1.5)
    prior = usual._replace(sizes=usual.sizes[::4].copy(), rates=usual.rates * [[1], [0.2]])
    shares = np.pad(
        model.prior_shares(np.arange(SNPS) % 3 + 1, np.linspace(0.1, 0.5, SNPS)),
        ((0, 0), (0, GROUPS)),
        constant_values=1,
    )
    kinship = dense_kinship(centred)
    exact, heritabilities = enumerated(
        kinship / kinship.diagonal().mean(), fixed, terms, trait, prior, shares
    )

    covariance = covariance_of(panel)
    chain = Chain(model.background(covariance, fixed), prior, 0.5, 12, seed)
    chain.respond(covariance.embed(trait))
    chain.use_pool(covariance.embed(terms), np.arange(len(terms)) >= SNPS, shares, 10, np.empty(0, np.int64))
    chain.run(chain.new_draws(100), growing=True)
    chain.run(draws := chain.new_draws(100_000), growing=False)
    sampled = [(draws.terms == term).any(axis=1).mean() for term in range(len(terms))]
    assert exact.max() > 0.6 and exact.min() < 0.25
    np.testing.assert_allclose(sampled, exact, atol=0.012)
    levels = np.bincount(draws.at[:, HERITABILITY], minlength=len(heritabilities)) / len(draws.at)
    np.testing.assert_allclose(levels.cumsum(), heritabilities.cumsum(), atol=0.03)


@pytest.mark.parametrize(("rank", "terms"), [(900, 20), (30, 20), (850, 700)])
def test_a_pools_products_are_those_under_the_dense_projection(rank, terms):
    random, levels = np.random.default_rng(0), len(model.HERITABILITIES)
    weights = random.uniform(0.2, 1, (levels, 900)).astype(np.float32)
    weights[:, rank:] = weights[:, -1:]
    basis, columns = (
        random.normal(0, 0.01, (levels, 2, 900)).astype(np.float32),
        random.normal(size=(terms, 900)),
    )
    background = model.Background(weights, basis, np.zeros(levels), 898, rank)
    pool = pool_of(background, columns, np.zeros(terms, int), np.ones((1, terms)), np.zeros((2, 1)))
    expected, some = columns @ (np.diag(weights[3]) - basis[3].T @ basis[3]) @ columns.T, np.arange(19, 0, -1)
    np.testing.assert_allclose(pool.lengths[3, :terms], expected.diagonal(), atol=0.01)
    np.testing.assert_allclose(gram_among(pool, background, 3, some), expected[np.ix_(some, some)], atol=0.01)
    rows = [gram_row.py_func(pool, background, 3, term)[:terms] for term in range(terms)]
    np.testing.assert_allclose(rows, expected, atol=0.01)


def test_latent_values_follow_the_truncated_normal_that_rejection_gives():
    random, (panel, centred) = np.random.default_rng(0), panel_of(random_copies(0, 12, 6))
    covariance, kinship = covariance_of(panel), dense_kinship(centred)
    low, high = np.array([0, 0, -np.inf, -1, -np.inf, -np.inf]), np.array([np.inf, np.inf, 0, 0.5, np.inf, 1])
    free = random.multivariate_normal(
        np.zeros(6), 0.7 * kinship / kinship.diagonal().mean() + 0.3 * np.eye(6), 400_000
    )
    kept = free[((free > low) & (free < high) | (random.random(free.shape) < 0.05)).all(axis=1)]
    chain, state = [kept[0]], np.ones(1, np.uint64)
    by_sample, weights = (
        covariance.vectors.T.astype("f4", order="C"),
        (1 / (0.7 * covariance.values + 0.3)).astype("f4"),
    )
    for _ in range(30_000):
        chain.append(chain[-1].copy())
        redraw_within(by_sample, weights, chain[-1], np.array([low, high, np.full(6, 0.05)]), state)
    np.testing.assert_allclose(np.mean(chain, axis=0), kept.mean(axis=0), atol=0.04)
    np.testing.assert_allclose(np.cov(chain, rowvar=False), np.cov(kept, rowvar=False), atol=0.05)


def test_a_locus_claims_one_qtn_of_each_draw_and_the_rest_make_the_next():
    draws = [[1, 7]] * 40 + [[2]] * 30 + [[1, 2]] * 20 + [[9]] * 2 + [[]] * 8
    rows = np.array([(snp, draw) for draw, snps in enumerate(draws) for snp in snps])
    visits = Visits(*rows.T, np.zeros(len(rows)), np.zeros(len(rows), bool), len(draws))
    leads, chances, _ = visits.loci(np.abs(visits.snps[:, None] - visits.snps) <= 1)
    assert list(zip(leads.tolist(), chances.tolist(), strict=True)) == [
        (1, 0.9),
        (7, 0.4),
        (2, 0.2),
        (9, 0.02),
    ]


@pytest.mark.parametrize("seed", range(3))
def test_clades_are_those_of_scipys_ward_tree(seed):
    points = np.random.default_rng(seed).normal(size=(3, 90))
    cuts = hierarchy.cut_tree(hierarchy.ward(points.T), range(2, 10)).T

    def contrasts(groups):
        return {tuple(group ^ group[0]) for group in groups}

    expected = contrasts(cut == label for cut in cuts for label in np.unique(cut))
    assert contrasts(clades(points, splits=8, least=1)) == expected


def test_twins_share_every_fingerprint():
    twins = Twins([np.array([1.0, 2, 1, 1, 2]), np.array([5.0, 5, 6, 5, 5])])
    assert twins.first(slice(None)).tolist() == [0, 1, 2, 0, 1]
    assert [part.tolist() for part in twins.of(np.array([2, 3]))] == [[0, 2, 3], [1, 0, 1]]


def test_a_finished_design_is_freed_without_a_collection():
    trait, none = (
        trait_on(random_copies(0, 300, 60), np.random.default_rng(0).normal(size=60)),
        np.empty(0, int),
    )
    Posterior(trait, none, none)
    design = weakref.ref(trait.design)
    del trait
    assert design() is None


def test_a_discount_matches_the_hypergeometric_tail_of_a_rare_allele():
    n, cases, carriers = 10_000, 500, 200
    residual = (np.arange(n) < cases) - cases / n
    affected = np.arange(1, 60)
    squares = (affected - carriers * cases / n) ** 2 / stats.hypergeom.var(n, cases, carriers)
    tails = -stats.hypergeom.logsf(affected - 1, n, cases, carriers) - np.log(
        0.55
    )  # less half of the last step
    needed = np.interp(-stats.norm.logsf(np.sqrt(22)), tails, squares)
    rare, common = 22 - 2 * np.log(tail_discounts(residual, np.array([carriers / n, 0.5]), np.ones(2)))
    assert needed > 30 and rare == pytest.approx(needed, rel=0.08) and common < 22.5
    assert tail_discounts(stats.norm.ppf((np.arange(n) + 0.5) / n), np.array([0.02]), np.ones(1))[0] > 0.8


def test_samples_of_the_most_affected_families_have_the_most_variance():
    random, families = np.random.default_rng(0), np.arange(600) // 100
    panel, _ = panel_of(random.binomial(2, random.uniform(0.1, 0.9, (300, 6))[:, families]).astype(float))
    risks = np.array([0.02, 0.02, 0.02, 0.02, 0.4, 0.4])[families]
    variances, expected = (
        sample_variances(null_fit(panel, 1.0 * (random.random(600) < risks))),
        risks * (1 - risks),
    )
    assert variances[400:].mean() == pytest.approx(expected[-1] / expected.mean(), rel=0.15)
