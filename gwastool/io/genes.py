"""Gene annotation from GFF3, GTF or BED, and the genes near a locus."""

import bisect
import functools
import itertools
import logging
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import polars as pl

from gwastool.errors import InputError
from gwastool.io.chromosomes import as_spelled_in, canonical, natural_key
from gwastool.io.text import TextFile, split
from gwastool.wording import count_of, some_of

log = logging.getLogger("gwastool")
_canonical = functools.cache(canonical)

_NAME_KEYS = ("gene_name", "symbol", "Name", "gene", "gene_id", "locus_tag", "ID")
_PARENT_KEYS = ("gene_name", "gene", "gene_id", "geneID", "Parent", "Name", "ID")
_ID_KEYS = ("gene_id", "locus_tag", "ID")
_DESCRIPTION_KEYS = ("description", "Note", "note", "product", "full_name", "computational_description")
_GENE_PARTS = ("mrna", "transcript", "exon", "cds")
_ATTRIBUTE = re.compile(r'(\w[\w-]*)(?:=([^;\t]*)|\s+"+([^"]*)"+|\s+([^;\s]+))')
_NUMBER = re.compile(r"[-+]?\d[\d.,' \xa0\u202f]*([eE]\+?\d+)?")
_SERIAL_NUMBER = re.compile(r"\d{5}|\d[Gg]\d{4}|:\d+-\d+$")
_WORDS = re.compile(r"[A-Za-z]{2}.* \S")
_COMMENTS = ("#", '"#', "track ", "browser ")
_LONGEST_INTRON = 1_500_000
_STRANDS = ("+", "-", ".", "?")


class Gene(NamedTuple):
    """Positions are 1-based and inclusive. The distance is from the lead SNP, and 0 if the gene holds it."""

    name: str
    start: int
    end: int
    strand: str
    distance: int
    identifier: str | None
    description: str | None


def has_symbol(name: str) -> bool:
    """FLC says more than AT5G10140."""
    return not _SERIAL_NUMBER.search(name)


class _Chromosome:
    def __init__(self, genes: Sequence[Gene]) -> None:
        """`genes` are sorted by start."""
        self.genes = genes
        self.starts = [gene.start for gene in genes]
        # The furthest end so far only rises, so it can be bisected although genes nest.
        self.reach = list(itertools.accumulate((gene.end for gene in genes), max))


class Genes:
    def __init__(self, chromosomes: Mapping[str, _Chromosome]) -> None:
        self._chromosomes = chromosomes

    def near(self, chromosome: str, lead_bp: int, start: int, end: int, window: int) -> list[Gene]:
        """The genes that overlap [start - window, end + window], nearest to the lead first."""
        if (own := self._chromosomes.get(_canonical(chromosome))) is None:
            return []
        low, high = start - window, end + window
        within = own.genes[bisect.bisect_left(own.reach, low) : bisect.bisect_right(own.starts, high)]
        found = [
            gene._replace(distance=max(gene.start - lead_bp, lead_bp - gene.end, 0))
            for gene in within
            if gene.end >= low
        ]
        return sorted(found, key=lambda gene: (gene.distance, not has_symbol(gene.name)))

    def on(self, chromosome: str) -> Sequence[Gene]:
        own = self._chromosomes.get(_canonical(chromosome))
        return own.genes if own else []


class _Feature(NamedTuple):
    line: int
    chromosome: str
    start: str
    end: str
    strand: str
    name: str
    identifier: str
    description: str


class _Layout(NamedTuple):
    bed: bool
    separator: str | None
    first_line: int


def _data_lines(file: TextFile, first_line: int = 1) -> Iterator[tuple[int, str]]:
    for number, line in file.lines():
        if line.startswith(("##FASTA", ">")):
            return
        if number >= first_line and not line.startswith(_COMMENTS):
            yield number, line


def _layout(file: TextFile) -> _Layout | None:
    """The first line that is a feature decides; titles and headers come before it."""
    for number, line in itertools.islice(_data_lines(file), 20):
        # The attributes of GFF and GTF are full of semicolons, so tabs are tried first.
        for separator in ("\t", file.separator, None):
            cells = split(line, separator)
            numeric = [bool(_NUMBER.fullmatch(cell)) for cell in cells]
            if len(cells) >= 8 and not numeric[2] and any(numeric[3:5]) and cells[6] in _STRANDS:
                return _Layout(False, separator, number)
            if len(cells) >= 3 and any(numeric[1:3]) and (separator == "\t" or all(numeric[1:3])):
                return _Layout(True, separator, number)
    return None


