"""The files behind each option for genotypes, and the option for a file."""

import contextlib
import re
from pathlib import Path

from gwastool.errors import InputError
from gwastool.io.compression import decompressed
from gwastool.settings.inputs import SUITED_FORMATS, GenotypeSource

_EXTENSIONS = {"bfile": ("bed", "bim", "fam"), "pfile": ("pgen", "pvar", "psam"), "file": ("ped", "map")}
_STAND_INS = {"pvar": ("pvar.zst", "bim"), "psam": ("fam",), "ped": ("ped.gz",), "map": ("map.gz",)}
_STARTS = {
    "bfile": rb"\x6c\x1b[\x00\x01]",
    "pfile": rb"\x6c\x1b",
    "bcf": rb"BCF\x02",
    "vcf": rb"(?i)(\xef\xbb\xbf)?##fileformat=VCF|(##.*\n)*#CHROM\tPOS.*\tFORMAT",
    "hapmap": rb"(?i)(.*\n){0,5}?\W*rs\W*alleles\W+chr\w*\W+pos\w*\W+strand",
}
NAMES = {
    "bfile": "part of a PLINK binary fileset",
    "pfile": "part of a PLINK 2 fileset",
    "file": "part of a PLINK text fileset",
    "bcf": "BCF",
    "vcf": "a VCF",
    "hapmap": "HapMap",
    "geno_table": "a table of markers",
}


def fileset(option: str, given: str) -> tuple[Path, ...]:
    """The files of a prefix, or of the name of any one of them."""
    if not (extensions := _EXTENSIONS.get(option)):
        return (Path(given),)
    if not Path(f"{given}.{extensions[0]}").exists():
        given = re.sub(rf"\.({'|'.join(extensions)}|)(\.gz|\.zst)?$", "", given)
    choices = (
        [Path(f"{given}.{own}") for own in (usual, *_STAND_INS.get(usual, ()))] for usual in extensions
    )
    return tuple(next(filter(Path.exists, paths), paths[0]) for paths in choices)


def filesets(source: GenotypeSource) -> list[tuple[Path, ...]]:
    """A shell's pattern may name each fileset by all its files."""
    return list(dict.fromkeys(fileset(source.format, given) for given in source.paths))


def genotype_files(source: GenotypeSource) -> list[Path]:
    """The files that `read_genotypes` opens."""
    beside = [*source.map, *filter(None, [source.geno_ids])]
    return [*(path for paths in filesets(source) for path in paths), *map(Path, beside)]


def format_of(given: str) -> str:
    """The option for genotypes that come without one."""
    return option_for(given) or ("geno_table" if Path(given).is_file() else "bfile")


def source_like(usual: GenotypeSource, paths: tuple[str, ...]) -> GenotypeSource:
    """For other files, with the options of `usual` that their format takes and that name no samples."""
    option = format_of(paths[0])
    shared = {
        name: value for name, value in usual.as_options().items() if option in SUITED_FORMATS.get(name, ())
    }
    shared |= {"geno_ids": None, "geno_rows": None, "ploidy": usual.ploidy}
    return GenotypeSource.from_options(shared | {option: paths})


def option_for(given: str) -> str | None:
    """By the file's start, or by the files that share its prefix. None for a pipe or any other text."""
    path = Path(given)
    if path.is_file() and not re.search(r"\.(pvar|psam|bim|fam|map)(\.zst)?$", given):
        with (
            contextlib.suppress(InputError, OSError),
            path.open("rb") as file,
            decompressed(path, file) as stream,
        ):
            start = stream.read(1 << 16)
            for option, pattern in _STARTS.items():
                if re.match(pattern, start):
                    return option
    for option in _EXTENSIONS:
        if fileset(option, given)[0].is_file() and (not path.is_file() or path in fileset(option, given)):
            return option
    return None
