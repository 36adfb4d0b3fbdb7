"""Reads a table of markers, with its map."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from gwastool.errors import InputError
from gwastool.io.genotypes import maps
from gwastool.io.genotypes.checks import check_names, on_one_line
from gwastool.io.genotypes.dataset import UNNAMED, Genotypes, samples_named
from gwastool.io.genotypes.long_lines import scan_lines
from gwastool.io.genotypes.maps import Map
from gwastool.io.genotypes.marker_table import labels
from gwastool.io.genotypes.marker_table.calls import parts_of
from gwastool.io.genotypes.marker_table.coding import Stated
from gwastool.io.genotypes.marker_table.grid import Grid
from gwastool.io.genotypes.marker_table.layout import Layout, Rows, find_layout, hinted_rows, stated_rows
from gwastool.io.genotypes.plink import read_fam
from gwastool.io.genotypes.spool import Scratch, spool
from gwastool.io.tables.names import heads_labels
from gwastool.io.text import Row, TextFile, is_comment, is_total
from gwastool.settings.inputs import GenotypeSource
from gwastool.wording import count_of, some_of

log = logging.getLogger("gwastool")


def _read_maps(paths: Sequence[Path], source: GenotypeSource) -> Map | None:
    read = [maps.read_map(path, source.map_unit) for path in paths]
    if len({(one.unit, *one.sites.columns) for one in read}) > 1:
        raise InputError(
            f"The maps {paths[0]} and {paths[-1]} differ in their columns or unit. Make them agree."
        )
    return replace(read[0], sites=pl.concat(one.sites for one in read)) if read else None


def _body(file: TextFile, layout: Layout) -> Iterator[tuple[int, str]]:
    """Files joined with `cat` repeat the header."""
    header = layout.header and next(line for _, line in file.lines_from(layout.header.line))
    for number, line in file.lines_from(layout.first_line):
        start = Row(number, file.first_cells(line) if line[:1] in '#TtSs"' else [""])
        if line == header or is_comment(start.cells) or is_total(start.cells[0]):
            continue
        if layout.moved:
            rest, *labels = line.rsplit(file.separator, layout.moved)
            line = (file.separator or " ").join([*labels, rest])
        yield number, line


def _refuse_a_column_for_each_allele(file: TextFile, layout: Layout) -> None:
    names = [
        re.sub(r"[ ._-]?(allele)?[ ._-]?[12ab]$", "", name.lower()) for name in layout.column_names or []
    ]
    paired = len(names) > 3 and all(
        other in (one, "") for one, other in zip(names[::2], names[1::2], strict=False)
    )
    if ".tped" in file.path.suffixes or (paired and len(set(names[::2])) > 1):
        raise InputError(
            f"{file.path} has a column for each allele. Join each pair into one call, such as AG; "
            "for a .tped, "
            "run plink --tfile PREFIX --make-bed."
        )


def _rows_by_map(layout: Layout, grid: Grid, given: Map) -> Rows | None:
    """By the names that the map shares with the table or, for a table without names, by its length."""
    axes: dict[Rows, pl.Series | None] = {
        "snps": labels.row_names(layout, grid),
        "samples": None if (names := layout.column_names) is None else pl.Series(names),
    }
    sizes: dict[Rows, int] = {"snps": len(grid.lines), "samples": grid.width}
    fitting = [
        rows
        for rows, own in axes.items()
        if (
            sizes[rows] == len(given.sites)
            if own is None or "SNP" not in given.sites
            else 2 * labels.rows_in_map(own, labels.names_in_map(given, own)).count()
            > min(len(own), len(given.sites))
        )
    ]
    return fitting[0] if len(fitting) == 1 else None


def _orientation(layout: Layout, grid: Grid, given: Map | None, source: GenotypeSource) -> Rows:
    stated, path = stated_rows(layout), grid.file.path
    if stated and source.geno_rows and stated != source.geno_rows:
        raise InputError(f"--geno-rows {source.geno_rows} contradicts the labels of {path}. Leave it out.")
    if (
        rows := stated
        or source.geno_rows
        or (given and _rows_by_map(layout, grid, given))
        or hinted_rows(layout)
    ):
        return rows
    raise InputError(
        f"{path}: its {len(grid.lines):,} rows could be samples or SNPs"
        f"{', and the map fits neither or both' if given else ''}. Say which with --geno-rows "
        "samples or --geno-rows snps."
    )


def _listed_samples(path: Path, count: int) -> pl.DataFrame:
    """A .fam, or a name on each row, which may follow a row number."""
    if path.suffix == ".fam":
        return read_fam(path)
    file = TextFile(path)
    rows = [row for row in file.rows() if not is_comment(row.cells)]
    header = rows[0].cells if rows and (heads_labels(rows[0].cells[0]) or not rows[0].cells[0]) else []
    if not header and len(rows) == count + 1 and rows[0].cells[-1] in ("x", "0"):  # R's and pandas' own
        header = rows[0].cells
    cells = [file.fitted(row, len(rows[-1].cells)).cells for row in rows[bool(header) :]]
    columns, titles = list(zip(*cells, strict=True)) or [()], [name.upper().lstrip("#") for name in header]
    numbered = len(columns) > 1 and maps.counts_rows(columns[0])
    names = columns[titles.index("IID") - len(titles) if "IID" in titles else numbered]
    check_names(path, 1, names)
    return samples_named(names)


def _samples(own: pl.DataFrame | None, count: int, path: Path, source: GenotypeSource) -> pl.DataFrame:
    if source.geno_ids:
        own = _listed_samples(Path(source.geno_ids), count)
        if len(own) != count:
            raise InputError(
                f"{source.geno_ids} names {count_of(len(own), 'sample')}, and {path} has {count:,}."
            )
    return samples_named([f"{UNNAMED}{number + 1}" for number in range(count)]) if own is None else own


def _stated_coding(layout: Layout, snps: Map) -> Stated:
    """PLINK's tables and BIMBAM count an allele, even in a backcross that has no 2. mrMLM's are centred."""
    if (
        labels.is_plink_raw(layout)
        or "COUNTED" in layout.label_names
        or (not layout.header and "A2" in snps.sites)
    ):
        return "copies"
    return (
        "centred"
        if any(re.fullmatch("genotype.for.code.1", name.lower()) for name in layout.label_names)
        else None
    )


def read_marker_table(path: Path, map_paths: Sequence[Path], source: GenotypeSource) -> Genotypes:
    given, file = _read_maps(map_paths, source), TextFile(path)
    layout = find_layout(file)
    _refuse_a_column_for_each_allele(file, layout)
    with Scratch(path) as scratch:
        grid = Grid(
            file, scan_lines(file, _body(file, layout), layout.labels, layout.width, numbers=True), scratch
        )
        rows = _orientation(layout, grid, given, source)
        named = f", labelled by {some_of(filter(None, layout.label_names), 12)}" * any(layout.label_names)
        log.info("%s has a row for each %s%s", path, "SNP" if rows == "snps" else "sample", named)
        if rows == "snps":
            samples = _samples(labels.samples_in_columns(layout, path), grid.width, path, source)
            snps = labels.snps_in_rows(layout, grid, source.map_unit)
        else:
            samples = _samples(labels.samples_in_rows(layout, grid), len(grid.lines), path, source)
            snps = labels.snps_in_columns(layout, grid, source.map_unit)
        stated = _stated_coding(layout, snps)
        if given:
            snps = labels.placed_by(snps, given, path, map_paths)
        elif (
            "SNP" in snps.sites
            and not snps.sites["BP"].max()
            and (spelled := maps.map_in_names(snps.sites["SNP"]))
        ):
            log.info("%s: took the chromosomes and positions from the SNPs' names", path)
            snps = Map(snps.sites.with_columns(spelled.sites))
        sites = (
            snps.sites
            if "SNP" in snps.sites
            else snps.sites.with_columns(SNP=pl.format("SNP{}", pl.int_range(1, pl.len() + 1)))
        )
        store, variants = spool(
            path, parts_of(grid, grid.rows if rows == "snps" else grid.columns, sites, source, stated)
        )
    return Genotypes(store, on_one_line(variants), on_one_line(samples), path, snps.unit)
