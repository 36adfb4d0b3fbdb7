"""`mblasso`, `tslrf` and `lmm`."""

import logging
from collections.abc import Mapping
from typing import Any

import polars as pl

from gwastool.analysis.association import table_columns
from gwastool.io.results import scan_table
from gwastool.run.session import Session
from gwastool.run.traits.failures import report_failures
from gwastool.run.traits.many_traits import run_traits
from gwastool.settings.inputs import Invocation

log = logging.getLogger("gwastool")
_TRAITS_SHOWN = 12


def summarise(run: Session, method: str, options: Mapping[str, Any]) -> None:
    traits = scan_table(run.outputs.stage("traits.tsv")).filter(pl.col("STATUS") == "ok").collect()
    if traits.is_empty():
        return
    counts = {"N_CALIBRATED": "calibrated", **({} if method == "lmm" else {"N_PUBLISHED": "published"})}
    rows = [("trait", "samples", "SNPs", *counts.values()), *traits.select("TRAIT", "N", "M", *counts).rows()]
    if len(traits) > _TRAITS_SHOWN:
        del rows[_TRAITS_SHOWN + 1 :]
        rows.append((f"all {len(traits)} traits", "", "", *traits.select(list(counts)).sum().row(0)))
    width = max(len(row[0]) for row in rows)
    lines = [row[0].ljust(width) + "".join(f"{cell:>12}" for cell in row[1:]) for row in rows]
    reported = {options.get("rule", "calibrated"): " (reported)"}
    found = "lead SNPs" if method == "lmm" else "QTNs"
    null = "no heritability" if options.get("loco") else "no QTN"
    lines.append(
        f"calibrated{reported.get('calibrated', '')}: {found} past a threshold that "
        f"{100 * options['alpha']:g}% of traits with {null} reach"
    )
    if options.get("loco"):
        lines.append(
            "With --loco, polygenes count as signal: traits with polygenes alone reach it more often."
        )
    if method != "lmm":
        rule = f"LOD >= {options['lod']:g}" if method == "mblasso" else f"top {options['top']}"
        lines.append(
            f"published{reported.get('published', '')}: "
            f"the paper's {rule}, which lists SNPs for pure noise too"
        )
    log.info("%s", "\n".join(lines))


def run_association(invocation: Invocation) -> None:
    method, options = invocation.command, invocation.options
    suffixes = list(table_columns(method, options["scan"], bool(options["genes"])))
    failures = run_traits(invocation, "association", suffixes, lambda run: summarise(run, method, options))
    if options["plot"]:
        from gwastool.run.commands.report import draw_report

        draw_report(invocation)
    report_failures(failures)
