"""The values of covariates, in the order of the genotyped samples."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gwastool.core.arrays import Bools, Floats, Ints
from gwastool.errors import InputError
from gwastool.io.tables import variables
from gwastool.io.tables.layout import UNNUMBERED, Role, SampleTable
from gwastool.io.tables.names import Claim, claim
from gwastool.io.tables.reader import TableReader
from gwastool.io.tables.variables import Column
from gwastool.settings.inputs import TraitSource
from gwastool.wording import count_of

log = logging.getLogger("gwastool")


@dataclass(frozen=True)
class Covariate:
    name: str
    path: str
    values: Floats  # for each genotyped sample, NaN where missing; a factor's index its levels
    levels: list[str] | None  # of a factor
    may_be_factor: bool  # whole numbers that repeat, of which nothing says whether they are amounts or labels


def _choose(tables: Sequence[SampleTable], source: TraitSource, declared: set[str]) -> list[Column]:
    columns = variables.columns_of(tables)
    if source.covar_name:
        names = variables.named(tables, source.covar_name, "--covar-name")
        for name in sorted(declared - names):
            raise InputError(
                f"--factor or --numeric names {name}, which --covar-name leaves out. Add it there."
            )
        return [column for column in columns if column.name in names]
    unused = [
        one
        for one in columns
        if one.role in (*UNNUMBERED, Role.TRAIT, Role.SERIAL) and one.name not in declared
    ]
    for table, _, name, role in unused:
        if role is Role.SERIAL and claim(name) == Claim.NOTHING:
            raise InputError(
                f"{table.path}: column {name} looks like {role.value}. If it is a covariate, add "
                f"--numeric '{name}'; if not, choose the others with --covar-name."
            )
    variables.log_passed_over(unused)
    return [column for column in columns if not any(column is other for other in unused)]


def _repeated_whole_numbers(values: Floats) -> bool:
    known = values[np.isfinite(values)]
    return bool((known == np.rint(known)).all()) and 2 < len(np.unique(known)) <= len(known) / 2


def _one_value_each(column: Column, values: Floats, reader: TableReader, remedy: str) -> None:
    table = column.table
    if rows := variables.first_disagreement(table.samples, values):
        first, second = (table.cells.text(column.at)[row] for row in rows)
        sample = reader.index.names[table.samples[rows[1]]]
        raise table.error(column.at, rows[1], f"sample {sample} is both {first} and {second}{remedy}")


def _factor_levels(columns: Sequence[Column], reader: TableReader) -> list[str]:
    """Code the columns of one name in place, by the levels that they have together."""
    coded = [variables.levels(column, reader.missing) for column in columns]
    spellings = {variables.level_key(level): level for levels, _ in reversed(coded) for level in levels}
    levels = [spellings[key] for key in sorted(spellings)]
    for column, (own, codes) in zip(columns, coded, strict=True):
        _one_value_each(
            column, codes, reader, ", which have no mean. Leave this column out with --covar-name."
        )
        shared = np.array([*(levels.index(spellings[variables.level_key(level)]) for level in own), np.nan])
        column.table.cells.values[column.at] = shared[np.nan_to_num(codes, nan=-1).astype(int)]
        if (
            "NA" in column.table.cells.text(column.at)
            and own
            and all(len(one) == 2 and one.isupper() for one in own)
        ):
            log.warning(
                "NA is missing in %s. If it is a level, add --missing '%s='", column.name, column.name
            )
    return levels


def read_covariates(source: TraitSource, reader: TableReader, used: Ints) -> tuple[list[Covariate], Bools]:
    """The covariates, and the genotyped samples that any of their tables has a row for."""
    tables, n = reader.tables(source.covar, "COVAR"), len(reader.index)
    factors = variables.named(tables, source.factor, "--factor")
    numeric = variables.named(tables, source.numeric, "--numeric")
    for name in sorted(factors & numeric):
        raise InputError(f"{name} is named by both --factor and --numeric. Keep one.")
    chosen = _choose(tables, source, factors | numeric)
    factors |= {column.name for column in chosen if column.role in (Role.TEXT, Role.FACTOR)} - numeric
    numeric |= {column.name for column in chosen if column.role is Role.COVARIATE}
    for table in tables:
        if not (own := [column.at for column in chosen if column.table is table]):
            raise InputError(f"{table.path} gives no covariate. Add or choose one, or leave the file out.")
        variables.check_one_row_each(table, reader)
        variables.check_distinct_names(table, own)
    levels = {
        name: _factor_levels([column for column in chosen if column.name == name], reader)
        for name in dict.fromkeys(column.name for column in chosen if column.name in factors)
    }
    parts = []
    for table in tables:
        columns = [column for column in chosen if column.table is table]
        amounts = [column for column in columns if column.name not in factors]
        variables.clean_numbers(table, [column.at for column in amounts], reader.missing, covariates=True)
        for column in amounts:
            if column.name not in numeric and _repeated_whole_numbers(
                values := table.cells.values[column.at]
            ):
                remedy = f". If these are amounts, which have a mean, add --numeric '{column.name}'."
                _one_value_each(column, values, reader, remedy)
        variables.log_overlap(table, count_of(len(columns), "covariate"), used)
        parts.append(variables.by_sample(table, [column.at for column in columns], n))
    names, paths = [column.name for column in chosen], [str(column.table.path) for column in chosen]
    path_of = dict(zip(names, paths, strict=True))
    names, values = variables.joined(names, np.vstack(parts), paths, reader.index.names)
    covariates = [
        Covariate(
            name,
            path_of[name],
            row,
            levels.get(name),
            name not in factors | numeric and _repeated_whole_numbers(row),
        )
        for name, row in zip(names, values, strict=True)
    ]
    return covariates, np.isin(np.arange(n), np.concatenate([table.samples for table in tables]))
