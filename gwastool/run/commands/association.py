"""`mblasso`, `tslrf` and `lmm`."""

import logging

import polars as pl

from gwastool import schema
from gwastool.io.results import scan_table
from gwastool.run.commands.plot import plot_if_asked
from gwastool.run.session import Session
from gwastool.run.traits.failures import report_failures
from gwastool.run.traits.many_traits import run_traits
from gwastool.settings.methods import Association
from gwastool.settings.requests import AssociationRequest

log = logging.getLogger("gwastool")
_TRAITS_SHOWN = 12


def summarise(run: Session, settings: Association) -> None:
    two_stage, calling, loco = (
        settings.two_stage,
        settings.calling,
        settings.scanning and settings.scanning.loco,
    )
    traits = (
        scan_table(run.outputs.stage(schema.TRAITS.suffix), schema.TRAITS)
        .filter(pl.col("STATUS") == "ok")
        .collect()
    )
    if traits.is_empty():
        return
    counts = {"N_CALIBRATED": "calibrated", **({"N_PUBLISHED": "published"} if two_stage else {})}
    rows = [("trait", "samples", "SNPs", *counts.values()), *traits.select("TRAIT", "N", "M", *counts).rows()]
    if len(traits) > _TRAITS_SHOWN:
        del rows[_TRAITS_SHOWN + 1 :]
        rows.append((f"all {len(traits)} traits", "", "", *traits.select(list(counts)).sum().row(0)))
    width = max(len(row[0]) for row in rows)
    lines = [row[0].ljust(width) + "".join(f"{cell:>12}" for cell in row[1:]) for row in rows]
    reported: dict[str, str] = {calling.rule: " (reported)"}
    found = "QTNs" if two_stage else "lead SNPs"
    null = "no heritability" if loco else "no QTN"
    lines.append(
        f"calibrated{reported.get('calibrated', '')}: {found} past a threshold that "
        f"{100 * calling.alpha:g}% of traits with {null} reach"
    )
    if loco:
        lines.append(
            "With --loco, polygenes count as signal: traits with polygenes alone reach it more often."
        )
    if two_stage:
        lines.append(
            f"published{reported.get('published', '')}: "
            f"the paper's {two_stage.published_rule}, which lists SNPs for pure noise too"
        )
    log.info("%s", "\n".join(lines))


def run_association(request: AssociationRequest) -> None:
    tables = schema.association_tables(request.association)
    failures = run_traits(request, "association", tables, lambda run: summarise(run, request.association))
    plot_if_asked(request)
    report_failures(failures)
