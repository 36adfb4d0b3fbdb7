"""Grows one regression tree (Breiman et al. 1984), trying 16 variables at a time.

Each sample's rank on a variable, its weight and its response share one 32-bit key. A tree shuffles the
variables once, and each node draws runs of 16 from that order. Its variables are then a simple random sample,
as if drawn one by one, and their ranks lie side by side.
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
_LANE_NUMBERS = np.arange(LANES, dtype=np.int32)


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
    parent: Ints
    value: Floats  # the cut, or a leaf's mean


@inlined
def shuffle(items: Ints, count: int, state: Any) -> None:
    """Bring a random `count` of them to the front, in random order."""
    for index in range(count):
        other = index + random_below(state, len(items) - index)
        items[index], items[other] = items[other], items[index]


@inlined
def _lay_out(ranks: Ints, samples: Ints, state: Any, variables: Ints, laid: Ints) -> None:
    """Give `laid` the `samples`' ranks on the shuffled `variables`, whose last LANES repeat the first."""
    count = ranks.shape[1]
    for place in range(count):
        variables[place] = place
    shuffle(variables[:count], count, state)
    for place in range(count, len(variables)):
        variables[place] = variables[place - count]
    for row in range(len(samples)):
        source, target = ranks[samples[row]], laid[row]
        for place in range(len(variables)):
            target[place] = source[np.uint32(variables[place])]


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
    laid: Ints,
    tree: Tree,
) -> None:
    """Fill `tree`, whose arrays have two places for each, from the samples of non-zero weight.

    `values` and `ranks` are (n, variables); `trait` and `weights` are (n,). `state` is the (1,) random state.
    `keys` is scratch for sorting, and `laid` (samples drawn, variables + LANES) for the ranks.
    """
    n, count = ranks.shape
    bits = 19
    while min(n, MOST_RANKS) > 1 << (31 - _WEIGHT_BITS - bits):
        bits -= 1
    most, width = len(tree.left), laid.shape[1]
    samples, members, payload = np.empty(most, np.int64), np.arange(most), np.empty(most, np.int32)
    begins, ends = np.zeros(most, np.int64), np.zeros(most, np.int64)
    variables, runs = np.empty(width, np.int32), np.arange(0, count, LANES)
    for row in range(n):
        samples[ends[0]] = row
        ends[0] += weights[row] > 0
    _lay_out(ranks, samples[: ends[0]], state, variables, laid)
    node, nodes = -1, 1
    while node + 1 < nodes:
        node += 1
        begin, size = begins[node], ends[node] - begins[node]
        own, weight, mean, lowest, highest = members[begin : begin + size], 0, 0.0, np.inf, -np.inf
        for member in own:
            sample = np.uint64(samples[np.uint64(member)])
            weight += weights[sample]
            mean += weights[sample] * trait[sample]
            lowest, highest = min(lowest, trait[sample]), max(highest, trait[sample])
        tree.variable[node], tree.value[node] = LEAF, mean / weight
        if weight <= LARGEST_LEAF or highest - lowest < 1e-9:
            continue
        total, scale = 0, ((1 << bits) - 1) / (highest - lowest)
        for index in range(size):
            sample = np.uint64(samples[np.uint64(own[index])])
            level = np.int64((trait[sample] - lowest) * scale + 0.5)
            payload[index] = weights[sample] << bits | level
            total += weights[sample] * level

        # One run more than may be needed, as the last of the order may be short.
        shuffle(runs, min(-(-mtry // LANES) + 1, len(runs)), state)
        best_gain, best_cut, best_place, left, turn = np.float32(0), 0, LEAF, mtry, random_below(state, count)
        for run in runs:
            if not left:
                break
            length, start = min(LANES, count - run, left), run + turn - count * (run + turn >= count)
            left -= length
            for index in range(size):
                rank = simd.widened(simd.load(laid, own[index] * width + start, LANES), np.int32)
                simd.store(keys, index * LANES, rank << (bits + _WEIGHT_BITS) | payload[index])
            sort_lanes(keys, size, networks)
            gains, cuts = _best_cuts(keys, size, bits, weight, total)
            gains = simd.select(simd.load(_LANE_NUMBERS, 0, LANES) > length - 1, np.float32(0), gains)
            gain = simd.largest(gains)
            # Variables that split a node alike tie; the first drawn wins, which is a random one.
            if gain > best_gain * np.float32(1.00001):
                lane = 0
                while simd.lane(gains, lane) * np.float32(1.00001) < gain:
                    lane += 1
                best_gain, best_cut, best_place = gain, simd.lane(cuts, lane), start + lane
        if best_place == LEAF:
            continue

        middle, below, above, variable = 0, -np.inf, np.inf, variables[best_place]
        for index in range(size):
            member = np.uint64(own[index])
            goes_left = laid[member, np.uint64(best_place)] <= best_cut
            value = values[np.uint64(samples[member]), np.uint64(variable)]
            own[index], own[np.uint64(middle)] = own[np.uint64(middle)], member
            middle += goes_left
            below, above = (
                max(below, value if goes_left else -np.inf),
                min(above, np.inf if goes_left else value),
            )
        tree.variable[node], tree.left[node], tree.value[node] = variable, nodes, (below + above) / 2
        tree.parent[nodes] = tree.parent[nodes + 1] = node
        begins[nodes], ends[nodes] = begin, begin + middle
        begins[nodes + 1], ends[nodes + 1] = begin + middle, begin + size
        nodes += 2
