"""Runs `structure`: the kinship, principal components and ancestry that the association commands use."""

import polars as pl

from gwastool import schema
from gwastool.analysis import memory
from gwastool.core import parallel
from gwastool.core.arrays import Floats
from gwastool.core.covariance.choice import covariance_from, covariance_of, has_many_samples
from gwastool.core.covariance.interface import Covariance
from gwastool.core.covariance.kinship import kinship
from gwastool.core.genotypes.interface import Panel
from gwastool.io import results
from gwastool.io.chromosomes import chromosome_ranks
from gwastool.io.genotypes.filesets import genotype_files
from gwastool.io.genotypes.formats import read_genotypes
from gwastool.io.selection import filter_files
from gwastool.methods.ancestry import estimate_ancestry
from gwastool.run.commands.panels import analysed_panel, sample_table
from gwastool.run.commands.plot import plot_if_asked
from gwastool.run.session import Session, log, session, timed
from gwastool.settings.methods import Model
from gwastool.settings.requests import StructureRequest

_CELLS_PER_BLOCK = 1 << 22


def _write_kinship(run: Session, samples: pl.DataFrame, matrix: Floats) -> None:
    """A block of rows at a time. The header is written apart, as two families may share an IID."""
    with run.outputs.stage("kinship.tsv").open("wb") as file:
        file.write("\t".join(["FID", "IID", *samples["IID"]]).encode() + b"\n")
        for rows in parallel.blocks(len(matrix), _CELLS_PER_BLOCK // len(matrix)):
            results.write_table(sample_table(samples[rows], "K", matrix[rows].T), file, header=False)


def _write_components(run: Session, samples: pl.DataFrame, covariance: Covariance, wanted: int) -> None:
    values = covariance.leading(wanted)[0]
    count = int((values > 1e-6 * values[0]).sum())
    if count < wanted:
        log.warning("These genotypes have only %d principal components, not %d.", count, wanted)
    run.write_table(schema.PCS, sample_table(samples, "PC", covariance.components(count)))
    shares = (values[:count] / covariance.n).tolist()
    run.facts["variance_explained"] = shares
    log.info("Variance explained by PC1 and on: %s", ", ".join(f"{share:.1%}" for share in shares[:10]))


def _write_ancestry(
    run: Session, samples: pl.DataFrame, panel: Panel, variants: pl.DataFrame, settings: Model
) -> None:
    if settings.ancestries is None:
        return
    places = chromosome_ranks(variants)[panel.rows], variants["BP"].to_numpy()[panel.rows]
    with timed("the ancestry"):
        ancestry = estimate_ancestry(panel, *places, settings.ancestries, settings.seed)
    run.write_table(schema.ANCESTRY, sample_table(samples, "Q", ancestry.proportions))
    run.facts.update(
        cv_errors=ancestry.cv_errors,
        populations=len(ancestry.proportions),
        ancestry_snps=ancestry.snps,
        log_likelihood=ancestry.log_likelihood,
    )


def run_structure(request: StructureRequest) -> None:
    source, filters = request.genotypes, request.filters
    settings, wants_kinship = request.model, not request.no_kinship
    wanted = {"ancestry.tsv": settings.ancestries, "pcs.tsv": settings.pcs, "kinship.tsv": wants_kinship}
    suffixes = [suffix for suffix, asked in wanted.items() if asked]
    inputs = [*genotype_files(source), *filter_files(filters)]
    with session(request, "structure", suffixes, inputs) as run:
        genotypes = read_genotypes(source)
        panel = analysed_panel(genotypes, filters, request.tables)
        samples, needs_kinship = genotypes.samples[panel.samples], wants_kinship or settings.pcs
        if needs_kinship:
            memory.traits_that_fit(
                panel.n, panel.m, int(genotypes.variants.estimated_size()), 0, matrix=wants_kinship
            )
        run.facts.update(samples=panel.n, snps=panel.m)
        _write_ancestry(run, samples, panel, genotypes.variants, settings)
        if needs_kinship:
            with timed("the kinship and its components"):
                matrix = kinship(panel) if wants_kinship else None
                if matrix is not None:
                    _write_kinship(run, samples, matrix)
                if settings.pcs:
                    covariance = (
                        covariance_of(panel, components=settings.pcs)
                        if matrix is None or has_many_samples(panel.n)
                        else covariance_from(matrix)
                    )
                    _write_components(run, samples, covariance, settings.pcs)
    plot_if_asked(request)
