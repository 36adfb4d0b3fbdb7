"""Where SNPs lie: from a map file, or from the columns before a table's genotypes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl

from gwastool.core.arrays import Floats, Ints
from gwastool.errors import InputError
from gwastool.io import positions
from gwastool.io.numbers import is_missing, parse_numbers, parse_whole_numbers
from gwastool.io.positions import Unit
from gwastool.io.text import TextFile, blocks, filled_width, is_comment, is_total
from gwastool.wording import some_of

GivenUnit = Literal["bp", "kb", "mb", "cm"] | None
# What a column's name says that it holds, once all but its letters and digits are gone.
_ROLES = {
    "SNP": r"(snp|marker|rs|variant|locus|loci|probe|probeset|mrk)s?(ids?|names?)?",
    "CHR": r"(chr|chrom|chromosome|lg|(linkage)?group|contig|scaffold)(id|name|no|num|number|\w*v\d+)?",
    "CM": r"cm(pos\w*)?|\w*(pos|position|dist|distance|map)cm|genetic(pos|dist)\w*",
    "MB": r"(\w*(pos|position))?mbp?",
    "KB": r"(\w*(pos|position))?kbp?",
    "BP": r"bp(pos\w*)?|\w*(pos|position)bp|phys\w*pos\w*|basepair\w*",
    "POS": r"(snp|marker|map)?(pos|position|coordinate|location|distance)(s|\w*v\d+)?",
    "COUNTED": r"counted|countedallele|effectallele|genotypeforcode1|a1",
    "ALT": r"alt|altallele|alternate",
    "OTHER": r"ref|refallele|reference|otherallele|a2",
    "NAME": r"id|name",
    "UNUSED": (
        r"alleles?[12ab]?|strand|assembly|center|(prot|assay|panel)lsid|qccode|qual|filter|info|format|"
        r"m?af|freq\w*|callrate|pic|reproducibility|(major|minor)allele"
    ),
}
PLACE_ROLES = ("CHR", "CM", "MB", "KB", "BP", "POS")
OTHER_NAMES = "NAME_"  # starts the further columns of a map, any of which may hold a table's names
_MOST_OTHER_COLUMNS = 8
_LONGEST_MAP = 1000  # cM. No chromosome is as short in bp
_NAMED_PLACE = r"(?i)^(?:S|chr)?(\d+[A-Z]?)[_:](\d+)$"


def role_of(name: str) -> str | None:
    bare = re.sub(r"[\W_]", "", name.lower())
    return next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, bare)), None)


def counts_rows(cells: Sequence[str]) -> bool:
    """Whether they are whole numbers that rise by one."""
    numbers = [int(cell) for cell in cells if cell.isdecimal()]
    return len(numbers) > 1 and numbers == list(range(numbers[0], numbers[0] + len(cells)))


def by_role(names: Sequence[str]) -> dict[str, int]:
    """The first column of each role."""
    roles = {role: at for at, name in reversed(list(enumerate(names))) if (role := role_of(name))}
    return roles if "SNP" in roles or "NAME" not in roles else roles | {"SNP": roles["NAME"]}


@dataclass(frozen=True)
class Map:
    sites: pl.DataFrame  # CHR, BP and CM, and those of SNP, A1 and A2 that are known
    unit: Unit = "bp"


def in_map_unit(sites: pl.DataFrame) -> Map:
    """As in PLINK's files, cM count where there are no base pairs. Chromosome 0 is then no place."""
    if (sites["BP"] != 0).any() or not (sites["CM"] != 0).any():
        return Map(sites)
    placed = pl.col("CHR").cast(pl.String) != "0"
    return Map(
        sites.with_columns(BP=pl.when(placed).then(positions.held(pl.col("CM"), "cM")).otherwise(0)), "cM"
    )


