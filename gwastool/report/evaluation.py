"""The page's section for a run of evaluate."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from gwastool import schema
from gwastool.report import style
from gwastool.report.finished import FinishedRun
from gwastool.report.gallery import Gallery
from gwastool.report.page import Block, Section, Table, number

_MOST_QTNS = 30
_MOST_ROWS = 1000
_OVERALL = {
    "POWER": "Power",
    "LOCUS_POWER": "Power for the locus",
    "FDR": "False discovery rate",
    "FALSE_SNPS": "False SNPs a trait",
}
_BY_QTN = {
    "POWER": "Power",
    "LOCUS_POWER": "Power for the locus",
    "MSE": "Squared error of effect",
    "IMPORTANCE": "Importance",
}


def _overall_figure(rows: pl.DataFrame, methods: list[str]) -> Figure:
    metrics = [metric for metric in _OVERALL if metric in rows["METRIC"]]
    figure, row = style.panels(style.PAGE_WIDTH, 0.8 + 0.25 * len(methods), len(metrics))
    for axes, metric in zip(row, metrics, strict=True):
        for method, value, error in rows.filter(METRIC=metric).select("METHOD", "VALUE", "SE").rows():
            index = methods.index(method)
            axes.barh(
                index, value, 0.65, xerr=error, color=style.colour(index), alpha=0.75, error_kw={"lw": 0.7}
            )
        axes.set(xlabel=_OVERALL[metric], ylim=(len(methods) - 0.4, -0.6), yticks=[])
        axes.set_xlim(0, 1 if "POWER" in metric else None)
        axes.xaxis.set_major_locator(style.round_ticks(4))
    row[0].set_yticks(range(len(methods)), [style.shorten(method, 24) for method in methods])
    return figure


def _by_qtn_figure(rows: pl.DataFrame, methods: list[str], qtns: list[str], metric: str) -> Figure:
    slanted = sum(style.text_width(style.shorten(qtn, 18)) + 6 for qtn in qtns) > 270
    figure, (axes,) = style.panels(style.PAGE_WIDTH if len(qtns) > 10 else 5, 2.6 if slanted else 2.3, 1)
    spacing = 0.6 / len(methods)
    handles: list[Any] = []
    labels = []
    for index, method in enumerate(methods):
        if len(own := rows.filter(METHOD=method)):
            x = np.array([qtns.index(qtn) for qtn in own["QTN"]]) + (index - (len(methods) - 1) / 2) * spacing
            errors, colour = own["SE"].fill_null(0), style.colour(index)
            handles.append(
                axes.errorbar(x, own["VALUE"], errors, fmt=style.marker(index), c=colour, ms=4, lw=0.8)
            )
            labels.append(style.shorten(method, 20))
    for index in range(1, len(qtns), 2):
        axes.axvspan(index - 0.5, index + 0.5, color=style.BAND, lw=0, zorder=0)
    names = [style.shorten(qtn, 18) for qtn in qtns]
    axes.set_xticks(range(len(qtns)), names, rotation=40 * slanted, ha="right" if slanted else "center")
    axes.set(xlim=(-0.5, len(qtns) - 0.5), xlabel="Causal SNP", ylabel=_BY_QTN[metric])
    axes.set_ylim((-0.03, 1.03) if "POWER" in metric else (min(0, axes.get_ylim()[0]), axes.get_ylim()[1]))
    figure.legend(handles, labels, loc="outside upper right", ncols=4 if sum(map(len, labels)) < 50 else 2)
    return figure


def section(run: FinishedRun, gallery: Gallery) -> Section:
    rows = run.table(schema.EVALUATION).drop_nulls("VALUE")
    methods = rows["METHOD"].unique(maintain_order=True).to_list()
    overall, by_qtn = rows.filter(QTN="all"), rows.filter(pl.col("QTN") != "all")
    blocks: list[Block] = []
    if overall["METRIC"].is_in(list(_OVERALL)).any():
        caption = "Over all causal SNPs, with one standard error each way."
        blocks.append(gallery.add("evaluate-overall", caption, partial(_overall_figure, overall, methods)))
    for metric, label in _BY_QTN.items():
        own = by_qtn.filter(METRIC=metric)
        if qtns := sorted(own["QTN"].unique(maintain_order=True), key=lambda qtn: qtn == "other"):
            shown = qtns[:_MOST_QTNS]
            draw = partial(_by_qtn_figure, own.filter(pl.col("QTN").is_in(shown)), methods, shown, metric)
            which = "each causal SNP" if shown == qtns else f"{len(shown)} of {len(qtns):,} causal SNPs"
            blocks.append(
                gallery.add(f"evaluate-{metric.lower().replace('_', '-')}", f"{label}, for {which}.", draw)
            )
    cells = {
        (metric, method): number(value) + ("" if error is None else f" ± {number(error)}")
        for metric, method, value, error in overall.select("METRIC", "METHOD", "VALUE", "SE").rows()
    }
    metrics = overall["METRIC"].unique(maintain_order=True)
    values = [[metric, *(cells.get((metric, method)) for method in methods)] for metric in metrics]
    blocks.append(Table("Over all causal SNPs: mean ± standard error.", ["Metric", *methods], values))
    if run.has(schema.COMPARISON) and len(comparison := run.table(schema.COMPARISON)):
        blocks.append(Table("Methods compared.", comparison.columns, comparison.head(_MOST_ROWS).rows()))
    return Section("Evaluation", "evaluate", [*blocks, run.provenance()])
