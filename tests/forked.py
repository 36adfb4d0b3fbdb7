"""Runs the command in a fork of a process that has already imported it, which halves the tests' time."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

_CONTEXT = multiprocessing.get_context("forkserver")
_COMMANDS = "association", "evaluate", "qc", "simulate"
_CONTEXT.set_forkserver_preload(
    [__name__, "gwastool.cli.main", *(f"gwastool.run.commands.{name}" for name in _COMMANDS)]
)


def _main(arguments, environment, folder, streams):
    from gwastool.cli.main import main

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for number, path in enumerate(streams, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), number)
    sys.argv = arguments
    main()


def run(arguments):
    with tempfile.TemporaryDirectory() as folder:
        streams = Path(folder, "out"), Path(folder, "err")
        process = _CONTEXT.Process(target=_main, args=(arguments, dict(os.environ), Path.cwd(), streams))
        process.start()
        process.join()
        return subprocess.CompletedProcess(
            arguments, process.exitcode, *(path.read_text() for path in streams)
        )
