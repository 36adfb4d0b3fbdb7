"""A file's size and CRC-32, as records hold them."""

import functools
from pathlib import Path

from isal import isal_zlib


def checksum(path: Path) -> str:
    state = path.stat()
    return _checksum(path, (state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns))


@functools.cache
def _checksum(path: Path, _state: tuple[int, ...]) -> str:
    """Cached, as a run checks the files in its way before its work and again after it."""
    crc = size = 0
    with path.open("rb", buffering=0) as file:
        while chunk := file.read(1 << 18):
            crc, size = isal_zlib.crc32(chunk, crc), size + len(chunk)
    return f"{size}:{crc:08x}"
