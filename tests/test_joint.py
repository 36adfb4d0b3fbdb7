"""The joint model of environments or traits: against GEMMA and dense sums, and through the commands."""

import itertools
import re
import shutil
import subprocess

import numpy as np
import polars as pl
import pytest
from conftest import gwastool, table
from helpers import dense_kinship, panel_of, random_copies, write_panel
from numpy.testing import assert_allclose
from scipy import special, stats

import gwastool as api
from gwastool.core.covariance.choice import covariance_of
from gwastool.core.joint import chain as joint_chain
from gwastool.core.joint.cells import Cells
from gwastool.core.joint.fit import KIND_ODDS, JointFit
from gwastool.core.joint.patterns import pattern_odds
from gwastool.core.sampler import model

N = 240
COPIES = random_copies(31, 900, N)
IDS = [f"s{at}" for at in range(N)]
NAMES = ["a", "b", "c"]
GENETIC = np.array([[1, 0.6, -0.2], [0.6, 0.8, 0.1], [-0.2, 0.1, 0.5]])
RESIDUAL = np.array([[1, 0.3, 0.3], [0.3, 2, 0], [0.3, 0, 0.7]])
# The same everywhere, crossing, and in the last environment alone.
CAUSES = {100: [0.6, 0.6, 0.6], 400: [0.7, -0.7, 0], 800: [0, 0, 0.8]}


def draw(seed, causes=CAUSES):
    random, scores = np.random.default_rng(seed), stats.zscore(COPIES, axis=1)
    values = (
        np.linalg.cholesky(GENETIC) @ random.normal(size=(3, len(scores))) @ scores / np.sqrt(len(scores))
    )
    values += np.linalg.cholesky(RESIDUAL) @ random.normal(size=(3, N))
    return values + sum(np.outer(effects, scores[snp]) for snp, effects in causes.items())


def wide(values):
    return pl.DataFrame({"IID": IDS, **dict(zip(NAMES, values, strict=True))}).fill_nan(None)


def plots(*traits):
    columns = {f"y{at}": values.ravel() for at, values in enumerate(traits)}
    return pl.DataFrame({"line": IDS * 3, "site": np.repeat(NAMES, N), **columns}).fill_nan(None)


def with_gaps(values, seed=0):
    return np.where(np.random.default_rng(seed).random(values.shape) < 0.2, np.nan, values)


@pytest.fixture(scope="module")
def panel(tmp_path_factory):
    return write_panel(tmp_path_factory.mktemp("joint") / "panel", COPIES)


def fitted(values):
    covariance, cells = (
        covariance_of(panel_of(COPIES)[0]),
        Cells(values, intercept := np.full((1, N), N**-0.5)),
    )
    noise = None if cells.complete else cells.noise()
    return JointFit.by_reml(covariance, covariance.embed(intercept), covariance.embed(cells.filled()), noise)


def restricted_likelihood(values, genetic, residual):
    contrasts = np.linalg.svd(np.ones((1, N)))[2][1:]
    kinship = contrasts @ dense_kinship(panel_of(COPIES)[1]) @ contrasts.T
    variance = np.kron(genetic, kinship) + np.kron(residual, np.eye(N - 1))
    return stats.multivariate_normal(cov=variance).logpdf((values @ contrasts.T).ravel())


