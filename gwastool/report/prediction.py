"""The page's sections for runs of crossval and predict."""

from functools import partial

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gwastool import schema
from gwastool.report import style, workers
from gwastool.report.call_tables import both_ends
from gwastool.report.finished import FinishedRun
from gwastool.report.gallery import Gallery, file_stems
from gwastool.report.page import Block, Section, Table, Text

_MOST_ROWS, _MOST_COMPARED, _BEST_LINES, _PANELS_A_ROW = 2000, 40, 10, 4


def _chosen(
    run: FinishedRun, table: schema.Table, done: pl.DataFrame, gallery: Gallery
) -> tuple[list[str], list[Block]]:
    """The traits to draw, and a note if they are not all."""
    traits = done["TRAIT"].unique(maintain_order=True).to_list()
    named = run.named_traits(table, gallery.settings.trait)
    chosen = [name for name in traits if name in named] if named else traits[: gallery.settings.max_traits]
    note = Text(
        f"Figures are drawn for {len(chosen):,} of {len(traits):,} traits; see --trait and --max-traits.",
        kind="note",
    )
    return chosen, [note] * (len(chosen) < len(traits))


def _scatter(axes: Axes, x: pl.Series, y: pl.Series, colour: str = style.BLUE) -> None:
    axes.plot(x, y, color=colour, alpha=0.6, ms=2.6 if len(x) < 1000 else 1.3, rasterized=True, **style.DOT)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(style.round_ticks(4))


def _against_observed(axes: Axes, rows: pl.DataFrame) -> None:
    _scatter(axes, rows["PREDICTED"], rows["OBSERVED"])
    middle = float(rows["PREDICTED"].to_numpy().mean())
    axes.axline((middle, middle), slope=1, **style.CUTOFF)
    axes.set(xlabel="Predicted", ylabel="Observed")


def _accuracy_figure(rows: pl.DataFrame) -> Figure:
    traits, methods = (rows[name].unique(maintain_order=True).to_list() for name in ("TRAIT", "METHOD"))
    figure, (axes,) = style.panels(5, 1.1 + 0.17 * len(traits), 1)
    axes.hlines(range(len(traits)), 0, 1, transform=axes.get_yaxis_transform(), color="#DDE2E7", lw=0.5)
    for index, method in enumerate(methods):
        own = rows.filter(METHOD=method)
        places = own["TRAIT"].cast(pl.Enum(traits)).to_physical()
        axes.plot(
            own["R"], places, style.marker(index), color=style.colour(index), ms=4.5, mfc="none", label=method
        )
    axes.set_yticks(range(len(traits)), [style.shorten(trait, 28) for trait in traits])
    axes.set(ylim=(len(traits) - 0.4, -0.6), xlabel="Correlation of predicted and observed")
    figure.legend(loc="outside upper right", ncols=min(len(methods), _PANELS_A_ROW))
    return figure


