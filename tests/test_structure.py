import itertools
import json

import numpy as np
import pytest
from bed_reader import open_bed
from conftest import DEMO, gwastool, table
from scipy import stats

from gwastool.core import parallel
from gwastool.core.genotypes.bed_code import HET, HOM_A1, HOM_A2, MISSING, pack
from gwastool.core.genotypes.dosage_code import Coded
from gwastool.core.genotypes.stores import store_of
from gwastool.core.population import admixture
from gwastool.methods.ancestry import estimate_ancestry


def values(path):
    return table(path).drop("FID", "IID").to_numpy()


def differences(found, true):
    """With the populations in the order that fits best."""
    orders = itertools.permutations(range(true.shape[1]))
    return min((found[:, order] - true for order in orders), key=np.linalg.norm)


def rmse(found, true):
    return np.sqrt((differences(found, true) ** 2).mean())


def admixed(n, m, populations, seed):
    """(m, n) copies with -1 for a missing call, and the (n, populations) proportions behind them."""
    rng = np.random.default_rng(seed)
    proportions = rng.dirichlet(np.full(populations, 0.3), n)
    copies = rng.binomial(2, rng.beta(1, 1, (m, populations)) @ proportions.T).astype(np.int8)
    copies[rng.random((m, n)) < 0.05] = -1
    return copies, proportions


