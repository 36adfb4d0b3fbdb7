"""Finished traits, kept on disk as they come so that memory stays flat and a killed run can resume.

`rows` holds the traits' table rows in the order they finished. `journal` starts with the run's
fingerprint; each later line says where one trait's rows are, and is written after them.
"""

import io
import json
import logging
import threading
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from gwastool.analysis.study import Outcome
from gwastool.errors import InputError
from gwastool.io.results import write_table
from gwastool.run.files.staging import staging_folder
from gwastool.run.traits.fingerprint import Fingerprint, differences
from gwastool.schema import Table
from gwastool.wording import count_of

log = logging.getLogger("gwastool")

Span = tuple[int, int]


def has_journal(prefix: str) -> bool:
    return (staging_folder(prefix) / "journal").is_file()


@dataclass(frozen=True)
class Entry:
    """A trait's outcome, with its rows as text."""

    index: int
    status: str
    final: bool
    notes: list[str]
    details: list[str]
    text: dict[str, Iterable[bytes]]  # by suffix

    @classmethod
    def of(cls, outcome: Outcome, tables: Sequence[Table], whole: bool = False) -> Entry:
        """Unless `whole`, rows that are made as they are read are formatted so too, since a scan is large."""

        def pieces(table: Table) -> Iterator[bytes]:
            for frame in outcome.frames(table):
                write_table(frame, text := io.BytesIO(), header=False)
                yield text.getvalue()

        text: dict[str, Iterable[bytes]] = {
            table.suffix: list(pieces(table))
            if whole or isinstance(outcome.rows.get(table.name), list)
            else pieces(table)
            for table in tables
        }
        return cls(outcome.index, outcome.status, outcome.final, outcome.notes, outcome.details, text)


class Journal:
    def __init__(self, folder: Path, fingerprint: Fingerprint, resume: bool, force: bool) -> None:
        """Takes up what a killed run with this fingerprint left. With `resume`, refuses to drop another's."""
        self._paths = folder / "journal", folder / "rows"
        self.spans: dict[int, dict[str, Span]] = {}
        self.failures: dict[int, str] = {}
        self.all_final = True
        self._lock = threading.Lock()
        self._index, self._rows = (path.open("a+b", buffering=0) for path in self._paths)
        self._end = 0
        intact = self._recover(fingerprint, resume, force)
        self._index.truncate(intact)
        self._rows.truncate(self._end)
        if not intact:
            self._append(self._index, json.dumps(fingerprint).encode() + b"\n")

    @staticmethod
    def _append(file: IO[bytes], data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[file.write(rest) :]

    def _read(self, start: int, end: int) -> Iterator[bytes]:
        self._rows.seek(start)
        while start < end and (chunk := self._rows.read(min(end - start, 1 << 22))):
            start += len(chunk)
            yield chunk

    def _recover(self, fingerprint: Fingerprint, resume: bool, force: bool) -> int:
        """Load the entries up to the first that a crash tore, and return their length in bytes."""
        *lines, _ = self._paths[0].read_bytes().split(b"\n")
        intact = 0
        for line in lines:
            try:
                entry = json.loads(line)
            except ValueError:
                break
            if not intact:
                changed = differences(entry, fingerprint)
                if entry["command"] != fingerprint["command"] and len(lines) > 1 and not force:
                    raise InputError(
                        f"{self._paths[0].parent} holds the finished traits of a killed run of "
                        f"{entry['command']}. Resume it, use another --out, or discard them with --force."
                    )
                if changed and not resume:
                    if finished := len(lines) - 1:
                        discarded = count_of(finished, "finished trait")
                        log.warning("Discarded %s of a killed run that differs in: %s", discarded, changed)
                    break
                if changed:
                    raise InputError(
                        f"Cannot resume {self._paths[0].parent}: these have changed since: {changed}. "
                        "Restore them, or leave out --resume to start again."
                    )
            else:
                checksum = 0
                for chunk in self._read(self._end, entry["end"]):
                    checksum = zlib.crc32(chunk, checksum)
                if checksum != entry["checksum"]:
                    break
                self._end = entry["end"]
                if entry["final"]:
                    self._note(entry)
            intact += len(line) + 1
        return intact

    def add(self, outcome: Entry) -> None:
        with self._lock:
            spans, checksum = {}, 0
            for suffix, pieces in outcome.text.items():
                start = self._end
                for piece in pieces:
                    self._append(self._rows, piece)
                    self._end, checksum = self._end + len(piece), zlib.crc32(piece, checksum)
                spans[suffix] = start, self._end
            entry = {"trait": outcome.index, "status": outcome.status, "final": outcome.final, "spans": spans}
            entry |= {"end": self._end, "checksum": checksum}
            self._append(self._index, json.dumps(entry).encode() + b"\n")
            self._note(entry)

    def _note(self, entry: dict[str, Any]) -> None:
        self.spans[entry["trait"]] = entry["spans"]
        self.all_final &= entry["final"]
        if entry["status"] != "ok":
            self.failures[entry["trait"]] = entry["status"]

    def write(self, path: Path, table: Table) -> None:
        """One table, with the traits in the input's order."""
        with path.open("wb") as file:
            file.write("\t".join(table.names).encode() + b"\n")
            for index in sorted(self.spans):
                file.writelines(self._read(*self.spans[index][table.suffix]))

    def discard(self) -> None:
        for file, path in zip((self._index, self._rows), self._paths, strict=True):
            file.close()
            path.unlink()
