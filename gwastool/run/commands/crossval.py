"""`crossval`."""

import logging

import polars as pl

from gwastool import schema
from gwastool.io.results import scan_table
from gwastool.run.session import Session
from gwastool.run.traits.failures import report_failures
from gwastool.run.traits.many_traits import run_traits
from gwastool.settings.requests import CrossvalRequest

log = logging.getLogger("gwastool")


def _summarise(run: Session) -> None:
    done = scan_table(run.outputs.stage(schema.CROSSVAL.suffix), schema.CROSSVAL).filter(
        pl.col("STATUS") == "ok"
    )
    means = done.group_by("METHOD", maintain_order=True).agg(
        pl.len(), pl.col("MAE", "R").cast(pl.Float64).mean()
    )
    for method, traits, mae, r in means.fill_null(float("nan")).collect().rows():
        log.info("%-8s MAE %.4g, r %.3f (means over %d traits)", method, mae, r, traits)


def run_crossval(request: CrossvalRequest) -> None:
    report_failures(run_traits(request, "crossval", [schema.CROSSVAL, schema.PREDICTIONS], _summarise))
