"""Collects the blocks of a text genotype file. The calls go to disk, so memory does not grow with them."""

import logging
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from gwastool.core.genotypes.stores import store_of_calls
from gwastool.core.parsing.lines import MULTIALLELIC, NO_CALLS, Lines
from gwastool.errors import InputError
from gwastool.io.genotypes.dataset import VARIANT_SCHEMA, Genotypes, samples_named
from gwastool.wording import count_of

log = logging.getLogger("gwastool")

_SKIPPED = {MULTIALLELIC: "with more than two alleles", NO_CALLS: "without GT calls"}


def check_names(path: Path, line: int, names: Sequence[str]) -> None:
    if not names:
        raise InputError(f"{path}, line {line}: the header names no samples, so the file has no genotypes.")
    if "" in names:
        raise InputError(f"{path}, line {line}: sample {names.index('') + 1} has no name. Give it one.")
    for name, uses in Counter(names).most_common(1):
        if uses > 1:
            raise InputError(f"{path}, line {line}: sample {name} is named twice. Rename one of them.")


def cut_short(path: Path, line: int) -> InputError:
    return InputError(
        f"{path}, line {line}: the file ends in mid-line, so it is truncated. Make or copy it again."
    )


def spool(path: Path, names: Sequence[str], blocks: Iterable[tuple[Lines, pl.DataFrame]]) -> Genotypes:
    """Each block comes with the CHR, SNP, BP, A1 and A2 of the lines that were read."""
    parts, skipped = [pl.DataFrame(schema=VARIANT_SCHEMA)], Counter[str]()
    with tempfile.TemporaryFile(buffering=0) as file:
        for lines, sites in blocks:
            try:
                lines.packed.tofile(file)
            except OSError as error:
                raise InputError(
                    f"{tempfile.gettempdir()} has no room for the genotypes of {path}. "
                    "Set TMPDIR to a folder that has."
                ) from error
            sites = sites.with_columns(pl.col("SNP").replace("", "."), CM=0.0)
            parts.append(sites.select(VARIANT_SCHEMA.names()).cast(VARIANT_SCHEMA))
            skipped += {
                cause: int((lines.outcomes[:, 0] == outcome).sum()) for outcome, cause in _SKIPPED.items()
            }
        causes = " and ".join(f"{count_of(count, 'site')} {cause}" for cause, count in skipped.items())
        variants = pl.concat(parts, rechunk=True)
        if not len(variants):
            raise InputError(
                f"{path} has no biallelic sites with calls{f', only {causes}' if causes else ''}."
            )
        if skipped:
            log.info("Skipped %s in %s", causes, path)
        packed = np.memmap(file, np.uint8, "r", shape=(len(variants), -(-len(names) // 4)))
    return Genotypes(store_of_calls(packed, len(names)), variants, samples_named(names), path)
