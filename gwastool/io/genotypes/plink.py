"""PLINK 1 binary filesets: .bed, .bim and .fam."""

import logging
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from gwastool.core.arrays import Ints
from gwastool.core.genotypes.dosage_code import Coded
from gwastool.core.genotypes.stores import store_of
from gwastool.errors import InputError
from gwastool.io.compression import require_bgzip_end
from gwastool.io.genotypes.dataset import PEDIGREE_COLUMNS, VARIANT_SCHEMA, Genotypes, with_fam_columns
from gwastool.io.genotypes.maps import in_map_unit
from gwastool.io.numbers import LARGEST_WHOLE, parse_whole_numbers
from gwastool.io.text import Row, TextFile, blocks, filled_width, is_comment, require_file
from gwastool.wording import count_of

log = logging.getLogger("gwastool")

_MAGIC = b"\x6c\x1b\x01"


def parse_positions(cells: pl.Series, lines: Sequence[int] | Ints, path: Path) -> Ints:
    """Base-pair positions, also as R writes them: 1e+05."""
    values = parse_whole_numbers(cells)
    for row in np.flatnonzero(np.isnan(values))[:1]:
        raise InputError(
            f"{path}, line {lines[row]}: the position {cells[int(row)][:40]!r} is not a whole number. "
            "Correct it, or write 0 if it is unknown."
        )
    return values.astype(np.int64)


def _read_regular_bim(path: Path) -> pl.DataFrame | None:
    """A .bim as programs write it, at polars' speed. None for any other."""
    with path.open("rb") as file:
        first_line = file.readline(4096)
    separator = "\t" if b"\t" in first_line else " "
    if re.match(rb"(\S+\s){3}\d+\.\d{3}\s", first_line):
        return None  # the position's point may mark thousands
    schema = {**VARIANT_SCHEMA, "BP": pl.Float64()}
    try:
        frame = pl.read_csv(
            path, has_header=False, separator=separator, quote_char=None, schema=schema, glob=False
        )
    except pl.exceptions.PolarsError, OSError:
        return None
    while len(frame) and not any(frame.row(-1)):
        frame = frame.head(-1)
    if not len(frame) or any(frame.null_count().row(0)):
        return None
    position = pl.col("BP")
    odd = frame.select(
        ((position != position.floor()) | (position.abs() > LARGEST_WHOLE)).any(),
        pl.col("CHR", "A1", "A2").unique().cast(pl.String).str.contains(r'[\s"\x00]').any(),
        pl.col("SNP").head(1000).str.contains(r'[\s"]').any(),
    )
    return None if any(odd.row(0)) else frame.with_columns(position.cast(pl.Int64))


def _record_rows(file: TextFile, header_words: set[str]) -> Iterable[Row]:
    """The rows under any comments and header."""
    first = 1
    for line, cells in file.head:
        if len(cells) > 1 and cells[1].lower() in header_words:
            first = line + 1
    return (row for row in file.rows(first) if not is_comment(row.cells))


def _usual_width(file: TextFile, layout: str) -> int:
    if not file.head:
        raise InputError(f"{file.path} is empty. Copy or make the fileset again.")
    width = Counter(len(row.cells) for row in reversed(file.head)).most_common(1)[0][0]
    width = max(filled_width(row.cells[:width]) for row in file.head)
    if width < 5:
        raise file.error(file.head[-1].line, f"too few columns. They should be: {layout}.")
    return width


