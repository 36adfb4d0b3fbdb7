"""The inputs of a run, loaded, and the function that every thread or Dask worker applies to traits."""

import io
import textwrap
import threading
import traceback
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from gwastool.analysis.association import AssociationTask
from gwastool.analysis.task import Rows, Task
from gwastool.core import parallel
from gwastool.core.arrays import Floats, Ints
from gwastool.errors import TraitError
from gwastool.io.chromosomes import chromosome_ranks
from gwastool.io.cohort import input_files, load_cohort
from gwastool.io.genes import read_genes
from gwastool.io.results import write_table
from gwastool.methods.design import Design
from gwastool.methods.factors import better_as_factors, with_factors
from gwastool.methods.filters import filtered_panel
from gwastool.methods.genome import Genome
from gwastool.methods.relatedness import Relatedness
from gwastool.methods.trait import Trait, rank_transformed
from gwastool.settings.inputs import Analysis, Filters, GenotypeSource, Invocation, TableOptions, TraitSource

LEAST_SAMPLES = 30


@dataclass
class Outcome:
    index: int  # of the trait
    status: str
    text: dict[str, Iterable[bytes]]  # rows of each table; formatted as they are read, since a scan is large
    final: bool = True  # false for a failure that may have been the machine's, which is worth another try
    notes: list[str] = field(default_factory=list)  # for the screen
    details: list[str] = field(default_factory=list)  # for the log


def _sources(invocation: Invocation) -> tuple[GenotypeSource, TraitSource, Filters]:
    options = invocation.options
    return (
        GenotypeSource.from_options(options),
        TraitSource.from_options(options),
        Filters.from_options(options),
    )


def study_inputs(invocation: Invocation) -> list[Path]:
    genes = invocation.options.get("genes")
    return [*input_files(*_sources(invocation)), *([Path(genes)] if genes else [])]


class _SampleSet:
    """Builds the designs of some samples when the first trait needs them."""

    def __init__(self, study: "Study", present: Ints) -> None:
        self._study, self.present = study, present
        self.description = ""
        self._designs: dict[tuple[int, ...], Design] = {}

    @parallel.once
    def _shared(self) -> tuple[Relatedness, Genome]:
        """With the SNPs to test."""
        study, present = self._study, self.present
        cohort = study.cohort
        panel, removed = filtered_panel(
            cohort.genotypes.store, cohort.snps, cohort.samples[present], study.filters
        )
        causes = ", ".join(f"{count} by {reason}" for reason, count in removed.items() if count) or "none"
        self.description = f"Among a set of {panel.n} samples, {panel.m} SNPs are left. Removed: {causes}."
        whole = tested = Genome(panel, study.chromosomes[panel.rows], study.positions[panel.rows])
        if len(cohort.tested) < len(cohort.snps):
            tested = whole.take(np.flatnonzero(np.isin(panel.rows, cohort.tested)))
        if not tested.panel.m:
            raise TraitError(f"no SNP to test passes the filters (removed: {causes})")
        given = cohort.kinship
        return Relatedness(
            whole, study.settings, None if given is None else lambda: given[np.ix_(present, present)]
        ), tested

    def trait(self, values: Floats) -> Trait:
        cohort = self._study.cohort
        covariates = cohort.covariates[:, self.present]
        factors = better_as_factors(values, covariates, cohort.possible_factors)
        names = [cohort.covariate_names[row] for row in factors]
        if factors not in self._designs:
            design = Design(
                *self._shared,
                self._study.settings,
                *with_factors(covariates, cohort.covariate_names, factors),
            )
            design.notes += [
                f"Covariate {name} is a factor where that fits a trait better than a slope (see FACTORS)."
                for name in names
            ]
            self._designs.setdefault(factors, design)
        return Trait(self._designs[factors], values, names)


