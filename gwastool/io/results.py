"""The form of every table that gwastool writes, and of the record that lists a run's files."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from gwastool.core import parallel
from gwastool.core.arrays import Floats
from gwastool.errors import InputError
from gwastool.io.positions import Unit, from_table
from gwastool.schema import Table, with_joint_columns

FORMAT_VERSION = 1
# A prefix holds one run of each kind.
REPORTED_KINDS = ("association", "qc", "structure", "evaluate", "crossval", "predict")
KINDS = (*REPORTED_KINDS, "simulate", "report")
_ROUNDED_AT_ONCE = 100_000


def _rounded(values: Floats) -> Floats:
    """To seven significant digits, as the floats whose shortest spelling has no more."""
    with np.errstate(all="ignore"):
        decimals = 6 - np.floor(np.log10(np.where(values == 0, 1, np.abs(values))))
        scale = 10.0 ** np.abs(decimals)
        rounded: Floats = np.where(
            decimals > 0, np.rint(values * scale) / scale, np.rint(values / scale) * scale
        )
    # Beyond 10^22, a power of ten is not an exact float.
    inexact = np.abs(decimals) > 22
    rounded[inexact] = [float(f"{value:.7g}") for value in values[inexact]]
    return rounded


def write_table(frame: pl.DataFrame, target: Path | IO[bytes], header: bool = True) -> None:
    """Tab-separated and unquoted, with NA for missing and seven significant digits."""
    columns = frame.get_columns()
    floats = [index for index, column in enumerate(columns) if column.dtype == pl.Float64]

    def round_columns(block: slice) -> None:
        rounded = _rounded(np.array([columns[index].to_numpy() for index in floats[block]]))
        for index, values in zip(floats[block], rounded, strict=True):
            columns[index] = pl.Series(columns[index].name, values, nan_to_null=True)

    parallel.each(round_columns, parallel.blocks(len(floats), max(1, _ROUNDED_AT_ONCE // max(len(frame), 1))))
    pl.DataFrame(columns).write_csv(
        target, separator="\t", null_value="NA", quote_style="never", include_header=header
    )


def in_order(frame: pl.DataFrame, table: Table) -> pl.DataFrame:
    """The declared columns, and then any numbered ones."""
    declared = table.names
    return (
        frame if frame.columns[: len(declared)] == declared else frame.select(*declared, pl.exclude(declared))
    )


def column_types(table: Table, unit: Unit) -> dict[str, pl.DataType]:
    kinds = {"name": pl.String(), "text": pl.String(), "whole": pl.Int64(), "real": pl.Float64()}
    kinds["position"] = kinds["whole" if unit == "bp" else "real"]
    return {column.name: kinds[column.kind] for column in table.columns}


def unit_of(record: Mapping[str, Any]) -> Unit:
    unit: Unit = record.get("unit", "bp")
    return unit


def scan_table(path: Path, table: Table, unit: Unit = "bp") -> pl.LazyFrame:
    """A table from `write_table`, with whichever of its columns the version that wrote it had."""
    with path.open(encoding="utf-8") as file:
        columns = file.readline().rstrip("\r\n").split("\t")
    types, names = (
        column_types(with_joint_columns(table), unit),
        {column.name for column in table.columns if column.kind == "name"},
    )
    rows = pl.scan_csv(
        path,
        separator="\t",
        quote_char=None,
        glob=False,
        null_values={column: "NA" for column in columns if column not in names},
        schema={column: types.get(column, pl.Float64()) for column in columns},
    )
    return from_table(rows, unit)


def read_table(
    path: Path, table: Table, unit: Unit, cut: Callable[[pl.LazyFrame], pl.LazyFrame]
) -> pl.DataFrame:
    """`cut` shrinks the table while it is read."""
    try:
        return cut(scan_table(path, table, unit)).collect(engine="streaming")
    except (pl.exceptions.PolarsError, UnicodeError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"{path} is not as gwastool wrote it ({cause}). Restore it, or repeat the run."
        ) from error


def record_path(prefix: str, kind: str) -> Path:
    return Path(f"{prefix}.{kind}.json")


def read_record(prefix: str, kind: str) -> dict[str, Any] | None:
    """The record of the finished run of this kind (`association`, `qc`, ...), if there is one."""
    return load_record(record_path(prefix, kind))


def load_record(path: Path) -> dict[str, Any] | None:
    if not path.is_file():
        return None
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
        newer = record["format"] > FORMAT_VERSION
        if not newer and not record.keys() >= {"command", "options", "files"}:
            raise KeyError
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} is not a gwastool run record. Move it away, or use another prefix."
        ) from error
    if newer:
        raise InputError(
            f"{path} was written by gwastool {record.get('version')}. Upgrade gwastool to read it."
        )
    return record


def listed_files(prefix: str, record: dict[str, Any]) -> list[Path]:
    return [Path(f"{prefix}.{suffix}") for suffix in record["files"]]
