"""Extends the leading axes until they hold V^-1 y for some traits y, by Davidson's method.

Every SNP's product with V^-1 y is then right, although the SNP itself lies mostly outside the axes.
"""

from typing import NamedTuple

import numpy as np

from gwastool.core import wide
from gwastool.core.arrays import Floats, Ints
from gwastool.core.covariance.iterative.frame import new_axes
from gwastool.core.covariance.iterative.lanczos import Basis
from gwastool.core.covariance.markers import Markers
from gwastool.core.regression.least_squares import without

_RATIOS = np.exp(np.arange(-4, 4.6, 0.25))
_START, _REACH = 14, 3  # places on that grid
_MOST_STEPS, _MOST_REUSED = 60, 96
_LEAST_VALUE = 1e-4


class Known(NamedTuple):
    """What one solution leaves for the next, which is often for much the same traits."""

    axes: Floats  # (a, n)
    images: Floats  # K times each
    across: Floats  # (a, r): those on the axes of the `Basis`

    @classmethod
    def nothing(cls, basis: Basis) -> Known:
        return cls(basis.vectors[:0], basis.vectors[:0], np.empty((0, len(basis.values))))


class Extension:
    def __init__(
        self, markers: Markers, basis: Basis, known: Known, traits: Floats, freedom: int, tolerance: float
    ) -> None:
        """`traits` are (k, n), centred and of unit length."""
        self._markers, self._basis, self._traits, self._freedom = markers, basis, traits, freedom
        self._axes, self._images, self._across = known
        self._leading = (traits @ basis.vectors.T).astype(float)
        self._log_determinants = np.log1p(np.outer(_RATIOS, basis.values)) @ basis.counts
        self._add(traits, 1e-4)
        levels: Ints = np.full(len(traits), _START)
        for _ in range(_MOST_STEPS):
            levels, moved = self._likeliest(levels)
            residuals = self._residuals(levels)
            sizes = np.linalg.norm(residuals, axis=1, keepdims=True)
            if (sizes > tolerance).any():
                self._add((residuals / np.maximum(sizes, tolerance))[sizes[:, 0] > tolerance], 0.01)
            elif not moved:
                break
        self.ratios: Floats = _RATIOS[levels]

    def known(self) -> Known:
        """Too many axes would slow every later embedding."""
        few = len(self._axes) <= _MOST_REUSED
        return Known(self._axes, self._images, self._across) if few else Known.nothing(self._basis)

    def _add(self, rows: Floats, least: float) -> None:
        if len(axes := new_axes(rows, [self._basis.vectors, self._axes], least)):
            images = self._markers.times(axes)
            self._axes, self._images = np.vstack([self._axes, axes]), np.vstack([self._images, images])
            self._across = np.vstack([self._across, wide.inner(images, self._basis.vectors)])
        among = wide.inner(self._images, self._axes).astype(float)
        self._among, self._own = (among + among.T) / 2, (self._traits @ self._axes.T).astype(float)

    def _solve(self, ratio: float) -> tuple[Floats, Floats, Floats]:
        """V^-1 y on the leading axes and on the new ones, and y'V^-1 y."""
        weights = 1 / (1 + ratio * self._basis.values)
        pulls = ratio * self._across * weights
        system = np.eye(len(pulls)) + ratio * (self._among - pulls @ self._across.T)
        own = np.linalg.solve(system, (self._own - self._leading @ pulls.T).T).T
        leading = self._leading * weights - own @ pulls
        return leading, own, np.sum(leading * self._leading, axis=1) + np.sum(own * self._own, axis=1)

    def _likeliest(self, levels: Ints) -> tuple[Ints, bool]:
        """Near the last, as the likelihood is too high at ratios that are far above those solved for."""
        tried = np.arange(max(levels.min() - 2 * _REACH, 0), min(levels.max() + _REACH + 1, len(_RATIOS)))
        squares = np.array([self._solve(ratio)[2] for ratio in _RATIOS[tried]]).T
        deviances = self._log_determinants[tried] + self._freedom * np.log(squares.clip(min=1e-30))
        best = tried[np.where(tried <= levels[:, None] + _REACH, deviances, np.inf).argmin(axis=1)]
        return best, bool((best != levels).any())

    def _residuals(self, levels: Ints) -> Floats:
        """y less V times its solution, beside the root of y'V^-1 y."""
        basis, out = self._basis, np.empty_like(self._traits)
        for level in np.unique(levels):
            chosen = levels == level
            leading, own, squares = (part[chosen] for part in self._solve(_RATIOS[level]))
            scales = _RATIOS[level] / np.sqrt(squares.clip(min=1e-30))[:, None]
            out[chosen] = (scales * own).astype(np.float32) @ self._images
            out[chosen] += (scales * leading @ basis.coupling).astype(np.float32) @ basis.following
        return without(without(out, basis.vectors), self._axes)

    def spectrum(self) -> tuple[Floats, Floats, Floats]:
        """Descending values, their (r, n) axes, and the products of those with the axes of the `Basis`.

        They include where K leads from the others, with the least values that K could have there.
        So a ratio that was not solved for can only look less likely than it is.
        """
        basis = self._basis
        border = new_axes(np.vstack([basis.following, self._images]), [basis.vectors, self._axes], 0.02)
        inner = np.block([[np.diag(basis.values), self._across.T], [self._across, self._among]])
        links = np.vstack([basis.coupling @ (basis.following @ border.T), self._images @ border.T])
        # links' inner^-1 links, in two parts, since rounding may leave `inner` short of positive.
        first, second = np.split(links, [len(basis.values)])
        scaled = first / (basis.values[:, None] + _LEAST_VALUE)
        left, turn = np.linalg.eigh(
            self._among - self._across / (basis.values + _LEAST_VALUE) @ self._across.T
        )
        second = turn.T @ (second - self._across @ scaled)
        least = first.T @ scaled + second.T / left.clip(min=_LEAST_VALUE) @ second
        values, turn = np.linalg.eigh(np.block([[inner, links], [links.T, least]]))
        single = turn[:, ::-1].T.astype(np.float32)
        axes = wide.mixed(single, np.vstack([basis.vectors, self._axes, border]))
        return values[::-1].clip(min=0), axes, single[:, : len(basis.values)]
