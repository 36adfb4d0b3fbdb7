"""Positions are held as whole numbers, with 0 for none. A map in cM is held in small steps."""

from typing import Literal

import polars as pl

Unit = Literal["bp", "cM"]
STEPS_A_CENTIMORGAN = 10_000
COLUMNS = ("BP", "CS_START", "CS_END", "REGION_START", "REGION_END")


def held(position: pl.Expr, unit: Unit) -> pl.Expr:
    """From the map's own unit. 0 cM is a position, so the steps count from 1."""
    if unit == "bp":
        return position.cast(pl.Int64)
    return (position.cast(pl.Float64) * STEPS_A_CENTIMORGAN).round().cast(pl.Int64) + 1


def shown(frame: pl.DataFrame, unit: Unit, columns: tuple[str, ...] = COLUMNS) -> pl.DataFrame:
    """With its positions in the map's own unit."""
    if unit == "bp":
        return frame
    positions = pl.col([name for name in columns if name in frame]).cast(pl.Int64)
    return frame.with_columns(pl.when(positions > 0).then((positions - 1) / STEPS_A_CENTIMORGAN).name.keep())


def from_table(rows: pl.LazyFrame, unit: Unit) -> pl.LazyFrame:
    """Undoes `shown`."""
    if unit == "bp":
        return rows
    names = [name for name in rows.collect_schema() if name in COLUMNS]
    return rows.with_columns(
        held(pl.col(name), unit).fill_null(0) if name == "BP" else held(pl.col(name), unit) for name in names
    )


def in_unit(position: float, unit: Unit) -> float:
    return position if unit == "bp" else (position - 1) / STEPS_A_CENTIMORGAN
