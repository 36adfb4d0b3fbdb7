"""The page's sections for a run of mblasso, tslrf or lmm."""

import shlex
from functools import partial

import polars as pl

from gwastool import schema
from gwastool.report import genome_figures, highlights, methods_text, scan, shared_loci, workers
from gwastool.report.call_tables import calls_table, gene_names, some, span, strongest_first
from gwastool.report.finished import FinishedRun
from gwastool.report.gallery import Gallery, file_stems
from gwastool.report.genome import Genome, chromosome_ends
from gwastool.report.page import Block, Cell, Link, Section, Table, Text
from gwastool.report.style import LOG_P
from gwastool.report.trait import TraitResults
from gwastool.settings.methods import Mblasso, Tslrf
from gwastool.settings.report import ReportSettings
from gwastool.wording import count_of, listed_name

_MOST_TRAIT_ROWS = 10_000
_MOST_LOCUS_ROWS = 500
_MOST_OVERVIEW_ROWS = 200
_MOST_RANKED = 500
_TRAIT_COLUMNS = {
    "N": "Samples",
    "M": "SNPs",
    "H2": "h²",
    "LAMBDA_GC": "λ",
    "THRESHOLD": "Threshold",
    "N_QTN": "Calls",
    "N_PUBLISHED": "By published rule",
    "PVE": "PVE",
    "PROBABILITY": "Likeliest locus",
    "LOG10P": f"Best call, {LOG_P}",
}


def _choose(run: FinishedRun, traits: pl.DataFrame, settings: ReportSettings) -> pl.DataFrame:
    finished = traits.filter(STATUS="ok")
    if not (names := run.named_traits(schema.TRAITS, settings.trait)):
        strength = [column for column in ("LOG10P", "N_QTN", "PROBABILITY") if column in finished]
        ranked = finished.sort(strength, descending=True, nulls_last=True, maintain_order=True)
        names = ranked["TRAIT"].head(settings.max_traits).to_list()
    return finished.filter(pl.col("TRAIT").is_in(names))


def genome_of(run: FinishedRun, calls: pl.DataFrame) -> Genome | None:
    """The chromosomes as the record gives them, stretched to hold every SNP that the tables name."""
    ends = [(name, bp) for name, extent in run.record.get("chromosomes", {}).items() for bp in extent]
    sites = [pl.DataFrame(ends, {"CHR": pl.String, "BP": pl.Int64}, orient="row"), calls.select("CHR", "BP")]
    sites += [
        run.table(table, chromosome_ends) for table in (schema.CANDIDATES, schema.LOCI) if run.has(table)
    ]
    known = pl.concat(sites)
    return Genome(known, run.unit) if len(known) else None


def _trait_results(
    run: FinishedRun,
    traits: pl.DataFrame,
    chosen: pl.DataFrame,
    genome: Genome | None,
    gallery: Gallery,
    calls: pl.DataFrame,
    genes: pl.DataFrame | None,
    marked: pl.DataFrame,
) -> list[TraitResults]:
    everyone, names = traits["TRAIT"].to_list(), chosen["TRAIT"].to_list()
    stems = file_stems(everyone)
    scans = scan.locate(run.path(schema.SCAN), everyone, names, run.unit) if run.has(schema.SCAN) else {}

    method = run.request.association.method

    def cut(table: schema.Table, rows: pl.LazyFrame) -> pl.LazyFrame:
        rows = rows.filter(pl.col("TRAIT").is_in(names))
        # Without a first stage every SNP is a candidate, and marking them all would say nothing.
        if table is schema.CANDIDATES and isinstance(method, Mblasso) and method.screen == "none":
            return rows.drop_nulls("LOD")
        if table is schema.CANDIDATES and isinstance(method, Tslrf) and method.select == "none":
            return rows.filter((pl.col("RANK") <= _MOST_RANKED) | (pl.col("PUBLISHED") == 1))
        return rows

    optional = (
        schema.CANDIDATES,
        schema.CREDIBLE,
        schema.LD,
        schema.GENES,
        schema.GROUPS,
        schema.LOCI,
        schema.EFFECTS,
        schema.LINES,
    )
    tables = {
        table: run.table(table, partial(cut, table))
        for table in optional
        if table is not schema.GENES and run.has(table)
    }
    tables |= {schema.QTN: calls} | ({} if genes is None else {schema.GENES: genes})

    def results(summary: dict[str, str]) -> TraitResults:
        trait = summary["TRAIT"]
        own = {name: table.filter(TRAIT=trait) for name, table in tables.items()}
        return TraitResults(
            summary,
            stems[trait],
            run,
            gallery,
            genome,
            scans.get(trait),
            marked,
            own[schema.QTN],
            *map(own.get, optional),
        )

    return [results(summary) for summary in chosen.iter_rows(named=True)]


def _traits_table(run: FinishedRun, traits: pl.DataFrame, drawn: list[Section]) -> Table:
    anchors = {section.title: f"#{section.anchor}" for section in drawn}
    titles = {
        column: title
        for column, title in _TRAIT_COLUMNS.items()
        if column in traits and traits[column].count()
    }
    if (traits["STATUS"] != "ok").any():
        titles["STATUS"] = "Status"
    caption = "h² is the heritability that kinship explains, and λ the inflation of the scan's tests."
    if len(traits) > _MOST_TRAIT_ROWS:
        caption += f" The first {_MOST_TRAIT_ROWS:,} traits; {run.path(schema.TRAITS).name} has all."
    rows: list[list[Cell]] = [
        [Link(trait, anchors[trait]) if trait in anchors else trait, *values]
        for trait, *values in traits.select("TRAIT", *titles).head(_MOST_TRAIT_ROWS).iter_rows()
    ]
    return Table(caption, ["Trait", *titles.values()], rows)


