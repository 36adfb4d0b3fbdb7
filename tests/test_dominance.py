"""Dominance and the filling of missing calls, through the commands."""

import numpy as np
import polars as pl
import pytest
from conftest import gwastool, table
from helpers import dense_kinship, panel_of, random_copies, read_copies, trait_on, write_panel
from numpy.testing import assert_allclose
from scipy import optimize, stats
from test_loci import analyse, causes_of, named

from gwastool.core.imputation import fill_gaps

COPIES = random_copies(11, 1200, 400)
COPIES[[100, 300, 400, 700, 1000]] = np.random.default_rng(0).binomial(2, 0.5, (5, 400))


@pytest.fixture
def folder(tmp_path):
    write_panel(tmp_path / "panel", COPIES)
    return tmp_path


def trait(seed=0):
    modes = COPIES[100] - 1, 1.5 * (COPIES[400] > 0), 1.5 * (COPIES[700] > 1), 1.5 * (COPIES[1000] == 1)
    return sum(modes) + np.random.default_rng(seed).normal(size=400)


@pytest.mark.parametrize("method", ["mblasso", "tslrf"])
def test_each_mode_is_found_and_measured(folder, method):
    done, read = analyse(folder, {"y": trait()}, method=method)
    calls = read("qtn")
    assert (
        calls["SNP"].to_list() == ["snp100", "snp400", "snp700", "snp1000"]
        and "--model additive" in done.stderr
    )
    assert calls["MODE"].to_list() == ["additive", "dominant", "recessive", "overdominant"]
    assert (np.abs(calls["BETA"] - pl.Series([1.0, 0.75, 0.75, 0])) < 3 * calls["SE"]).all()
    assert (np.abs(calls["DOMINANCE"] - pl.Series([0.0, 0.75, -0.75, 1.5])) < 3 * calls["DOMINANCE_SE"]).all()
    assert calls["PVE"][3] > 0.1 and calls["PVE"].sum() <= read("traits")["PVE"].item()


def test_the_additive_model_and_inbred_lines_have_no_dominance(folder):
    _, read = analyse(folder, {"y": trait()}, "--model", "additive")
    assert "snp1000" not in read("qtn")["SNP"] and read("loci")["DOMINANCE"].is_null().all()
    inbred = random_copies(11, 1200, 400, inbred=True)
    inbred[np.random.default_rng(0).random(inbred.shape) < 0.03] = 1
    write_panel(folder / "panel", inbred)
    values = {"y": 4 * (inbred[500] == 1) + np.random.default_rng(0).normal(size=400)}
    assert analyse(folder, values)[1]("traits")["GENE_ACTION"].item() == "additive"
    assert analyse(folder, values, "--model", "genotypic")[1]("qtn")["SNP", "MODE"].rows() == [
        ("snp500", "overdominant")
    ]


def test_partial_dominance_is_one_locus(folder):
    values = 3 * COPIES[300] + 1.2 * (COPIES[300] == 1) + np.random.default_rng(1).normal(size=(6, 400))
    calls = analyse(folder, named(values))[1]("qtn").filter(pl.col("BP").is_between(1_400_000, 1_600_000))
    assert calls["SNP"].to_list() == ["snp300"] * 6 and set(calls["MODE"]) <= {"partial", "dominant"}
    assert calls["DOMINANCE"].mean() == pytest.approx(1.2, abs=0.15)


def test_inbreeding_depression_is_no_locus(tmp_path):
    random, inbreeding = np.random.default_rng(2), np.linspace(0, 0.9, 400)
    copies = np.where(
        random.random(COPIES.shape) < inbreeding, random_copies(11, 1200, 400, inbred=True), COPIES
    )
    write_panel(tmp_path / "panel", copies)
    _, read = analyse(tmp_path, named(-8 * inbreeding + random.normal(size=(12, 400))))
    assert (read("traits")["N_QTN"] > 0).sum() <= 2 and "heterozygosity" in (
        tmp_path / "mblasso.log"
    ).read_text()


