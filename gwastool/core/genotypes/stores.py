"""Chooses how genotypes are held."""

from gwastool.core.arrays import Bytes
from gwastool.core.genotypes.interface import Store
from gwastool.core.genotypes.packed.store import PackedStore


def store_of_calls(bed_rows: Bytes, sample_count: int) -> Store:
    """From (m, ceil(n / 4)) bytes in `bed_code`, which may be a mapped file."""
    return PackedStore(bed_rows, sample_count)
