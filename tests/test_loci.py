"""Loci, their probabilities and the calls among them, through the command."""

import numpy as np
import polars as pl
import pytest
from conftest import DEMO, gwastool, table
from helpers import cross_copies, random_copies, write_panel, write_traits


def analyse(folder, traits, *options, method="mblasso"):
    pheno = write_traits(folder / "traits.tsv", **traits)
    done = gwastool(method, "--bfile", folder / "panel", "--pheno", pheno, "--out", folder / method, *options)
    return done, lambda name: table(folder / f"{method}.{name}.tsv")


def named(values):
    return {f"T{index}": row for index, row in enumerate(values)}


def causes_of(rows, causes):
    """For each row, the numbers of its SNP and of its trait's QTNs."""
    return rows["SNP"].str.slice(3).cast(int).to_numpy(), causes[rows["TRAIT"].str.slice(1).cast(int)]


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    """60 traits with six QTNs, then 60 with none. All have polygenes."""
    folder, random, copies = (
        tmp_path_factory.mktemp("loci"),
        np.random.default_rng(5),
        random_copies(5, 3000, 200),
    )
    write_panel(folder / "panel", copies)
    causes = np.array([random.choice(60, 6, replace=False) * 50 + 25 for _ in range(120)])
    effects = random.choice([-1, 1], (120, 6)) * np.linspace(0.35, 0.8, 6) * (np.arange(120) < 60)[:, None]
    values = np.einsum("tq,tqn->tn", effects, copies[causes]) + random.normal(size=(120, 200))
    values += random.normal(0, 0.012, (120, 3000)) @ copies
    done, read = analyse(folder, named(values))
    loci = read("loci")
    snps, own = causes_of(loci, causes)
    real = (np.abs(snps[:, None] - own) <= 4).any(axis=1) & (
        loci["TRAIT"].str.slice(1).cast(int) < 60
    ).to_numpy()
    return folder, values, causes, effects, done, read, loci.with_columns(REAL=real)


def test_calls_are_mostly_real_and_traits_without_a_qtn_seldom_get_one(simulated):
    *_, read, loci = simulated
    calls = loci.filter(pl.col("TRAIT").str.slice(1).cast(int) < 60, CALLED=1)
    assert calls["REAL"].sum() > 0.5 * 360 and calls["REAL"].mean() > 0.9
    assert (read("traits")["N_QTN"][60:] > 0).sum() <= 6


def test_probabilities_mean_what_they_say(simulated):
    loci = simulated[-1].filter(pl.col("TRAIT").str.slice(1).cast(int) < 60)
    for low, high in ((0.05, 0.3), (0.3, 0.8), (0.8, 1)):
        band = loci.filter(pl.col("PROBABILITY").is_between(low, high))
        assert len(band) > 30 and -0.08 < band["REAL"].mean() - band["PROBABILITY"].mean() < 0.2


def test_intervals_hold_the_qtn_and_shrunken_effects_are_less_biased(simulated):
    _, _, causes, effects, *_, loci = simulated
    calls = loci.filter(CALLED=1, REAL=True)
    snps, own = causes_of(calls, causes)
    nearest = np.abs(snps[:, None] - own).argmin(axis=1)
    cause = own[np.arange(len(own)), nearest] * 5000 + 1
    assert ((calls["CS_START"] <= cause) & (calls["CS_END"] >= cause)).mean() > 0.93
    assert (calls["REGION_START"] <= calls["CS_START"]).all() and (
        calls["REGION_END"] >= calls["CS_END"]
    ).all()
    true = np.abs(causes_of(calls, effects)[1][np.arange(len(own)), nearest])
    assert abs((calls["BETA_SHRUNK"].abs() - true).mean()) < (calls["BETA"].abs() - true).mean()


