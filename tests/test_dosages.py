"""The store of dosages and polyploids, against the packed one, plain arithmetic and GEMMA."""

import shutil
import subprocess

import numpy as np
import polars as pl
import pytest
from conftest import gwastool, table
from formats import numbers, saved
from helpers import random_copies
from numpy.testing import assert_allclose, assert_array_equal
from plain_models import PlainStore
from scipy import stats

from gwastool.core.genotypes.dosage_code import Coded, encode
from gwastool.core.genotypes.equilibrium import hardy_weinberg
from gwastool.core.genotypes.interface import Pruning
from gwastool.core.genotypes.stores import store_of

COPIES = random_copies(0, 500, 130, missing=0.05)
COPIES[:, 9] = COPIES[:, 4]
ROWS, SOME, RANDOM = np.arange(5, 500), np.flatnonzero(np.arange(130) % 7), np.random.default_rng(0)
VECTORS, BINS = RANDOM.normal(size=(5, len(SOME))), RANDOM.integers(8, size=len(SOME))


def assert_same_panels(one, other, tolerance=1e-9):
    for own in (
        lambda panel: panel.centred(slice(None)),
        lambda panel: panel.copies(np.array([3, 1])),
        lambda panel: panel.sum_squares,
    ):
        assert_allclose(own(one), own(other), atol=tolerance, rtol=tolerance)
    assert_array_equal(one.classes(), other.classes())
    weights = (np.arange(5.0), 2.0), (1.5, np.arange(5.0))
    ours, theirs = (panel.squares_with_deviations(VECTORS, *weights) for panel in (one, other))
    assert_allclose(ours, theirs, rtol=5e-3, atol=1e-4)
    assert_allclose(one.squared_products(VECTORS, *weights[0]), theirs[0], rtol=5e-3, atol=1e-4)


@pytest.mark.parametrize("bits", [8, 16])
def test_calls_held_as_dosages_behave_as_packed_ones(bits):
    packed = Coded.of(encode(COPIES, 2))
    stores = store_of(packed), store_of(packed.in_bits(bits))
    calls, dosages = (store.panel(ROWS, SOME) for store in stores)
    assert_same_panels(calls, dosages)
    assert_allclose(calls.mutual_information(BINS), dosages.mutual_information(BINS), atol=1e-9)
    assert_allclose(calls.tally().minor_copies, dosages.tally().minor_copies, rtol=0)
    places = ROWS // 250, ROWS * 1000
    for pruning in (Pruning(20, False, 3, 0.1), Pruning(8, True, 1, 0.2)):
        assert_array_equal(calls.prune(*places, pruning), dosages.prune(*places, pruning))
    assert_array_equal(*(store.count_by_sample(ROWS) for store in stores))
    assert_allclose(*(store.first_twins(ROWS, SOME, 0.01, 100) for store in stores), rtol=1e-6)
    assert_array_equal(*(store.coded(ROWS, SOME).codes for store in stores))


