"""A call's effects across the environments, or the traits, of a joint analysis."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from gwastool.report import style
from gwastool.wording import listed_name

_ROW_INCHES, _WIDTH = 0.17, 4.2


def by_environment(call: dict[str, Any], rows: pl.DataFrame, own_units: bool) -> Figure:
    """Traits in their `own_units` share no axis, so their effects are drawn in standard errors."""
    names = [style.shorten(name, 24) for name in rows["ENV"]]
    effects, errors = (rows[column].to_numpy() for column in ("BETA", "SE"))
    clear = np.isin(list(map(listed_name, rows["ENV"])), (call["ACTS_ON"] or "").split(","))
    places = np.arange(len(rows))
    if own_units:
        names = [
            f"{name}: {own:+.3g}" if own == own else name for name, own in zip(names, effects, strict=True)
        ]
        effects, errors = effects / errors, errors / errors
    figure = Figure((_WIDTH, max(2.5, 0.85 + _ROW_INCHES * len(rows))))
    axes = style.add_axes(figure, 0.15 + max(map(style.text_width, names)) / 72, 0.48, 0.15, 0.32)
    axes.axvline(0, color=style.GREY, lw=0.6)
    if not own_units and call["BETA"] is not None:
        style.legend_above(axes, [(axes.axvline(call["BETA"], **style.CUTOFF), "on the mean")])
    axes.hlines(places, effects - 1.96 * errors, effects + 1.96 * errors, color=style.BLUE, lw=1)
    for chosen, fill in ((clear, style.BLUE), (~clear, "white")):
        axes.plot(effects[chosen], places[chosen], "o", ms=4, mfc=fill, mec=style.BLUE, mew=0.8)
    for place in places[np.isnan(effects)]:
        axes.annotate("one genotype", (0, place), (3, 0), textcoords="offset points", va="center", size=6)
    axes.set_yticks(places, names)
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.set_xlabel(
        f"Effect of a copy of allele {style.shorten(call['A1'], 8)}" + ", in standard errors" * own_units
    )
    axes.xaxis.set_major_locator(style.round_ticks(5))
    axes.set_title(f"Call {call['CALL']}")
    return figure
