"""Runs the command in a fork of a server that holds the modules and kernels that earlier commands loaded.

Loading these outlasts the work of most tests.
"""

import functools
import importlib
import multiprocessing
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

LIBRARIES = ("gwastool.", "matplotlib", "numba.", "scipy.")


def _loaded():
    """For each module, the signatures of its compiled kernels."""
    from numba.extending import is_jitted

    return {
        name: {
            key: value.signatures
            for key, value in vars(module).items()
            if name.startswith("gwastool.") and is_jitted(value)
        }
        for name, module in sys.modules.copy().items()
        if name.startswith(LIBRARIES)
    }


def _load(modules):
    for name, kernels in modules.items():
        module = importlib.import_module(name)
        for key, signatures in kernels.items():
            if (kernel := getattr(module, key)).targetoptions.get("nogil"):  # the others are inlined
                for signature in signatures:
                    kernel.compile(signature)


def _as_the_command(words, environment, folder, scratch):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, name in enumerate(("stdout", "stderr"), 1):
        os.dup2(os.open(scratch / name, os.O_WRONLY | os.O_CREAT), descriptor)
    sys.argv, leave = words, os._exit

    def report_and_leave(status):
        (scratch / "loaded").write_bytes(pickle.dumps(_loaded()))
        leave(status)

    os._exit = report_and_leave
    from gwastool.cli.main import main

    main()


def _serve(connection):
    import numba  # noqa: F401
    import polars  # noqa: F401
    import scipy.linalg  # noqa: F401
    from threadpoolctl import threadpool_limits

    threadpool_limits(1)  # the command asks for this by variables, which BLAS has already read
    multiprocessing.current_process().daemon = False  # or the command could start no process
    while True:
        words, environment, folder = connection.recv()
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            command = multiprocessing.get_context("fork").Process(
                target=_as_the_command, args=(words, environment, folder, scratch)
            )
            command.start()
            command.join()
            printed = [(scratch / stream).read_text() for stream in ("stdout", "stderr")]
            connection.send(subprocess.CompletedProcess(words, command.exitcode, *printed))
            if (scratch / "loaded").exists():
                _load(pickle.loads((scratch / "loaded").read_bytes()))


@functools.cache
def _server():
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.get_context("spawn").Process(target=_serve, args=(theirs,), daemon=True).start()
    return ours


def run(words, cwd=None):
    """Like `subprocess.run`, with the output captured as text."""
    _server().send((words, dict(os.environ), cwd or Path.cwd()))
    return _server().recv()
