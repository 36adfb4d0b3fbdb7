"""Times gwastool beside its peers on two cores, and writes the tables of docs/performance.md."""

import compileall
import sys
import tempfile
from pathlib import Path

import gwastool
from benchmarks import contenders, datasets, kernels
from benchmarks.common import GWASTOOL, argument_parser, markdown, publish
from benchmarks.contenders import HEADER, TWO_STAGE, check, gemma, janusx, ours, plink, row
from benchmarks.timing import Stopwatch

# Seconds for a peer's scan. On F its calls are wanted, and on G only that it takes three times as long.
_PATIENCE = {"many-qtns": 360, "taller": 180}


def _farmcpu_on_all_traits(watch):
    """From its times for the first trait and for every tenth."""
    (name, one), (_, eleven) = (janusx(watch, "-farmcpu", "atwell", own) for own in (None, "atwell11"))
    return name, eleven._replace(seconds=one.seconds + (eleven.seconds - one.seconds) * 106 / 10)


def panels(watch):
    panicle = "panicle-gwas -g atwell.vcf -p atwell.tsv --methods FarmCPU --ncpus 2"
    panicle += " --outputs all_marker_pvalues -o panicle"
    for method in TWO_STAGE:
        yield row(
            "A", method, ours(watch, method, "atwell"), ("PANICLE FarmCPU", watch.time(panicle)), 4, 400
        )
    for peer in (janusx(watch, "-farmcpu", "atwell"), gemma(watch, "atwell", "atwell")):
        yield row("A", "mblasso", ours(watch, "mblasso", "atwell"), peer)
    for method, ratio in zip(TWO_STAGE, (25, 18), strict=True):
        yield row(
            "B",
            method,
            ours(watch, method, "sim10k", "scenario"),
            gemma(watch, "sim10k", "scenario", 1000),
            ratio,
        )
    for name, panel, ratio, memory in (("C", "mouse", 3, None), ("D", "million", 15, 1000)):
        for method in TWO_STAGE:
            yield row(
                name, method, ours(watch, method, panel), janusx(watch, "-farmcpu", panel), ratio, memory
            )
    for method in TWO_STAGE:
        yield row("E", method, ours(watch, method, "atwell", "atwell107"), _farmcpu_on_all_traits(watch), 35)
    for name, panel in (("A", "atwell"), ("C", "mouse"), ("D", "million")):
        yield row(name, "lmm", ours(watch, "lmm", panel), janusx(watch, "-fvlmm", panel), 2)
    for name, panel in (("A", "atwell"), ("C", "mouse")):
        yield row(name, "lmm --exact", ours(watch, "lmm --exact", panel), janusx(watch, "-lmm", panel), 2)


def shapes(watch):
    for name, panel, traits, own, theirs, ratio in (
        ("2,000 x 100,000, outbred, 4% missing", "outbred", None, "", "", 3),
        ("600 x 100,000, 40 covariates", "medium", None, " --covar covariates.tsv", " -c covariates.tsv", 2),
        ("600 x 100,000, 20 traits that each lack other samples", "medium", "gaps", "", "", 2),
    ):
        for method in TWO_STAGE:
            peer = janusx(watch, f"-farmcpu{theirs}", panel, traits)
            yield row(name, method, ours(watch, method + own, panel, traits), peer, ratio)
    for option, theirs, file in (("--vcf", "-vcf", "medium.vcf.gz"), ("--hapmap", "-hmp", "medium.hmp.txt")):
        timing = watch.time(f"gwastool mblasso {option} {file} --pheno medium.tsv --threads 2 --out out")
        peer = watch.time(f"jx gwas {theirs} {file} -p medium.tsv -farmcpu -t 2 -o janusx")
        yield row("600 x 100,000", f"mblasso {option}", timing, ("JanusX FarmCPU", peer), 2)
    for name, panel in (("500 x 150,000, an F2", "f2"), ("600 x 100,000, a 0/1 trait", "affected")):
        yield row(name, "mblasso", ours(watch, "mblasso", panel), janusx(watch, "-farmcpu", panel), 2)
    script = "import gwastool; gwastool.mblasso('million.bed', 'million.tsv', threads=2)"
    yield row("D, from Python", "mblasso", watch.time(f'python -c "{script}"'))


