"""The close-up of a call: its SNPs, its genes, and the LD among its SNPs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import ConnectionPatch

from gwastool.io.positions import Unit
from gwastool.report import style
from gwastool.report.call_tables import span
from gwastool.report.genome import label_positions

_R2_STEPS = (0, 0.2, 0.4, 0.6, 0.8, 1)
# Darker with LD, so the order survives colour blindness and grey print.
_R2_COLOURS = ListedColormap(["#CDD2D7", "#9BD93C", "#22A884", "#31678E", "#460B5E"])
_R2_SCALE = BoundaryNorm(_R2_STEPS, _R2_COLOURS.N, clip=True)
_GENE_LANES = 6
_LANE_INCHES = 0.21
_WIDTH, _LEFT, _RIGHT = style.PAGE_WIDTH, 0.62, 0.76
_GENE_TEXT = 6.0
_RING: dict[str, Any] = {
    "marker": "o",
    "ms": 5.5,
    "mfc": "none",
    "mec": style.INK,
    "mew": 0.6,
    "ls": "",
    "zorder": 3,
}
_HEATMAP_INCHES = 1.55


@dataclass(frozen=True)
class Locus:
    trait: str
    call: dict[str, Any]  # its row of the calls
    snps: pl.DataFrame  # BP R2 HEIGHT MEMBER, and any BLOCK
    lead_height: float
    height_label: str
    genes: pl.DataFrame | None  # `highlights.ranked`
    gene_window: int
    unit: Unit

    @property
    def block(self) -> pl.DataFrame:
        return self.snps.drop_nulls("BLOCK") if "BLOCK" in self.snps else self.snps.clear()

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
    """The lane and the label's centre of each gene that finds room, in their order."""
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
    return [(band, "Its span")] * (locus.call["CS_START"] is not None) + region


def _draw_genes(
    axes: Axes, locus: Locus, placed: list[tuple[int, float, dict[str, Any]]], total: int
) -> None:
    _shade_interval(axes, locus)
    axes.axvline(locus.call["BP"], color=style.VERMILION, lw=0.6, zorder=1)
    for rank, (lane, centre, gene) in enumerate(placed):
        colour = style.GREEN if gene["MARKED"] else style.BLUE if rank else style.INK
        axes.plot([gene["START"], gene["END"]], [lane, lane], color=colour, lw=3, solid_capstyle="butt")
        tip = {"+": (gene["END"], 9), "-": (gene["START"], 8)}.get(gene["STRAND"])
        if tip or gene["END"] - gene["START"] < np.ptp(locus.searched) / 400:
            x, shape = tip or (gene["START"], "|")
            axes.plot(x, lane, marker=shape, color=colour, ms=4 if tip else 3, mew=0 if tip else 1)
        name, weight = style.shorten(gene["GENE"], 24), "bold" if gene["MARKED"] or not rank else "normal"
        axes.text(
            centre,
            lane - 0.22,
            name,
            ha="center",
            size=_GENE_TEXT,
            style="italic",
            weight=weight,
            color=style.GREEN if gene["MARKED"] else style.INK,
        )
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
    members = snps.filter("MEMBER")
    rings = axes.plot(members["BP"], members["HEIGHT"], **_RING) if len(members) else []
    (lead,) = axes.plot(locus.call["BP"], locus.lead_height, clip_on=False, **style.CALL)
    axes.set_ylim(0, 1.1 * (heights.max(initial=locus.lead_height) or 1))
    axes.set_ylabel(locus.height_label)
    axes.yaxis.set_major_locator(style.round_ticks(5))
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
    axes.set_title(f"{style.shorten(locus.trait, 20)}, call {locus.call['CALL']}")
    legend = [(lead, style.shorten(snp_name(locus.call), 18)), *((ring, "Credible set") for ring in rings)]
    style.legend_above(axes, legend + bands)

    box = axes.get_position()
    key = figure.add_axes((box.x1 + 0.02, box.y0 + box.height * 0.15, 0.012, box.height * 0.7))
    bar = figure.colorbar(ScalarMappable(_R2_SCALE, _R2_COLOURS), cax=key, ticks=_R2_STEPS)
    bar.set_label("r² with the call", size=style.SMALL_TEXT, labelpad=4)
    key.spines[:].set_visible(False)


