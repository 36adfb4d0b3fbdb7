"""Several runs side by side: a row for each locus, with what each run says of it."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from gwastool import schema
from gwastool.errors import InputError
from gwastool.io import results
from gwastool.io.chromosomes import chromosome_ranks
from gwastool.io.positions import Unit
from gwastool.report import genome_figures, shared_loci
from gwastool.report.association import genome_of
from gwastool.report.call_tables import gene_names, some, span, strongest_first, unbroken
from gwastool.report.finished import FinishedRun
from gwastool.report.gallery import Gallery, file_stems
from gwastool.report.page import Block, Cell, Section, Table, Text
from gwastool.report.style import LOG_P
from gwastool.wording import count_of

_MOST_ROWS, _MOST_FIGURES = 1000, 30
_SAID = {
    "CALLED": pl.Int64,
    "SNP": pl.String,
    "A1": pl.String,
    "BETA": pl.Float64,
    "LOG10P": pl.Float64,
    "PROBABILITY": pl.Float64,
}
Row = dict[str, Any]


def _labels(runs: Sequence[FinishedRun]) -> list[str]:
    """The first of the commands, the names and the whole prefixes that tells all apart."""
    choices = [run.record["command"] for run in runs], [Path(run.prefix).name for run in runs]
    labels = next((own for own in choices if len(set(own)) == len(own)), [run.prefix for run in runs])
    return ["_".join(label.split()) for label in labels]


def _loci(run: FinishedRun, label: str) -> pl.DataFrame:
    """Its calls, and then the loci that it does not call."""
    parts = [run.table(schema.QTN).with_columns(CALLED=1)]
    if run.has(schema.LOCI) and run.request.association.calling.rule == "calibrated":
        parts.append(run.table(schema.LOCI).filter(CALLED=0))
    rows = pl.concat(parts, how="diagonal_relaxed")
    return rows.with_columns(
        RUN=pl.lit(label),
        FROM=pl.min_horizontal("CS_START", "BP"),
        TO=pl.max_horizontal("CS_END", "BP"),
        PROBABILITY=rows.get_column("PROBABILITY", default=None),
    ).select(
        "RUN",
        "TRAIT",
        "CHR",
        "BP",
        "FROM",
        "TO",
        "GENES",
        *(pl.col(name).cast(kind) for name, kind in _SAID.items()),
    )


def _gathered(rows: list[Row], gap: int) -> list[dict[str, Row]]:
    """Of one trait and chromosome, with the calls first. The strongest takes each run's nearest row."""
    loci = []
    while rows and rows[0]["CALLED"]:
        lead = rows[0]
        near = [
            row
            for row in rows
            if (row["SNP"], row["BP"]) == (lead["SNP"], lead["BP"])
            or (
                row["BP"]
                and lead["BP"]
                and row["FROM"] <= lead["TO"] + gap
                and row["TO"] >= lead["FROM"] - gap
            )
        ]
        loci.append({lead["RUN"]: lead})
        for row in sorted(near, key=lambda row: (-row["CALLED"], abs(row["BP"] - lead["BP"]))):
            loci[-1].setdefault(row["RUN"], row)
        rows = [row for row in rows if loci[-1].get(row["RUN"]) is not row]
    return loci


def _from_scan(run: FinishedRun, wanted: pl.DataFrame) -> dict[tuple[Any, ...], Row]:
    """The tests of some traits' SNPs."""
    if not run.has(schema.SCAN):
        return {}
    keys = ["TRAIT", "CHR", "BP", "SNP"]
    found = run.table(schema.SCAN, lambda rows: rows.join(wanted.lazy().select(keys), on=keys, how="semi"))
    return {tuple(row[key] for key in keys): row for row in found.iter_rows(named=True)}


def _table(runs: dict[str, FinishedRun], every: pl.DataFrame, gap: int) -> pl.DataFrame:
    parts = (
        strongest_first(every)
        .sort("CALLED", descending=True, maintain_order=True)
        .partition_by("TRAIT", "CHR")
    )
    loci = [locus for part in parts for locus in _gathered(part.to_dicts(), gap)]
    rows, calls = [], every.filter(CALLED=1)
    scans = {label: _from_scan(run, calls) for label, run in runs.items()}
    analysed = {
        label: set(run.table(schema.TRAITS).filter(STATUS="ok")["TRAIT"]) for label, run in runs.items()
    }
    for locus in loci:
        lead, places = next(iter(locus.values())), [own["BP"] for own in locus.values() if own["CALLED"]]
        genes = next((own["GENES"] for own in locus.values() if own["GENES"]), None)
        row = [lead["TRAIT"], lead["CHR"], min(places), max(places), lead["SNP"], genes, len(places)]
        for label in runs:
            tested = scans[label].get((lead["TRAIT"], lead["CHR"], lead["BP"], lead["SNP"]), {})
            said = locus.get(label) or tested | {"CALLED": 0 if lead["TRAIT"] in analysed[label] else None}
            row += [said.get(name) for name in _SAID]
        rows.append(row)
    types = results.column_types(schema.COMPARED, "bp") | {
        f"{name}_{label}": kind() for label in runs for name, kind in _SAID.items()
    }
    table, traits = pl.DataFrame(rows, types, orient="row"), every["TRAIT"].unique(maintain_order=True)
    return (
        table.sort(pl.col("TRAIT").cast(pl.Enum(traits)), pl.Series(chromosome_ranks(table)), "START")
        if rows
        else table
    )


