"""Quality control: which samples and SNPs stay, and the statistics that say why."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from gwastool.core import parallel
from gwastool.core.arrays import Bytes, Floats, Ints
from gwastool.core.genotypes.equilibrium import hardy_weinberg
from gwastool.core.genotypes.interface import Panel, Pruning
from gwastool.errors import InputError
from gwastool.io.chromosomes import chromosome_ranks
from gwastool.io.genotypes.dataset import Genotypes
from gwastool.io.selection import KEPT, SAMPLE_REASONS, SNP_REASONS, Selection, survivors
from gwastool.io.tables.traits import Traits
from gwastool.methods.filters import snp_removals
from gwastool.settings.inputs import Filters

# Two samples are duplicates if they differ at no more than 1% of up to 4,096 common SNPs.
_TWIN_DISCORDANCE = 0.01
_TWIN_SNPS = 4096
_TWIN_LEAST_SNPS = 100
_TWIN_MAF = 0.05


@dataclass(frozen=True)
class Verdict:
    samples: Ints  # the rows that stay
    snps: Ints
    panel: Panel  # of all SNPs, among the samples that stay
    hwe_p: Floats
    snp_reasons: Bytes


def judge(genotypes: Genotypes, selection: Selection, filters: Filters, pruning: Pruning | None) -> Verdict:
    variants = genotypes.variants
    panel = genotypes.store.panel(np.arange(len(variants)), selection.samples)
    hwe_p = hardy_weinberg(panel.classes())
    earlier = selection.snp_reasons
    reasons = np.where(earlier != KEPT, earlier, snp_removals(panel, filters, hwe_p))
    snps = survivors(reasons, SNP_REASONS, "SNP")
    if pruning:
        if pruning.kb and genotypes.unit != "bp":
            raise InputError(
                "The positions are in cM, so give --indep-pairwise a number of SNPs, as in 50 5 0.2."
            )
        chosen = snps if len(snps) < panel.m else slice(None)  # which copies nothing
        places = chromosome_ranks(variants)[chosen], variants["BP"].to_numpy()[chosen]
        kept = panel.take(chosen).prune(*places, pruning)
        reasons[snps[~kept]] = SNP_REASONS.index("indep-pairwise")
        snps = survivors(reasons, SNP_REASONS, "SNP")
    return Verdict(selection.samples, snps, panel, hwe_p, reasons)


def _share(part: Ints | Floats, whole: Ints | int) -> pl.Series:
    """Single precision holds the digits that are written, and is written in half the time."""
    with np.errstate(invalid="ignore"):
        return pl.Series(np.divide(part, whole, dtype=np.float32), nan_to_null=True)


def _removed_by(reasons: Bytes, names: Sequence[str]) -> pl.Series:
    return pl.Series([None, *names[1:]], dtype=pl.Categorical).gather(reasons)


def variant_table(variants: pl.DataFrame, verdict: Verdict, rows: slice) -> pl.DataFrame:
    counts, n = verdict.panel.take(rows).tally(), len(verdict.samples)
    return variants[rows].select(
        "CHR",
        "BP",
        "SNP",
        "A1",
        "A2",
        A1_FREQ=_share(counts.a1_copies, counts.alleles),
        MAF=_share(counts.minor_copies, counts.alleles),
        MISSING=_share(n - counts.called, n),
        HET=_share(counts.heterozygous, counts.called),
        HWE_P=np.where(counts.called, verdict.hwe_p[rows], np.nan),
        REMOVED_BY=_removed_by(verdict.snp_reasons[rows], SNP_REASONS),
    )


def _twins(genotypes: Genotypes, verdict: Verdict) -> tuple[pl.Series, Floats]:
    """For every sample, the IID of the first kept sample that it duplicates, and their discordance."""
    snps = verdict.snps[:: max(len(verdict.snps) // (16 * _TWIN_SNPS), 1)]
    counts = verdict.panel.take(snps).tally()
    snps = snps[counts.minor_copies > _TWIN_MAF * counts.alleles]
    snps = snps[:: max(-(-len(snps) // _TWIN_SNPS), 1)]
    twins, rates = genotypes.store.first_twins(snps, verdict.samples, _TWIN_DISCORDANCE, _TWIN_LEAST_SNPS)
    rows, discordance = np.full((2, len(genotypes.samples)), np.nan)
    rows[verdict.samples[twins >= 0]] = verdict.samples[twins[twins >= 0]]
    discordance[verdict.samples] = rates
    return genotypes.samples["IID"].gather(pl.Series(rows, nan_to_null=True).cast(pl.UInt32)), discordance


def sample_table(genotypes: Genotypes, selection: Selection, verdict: Verdict) -> pl.DataFrame:
    """The shares are over the SNPs that --mind sees."""
    counts = selection.sample_counts
    if counts is None:
        counts = genotypes.store.count_by_sample(selection.snps)
    missing, het = counts
    twins, discordance = _twins(genotypes, verdict)
    return genotypes.samples.select(
        "FID",
        "IID",
        MISSING=_share(missing, len(selection.snps)),
        HET=_share(het, len(selection.snps) - missing),
        DUPLICATE_OF=twins,
        DISCORDANCE=discordance,
        REMOVED_BY=_removed_by(selection.sample_reasons, SAMPLE_REASONS),
    )


def trait_table(traits: Traits, samples: Ints) -> pl.DataFrame:
    """Each trait among the samples that stay."""
    value, parts = pl.col("value"), []
    for block in parallel.blocks(len(traits.names), 256):
        values = traits.values[block][:, samples]
        long = pl.DataFrame(
            {
                "TRAIT": pl.Series(traits.names[block]).gather(np.arange(len(values)).repeat(len(samples))),
                "value": values.ravel(),
            },
            nan_to_null=True,
        )
        parts.append(
            long.group_by("TRAIT", maintain_order=True).agg(
                N=value.count(),
                N_MISSING=value.null_count(),
                N_DISTINCT=value.drop_nulls().n_unique(),
                MEAN=value.mean(),
                SD=value.std(),
                MIN=value.min(),
                MEDIAN=value.median(),
                MAX=value.max(),
                SKEW=value.skew(),
            )
        )
    removed = np.ones(traits.values.shape[1], np.bool_)
    removed[samples] = False
    return pl.concat(parts).with_columns(N_REMOVED=np.isfinite(traits.values[:, removed]).sum(axis=1))
