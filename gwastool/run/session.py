"""What every command does around its work: threads, the log, and publishing its files."""

import contextlib
import gc
import logging
import resource
import shlex
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from gwastool.core import parallel
from gwastool.io import results
from gwastool.run.files.outputs import Outputs
from gwastool.run.files.ownership import read_claim
from gwastool.schema import Table
from gwastool.settings.base import flag
from gwastool.settings.requests import STDOUT, Request
from gwastool.version import __version__

log = logging.getLogger("gwastool")
ANY_FIGURE = "plots/*"  # stands for those not yet named, so that their folder is checked


class Session:
    """One run's files. `log.debug` reaches the log alone, `info` the screen too, `warning` even --quiet."""

    def __init__(self, outputs: Outputs) -> None:
        self.outputs = outputs
        self.facts: dict[str, Any] = {}  # kept in the run's record, for `report` and `merge`
        self.once_published: list[Callable[[], None]] = []

    def write_table(self, table: Table, frame: pl.DataFrame) -> None:
        results.write_table(results.in_order(frame, table), self.outputs.stage(table.suffix))


@contextlib.contextmanager
def timed(stage: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    log.debug("Time for %s: %.2f s", stage, time.perf_counter() - start)


class _LogFile(logging.FileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """A full disk ends the run, as it does for any other file."""
        raise


@contextlib.contextmanager
def _logging_to(path: Path, quiet: bool) -> Iterator[None]:
    screen, file = logging.StreamHandler(sys.stderr), _LogFile(path, "w", "utf-8", errors="backslashreplace")
    screen.setLevel(logging.WARNING if quiet else logging.INFO)
    log.setLevel(logging.DEBUG)
    log.propagate = False
    log.handlers = [screen, file]
    try:
        yield
    finally:
        log.handlers = [screen]
        file.close()


def peak_memory() -> int:
    """Bytes. Linux starts `ru_maxrss` at the parent's, which may be a large R session."""
    with contextlib.suppress(OSError, IndexError):
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _log_suffix(kind: str) -> str:
    return "log" if kind == "association" else f"{kind}.log"


def _require_room_for_report(outputs: Outputs) -> None:
    """For --plot. Figures get their names as they are drawn, so those of the last report stand for them."""
    last = read_claim(outputs.prefix, "report")
    figures = [suffix for suffix in last.suffixes if suffix.endswith(".png")] if last else []
    outputs.require_free("report", "report", ["report.html", _log_suffix("report"), ANY_FIGURE, *figures])


@contextlib.contextmanager
def session(
    request: Request, kind: str, suffixes: Sequence[str], inputs: Iterable[Path]
) -> Iterator[Session]:
    """Run the body, then publish what it staged, with the log and the record PREFIX.kind.json.

    `suffixes` are the files that the command will write. `--out -` prints the first of them.
    """
    options, log_suffix = request.as_options(), _log_suffix(kind)
    parallel.set_threads(request.threads)
    gc.freeze()  # what the imports made, so that no collection visits it
    gc.set_threshold(200_000)
    gc.enable()
    outputs = Outputs(request.out, inputs, request.force)
    try:
        outputs.require_free(kind, request.command, [*suffixes, log_suffix])
        if request.plot:
            _require_room_for_report(outputs)
        run = Session(outputs)
        with _logging_to(outputs.stage(log_suffix), request.quiet):
            command_line = shlex.join(["gwastool", *sys.argv[1:]])
            log.debug("gwastool %s, started %s\n%s", __version__, time.strftime("%F %T %Z"), command_line)
            for name, value in sorted(options.items()):
                if value is not None and value != ():
                    log.debug("  %s %s", flag(name), value)
            with timed("the whole run"):
                yield run
            log.debug("Peak memory: %.0f MB", peak_memory() / 1e6)
        if outputs.prefix == STDOUT:
            outputs.print(suffixes[0])
            return
        files = [suffix for suffix in outputs.staged if suffix != "log"]
        record = {
            "format": results.FORMAT_VERSION,
            "version": __version__,
            "command": request.command,
            "command_line": command_line,
            "options": options,
            "files": files,
            **run.facts,
        }
        outputs.publish(kind, record)
        for action in run.once_published:
            action()
        log.info("Wrote %s", ", ".join(str(outputs.final(suffix)) for suffix in files if "/" not in suffix))
    finally:
        outputs.release()
