"""Figures of the whole genome: Manhattan, QQ, probabilities, a method's scores, and all traits' calls."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import betaincinv

from gwastool.core.arrays import Floats, Ints
from gwastool.report import style
from gwastool.report.genome import Genome
from gwastool.report.scan import Scan

# Cells a fifth as wide as a dot, so a second dot in a cell would not show.
_GRID = (1400, 420)
_MOST_LABELS = 25
_MOST_AVOIDED = 20
_LABEL_PLACES = ((0, 4, "center"), (4, 2, "left"), (-4, 2, "right"), (5, -3.5, "left"), (-5, -3.5, "right"))
_ALIGNMENT = {"left": 0, "center": 0.5, "right": 1}
_LABEL: dict[str, Any] = {
    "textcoords": "offset points",
    "size": style.SMALL_TEXT,
    "zorder": 6,
    "bbox": {"fc": "white", "alpha": 0.6, "lw": 0, "pad": 0.4},
}
Legend = list[tuple[Artist, str]]


def visible(x: Floats, y: Floats) -> Ints:
    """One point from each occupied cell of a fine grid, so millions of SNPs draw as fast as thousands."""

    def cell(values: Floats, cells: int) -> Ints:
        low, high = values.min(), values.max()
        scaled: Floats = (values - low) * ((cells - 1) / ((high - low) or 1))
        return scaled.astype(np.int32)

    occupant = np.full(_GRID, -1)
    occupant[cell(x, _GRID[0]), cell(y, _GRID[1])] = np.arange(len(x))
    return occupant[occupant >= 0]


def _mark(axes: Axes, x: Floats, y: Any, look: dict[str, Any], label: str) -> Legend:
    return [(axes.plot(x, y, clip_on=False, **look)[0], label)] if len(x) else []


def _label_calls(axes: Axes, x: Floats, y: Floats, calls: pl.DataFrame, others: Floats) -> None:
    """Strongest first, each in the first free place: with its name if that fits, else its number alone.

    `others` holds the x and y of the other points, whose highest stay uncovered.
    """
    width, height = style.size_in_points(axes)
    spots = axes.transLimits.transform(np.column_stack([x, y])) * (width, height)
    # Each call's marker, with the peak beneath it.
    taken = [(across - 3, across + 3, 0, up + 3) for across, up in spots]

    highest = axes.transLimits.transform(others[np.argsort(others[:, 1])[-_MOST_AVOIDED:]]) * (width, height)
    taken += [(across - 1, across + 1, up - 1, up + 1) for across, up in highest]

    def place(index: int, text: str) -> bool:
        length = style.text_width(text)
        for dx, dy, align in _LABEL_PLACES:
            left, low = spots[index] + (dx - length * _ALIGNMENT[align], dy)
            right, high = left + length, low + style.SMALL_TEXT
            inside = left > 1 and low > 1 and right < width + 8 and high < height + 2
            if inside and not any(left < b and a < right and low < d and c < high for a, b, c, d in taken):
                taken.append((left - 2, right + 2, low - 1, high + 1))
                axes.annotate(text, (x[index], y[index]), (dx, dy + 1), ha=align, **_LABEL)
                return True
        return False

    for index in np.lexsort((-calls["LOG10P"].fill_null(0).to_numpy(), -y))[:_MOST_LABELS].tolist():
        number, name = calls["CALL"][index], calls["LABEL"][index]
        if not (name and len(x) <= 12 and place(index, f"{number}: {style.shorten(name, 22)}")):
            place(index, str(number))


def _mark_genes(axes: Axes, genome: Genome, genes: pl.DataFrame) -> None:
    """In a strip that is added above the plot, with as many names as fit."""
    genes = genes.with_columns(BP=(pl.col("START") + pl.col("END")) // 2 + 1).pipe(genome.holding)
    if not len(genes):
        return
    (bottom, top), (width, height), x = axes.get_ylim(), style.size_in_points(axes), genome.x(genes)
    axes.set_ylim(bottom, top + (top - bottom) * 18 / (height - 18))
    across, taken = axes.get_xaxis_transform(), [-np.inf, -np.inf]
    axes.vlines(x, 0, 1 - 19 / height, transform=across, color=style.GREEN, lw=0.6, ls=":", zorder=1)
    for index in np.argsort(x).tolist():
        name = style.shorten(genes["GENE"][index], 14)
        centre, half = axes.transLimits.transform((x[index], 0))[0] * width, style.text_width(name, 6) / 2 + 1
        shift = float(np.clip(centre, half, width - half)) - centre
        if (row := int(centre + shift - half < taken[0])) == 0 or centre + shift - half >= taken[1]:
            taken[row] = centre + shift + half
            where = (x[index], 1 - 17 / height), (shift, 8 * row), across, "offset points"
            axes.annotate(name, *where, ha="center", size=6, style="italic", color=style.GREEN)


def _title(axes: Axes, trait: str, most: int) -> None:
    axes.set_title(style.shorten(trait, most))


def manhattan(
    trait: str,
    genome: Genome,
    scan: Scan,
    calls: pl.DataFrame,
    candidates: pl.DataFrame | None,
    threshold: float | None,
    joint: bool,
    marked: pl.DataFrame,
) -> Figure:
    """With `joint`, a call stands at its P in the model of all calls, tied to its P in the scan."""
    figure, axes = style.panel(style.PAGE_WIDTH, 2.7)
    x, y = genome.x(scan.points), scan.points["LOG10P"].to_numpy()
    shown = visible(x, y)
    odd = genome.index(scan.points[shown]) % 2 == 1
    size = 2.0 if len(x) > 20_000 else 2.8
    for rows, colour in ((shown[~odd], style.GREY), (shown[odd], style.LIGHT_GREY)):
        axes.plot(x[rows], y[rows], color=colour, ms=size, rasterized=True, **style.DOT)

    legend: Legend = []
    if candidates is not None:
        legend += _mark(axes, genome.x(candidates), scan.at(candidates)["SCAN"], style.CANDIDATE, "Candidate")
    call_x, alone = genome.x(calls), scan.at(calls)["SCAN"].fill_null(0).to_numpy()
    call_y = calls["LOG10P"].fill_null(pl.Series(alone)).to_numpy() if joint else alone
    cutoff = -np.log10(threshold) if threshold else 0
    # Calls that together leave little unexplained would flatten the scan.
    ceiling = 2.5 * max(y.max(), cutoff)
    beyond, call_y = call_y > ceiling, np.minimum(call_y, ceiling)
    axes.vlines(call_x, alone, call_y, color=style.VERMILION, lw=0.6, zorder=3)
    label = "Call, joint model" if joint else "Call"
    legend += _mark(axes, call_x[~beyond], call_y[~beyond], style.CALL, label)
    legend += _mark(axes, call_x[beyond], call_y[beyond], style.CALL | {"marker": "^"}, "Call, off scale")
    if threshold:
        legend.append((axes.axhline(cutoff, **style.CUTOFF), f"P = {threshold:.2g}"))

    axes.set_ylim(0, 1.14 * max(y.max(), call_y.max(initial=0), cutoff, 1))
    axes.set_ylabel(style.LOG_P)
    axes.yaxis.set_major_locator(style.round_ticks(6, integer=True))
    genome.label(axes)
    _label_calls(axes, call_x, call_y, calls, np.column_stack([x[shown], y[shown]]))
    _mark_genes(axes, genome, marked)
    _title(axes, trait, 30 if len(legend) < 4 else 16)
    style.legend_above(axes, legend)
    return figure


def qq(trait: str, scan: Scan, inflation: float | None) -> Figure:
    figure, axes = style.panel(2.8, 2.7)
    observed = np.sort(scan.points["LOG10P"].to_numpy())[::-1]
    tests = len(observed)
    ranks = np.unique(np.geomspace(1, tests, 3000).round().astype(int))
    expected = -np.log10(ranks / (tests + 1))
    low, high = (-np.log10(betaincinv(ranks, tests + 1 - ranks, share)) for share in (0.975, 0.025))
    axes.fill_between(expected, low, high, color="#DDE2E7", lw=0)
    axes.plot([0, expected[0]], [0, expected[0]], **style.CUTOFF)
    axes.plot(expected, observed[ranks - 1], color=style.BLUE, ms=2.6, rasterized=True, **style.DOT)
    axes.set(xlim=(0, 1.05 * expected[0]), ylim=(0, 1.08 * max(observed[0], high[0])))
    axes.set(xlabel=f"Expected {style.LOG_P}", ylabel=f"Observed {style.LOG_P}")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(style.round_ticks(6, integer=True))
    if inflation is not None:
        axes.text(0.05, 0.96, f"λ = {inflation:.2f}", transform=axes.transAxes, va="top")
    _title(axes, trait, 22)
    return figure


def scores(
    trait: str, genome: Genome, candidates: pl.DataFrame, calls: pl.DataFrame, lod_cutoff: float | None
) -> Figure:
    """The candidates' LOD or, without `lod_cutoff`, their importance in the forest."""
    figure, axes = style.panel(style.PAGE_WIDTH, 2.2)
    column = "IMPORTANCE" if lod_cutoff is None else "LOD"
    candidates = candidates.with_columns(SCORE=pl.col(column).fill_null(0))
    passes = "Highest ranks" if lod_cutoff is None else f"LOD ≥ {lod_cutoff:g}"
    legend: Legend = []
    for published, colour, label in ((0, style.LIGHT_GREY, "Other candidate"), (1, style.BLUE, passes)):
        rows = candidates.filter(PUBLISHED=published)
        look = {"color": colour, "ms": 3 + published / 2, "zorder": 3 + published, **style.DOT}
        axes.vlines(genome.x(rows), 0, rows["SCORE"], color=colour, lw=0.7, zorder=2)
        legend += _mark(axes, genome.x(rows), rows["SCORE"], look, label)
    called = calls.join(candidates, on=["CHR", "BP", "SNP"], maintain_order="left").unique(
        "CALL", maintain_order=True
    )
    call_x, call_y = genome.x(called), called["SCORE"].to_numpy()
    legend += _mark(axes, call_x, call_y, style.CALL, "Call")
    if lod_cutoff is not None:
        axes.axhline(lod_cutoff, **style.CUTOFF)
    values = candidates["SCORE"].to_numpy()
    axes.set_ylim(1.2 * values.min(initial=0), 1.18 * values.max(initial=lod_cutoff or 1))
    axes.yaxis.set_major_locator(style.round_ticks(6))
    axes.set_ylabel("Importance (%IncMSE)" if lod_cutoff is None else "LOD")
    genome.label(axes, bands=True)
    _label_calls(axes, call_x, call_y, called, np.column_stack([genome.x(candidates), values]))
    _title(axes, trait, 30)
    style.legend_above(axes, legend)
    return figure


