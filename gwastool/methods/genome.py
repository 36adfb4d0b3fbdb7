"""Where a panel's SNPs lie, and which are neighbours."""

from dataclasses import dataclass

import numpy as np

from gwastool.core.arrays import Bools, Floats, Ints, places
from gwastool.core.genotypes.interface import Panel

NEIGHBOUR_R2 = 0.2
# SNPs of one chromosome are one locus if they pass either. One without a position may be on any chromosome.
LOCUS_R2, LOCUS_BP = 0.5, 20_000
_REACH_SNPS, _REMEMBERED = 300, 5000
# On dense panels 300 SNPs span less than the LD does.
_REACH_BP, _FURTHEST_SNPS = 100_000, 3000
_DECODED_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Window:
    """The SNPs around one, ascending, with their r2 to it."""

    snps: Ints
    r2: Floats


class Genome:
    def __init__(self, panel: Panel, chromosomes: Ints, positions: Ints, in_bp: bool = True) -> None:
        """The position 0 is none. Without `in_bp`, positions give an order, and no window in bp applies."""
        self.panel, self.chromosomes, self.positions, self.in_bp = panel, chromosomes, positions, in_bp
        keys = places(chromosomes, positions)
        self.order: Ints = np.argsort(keys, kind="stable")
        self._places = keys[self.order]
        self._neighbours: dict[int, Window] = {}

    def take(self, snps: Ints) -> Genome:
        return Genome(self.panel.take(snps), self.chromosomes[snps], self.positions[snps], self.in_bp)

    def span(self, chromosome: int, start: int = 0, end: int | None = None) -> tuple[int, int]:
        """The part of `order` from `start` to `end`, both included, or to the chromosome's end."""
        after = (chromosome + 1, 0) if end is None else (chromosome, end + 1)
        low, high = np.searchsorted(self._places, places(*np.array([(chromosome, start), after]).T)).tolist()
        return low, high

    def _rank(self, snp: int) -> int:
        """In `order`."""
        same, after = self.span(self.chromosomes[snp], self.positions[snp], self.positions[snp])
        return same + int(np.searchsorted(self.order[same:after], snp))

    def flanked(self, snp: int, count: int) -> Ints:
        """With up to `count` SNPs of its chromosome on each side."""
        (first, end), at = self.span(self.chromosomes[snp]), self._rank(snp)
        return self.order[max(first, at - count) : min(end, at + count + 1)]

    def products(self, snps: Ints, vectors: Floats) -> Floats:
        blocks = self.panel.blocks(len(snps))
        return np.concatenate([self.panel.centred(snps[block]) @ vectors for block in blocks])

    def r2(self, snps: Ints, snp: int) -> Floats:
        """Among many genotypes, values far below NEIGHBOUR_R2 are only good to a few digits."""
        panel, own = self.panel, self.panel.centred(np.array([snp]))
        scales, r2 = 1 / (panel.sum_squares[snps] * panel.sum_squares[snp]), np.ones(len(snps))
        if len(snps) * panel.n > _DECODED_AT_ONCE:
            r2 = np.square(panel.take(snps).products(own)[:, 0]) * scales
        if len(near := np.flatnonzero(r2 > NEIGHBOUR_R2 / 2)):
            r2[near] = self.products(snps[near], own[0]) ** 2 * scales[near]
        return r2.clip(max=1)

    def _unplaced_window(self, snp: int) -> Window:
        """Any other SNP without a position may be a neighbour."""
        snps = self.order[slice(*self.span(self.chromosomes[snp], 0, 0))]
        if len(snps) > 2 * _REACH_SNPS:
            others = self.panel.take(snps)
            rough = others.squared_products(self.panel.standardised(np.array([snp])))[0] / others.sum_squares
            snps = snps[rough > NEIGHBOUR_R2 / 2 * self.panel.n]
        return Window(snps, self.r2(snps, snp))

    def window(self, snp: int) -> Window:
        """Each side doubles for as long as its outer quarter is linked to the SNP, as in a cross."""
        chromosome, position = self.chromosomes[snp], int(self.positions[snp])
        if not position:
            return self._unplaced_window(snp)
        (first, end), (same, after) = self.span(chromosome, 1), self.span(chromosome, position, position)
        near, far = (
            self.span(chromosome, position - _REACH_BP, position + _REACH_BP) if self.in_bp else (same, after)
        )
        at = self._rank(snp)
        low = max(first, at - _FURTHEST_SNPS, min(near, at - _REACH_SNPS))
        high = min(end, at + _FURTHEST_SNPS + 1, max(far, at + _REACH_SNPS + 1))
        r2 = self.r2(self.order[low:high], snp)
        while low > first and r2[: (at - low) // 4].max() > LOCUS_R2:
            low, edge = max(first, 2 * low - at), low
            r2 = np.append(self.r2(self.order[low:edge], snp), r2)
        while high < end and r2[(at - high) // 4 :].max() > LOCUS_R2:
            high, edge = min(end, 2 * high - at), high
            r2 = np.append(r2, self.r2(self.order[edge:high], snp))
        ascending = np.argsort(self.order[low:high], kind="stable")
        return Window(self.order[low:high][ascending], r2[ascending])

    def neighbours(self, snp: int) -> Window:
        """Those of few are remembered, since traits share their loci."""
        if found := self._neighbours.get(snp):
            return found
        window = self.window(snp)
        found = Window(window.snps[window.r2 > NEIGHBOUR_R2], window.r2[window.r2 > NEIGHBOUR_R2])
        if len(found.snps) < _REACH_SNPS and len(self._neighbours) < _REMEMBERED:
            self._neighbours[snp] = found
        return found

    def linked(self, snps: Ints, others: Ints) -> Bools:
        """(snps, others): which pairs are one locus."""
        own, theirs = self.positions[snps, None], self.positions[others]
        placed = (own > 0) & (theirs > 0)
        linked: Bools = (self.chromosomes[snps, None] == self.chromosomes[others]) | ~placed
        possible = np.flatnonzero(linked.any(axis=0))
        rows = self.panel.standardised(snps, np.float32)
        columns = rows if others is snps else self.panel.standardised(others[possible], np.float32)
        # An r2 of exactly one half is common among rare alleles, and rounding must not decide it.
        near = self.in_bp & placed & (own >= theirs - LOCUS_BP) & (own <= theirs + LOCUS_BP)
        near[:, possible] |= np.abs(rows @ columns.T) > np.float32(self.panel.n * np.sqrt(LOCUS_R2 + 1e-4))
        return linked & near
