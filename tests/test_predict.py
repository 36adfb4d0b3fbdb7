"""`predict`: its values against dense formulas and PLINK, its reliabilities, and other lines' genotypes."""

import shutil
import subprocess

import numpy as np
import polars as pl
import pytest
from conftest import DEMO, gwastool, table
from helpers import random_copies, trait_on, write_panel, write_traits
from numpy.testing import assert_allclose

from gwastool.methods.prediction.adjustments import without_outliers

GROWN = 120


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """160 lines, of which the first 120 have traits."""
    folder, random, copies = (
        tmp_path_factory.mktemp("predict"),
        np.random.default_rng(0),
        random_copies(0, 400, 160, missing=0.02),
    )
    centred = np.nan_to_num(copies - np.nanmean(copies, axis=1, keepdims=True))
    truth = 3 * centred[50] - 2 * centred[300] + random.normal(0, 0.1, 400) @ centred
    traits = {"y": 50 + truth + random.normal(0, 1.5, 160), "seed weight": truth + random.normal(0, 3, 160)}
    for values in traits.values():
        values[GROWN:] = np.nan
    inputs = "--bfile", write_panel(folder / "g", copies), "--pheno", write_traits(folder / "p", **traits)
    gwastool("predict", *inputs, "--out", folder / "o")
    return folder, inputs, copies, truth


def predicted(prefix, trait="y"):
    return table(f"{prefix}.predicted.tsv").filter(TRAIT=trait)


def summed_scores(prefix, copies, trait="y"):
    filled = np.where(np.isnan(copies), np.nanmean(copies[:, :GROWN], axis=1, keepdims=True), copies)
    intercept = table(f"{prefix}.models.tsv").filter(TRAIT=trait)["INTERCEPT"].item()
    return intercept + table(f"{prefix}.scores.tsv")[trait].to_numpy() @ filled


def test_lines_that_were_not_grown_are_predicted_better_than_by_blup(study, tmp_path):
    folder, inputs, copies, truth = study
    gwastool("predict", *inputs, "--method", "lmm", "--out", tmp_path / "blup")
    rows, blup = predicted(folder / "o"), predicted(tmp_path / "blup")
    assert rows.columns == ["TRAIT", "FID", "IID", "OBSERVED", "PREDICTED", "RELIABILITY"]
    assert rows["OBSERVED"].is_null().to_list() == [False] * GROWN + [True] * 40
    ours, theirs = (np.corrcoef(own["PREDICTED"][GROWN:], truth[GROWN:])[0, 1] for own in (rows, blup))
    assert ours > theirs + 0.05 and ours > 0.8
    assert rows["RELIABILITY"][GROWN:].mean() == pytest.approx(ours**2, abs=0.15)
    assert_allclose(summed_scores(folder / "o", copies), rows["PREDICTED"], atol=1e-3)


def test_blup_and_its_reliabilities_match_dense_formulas(study, tmp_path):
    _, inputs, copies, _ = study
    gwastool("predict", *inputs, "--maf", 0, "--method", "lmm", "--out", tmp_path / "o")
    gwastool("lmm", *inputs, "--maf", 0, "--out", tmp_path / "scan")
    rows, h2 = predicted(tmp_path / "o"), table(tmp_path / "scan.traits.tsv")["H2"][0]
    centred = np.nan_to_num(copies - np.nanmean(copies[:, :GROWN], axis=1, keepdims=True))
    centred = centred[centred[:, :GROWN].std(axis=1) > 1e-9]
    scaled = centred / centred[:, :GROWN].std(axis=1, keepdims=True)
    genetic, values = h2 * scaled.T @ scaled / len(scaled), rows["OBSERVED"][:GROWN].to_numpy()
    weights = genetic[:, :GROWN] @ np.linalg.inv(genetic[:GROWN, :GROWN] + (1 - h2) * np.eye(GROWN))
    assert_allclose(rows["PREDICTED"], values.mean() + weights @ (values - values.mean()), atol=2e-3)
    exact = np.sum(weights * genetic[:, :GROWN], axis=1) / genetic.diagonal()
    assert np.ptp(exact) > 0.3 and np.abs(rows["RELIABILITY"] - exact).mean() < 0.03


@pytest.mark.skipif(not shutil.which("plink2"), reason="plink2 is not installed")
def test_plink_reproduces_the_predictions(study, tmp_path):
    folder = study[0]
    predicted(folder / "o").head(GROWN).select("FID", "IID").write_csv(
        tmp_path / "grown", separator="\t", include_header=False
    )
    for options in (
        "--keep grown --freq --out grown",
        f"--read-freq grown.afreq --score {folder}/o.scores.tsv 1 2 header-read cols=+scoresums "
        "--score-col-nums 6-7",
    ):
        subprocess.run(
            ["plink2", "--bfile", folder / "g", *options.split()],
            cwd=tmp_path,
            check=True,
            capture_output=True,
        )
    sums = table(tmp_path / "plink2.sscore")
    for trait, intercept in table(folder / "o.models.tsv")["TRAIT", "INTERCEPT"].rows():
        own = sums[f"{trait.replace(' ', '_')}_SUM"] + intercept
        assert_allclose(own, predicted(folder / "o", trait)["PREDICTED"], atol=2e-3)


