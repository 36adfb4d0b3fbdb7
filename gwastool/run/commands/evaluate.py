"""Runs `evaluate`: reads the truth and the runs, finds their SNPs in the genotypes, and writes the scores."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from gwastool import schema
from gwastool.core.genotypes.interface import Panel
from gwastool.errors import InputError
from gwastool.io.chromosomes import as_spelled_in
from gwastool.io.genotypes.dataset import Genotypes
from gwastool.io.genotypes.filesets import genotype_files
from gwastool.io.genotypes.formats import read_genotypes
from gwastool.io.scored_runs import Run, find_sources, read_runs, read_truth, unit_of_runs
from gwastool.io.snp_tables import standardised
from gwastool.methods import evaluate
from gwastool.run.commands.draws import require_same_draw
from gwastool.run.commands.plot import plot_if_asked
from gwastool.run.session import log, session, timed
from gwastool.settings.requests import EvaluateRequest
from gwastool.wording import count_of, some_of

_HEADLINES = {
    "POWER": "power {:.1%}",
    "LOCUS_POWER": "by locus {:.1%}",
    "FDR": "FDR {:.1%}",
    "FALSE_SNPS": "{:.3g} false SNPs a trait",
    "MSE": "MSE {:.3g}",
    "RIGHT_MODE": "right mode {:.1%}",
}


def _with_rows(snps: pl.DataFrame, sites: pl.DataFrame) -> pl.DataFrame:
    """Adds each SNP's ROW among `sites`, found by position, and by name where several share one."""
    named = sites.unique(["CHR", "BP", "SNP"], keep="first")
    placed = sites.unique(["CHR", "BP"], keep="first").select("CHR", "BP", FIRST="ROW")
    found = snps.join(named, on=["CHR", "BP", "SNP"], how="left", maintain_order="left")
    found = found.join(placed, on=["CHR", "BP"], how="left", maintain_order="left")
    return found.with_columns(ROW=pl.coalesce("ROW", "FIRST")).drop("FIRST")


def _locate(
    truth: pl.DataFrame, runs: list[Run], genotypes: Genotypes
) -> tuple[pl.DataFrame, list[Run], Panel]:
    """The truth and the runs with their SNPs' rows in a panel of just those SNPs."""
    positions = pl.concat([truth["BP"], *(run.calls["BP"] for run in runs)]).unique()
    wanted = genotypes.variants.with_row_index().filter(pl.col("BP").is_in(positions.implode()))
    sites = standardised(wanted, ("CHR", "BP", "SNP")).with_row_index("ROW")
    truth = _with_rows(truth, sites)
    for chromosome, position in (
        truth.drop_nulls("BP").filter(pl.col("ROW").is_null())["CHR", "BP"][:1].rows()
    ):
        raise InputError(
            f"The truth's QTN at {chromosome}:{position} is not in the genotypes. "
            "Give those on which the traits were simulated."
        )
    runs = [replace(run, calls=_with_rows(run.calls, sites)) for run in runs]
    for run in runs:
        if absent := run.calls["ROW"].null_count():
            log.warning(
                "%s: %s not in the genotypes, judged by distance alone.", run.label, count_of(absent, "call")
            )
    rows, samples = wanted["index"].cast(pl.Int64).to_numpy(writable=True), np.arange(len(genotypes.samples))
    return truth, runs, genotypes.store.panel(rows, samples)


def _with_the_truths_chromosomes(run: Run, truth: pl.DataFrame) -> Run:
    """PLINK 1 and GEMMA write 23 for X."""
    spellings = as_spelled_in(run.calls["CHR"].unique(), truth["CHR"].drop_nulls().unique())
    return replace(run, calls=run.calls.with_columns(pl.col("CHR").replace(spellings)))


def _warn_of_other_chromosomes(truth: pl.DataFrame, run: Run) -> None:
    causal, called = (set(snps.drop_nulls("BP")["CHR"].unique()) for snps in (truth, run.calls))
    if causal and called and not causal & called:
        log.warning(
            "%s has calls only on chromosomes with no QTN (%s; the truth has %s). Check their names.",
            run.label,
            some_of(sorted(called)),
            some_of(sorted(causal)),
        )


def _log_headlines(summary: pl.DataFrame) -> None:
    for (method,), rows in summary.filter(QTN=evaluate.ALL).group_by("METHOD", maintain_order=True):
        values = dict(rows["METRIC", "VALUE"].rows())
        figures = [form.format(values[metric]) for metric, form in _HEADLINES.items() if metric in values]
        traits = count_of(rows.filter(METRIC="CALLS")["N"].item(), "trait")
        log.info("%s, %s: %s", method, traits, ", ".join(figures))


def run_evaluate(request: EvaluateRequest) -> None:
    sources = find_sources(request.results)
    out = request.out or sources[0].prefix
    if not out:
        raise InputError(
            "Give --out PREFIX: the first --results is not a gwastool run, whose prefix would serve."
        )
    request = replace(request, out=out)
    scoring, source = (
        request.scoring,
        request.genotypes,
    )
    truth_file = Path(request.truth)
    inputs = [truth_file, *genotype_files(source), *(file for found in sources for file in found.files)]
    compares = len({found.label for found in sources}) > 1 or scoring.rule == "both"
    suffixes = ["evaluation.tsv", *(["comparison.tsv"] if compares else [])]
    prefixes = [found.prefix for found in sources if found.prefix]
    for prefix in prefixes:
        require_same_draw(truth_file, prefix)
    with session(request, "evaluate", suffixes, inputs) as current:
        beside_its_run = Path(out).resolve() in (Path(prefix).resolve() for prefix in prefixes)
        current.facts["describes"] = ["association"] if beside_its_run else []
        with timed("reading"):
            genotypes = read_genotypes(source) if source.format else None
            unit = genotypes.unit if genotypes else unit_of_runs(sources)
            truth = read_truth(truth_file, unit)
            runs = read_runs(sources, truth["TRAIT"].unique(maintain_order=True), scoring, unit)
        runs = [_with_the_truths_chromosomes(run, truth) for run in runs]
        for run in runs:
            _warn_of_other_chromosomes(truth, run)
        panel, tested = None, scoring.tested
        if genotypes:
            truth, runs, panel = _locate(truth, runs, genotypes)
            tested = tested or len(genotypes.variants)
        elif truth["BP"].count():
            log.warning(
                "Without --bfile, LOCUS_POWER, FDR and ANY_FALSE_CALL go by distance alone, not by r2."
            )
        runs = [replace(run, traits=run.traits.with_columns(M=pl.coalesce("M", tested))) for run in runs]
        with timed("scoring"):
            scores = [evaluate.score(truth, run, panel, scoring, unit == "bp") for run in runs]
            summary = evaluate.summarise(scores)
        _log_headlines(summary)
        current.write_table(schema.EVALUATION, summary)
        if len(scores) > 1:
            current.write_table(schema.COMPARISON, evaluate.compare(scores))
    plot_if_asked(request)
