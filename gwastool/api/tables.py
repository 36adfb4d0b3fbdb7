"""Traits, covariates and lists, as a Python caller holds them."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import polars as pl

from gwastool.api.context import call
from gwastool.errors import InputError
from gwastool.io.text import require_file
from gwastool.settings.inputs import InMemory


def read_traits(path: str | os.PathLike[str]) -> InMemory:
    """A file of traits or covariates, in any form that --pheno takes.

    Which column holds the IDs depends on the genotypes, so the analysis decides that, as the commands do.
    """
    with call():
        require_file(Path(path))
        return InMemory(os.fspath(path), Path(path).read_bytes())


def _as_table(table: Any, name: str) -> str:
    """A frame goes through the reader of files, so that both mean the same. Its numbers survive exactly."""
    if isinstance(table, str | os.PathLike):
        return table if isinstance(table, str) else os.fspath(table)
    if isinstance(table, pl.DataFrame | pl.LazyFrame):
        exact = table.lazy().cast({pl.Float32: pl.Float64, pl.Boolean: pl.Int8}).collect()
        return InMemory(name, exact.write_csv(separator="\t", null_value="NA").encode(), is_frame=True)
    if (pandas := sys.modules.get("pandas")) and isinstance(table, pandas.DataFrame | pandas.Series):
        frame = pandas.DataFrame(table)
        kinds = {"float32": "float64", "bool": "Int8", "boolean": "Int8"}
        frame = frame.astype(
            {column: kinds[str(kind)] for column, kind in frame.dtypes.items() if str(kind) in kinds}
        )
        # An index that only counts the rows is no column.
        labelled = any(frame.index.names) or not isinstance(frame.index, pandas.RangeIndex)
        return InMemory(name, frame.to_csv(sep="\t", na_rep="NA", index=labelled).encode(), is_frame=True)
    raise InputError(f"`{name}` must be a path, or a polars or pandas table, not {type(table).__name__}.")


def as_tables(given: Any, name: str) -> tuple[str, ...]:
    if not isinstance(given, list | tuple):
        return () if given is None else (_as_table(given, name),)
    return tuple(_as_table(table, f"{name}[{number}]") for number, table in enumerate(given))


def as_list(given: Any, name: str) -> tuple[str, ...]:
    """A path, a table, or the names themselves."""
    if hasattr(given, "columns") or isinstance(given, str | os.PathLike) or not isinstance(given, Iterable):
        return as_tables(given, name)
    header = ["IID"] if name in ("keep", "remove") else []
    return (
        InMemory(name, "".join(f"{item}\n" for item in [*header, *given]).encode(), is_frame=bool(header)),
    )
