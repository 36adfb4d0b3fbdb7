"""Figures of one call: its surroundings, and the trait by genotype."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import ConnectionPatch
from matplotlib.ticker import MaxNLocator

from gwastool.io.positions import Unit
from gwastool.report import style
from gwastool.report.genome import label_positions

_R2_STEPS = (0, 0.2, 0.4, 0.6, 0.8, 1)
# Darker with LD, so the order survives colour blindness and grey print.
_R2_COLOURS = ListedColormap(["#CDD2D7", "#9BD93C", "#22A884", "#31678E", "#460B5E"])
_R2_SCALE = BoundaryNorm(_R2_STEPS, _R2_COLOURS.N, clip=True)
_PALE_BLUE = "#CFE6F5"
_GENE_LANES = 6
_LANE_INCHES = 0.21
_WIDTH, _LEFT, _RIGHT = style.PAGE_WIDTH, 0.62, 0.76
_GENE_TEXT = 6.0


@dataclass(frozen=True)
class Locus:
    trait: str
    call: dict[str, Any]  # its row of the calls
    snps: pl.DataFrame  # BP R2 HEIGHT
    lead_height: float
    height_label: str
    genes: pl.DataFrame | None  # nearest first
    gene_window: int
    unit: Unit

    @property
    def interval(self) -> tuple[int, int]:
        call = self.call
        return (call["BP"], call["BP"]) if call["CS_START"] is None else (call["CS_START"], call["CS_END"])

    @property
    def region(self) -> tuple[int, int] | None:
        call = self.call
        return None if call.get("REGION_START") is None else (call["REGION_START"], call["REGION_END"])

    @property
    def searched(self) -> tuple[float, float]:
        """Where genes were looked for."""
        start, end = self.region or self.interval
        window = max(0 if self.genes is None else self.gene_window, 500)
        return max(start - window, 0), end + window


def snp_name(call: dict[str, Any]) -> str:
    return f"{call['CHR']}:{call['BP']}" if call["SNP"] == "." else str(call["SNP"])


def _lanes(genes: pl.DataFrame, start: float, end: float) -> list[tuple[int, float, dict[str, Any]]]:
    """The lane and the label's centre of each gene that finds room, nearest first."""
    bp_per_point = (end - start) / ((_WIDTH - _LEFT - _RIGHT) * 72)
    lanes: list[list[tuple[float, float]]] = [[] for _ in range(_GENE_LANES)]
    placed = []
    for gene in genes.iter_rows(named=True):
        half = (style.text_width(style.shorten(gene["GENE"], 24), _GENE_TEXT) / 2 + 2) * bp_per_point
        first, last = max(gene["START"], start), min(gene["END"], end)
        centre = min(max((first + last) / 2, start + half), end - half)
        left, right = (
            min(first - 4 * bp_per_point, centre - half),
            max(last + 4 * bp_per_point, centre + half),
        )
        for lane, taken in enumerate(lanes):
            if all(right < other_left or other_right < left for other_left, other_right in taken):
                taken.append((left, right))
                placed.append((lane, centre, gene))
                break
    return placed


def _shade_interval(axes: Axes, locus: Locus) -> list[tuple[Any, str]]:
    region = (
        [(axes.axvspan(*locus.region, color="#EEF1F4", lw=0, zorder=-1), "Region")] if locus.region else []
    )
    band = axes.axvspan(*locus.interval, color="#FBE8D3", lw=0.8, zorder=0)
    return [(band, "95% credible interval")] * (locus.call["CS_START"] is not None) + region


def _draw_genes(
    axes: Axes, locus: Locus, placed: list[tuple[int, float, dict[str, Any]]], total: int
) -> None:
    _shade_interval(axes, locus)
    axes.axvline(locus.call["BP"], color=style.VERMILION, lw=0.6, zorder=1)
    for rank, (lane, centre, gene) in enumerate(placed):
        colour = style.BLUE if rank else style.INK
        axes.plot([gene["START"], gene["END"]], [lane, lane], color=colour, lw=3, solid_capstyle="butt")
        tip = {"+": (gene["END"], 9), "-": (gene["START"], 8)}.get(gene["STRAND"])
        if tip or gene["END"] - gene["START"] < np.ptp(locus.searched) / 400:
            x, shape = tip or (gene["START"], "|")
            axes.plot(x, lane, marker=shape, color=colour, ms=4 if tip else 3, mew=0 if tip else 1)
        name, weight = style.shorten(gene["GENE"], 24), "normal" if rank else "bold"
        axes.text(centre, lane - 0.22, name, ha="center", size=_GENE_TEXT, style="italic", weight=weight)
    if not placed:
        axes.text(0.01, 0.5, "No gene here", transform=axes.transAxes, va="center", size=style.SMALL_TEXT)
    axes.set_ylim(max((lane for lane, _, _ in placed), default=0) + 0.5, -0.9)
    axes.set_yticks([])
    axes.set_ylabel("Genes" if len(placed) == total else f"Genes\n({len(placed)} of {total})")
    axes.spines[["top", "right"]].set_visible(True)
    axes.spines[:].set_color(style.GREY)
    label_positions(axes, locus.call["CHR"], *locus.searched, locus.searched[1], locus.unit)


