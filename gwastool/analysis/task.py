"""What the machinery for many traits needs to know about a command."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

import polars as pl

from gwastool.methods.design import Design
from gwastool.methods.trait import Trait

Rows = dict[str, Iterable[pl.DataFrame]]  # by table suffix, without the TRAIT column


class Task(Protocol):
    tables: dict[str, list[str]]  # columns by suffix, the main table first
    batch_size: int  # how many traits gain from being analysed together

    def prepare(self, design: Design, traits: Sequence[Trait]) -> Callable[[Trait], Rows]:
        """Do the work that the traits share, and return what finishes each."""

    def failure(self, cause: str, samples: int) -> Rows: ...

    def bytes_a_trait(self, samples: int, snps: int) -> int:
        """Working memory, beyond what a design holds."""
