"""Runs the command in a fork of a process that holds its libraries, whose import outlasts most tests."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from threadpoolctl import threadpool_limits

_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload(["__main__", "numba", "polars", "scipy.linalg", "scipy.special"])


def _as_the_command(words, environment, folder, streams):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, path in enumerate(streams, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    threadpool_limits(1)  # the command asks for this by variables, which BLAS has already read
    sys.argv = words
    from gwastool.cli.main import main

    main()


def run(words, cwd=None):
    """Like `subprocess.run`, with the output captured as text."""
    with tempfile.TemporaryDirectory() as scratch:
        streams = [Path(scratch, name) for name in ("stdout", "stderr")]
        process = _processes.Process(
            target=_as_the_command, args=(words, dict(os.environ), cwd or Path.cwd(), streams)
        )
        process.start()
        process.join()
        return subprocess.CompletedProcess(words, process.exitcode, *(path.read_text() for path in streams))