def test_the_tables_agree_with_each_other(simulated):
    *_, done, read, loci = simulated
    calls, traits = read("qtn"), read("traits")
    assert (
        loci.filter(CALLED=1).select(calls.columns).sort("TRAIT", "CALL").equals(calls.sort("TRAIT", "CALL"))
    )
    for _, own in loci.group_by("TRAIT"):
        assert len(own) >= 5 and own["PROBABILITY"].is_sorted(descending=True)
        assert (own["PROBABILITY"][5:] >= 0.05).all()
    sums = calls.group_by("TRAIT").agg(SUM=pl.sum("PVE")).join(traits, on="TRAIT")
    assert (sums["SUM"] <= sums["PVE"]).all()
    candidates = read("candidates")
    both = loci.join(candidates, on=["TRAIT", "SNP"])
    assert candidates["PROBABILITY"].is_between(0, 1).all() and both["PROBABILITY"].equals(
        both["PROBABILITY_right"]
    )
    assert (both["PUBLISHED"] >= both["PUBLISHED_right"]).all() and loci["PUBLISHED"].min() == 0
    assert "values" in done.stderr


def test_a_trait_without_a_call_has_its_likeliest_locus_named(simulated):
    folder, values, *_, read, loci = simulated
    silent = read("traits").filter(N_QTN=0)["TRAIT"][-1]
    done, _ = analyse(folder, {silent: values[int(silent[1:])]}, method="tslrf")
    best = table(folder / "tslrf.loci.tsv").row(0, named=True)
    assert f"no call; likeliest locus {best['CHR']}:{best['BP']}" in done.stderr
    assert best["PROBABILITY"] == pytest.approx(loci.filter(TRAIT=silent)["PROBABILITY"][0], abs=0.2)


@pytest.mark.parametrize("fdr", [0.02, 0.3])
def test_fdr_calls_the_longest_list_within_it(simulated, fdr):
    folder, values, *_ = simulated
    _, read = analyse(folder, named(values[:8]), "--fdr", fdr, method="tslrf")
    for _, own in read("loci").group_by("TRAIT"):
        expected = (1 - own["PROBABILITY"]).cum_sum() / np.arange(1, len(own) + 1)
        assert own["CALLED"].cast(bool).to_list() == (expected <= fdr + 1e-7).to_list()


def test_the_papers_list_has_probabilities(tmp_path):
    inputs = "--bfile", DEMO, "--pheno", f"{DEMO}.pheno.tsv"
    gwastool("mblasso", *inputs, "--rule", "published", "--out", tmp_path / "run")
    listed, candidates = (table(tmp_path / f"run.{name}.tsv") for name in ("qtn", "candidates"))
    both = listed.join(candidates, on=["TRAIT", "SNP"])
    assert len(both) == len(listed) and both["PROBABILITY"].equals(both["PROBABILITY_right"])
    assert listed["PROBABILITY"].min() < 0.2 and listed["PROBABILITY"].max() > 0.95


def test_twins_on_two_chromosomes_share_the_probability_and_name_each_other(tmp_path):
    copies = random_copies(1, 2000, 200)
    copies[1500] = 2 - copies[300]
    write_panel(tmp_path / "panel", copies)
    _, read = analyse(tmp_path, {"y": 1.5 * copies[300] + np.random.default_rng(1).normal(size=200)})
    pair = read("loci")[:2]
    assert pair["SNP", "TWINS", "CALLED"].rows() == [("snp300", "snp1500", 1), ("snp1500", "snp300", 0)]
    assert pair["PROBABILITY"].to_list() == pytest.approx([0.5, 0.5], abs=0.01)
    assert pair["BETA"][0] == -pair["BETA"][1] and pair["CS_START"].equals(pair["BP"])
    assert read("credible").filter(LEAD="snp300")["SNP"].to_list() == ["snp300", "snp1500"]


