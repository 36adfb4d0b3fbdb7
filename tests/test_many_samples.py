"""The covariance for many samples, against the exact one on panels where both run."""

import numpy as np
import polars as pl
import pytest
from conftest import gwastool as command
from conftest import table
from helpers import dense_kinship, panel_of, random_copies, read_copies, trait_on
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import gwastool
from gwastool.analysis import memory
from gwastool.core.covariance import choice
from gwastool.core.covariance.iterative.frame import Frame
from gwastool.core.covariance.markers import Markers
from gwastool.core.mixed.fit import Fit
from gwastool.errors import InputError
from gwastool.methods.prediction.crossval import cross_validate, make_folds

PANELS = {"unrelated": "--populations 2 --missing-rate 0.02", "families": "--cross fullsib --families 25"}


@pytest.fixture(scope="module")
def panels(tmp_path_factory):
    folder, usual = (
        tmp_path_factory.mktemp("many"),
        "--samples 1300 --snps 3000 --h2 0.2,0.08,0.05 --polygenic 0.3",
    )
    for name, options in PANELS.items():
        command("simulate", *f"{usual} {options} --chromosomes 3 --seed 4".split(), "--out", folder / name)
    return folder


@pytest.fixture
def panel(request, panels):
    return panels / getattr(request, "param", "unrelated")


def both_ways(monkeypatch, method, panel, traits=None, **options):
    arguments = gwastool.read_genotypes(f"{panel}.bed"), f"{panel}.pheno.tsv" if traits is None else traits
    exact = method(*arguments, **options)
    monkeypatch.setattr(choice, "MOST_EXACT", 1000)
    monkeypatch.setattr(choice, "Spectrum", None)
    return exact, method(*arguments, **options)


def assert_close_logs(ours, exact, share):
    """With so few samples the random trace is noisier than where this covariance is used."""
    assert (np.abs(ours - exact) <= np.maximum(0.05, share * exact)).all()


def test_a_frame_is_a_rotation_that_starts_with_its_axes():
    axes = np.linalg.qr(np.random.default_rng(0).normal(size=(40, 9)))[0].T.astype(np.float32)
    frame = Frame(axes)
    turned = frame.embed(np.eye(40))
    assert_allclose(turned @ turned.T, np.eye(40), atol=1e-5)
    assert_allclose(turned[:, :9], axes.T, atol=1e-6)
    assert_allclose(frame.restore(turned), np.eye(40), atol=1e-5)


@pytest.mark.parametrize("snps", [12, 150, 3000])
def test_solutions_and_lengths_are_those_of_the_dense_kinship(monkeypatch, snps):
    monkeypatch.setattr(choice, "MOST_EXACT", 100)
    (panel, dense), random = panel_of(random_copies(1, snps, 900)), np.random.default_rng(2)
    kinship, mean = dense_kinship(dense), np.full((1, 900), 1 / 30)
    trait = panel.standardised(slice(None)).T @ random.normal(size=panel.m) / np.sqrt(
        panel.m
    ) + random.normal(size=900)
    covariance = choice.covariance_of(panel)
    posed, embedded = covariance.posed(mean, trait[None], dense[:0], panel.rows[:0])
    fit = Fit.by_reml(posed, posed.embed(mean), embedded[0])
    variance, spectrum = fit.ratio * kinship + np.eye(900), choice.covariance_from(kinship.copy())
    solved = np.linalg.solve(variance, trait - trait.mean())
    assert np.linalg.norm(fit.probes(fit.residual) - solved) < 0.01 * np.linalg.norm(solved)
    assert fit.heritability == pytest.approx(
        Fit.by_reml(spectrum, spectrum.embed(mean), spectrum.embed(trait)).heritability, abs=0.01
    )
    lengths = np.sum(dense[:40] * np.linalg.solve(variance, dense[:40].T).T, axis=1)
    assert_allclose(covariance.solved(dense[:40], fit.ratio)[1], lengths, rtol=0.004)
    assert_allclose(covariance.lengths(dense[:40], panel.rows[:40])((fit.ratio,))[:, 0], lengths, rtol=0.08)