def is_annotation(file: TextFile) -> bool:
    return _layout(file) is not None


def _bed_features(file: TextFile, layout: _Layout) -> Iterator[_Feature]:
    for number, line in _data_lines(file, layout.first_line):
        cells = split(line, layout.separator)
        if len(cells) < 3:
            raise file.error(
                number, "a BED line needs a chromosome, a start and an end. Complete or remove it."
            )
        chromosome, start, end, name, score, strand = [*cells, "", "", ""][:6]
        words = next(filter(_WORDS.search, cells[4:]), "")
        yield _Feature(number, chromosome, start, end, strand or score, unquote(name), "", words)


def _attributes(text: str) -> dict[str, str]:
    return {key: unquote(gff) or quoted or bare for key, gff, quoted, bare in _ATTRIBUTE.findall(text)}


def _usual_name(region: Mapping[str, str], wanted: Collection[str], taken: Collection[str]) -> str | None:
    """RefSeq names a chromosome by its accession, and its region line has the names that people use."""
    names = [region[key] for key in ("chromosome", "linkage-group", "Name") if region.get(key)]
    names += [bare for name in names if (bare := re.sub("^LG_?", "", name)) not in taken]
    return next((name for name in names if _canonical(name) in wanted), names[0] if names else None)


def _gff_features(
    file: TextFile, layout: _Layout, wanted: Collection[str], from_parts: bool
) -> Iterator[_Feature]:
    """The gene lines or, with `from_parts`, the transcripts and exons under their gene's name."""
    separator = layout.separator
    kinds, keys = (_GENE_PARTS, _PARENT_KEYS) if from_parts else (("gene",), _NAME_KEYS)
    chromosome_of: dict[str, str] = {}
    for number, line in _data_lines(file, layout.first_line):
        # Nearly every line is an exon or the like, so lines are split as cheaply as they can be.
        cells = split(line, separator) if separator in (",", ";") else line.split(separator, 8)
        if len(cells) < 9:
            problem = (
                f"{count_of(len(cells), 'column')} where GFF3 and GTF have 9. Complete or remove the line."
            )
            raise file.error(number, problem)
        kind = cells[2].strip(' "').lower()
        if kind != "region" and not kind.endswith(kinds):
            continue
        sequence, _, _, start, end, _, strand = (cell.strip(' "') for cell in cells[:7])
        attributes = _attributes((separator or " ").join(filter(None, cells[8:])))
        if kind != "region":
            name, identifier, description = (
                re.sub(r"^gene[:-]", "", next((attributes[key] for key in own if attributes.get(key)), ""))
                for own in (keys, _ID_KEYS[: 2 if from_parts else None], _DESCRIPTION_KEYS)
            )
            chromosome = chromosome_of.get(sequence, unquote(sequence))
            yield _Feature(number, chromosome, start, end, strand, name, identifier, description)
        elif attributes.get("genome", "genomic") != "genomic" and _canonical(sequence) not in wanted:
            # A scaffold, which is "genomic", names its chromosome too, but has positions of its own.
            chromosome_of[sequence] = _usual_name(attributes, wanted, chromosome_of.values()) or sequence


def _positions(file: TextFile, features: pl.DataFrame, column: str) -> pl.Series:
    cells = features[column]
    positions = cells.cast(pl.Int64, strict=False)
    if positions.has_nulls():  # such as 1e+05, which R writes
        values = file.numbers(cells).values
        positions = pl.Series(np.where(values == np.round(values), values, np.nan)).cast(
            pl.Int64, strict=False
        )
    for row in (positions.fill_null(-1) < 0).arg_true().head(1):
        raise file.error(
            features["line"][row], f"the {column} {cells[row]!r} is not a position. Write it in plain digits."
        )
    return positions


