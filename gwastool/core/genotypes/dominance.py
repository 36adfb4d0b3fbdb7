"""The part of a genotype that dominance acts on.

That is the chance that two of its copies differ: 1 for a diploid heterozygote, and in polyploids the digenic
model of Kempthorne (1955).
"""

import numpy as np

from gwastool.core.arrays import Bools, Floats, Ints
from gwastool.core.compiling.jit import kernel
from gwastool.settings.simulation import QTN_MODES

_LEAST_MEMBERS = 5
# How much of the scaled genotype and of the heterozygosity each mode has. A1 is the dominant allele.
MODES = dict(zip(QTN_MODES, [(1, 0), (1, 1), (1, -1), (0, 1)], strict=True))


def _of_classes(ploidy: int) -> Floats:
    copies = np.arange(ploidy + 1)
    return 2 * copies * (ploidy - copies) / (ploidy * (ploidy - 1))


@kernel
def _heterozygosity(copies: Floats, of_classes: Floats, out: Floats) -> None:
    """Fill (m, n) `out`, given the (ploidy + 1,) heterozygosity of each class."""
    for snp in range(len(copies)):
        own, target, total, called = copies[snp], out[snp], 0.0, 0
        for index in range(len(own)):
            value = own[index] if own[index] == own[index] else 0.0
            below = np.uint64(min(int(value), len(of_classes) - 2))
            low, high = of_classes[below], of_classes[below + np.uint64(1)]
            target[index] = low + (value - below) * (high - low)
            total, called = total + target[index], called + (own[index] == own[index])
        mean = total / max(called, 1)
        for index in range(len(own)):
            target[index] = target[index] - mean if own[index] == own[index] else 0.0


def heterozygosity(copies: Floats, ploidy: int) -> Floats:
    """Centred rows, with 0 for NaN. A dosage lies between its two nearest calls."""
    out = np.empty(copies.shape)
    _heterozygosity(np.ascontiguousarray(copies, float), _of_classes(ploidy), out)
    return out


def shows_dominance(classes: Ints) -> Bools:
    """The SNPs whose (m, ploidy + 1) `classes` can tell it from an additive effect."""
    enough: Bools = sum((column >= _LEAST_MEMBERS).view(np.int8) for column in classes.T) >= 3  # type: ignore[assignment]
    return enough


@kernel
def _deviations(classes: Ints, heterozygous: Floats, out: Floats) -> None:
    """Fill (m, ploidy + 2) zeroed `out`, given the (ploidy + 1,) heterozygosity of each class."""
    for snp in range(len(classes)):
        n = x = h = xx = xh = hh = 0.0
        for copies in range(len(heterozygous)):
            count, own = classes[snp, copies], heterozygous[copies]
            n, x, h = n + count, x + count * copies, h + count * own
            xx, xh, hh = xx + count * copies * copies, xh + count * copies * own, hh + count * own * own
        slope = (xh - x * h / n) / (xx - x * x / n)
        squares = hh - h * h / n - slope * (xh - x * h / n)
        if squares > 1e-6:
            for copies in range(len(heterozygous)):
                out[snp, copies] = (heterozygous[copies] - h / n - slope * (copies - x / n)) / np.sqrt(
                    squares
                )


def deviations(classes: Ints) -> Floats:
    """(m, ploidy + 2): each class's heterozygosity less what its copies explain, and last a missing call's 0.

    Over the samples they have length 1, or 0 if the copies explain all.
    """
    out = np.zeros((len(classes), classes.shape[1] + 1))
    _deviations(np.ascontiguousarray(classes), _of_classes(classes.shape[1] - 1), out)
    return out


@kernel
def by_class(calls: Ints, values: Floats) -> Floats:
    """(m, n) `values` (m, classes) of the (m, n) `calls`."""
    out = np.zeros(calls.shape, np.float32)
    for snp in range(len(calls)):
        own, target = calls[snp], out[snp]
        for copies in range(values.shape[1] - 1):
            value = values[snp, copies]
            for index in range(len(own)):
                target[index] = value if own[index] == copies else target[index]
    return out


def effects_of(modes: Ints, ploidy: int) -> Floats:
    """(2, len(modes)) effects of a copy of A1 and of heterozygosity, where a copy's is 1 if it has any."""
    effects: Floats = (np.array(list(MODES.values())) * [1, ploidy / 2])[modes].T
    return effects


def mirrored(modes: Ints) -> Ints:
    """As seen from the other allele: dominant becomes recessive, and the reverse."""
    return np.where((modes == 1) | (modes == 2), 3 - modes, modes)
