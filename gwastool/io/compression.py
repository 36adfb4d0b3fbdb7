"""Reads gzip and zstd, and refuses a file that is damaged or cut short."""

import contextlib
import io
import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

from gwastool.errors import InputError

# bgzip's blocks are whole gzip files, so only this empty block shows that the last was written.
_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_EDGE = len(_BGZF_END)


def _check_edges(path: Path, head: bytes, tail: bytes) -> None:
    is_bgzf = head[:4] == _BGZF_END[:4] and head[12:16] == _BGZF_END[12:16]
    if is_bgzf and tail != _BGZF_END:
        raise InputError(f"{path} is truncated: it lacks bgzip's end-of-file marker. Make or copy it again.")


def require_bgzip_end(path: Path) -> None:
    """For a file on disk that a library decompresses."""
    with path.open("rb") as file:
        head = file.read(_EDGE)
        file.seek(-len(head), os.SEEK_END)
        _check_edges(path, head, file.read())


class _EndChecked(io.RawIOBase):
    """Remembers the first and last bytes that pass, as a pipe cannot seek."""

    def __init__(self, path: Path, file: io.BufferedReader) -> None:
        self._path, self._file, self._head, self._tail = path, file, b"", b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._file.readinto(buffer)
        read = memoryview(buffer)[:count]
        self._head += read[: _EDGE - len(self._head)]
        self._tail = (self._tail + read[-_EDGE:])[-_EDGE:]
        if len(buffer) and not count:
            _check_edges(self._path, self._head, self._tail)
        return count


@contextlib.contextmanager
def decompressed(path: Path, file: io.BufferedReader) -> Iterator[io.BufferedReader]:
    """The contents of a compressed file. Any other is passed through."""
    if file.peek(4).startswith(b"\x28\xb5\x2f\xfd"):
        from compression import zstd

        try:
            yield cast(io.BufferedReader, zstd.ZstdFile(file))
        except (EOFError, zstd.ZstdError) as error:
            raise InputError(f"{path} is a damaged or truncated zstd file. Copy it again.") from error
        return
    if not file.peek(2).startswith(b"\x1f\x8b"):
        yield file
        return
    from isal import igzip, isal_zlib

    checked = _EndChecked(path, file)
    damage: tuple[Any, ...] = (EOFError, zlib.error, igzip.BadGzipFile, isal_zlib.error)
    try:
        yield cast(io.BufferedReader, igzip.IGzipFile(fileobj=checked))  # type: ignore[no-untyped-call]
    except damage as error:
        raise InputError(f"{path} is a damaged or truncated gzip file. Copy it again.") from error
