"""A tree's predictions, and how much worse they get when a variable is permuted."""

from typing import Any

import numpy as np

from gwastool.core.arrays import Floats, Ints
from gwastool.core.compiling.jit import kernel
from gwastool.core.forest.tree import LEAF, Tree, shuffle

# A walk is at a node, with the values of a row, but for one variable, which it takes from a donor.
_NODE, _ROW, _SWAPPED, _DONOR, _PLACE = range(5)
_WALKS_TOGETHER = 512


@kernel
def _descend(tree: Tree, values: Floats, walks: Ints) -> None:
    """Take (k, 5) `walks` to their leaves. They step in turn, so that none waits for another's memory."""
    going, count = np.empty(len(walks) + 1, np.uint32), 0
    for walk in range(len(walks)):
        going[count], count = walk, count + (tree.variable[walks[walk, _NODE]] != LEAF)
    while count:
        before, count = count, 0
        for place in range(before):
            walk = going[place]
            node = walks[walk, _NODE]
            variable = np.uint32(tree.variable[node])
            source = walks[walk, np.uint32(_ROW + (_DONOR - _ROW) * (variable == walks[walk, _SWAPPED]))]
            walks[walk, _NODE] = node = np.uint32(
                tree.left[node] + (values[source, variable] > tree.value[node])
            )
            going[np.uint32(count)], count = walk, count + (tree.variable[node] != LEAF)


@kernel
def leaves_of(tree: Tree, values: Floats, rows: Ints) -> Ints:
    """For some (k,) `rows` of (rows, variables) `values`."""
    walks = np.zeros((len(rows), 5), np.uint32)
    for walk in range(len(rows)):
        walks[walk, _ROW] = walks[walk, _DONOR] = rows[walk]
    _descend(tree, values, walks)
    return walks[:, _NODE]


@kernel
def add_rises(
    tree: Tree, values: Floats, trait: Floats, rows: Ints, leaves: Ints, state: Any, rises: Floats
) -> None:
    """Add to `rises` each variable's rise in mean squared error when permuted among (k,) `rows`.

    A row leaves its path to the `leaves` at the first node where the donor's value goes the other way.
    """
    donors, seen = rows.copy(), np.zeros(len(rises), np.int32)
    turns, walks = (
        np.empty(len(tree.left), np.uint32),
        np.empty((_WALKS_TOGETHER + len(tree.left), 5), np.uint32),
    )
    shuffle(donors, len(donors), state)
    count = 0
    for place in range(len(rows)):
        node, donor, found = np.uint32(leaves[place]), np.uint32(donors[place]), 0
        while node:
            parent = np.uint32(tree.parent[node])
            right = values[donor, np.uint32(tree.variable[parent])] > tree.value[parent]
            turns[np.uint32(found)] = other = np.uint32(tree.left[parent] + right)
            found, node = found + (other != node), parent
        for turn in range(found - 1, -1, -1):
            variable = tree.variable[tree.parent[turns[turn]]]
            if seen[variable] <= place:
                seen[variable] = place + 1
                walks[count, _NODE], walks[count, _ROW], walks[count, _PLACE] = (
                    turns[turn],
                    rows[place],
                    place,
                )
                walks[count, _SWAPPED], walks[count, _DONOR], count = variable, donor, count + 1
        if count >= _WALKS_TOGETHER or place == len(rows) - 1:
            _descend(tree, values, walks[:count])
            for walk in range(count):
                truth, before = trait[walks[walk, _ROW]], tree.value[leaves[walks[walk, _PLACE]]]
                rise = (tree.value[walks[walk, _NODE]] - truth) ** 2 - (before - truth) ** 2
                rises[walks[walk, _SWAPPED]] += rise / len(rows)
            count = 0
