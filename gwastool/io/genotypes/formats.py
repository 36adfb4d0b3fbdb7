"""Genotypes from whichever format the user gave. A reader is imported only when it is needed."""

import contextlib
import logging
from pathlib import Path

from gwastool.errors import InputError
from gwastool.io.genotypes import plink
from gwastool.io.genotypes.dataset import Genotypes
from gwastool.io.genotypes.filesets import NAMES, filesets, option_for
from gwastool.io.text import TextFile
from gwastool.settings.base import flag
from gwastool.settings.inputs import GenotypeSource
from gwastool.wording import count_of

log = logging.getLogger("gwastool")


def _read(files: tuple[Path, ...], maps: list[Path], source: GenotypeSource) -> Genotypes:
    match source.format:
        case "bfile":
            return plink.read_plink(*files)
        case "pfile":
            from gwastool.io.genotypes.pgen import read_pgen

            return read_pgen(files[0], files[1], files[2], source)
        case "file":
            from gwastool.io.genotypes.ped import read_ped

            return read_ped(files[0], files[1], source)
        case "vcf" | "bcf":
            from gwastool.io.genotypes.vcf import read_bcf, read_vcf

            return (read_vcf if source.vcf else read_bcf)(files[0], source)
        case "hapmap":
            from gwastool.io.genotypes.hapmap import read_hapmap

            return read_hapmap(files[0], source)
        case _:
            from gwastool.io.genotypes.marker_table.reader import read_marker_table

            return read_marker_table(files[0], maps, source)


def _is_marker_table(path: Path) -> bool:
    from gwastool.io.genotypes.marker_table.layout import find_layout

    with contextlib.suppress(InputError):
        return path.is_file() and bool(find_layout(TextFile(path)))
    return False


def _refuse_other_format(source: GenotypeSource) -> None:
    """After a failure, which this may explain better."""
    for given in source.paths:
        option = option_for(given)
        # A damaged VCF or HapMap looks like any table.
        own_name = any(part in Path(given).name.lower() for part in (".vcf", ".hmp", ".hapmap"))
        if (
            not option
            and not own_name
            and Path(given) not in (path for files in filesets(source) for path in files if len(files) > 1)
        ):
            option = "geno_table" if _is_marker_table(Path(given)) else None
        if option and option != source.format:
            raise InputError(
                f"{given} is {NAMES[option]}. Give it to {flag(option)}, not {flag(source.format)}."
            ) from None


def _describe(genotypes: Genotypes, path: Path, files: int) -> None:
    sizes = count_of(len(genotypes.samples), "sample"), count_of(len(genotypes.variants), "SNP")
    store, others = genotypes.store, f" and {count_of(files - 1, 'other file')}" * (files > 1)
    kinds = [f"of ploidy {store.ploidy}"] * (store.ploidy > 2) + ["as dosages"] * (
        store.bits > 8 or (store.bits > 2 and store.ploidy == 2)
    )
    kinds += ["with positions in cM"] * (genotypes.unit == "cM")
    log.info("Read %s and %s from %s%s", *sizes, path, ", ".join([others, *kinds]))
    if unplaced := int((genotypes.variants["BP"] == 0).sum()):
        log.info("%s without a position: only LD joins them into loci", count_of(unplaced, "SNP"))


def read_genotypes(source: GenotypeSource) -> Genotypes:
    sets, maps = filesets(source), list(map(Path, source.map))
    try:
        read = [
            _read(files, [maps[at]] if len(maps) == len(sets) else maps, source)
            for at, files in enumerate(sets)
        ]
    except InputError:
        _refuse_other_format(source)
        raise
    genotypes = read[0]
    if len(read) > 1:
        from gwastool.io.genotypes.joining import joined

        genotypes = joined(read)
    if source.ploidy not in (None, genotypes.store.ploidy):
        raise InputError(
            f"--ploidy is {source.ploidy}, but the calls of {sets[0][0]} have "
            f"{genotypes.store.ploidy} alleles. Leave it out."
        )
    _describe(genotypes, sets[0][0], len(sets))
    return genotypes
