"""Which samples and SNPs a run starts from, by the user's lists, and why the others were removed."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from gwastool.core.arrays import Bools, Bytes, Floats, Ints
from gwastool.errors import InputError
from gwastool.io.chromosomes import canonical, natural_key, plink_codes
from gwastool.io.genotypes.dataset import FAILS_FILTER, Genotypes
from gwastool.io.tables.reader import TableReader
from gwastool.io.text import open_text
from gwastool.settings.inputs import Filters, InMemory
from gwastool.wording import count_of, some_of

log = logging.getLogger("gwastool")

# A reason is an index into one of these, which are in PLINK's order. Most are the names of options.
SNP_REASONS = (
    "kept",
    "negative-position",
    "var-filter",
    "chr",
    "extract",
    "exclude",
    "geno",
    "hwe",
    "maf",
    "min-mac",
    "max-het",
    "no-variation",
    "indep-pairwise",
)
SAMPLE_REASONS = ("kept", "keep", "remove", "mind")
KEPT = 0

# A value at its threshold stays, however the threshold was rounded to binary.
SLACK = 2.0**-44


@dataclass(frozen=True)
class Selection:
    samples: Ints  # ascending rows
    snps: Ints
    tested: Ints  # all of `snps`, or those that --chr and --extract choose for testing
    sample_reasons: Bytes  # for every sample of the file, an index into SAMPLE_REASONS
    snp_reasons: Bytes  # for every SNP of the file, an index into SNP_REASONS
    sample_counts: Ints | None  # `count_by_sample` over `snps`, if --mind needed it


def files_among(sources: Iterable[str]) -> list[Path]:
    return [Path(source) for source in sources if not isinstance(source, InMemory)]


def filter_files(filters: Filters) -> list[Path]:
    return files_among([*filters.extract, *filters.exclude, *filters.keep, *filters.remove])


def tally(reasons: Bytes, names: Sequence[str]) -> dict[str, int]:
    """How many were removed for each reason that removed any."""
    counts = np.bincount(reasons[reasons != KEPT], minlength=len(names))
    return {name: int(count) for name, count in zip(names, counts, strict=True) if count}


def describe(removed: dict[str, int]) -> str:
    """Such as `12 by --maf, 3 with no variation`."""
    phrases = {"negative-position": "with a negative position", "no-variation": "with no variation"}
    return ", ".join(f"{count:,} {phrases.get(name, f'by --{name}')}" for name, count in removed.items())


def first_reasons(count: int, failures: Iterable[tuple[str, Bools]], names: Sequence[str]) -> Bytes:
    reasons = np.zeros(count, np.uint8)
    for name, failed in failures:
        reasons[failed & (reasons == KEPT)] = names.index(name)
    return reasons


def _on_chromosomes(column: pl.Series, wanted: Sequence[str]) -> Bools:
    codes = plink_codes(column.unique())

    def coded(name: str) -> str:
        return codes.get(canonical(name), canonical(name))

    present = {name: coded(name) for name in column.unique()}
    kept: set[str] = set()
    for item in wanted:
        names = {name for name, plain in present.items() if plain == coded(item)}
        if not names and len(ends := list(map(coded, item.split("-")))) == 2:
            low, high = map(natural_key, ends)
            # 1-5 means numbered chromosomes, and 1A-3B a stretch of the natural order.
            numbered = all(end.isdecimal() for end in ends)
            names = {
                name
                for name, plain in present.items()
                if low <= natural_key(plain) <= high and (plain.isdecimal() or not numbered)
            }
        if not names:
            listing = some_of(sorted(present, key=natural_key), 12)
            raise InputError(f"--chr {item}: the genotypes have no such chromosome. They have {listing}")
        kept |= names
    return column.is_in(list(kept)).to_numpy()


def _listed_snps(paths: Sequence[str], names: pl.Series) -> Bools:
    """As in PLINK, every word of a file is a name."""
    listed = np.zeros(len(names), np.bool_)
    for path in paths:
        lines = pl.Series([line for _, line in open_text(path).lines()], dtype=pl.String)
        words = [lines.str.extract_all(word).explode() for word in (r"\S+", r'[^\s,;|"]+')]
        own = names.is_in(pl.concat([*words, lines.str.strip_chars()]).drop_nulls().implode()).to_numpy()
        if len(lines) and not own.any():
            log.warning("%s names no SNP of the genotypes, which have %s", path, some_of(names.head(5)))
        else:
            log.info(
                "%s names %s of the genotypes in %s",
                path,
                count_of(int(own.sum()), "SNP"),
                count_of(len(lines), "line"),
            )
        listed |= own
    return listed


def _unchosen_snps(variants: pl.DataFrame, filters: Filters) -> Iterator[tuple[str, Bools]]:
    if filters.chr:
        yield "chr", ~_on_chromosomes(variants["CHR"], filters.chr)
    if filters.extract:
        yield "extract", ~_listed_snps(filters.extract, variants["SNP"])


def _failed_sites(variants: pl.DataFrame, filters: Filters) -> list[tuple[str, Bools]]:
    if FAILS_FILTER not in variants:
        if filters.var_filter:
            log.warning("--var-filter has no effect: these genotypes have no column FILTER.")
        return []
    failed = variants[FAILS_FILTER].fill_null(False).to_numpy()
    if failed.any() and not filters.var_filter:
        log.warning(
            "Kept %s whose FILTER is not PASS; --var-filter drops them.", count_of(int(failed.sum()), "SNP")
        )
    return [("var-filter", failed)] * filters.var_filter


def _sample_failures(
    reader: TableReader, missing: Floats | None, filters: Filters
) -> Iterator[tuple[str, Bools]]:
    def listed(paths: Sequence[str], must_match: bool) -> Bools:
        rows = [reader.listed_samples(path, must_match) for path in paths]
        return np.isin(np.arange(len(reader.index)), np.concatenate(rows))

    if filters.keep:
        yield "keep", ~listed(filters.keep, True)
    if filters.remove:
        yield "remove", listed(filters.remove, False)
    if filters.mind is not None and missing is not None:
        yield "mind", missing > filters.mind * (1 + SLACK)


def survivors(reasons: Bytes, names: Sequence[str], noun: str) -> Ints:
    """The rows that were kept, of which there must be some."""
    kept = np.flatnonzero(reasons == KEPT)
    if not len(kept):
        raise InputError(f"No {noun} is left: removed {describe(tally(reasons, names))}. Relax the filters.")
    return kept


def log_removals(reasons: Bytes, names: Sequence[str], noun: str) -> None:
    if removed := tally(reasons, names):
        log.info("Removed %s: %s", count_of(sum(removed.values()), noun), describe(removed))


def select(genotypes: Genotypes, filters: Filters, reader: TableReader, testing: bool = False) -> Selection:
    """Apply the filters that come before any SNP's genotypes are counted. `log_removals` reports them.

    With `testing`, --chr and --extract remove no SNP, and choose those to test.
    """
    variants = genotypes.variants
    unchosen = list(_unchosen_snps(variants, filters))
    unusable = [("negative-position", (variants["BP"] < 0).to_numpy())]
    unusable += _failed_sites(variants, filters)
    excluded = [("exclude", _listed_snps(filters.exclude, variants["SNP"]))] if filters.exclude else []
    snp_reasons = first_reasons(len(variants), [*unusable, *unchosen, *excluded], SNP_REASONS)
    snps = tested = survivors(snp_reasons, SNP_REASONS, "SNP")
    if testing and unchosen:
        snp_reasons = first_reasons(len(variants), [*unusable, *excluded], SNP_REASONS)
        snps = np.flatnonzero(snp_reasons == KEPT)
        log.info("Testing %s of %s; the kinship uses all", f"{len(tested):,}", count_of(len(snps), "SNP"))
    counts = None if filters.mind is None else genotypes.store.count_by_sample(snps)
    failures = _sample_failures(reader, None if counts is None else counts[0] / len(snps), filters)
    sample_reasons = first_reasons(len(genotypes.samples), failures, SAMPLE_REASONS)
    samples = survivors(sample_reasons, SAMPLE_REASONS, "sample")
    return Selection(samples, snps, tested, sample_reasons, snp_reasons, counts)
