"""The validation's traits and runs. Each is made once and kept in the work folder."""

import functools
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
from bed_reader import open_bed, to_bed

from benchmarks.common import GWASTOOL, read_table, run, write_table
from benchmarks.datasets import write_mouse

_EIGHT_QTNS = "--h2 0.15,0.12,0.1,0.08,0.06,0.05,0.04,0.04 --qtn-maf 0.15 --polygenic 0.16"
_SIX_QTNS = "--qtn {atwell}/sim10k.qtn.tsv"
_HIDDEN = "--h2 0.25,0.2,0.15 --qtn-maf 0.1 --polygenic 0.15 --extract {hidden}"
_CROSS = "--h2 0.3,0.15"
_DENSE_CROSS = "--samples 180 --snps 150000 --chromosomes 3 --spacing 600 --missing-rate 0.01"
_SMALL = "--samples 300 --snps 10000 --spacing 5000 --populations 3 --fst 0.05"
# Options of `simulate`.
_PANELS = {
    "outbred": "--samples 1000 --snps 10000 --spacing 50000",
    "f2": f"{_DENSE_CROSS} --cross f2",
    "inbred": f"{_DENSE_CROSS} --cross inbred",
    "unrelated": "--samples 5000 --snps 15000 --populations 2",
    "sibs": "--samples 5000 --snps 15000 --cross fullsib --families 100 --chromosomes 10",
    "herd": _SMALL,
    "tetraploid": f"{_SMALL} --ploidy 4",
    "sparse_f2": "--samples 200 --snps 2000 --chromosomes 10 --spacing 250000 --cross f2",
}
HETEROZYGOUS_PANELS, MODES = (
    ("sparse_f2", "tetraploid", "herd"),
    ("additive", "dominant", "recessive", "overdominant"),
)
# Panel, replicates, and options of `simulate`.
SIMULATED = {
    "scenario1": ("sim10k", 1000, _SIX_QTNS),
    "scenario2": ("sim10k", 1000, f"{_SIX_QTNS} --polygenic-variance 2"),
    "scenario3": ("sim10k", 1000, f"{_SIX_QTNS} --pairs {{atwell}}/sim10k.pairs.tsv"),
    "atwell-eight": ("atwell", 500, _EIGHT_QTNS),
    "rice-eight": ("rice", 500, _EIGHT_QTNS),
    "polygenic": ("atwell", 500, "--polygenic 0.5"),
    "skewed": ("atwell", 500, "--polygenic 0.2 --noise skewed"),
    "binary": ("atwell", 500, "--polygenic 0.3 --prevalence 0.25"),
    "binary-major": ("atwell", 500, "--h2 0.6 --qtn-maf 0.2 --prevalence 0.4"),
    "rice-polygenic": ("rice", 500, "--polygenic 0.5"),
    "scenario3b": ("sim10k", 1000, "--qtn {work}/effects.tsv --pairs {atwell}/sim10k.pairs.tsv"),
    "rice-binary": ("rice", 500, "--polygenic 0.5 --prevalence 0.2"),
    "sim10k-polygenic": ("sim10k", 500, "--polygenic 0.5"),
    "rice-one": ("rice", 500, "--h2 0.12 --polygenic 0.3"),
    "rice-three": ("rice", 500, "--h2 0.15,0.1,0.07 --polygenic 0.25"),
    "rice-twenty": ("rice", 500, "--n-qtn 20 --h2 0.7 --effects normal"),
    "rice-rare": ("rice", 500, "--h2 0.15,0.12,0.1 --qtn-maf 0.02 --qtn-max-maf 0.08 --polygenic 0.2"),
    "mouse-eight": ("mouse", 500, "--h2 0.06,0.05,0.04,0.03,0.02,0.02,0.01,0.01 --polygenic 0.3"),
    "outbred-many": ("outbred", 500, "--n-qtn 300 --h2 0.8 --effects normal"),
    "atwell-hidden": ("atwell", 500, _HIDDEN),
    "rice-hidden": ("rice", 500, _HIDDEN),
    "f2-dense": ("f2", 500, _CROSS),
    "inbred-dense": ("inbred", 500, _CROSS),
    "inbred-polygenic": ("inbred", 500, "--polygenic 0.1"),
    "gappy_rice-causes": ("gappy_rice", 500, _HIDDEN),
    "gappy_herd-causes": ("gappy_herd", 500, _HIDDEN),
} | {
    f"{panel}-{name}": (panel, 500, options)
    for panel in HETEROZYGOUS_PANELS
    for name, options in {
        **{mode: f"--h2 0.1 --qtn-maf 0.2 --polygenic 0.2 --qtn-mode {mode}" for mode in MODES},
        "eight": _EIGHT_QTNS,
        "mixed": "--h2 0.1,0.1,0.1,0.1 --qtn-maf 0.2 --polygenic 0.2 --qtn-mode " + ",".join(MODES),
        "polygenic": "--polygenic 0.3",
        "binary": "--polygenic 0.3 --prevalence 0.25",
    }.items()
}
_SIX = "--environments 6 --absent 0.2"
_UNEVEN = "--genetic-correlation 0.5 --noise-ratio 4"
_FOUR_QTNS = "--h2 0.05,0.05,0.05,0.05 --qtn-pattern stable,crossing --qtn-maf 0.15 --polygenic 0.2"
TRIALS = {
    f"{panel}-trial-{name}": (panel, count, options)
    for panel in ("drops", "rice")
    for name, (count, options) in {
        "even": (500, f"{_SIX} {_FOUR_QTNS}"),
        "uneven": (500, f"{_SIX} {_FOUR_QTNS} {_UNEVEN}"),
        "null": (500, f"{_SIX} --polygenic 0.4"),
        "unevennull": (500, f"{_SIX} --polygenic 0.4 {_UNEVEN}"),
        "binary": (200, f"{_SIX} --polygenic 0.4 {_UNEVEN} --prevalence 0.2"),
        "skewed": (200, f"{_SIX} --polygenic 0.3 --noise skewed"),
        "thirty": (100, f"--environments 30 --absent 0.2 {_FOUR_QTNS.replace('0.05', '0.03')} {_UNEVEN}"),
    }.items()
}
TRIALS |= {
    f"{panel}-trial-weak": (panel, 500, f"{_SIX} {_FOUR_QTNS.replace('0.05', '0.03')} {_UNEVEN}")
    for panel in ("drops", "rice")
}
SIMULATED |= TRIALS
SIMULATED |= {
    f"{panel}-{name}": (panel, count, options)
    for panel in ("unrelated", "sibs", "soynam")
    for name, (count, options) in {
        "twenty": (12, "--n-qtn 20 --h2 0.3 --effects normal --polygenic 0.3"),
        "none": (50, "--polygenic 0.5"),
        "affected": (50, "--polygenic 0.5 --prevalence 0.05"),
    }.items()
}
_RESHAPED = {
    "rice-skewed": lambda z: (z * 2).exp(),
    "rice-zeros": lambda z: (z * 2 - 1).floor().clip(0, 4),
    "rice-censored": lambda z: z.clip(upper_bound=0.5),
}
_HIDDEN_EVERY = 37
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OPENBLAS", "OMP", "NUMBA")}


