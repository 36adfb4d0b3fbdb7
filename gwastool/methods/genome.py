"""Where a panel's SNPs lie, and which are neighbours."""

from dataclasses import dataclass

import numpy as np

from gwastool.core.arrays import Floats, Ints
from gwastool.core.genotypes.interface import Panel

NEIGHBOUR_R2 = 0.2
_REACH_SNPS = 300
# On dense panels 300 SNPs span less than the LD does.
_REACH_BP, _FURTHEST_SNPS = 100_000, 3000


@dataclass(frozen=True)
class Window:
    """The SNPs around one, ascending, with their r2 to it."""

    snps: Ints
    r2: Floats

    def neighbours(self) -> "Window":
        linked = self.r2 > NEIGHBOUR_R2
        return Window(self.snps[linked], self.r2[linked])


class Genome:
    def __init__(self, panel: Panel, chromosomes: Ints, positions: Ints) -> None:
        self.panel, self.chromosomes, self.positions = panel, chromosomes, positions
        # One number for chromosome and position; no chromosome is a million megabases long.
        places = (chromosomes.astype(np.int64) << 40) + positions
        self.order: Ints = np.argsort(places, kind="stable")
        self._places = places[self.order]

    def take(self, snps: Ints) -> "Genome":
        return Genome(self.panel.take(snps), self.chromosomes[snps], self.positions[snps])

    def window(self, snp: int) -> Window:
        start = int(self.chromosomes[snp]) << 40
        place = start + int(self.positions[snp])
        edges = [start, place - _REACH_BP, place, place + 1, place + _REACH_BP + 1, start + (1 << 40)]
        first, near, same, after, far, end = np.searchsorted(self._places, edges).tolist()
        at = same + int(np.searchsorted(self.order[same:after], snp))
        low = max(first, at - _FURTHEST_SNPS, min(near, at - _REACH_SNPS))
        high = min(end, at + _FURTHEST_SNPS + 1, max(far, at + _REACH_SNPS + 1))
        snps, panel = np.sort(self.order[low:high]), self.panel
        products = panel.centred(snps) @ panel.centred(np.array([snp]))[0]
        return Window(snps, np.minimum(products**2 / (panel.sum_squares[snps] * panel.sum_squares[snp]), 1))
