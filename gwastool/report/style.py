"""The look that all figures share."""

from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

# Okabe and Ito's colours, which stay apart under every common colour blindness.
BLUE, ORANGE, GREEN, VERMILION = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PURPLE, SKY, YELLOW = "#CC79A7", "#56B4E9", "#F0E442"
INK, GREY, LIGHT_GREY, BAND = "#222222", "#7C858E", "#AEB5BD", "#EDF0F3"
_SERIES = (BLUE, ORANGE, GREEN, INK, SKY, YELLOW, VERMILION, PURPLE, LIGHT_GREY)
_MARKERS = "os^Dv<P>"

PAGE_WIDTH = 7.2  # inches: two columns of a journal
SMALL_TEXT = 7.0  # points
LOG_P = "\N{MINUS SIGN}log₁₀ P"

# Shape as well as colour tells calls from candidates.
CALL: dict[str, Any] = {
    "marker": "D",
    "ms": 5,
    "mfc": VERMILION,
    "mec": INK,
    "mew": 0.5,
    "ls": "",
    "zorder": 5,
}
CANDIDATE: dict[str, Any] = {
    "marker": "o",
    "ms": 3.4,
    "mfc": BLUE,
    "mec": "white",
    "mew": 0.35,
    "ls": "",
    "zorder": 4,
}
DOT: dict[str, Any] = {"marker": "o", "mew": 0, "ls": ""}
CUTOFF: dict[str, Any] = {"color": INK, "lw": 0.6, "ls": (0, (5, 3))}

_SETTINGS: dict[Any, Any] = {
    "text.parse_math": False,  # a `$` in a name is a dollar sign
    "text.color": INK,
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-4, 6),
    "xtick.labelsize": SMALL_TEXT,
    "ytick.labelsize": SMALL_TEXT,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "legend.fontsize": SMALL_TEXT,
    "legend.title_fontsize": SMALL_TEXT,
    "legend.frameon": False,
    "legend.handletextpad": 0.4,
    "legend.columnspacing": 1.2,
    "pdf.fonttype": 42,  # editable text, as journals ask
}


def apply() -> None:
    """Also sets aside the user's matplotlibrc, which could send names through TeX."""
    mpl.rcdefaults()
    mpl.rcParams.update(_SETTINGS)


def colour(index: int) -> str:
    return _SERIES[index % len(_SERIES)]


def marker(index: int) -> str:
    return _MARKERS[index % len(_MARKERS)]


def add_axes(figure: Figure, left: float, bottom: float, right: float, top: float) -> Axes:
    """Axes inside these margins, in inches. Automatic layout would draw each figure twice."""
    width, height = figure.get_size_inches()
    return figure.add_axes(
        (left / width, bottom / height, 1 - (left + right) / width, 1 - (bottom + top) / height)
    )


def make_room_below(axes: Axes, inches: float) -> None:
    """For the only axes of a figure, which keep their size."""
    figure, box = axes.figure, axes.get_position()
    assert isinstance(figure, Figure)
    before = figure.get_figheight()
    figure.set_figheight(after := before + max(inches, 0))
    axes.set_position((box.x0, 1 - (1 - box.y0) * before / after, box.width, box.height * before / after))


def panel(width: float, height: float, top: float = 0.32) -> tuple[Figure, Axes]:
    figure = Figure((width, height))
    return figure, add_axes(figure, 0.62, 0.48, 0.15, top)


def panels(width: float, height: float, count: int) -> tuple[Figure, list[Axes]]:
    """A row of axes, laid out around their labels."""
    figure = Figure((width, height), layout="constrained")
    return figure, [figure.add_subplot(1, count, index + 1) for index in range(count)]


def round_ticks(most: int, integer: bool = False) -> MaxNLocator:
    return MaxNLocator(most, integer=integer, steps=[1, 2, 5, 10])


def size_in_points(axes: Axes) -> tuple[float, float]:
    scale = 72 / axes.figure.dpi
    return axes.bbox.width * scale, axes.bbox.height * scale


def text_width(text: str, size: float = SMALL_TEXT) -> float:
    """A generous guess, in points."""
    return size * sum(0.72 if letter.isupper() else 0.63 for letter in text)


def shorten(name: str, most: int) -> str:
    """Cut from the middle, since related names differ at one end or the other."""
    if len(name) <= most:
        return name
    tail = (most - 1) // 2
    return f"{name[: most - 1 - tail]}…{name[-tail:]}"


def legend_above(axes: Axes, entries: Sequence[tuple[Artist, str]]) -> None:
    if entries:
        handles, labels = zip(*entries, strict=True)
        axes.legend(
            handles, labels, loc="lower right", bbox_to_anchor=(1, 1), ncols=len(entries), borderaxespad=0.1
        )
