"""PLINK 2 filesets: .pgen, .pvar and .psam. A1 is an ALT allele.

The format is diploid. A polyploid genotype is twice its share of A1, and the .pvar gives the ploidy.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import pgenlib
import polars as pl

from gwastool.core import parallel
from gwastool.core.arrays import Floats
from gwastool.core.genotypes.dosage_code import NO_CALL, WHOLE, Coded, decode, encode
from gwastool.errors import InputError
from gwastool.io.genotypes import maps, plink
from gwastool.io.genotypes.checks import check_samples
from gwastool.io.genotypes.dataset import (
    FAILS_FILTER,
    Genotypes,
    by_alternative,
    fails_filter,
    with_fam_columns,
)
from gwastool.io.genotypes.spool import Part, snp_blocks, spool
from gwastool.io.text import TextFile, filled_width, require_file
from gwastool.settings.inputs import GenotypeSource
from gwastool.wording import count_of

_PLOIDY = re.compile(r"##ploidy=([2-9]|1[0-2])$")
_NAMES = {"#CHROM": "CHR", "POS": "BP", "ID": "SNP", "REF": "A2", "ALT": "A1"}


def _read_pvar(path: Path) -> tuple[pl.DataFrame, int | None]:
    """With the ploidy, if it gives one."""
    try:
        # polars also reads .pvar.zst.
        lines = pl.read_csv(
            path, has_header=False, separator="\0", quote_char=None, schema={"line": pl.String}, glob=False
        )
        lines = lines.with_row_index("number", 1).filter(pl.col("line").str.strip_chars() != "")
    except (pl.exceptions.PolarsError, OSError) as error:
        raise InputError(f"{path} is empty or damaged. Copy or make the fileset again.") from error
    above, lines = (lines.filter(pl.col("line").str.starts_with("##") == notes) for notes in (True, False))
    ploidy = next((int(found[1]) for line in above["line"] if (found := _PLOIDY.match(line))), None)
    if not len(lines) or not lines["line"][0].startswith("#"):
        return plink.read_bim(path), ploidy
    header, lines = lines["line"][0].split(), lines[1:]
    if absent := [name for name in _NAMES if name not in header]:
        raise InputError(f"{path} has no column {absent[0]}. Copy or make the fileset again.")
    cells = lines["line"].str.strip_chars().str.split("\t" if "\t" in "".join(lines["line"][:1]) else " ")
    for row in (cells.list.len() != len(header)).arg_true()[:1]:
        raise InputError(
            f"{path}, line {lines['number'][row]}: {len(cells[row])} cells where {len(header)} were expected."
        )
    sites = pl.DataFrame({_NAMES.get(name, name): cells.list.get(at) for at, name in enumerate(header)})
    return sites.select(
        "CHR",
        "SNP",
        "A1",
        "A2",
        (fails_filter() if "FILTER" in sites else pl.lit(False)).alias(FAILS_FILTER),
        BP=plink.parse_positions(sites["BP"], lines["number"].to_numpy(), path),
        CM=pl.col("CM").cast(pl.Float64, strict=False).fill_null(0) if "CM" in sites else 0.0,
    ), ploidy


def _read_psam(path: Path) -> pl.DataFrame:
    file = TextFile(path)
    header = next((row for row in file.head if row.cells[0].upper() in ("#FID", "#IID")), None)
    if not header:
        return plink.read_fam(path)
    names = [name.lstrip("#") for name in header.cells[: filled_width(header.cells)]]
    rows = [file.fitted(row, len(names)) for row in file.rows(header.line + 1)]
    if "IID" not in names or len(set(names)) < len(names) or "" in names or not rows:
        raise file.error(
            header.line, "the header needs IID and no name twice, and then a row for each sample."
        )
    samples = pl.DataFrame([row.cells for row in rows], dict.fromkeys(names, pl.String), orient="row")
    return check_samples(
        path, [row.line for row in rows], with_fam_columns(samples.drop("SID", strict=False))
    )


def _coded(copies: Floats, ploidy: int) -> Coded:
    codes = encode(copies, 2)
    if ploidy.bit_count() > 1:  # a third has no exact dosage in the file
        calls = np.rint(np.rint(codes * np.float32(ploidy / WHOLE)) * (WHOLE / ploidy)).astype(np.int32)
        codes = np.where((np.abs(calls - codes) <= 1) & (codes != NO_CALL), calls, codes).astype(np.uint16)
    return Coded.of(codes)


def read_pgen(pgen: Path, pvar: Path, psam: Path, source: GenotypeSource) -> Genotypes:
    for path in (pgen, pvar, psam):
        require_file(path)
    samples, (sites, stated) = _read_psam(psam), _read_pvar(pvar)
    snps, n = maps.in_map_unit(sites.cast({"A1": pl.String})), len(samples)
    ploidy = source.ploidy or stated or 2
    alternatives = snps.sites["A1"].str.count_matches(",", literal=True).to_numpy().astype(np.int64) + 1

    def blocks() -> Iterator[tuple[slice, Floats]]:
        offsets = np.append(0, np.cumsum(alternatives + 1)).astype(np.uintp)
        try:
            with pgenlib.PgenReader(
                os.fsencode(pgen),
                n,
                len(sites),
                allele_idx_offsets=offsets if alternatives.max() > 1 else None,
            ) as reader:
                for block in snp_blocks(len(sites), n):
                    copies = np.empty((block.stop - block.start, n), np.float32)
                    reader.read_dosages_range(block.start, block.stop, copies)
                    own, calls = alternatives[block], np.empty(n, np.int8)
                    copies = copies.repeat(own, axis=0) if own.max() > 1 else copies
                    for snp, end in zip(np.flatnonzero(own > 1), np.cumsum(own)[own > 1], strict=True):
                        for allele in range(1, own[snp] + 1):
                            reader.read(block.start + snp, calls, allele)
                            copies[end - own[snp] + allele - 1] = calls
                    yield block, copies
        except (RuntimeError, ValueError, MemoryError) as error:
            raise InputError(
                f"{pgen} does not hold the {count_of(len(sites), 'SNP')} of {pvar.name} for the "
                f"{count_of(n, 'sample')} of "
                f"{psam.name}.\nIt is damaged, or the three files do not belong together. Copy or "
                "make them again."
            ) from error

    parts = parallel.streamed(
        lambda read: Part(_coded(read[1], ploidy), by_alternative(snps.sites[read[0]]), ploidy), blocks()
    )
    return Genotypes(*spool(pgen, parts), samples, psam, snps.unit)


def write_pgen(
    path_for: Callable[[str], Path],
    blocks: Iterable[Coded],
    variants: pl.DataFrame,
    samples: pl.DataFrame,
    ploidy: int,
) -> None:
    """As `write_plink`."""
    bim, fam = plink.as_bim(variants), plink.as_fam(samples)
    with pgenlib.PgenWriter(
        os.fsencode(path_for("pgen")), len(samples), len(variants), True, dosage_present=True
    ) as writer:
        for block in blocks:
            writer.append_dosages_batch(np.nan_to_num(decode(block.codes, 2), nan=-9))
    pvar = bim.select(**_NAMES, CM="CM")
    for name, frame, above in (
        ("pvar", pvar, f"##ploidy={ploidy}\n" * (ploidy > 2)),
        ("psam", fam.rename({"FID": "#FID"}), ""),
    ):
        with path_for(name).open("wb") as file:
            file.write(above.encode())
            frame.write_csv(file, separator="\t", quote_style="never", null_value="NA")
