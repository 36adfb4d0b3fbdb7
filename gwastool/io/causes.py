"""The user's lists of QTNs and epistatic pairs for `simulate`."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from gwastool.core.arrays import Floats, Ints
from gwastool.core.genotypes.dominance import mirrored, shows_dominance
from gwastool.core.genotypes.interface import Panel
from gwastool.errors import InputError
from gwastool.io.numbers import parse_numbers
from gwastool.io.text import Table, read_table
from gwastool.settings.simulation import QTN_MODES
from gwastool.wording import some_of

log = logging.getLogger("gwastool")

QTN_COLUMNS = ("SNP",)
PAIR_COLUMNS = ("SNP1", "SNP2")
_SIZES = ("H2", "VARIANCE", "BETA")


@dataclass(frozen=True)
class Causes:
    """The first of `h2`, `variance` and `beta` that is not NaN sets a term's size, and `beta` its sign."""

    snps: Ints  # of the panel: (terms, 1) for QTNs, (terms, 2) for pairs
    h2: Floats
    variance: Floats
    beta: Floats
    modes: Ints  # places in QTN_MODES


def _locate(table: Table, column: str, variants: pl.DataFrame, panel: Panel) -> Ints:
    names = table.frame[column]
    matches = variants.select("SNP").with_row_index().filter(pl.col("SNP").is_in(names.implode()))
    rows_of = dict(matches.group_by("SNP").agg("index").iter_rows())
    snps = np.empty(len(names), np.int64)
    for entry, name in enumerate(names):
        rows = rows_of.get(name, [])
        if not rows:
            examples = some_of(variants["SNP"].head(3))
            raise table.error(
                entry, f"SNP {name!r} is not in the genotypes, whose names are like {examples}."
            )
        if len(rows) > 1:
            raise table.error(entry, f"{len(rows):,} SNPs are named {name!r}. Give each a name of its own.")
        snps[entry] = min(np.searchsorted(panel.rows, rows[0]), panel.m - 1)
        if panel.rows[snps[entry]] != rows[0]:
            monomorphic = not panel.store.panel(np.array(rows), panel.samples).varies[0]
            cause = (
                f"is monomorphic in the {panel.n:,} samples" if monomorphic else "was removed by the filters"
            )
            raise table.error(entry, f"SNP {name} {cause}, so it can have no effect. Choose another.")
    return snps


def _heritabilities(table: Table) -> pl.Series:
    """Read here, as a share may be written 0.005 or 0.5%."""
    cells = table.frame["H2"]
    numbers = parse_numbers(cells)
    for entry in np.flatnonzero(numbers.unreadable)[:1]:
        raise table.error(entry, f"in column H2, {numbers.complaint(cells[int(entry)])}")
    return pl.Series(numbers.values / np.where(cells.str.ends_with("%").to_numpy(), 100, 1))


def _sizes(table: Table) -> Floats:
    """(3, terms) values of `_SIZES`."""
    frame = table.frame.with_columns(H2=_heritabilities(table)) if "H2" in table.frame else table.frame
    sizes = np.array([frame[name] if name in frame else [np.nan] * len(frame) for name in _SIZES], float)
    h2, variance, beta = sizes
    for wrong, problem in (
        (np.isnan(sizes).all(axis=0), "no size of effect. Give one in a column named H2, VARIANCE or BETA."),
        (
            (h2 < 0) | (h2 >= 1),
            "H2 must be a fraction of the variance, from 0 to below 1. Write 5 percent as 0.05.",
        ),
        (variance < 0, "VARIANCE is negative. Give the sign of the effect in a column BETA."),
        ((variance > 1e100) | (np.abs(beta) > 1e50), "the effect is too large to compute with."),
    ):
        for entry in np.flatnonzero(wrong)[:1]:
            raise table.error(entry, problem)
    return sizes


def _allele_signs(table: Table, qtns: pl.DataFrame) -> Floats:
    """-1 where the list's A1 is the genotypes' A2."""
    signs = np.ones(len(qtns))
    for entry, (allele, (name, *alleles)) in enumerate(
        zip(table.frame["A1"], qtns.select("SNP", "A1", "A2").iter_rows(), strict=True)
    ):
        known = [known.upper() for known in alleles]
        if allele.upper() not in known:
            raise table.error(entry, f"A1 is {allele!r}, but {name} has {' and '.join(alleles)}. Correct it.")
        signs[entry] = (1, -1)[known.index(allele.upper())]
    return signs


def _modes(table: Table, qtns: Panel) -> Ints:
    words = table.frame["MODE"].str.to_lowercase().replace(["", "na"], "additive")
    for entry in (~words.is_in(QTN_MODES)).arg_true()[:1]:
        raise table.error(entry, f"MODE is {words[entry][:20]!r}. Write one of {', '.join(QTN_MODES)}.")
    modes = np.array([QTN_MODES.index(word) for word in words])
    for entry in np.flatnonzero((modes > 0) & ~shows_dominance(qtns.classes()))[:1].tolist():
        raise table.error(
            entry, "too few samples have each of this SNP's genotypes for it to show dominance."
        )
    return modes


def read_causes(path: str | None, columns: Sequence[str], variants: pl.DataFrame, panel: Panel) -> Causes:
    """The terms whose SNPs are named in `columns`, or none without a file."""
    if path is None:
        return Causes(np.empty((0, len(columns)), np.int64), *np.empty((3, 0)), modes=np.empty(0, np.int64))  # type: ignore[misc]
    table = read_table(Path(path), columns, ("VARIANCE", "BETA"))
    if table.frame.is_empty():
        raise InputError(f"{path} has a header and no rows. List the SNPs under it.")
    snps = np.column_stack([_locate(table, column, variants, panel) for column in columns])
    first_entries: dict[frozenset[int], int] = {}
    for entry, term in enumerate(map(frozenset, snps.tolist())):
        if len(term) < len(columns):
            raise table.error(entry, "a SNP is paired with itself. Name two different SNPs.")
        if (first := first_entries.setdefault(term, entry)) != entry:
            raise table.error(entry, f"this repeats line {table.lines[first]}. Remove one of them.")
    h2, variance, beta = _sizes(table)
    used = {*columns, *_SIZES}
    modes: Ints = np.zeros(len(snps), np.int64)
    if columns == QTN_COLUMNS and "MODE" in table.frame:
        modes = _modes(table, panel.take(snps[:, 0]))
        used.add("MODE")
    if columns == QTN_COLUMNS and "A1" in table.frame:
        signs = _allele_signs(table, variants[panel.rows[snps[:, 0]]])
        beta = np.where(modes == QTN_MODES.index("overdominant"), 1, signs) * np.nan_to_num(beta, nan=1)
        modes = np.where(signs < 0, mirrored(modes), modes)
        used.add("A1")
    if unused := [name for name in table.frame.columns if name not in used]:
        log.info("%s: columns not used: %s", path, some_of(unused, 8))
    return Causes(snps, h2, variance, beta, modes)