@pytest.mark.parametrize("exact", [False, True])
def test_the_genotypic_scan_equals_dense_generalised_least_squares(tmp_path, exact):
    copies = random_copies(12, 300, 120)
    copies[[7, 50, 201]] = np.random.default_rng(0).binomial(2, 0.4, (3, 120))
    copies[5] = copies[5].clip(max=1)
    values = (copies[7] == 1) + copies[::10].sum(axis=0) / 3 + np.random.default_rng(0).normal(size=120)
    write_panel(tmp_path / "panel", copies)
    _, read = analyse(
        tmp_path, {"y": values}, "--model", "genotypic", "--test", "raw", *["--exact"] * exact, method="lmm"
    )
    kinship = dense_kinship(panel_of(copies)[1])

    def fit(columns, log_ratio):
        variance = np.exp(log_ratio) * kinship + np.eye(120)
        weighted = np.linalg.solve(variance, columns.T)
        covariance = np.linalg.inv(columns @ weighted)
        effects = covariance @ weighted.T @ values
        residual, freedom = values - effects @ columns, 120 - len(columns)
        squares = residual @ np.linalg.solve(variance, residual)
        deviance = (
            np.linalg.slogdet(variance)[1] - np.linalg.slogdet(covariance)[1] + freedom * np.log(squares)
        )
        return deviance, effects[1:], covariance[1:, 1:] * squares / freedom

    for snp in (5, 7, 50, 201):
        columns = np.array([np.ones(120), copies[snp], copies[snp] == 1])[: 2 + (snp != 5)]
        held = columns if exact else columns[:1]
        best = optimize.minimize_scalar(lambda at, held=held: fit(held, at)[0], bounds=(-11, 11)).x
        _, effects, covariance = fit(columns, best)
        p = stats.f.sf(
            effects @ np.linalg.solve(covariance, effects) / len(effects), len(effects), 120 - len(columns)
        )
        row = read("scan").row(snp, named=True)
        found = [
            [row["BETA"], row["DOMINANCE"]][: len(effects)],
            [row["SE"], row["DOMINANCE_SE"]][: len(effects)],
        ]
        assert_allclose(found, [effects, np.sqrt(covariance.diagonal())], atol=2e-3)
        assert row["LOG10P"] == pytest.approx(-np.log10(p), abs=0.01) and (row["DOMINANCE"] is None) == (
            snp == 5
        )


def test_lmm_calls_an_overdominant_qtn_only_in_the_genotypic_model(folder):
    assert "snp1000" not in analyse(folder, {"y": trait()}, method="lmm")[1]("qtn")["SNP"]
    calls = analyse(folder, {"y": trait()}, "--model", "genotypic", "--loco", method="lmm")[1]("qtn")
    assert calls.filter(SNP="snp1000")["MODE"].item() == "overdominant" and len(calls) == 4


def test_simulated_modes_have_their_stated_effects_and_are_scored(tmp_path):
    made = (
        "--samples",
        600,
        "--snps",
        600,
        "--chromosomes",
        6,
        "--cross",
        "f2",
        "--replicates",
        4,
        "--seed",
        3,
    )
    gwastool(
        "simulate",
        *made,
        "--h2",
        "0.3,0.25",
        "--qtn-mode",
        "overdominant,recessive",
        "--out",
        tmp_path / "f2",
    )
    (copies, snps, _), truth = (
        read_copies(tmp_path / "f2"),
        table(tmp_path / "f2.truth.tsv").filter(TRAIT="T1"),
    )
    causes = copies[[snps.index(name) for name in truth["SNP"]]]
    genetic = truth["BETA"].to_numpy()[:, None] * causes + truth["DOMINANCE"].to_numpy()[:, None] * (
        causes == 1
    )
    assert_allclose(genetic.var(axis=1), np.array([0.3, 0.25]) * 10 / 0.45, rtol=1e-5)
    assert (table(tmp_path / "f2.pheno.tsv")["T1"].to_numpy() - genetic.sum(axis=0)).var() == pytest.approx(
        10, rel=0.15
    )
    gwastool(
        "mblasso", "--bfile", tmp_path / "f2", "--pheno", tmp_path / "f2.pheno.tsv", "--out", tmp_path / "run"
    )
    inputs = "--truth", tmp_path / "f2.truth.tsv", "--results", tmp_path / "run", "--bfile", tmp_path / "f2"
    scores = dict(
        table(gwastool("evaluate", *inputs, "--out", "-").stdout.encode())
        .filter(QTN="all")["METRIC", "VALUE"]
        .rows()
    )
    assert scores["LOCUS_POWER"] == 1 and scores["RIGHT_MODE"] > 0.8 and scores["DOMINANCE_MSE"] < 0.5


