"""Analyses traits for another process. As a program, it takes its orders from `processes`."""

import pickle
import sys
import threading
from collections.abc import Sequence

from threadpoolctl import threadpool_limits

from gwastool.analysis.study import Study
from gwastool.errors import InputError
from gwastool.run.traits.fingerprint import Fingerprint, differences, fingerprint
from gwastool.run.traits.journal import Entry
from gwastool.run.traits.loading import TraitsRequest, load_study, study_inputs

_loaded: dict[str, Study] = {}
_loading = threading.Lock()


def analyse(request: TraitsRequest, expected: Fingerprint, batch: Sequence[int]) -> list[Entry]:
    key = repr(expected)
    with _loading:
        if key not in _loaded:
            _loaded.clear()
            threadpool_limits(1)
            if changed := differences(expected, fingerprint(request, study_inputs(request))):
                raise InputError(
                    f"A worker differs from this command in: {changed}. "
                    "Workers need the same gwastool, and the inputs at the same paths."
                )
            _loaded[key] = load_study(request)
        study = _loaded[key]
    return [Entry.of(outcome, study.task.tables, whole=True) for outcome in study.analyse(batch)]


def _serve() -> None:
    """It ends, with an error that nobody reads, once the command has closed either pipe or died."""
    while True:
        request, expected, batches = pickle.load(sys.stdin.buffer)
        for batch in batches:
            pickle.dump(analyse(request, expected, batch), sys.stdout.buffer)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
