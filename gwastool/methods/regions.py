"""How far from its best tags a cause may lie, if it is not genotyped.

Typed SNPs stand in for such causes. Each is hidden in turn, and the SNPs that would take its place are found.
"""

import numpy as np

from gwastool.core.parallel import Memo
from gwastool.methods.genome import Genome

_STAND_INS, _FLANK, _ENOUGH_SAMPLES = 96, 64, 2048
_NEARLY_AS_GOOD = 0.9  # of the best tag's r2
_HELD = 0.96  # the share of stand-ins within reach of their tags


class Regions:
    def __init__(self, genome: Genome) -> None:
        self._genome = genome
        self._reaches: Memo[tuple[int, int], int] = Memo()

    def _reach(self, first: int, start: int, end: int) -> int:
        """From the stand-ins at `start` of the chromosome that is `first` to `end` of the genome's order."""
        genome, low = self._genome, max(first, start - _FLANK)
        snps = genome.order[low : min(end, start + _STAND_INS + _FLANK)]
        rows, positions = genome.panel.standardised(snps, np.float32), genome.positions[snps]
        rows = np.ascontiguousarray(rows[:, :: max(genome.panel.n // _ENOUGH_SAMPLES, 1)])
        rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows) + 1e-9)[:, None]
        hidden = np.arange(start, min(end, start + _STAND_INS)) - low
        r2 = np.square(rows[hidden] @ rows.T)
        r2[np.arange(len(hidden)), hidden] = 0
        best = r2.max(axis=1)
        tags = r2 >= _NEARLY_AS_GOOD * best[:, None]
        before, after = positions[tags.argmax(axis=1)], positions[::-1][tags[:, ::-1].argmax(axis=1)]
        gaps = np.maximum(before - positions[hidden], positions[hidden] - after).clip(min=0)
        # A cause that is rare or poorly tagged seldom gives a call.
        chances = best**2 * genome.panel.sum_squares[snps[hidden]]
        order = np.argsort(gaps, kind="stable")
        held = np.cumsum(chances[order])
        return int(gaps[order[np.searchsorted(held, _HELD * held[-1])]])

    def around(self, chromosome: int, lead: int, start: int, end: int) -> tuple[int, int]:
        """For the positions of a lead SNP and of its interval."""
        if not lead:
            return 0, 0
        genome = self._genome
        (first, last), at = genome.span(chromosome, 1), genome.span(chromosome, lead, lead)[0]
        stretch = max(first, min(at - (at - first) % _STAND_INS, last - _STAND_INS))
        reach = self._reaches.get((first, stretch), lambda: self._reach(first, stretch, last))
        # Nothing is known between the interval and the next SNP on each side.
        low, high = genome.span(chromosome, start, end)
        before, after = genome.positions[genome.order[[max(low - 1, first), min(high, last - 1)]]].tolist()
        return min(max(start - reach, 1), before + 1, start), max(end + reach, after - 1)