@pytest.mark.parametrize("method", ["mblasso", "lmm"])
def test_families_whose_calls_are_missing_together_are_not_qtns(tmp_path, method):
    random, copies, family = np.random.default_rng(2), random_copies(2, 1500, 600), np.arange(600) // 50
    # Each SNP was typed in some families, and the others are filled with its mean.
    copies[(random.random((1500, 12)) < 0.3)[:, family]] = np.nan
    copies[700] = random.binomial(2, 0.4, 600)
    for snp in range(0, 1500, 10):
        copies[snp + 1, family == snp % 12] = 2
    write_panel(tmp_path / "panel", copies)
    values = random.normal(0, 2, (24, 12))[:, family] + random.normal(size=(24, 600)) + 0.6 * copies[700]
    done, read = analyse(tmp_path, named(values), method=method)
    calls = read("qtn")
    assert len(calls.filter(SNP="snp700")) == 24
    # A family's artefact is overwhelming. A few doubtful calls are the price of calling at one half.
    others = calls.filter(pl.col("SNP") != "snp700")
    assert len(others) <= 8 and (others["LOG10P"] < 7).all()
    assert (read("traits")["HIDDEN_GROUPS"] >= 3).all() and "families or subpopulations differ" in done.stderr
    assert "with the same missing calls" in (tmp_path / f"{method}.log").read_text()


@pytest.mark.parametrize("options", [("mblasso",), ("lmm", "--loco")])
def test_a_dense_cross_has_one_locus_for_a_qtn_and_its_interval_holds_it(tmp_path, options):
    random, copies = np.random.default_rng(3), cross_copies(3, 24_000, 180, chromosomes=3)
    write_panel(tmp_path / "panel", copies, 3, bp_position=np.arange(24_000) * 500 + 1)
    causes = random.integers(24_000, size=20)
    values = np.nan_to_num(copies[causes], nan=1) + random.normal(size=(20, 180))
    calls = analyse(tmp_path, named(values), *options[1:], method=options[0])[1]("qtn")
    cause = causes_of(calls, causes)[1] * 500 + 1
    assert len(calls) <= 22 and ((calls["CS_START"] <= cause) & (calls["CS_END"] >= cause)).sum() >= 18


def test_a_region_holds_a_cause_that_is_not_genotyped(tmp_path):
    random, copies = np.random.default_rng(4), random_copies(4, 3000, 300)
    causes, typed = np.arange(25, 3000, 75), np.arange(3000) % 75 != 25
    write_panel(tmp_path / "panel", copies[typed], 1, bp_position=np.flatnonzero(typed) * 5000 + 1)
    calls = analyse(tmp_path, named(2 * copies[causes] + random.normal(size=(40, 300))))[1]("qtn")
    best = calls.sort("LOG10P").unique("TRAIT", keep="last")
    cause = causes_of(best, causes)[1] * 5000 + 1
    assert len(best) > 35 and ((best["REGION_START"] <= cause) & (best["REGION_END"] >= cause)).mean() > 0.9
    assert (best["REGION_END"] - best["REGION_START"]).median() < 40_000


def test_the_table_names_each_traits_scale_and_model(tmp_path):
    copies = random_copies(6, 1000, 250)
    write_panel(tmp_path / "panel", copies)
    hidden = 1.2 * (copies[400] - copies[400].mean()) + np.random.default_rng(6).normal(size=250)
    traits = {
        "plain": hidden,
        "skewed": np.exp(hidden),
        "affected": hidden > 0.5,
        "censored": hidden.clip(max=0.5),
    }
    _, read = analyse(tmp_path, traits)
    expected = [("values", "normal"), ("ranks", "normal"), ("values", "latent"), ("ranks", "latent")]
    assert read("traits")["SCALE", "MODEL"].rows() == expected
    assert read("qtn").filter(pl.col("PROBABILITY") > 0.95)["SNP"].to_list() == ["snp400"] * 4


def test_exceptions_to_a_major_gene_are_not_put_down_to_rare_snps(tmp_path):
    random, copies = np.random.default_rng(7), random_copies(7, 12_000, 90, inbred=True)
    copies[1::2] = 2 * (random.random((6000, 90)) < 0.025)
    write_panel(tmp_path / "panel", copies)
    affected = (copies[:12_000:600] > 0) ^ (random.random((20, 90)) < 0.05)
    calls = analyse(tmp_path, named(affected))[1]("qtn")
    snps, causes = causes_of(calls, np.arange(0, 12_000, 600))
    assert (snps == causes).sum() >= 19 and len(calls) <= 23