def _draw_heatmap(figure: Figure, locus: Locus, block: pl.DataFrame) -> None:
    """The SNPs stand evenly along the top, and a pair's cell lies where their diagonals meet."""
    height, count = figure.get_figheight(), len(block)
    axes = style.add_axes(figure, _LEFT, 0.08, _RIGHT, height - _HEATMAP_INCHES + 0.22)
    order = np.argsort(positions := block["BP"].to_numpy(), kind="stable")
    r2 = np.array([cell.split(",") for cell in block["BLOCK"]], float)[np.ix_(order, order)] / 100
    positions, (one, other) = positions[order], np.indices((count + 1, count + 1)) - 0.5
    pairs = np.ma.masked_array(r2, np.tri(count, dtype=bool))
    mesh = axes.pcolormesh(
        (one + other) / 2, (one - other) / 2, pairs, cmap="Reds", vmin=0, vmax=1, lw=0.15, ec="white"
    )
    start, end = locus.region or locus.interval
    if len(inside := np.flatnonzero((positions >= start) & (positions <= end))):
        axes.fill_between(
            [inside[0] - 0.5, inside[-1] + 0.5], 0, count / 20, color="#DDE2E7", lw=0, clip_on=False
        )
    level = count / 40
    axes.plot(np.arange(count), np.full(count, level), color=style.GREY, ms=2, clip_on=False, **style.DOT)
    members = np.flatnonzero(block["MEMBER"].to_numpy()[order])
    axes.plot(members, np.full(len(members), level), clip_on=False, **_RING)
    lead = np.flatnonzero(
        (block["SNP"].to_numpy()[order] == locus.call["SNP"]) & (positions == locus.call["BP"])
    )[:1]
    axes.plot(lead, np.full(len(lead), level), clip_on=False, **style.CALL)
    for place, align in ((0, "left"), (count - 1, "right")):
        text = span(positions[place], positions[place], locus.unit)
        axes.annotate(
            text,
            (place, level),
            (0, 5),
            textcoords="offset points",
            ha=align,
            size=style.SMALL_TEXT,
            annotation_clip=False,
        )
    axes.set(xlim=(-0.5, count - 0.5), ylim=(-count / 2, 0))
    axes.set_axis_off()
    box = axes.get_position()
    key = figure.add_axes((box.x1 + 0.02, box.y0 + box.height * 0.1, 0.012, box.height * 0.8))
    figure.colorbar(mesh, cax=key, ticks=[0, 0.5, 1]).set_label(
        "r² of a pair", size=style.SMALL_TEXT, labelpad=4
    )
    key.spines[:].set_visible(False)


def close_up(locus: Locus) -> Figure:
    """The SNPs around a call; beneath them the stretch that was searched for genes, and the heatmap."""
    placed = [] if locus.genes is None else _lanes(locus.genes, *locus.searched)
    track = _LANE_INCHES * (max((lane for lane, _, _ in placed), default=0) + 1.4)
    foot = _HEATMAP_INCHES * (len(locus.block) > 1)
    below = foot + (0.0 if locus.genes is None else track + 0.32)
    height = 2.5 + below
    figure = Figure((_WIDTH, height))
    axes = style.add_axes(figure, _LEFT, 0.48 + below, _RIGHT, 0.32)
    _draw_snps(figure, axes, locus)
    if locus.genes is not None:
        axes.set_xlabel("")
        for label in axes.get_xticklabels():
            label.set_bbox({"fc": "white", "lw": 0, "pad": 1})
        lower = style.add_axes(figure, _LEFT, 0.48 + foot, _RIGHT, height - 0.48 - foot - track)
        _draw_genes(lower, locus, placed, len(locus.genes))
        for side, position in enumerate(locus.searched):
            ends = (position, 0), (side, 1), axes.get_xaxis_transform(), lower.transAxes
            figure.add_artist(ConnectionPatch(*ends, color=style.LIGHT_GREY, lw=0.6, zorder=-1))
    if foot:
        _draw_heatmap(figure, locus, locus.block)
    return figure
