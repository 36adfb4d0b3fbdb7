"""Grows one regression tree (Breiman et al. 1984), trying 16 variables at a time.

Each sample's rank on a variable, its weight and its response share one 32-bit key.
"""

from typing import Any, NamedTuple

import numpy as np

from gwastool.core.arrays import Floats, Ints
from gwastool.core.compiling import simd
from gwastool.core.compiling.jit import inlined, kernel
from gwastool.core.compiling.random import random_below
from gwastool.core.forest.sorting import LANES, Networks, sort_lanes

LARGEST_LEAF = 5
MOST_WEIGHT, MOST_RANKS = 15, 4096
_WEIGHT_BITS = 4
LEAF = -1


@inlined
def _best_cuts(keys: Ints, size: int, bits: int, weight: int, total: int) -> Any:
    """For each lane, the largest fall in squared error (times a constant), and the last rank on its left."""
    left_sum = left_weight = cuts = simd.splat(np.int32(0), LANES)
    gains = simd.splat(np.float32(0), LANES)
    whole = simd.splat(np.float32(weight), LANES)
    key = simd.load(keys, 0, LANES)
    for index in range(1, size):
        following = simd.load(keys, index * LANES, LANES)
        times = (key >> bits) & MOST_WEIGHT
        left_weight = left_weight + times
        left_sum = left_sum + (key & ((1 << bits) - 1)) * times
        left = simd.to_float(left_weight, np.float32)
        excess = simd.to_float(left_sum, np.float32) * whole - left * total
        gain = excess * excess / (left * (whole - left))
        rank = key >> (bits + _WEIGHT_BITS)
        better = ((following >> (bits + _WEIGHT_BITS)) > rank) & (gain > gains)
        gains, cuts = simd.select(better, gain, gains), simd.select(better, rank, cuts)
        key = following
    return gains, cuts


class Tree(NamedTuple):
    variable: Ints  # LEAF at a leaf
    left: Ints  # the right child is the next node
    value: Floats  # the cut, or a leaf's mean


@kernel
def grow(
    values: Floats,
    ranks: Ints,
    trait: Floats,
    weights: Ints,
    mtry: int,
    state: Any,
    networks: Networks,
    keys: Ints,
    variables: Ints,
    tree: Tree,
) -> None:
    """Fill `tree`, whose arrays have two places for each, from the samples of non-zero weight.

    `values` and `ranks` are (n, variables); `trait` and `weights` are (n,). `variables` is a permutation of
    their numbers, which is shuffled further. `state` is the (1,) random state, and `keys` scratch for
    sorting.
    """
    n, count = ranks.shape
    bits = 19
    while min(n, MOST_RANKS) > 1 << (31 - _WEIGHT_BITS - bits):
        bits -= 1
    most = len(tree.left)
    members, payload = np.empty(most, np.int64), np.empty(most, np.int32)
    begins, ends, lanes = np.zeros(most, np.int64), np.zeros(most, np.int64), np.empty(LANES, np.int32)
    for sample in range(n):
        members[ends[0]] = sample
        ends[0] += weights[sample] > 0
    node, nodes = -1, 1
    while node + 1 < nodes:
        node += 1
        begin, size = begins[node], ends[node] - begins[node]
        weight, mean, lowest, highest = 0, 0.0, np.inf, -np.inf
        for index in range(begin, begin + size):
            sample = members[index]
            weight += weights[sample]
            mean += weights[sample] * trait[sample]
            lowest, highest = min(lowest, trait[sample]), max(highest, trait[sample])
        tree.variable[node], tree.value[node] = LEAF, mean / weight
        if weight <= LARGEST_LEAF or highest - lowest < 1e-9:
            continue
        total, scale = 0, ((1 << bits) - 1) / (highest - lowest)
        for index in range(size):
            sample = members[begin + index]
            level = np.int64((trait[sample] - lowest) * scale + 0.5)
            payload[index] = weights[sample] << bits | level
            total += weights[sample] * level
        for index in range(mtry):
            other = index + random_below(state, count - index)
            variables[index], variables[other] = variables[other], variables[index]

        best_gain, best_cut = np.float32(0), 0
        for first in range(0, mtry, LANES):
            for lane in range(LANES):
                lanes[lane] = variables[min(first + lane, mtry - 1)]
            tried = simd.load(lanes, 0, LANES)
            for index in range(size):
                rank = simd.gather(ranks, members[begin + index] * count, tried)
                simd.store(keys, index * LANES, rank << (bits + _WEIGHT_BITS) | payload[index])
            sort_lanes(keys, size, networks)
            gains, cuts = _best_cuts(keys, size, bits, weight, total)
            gain = simd.largest(gains)
            # Variables that split a node alike tie; the first drawn wins, which is a random one.
            if gain > best_gain * np.float32(1.00001):
                lane = 0
                while simd.lane(gains, lane) * np.float32(1.00001) < gain:
                    lane += 1
                best_gain, best_cut, tree.variable[node] = gain, simd.lane(cuts, lane), lanes[lane]
        variable = tree.variable[node]
        if variable == LEAF:
            continue

        middle, below, above = begin, -np.inf, np.inf
        for index in range(begin, begin + size):
            sample = members[index]
            goes_left, value = ranks[sample, variable] <= best_cut, values[sample, variable]
            members[index], members[middle] = members[middle], sample
            middle += goes_left
            below, above = (
                max(below, value if goes_left else -np.inf),
                min(above, np.inf if goes_left else value),
            )
        tree.left[node], tree.value[node] = nodes, (below + above) / 2
        begins[nodes], ends[nodes], begins[nodes + 1], ends[nodes + 1] = begin, middle, middle, begin + size
        nodes += 2
