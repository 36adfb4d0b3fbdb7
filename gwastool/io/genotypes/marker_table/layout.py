"""Finds the genotypes in a table, and the rows and columns that label them."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl

from gwastool.errors import InputError
from gwastool.io.genotypes import letters, maps
from gwastool.io.genotypes.maps import PLACE_ROLES, by_role, role_of
from gwastool.io.numbers import parse_numbers
from gwastool.io.tables.missing import USUAL_CODES
from gwastool.io.tables.names import Claim, claim
from gwastool.io.text import Row, TextFile, filled_width, is_comment

Rows = Literal["samples", "snps"]
_MOST_LABELS, _LOOKED_AT = 24, 200
_PEDIGREE = re.compile("#?(fid|iid|sid|pat|mat|sex|phenotype|family|population)", re.IGNORECASE)
_ALLELE_PAIRS = re.compile("snp|type|allele|polymorph|variant|change|substitution|mutation", re.IGNORECASE)
_MISSING, _NUMBER, _LETTERS, _LABEL = range(4)


@dataclass(frozen=True)
class Layout:
    header: Row | None  # as wide as the other rows
    places: dict[str, Row]  # rows under it that give each column's chromosome or position, by role
    first_line: int
    labels: int  # columns before the genotypes
    width: int  # of the genotypes
    moved: int  # labels that follow the genotypes in the file. The rest is as if they came first

    @property
    def label_names(self) -> list[str]:
        return self.header.cells[: self.labels] if self.header else [""] * self.labels

    @property
    def column_names(self) -> list[str] | None:
        """None without a header, or with the one that R or pandas makes up."""
        names = self.header.cells[self.labels :] if self.header else []
        first = [name.removeprefix("V") for name in names[:_LOOKED_AT]]
        labelled = any(name and not re.fullmatch(r"V\d+", name) for name in self.label_names)
        made_up = maps.counts_rows(first) and (names[0] == "0" or (names[0].startswith("V") and not labelled))
        return None if made_up or not names else names


def _kinds(cells: Sequence[str]) -> list[int]:
    numbers = (
        parse_numbers(pl.Series(cells, dtype=pl.String), ",").values
        if any("," in cell for cell in cells)
        else parse_numbers(pl.Series(cells, dtype=pl.String)).values
    )
    kinds = []
    for cell, number in zip(cells, numbers.tolist(), strict=True):
        if -3 <= number <= 12 or number in (21, 22):
            kinds.append(_NUMBER)
        elif number in USUAL_CODES or (call := letters.call_of(cell)) == () or cell in ("-", "--"):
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


def _is_fractional(cells: Sequence[str]) -> float:
    return sum(bool(re.search(r"[.,]\d*[1-9]", cell)) for cell in cells) / len(cells)


def _holds_no_calls(cells: Sequence[str], calls: Sequence[str]) -> bool:
    return _usual_kind(cells) not in (_usual_kind(calls), _MISSING) or (
        len(cells) > 4 and maps.counts_rows(cells)
    )


def _lists_alleles(name: str, cells: Sequence[str], calls: Sequence[str]) -> bool:
    """An F1 is heterozygous throughout too, so the name or the spelling must differ from a sample's."""
    slashed = all("/" in cell for cell in cells) and not any("/" in cell for cell in calls)
    differ = all(len(set(letters.call_of(cell) or ())) > 1 for cell in cells)
    return differ and (slashed or bool(_ALLELE_PAIRS.search(name)))


def _looks_like_a_label(
    name: str, earlier: Sequence[str], cells: Sequence[str], calls: Sequence[str]
) -> bool:
    """For a column beside the labels whose cells could be calls. A sample may be named A1, Hybrid or CM."""
    role, roles = role_of(name), by_role(earlier)
    if (
        _usual_kind(calls) == _LETTERS
        and max(map(len, cells)) == 1 < Counter(map(len, calls)).most_common(1)[0][0]
    ):
        return _usual_kind(cells) == _LETTERS or bool(role)
    if _usual_kind(calls) == _LETTERS and _lists_alleles(name, cells, calls):
        return True
    if _is_fractional(cells) > 0.5 and _is_fractional(calls) < 0.1:
        return True
    if role in PLACE_ROLES[1:] and roles.keys() & PLACE_ROLES[1:]:
        return list(cells) == sorted(cells)
    if name.lower() in ("a1", "a2", "reference") or role in (None, "SNP", "NAME"):
        return bool(_PEDIGREE.fullmatch(name) or (not any(earlier) and (role or claim(name) > Claim.NOTHING)))
    return True


