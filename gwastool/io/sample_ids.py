"""Finds the genotyped sample that each row of a user's file speaks of."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from gwastool.core.arrays import Ints
from gwastool.errors import InputError
from gwastool.io.genotypes.dataset import UNNAMED
from gwastool.wording import count_of, some_of

log = logging.getLogger("gwastool")

ABSENT = -1
NEEDS_FAMILY = -2
_PUNCTUATION = re.compile(r"\s+|[-./:#()]")
_EXPONENT = re.compile(r"\d(\.\d+)?e\+\d\d")
_WHOLE = re.compile(r"x?0*(\d+)(?:\.0)?")


def _spaceless(name: str) -> str:
    """A .fam cannot hold a space, so converters write an underscore."""
    return "_".join(name.split())


def loose_spelling(name: str) -> str:
    """One spelling for an ID and for what R, pandas and spreadsheets make of it."""
    name = unicodedata.normalize("NFKC", name).casefold()
    if _EXPONENT.fullmatch(name) and (number := float(name)).is_integer():
        return str(int(number))
    if whole := _WHOLE.fullmatch(name):
        return whole[1]
    return _PUNCTUATION.sub("_", name[1:] if name[:1] == "x" and name[1:2].isdigit() else name)


def _by_loose_spelling(names: Iterable[str]) -> dict[str, str]:
    """The names that no other shares a loose spelling with."""
    spellings = {name: loose_spelling(name) for name in names}
    uses = Counter(spellings.values())
    return {loose: name for name, loose in spellings.items() if uses[loose] == 1}


class SampleIndex:
    """Matches on IID where that is unique, else on FID and IID."""

    def __init__(self, samples: pl.DataFrame) -> None:
        self.names: list[str] = samples["IID"].to_list()
        self.families = [_spaceless(family) for family in samples["FID"]]
        self._by_pair = {pair: row for row, pair in enumerate(zip(self.families, self.names, strict=True))}
        self._rows = {name: row for row, name in enumerate(self.names)}
        self._shared = {name for name, uses in Counter(self.names).items() if uses > 1}
        self._exact = {_spaceless(name): name for name in self.names} | {name: name for name in self.names}
        self._loose = _by_loose_spelling(self._rows)

    def __len__(self) -> int:
        return len(self.names)

    def __contains__(self, name: str) -> bool:
        return self.has_exactly(name) or loose_spelling(name) in self._loose

    def has_exactly(self, name: str) -> bool:
        return _spaceless(name) in self._exact

    def respelled(self, name: str) -> int:
        """The sample of which this is another spelling, or ABSENT. For tables in which samples recur."""
        own = None if self.has_exactly(name) else self._loose.get(loose_spelling(name))
        return ABSENT if own is None or own in self._shared else self._rows[own]

    def has_pair(self, family: str, name: str) -> bool:
        own = self._exact.get(_spaceless(name)) or self._loose.get(loose_spelling(name), "")
        return (_spaceless(family), own) in self._by_pair

    def _own_names(self, names: Iterable[str]) -> dict[str, str]:
        """The genotypes' spelling of each name that they have: exactly, or else loosely and one to one."""
        distinct = dict.fromkeys(names)
        own = {n: found for n in distinct if (found := self._exact.get(n) or self._exact.get(_spaceless(n)))}
        taken = set(own.values())
        for loose, name in _by_loose_spelling(name for name in distinct if name not in own).items():
            if (found := self._loose.get(loose)) and found not in taken:
                own[name] = found
        return own

    def match(self, names: Sequence[str], families: Sequence[str] | None = None) -> Ints:
        """For each name, its sample's row, ABSENT or NEEDS_FAMILY."""
        own = self._own_names(names)
        found = np.array([self._rows.get(own.get(name, ""), ABSENT) for name in names], np.int64)
        if families is None:
            found[[own.get(name) in self._shared for name in names]] = NEEDS_FAMILY
            return found
        pairs = [
            (_spaceless(family), own.get(name, "")) for family, name in zip(families, names, strict=True)
        ]
        # An IID that either side uses in two families is a number within its family, and so may others be.
        uses = Counter(name for _, name in set(pairs))
        numbered_within = set(self.families) if self._shared else set()
        for row, (family, name) in enumerate(pairs):
            if name in self._shared or uses[name] > 1 or family in numbered_within:
                found[row] = self._by_pair.get((family, name), ABSENT)
        return found

    def rows(self, path: Path, names: Sequence[str], families: Sequence[str] | None = None) -> Ints:
        """For each name, its sample's row or ABSENT. The screen counts those that are spelled otherwise."""
        found = self.match(names, families)
        for row in np.flatnonzero(found == NEEDS_FAMILY)[:1]:
            raise InputError(
                f"{path}: several genotyped samples have the IID {names[row]}. Give both FID and IID columns."
            )
        respelled = {
            name: self.names[row]
            for name, row in zip(names, found.tolist(), strict=True)
            if row != ABSENT and not self.has_exactly(name)
        }
        if respelled:
            examples = some_of((f"{theirs} = {own}" for theirs, own in respelled.items()), 3)
            log.info("%s: matched %s in another spelling: %s", path, count_of(len(respelled), "ID"), examples)
        return found

    def nothing_in_common(self, path: Path, names: Sequence[str]) -> InputError:
        if self.names[0] == f"{UNNAMED}1":
            return InputError(
                f"{path} has sample IDs, and the genotypes have none. Name their samples with --geno-ids, or "
                "head their column of numbers IID. Or "
                f"add --id-column {path}=none if you know that its rows are in the same order."
            )
        return InputError(
            f"{path} has no sample ID in common with the genotypes. Make the IDs agree.\n"
            f"It has {some_of(names) or 'none'}; the genotypes have {some_of(self.names)}"
        )
