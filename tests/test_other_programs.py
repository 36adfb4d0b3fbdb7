"""What we assume of other programs holds: their files, their limits and their failures."""

import gzip
import json
import os
import re
import resource
import shutil
import struct
import subprocess
import zlib
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from conftest import COMMAND, DEMO, gwastool, table
from helpers import dense_kinship, random_copies, write_panel, write_traits

T1 = "--bfile", DEMO, "--pheno", f"{DEMO}.pheno.tsv", "--pheno-name", "T1"
TRUTH = "--truth", f"{DEMO}.truth.tsv"
needs_plink2 = pytest.mark.skipif(not shutil.which("plink2"), reason="plink2 is not installed")


def plink2(*arguments):
    subprocess.run(["plink2", "--threads", "1", *map(str, arguments)], check=True, capture_output=True)


def write_rows(path, rows, separator="\t"):
    path.write_text("".join(separator.join(map(str, row)) + "\n" for row in rows))
    return path


def write_hapmap(path, snps=("a", "b"), samples=("x", "y", "z"), chromosomes=("1", "1")):
    header = "rs# alleles chrom pos strand assembly# center protLSID assayLSID panelLSID QCcode"
    rows = [
        [snp, "A/G", chromosome, 100 + at, "+", *["NA"] * 6, "AA", "GG", "AG"]
        for at, (snp, chromosome) in enumerate(zip(snps, chromosomes, strict=True))
    ]
    return write_rows(path, [[*header.split(), *samples], *rows])


def write_vcf(path, *sites):
    header = "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT x y z"
    return write_rows(
        path, [header.split(), *([*site, ".", ".", ".", "GT", "0/0", "1/1", "0/1"] for site in sites)]
    )


@needs_plink2
def test_plink_reads_our_files_when_names_had_spaces(tmp_path):
    hapmap = write_hapmap(tmp_path / "h", ("a", "SNP 2"), ("x 1", "y\xa02", "z"), ("1", "LG 2"))
    vcf = write_vcf(tmp_path / "v", (1, 5, "s", "A", "<INS 1>"))
    for option, file, sites, samples in (
        ("--hapmap", hapmap, [("1", 100, "a", "A", "G"), ("LG_2", 101, "SNP_2", "A", "G")], "x_1 y_2 z"),
        ("--vcf", vcf, [(1, 5, "s", "A", "<INS_1>")], "x y z"),
    ):
        assert "wrote _" in gwastool("qc", option, file, "--out", f"{file}o").stderr
        plink2("--bfile", f"{file}o", "--allow-extra-chr", "--make-pgen", "--out", f"{file}p")
        assert table(f"{file}p.pvar").rows() == sites
        assert table(f"{file}p.psam").select("^#?IID$").to_series().to_list() == samples.split()


@pytest.mark.parametrize("names", ["snps", "samples", "chromosomes"])
def test_names_that_differ_by_a_space_alone_are_not_merged(tmp_path, names):
    given = ("k 1", "k_1", "z")[: 3 if names == "samples" else 2]
    hapmap = write_hapmap(tmp_path / "h", **{names: given})
    refused = gwastool("qc", "--hapmap", hapmap, "--out", tmp_path / "o", status=1)
    assert "k 1' and" in refused.stderr and not list(tmp_path.glob("o.b*"))


def compiles(folder, fault):
    """Whether a run had to compile, with these lines run before it. Its result must be right."""
    (folder / "sitecustomize.py").write_text(fault)
    path = os.pathsep.join([str(folder), *filter(None, [os.environ.get("PYTHONPATH")])])
    environment = os.environ | {"PYTHONPATH": path, "NUMBA_CACHE_DIR": str(folder / "cache")}
    words = "qc", "--bfile", DEMO, "--out", "-"
    done = gwastool(*words, env=environment)
    assert "sitecustomize" not in done.stderr and done.stdout == gwastool(*words).stdout != ""
    return "Compiling" in done.stderr


