"""Ordinary least squares. Rows are variables."""

import numpy as np

from gwastool.core import parallel
from gwastool.core.arrays import Floats, Ints
from gwastool.core.wide import inner, mixed

_TOGETHER = 24


def without(rows: Floats, basis: Floats) -> Floats:
    """What is left of a vector, or of each row, outside the span of orthonormal rows."""
    return rows - mixed(inner(rows, basis), basis)


def extend_basis(basis: Floats, rows: Floats, least_share: float = 1e-10) -> tuple[Floats, Ints]:
    """Add each row that keeps over `least_share` of its sum of squares, and say which those were."""
    extended = np.vstack([basis, np.empty_like(rows)])
    size, kept = len(basis), []
    for block in parallel.blocks(len(rows), _TOGETHER):
        earlier, before = extended[:size], size
        for index, row in enumerate(without(without(rows[block], earlier), earlier), block.start):
            rest = without(without(row, extended[before:size]), extended[before:size])
            if rest @ rest > least_share * (rows[index] @ rows[index]):
                extended[size] = rest / np.sqrt(rest @ rest)
                size += 1
                kept.append(index)
    return extended[:size], np.array(kept, np.int64)


def residual_of(trait: Floats, basis: Floats) -> tuple[Floats, float]:
    """With its sum of squares, floored at rounding error so that an exact fit has a finite likelihood."""
    residual = without(trait, basis)
    return residual, max(float(residual @ residual), 1e-16 * float(trait @ trait))


def lod_scores(genotypes: Floats, trait: Floats, covariates: Floats) -> Floats:
    """The LOD for dropping each SNP from the model with all, beside orthonormal covariates.

    A SNP that earlier rows explain completely cannot be tested, and gets NaN.
    """
    basis, kept = extend_basis(covariates, genotypes)
    added = basis[len(covariates) :]
    inverse = np.linalg.inv(added @ genotypes[kept].T)
    lost = (inverse @ (added @ trait)) ** 2 / np.square(inverse).sum(axis=1)
    scores = np.full(len(genotypes), np.nan)
    scores[kept] = len(trait) / 2 * np.log1p(lost / residual_of(trait, basis)[1]) / np.log(10)
    return scores
