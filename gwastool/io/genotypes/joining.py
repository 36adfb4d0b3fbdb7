"""Joins the genotypes of several files, such as one for each chromosome, by sample."""

import logging
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from gwastool.core.genotypes.dosage_code import NO_CALL, Coded
from gwastool.errors import InputError
from gwastool.io.chromosomes import natural_key
from gwastool.io.genotypes.dataset import UNNAMED, Genotypes
from gwastool.io.genotypes.spool import Part, snp_blocks, spool
from gwastool.wording import count_of, some_of

log = logging.getLogger("gwastool")


def _check_fit(files: Sequence[Genotypes]) -> None:
    first = files[0]
    for other in files[1:]:
        if other.unit != first.unit:
            raise InputError(
                f"{first.origin} has positions in {first.unit}, and {other.origin} in {other.unit}."
            )
        if f"{UNNAMED}1" in (first.samples["IID"][0], other.samples["IID"][0]) and not first.samples.equals(
            other.samples
        ):
            raise InputError(
                f"{first.origin} and {other.origin} differ in their samples, and need names to be joined."
            )
        if not other.samples["IID"].is_in(first.samples["IID"].implode()).any():
            raise InputError(
                f"{other.origin} has no sample in common with {first.origin}. Several files must hold "
                "different SNPs of the same samples."
            )
    site = "CHR", "BP", "SNP", "A1", "A2"
    sites = pl.concat(
        one.variants.select(*site, FILE=at).unique(maintain_order=True) for at, one in enumerate(files)
    )
    repeats = sites.filter(pl.struct(site).is_duplicated(), (pl.col("SNP") != ".") | (pl.col("BP") > 0))
    if len(repeats):
        one, other = (files[at].origin for at in repeats.join(repeats[:1], on=site)["FILE"][:2])
        chromosome, _, name, *_ = repeats.row(0)
        raise InputError(
            f"{one} and {other} both hold SNP {name} of chromosome {chromosome}. Give each SNP once."
        )


def joined(files: Sequence[Genotypes]) -> Genotypes:
    """In the order of their chromosomes, as a shell lists 10 before 2."""
    files = sorted(files, key=lambda one: natural_key(one.variants["CHR"][0]))
    _check_fit(files)
    keys = ["FID", "IID"] if any(one.samples["IID"].is_duplicated().any() for one in files) else ["IID"]
    samples = pl.concat((one.samples for one in files), how="diagonal").unique(
        keys, keep="first", maintain_order=True
    )

    def parts() -> Iterator[Part]:
        for one in files:
            own = np.arange(len(one.samples))
            places = one.samples.join(samples.with_row_index(), on=keys, how="left", maintain_order="left")[
                "index"
            ].to_numpy()
            if len(absent := np.setdiff1d(np.arange(len(samples)), places)):
                names = some_of(samples["IID"].gather(absent))
                log.warning(
                    "%s lacks %s, whose calls there are missing: %s",
                    one.origin,
                    count_of(len(absent), "sample"),
                    names,
                )
            for block in snp_blocks(len(one.variants), len(samples)):
                coded = one.store.coded(np.arange(block.start, block.stop), own)
                if len(absent) or (places != own).any():
                    codes = np.full((len(coded.rows), len(samples)), NO_CALL, np.uint16)
                    codes[:, places] = coded.codes
                    coded = Coded.of(codes)
                yield Part(coded, ploidy=one.store.ploidy)

    variants = pl.concat((one.variants for one in files), how="diagonal", rechunk=True)
    return Genotypes(
        spool(files[0].origin, parts())[0], variants, samples.fill_null("NA"), files[0].origin, files[0].unit
    )
