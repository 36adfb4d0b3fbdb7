"""Brings the genotypes of other lines into the rows and the alleles of those that a model is fitted on."""

import logging
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from gwastool.core.arrays import Ints
from gwastool.core.genotypes.dosage_code import NO_CALL, WHOLE, Coded
from gwastool.errors import InputError
from gwastool.io.chromosomes import as_spelled_in, canonical
from gwastool.io.genotypes.dataset import Genotypes
from gwastool.io.genotypes.spool import Part, snp_blocks, spool
from gwastool.wording import count_of, some_of

log = logging.getLogger("gwastool")

_UNKNOWN = ["0", ".", "N", ""]  # the other allele of a SNP that does not vary
_MIXED_STRANDS = 0.01  # the share of turned SNPs from which an A/T or C/G SNP may be turned too
_LEAST_COMPARED, _LEAST_LINES = 30, 10
_OPPOSED, _UNLIKE = -0.3, 0.3  # correlations of the two files' allele frequencies


def _sites(genotypes: Genotypes, chromosomes: dict[str, str]) -> pl.DataFrame:
    place = pl.format("{}:{}", pl.col("CHR").cast(pl.String).replace_strict(chromosomes), "BP")
    return genotypes.variants.with_row_index("ROW").select(
        "ROW",
        pl.col("A1", "A2").cast(pl.String).str.to_uppercase().replace(_UNKNOWN, None),
        SNP=pl.when(pl.col("SNP") != ".").then("SNP"),
        PLACE=pl.when(pl.col("BP") > 0, pl.lit(genotypes.unit == "bp")).then(place),
    )


def _pairs(own: Genotypes, new: Genotypes) -> pl.DataFrame:
    """By name, and those that are left by position. A site with several alleles gives several pairs."""
    names = [one.variants["CHR"].unique().cast(pl.String).to_list() for one in (own, new)]
    ours = _sites(own, {name: canonical(name) for name in names[0]})
    theirs = _sites(new, as_spelled_in(names[1], names[0]))
    named = ours.join(theirs, on="SNP", suffix="_NEW", coalesce=False)
    ours, theirs = (
        ours.join(named, on="ROW", how="anti"),
        theirs.join(named, left_on="ROW", right_on="ROW_NEW", how="anti"),
    )
    return pl.concat([named, ours.join(theirs, on="PLACE", suffix="_NEW", coalesce=False)])


def _sign(first: pl.Expr, second: pl.Expr) -> pl.Expr:
    """1 if these are A1 and A2, -1 if they are the other way round, and else null."""
    one, other = pl.col("A1"), pl.col("A2")

    def fits(a: pl.Expr, b: pl.Expr) -> pl.Expr:
        return (
            ((a == one) | (b == other)).fill_null(False)
            & (a == one).fill_null(True)
            & (b == other).fill_null(True)
        )

    return pl.when(fits(first, second)).then(1).when(fits(second, first)).then(-1)


def _other_strand(allele: str) -> pl.Expr:
    return pl.col(allele).replace(list("ACGT"), list("TGCA"))


def _signed(pairs: pl.DataFrame, new: Genotypes) -> pl.DataFrame:
    """One pair for each SNP whose alleles agree, with its SIGN."""
    pairs = pairs.with_columns(
        SAME=_sign(pl.col("A1_NEW"), pl.col("A2_NEW")),
        TURNED=_sign(_other_strand("A1_NEW"), _other_strand("A2_NEW")),
    )
    same, turned = pl.col("SAME").is_not_null(), pl.col("TURNED").is_not_null()
    pairs = pairs.sort(~same, ~turned, "ROW_NEW").unique("ROW", keep="first")
    usable, count = same | turned, len(pairs.filter(turned, ~same))
    if count > _MIXED_STRANDS * len(pairs):
        doubtful = same & turned
        usable &= ~doubtful
        log.warning(
            "%s has %s on the other strand, which were turned. "
            "Left out %s with A/T or C/G, whose strand cannot be told.",
            new.origin,
            count_of(count, "SNP"),
            count_of(len(pairs.filter(doubtful)), "SNP"),
        )
    if len(others := pairs.filter(~same & ~turned).sort("ROW")):
        alleles = (pl.col(name).fill_null("?") for name in ("A1_NEW", "A2_NEW", "A1", "A2"))
        examples = others.head(5).select(
            pl.format("{} ({}/{}, not {}/{})", pl.coalesce("SNP", "PLACE"), *alleles)
        )
        described = f"{count_of(len(others), 'SNP')} with other alleles: {some_of(examples.to_series(), 3)}"
        if 2 * len(others) > len(pairs):
            raise InputError(f"{new.origin} has {described}\nCode both files in the same way.")
        log.warning("%s: left out %s", new.origin, described)
    return pairs.filter(usable).with_columns(SIGN=pl.coalesce("SAME", "TURNED")).sort("ROW")


