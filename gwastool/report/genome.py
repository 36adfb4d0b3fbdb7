"""Chromosomes laid end to end along a figure's x axis."""

import re

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from gwastool.core.arrays import Floats, Ints
from gwastool.io.chromosomes import chromosome_ranks
from gwastool.io.positions import STEPS_A_CENTIMORGAN, Unit
from gwastool.report import style

_MOST_BANDS = 60
_UNPLACED, _UNPLACED_SHARE = "unplaced", 0.06


def chromosome_ends(sites: pl.LazyFrame) -> pl.LazyFrame:
    """The first and last CHR and BP of each chromosome, and any 0 that it has for a position."""
    ends = sites.group_by("CHR", pl.col("BP").sign().alias("PLACED")).agg(
        first=pl.min("BP"), last=pl.max("BP")
    )
    return ends.unpivot(["first", "last"], index="CHR", value_name="BP").select("CHR", "BP")


class Genome:
    def __init__(self, sites: pl.DataFrame, unit: Unit = "bp") -> None:
        """Just long enough to hold these CHR and BP. SNPs without a position share a last band."""
        every = chromosome_ends(sites.lazy()).sort("CHR").collect()
        ends, self.unit = every.filter(pl.col("BP") > 0), unit
        # Spellings of one chromosome, such as 1 and chr1, share a place.
        ends = ends.with_columns(rank=chromosome_ranks(ends))
        self._rank = dict(ends.select("CHR", "rank").rows())
        extents = ends.group_by("rank").agg(
            pl.col("CHR").first(), first=pl.col("BP").min(), last=pl.col("BP").max()
        )
        rows = extents.sort("rank").drop("rank").rows()
        self._unplaced_span = max(int(_UNPLACED_SHARE * sum(last - first for _, first, last in rows)), 1000)
        if len(ends) < len(every):
            rows.append((_UNPLACED, 0, self._unplaced_span))
        self.names = [name for name, _, _ in rows]
        self._first = np.array([first for _, first, _ in rows], dtype=float)
        spans = np.array([last - first + 1 for _, first, last in rows], dtype=float)
        gap = spans.sum() * min(0.012, 0.15 / len(rows))
        widths = spans + gap
        for _ in range(20 * (len(rows) <= _MOST_BANDS)):  # room for each name, if need be upright
            widths = np.maximum(widths, widths.sum() / (_MOST_BANDS + 1))
        self._edges, self._last = np.concatenate([[0], np.cumsum(widths)]), self._first + spans
        self._starts = self._edges[:-1] + (widths - spans) / 2

    @property
    def chromosomes(self) -> list[str]:
        return list(self._rank)

    def holding(self, sites: pl.DataFrame) -> pl.DataFrame:
        """Those on its chromosomes, with any beyond an end drawn in to it."""
        own = sites.filter(pl.col("CHR").is_in(list(self._rank)))
        index = self.index(own)
        return own.with_columns(BP=own["BP"].to_numpy().clip(self._first[index], self._last[index]))

    def index(self, sites: pl.DataFrame) -> Ints:
        codes = (
            sites["CHR"].cast(pl.Enum(list(self._rank)), strict=False).to_physical().fill_null(0).to_numpy()
        )
        return np.where(
            sites["BP"].to_numpy() > 0, np.take([*self._rank.values(), 0], codes), len(self.names) - 1
        )

    def x(self, sites: pl.DataFrame) -> Floats:
        """A SNP without a position is put where its name says, so that every figure agrees."""
        positions = sites["BP"]
        if (unplaced := positions == 0).any():
            positions = positions.zip_with(
                ~unplaced, (sites["SNP"].hash() % self._unplaced_span).cast(pl.Int64)
            )
        x: Floats = (self._starts - self._first)[self.index(sites)] + positions.to_numpy()
        return x

    def label(self, axes: Axes, bands: bool = False) -> None:
        """Name the chromosomes, or some of many contigs. `bands` shades every other one."""
        margin = 0.006 * self._edges[-1]
        axes.set_xlim(-margin, self._edges[-1] + margin)
        if len(self.names) == 1 and self._rank:
            self._label_positions(axes)
            return
        points_per_bp = style.size_in_points(axes)[0] / self._edges[-1]
        centres = (self._edges[:-1] + self._edges[1:]) / 2
        labels, few = self._without_shared_prefix(), len(self.names) <= _MOST_BANDS
        labels = [style.shorten(name, 18) for name in labels]
        spots, halves = centres * points_per_bp, np.array([style.text_width(name) / 2 + 1 for name in labels])
        axes.set_xlabel("Chromosome" if few else f"Chromosome or contig ({len(labels):,} in all)")
        if not few:
            shown, taken = list[int](), -np.inf
            for index, (spot, half) in enumerate(zip(spots, halves, strict=True)):
                if spot - half > max(taken, -20) and spot + half < self._edges[-1] * points_per_bp + 8:
                    shown, taken = [*shown, index], spot + half + 12
            axes.set_xticks(centres[shown], [labels[index] for index in shown])
        elif np.all(np.diff(spots) >= halves[1:] + halves[:-1]):
            axes.set_xticks(centres, labels)
        else:
            axes.set_xticks(centres, labels, rotation=90, size=6)
            style.make_room_below(axes, (2 * halves.max() - 8) / 72)
        if bands and few:
            for start, end in zip(self._edges[1::2], self._edges[2::2], strict=False):
                axes.axvspan(start, end, color=style.BAND, lw=0, zorder=0)

    def _without_shared_prefix(self) -> list[str]:
        short = [re.sub(r"(?i)^chr(?:omosome)?_?(?=.)", "", name) for name in self.names]
        return short if len(set(short)) == len(short) else self.names

    def _label_positions(self, axes: Axes) -> None:
        shift = self._first[0] - self._starts[0]
        low, high = axes.get_xlim()
        label_positions(axes, self.names[0], low + shift, high + shift, high + shift, self.unit, shift)


def label_positions(
    axes: Axes, chromosome: str, start: float, end: float, typical: float, held_in: Unit, shift: float = 0
) -> None:
    """Show one chromosome from `start` to `end`, where position `shift` lies at x = 0.

    The unit suits the `typical` position, so that two panels can share it.
    """
    unit, name = (1e6, "Mb") if typical >= 1e6 else (1e3, "kb") if typical >= 1e3 else (1, "bp")
    if held_in == "cM":
        unit, name = STEPS_A_CENTIMORGAN, held_in
    axes.set_xlim(start - shift, end - shift)
    round_positions = style.round_ticks(7, integer=True).tick_values(start, end)
    ticks = [tick for tick in round_positions if max(start, 0) <= tick <= end]
    decimals = max((len(f"{tick / unit:.6f}".rstrip("0").partition(".")[2]) for tick in ticks), default=0)
    axes.set_xticks([tick - shift for tick in ticks], [f"{tick / unit:,.{decimals}f}" for tick in ticks])
    axes.set_xlabel(f"Position on {chromosome_name(chromosome)} ({name})")


def chromosome_name(name: str) -> str:
    return f"chromosome {name}" if len(name) <= 3 else style.shorten(name, 40)
