"""Decides which column names the samples.

A wrong join looks like a run that found nothing. Where IDs are numbers, row numbers, plot numbers and
whole-numbered traits match them too, so a count of matches is no evidence. Evidence is a match of words,
matches that follow the gaps among the IDs, or the column's name.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy import special

from gwastool.core.arrays import Floats, Ints
from gwastool.errors import InputError
from gwastool.io.sample_ids import ABSENT, SampleIndex
from gwastool.io.tables.cells import WORD, Cells
from gwastool.io.tables.names import Claim, claim

_OUTER_COLUMNS = 32  # at each end of a wide table; elsewhere only words and names mark a column of IDs
_SHIFTS = (-3, -2, -1, 1, 2, 3)
_BEYOND_CHANCE = 14.0  # a log likelihood ratio of a million to one
_EVEN = 0.95
_ENOUGH_SAMPLES = 30


class NoEvidence(InputError):
    """The table could be joined in more than one way, or in none that anything speaks for."""


@dataclass(frozen=True)
class Join:
    """With neither column, the rows follow the genotypes."""

    ids: int | None = None
    families: int | None = None


@dataclass(frozen=True)
class _Reading:
    join: Join
    column: int
    samples: Ints
    matches: int  # distinct
    proven: bool  # by the cells alone
    claim: int
    counts_rows: bool

    def beats(self, other: _Reading) -> bool:
        both = (self.samples != ABSENT) & (other.samples != ABSENT)
        if self.claim == Claim.IID:
            return True
        if np.array_equal(self.samples[both], other.samples[both]) and (both.any() or self.proven):
            return self.matches >= other.matches
        if self.proven and other.proven:
            return self.matches > 2 * other.matches or (
                self.claim > max(other.claim, Claim.NOTHING) and 2 * self.matches >= other.matches
            )
        if self.proven and 2 * self.matches >= other.matches:
            return True
        if other.proven and 2 * other.matches >= self.matches:
            return False
        return self.claim - self.counts_rows >= other.claim + 2


def _follows_the_gaps(numbers: Floats, index: SampleIndex) -> bool:
    """Whether these whole numbers match far more IDs than their neighbours do."""
    distinct = np.unique(numbers[np.abs(numbers) < 2**53]).astype(np.int64)
    gaps = np.unique(np.diff(distinct))
    if len(gaps) < 3:  # plots too are numbered 101-120, 201-220 and so on
        return False
    step = int(np.gcd.reduce(gaps))

    def matching(shift: int) -> float:
        return float(np.mean([str(number) in index for number in (distinct + shift * step).tolist()]))

    own, chance = (
        matching(0),
        (sum(map(matching, _SHIFTS)) + 1 / len(distinct)) / (len(_SHIFTS) + 2 / len(distinct)),
    )
    surprise = len(distinct) * (special.rel_entr(own, chance) + special.rel_entr(1 - own, 1 - chance))
    return bool(own > chance and surprise > _BEYOND_CHANCE)


def family_column(cells: Cells, ids: int, index: SampleIndex) -> int | None:
    """The column named FID, or the one before the IDs if it holds their families, as in PLINK's files."""
    names = [name.lower() for name in cells.grid.names]
    if "fid" in names and names.index("fid") != ids:
        return names.index("fid")
    if not ids or (ids > 1 and not cells.grid.headed and not cells.counts_rows(0)):
        return None
    pairs = set(zip(cells.text(ids - 1), cells.text(ids), strict=True))
    if genotyped := [pair for pair in pairs if pair[1] in index]:
        agreeing = {name for family, name in genotyped if index.has_pair(family, name)}
        # Where each FID is an IID, a column that nearly agrees is a rival.
        rival = any(name not in agreeing and index.has_pair(family, family) for family, name in genotyped)
        return ids - 1 if len(agreeing) > 0.9 * len({name for _, name in genotyped}) and not rival else None
    sizes = Counter(index.families)
    return 0 if ids == 1 and not cells.grid.headed and all(sizes[family] > 1 for family, _ in pairs) else None


def _reading(cells: Cells, column: int, index: SampleIndex, is_list: bool) -> _Reading | None:
    """None if the column cannot be the IDs."""
    text, name = cells.text(column), cells.grid.names[column]
    if not (is_list and column == 1) and not any(cell in index for cell in set(text)):
        return None
    families = family_column(cells, column, index)
    family_text = None if families is None else cells.text(families)
    samples = index.match(text, family_text)
    matched = samples != ABSENT
    labels = list(zip(family_text or text, text, strict=True))
    matches = len({label for label, found in zip(labels, matched, strict=True) if found})
    # A sample has one row, or all have as many. Measurements repeat as chance has it.
    rows_by_repeats = Counter(repeats for repeats in Counter(labels).values() for _ in range(repeats))
    even = max(rows_by_repeats.values()) >= _EVEN * len(text)
    plausible = even and matches >= min(_ENOUGH_SAMPLES, len(index) / 2, len(text) / 2)
    counts_rows, numbers = cells.counts_rows(column), cells.whole_numbers(column)
    if (cells.kinds[column][matched] == WORD).any():
        proven = True
    elif numbers is None:  # IDs such as 12.3
        proven = even and 2 * int(np.count_nonzero(cells.values[column][matched] % 1)) > len(text)
    else:
        proven = not counts_rows and _follows_the_gaps(numbers, index)
    claimed = Claim.SOMETHING_ELSE if counts_rows and cells.grid.headed and not name else claim(name)
    if claimed == Claim.NOTHING and (families is not None or (is_list and len(cells.grid.names) == 1)):
        claimed = Claim.ANY_ID
    if (matches or (is_list and families is not None)) and (proven or claimed > Claim.NOTHING or plausible):
        return _Reading(Join(column, families), column, samples, matches, proven, claimed, counts_rows)
    return None


