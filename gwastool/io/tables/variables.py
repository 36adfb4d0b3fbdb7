"""The chosen columns of laid-out tables, as numbers or levels in the order of the genotyped samples."""

import logging
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gwastool.core import parallel
from gwastool.core.arrays import Floats, Ints
from gwastool.errors import InputError
from gwastool.io.numbers import Numbers
from gwastool.io.tables import cells as kinds
from gwastool.io.tables.layout import Role, SampleTable
from gwastool.io.tables.missing import NINES, USUAL_CODES, MissingCodes, judge_nines
from gwastool.io.tables.names import is_environment
from gwastool.io.tables.reader import TableReader, column_named, no_such_column
from gwastool.wording import count_of, some_of

log = logging.getLogger("gwastool")

_COLUMNS_AT_ONCE = 256


class Column(NamedTuple):
    table: SampleTable
    at: int
    name: str
    role: Role


def columns_of(tables: Sequence[SampleTable]) -> list[Column]:
    """All but the IDs."""
    return [
        Column(table, at, name, role)
        for table in tables
        for at, (name, role) in enumerate(zip(table.layout.names, table.layout.roles, strict=True))
        if role is not Role.ID
    ]


def named(tables: Sequence[SampleTable], wanted: Sequence[str], option: str) -> set[str]:
    """The tables' own spellings of the names that an option gives."""
    names = list(dict.fromkeys(column.name for column in columns_of(tables)))
    # An option's commas also cut a name that holds one.
    by_pieces = {",".join(map(str.strip, name.split(","))): name for name in names if "," in name}
    found, start = set(), 0
    while start < len(wanted):
        ends = range(min(len(wanted), start + 4), start, -1)
        end = next((end for end in ends if ",".join(wanted[start:end]) in by_pieces), start + 1)
        name = by_pieces.get(",".join(wanted[start:end]), wanted[start])
        if (at := column_named(names, name)) is None:
            raise no_such_column([table.path for table in tables], names, name, option)
        found.add(names[at])
        start = end
    return found


def log_passed_over(columns: Sequence[Column]) -> None:
    for path in dict.fromkeys(column.table.path for column in columns):
        own = [f"{one.name or one.at + 1} ({one.role.value})" for one in columns if one.table.path == path]
        log.info("%s: passed over %s: %s", path, count_of(len(own), "column"), some_of(own, 12))
        if len(own) > 12:
            log.debug("%s: passed over %s", path, ", ".join(own))


def _environment_columns(table: SampleTable) -> list[str]:
    """Those with few levels, in which most samples recur. The likeliest comes first."""
    samples, found = table.samples[table.matched], []
    labels = [
        one
        for one in columns_of([table])
        if one.role is not Role.NUMBERS or table.cells.whole_numbers(one.at) is not None
    ]
    table.cells.load_text(one.at for one in labels[:_COLUMNS_AT_ONCE])
    for column in labels[:_COLUMNS_AT_ONCE]:
        names, codes = np.unique(np.array(table.cells.text(column.at))[table.matched], return_inverse=True)
        cells, lines = len(np.unique(samples * len(names) + codes)), len(np.unique(samples))
        named = is_environment(column.name)
        if (
            named or (column.role in (Role.TEXT, Role.FACTOR) and 10 * len(names) < len(samples))
        ) and cells > 1.2 * lines:
            found.append((not named, -cells, column.name))
    return [name for *_, name in sorted(found)]


def check_one_row_each(table: SampleTable, reader: TableReader) -> None:
    first_lines: dict[int, int] = {}
    for row in np.flatnonzero(table.matched) if reader.options.duplicates == "error" else []:
        line, sample = table.cells.lines[row], int(table.samples[row])
        if first_lines.setdefault(sample, line) != line:
            remedy = (
                "If they are replicates under the same conditions, average them with --duplicates "
                "mean. For plots of a trial, name its columns with --env and --design."
            )
            if columns := _environment_columns(table):
                remedy = (
                    f"These columns look like environments: {some_of(columns, 6)}. Name those that make "
                    "one with --env, and any replicates and blocks with --design."
                )
            raise InputError(
                f"{table.path}, line {line}: sample {reader.index.names[sample]} is also on line "
                f"{first_lines[sample]}. {remedy}"
            )


def check_distinct_names(table: SampleTable, chosen: Sequence[int]) -> None:
    uses = Counter(table.layout.names)
    for name in (table.layout.names[column] for column in chosen):
        if uses[name] > 1:
            raise InputError(f"{table.path} has two columns named {name}. Rename or remove one.")


def _check_readable(table: SampleTable, column: int, may_be_factor: bool) -> None:
    cells, name, matched = table.cells, table.layout.names[column], table.matched
    kind, values = cells.kinds[column], cells.values[column]
    for row in np.flatnonzero((kind >= kinds.WORD) & matched)[:1]:
        cell = cells.text(column)[row]
        problem = Numbers.complaint(cell, "Add --decimal point or --decimal comma.")
        if kind[row] == kinds.WORD:
            word, as_factor = cell[:40], f", or --factor '{name}' if the column names groups" * may_be_factor
            problem = f"{word!r} is not a finite number. "
            problem += f"Correct it; or add --missing '{word}' if it means missing{as_factor}."
        raise table.error(column, row, problem)
    if ((kind == kinds.NUMBER) & matched & (values != 0) & ~np.isin(values, USUAL_CODES)).any():
        for row in np.flatnonzero((kind == kinds.PERCENTAGE) & matched)[:1]:
            raise table.error(column, row, "this number has a % and others have none. Put all on one scale.")


