"""Spreads work over one budget of threads, however deeply the calls nest.

BLAS stays on one thread and work is cut into blocks of fixed size, so no result depends on the budget.
"""

import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any


class _Budget:
    def __init__(self) -> None:
        self.total = 1
        self.busy = 1
        self._lock = threading.Lock()

    def take(self) -> bool:
        with self._lock:
            free = self.busy < self.total
            self.busy += free
            return free

    def add(self, count: int) -> None:
        with self._lock:
            self.busy += count


_budget = _Budget()
# Threads start on demand; the budget limits how many work at once.
_pool = ThreadPoolExecutor(4096)


def set_threads(count: int) -> None:
    _budget.total = count


def threads() -> int:
    return _budget.total


@contextlib.contextmanager
def idle() -> Iterator[None]:
    """Lend this thread's place in the budget while it waits."""
    _budget.add(-1)
    try:
        yield
    finally:
        _budget.add(1)


@contextlib.contextmanager
def holding(lock: threading.Lock) -> Iterator[None]:
    """Hold a lock whose last holder may have work for the threads that wait."""
    if not lock.acquire(blocking=False):
        with idle():
            lock.acquire()
    try:
        yield
    finally:
        lock.release()


class _Job[Item, Result]:
    def __init__(self, work: Callable[[Item], Result], items: Sequence[Item]) -> None:
        self._work, self._items = work, items
        self._pending = iter(range(len(items)))
        self._failed = False
        self.results: dict[int, Result] = {}
        self.helpers: list[Future[None]] = []

    def drain(self, most_helpers: int) -> None:
        try:
            for index in self._pending:
                if self._failed:
                    return
                while len(self.helpers) < most_helpers and index + 1 < len(self._items) and _budget.take():
                    self.helpers.append(_pool.submit(self._assist))
                self.results[index] = self._work(self._items[index])
        except BaseException:
            self._failed = True
            raise

    def _assist(self) -> None:
        try:
            self.drain(most_helpers=0)
        finally:
            _budget.add(-1)


def each[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], most: int | None = None
) -> list[Result]:
    """`work` on every item, in order, by the calling thread and as many others as are free, up to `most`."""
    job = _Job(work, items)
    try:
        job.drain(most_helpers=min(len(items), most or len(items)) - 1)
    except Exception:  # an interrupt does not wait
        wait(job.helpers)
        raise
    if job.helpers:
        with idle():
            wait(job.helpers)
        for helper in job.helpers:
            helper.result()
    return [job.results[index] for index in range(len(items))]


def streamed[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """As `each`, a few items at a time. Threads take turns to draw the next, so drawing overlaps work."""
    drawing, source, outcomes = threading.Lock(), iter(items), list[Future[Result]]()

    def step(_: int) -> None:
        outcome = Future[Result]()
        try:
            with drawing:
                outcomes.append(outcome)
                item = next(source)
            outcome.set_result(work(item))
        except Exception as error:  # raised in its turn, so that the first fault is the one reported
            outcome.set_exception(error)

    while True:
        each(step, range(4 * min(threads(), 8)))
        for outcome in outcomes:
            if isinstance(ended := outcome.exception(), StopIteration):
                ended.__traceback__ = None  # its frames would keep the last results until a collection
                return
            yield outcome.result()
        outcomes.clear()


def ahead[Item, Result](work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """`work` on every item in turn. While the caller uses one result, a free thread prepares the next."""

    def assist(item: Item) -> Result:
        try:
            return work(item)
        finally:
            _budget.add(-1)

    prepared: Future[Result] | None = None
    for index, item in enumerate(items):
        if prepared:
            with idle():
                wait([prepared])
        result = prepared.result() if prepared else work(item)
        free = index + 1 < len(items) and _budget.take()
        prepared = _pool.submit(assist, items[index + 1]) if free else None
        yield result


def together(*tasks: Callable[[], Any]) -> list[Any]:
    """The results of different tasks, which run side by side."""
    return each(lambda task: task(), tasks)


def blocks(count: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


class Memo[Item, Result]:
    """Computes each key's value once. Threads that ask meanwhile wait for the first."""

    def __init__(self) -> None:
        self._locks: dict[Item, threading.Lock] = {}
        self._values: dict[Item, Result] = {}

    def get(self, key: Item, compute: Callable[[], Result]) -> Result:
        if key not in self._values:
            with holding(self._locks.setdefault(key, threading.Lock())):
                if key not in self._values:
                    self._values[key] = compute()
        return self._values[key]


class once[Result]:
    """Like `functools.cached_property`, through a `Memo`."""

    def __init__(self, compute: Callable[[Any], Result]) -> None:
        self._compute, self._name = compute, compute.__name__

    def __get__(self, owner: Any, _: type | None = None) -> Result:
        memo: Memo[str, Result] = vars(owner).setdefault("_once", Memo())
        value = vars(owner)[self._name] = memo.get(self._name, lambda: self._compute(owner))
        return value
