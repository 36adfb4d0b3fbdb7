"""The speed benchmark's input files, made once in the work folder."""

import gzip
from pathlib import Path

import numpy as np
import polars as pl
from bed_reader import open_bed

from benchmarks.common import read_table, with_letter_alleles, write_table

GEMMA_EXAMPLE = Path("/usr/share/doc/gemma/example")
_USUAL = "--populations 3 --n-qtn 20 --h2 0.5 --polygenic 0.2"
SIMULATED = {
    "million": f"--samples 1000 --snps 1000000 {_USUAL}",
    "ten-million": f"--samples 1000 --snps 10000000 --spacing 100 {_USUAL}",
    **{
        name: f"--samples {samples} --snps {snps} --populations 3 --n-qtn 50 --h2 0.3 --polygenic 0.3"
        for name, samples, snps in (
            ("tall", 10_000, 50_000),
            ("taller", 20_000, 100_000),
            ("tallest", 100_000, 50_000),
        )
    },
    "outbred": f"--samples 2000 --snps 100000 --missing-rate 0.04 --chromosomes 20 {_USUAL}",
    "many-qtns": "--samples 5000 --snps 50000 --populations 2 --n-qtn 300 --h2 0.8",
    "medium": f"--samples 600 --snps 100000 --inbreeding 0.9 --missing-rate 0.01 {_USUAL} --replicates 20",
    "f2": "--samples 500 --snps 150000 --chromosomes 3 --spacing 600 --cross f2 --h2 0.2,0.1",
    "affected": f"--samples 600 --snps 100000 {_USUAL} --prevalence 0.25",
    "calls": f"--samples 600 --snps 100000 {_USUAL}",
    "dosages": f"--samples 600 --snps 100000 --dosage-r2 0.9 {_USUAL}",
    "tetraploid": f"--samples 600 --snps 100000 --ploidy 4 {_USUAL}",
    "scenario": "--bfile sim10k --qtn sim10k.qtn.tsv --replicates 1000",
}


def _hapmap(work, name):
    with open_bed(work / f"{name}.bed") as bed, (work / f"{name}.hmp.txt").open("w") as file:
        fixed = "rs# alleles chrom pos strand assembly# center protLSID assayLSID panelLSID QCcode"
        print(*fixed.split(), *bed.iid, sep="\t", file=file)
        snps = zip(bed.sid, bed.allele_1, bed.allele_2, bed.chromosome, bed.bp_position, strict=True)
        for (snp, one, other, chromosome, position), copies in zip(
            snps, bed.read(dtype="int8").T, strict=True
        ):
            calls = np.array([other * 2, other + one, one * 2, "NN"])[np.maximum(copies, -1)]
            print(
                snp,
                f"{other}/{one}",
                chromosome,
                position,
                "+",
                *["NA"] * 6,
                "\t".join(calls),
                sep="\t",
                file=file,
            )


