"""How the speed benchmark runs each program, and lays out the results."""

import polars as pl

from benchmarks.common import GWASTOOL, read_table, run, write_table
from benchmarks.timing import Timing

HEADER = ["workload", "command", "s", "MB", "peer", "s", "MB", "ratio"]
TWO_STAGE = ("mblasso", "tslrf")


def ours(watch, command, panel, traits=None, out="out"):
    return watch.time(
        f"gwastool {command} --bfile {panel} --pheno {traits or panel}.tsv --threads 2 --out {out}"
    )


def janusx(watch, model, panel, traits=None, limit=None):
    name = "JanusX FarmCPU" if model.startswith("-farmcpu") else f"JanusX `{model}`"
    return name, watch.time(f"jx gwas -bfile {panel} -p {traits or panel}.tsv {model} -t 2 -o janusx", limit)


def _in_turn(steps):
    seconds, megabytes, finished = zip(*steps, strict=True)
    return Timing(sum(seconds), max(megabytes), all(finished))


def gemma(watch, panel, traits, count=1, columns=""):
    """The kinship once, and the scan for each of `count` traits."""
    inputs = f"gemma -bfile {panel} -p {traits}.gemma.txt"
    kinship = watch.time(f"{inputs} -gk 2 -o {panel}")
    scan = watch.time(f"{inputs} -k output/{panel}.sXX.txt -lmm 1 {columns} -o scan")
    return "GEMMA", _in_turn([kinship, scan._replace(seconds=count * scan.seconds)])


def jamma(watch, panel, limit):
    read_table(watch.work / f"{panel}.tsv")[:, 1:2].write_csv(
        watch.work / f"{panel}.gemma.txt", include_header=False
    )
    inputs = f"jamma -bfile {panel} -p {panel}.gemma.txt --no-telemetry -outdir jamma -o {panel}"
    steps = [watch.time(f"{inputs} -gk 1", limit)]
    if steps[0].finished:
        steps.append(
            watch.time(f"{inputs} -k jamma/{panel}.cXX.npy -lmm 1", max(limit - steps[0].seconds, 1))
        )
    return "JAMMA", _in_turn(steps)


def bolt(watch, panel, limit):
    inputs = f"--bfile {panel} --phenoFile {panel}.pheno.tsv --phenoCol T1"
    return "BOLT-LMM", watch.time(
        f"bolt {inputs} --lmmInfOnly --numThreads 2 --statsFile {panel}.bolt.txt", limit
    )


def plink(watch, options):
    return "PLINK 2", watch.time(f"plink2 {options} --threads 2 --out out")


def plink_with_tables(watch, panel, pruning):
    """All that `qc` does: it prunes, writes the fileset, and gives the statistics of each SNP and sample."""
    steps = pruning, "--extract out.prune.in --make-bed", "--freq --hardy --missing"
    return "PLINK 2, with the fileset and tables", _in_turn(
        [plink(watch, f"--bfile {panel} {step}")[1] for step in steps]
    )


def bonferroni_calls(work, path, columns):
    """Of a peer's table with these columns for the chromosome, the position and P."""
    scan = pl.read_csv(work / path, separator="\t", columns=columns, infer_schema=False)[columns]
    passed = scan.filter(pl.nth(2).cast(float, strict=False) < 0.05 / pl.len())
    return write_table(
        passed.select(TRAIT=pl.lit("T1"), CHR=pl.nth(0), BP=pl.nth(1)), work / "calls-of-peer.tsv"
    )


def power_and_fdr(work, panel, results):
    inputs = "--truth", f"{panel}.truth.tsv", "--bfile", panel, "--results", results
    scores = read_table(run(GWASTOOL, "evaluate", *inputs, "--out", "-", cwd=work).encode()).filter(QTN="all")
    return [f"{100 * scores.filter(METRIC=metric)['VALUE'][0]:.0f}" for metric in ("LOCUS_POWER", "FDR")]


def cells(timing):
    return [
        f"{'' if timing.finished else 'over '}{timing.seconds:.{2 if timing.seconds < 10 else 0}f}",
        f"{timing.megabytes:.0f}",
    ]


def row(workload, command, timing, peer=None, ratio=None, megabytes=None):
    """Prints whether the peer takes `ratio` times as long, and whether ours fits in `megabytes`."""
    own = [workload, f"`{command}`", *cells(timing)]
    if megabytes:
        check(f"{workload}, {command}: MB", timing.megabytes, most=megabytes)
    if peer is None:
        return [*own, *[""] * 4]
    name, theirs = peer
    measured = theirs.seconds / timing.seconds
    if ratio:
        check(f"{workload}, {command}: times as fast as {name}", measured, least=ratio)
    return [
        *own,
        name,
        *cells(theirs),
        f"{'' if theirs.finished else 'over '}{measured:.{1 if measured > 3 else 2}f}",
    ]


def check(label, value, least=0, most=float("inf")):
    aim = f"at least {least:.3g}" if least else f"at most {most:.4g}"
    print(f"{'met   ' if least <= value <= most else 'MISSED'} {label}: {value:.2f}, {aim}", flush=True)
