"""`mblasso`, `tslrf` and `lmm` through the installed command."""

import gzip
import os
import pty
import shutil
import subprocess
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from conftest import COMMAND, DEMO, gwastool, table
from helpers import random_copies, read_copies, write_panel, write_traits

PHENO = f"{DEMO}.pheno.tsv"
METHODS = ["mblasso", "tslrf", "lmm"]
GEMMA_EXAMPLE = Path("/usr/share/doc/gemma/example")


def analyse(method, out, *options, bfile=DEMO, pheno=PHENO, **expected):
    done = gwastool(method, "--bfile", bfile, "--pheno", pheno, "--out", out, *options, **expected)
    done.table = lambda name: table(f"{out}.{name}.tsv")
    return done


@pytest.fixture(scope="module")
def demo():
    copies, snps, ids = read_copies(DEMO)
    return copies, snps, ids, table(PHENO)


@pytest.mark.parametrize("method", METHODS)
def test_finds_the_demo_qtns(tmp_path, method):
    done = analyse(method, tmp_path / "o")
    calls, truth = done.table("qtn"), table(f"{DEMO}.truth.tsv")
    assert calls.columns[:18] == (
        "TRAIT CHR BP SNP A1 A2 A1_FREQ N BETA SE P LOG10P PVE FOUND_BY CS_START CS_END CS_SIZE GENES".split()  # noqa: SIM905
    )
    pairs = truth.join(calls, on=["TRAIT", "CHR"]).filter(pl.col("BP").is_between("CS_START", "CS_END"))
    assert len(pairs) >= len(truth) - 1 and len(calls) <= len(truth) + 2
    exact = truth.join(calls, on=["TRAIT", "SNP"])
    assert ((exact["BETA"] - exact["BETA_right"]).abs() < 3.5 * exact["SE"]).all()
    assert -np.log10(calls["P"].to_numpy()) == pytest.approx(calls["LOG10P"].to_numpy(), rel=1e-5)
    assert done.table("traits")["N_QTN"].sum() == len(calls)
    assert (
        done.table("credible").group_by("TRAIT", "CALL").agg(pl.sum("PROBABILITY"))["PROBABILITY"].min()
        >= 0.95
    )
    assert "calibrated (reported)" in done.stderr and ("published:" in done.stderr) == (method != "lmm")
    assert "\x1b" not in done.stderr and not done.stdout
    assert all(part in (tmp_path / "o.log").read_text() for part in ("--seed 1", "Peak memory", "Time for"))


def test_summary_statistics_match_plain_least_squares(tmp_path, demo):
    copies, snps, _, traits = demo
    done = analyse("mblasso", tmp_path / "o", "--pheno-name", "T2")
    calls, trait = done.table("qtn"), traits["T2"].to_numpy()
    called = copies[[snps.index(snp) for snp in calls["SNP"]]]
    filled = np.where(np.isnan(called), np.nanmean(called, axis=1, keepdims=True), called)
    squares = np.linalg.lstsq(np.vstack([np.ones(300), filled]).T, trait)[1][0]
    deviance, parameters = 300 * (np.log(2 * np.pi * squares / 300) + 1), len(calls) + 2
    expected = 1 - squares / 300 / trait.var(), deviance + 2 * parameters, deviance + np.log(300) * parameters
    assert done.table("traits")["PVE", "AIC", "BIC"].row(0) == pytest.approx(expected, rel=1e-6)
    assert calls["A1_FREQ"].to_numpy() == pytest.approx(filled.mean(axis=1) / 2, rel=1e-6)
    shares = calls["BETA"].to_numpy() ** 2 * filled.var(axis=1) / trait.var()
    assert calls["PVE"].to_numpy() == pytest.approx(shares * min(1, expected[0] / shares.sum()), rel=2e-4)
    group = done.table("groups").filter(CALL=1, COPIES=1)["MIN", "Q1", "MEDIAN", "Q3", "MAX"].row(0)
    assert group == pytest.approx(np.percentile(trait[called[0] == 1], [0, 25, 50, 75, 100]), rel=1e-6)


