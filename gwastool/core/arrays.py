"""Array types. Genotype matrices hold one SNP a row."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]


def frozen(array: NDArray[Any]) -> NDArray[Any]:
    """A read-only view, the type of a mapped file, so that each kernel compiles once."""
    view = np.ascontiguousarray(array).view(np.ndarray)
    view.flags.writeable = False
    return view


def evenly_spaced(count: int, most: int) -> Ints:
    return np.arange(count) if count <= most else np.arange(most) * count // most


def places(chromosomes: Ints, positions: Ints) -> Ints:
    """Numbers that sort by chromosome and then by position. No chromosome is a million megabases long."""
    return (chromosomes.astype(np.int64) << 40) + positions