def _verdict(row: Row, label: str) -> Cell:
    called, _, _, _, log_p, probability = (row[f"{name}_{label}"] for name in _SAID)
    if called is None:
        return "not analysed"
    figures = [f"probability {min(probability, 0.99):.2f}"] if probability is not None else []
    figures += [unbroken(f"{LOG_P} {log_p:.1f}")] if log_p is not None else []
    return ("CALLED" if called else "no") + (": " + ", ".join(figures) if figures else "")


def _blocks(table: pl.DataFrame, runs: dict[str, FinishedRun], gallery: Gallery, unit: Unit) -> list[Block]:
    counts: list[list[Cell]] = [
        [
            label,
            run.prefix,
            *(
                len(table.filter(pl.col(f"CALLED_{label}") == 1, own))
                for own in (True, pl.col("N_RUNS") == 1)
            ),
        ]
        for label, run in runs.items()
    ]
    with_genes = bool(table["GENES"].count())
    rows = [
        [
            row["TRAIT"],
            row["CHR"],
            span(row["START"], row["END"], unit) if row["START"] else None,
            row["SNP"],
            row["N_RUNS"],
        ]
        + [_verdict(row, label) for label in runs]
        + [some(gene_names(row), 2)] * with_genes
        for row in table.head(_MOST_ROWS).iter_rows(named=True)
    ]
    caption = (
        "A run that does not call a locus shows its own nearby locus, or else its scan at that SNP. "
        f"{gallery.name}.{schema.COMPARED.suffix} has all {count_of(len(table), 'row')}, with the effects."
    )
    return [
        Text(
            f"Loci that any run calls: {len(table):,}. Those that all call: "
            f"{len(table.filter(N_RUNS=len(runs))):,}. "
            "The runs share their data, and mblasso and tslrf share their rule for calls, so agreement "
            "is no replication."
        ),
        Table("", ["Run", "Prefix", "Calls", "Called by no other"], counts),
        Table(
            caption,
            [
                "Trait",
                "Chr",
                "Positions of the calls",
                "Strongest SNP",
                "Runs",
                *runs,
                *["Genes"] * with_genes,
            ],
            rows,
        ),
    ]


def sections(given: Sequence[FinishedRun], gallery: Gallery) -> list[Section]:
    runs, unit = dict(zip(_labels(given), given, strict=True)), given[0].unit
    if other := next((run for run in given if run.unit != unit), None):
        raise InputError(f"{given[0].prefix} has positions in {unit}, and {other.prefix} in {other.unit}.")
    every = pl.concat(_loci(run, label) for label, run in runs.items())
    if names := given[0].named_traits(schema.TRAITS, gallery.settings.trait):
        every = every.filter(pl.col("TRAIT").is_in(names))
    table = _table(runs, every, shared_loci.gap_in(unit))
    gallery.add_table(schema.COMPARED, table, unit)
    blocks, traits = _blocks(table, runs, gallery, unit), table["TRAIT"].unique(maintain_order=True).to_list()
    genome, stems = genome_of(given[0], every), file_stems(traits)
    for trait in traits[: min(gallery.settings.max_traits, _MOST_FIGURES)]:
        assert genome is not None
        calls = pl.concat(
            table.filter(pl.col(f"CALLED_{label}") == 1, TRAIT=trait).select(
                "CHR", "SNP", BP="START", TRAIT=pl.lit(label), SHARED=pl.col("N_RUNS") == len(runs)
            )
            for label in runs
        )
        draw = partial(genome_figures.calls_by_row, genome, calls, list(runs), "Called by all", trait)
        blocks.append(
            gallery.add(f"{stems[trait]}.compared", f"Where each run calls a locus for {trait}.", draw)
        )
    return [
        Section("Side by side", "compared", blocks),
        Section("Runs", "runs", [run.provenance() for run in given]),
    ]