def _numbers(path: Path, cells: pl.Series, lines: Ints, whole: bool) -> Floats:
    """NaN if missing."""
    mark: Literal[",", "."] = "," if cells.str.contains(",", literal=True).any() else "."
    values = parse_whole_numbers(cells) if whole else parse_numbers(cells, mark).values
    for row in np.flatnonzero(np.isnan(values) & ~is_missing(cells))[:1]:
        raise InputError(
            f"{path}, line {lines[row]}: the position {cells[int(row)][:40]!r} is not a "
            f"{'whole ' * whole}number. Correct it, or write NA if it is unknown."
        )
    return values


def _role_of_positions(path: Path, cells: pl.Series, given: GivenUnit) -> str:
    """For a column whose name gives no unit."""
    if given:
        return given.upper()
    known = cells.filter(~is_missing(cells))
    values = parse_whole_numbers(known)
    decimal = 2 * np.isnan(values).sum() > len(values) or (
        np.isnan(values).any() and not (values > _LONGEST_MAP).any()
    )
    long = (parse_numbers(known.str.replace(",", ".")).values if decimal else values) > _LONGEST_MAP
    if decimal and not long.any():
        return "CM"
    if decimal or (values.any() and not long.any()):
        raise InputError(
            f"{path}: positions such as {some_of(known[-3:])} could be in several units. Say which with "
            "--map-unit bp, kb, mb or cm; cm also suits a mere order."
        )
    return "BP"


def map_from(path: Path, columns: Mapping[str, pl.Series], lines: Ints, given: GivenUnit) -> Map:
    """From text columns by their roles, with the line of each row."""
    own, count = dict(columns), len(lines)
    if "POS" in own:
        own.setdefault("BP" if "CM" in own else _role_of_positions(path, own["POS"], given), own["POS"])
    base_pairs: Floats = np.zeros(count)
    distances: Floats = np.zeros(count)
    if "CM" in own:
        distances = _numbers(path, own["CM"], lines, whole=False)
    if given == "cm" and not np.nan_to_num(distances).any():
        raise InputError(f"{path} has no positions in cM. Leave out --map-unit.")
    for role, size in {"MB": 1e6, "KB": 1e3, "BP": 1}.items():
        if role in own and given != "cm":
            base_pairs = np.rint(size * _numbers(path, own[role], lines, whole=size == 1))
    chromosomes = own.get("CHR", pl.Series(["0"] * count))
    unknown = is_missing(chromosomes) | (np.isnan(distances) & ~np.nan_to_num(base_pairs).any())
    if "CHR" not in own:
        unknown[:] = True
    # PLINK's .traw has COUNTED and then ALT for the other allele.
    a1, a2 = ("COUNTED", "OTHER" if "OTHER" in own else "ALT") if "COUNTED" in own else ("ALT", "OTHER")
    named = {name: own[role] for name, role in (("SNP", "SNP"), ("A1", a1), ("A2", a2)) if role in own}
    named |= {role: cells for role, cells in own.items() if role.startswith(OTHER_NAMES)}
    sites = pl.DataFrame(
        {
            "CHR": chromosomes.clone().scatter(np.flatnonzero(unknown), "0"),
            "BP": np.where(unknown, 0, np.nan_to_num(base_pairs)).astype(np.int64),
            "CM": np.where(unknown, 0, np.nan_to_num(distances)),
            **named,
        }
    )
    return in_map_unit(sites)


def map_in_names(names: pl.Series) -> Map | None:
    """As in S1_23456 or chr1:23456, if every name is of that form."""
    parts = names.str.extract_groups(_NAMED_PLACE).struct.rename_fields(["CHR", "BP"]).struct.unnest()
    sites = parts.with_columns(pl.col("BP").cast(pl.Int64, strict=False), CM=0.0)
    return None if sites["BP"].has_nulls() or not (sites["BP"] > 100 * _LONGEST_MAP).any() else Map(sites)


