"""What a call needs around it: threads, and messages that name arguments."""

import contextlib
import re
import threading
from collections.abc import Iterator

from threadpoolctl import threadpool_limits

from gwastool.allocation import available_threads
from gwastool.core import parallel
from gwastool.errors import InputError
from gwastool.settings.base import domains
from gwastool.settings.inputs import GENOTYPE_FORMATS, Filters, GenotypeSource, TableOptions, TraitSource
from gwastool.settings.methods import METHODS, Association, Calling, Model

_DOMAINS = {
    name: domain
    for kind in (
        GenotypeSource,
        TraitSource,
        TableOptions,
        Filters,
        Model,
        Calling,
        Association,
        *METHODS.values(),
    )
    for name, domain in domains(kind).items()
}
RENAMED = {"pheno": "traits", "covar": "covariates"} | dict.fromkeys(GENOTYPE_FORMATS, "genotypes")
_FLAG = re.compile(r"(?<![\w/.-])--([a-z][a-z-]*)(?: ('[^']*'|\S+=\w+|\w+))?")
# The budget of threads and BLAS's limit belong to the whole process, so calls take turns.
_one_call = threading.RLock()


def _as_argument(match: re.Match[str]) -> str:
    name, value = match[1].replace("-", "_"), match[2] or ""
    if name not in _DOMAINS and name not in RENAMED:
        return match[0]
    words = _DOMAINS[name].words if name in _DOMAINS else ()
    if value.startswith("'") or value.isdecimal():
        return f"{name}={value}"
    if "=" in value or value in words:
        return f"{name}={value!r}"
    return f"`{RENAMED.get(name, name)}` {value}".rstrip()


def naming_arguments(message: str) -> str:
    """`--duplicates mean` becomes `duplicates='mean'`."""
    return _FLAG.sub(_as_argument, message)


@contextlib.contextmanager
def call(threads: int | None = None) -> Iterator[None]:
    if threads is not None and not (isinstance(threads, int) and threads > 0):
        raise InputError(f"`threads` must be a whole number from 1 up, not {threads!r}.")
    with _one_call, threadpool_limits(1):
        usual = parallel.threads()
        parallel.set_threads(threads or available_threads())
        try:
            yield
        except InputError as error:
            raise InputError(naming_arguments(str(error))) from None
        finally:
            parallel.set_threads(usual)