def _place_rows(rows: Sequence[Row]) -> dict[str, Row]:
    """Named in their first cell or, as in R/qtl's files, the chromosome and then cM without a name."""
    found: dict[str, Row] = {}
    for row, unnamed in zip(rows, ("CHR", "CM", None, None), strict=False):
        role = role_of(row.cells[0]) if row.cells[0] else unnamed
        if role not in PLACE_ROLES or not all(_tail(row.cells)[-3:]):
            break
        found[role] = row
    return found


def _is_units(row: Row) -> bool:
    return not any(kind in (_NUMBER, _LETTERS) for kind in _kinds(row.cells[:_LOOKED_AT]))


def _table_rows(file: TextFile) -> list[Row]:
    """Titles have few cells, even if a spreadsheet pads them."""
    rows = [row for row in file.head if not is_comment(row.cells)]
    widest = max((filled_width(row.cells) for row in rows), default=0)
    rows = list(
        itertools.dropwhile(
            lambda row: 2 * len(row.cells) <= widest or 4 * filled_width(row.cells) <= widest + 1, rows
        )
    )
    if len(rows) < 2 or widest < 3:
        raise InputError(
            f"{file.path} is not a table of genotypes. It needs a row for each sample or for each SNP."
        )
    return rows


def _count_labels(
    names: Sequence[str], body: Sequence[Sequence[str]], calls: Sequence[str], labels: int
) -> int:
    """Those before the genotypes, of which the first `labels` are known."""
    for at in range(labels, min(labels + _MOST_LABELS, len(names) - 1)):
        cells = [row[at] for row in body]
        if _holds_no_calls(cells, calls) or (
            at == labels and _looks_like_a_label(names[at], names[:at], cells, calls)
        ):
            labels = at + 1
    return labels


def find_layout(file: TextFile) -> Layout:
    rows = _table_rows(file)
    usual = Counter(len(row.cells) for row in rows[1:]).most_common(1)[0][0]
    headed, width = (
        _is_header(rows[0].cells[: filled_width(rows[0].cells)]),
        max(filled_width(row.cells[:usual]) for row in rows),
    )
    names, places, under = [""] * width, {}, rows
    if headed:
        # R writes no name above its row names.
        names = ["", *rows[0].cells] if len(rows[0].cells) == usual - 1 else rows[0].cells
        names, places = names[: filled_width(names)], _place_rows(rows[1:])
        width, under = len(names), rows[1 + len(places) :]
        under = under[bool(under) and not under[0].cells[0] and _is_units(under[0]) :]
    body = [file.fitted(row, width).cells for row in under]
    calls = [cell for cells in body[:8] for cell in _tail(cells)]
    if not body or _usual_kind(calls) == _LABEL:
        raise InputError(
            f"{file.path} is not a table of genotypes: its last columns hold "
            f"{calls[-1][:20] if calls else 'nothing'!r}, where numbers such as 0, 1, 2 or letters "
            "such as AG were expected."
        )
    moved = 0
    while headed and moved < min(_MOST_LABELS, width // 2):
        name, cells = names[-1 - moved], [row[-1 - moved] for row in body]
        if not _holds_no_calls(cells, calls) and role_of(name) not in ("UNUSED", "CHR"):
            break
        moved += 1

    def turned(row: Row) -> Row:
        cells = file.fitted(row, width).cells
        return Row(row.line, cells[width - moved :] + cells[: width - moved])

    header, places = turned(Row(rows[0].line, names)), {role: turned(row) for role, row in places.items()}
    known = moved + (headed and not names[0])
    if "CHR" in places:  # R/qtl's traits have no chromosome
        known = max(moved + 1, next(at for at, cell in enumerate(places["CHR"].cells) if cell))
    labels = _count_labels(header.cells, [turned(row).cells for row in under], calls, known)
    return Layout(header if headed else None, places, under[0].line, labels, width - labels, moved)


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
