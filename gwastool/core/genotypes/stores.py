"""Chooses how genotypes are held."""

from gwastool.core.genotypes.dosage_code import Coded
from gwastool.core.genotypes.dosages.store import DosageStore
from gwastool.core.genotypes.interface import Store
from gwastool.core.genotypes.packed.store import PackedStore


def least_bits(ploidy: int) -> int:
    return 2 if ploidy == 2 else 8


def store_of(coded: Coded, ploidy: int = 2) -> Store:
    """The rows may be a mapped file."""
    return PackedStore(coded.rows, coded.n) if coded.bits == 2 else DosageStore(coded, ploidy)
