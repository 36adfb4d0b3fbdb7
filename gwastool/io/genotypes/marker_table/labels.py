"""The samples and SNPs that a table's labels name."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from gwastool.errors import InputError
from gwastool.io.genotypes import maps
from gwastool.io.genotypes.checks import check_names, check_samples
from gwastool.io.genotypes.dataset import PEDIGREE_COLUMNS, samples_named, with_fam_columns
from gwastool.io.genotypes.maps import GivenUnit, Map
from gwastool.io.genotypes.marker_table.grid import Grid
from gwastool.io.genotypes.marker_table.layout import Layout
from gwastool.io.numbers import parse_numbers
from gwastool.io.tables.names import claim
from gwastool.wording import count_of, some_of

log = logging.getLogger("gwastool")

_RAW_NAME = r"^(.*)_([^_(]+)(?:\(/(.+)\))?$"  # snp_A, or snp_A(/G)


def row_names(layout: Layout, grid: Grid) -> pl.Series | None:
    """The label that names each row, which row numbers do only under a name that says so."""
    names, ranked = layout.label_names, []
    if "SNP" in (roles := maps.by_role(names)) and maps.role_of(names[roles["SNP"]]) == "SNP":
        return grid.labels[roles["SNP"]]
    for at, (name, column) in enumerate(zip(names, grid.labels, strict=True)):
        counts, measured = (
            maps.counts_rows(column[:1000].to_list()),
            np.nansum(parse_numbers(column[:1000]).values % 1),
        )
        if maps.role_of(name) in (None, "NAME") and (claim(name) > 0 or not (counts or measured)):
            ranked.append(
                (2 * column.n_unique() > len(column), claim(name) >= 0 and not counts, claim(name), -at)
            )
    best = max(ranked, default=None)
    return grid.labels[-best[-1]] if best and (best[0] or best[2] > 0 or len(ranked) == len(names)) else None


def samples_in_rows(layout: Layout, grid: Grid) -> pl.DataFrame | None:
    columns = {
        name.upper().lstrip("#"): own for name, own in zip(layout.label_names, grid.labels, strict=True)
    }
    known = {name: columns[name] for name in PEDIGREE_COLUMNS if name in columns}
    if (names := known.get("IID", row_names(layout, grid))) is None:
        return None
    traits = {"PHENO1": columns["PHENOTYPE"]} if "PHENOTYPE" in columns else {}
    samples = with_fam_columns(pl.DataFrame(known | traits | {"IID": names}))
    return check_samples(grid.file.path, grid.lines, samples)


def _family_and_name(joined: str) -> tuple[str, str]:
    half = len(joined) // 2
    if joined[:half] == joined[half + 1 :] and joined[half] == "_":
        return joined[:half], joined[:half]
    family, _, name = joined.partition("_")
    return (family, name) if name and (family == "0" or "_" not in name) else ("0", joined)


def samples_in_columns(layout: Layout, path: Path) -> pl.DataFrame | None:
    if not layout.header or (names := layout.column_names) is None:
        return None
    check_names(path, layout.header.line, names)
    if "COUNTED" not in map(str.upper, layout.label_names):
        return samples_named(names)
    # PLINK's .traw joins FID and IID.
    return with_fam_columns(pl.DataFrame(list(map(_family_and_name, names)), ["FID", "IID"], orient="row"))


def is_plink_raw(layout: Layout) -> bool:
    return [name.upper() for name in layout.label_names[-2:]] == ["SEX", "PHENOTYPE"]


def snps_in_columns(layout: Layout, grid: Grid, unit: GivenUnit) -> Map:
    columns = {role: pl.Series(row.cells[layout.labels :]) for role, row in layout.places.items()}
    if (names := layout.column_names) is not None:
        columns["SNP"] = pl.Series(names)
    if is_plink_raw(layout):
        if columns["SNP"].str.ends_with("_HET").any():
            raise InputError(
                f"{grid.file.path} has columns for heterozygotes too. Export it with A in place of AD."
            )
        parts = columns["SNP"].str.extract_groups(_RAW_NAME).struct.unnest()
        columns |= {
            role: own
            for role, own in zip(("SNP", "COUNTED", "OTHER"), parts, strict=True)
            if not own.has_nulls()
        }
    line = next((row.line for role, row in layout.places.items() if role != "CHR"), 1)
    return maps.map_from(grid.file.path, columns, np.full(grid.width, line), unit)


def snps_in_rows(layout: Layout, grid: Grid, unit: GivenUnit) -> Map:
    roles = maps.by_role(layout.label_names)
    if not layout.header and len(grid.labels) > 2:
        # BIMBAM has the name and two alleles.
        alleles = len(grid.labels) == 3 and all(
            not re.fullmatch(r"[\d.,]+", column[0]) for column in grid.labels[1:]
        )
        head = list(zip(*(column[:200] for column in grid.labels), strict=True))
        roles = {"SNP": 0, "COUNTED": 1, "OTHER": 2} if alleles else maps.roles_by_content(head)
    columns = {role: grid.labels[at] for role, at in roles.items()}
    if "SNP" not in columns and (names := row_names(layout, grid)) is not None:
        columns["SNP"] = names
    return maps.map_from(grid.file.path, columns, grid.lines, unit)


def _as_r_spells(names: pl.Series) -> pl.Series:
    return names.str.to_lowercase().str.replace_all(r"[^\w]", ".").str.replace(r"^x(\d)", "$1")


def rows_in_map(names: pl.Series, known: pl.Series) -> pl.Series:
    """Each name's first row among the `known`, in R's spelling if in no other, or null."""
    if names.equals(known):
        return pl.int_range(len(names), dtype=pl.UInt32, eager=True)

    def found(ours: pl.Series, theirs: pl.Series) -> pl.Series:
        rows = theirs.to_frame("SNP").with_row_index().unique("SNP", keep="first")
        return ours.to_frame("SNP").join(rows, on="SNP", how="left", maintain_order="left")["index"]

    exact = found(names, known)
    return exact.fill_null(found(_as_r_spells(names), _as_r_spells(known))) if exact.has_nulls() else exact


def names_in_map(given: Map, names: pl.Series) -> pl.Series:
    """The column of the map that has most of these names."""
    columns = given.sites.select("SNP", pl.col(f"^{maps.OTHER_NAMES}.*$")).get_columns()
    return (
        max(columns, key=lambda column: rows_in_map(names[:1000], column).count())
        if columns[1:]
        else columns[0]
    )


def _with_alleles(own: pl.DataFrame, mapped: pl.DataFrame) -> pl.DataFrame:
    """The table knows best which allele it counts."""
    if "A1" not in own:
        return mapped
    if "A2" in own or not {"A1", "A2"} <= set(mapped.columns):
        return mapped.drop("A1", "A2", strict=False).hstack(own.select(pl.col("^A[12]$")))
    other = pl.when(pl.col("A1") == own["A1"]).then("A2").otherwise("A1")
    return mapped.with_columns(A1=own["A1"], A2=other)


def _named_as_in(own: Map, given: Map) -> Map:
    """A .raw that has lost its pedigree still ends each name in the counted allele."""
    names = own.sites["SNP"]
    bare, counted, _ = names.str.extract_groups(_RAW_NAME).struct.unnest()
    if bare.has_nulls() or rows_in_map(names, names_in_map(given, names)).count():
        return own
    if not rows_in_map(bare, names_in_map(given, bare)).count():
        return own
    return replace(own, sites=own.sites.with_columns(SNP=bare, A1=counted))


def placed_by(own: Map, given: Map, path: Path, map_paths: Sequence[Path]) -> Map:
    """The table's SNPs with the map's positions: by name if both have names, else in order."""
    where, known = " and ".join(map(str, map_paths)), given.sites
    if "SNP" in own.sites and "SNP" in known:
        own = _named_as_in(own, given)
        known = known.with_columns(SNP=names_in_map(given, own.sites["SNP"]))
    known = known.select(pl.exclude(f"^{maps.OTHER_NAMES}.*$"))
    if "SNP" not in own.sites or "SNP" not in known:
        if len(known) != len(own.sites):
            raise InputError(
                f"{path} has {count_of(len(own.sites), 'SNP')} and {where} has {len(known):,}. "
                "Without names in both, they must list the same SNPs in the same order."
            )
        named = own.sites.select(pl.col("^SNP$"))
        return replace(given, sites=_with_alleles(own.sites, known.with_columns(named)))
    names = own.sites["SNP"]
    rows = rows_in_map(names, known["SNP"])
    if not rows.count():
        raise InputError(
            f"{where} has none of the SNPs of {path}. Make the names agree.\n"
            f"It has {some_of(known['SNP'])}; the table has {some_of(names)}"
        )
    if not names.equals(known["SNP"]):
        places = known.unique(["SNP", "CHR", "BP"]).filter(pl.col("SNP").is_duplicated())["SNP"]
        for name in names.filter(names.is_in(places.implode()))[:1]:
            raise InputError(
                f"{where} gives SNP {name} two positions. Keep one, or list the SNPs as {path} does."
            )
    if rows.has_nulls():
        absent = names.filter(rows.is_null())
        log.warning(
            "%s lacks %s, analysed without a position: %s",
            where,
            count_of(len(absent), "SNP"),
            some_of(absent),
        )
    mapped = known.select(pl.all().gather(rows)).with_columns(
        pl.col("SNP").fill_null(names), pl.col("CHR").fill_null("0"), pl.col("BP", "CM").fill_null(0)
    )
    return replace(given, sites=_with_alleles(own.sites, mapped))