class Experiments:
    def __init__(self, data, work, peers, all_traits=False):
        self.all_traits = all_traits
        self.atwell, self.work, self.peers = (
            data.resolve() / "panels/atwell",
            work.resolve(),
            peers.absolute(),
        )
        self.panels = {name: self.atwell / name for name in ("atwell", "sim10k")}
        self.panels["rice"] = data.resolve() / "panels/rice/rice"
        self.panels["soynam"] = data.resolve() / "panels/soynam/soynam"
        self.work.mkdir(parents=True, exist_ok=True)
        write_table(read_table(self.atwell / "sim10k.qtn.tsv").drop("H2"), self.work / "effects.tsv")

    def panel_named(self, name):
        prefix = self.panels.get(name, self.work / name)
        if Path(f"{prefix}.bed").exists() or Path(f"{prefix}.pgen").exists():
            pass
        elif name == "mouse":
            write_mouse(prefix)
        elif name == "drops":
            markers, sites = (self.atwell.parent / f"drops/drops{part}.csv.gz" for part in ("Markers", "Map"))
            run(GWASTOOL, "qc", "--geno-table", markers, "--map", sites, "--out", prefix)
        elif name in _PANELS:
            run(GWASTOOL, "simulate", *_PANELS[name].split(), "--seed", 50, "--out", prefix)
        else:
            self._write_with_gaps(self.panel_named(name.removeprefix("gappy_")), prefix)
        return prefix

    def _write_with_gaps(self, source, target):
        """The SNPs that QTNs are drawn from lose 30% of their calls."""
        with open_bed(f"{source}.bed") as bed:
            copies = bed.read()
            causes = copies[:, ::_HIDDEN_EVERY]
            causes[np.random.default_rng(0).random(causes.shape) < 0.3] = np.nan
            to_bed(f"{target}.bed", copies, bed.properties)

    def panel(self, traits):
        start = traits.partition("-")[0]
        return self.panel_named(
            SIMULATED.get(traits.partition("+")[0], [start if start in self.panels else "atwell"])[0]
        )

    def genotypes(self, traits, complete=False):
        """The options that read them. With `complete`, as they were before any calls were taken out."""
        prefix = self.panel(traits)
        prefix = self.panel_named(prefix.name.removeprefix("gappy_")) if complete else prefix
        return "--bfile" if Path(f"{prefix}.bed").exists() else "--pfile", prefix

    def _hidden_snps(self, traits):
        """The SNPs that QTNs are drawn from, and that the analysis then goes without."""
        path = self.work / f"{traits}.snps"
        with open_bed(f"{self.panel(traits)}.bed") as bed:
            path.write_text("\n".join(bed.sid[::_HIDDEN_EVERY]))
        return path

    def _with_group_means(self, name):
        """The groups' means vary as much as all the rest."""
        random, panel = np.random.default_rng(0), self.panel(name)
        if name == "rice-groups":
            run(GWASTOOL, "structure", "--bfile", panel, "--ancestries", 5, "--out", self.work / name)
            groups = read_table(self.work / f"{name}.ancestry.tsv")[:, 2:].to_numpy().argmax(axis=1)
            plain = read_table(self.traits("rice-polygenic"))
            samples, values = plain[:, :2], plain[:, 2:].to_numpy()
        else:
            with open_bed(f"{panel}.bed") as bed:
                samples = pl.DataFrame({"FID": bed.fid, "IID": bed.iid})
            groups = np.unique([line[:7] for line in samples["IID"]], return_inverse=True)[1]
            values = random.normal(size=(len(samples), 500))
        values = values / values.std(axis=0) + random.normal(size=(groups.max() + 1, 500))[groups]
        return samples.hstack(pl.DataFrame(values, [f"T{index + 1}" for index in range(500)]))

    def _varied(self, name):
        """36 traits for each number of QTNs from 2 to 15. They explain 30% to 69%, and polygenes 20%."""
        traits, truths = [], []
        for count in range(2, 16):
            out, causes = self.work / f"{name}{count}", ("--n-qtn", count, "--h2", 0.24 + 0.03 * count)
            drawn = "--effects", "normal", "--polygenic", 0.2, "--replicates", 36, "--seed", 200 + count
            run(GWASTOOL, "simulate", "--bfile", self.panel(name), *causes, *drawn, "--out", out)
            table = read_table(f"{out}.pheno.tsv")
            traits.append(table[:, 2:].select(pl.all().name.suffix(f"of{count}")))
            truths.append(read_table(f"{out}.truth.tsv").with_columns(pl.col("TRAIT") + f"of{count}"))
        write_table(pl.concat(truths), self.work / f"{name}.truth.tsv")
        return pl.concat([table[:, :2], *traits], how="horizontal")

    def chosen_traits(self, label, names, shuffles):
        """Name a set of the real traits, or of that many shuffles of each."""
        traits = (
            self.shuffled(names, shuffles) if shuffles else self.real_traits().select("FID", "IID", *names)
        )
        write_table(traits, self.work / f"{label}.pheno.tsv")
        return label

    def _covariate(self):
        samples = self.real_traits().select("FID", "IID")
        values = np.random.default_rng(0).lognormal(size=len(samples))
        return write_table(samples.with_columns(SKEWED=values / values.std()), self.work / "covariate.tsv")

    def real_traits(self):
        return read_table(self.atwell / "atwell.pheno.tsv")

    def shuffled(self, names, times):
        """Each trait's values, permuted among the lines that have one."""
        real, random, columns = self.real_traits(), np.random.default_rng(0), {}
        for name in names:
            for copy in range(times):
                values = real[name].cast(float).to_numpy(writable=True)
                values[~np.isnan(values)] = random.permutation(values[~np.isnan(values)])
                columns[f"{name}.{copy}"] = pl.Series(values).fill_nan(None)
        return real.select("FID", "IID", **columns)

    def _mendelian(self):
        """A major gene in 90 lines, 5% of them exceptions: like the real resistance traits."""
        random, samples = np.random.default_rng(1), self.real_traits().select("FID", "IID")
        scored = random.permutation(len(samples)) < 90
        with open_bed(f"{self.panels['atwell']}.bed") as bed:
            carriers = bed.read(dtype="int8").T > 0
            snps = random.choice(np.flatnonzero(np.abs(carriers[:, scored].mean(axis=1) - 0.5) < 0.25), 500)
            truth = {"CHR": bed.chromosome[snps], "BP": bed.bp_position[snps], "SNP": bed.sid[snps]}
        values = np.where(scored, carriers[snps] ^ (random.random((len(snps), len(samples))) < 0.05), np.nan)
        names = [f"T{index + 1}" for index in range(len(snps))]
        write_table(pl.DataFrame({"TRAIT": names, **truth}), self.work / "mendelian.truth.tsv")
        return samples.hstack(pl.DataFrame(dict(zip(names, values, strict=True))).fill_nan(None))

    def traits(self, name, count=None):
        """The file of a set of traits, or of its first `count`."""
        path = self.work / f"{name}.pheno.tsv"
        if path.exists():
            pass
        elif name in SIMULATED:
            _, replicates, options = SIMULATED[name]
            hidden = self._hidden_snps(name) if "{hidden}" in options else None
            causes = [
                word.format(atwell=self.atwell, work=self.work, hidden=hidden) for word in options.split()
            ]
            drawn = "--replicates", replicates, "--seed", list(SIMULATED).index(name) + 101
            run(
                GWASTOOL,
                "simulate",
                *self.genotypes(name, complete=True),
                *causes,
                *drawn,
                "--out",
                self.work / name,
            )
        elif name == "shuffled":
            write_table(self.shuffled(self.real_traits().columns[2:], 5), path)
        elif name in _RESHAPED:
            values = pl.exclude("FID", "IID")
            scores = (values - values.mean()) / values.std()
            write_table(read_table(self.traits("rice-polygenic")).with_columns(_RESHAPED[name](scores)), path)
        elif name in ("rice-groups", "soynam-families"):
            write_table(self._with_group_means(name), path)
        elif name == "soynam-quarter":
            write_table(read_table(self.traits("soynam-families"))[::4], path)
        elif name.endswith("-varied"):
            write_table(self._varied(name), path)
        elif name == "mendelian":
            write_table(self._mendelian(), path)
        else:  # the covariate explains 90% of the variance
            plain, values = read_table(self.traits(name.removesuffix("+covariate"))), pl.exclude("FID", "IID")
            write_table(
                plain.with_columns(values + 3 * values.std() * read_table(self._covariate())["SKEWED"]), path
            )
        if count is None:
            return path
        return write_table(
            read_table(path)[:, : 2 + (name in TRIALS) + count], self.work / f"{name}.first{count}.tsv"
        )

    def means_of(self, trial):
        """Name a trial's adjusted means as a set of traits."""
        name, means = f"{trial}+means", read_table(f"{self.analyse(trial, 'mblasso')}.means.tsv")
        write_table(means.select(pl.exclude("^.*@.*$")), self.work / f"{name}.pheno.tsv")
        return name

    def truth(self, traits, count=None):
        name = traits.partition("+")[0]
        self.traits(name)
        path = self.work / f"{name}.truth.tsv"
        if count is None:
            return path
        for table in ("gxe", "truth")[name not in TRIALS :]:
            rows = read_table(self.work / f"{name}.{table}.tsv").filter(
                pl.col("TRAIT").str.slice(1).cast(int) <= count
            )
            path = write_table(rows, self.work / f"{name}.first{count}.{table}.tsv")
        return path

    def analyse(self, traits, command, count=None, keep_scan=False):
        """The prefix of a finished run of a gwastool command, such as "mblasso --screen pearson"."""
        words = [word.format(atwell=self.atwell, work=self.work) for word in command.split()]
        label = "-".join(Path(word).name.lstrip("-") for word in words)
        out = self.work / "runs" / f"{traits}{count or ''}-{label}"
        out.parent.mkdir(exist_ok=True)
        if not list(out.parent.glob(f"{out.name}.*.json")):
            print(f"Running {out.name}", flush=True)
            inputs = [*self.genotypes(traits), "--pheno", self.traits(traits, count)]
            inputs += ["--env", "ENV"] * (traits in TRIALS)
            if traits.endswith("+covariate"):
                inputs += ["--covar", self._covariate()]
            run(GWASTOOL, *words, *inputs, "--out", out)
            if not keep_scan:
                Path(f"{out}.scan.tsv").unlink(missing_ok=True)
        return out

    @functools.cache  # noqa: B019
    def scores(self, traits, results, *options, count=None):
        """(value, standard error, traits) by QTN and metric."""
        inputs = (
            "--truth",
            self.truth(traits, count),
            *self.genotypes(traits, complete=True),
            "--results",
            results,
        )
        table = read_table(run(GWASTOOL, "evaluate", *inputs, *options, "--out", "-").encode())
        return {
            (qtn, metric): rest for qtn, metric, *rest in table["QTN", "METRIC", "VALUE", "SE", "N"].rows()
        }

    def gemma(self, traits, count):
        """GEMMA's Wald test at Bonferroni's threshold, as a table of calls."""
        folder = self.work / "peers" / f"{traits}-gemma"
        folder.mkdir(parents=True, exist_ok=True)
        values = read_table(self.traits(traits)).drop("FID", "IID")[:, :count]
        values.write_csv(folder / "traits.txt", separator=" ", include_header=False)
        command = "gemma", "-bfile", self.panel(traits), "-p", "traits.txt", "-miss", 1, "-outdir", "."
        alone = {"cwd": folder, "env": os.environ | _ONE_THREAD}
        if not (folder / "kinship.sXX.txt").exists():
            run(*command, "-gk", 2, "-o", "kinship", **alone)

        def calls(name):
            path, scan = folder / f"{name}.tsv", folder / f"{name}.assoc.txt"
            if not path.exists():
                run(
                    *command,
                    "-n",
                    values.columns.index(name) + 1,
                    "-k",
                    "kinship.sXX.txt",
                    "-lmm",
                    1,
                    "-o",
                    name,
                    **alone,
                )
                passed = pl.read_csv(scan, separator="\t", null_values=["nan", "-nan"]).filter(
                    pl.col("p_wald") < 0.05 / pl.len()
                )
                write_table(
                    passed.select("chr", "ps").select(pl.lit(name).alias("TRAIT"), CHR="chr", BP="ps"), path
                )
                scan.unlink()
            return read_table(path).cast({"BP": pl.Int64})

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return write_table(pl.concat(pool.map(calls, values.columns)), folder / f"first{count}.calls.tsv")

    def panicle(self, traits, count):
        """Tables of FarmCPU's and BLINK's calls."""
        out, panel = self.work / "peers" / f"{traits}{count}", self.panel(traits)
        out.parent.mkdir(exist_ok=True)
        tables = {method: Path(f"{out}.{method}.tsv") for method in ("FarmCPU", "BLINK")}
        if not tables["BLINK"].exists():
            with open_bed(f"{panel}.bed") as bed:
                np.save(f"{out}.npy", np.maximum(bed.read(dtype="int8"), -9))  # -9 is its missing call
            script = Path(__file__).with_name("panicle_calls.py")
            inputs = f"{out}.npy", f"{panel}.bim", self.traits(traits, count)
            run(self.peers / "bin/python", script, *inputs, out, env=os.environ | _ONE_THREAD)
        return tables

    def susie(self, traits, count):
        """A table of susieR's calls."""
        out, panel = self.work / "peers" / f"{traits}{count}.susie", self.panel(traits)
        out.parent.mkdir(exist_ok=True)
        if not Path(f"{out}.tsv").exists():
            with open_bed(f"{panel}.bed") as bed:
                bed.read(dtype="int8").T.tofile(out)
            inputs = out, f"{panel}.bim", self.traits(traits, count), f"{out}.tsv"
            run("Rscript", Path(__file__).with_name("susie_calls.R"), *inputs, env=os.environ | _ONE_THREAD)
        return Path(f"{out}.tsv")