class Study:
    def __init__(self, invocation: Invocation) -> None:
        options = invocation.options
        genotypes, self._trait_source, self.filters = _sources(invocation)
        self.settings = Analysis.from_options(options)
        self.cohort = load_cohort(
            genotypes,
            self._trait_source,
            TableOptions.from_options(options),
            self.filters,
            invocation.command != "crossval",
        )
        variants = self.cohort.genotypes.variants
        self.chromosomes, self.positions = chromosome_ranks(variants), variants["BP"].to_numpy()
        self.task: Task
        if invocation.command == "crossval":
            from gwastool.analysis.crossval import CrossvalTask

            self.task = CrossvalTask(options["method"], self.cohort.genotypes.samples, self.settings)
        else:
            genes = options["genes"] and read_genes(
                Path(options["genes"]), variants["CHR"].unique().to_list()
            )
            self.task = AssociationTask(
                invocation.command, self.settings, variants, genes, options["gene_window"]
            )
        self._latest: _SampleSet | None = None
        self._lock = threading.Lock()

    def chromosome_spans(self) -> dict[str, list[int]]:
        """The first and last position on each, for figures drawn without a scan."""
        places = self.cohort.genotypes.variants.select("CHR", "BP")[self.cohort.tested]
        spans = places.group_by("CHR", maintain_order=True).agg(first=pl.min("BP"), last=pl.max("BP"))
        return {name: span for name, *span in spans.rows()}

    def present(self, index: int) -> Ints:
        return np.flatnonzero(~np.isnan(self.cohort.traits[index]))

    def _values(self, index: int) -> Floats:
        values: Floats = self.cohort.traits[index, self.present(index)]
        if len(values) < LEAST_SAMPLES:
            raise TraitError(f"too few samples: {len(values)} have a value, and {LEAST_SAMPLES} are needed")
        if values.min() == values.max():
            raise TraitError("the trait is constant")
        return rank_transformed(values) if self._trait_source.transform == "rank" else values

    def obvious_fault(self, index: int) -> str | None:
        """What is wrong with a trait that needs no genotypes to see."""
        try:
            self._values(index)
        except TraitError as error:
            return str(error)
        return None

    def batches(self, indices: Iterable[int], size: int) -> list[list[int]]:
        """Traits with the same samples, side by side and at most `size` together."""
        groups: dict[bytes, list[int]] = {}
        for index in indices:
            groups.setdefault(np.packbits(np.isnan(self.cohort.traits[index])).tobytes(), []).append(index)
        return [group[block] for group in groups.values() for block in parallel.blocks(len(group), size)]

    def _sample_set(self, index: int) -> _SampleSet:
        """Batches come grouped by their samples, so only the latest set is worth keeping."""
        present = self.present(index)
        with self._lock:
            if self._latest is None or not np.array_equal(self._latest.present, present):
                self._latest = _SampleSet(self, present)
            return self._latest

    def _text(self, index: int, suffix: str, frames: Iterable[pl.DataFrame]) -> Iterator[bytes]:
        name = pl.Series("TRAIT", [self.cohort.trait_names[index]])
        for frame in frames:
            text = io.BytesIO()
            columns = map(frame.get_column, self.task.tables[suffix][1:])
            write_table(pl.DataFrame([name.new_from_index(0, len(frame)), *columns]), text, header=False)
            yield text.getvalue()

    def _outcome(self, index: int, status: str, rows: Rows) -> Outcome:
        text: dict[str, Iterable[bytes]] = {}
        for suffix in self.task.tables:
            pieces = self._text(index, suffix, rows.get(suffix, []))
            text[suffix] = pieces if suffix == "scan.tsv" else list(pieces)
        return Outcome(index, status, text)

    def failure(self, index: int, error: BaseException) -> Outcome:
        expected = isinstance(error, TraitError)
        cause = textwrap.shorten(str(error) if expected else f"{type(error).__name__}: {error}", 200)
        outcome = self._outcome(index, cause, self.task.failure(cause, len(self.present(index))))
        if not expected:
            outcome.final = False
            outcome.details.append("".join(traceback.format_exception(error)))
        return outcome

    def analyse(self, batch: Sequence[int]) -> list[Outcome]:
        """Traits with the same samples. Whatever goes wrong with one costs no other."""
        sample_set, outcomes = self._sample_set(batch[0]), []
        by_design: dict[Design, dict[int, Trait]] = {}
        for index in batch:
            try:
                trait = sample_set.trait(self._values(index))
                by_design.setdefault(trait.design, {})[index] = trait
            except Exception as error:
                outcomes.append(self.failure(index, error))
        for design, traits in by_design.items():
            outcomes += self._analyse_together(design, traits, sample_set.description)
        return outcomes

    def _analyse_together(self, design: Design, traits: dict[int, Trait], description: str) -> list[Outcome]:
        try:
            finish = self.task.prepare(design, list(traits.values()))
        except Exception as error:
            if len(traits) == 1 or isinstance(error, TraitError):
                return [self.failure(index, error) for index in traits]
            return [outcome for index in traits for outcome in self.analyse([index])]

        def finished(index: int) -> Outcome:
            try:
                outcome = self._outcome(index, "ok", finish(traits[index]))
            except Exception as error:
                return self.failure(index, error)
            own = [f"{self.cohort.trait_names[index]}: {note}" for note in traits[index].notes]
            outcome.notes, outcome.details = [*design.relatedness.notes, *design.notes, *own], [description]
            return outcome

        return parallel.each(finished, list(traits))
