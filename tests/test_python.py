"""The Python calls give the commands' tables, from every kind of input."""

import io
import logging
import os
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from bed_reader import open_bed
from conftest import DEMO, ROOT, table
from conftest import gwastool as command
from panels import Panel, lines_of
from threadpoolctl import threadpool_info

import gwastool
from gwastool.core import parallel
from gwastool.io.results import write_table

PHENO, COVAR, GENES = (f"{DEMO}.{suffix}" for suffix in ("pheno.tsv", "admixture.tsv", "genes.gff3"))


def written(result):
    """As the command would write it."""
    tables = {name: io.BytesIO() for name, frame in vars(result).items() if frame is not None}
    for name, text in tables.items():
        write_table(getattr(result, name), text)
    return {name: text.getvalue() for name, text in tables.items()}


def by_command(folder, method, *options):
    command(method, "--bfile", DEMO, "--pheno", PHENO, *options, "--out", folder / "o")
    return {path.name.split(".")[1]: path.read_bytes() for path in folder.glob("o.*.tsv")}


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return by_command(tmp_path_factory.mktemp("command"), "mblasso", "--pcs", 3)


@pytest.mark.parametrize(
    ("method", "flags", "arguments"),
    [
        ("mblasso", "--scan --lod 2 --rule published", {"scan": True, "lod": 2, "rule": "published"}),
        ("tslrf", "--trees 60 --chr 1,5 --seed 3", {"trees": 60, "chr": [1, 5], "seed": 3}),
        ("lmm", "--exact --pheno-name T2 --maf 0.1", {"exact": True, "pheno_name": "T2", "maf": 0.1}),
    ],
)
def test_each_method_with_its_options(tmp_path, method, flags, arguments):
    inputs = gwastool.read_genotypes(f"{DEMO}.bed"), gwastool.read_traits(PHENO)
    result = getattr(gwastool, method)(*inputs, covariates=COVAR, genes=GENES, **arguments)
    assert written(result) == by_command(tmp_path, method, "--covar", COVAR, "--genes", GENES, *flags.split())


def plain_array(dtype):
    with open_bed(f"{DEMO}.bed") as bed:
        places = {"chromosomes": bed.chromosome.astype(int), "positions": bed.bp_position}
        return gwastool.genotypes_from_array(
            bed.read(dtype=dtype), samples=bed.iid, a1=bed.allele_1, a2=bed.allele_2, **places
        )


def pandas_plink(**ref):
    return pytest.importorskip("pandas_plink").read_plink1_bin(f"{DEMO}.bed", verbose=False, **ref)


def hapmap(folder):
    (folder / "demo.hmp.txt").write_text(lines_of(Panel.read(DEMO).hapmap_rows()))
    return folder / "demo.hmp.txt"


GENOTYPES = {
    "prefix": lambda _: DEMO,
    "VCF": lambda _: f"{DEMO}.vcf.gz",
    "HapMap": hapmap,
    "open_bed": lambda _: open_bed(f"{DEMO}.bed"),
    "open_bed counting A2": lambda _: open_bed(f"{DEMO}.bed", count_A1=False),
    "pandas-plink": lambda _: pandas_plink(),
    "pandas-plink counting A1": lambda _: gwastool.read_genotypes(pandas_plink(ref="a0"), ref="a0"),
    "floats": lambda _: plain_array("float32"),
    "int8": lambda _: plain_array("int8"),
}
TRAITS = {
    "polars": lambda: table(PHENO),
    "lazy, reversed": lambda: table(PHENO).drop("FID").reverse().lazy(),
    "pandas": lambda: pd.read_csv(PHENO, sep="\t"),
    "pandas with an index": lambda: pd.read_csv(PHENO, sep="\t", index_col="IID").drop(columns="FID"),
    "pandas, sorted": lambda: pd.read_csv(PHENO, sep="\t").sort_values("T1"),
    "several": lambda: [table(PHENO)["IID", "T1"], pd.read_csv(PHENO, sep="\t").drop(columns="T1")],
}


@pytest.mark.parametrize("kind", GENOTYPES)
def test_each_kind_of_genotypes(tmp_path, expected, kind):
    result = gwastool.mblasso(GENOTYPES[kind](tmp_path), PHENO, pcs=3)
    lines = result.lines.with_columns(FID="IID")  # only PLINK's files name families
    assert written(replace(result, lines=lines)) == expected


@pytest.mark.parametrize("kind", TRAITS)
def test_each_kind_of_traits(expected, kind):
    assert written(gwastool.mblasso(DEMO, TRAITS[kind](), pcs=3)) == expected


