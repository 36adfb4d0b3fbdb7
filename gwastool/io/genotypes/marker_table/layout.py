"""Finds the genotypes in a table, and the rows and columns that label them."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl

from gwastool.errors import InputError
from gwastool.io.genotypes import letters
from gwastool.io.genotypes.maps import PLACE_ROLES, by_role, role_of
from gwastool.io.numbers import parse_numbers
from gwastool.io.tables.names import Claim, claim
from gwastool.io.text import Row, TextFile, filled_width, is_comment

Rows = Literal["samples", "snps"]
_MOST_LABELS, _LOOKED_AT = 24, 200
_PEDIGREE = re.compile("#?(fid|iid|sid|pat|mat|sex|phenotype|family|population)", re.IGNORECASE)
_MISSING, _NUMBER, _LETTERS, _LABEL = range(4)


@dataclass(frozen=True)
class Layout:
    header: Row | None  # as wide as the other rows
    places: dict[str, Row]  # rows under it that give each column's chromosome or position, by role
    first_line: int
    labels: int  # columns before the genotypes
    width: int  # of the genotypes

    @property
    def label_names(self) -> list[str]:
        return self.header.cells[: self.labels] if self.header else [""] * self.labels

    @property
    def column_names(self) -> list[str] | None:
        """None without a header, or with the one that R makes up."""
        names = self.header.cells[self.labels :] if self.header else []
        made_up = all(re.fullmatch(r"V\d+", name) for name in names[:_LOOKED_AT])
        return (
            None
            if made_up and names[:1] != ["V0"] and _counts([name[1:] for name in names[:_LOOKED_AT]])
            else names
        )


def _counts(cells: Sequence[str]) -> bool:
    """Whether they are whole numbers that rise by one."""
    return all(map(str.isdecimal, cells)) and all(
        int(cell) == int(cells[0]) + at for at, cell in enumerate(cells)
    )


def _kinds(cells: Sequence[str]) -> list[int]:
    numbers = (
        parse_numbers(pl.Series(cells, dtype=pl.String), ",").values
        if any("," in cell for cell in cells)
        else parse_numbers(pl.Series(cells, dtype=pl.String)).values
    )
    kinds = []
    for cell, number in zip(cells, numbers.tolist(), strict=True):
        if -3 <= number <= 12:
            kinds.append(_NUMBER)
        elif number in (-9, -99, -999) or (call := letters.call_of(cell)) == () or cell in ("-", "--"):
            kinds.append(_MISSING)
        else:
            kinds.append(_LETTERS if call else _LABEL)
    return kinds


def _usual_kind(cells: Sequence[str]) -> int:
    votes = Counter(kind for kind in _kinds(cells) if kind != _MISSING)
    return votes.most_common(1)[0][0] if votes else _MISSING


def _tail(cells: Sequence[str]) -> Sequence[str]:
    return cells[-min(_LOOKED_AT, (len(cells) + 1) // 2) :]


def _is_header(cells: Sequence[str]) -> bool:
    tail = _tail(cells)
    is_named = any(
        role_of(cell) or _PEDIGREE.fullmatch(cell) or claim(cell) > Claim.NOTHING for cell in cells[:1]
    )
    all_differ = len(set(tail)) == len(tail) > 4 and not any("." in cell or "," in cell for cell in tail)
    return (
        is_named
        or all_differ
        or _usual_kind(tail) == _LABEL
        or (not cells[0] and _usual_kind(tail) != _MISSING)
    )


def _is_label(name: str, cells: Sequence[str], calls: Sequence[str]) -> bool:
    """Whether a column with these `cells` is other than a column of such `calls`."""
    kind, usual = _usual_kind(cells), _usual_kind(calls)
    if kind not in (usual, _MISSING) or (len(cells) > 4 and _counts(cells)):
        return True
    if name.upper() in ("A1", "A2"):  # samples may be named after their wells
        return kind == _LETTERS and max(map(len, cells)) < max(map(len, calls))
    return bool(role_of(name) or _PEDIGREE.fullmatch(name) or claim(name) > Claim.NOTHING)


def _place_rows(rows: Sequence[Row]) -> dict[str, Row]:
    """Named in their first cell or, as in R/qtl's files, the chromosome and then cM without a name."""
    found: dict[str, Row] = {}
    for row, unnamed in zip(rows, ("CHR", "CM", None, None), strict=False):
        role = role_of(row.cells[0]) if row.cells[0] else unnamed
        if role not in PLACE_ROLES:
            break
        found[role] = row
    return found


def find_layout(file: TextFile) -> Layout:
    rows = [row for row in file.head if not is_comment(row.cells)]
    widest = max((filled_width(row.cells) for row in rows), default=0)
    # Titles have few cells, even if a spreadsheet pads them.
    rows = rows[
        next(
            (
                at
                for at, row in enumerate(rows)
                if 2 * len(row.cells) > widest and 4 * filled_width(row.cells) > widest + 1
            ),
            len(rows),
        ) :
    ]
    if len(rows) < 2 or widest < 3:
        raise InputError(
            f"{file.path} is not a table of genotypes. It needs a row for each sample or for each SNP."
        )
    usual = Counter(len(row.cells) for row in rows[1:]).most_common(1)[0][0]
    header = rows[0] if _is_header(rows[0].cells[: filled_width(rows[0].cells)]) else None
    if header:
        # R writes no name above its row names.
        names = ["", *header.cells] if len(header.cells) == usual - 1 else header.cells
        header = Row(header.line, names[: filled_width(names)])
    width = len(header.cells) if header else min(usual, widest)
    places = {role: file.fitted(row, width) for role, row in _place_rows(rows[1:] if header else []).items()}
    body = [file.fitted(row, width).cells for row in rows[bool(header) + len(places) :]]
    calls = [cell for cells in body[:8] for cell in _tail(cells)]
    if not body or _usual_kind(calls) == _LABEL:
        raise InputError(
            f"{file.path} is not a table of genotypes: its last columns hold "
            f"{calls[-1][:20] if calls else 'nothing'!r}, where numbers such as 0, 1, 2 or letters "
            "such as AG were expected."
        )
    names, labels = header.cells if header else [""] * width, int(bool(header) and not header.cells[0])  # type: ignore[union-attr]
    for at in range(min(_MOST_LABELS, width - 1)):
        unplaced = "CHR" in places and not places["CHR"].cells[at] and at == labels
        # A call-like column with a label's name counts only among the labels.
        name = names[at] if at <= labels else ""
        if unplaced or _is_label(name, [cells[at] for cells in body], calls):
            labels = at + 1
    first_line = rows[bool(header) + len(places)].line
    return Layout(header, places, first_line, max(labels, bool(places)), width - max(labels, bool(places)))


def stated_rows(layout: Layout) -> Rows | None:
    """What the labels themselves say that a row is."""
    names, roles = layout.label_names, by_role(layout.label_names)
    if layout.places or any(map(_PEDIGREE.fullmatch, names)) or names[:1] == ["<Marker>"]:
        return "samples"
    if roles.keys() - {"SNP", "NAME"} or (not layout.header and layout.labels == 3):
        return "snps"
    return None


def hinted_rows(layout: Layout) -> Rows | None:
    """What the name above the labels suggests."""
    for name in layout.label_names:
        if role_of(name) == "SNP":
            return "snps"
        if claim(name) >= Claim.SAMPLE:
            return "samples"
    return None