def probabilities(trait: str, genome: Genome, loci: pl.DataFrame, marked: pl.DataFrame) -> Figure:
    figure, axes = style.panel(style.PAGE_WIDTH, 2.2)
    legend: Legend = []
    uncalled = {"color": style.BLUE, "ms": 3.5, "zorder": 3, **style.DOT}
    for called, look, label in ((0, uncalled, "Other locus"), (1, style.CALL, "Call")):
        rows = loci.filter(CALLED=called)
        colour = style.VERMILION if called else style.BLUE
        axes.vlines(genome.x(rows), 0, rows["PROBABILITY"], color=colour, lw=0.7, zorder=2)
        legend += _mark(axes, genome.x(rows), rows["PROBABILITY"], look, label)
    axes.set(ylim=(0, 1.16), yticks=[0, 0.25, 0.5, 0.75, 1], ylabel="Probability of a QTN")
    genome.label(axes, bands=True)
    calls, points = loci.drop_nulls("CALL"), np.column_stack([genome.x(loci), loci["PROBABILITY"]])
    _label_calls(axes, genome.x(calls), calls["PROBABILITY"].to_numpy(), calls, points)
    _mark_genes(axes, genome, marked)
    _title(axes, trait, 30)
    style.legend_above(axes, legend)
    return figure


