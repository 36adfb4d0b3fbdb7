"""Runs the traits on this machine: on threads, and on processes if threads leave the CPUs idle.

Half the work on a small panel is Python's own, which threads can only do in turn.
"""

import contextlib
import logging
import os
import pickle
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence

from gwastool.analysis import memory
from gwastool.analysis.study import Outcome, Study
from gwastool.core import parallel
from gwastool.run.session import peak_memory
from gwastool.run.traits import worker
from gwastool.run.traits.fingerprint import Fingerprint
from gwastool.run.traits.journal import Entry
from gwastool.run.traits.loading import TraitsRequest

log = logging.getLogger("gwastool")
_WATCHED_SECONDS = 0.5
_WORTH_A_START = 4  # times its cost
_BUSY = 0.92


class _Pace:
    """A process must read the inputs and do what traits share. So far, that is what this one has spent."""

    def __init__(self, most: int) -> None:
        self._most, self._done, self._lock = most, 0, threading.Lock()
        self._first: tuple[float, float] | None = None
        self.processes = 0  # once they would pay

    def wants_processes(self, batches_left: int) -> bool:
        """To be asked after each batch."""
        with self._lock:
            now, spent = time.monotonic(), time.process_time()
            self._first, self._done = self._first or (now, spent), self._done + 1
            watched, start = now - self._first[0], self._first[1]
            if self._done <= 2 * self._most or watched < _WATCHED_SECONDS:
                return False
            if self._most > 1 and batches_left * watched / (self._done - 1) > _WORTH_A_START * start:
                room = min(self._most, memory.available_bytes() // (2 * peak_memory()) - 1)
                if room > 1 and (spent - start) / watched < _BUSY * room:
                    self.processes = room
            return bool(self.processes)


class _Processes:
    def __init__(
        self,
        request: TraitsRequest,
        identity: Fingerprint,
        waiting: deque[list[int]],
        record: Callable[[Entry], None],
    ) -> None:
        self._job, self._waiting, self._record = (request, identity), waiting, record
        self._lock = threading.Lock()

    def _claim(self, sharers: int) -> list[list[int]]:
        """Neighbours, which share their samples, and ever fewer, so that the processes end together."""
        with self._lock:
            return [self._waiting.popleft() for _ in range(-(-len(self._waiting) // (2 * sharers)))]

    def _serve(self, process: subprocess.Popen[bytes], sharers: int) -> None:
        assert process.stdin and process.stdout
        while batches := self._claim(sharers):
            for done in range(len(batches)):
                try:
                    if not done:
                        pickle.dump((*self._job, batches), process.stdin)
                        process.stdin.flush()
                    entries = pickle.load(process.stdout)
                except EOFError, BrokenPipeError, pickle.UnpicklingError:
                    log.debug("A process ended early, so others take its traits.")
                    with self._lock:
                        self._waiting.extend(batches[done:])
                    return
                for entry in entries:
                    self._record(entry)

    def run(self, count: int) -> None:
        """What they fail to do, for whatever reason, stays waiting."""
        command = [sys.executable, "-P", "-m", worker.__name__]
        settings = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "POLARS_MAX_THREADS": "1"}
        pipe, started = subprocess.PIPE, list[subprocess.Popen[bytes]]()
        try:
            with contextlib.suppress(OSError):  # at a limit on processes or open files
                while len(started) < count:
                    started.append(
                        subprocess.Popen(
                            command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=settings
                        )
                    )
            log.debug("Threads leave the CPUs idle, so %d processes go on with the traits.", len(started))
            parallel.each(lambda process: self._serve(process, count), started)
        finally:
            for process in started:
                process.kill()
                process.wait()


def run_here(
    request: TraitsRequest,
    identity: Fingerprint,
    study: Study,
    todo: Sequence[int],
    record: Callable[[Entry], None],
    rereadable: bool,
) -> None:
    """Processes need inputs that are `rereadable`, as pipes are not."""
    at_once, waiting = study.traits_at_once(todo), deque(study.batches(todo, study.task.batch_size))

    def receive(outcome: Outcome) -> None:
        record(Entry.of(outcome, study.task.tables))

    pace = _Pace(min(parallel.threads(), at_once) if rereadable else 1)
    study.run(waiting, at_once, receive, lambda: pace.wants_processes(len(waiting)))
    if waiting:
        _Processes(request, identity, waiting, record).run(pace.processes)
        study.run(waiting, at_once, receive)
