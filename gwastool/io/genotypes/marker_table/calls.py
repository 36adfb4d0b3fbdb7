"""Turns a table's cells into genotypes, whether they are numbers or letters."""

import logging
import re
from collections.abc import Callable, Container, Iterator

import numpy as np
import polars as pl

from gwastool.core import parallel
from gwastool.core.arrays import Ints
from gwastool.core.genotypes.dosage_code import NO_CALL, Coded, encode
from gwastool.core.parsing.cells import NUMBERS, number_of
from gwastool.io.genotypes import letters
from gwastool.io.genotypes.letters import Call
from gwastool.io.genotypes.marker_table.coding import Stated, find_coding
from gwastool.io.genotypes.marker_table.grid import Grid
from gwastool.io.genotypes.spool import Part
from gwastool.settings.inputs import GenotypeSource
from gwastool.wording import count_of, some_of

log = logging.getLogger("gwastool")

Blocks = Callable[[Ints], Iterator[Ints]]  # the (SNPs, samples) cells, given a meaning for each key
_MISSING_NUMBERS = ("-9", "-99", "-999", "-9999", "99", "999", "-9.0", "-999.0")
_ALLELE_PAIRS = {"11": 2, "12": 1, "21": 1, "22": 0}  # copies of allele 1, as linkage programs write them


def _numbered(blocks: Iterator[Ints]) -> Iterator[tuple[int, Ints]]:
    start = 0
    for block in blocks:
        yield start, block
        start += len(block)


def _refuse_words(grid: Grid, known: Container[str] = ()) -> None:
    for word, at in grid.words.items():
        missing = letters.call_of(word) == () and not letters.has_stray_mark(word, 2)
        if not missing and word not in ("-", "--", *_MISSING_NUMBERS) and word not in known:
            raise grid.error(
                NUMBERS + at, f"{word[:20]!r} is not a genotype. Correct it, or write NA if it is missing."
            )


def _meanings_of_pairs(grid: Grid, keys: Ints) -> Ints:
    _refuse_words(grid, _ALLELE_PAIRS)
    cells = {key: f"{number_of(key):g}" for key in keys} | {
        NUMBERS + at: word for word, at in grid.words.items()
    }
    meanings = np.full(len(grid.uses), NO_CALL, np.uint16)
    meanings[list(cells)] = encode(np.array([_ALLELE_PAIRS.get(cell, np.nan) for cell in cells.values()]), 2)
    log.info("%s: 11, 12 and 22 are pairs of the alleles 1 and 2", grid.file.path)
    return meanings


def _meanings_of_counts(grid: Grid, keys: Ints, source: GenotypeSource, stated: Stated) -> tuple[Ints, int]:
    """With the ploidy."""
    _refuse_words(grid)
    values, path = number_of(keys), grid.file.path
    coding = find_coding(path, values, grid.uses[keys], source, stated)
    outside = ~coding.fits(values)
    for at in np.flatnonzero(outside & (values % 1 != 0))[:1]:
        raise grid.error(
            keys[at], f"{values[at]:g} is not between {coding.low:g} and {coding.high:g}. Correct it."
        )
    log.info("%s: %g stands for no copy of A1, and %g for %d", path, coding.low, coding.high, coding.ploidy)
    if outside.any():
        codes, cells = some_of(f"{value:g}" for value in values[outside]), int(grid.uses[keys[outside]].sum())
        log.warning("%s: took %s for a missing call, in %s", path, codes, count_of(cells, "cell"))
    meanings = np.full(len(grid.uses), NO_CALL, np.uint16)
    meanings[keys] = encode(coding.shares(values), 1)
    return meanings, coding.ploidy


def _of_numbers(
    grid: Grid, blocks: Blocks, sites: pl.DataFrame, source: GenotypeSource, stated: Stated
) -> Iterator[Part]:
    keys = np.flatnonzero(grid.uses[:NUMBERS])
    if "22" in grid.words and set(number_of(keys).tolist()) <= {0, 11, 12}:
        meanings, ploidy = _meanings_of_pairs(grid, keys), 2
    else:
        meanings, ploidy = _meanings_of_counts(grid, keys, source, stated)
    usual = (
        pl.col(name).replace("", None).fill_null(code) if name in sites else pl.lit(code).alias(name)
        for name, code in (("A1", "1"), ("A2", "2"))
    )
    named = sites.with_columns(usual)
    return parallel.streamed(
        lambda item: Part(Coded.of(item[1]), named.slice(item[0], len(item[1])), ploidy),
        _numbered(blocks(meanings)),
    )


