import gzip
import subprocess
import sys
from fractions import Fraction
from math import comb
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from conftest import COMMAND, gwastool, table
from numpy.testing import assert_allclose, assert_array_equal
from panels import Panel, lines_of, needs_plink2, plink2

from gwastool.core.genotypes.equilibrium import hardy_weinberg
from gwastool.core.genotypes.interface import Pruning
from gwastool.errors import InputError
from gwastool.io.genotypes.formats import read_genotypes
from gwastool.io.selection import select
from gwastool.io.tables.reader import TableReader
from gwastool.methods.filters import filtered_panel
from gwastool.settings.inputs import Filters, GenotypeSource, TableOptions

GEMMA_EXAMPLES = Path("/usr/share/doc/gemma/example")


def loaded(panel, tmp_path):
    return read_genotypes(GenotypeSource.from_options({"bfile": panel.write_plink(tmp_path / "panel")}))


@pytest.fixture(scope="module")
def rice(validation_data):
    return validation_data / "panels/rice/rice"


@pytest.fixture(scope="module")
def mouse(tmp_path_factory):
    if not (GEMMA_EXAMPLES / "mouse_hs1940.bed.gz").exists():
        pytest.skip("GEMMA's example data (Debian's gemma-doc) is not installed")
    prefix = tmp_path_factory.mktemp("mouse") / "mouse"
    for extension in ("bed", "bim", "fam"):
        data = gzip.decompress((GEMMA_EXAMPLES / f"mouse_hs1940.{extension}.gz").read_bytes())
        prefix.with_suffix(f".{extension}").write_bytes(data)
    return prefix


@pytest.fixture(scope="module")
def gappy(tmp_path_factory):
    """Has SNPs with no call and with no variation, and many values exactly at a threshold."""
    panel = Panel.random(50, 600, missing=0.08)
    panel.copies[3], panel.copies[4], panel.copies[5] = np.nan, 0, 1
    return panel.write_plink(tmp_path_factory.mktemp("gappy") / "gappy")


def columns(path, *wanted):
    return [[line.split()[column] for column in wanted] for line in Path(path).read_text().splitlines()]


@needs_plink2
@pytest.mark.parametrize(
    ("data", "filters"),
    [
        ("gappy", "--mind 0.09 --geno 0.1 --hwe 0.05"),
        ("gappy", "--maf 0.25"),
        ("rice", ""),
        ("rice", "--mind 0.05 --geno 0.02 --maf 0.05"),
        ("rice", "--chr 2-4,9 --keep samples --exclude snps --mind 0.1 --hwe 1e-30 --min-mac 20"),
        ("mouse", "--hwe 1e-3 --maf 0.1"),
        ("mouse", "--remove samples --extract snps --geno 0 --hwe 0.05 --maf 0.01"),
    ],
)
def test_same_fileset_as_plink2(request, tmp_path, monkeypatch, data, filters):
    prefix = request.getfixturevalue(data)
    monkeypatch.chdir(tmp_path)
    Path("samples").write_text(lines_of(columns(f"{prefix}.fam", 0, 1)[::-3], " "))
    Path("snps").write_text(lines_of(columns(f"{prefix}.bim", 1)[::2]))
    gwastool("qc", "--bfile", prefix, *filters.split(), "--out", "ours")
    theirs = filters.replace("--min-mac", "--mac").split()
    plink2("--bfile", prefix, "--nonfounders", *theirs, "--make-bed", "--out", "theirs")
    assert columns("ours.fam", 0, 1, 2, 3, 4) == columns("theirs.fam", 0, 1, 2, 3, 4)
    assert columns("ours.bim", 0, 1, 3, 4, 5) == columns("theirs.bim", 0, 1, 3, 4, 5)
    assert Path("ours.bed").read_bytes() == Path("theirs.bed").read_bytes()

    plink2("--bfile", "ours", "--nonfounders", "--freq", "--hardy", "--missing", "--out", "check")
    variants = table("ours.variants.tsv")
    assert len(variants) == len(columns(f"{prefix}.bim", 0))
    kept = variants.filter(pl.col("REMOVED_BY").is_null())
    called = kept["MISSING"].to_numpy() < 1
    for column, extension, name in [
        ("A1_FREQ", "afreq", "ALT_FREQS"),
        ("MISSING", "vmiss", "F_MISS"),
        ("HET", "hardy", "O(HET_A1)"),
        ("HWE_P", "hardy", "P"),
    ]:
        expected = np.array(table(f"check.{extension}")[name].to_list(), float)
        assert_allclose(kept[column].to_numpy()[called], expected[called], rtol=2e-5, atol=1e-250)


