"""Reads the files of a request for many traits into a study."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from gwastool.analysis.association import AssociationTask
from gwastool.analysis.study import Study
from gwastool.analysis.task import Task
from gwastool.errors import InputError
from gwastool.io.cohort import Cohort, input_files, join_cohort, require_tables
from gwastool.io.genotypes.filesets import genotype_files, source_like
from gwastool.io.genotypes.formats import read_genotypes
from gwastool.settings.requests import AssociationRequest, CrossvalRequest, PredictRequest

TraitsRequest = AssociationRequest | CrossvalRequest | PredictRequest


def study_inputs(request: TraitsRequest) -> list[Path]:
    files = input_files(request.genotypes, request.traits, request.filters)
    if isinstance(request, AssociationRequest) and request.association.genes:
        files.append(Path(request.association.genes))
    if isinstance(request, PredictRequest) and request.new:
        files += genotype_files(source_like(request.genotypes, request.new))
    return files


def _predicting(request: PredictRequest, cohort: Cohort) -> tuple[Cohort, Task]:
    from gwastool.analysis.predict import PredictTask
    from gwastool.io.genotypes.matching import matched

    own = cohort.genotypes
    if not request.new:
        return cohort, PredictTask(request.prediction, own, own, cohort.lines)
    new, shared = matched(own, read_genotypes(source_like(request.genotypes, request.new)))
    if not len(snps := np.intersect1d(cohort.snps, shared)):
        raise InputError(f"{new.origin} has none of the SNPs that the filters leave. Relax them.")
    task = PredictTask(request.prediction, own, new, np.arange(len(new.samples)))
    return replace(cohort, snps=snps, tested=snps), task


def load_study(request: TraitsRequest) -> Study:
    require_tables(request.traits, request.filters)
    genotypes, testing = read_genotypes(request.genotypes), isinstance(request, AssociationRequest)
    cohort = join_cohort(genotypes, request.traits, request.tables, request.filters, testing)
    task: Task
    if isinstance(request, AssociationRequest):
        task = AssociationTask(request.association, cohort, request.traits.is_joint)
    elif isinstance(request, PredictRequest):
        cohort, task = _predicting(request, cohort)
    else:
        from gwastool.analysis.crossval import CrossvalTask

        task = CrossvalTask(request.prediction, genotypes.samples)
    return Study(cohort, request.filters, request.model, task)