def _draw_snps(figure: Figure, axes: Axes, locus: Locus) -> None:
    snps = locus.snps.drop_nulls("HEIGHT").with_columns(pl.col("R2").fill_null(0)).sort("R2")
    positions, heights = snps["BP"].to_numpy(), snps["HEIGHT"].to_numpy()
    bands = _shade_interval(axes, locus)
    axes.scatter(
        positions,
        heights,
        13 if len(snps) > 100 else 22,
        _R2_COLOURS(_R2_SCALE(snps["R2"].to_numpy())),
        lw=0.2,
        ec="white",
        zorder=2,
    )
    (lead,) = axes.plot(locus.call["BP"], locus.lead_height, clip_on=False, **style.CALL)
    axes.set_ylim(0, 1.1 * (heights.max(initial=locus.lead_height) or 1))
    axes.set_ylabel(locus.height_label)
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    start, end = locus.searched
    start, end = positions.astype(float).min(initial=start), positions.astype(float).max(initial=end)
    label_positions(
        axes,
        locus.call["CHR"],
        start - (end - start) / 80,
        end + (end - start) / 80,
        locus.searched[1],
        locus.unit,
    )
    axes.set_title(f"{style.shorten(locus.trait, 26)}, call {locus.call['CALL']}")
    legend = [(lead, style.shorten(snp_name(locus.call), 24))]
    style.legend_above(axes, legend + bands)

    box = axes.get_position()
    key = figure.add_axes((box.x1 + 0.02, box.y0 + box.height * 0.15, 0.012, box.height * 0.7))
    bar = figure.colorbar(ScalarMappable(_R2_SCALE, _R2_COLOURS), cax=key, ticks=_R2_STEPS)
    bar.set_label("r² with the call", size=style.SMALL_TEXT, labelpad=4)
    key.spines[:].set_visible(False)


def close_up(locus: Locus) -> Figure:
    """The SNPs around a call and, enlarged beneath them, the stretch that was searched for genes."""
    placed = [] if locus.genes is None else _lanes(locus.genes, *locus.searched)
    track = _LANE_INCHES * (max((lane for lane, _, _ in placed), default=0) + 1.4)
    below = 0.0 if locus.genes is None else track + 0.32
    height = 2.5 + below
    figure = Figure((_WIDTH, height))
    axes = style.add_axes(figure, _LEFT, 0.48 + below, _RIGHT, 0.32)
    _draw_snps(figure, axes, locus)
    if locus.genes is not None:
        axes.set_xlabel("")
        for label in axes.get_xticklabels():
            label.set_bbox({"fc": "white", "lw": 0, "pad": 1})
        lower = style.add_axes(figure, _LEFT, 0.48, _RIGHT, height - 0.48 - track)
        _draw_genes(lower, locus, placed, len(locus.genes))
        for side, position in enumerate(locus.searched):
            ends = (position, 0), (side, 1), axes.get_xaxis_transform(), lower.transAxes
            figure.add_artist(ConnectionPatch(*ends, color=style.LIGHT_GREY, lw=0.6, zorder=-1))
    return figure


def is_binary(groups: pl.DataFrame) -> bool:
    """Whether the trait is 0 or 1. A proportion has the same extremes, but its sums are not whole."""
    total = pl.col("MEAN") * pl.col("N")
    whole = (total - total.round()).abs() <= 1e-6 * total
    return bool(groups.select((pl.col("MIN", "MAX").is_in([0.0, 1.0]) & whole).all()).to_numpy().all())


def _draw_boxes(axes: Axes, rows: list[dict[str, Any]]) -> None:
    columns = {"whislo": "MIN", "q1": "Q1", "med": "MEDIAN", "q3": "Q3", "whishi": "MAX", "mean": "MEAN"}
    axes.bxp(
        [{key: row[column] for key, column in columns.items()} for row in rows],
        widths=0.5,
        showfliers=False,
        showmeans=True,
        patch_artist=True,
        boxprops={"facecolor": _PALE_BLUE, "edgecolor": style.INK, "linewidth": 0.6},
        whiskerprops={"color": style.INK, "linewidth": 0.6},
        capprops={"color": style.INK, "linewidth": 0.6},
        medianprops={"color": style.BLUE, "linewidth": 1.4},
        meanprops={"marker": "o", "ms": 4, "mfc": "white", "mec": style.INK, "mew": 0.7},
    )


def _draw_shares(axes: Axes, rows: list[dict[str, Any]]) -> None:
    shares = [row["MEAN"] for row in rows]
    bars = axes.bar(range(1, len(rows) + 1), shares, 0.5, color=_PALE_BLUE, ec=style.INK, lw=0.6)
    axes.bar_label(bars, [f"{share:.0%}" for share in shares], padding=2, size=style.SMALL_TEXT)
    axes.set(xlim=(0.5, len(rows) + 0.5), ylim=(0, 1.1))


def by_genotype(call: dict[str, Any], groups: pl.DataFrame, trait_label: str) -> Figure:
    """Boxes of quartiles with whiskers to the extremes or, for a 0/1 trait, the share of ones."""
    figure = Figure((2.8, 2.5))
    axes = style.add_axes(figure, 0.72, 0.6, 0.15, 0.32)
    rows = groups.sort("COPIES").to_dicts()
    if is_binary(groups):
        _draw_shares(axes, rows)
        axes.set_ylabel(f"{style.shorten(trait_label, 24)}:\nshare with value 1")
    else:
        _draw_boxes(axes, rows)
        axes.set_ylabel(style.shorten(trait_label, 26))
    polyploid = rows[0]["GENOTYPE"].count("/") > 1
    labels = [
        f"{row['COPIES']}\n({row['N']:,})"
        if polyploid
        else f"{style.shorten(row['GENOTYPE'], 9)}\nn = {row['N']:,}"
        for row in rows
    ]
    axes.set_xticks(range(1, len(rows) + 1), labels)
    name = snp_name(call)
    axes.set_xlabel(
        f"Copies of {call['A1'][:6]} at {style.shorten(name, 18)} (n)"
        if polyploid
        else style.shorten(name, 30)
    )
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.set_title(f"Call {call['CALL']}", loc="right")
    return figure
