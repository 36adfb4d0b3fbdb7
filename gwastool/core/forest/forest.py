"""A regression forest with out-of-bag permutation importance (Breiman 2001), as in R's randomForest."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gwastool.core import parallel
from gwastool.core.arrays import Floats, Ints
from gwastool.core.compiling.jit import kernel
from gwastool.core.compiling.random import random_below
from gwastool.core.forest.scoring import add_rises, leaves_of
from gwastool.core.forest.sorting import LANES, Networks, sorting_networks
from gwastool.core.forest.tree import MOST_RANKS, MOST_WEIGHT, Tree, grow, shuffle

_TREES_A_BLOCK = 25
# With more samples than ranks, a tree draws only so many, is scored on as many, and cuts between quantiles.
_DRAWS_OF_MANY = 2000


@kernel
def bootstrap(state: Any, draws: int, weights: Ints) -> None:
    """Fill (n,) `weights` with how often each sample is drawn. `state` is the (1,) random state."""
    for sample in range(len(weights)):
        weights[sample] = 0
    drawn = 0
    while drawn < draws:
        sample = random_below(state, len(weights))
        if weights[sample] < MOST_WEIGHT:
            weights[sample] += 1
            drawn += 1


@kernel
def _grow_block(
    values: Floats,
    ranks: Ints,
    trait: Floats,
    mtry: int,
    draws: int,
    seeds: Any,
    networks: Networks,
    keys: Ints,
    by_variable: Floats,
    by_row: Floats,
) -> None:
    """Grow a tree for each of the `seeds`, and add up what they say.

    `values` is (rows, variables), with the n training samples first; `ranks` is (n, variables) and `trait`
    (n,). `by_variable` (2, variables) gains each rise in error and its square, and `by_row` (2, rows) each
    out-of-bag prediction and 1. `keys` is scratch for sorting.
    """
    n, count = ranks.shape
    links = np.empty((3, 2 * draws), np.int32)
    tree, laid = (
        Tree(links[0], links[1], links[2], np.empty(2 * draws)),
        np.empty((draws, count + LANES), np.uint16),
    )
    weights, unseen, rises = np.empty(n, np.int64), np.empty(len(values), np.int64), np.zeros(count)
    for index in range(len(seeds)):
        state = seeds[index : index + 1]
        bootstrap(state, draws, weights)
        grow(values, ranks, trait, weights, mtry, state, networks, keys, laid, tree)
        left_out = 0
        for row in range(n):
            unseen[left_out], left_out = row, left_out + (weights[row] == 0)
        shuffle(unseen[:left_out], draws if left_out > draws else 0, state)
        left_out = min(left_out, draws)
        for row in range(n, len(values)):
            unseen[left_out + row - n] = row
        leaves = leaves_of(tree, values, unseen[: left_out + len(values) - n])
        for place in range(len(leaves)):
            by_row[0, unseen[place]] += tree.value[leaves[place]]
            by_row[1, unseen[place]] += 1
        add_rises(tree, values, trait, unseen[:left_out], leaves, state, rises)
        for variable in range(count):
            by_variable[0, variable] += rises[variable]
            by_variable[1, variable] += rises[variable] ** 2
            rises[variable] = 0


def _dense_ranks(values: Floats) -> Ints:
    ranks = np.zeros(values.shape, np.uint16)

    def fill(block: slice) -> None:
        columns = np.ascontiguousarray(values[:, block].T)
        order = np.argsort(columns, axis=1)
        rises = np.diff(np.take_along_axis(columns, order, axis=1), axis=1) > 0
        dense = np.cumsum(rises, axis=1, dtype=np.int32)
        if len(values) > MOST_RANKS:
            dense = dense * MOST_RANKS // np.maximum(dense[:, -1:] + 1, MOST_RANKS)
        np.put_along_axis(ranks[:, block].T, order[:, 1:], dense, axis=1)

    parallel.each(fill, parallel.blocks(values.shape[1], max(1, 2**18 // len(values))))
    return ranks


def tree_seeds(seed: int, trees: int) -> Any:
    return np.random.SeedSequence(seed).generate_state(trees, np.uint64)


@dataclass(frozen=True)
class Forest:
    importance: Floats  # %IncMSE: the mean rise in error over its standard error
    predictions: Floats  # of each row, by the trees that did not see it
    error: float  # out-of-bag mean squared error
    mtry: int


def grow_forest(values: Floats, trait: Floats, trees: int, mtry: int, seed: int) -> Forest:
    """`values` is (rows, variables). Rows beyond the trait's length are only predicted."""
    n, count = len(trait), values.shape[1]
    values, mtry = np.ascontiguousarray(values, np.float32), min(mtry, count)
    draws = n if n <= MOST_RANKS else _DRAWS_OF_MANY
    ranks, networks, seeds = _dense_ranks(values[:n]), sorting_networks(draws), tree_seeds(seed, trees)

    def grow_block(block: slice) -> tuple[Floats, Floats]:
        sums = np.zeros((2, count)), np.zeros((2, len(values)))
        _grow_block(values, ranks, trait, mtry, draws, seeds[block], networks, networks.new_keys(), *sums)
        return sums

    parts = parallel.each(grow_block, parallel.blocks(trees, _TREES_A_BLOCK))
    mean, mean_square = sum((part[0] for part in parts), np.zeros((2, count))) / trees
    totals, votes = sum((part[1] for part in parts), np.zeros((2, len(values))))
    standard_error = np.sqrt(np.maximum(mean_square - mean**2, 0) / trees)
    predictions = np.where(votes > 0, totals / np.maximum(votes, 1), trait.mean())
    importance = mean / np.where(standard_error > 0, standard_error, 1)
    return Forest(importance, predictions, float(np.mean((predictions[:n] - trait) ** 2)), mtry)
