"""Threads, shards, resuming and Dask give one result, and no failure leaves a misleading file."""

import contextlib
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest
from conftest import COMMAND, DEMO, ROOT, gwastool, table

from gwastool.analysis.memory import cgroup_limits

TRAITS = 24


@pytest.fixture(scope="module")
def pheno(tmp_path_factory):
    """Three sets of samples, interleaved; some 0/1 traits; and one that fails."""
    prefix = tmp_path_factory.mktemp("traits") / "s"
    gwastool(
        "simulate",
        "--bfile",
        DEMO,
        "--h2",
        "0.3,0.2",
        "--polygenic",
        0.2,
        "--replicates",
        TRAITS,
        "--out",
        prefix,
    )
    traits, row = table(f"{prefix}.pheno.tsv"), pl.int_range(pl.len())
    for number in range(1, TRAITS + 1):
        values = (pl.col(f"T{number}") > 10).cast(int) if number % 7 == 0 else pl.col(f"T{number}")
        traits = traits.with_columns(pl.when(row % 3 != number % 3).then(values))
    traits.with_columns(T5=1).write_csv(f"{prefix}.tsv", separator="\t", null_value="NA")
    return Path(f"{prefix}.tsv")


def arguments(method, pheno, out, *options):
    options += ("--trees", 100) * (method == "tslrf")
    return [
        str(word)
        for word in (method, "--bfile", DEMO, "--pheno", pheno, "--chr", "1-3", "--out", out, *options)
    ]


def tables(prefix):
    return {
        path.name.removeprefix(prefix.name): path.read_bytes()
        for path in prefix.parent.glob(f"{prefix.name}.*.tsv")
    }


@pytest.fixture(scope="module")
def whole(pheno):
    """Each method's tables from one uninterrupted thread."""
    made = {}

    def of(method, *options):
        if (method, options) not in made:
            out = pheno.with_name(f"whole{len(made)}")
            gwastool(*arguments(method, pheno, out, "--threads", 1, *options), status=1)
            made[method, options] = tables(out)
        return made[method, options]

    return of


def wait_until(condition, process):
    deadline = time.monotonic() + 180
    while not condition():
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.005)


