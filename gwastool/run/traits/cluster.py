"""Runs the traits on a dask.distributed cluster whose workers see the same files."""

import contextlib
import itertools
import json
import logging
import re
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any

from gwastool.analysis.study import Study
from gwastool.errors import InputError
from gwastool.run.traits import worker
from gwastool.run.traits.fingerprint import Fingerprint
from gwastool.run.traits.journal import Entry
from gwastool.run.traits.loading import TraitsRequest

log = logging.getLogger("gwastool")
_IN_FLIGHT_A_THREAD = 3
# Enough waiting work that an adaptive cluster asks for workers.
_LEAST_IN_FLIGHT = 32
_ADDRESS = re.compile(r"\w+://.*|[^/]*:\d+")
# A shared file system may take a minute to show a new file, which is twice Dask's usual timeout.
_TIMEOUTS_FOR_A_FILE = 4


def _address_in(file: Path) -> str | None:
    """None until the scheduler has written all of its file."""
    try:
        return str(json.loads(file.read_bytes())["address"])
    except FileNotFoundError, ValueError, KeyError, TypeError:
        return None


def _awaited_address(file: Path, seconds: float) -> str:
    deadline = time.monotonic() + seconds
    if not _address_in(file):
        log.warning("Waiting up to %g s for a Dask scheduler to write %s.", seconds, file)
    while not (address := _address_in(file)):
        if time.monotonic() > deadline:
            raise InputError(
                f"No Dask scheduler wrote its address to {file} in {seconds:g} s. "
                "Give --scheduler its --scheduler-file, or an address such as tcp://host:8786."
            )
        time.sleep(0.2)
    return address


def _new_client(scheduler: str) -> Any:
    try:
        import dask
        import distributed
    except ImportError:
        raise InputError(
            "--scheduler needs Dask. In the source folder, run: pip install '.[cluster]'"
        ) from None
    file = None if _ADDRESS.fullmatch(scheduler) else Path(scheduler)
    timeout = dask.utils.parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
    client: Any = distributed.Client
    while True:
        address = _awaited_address(file, _TIMEOUTS_FOR_A_FILE * timeout) if file else scheduler
        try:
            return client(address, set_as_default=False)
        except (OSError, ValueError) as error:
            # A killed scheduler leaves its file, which the next one may have replaced by now.
            if not file or _address_in(file) == address:
                raise InputError(
                    f"Cannot reach the Dask scheduler {scheduler}: {error}. Is it running?"
                ) from None


@contextlib.contextmanager
def connect(scheduler: str) -> Iterator[Any]:
    """A client. Dask tells of a lost scheduler by whichever error the call in hand runs into."""
    with _new_client(scheduler) as client:
        from distributed.comm.core import CommClosedError

        # Its attempts to reconnect would bury our message under their tracebacks.
        for name in "distributed.client", "distributed.batched":
            logging.getLogger(name).setLevel(logging.CRITICAL)
        address = client.scheduler.address
        try:
            yield client
        except Exception as error:
            if client.status == "running" and not isinstance(error, CancelledError | CommClosedError):
                raise
            raise InputError(
                f"The Dask scheduler at {address} has gone. Start it again, and add --resume."
            ) from None


def run_on_cluster(
    client: Any,
    request: TraitsRequest,
    expected: Fingerprint,
    study: Study,
    batches: Sequence[Sequence[int]],
    record: Callable[[Entry], None],
) -> None:
    """Dask reruns the work of a worker that dies. Only a few batches wait at a time, so memory stays flat."""
    import distributed

    remote = request.with_absolute_paths()
    dask: Any = distributed
    running: dict[str, Sequence[int]] = {}
    waiting, finished = iter(batches), dask.as_completed(loop=client.loop)

    def submit_more() -> None:
        wanted = max(_LEAST_IN_FLIGHT, _IN_FLIGHT_A_THREAD * sum(client.nthreads().values()))
        for batch in itertools.islice(waiting, max(wanted - len(running), 0)):
            future = client.submit(worker.analyse, remote, expected, batch, pure=False)
            running[future.key] = batch
            finished.add(future)

    if not client.nthreads():
        log.warning("The Dask cluster has no workers yet; waiting for them.")
    submit_more()
    for future in finished:
        batch = running.pop(future.key)
        try:
            outcomes = future.result()
        except dask.KilledWorker as error:
            if len(batch) > 1:  # find the trait that kills them
                waiting, outcomes = itertools.chain([[index] for index in batch], waiting), []
            else:
                outcomes = [Entry.of(study.failure(batch[0], error), study.task.tables)]
        for outcome in outcomes:
            record(outcome)
        future.release()
        submit_more()