@pytest.mark.parametrize(("ploidy", "blur"), [(2, 0.2), (4, 0), (6, 0.3)])
def test_dosages_and_polyploids_equal_plain_arithmetic(ploidy, blur):
    copies = sum(random_copies(seed, 500, 130, missing=0.02) for seed in range(ploidy // 2))
    copies = (copies + blur * np.random.default_rng(1).uniform(-1, 1, copies.shape)).clip(0, ploidy)
    store = store_of(Coded.of(encode(copies, ploidy)), ploidy)
    assert store.bits == (16 if blur else 8)
    assert_same_panels(store.panel(ROWS, SOME), PlainStore(copies, ploidy).panel(ROWS, SOME), 1e-4)


def test_polyploids_in_equilibrium_have_uniform_p_and_inbred_ones_do_not():
    copies = np.random.default_rng(2).binomial(4, np.linspace(0.2, 0.8, 2000)[:, None], (2000, 400))

    def p_of(copies):
        return hardy_weinberg(np.array([(copies == count).sum(axis=1) for count in range(5)]).T)

    assert stats.kstest(p_of(copies), "uniform").pvalue > 0.01
    assert p_of(copies // 3 * 4)[500:].max() < 1e-20


@pytest.mark.skipif(not shutil.which("gemma"), reason="gemma is not installed")
def test_bimbam_dosages_agree_with_gemma(tmp_path):
    random, copies = np.random.default_rng(3), random_copies(3, 800, 200, missing=0.01)
    dosages = (copies + random.normal(0, 0.25, copies.shape)).clip(0, 2).round(3)
    values = np.nan_to_num(dosages, nan=1)[::40].sum(axis=0) / 3 + random.normal(size=200)
    saved(
        tmp_path, "geno.txt", ([f"rs{at}", "A", "G", *numbers(row)] for at, row in enumerate(dosages)), ", "
    )
    saved(tmp_path, "anno.txt", ([f"rs{at}", 5000 * at + 1, at // 400 + 1] for at in range(800)), ", ")
    saved(tmp_path, "pheno.txt", ([value] for value in values))
    for step in (["-gk", "2"], ["-k", "output/result.sXX.txt", "-lmm", "1"]):
        inputs = ["-g", "geno.txt", "-a", "anno.txt", "-p", "pheno.txt"]
        subprocess.run(["gemma", *inputs, *step], cwd=tmp_path, check=True, capture_output=True)
    inputs = "--geno-table", "geno.txt", "--map", "anno.txt", "--pheno", "pheno.txt"
    ours = table(
        gwastool("lmm", *inputs, "--exact", "--test", "raw", "--out", "-", cwd=tmp_path).stdout.encode()
    )
    both = ours.join(
        pl.read_csv(tmp_path / "output/result.assoc.txt", separator="\t"), left_on="SNP", right_on="rs"
    )
    assert len(both) == 800 and (both["A1"] == both["allele1"]).all()
    assert_allclose(both["LOG10P"], -both["p_wald"].log10(), atol=0.01)
    assert_allclose(both["BETA"], both["beta"], atol=1e-3)


@pytest.fixture(scope="module")
def tetraploid_dosages(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("tetraploid") / "sim"
    made = "--samples", 250, "--snps", 1500, "--ploidy", 4, "--dosage-r2", 0.9, "--populations", 2
    gwastool("simulate", *made, "--h2", "0.25,0.25", "--qtn-maf", 0.2, "--out", prefix)
    return prefix, set(table(f"{prefix}.truth.tsv")["SNP"])


@pytest.mark.parametrize(
    "command", [("mblasso", "--plot"), ("tslrf", "--ancestries", 2), ("lmm", "--model", "genotypic")]
)
def test_every_method_takes_tetraploid_dosages(tetraploid_dosages, command, tmp_path):
    prefix, causes = tetraploid_dosages
    done = gwastool(*command, "--pfile", prefix, "--pheno", f"{prefix}.pheno.tsv", "--out", tmp_path / "run")
    assert "of ploidy 4, as dosages" in done.stderr
    assert causes <= set(table(tmp_path / "run.credible.tsv")["SNP"])
    assert table(tmp_path / "run.groups.tsv")["GENOTYPE"].str.count_matches("/").unique().to_list() == [3]


def test_the_other_commands_take_them_too(tetraploid_dosages, tmp_path):
    prefix, _ = tetraploid_dosages
    gwastool("structure", "--pfile", prefix, "--out", tmp_path / "run")
    assert (
        abs(np.corrcoef(table(tmp_path / "run.pcs.tsv")["PC1"], table(f"{prefix}.admixture.tsv")["Q1"])[0, 1])
        > 0.9
    )
    scores = gwastool(
        "crossval", "--pfile", prefix, "--pheno", f"{prefix}.pheno.tsv", "--method", "mblasso", "--out", "-"
    )
    assert table(scores.stdout.encode())["R"].item() > 0.5
    gwastool("qc", "--pfile", prefix, "--out", tmp_path / "same")
    assert (tmp_path / "same.pvar").read_text() == prefix.with_suffix(".pvar").read_text()
    assert (tmp_path / "same.pgen").read_bytes() == prefix.with_suffix(".pgen").read_bytes()
