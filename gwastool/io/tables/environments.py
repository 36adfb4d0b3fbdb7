"""The columns of a joint analysis: a trait in each environment, or several traits."""

from typing import NamedTuple

import numpy as np

from gwastool.core.arrays import Floats, Ints

_LEAST_CELLS, _SPARE_LINES = 3, 10
_ROUNDING = 1e-4  # of a column's variance


class Environments(NamedTuple):
    names: list[str]
    values: Floats  # (E, samples), NaN where absent
    units: Floats  # (E,): the change in each that counts as the same effect

    def of(self, samples: Ints) -> "Environments":
        return self._replace(values=self.values[:, samples])

    def _only(self, kept: list[int]) -> "Environments":
        return Environments([self.names[at] for at in kept], self.values[kept], self.units[kept])

    def varying(self) -> "Environments":
        seen = (row[np.isfinite(row)] for row in self.values)
        return self._only(
            [
                at
                for at, own in enumerate(seen)
                if len(own) >= _LEAST_CELLS and np.ptp(own) > 1e-9 * np.abs(own).max()
            ]
        )

    def independent(self) -> "Environments":
        """Without copies, sums and means of the earlier ones."""
        kept: list[int] = []
        for at, row in enumerate(self.values):
            if not any(_follows(row, self.values[some]) for some in [kept, *([one] for one in kept)] if some):
                kept.append(at)
        return self._only(kept)


def _follows(row: Floats, others: Floats) -> bool:
    table = np.vstack([others, row])
    table = table[:, np.isfinite(table).all(axis=0)]
    if table.shape[1] < len(others) + _SPARE_LINES:
        return False
    table -= table.mean(axis=1, keepdims=True)
    table /= np.linalg.norm(table, axis=1, keepdims=True) + 1e-300
    left = table[-1] - np.linalg.lstsq(table[:-1].T, table[-1])[0] @ table[:-1]
    return bool(table[-1].any() and left @ left < _ROUNDING)


def of_any_units(names: list[str], values: Floats, used: Ints) -> tuple[Environments, Floats]:
    """With each sample's mean of the columns, once they are standardised among the `used` samples.

    A column that falls as the others rise is turned round, or it would cancel them.
    """
    own = Environments(names, values, np.arange(len(names), dtype=float)).of(used).varying()
    values, spreads = values[own.units.astype(np.int64)], np.nanstd(own.values, axis=1)
    scores = (values - np.nanmean(own.values, axis=1, keepdims=True)) / spreads[:, None]
    seen, filled = np.isfinite(scores), np.where(np.isfinite(scores), scores, 0)
    signs = np.ones(len(scores))
    if len(scores):
        axis = np.linalg.eigh(filled[:, used] @ filled[:, used].T)[1][:, -1]
        signs[axis * axis[0] < 0] = -1
    means = signs @ filled / np.where(seen.any(axis=0), seen.sum(axis=0), np.nan)
    return Environments(own.names, values, signs * spreads), means
