"""PREFIX.partial: the locked folder in which a run writes its files."""

import contextlib
import errno
import fcntl
import os
from pathlib import Path
from typing import IO

from gwastool.errors import InputError
from gwastool.io.results import KINDS
from gwastool.wording import some_of

_HELD = (errno.EAGAIN, errno.EACCES)


def staging_folder(prefix: str) -> Path:
    return Path(f"{prefix}.partial")


def parked_record(prefix: str, kind: str) -> Path:
    """Where a record waits while its files move, so that a run killed then can be repeated."""
    return staging_folder(prefix) / f"{kind}.json"


def _require_own(prefix: str) -> None:
    folder = staging_folder(prefix)
    needed = f"A run works in the folder {folder}"
    if folder.is_symlink() or folder.is_file():
        raise InputError(f"{needed}, and a file or link has that name. Move it, or choose another --out.")
    with contextlib.suppress(FileNotFoundError):
        names = {path.name for path in folder.iterdir()}
        own = {"lock", "journal", "rows", *(parked_record(prefix, kind).name for kind in KINDS)}
        starts = (".", "new.") if "lock" in names else (".",)
        if others := sorted(name for name in names - own if not name.startswith(starts)):
            raise InputError(
                f"{needed}, which holds other files: {some_of(others)}. Move them, or choose another --out."
            )


def _lock(prefix: str) -> IO[str]:
    path = staging_folder(prefix) / "lock"
    while True:
        path.parent.mkdir(exist_ok=True)
        try:
            handle = path.open("a")
        except FileNotFoundError:
            continue
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            # Cluster file systems without locks say so in many ways.
            if error.errno in _HELD:
                handle.close()
                raise InputError(
                    f"Another run is writing to {prefix}. Wait for it, or use another --out."
                ) from None
        # The last holder may have removed the folder between our open and our lock.
        with contextlib.suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(handle.fileno()), path.stat()):
                return handle
        handle.close()


def lock_staging_folder(prefix: str) -> IO[str]:
    """Make the folder. It is this run's until the handle is closed."""
    try:
        _require_own(prefix)
        return _lock(prefix)
    except OSError as error:
        parent = staging_folder(prefix).parent
        cause = error.strerror if parent.exists() else "the folder does not exist"
        raise InputError(f"Cannot write to {parent}: {cause}. Choose another --out.") from None
