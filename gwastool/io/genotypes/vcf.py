"""VCF, plain or gzipped, and BCF. A1 is an ALT allele."""

import codecs
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from gwastool.core import parallel
from gwastool.core.arrays import Ints
from gwastool.core.parsing import vcf_calls
from gwastool.core.parsing.vcf_calls import BAD_CHANCES, BAD_DOSAGE, DOSAGES, NO_CALLS, WRONG_WIDTH, Lines
from gwastool.errors import InputError
from gwastool.io.compression import decompressed
from gwastool.io.genotypes.checks import check_names, cut_short
from gwastool.io.genotypes.dataset import FAILS_FILTER, Genotypes, by_alternative, fails_filter, samples_named
from gwastool.io.genotypes.plink import parse_positions
from gwastool.io.genotypes.spool import Part, spool, with_variant_types
from gwastool.io.text import encoding_of, open_bytes, require_file
from gwastool.settings.inputs import GenotypeSource
from gwastool.wording import count_of

log = logging.getLogger("gwastool")

_BLOCK_BYTES = 1 << 21
_FIXED_COLUMNS = 9
_SITE_COLUMNS = ("CHR", "BP", "SNP", "A2", "A1", "QUAL", "FILTER")


def _read_header(path: Path, stream: IO[bytes]) -> tuple[int, list[str]]:
    """The number of the #CHROM line, and the samples that it names."""
    for number, raw in enumerate(stream, 1):
        line = raw.removeprefix(codecs.BOM_UTF8).lstrip(b'"')
        if line[:6].upper() == b"#CHROM":
            cells = [cell.strip() for cell in line.decode(encoding_of(path, line)).rstrip().split("\t")]
            if len(cells) < _FIXED_COLUMNS - 1 or cells[_FIXED_COLUMNS - 1 : _FIXED_COLUMNS] not in (
                [],
                ["FORMAT"],
                ["format"],
            ):
                raise InputError(
                    f"{path}, line {number}: the header is not #CHROM to FORMAT and then the samples, "
                    "with tabs between them. Export the VCF again."
                )
            check_names(path, number, cells[_FIXED_COLUMNS:])
            return number, cells[_FIXED_COLUMNS:]
        if b"\0" in line or b"\r#" in line:
            raise InputError(f"{path} is not a VCF in UTF-8 with ordinary line ends. Save it so.")
        if line.strip() and not line.startswith(b"#"):
            break
    raise InputError(f"{path} is not a VCF: it has no #CHROM line above its sites. Check the file's format.")


def _fault(line: bytes, outcome: int, sample: int, names: list[str]) -> str:
    cells = line.decode(errors="replace").rstrip().split("\t")
    if len(cells) != _FIXED_COLUMNS + len(names):
        return (
            f"{len(cells)} tab-separated cells where the header has {_FIXED_COLUMNS + len(names)}. "
            "The file is truncated or damaged; export it again."
        )
    sample = min(sample, len(names) - 1)
    call = f"sample {names[sample]} has the call {cells[_FIXED_COLUMNS + sample][:40]!r}"
    if outcome == BAD_DOSAGE:
        return f"{call}, whose DS is not from 0 to the ploidy for each ALT. For polyploids, give --ploidy."
    if outcome == BAD_CHANCES:
        return f"{call}, whose GP is not a probability for each genotype. Export DS, or GP that sum to 1."
    alleles = f"REF {cells[3][:20]} and ALT {cells[4][:20]}"
    return f"{call}, which is no genotype of {alleles}. Correct it, or write ./. if it is missing."


def _sites(path: Path, text: bytes, line_numbers: Ints) -> pl.DataFrame:
    sites = pl.read_csv(
        text,
        has_header=False,
        separator="\t",
        quote_char=None,
        schema=dict.fromkeys(_SITE_COLUMNS, pl.String),
        encoding="utf8-lossy",
        raise_if_empty=False,
    ).fill_null("")
    for row in sites.select(pl.any_horizontal(pl.col("CHR", "A1", "A2") == "")).to_series().arg_true()[:1]:
        raise InputError(f"{path}, line {line_numbers[row]}: CHROM, REF or ALT is empty. Fill it in.")
    positions = pl.Series("BP", parse_positions(sites["BP"], line_numbers, path))
    return by_alternative(
        sites.select("CHR", "SNP", positions, "A1", "A2", fails_filter().alias(FAILS_FILTER))
    )