def _read_any_bim(path: Path) -> pl.DataFrame:
    file = TextFile(path)
    width = min(_usual_width(file, "chromosome, SNP, cM, position, A1, A2"), 6)
    line, last = file.head[-1]
    if width == 5 and re.fullmatch(r"\d\d+", "".join(last[3:4])):
        raise file.error(
            line, "this has a position in its fourth column, and lacks an allele. Make it again."
        )
    names = [name for name in VARIANT_SCHEMA if width == 6 or name != "CM"]
    parts = [pl.DataFrame(schema=VARIANT_SCHEMA)]
    records = _record_rows(file, {"snp", "id", "rsid", "marker", "snp.name"})
    for rows, cells in blocks(file.fitted(row, width) for row in records):
        lines = [row.line for row in rows]
        for cell in (cells == "").arg_true()[:1]:
            raise file.error(lines[cell // width], f"{names[cell % width]} is empty. Fill it in.")
        columns = {name: cells.gather_every(width, index) for index, name in enumerate(names)}
        columns["BP"] = pl.Series(parse_positions(columns["BP"], lines, path))
        distances = file.numbers(columns["CM"], [2]).values if "CM" in columns else np.zeros(len(rows))
        columns["CM"] = pl.Series(np.nan_to_num(distances))
        parts.append(pl.DataFrame(columns).select(VARIANT_SCHEMA.names()).cast(VARIANT_SCHEMA))
    return pl.concat(parts, rechunk=True)


def read_bim(path: Path) -> pl.DataFrame:
    require_bgzip_end(path)
    regular = _read_regular_bim(path)
    return _read_any_bim(path) if regular is None else regular


def read_fam(path: Path) -> pl.DataFrame:
    file = TextFile(path)
    width = _usual_width(file, "FID, IID, father, mother, sex, trait")
    rows = [file.fitted(row, width) for row in _record_rows(file, {"iid"})]
    if not rows:
        raise InputError(f"{path} lists no samples. Copy or make the fileset again.")
    first_lines: dict[tuple[str, str], int] = {}
    for line, (family, sample, *_) in rows:
        if not sample:
            raise file.error(line, "the sample has no ID. Fill it in.")
        if (first := first_lines.setdefault((family, sample), line)) != line:
            raise file.error(line, f"sample {family} {sample} is also on line {first}. Rename one of them.")
    names = [*PEDIGREE_COLUMNS, *(f"PHENO{number}" for number in range(1, width - 4))]
    schema = dict.fromkeys(names, pl.String)
    return with_fam_columns(pl.DataFrame([row.cells for row in rows], schema, orient="row"))


def _check_magic(bed: Path) -> None:
    with bed.open("rb") as file:
        start = file.read(3)
    if start == b"\x6c\x1b\x00":
        raise InputError(f"{bed} is in the old sample-major order. Rewrite it with: plink --make-bed")
    if start != _MAGIC:
        raise InputError(
            f"{bed} is not a PLINK .bed file: it starts with {start.hex(' ') or 'nothing'} where "
            f"{_MAGIC.hex(' ')} was expected. Make it again with: plink --make-bed"
        )


def read_plink(bed: Path, bim: Path, fam: Path) -> Genotypes:
    for path in (bed, bim, fam):
        require_file(path)
    _check_magic(bed)
    samples, variants = read_fam(fam), read_bim(bim)
    shape = len(variants), -(-len(samples) // 4)
    expected, found = len(_MAGIC) + shape[0] * shape[1], bed.stat().st_size
    if expected != found or not len(variants):
        raise InputError(
            f"{bed} has {found:,} bytes, but the {count_of(len(variants), 'SNP')} of {bim.name} and the "
            f"{count_of(len(samples), 'sample')} of {fam.name} need {expected:,}.\n"
            "It is truncated, or the three files do not belong together. Copy or make them again."
        )
    packed = np.memmap(bed, np.uint8, "r", len(_MAGIC), shape).view(np.ndarray)
    # A row has room for up to three more samples, so the size alone misses a few lost lines.
    if len(samples) % 4 and np.ptp(packed[:2000, -1] >> 2 * (len(samples) % 4)):
        raise InputError(
            f"{bed} holds genotypes for more than the {count_of(len(samples), 'sample')} of {fam.name}. "
            "Restore the lost lines; to drop samples, use --remove."
        )
    snps = in_map_unit(variants)
    return Genotypes(store_of(Coded(packed, 2, len(samples))), snps.sites, samples, fam, snps.unit)


def _write_text(frame: pl.DataFrame, path: Path) -> None:
    frame.write_csv(path, separator="\t", include_header=False, quote_style="never", null_value="NA")


def _without_spaces(frame: pl.DataFrame, names: Mapping[str, Sequence[str]]) -> pl.DataFrame:
    """PLINK splits lines at any white space. `names` says which columns name what, and must stay distinct."""
    spaced = [
        column.name
        for column in frame.select(pl.col(pl.String, pl.Categorical))
        if (column if column.dtype == pl.String else column.unique().cast(pl.String))
        .str.contains(r"\s")
        .any()
    ]
    if not spaced:
        return frame
    joined = frame.with_columns(pl.col(spaced).cast(pl.String).str.strip_chars().str.replace_all(r"\s+", "_"))
    for noun, columns in names.items():
        both = pl.DataFrame(
            {"old": frame.select(columns).to_struct(), "new": joined.select(columns).to_struct()}
        )
        both = both.unique("old", maintain_order=True)
        for new in both.filter(pl.col("new").is_duplicated())["new"][:1]:
            old = [" ".join(name.values()) for name, own in both.iter_rows() if own == new]
            raise InputError(
                f"PLINK's files cannot hold spaces, and with _ for them the {noun} {old[0]!r} and {old[1]!r} "
                "would share a name. Rename one of them."
            )
    log.warning("PLINK's files cannot hold spaces: wrote _ for them in %s.", ", ".join(spaced))
    return joined


def as_bim(variants: pl.DataFrame) -> pl.DataFrame:
    mapped = "CM" in variants.columns and (variants["CM"] != 0).any()
    bim = variants if mapped else variants.with_columns(CM=pl.lit(0, pl.Int8))
    bim = _without_spaces(bim.select(VARIANT_SCHEMA.names()), {"SNPs": ["SNP"], "chromosomes": ["CHR"]})
    return bim.with_columns(pl.col("SNP").replace("", "."))


def as_fam(samples: pl.DataFrame) -> pl.DataFrame:
    fam = _without_spaces(with_fam_columns(samples).cast(pl.String), {"samples": ["FID", "IID"]})
    return fam.select(pl.all().replace("", "0"))


def write_plink(
    path_for: Callable[[str], Path], blocks: Iterable[Coded], variants: pl.DataFrame, samples: pl.DataFrame
) -> None:
    """Write diploid calls, a block at a time. `path_for("bed")` and so on say where."""
    bim, fam = as_bim(variants), as_fam(samples)
    with path_for("bed").open("wb") as bed:
        bed.write(_MAGIC)
        for block in blocks:
            bed.write(np.ascontiguousarray(block.rows).data)
        # Here the wait overlaps other threads' work; when the run is published, it would not.
        bed.flush()
        os.fsync(bed.fileno())
    _write_text(bim, path_for("bim"))
    _write_text(fam, path_for("fam"))