def _readings(cells: Cells, index: SampleIndex, is_list: bool) -> list[_Reading]:
    names = cells.grid.names
    wordy = 2 * np.count_nonzero(cells.kinds == WORD, axis=1) > len(cells.lines)
    searched = [
        column
        for column, name in enumerate(names)
        if wordy[column]
        or claim(name) > Claim.NOTHING
        or not _OUTER_COLUMNS <= column < len(names) - _OUTER_COLUMNS
    ]
    iids = [column for column in searched if claim(names[column]) == Claim.IID]
    for columns in (iids, searched):
        cells.load_text(columns)
        if readings := [found for column in columns if (found := _reading(cells, column, index, is_list))]:
            families = {reading.join.families for reading in readings}
            return [reading for reading in readings if reading.column not in families] or readings
    return []


def title(cells: Cells, column: int) -> str:
    """How messages and --id-column name a column."""
    return cells.grid.names[column] or str(column + 1)


def _no_evidence(cells: Cells, columns: list[int], may_lack_ids: bool) -> NoEvidence:
    path, titles = cells.grid.file.path, [title(cells, column) for column in columns]
    if len(columns) > 1:
        problem = f"columns {' and '.join(map(repr, titles[:2]))} both match the sample IDs"
    else:
        problem = f"column {titles[0]!r} matches sample IDs, but so would row numbers, plot numbers or counts"
    in_order = f", or {path}=none if the rows are in the order of the genotypes" if may_lack_ids else ""
    return NoEvidence(f"{path}: {problem}. Name the column of IDs with --id-column {path}=COLUMN{in_order}.")


def _refuse_other_ids(cells: Cells, index: SampleIndex, harmless: list[int]) -> None:
    """A table whose IDs are not those of the genotypes is not in their order either."""
    names = cells.grid.names
    for column in [column for column in range(min(len(names), _OUTER_COLUMNS)) if column not in harmless]:
        distinct = len(set(cells.text(column))) / len(cells.lines)
        is_serial = (
            column < 2 and len(names) > 1 and cells.whole_numbers(column) is not None and distinct > 0.9
        )
        is_wordy = (cells.kinds[column] == WORD).mean() > 0.5 and distinct > 0.5
        if claim(names[column]) > Claim.NOTHING or is_serial or is_wordy:
            if harmless:
                raise _no_evidence(cells, harmless, True)
            raise index.nothing_in_common(cells.grid.file.path, cells.text(column))


def proven_column(cells: Cells, index: SampleIndex, other_than: int | None) -> int | None:
    """A column whose cells show that it holds the IDs, if those of `other_than` do not."""
    proven = [reading.column for reading in _readings(cells, index, False) if reading.proven]
    return None if other_than in proven else next(iter(proven), None)


def find_join(cells: Cells, index: SampleIndex, is_list: bool) -> Join:
    """A list that names no genotyped sample gets its first column."""
    readings, in_order = _readings(cells, index, is_list), np.arange(len(index))
    may_lack_ids = len(cells.lines) == len(index) and not is_list
    winners = [one for one in readings if all(one.beats(other) for other in readings if other is not one)]
    if winners and ((best := max(winners, key=lambda one: one.claim)).proven or best.claim > Claim.NOTHING):
        return best.join
    ranked = sorted(readings, key=lambda one: -one.claim) if len(readings) > 2 else readings
    columns = [reading.column for reading in ranked]
    if readings and not (may_lack_ids and all(np.array_equal(one.samples, in_order) for one in readings)):
        raise _no_evidence(cells, columns, may_lack_ids and not any(one.proven for one in readings))
    for column in range(0 if may_lack_ids else min(len(cells.grid.names), _OUTER_COLUMNS)):
        matching = np.mean([cell in index for cell in cells.text(column)])
        if cells.whole_numbers(column) is not None and matching > (0 if is_list else 0.5):
            raise _no_evidence(cells, [column], False)
    if is_list:
        return Join(0)
    _refuse_other_ids(cells, index, columns)
    # Row numbers that equal the IDs give the same join whichever they are.
    return readings[0].join if readings else Join()