@pytest.mark.skipif(not shutil.which("gemma"), reason="GEMMA is not installed")
def test_covariances_and_the_scan_agree_with_gemmas_multivariate_model(panel, tmp_path):
    values = draw(0, {100: [0.3, 0.2, -0.2]})
    np.savetxt(tmp_path / "traits.txt", values.T)
    inputs = "gemma", "-bfile", panel, "-p", "traits.txt", "-outdir", "."
    for step in ("-gk 2 -o k", "-k k.sXX.txt -lmm 4 -n 1 2 3 -o joint"):
        subprocess.run([*inputs, *step.split()], cwd=tmp_path, check=True, capture_output=True)
    fit, log = fitted(values), (tmp_path / "joint.log.txt").read_text()
    back, noise = np.linalg.inv(fit.transform), np.array([one.squares / (N - 1) for one in fit.fits])
    own = np.array(
        [back * variances @ back.T for variances in (noise * [one.ratio for one in fit.fits], noise)]
    )
    gemmas, (rows, columns) = np.zeros_like(own), np.tril_indices(3)
    for matrix, name in zip(gemmas, ("Vg", "Ve"), strict=True):
        lower = re.search(f"REMLE estimate for {name}.*\n([^#]*)", log)[1].split()
        matrix[rows, columns] = matrix[columns, rows] = np.array(lower, float)
    assert_allclose(own, gemmas, atol=0.05)
    assert (
        restricted_likelihood(values, *own) > restricted_likelihood(values, *gemmas) - 0.1
    )  # our ratios are on a grid

    found = api.lmm(panel, wide(values), joint="y=a,b,c", test="raw")
    both = found.scan.join(table(tmp_path / "joint.assoc.txt"), left_on="SNP", right_on="rs")
    ours, theirs = both["LOG10P_FREE"].to_numpy(), -np.log10(both["p_score"].to_numpy())
    assert len(both) == found.traits["M"][0] and theirs.max() > 5
    # GEMMA's score test has ML covariances and a chi-square, where ours has REML and the exact distribution.
    assert_allclose(ours, theirs, rtol=0.05, atol=0.06)
    assert np.median(ours / theirs) == pytest.approx(1, abs=0.01)
    call = found.effects.filter(SNP="snp100")["BETA"].to_numpy()
    assert_allclose(call, both.filter(SNP="snp100")["beta_1", "beta_2", "beta_3"].row(0), atol=0.02)


def test_effects_with_absent_cells_are_near_those_of_exact_least_squares():
    values = with_gaps(draw(1, {100: [0.5, -0.3, 0]}))
    seen, centred = ~np.isnan(values.ravel()), panel_of(COPIES)[1]
    variance = np.kron(GENETIC, dense_kinship(centred)) + np.kron(RESIDUAL, np.eye(N))
    precision, fit, snps = np.linalg.inv(variance[np.ix_(seen, seen)]), fitted(values), [100, 300, 500, 700]
    ours = fit.scores(fit.covariance.embed(centred[snps]), for_effects=True).effects()
    for snp, effects, errors in zip(snps, *ours, strict=True):
        design = np.kron(np.eye(3), np.array([np.ones(N), centred[snp]]).T)[seen]
        covariance = np.linalg.inv(design.T @ precision @ design)
        exact = (covariance @ design.T @ precision @ values.ravel()[seen])[1::2]
        assert np.all(np.abs(effects - exact) < 0.6 * errors)
        assert_allclose(errors, np.sqrt(covariance.diagonal()[1::2]), rtol=0.2)


def test_a_snp_whose_carriers_alone_were_grown_somewhere_is_not_inflated():
    rare = np.zeros(N)
    rare[:20], squares = 2, []
    for seed in range(40):
        values = draw(seed, {})
        values[0, 40:] = np.nan
        fit = fitted(values)
        squares.append(np.sum(fit.scores(fit.covariance.embed(rare[None] - rare.mean())).z ** 2))
    # Taken as a whole table, the filled one gives about 6.
    assert 2 < np.mean(squares) < 3.7


