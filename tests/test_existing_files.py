"""A run replaces only what the same command wrote and nobody has changed since."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import polars as pl
import pytest
from conftest import COMMAND, DEMO, gwastool, table

GENOTYPES = "--bfile", DEMO, "--chr", "1"
STUDY = *GENOTYPES, "--pheno", f"{DEMO}.pheno.tsv"
NEW_PANEL = "--samples", 40, "--snps", 50
FEW_FIGURES = "--max-traits", 1, "--max-loci", 0, "--dpi", 72
SCORING = "--truth", f"{DEMO}.truth.tsv", "--results", "r"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def files(pattern="**/*"):
    return {str(path): path.read_bytes() for path in Path().glob(pattern) if path.is_file()}


def refused(*words):
    """The message of a run that fails and changes nothing."""
    before = files()
    message = gwastool(*words, status=1).stderr
    assert files() == before
    return message


def edit(name):
    with Path(name).open("ab") as file:
        file.write(b"\n")
    return Path(name).read_bytes()


def patched(code):
    """An environment in which the command runs `code` first."""
    Path("site").mkdir(exist_ok=True)
    Path("site/sitecustomize.py").write_text(code)
    paths = [str(Path("site").resolve()), *filter(None, [os.environ.get("PYTHONPATH")])]
    return os.environ | {"PYTHONPATH": os.pathsep.join(paths)}


def as_version_0_1_0(prefix, kind):
    """Its records have no checksums, and its qc writes PREFIX.log without listing it."""
    path = Path(f"{prefix}.{kind}.json")
    record = json.loads(path.read_text())
    for key in ("checksums", "finished", "draws", "describes"):
        record.pop(key, None)
    del record["options"]["force"]
    if kind == "qc":
        record["files"].remove("qc.log")
        Path(f"{prefix}.qc.log").replace(f"{prefix}.log")
    path.write_text(json.dumps(record))


@pytest.mark.parametrize(
    ("words", "name"),
    [
        (("qc", *GENOTYPES), "r.bed"),
        (("lmm", *STUDY), "r.traits.tsv"),
        (("lmm", *STUDY), "r.log"),
        (("lmm", *STUDY), "r.association.json"),
        (("simulate", *GENOTYPES), "r.pheno.tsv"),
        (("structure", *GENOTYPES), "r.kinship.tsv"),
        (("crossval", "--method", "lmm", *STUDY), "r.predictions.tsv"),
        (("qc", *GENOTYPES, "--plot"), "r.report.html"),
    ],
)
def test_the_users_file_stops_the_run_before_the_work(words, name):
    Path(name).write_text("mine")
    message = refused(*words, "--out", "r")
    assert message.startswith("Error: Files are in the way") and name in message and "--force" in message
    gwastool(*words, "--out", "r", "--force")
    assert Path(name).read_text(errors="replace") != "mine"


def test_files_that_the_run_does_not_write_are_not_in_its_way():
    for name in ("r.phenotypes.tsv", "r.log", "r.report.json", "s.admixture.tsv"):
        Path(name).write_text("mine")
    before = files()
    gwastool("qc", *GENOTYPES, "--out", "r"), gwastool("simulate", *NEW_PANEL, "--out", "s")
    assert before.items() <= files().items()


def test_force_spares_inputs_and_the_targets_of_links():
    shutil.copy(f"{DEMO}.pheno.tsv", "r.traits.tsv")
    assert "the input" in refused("lmm", *GENOTYPES, "--pheno", "r.traits.tsv", "--out", "r", "--force")
    Path("r.bed").symlink_to("r.traits.tsv"), Path("r.bim").symlink_to("nowhere")
    assert "r.bed, r.bim: a symbolic link" in refused("qc", *GENOTYPES, "--out", "r")
    gwastool("qc", *GENOTYPES, "--out", "r", "--force")
    assert Path("r.traits.tsv").read_bytes() == Path(f"{DEMO}.pheno.tsv").read_bytes()


def test_another_method_replaces_a_run_only_by_force_and_then_whole():
    gwastool("mblasso", *STUDY, "--out", "r")
    message = refused("lmm", *STUDY, "--out", "r")
    assert "written by mblasso" in message and "r.candidates.tsv" in message
    gwastool("lmm", *STUDY, "--out", "r", "--force")
    assert not Path("r.candidates.tsv").exists()
    assert "already complete" in gwastool("lmm", *STUDY, "--out", "r", "--resume").stderr


def test_contents_decide_what_is_changed_and_times_do_not():
    Path("a").mkdir()
    gwastool("qc", *GENOTYPES, "--out", "a/r")
    shutil.copytree("a", "b")
    os.utime("b/r.qc.json", (0, 0))
    gwastool("qc", *GENOTYPES, "--out", "b/r")
    fam, state = Path("a/r.fam"), Path("a/r.fam").stat()
    fam.write_text(fam.read_text().replace("S001", "X001"))
    os.utime(fam, ns=(state.st_atime_ns, state.st_mtime_ns))
    assert "a/r.fam: changed since qc wrote it" in refused("qc", *GENOTYPES, "--out", "a/r")


def test_a_file_that_appears_during_the_work_is_spared_and_the_work_is_kept():
    os.mkfifo("pipe")
    command = [COMMAND, "lmm", *map(str, GENOTYPES), "--pheno", "pipe", "--out", "r"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        with Path("pipe").open("w") as pipe:  # opens once the run reads it
            Path("r.qtn.tsv").write_text("mine")
            pipe.write(Path(f"{DEMO}.pheno.tsv").read_text())
        assert "r.qtn.tsv" in process.communicate()[1] and process.returncode == 1
    assert files("r.*") == {"r.qtn.tsv": b"mine"} and Path("r.partial/rows").stat().st_size


@pytest.mark.parametrize("command", ["lmm", "crossval --method lmm"])
def test_a_rerun_in_which_every_trait_fails_keeps_the_results(command):
    words = *command.split(), *STUDY, "--out", "r"
    gwastool(*words)
    assert "Every trait failed" in refused(*words, "--pcs", 300)
    assert "Every trait failed" in refused(*words, "--pcs", 300, "--force")


def test_shards_that_fail_keep_results_and_let_merge_finish():
    traits = table(f"{DEMO}.pheno.tsv")
    traits.write_csv("p.csv")

    def shard(number, *options):
        return (
            "lmm",
            *GENOTYPES,
            "--pheno",
            "p.csv",
            "--shard",
            f"{number}/2",
            "--out",
            f"s{number}",
            *options,
        )

    merge = "merge", "s1", "s2", "--out", "r"
    gwastool(*shard(1)), gwastool(*shard(2)), gwastool(*merge)
    assert "--force" in refused(*shard(1, "--pcs", 300))
    assert "written by lmm" in refused("mblasso", *STUDY, "--out", "r")
    gwastool("lmm", *STUDY, "--out", "r")

    traits.with_columns(T1=1).write_csv("p.csv")
    gwastool(*shard(1), status=1), gwastool(*shard(2))
    assert "1 trait failed" in gwastool(*merge, status=1).stderr
    assert table("r.traits.tsv")["STATUS"].to_list() == ["the trait is constant", "ok", "ok"]

    for number in (1, 2):
        gwastool(*shard(number, "--pcs", 300, "--force"), status=1)
    assert "Every trait failed" in refused(*merge)


def test_simulate_leaves_the_fileset_that_qc_took_over():
    for prefix in ("r", "twin"):
        gwastool("simulate", *NEW_PANEL, "--out", prefix)
    simulated = files("r.[bf]??")
    assert "written by simulate" in refused("qc", "--bfile", "twin", "--out", "r")
    gwastool("qc", "--bfile", "twin", "--out", "r", "--force")
    assert files("r.[bf]??") == simulated  # so checksums alone cannot say whose they are
    assert "written by qc" in refused("simulate", *NEW_PANEL, "--out", "r")
    gwastool("simulate", *GENOTYPES, "--out", "r")
    assert files("r.[bf]??") == simulated and len(simulated) == 3


def test_files_no_longer_written_stay_if_they_are_inputs_or_changed():
    first = "simulate", *NEW_PANEL, "--populations", 2, "--out", "r"
    gwastool(*first)
    edit("r.admixture.tsv")
    kept = files("r.[bf]??") | files("r.admixture.tsv")
    assert "Kept r.admixture.tsv" in gwastool("simulate", "--bfile", "r", "--out", "r").stderr
    assert kept.items() <= files().items()
    Path("r.admixture.tsv").unlink()
    gwastool(*first)  # the fileset is still simulate's
    gwastool("lmm", "--bfile", "r", "--pheno", "r.pheno.tsv", "--out", "r")
    gwastool("simulate", *GENOTYPES, "--out", "r")
    assert Path("r.bed").read_bytes() == kept["r.bed"]


def test_qc_and_an_association_keep_their_logs():
    gwastool("lmm", *STUDY, "--out", "r"), gwastool("qc", *GENOTYPES, "--out", "r")
    assert "gwastool lmm" in Path("r.log").read_text() and "gwastool qc" in Path("r.qc.log").read_text()


def test_runs_of_0_1_0_are_replaced_unless_changed():
    qc, lmm = ("qc", *GENOTYPES, "--out", "r"), ("lmm", *STUDY, "--out", "r")
    gwastool(*qc), as_version_0_1_0("r", "qc")
    gwastool(*lmm), as_version_0_1_0("r", "association")
    gwastool(*qc)
    assert "gwastool lmm" in Path("r.log").read_text()
    assert "written by lmm" in refused("mblasso", *lmm[1:])
    gwastool(*lmm), as_version_0_1_0("r", "association")
    later = Path("r.association.json").stat().st_mtime + 1
    for name in ("r.qtn.tsv", "r.log"):
        edit(name), os.utime(name, (later, later))
    assert "r.qtn.tsv, r.log: changed" in refused(*lmm)


def test_new_results_remove_their_own_figures_and_scores_alone():
    lmm = "lmm", *STUDY, "--out", "r"
    gwastool(*lmm), gwastool("evaluate", *SCORING), gwastool("report", "r", *FEW_FIGURES)
    figure = min(files("r.plots/*"))
    Path("r.plots/poster.png").write_text("mine")
    mine = {figure: edit(figure), "r.plots/poster.png": b"mine"}
    assert figure in refused("report", "r", *FEW_FIGURES)
    assert refused(*lmm, "--plot").startswith("Error: Files are in the way")
    before = files()
    gwastool("simulate", *GENOTYPES, "--out", "r"), gwastool("qc", *GENOTYPES, "--out", "r")
    assert before.items() <= files().items()
    gwastool(*lmm)
    assert files("r.plots/*") == mine and not files("r.report.*") and not files("r.evaluat*")
    gwastool("report", "r", *FEW_FIGURES, "--force")
    assert Path("r.plots/poster.png").exists() and Path(figure).read_bytes() != mine[figure]


def test_evaluate_beside_the_run_spares_the_users_file():
    gwastool("lmm", *STUDY, "--out", "r")
    Path("r.evaluation.tsv").write_text("mine")
    assert "r.evaluation.tsv" in refused("evaluate", *SCORING)
    gwastool("evaluate", *SCORING, "--out", "other"), gwastool("lmm", *STUDY, "--out", "other")
    assert Path("other.evaluation.tsv").exists()
    gwastool("evaluate", *SCORING, "--force")


def test_the_users_partial_and_plots_are_not_taken_over():
    (
        Path("r.partial").mkdir(),
        Path("r.partial/new.txt").write_text("mine"),
        Path("s.plots").write_text("mine"),
    )
    assert "new.txt" in refused("qc", *GENOTYPES, "--out", "r", "--force")
    assert "not a folder" in refused("qc", *GENOTYPES, "--out", "s", "--plot", "--force")


@pytest.mark.parametrize("event", ["os.remove", "os.rename"])
def test_a_run_killed_while_its_files_move_can_be_repeated(event):
    gwastool("qc", *GENOTYPES, "--out", "r")
    words = "qc", *GENOTYPES, "--maf", 0.3, "--out", "r"
    hook = f"lambda name, paths: name == '{event}' and 'r.bim' in map(str, paths) and os.kill(os.getpid(), 9)"
    gwastool(*words, status=-signal.SIGKILL, env=patched(f"import os, sys\nsys.addaudithook({hook})"))
    assert files("r.*") and not Path("r.qc.json").exists()
    gwastool(*words)
    assert not Path("r.partial").exists()


@pytest.mark.parametrize("number", [524, 38, 22])
def test_a_file_system_without_locks(number):
    code = f"""import fcntl
