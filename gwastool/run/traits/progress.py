"""Progress on standard error: a bar on a terminal, otherwise a plain line now and then."""

import contextlib
import itertools
import logging
import sys
import time
from collections.abc import Callable, Iterator

log = logging.getLogger("gwastool")
_SECONDS_A_LINE = 60


@contextlib.contextmanager
def progress(total: int, quiet: bool) -> Iterator[Callable[[], None]]:
    """Yields what to call when a trait is done."""
    if quiet or not sys.stderr.isatty():
        done, last = itertools.count(1), time.monotonic()

        def note() -> None:
            nonlocal last
            count = next(done)
            if time.monotonic() - last > _SECONDS_A_LINE:
                last = time.monotonic()
                log.info("%d of %d traits done", count, total)

        yield note
        return

    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn, TimeRemainingColumn

    columns = "Traits", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TimeRemainingColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=total if total > 1 else None)
        yield lambda: bar.advance(task)
