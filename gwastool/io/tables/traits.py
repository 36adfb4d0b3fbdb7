"""The values of traits, in the order of the genotyped samples."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl

from gwastool.core import parallel
from gwastool.core.arrays import Floats, Ints
from gwastool.errors import InputError
from gwastool.io.tables import variables
from gwastool.io.tables.cells import NUMBER, WORD
from gwastool.io.tables.environments import Environments, of_any_units
from gwastool.io.tables.layout import Role, SampleTable
from gwastool.io.tables.reader import TableReader
from gwastool.io.tables.variables import Column
from gwastool.schema import Table
from gwastool.settings.inputs import TraitSource
from gwastool.wording import count_of, some_of

log = logging.getLogger("gwastool")

_TRAITS = (Role.NUMBERS, Role.TRAIT)
_AFFIRMATIVE = {
    "+",
    "yes",
    "y",
    "true",
    "t",
    "case",
    "affected",
    "present",
    "positive",
    "pos",
    "diseased",
    "sick",
}


@dataclass(frozen=True)
class Traits:
    names: list[str]
    values: Floats  # (len(names), genotyped samples), NaN where missing
    trial_tables: dict[Table, pl.DataFrame] = field(default_factory=dict)
    environments: dict[str, Environments] = field(default_factory=dict)  # of the traits that are their means


def _no_traits(tables: Sequence[SampleTable], reader: TableReader) -> InputError:
    for column in reversed(variables.columns_of(tables)):
        table = column.table
        if column.role is Role.SERIAL or len(variables.levels(column, reader.missing)[0]) == 2:
            what = column.role.value if column.role is Role.SERIAL else "two classes"
            return InputError(
                f"{table.path} has no column of measurements, and {column.name} holds {what}. "
                f"If that is the trait, add --pheno-name '{column.name}'."
            )
        for row in np.flatnonzero((table.cells.kinds[column.at] == WORD) & table.matched)[:1]:
            cell = table.cells.text(column.at)[row]
            return table.error(
                column.at, row, f"{cell[:40]!r} is text, and no column is numeric. Code it as numbers."
            )
    return InputError(f"{tables[0].path} has no column of traits. Add one beside the sample IDs.")


def _kth_trait(columns: Sequence[Column], number: int) -> str:
    names = list(dict.fromkeys(column.name for column in columns if column.role in _TRAITS))
    if number > len(names):
        paths = " with ".join(dict.fromkeys(str(column.table.path) for column in columns))
        raise InputError(f"--mpheno {number}: {paths} has only {count_of(len(names), 'trait')}.")
    for column in columns[: [column.name for column in columns].index(names[number - 1])]:
        if column.role is Role.SERIAL:
            raise InputError(
                f"--mpheno {number} could count column {column.name} of {column.table.path}, which holds "
                f"{column.role.value}, or not. Name the trait with --pheno-name."
            )
    return names[number - 1]


def _choose(tables: Sequence[SampleTable], source: TraitSource, reader: TableReader) -> list[Column]:
    columns = variables.columns_of(tables)
    if source.pheno_name:
        names = variables.named(tables, source.pheno_name, "--pheno-name")
        return [column for column in columns if column.name in names]
    traits = [column for column in columns if column.role in _TRAITS]
    if not traits:
        raise _no_traits(tables, reader)
    variables.log_passed_over([column for column in columns if column.role not in (*_TRAITS, Role.DESIGN)])
    kth = source.mpheno and _kth_trait(columns, source.mpheno)
    return [column for column in traits if not kth or column.name == kth]


def _code_two_words(columns: Sequence[Column], reader: TableReader) -> None:
    """Turn the columns of one name into 0 and 1, in place, if together they hold just two words."""
    coded = [variables.levels(column, reader.missing) for column in columns]
    spellings = {variables.level_key(level): level for levels, _ in coded for level in levels}
    has_numbers = any(
        np.isfinite(one.table.cells.values[one.at][np.isfinite(codes)]).any()
        for one, (_, codes) in zip(columns, coded, strict=True)
    )
    if len(spellings) != 2 or has_numbers:
        return
    zero, one = sorted(spellings, key=lambda word: (word in _AFFIRMATIVE, word))
    log.info("Trait %s: %s is 1, and %s is 0", columns[0].name, spellings[one], spellings[zero])
    for column, (levels, codes) in zip(columns, coded, strict=True):
        ones = [code for code, level in enumerate(levels) if variables.level_key(level) == one]
        column.table.cells.values[column.at] = np.where(np.isnan(codes), np.nan, np.isin(codes, ones))
        column.table.cells.kinds[column.at] = NUMBER


def _check_positive(table: SampleTable, chosen: Sequence[int], used: Ints) -> None:
    counted = np.isin(table.samples, used)
    for column in chosen:
        for row in np.flatnonzero((table.cells.values[column] <= 0) & counted)[:1]:
            value = table.cells.values[column, row]
            raise table.error(column, row, f"{value:g} has no log. Correct it, or use --transform rank.")


def _log_classes(names: Sequence[str], traits: Floats) -> None:
    maybe_coded = {}
    for block in parallel.blocks(len(names), 256):
        values = traits[block]
        counts = np.stack([(values == level).sum(axis=1) for level in range(3)], axis=1)
        for at in np.flatnonzero(counts.sum(axis=1) == np.isfinite(values).sum(axis=1)):
            name = names[block.start + at]
            classes = ", ".join(f"{count} of {level}" for level, count in enumerate(counts[at]) if count)
            log.debug("Trait %s has classes: %s", name, classes or "none")
            if counts[at].all():
                maybe_coded[name] = f"{name} ({classes})"
    if maybe_coded:
        advice = f"--missing '{next(iter(maybe_coded))}=0'"
        log.info(
            "0 is read as a class in %s. Where it means missing, add %s",
            some_of(maybe_coded.values(), 2),
            advice,
        )


def _fam_traits(path: Path, reader: TableReader) -> SampleTable:
    table = reader.fam_table(path)
    for name, values in zip(table.layout.names, table.cells.values, strict=True):
        is_case_control = np.isin(values[np.isfinite(values)], (-9, 0, 1, 2)).all() and (values == 2).any()
        if is_case_control and reader.missing.numbers(name) is None:
            log.debug("%s is PLINK's case/control code: %d zeros are missing", name, (values == 0).sum())
            values[values == 0] = np.nan
    values = table.cells.values
    if (table.cells.kinds < WORD).all() and (np.isnan(values) | (values == -9)).all():
        raise InputError(f"{path} holds no trait values. Give a table of traits with --pheno.")
    return table


def _chosen_as_numbers(
    tables: Sequence[SampleTable], source: TraitSource, reader: TableReader
) -> list[Column]:
    chosen = _choose(tables, source, reader)
    for name in source.pheno_name and dict.fromkeys(
        one.name for one in chosen if one.role is not Role.NUMBERS
    ):
        _code_two_words([column for column in chosen if column.name == name], reader)
    return chosen


def _clean(
    table: SampleTable, own: Sequence[int], source: TraitSource, reader: TableReader, used: Ints
) -> None:
    variables.check_distinct_names(table, own)
    variables.clean_numbers(table, own, reader.missing, covariates=False)
    if source.transform == "log":
        _check_positive(table, own, used)


def _read_trial(tables: Sequence[SampleTable], source: TraitSource, reader: TableReader) -> Traits:
    from gwastool.io.tables.means import adjusted_means
    from gwastool.io.tables.odd_plots import warn_of_copies, warn_of_outlier
    from gwastool.io.tables.plots import read_plots, with_roles

    plots = with_roles(read_plots(tables, source, reader), source)
    chosen = _chosen_as_numbers(plots.tables, source, reader)
    for table in plots.tables:
        _clean(
            table,
            [one.at for one in chosen if one.table is table],
            source,
            reader,
            table.samples[table.matched],
        )
    values = {
        name: plots.values([one for one in chosen if one.name == name])
        for name in dict.fromkeys(one.name for one in chosen)
    }
    if not any(np.isfinite(own).any() for own in values.values()):
        raise InputError(f"{tables[0].path} has no value of {some_of(values)}. Check --pheno-name.")
    warn_of_copies(plots)
    for name, own in values.items():
        warn_of_outlier(plots, name, own)
    means, each, trial = adjusted_means(plots, values, reader.samples, source.transform == "log")
    if source.by_env:
        means = {
            f"{name}@{place}": row for name, own in each.items() for place, row in zip(*own[:2], strict=True)
        }
    return Traits(list(means), np.array(list(means.values())), trial, {} if source.by_env else each)


def _read_columns(
    tables: Sequence[SampleTable], source: TraitSource, reader: TableReader, used: Ints
) -> Traits:
    chosen = _chosen_as_numbers(tables, source, reader)
    parts = []
    for table in tables:
        if not (own := [column.at for column in chosen if column.table is table]):
            log.info("%s: none of its columns is among the chosen traits", table.path)
            continue
        variables.check_one_row_each(table, reader)
        _clean(table, own, source, reader, used)
        variables.log_overlap(table, count_of(len(own), "trait"), used)
        parts.append(variables.by_sample(table, own, len(reader.index)))
    names, paths = [column.name for column in chosen], [str(column.table.path) for column in chosen]
    names, values = variables.joined(
        names, parts[0] if len(parts) == 1 else np.vstack(parts), paths, reader.index.names
    )
    _log_classes(names, values)
    if source.transform == "log":
        with np.errstate(divide="ignore", invalid="ignore"):
            np.log(values, out=values)
    return Traits(names, values)


def _joined(traits: Traits, sets: dict[str, set[str]], alone: set[str], used: Ints) -> Traits:
    """Each of the `sets` of columns as one trait, and then those that were also asked for `alone`."""
    rows, each = {}, {name: own for name, own in traits.environments.items() if name in alone}
    for name, columns in sets.items():
        if name in alone:
            raise InputError(f"--joint {name} has the name of another trait of this run. Give it its own.")
        if len(columns) < 2:
            raise InputError(f"--joint {name} names one column twice. Give two columns or more.")
        own = {
            column: row for column, row in zip(traits.names, traits.values, strict=True) if column in columns
        }
        each[name], rows[name] = of_any_units(name, own, used)
    rows |= {name: row for name, row in zip(traits.names, traits.values, strict=True) if name in alone}
    return Traits(list(rows), np.array(list(rows.values())), traits.trial_tables, each)


def read_traits(source: TraitSource, reader: TableReader, samples_path: Path, used: Ints) -> Traits:
    """From --pheno, else from the .fam. Only the `used` samples must suit the log transform."""
    tables = reader.tables(source.pheno, "PHENO") or [_fam_traits(samples_path, reader)]
    sets = {name: variables.named(tables, columns, "--joint") for name, columns in source.joined.items()}
    chosen = replace(
        source, pheno_name=(*source.pheno_name, *(one for own in source.joined.values() for one in own))
    )
    traits = (
        _read_trial(tables, chosen, reader)
        if source.is_trial
        else _read_columns(tables, chosen, reader, used)
    )
    if not sets:
        return traits
    return _joined(traits, sets, variables.named(tables, source.pheno_name, "--pheno-name"), used)