def _shared_section(calls: pl.DataFrame, chosen: pl.DataFrame, genome: Genome, gallery: Gallery) -> Section:
    numbered = shared_loci.number_loci(calls, shared_loci.gap_in(genome.unit))
    loci = shared_loci.shared_loci(numbered)
    listed = [",".join(map(listed_name, names)) for names in loci["TRAITS"].to_list()]
    gallery.add_table(
        schema.SHARED, loci.with_columns(TRAITS=pl.Series(listed, dtype=pl.String)), genome.unit
    )
    rule = f"their credible intervals lie within {shared_loci.GAP // 1000} kb of the strongest call's"
    rule = rule if genome.unit == "bp" else "their credible intervals overlap the strongest call's"
    blocks: list[Block] = [
        Text(
            f"Calls of different traits share a locus when {rule}. Shared loci: {len(loci):,}."
            + f" They are also in {gallery.name}.{schema.SHARED.suffix}." * bool(len(loci))
        )
    ]
    if len(loci):
        with_genes = any(gene_names(locus) for locus in loci.iter_rows(named=True))
        rows = [
            [locus["CHR"], span(locus["START"], locus["END"], genome.unit), locus["SNP"], locus["N_TRAITS"]]
            + [some(locus["TRAITS"], 15)]
            + [some(gene_names(locus), 3)] * with_genes
            for locus in loci.head(_MOST_LOCUS_ROWS).iter_rows(named=True)
        ]
        header = ["Chr", "Positions of the calls", "Strongest SNP", "Traits", "Names"] + [
            "Nearest genes"
        ] * with_genes
        caption = (
            f"The {_MOST_LOCUS_ROWS} loci that most traits share." if len(loci) > _MOST_LOCUS_ROWS else ""
        )
        blocks.append(Table(caption, header, rows))
    shown = numbered.join(
        chosen.filter(pl.col("N_QTN") > 0).head(_MOST_OVERVIEW_ROWS),
        on="TRAIT",
        how="semi",
        maintain_order="left",
    )
    if len(traits := shown["TRAIT"].unique(maintain_order=True).to_list()) > 1:
        draw = partial(genome_figures.calls_by_row, genome, shown, traits, "Call at a shared locus")
        blocks.append(gallery.add("calls", f"Where the calls of {count_of(len(traits), 'trait')} lie.", draw))
    return Section("Shared loci", "shared", blocks)


def _notes(run: FinishedRun, traits: pl.DataFrame, chosen: pl.DataFrame) -> list[Block]:
    notes: list[Block] = []
    if not run.has(schema.SCAN):
        words = shlex.split(run.record["command_line"])
        text = "This run kept no scan, which Manhattan plots, QQ plots and close-ups with LD are drawn from."
        whole = words[1:2] == [run.record["command"]] and not any(
            word.startswith("--shard") for word in words
        )
        again = shlex.join(words if "--plot" in words else [*words, "--plot"]) if whole else ""
        notes.append(Text(f"{text} To get them, run it again with --plot.", again, "note"))
    if len(chosen) < (finished := len(traits.filter(STATUS="ok"))):
        text = (
            f"Figures are drawn for {len(chosen):,} of {count_of(finished, 'trait')}: those named with "
            "--trait, or else the --max-traits with the strongest calls. To draw others:"
        )
        notes.append(Text(text, shlex.join(["gwastool", "report", run.prefix, "--trait", "NAME"]), "note"))
    return notes


def sections(run: FinishedRun, gallery: Gallery, threads: int) -> list[Section]:
    calls = run.table(schema.QTN)
    best = calls.group_by("TRAIT").agg(pl.col("LOG10P").max())
    traits = run.table(schema.TRAITS).join(best, on="TRAIT", how="left", maintain_order="left")
    if run.has(schema.LOCI):
        likeliest = run.table(schema.LOCI, lambda rows: rows.group_by("TRAIT").agg(pl.max("PROBABILITY")))
        traits = traits.join(likeliest, on="TRAIT", how="left", maintain_order="left")
    chosen = _choose(run, traits, gallery.settings)
    genome, marked, genes = genome_of(run, calls), highlights.Highlights(), None
    if gallery.settings.highlight and genome:
        marked = highlights.read_highlights(gallery.settings.highlight, run, genome.chromosomes)
    if run.has(schema.GENES):
        genes = highlights.ranked(run.table(schema.GENES), calls, marked.genes)
    calls = highlights.labelled(calls, genes)
    results = _trait_results(run, traits, chosen, genome, gallery, calls, genes, marked.genes)
    drawn = workers.each(TraitResults.section, results, threads)

    headline = (
        f"{run.record['command']} made {count_of(len(calls), 'call')} for {count_of(len(traits), 'trait')}."
    )
    if failed := len(traits.filter(pl.col("STATUS") != "ok")):
        headline += f" {count_of(failed, 'trait')} could not be analysed; the table gives the cause."
    overview = [
        Text(headline),
        *_notes(run, traits, chosen),
        *marked.notes,
        _traits_table(run, traits, drawn),
    ]
    if len(traits) > 1 and len(calls):
        strongest = strongest_first(calls).head(_MOST_LOCUS_ROWS)
        overview.append(
            calls_table(
                strongest, f"Calls, strongest first: {len(strongest):,} of {len(calls):,}.", run.unit, True
            )
        )
    found = [Section("Summary", "summary", overview)]
    if genome and calls["TRAIT"].n_unique() > 1:
        found.append(_shared_section(calls, chosen, genome, gallery))
    if drawn:
        found.append(Section("Traits", "traits", [*drawn]))
    return [*found, Section("Methods", "methods", [*methods_text.association(run, traits), run.provenance()])]
