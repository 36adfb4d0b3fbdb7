"""Kernels over rows of dosages.

`matrix` is (file SNPs, file samples). An entry counts up to `whole`, and a larger one is a missing call.
`rows` (m,) and ascending `samples` (n,) choose among them.
"""

from typing import Any

import numpy as np

from gwastool.core.arrays import Floats, Ints
from gwastool.core.compiling import simd
from gwastool.core.compiling.jit import inlined, kernel
from gwastool.core.genotypes.interface import INFORMATION_BINS
from gwastool.core.genotypes.pruning import pruning_kernel

_AHEAD = 2048  # entries to prefetch


@inlined
def _gather(matrix: Ints, row: int, samples: Ints, out: Ints) -> None:
    """The loops that follow then vectorise."""
    source = matrix[row]
    if len(samples) == samples[-1] + 1:
        for index in range(len(samples)):
            out[index] = source[index]
    else:
        for index in range(len(samples)):
            out[index] = source[np.uint64(samples[index])]


@inlined
def _nearest(code: Any, whole: int, ploidy: int) -> Any:
    """Whole copies, or ploidy + 1 if missing. A half goes away from the middle, whichever allele is A1."""
    nudge = np.float32(0.50001) if 2 * code > whole else np.float32(0.49999)
    return (
        np.int32(ploidy + 1)
        if code > whole
        else np.int32(np.float32(code) * np.float32(ploidy / whole) + nudge)
    )


@kernel
def survey(matrix: Ints, whole: int, rows: Ints, samples: Ints, sums: Ints, classes: Ints) -> None:
    """Fill (m, 2) `sums` of the centred entries and of their squares, and (m, ploidy + 1) `classes`."""
    codes, nearest = np.empty(len(samples), np.int32), np.empty(len(samples), np.int32)
    ploidy = classes.shape[1] - 1
    for snp in range(len(rows)):
        _gather(matrix, rows[snp], samples, codes)
        total = squares = 0
        for index in range(len(codes)):
            value = codes[index] - whole // 2 if codes[index] <= whole else 0
            total += value
            squares += value * value
            nearest[index] = _nearest(codes[index], whole, ploidy)
        sums[snp, 0], sums[snp, 1] = total, squares
        for copies in range(ploidy + 1):
            count = 0
            for index in range(len(codes)):
                count += nearest[index] == copies
            classes[snp, copies] = count


@kernel
def centre(
    matrix: Ints, whole: int, rows: Ints, samples: Ints, means: Floats, scales: Floats, out: Floats
) -> None:
    """Fill (m, n) `out` with the entries less their middle and the (m,) `means`, times the (m,) `scales`."""
    kind, done = out.dtype.type, len(samples) // 16 * 16 if len(samples) == samples[-1] + 1 else 0
    for snp in range(len(rows)):
        source, target, mean, scale = matrix[rows[snp]], out[snp], means[snp], scales[snp]
        for at in range(0, done, 16):
            simd.prefetch(source, at + _AHEAD)
            codes = simd.to_float(simd.load(source, at, 16), kind)
            values = (codes - kind(whole // 2) - mean) * scale
            simd.store(target, at, simd.select(codes > kind(whole), kind(0), values))
        for index in range(np.uint64(done), np.uint64(len(samples))):
            code = np.int32(source[np.uint64(samples[index])])
            target[index] = (kind(np.int32(code - whole // 2)) - mean) * scale if code <= whole else kind(0)


@kernel
def nearest_calls(matrix: Ints, whole: int, rows: Ints, samples: Ints, ploidy: int, out: Ints) -> None:
    """Fill (m, n) `out` with whole copies, and ploidy + 1 for a missing call."""
    codes = np.empty(len(samples), np.int32)
    for snp in range(len(rows)):
        _gather(matrix, rows[snp], samples, codes)
        for index in range(len(codes)):
            out[snp, index] = _nearest(codes[index], whole, ploidy)


@kernel
def information(calls: Ints, classes: Ints, means: Floats, bins: Ints, xlogx: Ints, out: Floats) -> None:
    """Fill (m,) `out` as `information.in_nats` needs, from (m, n) `nearest_calls` and the (n,) `bins`.

    `classes` is (m, ploidy + 1), and `means` (m,) is in copies.
    """
    missing = classes.shape[1]
    table = np.empty((missing + 1) * INFORMATION_BINS, np.int32)
    for snp in range(len(calls)):
        for cell in range(len(table)):
            table[cell] = 0
        for index in range(len(bins)):
            table[np.uint64(calls[snp, index] * INFORMATION_BINS + bins[index])] += 1
        usual, least = 0, np.inf
        for copies in range(missing):
            # A tie goes to the middle, whichever allele is A1.
            distance = abs(copies - means[snp]) + 1e-9 * abs(2 * copies - missing + 1)
            if classes[snp, copies] and distance < least:
                usual, least = copies, distance
        total = 0
        for copies in range(missing):
            size = 0
            for part in range(INFORMATION_BINS):
                count = table[copies * INFORMATION_BINS + part]
                count += table[missing * INFORMATION_BINS + part] * (copies == usual)
                total, size = total + xlogx[count], size + count
            total -= xlogx[size]
        out[snp] = total


@inlined
def _load(matrix: Ints, row: int, samples: Ints, ring: Ints, slot: int) -> None:
    """Whether each sample is called, and its entry if so."""
    called, values, missing = ring[slot, 0], ring[slot, 1], 255 << 8 * (matrix.itemsize - 1)
    _gather(matrix, row, samples, values)
    for index in range(len(samples)):
        called[index] = values[index] != missing
        values[index] *= called[index]


@inlined
def _r_squared(ring: Ints, first: int, second: int) -> float:
    """Among the samples called at both SNPs."""
    n = sum_x = sum_y = squares_x = squares_y = products = 0
    for index in range(ring.shape[2]):
        x, y = ring[first, 1, index] * ring[second, 0, index], ring[second, 1, index] * ring[first, 0, index]
        n += ring[first, 0, index] & ring[second, 0, index]
        sum_x, sum_y = sum_x + x, sum_y + y
        squares_x, squares_y, products = squares_x + x * x, squares_y + y * y, products + x * y
    count, total_x, total_y = float(n), float(sum_x), float(sum_y)
    spreads = (count * squares_x - total_x * total_x) * (count * squares_y - total_y * total_y)
    return float((count * products - total_x * total_y) ** 2 / spreads)


prune = pruning_kernel(_load, _r_squared)
