"""Collects the blocks of a genotype file. The calls go to disk, so memory does not grow with them."""

import os
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import numpy as np
import polars as pl

from gwastool.core import parallel
from gwastool.core.arrays import Ints
from gwastool.core.genotypes.dosage_code import Coded
from gwastool.core.genotypes.interface import Store
from gwastool.core.genotypes.stores import least_bits, store_of
from gwastool.errors import InputError
from gwastool.io.genotypes.dataset import VARIANT_SCHEMA

BLOCK_CALLS = 1 << 21


def snp_blocks(m: int, n: int) -> list[slice]:
    return parallel.blocks(m, max(BLOCK_CALLS // n, 1))


class Scratch:
    """A temporary file of matrices, which go when it is closed and no longer mapped."""

    def __init__(self, origin: Path) -> None:
        self._origin, self._file = origin, tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._layouts: list[tuple[int, tuple[int, ...], Any]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: type[BaseException] | BaseException | TracebackType | None) -> None:
        self._file.close()

    def add(self, matrix: Ints) -> None:
        self._layouts.append((self._file.tell(), matrix.shape, matrix.dtype))
        try:
            np.ascontiguousarray(matrix).tofile(self._file)
        except OSError as error:
            raise InputError(
                f"{tempfile.gettempdir()} has no room for the genotypes of {self._origin}. "
                "Set TMPDIR to a folder that has."
            ) from error

    def read(self, index: int, columns: slice = slice(None)) -> Ints:
        offset, (count, width), dtype = self._layouts[index]
        (first, end, _), handle = columns.indices(width), self._file.fileno()
        out = np.empty((count, end - first), dtype)
        for row, target in enumerate([out.ravel()] if end - first == width else out):
            os.preadv(handle, [target.data], offset + (row * width + first) * out.itemsize)
        return out

    def mapped(self) -> Ints:
        """All the matrices as one. They must have the same width and type."""
        _, (_, width), dtype = self._layouts[0]
        return np.memmap(self._file, dtype, "r").reshape(-1, width)


@dataclass(frozen=True)
class Part:
    """Some SNPs of a file."""

    coded: Coded
    sites: pl.DataFrame | None = None  # CHR, SNP, BP, A1 and A2, and any other columns to keep
    ploidy: int = 2  # the highest among them


def spool(origin: Path, parts: Iterable[Part]) -> tuple[Store, pl.DataFrame]:
    """The store, in as few bits as the whole file allows, and the parts' sites."""
    sites, widths, ploidy, n = [], [], 2, 0
    with Scratch(origin) as first, Scratch(origin) as widened:
        for part in parts:
            if len(part.coded.rows):
                first.add(part.coded.rows)
                widths.append(part.coded.bits)
                sites += [] if part.sites is None else [with_variant_types(part.sites)]
                ploidy, n = max(ploidy, part.ploidy), part.coded.n
        if not widths:
            raise InputError(f"{origin} has no sites with genotypes.")
        bits = max(least_bits(ploidy), *widths)
        if uneven := min(widths) < bits:
            for index, own in enumerate(widths):
                widened.add(Coded(first.read(index), own, n).in_bits(bits).rows)
        store = store_of(Coded((widened if uneven else first).mapped(), bits, n), ploidy)
    return store, pl.concat(sites, rechunk=True) if sites else pl.DataFrame()


def with_variant_types(sites: pl.DataFrame) -> pl.DataFrame:
    filled = sites.with_columns(pl.col("SNP").replace("", "."), CM=sites.get_column("CM", default=0.0))
    return filled.select(*VARIANT_SCHEMA, pl.exclude(*VARIANT_SCHEMA)).cast(dict(VARIANT_SCHEMA))  # type: ignore[arg-type]
