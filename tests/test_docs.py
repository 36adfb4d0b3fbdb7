"""The manual's commands run, and its links lead somewhere."""

import os
import re
import runpy
import shutil
import subprocess
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from conftest import COMMAND, DEMO, ROOT, gwastool, table
from helpers import read_copies

from gwastool import schema


def follow(page, folder):
    """Run the page's shell commands, as far as the heading on installing."""
    (folder / "testdata").symlink_to(ROOT / "testdata")
    text = (ROOT / page).read_text().partition("## Install")[0]
    script = "\n".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL))
    environment = os.environ | {"PATH": f"{Path(COMMAND).parent}:{os.environ['PATH']}"}
    subprocess.run(["bash", "-ec", script], cwd=folder, env=environment, check=True)


def test_the_readmes_first_commands(tmp_path):
    for suffix in ("bed", "bim", "fam"):
        (tmp_path / f"panel.{suffix}").symlink_to(f"{DEMO}.{suffix}")
    (tmp_path / "genes.gff3").symlink_to(f"{DEMO}.genes.gff3")
    traits, snps = table(f"{DEMO}.pheno.tsv"), table(f"{DEMO}.truth.tsv").filter(TRAIT="T1")["SNP"]
    traits.select("IID", "T1").write_csv(tmp_path / "traits.csv")
    places = pl.read_csv(f"{DEMO}.bim", separator="\t", has_header=False)
    places = places.select(marker=pl.nth(1), chr=pl.nth(0), pos=pl.nth(3))
    places.write_csv(tmp_path / "map.csv")
    markers = pl.DataFrame(read_copies(DEMO)[0], places["marker"].to_list(), orient="col").fill_nan(None)
    traits.select(line="IID").hstack(markers.cast(pl.Int8)).write_csv(tmp_path / "markers.csv")
    random, grown = np.random.default_rng(1), traits.head(250)
    plots = [
        grown.select(line="IID", site=pl.lit(site), **{"yield": pl.col("T1") + random.normal(0, 0.3, 250)})
        for site in ("north", "south")
    ]
    pl.concat(plots).write_csv(tmp_path / "plots.csv")
    follow("README.md", tmp_path)
    for prefix in ("results", "trial"):
        assert table(tmp_path / f"{prefix}.credible.tsv")["SNP"].is_in(snps.implode()).sum() >= 2
    assert len(table(tmp_path / "trial.predicted.tsv")) == 3 * 300
    assert all(
        part in (tmp_path / "trial.report.html").read_text() for part in ("<h2>Predictions", "<h2>Traits")
    )


@pytest.mark.skipif(not shutil.which("plink2"), reason="plink2 is not installed")
def test_the_page_on_prediction(tmp_path):
    follow("docs/prediction.md", tmp_path)
    own = table(tmp_path / "values.predicted.tsv").filter(TRAIT="T3")["PREDICTED"]
    scored = (
        table(tmp_path / "scored.sscore")["T3_SUM"] + table(tmp_path / "values.models.tsv")["INTERCEPT"][2]
    )
    assert np.allclose(scored, own, atol=1e-3)
    drawn = {path.stem for path in (tmp_path / "values.plots").iterdir()}
    assert drawn == {"crossval"} | {f"T{n}.{kind}" for n in (1, 2, 3) for kind in ("predicted", "crossval")}


@pytest.mark.parametrize("page", ["docs/tutorial.md", "tests/stored/tutorial.md"])
def test_tutorial(tmp_path, page):
    follow(page, tmp_path)
    scores = table(tmp_path / "tutorial/both.evaluation.tsv").filter(QTN="all", METRIC="LOCUS_POWER")
    assert len(scores) == 2 and scores["VALUE"].min() > 0.75
    assert (tmp_path / "tutorial/mblasso.report.html").read_text().count("<img") > 10
    if "stored" in page:
        return
    stable, crossing = table(tmp_path / "tutorial/field.truth.tsv")["SNP"]
    calls = table(tmp_path / "tutorial/trial.qtn.tsv")
    members = table(tmp_path / "tutorial/trial.credible.tsv").join(calls, on="CALL")
    varies = dict(members["SNP", "VARIES"].rows())
    assert varies[stable] < 0.5 < 0.95 < varies[crossing] and calls.columns[31:] == ["VARIES", "ACTS_ON"]


def test_the_demo_vcf_holds_the_demo_genotypes(tmp_path):
    gwastool("qc", "--vcf", f"{DEMO}.vcf.gz", "--out", tmp_path / "o")
    assert (tmp_path / "o.bed").read_bytes() == Path(f"{DEMO}.bed").read_bytes()


def test_links():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
                assert anchor in [
                    heading.lower().replace(",", "").replace(" ", "-") for heading in headings
                ], f"{page.name}: {anchor}"


def test_the_manual_has_every_declared_column():
    page = (ROOT / "docs/outputs.md").read_text()
    assert runpy.run_path(ROOT / "docs/columns.py")["filled"](page) == page, "run: python docs/columns.py"
    words = set(re.findall(r"\w+", " ".join(path.read_text() for path in ROOT.glob("docs/*.md"))))
    tables = [table for table in vars(schema).values() if isinstance(table, schema.Table)]
    tables.remove(schema.WEIGHTS)  # never reaches the user
    assert len(tables) > 15 and {name for table in tables for name in table.names} <= words
