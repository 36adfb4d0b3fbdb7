"""Joins genotypes, traits, covariates and kinship by sample, and counts what each join leaves out."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from gwastool.core.arrays import Floats, Ints
from gwastool.errors import InputError
from gwastool.io.genotypes.dataset import Genotypes
from gwastool.io.genotypes.filesets import genotype_files
from gwastool.io.kinship.matrices import kinship_files, read_kinship
from gwastool.io.selection import SAMPLE_REASONS, SNP_REASONS, files_among, filter_files, log_removals, select
from gwastool.io.tables.covariates import Covariate, read_covariates
from gwastool.io.tables.environments import Environments
from gwastool.io.tables.reader import TableReader
from gwastool.io.tables.traits import read_traits
from gwastool.io.text import require_file
from gwastool.schema import Table
from gwastool.settings.inputs import Filters, GenotypeSource, TableOptions, TraitSource
from gwastool.wording import count_of, some_of

log = logging.getLogger("gwastool")


@dataclass(frozen=True)
class Cohort:
    genotypes: Genotypes
    snps: Ints  # ascending rows of the genotypes
    tested: Ints  # those of them that --chr and --extract choose
    lines: Ints  # ascending samples that the filters leave
    samples: Ints  # those of them that can be analysed
    trait_names: list[str]
    traits: Floats  # (T, len(samples)), NaN where missing
    to_rank: bool  # whether each trait is to become rank-normal scores, among its own samples
    covariate_names: list[str]
    covariates: Floats  # (c, len(samples)), dummy-coded, without an intercept
    possible_factors: list[int]  # the covariates whose numbers may be labels
    kinship: Floats | None
    trial_tables: dict[Table, pl.DataFrame]
    environments: dict[str, Environments]  # of the traits that are their means


def _table_files(trait_source: TraitSource, filters: Filters) -> list[Path]:
    kinship = kinship_files(trait_source.kinship) if trait_source.kinship else []
    return [*files_among([*trait_source.pheno, *trait_source.covar]), *kinship, *filter_files(filters)]


def input_files(source: GenotypeSource, trait_source: TraitSource, filters: Filters) -> list[Path]:
    return [*genotype_files(source), *_table_files(trait_source, filters)]


def require_tables(trait_source: TraitSource, filters: Filters) -> None:
    """A mistyped name should not wait for a large VCF to be read."""
    for path in _table_files(trait_source, filters):
        require_file(path)


def _narrowed(samples: Ints, kept: Ints, cause: str, genotypes: Genotypes) -> Ints:
    if not len(kept):
        raise InputError(f"No sample is left: all are {cause}. Fill in or leave out what is missing.")
    if len(dropped := np.setdiff1d(samples, kept)):
        names = genotypes.samples["IID"].gather(dropped)
        log.info("Dropped %s %s: %s", count_of(len(dropped), "sample"), cause, some_of(names))
    return kept


def _complete(covariates: list[Covariate], samples: Ints, genotypes: Genotypes) -> Ints:
    """The samples that have every covariate."""
    for one in covariates:
        if np.isnan(one.values[samples]).all():
            raise InputError(f"{one.path}: column {one.name} has no values. Leave it out with --covar-name.")
        cause = f"with a gap in column {one.name} of {one.path}"
        samples = _narrowed(samples, samples[np.isfinite(one.values[samples])], cause, genotypes)
    return samples


def _dummy_coded(covariates: list[Covariate], samples: Ints) -> tuple[list[str], Floats, list[int]]:
    amounts = [one for one in covariates if one.levels is None]
    names, rows = [one.name for one in amounts], [one.values[samples] for one in amounts]
    for factor in covariates:
        if factor.levels is not None:
            codes = np.unique(factor.values[samples])
            levels = [factor.levels[int(code)] for code in codes]
            if len(levels) > max(0.5 * len(samples), 2):
                raise InputError(
                    f"{factor.path}: column {factor.name} has {len(levels)} different values, such as "
                    f"{some_of(levels, 2)}: too many for a factor. Leave it out with --covar-name."
                )
            log.info(
                "Covariate %s is a factor with %s: %s",
                factor.name,
                count_of(len(levels), "level"),
                some_of(levels, 8),
            )
            names += [f"{factor.name}={level}" for level in levels[1:]]
            rows += [(factor.values[samples] == code).astype(float) for code in codes[1:]]
    possible_factors = [row for row, one in enumerate(amounts) if one.may_be_factor]
    return names, np.array(rows).reshape(len(rows), len(samples)), possible_factors


def join_cohort(
    genotypes: Genotypes,
    trait_source: TraitSource,
    options: TableOptions,
    filters: Filters,
    testing: bool = True,
    kinship: Floats | None = None,
) -> Cohort:
    """With `testing`, --chr and --extract choose the SNPs to test. Otherwise they remove the others.

    `kinship` stands in for a file of one.
    """
    reader = TableReader(genotypes.samples, options)
    selection = select(genotypes, filters, reader, testing)
    log_removals(selection.sample_reasons, SAMPLE_REASONS, "sample")
    log_removals(selection.snp_reasons, SNP_REASONS, "SNP")
    samples = selection.samples
    traits = read_traits(trait_source, reader, genotypes.origin, samples)

    covariates: list[Covariate] = []
    if trait_source.covar:
        covariates, listed = read_covariates(trait_source, reader, samples)
        absent = f"absent from {' and '.join(trait_source.covar)}"
        samples = _complete(
            covariates, _narrowed(samples, samples[listed[samples]], absent, genotypes), genotypes
        )
    reader.finish()
    if (given := trait_source.kinship if kinship is None else kinship) is not None:
        found = read_kinship(given, reader.index, samples)
        samples = _narrowed(samples, found.samples, f"absent from {trait_source.kinship}", genotypes)
        kinship = found.matrix
    names, design, possible_factors = _dummy_coded(covariates, samples)
    if names:
        log.debug("Covariates: %s", ", ".join(names))
    values = traits.values if len(samples) == len(genotypes.samples) else traits.values.take(samples, axis=1)
    return Cohort(
        genotypes,
        selection.snps,
        selection.tested,
        selection.samples,
        samples,
        traits.names,
        np.ascontiguousarray(values),
        trait_source.transform == "rank",
        names,
        design,
        possible_factors,
        kinship,
        traits.trial_tables,
        {name: own.of(samples) for name, own in traits.environments.items()},
    )