@needs_plink2
@pytest.mark.parametrize("window", ["50 7 0.2", "200kb 1 0.5"])
def test_same_pruning_as_plink2(rice, tmp_path, window):
    options = ["--bfile", rice, "--indep-pairwise", *window.split()]
    gwastool("qc", *options, "--out", tmp_path / "ours")
    # Later releases changed the order in which pairs are compared.
    usage = subprocess.run(["plink2", "--help", "indep-order"], capture_output=True, text=True).stdout
    order = ["--indep-order", 1] if "--indep-order" in usage else []
    plink2(*options, *order, "--nonfounders", "--out", tmp_path / "theirs")
    assert columns(tmp_path / "ours.bim", 1) == columns(tmp_path / "theirs.prune.in", 0)


def test_pruning_follows_positions_and_leaves_no_correlated_pair(tmp_path):
    panel, rng = Panel.random(70, 120), np.random.default_rng(1)
    for snp in range(1, 120):
        panel.copies[snp] = np.where(rng.random(70) < 0.8, panel.copies[snp - 1], panel.copies[snp])
    whole = loaded(panel, tmp_path).store.panel(np.arange(120), np.arange(70))
    chromosomes, positions, shuffle = np.arange(120) // 60, np.arange(1, 121) * 1000, rng.permutation(120)
    kept = whole.prune(chromosomes, positions, Pruning(9, True, 1, 0.3))
    assert_array_equal(whole.prune(chromosomes, positions, Pruning(10, False, 1, 0.3)), kept)
    shuffled = whole.take(shuffle).prune(chromosomes[shuffle], positions[shuffle], Pruning(10, False, 1, 0.3))
    assert_array_equal(shuffled, kept[shuffle])

    def conflict(first, second):
        pair = panel.copies[[first, second]]
        near = 0 < abs(first - second) < 10 and chromosomes[first] == chromosomes[second]
        return near and np.corrcoef(pair[:, np.isfinite(pair).all(axis=0)])[0, 1] ** 2 > 0.3

    assert not any(
        conflict(first, second) for first in np.flatnonzero(kept) for second in np.flatnonzero(kept)
    )
    assert all(any(conflict(snp, other) for other in range(120)) for snp in np.flatnonzero(~kept))


