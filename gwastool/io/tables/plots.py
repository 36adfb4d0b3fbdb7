"""A table with a row for each plot of a trial: its lines, environments and design."""

import itertools
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gwastool.core.arrays import Bools, Floats, Ints
from gwastool.core.mixed.trial import MOST_LEVELS
from gwastool.errors import InputError
from gwastool.io.sample_ids import ABSENT, loose_spelling
from gwastool.io.tables import names as naming
from gwastool.io.tables import variables
from gwastool.io.tables.layout import Role, SampleTable
from gwastool.io.tables.reader import TableReader
from gwastool.io.tables.variables import Column
from gwastool.settings.inputs import TraitSource
from gwastool.wording import count_of, some_of

log = logging.getLogger("gwastool")

_MERGED = "If its cell is merged with the one above, unmerge them and fill each."


def _parts(tables: Sequence[SampleTable]) -> list[tuple[SampleTable, slice]]:
    """Each table, with its place among the rows of all."""
    ends = np.cumsum([len(table.samples) for table in tables]).tolist()
    return [(table, slice(end - len(table.samples), end)) for table, end in zip(tables, ends, strict=True)]


@dataclass(frozen=True)
class Plots:
    """Each array has an entry for each row of the tables in turn."""

    tables: list[SampleTable]  # in which every line counts as a sample, those without genotypes last
    others: list[str]  # the names of those
    environments: Ints
    environment_names: list[str]
    factors: dict[str, Ints]

    @property
    def lines(self) -> Ints:
        return np.concatenate([table.samples for table in self.tables])

    @property
    def parts(self) -> list[tuple[SampleTable, slice]]:
        return _parts(self.tables)

    def values(self, columns: Sequence[Column]) -> Floats:
        """Of the columns of one name, with NaN in a table that has none."""
        own = {id(column.table): column.table.cells.values[column.at] for column in columns}
        return np.concatenate(
            [own.get(id(table), np.full(len(table.samples), np.nan)) for table in self.tables]
        )


def _is_empty(table: SampleTable, column: int) -> Bools:
    return np.array([not cell for cell in table.cells.text(column)])


def _is_missing(column: Column, reader: TableReader) -> Bools:
    text = column.table.cells.text(column.at)
    blank = reader.missing.among_levels(column.name, text, column.table.layout.plink)
    return np.array([cell in blank for cell in text])


def _column(table: SampleTable, name: str, option: str) -> Column:
    (own,) = variables.named([table], [name], option)
    return next(one for one in variables.columns_of([table]) if one.name == own)


def _refuse_gap(table: SampleTable, gaps: Bools, name: str, remedy: str) -> None:
    for row in np.flatnonzero(gaps)[:1]:
        raise InputError(f"{table.path}, line {table.cells.lines[row]}: the plot has no {name}. {remedy}")


def _refuse_nameless_plots(table: SampleTable, ids: int) -> None:
    """Totals may follow the last plot."""
    nameless = _is_empty(table, ids)
    among_plots = np.arange(len(nameless)) < np.flatnonzero(~nameless).max(initial=0)
    measured = [one.at for one in variables.columns_of([table]) if one.role is Role.NUMBERS]
    gaps = nameless & among_plots & np.isfinite(table.cells.values[measured]).any(axis=0)
    _refuse_gap(table, gaps, "line", f"Name it, or write NA to leave it out. {_MERGED}")


def _with_every_line(
    tables: Sequence[SampleTable], reader: TableReader, env: Sequence[str]
) -> tuple[list[SampleTable], list[str]]:
    """Checks and other lines without genotypes still inform the design. Rows of totals do not."""
    index, others, widened = reader.index, dict[str, tuple[int, str]](), []
    for table in tables:
        if table.layout.id_column is None:
            raise InputError(
                f"{table.path} has no column of sample IDs, which plots need. Name it with --id-column."
            )
        _refuse_nameless_plots(table, table.layout.id_column)
        names, samples = table.cells.text(table.layout.id_column), table.samples.copy()
        unplaced = [_is_missing(_column(table, name, "--env"), reader) for name in env]
        respelled, left_out = [], []
        for row in np.flatnonzero(samples == ABSENT).tolist():
            name = names[row]
            if (sample := index.respelled(name)) != ABSENT:
                samples[row] = sample
                respelled.append(f"{name} = {index.names[sample]}")
            elif (
                name.upper() in ("", "NA")
                or naming.is_summary(name)
                or (env and all(own[row] for own in unplaced))
            ):
                left_out.append(name or "no name")
            else:
                samples[row] = len(index) + others.setdefault(loose_spelling(name), (len(others), name))[0]
        for rows, what in (
            (respelled, "matched %s in another spelling"),
            (left_out, "passed over %s of no line"),
        ):
            if rows:
                log.info(
                    "%s: %s: %s", table.path, what % count_of(len(rows), "row"), some_of(dict.fromkeys(rows))
                )
        widened.append(replace(table, samples=samples))
    return widened, [name for _, name in others.values()]


def _factor(
    tables: Sequence[SampleTable], name: str, option: str, reader: TableReader
) -> tuple[list[str], Ints]:
    """Its levels, and each row's place among them, or -1."""
    spellings, codes = dict[str, tuple[int, str]](), []
    for table in tables:
        levels, places = variables.levels(_column(table, name, option), reader.missing)
        levels = [level.removesuffix(".0") for level in levels]  # pandas writes a column with gaps so
        numbers = [
            spellings.setdefault(variables.level_key(level), (len(spellings), level))[0] for level in levels
        ]
        codes.append(np.array([*numbers, -1])[np.nan_to_num(places, nan=-1).astype(np.int64)])
    return [level for _, level in spellings.values()], np.concatenate(codes)


