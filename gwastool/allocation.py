"""The CPUs and the memory that a batch system or `ulimit` gives this job. It imports nothing slow."""

import contextlib
import os
import resource

from gwastool.errors import InputError

_CPU_COUNTS = (
    "SLURM_CPUS_PER_TASK",
    "SLURM_CPUS_ON_NODE",
    "NSLOTS",
    "PBS_NUM_PPN",
    "NCPUS",
    "LSB_DJOB_NUMPROC",
)
# Address space, most of which is never used: the libraries', and a thread's stacks and buffers.
_LEAST_ADDRESS_SPACE = 1_000_000_000
THREAD_ADDRESS_SPACE = 50_000_000
_M_ARENA_MAX = -8


def _given(name: str) -> int | None:
    """0 is SLURM's word for the whole node."""
    value = os.environ.get(name, "")
    return int(value) or None if value.isdecimal() else None


def _usable_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def address_space() -> int | None:
    """The bytes of `ulimit -v`."""
    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    return None if limit == resource.RLIM_INFINITY else limit


def fit_address_space() -> None:
    """Call this before the libraries load: they abort, with no useful message, when it runs out."""
    if (limit := address_space()) is None:
        return
    if limit < _LEAST_ADDRESS_SPACE:
        raise InputError(
            f"ulimit -v allows {limit / 1e9:.2f} GB of address space, and gwastool needs at least "
            f"{_LEAST_ADDRESS_SPACE / 1e9:g} GB. Raise it, or ask the batch system for more virtual memory."
        )
    import ctypes

    # glibc would reserve 64 MB for each thread's own heap. Other C libraries lack the function.
    with contextlib.suppress(AttributeError):
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def available_threads() -> int:
    counts = [_usable_cpus(), *filter(None, map(_given, _CPU_COUNTS))]
    if limit := address_space():  # half of what is spare is left for the data
        counts.append(1 + max(limit - _LEAST_ADDRESS_SPACE, 0) // (2 * THREAD_ADDRESS_SPACE))
    return min(counts)


def slurm_bytes() -> int | None:
    """--mem, or --mem-per-cpu for each CPU on this node. SLURM may enforce them without a cgroup."""
    cpus = _given("SLURM_CPUS_ON_NODE") or _given("SLURM_CPUS_PER_TASK") or _usable_cpus()
    megabytes = _given("SLURM_MEM_PER_NODE") or (_given("SLURM_MEM_PER_CPU") or 0) * cpus
    return megabytes << 20 or None
