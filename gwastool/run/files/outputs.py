"""Output files that are complete or absent, and never a mixture of two runs.

Files are written in the locked folder PREFIX.partial, and renamed into place when all are done.
"""

import contextlib
import json
import logging
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from gwastool.core import parallel
from gwastool.errors import InputError
from gwastool.run.files.checksum import checksum
from gwastool.run.files.ownership import Ownership
from gwastool.run.files.staging import lock_staging_folder, parked_record, staging_folder
from gwastool.settings.requests import STDOUT

log = logging.getLogger("gwastool")


def _sync(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())


class Outputs:
    def __init__(self, prefix: str, inputs: Iterable[Path], force: bool) -> None:
        """Lock `prefix`, failing now if nothing could be written there."""
        self.prefix = prefix
        self.staged: list[str] = []
        self._inputs, self._force = list(inputs), force
        if prefix == STDOUT:
            self.folder = Path(tempfile.mkdtemp(prefix="gwastool-"))
            return
        if prefix.endswith("/") or not Path(prefix).name:
            raise InputError(
                f"--out {prefix} is a folder. Add a name, as in --out {Path(prefix) / 'results'}"
            )
        self.folder = staging_folder(prefix)
        self._handle = lock_staging_folder(prefix)

    def require_free(self, kind: str, command: str, suffixes: Sequence[str]) -> None:
        if self.prefix != STDOUT:
            Ownership(self.prefix, self._inputs).require_free(kind, command, suffixes, self._force)

    def final(self, suffix: str) -> Path:
        return Path(f"{self.prefix}.{suffix}")

    def stage(self, suffix: str) -> Path:
        """Where to write the file that becomes PREFIX.suffix. The suffix may name a folder: `plots/a.png`."""
        if suffix not in self.staged:
            self.staged.append(suffix)
        path = self.folder / f"new.{suffix}"
        path.parent.mkdir(exist_ok=True)
        return path

    def _sync_staged(self) -> dict[str, str]:
        """Returns the checksums, which are computed while the disk catches up."""
        paths = [self.stage(suffix) for suffix in self.staged]
        steps = [(step, path) for step in (_sync, checksum) for path in paths]
        parallel.each(lambda job: job[0](job[1]), steps)
        return dict(zip(self.staged, map(checksum, paths), strict=True))

    def _remove(self, suffixes: Iterable[str]) -> None:
        for suffix in suffixes:
            self.final(suffix).unlink(missing_ok=True)
            if "/" in suffix:
                with contextlib.suppress(OSError):
                    self.final(suffix).parent.rmdir()

    def publish(self, kind: str, record: Mapping[str, Any]) -> None:
        """Put the staged files in place of the earlier run of this kind, and then their record."""
        checksums = self._sync_staged()
        ownership = Ownership(self.prefix, self._inputs)
        ownership.require_free(kind, record["command"], self.staged, self._force)
        own = ownership.leftovers(kind, self.staged)
        outdated = {other: ownership.leftovers(other, []) for other in ownership.outdated_by(kind)}
        checksums |= {suffix: checksum(self.final(suffix)) for suffix in own.in_use}
        new, parked = self.folder / "new.record", parked_record(self.prefix, kind)
        new.write_text(
            json.dumps({**record, "finished": time.time(), "checksums": checksums}, indent=1) + "\n"
        )
        _sync(new)

        for other, left in outdated.items():
            self._remove([*left.spare, f"{other}.json"])
        with contextlib.suppress(FileNotFoundError):
            self.final(f"{kind}.json").replace(parked)
        self._remove([*own.spare, *self.staged])
        new.replace(parked)
        for suffix in self.staged:
            self.final(suffix).parent.mkdir(exist_ok=True)
            shutil.move(self.stage(suffix), self.final(suffix))  # PREFIX.plots may link to another disk
        parked.replace(self.final(f"{kind}.json"))

        if outdated:
            log.info("Removed what %s wrote about the earlier results.", " and ".join(outdated))
        for left in (own, *outdated.values()):
            for suffix in left.changed:
                log.warning("Kept %s, which was changed. It is no part of this run.", self.final(suffix))

    def print(self, suffix: str) -> None:
        # A reader that has seen enough, as `head` has, is no failure.
        with self.stage(suffix).open("rb") as table, contextlib.suppress(BrokenPipeError):
            shutil.copyfileobj(table, sys.stdout.buffer)
            sys.stdout.buffer.flush()

    def release(self) -> None:
        """Remove what was staged and unlock. Anything else in the folder is there for the next run."""
        if self.prefix == STDOUT:
            shutil.rmtree(self.folder)
            return
        for path in self.folder.glob("new.*"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        (self.folder / "lock").unlink(missing_ok=True)
        self._handle.close()
        with contextlib.suppress(OSError):
            self.folder.rmdir()