@pytest.fixture(scope="module")
def demo_structure(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("structure") / "demo"
    gwastool("structure", "--bfile", DEMO, "--ancestries", "auto", "--pcs", 4, "--out", prefix)
    return prefix


def record(prefix):
    return json.loads(prefix.with_suffix(".structure.json").read_text())


def test_kinship_and_components_match_numpy(demo_structure):
    with open_bed(f"{DEMO}.bed") as bed:
        calls, names = bed.read(dtype="float64"), list(bed.iid)
    means = np.nanmean(calls, axis=0)
    standard = stats.zscore(np.where(np.isnan(calls), means, calls)[:, np.abs(means - 1) <= 0.98 + 1e-12])
    assert table(f"{demo_structure}.kinship.tsv").columns == ["FID", "IID", *names]
    kinship = standard @ standard.T / standard.shape[1]
    np.testing.assert_allclose(values(f"{demo_structure}.kinship.tsv"), kinship, atol=1e-5)
    vectors, singular, _ = np.linalg.svd(standard, full_matrices=False)
    overlaps = np.abs(vectors[:, :4].T @ values(f"{demo_structure}.pcs.tsv"))
    np.testing.assert_allclose(overlaps, np.eye(4), atol=1e-3)
    shares = singular[:4] ** 2 / (singular**2).sum()
    np.testing.assert_allclose(record(demo_structure)["variance_explained"], shares, rtol=1e-5)


def test_auto_recovers_the_demos_three_populations(demo_structure):
    errors = record(demo_structure)["cv_errors"]
    assert list(errors) == list("12345") and min(errors, key=errors.get) == "3"
    assert rmse(values(f"{demo_structure}.ancestry.tsv"), values(f"{DEMO}.admixture.tsv")) < 0.05


@pytest.mark.parametrize(("suffix", "option"), [("pcs", ("--pcs", 4)), ("ancestry", ("--ancestries", 3))])
def test_its_files_give_the_scan_that_the_options_give(tmp_path, demo_structure, suffix, option):
    scan = "lmm", "--bfile", DEMO, "--pheno", f"{DEMO}.pheno.tsv", "--mpheno", 1, "--out"
    files = "--kinship", f"{demo_structure}.kinship.tsv", "--covar", f"{demo_structure}.{suffix}.tsv"
    gwastool(*scan, tmp_path / "files", *files)
    gwastool(*scan, tmp_path / "options", *option)
    first, second = (table(tmp_path / f"{name}.scan.tsv")["LOG10P"] for name in ("files", "options"))
    np.testing.assert_allclose(first, second, atol=2e-3)


@pytest.mark.parametrize("populations", [1, 4])
def test_auto_finds_the_populations_of_inbred_lines(tmp_path, populations):
    prefix = tmp_path / "lines"
    panel = "--samples", 150, "--snps", 1500, "--ld-decay", 0, "--inbreeding", 1, "--populations", populations
    gwastool("simulate", *panel, "--out", prefix)
    gwastool(
        "structure", "--bfile", prefix, "--ancestries", "auto", "--pcs", 0, "--no-kinship", "--out", prefix
    )
    assert record(prefix)["populations"] == populations
    assert not prefix.with_suffix(".kinship.tsv").exists()


def test_the_fit_is_a_maximum_that_plain_em_cannot_improve():
    copies, _ = admixed(45, 301, 3, seed=1)
    calls = admixture.Calls.of(copies)
    start = np.random.default_rng(2).dirichlet(np.ones(3), 45), np.full((301, 3), 0.5)
    fit = admixture.maximise(calls, *start, tolerance=1e-4)
    ones, others = np.where(copies < 0, 0, [copies, 2 - copies])

    def log_likelihood(q, f):
        return (ones * np.log(f @ q.T) + others * np.log(1 - f @ q.T)).sum()

    q, f = fit.proportions, fit.frequencies
    assert fit.converged and fit.log_likelihood == pytest.approx(log_likelihood(q, f), abs=1e-6)
    np.testing.assert_allclose(q.sum(axis=1), 1)
    residuals = 2 * (stats.binom.logpmf(ones, 2, ones / 2) - stats.binom.logpmf(ones, 2, f @ q.T))
    assert admixture.deviance(calls, fit) == pytest.approx(residuals[copies >= 0].sum())
    for _ in range(500):
        up, down = ones / (f @ q.T), others / (1 - f @ q.T)
        q, f = q * (up.T @ f + down.T @ (1 - f)), f * (up @ q) / (f * (up @ q) + (1 - f) * (down @ q))
        q = np.maximum(q / q.sum(axis=1, keepdims=True), admixture.BOUND)
        q, f = q / q.sum(axis=1, keepdims=True), np.clip(f, admixture.BOUND, 1 - admixture.BOUND)
    assert log_likelihood(q, f) < fit.log_likelihood + 0.01


def test_ancestry_is_the_same_for_any_threads_and_allele_order():
    copies, true = admixed(120, 3000, 3, seed=3)
    swapped = np.where((np.random.default_rng(4).random((3000, 1)) < 0.5) & (copies >= 0), 2 - copies, copies)
    found, usual = [], parallel.threads()
    try:
        for threads, calls in ((1, copies), (3, swapped)):
            parallel.set_threads(threads)
            packed = pack(np.array([HOM_A2, HET, HOM_A1, MISSING])[calls])
            panel = store_of(Coded(packed, 2, 120)).panel(np.arange(3000), np.arange(120))
            found.append(
                estimate_ancestry(panel, np.zeros(3000, int), np.arange(3000), 3, seed=1).proportions
            )
    finally:
        parallel.set_threads(usual)
    np.testing.assert_array_equal(*found)
    assert rmse(found[0].T, true) < 0.03


def test_too_many_populations_are_refused(tmp_path):
    done = gwastool("structure", "--bfile", DEMO, "--ancestries", 31, "--out", tmp_path / "s", status=1)
    assert "the limit is 30" in done.stderr


def test_agreement_with_admixture_on_anolis(tmp_path, validation_data):
    folder = validation_data / "panels" / "anolis"
    gwastool("structure", "--vcf", folder / "anolis.vcf.gz", "--ancestries", 3, "--out", tmp_path / "s")
    found, theirs = values(tmp_path / "s.ancestry.tsv"), np.loadtxt(folder / "anolis.3.Q")
    assert rmse(found, theirs) < 0.006 and np.abs(differences(found, theirs)).max() < 0.03