def formats(watch):
    """One outbred panel of 600 x 100,000, from the file to the calls."""
    timings = {}
    for name, command, genotypes in (
        ("calls in a .bed", "mblasso", "--bfile calls"),
        ("calls in a .traw", "mblasso", "--geno-table calls.traw"),
        ("calls in a .raw", "mblasso", "--geno-table calls.raw --map calls.bim"),
        ("calls in a .ped", "mblasso", "--file calls"),
        ("calls in a BCF", "mblasso", "--bcf calls.bcf"),
        ("dosages in a .pgen", "mblasso", "--pfile dosages"),
        ("dosages in a VCF", "mblasso", "--vcf dosages.vcf --dosage"),
        ("calls in a .bed", "lmm --model genotypic", "--bfile calls"),
        ("tetraploid calls in a .pgen", "mblasso", "--pfile tetraploid"),
    ):
        traits = "tetraploid" if "tetraploid" in name else "calls"
        timings[name, command] = watch.time(
            f"gwastool {command} {genotypes} --pheno {traits}.tsv --threads 2 --out out"
        )
        yield row(name, command, timings[name, command])[:4]
    dosages, calls = timings["dosages in a .pgen", "mblasso"], timings["calls in a .bed", "mblasso"]
    check("dosages: times the time of calls", dosages.seconds / calls.seconds, most=3)


def trials(watch):
    """`drops`, with the yield of some of its environments, and simulated trials on its genotypes."""

    def trial(method, plots, options="--env Experiment"):
        return watch.time(f"gwastool {method} --bfile drops --pheno {plots} {options} --threads 2 --out out")

    for method in (*TWO_STAGE, "lmm"):
        one, ten = trial(method, "drops1.tsv"), trial(method, "drops10.tsv")
        check(f"ten environments, {method}: times the time of one", ten.seconds / one.seconds, most=3)
        yield row("1 environment", method, one)
        yield row("10 environments", method, ten)
        yield row("30, a fifth of the cells absent", method, trial(method, "thirty.pheno.tsv", "--env ENV"))
    yield row(
        "3 environments",
        "lmm",
        trial("lmm", "drops3.tsv"),
        gemma(watch, "drops", "drops3", 1, "-n 1 2 3"),
        10,
    )


def filtering(watch):
    filters = "--mind 0.1 --geno 0.1 --hwe 1e-6 --maf 0.05"
    for name, label, options, ratio in (
        ("D", "qc", f"--bfile million {filters}", None),
        ("600 x 100,000, gzipped", "qc --vcf", "--vcf medium.vcf.gz", None),
        ("D", "qc --vcf", "--vcf million.vcf", 1 / 1.5),
    ):
        peer = plink(watch, f"{options} --make-bed")
        yield row(name, label, watch.time(f"gwastool qc {options} --threads 2 --out out"), peer, ratio)
    panel, pruning = "ten-million", "--indep-pairwise 50 5 0.2"
    timing = watch.time(f"gwastool qc --bfile {panel} {pruning} --threads 2 --out out")
    for peer, ratio in (
        (plink(watch, f"--bfile {panel} {pruning}"), 1 / 1.5),
        (contenders.plink_with_tables(watch, panel, pruning), None),
    ):
        yield row("1,000 x 10,000,000", "qc --indep-pairwise", timing, peer, ratio)


def large_tables(watch):
    datasets.write_marker_tables(watch.work, 5000, 1_000_000)
    for name, file in (("SNPs in rows", "by-snp.csv"), ("samples in rows", "by-sample.csv")):
        yield row(
            name,
            "qc",
            watch.time(f"gwastool qc --geno-table {file} --map markers.map.tsv --threads 2 --out out"),
        )[:4]
        (watch.work / file).unlink()


def _scanning_peers(watch, panel):
    return [
        janusx(watch, "-fvlmm", panel, limit=_PATIENCE[panel]),
        contenders.jamma(watch, panel, _PATIENCE[panel]),
        contenders.bolt(watch, panel, _PATIENCE[panel]),
    ]


def many_samples(watch):
    for name, panel, ratio, memory in (
        ("F", "many-qtns", 2, None),
        ("10,000 x 50,000", "tall", 2, None),
        ("G", "taller", 2, 3000),
        ("H", "tallest", None, 8000),
    ):
        for method in TWO_STAGE:
            timing = ours(watch, method, panel, out=f"{panel}-{method}")
            yield row(name, method, timing, ratio and janusx(watch, "-farmcpu", panel), ratio, memory)
    for method in TWO_STAGE:
        g, h = (
            ours(watch, method, panel, out=f"{panel}-{method}").seconds for panel in ("taller", "tallest")
        )
        check(f"H, {method}: times G's time a genotype", h / 5 / (g / 2), most=1.5)
    for name, panel in (("F", "many-qtns"), ("G", "taller")):
        for peer in _scanning_peers(watch, panel):
            yield row(name, "lmm", ours(watch, "lmm", panel, out=f"{panel}-lmm"), peer, 3)
    for method in TWO_STAGE:
        yield row("1,000 x 10,000,000", method, ours(watch, method, "ten-million"))


