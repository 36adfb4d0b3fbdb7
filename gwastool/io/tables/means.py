"""Each line's adjusted means, from the plots of a trial."""

import logging
from collections.abc import Mapping

import numpy as np
import polars as pl

from gwastool import schema
from gwastool.core import parallel
from gwastool.core.arrays import Floats
from gwastool.core.mixed.trial import TrialFit, fit_trial
from gwastool.io.sample_ids import ABSENT
from gwastool.io.tables.environments import Environments
from gwastool.io.tables.plots import Plots
from gwastool.wording import some_of

log = logging.getLogger("gwastool")

_OVER_ALL = -1


def _variances(
    name: str, environment: str | None, plots: int, fit: TrialFit, factors: list[str]
) -> dict[str, object]:
    return {
        "TRAIT": name,
        "ENV": environment,
        "LINES": len(fit.lines),
        "PLOTS": plots,
        "MEAN": fit.means.mean(),
        "H2": fit.heritability,
        "V_LINE": fit.line_variance,
        "V_GXE": fit.interaction_variance,
        "V_RESIDUAL": fit.residual_variance,
    } | {f"V_DESIGN_{factor}": own for factor, own in zip(factors, fit.design_variances, strict=True)}


def adjusted_means(
    plots: Plots, traits: Mapping[str, Floats], samples: pl.DataFrame, logged: bool
) -> tuple[dict[str, Floats], dict[str, Environments], dict[schema.Table, pl.DataFrame]]:
    """The genotyped samples' means over all and in each environment, and the tables.

    `logged` traits are fitted as their logs.
    """
    lines, places, count = plots.lines, plots.environment_names, len(samples) + len(plots.others)
    measured = {name: np.isfinite(values) & (lines != ABSENT) for name, values in traits.items()}
    jobs = [
        (name, place, own if place == _OVER_ALL else own & (plots.environments == place))
        for name, own in measured.items()
        if own.any()
        for place in [_OVER_ALL, *np.unique(plots.environments[own]).tolist() * bool(places[0])]
    ]

    def fit(job: int) -> TrialFit:
        name, _, own = jobs[job]
        values = np.log(traits[name][own]) if logged else traits[name][own]
        return fit_trial(
            values, lines[own], plots.environments[own], [codes[own] for codes in plots.factors.values()]
        )

    means, rows, fits = (
        {name: np.full(count, np.nan) for name in traits},
        [],
        parallel.each(fit, range(len(jobs))),
    )
    for (name, place, own), found in zip(jobs, fits, strict=True):
        environment = None if place == _OVER_ALL else places[place]
        column = means.setdefault(f"{name}@{environment}" if environment else name, np.full(count, np.nan))
        column[found.lines] = found.means
        rows.append(_variances(name, environment, int(own.sum()), found, list(plots.factors)))
    variances = pl.DataFrame(rows, infer_schema_length=None)
    shown = (f"{row['TRAIT']} {row['H2']:.2f}" for row in rows if not row["ENV"] and row["H2"] == row["H2"])
    if listed := some_of(shown, 12):
        log.info("Heritability of the lines' means: %s", listed)
    names = pl.concat(
        [
            samples.select("FID", "IID"),
            pl.DataFrame({"FID": "0", "IID": plots.others}, samples["FID", "IID"].schema),
        ]
    )
    table = names.hstack([pl.Series(name, np.exp(own) if logged else own) for name, own in means.items()])
    genotyped, each = slice(len(samples)), {}
    for name in traits:
        if grown := [place for place in places if f"{name}@{place}" in means]:
            cells = np.array([means[f"{name}@{place}"][genotyped] for place in grown])
            each[name] = Environments(grown, cells, np.ones(len(grown)))
    tables = {schema.MEANS: table[np.unique(lines[lines != ABSENT])], schema.TRIAL: variances}
    return {name: means[name][genotyped] for name in traits}, each, tables