def _crossed(codes: Sequence[Ints]) -> tuple[Ints, Ints]:
    """The combinations that occur, and each row's place among them."""
    return np.unique(np.array(codes).T, axis=0, return_inverse=True)


def _environments(
    tables: Sequence[SampleTable], names: Sequence[str], reader: TableReader
) -> tuple[list[str], Ints]:
    used = np.concatenate([table.matched for table in tables])
    parts, places = [_factor(tables, name, "--env", reader) for name in names], np.zeros(len(used), np.int64)
    for name, (_, codes) in zip(names, parts, strict=True):
        remedy = f"Fill it in. {_MERGED} If NA is the name of one, add --missing {name}="
        for table, rows in _parts(tables):
            _refuse_gap(table, table.matched & (codes[rows] < 0), name, remedy)
    if not parts:
        return [""], places
    combinations, places[used] = _crossed([codes[used] for _, codes in parts])
    spelled = [[" ".join(level.split()) for level in levels] for levels, _ in parts]  # to head columns
    labels = [
        "_".join(levels[code] for levels, code in zip(spelled, own, strict=True)) for own in combinations
    ]
    for label in labels:
        if labels.count(label) > 1:
            raise InputError(f"--env gives two environments the name {label}. Rename one of their levels.")
    return labels, places


def _refuse_pooling(plots: Plots, source: TraitSource, reader: TableReader) -> None:
    """A year or site that the model lacks would pass into the means of the lines that were there."""
    for table, rows in plots.parts:
        given = variables.named([table], [*source.env, *source.design], "--env")
        for name in (one.name for one in variables.columns_of([table]) if one.name not in given):
            if not (naming.is_environment(name) or naming.may_be_environment(name)):
                continue
            codes = _factor([table], name, "--env", reader)[1]
            known = table.matched & (codes >= 0)
            groups = [own[rows][known] for own in (plots.environments, *plots.factors.values())]
            groups += [] if naming.is_environment(name) else [table.samples[known]]
            if all(len(_crossed([own, codes[known]])[0]) > len(np.unique(own)) for own in groups):
                raise InputError(
                    f"{table.path}: plots that differ in {name} would count as one environment. "
                    f"Add {name} to --env, or to --design if it lies within an environment."
                )


def _refuse_gaps_in_design(plots: Plots, source: TraitSource) -> None:
    """An environment may lack a factor altogether."""
    for (table, rows), name in itertools.product(plots.parts, source.design):
        empty, places = _is_empty(table, _column(table, name, "--design").at), plots.environments[rows]
        gaps = table.matched & empty & np.isin(places, places[table.matched & ~empty])
        _refuse_gap(table, gaps, name, f"Fill it in, or write NA if it is not known. {_MERGED}")


def read_plots(tables: Sequence[SampleTable], source: TraitSource, reader: TableReader) -> Plots:
    """Design factors lie within an environment, and within any replicate. NA is a level too."""
    tables, others = _with_every_line(tables, reader, source.env)
    names, environments = _environments(tables, source.env, reader)
    codes = {name: _factor(tables, name, "--design", reader)[1] for name in source.design}
    replicates = [name for name in codes if naming.is_replicate(name)][:1]
    if len(codes) > 1:
        within = replicates[0] if replicates else "an environment, and cross each other"
        log.info("The design's factors lie within %s", within)
    outer = [environments, *(codes[name] for name in replicates)]
    factors = {name: _crossed([*outer, own])[1] for name, own in codes.items()}
    if len(names) + sum(int(own.max()) + 1 for own in factors.values()) > MOST_LEVELS:
        raise InputError(
            f"--env and --design make over {MOST_LEVELS:,} levels, which is the limit. Is a column "
            "of plot numbers among them?"
        )
    plots = Plots(tables, others, environments, names, factors)
    _refuse_gaps_in_design(plots, source)
    _refuse_pooling(plots, source, reader)
    lines = np.unique(plots.lines[plots.lines != ABSENT])
    where = f" in {count_of(len(names), 'environment')} ({some_of(names)})" * bool(source.env)
    log.info(
        "Read %s of %s%s; %d of the lines have no genotypes",
        *(
            count_of(int((plots.lines != ABSENT).sum()), "plot"),
            count_of(len(lines), "line"),
            where,
            len(others),
        ),
    )
    return plots


def _is_fixed_by(values: Floats, groups: Ints) -> bool:
    """Whether groups of several plots never differ within."""
    known = np.isfinite(values) & (groups >= 0)
    count = len(np.unique(groups[known]))
    return count < 0.75 * int(known.sum()) and len(np.unique(groups[known] + 1j * values[known])) == count


def with_roles(plots: Plots, source: TraitSource) -> Plots:
    """Numbers that describe a line, an environment or a plot's place are no traits."""
    columns, roles = variables.columns_of(plots.tables), dict[str, Role]()
    for option, names in (("--env", source.env), ("--design", source.design)):
        roles |= dict.fromkeys(variables.named(plots.tables, names, option), Role.DESIGN)
    for name in dict.fromkeys(
        one.name for one in columns if one.role is Role.NUMBERS and one.name not in roles
    ):
        values = plots.values([one for one in columns if one.name == name])
        is_place = naming.is_place_in_field(name) and not np.nansum(values % 1)
        if is_place or _is_fixed_by(values, plots.lines) or _is_fixed_by(values, plots.environments):
            roles[name] = Role.DESCRIPTION

    def recast(table: SampleTable) -> SampleTable:
        own = [
            roles.get(name, role) for name, role in zip(table.layout.names, table.layout.roles, strict=True)
        ]
        return replace(table, layout=replace(table.layout, roles=own))

    return replace(plots, tables=list(map(recast, plots.tables)))