def calls_by_row(
    genome: Genome, calls: pl.DataFrame, traits: list[str], shared_label: str, title: str = ""
) -> Figure:
    """A row for each TRAIT, so that a locus that they share is a column. SHARED marks those calls."""
    labels = [style.shorten(trait, 28) for trait in traits]
    figure = Figure((style.PAGE_WIDTH, 0.95 + 0.125 * max(len(traits), 4)))
    left = max(0.62, 0.2 + max(style.text_width(label) for label in labels) / 72)
    axes = style.add_axes(figure, left, 0.48, 0.15, 0.32)
    axes.hlines(
        range(len(traits)), 0, 1, transform=axes.get_yaxis_transform(), color="#DDE2E7", lw=0.4, zorder=1
    )
    legend: Legend = []
    alone = {"color": style.BLUE, "ms": 3.5, **style.DOT}
    for shared, look, label in (
        (False, alone, "Call"),
        (True, style.CALL | {"ms": 4}, shared_label),
    ):
        rows = calls.filter(SHARED=shared)
        legend += _mark(axes, genome.x(rows), rows["TRAIT"].cast(pl.Enum(traits)).to_physical(), look, label)
    axes.set_yticks(range(len(traits)), labels)
    axes.set_ylim(len(traits) - 0.4, -0.6)
    genome.label(axes, bands=True)
    _title(axes, title, 30)
    style.legend_above(axes, legend)
    return figure
