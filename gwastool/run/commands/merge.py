"""`merge`: joins the shards of a job array into the files of one whole run."""

import glob
import logging
import re
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gwastool import schema
from gwastool.errors import InputError
from gwastool.io import scores
from gwastool.io.results import listed_files, read_record, record_path
from gwastool.run.session import session
from gwastool.run.traits.failures import keep_earlier_results, report_failures
from gwastool.run.traits.fingerprint import differences
from gwastool.settings.requests import MergeRequest

log = logging.getLogger("gwastool")
_IN_EVERY_SHARD = [table.suffix for table in schema.TRIAL_TABLES]
_KINDS = ("association", "crossval", "predict")


@dataclass(frozen=True)
class _Shard:
    prefix: str
    kind: str
    record: dict[str, Any]


def _at(prefix: str) -> list[_Shard]:
    records = ((kind, read_record(prefix, kind)) for kind in _KINDS)
    return [_Shard(prefix, kind, record) for kind, record in records if record and record["shard"]]


def _find(argument: str) -> list[_Shard]:
    """The shard with this prefix, the one that owns this file, or else all whose prefixes start this way."""
    owners = [argument.rsplit(".", parts)[0] for parts in (1, 2)] if Path(argument).exists() else []
    for prefix in (argument, *owners):
        if found := _at(prefix):
            return found
    if owners and not Path(argument).is_dir():
        return []
    start = glob.escape(
        argument + "/" if owners and not argument.endswith((".partial", ".plots")) else argument
    )
    # Neither res.10 for a missing res.1, nor results2.1 for results.
    rest = "*" if not argument[-1:].isdigit() or owners else "[!0-9]*"
    paths = [path for kind in _KINDS for path in glob.glob(f"{start}{rest}.{kind}.json")]  # noqa: PTH207
    return [shard for path in sorted(paths) for shard in _at(path.rsplit(".", 2)[0])]


def _checked(shards: list[_Shard]) -> list[_Shard]:
    """In order, if they are the whole of one run."""

    def settings(shard: _Shard) -> dict[str, Any]:
        return {**shard.record["fingerprint"], "the number of shards": shard.record["shard"][1]}

    usual = Counter(repr(settings(shard)) for shard in shards).most_common(1)[0][0]
    model = next(shard for shard in shards if repr(settings(shard)) == usual)
    faults, by_number = [], dict[int, _Shard]()
    for shard in shards:
        number = shard.record["shard"][0]
        absent = [path for path in listed_files(shard.prefix, shard.record) if not path.is_file()]
        if changed := differences(settings(model), settings(shard)):
            faults.append(f"{shard.prefix} differs from {model.prefix} in {changed}")
        elif number in by_number:
            faults.append(f"{by_number[number].prefix} and {shard.prefix} are both shard {number}")
        elif absent:
            faults.append(f"{absent[0]} is missing")
        by_number.setdefault(number, shard)
    count = model.record["shard"][1]
    if missing := [str(number) for number in range(1, count + 1) if number not in by_number]:
        faults.append(f"missing shards, of {count}: {','.join(missing)}")
    if faults:
        raise InputError(f"Cannot merge: {'; '.join(faults)}. Run those shards again.")
    return [by_number[number] for number in range(1, count + 1)]


def _stack(parts: Sequence[Path], path: Path) -> None:
    with path.open("wb") as merged:
        for number, part in enumerate(parts):
            with part.open("rb") as rows:
                if number:
                    rows.readline()
                shutil.copyfileobj(rows, merged)


def run_merge(request: MergeRequest) -> None:
    arguments = request.shards
    found = {
        (Path(shard.prefix).resolve(), shard.kind): shard
        for argument in arguments
        for shard in _find(argument)
    }
    if not found:
        raise InputError(
            f"No finished shard at {', '.join(arguments[:3])}. Give the --out of each --shard run."
        )
    shards = _checked(list(found.values()))
    kind, first = shards[0].kind, shards[0].record
    inputs = [record_path(shard.prefix, kind) for shard in shards]
    failures = {name: cause for shard in shards for name, cause in shard.record["failures"].items()}
    tables = [suffix for suffix in first["files"] if suffix.endswith(".tsv")]
    # A merged run is the run of its shards' command, and replaces or yields to others as that does.
    with session(replace(request, command=first["command"]), kind, tables, inputs) as run:
        for suffix in tables:
            parts = [Path(f"{shard.prefix}.{suffix}") for shard in shards]
            join = scores.join if suffix == schema.SCORES.suffix else _stack
            join(parts[:1] if suffix in _IN_EVERY_SHARD else parts, run.outputs.stage(suffix))
        keep_earlier_results(run.outputs, kind, failures)
        options = first["options"] | {"out": request.out, "shard": None}
        whole = re.sub(r" --shard[ =]\d+/\d+", "", first["command_line"])
        run.facts.update({key: first[key] for key in first if key != "files"})
        run.facts.update(command_line=whole, options=options, shard=None, failures=failures)
        run.facts["final"] = all(shard.record["final"] for shard in shards)
        log.info("Merged %d shards of: %s", len(shards), whole)
    report_failures(failures)
