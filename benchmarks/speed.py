"""Times gwastool beside its peers on two cores, and writes the tables of docs/performance.md."""

import tempfile

from benchmarks import datasets, kernels
from benchmarks.common import GWASTOOL, argument_parser, markdown, publish
from benchmarks.timing import Stopwatch, Timing

HEADER = ["workload", "command", "s", "MB", "peer", "s", "MB", "ratio", "target", "met"]
TWO_STAGE = ("mblasso", "tslrf")


def ours(watch, command, panel, traits=None):
    return watch.time(
        f"gwastool {command} --bfile {panel} --pheno {traits or panel}.tsv --threads 2 --out out"
    )


def janusx(watch, model, panel, traits=None):
    name = "JanusX FarmCPU" if model.startswith("-farmcpu") else f"JanusX `{model}`"
    return name, watch.time(f"jx gwas -bfile {panel} -p {traits or panel}.tsv {model} -t 2 -o janusx")


def gemma(watch, panel, traits="", count=1):
    """The kinship once, and the scan for each trait."""
    inputs = f"gemma -bfile {panel}" + (f" -p {traits}.gemma.txt" if traits else "")
    kinship = watch.time(f"{inputs} -gk 2 -o {panel}")
    scan = watch.time(f"{inputs} -k output/{panel}.sXX.txt -lmm 1 -o scan")
    return "GEMMA", Timing(kinship.seconds + count * scan.seconds, max(kinship.megabytes, scan.megabytes))


def row(workload, command, timing, peer=None, ratio=None, megabytes=None):
    cells = [workload, f"`{command}`", f"{timing.seconds:.2f}", f"{timing.megabytes:.0f}"]
    if peer is None:
        return [*cells, *[""] * 6]
    name, theirs = peer
    measured = theirs.seconds / timing.seconds
    target = (f"{ratio:.2g}" if ratio else "") + (f", {megabytes} MB" if megabytes else "")
    met = ratio and ("yes" if measured >= ratio and timing.megabytes <= (megabytes or 1e9) else "NO")
    return [
        *cells,
        name,
        f"{theirs.seconds:.2f}",
        f"{theirs.megabytes:.0f}",
        f"{measured:.{1 if measured > 3 else 2}f}",
        target,
        met or "",
    ]


def targets(watch):
    panicle = "panicle-gwas -g atwell.vcf -p atwell.tsv --methods FarmCPU --ncpus 2"
    panicle += " --outputs all_marker_pvalues -o panicle"
    for method in TWO_STAGE:
        timing = ours(watch, method, "atwell")
        yield row("A", method, timing, janusx(watch, "-farmcpu", "atwell"), 4, 400)
        yield row("A", method, timing, gemma(watch, "atwell", "atwell"), 5)
        yield row("A", method, timing, ("PANICLE FarmCPU", watch.time(panicle)), 2)
    for method, ratio in zip(TWO_STAGE, (20, 10), strict=True):
        yield row(
            "B",
            method,
            ours(watch, method, "sim10k", "scenario"),
            gemma(watch, "sim10k", "scenario", 1000),
            ratio,
        )
    for name, panel, traits, ratio, memory in (
        ("C", "mouse", None, 2, None),
        ("D", "million", None, 6, 1000),
        ("E", "atwell", "atwell107", 20, None),
    ):
        for method in TWO_STAGE:
            yield row(
                name,
                method,
                ours(watch, method, panel, traits),
                janusx(watch, "-farmcpu", panel, traits),
                ratio,
                memory,
            )
    for name, panel in (("A", "atwell"), ("C", "mouse"), ("D", "million")):
        yield row(name, "lmm", ours(watch, "lmm", panel), janusx(watch, "-fvlmm", panel), 2)
    for name, panel in (("A", "atwell"), ("C", "mouse")):
        yield row(name, "lmm --exact", ours(watch, "lmm --exact", panel), janusx(watch, "-lmm", panel), 2)
    filters = "--bfile million --mind 0.1 --geno 0.1 --hwe 1e-6 --maf 0.05 --threads 2 --out out"
    yield row(
        "D",
        "qc",
        watch.time(f"gwastool qc {filters}"),
        ("PLINK 2", watch.time(f"plink2 {filters} --make-bed")),
        1 / 3,
    )