def test_the_sampler_equals_exact_enumeration(monkeypatch):
    """With the covariances and priors held, for three SNPs in two environments."""
    random, n = np.random.default_rng(0), 40
    few, centred = panel_of(random_copies(0, 200, n))
    terms, kinship = few.standardised(np.array([10, 11, 150])), dense_kinship(centred)
    transform = np.array([[0.8, 0.5], [0.7, -0.7]])
    response = np.outer([0.7, 0.1], terms[1]) + np.outer([0.4, 0.4], terms[2]) + random.normal(size=(2, n))
    covariance, prior, shares = covariance_of(few), model.prior(n, 1.5), np.full((1, 3), 1 / 3)
    background = model.background(covariance, np.ones((1, n)))
    for step in ("_redraw_priors", "_redraw_components"):
        monkeypatch.setattr(joint_chain.JointChain, step, lambda _: None)
    monkeypatch.setattr(joint_chain, "_SWEEPS_AN_UPDATE", 10_000)
    chain = joint_chain.JointChain(background, prior, covariance.embed(response), transform, None, 12, 0)
    chain.use_pool(covariance.embed(terms), np.zeros(3, bool), shares, 10, np.empty(0, np.int64))
    chain.run(chain.new_draws(10), growing=True)
    chain.run(draws := chain.new_draws(100_000), growing=False)

    h, size = model.HERITABILITIES[7], prior.sizes[np.abs(np.log(prior.sizes / 0.1)).argmin()]
    axes = [np.outer(axis, axis) / (axis @ axis) for axis in (transform.sum(axis=1), *transform.T)]
    effects = [0 * axes[0], axes[0], axes[0] + np.eye(2) / np.sqrt(2), *axes[1:]]
    odds = np.append(1, pattern_odds(KIND_ODDS, 2) * prior.rates[0, prior.log_rate_priors.argmax()] / 3)
    contrasts = np.kron(np.eye(2), np.linalg.svd(np.ones((1, n)))[2][1:])
    plain = np.kron(np.eye(2), h * kinship / kinship.diagonal().mean() + (1 - h) * np.eye(n))
    models, logs = np.array(list(itertools.product(range(5), repeat=3))), []
    for own in models:
        added = sum(
            size * np.kron(effects[at], np.outer(term, term)) for at, term in zip(own, terms, strict=True)
        )
        density = stats.multivariate_normal(cov=contrasts @ (plain + added) @ contrasts.T)
        logs.append(density.logpdf(contrasts @ (transform @ response).ravel()) + np.log(odds[own]).sum())
    exact = special.softmax(logs) @ (models > 0)
    assert exact.max() > 0.6 and exact.min() < 0.5
    assert_allclose([(draws.terms == term).any(axis=1).mean() for term in range(3)], exact, atol=0.015)


def test_rows_of_the_transform_are_drawn_as_the_root_of_a_wishart():
    random, matrix, total = np.random.default_rng(0), np.eye(3), np.zeros((3, 3))
    for _ in range(1000):
        joint_chain._redraw_rows(matrix, np.array([RESIDUAL] * 3), 12, random)
        total += matrix.T @ matrix / 1000
    assert_allclose(total, 12 * np.linalg.inv(RESIDUAL), rtol=0.06, atol=0.3)


@pytest.mark.parametrize(
    ("method", "options"),
    [(api.mblasso, {}), (api.tslrf, {"trees": 20}), (api.lmm, {}), (api.lmm, {"loco": True})],
)
def test_each_pattern_is_called_with_its_effects(panel, method, options):
    found = method(panel, plots(with_gaps(draw(2))), env="site", **options)
    calls = found.qtn.filter(pl.col("SNP").is_in([f"snp{snp}" for snp in CAUSES]))
    assert len(calls) == 3 and found.traits["N", "MODEL"].row(0)[1] == "joint"
    assert found.traits["N"][0] == (~np.isnan(with_gaps(draw(2)))).any(axis=0).sum()
    assert calls["VARIES"][0] < 0.5 < 0.95 < calls["VARIES"][1:].min()
    assert calls["ACTS_ON"].to_list()[:2] == ["a,b,c", "a,b"] and "c" in calls["ACTS_ON"][2]
    for snp, effects in CAUSES.items():
        own = found.effects.filter(SNP=f"snp{snp}")
        assert ((own["BETA"] - np.array(effects) / COPIES[snp].std()).abs() < 3 * own["SE"]).all()


