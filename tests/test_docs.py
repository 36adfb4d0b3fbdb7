"""The manual's commands run, and its links lead somewhere."""

import os
import re
import runpy
import subprocess
from pathlib import Path

from conftest import COMMAND, DEMO, ROOT, gwastool, table

from gwastool import schema


def test_tutorial(tmp_path):
    (tmp_path / "testdata").symlink_to(ROOT / "testdata")
    script = "\n".join(re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL))
    environment = os.environ | {"PATH": f"{Path(COMMAND).parent}:{os.environ['PATH']}"}
    subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=environment, check=True)
    scores = table(tmp_path / "tutorial/both.evaluation.tsv").filter(QTN="all", METRIC="LOCUS_POWER")
    assert len(scores) == 2 and scores["VALUE"].min() > 0.75
    assert (tmp_path / "tutorial/mblasso.report.html").read_text().count("<img") > 10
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
    assert len(tables) > 15 and {name for table in tables for name in table.names} <= words