def roles_by_content(rows: Sequence[Sequence[str]]) -> dict[str, int]:
    """For maps without a header: PLINK's, GEMMA's, a VCF's columns, or name, chromosome and position."""
    if len(rows[0]) > 3 and len(rows) > 4 and counts_rows([row[0] for row in rows]):
        return {role: at + 1 for role, at in roles_by_content([row[1:] for row in rows]).items()}
    columns = [pl.Series(cells, dtype=pl.String) for cells in zip(*rows, strict=False)]
    if len(columns) < 2:
        return {}
    wordy, kinds = (
        [parse_numbers(one).words.mean() > 0.5 for one in columns],
        [one.n_unique() for one in columns],
    )
    if not wordy[1] and kinds[0] < kinds[1] and all(wordy[2:3]):
        rest = ["SNP"] * (len(columns) % 2) + ["OTHER", "ALT"]
        return dict(zip(["CHR", "BP", *rest], range(len(columns)), strict=False))
    if len(columns) < 3:
        return {}
    if wordy[1] and (kinds[1] > kinds[0] or not wordy[0]) and not wordy[2]:
        rest = ["POS"] if len(columns) == 3 else ["CM", "BP", "COUNTED", "OTHER"]
        return dict(zip(["CHR", "SNP", *rest], range(len(columns)), strict=False))
    if kinds[1] <= kinds[2] and not wordy[2]:
        return {"SNP": 0, "CHR": 1, "POS": 2}
    return {"SNP": 0, "BP": 1, "CHR": 2} if kinds[2] < kinds[1] and not wordy[1] else {}


def _layout(file: TextFile, plink: bool) -> tuple[dict[str, int], int, int]:
    """The columns' roles, the first line of SNPs, and the number of columns."""
    rows = [row for row in file.head if not is_comment(row.cells)]
    if not rows:
        raise InputError(f"{file.path} is empty. It needs a row for each SNP.")
    width = max(filled_width(row.cells) for row in rows[len(rows) // 2 :])
    for line, cells in rows:
        # R writes no name above its row names.
        names = ["", *cells] if len(cells) == width - 1 else cells
        roles = by_role(names)
        if (
            "CHR" in roles
            and any(role in roles for role in PLACE_ROLES[1:])
            and not any(map(str.isdecimal, names))
        ):
            others = [
                at
                for at in range(width)
                if not role_of((names[at:] or [""])[0]) or role_of(names[at]) == "NAME"
            ]
            # Until a table shows which has its names, the last before the chromosome does.
            first = [at for at in others if at < roles["CHR"]][-1:] or others[:1]
            further = {f"{OTHER_NAMES}{at}": at for at in others[:_MOST_OTHER_COLUMNS]}
            return (
                dict(zip(["SNP"], first, strict=False)) | roles | further,
                line + 1,
                max(width, filled_width(names)),
            )
    body = [
        row for row in rows if len(row.cells) >= width and not parse_numbers(pl.Series(row.cells)).words.all()
    ]
    body = body[
        next((at for at, row in enumerate(body) if filled_width(row.cells) > min(width - 1, 2)), len(body)) :
    ]
    roles = roles_by_content([row.cells[:width] for row in body]) if body else {}
    if (plink or file.path.suffix == ".bim") and width in (3, 4, 6):
        rest = ["BP"] if width == 3 else ["CM", "BP", "COUNTED", "OTHER"]
        roles = dict(zip(["CHR", "SNP", *rest], range(width), strict=False))
    if not roles or not body:
        raise InputError(
            f"{file.path} is not a map: it starts with {some_of(rows[0].cells, 5)}. "
            "Give it the columns SNP, CHR and BP, or CM in place of BP."
        )
    return roles, body[0].line, width


def read_map(path: Path, given: GivenUnit, plink: bool = False) -> Map:
    """With `plink`, a map without a header has the columns of a .map."""
    file = TextFile(path)
    roles, first, width = _layout(file, plink)
    rows = (
        file.fitted(row, width)
        for row in file.rows(first)
        if not is_comment(row.cells) and not is_total(row.cells[0])
    )
    parts = [
        pl.DataFrame({role: cells.gather_every(width, at) for role, at in roles.items()}).with_columns(
            LINE=pl.Series([row.line for row in some])
        )
        for some, cells in blocks(rows)
    ]
    if not parts:
        raise InputError(f"{path} has a header but no rows. It needs a row for each SNP.")
    columns = pl.concat(parts).to_dict()
    return map_from(path, columns, columns.pop("LINE").to_numpy(), given)
