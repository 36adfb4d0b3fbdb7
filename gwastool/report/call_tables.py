"""The tables of calls and of their genes, and the words for positions."""

from typing import Any

import polars as pl

from gwastool.io.positions import Unit, in_unit
from gwastool.report.page import Cell, Table, number
from gwastool.report.style import LOG_P

_CALL_COLUMNS = {
    "CALL": "Call",
    "SNP": "SNP",
    "CHR": "Chr",
    "BP": "Position",
    "ALLELES": "A1/A2 (A1 freq.)",
    "PROBABILITY": "Prob.",
    "EFFECT": "Effect of A1",
    "BETA_SHRUNK": "Shrunken",
    "ACTION": "Dominance",
    "VARIES": "Varies",
    "LOG10P": LOG_P,
    "SCAN": f"{LOG_P} alone",
    "SCORE": "Paper's score",
    "PVE": "PVE",
    "PLACE": "Cause lies within",
    "CS_SIZE": "SNPs in set",
    "NEAREST": "Genes",
    "ELSEWHERE": "Twins",
}
_MOST_GENES = 8
MARK = "\N{BLACK STAR}"
MARKED_NAME = pl.when("MARKED").then(MARK + pl.col("GENE")).otherwise("GENE")


def some(names: list[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def unbroken(text: str) -> str:
    return text.replace(" ", "\N{NO-BREAK SPACE}")


def position(held: int, unit: Unit) -> Cell:
    return (held if unit == "bp" else f"{in_unit(held, unit):.1f} cM") if held else None


def span(start: int, end: int, unit: Unit) -> str:
    ends = dict.fromkeys(f"{in_unit(one, unit):,.{int(unit != 'bp')}f}" for one in (start, end))
    return "\N{EN DASH}".join(ends) + " cM" * (unit == "cM")


def gene_names(call: dict[str, Any]) -> list[str]:
    return call["GENES"].split(",") if call["GENES"] else []


def strongest_first(calls: pl.DataFrame) -> pl.DataFrame:
    strength = [column for column in ("LOG10P", "IMPORTANCE") if column in calls.columns]
    return calls.sort(strength, descending=True, nulls_last=True, maintain_order=True)


def both_ends(rows: pl.DataFrame, count: int) -> pl.DataFrame:
    return rows if len(rows) <= 2 * count else pl.concat([rows.head(count), rows.tail(count)])


def _cells(call: dict[str, Any], unit: Unit) -> dict[str, Cell]:
    start, end = (call.get(f"REGION_{side}") or call[f"CS_{side}"] for side in ("START", "END"))
    error = "" if call["SE"] is None else unbroken(f" ± {number(call['SE'])}")
    label = [call["GENE"]] if call.get("GENE") else []
    return call | {
        "BP": position(call["BP"], unit),
        "ALLELES": f"{call['A1']}/{call['A2']} ({call['A1_FREQ']:.2f})",
        "PROBABILITY": call.get("PROBABILITY") and min(call["PROBABILITY"], 0.999),
        "EFFECT": None if call["BETA"] is None else number(call["BETA"]) + error,
        "ACTION": None
        if call.get("MODE", "additive") == "additive"
        else f"{call['DOMINANCE']:+.3g} ({call['MODE']})",
        # Under the default rule the method's own score decides nothing.
        "SCORE": None if call["CS_SIZE"] else call.get("LOD", call.get("IMPORTANCE")),
        "PLACE": None if start is None else span(start, end, unit),
        "NEAREST": some(
            [*label, *(name for name in gene_names(call) if name != "".join(label).removeprefix(MARK))], 2
        )
        or None,
        "ELSEWHERE": some(call["TWINS"].split(","), 1) if call.get("TWINS") else None,
    }


def _without_empty_columns(caption: str, titles: dict[str, str], rows: list[dict[str, Any]]) -> Table:
    columns = [column for column in titles if any(row.get(column) is not None for row in rows)]
    return Table(caption, [titles[column] for column in columns], [[row[c] for c in columns] for row in rows])


def calls_table(calls: pl.DataFrame, caption: str, unit: Unit, with_trait: bool = False) -> Table:
    titles = {"TRAIT": "Trait", **_CALL_COLUMNS} if with_trait else _CALL_COLUMNS
    return _without_empty_columns(
        caption, titles, [_cells(call, unit) for call in calls.iter_rows(named=True)]
    )


def genes_table(genes: pl.DataFrame, file: str) -> Table:
    """Of `highlights.ranked` genes."""
    shown = genes.filter(pl.int_range(pl.len()).over("CALL") < _MOST_GENES).with_columns(
        GENE=MARKED_NAME,
        INSIDE=pl.when("INSIDE").then(pl.lit("yes")).otherwise(pl.lit("no")),
    )
    caption = "Genes near the calls: those with a symbol in the region first, and then the nearest."
    caption += f" {MARK} marks your candidates." * bool(genes["MARKED"].any())
    caption += f" {file} has {len(genes) - len(shown):,} more." * (len(shown) < len(genes))
    titles = {
        "CALL": "Call",
        "GENE": "Gene",
        "ID": "ID",
        "DISTANCE": "From the SNP, bp",
        "INSIDE": "In the region",
        "DESCRIPTION": "Description",
    }
    return _without_empty_columns(caption, titles, shown.to_dicts())