@pytest.mark.parametrize(
    ("options", "routes"),
    [
        (["mblasso"], {"pearson", "mi"}),
        (["mblasso", "--screen", "pearson"], {"pearson"}),
        (["mblasso", "--screen", "mi"], {"mi"}),
        (["mblasso", "--screen", "none"], {"all"}),
        (["tslrf", "--mtry", "tune", "--trees", 100], {"lars"}),
        (["tslrf", "--select", "none", "--trees", 60], {"forest"}),
        (["tslrf", "--select", "stepwise", "--trees", 60], {"forest"}),
    ],
)
def test_published_rule_and_comparators(tmp_path, options, routes):
    done = analyse(
        options[0], tmp_path / "o", *options[1:], "--rule", "published", "--pheno-name", "T1", "--chr", "1,5"
    )
    calls, candidates = done.table("qtn"), done.table("candidates")
    # A second screen may keep nothing.
    assert {route.rstrip("12") for route in ",".join(candidates["FOUND_BY"]).split(",")} == routes
    rule = pl.col("LOD") >= 3 if options[0] == "mblasso" else pl.col("RANK") <= 20
    assert calls["SNP"].equals(candidates.filter(rule)["SNP"])
    assert calls["SNP"].equals(candidates.filter(PUBLISHED=1)["SNP"])
    assert (calls.filter(CHR=5)["BP"] - 496_675).abs().min() < 20_000
    if options[0] == "mblasso":
        assert calls["BETA"].equals(candidates.filter(rule)["EFFECT"], check_names=False)
    else:
        assert len(calls) == 20 and calls["P"].null_count() == 20


@pytest.mark.parametrize("method", ["mblasso", "tslrf"])
@pytest.mark.parametrize("rule", ["calibrated", "published"])
def test_units_and_order_change_nothing(tmp_path, method, rule):
    random = np.random.default_rng(4)
    copies = random_copies(4, 1500, 120, missing=0.03, inbred=True)
    copies[700:750] = copies[100:150]
    signal = np.nan_to_num(copies[120] - copies[900]) + random.normal(size=120)
    traits = {
        "plain": signal,
        "binary": signal > 0.5,
        "score": np.where(np.arange(120) % 9, signal.round(), np.nan),
    }
    covariate, order, ids = random.lognormal(size=120), random.permutation(120), [f"s{i}" for i in range(120)]
    swapped = random.random(1500) < 0.5
    results = []
    for name, scale, shift, rows, flips in (
        ("a", 1, 0, range(120), swapped & False),
        ("b", 1000, 1e5, order, swapped),
    ):
        prefix, listed = tmp_path / name, [ids[row] for row in rows]
        write_panel(prefix, np.where(flips[:, None], 2 - copies, copies))
        pheno = write_traits(
            tmp_path / "p", listed, **{key: (y * scale + shift)[rows] for key, y in traits.items()}
        )
        covar = write_traits(tmp_path / "c", listed, c=(covariate / scale + shift / 1e4)[rows])
        done = analyse(
            method,
            prefix,
            "--rule",
            rule,
            "--covar",
            covar,
            "--threads",
            1 + (scale > 1),
            bfile=prefix,
            pheno=pheno,
        )
        results.append((done.table("qtn"), done.table("candidates")))
    (calls, candidates), (other_calls, other_candidates) = results
    assert len(calls) >= 3 and calls["TRAIT", "SNP"].equals(other_calls["TRAIT", "SNP"])
    assert candidates["TRAIT", "SNP", "PUBLISHED", "FOUND_BY"].equals(
        other_candidates["TRAIT", "SNP", "PUBLISHED", "FOUND_BY"]
    )
    signs = np.where(swapped[calls["SNP"].str.slice(3).cast(int).to_numpy()], -1, 1)
    np.testing.assert_allclose(other_calls["BETA"], 1000 * signs * calls["BETA"].to_numpy(), rtol=1e-4)


def test_noise_gives_a_header_only_table_but_published_hits(tmp_path, demo):
    noise = np.random.default_rng(1).normal(size=(4, 300))
    pheno = write_traits(tmp_path / "p", demo[2], **dict(zip("abcd", noise, strict=True)))
    done = analyse("mblasso", tmp_path / "o", pheno=pheno)
    assert (tmp_path / "o.qtn.tsv").read_text().count("\n") == 1
    assert done.table("traits")["N_PUBLISHED"].sum() > 0


@pytest.mark.long
def test_covariates_give_skewed_and_tied_noise_no_calls(tmp_path, demo):
    random, noise = np.random.default_rng(0), {}
    for index in range(30):
        noise[f"tied{index}"] = (random.random(300) < 0.2) * random.integers(1, 5, 300)
        noise[f"skewed{index}"] = random.lognormal(0, 2, 300)
    mistyped = np.append(99_999, demo[3]["T1"][1:])
    pheno = write_traits(tmp_path / "p", demo[2], **noise, mistyped=mistyped)
    done = analyse("mblasso", tmp_path / "o", "--pcs", 3, "--screen", "pearson", pheno=pheno)
    assert (done.table("traits")["N_QTN"][:60] > 0).sum() <= 7
    assert done.table("qtn").filter(TRAIT="mistyped")["CHR"].to_list() == [1, 3, 5]
    assert "mistyped: one value, 99999," in done.stderr


