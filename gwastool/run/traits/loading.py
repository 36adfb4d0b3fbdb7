"""Reads the files of a request for many traits into a study."""

from pathlib import Path

from gwastool.analysis.association import AssociationTask
from gwastool.analysis.study import Study
from gwastool.analysis.task import Task
from gwastool.io.cohort import input_files, join_cohort, require_tables
from gwastool.io.genotypes.formats import read_genotypes
from gwastool.settings.requests import AssociationRequest, CrossvalRequest

TraitsRequest = AssociationRequest | CrossvalRequest


def study_inputs(request: TraitsRequest) -> list[Path]:
    genes = request.association.genes if isinstance(request, AssociationRequest) else None
    return [
        *input_files(request.genotypes, request.traits, request.filters),
        *([Path(genes)] if genes else []),
    ]


def load_study(request: TraitsRequest) -> Study:
    require_tables(request.traits, request.filters)
    genotypes, testing = read_genotypes(request.genotypes), isinstance(request, AssociationRequest)
    cohort = join_cohort(genotypes, request.traits, request.tables, request.filters, testing)
    task: Task
    if isinstance(request, AssociationRequest):
        task = AssociationTask(request.association, genotypes, request.traits.is_joint)
    else:
        from gwastool.analysis.crossval import CrossvalTask

        task = CrossvalTask(request.prediction, genotypes.samples)
    return Study(cohort, request.filters, request.model, task)