def _held_out_figure(trait: str, rows: pl.DataFrame, accuracy: dict[str, float | None]) -> Figure:
    columns, lines = min(len(accuracy), _PANELS_A_ROW), -(-len(accuracy) // _PANELS_A_ROW)
    figure = Figure((min(0.5 + 2 * columns, style.PAGE_WIDTH), 0.3 + 2 * lines), layout="constrained")
    for index, (method, r) in enumerate(accuracy.items()):
        _against_observed(axes := figure.add_subplot(lines, columns, index + 1), rows.filter(METHOD=method))
        axes.set_title(method + ("" if r is None else f", r = {r:.2f}"), weight="normal")
    figure.suptitle(style.shorten(trait, 12 + 12 * columns), x=0.01, ha="left", weight="bold", size=9)
    return figure


def _draw(job: tuple[Gallery, str, str, partial[Figure]]) -> Block:
    return job[0].add(*job[1:], detail=1)


def crossval(run: FinishedRun, gallery: Gallery, threads: int) -> Section:
    summary = run.table(schema.CROSSVAL)
    done = summary.filter(STATUS="ok")
    (chosen, notes), stems = (
        _chosen(run, schema.CROSSVAL, done, gallery),
        file_stems(done["TRAIT"].unique().to_list()),
    )
    text = (
        "Each tenth of the lines was predicted from the others. r is the correlation of those "
        "predictions with "
        "the observed values, and MAE their mean error. With the true genetic values, the correlation is "
        "higher."
    )
    blocks: list[Block] = [Text(text), *notes]
    if done["TRAIT"].n_unique() > 1:
        means = done.group_by("METHOD", maintain_order=True).agg(pl.len(), pl.mean("R"))
        blocks.append(Table("Over all traits.", ["Method", "Traits", "Mean r"], means.rows()))
    if len(compared := done.filter(pl.col("TRAIT").is_in(chosen[:_MOST_COMPARED])).drop_nulls("R")):
        blocks.append(
            gallery.add("crossval", "Accuracy by trait and method.", partial(_accuracy_figure, compared))
        )
    titles = {"TRAIT": "Trait", "METHOD": "Method", "R": "r", "MAE": "MAE", "N": "Lines", "STATUS": "Status"}
    titles = {name: title for name, title in titles.items() if name != "STATUS" or len(done) < len(summary)}
    blocks.append(Table("", list(titles.values()), summary.select(list(titles)).head(_MOST_ROWS).rows()))
    held_out = run.table(schema.PREDICTIONS, lambda rows: rows.filter(pl.col("TRAIT").is_in(chosen)))
    jobs = [
        (
            gallery,
            f"{stems[trait]}.crossval",
            f"{trait} in lines that the model had not seen. The dashed line is equality.",
            partial(
                _held_out_figure,
                trait,
                held_out.filter(TRAIT=trait),
                dict(done.filter(TRAIT=trait)["METHOD", "R"].rows()),
            ),
        )
        for trait in chosen
    ]
    return Section(
        "Cross-validation", "crossval", [*blocks, *workers.each(_draw, jobs, threads), run.provenance()]
    )


def _predicted_figure(trait: str, rows: pl.DataFrame) -> Figure:
    grown, others = rows.drop_nulls("OBSERVED"), rows.filter(pl.col("OBSERVED").is_null())
    figure, (first, *rest) = style.panels(style.PAGE_WIDTH if len(grown) else 4.2, 2.4, 1 + bool(len(grown)))
    edges = np.histogram_bin_edges(rows["PREDICTED"].to_numpy(), 30)
    for own, colour, label in ((grown, style.BLUE, "With a value"), (others, style.ORANGE, "Without")):
        if len(own) and rows["RELIABILITY"].count():
            _scatter(first, own["PREDICTED"], own["RELIABILITY"], colour)
            first.lines[-1].set_label(f"{label} ({len(own):,})")
            first.set(ylim=(0, 1), ylabel="Reliability")
        elif len(own):
            first.hist(
                own["PREDICTED"],
                edges.tolist(),
                histtype="step",
                color=colour,
                label=f"{label} ({len(own):,})",
            )
            first.set_ylabel("Lines")
    first.set(xlabel="Predicted", title=style.shorten(trait, 36))
    figure.legend(loc="outside upper right", ncols=2, markerscale=2)
    for axes in rest:
        _against_observed(axes, grown)
    return figure


def _trait_section(job: tuple[Gallery, str, str, pl.DataFrame]) -> Section:
    gallery, trait, stem, rows = job
    caption = "Every line's prediction."
    caption += " On the right is the fit to the lines' own values, which is no measure of accuracy." * bool(
        rows["OBSERVED"].count()
    )
    picture = gallery.add(f"{stem}.predicted", caption, partial(_predicted_figure, trait, rows), detail=1)
    ranked = rows.sort("PREDICTED", descending=True, maintain_order=True).with_row_index("RANK", 1)
    ends = both_ends(ranked, _BEST_LINES)
    header = {
        "RANK": "Rank",
        "IID": "Line",
        "PREDICTED": "Predicted",
        "RELIABILITY": "Reliability",
        "OBSERVED": "Observed",
    }
    header = {
        name: title for name, title in header.items() if rows.get_column(name, default=rows["IID"]).count()
    }
    table = Table("The highest and the lowest.", list(header.values()), ends.select(list(header)).rows())
    return Section(trait, f"predicted-{stem}", [picture, table])


def predict(run: FinishedRun, gallery: Gallery, threads: int) -> Section:
    models, reliability = run.table(schema.MODELS), pl.col("RELIABILITY")
    done, grown = models.filter(STATUS="ok"), pl.col("OBSERVED").is_not_null()
    (chosen, notes), stems = _chosen(run, schema.MODELS, done, gallery), file_stems(done["TRAIT"].to_list())
    means = run.table(
        schema.PREDICTED,
        lambda rows: rows.group_by("TRAIT").agg(
            LINES=pl.len(), GROWN=reliability.filter(grown).mean(), OTHERS=reliability.filter(~grown).mean()
        ),
    )
    summary = models.join(means, on="TRAIT", how="left", maintain_order="left")
    titles = {
        "TRAIT": "Trait",
        "METHOD": "Method",
        "N": "Lines fitted",
        "M": "SNPs",
        "LINES": "Lines predicted",
        "GROWN": "Mean reliability, with a value",
        "OTHERS": "Mean reliability, without",
        "STATUS": "Status",
    }
    titles = {
        name: title
        for name, title in titles.items()
        if summary[name].count() and (name != "STATUS" or len(done) < len(models))
    }
    text = (
        "A prediction is the line's genetic value, in the trait's units. Its reliability runs from 0, "
        "where the data "
        "say nothing of the line, to 1. It assumes the model, so check the accuracy with gwastool crossval."
    )
    rows = run.table(schema.PREDICTED, lambda rows: rows.filter(pl.col("TRAIT").is_in(chosen)))
    drawn = workers.each(
        _trait_section,
        [(gallery, trait, stems[trait], rows.filter(TRAIT=trait)) for trait in chosen],
        threads,
    )
    table = Table("", list(titles.values()), summary.select(list(titles)).head(_MOST_ROWS).rows())
    return Section("Predictions", "predictions", [Text(text), *notes, table, *drawn, run.provenance()])
