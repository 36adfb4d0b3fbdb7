"""Tables with a SNP in each row, under the column names of whichever program wrote them."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from gwastool.errors import InputError
from gwastool.io.chromosomes import canonical
from gwastool.io.compression import require_bgzip_end
from gwastool.io.numbers import LARGEST_WHOLE, parse_numbers
from gwastool.io.positions import Unit, held
from gwastool.io.text import Table, is_total, read_table, require_file
from gwastool.wording import some_of

# The spellings of GEMMA, PLINK, regenie, GAPIT, rMVP, TASSEL and mrMLM. The first that a table has is used.
_TEXT = {
    "TRAIT": ("TRAIT", "TRAITS", "TRAIT NAME", "PHENOTYPE", "PHENO"),
    "CHR": ("CHR", "CHROM", "CHROMOSOME"),
    "SNP": ("SNP", "RS", "RSID", "RS#", "MARKER", "ID"),
    "A1": ("A1", "ALLELE1", "EFFECT_ALLELE"),
    "A2": ("A2", "ALLELE0", "ALLELE2", "OMITTED", "OTHER_ALLELE"),
    "SCALE": ("SCALE",),
    "TEST": ("TEST",),
    "MODE": ("MODE",),
}
_NUMBERS = {
    "BP": ("BP", "POS", "PS", "POSITION", "GENPOS", "BASE_PAIR_LOCATION", "MARKER POSITION (BP)"),
    "BETA": ("BETA", "EFFECT", "QTN EFFECT"),
    "P": ("P", "P_WALD", "P_LRT", "P_SCORE", "PVALUE", "P_VALUE", "P.VALUE", "P-VALUE", "P VALUE", "PVAL"),
    "LOG10P": ("LOG10P", "LOG10_P", "NEG_LOG10_P", "NEG_LOG_10_P_VALUE", "-LOG10P", "-LOG10(P)"),
    "H2": ("H2",),
    "DOMINANCE": ("DOMINANCE",),
}
_SPELLINGS = _TEXT | _NUMBERS
# rMVP names its column of P values after the trait and the model.
_RMVP_P = re.compile(r"(.+)\.(GLM|MLM|FARMCPU)")


def _known_columns(path: Path, header: Sequence[str]) -> dict[str, str]:
    """Our name for each column that we use, and the table's."""
    theirs = {name.lstrip("#").strip().upper(): name for name in header}
    found = {ours: [theirs[name] for name in names if name in theirs] for ours, names in _SPELLINGS.items()}
    if not found["P"] and not found["LOG10P"]:
        found["P"] = [theirs[name] for name in theirs if _RMVP_P.fullmatch(name)]
        if len(found["P"]) > 1:
            raise InputError(
                f"{path} has several columns of P values: {some_of(found['P'])}. Give each its own table."
            )
    return {ours: names[0] for ours, names in found.items() if names}


def _trait_in_header(columns: dict[str, str]) -> dict[str, pl.Expr]:
    named = _RMVP_P.fullmatch(columns.get("P", "").strip().upper())
    return {"HEADER_TRAIT": pl.lit(named[1])} if named else {}


def _read_regular(path: Path, required: Sequence[str]) -> pl.DataFrame | None:
    """A table as programs write it, at polars' speed: scans are long. None for any other."""
    if not path.is_file():
        return None
    require_bgzip_end(path)
    try:
        table = pl.scan_csv(
            path, separator="," if path.suffix == ".csv" else "\t", infer_schema=False, glob=False
        )
        columns = _known_columns(path, table.collect_schema().names())
        if not set(required) <= set(columns):
            return None
        cells = {ours: pl.col(theirs).str.strip_chars() for ours, theirs in columns.items()}
        for name in cells.keys() & _NUMBERS.keys():
            cells[name] = cells[name].replace("NA", None).cast(pl.Int64 if name == "BP" else pl.Float64)
        frame = table.select(**cells, **_trait_in_header(columns)).collect()
    except pl.exceptions.PolarsError, OSError:
        return None
    if frame.is_empty():
        return None
    odd = frame.select(
        pl.exclude(_NUMBERS).is_null().any(),
        pl.col("BP").is_null().any(),
        pl.col(pl.Float64).is_infinite().any(),
    )
    return None if any(odd.row(0)) else frame


