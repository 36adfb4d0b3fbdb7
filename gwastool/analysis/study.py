"""A cohort, and the function that every thread or worker applies to its traits."""

import logging
import textwrap
import threading
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from gwastool.analysis import memory
from gwastool.analysis.task import Rows, Task
from gwastool.core import parallel
from gwastool.core.arrays import Floats, Ints
from gwastool.errors import InputError, TraitError, pass_on_interrupt
from gwastool.io.chromosomes import chromosome_ranks
from gwastool.io.cohort import Cohort
from gwastool.methods.design import Design
from gwastool.methods.factors import better_as_factors, with_factors
from gwastool.methods.filters import filtered_panel
from gwastool.methods.genome import Genome
from gwastool.methods.joint import joined, ranked_environments
from gwastool.methods.relatedness import Relatedness
from gwastool.methods.scales import rank_transformed
from gwastool.methods.trait import LEAST_SAMPLES, Trait
from gwastool.schema import Table
from gwastool.settings.inputs import Filters
from gwastool.settings.methods import Model

log = logging.getLogger("gwastool")


@dataclass
class Outcome:
    index: int  # of the trait
    name: str
    status: str
    rows: Rows
    final: bool = True  # false for a failure that may have been the machine's, which is worth another try
    notes: list[str] = field(default_factory=list)  # for the screen
    details: list[str] = field(default_factory=list)  # for the log

    def frames(self, table: Table) -> Iterator[pl.DataFrame]:
        """The trait's rows of a table, with its columns in order. Rows with an `AT` are of TRAIT@AT."""
        for frame in self.rows.get(table.name, []):
            name = pl.Series("TRAIT", [f"{self.name}@{frame['AT'][0]}" if "AT" in frame else self.name])
            yield pl.DataFrame([name.new_from_index(0, len(frame)), *map(frame.get_column, table.names[1:])])


class _SampleSet:
    """Builds the designs of some samples when the first trait needs them."""

    def __init__(self, study: Study, present: Ints) -> None:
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
        whole = tested = Genome(
            panel, study.chromosomes[panel.rows], study.positions[panel.rows], cohort.genotypes.unit == "bp"
        )
        if len(cohort.tested) < len(cohort.snps):
            tested = whole.take(np.flatnonzero(np.isin(panel.rows, cohort.tested)))
        if not tested.panel.m:
            raise TraitError(f"no SNP to test passes the filters (removed: {causes})")
        given = cohort.kinship
        return Relatedness(
            whole, study.model, None if given is None else lambda: given[np.ix_(present, present)]
        ), tested

    def trait(self, values: Floats) -> Trait:
        cohort = self._study.cohort
        covariates = cohort.covariates[:, self.present]
        factors = better_as_factors(values, covariates, cohort.possible_factors)
        names = [cohort.covariate_names[row] for row in factors]
        if factors not in self._designs:
            design = Design(
                *self._shared,
                *with_factors(covariates, cohort.covariate_names, factors),
                self._study.task.gene_action,
            )
            design.notes += [
                f"Covariate {name} is a factor where that fits a trait better than a slope (see FACTORS)."
                for name in names
            ]
            self._designs.setdefault(factors, design)
        return Trait(self._designs[factors], values, self._study.task.test, names)