def test_the_kernel_cache_needs_no_lock_and_its_failures_cost_time_only(tmp_path):
    no_flock = "import fcntl\ndef flock(*_):\n    raise OSError(524, 'Unknown error')\nfcntl.flock = flock\n"
    assert compiles(tmp_path, no_flock)
    assert not compiles(tmp_path, no_flock)
    changed_numba = (
        "from numba.core import caching, compiler\n"
        "del caching.Cache._load_overload, compiler.CompileResult._rebuild, compiler.CompileResult._reduce\n"
    )
    assert compiles(tmp_path, changed_numba)
    for file in (tmp_path / "cache").rglob("gwastool.core.*"):
        file.write_bytes(file.read_bytes()[:100])
    assert compiles(tmp_path, "")
    assert not compiles(tmp_path, "")


def test_slurm_gives_cpus_on_the_node_and_memory_for_each(tmp_path):
    words = "lmm", *T1, "--out", tmp_path / "o"
    job = {"SLURM_CPUS_ON_NODE": "3", "SLURM_CPUS_PER_TASK": "1", "SLURM_MEM_PER_CPU": "50"}
    assert "0.16 GB is available" in gwastool(*words, status=1, env=os.environ | job).stderr
    gwastool(*words, env=os.environ | {"SLURM_CPUS_ON_NODE": "1", "SLURM_MEM_PER_CPU": "1000"})
    assert "--threads 1\n" in (tmp_path / "o.log").read_text()


def test_a_job_runs_within_ulimit_v_or_is_refused_before_the_work(tmp_path):
    def run(megabytes, *options, status):
        def limit():
            resource.setrlimit(resource.RLIMIT_AS, (megabytes * 10**6,) * 2)

        return gwastool("mblasso", *T1, *options, "--out", tmp_path / "o", status=status, preexec_fn=limit)

    assert "ulimit -v allows 0.70 GB" in run(700, status=1).stderr
    assert "needs about" in run(2000, "--screen-size", 5000, status=1).stderr
    run(1050, status=0)
    assert "--threads 1\n" in (tmp_path / "o.log").read_text()


@pytest.mark.parametrize(
    "words",
    [
        "mblasso --screen-size 3000 --threads 1",
        "tslrf --screen-size 5000 --trees 50 --threads 1",
        "crossval --method mblasso --screen pearson --screen-size 1500 --threads 2",
    ],
)
def test_the_memory_estimate_follows_the_screen_size(tmp_path, words):
    for _ in range(2):  # compiling takes memory of its own
        if "Compiling" not in gwastool(*words.split(), *T1, "--out", tmp_path / "o").stderr:
            break
    log = next(tmp_path.glob("o.*log")).read_text()
    estimate, peak = (int(re.search(rf"{name}[^:]*: (\d+) MB", log)[1]) for name in ("Estimated", "Peak"))
    assert peak / 1.5 < estimate < peak * 1.5