def calls_on_f(watch):
    panel, work = "many-qtns", watch.work
    for method in (*TWO_STAGE, "lmm"):
        timing = ours(watch, method, panel, out=f"{panel}-{method}")
        yield [
            f"`{method}`",
            contenders.cells(timing)[0],
            *contenders.power_and_fdr(work, panel, f"{panel}-{method}"),
        ]
    scans = [
        (f"janusx/{panel}.T1.farmcpu.tsv", ["chrom", "pos", "pwald"]),
        (f"janusx/{panel}.T1.fvlmm.tsv", ["chrom", "pos", "pwald"]),
        (f"jamma/{panel}.assoc.txt", ["chr", "ps", "p_wald"]),
        (f"{panel}.bolt.txt", ["CHR", "BP", "P_BOLT_LMM_INF"]),
    ]
    peers = [janusx(watch, "-farmcpu", panel), *_scanning_peers(watch, panel)]
    for (name, timing), scan in zip(peers, scans, strict=True):
        calls = timing.finished and contenders.bonferroni_calls(work, *scan)
        yield [
            name,
            contenders.cells(timing)[0],
            *(contenders.power_and_fdr(work, panel, calls) if calls else "--"),
        ]


def commands(watch):
    def timed(workload, label, command, by_plink=None):
        return row(workload, label, watch.time(f"gwastool {command}"), by_plink and plink(watch, by_plink))

    two, medium = "--threads 2 --out out", "600 x 100,000"
    yield timed("", "--help", "--help")
    for method in TWO_STAGE:
        with tempfile.TemporaryDirectory() as cache:
            cold = watch.run(
                f"gwastool {method} --bfile atwell --pheno atwell.tsv {two}", NUMBA_CACHE_DIR=cache
            )
        yield row("A, the first run, which compiles", method, cold)
    yield timed(medium, "qc --hapmap", f"qc --hapmap medium.hmp.txt {two}")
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
    for name, panel in (("A", "atwell"), ("D", "million"), ("G", "taller")):
        yield timed(name, "predict", f"predict --bfile {panel} --pheno {panel}.tsv {two}")
    for method in ("bayes", "lmm", *TWO_STAGE):
        yield timed(
            "A",
            f"crossval --method {method}",
            f"crossval --method {method} --bfile atwell --pheno atwell.tsv {two}",
        )
    for name, panel in (("A", "atwell"), ("D", "million")):
        watch.run(f"gwastool mblasso --scan --bfile {panel} --pheno {panel}.tsv --out scanned-{panel}")
        yield timed(f"{name}, with its scan", "report", f"report scanned-{panel} --threads 2")


TABLES = {
    "panels": lambda watch: markdown(HEADER, list(panels(watch))),
    "shapes": lambda watch: markdown(HEADER, list(shapes(watch))),
    "many_samples": lambda watch: markdown(HEADER, list(many_samples(watch))),
    "calls_on_f": lambda watch: markdown(["program", "s", "locus power %", "FDR %"], list(calls_on_f(watch))),
    "formats": lambda watch: markdown(HEADER[:4], list(formats(watch))),
    "trials": lambda watch: markdown(HEADER, list(trials(watch))),
    "filtering": lambda watch: markdown(HEADER, list(filtering(watch))),
    "commands": lambda watch: markdown(HEADER, list(commands(watch))),
    "large_tables": lambda watch: markdown(HEADER[:4], list(large_tables(watch))),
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
    compileall.compile_dir(Path(gwastool.__file__).parent, quiet=1)  # as pip does for the peers
    arguments.work.mkdir(parents=True, exist_ok=True)
    peers = {name: arguments.peers.absolute() / "bin" / name for name in ("jx", "panicle-gwas", "jamma")}
    watch = Stopwatch(
        arguments.work.resolve(), {"gwastool": GWASTOOL, "python": sys.executable, **peers}, arguments.again
    )
    datasets.make(watch, arguments.data.resolve())
    for name in arguments.only or TABLES:
        publish("performance.md", name, TABLES[name](watch))


if __name__ == "__main__":
    main()
