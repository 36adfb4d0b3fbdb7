"""Fills missing calls by regression on linked SNPs, which are chosen by forward selection."""

import numpy as np

from gwastool.core.arrays import Bools, Floats, Ints
from gwastool.core.compiling.jit import kernel

FULLY_CALLED = 0.9  # with this share of its calls, little of a SNP is lost at the mean
_MOST_PREDICTORS, _LEAST_CHI_SQUARE = 5, 12.0


@kernel
def _fill(by_sample: Floats, missing: Bools, gram: Floats, targets: Ints, out: Floats) -> None:
    """Fill the `targets` among (k, n) `out`. `by_sample` and `missing` are (n, k), and `gram` is (k, k)."""
    n, k = by_sample.shape
    totals, gaps = np.zeros(k), np.empty(n, np.int64)
    for sample in range(n):
        for snp in range(k):
            totals[snp] += by_sample[sample, snp]
    work, roots = np.empty((5, k)), np.empty((_MOST_PREDICTORS, k))
    sums, lengths, products, usable, row = work[0], work[1], work[2], work[3], work[4]
    scores = np.empty((_MOST_PREDICTORS + 1, n))
    for target in targets:
        count, low, high = 0, np.inf, -np.inf
        for sample in range(n):
            gaps[count], count = sample, count + missing[sample, target]
            if not missing[sample, target]:
                low, high = min(low, out[target, sample]), max(high, out[target, sample])
        if not count:
            continue
        # Sums over the called samples are those over all, less the few over the gaps.
        for snp in range(k):
            sums[snp], lengths[snp], products[snp], usable[snp] = (
                totals[snp],
                gram[snp, snp],
                gram[target, snp],
                count,
            )
        for sample in gaps[:count]:
            values, absent = by_sample[sample], missing[sample]
            for snp in range(k):
                sums[snp] -= values[snp]
                lengths[snp] -= values[snp] * values[snp]
                products[snp] -= values[snp] * values[target]
                usable[snp] -= absent[snp]
        called, predicted = n - count, scores[_MOST_PREDICTORS]
        for snp in range(k):
            lengths[snp] -= sums[snp] * sums[snp] / called
            products[snp] -= sums[snp] * sums[target] / called
        for gap in range(count):
            predicted[gap] = sums[target] / called
        for step in range(_MOST_PREDICTORS):
            best, most = 0, 0.0
            for snp in range(k):
                gain = (
                    products[snp] ** 2 / (max(lengths[snp], 0) + 1e-3 * gram[snp, snp]) * usable[snp] / count
                )
                if gain > most * (1 + 1e-9):
                    best, most = snp, gain
            if called * most <= _LEAST_CHI_SQUARE * max(lengths[target], 1e-3 * gram[target, target]):
                break
            for snp in range(k):
                row[snp] = gram[best, snp] - sums[best] * sums[snp] / called
            for gap in range(count):
                values = by_sample[gaps[gap]]
                scores[step, gap] = values[best] - sums[best] / called
                for snp in range(k):
                    row[snp] -= values[best] * values[snp]
            for earlier in range(step):
                for snp in range(k):
                    row[snp] -= roots[earlier, best] * roots[earlier, snp]
                for gap in range(count):
                    scores[step, gap] -= roots[earlier, best] * scores[earlier, gap]
            root = np.sqrt(max(row[best], 1e-3 * gram[best, best]))
            effect = products[best] / root
            for snp in range(k):
                roots[step, snp] = row[snp] / root
                lengths[snp] -= roots[step, snp] ** 2
                products[snp] -= roots[step, snp] * effect
            for gap in range(count):
                scores[step, gap] /= root
                predicted[gap] += effect * scores[step, gap]
            usable[best] = 0
        for gap in range(count):
            out[target, gaps[gap]] = min(max(predicted[gap], low), high)


def fill_some(rows: Floats, missing: Bools, targets: Ints) -> None:
    """In place, in (k, n) centred `rows` with zeros where `missing`. All rows help to fill the `targets`."""
    _fill(np.ascontiguousarray(rows.T), np.ascontiguousarray(missing.T), rows @ rows.T, targets, rows)


def fill_gaps(rows: Floats, missing: Bools, together: int, rounds: int) -> None:
    """Of all rows, of which those taken `together` help each other. A later round has filled helpers."""
    parts = -(-len(rows) // together)
    for part in range(parts):
        block = slice(part * len(rows) // parts, (part + 1) * len(rows) // parts)
        own, absent = rows[block], missing[block]
        for _ in range(rounds if len(own) > 1 and absent.any() else 0):
            fill_some(own, absent, np.arange(len(own)))
