"""From plots to adjusted means, against lme4 and through the commands."""

import shutil
import subprocess

import numpy as np
import polars as pl
import pytest
from conftest import gwastool, table
from helpers import random_copies, write_panel
from numpy.testing import assert_allclose

import gwastool as api

COPIES = random_copies(21, 400, 90)
TRIAL = "--env", "site,year", "--design", "rep,block"
# For all plots and for each environment: the variances with random lines, then fixed lines at those ratios.
LME4 = """
suppressMessages(library(lme4))
plots <- transform(read.csv("plots.csv"), env = paste(site, year, sep = "_"))
plots <- transform(plots, rep = paste(env, rep), block = paste(env, rep, block), cell = paste(line, env))
for (name in c("all", unique(plots$env))) {
  own <- if (name == "all") plots else plots[plots$env == name, ]
  rest <- paste("(1 | rep) + (1 | block)", if (name == "all") "+ (1 | cell) + C(factor(env), contr.sum)")
  random <- lmer(paste("height ~ (1 | line) +", rest), own, control = lmerControl("bobyqa"))
  theta <- getME(random, "theta")
  fixed <- lmer(paste("height ~ 0 + line +", rest), own, start = theta[!grepl("^line", names(theta))],
                control = lmerControl(optimizer = NULL))
  means <- fixef(fixed)[grepl("^line", names(fixef(fixed)))]
  variances <- as.data.frame(VarCorr(random))
  labels <- c(sub("^line", "", names(means)), variances$grp)
  cat(sprintf("%s,%s,%.10g\\n", name, labels, c(means, variances$vcov)), sep = "")
}
"""


