"""Draws traits side by side. Matplotlib holds the GIL, so this takes processes, not threads."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and never outlive it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


def each[Item, Result](work: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    # Starting a process costs about as much as drawing a trait.
    processes = min(threads, len(items) // 2)
    if processes < 2:
        return [work(item) for item in items]
    # Forking would copy polars' thread pool in an unknown state.
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _follow_parent)
    os.environ["POLARS_MAX_THREADS"] = "1"  # for the children: this process has sized its pool
    try:
        return list(pool.map(work, items))
    except BrokenProcessPool as error:
        raise MemoryError from error
    finally:
        pool.shutdown(cancel_futures=True)
