"""What earlier releases wrote still opens."""

import shutil

from conftest import DEMO, ROOT, gwastool, table


def test_shards_of_format_1_merge_report_and_evaluate(tmp_path):
    stored = shutil.copytree(ROOT / "tests/stored", tmp_path / "stored")
    gwastool("merge", stored / "shard", "--out", tmp_path / "o")
    parts = [(stored / f"shard.{number}.qtn.tsv").read_text().splitlines() for number in (1, 2)]
    assert (tmp_path / "o.qtn.tsv").read_text().splitlines() == parts[0] + parts[1][1:]
    gwastool("report", tmp_path / "o", "--max-traits", 1, "--max-loci", 1)
    page = (tmp_path / "o.report.html").read_text()
    assert all(
        part in page for part in ("gwastool 0.1.0", "demo.admixture.tsv", "forward selection", "5_496675")
    )
    gwastool("evaluate", "--truth", f"{DEMO}.truth.tsv", "--results", tmp_path / "o", "--bfile", DEMO)
    assert table(tmp_path / "o.evaluation.tsv").filter(QTN="all", METRIC="LOCUS_POWER")["VALUE"].item() == 1
