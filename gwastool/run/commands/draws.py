"""Tells whether a run was made on other simulated traits than a truth file describes.

The record of `simulate` lists every draw made at its prefix. A draw is known by the causes of its first
trait, so more replicates, or new noise on the same QTNs, are the same draw. Only evidence leads to a refusal.
"""

import itertools
import re
import time
import zlib
from pathlib import Path
from typing import TypedDict

from gwastool.errors import InputError
from gwastool.run.files.checksum import checksum
from gwastool.run.files.outputs import Outputs
from gwastool.run.files.ownership import Claim, read_claim
from gwastool.settings.requests import STDOUT
from gwastool.settings.simulation import Architecture

_ADDITIVE = re.compile(rb"\t(DOMINANCE\tMODE|0\.0\tadditive|NA\tNA)\n")


class Draw(TypedDict):
    causes: str
    pheno: str  # the table's checksum
    time: float


def _draw(truth: Path, pheno: Path, plan: Architecture, when: float) -> Draw:
    with truth.open("rb") as rows:
        first = itertools.takewhile(lambda row: row.startswith((b"TRAIT\t", b"T1\t")), rows)
        # Additive QTNs go without their dominance and mode, so that a draw is the same in every release.
        causes = zlib.crc32(_ADDITIVE.sub(b"\n", b"".join(first)), int(plan.same_qtns))
    return Draw(causes=f"{causes:08x}", pheno=checksum(pheno), time=when)


def _draws(claim: Claim | None) -> list[Draw]:
    """The latest comes last."""
    if claim and "draws" in claim.record:
        return list(claim.record["draws"])
    if claim and claim.is_unchanged("truth.tsv") and claim.is_unchanged("pheno.tsv"):
        truth, pheno = (Path(f"{claim.prefix}.{name}.tsv") for name in ("truth", "pheno"))
        return [_draw(truth, pheno, Architecture.from_options(claim.record["options"]), claim.finished)]
    return []


def draws_with_staged(outputs: Outputs, plan: Architecture) -> list[Draw]:
    earlier = [] if outputs.prefix == STDOUT else _draws(read_claim(outputs.prefix, "simulate"))
    return [*earlier, _draw(outputs.stage("truth.tsv"), outputs.stage("pheno.tsv"), plan, time.time())]


def draws_among(inputs: list[Path]) -> list[Draw]:
    """The draws whose tables of traits are among a run's inputs, as `simulate` wrote them."""
    return [
        draw
        for path in inputs
        if path.name.endswith(".pheno.tsv") and path.is_file()
        for draw in _draws(read_claim(str(path).removesuffix(".pheno.tsv"), "simulate"))[-1:]
        if draw["pheno"] == checksum(path)
    ]


def require_same_draw(truth: Path, prefix: str) -> None:
    simulation = read_claim(str(truth).removesuffix(".truth.tsv"), "simulate")
    run, draws = read_claim(prefix, "association"), _draws(simulation)
    if not (run and draws and simulation and simulation.is_unchanged("truth.tsv")):
        return
    read = run.record["fingerprint"]["input files"]
    sources = [draw for draw in [*draws, *run.record.get("draws", [])] if draw["pheno"] in read]
    # Traits that were edited or derived match no checksum, but come from a draw made before the run.
    sources = sources or [draw for draw in draws if draw["time"] < run.finished]
    if sources and all(draw["causes"] != draws[-1]["causes"] for draw in sources):
        raise InputError(
            f"{truth} does not describe the traits that {prefix} was run on: it was redrawn after the run, "
            "or is from another simulation. Repeat the run on the new traits, or give the run's own truth."
        )
