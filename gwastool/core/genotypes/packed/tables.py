"""Tables of what three calls add to 32 sums, so that one addition does the work of 96 multiplications.

Six bits of calls index a table. Entries have 16 bits, which leaves an error of about 0.1% of a typical sum.
"""

import threading

import numpy as np

from gwastool.core.arrays import Ints
from gwastool.core.compiling import simd
from gwastool.core.compiling.jit import inlined
from gwastool.core.genotypes.interface import VECTORS_A_PASS as LANES

TABLES = 24  # whose common entries stay in the fastest cache together
TILE = 3 * TABLES  # calls
TABLE = (64 + 5) * LANES  # the gap keeps those entries off the same cache sets
LARGEST_SUM = 32767 - TILE  # of a tile, before rounding
_scratch = threading.local()


@inlined
def fill(tables: Ints, number: int, values: Ints) -> None:
    """One table, from the (3, 4, LANES) `values` of each call's codes."""
    for third in range(4):
        for second in range(4):
            known = simd.load(values, (8 + third) * LANES, LANES) + simd.load(
                values, (4 + second) * LANES, LANES
            )
            for first in range(4):
                at = number * TABLE + (16 * third + 4 * second + first) * LANES
                simd.store(tables, at, known + simd.load(values, first * LANES, LANES))


def of_this_thread() -> Ints:
    if not hasattr(_scratch, "tables"):
        _scratch.tables = simd.aligned_zeros((TABLES * TABLE,), np.int16)
    tables: Ints = _scratch.tables
    return tables