@pytest.mark.parametrize(("cross", "heterozygous", "crossovers"), [("f2", 0.5, 2), ("inbred", 0, 4)])
def test_a_simulated_cross_segregates_and_recombines(tmp_path, cross, heterozygous, crossovers):
    gwastool(
        "simulate",
        "--samples",
        500,
        "--snps",
        10_000,
        "--chromosomes",
        2,
        "--cross",
        cross,
        "--out",
        tmp_path / "c",
    )
    copies = read_copies(tmp_path / "c")[0][:5000]
    assert (copies == 1).mean() == pytest.approx(heterozygous, abs=0.04) and np.abs(
        copies.mean(axis=1) - 1
    ).max() < 0.16
    in_phase = (copies - 1) * np.cumprod([1, *np.sign(((copies[1:] - 1) * (copies[:-1] - 1)).sum(axis=1))])[
        :, None
    ]
    assert np.abs(np.diff(in_phase, axis=0)).sum(axis=0).mean() == pytest.approx(crossovers, rel=0.1)


def test_simulated_full_sibs_are_half_related(tmp_path):
    made = "--samples", 200, "--snps", 4000, "--chromosomes", 20, "--cross", "fullsib", "--families", 40
    gwastool("simulate", *made, "--out", tmp_path / "c")
    kinship, family = dense_kinship(panel_of(read_copies(tmp_path / "c")[0])[1]), np.arange(200) // 5
    assert kinship[(family[:, None] == family) & ~np.eye(200, dtype=bool)].mean() == pytest.approx(
        0.5, abs=0.04
    )


def test_gaps_are_filled_by_least_squares_on_the_linked_snps():
    random = np.random.default_rng(0)
    rows = random.binomial(2, 0.5, (12, 300)).astype(float)
    rows[0] = (rows[3] + rows[8] > 2) * 2.0
    missing = np.zeros(rows.shape, bool)
    missing[:2, :90] = True
    centred = np.where(
        missing,
        0,
        rows - np.array([row[~gaps].mean() for row, gaps in zip(rows, missing, strict=True)])[:, None],
    )
    predictors = np.array([np.ones(300), rows[3], rows[8]]).T
    expected = predictors[:90] @ np.linalg.lstsq(predictors[90:], centred[0, 90:])[0]
    fill_gaps(filled := centred.copy(), missing, together=12, rounds=2)
    assert_allclose(filled[0, :90], expected.clip(centred[0].min(), centred[0].max()), atol=1e-9)
    assert_allclose(filled[1:], centred[1:], atol=1e-9)


@pytest.mark.parametrize("method", ["mblasso", "lmm"])
def test_a_cause_with_many_missing_calls_stays_in_its_credible_set(tmp_path, method):
    random, causes, copies = np.random.default_rng(4), np.arange(15, 1200, 40), COPIES.copy()
    copies[causes + 1] = np.where(random.random((30, 400)) < 0.9, COPIES[causes], COPIES[causes + 1])
    copies[causes] = np.where(random.random((30, 400)) < 0.3, np.nan, COPIES[causes])
    write_panel(tmp_path / "panel", copies)
    _, read = analyse(tmp_path, named(1.2 * COPIES[causes] + random.normal(size=(30, 400))), method=method)
    members, own = causes_of(read("credible"), causes)
    leads, truth = causes_of(read("qtn"), causes)
    assert (members == own).sum() >= 27 and (np.abs(leads - truth) < 5).sum() <= 32


def test_the_sampler_fills_a_snp_from_its_neighbours_whatever_else_it_holds():
    random, copies = np.random.default_rng(5), COPIES.copy()
    copies[102] = COPIES[100]
    copies[100, gaps := random.random(400) < 0.6] = np.nan
    design = trait_on(copies, trait()).design
    space = design.sampling
    alone, among = space.rows(np.array([100]))[0], space.rows(np.array([5, 100, 700]))[1]
    assert np.array_equal(alone, among)
    assert np.corrcoef(alone[gaps], COPIES[100, gaps])[0, 1] ** 2 > 0.99