real = fcntl.flock
def flock(file, how):
    if "r.partial" in str(getattr(file, "name", "")):
        open("tried", "w").close()
        raise OSError({number}, "no locks")
    real(file, how)
fcntl.flock = flock"""
    gwastool("qc", *GENOTYPES, "--out", "r", env=patched(code))
    assert Path("r.bed").exists() and Path("tried").exists()


def simulate(*options, replicates=2, out="sim"):
    gwastool("simulate", *GENOTYPES, "--h2", 0.3, "--replicates", replicates, *options, "--out", out)


def score(run, truth="sim", status=0):
    words = "evaluate", "--truth", f"{truth}.truth.tsv", "--results", run, "--out", "-"
    assert ("redrawn" in gwastool(*words, status=status).stderr) == bool(status)


@pytest.mark.parametrize("older", [False, True])
def test_evaluate_refuses_a_redrawn_truth_and_nothing_else(older):
    simulate()
    if older:
        as_version_0_1_0("sim", "simulate")
    table("sim.pheno.tsv").select("IID", pl.col("T2") ** 3).write_csv("derived.csv")
    for run, pheno in (("direct", "sim.pheno.tsv"), ("derived", "derived.csv")):
        gwastool("lmm", *GENOTYPES, "--pheno", pheno, "--out", run)
        if older:
            as_version_0_1_0(run, "association")
    score("direct"), score("derived")
    simulate("--seed", 2)
    score("direct", status=1), score("derived", status=1)
    shutil.copy("direct.qtn.tsv", "foreign.tsv"), score("foreign.tsv")
    simulate(replicates=3)
    score("direct"), score("derived")


def test_evaluate_knows_the_draw_of_a_run_at_any_prefix():
    simulate(), simulate(out="same"), simulate("--seed", 2, out="other")
    gwastool("lmm", *GENOTYPES, "--pheno", "sim.pheno.tsv", "--out", "r")
    score("r", "same"), score("r", "other", status=1)
    for name in files("sim.*"):
        Path(name).unlink()
    simulate("--seed", 2)
    score("r", status=1)
