"""Scores a run's calls against the known QTNs, and compares runs by paired t tests."""

import itertools
import logging
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import special

from gwastool.core import parallel
from gwastool.core.arrays import Floats, Ints
from gwastool.core.genotypes.interface import Panel
from gwastool.errors import InputError
from gwastool.io.scored_runs import Run
from gwastool.settings.simulation import Scoring

log = logging.getLogger("gwastool")

ALL, OTHER = "all", "other"
_MOST_PAIRS = 100_000_000
_FAR = 2**62  # from a SNP without base pairs to any other
_COMPARED = ("POWER", "LOCUS_POWER", "MSE", "FALSE_SNPS", "FDR")


@dataclass(frozen=True)
class Scores:
    """A run's outcomes. Each matrix has a row for each trait of the truth, and NaN where undefined."""

    method: str
    qtn_names: list[str]
    by_qtn: dict[str, Floats]  # (traits, QTNs)
    by_trait: dict[tuple[str, str], Floats]  # (traits, 1), by QTN and METRIC
    patterns: dict[str, Floats]  # (traits, QTNs): 1 for the QTNs of a trial that have each, else NaN


def _number_qtns(truth: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """The QTNs with their COLUMN in the score matrices, and the columns' names."""
    qtns = truth.drop_nulls("BP").with_row_index("QTN")
    site = (
        pl.when(pl.col("BP") > 0)
        .then(pl.format("{}:{}", "CHR", "BP"))
        .otherwise(pl.col("SNP").fill_null("."))
    )
    sites = qtns.group_by(site.alias("SITE"), maintain_order=True).agg(
        pl.col("SNP").first(), ROWS=pl.len(), TRAITS=pl.col("TRAIT").n_unique()
    )
    traits = qtns["TRAIT"].n_unique()
    if (sites["ROWS"] == traits).all() and (sites["TRAITS"] == traits).all():
        usable = pl.col("SNP").is_unique() & ~pl.col("SNP").is_in([".", ALL, OTHER])
        names = sites.select(pl.when(usable).then("SNP").otherwise("SITE")).to_series().to_list()
        column = site.replace_strict(sites["SITE"], range(len(sites)), return_dtype=pl.Int64)
        return qtns.with_columns(COLUMN=column), names
    rank = pl.col("H2").fill_null(0).rank("ordinal", descending=True).over("TRAIT")
    qtns = qtns.with_columns(COLUMN=rank - 1)
    return qtns, [f"rank{rank + 1}" for rank in range(qtns["COLUMN"].n_unique())]


def _squared_correlations(panel: Panel, first: Ints, second: Ints) -> Floats:
    pairs, inverse = np.unique(first.astype(np.int64) * panel.m + second, return_inverse=True)

    def correlate(block: slice) -> Floats:
        left, right = np.divmod(pairs[block], panel.m)
        products = np.einsum("ij,ij->i", panel.centred(left), panel.centred(right))
        r2: Floats = products**2 / np.maximum(panel.sum_squares[left] * panel.sum_squares[right], 1e-12)
        return r2

    parts = parallel.each(correlate, parallel.blocks(len(pairs), max(1, (1 << 17) // panel.n)))
    return np.concatenate([np.empty(0), *parts])[inverse]


def _pair_up(qtns: pl.DataFrame, calls: pl.DataFrame, method: str, in_bp: bool) -> pl.DataFrame:
    """Each QTN beside each call of its trait on its chromosome, with the DISTANCE between them."""
    keys = ["TRAIT", "CHR"]
    sizes = qtns.group_by(keys).len().join(calls.group_by(keys).len(), on=keys)
    if (sizes["len"].cast(pl.Int64) * sizes["len_right"]).sum() > _MOST_PAIRS:
        raise InputError(
            f"{method} has {len(calls):,} calls, which make over {_MOST_PAIRS:,} pairs with the QTNs. "
            "Score fewer traits at once, or lower --p-threshold."
        )
    pairs = qtns.join(calls, on=keys, suffix="_CALL", maintain_order="left_right")
    distance = pl.when(in_bp & (pl.min_horizontal("BP", "BP_CALL") > 0)).then(
        (pl.col("BP") - pl.col("BP_CALL")).abs()
    )
    is_same = (pl.col("BP") == pl.col("BP_CALL")) & (pl.col("SNP") == pl.col("SNP_CALL")).fill_null(True)
    return pairs.with_columns(DISTANCE=distance.when(is_same).then(0).otherwise(_FAR))


def _same_locus(pairs: pl.DataFrame, panel: Panel | None, scoring: Scoring) -> pl.DataFrame:
    linked = (pairs["DISTANCE"] <= scoring.locus_window).to_numpy(writable=True)
    if panel is not None:
        far = np.flatnonzero(~linked & pairs["ROW_CALL"].is_not_null().to_numpy())
        r2 = _squared_correlations(panel, pairs["ROW"][far].to_numpy(), pairs["ROW_CALL"][far].to_numpy())
        linked[far] = r2 > scoring.locus_r2
    return pairs.filter(linked)


def _aligned_effect(effect: str = "BETA_CALL") -> pl.Expr:
    """A call's effect for each copy of the truth's A1, or null if its alleles are other ones."""
    counted, uncounted = pl.col("A1_CALL"), pl.col("A2_CALL")
    same = (counted == pl.col("A1")) | counted.is_null() | pl.col("A1").is_null()
    swapped = (counted == pl.col("A2")) | (uncounted == pl.col("A1"))
    return pl.when(same).then(effect).when(swapped).then(-pl.col(effect))


def score(truth: pl.DataFrame, run: Run, panel: Panel | None, scoring: Scoring, in_bp: bool) -> Scores:
    """With a panel, the truth and the calls give each SNP's ROW in it."""
    traits = truth["TRAIT"].unique(maintain_order=True)
    line = pl.col("TRAIT").replace_strict(traits, range(len(traits)), return_dtype=pl.Int64)
    qtns, names = _number_qtns(truth)

    def matrix(rows: pl.DataFrame, value: pl.Expr, by_qtn: bool = True) -> Floats:
        cells = rows.select(LINE=line, COLUMN="COLUMN" if by_qtn else 0, VALUE=value.cast(pl.Float64))
        values = np.full((len(traits), len(names) if by_qtn else 1), np.nan)
        if len(rows):
            values[cells["LINE"].to_numpy(), cells["COLUMN"].to_numpy()] = cells["VALUE"].to_numpy()
        return values

    def found(pairs: pl.DataFrame) -> Floats:
        return matrix(qtns, pl.col("QTN").is_in(pairs["QTN"].implode()))

    qtns = qtns.join(run.traits, on="TRAIT", how="semi", maintain_order="left")
    calls = run.calls.with_row_index("CALL")
    pairs = _pair_up(qtns, calls, run.label, in_bp)
    near = pairs.filter(pl.col("DISTANCE") <= scoring.window)
    linked = _same_locus(pairs, panel, scoring)
    nearest = near.sort("DISTANCE", maintain_order=True).unique("QTN", keep="first")
    closest = linked.sort("DISTANCE", maintain_order=True).unique("QTN", keep="first")
    exact = nearest.filter(DISTANCE=0)
    error = _aligned_effect() - pl.col("BETA")
    by_qtn = {
        "POWER": found(near),
        "EXACT_POWER": found(exact),
        "LOCUS_POWER": found(linked),
        "MSE": matrix(exact, error**2),
        "BIAS": matrix(exact, error * pl.col("BETA").sign()),
        # A neighbour's sign depends on its phase with the QTN, so only sizes compare.
        "WINDOW_MSE": matrix(nearest, (pl.col("BETA_CALL").abs() - pl.col("BETA").abs()) ** 2),
    }
    if (qtns["MODE"] != "additive").any():
        # Which allele is the dominant one depends on the SNP, and for a neighbour on its phase.
        mode, called = (pl.col(name).replace("recessive", "dominant") for name in ("MODE", "MODE_CALL"))
        by_qtn["RIGHT_MODE"] = matrix(closest, mode == called)
        by_qtn["DOMINANCE_MSE"] = matrix(exact, (pl.col("DOMINANCE_CALL") - pl.col("DOMINANCE")) ** 2)
    if run.effects is not None and "EFFECTS" in qtns:
        by_qtn["VARIES"] = matrix(closest, pl.col("VARIES_CALL"))
        theirs = run.effects.select("TRAIT", "ENV", SNP_CALL="SNP", FOUND="BETA")
        cells = exact.drop_nulls(["EFFECTS", "BETA"]).explode("EFFECTS").unnest("EFFECTS")
        cells = cells.join(theirs, on=["TRAIT", "SNP_CALL", "ENV"], maintain_order="left")
        errors = cells.group_by("TRAIT", "COLUMN").agg(
            MSE=((_aligned_effect("FOUND") - pl.col("TRUE")) ** 2).mean()
        )
        by_qtn["ENV_MSE"] = matrix(errors, pl.col("MSE"))

    counts = calls.group_by("TRAIT").agg(
        CALLS=pl.len(),
        FALSE_SNPS=(~pl.col("CALL").is_in(near["CALL"].implode())).sum(),
        FALSE_CALLS=(~pl.col("CALL").is_in(linked["CALL"].implode())).sum(),
    )
    counts = (
        run.traits.join(counts, on="TRAIT", how="left")
        .join(qtns.group_by("TRAIT").agg(QTNS=pl.len()), on="TRAIT", how="left")
        .with_columns(pl.exclude("TRAIT", "M").fill_null(0))
    )
    rates = {
        "CALLS": pl.col("CALLS"),
        "FALSE_SNPS": pl.col("FALSE_SNPS"),
        "TYPE1_ERROR": pl.col("FALSE_SNPS") / (pl.col("M") - pl.col("QTNS")).clip(1),
        "FDR": pl.col("FALSE_CALLS") / pl.col("CALLS").clip(1),
        "ANY_FALSE_CALL": pl.col("FALSE_CALLS") > 0,
    }
    by_trait = {(ALL, metric): matrix(counts, rate, by_qtn=False) for metric, rate in rates.items()}

    if run.candidates is not None:
        site = ["TRAIT", "CHR", "BP", *["SNP"] * (not in_bp or 0 in qtns["BP"])]
        chosen = qtns.join(run.candidates, on=site, maintain_order="left_right")
        others = run.candidates.join(qtns, on=site, how="anti", maintain_order="left")
        by_qtn["SELECTED"] = found(chosen)
        for metric in ("IMPORTANCE", "RANK"):
            by_qtn[metric] = matrix(chosen, pl.col(metric))
            means = others.group_by("TRAIT").agg(pl.col(metric).mean())
            by_trait[OTHER, metric] = matrix(means, pl.col(metric), by_qtn=False)
    patterns = qtns["PATTERN"].drop_nulls().unique(maintain_order=True).to_list() if "PATTERN" in qtns else []
    masks = {name: matrix(qtns.filter(PATTERN=name), pl.lit(1)) for name in patterns}
    return Scores(run.label, names, by_qtn, by_trait, masks)


def _mean_and_error(values: Floats) -> tuple[float, float, int]:
    """The mean of the columns' means, its Monte Carlo error, and the number of traits behind it.

    Traits are independent and a trait's QTNs are not, so the error sums each trait's influence on the mean.
    """
    values = values[:, ~np.isnan(values).all(axis=0)]
    known = ~np.isnan(values)
    traits, counts = int(known.any(axis=1).sum()), known.sum(axis=0)
    if not traits:
        return np.nan, np.nan, 0
    means = np.nanmean(values, axis=0)
    # A column's only value has no spread about its own mean, so it is measured from the overall one.
    deviations = values - np.where(counts > 1, means, means.mean())
    influences = np.nansum(deviations / np.sqrt(counts * np.maximum(counts - 1, 1)), axis=1) / len(means)
    return float(means.mean()), float(np.linalg.norm(influences)) if traits > 1 else np.nan, traits


def summarise(runs: list[Scores]) -> pl.DataFrame:
    """The long table of every metric that is defined for at least one trait."""

    def outcomes(scores: Scores) -> Iterator[tuple[str, str, Floats]]:
        yield from ((ALL, metric, values) for metric, values in scores.by_qtn.items())
        yield from ((qtn, metric, values) for (qtn, metric), values in scores.by_trait.items())
        for name, mask in scores.patterns.items():
            yield from ((name, metric, values * mask) for metric, values in scores.by_qtn.items())
        for column, name in enumerate(scores.qtn_names):
            yield from ((name, metric, values[:, [column]]) for metric, values in scores.by_qtn.items())

    rows = [
        (scores.method, qtn, metric, *_mean_and_error(values))
        for scores in runs
        for qtn, metric, values in outcomes(scores)
    ]
    schema = {"METHOD": str, "QTN": str, "METRIC": str, "VALUE": float, "SE": float, "N": int}
    return pl.DataFrame(rows, schema=schema, orient="row").filter(pl.col("N") > 0)


def _known_mean(values: Floats, axis: int) -> Floats:
    counts = (~np.isnan(values)).sum(axis=axis)
    means: Floats = np.nansum(values, axis=axis) / np.where(counts, counts, np.nan)
    return means


def _paired_t_test(differences: Floats) -> tuple[float, float, float, int, float]:
    mean, error, pairs = _mean_and_error(differences[:, None])
    if not error > 1e-12 * abs(mean):
        return mean, error, np.nan, pairs, np.nan
    return mean, error, mean / error, pairs, float(2 * special.stdtr(pairs - 1, -abs(mean / error)))


def compare(runs: list[Scores]) -> pl.DataFrame:
    """Paired t tests over QTNs and over traits, on the traits that both runs analysed."""
    rows = []
    for one, other in itertools.combinations(runs, 2):
        shared = ~np.isnan(one.by_trait[ALL, "CALLS"] + other.by_trait[ALL, "CALLS"])[:, 0]
        for metric in _COMPARED:
            first, second = (
                (run.by_qtn[metric] if metric in run.by_qtn else run.by_trait[ALL, metric])[shared]
                for run in (one, other)
            )
            differences = {"trait": _known_mean(first - second, axis=1)}
            if metric in one.by_qtn:
                differences["qtn"] = _known_mean(first, axis=0) - _known_mean(second, axis=0)
            for unit, values in differences.items():
                rows.append((one.method, other.method, metric, unit, *_paired_t_test(values)))
    labels = dict.fromkeys(["METHOD1", "METHOD2", "METRIC", "PAIRED_BY"], str)
    schema = {**labels, "DIFFERENCE": float, "SE": float, "T": float, "N": int, "P": float}
    return pl.DataFrame(rows, schema=schema, orient="row").filter(pl.col("N") > 0)