def dask_timeout(seconds):
    return os.environ | {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": f"{seconds}s"}


def read_until(process, words):
    assert any(words in line for line in process.stderr), f"the run ended without saying {words!r}"


def test_a_scheduler_is_waited_for_and_its_death_is_named(tmp_path):
    file = tmp_path / "scheduler.json"
    words = ["lmm", *map(str, T1), "--scheduler", str(file), "--out", str(tmp_path / "o")]
    assert "No Dask scheduler wrote" in gwastool(*words, status=1, env=dask_timeout(0.1)).stderr

    local = "--host", "127.0.0.1", "--port", "0", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    start = [Path(COMMAND).with_name("dask"), "scheduler", *local, "--scheduler-file", file]
    with subprocess.Popen([COMMAND, *words], stderr=subprocess.PIPE, text=True, env=dask_timeout(10)) as run:
        read_until(run, "Waiting up to 40 s")
        with subprocess.Popen(start, stderr=subprocess.DEVNULL) as scheduler:
            try:
                read_until(run, "no workers yet")
            finally:
                scheduler.kill()
        said = run.stderr.read()
    address = json.loads(file.read_text())["address"]
    assert run.returncode == 1 and f"scheduler at {address} has gone" in said and "Traceback" not in said
    assert "Cannot reach the Dask scheduler" in gwastool(*words, status=1, env=dask_timeout(0.5)).stderr


@pytest.mark.parametrize("names", ["linkage-group=5;Name=LG5", "Name=LG5;linkage-group=LG5"])
def test_refseq_linkage_groups_are_chromosomes_and_their_scaffolds_are_not(tmp_path, names):
    rows = [
        ("NC_1.1", "region", 1, 10**7, f"ID=a;genome=chromosome;{names}"),
        ("NC_1.1", "gene", 496000, 497000, "ID=gene-right;Name=right"),
        ("NW_2.1", "region", 1, 10**6, f"ID=b;genome=genomic;{names}"),
        ("NW_2.1", "gene", 496000, 497000, "ID=gene-wrong;Name=wrong"),
    ]
    genes = write_rows(
        tmp_path / "g.gff3", [(on, "RefSeq", *span, ".", "+", ".", more) for on, *span, more in rows]
    )
    gwastool("lmm", *T1, "--genes", genes, "--out", tmp_path / "o")
    assert set(table(tmp_path / "o.genes.tsv")["GENE"]) == {"right"}


@pytest.fixture(scope="module")
def related(tmp_path_factory):
    """Numeric IDs out of order, a kinship that is not the panel's own, and a scan with it as a square."""
    folder, random = tmp_path_factory.mktemp("related"), np.random.default_rng(1)
    ids = [str(number) for number in random.permutation(40) + 1]
    panel = write_panel(folder / "p", random_copies(1, 60, 40), fid=ids, iid=ids)
    other = random_copies(2, 30, 40)
    matrix = dense_kinship(other - other.mean(axis=1, keepdims=True)).round(6)
    traits = write_traits(folder / "t", ids, y=other.sum(axis=0) + random.normal(size=40))

    def scan(kinship, status=0):
        words = "--bfile", panel, "--pheno", traits, "--kinship", kinship, "--out", "-"
        done = gwastool("lmm", *words, status=status)
        return done.stderr if status else done.stdout

    return ids, matrix, scan, scan(write_rows(folder / "square", matrix))


PAIR_FORMS = {
    "both triangles": lambda pairs: pairs,
    "lower, with a header": lambda pairs: [("id1", "id2", "k"), *(p for p in pairs if p[0] >= p[1])],
    "upper, backwards": lambda pairs: [p for p in pairs if p[0] <= p[1]][::-1],
    "NA above": lambda pairs: [(a, b, k if a >= b else "NA") for a, b, k in pairs],
    "row numbers": lambda pairs: [("Var1", "Var2", "value"), *((at + 1, *p) for at, p in enumerate(pairs))],
    "FIDs": lambda pairs: [(a, a, b, b, k) for a, b, k in pairs],
    "an extra sample": lambda pairs: [(99, 99, 1), (99, 1, 0.5), *pairs],
}


def pairs_of(ids, matrix):
    return [(a, b, matrix[i, j]) for i, a in enumerate(ids) for j, b in enumerate(ids)]


@pytest.mark.parametrize("form", PAIR_FORMS)
def test_a_kinship_of_pairs_equals_the_square(tmp_path, related, form):
    ids, matrix, scan, expected = related
    assert scan(write_rows(tmp_path / "k", PAIR_FORMS[form](pairs_of(ids, matrix)), " ")) == expected


def test_pairs_that_make_no_covariance_are_refused(tmp_path, related):
    ids, matrix, scan, _ = related
    pairs = pairs_of(ids, matrix)
    for rows, message in (
        ([p for p in pairs if p[0] != p[1]], "no sample with itself"),
        ([p for p in pairs if {p[0], p[1]} != {"1", "2"}], "List every pair"),
        ([*pairs, ("1", "2", 9)], "two values for 1 and 2"),
        ([(a, b, 9 if (a, b) == ("1", "2") else k) for a, b, k in pairs], "not symmetric"),
    ):
        assert message in scan(write_rows(tmp_path / "k", rows), status=1)


def test_the_prefix_of_a_gzipped_rel(tmp_path, related):
    ids, matrix, scan, expected = related
    triangle = write_rows(tmp_path / "plain", [row[: at + 1] for at, row in enumerate(matrix)])
    (tmp_path / "k.rel.gz").write_bytes(gzip.compress(triangle.read_bytes()))
    write_rows(tmp_path / "k.rel.id", zip(ids, ids, strict=True))
    assert scan(tmp_path / "k") == expected


@needs_plink2
def test_a_king_table_is_refused(tmp_path):
    plink2("--bfile", DEMO, "--make-king-table", "--out", tmp_path / "k")
    refused = gwastool("lmm", *T1, "--kinship", tmp_path / "k.kin0", "--out", "-", status=1)
    assert "no covariance" in refused.stderr and "--make-rel" in refused.stderr


def bgzip_block(text):
    """As the SAM specification lays it out. The empty block is the end-of-file marker."""
    deflated = zlib.compress(text, wbits=-15)
    header = struct.pack("<4BI2BH2sHH", 31, 139, 8, 4, 0, 0, 255, 6, b"BC", 2, len(deflated) + 25)
    return header + deflated + struct.pack("<II", zlib.crc32(text), len(text))


@needs_plink2
def test_a_real_bgzip_file_reads_only_with_its_end_marker_even_from_a_pipe(tmp_path):
    plink2("--bfile", DEMO, "--export", "vcf", "bgz", "--out", tmp_path / "g")
    whole, words = (tmp_path / "g.vcf.gz").read_bytes(), [COMMAND, "qc", "--vcf", "/dev/stdin", "--out", "-"]
    assert subprocess.run(words, input=whole, capture_output=True).stdout.count(b"\n") == 5001
    cut = subprocess.run(words, input=whole[:-28], capture_output=True)
    assert cut.returncode == 1 and b"end-of-file marker" in cut.stderr


@pytest.mark.parametrize("option", ["--vcf", "--hapmap", "--pheno", "--results"])
def test_any_bgzipped_input_that_is_cut_at_a_block_is_refused(tmp_path, option):
    plain, words = {
        "--vcf": (write_vcf(tmp_path / "v", (1, 5, "s", "A", "G")), ["qc"]),
        "--hapmap": (write_hapmap(tmp_path / "h"), ["qc"]),
        "--pheno": (Path(f"{DEMO}.pheno.tsv"), ["lmm", "--bfile", DEMO]),
        "--results": (Path(f"{DEMO}.truth.tsv"), ["evaluate", *TRUTH]),
    }[option]
    file, block = tmp_path / "in.gz", bgzip_block(plain.read_bytes())
    for whole in (block + bgzip_block(b""), gzip.compress(plain.read_bytes())):
        file.write_bytes(whole)
        gwastool(*words, option, file, "--out", "-")
    file.write_bytes(block)
    assert "end-of-file marker" in gwastool(*words, option, file, "--out", "-", status=1).stderr


def test_plain_genotypes_that_end_in_mid_line_are_refused(tmp_path):
    site, skipped = (1, 5, "s", "A", "G"), (1, 9, "t", "A", "G,T")
    for option, file, lost in (
        ("--vcf", write_vcf(tmp_path / "a", site), "/1"),
        ("--vcf", write_vcf(tmp_path / "b", site, skipped), "\t0/1"),
        ("--hapmap", write_hapmap(tmp_path / "c"), "G"),
    ):
        file.write_text(file.read_text().removesuffix("\n"))
        gwastool("qc", option, file, "--out", "-")
        file.write_text(file.read_text().removesuffix(lost))
        assert "truncated" in gwastool("qc", option, file, "--out", "-", status=1).stderr


def test_a_spreadsheets_total_row_is_no_snp(tmp_path):
    hapmap = write_hapmap(tmp_path / "h")
    hapmap.write_text(hapmap.read_text() + "Total\t\t2\t201" + "\t" * 10 + "\n")
    gwastool("qc", "--hapmap", hapmap, "--out", tmp_path / "o")
    assert table(tmp_path / "o.variants.tsv")["SNP"].to_list() == ["a", "b"]
    # A trait may be named Total, too.
    rows = [("TRAIT", "CHR", "BP"), ("Total", 1, 100), ("Total", 2, 900_000)]
    plain, summed = (
        write_rows(tmp_path / "a", rows),
        write_rows(tmp_path / "b", [*rows, ("Total", 3, 900_100)]),
    )
    assert "power 100.0%" in gwastool("evaluate", "--truth", summed, "--results", plain, "--out", "-").stderr


def test_a_bim_without_its_last_allele_is_not_taken_for_one_without_cm(tmp_path):
    panel = write_panel(tmp_path / "p", random_copies(1, 5, 8))
    bim = tmp_path / "p.bim"
    write_rows(bim, [line.split()[:5] for line in bim.read_text().splitlines()])
    assert "lacks an allele" in gwastool("qc", "--bfile", panel, "--out", "-", status=1).stderr


def evaluate(results, *options, status=0):
    return gwastool("evaluate", *TRUTH, "--results", f"X={results}", *options, "--out", "-", status=status)


@needs_plink2
@pytest.mark.parametrize("options", [(), ("--p-threshold", 1e-3)])
def test_other_spellings_of_p_score_as_plinks_p_does(tmp_path, options):
    for name, modifiers in (("p", []), ("log", ["log10"])):
        plink2(*T1, "--glm", "allow-no-covars", *modifiers, "--out", tmp_path / name)
    plain, logged = (tmp_path / f"{name}.T1.glm.linear" for name in ("p", "log"))
    newer = tmp_path / "new.T1.glm.linear"
    newer.write_text(re.sub(r"\tLOG10_P", "\tNEG_LOG10_P", logged.read_text()))
    # The file's name does not give the trait. Semicolons take the slower reader.
    rmvp = table(plain).select("POS", "A1", CHROM="#CHROM", SNP="ID", Effect="BETA", **{"T1.FarmCPU": "P"})
    rmvp.write_csv(tmp_path / "a.csv", quote_style="non_numeric", null_value="NA")
    rmvp.rename({"T1.FarmCPU": "T1.MLM"}).write_csv(tmp_path / "b.csv", separator=";", null_value="NA")
    expected = evaluate(plain, *options).stdout
    for file in (logged, newer, tmp_path / "a.csv", tmp_path / "b.csv"):
        assert evaluate(file, *options).stdout == expected, file
    rmvp.with_columns(pl.col("T1.FarmCPU").alias("T1.GLM")).write_csv(tmp_path / "c.csv")
    assert "several columns of P" in evaluate(tmp_path / "c.csv", status=1).stderr


def test_evaluate_ignores_no_option_in_silence(tmp_path):
    own, listed = tmp_path / "own", f"{DEMO}.truth.tsv"
    gwastool("mblasso", *T1, "--out", own)
    assert "--p-threshold needs P values" in evaluate(listed, "--p-threshold", 0.01, status=1).stderr
    for results, option, value in (
        (own, "--top", 5),
        (own, "--p-threshold", 0.01),
        (own, "--tested", 100),
        (listed, "--lod", 2),
        (listed, "--rule", "both"),
    ):
        assert f"Error: {option} is for" in evaluate(results, option, value, status=1).stderr
    mixed = evaluate(listed, "--results", own, "--lod", 2)
    assert "--lod is for runs of mblasso, so it does not apply to X." in mixed.stderr


def test_loco_does_not_promise_its_error_rate_for_polygenic_traits(tmp_path):
    said = gwastool("lmm", *T1, "--loco", "--plot", "--out", tmp_path / "o").stderr
    assert "5% of traits with no heritability" in said and "polygenes count as signal" in said
    assert "does not hold for polygenic traits" in (tmp_path / "o.report.html").read_text()