@contextlib.contextmanager
def under_way(words, out, traits=5):
    """A run that has finished a few traits, and far from all."""
    journal = Path(f"{out}.partial/journal")
    with subprocess.Popen([COMMAND, *words], stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_until(lambda: journal.exists() and journal.read_bytes().count(b"\n") > traits, process)
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("command", ["mblasso --scan", "tslrf", "lmm --exact", "crossval --method lmm"])
def test_threads_and_shards_give_identical_tables(tmp_path, pheno, whole, command):
    method, *options = command.split()
    on_two = arguments(method, pheno, tmp_path / "two", "--threads", 2, *options)
    failed = gwastool(*on_two, status=1, env=os.environ)
    assert "1 trait failed" in failed.stderr and "T5 (the trait is constant)" in failed.stderr
    assert tables(tmp_path / "two") == whole(method, *options)
    for shard in (1, 2, 3):
        gwastool(
            *arguments(method, pheno, tmp_path / f"part.{shard}", "--shard", f"{shard}/3", *options),
            status=int(shard == 1),
        )
    gwastool("merge", tmp_path / "part", "--out", tmp_path / "merged", status=1)
    assert tables(tmp_path / "merged") == whole(method, *options)
    summary = table(tmp_path / ("merged.crossval.tsv" if method == "crossval" else "merged.traits.tsv"))
    assert summary["TRAIT"].to_list() == [f"T{number + 1}" for number in range(TRAITS)]
    assert (summary["STATUS"] == "ok").sum() == TRAITS - 1


def test_a_trait_alone_gives_its_rows_of_the_whole(tmp_path, pheno, whole):
    gwastool(*arguments("mblasso", pheno, tmp_path / "o", "--scan", "--pheno-name", "T14"))
    for suffix, text in tables(tmp_path / "o").items():
        assert text.splitlines()[1:] == [
            row for row in whole("mblasso", "--scan")[suffix].splitlines() if row.startswith(b"T14\t")
        ]


def test_merge_names_missing_and_different_shards(tmp_path):
    def shard(number, *options, name=None, status=0):
        out = tmp_path / f"r.{name or number}"
        return gwastool(
            *arguments("lmm", f"{DEMO}.pheno.tsv", out, "--shard", f"{number}/5", *options), status=status
        )

    shard(1), shard(2), shard(4, "--alpha", 0.1)
    message = gwastool("merge", *tmp_path.iterdir(), "--out", tmp_path / "m", status=1).stderr
    assert "r.4 differs" in message and "--alpha" in message and "missing shards, of 5: 3,5" in message
    assert "holds shard 1/5" in shard(3, name=1, status=1).stderr
    shard(3), shard(4), shard(5)
    gwastool("merge", tmp_path, "--out", tmp_path / "r")
    assert table(tmp_path / "r.traits.tsv")["TRAIT"].to_list() == ["T1", "T2", "T3"]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_a_stopped_run_leaves_no_table_and_resumes(tmp_path, pheno, whole, how):
    out, own = tmp_path / "o", shutil.copy(pheno, tmp_path / "pheno")
    words = arguments("tslrf", own, out)
    with under_way(words, out) as process:
        process.send_signal(how)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == (-how if how == signal.SIGKILL else 128 + how)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["o.partial", "pheno"]
    if how == signal.SIGKILL:
        assert "killed run of tslrf" in gwastool(*arguments("lmm", own, out), status=1).stderr
        assert "--seed" in gwastool(*words, "--resume", "--seed", 2, status=1).stderr
        own.write_text(pheno.read_text().replace(".7", ".8", 1))
        assert "input files" in gwastool(*words, "--resume", status=1).stderr
        shutil.copy(pheno, own)
        # As a power cut might leave them.
        rows = tmp_path / "o.partial/rows"
        rows.write_bytes(rows.read_bytes()[:-50] + bytes(50))
        with (tmp_path / "o.partial/journal").open("a") as journal:
            journal.write('{"trait": 4')
    assert "Resuming: " in gwastool(*words, "--resume", status=1).stderr
    assert tables(out) == whole("tslrf") and not (tmp_path / "o.partial").exists()


# numba runs Python code as a kernel returns an array, and a signal's handler may run there.
INTERRUPTED = """import signal
from numba.core import serialize
from gwastool.cli.main import main
from gwastool.core.genotypes.packed import single
unpickle, kernel, inside = serialize._numba_unpickle, single._round, []
def interrupting(*arguments):
    if inside:
        inside.clear()
        signal.raise_signal(signal.SIGINT)
    return unpickle(*arguments)
def called(*arguments):
    kernel(*arguments)
    inside.append(True)
    return kernel(*arguments)
serialize._numba_unpickle, single._round = interrupting, called
main()"""


def test_a_signal_inside_a_kernel_stops_the_run_and_fails_no_trait(tmp_path, pheno):
    words = arguments("tslrf", pheno, tmp_path / "o", "--threads", 1)
    done = subprocess.run([sys.executable, "-c", INTERRUPTED, *words], capture_output=True, text=True)
    assert done.returncode == 130 and "Stopped by SIGINT" in done.stderr and not tables(tmp_path / "o")


def test_resuming_a_finished_run_does_nothing(tmp_path, pheno):
    with_a_failure = arguments("lmm", pheno, tmp_path / "f", "--resume", "--pheno-name", "T4,T5")
    gwastool(*with_a_failure, status=1)
    assert "already complete" in gwastool(*with_a_failure, status=1).stderr
    assert "differs in: --exact" in gwastool(*with_a_failure, "--exact", status=1).stderr
    piped = arguments("lmm", "/dev/stdin", tmp_path / "p", "--resume")
    assert "is a pipe" in gwastool(*piped, input=pheno.read_text(), status=1).stderr
    words = arguments("lmm", f"{DEMO}.pheno.tsv", tmp_path / "o", "--resume")
    gwastool(*words)
    assert "already complete" in gwastool(*words).stderr
    (tmp_path / "o.scan.tsv").unlink()
    gwastool(*words)
    assert (tmp_path / "o.scan.tsv").exists()


@pytest.mark.parametrize("room", [500, 20_000, 1_000_000])
def test_a_full_disk_keeps_the_earlier_run_whole(tmp_path, pheno, whole, room):
    """A limit on file size fails writes as a full disk does, and needs no privileges."""
    gwastool(*arguments("lmm", f"{DEMO}.pheno.tsv", tmp_path / "o"))
    earlier, words = tables(tmp_path / "o"), arguments("lmm", pheno, tmp_path / "o", "--exact")
    done = gwastool(
        *words, status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    )
    assert "File too large" in done.stderr.splitlines()[-1]
    assert tables(tmp_path / "o") == earlier
    gwastool(*words, status=1)
    assert tables(tmp_path / "o") == whole("lmm", "--exact")


def test_a_later_run_removes_the_earlier_runs_other_files(tmp_path):
    gwastool(*arguments("mblasso", f"{DEMO}.pheno.tsv", tmp_path / "o", "--genes", f"{DEMO}.genes.gff3"))
    assert ".genes.tsv" in tables(tmp_path / "o")
    gwastool(*arguments("mblasso", f"{DEMO}.pheno.tsv", tmp_path / "o"))
    assert ".genes.tsv" not in tables(tmp_path / "o")


def test_two_runs_cannot_share_a_prefix(tmp_path, pheno, whole):
    with under_way(arguments("tslrf", pheno, tmp_path / "o"), tmp_path / "o", traits=1) as first:
        first.send_signal(signal.SIGSTOP)
        assert "Another run" in gwastool(*arguments("lmm", pheno, tmp_path / "o"), status=1).stderr
        first.send_signal(signal.SIGCONT)
        first.wait()
    assert tables(tmp_path / "o") == whole("tslrf")


def test_a_closed_pipe_ends_quietly():
    command = [COMMAND, *arguments("lmm", f"{DEMO}.pheno.tsv", "-", "--quiet")]
    gwastool(*command[1:])  # so that nothing is left to compile
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"TRAIT")
        process.stdout.close()
        assert process.stderr.read() == b"" and process.wait() == 0