def test_joined_traits_may_have_any_units(panel):
    values, units = with_gaps(draw(2)), np.array([1, -1000, 0.01])
    plain, scaled = (
        api.mblasso(panel, wide(own), joint=["y=a,B,c"], pheno_name="c")
        for own in (values, values * units[:, None] + 5)
    )
    assert plain.traits["TRAIT", "MODEL"].rows() == [("y", "joint"), ("c", "normal")]
    assert plain.qtn["TRAIT", "SNP", "ACTS_ON"].equals(scaled.qtn["TRAIT", "SNP", "ACTS_ON"])
    assert_allclose(plain.qtn["LOG10P"], scaled.qtn["LOG10P"], rtol=1e-4)
    assert_allclose(
        plain.effects["BETA"].to_numpy().reshape(-1, 3) * units,
        scaled.effects["BETA"].to_numpy().reshape(-1, 3),
        rtol=1e-4,
    )


def test_the_published_list_is_that_of_the_mean(panel):
    joint = api.mblasso(panel, plots(draw(2)), env="site", rule="published")
    means = api.mblasso(panel, joint.means, pheno_name="y0", rule="published")
    assert joint.qtn["SNP"].equals(means.qtn["SNP"]) and len(joint.effects) == 3 * len(joint.qtn)
    assert "contrast" in joint.candidates.filter(SNP="snp400")["FOUND_BY"].item()


def test_one_wild_plot_gives_a_rare_snp_no_call(tmp_path):
    copies, random = COPIES.copy(), np.random.default_rng(0)
    copies[50] = 2 * (np.arange(N) < 3)
    values = 5 * random.normal(size=N) + random.normal(size=(3, N))
    values[1, 0] += 14
    inputs = write_panel(tmp_path / "panel", copies), plots(values)
    raw, usual = (api.lmm(*inputs, env="site", test=test).qtn["SNP"] for test in ("raw", "auto"))
    assert "snp50" in raw and "snp50" not in usual


def test_shards_threads_and_resuming_change_no_byte_and_the_report_draws_effects(panel, tmp_path):
    plots(with_gaps(draw(2)), draw(3)).write_csv(tmp_path / "plots.csv")
    command = "mblasso", "--bfile", panel, "--pheno", tmp_path / "plots.csv", "--env", "site", "--out"
    gwastool(*command, tmp_path / "whole", "--threads", 2)
    for shard in (1, 2):
        gwastool(*command, tmp_path / f"part.{shard}", "--shard", f"{shard}/2", "--threads", 1, "--resume")
    gwastool("merge", tmp_path / "part", "--out", tmp_path / "merged")
    for name in ("qtn", "loci", "effects", "candidates", "traits"):
        assert (tmp_path / f"merged.{name}.tsv").read_bytes() == (tmp_path / f"whole.{name}.tsv").read_bytes()
    gwastool("report", tmp_path / "merged", "--trait", "y0", "--max-loci", 1)
    assert len(list((tmp_path / "merged.plots").glob("y0.call*-effects.png"))) == 1
    assert "Environments were analysed jointly" in (tmp_path / "merged.report.html").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"joint": "a,b"}, "a name and two columns"),
        ({"joint": "y=a,A"}, "names one column twice"),
        ({"joint": "y=a,d"}, "no column"),
        ({"joint": "y=a,flat"}, "flat is constant"),
        ({"joint": "a=a,b", "pheno_name": "a"}, "name of another trait"),
        ({"joint": "y=a,b", "exact": True}, "joint scan has no"),
    ],
)
def test_what_cannot_be_joined_is_named(panel, options, message):
    traits = wide(draw(0)).with_columns(flat=1.5)
    with pytest.raises(Exception, match=message) as raised:
        api.lmm(panel, traits, **options)
    assert type(raised.value).__module__ == "gwastool.errors"


