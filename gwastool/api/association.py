"""`mblasso`, `tslrf` and `lmm` as functions."""

import os
import warnings
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import polars as pl

from gwastool.analysis.association import AssociationTask
from gwastool.analysis.study import Announcer, Outcome, Study
from gwastool.api.context import RENAMED, call, naming_arguments
from gwastool.api.genotypes import read_genotypes
from gwastool.api.tables import as_list, as_tables
from gwastool.errors import InputError, SettingError
from gwastool.io.cohort import join_cohort
from gwastool.io.positions import Unit
from gwastool.io.results import column_types
from gwastool.schema import Table
from gwastool.settings.base import Settings
from gwastool.settings.inputs import ANALYSIS_MAF, Filters, TableOptions, TraitSource
from gwastool.settings.methods import Association, Lmm, Mblasso, Method, Model, Tslrf
from gwastool.settings.requests import model_conflicts
from gwastool.wording import count_of, suggestion

_LISTS = ("extract", "exclude", "keep", "remove")


@dataclass(frozen=True, repr=False)
class Result:
    """The tables that the command writes as PREFIX.qtn.tsv and so on, unrounded; None if it would not."""

    qtn: pl.DataFrame
    traits: pl.DataFrame
    credible: pl.DataFrame
    groups: pl.DataFrame
    lines: pl.DataFrame
    candidates: pl.DataFrame | None = None
    loci: pl.DataFrame | None = None
    genes: pl.DataFrame | None = None
    scan: pl.DataFrame | None = None
    ld: pl.DataFrame | None = None
    effects: pl.DataFrame | None = None
    means: pl.DataFrame | None = None
    trial: pl.DataFrame | None = None

    def __repr__(self) -> str:
        tables = {one.name: getattr(self, one.name) for one in fields(self)}
        sizes = [
            f"{name}: {count_of(len(table), 'row')}" for name, table in tables.items() if table is not None
        ]
        return f"Result({', '.join(sizes)})"


class _Call(Settings):
    traits: TraitSource
    tables: TableOptions
    filters: Filters
    model: Model
    association: Association

    @classmethod
    def of(cls, method: type[Method], options: dict[str, Any]) -> _Call:
        association = Association.from_options(options, method=method.from_options(options))
        return cls.from_options(options, association=association)


def _as_option(name: str, value: Any, default: Any) -> Any:
    if name in _LISTS:
        return as_list(value, name)
    if default == () and value is not None:  # a list of names, of which the caller may give one alone
        return tuple(
            map(str, value if isinstance(value, Iterable) and not isinstance(value, str) else [value])
        )
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _settings(method: type[Method], arguments: dict[str, Any], tables: dict[str, Any]) -> _Call:
    defaults = {
        name: value for name, value in _Call.of(method, {}).as_options().items() if name not in RENAMED
    }
    for name in ("rule", "scan", "fdr") if method is Lmm else ():
        del defaults[name]
    for name in arguments.keys() - defaults.keys():
        hint = f"Use {RENAMED[name]!r}." if name in RENAMED else suggestion(name, list(defaults))
        raise TypeError(f"{method.name}() has no argument {name!r}. {hint}")
    options = {name: _as_option(name, value, defaults[name]) for name, value in arguments.items()}
    options |= {name: as_tables(given, RENAMED[name]) for name, given in tables.items()}
    return _Call.of(method, {"maf": ANALYSIS_MAF} | options).check()


def _joined(outcomes: list[Outcome], table: Table, unit: Unit) -> pl.DataFrame:
    frames = [frame for outcome in outcomes for frame in outcome.frames(table)]
    whole = pl.concat(frames, how="vertical_relaxed") if frames else pl.DataFrame(schema=table.names)
    return whole.fill_nan(None).cast(pl.Schema(column_types(table, unit)))


def _associate(
    method: type[Method],
    genotypes: Any,
    traits: Any,
    covariates: Any,
    threads: int | None,
    arguments: dict[str, Any],
) -> Result:
    with call(threads):
        kinship = arguments.get("kinship")
        matrix = (
            None
            if isinstance(kinship, str | os.PathLike | None)
            else np.asarray(arguments.pop("kinship"), float)
        )
        settings = _settings(method, arguments, {"pheno": traits, "covar": covariates})
        for complaint in model_conflicts(settings.association, settings.traits, kinship is not None):
            raise SettingError(complaint)
        genotypes = read_genotypes(genotypes)
        cohort = join_cohort(genotypes, settings.traits, settings.tables, settings.filters, kinship=matrix)
        task = AssociationTask(settings.association, cohort, settings.traits.is_joint)
        study, everything = (
            Study(cohort, settings.filters, settings.model, task),
            range(len(cohort.trait_names)),
        )
        study.require_a_usable_trait()
        outcomes: list[Outcome] = []
        study.run(
            deque(study.batches(everything, task.batch_size)),
            study.traits_at_once(everything),
            outcomes.append,
        )
        outcomes.sort(key=lambda outcome: outcome.index)
        announce = Announcer()
        for outcome in outcomes:
            announce(outcome.notes, outcome.details)
        if failed := [outcome for outcome in outcomes if outcome.status != "ok"]:
            cause = naming_arguments(f"{failed[0].name}: {failed[0].status}")
            if len(failed) == len(outcomes):
                raise InputError(f"No trait could be analysed. {cause}.")
            warnings.warn(f"{count_of(len(failed), 'trait')} failed; see `traits`. {cause}.", stacklevel=3)
        tables = {table.name: _joined(outcomes, table, genotypes.unit) for table in task.tables}
        statuses = {outcome.status: naming_arguments(outcome.status) for outcome in failed}
        tables["traits"] = tables["traits"].with_columns(pl.col("STATUS").replace(statuses))
        tables |= {table.name: frame.fill_nan(None) for table, frame in cohort.trial_tables.items()}
        return Result(**tables)


def mblasso(
    genotypes: Any, traits: Any = None, *, covariates: Any = None, threads: int | None = None, **options: Any
) -> Result:
    """Multi-locus association by MBLASSO (Guo et al. 2020), as `gwastool mblasso` does it.

    `genotypes` is anything that `read_genotypes` takes or returns. `traits` and `covariates` are paths, what
    `read_traits` returns, polars or pandas tables, or lists of these. `options` are the command's, with `_`
    for `-`: `pcs=3`, `pheno_name=["height"]`, `maf=0.05`. `kinship` may also be an array.
    """
    return _associate(Mblasso, genotypes, traits, covariates, threads, options)


def tslrf(
    genotypes: Any, traits: Any = None, *, covariates: Any = None, threads: int | None = None, **options: Any
) -> Result:
    """Multi-locus association by TSLRF (Sun et al. 2019). The arguments are as for `mblasso`."""
    return _associate(Tslrf, genotypes, traits, covariates, threads, options)


def lmm(
    genotypes: Any, traits: Any = None, *, covariates: Any = None, threads: int | None = None, **options: Any
) -> Result:
    """The single-marker mixed-model scan (Kang et al. 2010). The arguments are as for `mblasso`."""
    return _associate(Lmm, genotypes, traits, covariates, threads, options)
