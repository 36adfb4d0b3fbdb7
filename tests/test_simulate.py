import numpy as np
import polars as pl
import pytest
from bed_reader import open_bed, to_bed
from conftest import DEMO, gwastool, table
from scipy import stats


def copies(prefix):
    """(samples, SNPs) copies of A1 with missing calls at the mean, and each SNP's column."""
    with open_bed(f"{prefix}.bed") as bed:
        values = bed.read(dtype="float64")
        columns = {name: column for column, name in enumerate(bed.sid)}
    return np.where(np.isnan(values), np.nanmean(values, axis=0), values), columns


def simulate(folder, *options, genotypes=("--bfile", DEMO)):
    gwastool("simulate", *genotypes, *options, "--out", folder / "sim")
    traits = table(folder / "sim.pheno.tsv").drop("FID", "IID").to_numpy()
    return traits, table(folder / "sim.truth.tsv")


@pytest.fixture(scope="module")
def demo():
    return copies(DEMO)


@pytest.fixture(scope="module")
def common_snps():
    return table(f"{DEMO}.truth.tsv")["SNP"].to_list()


def test_listed_qtns_and_pairs_have_the_effects_and_variances_asked_for(tmp_path, demo, common_snps):
    genotypes, column = demo
    a, b, c, d, e, f, g = common_snps[:7]
    (tmp_path / "qtn.csv").write_text(f"snp;h2;beta\r\n{a};0,2;-7\r\n{b};0,5%;\r\n{c};;1,5\r\n")
    (tmp_path / "pairs.txt").write_text(f"SNP1 SNP2 VARIANCE H2\n{d} {e} 1.25 NA\n{f} {g} NA 0.1\n")
    lists = "--qtn", tmp_path / "qtn.csv", "--pairs", tmp_path / "pairs.txt"
    traits, truth = simulate(tmp_path, *lists, "--replicates", 1000, "--mean", -3, "--residual-variance", 4)

    def coded(snp):
        return genotypes[:, column[snp]] - 1

    terms = np.column_stack([coded(a), coded(b), coded(c), coded(d) * coded(e), coded(f) * coded(g)])
    variances = terms.var(axis=0)
    total = (4 + 1.5**2 * variances[2] + 1.25) / (1 - 0.2 - 0.005 - 0.1)
    asked = np.array([0.2 * total, 0.005 * total, 1.5**2 * variances[2], 1.25, 0.1 * total])
    effects = np.sqrt(asked / variances) * [-1, 1, 1, 1, 1]
    written = pl.concat(
        [truth.filter(TRAIT="T1000")["BETA", "H2"], table(tmp_path / "sim.epistasis.tsv")["BETA", "H2"]]
    )
    np.testing.assert_allclose(written["BETA"], effects, rtol=1e-6)
    np.testing.assert_allclose(written["H2"], asked / total, rtol=1e-6)

    fitted, squares, *_ = np.linalg.lstsq(np.column_stack([terms, np.ones(300)]), traits)
    np.testing.assert_allclose(fitted[:5].mean(axis=1), effects, atol=0.025)
    assert squares.mean() / (300 - 6) == pytest.approx(4, rel=0.01)
    assert traits.mean() == pytest.approx(-3, abs=0.015)


def test_an_effect_follows_the_allele_that_the_list_names(tmp_path):
    rows = table(f"{DEMO}.truth.tsv")["SNP", "A1", "A2"].rows()
    (tmp_path / "qtn.tsv").write_text(
        f"SNP A1 BETA\n{rows[0][0]} {rows[0][1]} 2\n{rows[1][0]} {rows[1][2]} 2\n"
    )
    assert simulate(tmp_path, "--qtn", tmp_path / "qtn.tsv")[1]["BETA"].to_list() == [2, -2]


