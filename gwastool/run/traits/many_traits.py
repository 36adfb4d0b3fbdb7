"""Runs a command over all its traits: on threads or Dask, whole or as a shard, afresh or resumed."""

import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from gwastool.analysis import memory
from gwastool.analysis.study import Outcome, Study, study_inputs
from gwastool.core import parallel
from gwastool.errors import InputError
from gwastool.io.results import listed_files, read_record
from gwastool.io.text import require_file
from gwastool.run.commands.draws import draws_among
from gwastool.run.files.ownership import read_claim
from gwastool.run.session import Session, session, timed
from gwastool.run.traits.failures import keep_earlier_results
from gwastool.run.traits.fingerprint import Fingerprint, differences, fingerprint
from gwastool.run.traits.journal import Journal, has_journal
from gwastool.run.traits.progress import progress
from gwastool.settings.inputs import Invocation

log = logging.getLogger("gwastool")
_TRAITS_A_DASK_TASK = 4


def _shard(count: int, shard: tuple[int, int] | None) -> range:
    number, shards = shard or (1, 1)
    return range((number - 1) * count // shards, number * count // shards)


def _refuse_other_shard(record: Mapping[str, object], invocation: Invocation) -> None:
    """The jobs of an array that all name one --out would each replace the last one's results."""
    own, prefix = invocation.options["shard"], invocation.options["out"]
    other = record.get("shard")
    if own and isinstance(other, list) and other[0] != own[0] and other[1] == own[1]:
        raise InputError(
            f"{prefix} holds shard {other[0]}/{other[1]}. "
            f"Give each shard its own name, as in --out {prefix}.{own[0]}"
        )


def _refuse_pipes(invocation: Invocation, inputs: Sequence[Path]) -> None:
    for option in ("resume", "shard", "scheduler"):
        for path in inputs if invocation.options[option] else []:
            if path.is_fifo():
                raise InputError(f"--{option} must read {path} again, and it is a pipe. Save it as a file.")


def _is_complete(record: dict[str, Any], invocation: Invocation, inputs: Sequence[Path]) -> bool:
    """Whether the finished run at this prefix is the one to resume. Another is not replaced by accident."""
    prefix, shard = invocation.options["out"], invocation.options["shard"]
    if has_journal(prefix):
        return False
    _refuse_other_shard(record, invocation)
    for path in inputs:
        require_file(path)
    own = fingerprint(invocation, inputs) | {"--shard": shard and list(shard)}
    if changed := differences(record["fingerprint"] | {"--shard": record["shard"]}, own):
        raise InputError(
            f"Cannot resume {prefix}: its finished run differs in: {changed}. "
            "Use another --out, or leave out --resume to replace it."
        )
    return record["final"] and all(path.is_file() for path in listed_files(prefix, record))


def _refuse_if_none_can_run(study: Study) -> None:
    names = study.cohort.trait_names
    if all(study.obvious_fault(index) for index in range(len(names))):
        subject = names[0] if len(names) == 1 else f"any of the {len(names)} traits. {names[0]}"
        raise InputError(
            f"Cannot analyse {subject}: {study.obvious_fault(0)}. Check --pheno and --pheno-name."
        )


def _traits_at_once(study: Study, indices: Sequence[int]) -> int:
    cohort = study.cohort
    samples, snps = max((len(study.present(index)) for index in indices), default=0), len(cohort.snps)
    held = 2 * int(cohort.genotypes.variants.estimated_size()) + cohort.traits.nbytes
    held += 0 if cohort.kinship is None else cohort.kinship.nbytes
    at_once, needed = memory.traits_that_fit(samples, snps, held, study.task.bytes_a_trait(samples, snps))
    log.debug("Estimated memory with one trait at a time: %.0f MB; %d fit at once", needed / 1e6, at_once)
    return at_once


class _Recorder:
    """Journals each outcome, and logs each of its notes the first time that it appears."""

    def __init__(self, journal: Journal, names: Sequence[str], advance: Callable[[], None]) -> None:
        self._journal, self._names, self._advance = journal, names, advance
        self._seen: set[str] = set()

    def __call__(self, outcome: Outcome) -> None:
        self._journal.add(outcome)
        for level, messages in ((logging.INFO, outcome.notes), (logging.DEBUG, outcome.details)):
            for message in messages:
                if message not in self._seen:
                    self._seen.add(message)
                    log.log(level, "%s", message)
        if outcome.status != "ok":
            log.debug("%s failed: %s", self._names[outcome.index], outcome.status)
        self._advance()


def _analyse(
    invocation: Invocation, study: Study, identity: Fingerprint, journal: Journal, todo: Sequence[int]
) -> None:
    scheduler, quiet = invocation.options["scheduler"], invocation.options["quiet"]
    if scheduler:
        from gwastool.run.traits import cluster

        size = max(study.task.batch_size, min(_TRAITS_A_DASK_TASK, len(todo) // 100))
        with cluster.connect(scheduler) as client, progress(len(todo), quiet) as advance:
            record = _Recorder(journal, study.cohort.trait_names, advance)
            cluster.run_on_cluster(client, invocation, identity, study, study.batches(todo, size), record)
        return
    at_once = _traits_at_once(study, todo)
    with progress(len(todo), quiet) as advance:
        record = _Recorder(journal, study.cohort.trait_names, advance)

        def analyse(batch: Sequence[int]) -> None:
            for outcome in study.analyse(batch):
                record(outcome)

        parallel.each(analyse, study.batches(todo, study.task.batch_size), most=at_once)


def run_traits(
    invocation: Invocation, kind: str, suffixes: Sequence[str], summarise: Callable[[Session], None]
) -> dict[str, str]:
    """Write the command's tables, and return the cause for each trait that failed."""
    options, inputs = invocation.options, study_inputs(invocation)
    earlier = read_record(options["out"], kind) if options["resume"] else None
    shard = options["shard"] and list(options["shard"])
    _refuse_pipes(invocation, inputs)
    if earlier and _is_complete(earlier, invocation, inputs):
        log.warning("%s is already complete.", options["out"])
        return dict(earlier["failures"])
    with session(invocation, kind, suffixes, inputs) as run:
        if claim := read_claim(options["out"], kind):
            _refuse_other_shard(claim.record, invocation)
        with timed("reading the inputs"):
            study = Study(invocation)
            identity = fingerprint(invocation, inputs)
            run.facts["draws"] = draws_among(inputs)
        _refuse_if_none_can_run(study)
        names = study.cohort.trait_names
        journal = Journal(
            run.outputs.folder, identity | {"--shard": shard}, options["resume"], options["force"]
        )
        own = _shard(len(names), options["shard"])
        if journal.spans:
            log.info("Resuming: %d of %d traits are done.", len(journal.spans), len(own))
        try:
            with timed("the analysis"):
                _analyse(
                    invocation,
                    study,
                    identity,
                    journal,
                    [index for index in own if index not in journal.spans],
                )
        except BaseException:
            if not journal.spans:
                journal.discard()
            raise
        with timed("writing the tables"):
            for suffix, columns in study.task.tables.items():
                journal.write(run.outputs.stage(suffix), suffix, columns)
        failures = {names[index]: cause for index, cause in sorted(journal.failures.items())}
        # `merge` needs every shard, also one whose own traits happen to be unusable.
        if not (shard and (options["force"] or all(map(study.obvious_fault, own)))):
            remedy = " If merge is to take this shard as it is, add --force." if shard else ""
            try:
                keep_earlier_results(run.outputs, kind, failures, remedy)
            except InputError:
                journal.discard()
                raise
        cohort = study.cohort
        run.facts.update(
            samples=len(cohort.samples), snps=len(cohort.snps), covariates=cohort.covariate_names
        )
        run.facts["chromosomes"] = study.chromosome_spans()
        run.facts.update(shard=shard, fingerprint=identity, failures=failures, final=journal.all_final)
        run.once_published.append(journal.discard)
        summarise(run)
    return failures
