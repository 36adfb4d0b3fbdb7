"""A command with all its settings. `cli` makes one, and `run` carries it out."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from gwastool.settings.base import Settings, file
from gwastool.settings.inputs import Filters, GenotypeSource, TableOptions, TraitSource
from gwastool.settings.methods import METHODS, Association, Model, Prediction
from gwastool.settings.report import ReportSettings
from gwastool.settings.simulation import Architecture, Population, Scoring, TrialPlan

STDOUT = "-"


class Request(Settings):
    command: str
    out: str
    force: bool = False
    quiet: bool = False
    plot: bool = False
    threads: int = 1

    @classmethod
    def of(cls, command: str, options: Mapping[str, Any]) -> Self:
        return cls.from_options(options, command=command)

    def as_options(self, files: bool | None = None) -> dict[str, Any]:
        return {name: value for name, value in super().as_options(files).items() if name != "command"}

    def conflicts(self) -> Iterator[str]:
        if self.plot and self.out == STDOUT:
            yield "--plot needs files. Give --out a prefix instead of -."


class PanelRequest(Request):
    genotypes: GenotypeSource
    tables: TableOptions
    filters: Filters

    def conflicts(self) -> Iterator[str]:
        yield from super().conflicts()
        if not self.genotypes.format:
            yield "Give the genotypes with --bfile, --vcf, --hapmap, --geno-table, --pfile, --bcf or --file."


class StudyRequest(PanelRequest):
    """Of a command that analyses many traits."""

    traits: TraitSource
    model: Model
    shard: tuple[int, int] | None = None
    resume: bool = False
    scheduler: str | None = None

    def conflicts(self) -> Iterator[str]:
        yield from super().conflicts()
        if self.traits.is_trial and self.tables.duplicates == "mean":
            yield "--env and --design weigh the plots themselves. Leave out --duplicates."
        for name in ("resume", "shard"):
            if getattr(self, name) and self.out == STDOUT:
                yield f"--{name} needs files. Give --out a prefix instead of -."


def model_conflicts(association: Association, traits: TraitSource, kinship_given: bool) -> Iterator[str]:
    if (
        traits.is_joint
        and association.scanning
        and (association.scanning.exact or association.genotypic_scan)
    ):
        option = "--exact" if association.scanning.exact else "--model genotypic"
        yield f"A joint scan has no {option}. Leave it out, or analyse one column, such as a trial's means."
    if kinship_given and association.scanning and association.scanning.loco:
        yield "--loco computes a kinship for each chromosome, so it cannot use --kinship."


class AssociationRequest(StudyRequest):
    association: Association

    @classmethod
    def of(cls, command: str, options: Mapping[str, Any]) -> Self:
        scan = bool(options.get("scan") or options.get("plot"))
        association = Association.from_options(
            options, method=METHODS[command].from_options(options), scan=scan
        )
        return cls.from_options(options, command=command, association=association)

    def conflicts(self) -> Iterator[str]:
        yield from super().conflicts()
        yield from model_conflicts(self.association, self.traits, bool(self.traits.kinship))


class CrossvalRequest(StudyRequest):
    prediction: Prediction


class PredictRequest(StudyRequest):
    prediction: Prediction
    new: tuple[str, ...] = file(())


class QcRequest(PanelRequest):
    traits: TraitSource
    indep_pairwise: tuple[float, bool, int, float] | None = None  # the window, whether in kb, the step, r2


class StructureRequest(PanelRequest):
    model: Model
    no_kinship: bool = False

    def conflicts(self) -> Iterator[str]:
        yield from super().conflicts()
        if self.no_kinship and not self.model.pcs and not self.model.ancestries:
            yield "--no-kinship with --pcs 0 leaves nothing to write. Add --ancestries."


class SimulateRequest(Request):
    genotypes: GenotypeSource
    tables: TableOptions
    filters: Filters
    architecture: Architecture
    trial: TrialPlan
    population: Population | None  # to make, in place of the genotypes

    @classmethod
    def of(cls, command: str, options: Mapping[str, Any]) -> Self:
        population = Population.from_options(options) if options["samples"] else None
        return cls.from_options(options, command=command, population=population)

    def conflicts(self) -> Iterator[str]:
        if self.population and self.out == STDOUT:
            yield "New genotypes need files. Give --out a prefix."


class EvaluateRequest(Request):
    out: str = ""  # the first run's prefix
    truth: str = file("")
    results: tuple[str, ...]
    genotypes: GenotypeSource
    scoring: Scoring


class ReportRequest(Request):
    report: ReportSettings
    runs: tuple[str, ...]  # their prefixes

    @classmethod
    def of(cls, command: str, options: Mapping[str, Any]) -> Self:
        runs = tuple(dict.fromkeys(options["runs"]))
        joined = str(Path(runs[0]).parent / "-".join(Path(run).name for run in runs))
        out = options.get("out") or (joined if len(runs) > 1 else runs[0])
        return cls.from_options(options, command=command, runs=runs, out=out)

    def conflicts(self) -> Iterator[str]:
        if len(self.runs) > 1 and self.report.highlight:
            yield "--highlight is for the report of one run. Leave it out."


class MergeRequest(Request):
    shards: tuple[str, ...]
