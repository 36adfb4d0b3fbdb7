"""The one step that decides how a table of samples is read, and returns its decisions as a value."""

import enum
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gwastool.core.arrays import Bools, Ints
from gwastool.errors import InputError
from gwastool.io.numbers import DecimalMarks
from gwastool.io.sample_ids import ABSENT, SampleIndex
from gwastool.io.tables.cells import BLANK, PERCENTAGE, WORD, Cells
from gwastool.io.tables.id_column import Join, title
from gwastool.io.tables.missing import MissingCodes
from gwastool.io.tables.names import Claim, claim, is_plot
from gwastool.wording import count_of

log = logging.getLogger("gwastool")

# A column of many numbers and a few kinds of word, such as ND, holds measurements, however many words.
_MANY_NUMBERS, _FEW_WORDS = 10, 3
_REPEATS_BY_CHANCE = 10
_SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", None: "spaces"}


class Role(enum.Enum):
    """What a column holds. The values are the screen's words."""

    ID = "sample IDs"
    ROW_NAMES = "row names"
    PEDIGREE = "PLINK's pedigree"
    SERIAL = "row or plot numbers"
    NUMBERS = "numbers"
    TEXT = "text"
    DESIGN = "the trial's design"
    DESCRIPTION = "descriptive"
    # As the file itself declares them:
    TRAIT = "a trait"
    COVARIATE = "a covariate"
    FACTOR = "a factor"


UNNUMBERED = (Role.ID, Role.ROW_NAMES, Role.PEDIGREE)
_DECLARED = {"data": Role.TRAIT, "covariate": Role.COVARIATE, "factor": Role.FACTOR}  # TASSEL's
_PREFIXES = {"Cate_": Role.FACTOR, "Con_": Role.COVARIATE}  # mrMLM's


@dataclass(frozen=True)
class Layout:
    separator: str | None
    first_line: int
    decimal_marks: DecimalMarks
    id_column: int | None  # None if the rows follow the genotypes
    names: list[str]  # made up where the file has none; empty for the IDs and row names
    roles: list[Role]
    plink: bool  # whether it starts as PLINK's tables do


@dataclass(frozen=True)
class SampleTable:
    layout: Layout
    cells: Cells
    samples: Ints  # for each row, the genotyped sample or ABSENT

    @property
    def path(self) -> Path:
        return self.cells.grid.file.path

    @property
    def matched(self) -> Bools:
        matched: Bools = self.samples != ABSENT
        return matched

    @property
    def joined_by(self) -> str:
        ids = self.layout.id_column
        return (
            "in the order of the genotypes"
            if ids is None
            else f"by the IDs in column {title(self.cells, ids)}"
        )

    def error(self, column: int, row: int, problem: str) -> InputError:
        place = f"line {self.cells.lines[row]}, column {self.layout.names[column]}"
        return InputError(f"{self.path}, {place}: {problem}")


def _pedigree_columns(names: Sequence[str], ids: int | None) -> list[int]:
    """PLINK 2 allows SID, then PAT with MAT, just after the IID. Elsewhere these are names like any other."""
    if ids is None or names[ids] != "IID":
        return []
    after = ids + 1 + (list(names[ids + 1 : ids + 2]) == ["SID"])
    return list(range(ids + 1, after + 2 * (list(names[after : after + 2]) == ["PAT", "MAT"])))


def _label_roles(cells: Cells, join: Join) -> dict[int, Role]:
    grid, roles = cells.grid, {}
    if grid.headed and not grid.names[0]:
        roles[0] = Role.ROW_NAMES
    roles |= dict.fromkeys(_pedigree_columns(grid.names, join.ids), Role.PEDIGREE)
    roles |= {column: Role.ID for column, name in enumerate(grid.names) if name.lower() in ("fid", "iid")}
    if join.ids is not None:
        copies = [at for at in range(min(len(grid.names), 2)) if cells.text(at) == cells.text(join.ids)]
        # Without a header, PLINK's layout starts with the family, whatever the genotypes call it.
        if join.ids == 1 and not grid.headed and not (cells.values[0] % 1 > 0).any():
            roles[0] = Role.PEDIGREE
        roles |= {column: Role.ID for column in (join.ids, join.families, *copies) if column is not None}
    return roles