def _missing_codes(table: SampleTable, column: int, missing: MissingCodes) -> Floats:
    name, values = table.layout.names[column], table.cells.values[column]
    if (declared := missing.numbers(name)) is not None:
        return declared
    sure, doubtful = judge_nines(values[table.matched])
    for code in doubtful:
        others = values[table.matched & np.isfinite(values) & ~np.isin(values, [code, *sure])]
        as_missing, as_value = (
            ",".join(f"{name}={one:g}" for one in codes) for codes in ([*sure, code], sure)
        )
        raise table.error(
            column,
            int(((values == code) & table.matched).argmax()),
            f"{code:g} could mean missing or be a value: the others run from {others.min():g} to "
            f"{others.max():g}.\nAdd --missing '{as_missing}' if it means missing, or "
            f"--missing '{as_value or f'{name}=NA'}' if it is a value.",
        )
    return np.array(sure)


def clean_numbers(table: SampleTable, chosen: Sequence[int], missing: MissingCodes, covariates: bool) -> None:
    """Refuse the columns' unreadable cells, and blank their missing codes in place."""
    cells, matched, blanked = table.cells, table.matched, Counter[float]()
    any_declared = missing.by_column or missing.numbers("") is not None
    for block in parallel.blocks(len(chosen), _COLUMNS_AT_ONCE):
        columns = np.array(chosen[block])
        odd = ~np.isin(cells.kinds[columns], (kinds.NUMBER, kinds.BLANK)) & matched
        for column in columns[odd.any(axis=1)].tolist():
            _check_readable(table, column, covariates)
        for column in columns if any_declared else columns[np.isin(cells.values[columns], NINES).any(axis=1)]:
            values = cells.values[column]
            coded = np.isin(values, _missing_codes(table, column, missing)) & matched
            blanked.update(values[coded].tolist())
            values[coded] = np.nan
    if blanked:
        counts = ", ".join(f"{code:g} ({count_of(count, 'cell')})" for code, count in blanked.items())
        log.info("%s: read as missing: %s", table.path, counts)


def level_key(cell: str) -> str:
    """`Site A` and `site  a.` are one level, and so are two ways to encode an accent."""
    return " ".join(unicodedata.normalize("NFKC", cell).casefold().split()).rstrip(".") or cell


def levels(column: Column, missing: MissingCodes) -> tuple[list[str], Floats]:
    """The column's levels in sorted order, and each row's as an index, or NaN.

    A level goes by its first spelling. `1` and `1.0` are one.
    """
    table = column.table
    text, values, rows = (
        table.cells.text(column.at),
        table.cells.values[column.at],
        np.flatnonzero(table.matched),
    )
    blank = missing.among_levels(column.name, [text[row] for row in rows], table.layout.plink)
    spellings: dict[str | float, str] = {}
    found = {
        row: spellings.setdefault(values[row] if values[row] % 1 == 0 else level_key(text[row]), text[row])
        for row in rows.tolist()
        if text[row] not in blank
    }
    names = sorted(spellings.values(), key=level_key)
    codes, numbers = np.full(len(text), np.nan), {name: number for number, name in enumerate(names)}
    codes[list(found)] = [numbers[name] for name in found.values()]
    return names, codes


def first_disagreement(samples: Ints, values: Floats) -> tuple[int, int] | None:
    """Two entries of one sample whose values differ."""
    first: dict[int, int] = {}
    for row in np.flatnonzero((samples >= 0) & np.isfinite(values)).tolist():
        if values[earlier := first.setdefault(int(samples[row]), row)] != values[row]:
            return earlier, row
    return None


def by_sample(table: SampleTable, chosen: Sequence[int], n: int) -> Floats:
    """(len(chosen), n): each sample's row, or the mean of its rows. It uses up the table's values."""
    rows = np.flatnonzero(table.matched)
    rows = rows[np.argsort(table.samples[rows], kind="stable")]
    listed, starts = np.unique(table.samples[rows], return_index=True)
    source = table.cells.values
    # With many traits this is the largest array of the run, so it is rearranged in place where it fits.
    out = source[: len(chosen), :n] if source.shape[1] >= n else np.empty((len(chosen), n))
    for block in parallel.blocks(len(chosen), _COLUMNS_AT_ONCE):
        values = source[chosen[block]][:, rows]
        if len(listed) < len(rows):
            counts = np.add.reduceat(np.isfinite(values).astype(np.float64), starts, axis=1)
            values = np.add.reduceat(np.nan_to_num(values), starts, axis=1) / np.where(counts, counts, np.nan)
        out[block] = np.nan
        out[block, listed] = values
    if len(listed) < len(rows):
        log.info("%s: averaged %d rows into %d samples", table.path, len(rows), len(listed))
    return out


def joined(
    names: Sequence[str], values: Floats, paths: Sequence[str], ids: Sequence[str]
) -> tuple[list[str], Floats]:
    """One row for each name. Tables that share a column may give it different samples, or the same values."""
    first: dict[str, int] = {}
    for row, name in enumerate(names):
        kept = values[first.setdefault(name, row)]
        if first[name] != row:
            for sample in np.flatnonzero(np.abs(kept - values[row]) > 0)[:1]:
                raise InputError(
                    f"{paths[first[name]]} and {paths[row]} both have a column {name}, and differ for sample "
                    f"{ids[sample]}. Rename one of the columns."
                )
            np.copyto(kept, values[row], where=np.isnan(kept))
    return list(first), values if len(first) == len(names) else values[list(first.values())]


def log_overlap(table: SampleTable, what: str, used: Ints) -> None:
    listed, unmatched = int(np.isin(used, table.samples).sum()), int((~table.matched).sum())
    extra = f"; {count_of(unmatched, 'row')} without genotypes" if unmatched else ""
    share = f"{listed:,} of {count_of(len(used), 'sample')}"
    log.info("Read %s for %s from %s, %s%s", what, share, table.path, table.joined_by, extra)