def test_hardy_weinberg_against_exact_fractions():
    def exact(first, het, second):
        n, copies = first + het + second, 2 * first + het
        ways = {
            hets: comb(n, hets) * comb(n - hets, (copies - hets) // 2) * 2**hets
            for hets in range(copies % 2, min(copies, 2 * n - copies) + 1, 2)
        }
        return float(Fraction(sum(way for way in ways.values() if way <= ways[het]), sum(ways.values())))

    cases = [*np.ndindex(7, 7, 7), *np.random.default_rng(1).integers(0, 300, (60, 3)).tolist()]
    counts = np.array([[first, het, second] for first, het, second in cases])
    assert_allclose(hardy_weinberg(counts), [exact(*case) for case in cases], rtol=1e-9)


@pytest.mark.parametrize("seed", range(6))
def test_subset_of_samples(tmp_path, seed):
    panel, rng = Panel.random(37 + seed), np.random.default_rng(seed)
    samples = np.flatnonzero(rng.random(37 + seed) < 0.85) if seed else np.arange(18)
    rows = np.arange(1, 40, 2)
    expected = Panel(panel.copies[rows][:, samples], panel.sites[:20], panel.ids[: len(samples)])
    expected.write_plink(tmp_path / "expected")
    found = loaded(panel, tmp_path).store.coded(rows, samples).rows
    assert found.tobytes() == (tmp_path / "expected.bed").read_bytes()[3:]


def test_filtered_panel_counts_each_exclusion(tmp_path):
    panel = Panel.random(12, 8)
    nan = np.nan
    panel.copies[:] = [
        [0] * 8 + [1, 1, 2, 2],  # exactly at --maf among the first ten
        [0] * 9 + [1, 2, 2],
        [2] * 10 + [0, 0],
        [nan] * 10 + [0, 2],
        [1] * 12,
        [1] * 6 + [0, 2] * 3,
        [nan] * 3 + [0, 2, 0] * 3,
        [nan] * 2 + [0, 2] * 5,  # exactly at --geno
    ]
    arguments = loaded(panel, tmp_path).store, np.arange(8), np.arange(10)
    found, removed = filtered_panel(*arguments, Filters(geno=0.2, maf=0.1, max_het=0.5))
    assert (found.rows.tolist(), removed) == ([0, 7], {"geno": 2, "maf": 2, "max-het": 2})
    found, removed = filtered_panel(*arguments, Filters())
    assert (found.rows.tolist(), removed) == ([0, 1, 5, 6, 7], {"no-variation": 3})


def test_choosing_chromosomes_and_snps(tmp_path):
    panel, names = Panel.random(m=8), ["Chr01", "1A", "2", "10", "2B", "X", "un-placed", "3"]
    panel.sites = [(name, *site[1:]) for name, site in zip(names, panel.sites, strict=True)]
    genotypes = loaded(panel, tmp_path)
    reader = TableReader(genotypes.samples, TableOptions())
    for wanted, rows in [("1-3,chrx", [0, 2, 5, 7]), ("1A-2B", [1, 2, 4]), ("un-placed,10", [3, 6])]:
        assert select(genotypes, Filters(chr=tuple(wanted.split(","))), reader).snps.tolist() == rows
    with pytest.raises(InputError, match="--chr 4: the genotypes have no such chromosome"):
        select(genotypes, Filters(chr=("4",)), reader)
    (path := tmp_path / "snps").write_text('SNP,note\r\n"snp1",a\r\nsnp4 snp6\r\n', "utf-16")
    assert select(genotypes, Filters(extract=(str(path),)), reader).snps.tolist() == [1, 4, 6]
    with pytest.raises(InputError, match="No SNP is left: removed 5 by --extract, 3 by --exclude"):
        select(genotypes, Filters(extract=(str(path),), exclude=(str(path),)), reader)


def test_tables_account_for_everything(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    panel = Panel.random(30, 700)
    panel.copies[:300, 2] = np.nan
    panel.copies[:, 20] = panel.copies[:, 7]
    panel.copies[9], panel.copies[10] = 0, 1
    panel.sites[0] = ("1", "unplaced", -9, "A", "C")
    panel.write_plink("in")
    trait = np.random.default_rng(1).normal(size=30)
    Path("traits").write_text(lines_of([["id", "y"], *list(zip(panel.ids, trait, strict=True))[:-1]]))
    Path("drop").write_text("s05\n")
    options = "--mind 0.2 --remove drop --max-het 0.9 --pheno traits --plot"
    done = gwastool("qc", "--bfile", "in", *options.split(), "--out", "out")
    assert "s20 = s07" in done.stderr
    assert Path("out.report.html").exists()

    def filled(frame, key, column):
        return dict(frame.select(key, column).drop_nulls().rows())

    samples, variants, stay = table("out.samples.tsv"), table("out.variants.tsv"), np.r_[0:2, 3:5, 6:30]
    assert filled(samples, "IID", "REMOVED_BY") == {"s02": "mind", "s05": "remove"}
    assert filled(samples, "IID", "DUPLICATE_OF") == {"s20": "s07"}
    assert filled(variants, "SNP", "REMOVED_BY") == {"unplaced": "negative-position", "snp10": "max-het"}
    placed = panel.copies[1:]
    assert_allclose(samples["MISSING"], np.isnan(placed).mean(axis=0), rtol=1e-6)
    assert_allclose(samples["HET"], (placed == 1).sum(axis=0) / np.isfinite(placed).sum(axis=0), rtol=1e-6)
    frequency = np.nanmean(panel.copies[:, stay], axis=1) / 2
    assert_allclose(variants["MAF"], np.minimum(frequency, 1 - frequency), rtol=1e-6)
    assert_array_equal(Panel.read("out").copies, np.delete(panel.copies, [0, 10], axis=0)[:, stay])
    summary, values = table("out.phenotypes.tsv").row(0, named=True), trait[stay[:-1]]
    assert (summary["N"], summary["N_MISSING"], summary["N_REMOVED"]) == (27, 1, 2)
    assert_allclose([summary["MEAN"], summary["SD"]], [values.mean(), values.std(ddof=1)], rtol=1e-6)


def test_input_is_never_overwritten(tmp_path):
    prefix = Panel.random().write_plink(tmp_path / "panel")
    assert "would overwrite" in gwastool("qc", "--bfile", prefix, "--out", prefix, status=1).stderr


def test_bed_vcf_and_hapmap_give_the_same_calls(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    panel = Panel.random(120, 400)
    panel.write_plink("bfile")
    Path("vcf").write_bytes(gzip.compress(lines_of(panel.vcf_rows()).encode()))
    Path("hapmap").write_text(lines_of(panel.hapmap_rows(1)))
    trait = 2 * np.nan_to_num(panel.copies[77], nan=1) + np.random.default_rng(1).normal(size=120)
    Path("traits").write_text(lines_of(zip(panel.ids, trait, strict=True)))
    bed, vcf, hapmap = (
        gwastool("mblasso", f"--{kind}", kind, "--pheno", "traits", "--out", "-").stdout
        for kind in ("bfile", "vcf", "hapmap")
    )
    assert "snp77" in bed
    assert bed == vcf == hapmap


def test_pandas_plink_opens_the_fileset(tmp_path):
    pandas_plink = pytest.importorskip("pandas_plink")
    panel = Panel.random()
    (tmp_path / "in.vcf").write_text(lines_of(panel.vcf_rows()))
    gwastool("qc", "--vcf", tmp_path / "in.vcf", "--out", tmp_path / "out")
    calls = pandas_plink.read_plink1_bin(tmp_path / "out.bed", ref="a0", verbose=False)
    assert_array_equal(calls.T, panel.copies)
    assert (calls.iid.values.tolist(), calls.snp.values.tolist()) == (
        panel.ids,
        [site[1] for site in panel.sites],
    )


@pytest.mark.skipif(sys.platform != "linux", reason="peak memory is counted as on Linux")
def test_memory_does_not_follow_the_length_of_a_vcf(tmp_path):
    rows = Panel.random(2000, 500).vcf_rows()
    header, body = (gzip.compress(lines_of(part).encode(), 1) for part in (rows[:3], rows[3:]))
    # A child inherits its parent's peak, so a small process starts the command.
    measure = (
        "import os, subprocess, sys; print(os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)[2].ru_maxrss)"
    )

    def peak_megabytes(repeats):
        (tmp_path / "in.vcf.gz").write_bytes(header + body * repeats)
        command = [COMMAND, "qc", "--vcf", "in.vcf.gz", "--threads", "2", "--quiet", "--out", "out"]
        peak = int(subprocess.check_output([sys.executable, "-c", measure, *command], cwd=tmp_path))
        assert (tmp_path / "out.bed").stat().st_size == 3 + repeats * 500 * 500
        return peak / 1024

    peak_megabytes(1)  # compiles, if need be
    # 320 MB more text, which packs into 20 MB.
    assert peak_megabytes(100) - peak_megabytes(20) < 80
