"""Covariates as an orthonormal basis, without those that others make redundant."""

import numpy as np

from gwastool.core.arrays import Floats
from gwastool.core.regression.least_squares import extend_basis, without


def _rounding_step(column: Floats) -> float:
    """The last decimal place of a column written with two to six of them; otherwise 0."""
    for decimals in range(1, 7):
        if np.allclose(column, column.round(decimals), rtol=0, atol=1e-12):
            return 10.0**-decimals if decimals > 1 else 0.0
    return 0.0


def _only_rounding_is_left(column: Floats, basis: Floats) -> bool:
    """As for the last of some proportions that summed to 1 before they were rounded."""
    left = without(column, basis).std()
    return bool(left < 1.5 * _rounding_step(column) and left < 0.25 * column.std())


def covariate_basis(columns: Floats) -> tuple[Floats, list[int]]:
    """Orthonormal rows that start with the intercept, and the indices of the (c, n) columns left out."""
    n = columns.shape[1]
    basis, dropped = np.full((1, n), n**-0.5), []
    for index, column in enumerate(columns):
        size = len(basis)
        if np.ptp(column) > 1e-12 * np.abs(column).max() and not _only_rounding_is_left(column, basis):
            basis = extend_basis(basis, column[None] - column.mean())[0]
        if len(basis) == size:
            dropped.append(index)
    return basis, dropped