def _compare_frequencies(own: Genotypes, new: Genotypes, rows: Ints) -> None:
    """A table of numbers does not say which allele it counts."""
    means = np.array([one.store.panel(rows, np.arange(len(one.samples))).mean for one in (own, new)])
    if len(rows) < _LEAST_COMPARED or min(np.abs(means).mean(axis=1)) < 0.1 * own.store.ploidy:
        return  # as in a cross, where every frequency is near a half
    likeness = float(means[0] @ means[1] / np.prod(np.linalg.norm(means, axis=1)))
    if likeness < _OPPOSED:
        raise InputError(
            f"The alleles that are common in {own.origin} are rare in {new.origin}, so the two seem to count "
            "opposite alleles. Code both files in the same way."
        )
    if likeness < _UNLIKE and len(new.samples) >= _LEAST_LINES:
        log.warning(
            "The allele frequencies of %s are unlike those of %s (r = %.2f). Do both count the same alleles?",
            new.origin,
            own.origin,
            likeness,
        )


def matched(own: Genotypes, new: Genotypes) -> tuple[Genotypes, Ints]:
    """The `new` lines with the SNPs of `own`, and the rows at which they have any genotypes."""
    if new.store.ploidy != own.store.ploidy:
        raise InputError(f"{new.origin} has ploidy {new.store.ploidy}, and {own.origin} {own.store.ploidy}.")
    if not len(pairs := _pairs(own, new)):
        theirs, ours = (some_of(one.variants["SNP"].head(4), 3) for one in (new, own))
        raise InputError(
            f"{new.origin} shares no SNP with {own.origin}, by name or by position. "
            f"It has {theirs}, not {ours}"
        )
    rows, sources, signs = _signed(pairs, new)["ROW", "ROW_NEW", "SIGN"].to_numpy().T.astype(np.int64)
    everyone = np.arange(len(new.samples))
    called = new.store.panel(np.arange(len(new.variants)), everyone).tally().called[sources] > 0
    rows, sources, signs = rows[called], sources[called], signs[called]
    if not len(rows):
        raise InputError(f"{new.origin} has no calls at any SNP that it shares with {own.origin}.")

    def parts() -> Iterator[Part]:
        for block in snp_blocks(len(own.variants), len(everyone)):
            at = slice(*np.searchsorted(rows, [block.start, block.stop]))
            codes = np.full((block.stop - block.start, len(everyone)), NO_CALL, np.uint16)
            if at.stop > at.start:
                found = new.store.coded(sources[at], everyone).codes
                swapped = (signs[at, None] < 0) & (found != NO_CALL)
                codes[rows[at] - block.start] = np.where(swapped, WHOLE - found, found)
            yield Part(Coded.of(codes), ploidy=new.store.ploidy)

    aligned = replace(new, store=spool(new.origin, parts())[0], variants=own.variants, unit=own.unit)
    _compare_frequencies(own, aligned, rows)
    log.log(
        logging.WARNING if 2 * len(rows) < len(own.variants) else logging.INFO,
        "%s has %s of the %s, and counts the other allele at %s. The model uses only these SNPs.",
        new.origin,
        f"{len(rows):,}",
        count_of(len(own.variants), "SNP"),
        f"{int(np.sum(signs < 0)):,}",
    )
    return aligned, rows
