"""Runs a command over all its traits: here or on Dask, whole or as a shard, afresh or resumed."""

import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from gwastool import schema
from gwastool.analysis.study import Announcer, Study
from gwastool.errors import InputError
from gwastool.io import scores
from gwastool.io.results import listed_files, read_record
from gwastool.io.text import require_file
from gwastool.run.commands.draws import draws_among
from gwastool.run.files.ownership import read_claim
from gwastool.run.session import Session, session, timed
from gwastool.run.traits.failures import keep_earlier_results
from gwastool.run.traits.fingerprint import Fingerprint, differences, fingerprint
from gwastool.run.traits.journal import Entry, Journal, has_journal
from gwastool.run.traits.loading import TraitsRequest, load_study, study_inputs
from gwastool.run.traits.processes import run_here
from gwastool.run.traits.progress import progress
from gwastool.schema import Table

log = logging.getLogger("gwastool")
_TRAITS_A_DASK_TASK = 4


def _shard(count: int, shard: tuple[int, int] | None) -> range:
    number, shards = shard or (1, 1)
    return range((number - 1) * count // shards, number * count // shards)


def _refuse_other_shard(record: Mapping[str, object], request: TraitsRequest) -> None:
    """The jobs of an array that all name one --out would each replace the last one's results."""
    own, prefix = request.shard, request.out
    other = record.get("shard")
    if own and isinstance(other, list) and other[0] != own[0] and other[1] == own[1]:
        raise InputError(
            f"{prefix} holds shard {other[0]}/{other[1]}. "
            f"Give each shard its own name, as in --out {prefix}.{own[0]}"
        )


def _refuse_pipes(request: TraitsRequest, inputs: Sequence[Path]) -> None:
    for option in ("resume", "shard", "scheduler"):
        for path in inputs if getattr(request, option) else []:
            if path.is_fifo():
                raise InputError(f"--{option} must read {path} again, and it is a pipe. Save it as a file.")


def _is_complete(record: dict[str, Any], request: TraitsRequest, inputs: Sequence[Path]) -> bool:
    """Whether the finished run at this prefix is the one to resume. Another is not replaced by accident."""
    prefix, shard = request.out, request.shard
    if has_journal(prefix):
        return False
    _refuse_other_shard(record, request)
    for path in inputs:
        require_file(path)
    own = fingerprint(request, inputs) | {"--shard": shard and list(shard)}
    if changed := differences(record["fingerprint"] | {"--shard": record["shard"]}, own):
        raise InputError(
            f"Cannot resume {prefix}: its finished run differs in: {changed}. "
            "Use another --out, or leave out --resume to replace it."
        )
    return record["final"] and all(path.is_file() for path in listed_files(prefix, record))


def _analyse(
    request: TraitsRequest, study: Study, identity: Fingerprint, journal: Journal, todo: Sequence[int]
) -> None:
    announce = Announcer()

    def record(entry: Entry) -> None:
        journal.add(entry)
        announce(entry.notes, entry.details)
        advance()

    if request.scheduler:
        from gwastool.run.traits import cluster

        size = max(study.task.batch_size, min(_TRAITS_A_DASK_TASK, len(todo) // 100))
        with cluster.connect(request.scheduler) as client, progress(len(todo), request.quiet) as advance:
            cluster.run_on_cluster(client, request, identity, study, study.batches(todo, size), record)
        return
    with progress(len(todo), request.quiet) as advance:
        run_here(
            request, identity, study, todo, record, all(path.is_file() for path in study_inputs(request))
        )


def run_traits(
    request: TraitsRequest, kind: str, tables: Sequence[Table], summarise: Callable[[Session], None]
) -> dict[str, str]:
    """Write the command's tables, and return the cause for each trait that failed."""
    inputs = study_inputs(request)
    earlier = read_record(request.out, kind) if request.resume else None
    shard = request.shard and list(request.shard)
    _refuse_pipes(request, inputs)
    if earlier and _is_complete(earlier, request, inputs):
        log.warning("%s is already complete.", request.out)
        return dict(earlier["failures"])
    # An association at the same prefix owns the trial's tables.
    of_trial = schema.TRIAL_TABLES * (request.traits.is_trial and kind == "association")
    written = [*tables, *of_trial]
    with session(request, kind, [table.suffix for table in written], inputs) as run:
        if claim := read_claim(request.out, kind):
            _refuse_other_shard(claim.record, request)
        with timed("reading the inputs"):
            study = load_study(request)
            identity = fingerprint(request, inputs)
            run.facts["draws"] = draws_among(inputs)
        study.require_a_usable_trait()
        names = study.cohort.trait_names
        journal = Journal(run.outputs.folder, identity | {"--shard": shard}, request.resume, request.force)
        own = _shard(len(names), request.shard)
        if journal.spans:
            log.info("Resuming: %d of %d traits are done.", len(journal.spans), len(own))
        try:
            with timed("the analysis"):
                _analyse(
                    request,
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
            for table in tables:
                journal.write(run.outputs.stage(table.suffix), table)
                if table is schema.WEIGHTS:
                    scores.widen(run.outputs.stage(table.suffix), study.cohort.genotypes, study.cohort.snps)
            for table in of_trial:
                run.write_table(table, study.cohort.trial_tables[table])
        failures = {names[index]: cause for index, cause in sorted(journal.failures.items())}
        # `merge` needs every shard, also one whose own traits happen to be unusable.
        if not (shard and (request.force or all(map(study.obvious_fault, own)))):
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
        run.facts["unit"] = cohort.genotypes.unit
        run.facts.update(shard=shard, fingerprint=identity, failures=failures, final=journal.all_final)
        run.once_published.append(journal.discard)
        summarise(run)
    return failures