def _read_any(path: Path, required: Sequence[str]) -> Table:
    table = read_table(path, numeric=[name for names in _NUMBERS.values() for name in names])
    columns = _known_columns(path, table.frame.columns)
    for name in required:
        if name not in columns:
            raise InputError(
                f"{path} has no column {' or '.join(_SPELLINGS[name][:3])}. Its header was read as: "
                f"{some_of(table.frame.columns, 8)}. Rename or add the column."
            )
    frame = table.frame.select(**columns, **_trait_in_header(columns))
    if "HEADER_TRAIT" in frame:
        numbers = parse_numbers(frame["P"])
        for row in np.flatnonzero(numbers.unreadable)[:1]:
            raise table.error(row, f"in column {columns['P']}, {numbers.complaint(frame['P'][int(row)])}")
        frame = frame.with_columns(P=pl.Series(numbers.values, nan_to_null=True))
    return Table(path, frame, table.lines)


def _without_total(frame: pl.DataFrame) -> pl.DataFrame:
    """A spreadsheet's last row of sums. Its label alone would not do, as a trait may be named Total."""
    if len(frame) < 3 or frame["BP"][-1] != frame["BP"][:-1].cast(pl.Float64).sum():
        return frame
    return frame[:-1] if any(is_total(str(cell)) for cell in frame.row(-1)) else frame


def read_snp_table(path: Path, required: Sequence[str], unit: Unit, unplaced: bool = False) -> Table:
    """The columns that we know, under our names. With `unplaced`, a row may lack both CHR and BP.

    HEADER_TRAIT is the trait, in upper case, if the header names one.
    """
    require_file(path)
    regular = _read_regular(path, required)
    table = (
        _read_any(path, required) if regular is None else Table(path, regular, [*range(2, len(regular) + 2)])
    )
    frame, position = _without_total(table.frame), pl.col("BP")
    if unit != "bp":
        frame = frame.with_columns(BP=pl.when(pl.col("CHR") == "0").then(0).otherwise(held(position, unit)))
    no_chromosome = pl.col("CHR").is_in(["", "NA"])
    faults = {
        "the chromosome or the position is missing. Fill it in, or remove the row.": (
            no_chromosome != position.is_null() if unplaced else no_chromosome | position.is_null()
        ),
        "the position is not a whole number. Give it in base pairs, or add genotypes with a map in cM.": (
            (position != position.floor()) | (position.abs() > LARGEST_WHOLE)
        ),
    }
    if "LOG10P" in frame and "P" not in frame:
        frame = frame.with_columns(P=10 ** -pl.col("LOG10P").abs())
    if "P" in frame:
        outside = ~pl.col("P").fill_nan(None).is_between(0, 1)
        faults["P is not between 0 and 1. Name a column of -log10 P values LOG10P."] = outside
    if "TRAIT" in frame:
        faults["the trait is missing. Fill it in."] = pl.col("TRAIT") == ""
    for problem, faulty in faults.items():
        for row in frame.select(faulty).to_series().arg_true()[:1]:
            raise table.error(row, problem)
    # PLINK also gives each covariate a row.
    if "TEST" in frame and "ADD" in frame["TEST"] and not unplaced:
        frame = frame.filter(TEST="ADD")
    return Table(path, frame, table.lines)


def standardised(frame: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
    """Just these columns, null where absent, with one spelling for each chromosome and allele."""

    def column(name: str) -> pl.Expr:
        kind = pl.String if name in _TEXT else pl.Int64 if name == "BP" else pl.Float64
        values = (pl.col(name) if name in frame else pl.lit(None)).cast(kind)
        if name == "CHR":
            values = values.replace({text: canonical(text) for text in frame["CHR"].cast(pl.String).unique()})
        elif name in ("A1", "A2"):
            values = values.replace(["", "NA"], None).str.to_uppercase()
        elif kind == pl.Float64:
            values = values.fill_nan(None)
        return values.alias(name)

    return frame.select(map(column, columns))
