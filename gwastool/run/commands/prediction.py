"""`crossval` and `predict`."""

import logging
from functools import partial

import polars as pl

from gwastool import schema
from gwastool.io.results import scan_table
from gwastool.run.commands.plot import plot_if_asked
from gwastool.run.session import Session
from gwastool.run.traits.failures import report_failures
from gwastool.run.traits.many_traits import run_traits
from gwastool.settings.requests import CrossvalRequest, PredictRequest
from gwastool.wording import count_of

log = logging.getLogger("gwastool")
_TRAITS_SHOWN = 12


def _summarise_accuracy(run: Session) -> None:
    done = scan_table(run.outputs.stage(schema.CROSSVAL.suffix), schema.CROSSVAL).filter(
        pl.col("STATUS") == "ok"
    )
    means = done.group_by("METHOD", maintain_order=True).agg(
        pl.len(), pl.col("MAE", "R").cast(pl.Float64).mean()
    )
    for method, traits, mae, r in means.fill_null(float("nan")).collect().rows():
        log.info("%-8s MAE %.4g, r %.3f (means over %d traits)", method, mae, r, traits)


def run_crossval(request: CrossvalRequest) -> None:
    failures = run_traits(request, "crossval", [schema.CROSSVAL, schema.PREDICTIONS], _summarise_accuracy)
    plot_if_asked(request)
    report_failures(failures)


def _summarise_predictions(tables: list[schema.Table], run: Session) -> None:
    rows = scan_table(run.outputs.stage(schema.PREDICTED.suffix), schema.PREDICTED)
    grown = pl.col("OBSERVED").is_not_null()
    groups = rows.group_by("TRAIT", GROWN=grown, maintain_order=True).agg(pl.len(), pl.mean("RELIABILITY"))
    traits = groups.collect(engine="streaming").partition_by("TRAIT")
    for own in traits[:_TRAITS_SHOWN]:
        parts = [
            f"{count_of(count, 'line')} {'with' if known else 'without'} a value"
            + ("" if reliability is None else f" (reliability {reliability:.2f})")
            for _, known, count, reliability in own.sort("GROWN", descending=True).rows()
        ]
        log.info("%s: %s", own["TRAIT"][0], ", and ".join(parts))
    if len(traits) > _TRAITS_SHOWN:
        log.info("and %s more", f"{len(traits) - _TRAITS_SHOWN:,}")
    offsets = run.outputs.stage(schema.OFFSETS.suffix) if schema.OFFSETS in tables else None
    if offsets and len(scan_table(offsets, schema.OFFSETS).head(1).collect()):
        log.info(
            "Families that show in the missing calls differ by more than their SNPs explain. "
            "The predictions include that, and the table of offsets says how much."
        )


def run_predict(request: PredictRequest) -> None:
    tables = schema.prediction_tables(request.prediction.method[0])
    failures = run_traits(request, "predict", tables, partial(_summarise_predictions, tables))
    plot_if_asked(request)
    report_failures(failures)