def write_marker_tables(work, samples, snps):
    """Random calls, with samples in rows and in columns. Rows repeat, which the reader cannot tell."""
    random = np.random.default_rng(0)
    ids, names = [f"s{at}" for at in range(samples)], [f"m{at}" for at in range(snps)]
    sites = pl.DataFrame(
        {"SNP": names, "CHR": np.arange(snps) * 10 // snps + 1, "BP": np.arange(snps) * 100 + 1}
    )
    write_table(sites, work / "markers.map.tsv")
    for name, rows, columns in (("by-sample", ids, names), ("by-snp", names, ids)):
        lines = ["".join(random.choice([",0", ",1", ",2"], len(columns)).tolist()) + "\n" for _ in range(7)]
        with (work / f"{name}.csv").open("w") as file:
            print("", *columns, sep=",", file=file)
            file.writelines(row + lines[at % 7] for at, row in enumerate(rows))


def write_mouse(prefix):
    for suffix in ("bed", "bim", "fam"):
        packed = GEMMA_EXAMPLE / f"mouse_hs1940.{suffix}.gz"
        Path(f"{prefix}.{suffix}").write_bytes(gzip.decompress(packed.read_bytes()))


def write_drops(watch, folder):
    watch.run(
        f"gwastool qc --geno-table {folder}/dropsMarkers.csv.gz --map {folder}/dropsMap.csv.gz --out digits"
    )
    with_letter_alleles(watch.work / "digits", watch.work / "drops")
    plots = pl.read_csv(
        folder / "dropsPheno.csv", columns=["Variety_ID", "Experiment", "grain.yield"], infer_schema=False
    )
    for count in (1, 3, 10):
        own = plots.filter(pl.col("Experiment").rank("dense") <= count).select(
            "Variety_ID", "Experiment", "grain.yield"
        )
        write_table(own, watch.work / f"drops{count}.tsv")
    lines = pl.read_csv(watch.work / "drops.fam", separator="\t", has_header=False, infer_schema=False)[:, 1]
    wide = plots.pivot("Experiment", index="Variety_ID", sort_columns=True)
    wide = lines.to_frame("Variety_ID").join(wide, on="Variety_ID", maintain_order="left")
    wide[:, 1:4].write_csv(watch.work / "drops3.gemma.txt", separator=" ", include_header=False)
    watch.run(
        "gwastool simulate --bfile drops --environments 30 --absent 0.2 "
        "--n-qtn 4 --h2 0.2 --polygenic 0.2 --out thirty"
    )


def make(watch, data):
    """Trait tables are IID and the traits, which every program reads."""
    work, atwell, random = watch.work, data / "panels/atwell", np.random.default_rng(0)
    if (work / "made").exists():
        return
    for name in ("atwell", "sim10k"):
        with_letter_alleles(atwell / name, work / name)
    (work / "sim10k.qtn.tsv").write_bytes((atwell / "sim10k.qtn.tsv").read_bytes())
    real = read_table(atwell / "atwell.pheno.tsv").drop("FID")
    write_table(real, work / "atwell107.tsv")
    write_table(real[:, :2], work / "atwell.tsv")
    write_table(real.select("IID", *real.columns[1::10]), work / "atwell11.tsv")
    write_mouse(work / "mouse")
    mice = [line.split() for line in (work / "mouse.fam").read_text().splitlines()]
    (work / "mouse.tsv").write_text("IID\ty\n" + "".join(f"{row[1]}\t{row[5]}\n" for row in mice))
    for name, options in SIMULATED.items():
        watch.run(f"gwastool simulate {options} --seed 77 --out {name}")
        write_table(read_table(work / f"{name}.pheno.tsv").drop("FID"), work / f"{name}.tsv")
    scenario, medium = read_table(work / "scenario.tsv"), read_table(work / "medium.tsv")
    for name, traits in (("atwell", real), ("scenario", scenario)):
        traits[:, 1:2].write_csv(work / f"{name}.gemma.txt", include_header=False, null_value="NA")
    gaps = [pl.when(pl.Series(random.random(len(medium)) > 0.1)).then(name) for name in medium.columns[1:]]
    write_table(medium.with_columns(gaps), work / "gaps.tsv")
    write_table(medium[:, :2], work / "medium.tsv")
    covariates = {f"C{number}": random.normal(size=len(medium)) for number in range(40)}
    write_table(medium.select("IID", **covariates), work / "covariates.tsv")
    for name, form in (("atwell", "vcf"), ("million", "vcf"), ("medium", "vcf bgz")):
        watch.run(f"plink2 --bfile {name} --export {form} id-paste=iid --out {name}")
    for form in ("A", "A-transpose", "ped", "bcf id-paste=iid"):
        watch.run(f"plink2 --bfile calls --export {form} --out calls")
    watch.run("plink2 --pfile dosages --export vcf vcf-dosage=DS-force id-paste=iid --out dosages")
    _hapmap(work, "medium")
    write_drops(watch, data / "panels/drops")
    (work / "made").touch()
