"""What the machinery for many traits needs to know about a command."""

import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

import polars as pl

from gwastool.core import parallel
from gwastool.methods.design import Design
from gwastool.methods.trait import Trait
from gwastool.schema import Table
from gwastool.settings.methods import GeneAction, Test

# By the table's name. Frames have all its columns but TRAIT. Those of a scan are made as they are read.
Rows = dict[str, Iterable[pl.DataFrame]]


class Latest[Shared]:
    """What the traits of a design share. They come design by design, so only the latest is kept."""

    def __init__(self, make: Callable[[Design], Shared]) -> None:
        self._make, self._lock = make, threading.Lock()
        self._held: tuple[Design, Shared] | None = None

    def of(self, design: Design) -> Shared:
        with parallel.holding(self._lock):
            if self._held is None or self._held[0] is not design:
                self._held = design, self._make(design)
            return self._held[1]


class Task(Protocol):
    tables: list[Table]  # the main one first
    batch_size: int  # how many traits gain from being analysed together
    test: Test
    joint: bool  # whether a trait's environments are analysed, or only their means
    needs_matrix: bool  # the kinship of every pair, however many the samples
    gene_action: GeneAction

    def prepare(self, design: Design, traits: Sequence[Trait]) -> Callable[[Trait], Rows]:
        """Do the work that the traits share, and return what finishes each."""

    def failure(self, cause: str, samples: int) -> Rows: ...

    def bytes_a_trait(self, samples: int, snps: int) -> int:
        """Working memory, beyond what a design holds."""
