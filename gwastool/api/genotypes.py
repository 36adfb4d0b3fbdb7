"""Genotypes from a file, or from the objects of other libraries."""

import os
import sys
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from gwastool.api.context import call
from gwastool.errors import InputError
from gwastool.io.genotypes import formats
from gwastool.io.genotypes.arrays import genotypes_of
from gwastool.io.genotypes.dataset import Genotypes
from gwastool.io.genotypes.filesets import format_of
from gwastool.settings.base import domains
from gwastool.settings.inputs import GENOTYPE_FORMATS, GenotypeSource
from gwastool.wording import suggestion


def _from_files(paths: list[str], options: dict[str, Any]) -> Genotypes:
    known = [name for name in domains(GenotypeSource) if name not in GENOTYPE_FORMATS]
    for name in options.keys() - known:
        raise TypeError(f"read_genotypes() has no argument {name!r}. {suggestion(name, known)}")
    given = {
        name: os.fspath(value) if isinstance(value, os.PathLike) else value for name, value in options.items()
    }
    return formats.read_genotypes(GenotypeSource.from_options(given | {format_of(paths[0]): paths}).check())


def _from_bed_reader(bed: Any) -> Genotypes:
    return genotypes_of(
        lambda snps: bed.read(np.s_[:, snps], dtype="float32", num_threads=1),
        {"FID": bed.fid, "IID": bed.iid, "PHENO1": bed.pheno},
        {
            "CHR": bed.chromosome,
            "SNP": bed.sid,
            "BP": bed.bp_position,
            "A1": bed.allele_1,
            "A2": bed.allele_2,
        },
        counts_a1=bed.count_A1,
    )


def _from_pandas_plink(array: Any, ref: str) -> Genotypes:
    """Its a0 and a1 are the .bim's A1 and A2. The array does not say which of them it counts."""
    array = array.transpose("sample", "variant")
    samples = {"FID": "fid", "IID": "iid", "PHENO1": "trait"}
    snps = {"CHR": "chrom", "SNP": "snp", "BP": "pos", "A1": "a0", "A2": "a1"}
    if absent := [name for name in (*samples.values(), *snps.values()) if name not in array.coords]:
        raise InputError(f"`genotypes` has no coordinate {absent[0]!r}. Use `genotypes_from_array` for it.")
    return genotypes_of(
        lambda block: array.data[:, block],
        *({ours: array[theirs].values for ours, theirs in names.items()} for names in (samples, snps)),
        counts_a1=ref == "a0",
    )


def read_genotypes(source: Any, *, ref: Literal["a0", "a1"] = "a1", **options: Any) -> Genotypes:
    """From a file of any format or a list of them, a bed-reader `open_bed`, or pandas-plink's array.

    `options` are the command's for files, such as `map`, `dosage` and `ploidy`.
    `ref` is what pandas-plink's `read_plink1_bin` was given. Effects always count the .bim's A1.
    """
    with call():
        if ref not in ("a0", "a1"):
            raise InputError(f"`ref` must be 'a0' or 'a1', not {ref!r}.")
        paths = source if isinstance(source, list | tuple) else [source]
        if paths and all(isinstance(path, str | os.PathLike) for path in paths):
            return _from_files([os.fspath(path) for path in paths], options)
        for name in options:
            raise InputError(f"`{name}` is for files. Leave it out.")
        if isinstance(source, Genotypes):
            return source
        if (bed_reader := sys.modules.get("bed_reader")) and isinstance(source, bed_reader.open_bed):
            return _from_bed_reader(source)
        if set(getattr(source, "dims", ())) == {"sample", "variant"}:
            return _from_pandas_plink(source, ref)
        raise InputError(
            f"`genotypes` must be a path, an `open_bed` or pandas-plink's array, not "
            f"{type(source).__name__}. A plain array needs its IDs and positions: see `genotypes_from_array`."
        )


def genotypes_from_array(
    copies: Any,
    *,
    samples: Sequence[Any],
    chromosomes: Sequence[Any],
    positions: Sequence[int],
    snps: Sequence[str] | None = None,
    a1: Sequence[str] | None = None,
    a2: Sequence[str] | None = None,
    ploidy: int = 2,
) -> Genotypes:
    """From (samples, SNPs) copies of A1, which need not be whole, and NaN for a missing call."""
    with call():
        GenotypeSource(ploidy=ploidy).check()
        copies = copies if hasattr(copies, "ndim") and not hasattr(copies, "iloc") else np.asarray(copies)
        if tuple(copies.shape) != (len(samples), len(positions)):
            raise InputError(
                f"`copies` has the shape {tuple(copies.shape)}, and needs a row for each of the "
                f"{len(samples)} `samples` and a column for each of the {len(positions)} `positions`."
            )
        for name, given in {"chromosomes": chromosomes, "snps": snps, "a1": a1, "a2": a2}.items():
            if given is not None and len(given) != len(positions):
                raise InputError(f"`{name}` has {len(given)} entries for {len(positions)} `positions`.")
        variants = {"CHR": chromosomes, "SNP": snps, "BP": positions, "A1": a1, "A2": a2}
        return genotypes_of(
            lambda block: copies[:, block], {"IID": samples}, variants, counts_a1=True, ploidy=ploidy
        )