class Study:
    def __init__(self, cohort: Cohort, filters: Filters, model: Model, task: Task) -> None:
        self.cohort, self.filters, self.model, self.task = cohort, filters, model, task
        variants = cohort.genotypes.variants
        self.chromosomes, self.positions = chromosome_ranks(variants), variants["BP"].to_numpy()
        self._latest: _SampleSet | None = None
        self._lock = threading.Lock()

    def chromosome_spans(self) -> dict[str, list[int]]:
        """The first and last position on each, for figures drawn without a scan."""
        places = self.cohort.genotypes.variants.select("CHR", "BP")[self.cohort.tested].filter(
            pl.col("BP") > 0
        )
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
        return rank_transformed(values) if self.cohort.to_rank else values

    def _join(self, index: int, trait: Trait) -> None:
        if given := self.cohort.environments.get(self.cohort.trait_names[index]):
            own = given.of(self.present(index))
            trait.environments = ranked_environments(own) if self.cohort.to_rank else own
            if self.task.joint:
                trait.joint = joined(trait.design, own, self.task.test, self.cohort.to_rank, trait.notes)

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

    def require_a_usable_trait(self) -> None:
        names = self.cohort.trait_names
        if all(self.obvious_fault(index) for index in range(len(names))):
            subject = names[0] if len(names) == 1 else f"any of the {len(names)} traits. {names[0]}"
            raise InputError(
                f"Cannot analyse {subject}: {self.obvious_fault(0)}. Check --pheno and --pheno-name."
            )

    def traits_at_once(self, indices: Sequence[int]) -> int:
        """As many as the memory holds. Refuses a job in which not even one fits."""
        cohort = self.cohort
        samples, snps = max((len(self.present(index)) for index in indices), default=0), len(cohort.snps)
        held = 2 * int(cohort.genotypes.variants.estimated_size()) + cohort.traits.nbytes
        held += 0 if cohort.kinship is None else cohort.kinship.nbytes
        widest = max((len(own.names) for own in cohort.environments.values() if self.task.joint), default=0)
        each = self.task.bytes_a_trait(samples, snps) + memory.joint_bytes(
            samples, widest, self.task.batch_size
        )
        matrix = cohort.kinship is not None or self.task.needs_matrix
        at_once, needed = memory.traits_that_fit(samples, snps, held, each, matrix)
        log.debug("Estimated memory with one trait at a time: %.0f MB; %d fit at once", needed / 1e6, at_once)
        return at_once

    def run(
        self,
        waiting: deque[list[int]],
        at_once: int,
        receive: Callable[[Outcome], None],
        enough: Callable[[], bool] = lambda: False,
    ) -> None:
        """Takes batches on this process's threads, any of which may call `receive`, and then `enough`."""
        ended = threading.Event()

        def step(_: int) -> None:
            if not ended.is_set():
                for outcome in self.analyse(waiting.popleft()):
                    receive(outcome)
                if enough():
                    ended.set()

        parallel.each(step, range(len(waiting)), most=at_once)

    def _outcome(self, index: int, status: str, rows: Rows) -> Outcome:
        return Outcome(index, self.cohort.trait_names[index], status, rows)

    def failure(self, index: int, error: BaseException) -> Outcome:
        pass_on_interrupt(error)
        expected = isinstance(error, TraitError)
        cause = textwrap.shorten(str(error) if expected else f"{type(error).__name__}: {error}", 200)
        outcome = self._outcome(index, cause, self.task.failure(cause, len(self.present(index))))
        outcome.details.append(f"{outcome.name} failed: {cause}")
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
                self._join(index, trait)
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
            pass_on_interrupt(error)
            if len(traits) == 1 or isinstance(error, TraitError):
                return [self.failure(index, error) for index in traits]
            return [outcome for index in traits for outcome in self.analyse([index])]

        def finished(index: int) -> Outcome:
            try:
                outcome = self._outcome(index, "ok", finish(traits[index]))
            except Exception as error:
                return self.failure(index, error)
            notes, details = (
                [f"{outcome.name}: {line}" for line in own]
                for own in (traits[index].notes, traits[index].details)
            )
            outcome.notes, outcome.details = (
                [*design.relatedness.notes, *design.notes, *notes],
                [description, *details],
            )
            return outcome

        return parallel.each(finished, list(traits))


class Announcer:
    """Logs each of the outcomes' notes the first time that it appears."""

    def __init__(self) -> None:
        self._seen: set[str] = set()

    def __call__(self, notes: Iterable[str], details: Iterable[str]) -> None:
        for level, messages in ((logging.INFO, notes), (logging.DEBUG, details)):
            for message in messages:
                if message not in self._seen:
                    self._seen.add(message)
                    log.log(level, "%s", message)