def test_out_dash_prints_the_main_table_and_writes_nothing(tmp_path):
    analyse("mblasso", tmp_path / "o")
    (empty := tmp_path / "empty").mkdir()
    printed = analyse("mblasso", "-", cwd=empty, env=os.environ | {"TMPDIR": str(empty)})
    assert printed.stdout == (tmp_path / "o.qtn.tsv").read_text()
    assert not list(empty.iterdir())


def test_scan_is_the_same_from_every_command(tmp_path):
    for method in METHODS:
        analyse(method, tmp_path / method, "--pcs", 2, *(["--scan"] if method != "lmm" else []))
    assert len({(tmp_path / f"{method}.scan.tsv").read_bytes() for method in METHODS}) == 1


def test_loco_equals_a_scan_with_the_other_chromosomes_kinship(tmp_path):
    gwastool("structure", "--bfile", DEMO, "--chr", "2-5", "--out", tmp_path / "k")
    given = analyse("lmm", tmp_path / "a", "--chr", 1, "--kinship", tmp_path / "k.kinship.tsv").table("scan")
    loco = analyse("lmm", tmp_path / "b", "--loco").table("scan").filter(CHR=1)
    np.testing.assert_allclose(loco["LOG10P"], given["LOG10P"], atol=2e-3)
    assert analyse("lmm", tmp_path / "c", "--loco", "--chr", 1).table("scan").equals(loco)
    single = write_panel(tmp_path / "g", random_copies(0, 50, 60), chromosomes=1)
    pheno = write_traits(tmp_path / "p", y=np.random.default_rng(0).normal(size=60))
    assert (
        "two chromosomes"
        in analyse("lmm", tmp_path / "d", "--loco", bfile=single, pheno=pheno, status=1).stderr
    )


def test_transforms_equal_transformed_traits(tmp_path, demo):
    from scipy import stats

    values = np.exp(demo[3]["T1"].to_numpy() / 5)
    scores = stats.norm.ppf((stats.rankdata(values) - 0.5) / 300)
    pheno = write_traits(tmp_path / "p", demo[2], given=values, log=np.log(values), rank=scores)
    for kind in ("log", "rank"):
        asked = analyse(
            "lmm", tmp_path / "a", "--pheno-name", "given", "--transform", kind, pheno=pheno
        ).table("scan")
        done = analyse("lmm", tmp_path / "b", "--pheno-name", kind, pheno=pheno).table("scan")
        np.testing.assert_allclose(asked["BETA", "LOG10P"], done["BETA", "LOG10P"], atol=1e-5)


@pytest.mark.parametrize("method", [*METHODS, "lmm --exact"])
def test_degenerate_inputs_give_finite_results(tmp_path, method):
    random = np.random.default_rng(2)
    copies = random_copies(2, 40, 100, inbred=True)
    copies[1], copies[2], copies[3], copies[4] = copies[0], 2 - copies[0], 0, np.nan
    copies[:, 90:] = copies[:, :10]
    known = np.nan_to_num(copies)
    pheno = write_traits(
        tmp_path / "p",
        noise=random.normal(size=100),
        genetic=random.normal(size=40) @ known,
        one_snp=known[0],
        one_case=np.arange(100) == 50,
        huge=1e150 * (known[20] + random.normal(size=100)),
    )
    covar, bfile = (
        write_traits(tmp_path / "c", snp=known[30], ones=np.ones(100)),
        write_panel(tmp_path / "g", copies),
    )
    np.savetxt(tmp_path / "identity", np.eye(100))
    command, *options = method.split()
    for kinship in ([], ["--kinship", tmp_path / "identity"]):
        done = analyse(
            command, tmp_path / "o", *options, *kinship, "--covar", covar, bfile=bfile, pheno=pheno
        )
        assert "Warning" not in done.stderr and "ones" in done.stderr
        calls, traits = done.table("qtn"), done.table("traits")
        assert np.isfinite(traits["H2", "LAMBDA_GC", "PVE", "AIC"].to_numpy()).all()
        assert np.isfinite(traits.filter(MODEL="normal")["THRESHOLD"].to_numpy()).all()
        assert np.isfinite(calls["BETA", "SE", "LOG10P"].to_numpy()).all()
        assert "snp0" in calls.filter(TRAIT="one_snp")["SNP"] and not {"snp1", "snp2", "snp30"} & set(
            calls["SNP"]
        )
        assert "one_case" not in calls["TRAIT"]
        assert traits["H2"][1] > 0.999 if not kinship else traits["H2"].max() < 1e-4


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("method", METHODS)
def test_one_or_two_snps(tmp_path, method, count):
    copies = random_copies(0, count, 60)
    pheno = write_traits(tmp_path / "p", y=3 * copies[0] + np.random.default_rng(0).normal(size=60))
    done = analyse(method, tmp_path / "o", bfile=write_panel(tmp_path / "g", copies), pheno=pheno)
    assert done.table("traits")["STATUS"].to_list() == ["ok"]
    assert done.table("qtn")["SNP"].to_list()[:1] in (["snp0"], []) and "Warning" not in done.stderr


