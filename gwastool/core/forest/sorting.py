"""Sorts 16 columns of keys at once.

A sorting network makes the same comparisons whatever the data, so each lane of a vector can follow it.
This is Batcher's bitonic network, with three layers done on eight rows while they are in registers.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from gwastool.core.arrays import Ints
from gwastool.core.compiling import simd
from gwastool.core.compiling.jit import inlined

LANES = 16
_LAST_KEY = 0x7FFFFFFF


class Networks(NamedTuple):
    """The steps that merge sorted blocks of eight, by number of rows. Similar numbers share a network."""

    padded: Ints  # a multiple of 8
    first: Ints  # where its steps start and end
    last: Ints
    steps: Ints  # (count, 12): eight offsets to load, then where the last four go

    def new_keys(self) -> Ints:
        keys: Ints = simd.aligned_zeros(((len(self.padded) + 1) * LANES,), np.int32)
        return keys


def _merge_steps(rows: int, span: int) -> Ints:
    """Steps that merge sorted halves of each `span` rows."""
    passes: list[Ints] = []
    gap = span // 8
    while True:
        step = np.arange(rows).reshape(-1, 8, max(gap, 1)).transpose(0, 2, 1).reshape(-1, 8)
        if not passes:  # the first layer pairs each row with its mirror image
            step[:, 4:] = step[:, :4] ^ (span - 1)
        passes.append(np.hstack([step, np.sort(step[:, 4:], axis=1)]))
        if gap <= 1:  # layers that this last pass repeats change nothing
            return np.concatenate(passes)
        gap //= 8


@functools.lru_cache(maxsize=8)
def _networks(power: int) -> Networks:
    merges = {span: _merge_steps(power, span) for span in (2**bits for bits in range(4, power.bit_length()))}
    sizes, parts = [8], [np.empty((0, 12), np.int64)]
    while sizes[-1] < power:
        sizes.append(size := min(sizes[-1] + 8 * (1 + sizes[-1] // 128), power))
        steps = np.concatenate([steps for span, steps in merges.items() if span < 2 * size])
        # Rows past the end would hold the last key throughout, so one such row stands for all.
        parts.append(np.minimum(steps[(steps[:, :8] < size).sum(axis=1) > 1], size) * LANES)
    bounds, which = np.cumsum([0, *map(len, parts)]), np.searchsorted(sizes, np.arange(power + 1))
    return Networks(
        np.array(sizes)[which], bounds[which], bounds[which + 1], np.concatenate(parts).astype(np.int32)
    )


def sorting_networks(most_rows: int) -> Networks:
    return _networks(1 << max(most_rows - 1, 7).bit_length())


@inlined
def _ordered(one: Any, other: Any) -> Any:
    swapped = one > other
    return simd.select(swapped, other, one), simd.select(swapped, one, other)


@inlined
def _half_clean(a: Any, b: Any, c: Any, d: Any) -> Any:
    """Sorts four keys that rise and then fall."""
    (a, c), (b, d) = _ordered(a, c), _ordered(b, d)
    return _ordered(a, b) + _ordered(c, d)


@inlined
def _sorted_four(keys: Ints, at: int) -> Any:
    a, b = _ordered(simd.load(keys, at, LANES), simd.load(keys, at + LANES, LANES))
    d, c = _ordered(simd.load(keys, at + 2 * LANES, LANES), simd.load(keys, at + 3 * LANES, LANES))
    return _half_clean(a, b, c, d)


@inlined
def _three_layers(low: Any, high: Any) -> Any:
    (a, e), (b, f) = _ordered(low[0], high[0]), _ordered(low[1], high[1])
    (c, g), (d, h) = _ordered(low[2], high[2]), _ordered(low[3], high[3])
    return _half_clean(a, b, c, d), _half_clean(e, f, g, h)


@inlined
def _load_four(keys: Ints, at: Any) -> Any:
    a, b = simd.load(keys, at[0], LANES), simd.load(keys, at[1], LANES)
    return a, b, simd.load(keys, at[2], LANES), simd.load(keys, at[3], LANES)


@inlined
def _store_four(keys: Ints, at: Any, rows: Any) -> None:
    simd.store(keys, at[0], rows[0])
    simd.store(keys, at[1], rows[1])
    simd.store(keys, at[2], rows[2])
    simd.store(keys, at[3], rows[3])


@inlined
def _offsets(steps: Ints, step: Any, start: int) -> Any:
    return steps[step, start], steps[step, start + 1], steps[step, start + 2], steps[step, start + 3]


@inlined
def sort_lanes(keys: Ints, size: int, networks: Networks) -> None:
    """Sort each lane of the first `size` rows of `Networks.new_keys`."""
    padded, steps = networks.padded[size], networks.steps
    for row in range(size, padded + 1):
        simd.store(keys, row * LANES, simd.splat(np.int32(_LAST_KEY), LANES))
    for at in range(0, padded * LANES, 8 * LANES):
        e, f, g, h = _sorted_four(keys, at + 4 * LANES)
        low, high = _three_layers(_sorted_four(keys, at), (h, g, f, e))
        _store_four(keys, (at, at + LANES, at + 2 * LANES, at + 3 * LANES), low)
        _store_four(keys, (at + 4 * LANES, at + 5 * LANES, at + 6 * LANES, at + 7 * LANES), high)
    for step in range(np.uint64(networks.first[size]), np.uint64(networks.last[size])):
        lower, upper, sorted_upper = (
            _offsets(steps, step, 0),
            _offsets(steps, step, 4),
            _offsets(steps, step, 8),
        )
        low, high = _three_layers(_load_four(keys, lower), _load_four(keys, upper))
        _store_four(keys, lower, low)
        _store_four(keys, sorted_upper, high)
