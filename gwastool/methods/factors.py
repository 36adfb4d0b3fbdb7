"""Decides whether a covariate of whole numbers is an amount, with one slope, or names groups."""

from collections.abc import Sequence

import numpy as np

from gwastool.core.arrays import Floats
from gwastool.core.ranking import standardised
from gwastool.core.significance import p_value

_CLEARLY_BETTER = 0.01  # P of the F test of a mean for each number against one slope


def with_factors(
    covariates: Floats, names: Sequence[str], factors: Sequence[int]
) -> tuple[Floats, list[str]]:
    """The (c, n) covariates and their names, with the rows `factors` dummy-coded at the end."""
    kept = [row for row in range(len(covariates)) if row not in factors]
    parts, titles = [covariates[kept]], [names[row] for row in kept]
    for row in factors:
        levels = np.unique(covariates[row])[1:]
        parts.append((covariates[row] == levels[:, None]).astype(float))
        titles += [f"{names[row]}={level:g}" for level in levels]
    return np.vstack(parts), titles


def _left_within_groups(trait: Floats, covariates: Floats, labels: Floats) -> tuple[float, int]:
    """The residual sum of squares and its degrees of freedom, with a mean for each label."""
    _, groups, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    rows = np.array([row - (np.bincount(groups, row) / sizes)[groups] for row in (*covariates, trait)])
    spread = np.maximum(covariates.std(axis=1), 1e-300)[:, None]
    columns = np.where(np.abs(rows[:-1]) > 1e-9 * spread, rows[:-1] / spread, 0).T
    effects, _, rank, _ = np.linalg.lstsq(columns, rows[-1], rcond=1e-7)
    return float(np.square(rows[-1] - columns @ effects).sum()), len(trait) - len(sizes) - int(rank)


def better_as_factors(values: Floats, covariates: Floats, possible: Sequence[int]) -> tuple[int, ...]:
    """Those of the `possible` rows of the (c, n) covariates that fit the trait clearly better as factors."""
    factors: list[int] = []
    while undecided := [row for row in possible if row not in factors]:
        trait, model = standardised(values), with_factors(covariates, [""] * len(covariates), factors)[0]
        squares, freedom = _left_within_groups(trait, model, np.zeros(len(trait)))
        chances = {}
        for row in undecided:
            left, own = _left_within_groups(trait, model, covariates[row])
            if freedom > own >= len(trait) / 3 and left < squares:
                chances[row] = p_value(1 - left / squares, own, columns=freedom - own)
        if min(chances.values(), default=1) > _CLEARLY_BETTER:
            break
        factors.append(min(chances, key=chances.__getitem__))
    return tuple(sorted(factors))