def test_a_solution_for_a_similar_trait_is_a_head_start_and_no_less_accurate(monkeypatch):
    monkeypatch.setattr(choice, "MOST_EXACT", 100)
    (panel, dense), random = panel_of(random_copies(1, 3000, 900)), np.random.default_rng(3)
    first = panel.standardised(slice(None)).T @ random.normal(size=panel.m) / 40 + random.normal(size=900)
    second, mean, passes = first + 0.05 * random.normal(size=900), np.full((1, 900), 1 / 30), []
    shared, times = choice.covariance_of(panel), Markers.times
    rough = shared.posed(mean, first[None], dense[:0], panel.rows[:0], 0.02)[0]
    monkeypatch.setattr(Markers, "times", lambda *arguments: passes.append(start) or times(*arguments))
    for start in shared, rough:
        posed, embedded = start.posed(mean, second[None], dense[:0], panel.rows[:0])
        fit = Fit.by_reml(posed, posed.embed(mean), embedded[0])
        solved = np.linalg.solve(fit.ratio * dense_kinship(dense) + np.eye(900), second - second.mean())
        assert np.linalg.norm(fit.probes(fit.residual) - solved) < 0.01 * np.linalg.norm(solved)
    assert passes.count(rough) < passes.count(shared)


@pytest.mark.parametrize(
    ("panel", "options"),
    [
        ("unrelated", {}),
        ("families", {}),
        ("unrelated", {"exact": True}),
        ("families", {"loco": True}),
        ("families", {"model": "genotypic"}),
    ],
    indirect=["panel"],
)
def test_the_scan_agrees(monkeypatch, panel, options):
    exact, ours = both_ways(monkeypatch, gwastool.lmm, panel, test="raw", **options)
    assert ours.traits["H2"][0] == pytest.approx(exact.traits["H2"][0], abs=0.01)
    assert_close_logs(
        ours.scan["LOG10P"].to_numpy(), exact.scan["LOG10P"].to_numpy(), 0.04 if options else 0.02
    )
    assert ours.qtn.sort("P")["SNP"][:3].to_list() == exact.qtn.sort("P")["SNP"][:3].to_list()


@pytest.mark.parametrize(
    ("method", "panel"), [(gwastool.mblasso, "families"), (gwastool.tslrf, "unrelated")], indirect=["panel"]
)
def test_the_calls_agree(monkeypatch, panel, method):
    # A locus whose probability is near one half would be called or not by the chain's luck.
    runs = both_ways(monkeypatch, method, panel, screen_size=60, fdr=0.02)
    assert_allclose(*(run.loci["PROBABILITY"][:5] for run in runs), atol=0.25)
    exact, ours = (run.qtn.sort("SNP") for run in runs)
    assert ours["SNP"].to_list() == exact["SNP"].to_list() and len(ours) >= 3
    assert_close_logs(ours["LOG10P"].to_numpy(), exact["LOG10P"].to_numpy(), 0.02)
    assert_allclose(ours["BETA", "SE"], exact["BETA", "SE"], rtol=0.02)


def test_a_snp_as_a_covariate_is_not_tested_and_its_neighbours_agree(monkeypatch, panel):
    copies, snps, samples = read_copies(panel)
    column = copies[snps.index(table(f"{panel}.truth.tsv")["SNP"][0])]
    covariate = pl.DataFrame({"IID": samples, "lead": np.nan_to_num(column, nan=np.nanmean(column))})
    exact, ours = (
        run.scan["LOG10P"]
        for run in both_ways(monkeypatch, gwastool.lmm, panel, covariates=covariate, test="raw")
    )
    assert ours.is_null().to_list() == exact.is_null().to_list() and ours.null_count()
    assert_close_logs(ours.drop_nulls().to_numpy(), exact.drop_nulls().to_numpy(), 0.02)


