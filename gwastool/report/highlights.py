"""The user's candidate genes, and the gene that best labels each call."""

import logging
import re
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from gwastool import schema
from gwastool.errors import InputError
from gwastool.io.genes import Genes, has_symbol, is_annotation, read_genes
from gwastool.io.text import open_text
from gwastool.report.call_tables import MARKED_NAME
from gwastool.report.finished import FinishedRun
from gwastool.report.page import Text
from gwastool.wording import count_of, some_of

log = logging.getLogger("gwastool")
_PLACES = {"CHR": pl.String, "GENE": pl.String, "ID": pl.String, "START": pl.Int64, "END": pl.Int64}


@dataclass(frozen=True)
class Highlights:
    genes: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=_PLACES))
    notes: list[Text] = field(default_factory=list)


def _frame(genes: Genes, chromosomes: list[str]) -> pl.DataFrame:
    rows = [
        (name, gene.name, gene.identifier, gene.start, gene.end)
        for name in chromosomes
        for gene in genes.on(name)
    ]
    return pl.DataFrame(rows, _PLACES, orient="row")


def _known_genes(run: FinishedRun, chromosomes: list[str]) -> tuple[pl.DataFrame, str]:
    """With where they come from. The annotation may not have travelled with the results."""
    if not (annotation := run.request.association.genes):
        raise InputError(
            f"--highlight names genes, but {run.prefix} was run without --genes. "
            "Give their positions too, as BED: chromosome, start, end and name."
        )
    if Path(annotation).is_file():
        return _frame(read_genes(Path(annotation), chromosomes), chromosomes), Path(annotation).name
    near = run.table(schema.GENES)
    near = (
        near.with_columns(ID=near.get_column("ID", default=None))
        .select(list(_PLACES))
        .cast(pl.Schema(_PLACES))
    )
    return near.unique(maintain_order=True), f"the genes near the calls, as {annotation} is not here"


def _key(name: str) -> str:
    """Without a transcript's number."""
    return re.sub(r"(?<=\d{4})\.\d{1,2}$", "", name.strip(" \"'").casefold())


def read_highlights(path: str, run: FinishedRun, chromosomes: list[str]) -> Highlights:
    """From a list with any number of names or IDs a line, or from an annotation of their own."""
    if run.unit != "bp":
        raise InputError("--highlight needs positions in base pairs, and these are in cM. Leave it out.")
    file = open_text(path)
    if is_annotation(file):
        return Highlights(_frame(read_genes(Path(path), chromosomes), chromosomes))
    known, source = _known_genes(run, chromosomes)
    lines = [line for _, line in file.lines() if not line.startswith("#")]
    words = [
        {_key(word) for pattern in ("[\t,;]", r"[\s,;]") for word in re.split(pattern, line)} - {""}
        for line in lines
    ]
    keys = [{_key(name) for name in names if name} for names in known["GENE", "ID"].rows()]
    everything, wanted = set().union(*keys), set[str]()
    for line, own in zip(lines, words, strict=True):
        # Beside a name in the first cell, words of a description are no names.
        first, *rest = re.split("[\t,;]", line)
        wanted |= (
            {_key(first)} if _key(first) in everything and any(" " in cell.strip() for cell in rest) else own
        )
    found = known.filter(pl.Series([not own.isdisjoint(wanted) for own in keys], dtype=pl.Boolean))
    if not len(found):
        raise InputError(
            f"{path} names no gene in {source}. Those have names such as {some_of(known['GENE'])}"
        )
    absent = [line for line, own in zip(lines, words, strict=True) if own and own.isdisjoint(everything)]
    note = (
        f"{count_of(len(absent), 'line')} of {Path(path).name} named no gene in {source}: "
        f"{some_of(absent, 8)}"
    )
    if absent:
        log.warning("%s", note)
    return Highlights(found, [Text(note, kind="note")] * bool(absent))


def ranked(genes: pl.DataFrame, calls: pl.DataFrame, marked: pl.DataFrame) -> pl.DataFrame:
    """Each call's genes, best label first: candidates, those with a symbol in the region, the nearest."""
    ends = {
        side: pl.coalesce([name for name in (f"REGION_{side}", f"CS_{side}", "BP") if name in calls])
        for side in ("START", "END")
    }
    call = ["TRAIT", "CALL"]
    own = genes.join(calls.select(*call, FROM=ends["START"], TO=ends["END"]), on=call, maintain_order="left")
    candidates = pl.col("GENE").str.to_lowercase().is_in(marked["GENE"].str.to_lowercase().implode())
    place = pl.struct("CHR", "START", "END")
    own = own.with_columns(
        MARKED=candidates | place.is_in(marked.select(place).to_series().implode()),
        INSIDE=(pl.col("START") <= pl.col("TO")) & (pl.col("END") >= pl.col("FROM")),
        NAMED=pl.Series(list(map(has_symbol, own["GENE"])), dtype=pl.Boolean),
    )
    return own.sort(*call, ~pl.col("MARKED"), ~(pl.col("NAMED") & pl.col("INSIDE")), maintain_order=True)


def labelled(calls: pl.DataFrame, genes: pl.DataFrame | None) -> pl.DataFrame:
    """With GENE, the first of a call's `ranked` genes, and LABEL, which is that or else the SNP."""
    if genes is None:
        calls = calls.with_columns(GENE=pl.lit(None, pl.String))
    else:
        best = genes.unique(["TRAIT", "CALL"], keep="first").select("TRAIT", "CALL", GENE=MARKED_NAME)
        calls = calls.join(best, on=["TRAIT", "CALL"], how="left", maintain_order="left")
    return calls.with_columns(LABEL=pl.coalesce("GENE", pl.col("SNP").replace(".", None)))
