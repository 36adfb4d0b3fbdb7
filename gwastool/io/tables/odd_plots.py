"""Points out plots that look like slips of typing."""

import logging

import numpy as np

from gwastool.core.arrays import Floats
from gwastool.io.sample_ids import ABSENT
from gwastool.io.tables.plots import Plots
from gwastool.wording import count_of

log = logging.getLogger("gwastool")

_CHANCE_COPIES = 0.02
_FEW_VALUES = 20


def warn_of_copies(plots: Plots) -> None:
    """A few plots of a check may agree by chance, and so may any without a design to tell them apart."""
    if not plots.factors:
        return
    for table, rows in plots.parts:
        keys = [table.samples, plots.environments[rows], *(codes[rows] for codes in plots.factors.values())]
        cells = np.nan_to_num(np.vstack([*keys, table.cells.values]), nan=np.inf)[:, table.matched]
        lines = np.array(table.cells.lines)[table.matched]
        copies = np.delete(lines, np.unique(cells, axis=1, return_index=True)[1])
        if len(copies) > _CHANCE_COPIES * len(lines):
            log.warning(
                "%s: %s the same as earlier ones, first on line %d. Were rows pasted twice?",
                *(table.path, count_of(len(copies), "plot"), copies[0]),
            )


def warn_of_outlier(plots: Plots, name: str, values: Floats) -> None:
    """In a line's mean, it would be hard to trace."""
    known = np.flatnonzero(np.isfinite(values) & (plots.lines != ABSENT))
    own, places = values[known], np.unique(plots.environments[known], return_inverse=True)[1]
    squares = np.square(own - (np.bincount(places, own) / np.bincount(places))[places])
    if len(np.unique(own)) > _FEW_VALUES and squares.max() > squares.sum() / 2:
        lines = [(table.path, line) for table in plots.tables for line in table.cells.lines]
        log.warning(
            "%s, line %d: %s is %g, which holds most of its variance. Is it right?",
            *(*lines[known[squares.argmax()]], name, own[squares.argmax()]),
        )