def parts_of_calls(
    blocks: Iterator[Ints], calls: list[Call], sites: pl.DataFrame, ploidy: int
) -> Iterator[Part]:
    """From blocks of places among `calls`. The `sites` may list A1 and A2."""
    if {allele for call in calls for allele in call} - {letters.GAP, letters.HETEROZYGOTE} == {"A", "B"}:
        sites = sites.with_columns(A1=pl.lit("B"), A2=pl.lit("A"))

    def part(item: tuple[int, Ints]) -> Part:
        own = sites.slice(item[0], len(item[1]))
        pairs = (
            own.select(pl.col("A1", "A2").str.to_uppercase()).rows()
            if {"A1", "A2"} <= set(own.columns)
            else []
        )
        listed = {at: pair for at, pair in enumerate(pairs) if all(pair) and pair[0] != pair[1]}
        found = letters.split_alleles(np.ascontiguousarray(item[1]), calls, listed)
        return Part(
            Coded.of(found.codes),
            own[found.sources].with_columns(A1=pl.Series(found.a1), A2=pl.Series(found.a2)),
            ploidy,
        )

    return parallel.streamed(part, _numbered(blocks))


def _in_plain_letters(grid: Grid) -> list[str]:
    """The words, where the table as a whole gives them another meaning."""
    words, capitals = list(grid.words), set(map(str.upper, grid.words))
    if any(
        re.fullmatch(r"([A-MO-Z])/?([a-z])", word) and len(set(word.upper()) - {"/"}) == 1 for word in words
    ):
        # AA, Aa and aa
        return [
            re.sub("[a-z]", "B", re.sub("[A-Z]", "A", word)) if letters.call_of(word) != () else word
            for word in words
        ]
    if {"A", "B", "H"} <= capitals and capitals & {"C", "D"}:
        log.warning("%s: took C and D, which only rule out one homozygote, for missing calls", grid.file.path)
        return ["NA" if word.upper() in ("C", "D") else word for word in words]
    return words


def _of_letters(grid: Grid, blocks: Blocks, sites: pl.DataFrame, source: GenotypeSource) -> Iterator[Part]:
    words = list(grid.words)
    read = [() if word in _MISSING_NUMBERS else letters.call_of(word) for word in _in_plain_letters(grid)]
    calls = [call or () for call in read]
    ploidy, odd = letters.usual_ploidy(calls, grid.uses[NUMBERS : NUMBERS + len(words)], source.ploidy)
    remedy = (
        f"is not a call of {ploidy} alleles, as the others are. Correct it, or write NA if it is missing."
    )
    faulty = [at for at, call in enumerate(read) if call is None or letters.has_stray_mark(words[at], ploidy)]
    for at in [*faulty, *odd][:1]:
        mixed = " If the samples differ in ploidy, give the highest with --ploidy." * (at in odd)
        raise grid.error(NUMBERS + at, f"{words[at][:20]!r} {remedy}{mixed}")
    for key in np.flatnonzero(grid.uses[:NUMBERS]).tolist():
        if number := number_of(np.array(key)):  # 0 is PLINK's missing call
            raise grid.error(key, f"{number:g} {remedy}")
    distinct = list(dict.fromkeys([(), *(tuple(sorted(call)) for call in calls)]))
    meanings = np.zeros(len(grid.uses), np.uint16)
    meanings[NUMBERS : NUMBERS + len(words)] = [distinct.index(tuple(sorted(call))) for call in calls]
    if source.geno_coding:
        log.warning("--geno-coding has no effect on %s, which holds letters.", grid.file.path)
    return parts_of_calls(blocks(meanings), distinct, sites, ploidy)


def parts_of(
    grid: Grid, blocks: Blocks, sites: pl.DataFrame, source: GenotypeSource, stated: Stated
) -> Iterator[Part]:
    spelled = sum(
        int(grid.uses[NUMBERS + at])
        for word, at in grid.words.items()
        if set(letters.call_of(word) or ()) - {letters.GAP}
    )
    numbers = grid.uses[:NUMBERS]
    nonzero = numbers[number_of(np.arange(NUMBERS)) != 0].sum()  # among letters, 0 is a missing call
    if spelled >= nonzero and (spelled or not numbers.any()):
        return _of_letters(grid, blocks, sites, source)
    return _of_numbers(grid, blocks, sites, source, stated)