def test_random_qtns_and_polygenes_have_their_shares_and_the_kinships_covariance(tmp_path, demo):
    genotypes, column = demo
    options = "--h2", "0.2,0.1,0.05", "--qtn-maf", 0.15, "--qtn-max-maf", 0.3, "--polygenic", 0.4
    traits, truth = simulate(tmp_path, *options, "--replicates", 1500)
    total = 10 / (1 - 0.35 - 0.4)
    causal = genotypes[:, [column[snp] for snp in truth["SNP"]]]
    minor = 0.5 - np.abs(causal.mean(axis=0) / 2 - 0.5)
    assert 0.15 - 1e-9 <= minor.min() < 0.16 and 0.29 < minor.max() <= 0.3 + 1e-9
    assert truth["SNP"].n_unique() > 1000 and (truth["BETA"] > 0).mean() == pytest.approx(0.5, abs=0.03)
    parts = (causal - causal.mean(axis=0)) * truth["BETA"].to_numpy()
    np.testing.assert_allclose(parts.var(axis=0) / total, [0.2, 0.1, 0.05] * 1500, rtol=1e-5)

    rest = traits - 10 - parts.reshape(300, 1500, 3).sum(axis=2)
    common = genotypes[:, np.abs(genotypes.mean(axis=0) - 1) <= 0.98]
    standard = stats.zscore(common)
    values, vectors = np.linalg.eigh(standard @ standard.T / standard.shape[1])
    ratios = ((vectors.T @ rest) ** 2).mean(axis=1) / (0.4 * total * values + 10)
    assert ratios.mean() == pytest.approx(1, abs=0.01)
    np.testing.assert_allclose(ratios, 1, atol=0.16)


def test_many_qtns_share_one_heritability(tmp_path):
    _, equal = simulate(tmp_path, "--n-qtn", 300, "--h2", 0.6, "--replicates", 2, "--same-qtns")
    np.testing.assert_allclose(equal["H2"], 0.002)
    assert equal["SNP"].n_unique() == 300 and equal["BETA"][:300].equals(equal["BETA"][300:])
    _, normal = simulate(tmp_path, "--n-qtn", 300, "--h2", 0.6, "--effects", "normal")
    assert normal["H2"].sum() == pytest.approx(0.6)
    assert stats.kstest(normal["H2"] / 0.002, stats.chi2(1).cdf).pvalue > 0.01


@pytest.mark.parametrize(("noise", "law"), [("skewed", stats.lognorm(1)), ("heavy", stats.t(4))])
def test_null_traits_follow_their_noise_and_are_in_the_truth(tmp_path, noise, law):
    traits, truth = simulate(tmp_path, "--noise", noise, "--replicates", 50)
    assert stats.kstest((traits.ravel() - 10) / np.sqrt(10) * law.std() + law.mean(), law.cdf).pvalue > 0.01
    assert truth["TRAIT"].to_list() == [f"T{number}" for number in range(1, 51)]
    assert truth["SNP"].null_count() == 50


def test_cases_are_the_top_of_the_same_liability_whatever_the_replicates(tmp_path):
    options = "--h2", 0.3, "--polygenic", 0.2
    liabilities, _ = simulate(tmp_path, *options, "--replicates", 2)
    cases, truth = simulate(tmp_path, *options, "--replicates", 5, "--prevalence", 0.3)
    np.testing.assert_array_equal(cases[:, :2], stats.rankdata(liabilities, axis=0) > 210)
    assert set(truth["SCALE"]) == {"liability"}


def test_new_genotypes_have_the_ld_inbreeding_and_missing_calls_asked_for(tmp_path):
    options = (
        "--samples",
        401,
        "--snps",
        9000,
        "--chromosomes",
        2,
        "--inbreeding",
        0.6,
        "--missing-rate",
        0.05,
    )
    for threads in (1, 3):
        gwastool("simulate", *options, "--threads", threads, "--out", tmp_path / str(threads))
    for suffix in ("bed", "bim", "pheno.tsv"):
        assert (tmp_path / f"1.{suffix}").read_bytes() == (tmp_path / f"3.{suffix}").read_bytes()
    with open_bed(tmp_path / "1.bed") as bed:
        calls, positions = bed.read(), bed.bp_position
        assert set(bed.allele_1) == set("ACGT") and not (bed.allele_1 == bed.allele_2).any()
    assert calls.shape == (401, 9000) and np.isnan(calls).mean() == pytest.approx(0.05, abs=0.002)
    assert np.diff(positions[:4500]).min() > 0 and positions[4499] == pytest.approx(4.5e6, rel=0.05)
    frequency = np.nanmean(calls, axis=0) / 2
    heterozygous = (calls == 1).sum() / np.isfinite(calls).sum()
    assert 1 - heterozygous / (2 * frequency * (1 - frequency)).mean() == pytest.approx(0.6, abs=0.01)

    standard = stats.zscore(copies(tmp_path / "1")[0])
    r2 = [((standard[:, gap:] * standard[:, :-gap]).mean(axis=0) ** 2).mean() for gap in (1, 10, 30, 300)]
    assert r2[0] > 0.3 and r2[0] > 2 * r2[1] > 4 * r2[2] > 8 * r2[3]
    assert r2[3] == pytest.approx(1 / 400, rel=0.2)


