"""`gwastool qc`: read, filter, and write the fileset with its tables."""

import io
from collections.abc import Callable
from pathlib import Path

import polars as pl

from gwastool import schema
from gwastool.core import parallel
from gwastool.core.genotypes.interface import Pruning
from gwastool.io import positions, results
from gwastool.io.cohort import input_files, require_tables
from gwastool.io.genotypes.dataset import Genotypes
from gwastool.io.genotypes.formats import read_genotypes
from gwastool.io.genotypes.writing import fileset_suffixes, write_genotypes
from gwastool.io.selection import KEPT, SAMPLE_REASONS, SNP_REASONS, Selection, log_removals, select
from gwastool.io.tables.reader import TableReader
from gwastool.io.tables.traits import read_traits
from gwastool.methods import qc
from gwastool.run.commands.plot import plot_if_asked
from gwastool.run.session import Session, log, session, timed
from gwastool.settings.requests import STDOUT, QcRequest
from gwastool.wording import count_of, some_of

_BLOCK_BYTES = 1 << 22
_TABLE_BLOCK_ROWS = 1 << 16


def _write_fileset(run: Session, genotypes: Genotypes, verdict: qc.Verdict) -> None:
    store = genotypes.store
    rows = max(8 * _BLOCK_BYTES // store.bits // store.sample_count, 1)
    blocks = (
        store.coded(verdict.snps[block], verdict.samples)
        for block in parallel.blocks(len(verdict.snps), rows)
    )
    variants = genotypes.variants.filter(verdict.snp_reasons == KEPT)
    variants = variants if genotypes.unit == "bp" else variants.with_columns(BP=0)
    samples = genotypes.samples[verdict.samples]
    write_genotypes(run.outputs.stage, blocks, variants, samples, store.ploidy, store.bits == 2)


def _write_variants(path: Path, genotypes: Genotypes, verdict: qc.Verdict) -> None:
    def text(block: slice) -> io.BytesIO:
        rows = positions.shown(qc.variant_table(genotypes.variants, verdict, block), genotypes.unit)
        results.write_table(results.in_order(rows, schema.VARIANTS), own := io.BytesIO(), not block.start)
        return own

    with path.open("wb") as file:
        for own in parallel.streamed(text, parallel.blocks(len(genotypes.variants), _TABLE_BLOCK_ROWS)):
            file.write(own.getbuffer())


def _log_duplicates(samples: pl.DataFrame) -> None:
    pairs = samples.drop_nulls("DUPLICATE_OF").select("IID", "DUPLICATE_OF")
    if len(pairs):
        examples = some_of((f"{copy} = {first}" for copy, first in pairs.iter_rows()), 3)
        log.warning("Flagged and kept %s: %s", count_of(len(pairs), "duplicate sample"), examples)


def _write_genotype_files(
    run: Session, genotypes: Genotypes, selection: Selection, verdict: qc.Verdict
) -> None:
    def write_tables() -> None:
        _write_variants(variants_path, genotypes, verdict)
        samples = qc.sample_table(genotypes, selection, verdict)
        results.write_table(results.in_order(samples, schema.SAMPLES), samples_path)
        _log_duplicates(samples)

    variants_path, samples_path = run.outputs.stage("variants.tsv"), run.outputs.stage("samples.tsv")
    if run.outputs.prefix == STDOUT:
        write_tables()
    else:
        # The fileset mostly waits for the disk, and the tables for the processor.
        writers: list[Callable[[], None]] = [write_tables, lambda: _write_fileset(run, genotypes, verdict)]
        parallel.together(*writers)


def run_qc(request: QcRequest) -> None:
    source, trait_source, filters = (
        request.genotypes,
        request.traits,
        request.filters,
    )
    pruning = Pruning(*request.indep_pairwise) if request.indep_pairwise else None
    inputs = input_files(source, trait_source, filters)
    tables = ["variants.tsv", "samples.tsv", *(["phenotypes.tsv"] if trait_source.pheno else [])]
    tables += [table.suffix for table in schema.TRIAL_TABLES if trait_source.is_trial]
    suffixes = [*tables, *fileset_suffixes(diploid_calls=not source.dosage)]
    with session(request, "qc", suffixes, inputs) as run:
        with timed("reading"):
            require_tables(trait_source, filters)
            genotypes = read_genotypes(source)
        run.facts["unit"] = genotypes.unit
        if genotypes.store.bits > 2 and request.out != STDOUT:
            run.outputs.require_free("qc", request.command, [*tables, *fileset_suffixes(diploid_calls=False)])
            log.info("A .bed cannot hold these genotypes, so they go to a .pgen, for --pfile.")
        with timed("filtering"):
            reader = TableReader(genotypes.samples, request.tables)
            selection = select(genotypes, filters, reader)
            verdict = qc.judge(genotypes, selection, filters, pruning)
        log_removals(selection.sample_reasons, SAMPLE_REASONS, "sample")
        log_removals(verdict.snp_reasons, SNP_REASONS, "SNP")
        if trait_source.pheno:
            traits = read_traits(trait_source, reader, genotypes.origin, verdict.samples)
            run.write_table(schema.PHENOTYPES, qc.trait_table(traits, verdict.samples))
            for table, frame in traits.trial_tables.items():
                run.write_table(table, frame)
        reader.finish()
        with timed("writing"):
            _write_genotype_files(run, genotypes, selection, verdict)
        log.info(
            "Kept %s and %s", count_of(len(verdict.samples), "sample"), count_of(len(verdict.snps), "SNP")
        )
    plot_if_asked(request)