def test_a_0_1_trait_has_the_same_strongest_calls(monkeypatch, panel):
    traits = table(f"{panel}.pheno.tsv").with_columns((pl.col("T1") > pl.col("T1").quantile(0.7)).cast(int))
    exact, ours = (
        run.qtn.sort("P")["SNP"]
        for run in both_ways(monkeypatch, gwastool.mblasso, panel, traits, screen_size=60, fdr=0.02)
    )
    assert ours.to_list() == exact.to_list() and len(ours) == 3
    # By the default rule, about one chain in twenty calls a fifth locus.
    runs = [gwastool.mblasso(f"{panel}.bed", traits, screen_size=60, seed=seed) for seed in (1, 2, 3)]
    assert all(run.qtn.sort("P")["SNP"][:2].to_list() == exact[:2].to_list() for run in runs)
    assert np.median([len(run.qtn) for run in runs]) <= 4


def test_a_trial_agrees(monkeypatch, panel):
    options = (
        "--environments 4 --absent 0.1 --h2 0.08,0.08 --qtn-pattern stable,crossing --polygenic 0.25 --seed 5"
    )
    command("simulate", "--bfile", panel, *options.split(), "--out", f"{panel}-trial")
    exact, ours = both_ways(
        monkeypatch, gwastool.mblasso, panel, f"{panel}-trial.pheno.tsv", env="ENV", screen_size=30, scan=True
    )
    assert_close_logs(ours.scan["LOG10P"].to_numpy(), exact.scan["LOG10P"].to_numpy(), 0.08)
    ours, exact = (run.qtn.sort("P")[:2].sort("SNP") for run in (ours, exact))
    assert ours["SNP"].to_list() == exact["SNP"].to_list()
    assert_allclose(ours["LOG10P", "VARIES"], exact["LOG10P", "VARIES"], rtol=0.1, atol=0.05)


def test_threads_change_nothing(monkeypatch, panel):
    monkeypatch.setattr(choice, "MOST_EXACT", 1000)
    arguments = gwastool.read_genotypes(f"{panel}.bed"), f"{panel}.pheno.tsv"
    one, three = (gwastool.mblasso(*arguments, screen_size=30, scan=True, threads=count) for count in (1, 3))
    assert_frame_equal(one.loci, three.loci, check_exact=True)
    assert_frame_equal(one.scan, three.scan, check_exact=True)


def test_components_agree(monkeypatch):
    panel, _ = panel_of(random_copies(3, 2000, 1200))
    exact = choice.covariance_of(panel)
    monkeypatch.setattr(choice, "MOST_EXACT", 1000)
    ours = choice.covariance_of(panel, components=5)
    assert_allclose(ours.leading(5)[0], exact.leading(5)[0], rtol=1e-3)
    assert np.abs(np.sum(ours.components(5) * exact.components(5), axis=1)).min() > 0.98


def test_the_limits_on_samples():
    assert memory.design_bytes(100_000, 50_000, matrix=False) < 3e9
    for samples, matrix, message in ((250_001, False, "limit is 250,000"), (30_001, True, "may have 30,000")):
        with pytest.raises(InputError, match=message):
            memory.traits_that_fit(samples, 1000, 0, 0, matrix)


def test_the_commands_take_more_samples_than_a_matrix_could(tmp_path):
    out = tmp_path / "tall"
    command("simulate", "--samples", 31_000, "--snps", 200, "--h2", "0.05", "--polygenic", 0.2, "--out", out)
    inputs = "--bfile", out, "--pheno", f"{out}.pheno.tsv"
    command("tslrf", *inputs, "--screen-size", 20, "--trees", 25, "--out", tmp_path / "run")
    assert table(tmp_path / "run.qtn.tsv").sort("P")["SNP"][0] == table(f"{out}.truth.tsv")["SNP"][0]
    command("structure", "--bfile", out, "--no-kinship", "--out", tmp_path / "pcs")
    assert len(table(tmp_path / "pcs.pcs.tsv")) == 31_000


def test_predictions_agree(monkeypatch, panel):
    found = []
    for most in 4000, 1000:
        monkeypatch.setattr(choice, "MOST_EXACT", most)
        trait = trait_on(read_copies(panel)[0][::3], table(f"{panel}.pheno.tsv")["T1"].to_numpy())
        found.append(cross_validate("lmm", make_folds(trait.design), trait, None))
    assert found[1].r == pytest.approx(found[0].r, abs=0.005)
    assert np.abs(found[1].predictions - found[0].predictions).mean() < 0.03 * found[0].predictions.std()