def test_lists_and_a_kinship_in_memory(tmp_path):
    ids, snps = table(PHENO)["IID"][:250], table(f"{DEMO}.truth.tsv")["SNP"].to_list()
    kinship = np.cov(np.random.default_rng(0).normal(size=(300, 500)))
    np.savetxt(tmp_path / "k", kinship)
    for name, items in (("keep", ids), ("extract", snps)):
        (tmp_path / name).write_text(lines_of([item] for item in items))
    files = "--kinship", tmp_path / "k", "--keep", tmp_path / "keep", "--extract", tmp_path / "extract"
    result = gwastool.lmm(DEMO, PHENO, kinship=kinship, keep=ids, extract=snps)
    assert written(result) == by_command(tmp_path, "lmm", *files)


def test_tables_keep_their_types_when_empty_and_failures_warn():
    traits = table(PHENO).select("IID", noise=np.random.default_rng(1).normal(size=300), flat=pl.lit(1.5))
    with pytest.warns(UserWarning, match="flat: the trait is constant"):
        result = gwastool.mblasso(DEMO, traits)
    assert result.qtn.is_empty() and result.qtn.schema == gwastool.mblasso(DEMO, PHENO, mpheno=1).qtn.schema
    assert result.traits["STATUS", "N_QTN"].rows() == [("ok", 0), ("the trait is constant", None)]


@pytest.mark.parametrize(
    ("traits", "arguments", "error", "message"),
    [
        (PHENO, {"pc": 3}, TypeError, "no argument 'pc'. Did you mean 'pcs'"),
        (PHENO, {"trees": 3}, TypeError, "no argument 'trees'"),
        (PHENO, {"alpha": 5}, gwastool.InputError, "`alpha` must be a number from 0.0001 to 0.5, not 5"),
        (PHENO, {"pcs": 1.5}, gwastool.InputError, "`pcs` must be a whole number"),
        (PHENO, {"test": "ranks"}, gwastool.InputError, "'scores' or 'raw', not 'ranks'"),
        (PHENO, {"pheno_name": "T9"}, gwastool.InputError, "no column 'T9' for `pheno_name`"),
        (PHENO, {"factor": "a"}, gwastool.InputError, "without `covariates`"),
        (PHENO, {"loco": True, "kinship": np.eye(300)}, gwastool.InputError, "`loco` computes"),
        (PHENO, {"kinship": np.eye(30)}, gwastool.InputError, "`kinship` has the shape"),
        (PHENO, {"pcs": 299}, gwastool.InputError, "too many covariates"),
        (pl.concat([table(PHENO)] * 2), {}, gwastool.InputError, "duplicates='mean'"),
        (None, {}, gwastool.InputError, "table of traits with `traits`"),
        (np.ones(300), {}, gwastool.InputError, "`traits` must be a path"),
    ],
)
def test_errors_name_arguments(traits, arguments, error, message):
    with pytest.raises(error, match=re.escape(message)) as raised:
        gwastool.lmm(DEMO, traits, **arguments)
    assert "--" not in str(raised.value)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"copies": np.full((2, 3), 2.4)}, "a has 2.4 copies"),
        ({"copies": np.full((2, 3), -1)}, "a has -1 copies"),
        ({"copies": np.ones((3, 2))}, "a row for each of the 2 `samples`"),
        ({"samples": ["a", "a"]}, "a is named twice"),
        ({"positions": [1, 2.5, 3]}, "whole numbers"),
        ({"chromosomes": [1]}, "`chromosomes` has 1 entries"),
    ],
)
def test_bad_arrays(changes, message):
    good = {
        "copies": np.ones((2, 3)),
        "samples": ["a", "b"],
        "chromosomes": [1, 1, 2],
        "positions": [1, 2, 3],
    }
    with pytest.raises(gwastool.InputError, match=message):
        gwastool.genotypes_from_array(**good | changes)


def test_a_call_leaves_the_process_as_it_was(tmp_path, monkeypatch):
    def state():
        loggers = [
            (log.level, log.propagate, list(log.handlers)) for log in map(logging.getLogger, ("", "gwastool"))
        ]
        return loggers, threadpool_info(), parallel.threads(), dict(os.environ), np.geterr()

    monkeypatch.chdir(tmp_path)
    gwastool.lmm(DEMO, PHENO, mpheno=1)  # so that every library is loaded
    before = state()
    gwastool.tslrf(f"{DEMO}.vcf.gz", PHENO, mpheno=1, trees=20, threads=3)
    with pytest.raises(gwastool.InputError):
        gwastool.lmm(DEMO, PHENO, pheno_name="absent", threads=3)
    assert state() == before and not list(tmp_path.iterdir())


def test_importing_loads_nothing_slow():
    script = (
        "import sys, gwastool; print({'numpy', 'polars', 'numba'} & set(sys.modules), 'lmm' in dir(gwastool))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set() True\n"


def test_the_manuals_example(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)), {})
    assert capsys.readouterr().out.count("5_496675") >= 2
