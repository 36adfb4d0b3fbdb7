"""A finished run, as its record and its tables describe it."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from gwastool.errors import InputError
from gwastool.io import results
from gwastool.io.positions import Unit
from gwastool.report.page import Text
from gwastool.schema import Table
from gwastool.settings.inputs import Filters
from gwastool.settings.requests import AssociationRequest
from gwastool.wording import suggestion


@dataclass(frozen=True)
class FinishedRun:
    prefix: str
    record: dict[str, Any]

    @property
    def filters(self) -> Filters:
        return Filters.from_options(self.record["options"])

    @property
    def unit(self) -> Unit:
        return results.unit_of(self.record)

    @functools.cached_property
    def request(self) -> AssociationRequest:
        """Of an association."""
        return AssociationRequest.of(self.record["command"], self.record["options"])

    def path(self, table: Table) -> Path:
        return Path(f"{self.prefix}.{table.suffix}")

    def wrote(self, table: Table) -> bool:
        return table.suffix in self.record["files"]

    def has(self, table: Table) -> bool:
        """Whether this run wrote the table, and it is still there."""
        return self.wrote(table) and self.path(table).is_file()

    def table(
        self, table: Table, cut: Callable[[pl.LazyFrame], pl.LazyFrame] = lambda rows: rows
    ) -> pl.DataFrame:
        """`cut` shrinks the table while it is read."""
        path = self.path(table)
        if not self.has(table):
            raise InputError(
                f"{path} is missing. Put it back, or run gwastool {self.record['command']} again."
            )
        return results.read_table(path, table, self.unit, cut)

    def named_traits(self, table: Table, given: Sequence[str]) -> list[str]:
        """What --trait asks for. A value is one name if the table has it, and otherwise a list."""
        known = self.table(table)["TRAIT"].unique(maintain_order=True).to_list() if given else []
        names = [
            name for own in given for name in ([own] if own in known else map(str.strip, own.split(",")))
        ]
        for name in names:
            if name not in known:
                raise InputError(f"{self.path(table)} has no trait {name!r}. {suggestion(name, known)}")
        return names

    def provenance(self) -> Text:
        return Text(f"Run with gwastool {self.record['version']}:", self.record["command_line"])
