"""What the stores share of mutual information. It is summed in whole units, so equal tables tie exactly."""

import numpy as np

from gwastool.core.arrays import Floats, Ints

_UNIT = 2.0**-30


def xlogx(n: int) -> Ints:
    counts = np.arange(n + 1)
    units: Ints = np.rint(counts * np.log(np.maximum(counts, 1)) / _UNIT).astype(np.int64)
    return units


def in_nats(parts: Floats, bins: Ints) -> Floats:
    """In place, from each SNP's sum of `xlogx` over its table's cells, less that over its genotypes."""
    units = xlogx(len(bins))
    parts += units[-1] - units[np.bincount(bins)].sum()
    parts *= _UNIT / len(bins)
    return parts
