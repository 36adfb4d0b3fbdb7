"""The page's section for a run of structure."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gwastool import schema
from gwastool.core.arrays import Floats, Ints
from gwastool.report import methods_text, style
from gwastool.report.finished import FinishedRun
from gwastool.report.gallery import Gallery
from gwastool.report.page import Block, References, Section

_MOST_HEATMAP_SAMPLES = 1000


def _values(table: pl.DataFrame) -> Floats:
    return table.drop("FID", "IID").cast(pl.Float64).to_numpy()


def _components_figure(components: Floats, shares: Sequence[float], groups: Ints | None) -> Figure:
    pairs = [(0, other) for other in (1, 2) if other < components.shape[1]]
    figure, row = style.panels(2.4 * (len(pairs) + 1), 2.4, len(pairs) + 1)

    def label(index: int) -> str:
        return f"PC{index + 1}" + (f" ({shares[index]:.1%})" if index < len(shares) else "")

    members = np.zeros(len(components), dtype=int) if groups is None else groups
    for axes, (across, up) in zip(row, pairs, strict=False):
        for group in np.unique(members).tolist():
            points = components[members == group]
            look = {"color": style.colour(group), "ms": 3, "mew": 0, "alpha": 0.8, "label": f"Q{group + 1}"}
            axes.plot(points[:, across], points[:, up], style.marker(group), **look)  # type: ignore[arg-type]
        axes.set(xlabel=label(across), ylabel=label(up))
        axes.xaxis.set_major_locator(style.round_ticks(4))
    row[-1].bar(np.arange(len(shares)) + 1, np.multiply(shares, 100), color=style.GREY)
    row[-1].set(xlabel="Component", ylabel="Variance explained (%)", xlim=(0.3, len(shares) + 0.7))
    row[-1].xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if pairs and members.any():
        figure.legend(
            *row[0].get_legend_handles_labels(), loc="outside upper left", ncols=10, markerscale=1.5
        )
    return figure


def _kinship_figure(run: FinishedRun) -> Figure:
    from scipy.cluster.hierarchy import leaves_list, linkage

    # Read line by line: the table of 20,000 samples holds 400 million numbers.
    with run.path(schema.KINSHIP).open(encoding="utf-8") as table:
        samples = table.readline().count("\t") - 1
        step = -(-samples // _MOST_HEATMAP_SAMPLES)
        kinship = np.array(
            [line.split("\t")[2::step] for row, line in enumerate(table) if row % step == 0], float
        )
    order = leaves_list(linkage(kinship, "ward"))
    between = kinship[np.triu_indices(len(kinship), 1)]
    figure, (axes,) = style.panels(2.8, 2.4, 1)
    image = axes.imshow(
        kinship[np.ix_(order, order)], cmap="viridis", vmin=between.min(), vmax=np.quantile(between, 0.998)
    )
    shown = f"{samples:,} samples" if step == 1 else f"{len(kinship):,} of {samples:,} samples"
    axes.set(xticks=[], yticks=[], xlabel=f"{shown}, clustered")
    axes.spines[:].set_visible(False)
    figure.colorbar(image, label="Kinship", extend="max", shrink=0.8)
    return figure


def _ancestry_figure(ancestry: Floats) -> Figure:
    figure, axes = style.panel(style.PAGE_WIDTH, 1.9)
    ordered = ancestry[np.lexsort((-ancestry.max(axis=1), ancestry.argmax(axis=1)))]
    tops, edges = ordered.cumsum(axis=1), np.arange(len(ordered) + 1)
    groups = range(ancestry.shape[1])
    layers = [
        axes.stairs(tops[:, k], edges, fill=True, color=style.colour(k), lw=0, zorder=-k) for k in groups
    ]
    axes.set(xlim=(0, len(ordered)), ylim=(0, 1), xlabel="Samples, by largest ancestry", ylabel="Proportion")
    style.legend_above(axes, [(layers[k], f"Q{k + 1}") for k in groups][:10])
    return figure


def _errors_figure(errors: Mapping[str, float]) -> Figure:
    figure, (axes,) = style.panels(2.8, 1.9, 1)
    populations = [int(key) for key in errors]
    axes.plot(populations, list(errors.values()), "o-", color=style.BLUE, ms=3.5, lw=0.8)
    best = min(errors, key=errors.__getitem__)
    axes.plot(int(best), errors[best], **style.CALL)
    axes.set(xticks=populations, xlabel="Populations", ylabel="Cross-validation error")
    return figure


def section(run: FinishedRun, gallery: Gallery) -> Section:
    blocks: list[Block] = []
    ancestry = _values(run.table(schema.ANCESTRY)) if run.has(schema.ANCESTRY) else None
    if run.has(schema.PCS):
        groups = None if ancestry is None else ancestry.argmax(axis=1)
        draw = partial(
            _components_figure, _values(run.table(schema.PCS)), run.record["variance_explained"], groups
        )
        caption = "Principal components" + (
            "." if groups is None else ", marked by each sample's largest ancestry."
        )
        blocks.append(gallery.add("structure-pcs", caption, draw))
    if run.has(schema.KINSHIP):
        blocks.append(
            gallery.add("structure-kinship", "Kinship between samples.", partial(_kinship_figure, run))
        )
    if ancestry is not None:
        caption = "Ancestry proportions under the ADMIXTURE model (Alexander et al. 2009)."
        blocks.append(gallery.add("structure-ancestry", caption, partial(_ancestry_figure, ancestry)))
        if errors := run.record.get("cv_errors"):
            caption = "The diamond marks the least error."
            blocks.append(gallery.add("structure-cv", caption, partial(_errors_figure, errors)))
        blocks.append(References([methods_text.WORKS["Alexander et al. 2009"]]))
    return Section("Population structure", "structure", [*blocks, run.provenance()])
