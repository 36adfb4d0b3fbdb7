"""Which of the files at a prefix a run may replace or remove.

A file belongs to the latest run whose record lists it, until someone changes it. A run replaces the files of
its own command, and others only with --force. It removes the rest of the run that it replaces, and the
figures and scores of that run. It never touches an input.
"""

import contextlib
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gwastool.errors import InputError
from gwastool.io.results import KINDS, REPORTED_KINDS, load_record, record_path
from gwastool.run.files.checksum import checksum
from gwastool.run.files.staging import parked_record

_FILES_SHOWN = 12


@dataclass(frozen=True)
class Claim:
    """The files of a finished run, by its record."""

    prefix: str
    kind: str
    record: dict[str, Any]
    modified: float  # the record's own time, which stands in for what a record without checksums lacks

    @property
    def finished(self) -> float:
        return float(self.record.get("finished", self.modified))

    @property
    def suffixes(self) -> list[str]:
        listed = list(self.record.get("checksums", self.record["files"]))
        unlisted = [] if any(suffix.endswith("log") for suffix in listed) else ["log"]
        return [suffix for suffix in [*listed, *unlisted] if ".." not in Path(suffix).parts]

    def is_unchanged(self, suffix: str) -> bool:
        path = Path(f"{self.prefix}.{suffix}")
        if path.is_symlink() or not path.is_file():
            return False
        if "checksums" not in self.record:
            return path.stat().st_mtime <= self.modified
        return bool(checksum(path) == self.record["checksums"].get(suffix))

    def describes(self, kind: str) -> bool:
        """Whether these are figures or scores of the run of that kind at the same prefix."""
        if "describes" in self.record:
            return kind in self.record["describes"]
        if self.kind == "evaluate" and kind == "association":
            options = self.record["options"]
            return options["out"] in (value.rpartition("=")[2] for value in options["results"])
        return self.kind == "report" and kind in REPORTED_KINDS


@dataclass
class Leftovers:
    """The suffixes of an earlier run's files that no new file replaces."""

    spare: list[str] = field(default_factory=list)
    in_use: list[str] = field(default_factory=list)  # as inputs, of this run or of another at the prefix
    changed: list[str] = field(default_factory=list)


def read_claim(prefix: str, kind: str) -> Claim | None:
    """What is not a record claims nothing, and is in the way like any other file."""
    for path in (record_path(prefix, kind), parked_record(prefix, kind)):
        with contextlib.suppress(InputError):
            if record := load_record(path):
                return Claim(prefix, kind, record, path.stat().st_mtime)
    return None


class Ownership:
    """The files at a prefix, as they are now."""

    def __init__(self, prefix: str, inputs: Iterable[Path]) -> None:
        self._prefix, self._inputs = prefix, [path for path in inputs if path.exists()]
        self.claims = {kind: claim for kind in KINDS if (claim := read_claim(prefix, kind))}
        in_order = sorted(self.claims.values(), key=lambda claim: claim.finished)
        self._owners = {suffix: claim for claim in in_order for suffix in claim.suffixes}

    def _path(self, suffix: str) -> Path:
        return Path(f"{self._prefix}.{suffix}")

    def _is_input(self, path: Path) -> bool:
        return path.exists() and any(path.samefile(source) for source in self._inputs)

    def _objection(self, suffix: str, command: str) -> str | None:
        recorded = self.claims.get(suffix.removesuffix(".json"))
        owner = recorded or self._owners.get(suffix)
        if self._path(suffix).is_symlink():
            return "a symbolic link"
        if not owner:
            return "no record says that gwastool wrote it"
        writer = owner.record["command"]
        if not recorded and not owner.is_unchanged(suffix):
            return f"changed since {writer} wrote it"
        # Under records without checksums, qc and merge also wrote their logs to the association's.
        borrowed = suffix == "log" and owner.kind != "association"
        return None if writer == command or borrowed else f"written by {writer}, not {command}"

    def require_free(self, kind: str, command: str, suffixes: Sequence[str], force: bool) -> None:
        """Stop unless `command` may write these files and its record."""
        suffixes = [*suffixes, f"{kind}.json"]
        for path in map(self._path, suffixes):
            if self._is_input(path):
                raise InputError(
                    f"--out {self._prefix} would overwrite the input {path}. Choose another --out."
                )
            if path.is_dir():
                raise InputError(f"Cannot write {path}: it is a folder. Choose another --out.")
            if os.path.lexists(path.parent) and not path.parent.is_dir():
                raise InputError(f"{path.parent} is not a folder. Move it away, or choose another --out.")
        if force:
            return
        objections = defaultdict(list)
        for suffix in dict.fromkeys([*suffixes, *self.leftovers(kind, suffixes).spare]):
            if os.path.lexists(self._path(suffix)) and (reason := self._objection(suffix, command)):
                objections[reason].append(str(self._path(suffix)))
        if objections:
            lines = [
                f"  {', '.join(paths[:_FILES_SHOWN])}{', ...' if paths[_FILES_SHOWN:] else ''}: {reason}\n"
                for reason, paths in objections.items()
            ]
            remedy = "Move them away" if kind == "report" else "Choose another --out"
            raise InputError(
                f"Files are in the way:\n{''.join(lines)}{remedy}, or replace them with --force."
            )

    def leftovers(self, kind: str, written: Sequence[str]) -> Leftovers:
        left = Leftovers()
        claim, others = self.claims.get(kind), [run for run in self.claims.values() if run.kind != kind]
        read = {file for run in others for file in run.record.get("fingerprint", {}).get("input files", [])}
        for suffix, owner in self._owners.items():
            path = self._path(suffix)
            if owner is not claim or suffix in written or not os.path.lexists(path):
                continue
            if not owner.is_unchanged(suffix):
                left.changed.append(suffix)
            elif self._is_input(path) or (read and checksum(path) in read):
                left.in_use.append(suffix)
            else:
                left.spare.append(suffix)
        return left

    def outdated_by(self, kind: str) -> list[str]:
        """The kinds of run whose figures or scores describe the run that one of this kind replaces."""
        return [other.kind for other in self.claims.values() if kind in self.claims and other.describes(kind)]
