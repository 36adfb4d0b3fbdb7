"""Turns draws of models into loci with probabilities.

A locus is a SNP with those linked to it. Its probability is the share of draws that have a QTN there. The
likeliest locus claims one QTN of each such draw, and the next is found among the QTNs that are left.
It also claims every term of dominance there, since two terms may stand for one partly dominant QTN.
"""

from typing import NamedTuple

import numpy as np

from gwastool.core.arrays import Bools, Floats, Ints
from gwastool.core.compiling.jit import kernel

LEAST_LOCI, LEAST_PROBABILITY = 5, 0.05
_OWN_WEIGHT = 0.3  # among SNPs with much the same locus, the one that is itself drawn most should lead


class _Entries(NamedTuple):
    """One for each QTN of each draw, E in all, sorted by the V SNPs."""

    starts: Ints  # (V + 1,): each SNP's first
    draws: Ints  # (E,)
    doubts: Floats  # (E,)
    nonadditive: Bools  # (E,)
    claimed: Bools  # (E,)


@kernel
def _chance(linked: Bools, entries: _Entries, found: Ints) -> float:
    """Of the locus of the (V,) `linked` SNPs. `found` (D,) receives each draw's unclaimed entry there, or -1.

    Counting cannot tell 0.995 from 1. Near 1, the chances that the slots had of being empty do.
    """
    present, doubt = 0, 0.0
    for draw in range(len(found)):
        found[draw] = -1
    for snp in range(len(linked)):
        if linked[snp]:
            for entry in range(entries.starts[snp], entries.starts[snp + 1]):
                if not entries.claimed[entry] and found[entries.draws[entry]] < 0:
                    found[entries.draws[entry]] = entry
                    present, doubt = present + 1, doubt + entries.doubts[entry]
    return min(present, len(found) - doubt) / len(found)


@kernel
def _chances(linked: Bools, entries: _Entries, found: Ints, out: Floats) -> None:
    """Fill `out` (k,) from `linked` (k, V). `found` is (D,) scratch."""
    for row in range(len(out)):
        out[row] = _chance(linked[row], entries, found)


@kernel
def _take(linked: Bools, entries: _Entries, found: Ints) -> int:
    """Claim the entries of the (V,) `linked` SNPs, and count the draws that have dominance among them."""
    for draw in range(len(found)):
        found[draw] = 0
    curved = 0
    for snp in range(len(linked)):
        for entry in range(entries.starts[snp], entries.starts[snp + 1] if linked[snp] else 0):
            draw, kind = entries.draws[entry], 2 if entries.nonadditive[entry] else 1
            if not entries.claimed[entry] and (kind == 2 or not found[draw] & 1):
                curved += kind == 2 and found[draw] < 2
                entries.claimed[entry], found[draw] = True, found[draw] | kind
    return curved


@kernel
def _claim(linked: Bools, entries: _Entries, found: Ints, bounds: Floats, chances: Floats) -> None:
    """Fill `chances` (2, V) of a QTN, and of one with dominance, for the SNPs that lead a locus.

    `linked` is (V, V) and `found` (D,) scratch.
    `bounds` (V,) starts above every score. Scores only fall, so an old one bounds the new.
    """
    loci = 0
    while True:
        lead = 0
        for other in range(len(bounds)):
            lead = other if bounds[other] > bounds[lead] else lead
        if bounds[lead] <= (0 if loci < LEAST_LOCI else LEAST_PROBABILITY):
            return
        own = 0
        for entry in range(entries.starts[lead], entries.starts[lead + 1]):
            own += not entries.claimed[entry]
        chance = _chance(linked[lead], entries, found)
        score = chance + _OWN_WEIGHT * own / len(found) if own else 0.0
        if score < bounds[lead] - 1e-12:
            bounds[lead] = score
            continue
        chances[0, lead], chances[1, lead] = chance, _take(linked[lead], entries, found) / len(found)
        bounds[lead], loci = 0, loci + 1


class Visits:
    """The SNPs that the draws hold, the most often drawn first."""

    def __init__(self, snps: Ints, draws: Ints, doubts: Floats, nonadditive: Bools, total: int) -> None:
        """The first four have an entry for each QTN of each of the `total` draws."""
        distinct, which, counts = np.unique(snps, return_inverse=True, return_counts=True)
        order = np.argsort(-counts, kind="stable")
        rows = np.argsort(np.argsort(order)[which], kind="stable")
        self.snps, self._found = distinct[order], np.empty(total, np.int64)
        starts = np.append(0, np.cumsum(counts[order]))
        self._entries = _Entries(
            starts, draws[rows], doubts[rows], nonadditive[rows], np.zeros(len(rows), np.bool_)
        )

    def chances(self, linked: Bools) -> Floats:
        """Of any loci, given which of `snps` each holds."""
        out = np.empty(len(linked))
        _chances(linked, self._entries, self._found, out)
        return out

    def loci(self, linked: Bools) -> tuple[Ints, Floats, Floats]:
        """Lead SNPs with their chances of a QTN and of one with dominance, likeliest first.

        `linked` says which pairs of `snps` are.
        """
        both, entries = (
            np.zeros((2, len(linked))),
            self._entries._replace(claimed=self._entries.claimed.copy()),
        )
        if len(linked):
            _claim(linked, entries, self._found, np.full(len(linked), 2.0), both)
        count = max((both[0] >= LEAST_PROBABILITY).sum(), min((both[0] > 0).sum(), LEAST_LOCI))
        order = np.argsort(-both[0], kind="stable")[:count]
        return self.snps[order], both[0, order], both[1, order]