def shapes(watch):
    for name, panel, traits, own, theirs in (
        ("2,000 x 100,000, outbred, 4% missing", "outbred", None, "", ""),
        ("600 x 100,000, 40 covariates", "medium", None, " --covar covariates.tsv", " -c covariates.tsv"),
        ("600 x 100,000, 20 traits that each lack other samples", "medium", "gaps", "", ""),
    ):
        for method in TWO_STAGE:
            yield row(
                name,
                method,
                ours(watch, method + own, panel, traits),
                janusx(watch, f"-farmcpu{theirs}", panel, traits),
                2,
            )
    for option, theirs, file in (("--vcf", "-vcf", "medium.vcf.gz"), ("--hapmap", "-hmp", "medium.hmp.txt")):
        timing = watch.time(f"gwastool mblasso {option} {file} --pheno medium.tsv --threads 2 --out out")
        peer = watch.time(f"jx gwas {theirs} {file} -p medium.tsv -farmcpu -t 2 -o janusx")
        yield row("600 x 100,000", f"mblasso {option}", timing, ("JanusX FarmCPU", peer), 2)


def formats(watch):
    """One outbred panel of 600 x 100,000, from the file to the calls."""
    for name, genotypes in (
        ("calls in a .bed", "--bfile calls"),
        ("calls in a .traw", "--geno-table calls.traw"),
        ("calls in a .raw", "--geno-table calls.raw --map calls.bim"),
        ("calls in a .ped", "--file calls"),
        ("calls in a BCF", "--bcf calls.bcf"),
        ("dosages in a .pgen", "--pfile dosages"),
        ("dosages in a VCF", "--vcf dosages.vcf --dosage"),
    ):
        yield row(
            name,
            "mblasso",
            watch.time(f"gwastool mblasso {genotypes} --pheno calls.tsv --threads 2 --out out"),
        )[:4]
    yield row(
        "calls in a .bed", "mblasso --model additive", ours(watch, "mblasso --model additive", "calls")
    )[:4]
    yield row("calls in a .bed", "lmm --model genotypic", ours(watch, "lmm --model genotypic", "calls"))[:4]
    timing = watch.time("gwastool mblasso --pfile tetraploid --pheno tetraploid.tsv --threads 2 --out out")
    yield row("tetraploid calls in a .pgen", "mblasso", timing)[:4]


def trials(watch):
    """`drops`, with the yield of some of its environments, and simulated trials on its genotypes."""

    def trial(method, plots, options="--env Experiment"):
        return watch.time(f"gwastool {method} --bfile drops --pheno {plots} {options} --threads 2 --out out")

    for method in (*TWO_STAGE, "lmm"):
        yield row("1 environment", method, trial(method, "drops1.tsv"))[:8]
        yield row("10 environments", method, trial(method, "drops10.tsv"))[:8]
        yield row("30, a fifth of the cells absent", method, trial(method, "thirty.pheno.tsv", "--env ENV"))[
            :8
        ]
    inputs = "gemma -bfile drops -p drops3.gemma.txt"
    steps = [
        watch.time(f"{inputs} {step}")
        for step in ("-gk 2 -o drops", "-k output/drops.sXX.txt -lmm 1 -n 1 2 3 -o scan")
    ]
    theirs = Timing(sum(step.seconds for step in steps), max(step.megabytes for step in steps))
    yield row("3 environments", "lmm", trial("lmm", "drops3.tsv"), ("GEMMA", theirs))[:8]


def large_tables(watch):
    datasets.write_marker_tables(watch.work, 5000, 1_000_000)
    for name, file in (("SNPs in rows", "by-snp.csv"), ("samples in rows", "by-sample.csv")):
        yield row(
            name,
            "qc",
            watch.time(f"gwastool qc --geno-table {file} --map markers.map.tsv --threads 2 --out out"),
        )[:4]
        (watch.work / file).unlink()


def scaling(watch):
    for name, panel, traits in (
        ("1,000 x 1,000,000", "million", None),
        ("1,000 x 10,000,000", "ten-million", None),
    ):
        for method in TWO_STAGE:
            yield row(name, method, ours(watch, method, panel, traits))[:4]
    for name, traits in (("`sim10k`, 100 traits", "scenario100"), ("`sim10k`, 10,000 traits", "thousands")):
        yield row(name, "mblasso", ours(watch, "mblasso", "sim10k", traits))[:4]


def many_samples(watch):
    for name, panel, with_peer in (
        ("5,000 x 50,000, 300 QTNs", "many-qtns", True),
        ("10,000 x 50,000", "tall", True),
        ("20,000 x 100,000", "taller", True),
        ("100,000 x 50,000", "tallest", False),
    ):
        for method in TWO_STAGE:
            yield row(
                name,
                method,
                ours(watch, method, panel),
                (with_peer and janusx(watch, "-farmcpu", panel)) or None,
            )[:8]
        yield row(name, "lmm", ours(watch, "lmm", panel))[:8]


