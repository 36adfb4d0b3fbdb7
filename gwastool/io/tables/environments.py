"""The columns of a joint analysis: a trait in each environment, or several traits."""

import itertools
import logging
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from gwastool.core.arrays import Floats, Ints
from gwastool.errors import InputError
from gwastool.wording import some_of

log = logging.getLogger("gwastool")

_LEAST_CELLS, _SPARE_LINES = 3, 10
_ROUNDING = 0.005  # of a column's variance
_CLEARLY = 2  # standard errors


class Environments(NamedTuple):
    names: list[str]
    values: Floats  # (E, samples), NaN where absent
    units: Floats  # (E,): the change in each that counts as the same effect

    def of(self, samples: Ints) -> Environments:
        return self._replace(values=self.values[:, samples])

    def _only(self, kept: list[int]) -> Environments:
        return Environments([self.names[at] for at in kept], self.values[kept], self.units[kept])

    def varying(self) -> Environments:
        seen = (row[np.isfinite(row)] for row in self.values)
        return self._only(
            [
                at
                for at, own in enumerate(seen)
                if len(own) >= _LEAST_CELLS and np.ptp(own) > 1e-9 * np.abs(own).max()
            ]
        )

    def independent(self) -> Environments:
        """Without copies, sums and means of the others."""
        kept = list(range(len(self.names)))
        for pair in itertools.combinations(kept, 2):
            if set(pair) <= set(kept) and _derived(self.values[list(pair)]) is not None:
                kept.remove(pair[1])
        while (at := _derived(self.values[kept])) is not None:
            del kept[at]
        return self._only(kept)


def _derived(values: Floats) -> int | None:
    """A row that the others give, among the samples that have all."""
    table = values[:, np.isfinite(values).all(axis=0)]
    if len(table) < 2 or table.shape[1] < len(table) + _SPARE_LINES:
        return None
    table = table - table.mean(axis=1, keepdims=True)
    table /= np.linalg.norm(table, axis=1, keepdims=True) + 1e-300
    unexplained = 1 / np.linalg.inv(table @ table.T + 1e-9 * np.eye(len(table))).diagonal()
    unexplained[~table.any(axis=1)] = 1
    least, second = np.sort(unexplained)[:2]
    if least > _ROUNDING:
        return None
    # A mean or a sum is better explained than its parts. Otherwise the last is the likeliest.
    return int(
        unexplained.argmin() if 1.5 * least < second else np.flatnonzero(unexplained < 10 * _ROUNDING)[-1]
    )


def _falls_with(row: Floats, other: Floats) -> bool:
    both = np.isfinite(row + other)
    if both.sum() < _SPARE_LINES or not np.ptp(row[both]) * np.ptp(other[both]):
        return False
    return bool(np.corrcoef(row[both], other[both])[0, 1] * np.sqrt(both.sum()) < -_CLEARLY)


def _mean(rows: Floats) -> Floats:
    counts = np.isfinite(rows).sum(axis=0)
    means: Floats = np.nansum(rows, axis=0) / np.where(counts, counts, np.nan)
    return means


def of_any_units(name: str, columns: Mapping[str, Floats], used: Ints) -> tuple[Environments, Floats]:
    """With each sample's mean of the columns, once they are standardised among the `used` samples.

    A column that clearly falls as the earlier ones rise is turned round, or it would cancel them.
    """
    given = Environments(list(columns), np.array(list(columns.values())), np.ones(len(columns))).of(used)
    if idle := [column for column in columns if column not in given.varying().names]:
        raise InputError(f"--joint {name}: column {idle[0]} is constant or all but empty. Leave it out.")
    own = given.independent()
    if derived := [column for column in columns if column not in own.names]:
        log.warning("--joint %s: left out %s, which the other columns give.", name, some_of(derived))
    values, units = np.array([columns[column] for column in own.names]), np.nanstd(own.values, axis=1)
    scores = (values - np.nanmean(own.values, axis=1, keepdims=True)) / units[:, None]
    for at in range(1, len(scores)):
        if _falls_with(scores[at, used], _mean(scores[:at, used])):
            log.info(
                "--joint %s: %s falls as the columns before it rise, so it is turned round.",
                name,
                own.names[at],
            )
            scores[at], units[at] = -scores[at], -units[at]
    return Environments(own.names, values, units), _mean(scores)
