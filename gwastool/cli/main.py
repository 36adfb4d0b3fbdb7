"""The `gwastool` command: finds the subcommand, and turns failures into messages and exit statuses."""

import contextlib
import difflib
import gc
import importlib
import os
import signal
import sys
from types import FrameType
from typing import NoReturn

import click

from gwastool.allocation import fit_address_space
from gwastool.errors import InputError, pass_on_interrupt
from gwastool.version import __version__

COMMANDS = (
    "mblasso",
    "tslrf",
    "lmm",
    "qc",
    "structure",
    "simulate",
    "evaluate",
    "predict",
    "crossval",
    "report",
    "merge",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in COMMANDS:
            found: click.Command = getattr(importlib.import_module(f"gwastool.cli.{cmd_name}"), cmd_name)
            return found
        if not ctx.resilient_parsing and (close := difflib.get_close_matches(cmd_name.lower(), COMMANDS, 1)):
            ctx.fail(f"No such command {cmd_name!r}. Did you mean {close[0]!r}?")
        return None


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="Example: gwastool mblasso --bfile panel --pheno traits.tsv --out results",
)
@click.version_option(__version__, message="gwastool %(version)s")
def gwastool() -> None:
    """Multi-locus genome-wide association."""
    fit_address_space()


class _Stopped(BaseException):
    """Unwinds like KeyboardInterrupt, which click would swallow."""


def _stop(number: int, _: FrameType | None) -> NoReturn:
    raise _Stopped(number)


def _fail(message: str) -> int:
    click.echo(f"Error: {message}", err=True)
    return 1


def _invoke() -> None:
    try:
        gwastool(prog_name="gwastool")
    except SystemError as error:
        pass_on_interrupt(error)
        raise


def _run() -> int:
    try:
        _invoke()
    except SystemExit as finished:
        return int(finished.code or 0)
    except InputError as error:
        return _fail(str(error))
    except MemoryError:
        return _fail("Out of memory. Ask for more, or use fewer --threads.")
    except OSError as error:
        if error.filename:
            return _fail(f"{error.filename}: {error.strerror}.")
        return _fail(
            f"{error.strerror or error}. Check the space and quota at --out and TMPDIR, and run it again."
        )
    except _Stopped as stopped:
        click.echo(f"Stopped by {signal.Signals(stopped.args[0]).name}.", err=True)
        return 128 + int(stopped.args[0])
    return 0


def main() -> NoReturn:
    signal.signal(signal.SIGINT, _stop)
    signal.signal(signal.SIGTERM, _stop)
    gc.disable()  # until the session starts: imports make many objects, and no garbage
    status = _run()
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError):
            stream.flush()
    # Every file is closed. A normal exit would wait for running threads, and spend 0.1 s tearing down LLVM.
    os._exit(status)