@pytest.mark.parametrize("method", ["mblasso", "tslrf", "svr"])
def test_other_methods_predict_in_the_traits_units(study, tmp_path, method):
    _, inputs, copies, truth = study
    gwastool("predict", *inputs, "--pheno-name", "y", "--method", method, "--out", tmp_path / "o")
    rows = predicted(tmp_path / "o")
    errors, untrained = (
        np.abs(own)[GROWN:].mean() for own in (rows["PREDICTED"].to_numpy() - 50 - truth, truth)
    )
    assert (
        errors < (1 if method == "svr" else 0.9) * untrained
    )  # a kernel on all SNPs makes little of a few QTNs
    assert rows["RELIABILITY"].is_null().all() and (tmp_path / "o.scores.tsv").exists() == (
        method == "mblasso"
    )
    if method == "mblasso":
        assert_allclose(summed_scores(tmp_path / "o", copies), rows["PREDICTED"], atol=1e-3)


def test_a_covariate_is_taken_out_and_need_not_be_known_for_every_line(study, tmp_path):
    folder, inputs, _, _ = study
    plain, block = predicted(folder / "o"), np.where(np.arange(160) < GROWN, np.arange(160) % 2, np.nan)
    traits = write_traits(tmp_path / "p", y=plain["OBSERVED"].to_numpy() + 40 * (block - 0.5))
    covariates = write_traits(tmp_path / "c", block=block)
    gwastool("predict", *inputs[:2], "--pheno", traits, "--covar", covariates, "--out", tmp_path / "o")
    assert np.abs(predicted(tmp_path / "o")["PREDICTED"] - plain["PREDICTED"]).mean() < 0.3


def test_shards_and_threads_change_nothing(study, tmp_path):
    folder, inputs, _, _ = study
    for number in (1, 2):
        gwastool(
            "predict", *inputs, "--shard", f"{number}/2", "--threads", 1, "--out", tmp_path / f"part.{number}"
        )
    gwastool("merge", tmp_path / "part", "--out", tmp_path / "o")
    for name in ("predicted", "models", "scores"):
        assert (tmp_path / f"o.{name}.tsv").read_bytes() == (folder / f"o.{name}.tsv").read_bytes()


def write_vcf(path, folder, copies, snps, alleles=lambda snp, one, other: (one, other, False), named=True):
    """`alleles` gives ALT, REF and whether they are A2 and A1."""
    sites = [line.split() for line in (folder / "g.bim").read_text().splitlines()]
    lines = [
        "##fileformat=VCFv4.2",
        "\t".join(
            [
                "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT",
                *(f"new{at}" for at in range(copies.shape[1])),
            ]
        ),
    ]
    for snp in snps:
        chromosome, name, _, position, *own = sites[snp]
        alt, ref, swapped = alleles(snp, *own)
        calls = [
            "./." if count != count else ("0/0", "0/1", "1/1")[int(2 - count if swapped else count)]
            for count in copies[snp]
        ]
        lines.append(
            "\t".join([f"chr{chromosome}", position, name if named else ".", ref, alt, ".\t.\t.\tGT", *calls])
        )
    path.write_text("\n".join(lines) + "\n")
    return path


@pytest.mark.parametrize("named", [True, False])
def test_new_lines_match_in_any_order_allele_and_strand(study, tmp_path, named):
    folder, inputs, copies, _ = study
    turned = str.maketrans("ACGT", "TGCA")

    def alleles(snp, *pair):
        one, other = (own.translate(turned) for own in pair) if snp % 5 == 0 else pair
        return (other, one, True) if snp % 3 == 0 else (one, other, False)

    new = write_vcf(tmp_path / "new.vcf", folder, copies[:, GROWN:], range(399, -1, -1), alleles, named)
    screen = gwastool("predict", *inputs, "--new", new, "--out", tmp_path / "o").stderr
    assert "80 SNPs on the other strand" in screen and "the other allele at 134" in screen
    rows, expected = predicted(tmp_path / "o"), predicted(folder / "o")[GROWN:]
    assert rows["IID"][0] == "new0" and rows["OBSERVED"].is_null().all()
    assert_allclose(rows["PREDICTED", "RELIABILITY"], expected["PREDICTED", "RELIABILITY"], atol=2e-3)


def test_the_model_uses_only_the_snps_that_new_lines_have(study, tmp_path):
    folder, inputs, copies, _ = study

    def alleles(snp, one, other):
        return "INS" if snp == 50 else one, other, False

    new = write_vcf(tmp_path / "new.vcf", folder, copies[:, GROWN:], range(200), alleles)
    assert (
        "1 SNP with other alleles"
        in gwastool("predict", *inputs, "--new", new, "--out", tmp_path / "o").stderr
    )
    (tmp_path / "shared").write_text(
        "\n".join(table(folder / "o.scores.tsv")["SNP"].gather(np.delete(np.arange(200), 50)))
    )
    gwastool("predict", *inputs, "--extract", tmp_path / "shared", "--out", tmp_path / "few")
    assert_allclose(
        predicted(tmp_path / "o")["PREDICTED"], predicted(tmp_path / "few")["PREDICTED"][GROWN:], atol=2e-3
    )


