"""A Markov chain on a normal vector over the samples, which mostly stays between bounds."""

from typing import Any

import numpy as np

from gwastool.core.arrays import Floats
from gwastool.core.compiling.jit import kernel
from gwastool.core.compiling.random import normal, uniform


@kernel
def redraw_within(by_sample: Floats, weights: Floats, residual: Floats, bounds: Floats, random: Any) -> None:
    """Draw each sample of the (n,) `residual` in turn given the others, by rejection. Its mean is 0.

    `by_sample` (n, n) has the eigenvectors in columns, and `weights` (n,) the precisions along them. `bounds`
    (3, n) has each sample's low and high, and the factor on its density outside. Equal bounds keep a value.
    """
    solved, weighted = np.dot(residual.astype(np.float32), by_sample), np.empty(len(weights), np.float32)
    for sample in range(len(residual)):
        low, high, leak = bounds[0, sample], bounds[1, sample], bounds[2, sample]
        if low < high:
            own = by_sample[sample]
            for i in range(len(own)):
                weighted[i] = own[i] * weights[i]
            precision = np.dot(weighted, own)
            mean = residual[sample] - np.dot(weighted, solved) / precision
            while True:
                drawn = mean + normal(random) / np.sqrt(precision)
                if low < drawn < high or uniform(random) < leak:
                    break
            step, residual[sample] = np.float32(drawn - residual[sample]), drawn
            for i in range(len(own)):
                solved[i] += step * own[i]
