"""The numba settings of every kernel, and a compile cache that is safe on clusters."""

import contextlib
import copy
import functools
import hashlib
import logging
import os
import pickle
import sys
import tempfile
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
from llvmlite import binding


def _cache_name() -> str:
    """Differs by CPU and by any kernel's source: numba itself misses edits to a callee in another file."""
    digest = hashlib.sha256(binding.get_host_cpu_features().flatten().encode())
    for source in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(source.read_bytes())
    versions = f"py{sys.version_info.minor}-numba{numba.__version__}"
    return f"{binding.get_host_cpu_name()}-{versions}-{digest.hexdigest()[:16]}"


def _cache_folder() -> Path | None:
    home = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    places: tuple[Callable[[], Path], ...] = (
        lambda: Path(home).expanduser() / "gwastool",
        lambda: Path(tempfile.gettempdir()) / f"gwastool-{os.getuid()}",
    )
    for place in places:
        with contextlib.suppress(OSError, RuntimeError):
            root = place()
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            # The cache holds machine code, so another user's folder is never used.
            if root.lstat().st_uid == os.getuid():
                folder = root / _cache_name()
                folder.mkdir(exist_ok=True)
                if os.access(folder, os.W_OK):
                    return folder
    return None


@functools.cache
def _announce_compiling() -> None:
    logging.getLogger("gwastool").warning(
        "Compiling for this CPU, which takes up to a minute. Later runs start at once."
    )


class _KernelFiles:
    """One file for each signature, renamed into place, so jobs that share the cache need no lock.

    This leans on numba's internals. Whatever fails here, from a full disk to a change in numba, is a miss.
    """

    def __init__(self, function: Callable[..., Any], folder: Path) -> None:
        self._name, self._folder = f"{function.__module__}.{function.__qualname__}", folder

    def _file(self, signature: Any, codegen: Any) -> Path:
        key = hashlib.sha256(repr((signature, codegen.magic_tuple())).encode())
        return self._folder / f"{self._name}-{key.hexdigest()[:16]}"

    def load(self, *arguments: Any, **_: Any) -> Any:
        with contextlib.suppress(Exception):
            from numba.core.compiler import CompileResult
            from numba.core.runtime import rtsys

            signature, context = arguments
            stored = pickle.loads(self._file(signature, context.codegen()).read_bytes())
            # numba's own cache first imports all that it could compile, which would slow every start.
            rtsys.initialize(context)
            return CompileResult._rebuild(context, *stored)
        _announce_compiling()
        return None

    def save(self, *arguments: Any, **_: Any) -> None:
        draft = self._folder / f"{uuid.uuid4().hex}.tmp"
        with contextlib.suppress(Exception):
            from numba.core.serialize import dumps

            signature, compiled = arguments
            # Such code holds addresses that are valid in this process alone.
            if not compiled.library.has_dynamic_globals:
                draft.write_bytes(dumps(compiled._reduce()))
                draft.replace(self._file(signature, compiled.codegen))
        with contextlib.suppress(OSError):
            draft.unlink()


_FOLDER = _cache_folder()


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a serial loop that releases the GIL. Threads are started outside it, in `parallel`."""
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    if _FOLDER is not None:
        with contextlib.suppress(Exception):
            # numba's idle cache stays, to answer whatever else numba may ask of one.
            cache, files = copy.copy(compiled._cache), _KernelFiles(function, _FOLDER)
            cache.load_overload, cache.save_overload = files.load, files.save
            compiled._cache = cache
    return cast(Function, compiled)


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a small helper into the kernels that call it."""
    options = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(forceinline=True, **options)(function))


def specialised[Function: Callable[..., Any]](function: Function, *arguments: Any) -> Function:
    """A kernel for arguments of just these types. Typing named tuples anew can outlast a short call."""
    dispatcher: Any = function
    return cast(Function, dispatcher.compile(tuple(map(numba.typeof, arguments))))