def draw_plots(seed=0):
    """Four environments of two replicates in blocks of eight, with six checks and lost plots."""
    random, names = (
        np.random.default_rng(seed),
        [*(f"s{at}" for at in range(90)), *(f"check{at}" for at in range(6))],
    )
    genetic, rows = np.append(2 * COPIES[100], np.zeros(6)) + random.normal(size=96), []
    for site, year in (("North", 2021), ("North", 2022), ("South", 2021), ("South", 2022)):
        own = genetic + random.normal(0, 10) + random.normal(0, 0.8, 96)
        for rep in (1, 2):
            blocks = random.normal(0, 1.5, 12) + random.normal(0, 1.5)
            for plot, line in enumerate(random.permutation(96)):
                if random.random() > (0.6 if line % 4 == 0 and site == "South" else 0.12):
                    height = 100 + own[line] + blocks[plot // 8] + random.normal()
                    place = site, year, rep, plot // 8 + 1, plot % 8 + 1
                    rows.append([names[line], *place, line % 7 + 0.5, round(height, 3)])
    return pl.DataFrame(
        rows, ["line", "site", "year", "rep", "block", "row", "maturity", "height"], orient="row"
    )


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trial")
    draw_plots().write_csv(folder / "plots.csv")
    inputs = "--bfile", write_panel(folder / "panel", COPIES), "--pheno", folder / "plots.csv"
    return folder, inputs, gwastool("mblasso", *inputs, *TRIAL, "--out", folder / "run")


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
def test_means_and_variances_agree_with_lme4(trial):
    folder = trial[0]
    (folder / "fit.R").write_text(LME4)
    done = subprocess.run(["Rscript", "fit.R"], cwd=folder, capture_output=True, text=True)
    if "no package called" in done.stderr:
        pytest.skip("lme4 is not installed")
    theirs = pl.read_csv(done.stdout.encode(), has_header=False, new_columns=["env", "name", "value"])
    means, variances = table(folder / "run.means.tsv"), table(folder / "run.trial.tsv")
    columns = {
        "line": "V_LINE",
        "cell": "V_GXE",
        "Residual": "V_RESIDUAL",
        "rep": "V_DESIGN_rep",
        "block": "V_DESIGN_block",
    }
    assert len(variances) == 5
    for row in variances.iter_rows(named=True):
        own = dict(theirs.filter(env=row["ENV"] or "all")["name", "value"].rows())
        ours = dict(means["IID", f"height@{row['ENV']}" if row["ENV"] else "height"].drop_nulls().rows())
        expected = ours | {name: row[column] for name, column in columns.items() if row[column] is not None}
        assert expected == pytest.approx(own, abs=2e-3)


def test_the_means_are_analysed_and_can_be_read_again(trial):
    folder, inputs, done = trial
    assert table(folder / "run.qtn.tsv")["TRAIT", "SNP"].rows() == [("height", "snp100")]
    assert "4 environments" in done.stderr and "6 of the lines have no genotypes" in done.stderr
    assert "row (descriptive)" in done.stderr and "maturity (descriptive)" in done.stderr
    again = gwastool("mblasso", *inputs[:3], folder / "run.means.tsv", "--pheno-name", "height", "--out", "-")
    assert_allclose(
        table(again.stdout.encode())["BETA", "SE"],
        table(folder / "run.qtn.tsv")["BETA", "SE"],
        rtol=1e-3,
    )


def test_heritability_is_the_reliability_of_the_means(trial):
    lines = np.array([f"s{at}" for at in range(90)]).repeat(3)
    random, genetic = np.random.default_rng(1), np.random.default_rng(2).normal(size=90).repeat(3)
    plots = pl.DataFrame({"line": lines, "site": list("abc") * 90, "y": genetic + random.normal(size=270)})
    found = api.lmm(trial[0] / "panel", plots, env="site").trial.row(0, named=True)
    values = plots["y"].to_numpy().reshape(90, 3)
    between = 3 * values.mean(axis=1).var(ddof=1)
    within = np.square(values - values.mean(axis=0) - values.mean(axis=1)[:, None] + values.mean()).sum() / (
        89 * 2
    )
    assert found["H2"] == pytest.approx(1 - within / between, abs=1e-4) and found["V_GXE"] is None


def test_environments_without_a_common_line_are_levelled(trial):
    values = np.random.default_rng(0).normal(size=90) + 50 * (np.arange(90) % 2)
    plots = pl.DataFrame({"line": [f"s{at}" for at in range(90)], "site": list("ab") * 45, "y": values})
    means = api.lmm(trial[0] / "panel", plots, env="site").means
    pairs = values.reshape(45, 2)
    assert_allclose(means["y"], (pairs - pairs.mean(axis=0) + values.mean()).ravel(), atol=1e-4)


def test_each_environment_alone_in_shards(trial, tmp_path):
    folder, inputs, _ = trial
    for shard in (1, 2):
        gwastool(
            "lmm", *inputs, *TRIAL, "--by-env", "--shard", f"{shard}/2", "--out", tmp_path / f"part.{shard}"
        )
    gwastool("merge", tmp_path / "part", "--out", tmp_path / "all")
    assert table(tmp_path / "all.traits.tsv")["TRAIT"].to_list() == [
        f"height@{site}_{year}" for site in ("North", "South") for year in (2021, 2022)
    ]
    assert (tmp_path / "all.means.tsv").read_text() == (folder / "run.means.tsv").read_text()


def test_a_table_for_each_year_and_the_log_transform(trial):
    plots, options = draw_plots(), {"env": ["site", "year"], "design": ["rep", "block"]}
    logged = api.lmm(trial[0] / "panel", plots.partition_by("year")[::-1], transform="log", **options)
    plain = api.lmm(trial[0] / "panel", plots.with_columns(pl.col("height").log()), **options)
    assert_allclose(logged.means.sort("IID")["height"].log(), plain.means.sort("IID")["height"], atol=1e-5)
    assert_allclose(logged.scan["BETA"], plain.scan["BETA"], atol=1e-5)


def test_plots_without_env_stop_and_name_the_environments(trial):
    message = gwastool("lmm", *trial[1], "--out", "-", status=1).stderr
    assert "look like environments: " in message and "site" in message and "year" in message
    assert "--duplicates" not in message and "height" not in message
    with pytest.raises(api.InputError, match="line 3: the plot has no site"):
        api.lmm(
            trial[0] / "panel",
            draw_plots().with_columns(pl.when(pl.int_range(pl.len()) != 1).then("site")),
            env=["site", "year"],
        )


def test_years_are_not_pooled_unasked(trial):
    with pytest.raises(api.InputError, match="differ in year would count as one environment"):
        api.lmm(trial[0] / "panel", draw_plots(), env="site", design="rep")
    with pytest.raises(api.InputError, match="differ in Harvest_Year"):
        api.lmm(trial[0] / "panel", draw_plots().rename({"year": "Harvest_Year"}), env="site")
    found = api.lmm(trial[0] / "panel", draw_plots(), env="site", design="year")
    assert found.traits["TRAIT"].to_list() == ["height"] and found.trial["V_DESIGN_year"][0] > 5


def means_of(trial, plots):
    return api.lmm(trial[0] / "panel", plots, env=["site", "year"], design=["rep", "block"]).means


def with_rows(plots, *names):
    extra = pl.DataFrame({"line": names, "height": 5000.0})
    return pl.concat(
        [plots, extra.with_columns(site=pl.when(pl.col("line") != "border").then(pl.lit("North")))],
        how="diagonal",
    )


@pytest.mark.parametrize(
    "change",
    [
        lambda plots: plots.with_columns(
            line=pl.when(site="South").then(pl.col("line").str.to_uppercase()).otherwise("line")
        ),
        lambda plots: with_rows(plots, "Average", "Grand Total", "LSD (5%)", "border"),
        lambda plots: [plots.filter(rep=1), plots.filter(rep=2).cast({"year": float})],
        lambda plots: plots.with_columns(
            field_row=pl.col("row"), release_year=(pl.col("maturity") + 1990).cast(int)
        ),
    ],
)
def test_a_field_book_as_it_is_typed_gives_the_same_means(trial, change):
    clean, typed = (
        means_of(trial, plots).sort(pl.col("IID").str.to_lowercase())[:, 2:]
        for plots in (draw_plots(), change(draw_plots()))
    )
    assert typed.columns == clean.columns
    assert_allclose(typed, clean, atol=1e-3)


@pytest.mark.parametrize("column", ["line", "site", "rep", "block"])
def test_the_gaps_of_merged_cells_stop_the_run(trial, column, tmp_path):
    plots = draw_plots().sort("line" if column == "line" else "site", maintain_order=True)
    first = pl.col(column).ne_missing(pl.col(column).shift())
    plots.with_columns(pl.when(first).then(column)).write_csv(tmp_path / "plots.csv")
    with pytest.raises(api.InputError, match=f"the plot has no {column}.*merged"):
        means_of(trial, tmp_path / "plots.csv")


def test_an_outlier_and_pasted_rows_are_traced_to_their_lines(trial, caplog):
    plots = draw_plots()
    plots[5, "height"] = 9000
    means_of(trial, pl.concat([plots, plots[100:160]]))
    assert "line 7: height is 9000" in caplog.text
    assert f"60 plots the same as earlier ones, first on line {len(plots) + 2}" in caplog.text


def test_white_space_in_an_environment_breaks_no_table(trial, tmp_path):
    plots = draw_plots().with_columns(pl.col("site").str.replace("or", "o\tr"))
    plots.write_csv(path := tmp_path / "plots.csv", quote_style="non_numeric")
    gwastool("lmm", *trial[1][:3], path, *TRIAL, "--by-env", "--out", tmp_path / "run")
    assert table(tmp_path / "run.traits.tsv")["TRAIT"][0] == "height@No rth_2021"


def test_workbooks(trial, tmp_path):
    xlsxwriter = pytest.importorskip("xlsxwriter")
    folder, inputs, _ = trial
    plots, small = draw_plots(), np.random.default_rng(0).normal(size=90) * 1e-11
    with xlsxwriter.Workbook(path := tmp_path / "trial.xlsx") as book:
        sheet = book.add_worksheet("Plots")
        for at, row in enumerate([["Field book"], [], plots.columns, *plots.rows()]):
            sheet.write_row(at, 0, row)
        sheet = book.add_worksheet("Seeds")
        for at, row in enumerate([["line", "mass"], *([f"s{at}", mass] for at, mass in enumerate(small))]):
            sheet.write_row(at, 0, row)
    assert "several sheets: Plots, Seeds" in gwastool("qc", *inputs[:3], path, "--out", "-", status=1).stderr
    gwastool("qc", *inputs[:3], path, "--sheet", "plots", *TRIAL, "--out", tmp_path / "qc")
    assert (tmp_path / "qc.means.tsv").read_text() == (folder / "run.means.tsv").read_text()
    options = {"env": ["site", "year"], "sheet": ["Plots", 2]}
    seeds = pl.DataFrame({"line": [f"s{at}" for at in range(90)], "mass": small})
    both = api.lmm(folder / "panel", path, covariates=path, **options)
    assert_allclose(
        both.scan["BETA"],
        api.lmm(folder / "panel", plots, covariates=seeds, env=options["env"]).scan["BETA"],
        rtol=1e-6,
    )
    path.write_bytes(path.read_bytes()[:-100])
    assert "not a whole workbook" in gwastool("qc", *inputs[:3], path, "--out", "-", status=1).stderr


def simulated(folder, *options):
    panel = write_panel(folder / "panel", COPIES)
    gwastool("simulate", "--bfile", panel, *options, "--out", folder / "sim")
    return panel, table(folder / "sim.pheno.tsv")


def test_simulated_effects_are_those_of_the_truth(tmp_path):
    causes = "--h2", "0.333,0.333,0.333", "--qtn-pattern", "stable,crossing,specific", "--replicates", 2
    _, plots = simulated(tmp_path, *causes, "--environments", 4, "--plots", 2)
    effects, truth = table(tmp_path / "sim.gxe.tsv"), table(tmp_path / "sim.truth.tsv")
    assert len(plots) == 720 and len(effects) == 24
    for (trait, place), own in effects.group_by("TRAIT", "ENV"):
        copies = np.tile(COPIES[[int(name[3:]) for name in own["SNP"]]], 2)
        fitted = np.linalg.lstsq(np.c_[copies.T, np.ones(180)], plots.filter(ENV=place)[trait], rcond=None)[0]
        assert_allclose(fitted[:3], own["BETA"], atol=2)  # effects are near 90
    beta = pl.col("BETA")
    qtns = effects.group_by("TRAIT", "SNP", maintain_order=True).agg(beta.mean(), sizes=beta.n_unique())
    assert_allclose(qtns["BETA"], truth["BETA"], atol=1e-3)
    assert qtns["sizes"].to_list() == [1, 4, 2] * 2 and truth["BETA"][1] == 0


def test_simulated_variances_and_gaps(tmp_path):
    trial = "--environments", 3, "--genetic-correlation", 0.6, "--noise-ratio", 4, "--absent", 0.2
    _, plots = simulated(tmp_path, "--polygenic", 0.5, "--replicates", 400, *trial)
    values = np.ma.masked_invalid(plots[:, 3:].to_numpy().reshape(3, 90, 400))
    assert values.mask.mean() == pytest.approx(0.2, abs=0.01)
    covariance = np.ma.cov((values - values.mean(axis=1, keepdims=True)).reshape(3, -1))
    assert_allclose(covariance, 6 + np.diag(4 + np.array([1, 2, 4]) * 30 / 7), atol=0.7)


def test_joint_and_separate_runs_are_scored_by_pattern(tmp_path):
    causes = "--h2", "0.3,0.4", "--qtn-pattern", "stable,crossing", "--qtn-maf", 0.2, "--replicates", 8
    panel, _ = simulated(tmp_path, *causes, "--environments", 3)
    inputs = "--bfile", panel, "--pheno", tmp_path / "sim.pheno.tsv", "--env", "ENV"
    gwastool("lmm", *inputs, "--out", tmp_path / "joint")
    gwastool("lmm", *inputs, "--by-env", "--out", tmp_path / "each")
    runs = "--results", tmp_path / "joint", "--results", tmp_path / "each"
    scored = table(
        gwastool("evaluate", "--truth", tmp_path / "sim.truth.tsv", *runs, "--out", "-").stdout.encode()
    )
    value = {tuple(key): value for *key, value in scored["METHOD", "QTN", "METRIC", "VALUE"].rows()}
    for method in ("joint", "each"):
        assert value[method, "stable", "EXACT_POWER"] == value[method, "crossing", "EXACT_POWER"] == 1
    assert value["joint", "stable", "VARIES"] < 0.3 < 0.99 < value["joint", "crossing", "VARIES"]
    both = table(tmp_path / "joint.effects.tsv").join(
        table(tmp_path / "sim.gxe.tsv"), on=["TRAIT", "SNP", "ENV"]
    )
    assert value["joint", "all", "ENV_MSE"] == pytest.approx(
        ((both["BETA"] - both["BETA_right"]) ** 2).mean(), 1e-5
    )


def test_options_of_a_trial_need_environments(trial):
    done = gwastool("simulate", *trial[1][:2], "--absent", 0.2, "--out", "-", status=2)
    assert "--absent needs --environments" in done.stderr