def test_populations_differ_by_the_fst_asked_for(tmp_path):
    options = "--samples", 400, "--snps", 5000, "--populations", 2, "--fst", 0.15, "--admixture", 0
    gwastool("simulate", *options, "--ld-decay", 0, "--out", tmp_path / "two")
    genotypes, home = copies(tmp_path / "two")[0], table(tmp_path / "two.admixture.tsv")["Q1"].to_numpy()
    p, q = (genotypes[home == side].mean(axis=0) / 2 for side in (0, 1))
    hudson = ((p - q) ** 2 - (p * (1 - p) + q * (1 - q)) / 399).sum() / (p * (1 - q) + q * (1 - p)).sum()
    assert hudson == pytest.approx(0.15, abs=0.01)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ("SNP H2\nfirst 0.1\nnowhere 0.1", (), "line 3: SNP 'nowhere' is not in the genotypes"),
        ("SNP H2\nfixed 0.1", (), "line 2: SNP fixed is monomorphic"),
        ("SNP H2\nrare 0.1", ("--maf", 0.2), "line 2: SNP rare was removed by the filters"),
        (
            "SNP H2\nfirst 0.6\nrare 0.3",
            ("--polygenic", 0.1),
            "sum to 1 (0.9 from --qtn + 0.1 from --polygenic)",
        ),
        ("SNP H2\nfirst 10", (), "line 2: H2 must be a fraction"),
        ("SNP H2\nfirst 0.1\nfirst 0.2", (), "line 3: this repeats line 2"),
        ("SNP SIZE\nfirst 0.1", (), "line 2: no size of effect"),
        ("SNP H2\nfirst 0.1", ("--n-qtn", 2, "--h2", 0.1), "2 random QTNs were asked for, but"),
    ],
)
def test_impossible_causes_are_named(tmp_path, rows, options, message):
    calls = np.array([[0, 1, 2, 1] * 2, [2] * 8, [0] * 7 + [1]], float).T
    to_bed(tmp_path / "panel.bed", calls, {"sid": ["first", "fixed", "rare"]})
    (tmp_path / "qtn.txt").write_text(rows)
    arguments = "--bfile", tmp_path / "panel", "--qtn", tmp_path / "qtn.txt", "--out", tmp_path / "sim"
    assert message in gwastool("simulate", *arguments, *options, status=1).stderr
    assert not list(tmp_path.glob("sim*"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--samples", 10), "--samples and --snps"),
        (("--bfile", DEMO, "--inbreeding", 1), "--inbreeding makes new genotypes"),
        (("--bfile", DEMO, "--n-qtn", 3), "needs --h2"),
        (("--bfile", DEMO, "--n-qtn", 3, "--h2", "0.1,0.2"), "2 values for 3 QTNs"),
        (("--bfile", DEMO, "--h2", "0,2"), "--h2"),
    ],
)
def test_contradictory_options_are_wrong_usage(tmp_path, options, message):
    assert message in gwastool("simulate", *options, "--out", tmp_path / "sim", status=2).stderr


def test_the_papers_scenarios_have_its_variances(tmp_path, validation_data):
    panel = validation_data / "panels" / "atwell" / "sim10k"
    listed = table(f"{panel}.qtn.tsv")
    scenarios = {18.18: (), 21.82: ("--polygenic-variance", 2), 25: ("--pairs", f"{panel}.pairs.tsv")}
    for variance, extra in scenarios.items():
        _, truth = simulate(tmp_path, "--qtn", f"{panel}.qtn.tsv", *extra, genotypes=("--bfile", panel))
        # The listed effects take every allele frequency as 0.3.
        np.testing.assert_allclose(truth["BETA"], listed["BETA"] * np.sqrt(variance / 18.18), rtol=0.005)
