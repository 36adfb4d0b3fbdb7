"""What the validation and the speed benchmark share."""

import argparse
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl

ROOT = Path(__file__).parent.parent
GWASTOOL = str(Path(sys.executable).with_name("gwastool"))


def argument_parser(description):
    parser = argparse.ArgumentParser(description=description)
    data = os.environ.get("GWASTOOL_VALIDATION_DATA")
    parser.add_argument(
        "--data", type=Path, default=data, required=not data, help="folder that holds panels/"
    )
    parser.add_argument(
        "--work", type=Path, required=True, help="folder for data and results, kept for reruns"
    )
    parser.add_argument(
        "--peers", type=Path, required=True, help="virtual environment with janusx, panicle and jamma"
    )
    return parser


def run(*command, **popen):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **popen)
    if done.returncode:
        sys.exit(f"Failed: {' '.join(map(str, command))}\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout


def read_table(source):
    text = dict.fromkeys(["TRAIT", "CHR", "IID", "QTN"], pl.String)
    return pl.read_csv(
        source, separator="\t", null_values="NA", schema_overrides=text, infer_schema_length=None
    )


def write_table(frame, path):
    frame.write_csv(path, separator="\t", null_value="NA")
    return path


def with_letter_alleles(source, target):
    """A copy of a panel whose alleles are A and G, since the peers refuse 1 and 2."""
    for suffix in ("bed", "fam"):
        shutil.copyfile(f"{source}.{suffix}", f"{target}.{suffix}")
    rows = (line.split()[:4] for line in Path(f"{source}.bim").read_text().splitlines())
    Path(f"{target}.bim").write_text("".join("\t".join([*row, "A", "G"]) + "\n" for row in rows))
    return target


def markdown(header, rows):
    return "\n".join(
        "| " + " | ".join(map(str, row)) + " |" for row in [header, ["---"] * len(header), *rows]
    )


def publish(page, name, table):
    """Print a table, and put it between the page's `<!-- name -->` marks."""
    print(f"\n{name}\n{table}", flush=True)
    path = ROOT / "docs" / page
    marked = re.compile(rf"(<!-- {name} -->\n).*?(<!-- /{name} -->)", re.DOTALL)
    text, found = marked.subn(lambda match: f"{match[1]}{table}\n{match[2]}", path.read_text())
    if not found:
        sys.exit(f"{path} has no place for the table {name}")
    path.write_text(text)