def _check_unended_line(path: Path, number: int, line: bytes, n: int) -> None:
    """Programs end every line, but an editor may not. A cut call such as 0 for 0/1 would pass as haploid."""
    if not line.strip() or line.startswith(b"#"):
        return
    cells = line.rstrip().split(b"\t")[_FIXED_COLUMNS:]
    alleles = [len(re.findall(rb"[^/|]+", cell.partition(b":")[0])) for cell in cells]
    if len(cells) < n or (alleles[-1] < min(alleles[:-1], default=0) and b":" not in cells[-1]):
        raise cut_short(path, number)
    log.warning("%s, line %d: the last line has no line end. Check that the file is whole.", path, number)


def _read_sites(
    path: Path, blocks: Iterable[list[bytes]], line: int, names: list[str], source: GenotypeSource
) -> Genotypes:
    """From pieces of whole lines, which follow the header on `line`."""
    counts, sites, line_numbers = Counter[int](), bytearray(), list[Ints]()

    def parse(text: list[bytes]) -> tuple[list[bytes], Lines]:
        return text, vcf_calls.parse_vcf(text, len(names), source.dosage, source.ploidy)

    def parts(line: int) -> Iterator[Part]:
        for text, lines in parallel.streamed(parse, blocks):
            outcomes, (outcome, sample) = lines.outcomes[:, 0], lines.outcomes[-1].tolist()
            if outcome >= WRONG_WIDTH:
                fault = _fault(b"".join(text).split(b"\n")[len(outcomes) - 1], outcome, sample, names)
                raise InputError(f"{path}, line {line + len(outcomes)}: {fault}")
            if not text[-1].endswith(b"\n"):
                last = b"".join(text).rpartition(b"\n")[2]
                _check_unended_line(path, line + len(outcomes), last, len(names))
            counts.update(dict(enumerate(np.bincount(outcomes).tolist())))
            sites.extend(lines.sites)
            line_numbers.append(line + 1 + np.flatnonzero(outcomes <= DOSAGES))
            yield Part(lines.coded, None, lines.ploidy)
            line += len(outcomes)

    store, _ = spool(path, parts(line))
    # All at once: a block's few sites would cost more in calls to polars than its genotypes do.
    variants = with_variant_types(_sites(path, bytes(sites), np.concatenate(line_numbers)))
    if counts[NO_CALLS]:
        log.info("Skipped %s without GT, DS or GP in %s", count_of(counts[NO_CALLS], "site"), path)
    if source.dosage and not counts[DOSAGES]:
        log.warning("--dosage has no effect on %s, which has no DS or GP.", path)
    return Genotypes(store, variants, samples_named(names), path)


def read_vcf(path: Path, source: GenotypeSource) -> Genotypes:
    def blocks() -> Iterator[list[bytes]]:
        while text := stream.read(_BLOCK_BYTES):
            yield [text, rest] if (rest := stream.readline()) else [text]

    with open_bytes(path) as stream:
        line, names = _read_header(path, stream)
        return _read_sites(path, blocks(), line, names, source)


def read_bcf(path: Path, source: GenotypeSource) -> Genotypes:
    """htslib writes each site as a line of VCF. Messages count sites for lines."""
    from cyvcf2 import VCF
    from cyvcf2.cyvcf2 import set_htslib_log_level

    damaged = InputError(f"{path} is not a whole BCF file. Make or copy it again.")

    def blocks() -> Iterator[list[bytes]]:
        lines, size = [], 0
        try:
            for site in sites:
                lines.append(str(site).encode())
                if (size := size + len(lines[-1])) > _BLOCK_BYTES:
                    yield lines
                    lines, size = [], 0
        except Exception as error:  # cyvcf2 raises no narrower kind
            raise damaged from error
        yield from [lines] if lines else []

    require_file(path)
    if path.is_file():
        # htslib takes a damaged block for the end of the file.
        with path.open("rb") as file, decompressed(path, file) as stream:
            if not stream.read(_BLOCK_BYTES).startswith(b"BCF\2"):
                raise damaged
            while stream.read(_BLOCK_BYTES):
                pass
    set_htslib_log_level(0)
    try:
        # An absolute path cannot be taken for a URL.
        sites = VCF(str(path.absolute()))
        names = list(sites.samples)
    except Exception as error:
        raise damaged from error
    check_names(path, 1, names)
    return _read_sites(path, blocks(), 0, names, source)
