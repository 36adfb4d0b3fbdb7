"""Genotypes from whichever format the user gave."""

import logging
from pathlib import Path

from gwastool.io.genotypes import plink
from gwastool.io.genotypes.dataset import Genotypes
from gwastool.settings.inputs import GenotypeSource
from gwastool.wording import count_of

log = logging.getLogger("gwastool")


def genotype_files(source: GenotypeSource) -> list[Path]:
    """The files that `read_genotypes` opens."""
    if source.bfile:
        return list(plink.fileset(source.bfile))
    return [Path(name) for name in (source.vcf, source.hapmap) if name]


def read_genotypes(source: GenotypeSource) -> Genotypes:
    files = genotype_files(source)
    if source.bfile:
        genotypes = plink.read_plink(*files)
    elif source.vcf:
        from gwastool.io.genotypes.vcf import read_vcf

        genotypes = read_vcf(files[0])
    else:
        from gwastool.io.genotypes.hapmap import read_hapmap

        genotypes = read_hapmap(files[0])
    sizes = count_of(len(genotypes.samples), "sample"), count_of(len(genotypes.variants), "SNP")
    log.info("Read %s and %s from %s", *sizes, files[0])
    return genotypes