def _read_features(file: TextFile, wanted: Collection[str]) -> pl.DataFrame:
    if not (layout := _layout(file)):
        raise InputError(
            f"{file.path} holds no genes as GFF3, GTF or BED. "
            "The simplest form is BED: chromosome, start, end and name, separated by tabs."
        )
    features = list(_bed_features(file, layout) if layout.bed else _gff_features(file, layout, wanted, False))
    if from_parts := not features:
        features = list(_gff_features(file, layout, wanted, True))
    if not features:
        raise InputError(
            f"{file.path} has no gene, transcript, mRNA, exon or CDS line. Give a gene annotation."
        )
    frame = pl.DataFrame(features, orient="row")
    frame = frame.with_columns(start=_positions(file, frame, "start"), end=_positions(file, frame, "end"))
    for row in frame.filter(pl.col("start") > pl.col("end")).head(1).to_dicts():
        raise file.error(row["line"], "the start lies after the end. Put the lower position first.")
    start = pl.col("start") + int(layout.bed)
    return frame.with_columns(
        start=start, end=pl.max_horizontal(start, "end"), gap=_LONGEST_INTRON * from_parts
    )


def _cell(column: str) -> pl.Expr:
    """Text that a reader of our tables takes for one cell, and a spreadsheet for no formula."""
    plain = pl.col(column).str.replace_all(r'[\x00-\x1f"\u0085\u2028\u2029]+', " ")
    plain = plain.str.replace_all("'", "\N{RIGHT SINGLE QUOTATION MARK}")  # R would open a quotation at 5'
    return plain.str.strip_chars_start(" =+@-").str.strip_chars().replace("", None)


def _tidy(features: pl.DataFrame) -> pl.DataFrame:
    """One row a gene. Rows of one name within `gap` of each other are its transcripts or exons."""
    name = pl.col("name").str.strip_chars(' "').str.replace_all(r'[\x00-\x1f,"\u0085\u2028\u2029]+', "_")
    place = pl.format("{}:{}-{}", "chromosome", "start", "end")
    named = features.with_columns(
        name=pl.when(name.is_in(["", "."])).then(place).otherwise(name),
        strand=pl.when(pl.col("strand").is_in(["+", "-"])).then("strand").otherwise(pl.lit(".")),
        identifier=_cell("identifier"),
        description=_cell("description").str.replace(r" ?\[Source:[^\]]*\]$", ""),
    )
    same = ["key", "name", "strand", "copy"]
    apart = pl.col("start") > (pl.col("end").cum_max().shift() + pl.col("gap")).over(same[:3])
    return (
        named.sort("start", "end", "name")
        .with_columns(apart=apart.fill_null(False))
        .with_columns(copy=pl.col("apart").cum_sum().over(same[:3]))
        .group_by(same)
        .agg(
            pl.col("start").min(),
            pl.col("end").max(),
            pl.col("identifier", "description").drop_nulls().first(),
        )
        .with_columns(
            distance=0, identifier=pl.when(pl.col("identifier") != pl.col("name")).then("identifier")
        )
        .sort("start", "end", "name", "strand")
    )


def read_genes(path: Path, chromosomes: Iterable[str]) -> Genes:
    """The genes on the genotypes' `chromosomes`."""
    wanted = {_canonical(name): name for name in dict.fromkeys(chromosomes)}
    features = _read_features(TextFile(path), wanted)
    annotated = features["chromosome"].unique(maintain_order=True).to_list()
    keys = as_spelled_in(annotated, wanted)
    if wanted.keys().isdisjoint(keys.values()):
        raise InputError(
            f"{path} shares no chromosome with the genotypes: it has {some_of(annotated)}; they have "
            f"{some_of(wanted.values())}.\nUse this assembly's annotation, or rename its chromosomes."
        )
    features = features.with_columns(key=pl.col("chromosome").replace_strict(keys))
    genes = _tidy(features.filter(pl.col("key").is_in(list(wanted))))
    by_chromosome = {
        str(key): _Chromosome(list(map(Gene._make, rows.select(Gene._fields).rows())))
        for (key,), rows in genes.partition_by("key", as_dict=True).items()
    }
    log.debug("Read %s from %s", count_of(len(genes), "gene"), path)
    if bare := sorted((name for key, name in wanted.items() if key not in by_chromosome), key=natural_key):
        log.info("%s has no gene on %s: %s", path, count_of(len(bare), "chromosome"), some_of(bare))
    return Genes(by_chromosome)
