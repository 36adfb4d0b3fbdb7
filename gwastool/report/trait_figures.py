"""Figures of the trait itself: by a call's genotype, and by the number of raising alleles."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from gwastool.core.arrays import Floats, Ints
from gwastool.report import style
from gwastool.report.locus_figures import snp_name

_PALE_BLUE = "#CFE6F5"
_MOST_SCORES, _LEAST_A_SCORE = 10, 5
_MOST_BARS, _MOST_DOTS = 30, 5000


def is_scored(values: pl.Series) -> bool:
    """Whether it has so few values that quartiles would say little."""
    return values.n_unique() <= min(_MOST_SCORES, len(values) // _LEAST_A_SCORE)


def binary_counts(groups: pl.DataFrame) -> pl.DataFrame | None:
    """COPIES, OBSERVED and len of a 0/1 trait, from the groups alone. A proportion's sums are not whole."""
    total = pl.col("MEAN") * pl.col("N")
    whole = (total - total.round()).abs() <= 1e-6 * total
    if not groups.select((pl.col("MIN", "MAX").is_in([0.0, 1.0]) & whole).all()).to_numpy().all():
        return None
    parts = enumerate((pl.col("N") - total, total))
    return pl.concat(
        groups.select("COPIES", OBSERVED=float(value), len=count.round()) for value, count in parts
    )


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


def _draw_shares(axes: Axes, places: Ints, values: Floats, counts: Floats, width: float) -> None:
    """A bar at each place, divided among the trait's values, with the highest at the foot."""
    (bars, bar_of), (scores, score_of) = (np.unique(own, return_inverse=True) for own in (places, -values))
    shares = np.zeros((len(scores), len(bars)))
    np.add.at(shares, (score_of, bar_of), counts)
    shares /= shares.sum(axis=0)
    colours = colormaps["Blues"](np.linspace(0.85, 0.08, len(scores)))
    for score, own, tops, colour in zip(-scores, shares, shares.cumsum(axis=0), colours, strict=True):
        axes.bar(bars, own, width, tops - own, color=colour, ec=style.INK, lw=0.3, label=f"{score + 0:g}")
    for bar, share in zip(bars, shares[0], strict=True) if len(scores) == 2 and len(bars) < 14 else ():
        light = share > 0.85
        axes.text(
            bar,
            share + (-0.08 if light else 0.02),
            f"{share:.0%}",
            ha="center",
            size=6,
            color="white" if light else style.INK,
        )
    axes.set_ylim(0, 1)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(
        loc="center left",
        bbox_to_anchor=(1, 0.5),
        reverse=True,
        handlelength=0.8,
        borderaxespad=0,
        title="Value",
    )


def by_genotype(
    call: dict[str, Any], groups: pl.DataFrame, counts: pl.DataFrame | None, trait_label: str
) -> Figure:
    """Boxes of quartiles with whiskers to the extremes or, given `counts`, the share of each value."""
    figure = Figure((2.8, 2.5))
    axes = style.add_axes(figure, 0.72, 0.6, 0.15 if counts is None else 0.5, 0.32)
    rows = groups.sort("COPIES").to_dicts()
    if counts is None:
        _draw_boxes(axes, rows)
        axes.set_ylabel(style.shorten(trait_label, 26))
        axes.yaxis.set_major_locator(style.round_ticks(6))
    else:
        copies, values, sizes = (counts[name].to_numpy() for name in ("COPIES", "OBSERVED", "len"))
        _draw_shares(axes, np.searchsorted([row["COPIES"] for row in rows], copies) + 1, values, sizes, 0.7)
        axes.set(xlim=(0.5, len(rows) + 0.5), ylabel=f"{style.shorten(trait_label, 24)}:\nshare of lines")
    polyploid, name = rows[0]["GENOTYPE"].count("/") > 1, snp_name(call)
    labels = [
        f"{row['COPIES']}\n({row['N']:,})"
        if polyploid
        else f"{style.shorten(row['GENOTYPE'], 9)}\nn = {row['N']:,}"
        for row in rows
    ]
    axes.set_xticks(range(1, len(rows) + 1), labels)
    axes.set_xlabel(
        f"Copies of {call['A1'][:6]} at {style.shorten(name, 18)} (n)"
        if polyploid
        else style.shorten(name, 30)
    )
    axes.set_title(f"Call {call['CALL']}", loc="right")
    return figure


def raising_alleles(lines: pl.DataFrame) -> tuple[Ints, Floats]:
    """The counts and the values of lines with most of the genotypes. A missing one counts as the median."""
    copies = lines["COPIES"].str.split(",").explode().cast(pl.Float64, strict=False).to_numpy()
    known = np.isfinite(copies := copies.reshape(len(lines), -1))
    usual = np.nanquantile(copies, 0.5, axis=0, method="lower")
    kept = (shares := known.mean(axis=1)) >= min(0.5, shares.max())
    return np.rint(np.where(known, copies, usual).sum(axis=1)).astype(int)[kept], lines[
        "OBSERVED"
    ].to_numpy()[kept]


def by_raising_alleles(lines: pl.DataFrame, trait_label: str) -> Figure:
    """Of lines with a value."""
    scored, figure = is_scored(lines["OBSERVED"]), Figure((4.2, 2.7))
    axes = style.add_axes(figure, 0.72, 0.48, 0.5 if scored else 0.15, 0.32)
    numbers, values = raising_alleles(lines)
    step = max(int(np.gcd.reduce(numbers - numbers.min())), 1)  # inbred lines have even numbers
    step *= -(-int(np.ptp(numbers) // step + 1) // _MOST_BARS)
    places = numbers - (numbers - numbers.min()) % step
    if scored:
        _draw_shares(axes, places, values, np.ones(len(values)), 0.8 * step)
        axes.set_ylabel(f"{style.shorten(trait_label, 24)}:\nshare of lines")
    else:
        random = np.random.default_rng(0)
        shown = random.permutation(len(values))[:_MOST_DOTS]
        across = places[shown] + random.uniform(-0.28, 0.28, len(shown)) * step
        axes.plot(
            across,
            values[shown],
            color=style.SKY,
            alpha=0.6,
            ms=2.6 if len(shown) < 1000 else 1.4,
            rasterized=True,
            **style.DOT,
        )
        groups, group_of, sizes = np.unique(places, return_inverse=True, return_counts=True)
        means = axes.hlines(
            np.bincount(group_of, values) / sizes,
            groups - 0.4 * step,
            groups + 0.4 * step,
            color=style.INK,
            lw=1.2,
        )
        style.legend_above(axes, [(means, "Mean")])
        axes.set_ylabel(style.shorten(trait_label, 30))
    ticks = np.arange(places.min(), places.max() + 1, step)
    axes.set_xticks(ticks[:: -(-len(ticks) // 12)])
    axes.set_xlabel("Raising alleles at the calls")
    return figure
