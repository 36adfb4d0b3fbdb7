"""Products of matrices whose rows run over very many samples. Threads share those out, in fixed blocks."""

import numpy as np

from gwastool.core import parallel
from gwastool.core.arrays import Floats

_COLUMNS, _LEAST_VALUES = 4096, 1 << 21


def _is_wide(matrix: Floats) -> bool:
    return matrix.size > _LEAST_VALUES and matrix.shape[1] > 2 * _COLUMNS


def inner(rows: Floats, others: Floats) -> Floats:
    """`rows @ others.T`."""
    if not _is_wide(others):
        return rows @ others.T
    blocks = parallel.blocks(others.shape[1], _COLUMNS)
    total: Floats = np.sum(parallel.each(lambda own: rows[..., own] @ others[:, own].T, blocks), axis=0)
    return total


def mixed(weights: Floats, rows: Floats) -> Floats:
    """`weights @ rows`."""
    if not _is_wide(rows):
        return weights @ rows
    out = np.empty((*weights.shape[:-1], rows.shape[1]), np.result_type(weights, rows))
    blocks = parallel.blocks(rows.shape[1], _COLUMNS)
    parallel.each(lambda own: np.matmul(weights, rows[:, own], out=out[..., own]), blocks)
    return out
