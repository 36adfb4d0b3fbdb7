"""Which lines carry the alleles that raise a trait."""

import numpy as np
import polars as pl

from gwastool.core import ranking
from gwastool.core.arrays import Floats
from gwastool.io.cohort import Cohort
from gwastool.methods.findings import Tests
from gwastool.methods.trait import Trait


def raising_alleles(effects: Floats, sites: pl.DataFrame) -> list[str | None]:
    """`sites` has A1 and A2."""
    pairs = zip(effects.tolist(), sites["A1"].to_list(), sites["A2"].to_list(), strict=True)
    return [one if effect > 0 else other if effect < 0 else None for effect, one, other in pairs]


def genotype_name(one: str, other: str, copies: int, ploidy: int) -> str:
    return "/".join([one] * copies + [other] * (ploidy - copies))


def _listed(names: list[str], codes: Floats) -> list[str]:
    """For each line, the names of its (calls, lines) codes."""
    return list(map(",".join, np.array(names, object)[codes.T.astype(np.int64)].tolist()))


def line_rows(cohort: Cohort, trait: Trait, calls: Tests, alleles: list[tuple[str, str]]) -> pl.DataFrame:
    """`alleles` are each call's A1 and A2."""
    panel, lines, ploidy = trait.design.panel, cohort.lines, cohort.genotypes.store.ploidy
    dosages, effects = (
        panel.store.panel(panel.rows[calls.snps], lines).copies(slice(None)),
        np.nan_to_num(calls.effects),
    )
    sums = effects @ np.nan_to_num(dosages - ploidy * panel.frequency(calls.snps)[:, None])
    copies, observed = np.rint(dosages), np.full(len(lines), np.nan)
    observed[np.searchsorted(lines, panel.samples)] = trait.values
    # A call without an effect has no raising allele.
    raising = np.where(effects[:, None] > 0, copies, np.where(effects[:, None] < 0, ploidy - copies, np.nan))
    names = [
        name
        for one, other in alleles
        for name in (*(genotype_name(one, other, count, ploidy) for count in range(ploidy + 1)), ".")
    ]
    order, firsts = (
        np.lexsort([-observed, -ranking.settled(sums / trait.spread)]),
        (ploidy + 2) * np.arange(len(alleles)),
    )
    genotypes, counts = (np.nan_to_num(own[:, order], nan=ploidy + 1) for own in (copies, raising))
    samples = cohort.genotypes.samples[lines[order]]
    columns = {
        "FID": samples["FID"],
        "IID": samples["IID"],
        "OBSERVED": observed[order],
        "N_RAISING": np.nansum(raising, axis=0)[order].astype(np.int64),
        "EFFECT_SUM": sums[order],
        "GENOTYPES": _listed(names, genotypes + firsts[:, None]),
        "COPIES": _listed([*map(str, range(ploidy + 1)), "."], counts),
    }
    return pl.DataFrame(columns)