def commands(watch):
    def timed(workload, label, command, plink=None):
        peer = plink and ("PLINK 2", watch.time(f"plink2 {plink} --threads 2 --out out"))
        return row(workload, label, watch.time(f"gwastool {command}"), peer)[:8]

    two, medium, prune = "--threads 2 --out out", "600 x 100,000", "--indep-pairwise 50 5 0.2"
    yield timed("", "--help", "--help")
    for method in TWO_STAGE:
        with tempfile.TemporaryDirectory() as cache:
            cold = watch.run(
                f"gwastool {method} --bfile atwell --pheno atwell.tsv {two}", NUMBA_CACHE_DIR=cache
            )
        yield row("A, the first run, which compiles", method, cold)[:8]
    for name, file in (("plain", "medium.vcf"), ("gzipped", "medium.vcf.gz")):
        yield timed(f"{medium}, {name}", "qc --vcf", f"qc --vcf {file} {two}", f"--vcf {file} --make-bed")
    yield timed(medium, "qc --hapmap", f"qc --hapmap medium.hmp.txt {two}")
    yield timed("D", "qc --indep-pairwise", f"qc --bfile million {prune} {two}", f"--bfile million {prune}")
    for name, panel in ((medium, "medium"), ("2,000 x 100,000", "outbred")):
        yield timed(
            name,
            "structure",
            f"structure --bfile {panel} {two}",
            f"--bfile {panel} --maf 0.01 --make-rel square --pca 10",
        )
    yield timed(medium, "structure --ancestries 3", f"structure --bfile medium --ancestries 3 {two}")
    yield timed("A", "lmm --loco", f"lmm --loco --bfile atwell --pheno atwell.tsv {two}")
    yield timed("D's genotypes", "simulate", f"simulate {datasets.SIMULATED['million']} --out simulated")
    yield timed("B's traits", "simulate", f"simulate {datasets.SIMULATED['scenario']} --out simulated")
    scenario = "--bfile sim10k --pheno scenario.tsv"
    for shard in (1, 2):
        watch.run(f"gwastool mblasso --screen pearson {scenario} --shard {shard}/2 --out shard.{shard}")
    yield timed("B in two shards", "merge", "merge shard --out merged")
    watch.run("gwastool merge shard --out merged")
    yield timed("B", "evaluate", f"evaluate --truth scenario.truth.tsv --results merged --bfile sim10k {two}")
    for method in ("lmm", *TWO_STAGE):
        yield timed(
            "A",
            f"crossval --method {method}",
            f"crossval --method {method} --bfile atwell --pheno atwell.tsv {two}",
        )
    for name, panel in (("A", "atwell"), ("D", "million")):
        watch.run(f"gwastool mblasso --scan --bfile {panel} --pheno {panel}.tsv --out scanned-{panel}")
        yield timed(f"{name}, with its scan", "report", f"report scanned-{panel} --threads 2")


TABLES = {
    "targets": lambda watch: markdown(HEADER, list(targets(watch))),
    "shapes": lambda watch: markdown(HEADER, list(shapes(watch))),
    "commands": lambda watch: markdown(HEADER[:8], list(commands(watch))),
    "formats": lambda watch: markdown(HEADER[:4], list(formats(watch))),
    "trials": lambda watch: markdown(HEADER[:8], list(trials(watch))),
    "many_samples": lambda watch: markdown(HEADER[:8], list(many_samples(watch))),
    "large_tables": lambda watch: markdown(HEADER[:4], list(large_tables(watch))),
    "scaling": lambda watch: markdown(HEADER[:4], list(scaling(watch))),
    "forest": lambda watch: kernels.forest_table(watch.work),
    "kernels": lambda watch: kernels.kernel_table(watch.work),
}


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=TABLES)
    parser.add_argument(
        "--again", action="store_true", help="time gwastool again, and keep the peers' timings"
    )
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    peers = {name: arguments.peers.absolute() / "bin" / name for name in ("jx", "panicle-gwas")}
    watch = Stopwatch(arguments.work.resolve(), {"gwastool": GWASTOOL, **peers}, arguments.again)
    datasets.make(watch, arguments.data.resolve())
    for name in arguments.only or TABLES:
        publish("performance.md", name, TABLES[name](watch))


if __name__ == "__main__":
    main()
