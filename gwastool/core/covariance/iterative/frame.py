"""Orthonormal coordinates that start with some given axes, at the cost of those axes alone."""

import numpy as np

from gwastool.core.arrays import Floats
from gwastool.core.regression.least_squares import without
from gwastool.core.wide import inner, mixed


class Frame:
    """The other axes come from a product of reflections, which is applied as one block."""

    def __init__(self, axes: Floats) -> None:
        """`axes` is (r, n), orthonormal and in single precision."""
        self._axes, self._rank = axes, len(axes)
        corner = axes[:, : len(axes)].astype(float)
        self._signs = np.where(corner.diagonal() < 0, -1, 1).astype(np.float32)
        self._inverse = np.linalg.inv(np.eye(len(axes)) + (corner * self._signs).T).astype(np.float32)

    def embed(self, rows: Floats) -> Floats:
        rank, out = self._rank, rows.astype(np.float32)
        leading = inner(out, self._axes)
        out -= mixed((leading + out[..., :rank] * self._signs) @ self._inverse.T, self._axes)
        out[..., :rank] = leading
        return out.astype(rows.dtype, copy=False)

    def restore(self, embedded: Floats) -> Floats:
        rank, out = self._rank, embedded.astype(np.float32)
        leading = out[..., :rank].copy()
        out[..., :rank] = 0
        turned = inner(out, self._axes) @ self._inverse
        out[..., :rank] = -turned * self._signs
        out += mixed(leading - turned, self._axes)
        return out.astype(embedded.dtype, copy=False)


def new_axes(rows: Floats, known: list[Floats], least: float) -> Floats:
    """Orthonormal rows for what `rows` have beside the `known` axes, where that is longer than `least`."""
    for floor in least**2, 0.25:  # the second round removes the first's rounding error
        for axes in known:
            rows = without(rows, axes)
        double = rows.astype(float)
        squares, turn = np.linalg.eigh(double @ double.T)
        kept = squares > floor
        rows = ((turn[:, kept] / np.sqrt(squares[kept])).T @ double).astype(np.float32)
    return rows
