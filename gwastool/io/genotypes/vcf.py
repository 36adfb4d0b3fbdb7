"""VCF, plain or gzipped. Only the GT calls are read, and A1 is the ALT allele."""

import codecs
import logging
import re
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from gwastool.core import parallel
from gwastool.core.arrays import Ints
from gwastool.core.parsing.lines import POLYPLOID, READ, WRONG_WIDTH, Lines
from gwastool.core.parsing.vcf_calls import parse_vcf
from gwastool.errors import InputError
from gwastool.io.genotypes.dataset import Genotypes
from gwastool.io.genotypes.plink import parse_positions
from gwastool.io.genotypes.spool import check_names, cut_short, spool
from gwastool.io.text import encoding_of, open_bytes

log = logging.getLogger("gwastool")

_BLOCK_BYTES = 1 << 21
_FIXED_COLUMNS = 9
_SITE_COLUMNS = ("CHR", "BP", "SNP", "A2", "A1")

_Parsed = tuple[list[bytes], Lines, bytes]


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


def _parsed_blocks(stream: IO[bytes], n: int) -> Iterator[_Parsed]:
    """In the file's order. One thread decompresses while the others parse."""
    reading = threading.Lock()

    def parse_next(_: int) -> None:
        with reading:
            text = [stream.read(_BLOCK_BYTES), stream.readline()]
            place = len(wave)
            wave.append(None)
        if text[0]:
            wave[place] = text, *parse_vcf(text if text[1] else text[:1], n)

    while True:
        wave: list[_Parsed | None] = []
        parallel.each(parse_next, range(4 * min(parallel.threads(), 4)))
        yield from filter(None, wave)
        if wave[-1] is None:
            return


def _fault(line: bytes, outcome: int, sample: int, names: list[str]) -> str:
    cells = line.decode(errors="replace").rstrip().split("\t")
    if len(cells) != _FIXED_COLUMNS + len(names):
        return (
            f"{len(cells)} tab-separated cells where the header has {_FIXED_COLUMNS + len(names)}. "
            "The file is truncated or damaged; export it again."
        )
    sample = min(sample, len(names) - 1)
    call = f"sample {names[sample]} has the call {cells[_FIXED_COLUMNS + sample][:20]!r}"
    if outcome == POLYPLOID:
        return f"{call}, and only haploid and diploid calls can be analysed. Call the sites as diploid."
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
    return sites.with_columns(BP=parse_positions(sites["BP"], line_numbers, path))


def _check_unended_line(path: Path, number: int, line: bytes, n: int) -> None:
    """Programs end every line, but an editor may not. A cut call such as 0 for 0/1 would pass as haploid."""
    if not line.strip() or line.startswith(b"#"):
        return
    cells = line.rstrip().split(b"\t")[_FIXED_COLUMNS:]
    alleles = [len(re.findall(rb"[^/|]+", cell.partition(b":")[0])) for cell in cells]
    if len(cells) < n or (alleles[-1] < min(alleles[:-1], default=0) and b":" not in cells[-1]):
        raise cut_short(path, number)
    log.warning("%s, line %d: the last line has no line end. Check that the file is whole.", path, number)


def _blocks(
    path: Path, stream: IO[bytes], line: int, names: list[str]
) -> Iterator[tuple[Lines, pl.DataFrame]]:
    for text, lines, sites in _parsed_blocks(stream, len(names)):
        outcome, sample = lines.outcomes[-1].tolist()
        if outcome >= WRONG_WIDTH:
            fault = _fault(b"".join(text).split(b"\n")[len(lines.outcomes) - 1], outcome, sample, names)
            raise InputError(f"{path}, line {line + len(lines.outcomes)}: {fault}")
        if not (text[1] or text[0]).endswith(b"\n"):
            last = b"".join(text).rpartition(b"\n")[2]
            _check_unended_line(path, line + len(lines.outcomes), last, len(names))
        yield lines, _sites(path, sites, line + 1 + np.flatnonzero(lines.outcomes[:, 0] == READ))
        line += len(lines.outcomes)


def read_vcf(path: Path) -> Genotypes:
    with open_bytes(path) as stream:
        line, names = _read_header(path, stream)
        return spool(path, names, _blocks(path, stream, line, names))