@pytest.mark.parametrize(
    ("alleles", "message"),
    [
        (lambda *_: ("1", "2", False), "with other alleles"),
        (lambda _, *pair: (*pair, True), "opposite alleles"),
    ],
)
def test_new_lines_that_are_coded_otherwise_are_refused(tmp_path, alleles, message):
    copies = np.random.default_rng(0).binomial(2, 0.15, (60, 50)).astype(float)
    inputs = (
        "--bfile",
        write_panel(tmp_path / "g", copies),
        "--pheno",
        write_traits(tmp_path / "p", y=copies[:9].sum(axis=0)),
    )
    new = write_vcf(tmp_path / "new.vcf", tmp_path, copies, range(60), alleles)
    assert message in gwastool("predict", *inputs, "--new", new, "--out", "-", status=1).stderr


def test_each_environment_of_a_trial_has_its_own_prediction(tmp_path):
    causes = "--h2", 0.4, "--qtn-pattern", "crossing", "--qtn-maf", 0.2, "--polygenic", 0.2
    gwastool(
        "simulate", "--bfile", DEMO, *causes, "--environments", 3, "--absent", 0.3, "--out", tmp_path / "s"
    )
    gwastool(
        "predict",
        "--bfile",
        DEMO,
        "--pheno",
        tmp_path / "s.pheno.tsv",
        "--env",
        "ENV",
        "--plot",
        "--out",
        tmp_path / "o",
    )
    truth, scores = table(tmp_path / "s.gxe.tsv"), table(tmp_path / "o.scores.tsv")
    assert scores.columns[5:] == ["T1", *(f"T1@{place}" for place in truth["ENV"])]
    cause = scores.filter(SNP=truth["SNP"][0])
    for place, effect in truth["ENV", "BETA"].rows():
        assert cause[f"T1@{place}"].item() == pytest.approx(effect, rel=0.2)
        rows = predicted(tmp_path / "o", f"T1@{place}")
        assert rows["OBSERVED"].null_count() > 50 and rows["PREDICTED"].count() == 300
    assert len(list((tmp_path / "o.plots").glob("*.predicted.png"))) == 4


def test_families_that_show_only_in_the_missing_calls_are_predicted(tmp_path):
    random, families = np.random.default_rng(2), np.arange(240) % 6
    whole = random_copies(2, 300, 240)
    copies = np.where((random.random((300, 6)) < 0.3)[:, families], np.nan, whole)
    truth = np.array([-3, -2, 0, 0, 2, 3])[families]
    values = np.where(np.arange(240) < GROWN, truth + random.normal(size=240), np.nan)
    inputs = "--bfile", write_panel(tmp_path / "g", copies), "--pheno", write_traits(tmp_path / "p", y=values)
    assert "table of offsets" in gwastool("predict", *inputs, "--out", tmp_path / "o").stderr
    found = predicted(tmp_path / "o")["PREDICTED"].to_numpy()
    assert np.std((found - truth)[GROWN:]) < 0.5
    offsets = table(tmp_path / "o.offsets.tsv")["OFFSET"]
    assert_allclose(summed_scores(tmp_path / "o", copies) + offsets.to_numpy(), found, atol=1e-3)
    gwastool("predict", *inputs, "--new", write_panel(tmp_path / "imputed", whole), "--out", tmp_path / "n")
    assert (
        table(tmp_path / "n.offsets.tsv").is_empty() and predicted(tmp_path / "n")["RELIABILITY"].max() < 0.2
    )


def test_only_outliers_are_drawn_in():
    values = np.random.default_rng(3).uniform(-1, 1, 160)
    values[5] = 8
    trait = trait_on(random_copies(3, 400, 160), values)
    moved = (trait.standardised - without_outliers(trait)) * trait.spread
    assert moved[5] > 5 and np.abs(np.delete(moved, 5)).max() < 1e-9


def test_a_tab_in_a_new_lines_name_stays_in_its_cell(study, tmp_path):
    _, inputs, copies, _ = study
    calls = np.array(["GG", "AG", "AA", "NN"])[np.nan_to_num(copies[:, -12:], nan=3).astype(int)]
    new = pl.DataFrame({f"snp{index}": own for index, own in enumerate(calls)})
    names = pl.DataFrame({"line": ["new\tone", *(f"new{index}" for index in range(11))]})
    names.hstack(new).write_csv(tmp_path / "new.csv")
    gwastool("predict", *inputs, "--new", tmp_path / "new.csv", "--out", tmp_path / "o")
    found = predicted(tmp_path / "o")
    assert found["IID"][0] == "new one"
    assert_allclose(found["PREDICTED"], predicted(study[0] / "o")["PREDICTED"][-12:], atol=1e-3)
