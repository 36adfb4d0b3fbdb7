"""Refuses a job that cannot fit, before it starts."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from gwastool import allocation
from gwastool.core import parallel
from gwastool.core.covariance.choice import MOST_IN_A_MATRIX, MOST_SAMPLES, covariance_bytes, has_many_samples
from gwastool.core.forest.tree import MOST_RANKS
from gwastool.errors import InputError
from gwastool.methods.design import screen_size
from gwastool.methods.joint import MOST_ENVIRONMENTS
from gwastool.settings.methods import Mblasso, Method, Prediction, Tslrf

_PROGRAM_BYTES = 200_000_000
_CGROUPS = Path("/sys/fs/cgroup")


def cgroup_limits(membership: str, root: Path) -> Iterator[int]:
    """The memory limits of the groups listed as in /proc/self/cgroup, and of their parents."""
    for line in membership.splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            base, name = (root / "memory", "memory.limit_in_bytes") if controllers else (root, "memory.max")
            own = Path(group.lstrip("/"))
            for folder in (own, *own.parents):
                with contextlib.suppress(OSError, ValueError):  # absent, or "max"
                    yield int((base / folder / name).read_text())


def _unused_address_space() -> int:
    """What `ulimit -v` counts beside the memory in use: libraries, the mapped genotypes and threads."""
    threads = allocation.THREAD_ADDRESS_SPACE * parallel.threads()
    with contextlib.suppress(OSError):
        reserved, resident = map(int, Path("/proc/self/statm").read_text().split()[:2])
        return threads + (reserved - resident) * os.sysconf("SC_PAGE_SIZE")
    return threads


def available_bytes() -> int:
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    with contextlib.suppress(OSError):
        limits += cgroup_limits(Path("/proc/self/cgroup").read_text(), _CGROUPS)
    if allocated := allocation.slurm_bytes():
        limits.append(allocated)
    if space := allocation.address_space():
        limits.append(max(space - _unused_address_space(), 0))
    return min(limits)


def design_bytes(samples: int, snps: int, matrix: bool) -> int:
    """The genotypes are only mapped, so do not count. `matrix` is whether the whole kinship is needed."""
    return covariance_bytes(samples, snps, matrix) + 80 * snps


def _mblasso_bytes(settings: Mblasso, samples: int, snps: int, threads: int) -> int:
    """With this many threads for its screens. SCAD holds the screened SNPs' correlations in every fold."""
    if settings.screen == "none":
        return 32 * samples * snps
    screened = min(settings.screen_size or screen_size(samples), snps)
    return min(threads, 2 if settings.screen == "both" else 1) * screened * (68 * screened + 24 * samples)


def _forest_bytes(settings: Tslrf, samples: int, snps: int, threads: int) -> int:
    """The SNPs that reach the forest, each thread's ranks of them, and sums for every 25 trees."""
    grown_on = (
        min(settings.screen_size or screen_size(samples), samples, snps)
        if settings.select == "lars"
        else snps
    )
    blocks = -(-settings.trees // 25)
    ranks = 2 * min(threads, blocks) * min(samples, MOST_RANKS) * grown_on
    return ranks + 16 * (samples * grown_on + blocks * (samples + grown_on))


def sampler_bytes(samples: int, snps: int) -> int:
    """Any eigenvectors in single precision, what is kept for each SNP, and the pool for many QTNs."""
    many = has_many_samples(samples)
    pool = min(1500 if many else 500 + samples // 2, snps + 200)
    return 4 * samples**2 * (not many) + 80 * snps + 12 * pool * (samples + pool) + 4 * pool**2 * many


def joint_bytes(samples: int, environments: int, traits: int) -> int:
    """A few matrices over the environments for each sample, and for each SNP of a pool or a block."""
    count = min(environments, MOST_ENVIRONMENTS)
    return count**2 * (32 * samples * traits + 64 * 2048) + 400 * count * samples * traits


def method_bytes(method: Method, samples: int, snps: int, threads: int) -> int:
    if isinstance(method, Mblasso):
        return _mblasso_bytes(method, samples, snps, threads)
    return _forest_bytes(method, samples, snps, threads) if isinstance(method, Tslrf) else 0


def predictor_bytes(settings: Prediction, samples: int, snps: int, threads: int) -> int:
    """Of the largest that is asked for."""
    dense = replace(settings.tslrf, select="none")
    methods = {"mblasso": settings.mblasso, "tslrf": settings.tslrf, "tsrf": dense, "rf": dense}
    sizes = {name: method_bytes(method, samples, snps, threads) for name, method in methods.items()}
    sizes |= {"bayes": sampler_bytes(samples, snps), "ann": 12 * samples * snps}
    return max(sizes.get(method, 0) for method in settings.method)


def traits_that_fit(samples: int, snps: int, held: int, each: int, matrix: bool) -> tuple[int, int]:
    """How many traits can be analysed at once, and the bytes that one needs. `held` is already in memory."""
    if samples > MOST_SAMPLES:
        raise InputError(
            f"A trait has {samples:,} samples, and the limit is {MOST_SAMPLES:,}. Choose some with --keep."
        )
    if matrix and samples > MOST_IN_A_MATRIX:
        raise InputError(
            f"A kinship matrix may have {MOST_IN_A_MATRIX:,} samples, and this one would have {samples:,}. "
            "Leave out --kinship and --method svr, or give `structure` --no-kinship."
        )
    fixed, each = _PROGRAM_BYTES + held, each + design_bytes(samples, snps, matrix)
    available = available_bytes()
    if fixed + each > available:
        raise InputError(
            f"This job needs about {(fixed + each) / 1e9:.2f} GB for {samples:,} samples and {snps:,} SNPs, "
            f"and {available / 1e9:.2f} GB is available. "
            "Ask for more memory, use fewer samples or SNPs, or lower any --screen-size."
        )
    return (available - fixed) // each, fixed + each