def test_two_jobs_on_a_cold_cache_with_no_home(tmp_path):
    """The package is a copy with no place for bytecode, so the kernels can only be cached in TMPDIR."""
    package = shutil.copytree(
        ROOT / "gwastool", tmp_path / "site/gwastool", ignore=shutil.ignore_patterns("__pycache__")
    )
    for folder in [package, *(path for path in package.iterdir() if path.is_dir())]:
        (folder / "__pycache__").touch()  # unlike permissions, a file in the way stops root too
    (scratch := tmp_path / "scratch").mkdir()
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("XDG", "NUMBA"))}
    environment |= {"HOME": "/dev/null", "TMPDIR": str(scratch)}
    command = [sys.executable, "-m", "gwastool", "qc", "--bfile", DEMO, "--out", "-"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": package.parent, "env": environment}
    jobs = [subprocess.Popen(command, **pipes) for _ in range(2)]
    printed = [job.communicate() for job in jobs]
    assert [job.returncode for job in jobs] == [0] * 2 and len({out for out, _ in printed}) == 1
    assert any(b"Compiling" in messages for _, messages in printed) and list(scratch.rglob("gwastool.core.*"))
    again = subprocess.run(command, **pipes)
    assert again.stdout == printed[0][0] and b"Compiling" not in again.stderr
    (cache,) = scratch.iterdir()
    shutil.rmtree(cache), cache.touch()
    assert subprocess.run(command, **pipes).stdout == printed[0][0]


def test_the_allocation_sets_threads_and_refuses_what_cannot_fit(tmp_path):
    words = arguments("mblasso", f"{DEMO}.pheno.tsv", tmp_path / "o")
    refused = gwastool(*words, status=1, env=os.environ | {"SLURM_MEM_PER_NODE": "150"})
    assert (
        "needs about" in refused.stderr
        and "0.16 GB is available" in refused.stderr
        and not list(tmp_path.iterdir())
    )
    gwastool(*words, env=os.environ | {"SLURM_CPUS_PER_TASK": "1"})
    assert "--threads 1\n" in (tmp_path / "o.log").read_text()


def test_cgroup_limits_of_both_versions(tmp_path):
    limits = {
        "job/memory.max": "4000",
        "job/step/memory.max": "max",
        "memory/old/memory.limit_in_bytes": "3000",
    }
    for name, limit in limits.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(limit + "\n")
    assert list(cgroup_limits("0::/job/step\n", tmp_path)) == [4000]
    assert list(cgroup_limits("5:cpu:/job\n4:memory:/old\n", tmp_path)) == [3000]


@pytest.fixture
def cluster(tmp_path):
    dask, file = Path(COMMAND).with_name("dask"), tmp_path / "scheduler.json"
    local = (
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        file,
    )
    commands = [("scheduler", "--port", "0"), *[("worker", "--nthreads", "1", "--no-nanny")] * 2]
    (elsewhere := tmp_path / "workers").mkdir()
    processes = [
        subprocess.Popen([dask, *words, *local], cwd=elsewhere, stderr=subprocess.DEVNULL)
        for words in commands
    ]
    try:
        from distributed import Client

        with Client(scheduler_file=str(file), set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield file, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_dask_gives_identical_tables_even_when_a_worker_is_killed(tmp_path, pheno, whole, cluster):
    file, workers = cluster
    gwastool(
        *arguments("mblasso", pheno.name, tmp_path / "a", "--scan", "--scheduler", file),
        status=1,
        cwd=pheno.parent,
    )
    assert tables(tmp_path / "a") == whole("mblasso", "--scan")
    joint = "--joint", "first=T1,T2", "--joint", "second=T2,T3"
    gwastool(*arguments("lmm", pheno, tmp_path / "here", *joint))
    gwastool(*arguments("lmm", pheno, tmp_path / "there", *joint, "--scheduler", file))
    assert tables(tmp_path / "there") == tables(tmp_path / "here")
    with under_way(arguments("tslrf", pheno, tmp_path / "b", "--scheduler", file), tmp_path / "b") as process:
        workers[0].kill()
        assert "1 trait failed" in process.communicate()[1]
    assert tables(tmp_path / "b") == whole("tslrf")


# As if threads always left the CPUs idle, and processes cost nothing to start.
EAGER = """from gwastool.cli.main import main
from threadpoolctl import threadpool_limits
from gwastool.run.traits import processes
processes._WATCHED_SECONDS, processes._WORTH_A_START, processes._BUSY = 0, 0, 100
threadpool_limits(1)  # BLAS has loaded before the command could see to that
main()"""


def children_of(process):
    found = subprocess.run(["pgrep", "-P", str(process.pid)], capture_output=True, text=True)
    return list(map(int, found.stdout.split()))


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


@pytest.mark.skipif(not shutil.which("pgrep"), reason="pgrep is not installed")
@pytest.mark.parametrize("victim", ["a process", "the command"])
def test_processes_give_identical_tables_and_may_be_killed(tmp_path, pheno, whole, victim):
    words = arguments("tslrf", pheno, tmp_path / "o", "--threads", 2)
    with subprocess.Popen([sys.executable, "-c", EAGER, *words], stderr=subprocess.PIPE) as process:
        wait_until(lambda: len(children_of(process)) == 2, process)
        children = children_of(process)
        os.kill(process.pid if victim == "the command" else children[0], signal.SIGKILL)
        assert b"Traceback" not in process.communicate()[1]
    deadline = time.monotonic() + 60
    while any(map(is_running, children)):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    if victim == "a process":
        log = (tmp_path / "o.log").read_text()
        assert "2 processes go on" in log and log.count("ended early") == 1
        assert process.returncode == 1 and tables(tmp_path / "o") == whole("tslrf")


def test_processes_give_the_same_shard_of_crossval(tmp_path, pheno):
    def words(out, threads):
        options = "--method", "lmm", "--shard", "2/2", "--threads", threads
        return arguments("crossval", pheno, tmp_path / out, *options)

    gwastool(*words("one", 1))
    subprocess.run([sys.executable, "-c", EAGER, *words("two", 2)], check=True, capture_output=True)
    assert "2 processes go on" in (tmp_path / "two.crossval.log").read_text()
    assert tables(tmp_path / "two") == tables(tmp_path / "one") != {}
