"""Eigenvectors, while other threads go on. SciPy would hold Python's lock, and NumPy work in float64."""

import numpy as np

from gwastool.core.arrays import Floats
from gwastool.core.compiling.jit import kernel


@kernel
def _in_single_precision(matrix: Floats) -> tuple[Floats, Floats]:
    return np.linalg.eigh(matrix)


def eigh(matrix: Floats) -> tuple[Floats, Floats]:
    """Of a symmetric matrix, in its own precision: ascending values, and vectors in columns."""
    return _in_single_precision(matrix) if matrix.dtype == np.float32 else np.linalg.eigh(matrix)