def test_unsorted_and_unnamed_snps_give_the_same_intervals(tmp_path):
    copies, order = random_copies(5, 900, 150), np.random.default_rng(5).permutation(900)
    pheno = write_traits(
        tmp_path / "p", y=copies[200] - copies[700] + np.random.default_rng(0).normal(size=150)
    )
    places = {
        "chromosome": (order // 450 + 1).astype(str),
        "bp_position": order * 5000 + 1,
        "sid": ["."] * 900,
    }
    panels = write_panel(tmp_path / "a", copies), write_panel(tmp_path / "b", copies[order], **places)
    # Another order acts as another seed, which may call a doubtful locus.
    runs = (analyse("mblasso", bfile, bfile=bfile, pheno=pheno).table("qtn") for bfile in panels)
    one, other = (calls.filter(pl.col("PROBABILITY") > 0.8) for calls in runs)
    assert len(one) == 2 and one["CHR", "BP", "CS_START", "CS_END"].equals(
        other["CHR", "BP", "CS_START", "CS_END"]
    )


def test_kinship_of_distances_is_refused_and_a_slightly_negative_one_is_clipped(tmp_path):
    gwastool("structure", "--bfile", DEMO, "--out", tmp_path / "k")
    kinship = table(tmp_path / "k.kinship.tsv")[:, 2:].to_numpy()
    np.savetxt(tmp_path / "negative", kinship - np.eye(300))
    assert "clipped" in analyse("lmm", tmp_path / "o", "--kinship", tmp_path / "negative").stderr
    np.savetxt(tmp_path / "distances", kinship.diagonal() + kinship.diagonal()[:, None] - 2 * kinship)
    assert (
        "kinship"
        in analyse("lmm", tmp_path / "o", "--kinship", tmp_path / "distances", status=1).stderr.splitlines()[
            -1
        ]
    )


def test_bad_input_is_named_and_leaves_no_file(tmp_path, demo):
    for suffix in ("bim", "fam"):
        shutil.copy(f"{DEMO}.{suffix}", tmp_path / f"cut.{suffix}")
    (tmp_path / "cut.bed").write_bytes(Path(f"{DEMO}.bed").read_bytes()[:-10])
    (out := tmp_path / "out").mkdir()
    for cause, inputs in {
        "absent.bed": {"bfile": tmp_path / "absent"},
        "absent.tsv": {"pheno": tmp_path / "absent.tsv"},
        "cut.bed": {"bfile": tmp_path / "cut"},
        "S001": {
            "pheno": write_traits(
                tmp_path / "strangers", [f"z{row}" for row in range(250)], y=np.arange(250) / 7
            )
        },
        "constant": {"pheno": write_traits(tmp_path / "flat", demo[2], y=np.ones(300))},
    }.items():
        assert cause in analyse("mblasso", out / "o", status=1, **inputs).stderr.partition("Error: ")[2]
        assert not list(out.iterdir())
    assert "Cannot write" in analyse("mblasso", tmp_path / "nowhere/o", status=1).stderr
    assert "is a folder" in analyse("mblasso", f"{out}/", status=1).stderr
    own = shutil.copy(PHENO, out / "o.traits.tsv")
    assert "overwrite" in analyse("mblasso", out / "o", pheno=own, status=1).stderr
    assert own.read_bytes() == Path(PHENO).read_bytes()


def test_progress_bar_on_a_terminal(tmp_path):
    ours, theirs = pty.openpty()
    command = [COMMAND, "tslrf", "--bfile", DEMO, "--pheno", PHENO, "--out", tmp_path / "o"]
    with (
        subprocess.Popen(command, stderr=theirs, env=os.environ | {"TERM": "xterm"}),
        os.fdopen(ours, "rb", 0) as screen,
    ):
        os.close(theirs)
        shown = b""
        with pytest.raises(OSError):  # how Linux ends a terminal's output
            while chunk := screen.read(4096):
                shown += chunk
    assert b"Traits" in shown and b"3/3" in shown


@pytest.mark.parametrize("method", METHODS)
def test_known_arabidopsis_genes(tmp_path, validation_data, method):
    causes = {
        "33_avrRpm1": 2_227_823,
        "34_avrRpt2": 13_225_030,
        "32_avrPphB": 4_143_161,
        "44_FRI": 268_809,
        "16_Na23": 6_391_200,
    }
    panel = validation_data / "panels/atwell/atwell"
    calls = analyse(
        method, tmp_path / "o", "--pheno-name", ",".join(causes), bfile=panel, pheno=f"{panel}.pheno.tsv"
    ).table("qtn")
    assert dict(calls.sort("LOG10P")["TRAIT", "BP"].rows()) == causes
    assert len(calls) <= 10


@pytest.mark.parametrize(
    ("name", "covariates"), [pytest.param("mouse", False, marks=pytest.mark.long), ("rice", True)]
)
def test_exact_scan_matches_gemma(tmp_path, request, name, covariates):
    if not shutil.which("gemma") or not GEMMA_EXAMPLE.is_dir():
        pytest.skip("GEMMA and its example data are not installed")
    bfile = tmp_path / "g"
    if name == "mouse":
        for suffix in ("bed", "bim", "fam"):
            Path(f"{bfile}.{suffix}").write_bytes(
                gzip.decompress((GEMMA_EXAMPLE / f"mouse_hs1940.{suffix}.gz").read_bytes())
            )
        values = [line.split()[5] for line in Path(f"{bfile}.fam").read_text().splitlines()]
    else:
        bfile = request.getfixturevalue("validation_data") / "panels/rice/rice"
        heights = dict(
            pl.read_csv(bfile.with_name("44kPhenos.csv"), infer_schema=False)[
                "PlinkIDs", "Plant.height"
            ].rows()
        )
        values = [
            heights.get(line.split()[1], "NA") for line in Path(f"{bfile}.fam").read_text().splitlines()
        ]
    (tmp_path / "p").write_text("\n".join(values) + "\n")
    np.savetxt(
        tmp_path / "c",
        np.column_stack([np.ones(len(values)), np.random.default_rng(0).normal(size=(len(values), 2))]),
    )
    gemma = ["gemma", "-bfile", bfile, "-p", "p", "-miss", "1", "-outdir", "."]
    # GEMMA's scan of them all would take half a minute.
    snps = Path(f"{bfile}.bim").read_text().splitlines()[::5]
    (tmp_path / "snps").write_text("".join(f"{line.split()[1]}\n" for line in snps))
    gemma += ["-snps", "snps"]
    for step in (["-gk", "-o", "k"], ["-k", "k.cXX.txt", "-lmm", "-o", "a", *["-c", "c"] * covariates]):
        subprocess.run(gemma + step, cwd=tmp_path, check=True, capture_output=True)
    options = (
        "--exact",
        "--test",
        "raw",
        "--kinship",
        tmp_path / "k.cXX.txt",
        "--extract",
        tmp_path / "snps",
        *["--covar", tmp_path / "c"] * covariates,
    )
    ours = analyse("lmm", tmp_path / "o", *options, bfile=bfile, pheno=tmp_path / "p").table("scan")
    both = ours.join(table(tmp_path / "a.assoc.txt"), left_on="SNP", right_on="rs")
    assert len(both) > 0.99 * len(ours)
    np.testing.assert_allclose(both["LOG10P"], -np.log10(both["p_wald"]), atol=0.01, rtol=0)
    np.testing.assert_allclose(both["BETA", "SE"], both["beta", "se"], atol=0.01, rtol=0)


@pytest.mark.long
def test_snps_that_together_single_out_one_or_two_cases_are_not_called(tmp_path):
    random = np.random.default_rng(0)
    traits = {f"t{number}": random.permutation(100) < 1 + number % 2 for number in range(60)}
    bfile = write_panel(tmp_path / "g", random_copies(2, 40, 100, inbred=True))
    done = analyse("mblasso", tmp_path / "o", bfile=bfile, pheno=write_traits(tmp_path / "p", **traits))
    assert (done.table("traits")["N_QTN"] > 0).sum() <= 1