def _is_serial(cells: Cells, column: int, name: str) -> bool:
    """Whole numbers that never repeat, where measurements so close together would."""
    numbers = cells.whole_numbers(column)
    if numbers is None or is_plot(name):
        return numbers is not None
    gaps = np.diff(np.sort(numbers))
    if not len(gaps) or not gaps.all():
        return False
    expected_repeats, claimed = len(numbers) / (2 * np.median(gaps)), claim(name)
    enough = _REPEATS_BY_CHANCE if claimed == Claim.NOTHING else 1
    return claimed > Claim.NOTHING or cells.counts_rows(column) or bool(expected_repeats > enough)


def _is_text(cells: Cells, column: int, matched: Bools) -> bool:
    """Of a column that has more words than numbers."""
    words = {cells.text(column)[row] for row in np.flatnonzero((cells.kinds[column] == WORD) & matched)}
    return len(words) > _FEW_WORDS or len(np.unique(cells.values[column][matched])) <= _MANY_NUMBERS


def _roles(cells: Cells, names: list[str], labels: dict[int, Role], matched: Bools) -> list[Role]:
    kinds = cells.kinds[:, matched]
    wordy = np.count_nonzero(kinds == WORD, axis=1) > np.count_nonzero(kinds <= PERCENTAGE, axis=1)
    cells.load_text(np.flatnonzero(wordy).tolist())
    # One look at a few rows spares the columns of measurements any other.
    may_be_whole = (np.nan_to_num(cells.values[:, :8]) % 1 == 0).all(axis=1)

    def role(column: int, name: str) -> Role:
        prefixed = _PREFIXES.get(name[: name.find("_") + 1])
        if declared := labels.get(column) or _DECLARED.get(cells.grid.types[column]) or prefixed:
            return declared
        if wordy[column] and _is_text(cells, column, matched):
            return Role.TEXT
        return Role.SERIAL if may_be_whole[column] and _is_serial(cells, column, name) else Role.NUMBERS

    return [role(column, name) for column, name in enumerate(names)]


def _samples(cells: Cells, join: Join, index: SampleIndex) -> Ints:
    path = cells.grid.file.path
    if join.ids is not None:
        return index.rows(
            path, cells.text(join.ids), None if join.families is None else cells.text(join.families)
        )
    if len(cells.lines) != len(index):
        raise InputError(
            f"{path} has no column of genotyped samples' IDs, and {count_of(len(cells.lines), 'row')} for "
            f"{count_of(len(index), 'sample')}. Add the IDs, or give every sample a row, in order."
        )
    return np.arange(len(index))


def lay_out(cells: Cells, join: Join, missing: MissingCodes, stem: str, first_number: int = 1) -> SampleTable:
    """Columns without a name get the `stem` and their number among those that hold values."""
    grid, labels = cells.grid, _label_roles(cells, join)
    samples = _samples(cells, join, grid.index)
    names = ["" if labels.get(column) is Role.ID else name for column, name in enumerate(grid.names)]
    for number, column in enumerate((at for at in range(len(names)) if at not in labels), first_number):
        names[column] = names[column] or f"{stem}{number}"
        if own := missing.own(names[column]):
            declared = cells.series(column).str.to_lowercase().is_in(own).to_numpy()
            cells.kinds[column, declared], cells.values[column, declared] = BLANK, np.nan
    plink = "IID" in grid.names[:2] if grid.headed else join.ids == 1
    roles = _roles(cells, names, labels, samples != ABSENT)
    marks = grid.file.decimal_marks
    layout = Layout(grid.file.separator, grid.first_line, marks, join.ids, names, roles, plink)
    log.debug(
        "%s: separated by %s, with samples from line %d and the decimal mark '%s'",
        *(grid.file.path, _SEPARATORS[layout.separator], layout.first_line, marks.usual),
    )
    return SampleTable(layout, cells, samples)
