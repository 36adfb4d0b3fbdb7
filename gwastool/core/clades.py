"""Groups of similar samples: the clades of a tree by Ward's method (Ward 1963)."""

import numpy as np

from gwastool.core.arrays import Bools, Floats, Ints, evenly_spaced
from gwastool.core.compiling.jit import kernel

_MOST_LEAVES = 1500


@kernel
def _ward(
    centres: Floats, sizes: Floats, chain: Ints, distances: Floats, merges: Ints, costs: Floats
) -> None:
    """Join nearest neighbours along a chain (Murtagh 1983), until one cluster is left.

    `centres` is (d, n) and `sizes` (n,); a joined cluster takes the place of its first part. Each row of
    `merges` (n - 1, 2) receives the two places, and `costs` the rise in the sum of squares. `chain` and
    `distances` are (n,) scratch.
    """
    length = 0
    for merge in range(len(merges)):
        if not length:
            chain[0], length = 0, 1
        while True:
            last = chain[length - 1]
            for other in range(len(sizes)):
                distances[other] = 0
            for axis in range(len(centres)):
                own = centres[axis, last]
                for other in range(len(sizes)):
                    distances[other] += (centres[axis, other] - own) ** 2
            for other in range(len(sizes)):
                distances[other] *= sizes[last] * sizes[other] / (sizes[last] + sizes[other])
            nearest, cost = (chain[length - 2], distances[chain[length - 2]]) if length > 1 else (-1, np.inf)
            for other in range(len(sizes)):
                if distances[other] < cost and sizes[other] > 0 and other != last:
                    nearest, cost = other, distances[other]
            if length > 1 and nearest == chain[length - 2]:
                break
            chain[length], length = nearest, length + 1
        kept, gone = min(last, nearest), max(last, nearest)
        for axis in range(len(centres)):
            pull = sizes[gone] / (sizes[kept] + sizes[gone])
            centres[axis, kept] += pull * (centres[axis, gone] - centres[axis, kept])
        sizes[kept], sizes[gone] = sizes[kept] + sizes[gone], 0
        merges[merge, 0], merges[merge, 1], costs[merge], length = kept, gone, cost, length - 2


def clades(points: Floats, splits: int, least: int) -> Bools:
    """(clades, n) memberships for (d, n) points, from the first `splits`, of `least` samples or more.

    In a large panel the tree is grown on some of the samples, and the others join the nearest of its tips.
    """
    leaves = evenly_spaced(points.shape[1], _MOST_LEAVES)
    count = len(leaves)
    merges, costs = np.empty((count - 1, 2), np.int64), np.empty(count - 1)
    _ward(
        np.ascontiguousarray(points[:, leaves]),
        np.ones(count),
        np.empty(count, np.int64),
        np.empty(count),
        merges,
        costs,
    )
    merges, splits = merges[np.argsort(costs, kind="stable")], min(splits, count - 1)
    tip_of = np.arange(count)
    for kept, gone in merges[: len(merges) - splits][::-1].tolist():
        tip_of[gone] = tip_of[kept]
    tips = np.unique(tip_of)
    if count < points.shape[1]:
        centres = np.array([points[:, leaves[tip_of == tip]].mean(axis=1) for tip in tips])
        tip_of = tips[(np.square(centres).sum(axis=1)[:, None] - 2 * centres @ points).argmin(axis=0)]
    members, found = {tip: tip_of == tip for tip in tips.tolist()}, []
    for kept, gone in merges[len(merges) - splits :].tolist():
        found += [members[kept], members[gone]]
        members[kept] = members[kept] | members[gone]
    groups = np.array(found[:-1])  # the root's two halves are one contrast
    sizes = groups.sum(axis=1)
    large: Bools = groups[(sizes >= least) & (sizes <= points.shape[1] - least)]
    return large