@pytest.mark.parametrize("more", ["mean", "difference", "inches"])
def test_a_column_that_the_others_give_changes_nothing(panel, more):
    a, b, c = map(pl.col, NAMES)
    traits = wide(with_gaps(draw(2))).with_columns(difference=a - b, inches=c / 2.54)
    traits = traits.select("IID", pl.mean_horizontal(a, b, c).round(1).alias("mean"), pl.exclude("IID"))
    plain, other = (api.lmm(panel, traits, joint=f"y=a,b,c{rest}") for rest in ("", f",{more}"))
    assert other.qtn.equals(plain.qtn) and other.effects.equals(plain.effects)


def test_columns_with_few_lines_in_common_are_not_turned_round_by_chance(panel):
    values = draw(2, {100: [1, 1, 1]})
    values[0, 124:], values[1, :120], values[1, 120:124] = np.nan, np.nan, -values[0, 120:124]
    call = api.lmm(panel, wide(values), joint="y=a,b").qtn.filter(SNP="snp100")
    assert call["VARIES"].item() < 0.5 and call["BETA"].item() > 0.3


def test_an_effect_does_not_vary_for_want_of_carriers_at_a_site(panel):
    traits = [draw(seed, {100: [1, 1, 1]}) for seed in range(6)]
    for values in traits:
        values[2, COPIES[100] != np.median(COPIES[100])] = np.nan
    found = api.lmm(panel, plots(*traits), env="site")
    assert found.qtn.filter(SNP="snp100")["VARIES"].mean() < 0.3
    assert found.effects.filter(SNP="snp100", ENV="c")["BETA"].is_null().sum() == 6


def test_dominance_counts_in_where_a_locus_acts(tmp_path):
    copies, values = COPIES.copy(), draw(0, {})
    copies[100], copies[700] = np.random.default_rng(0).binomial(2, 0.5, (2, N))
    values += 2 * (copies[100] == 1) + np.outer([2.5, 0, 0], copies[700] == 1)
    trial = plots(values).with_columns(pl.col("site").replace("a", "Ames, IA"))
    found = api.mblasso(write_panel(tmp_path / "panel", copies), trial, env="site", model="genotypic")
    everywhere, one = found.qtn.filter(pl.col("SNP").is_in(["snp100", "snp700"])).iter_rows(named=True)
    assert everywhere["ACTS_ON"] == "Ames; IA,b,c" and one["ACTS_ON"].startswith("Ames; IA")
    assert everywhere["VARIES"] < 0.5 < 0.95 < one["VARIES"]


def test_a_joined_column_with_gaps_may_not_be_a_covariate(panel):
    with pytest.raises(api.InputError, match="the covariates explain a completely"):
        api.mblasso(panel, wide(with_gaps(draw(0))), joint="y=a,b", covariates=wide(draw(0))["IID", "a"])


def test_too_many_environments_for_the_lines_leave_their_means(panel):
    random = np.random.default_rng(0)
    trial = pl.DataFrame(
        {"line": IDS[:40] * 12, "site": np.arange(12).repeat(40), "y": random.normal(size=480)}
    )
    assert api.lmm(panel, trial, env="site").traits["STATUS", "MODEL"].row(0) == ("ok", "normal")


def test_drops_has_its_yield_locus_in_the_hot_trials(validation_data):
    folder = validation_data / "panels/drops"
    genotypes = api.read_genotypes(folder / "dropsMarkers.csv.gz", map=folder / "dropsMap.csv.gz")
    found = api.mblasso(genotypes, folder / "dropsPheno.csv", env="Experiment", pheno_name="grain.yield")
    call = found.qtn.filter(pl.col("BP").is_between(18_900_000, 19_100_000), CHR="6").row(0, named=True)
    assert call["VARIES"] > 0.95 and {"Cam12R", "Mur13R"} <= set(call["ACTS_ON"].split(","))
    assert "Gai12W" not in call["ACTS_ON"] and found.effects.filter(CALL=call["CALL"])["BETA"].count() == 10
