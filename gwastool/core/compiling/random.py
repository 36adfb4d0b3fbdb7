"""Random numbers inside kernels, by SplitMix64 (Steele, Lea and Flood 2014), whose state is one word."""

from typing import Any

import numpy as np

from gwastool.core.compiling.jit import inlined


@inlined
def random_bits(stream: Any, index: int) -> np.uint64:
    """The number at `index` in the sequence that starts from `stream`."""
    bits = np.uint64(stream) + np.uint64(index) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def scaled_below(bits: np.uint64, bound: int) -> np.uint64:
    return ((bits >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32)


@inlined
def _next_bits(state: Any) -> np.uint64:
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    return random_bits(state[0], 0)


@inlined
def random_below(state: Any, bound: int) -> int:
    """`state` is a (1,) array of uint64."""
    return np.int64(scaled_below(_next_bits(state), bound))  # type: ignore[return-value]


@inlined
def uniform(state: Any) -> float:
    """Above 0 and below 1."""
    return (float(_next_bits(state) >> np.uint64(12)) + 0.5) * 2.0**-52


@inlined
def normal(state: Any) -> float:
    """By the method of Box and Muller."""
    return float(np.sqrt(-2 * np.log(uniform(state))) * np.cos(2 * np.pi * uniform(state)))
