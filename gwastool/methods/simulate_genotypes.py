"""Makes a panel: its map, its samples' ancestry, and its genotypes a block at a time."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from gwastool.core import parallel
from gwastool.core.arrays import Floats, Ints
from gwastool.core.genotypes.dosage_code import Coded, decode, encode
from gwastool.core.population.haplotypes import Sites, draw_genotypes
from gwastool.methods.simulate_crosses import Meioses, families_of, founders_a_family
from gwastool.settings.simulation import Population

_MAP, _ANCESTRY, _GENOTYPES = range(3)
_CROSSOVERS, _DOSAGES = 6, 7  # the traits have the streams between
_RAREST = 0.05
_TRANSITIONS = 2 / 3
_SAME_BRANCH = 0.3
_CLADES = 3
# The shape of a gamma distribution: the smaller, the more recombination gathers in hotspots.
_HOTSPOTS = 0.3
_BLOCK_SNPS = 4096


def _chromosome_sizes(population: Population) -> Ints:
    return np.diff(np.arange(population.chromosomes + 1) * population.snps // population.chromosomes)


def draw_variants(population: Population) -> pl.DataFrame:
    """CHR, SNP, BP, A1 and A2, with SNPs named CHR_BP."""
    rng = np.random.default_rng([population.seed, _MAP])
    sizes = _chromosome_sizes(population)
    positions = np.concatenate([rng.geometric(1 / population.spacing, size).cumsum() for size in sizes])
    bases = pl.Series(["A", "G", "C", "T"])  # a transition flips the lowest bit
    first = rng.integers(4, size=population.snps, dtype=np.uint8)
    change = rng.integers(2, 4, size=population.snps, dtype=np.uint8)
    change[rng.random(population.snps, np.float32) < _TRANSITIONS] = 1
    names = pl.int_range(1, len(sizes) + 1, eager=True).cast(pl.String)
    return pl.DataFrame(
        {
            "CHR": names.gather(np.repeat(np.arange(len(sizes), dtype=np.uint32), sizes)),
            "BP": positions,
            "A1": bases.gather(first),
            "A2": bases.gather(first ^ change),
        }
    ).select("CHR", pl.concat_str("CHR", "BP", separator="_").alias("SNP"), "BP", "A1", "A2")


def name_samples(population: Population) -> pl.DataFrame:
    names = [f"S{number:0{len(str(population.samples))}}" for number in range(1, population.samples + 1)]
    families = [f"F{family + 1}" for family in families_of(population)] if population.cross else names
    return pl.DataFrame({"FID": families, "IID": names})


def draw_ancestry(population: Population) -> Floats:
    """(n, populations) proportions: Dirichlet draws, or equal groups of unmixed samples.

    In a cross, they are the founders'.
    """
    count = population.families * founders_a_family(population) if population.cross else population.samples
    if population.admixture == 0:
        homes = np.arange(count) * population.populations // count
        return np.eye(population.populations)[homes]
    rng = np.random.default_rng([population.seed, _ANCESTRY])
    return rng.dirichlet(np.full(population.populations, population.admixture), count)


def _draw_sites(population: Population, positions: Ints, rng: np.random.Generator) -> Sites:
    count = len(positions)
    # A density of 1/p, the neutral covariance, above the frequency at which arrays leave SNPs out.
    ancestral = _RAREST * (0.5 / _RAREST) ** rng.random((count, 1))
    if population.populations == 1:
        frequencies = ancestral
    else:
        # Balding and Nichols (1995).
        size = 1 / population.fst - 1
        frequencies = rng.beta(ancestral * size, (1 - ancestral) * size, (count, population.populations))
    centres = rng.integers(_CLADES, size=count) / _CLADES
    # Mutations on one branch of the genealogy have the same carriers, until recombination parts them.
    branch = np.maximum.accumulate(np.where(rng.random(count) < _SAME_BRANCH, 0, np.arange(count)))
    # r falls with the chance of no recombination, and r2 twice as fast.
    rate = np.log(2) / (2 * population.ld_decay) if population.ld_decay else np.inf
    gaps = np.diff(positions, prepend=0)
    # Over a long gap, hot and cold spots average out.
    shape = _HOTSPOTS * np.maximum(gaps / max(population.ld_decay, 1), 1)
    recombination = rate * gaps * rng.gamma(shape, 1 / shape)
    # Some assays fail more often than others.
    missing = np.zeros(count)
    if population.missing_rate:
        missing = np.minimum(rng.beta(2, 2 / population.missing_rate - 2, count), 0.999)
    return Sites(frequencies[branch], centres[branch], recombination, missing)


def _unrelated(population: Population, sites: Sites, ancestry: Floats, rng: np.random.Generator) -> Coded:
    first = draw_genotypes(sites, ancestry, population.inbreeding, rng)
    if population.ploidy == 2:
        return first
    called = replace(sites, missing=0 * sites.missing)
    others = (draw_genotypes(called, ancestry, 0, rng) for _ in range(population.ploidy // 2 - 1))
    copies = sum((decode(pair.codes, 2) for pair in others), decode(first.codes, 2))
    return Coded.of(encode(copies, population.ploidy))


def _offspring(
    population: Population,
    sites: Sites,
    ancestry: Floats,
    meioses: Meioses,
    start: int,
    rng: np.random.Generator,
) -> Coded:
    founders = decode(draw_genotypes(replace(sites, missing=0 * sites.missing), ancestry, 1, rng).codes, 1)
    if len(ancestry) == 2:  # the markers of one cross are chosen to tell its parents apart
        founders[:, 1] = 1 - founders[:, 0]
    copies = meioses.copies(founders, start)
    if population.missing_rate:
        copies[rng.random(copies.shape, np.float32) < sites.missing[:, None]] = np.nan
    return Coded.of(encode(copies, 2))


def genotype_blocks(population: Population, positions: Ints, ancestry: Floats) -> Iterator[Coded]:
    """In order. Blocks are drawn apart, so each starts at a recombination hotspot of the population."""
    ends = _chromosome_sizes(population).cumsum().tolist()
    block_snps = max(64, min(_BLOCK_SNPS, (1 << 25) // population.samples))

    def blocks() -> Iterator[tuple[slice, int, Meioses | None]]:
        for first, end in itertools.pairwise([0, *ends]):
            rng = np.random.default_rng([population.seed, _CROSSOVERS, first])
            meioses = (
                Meioses(population, positions[first:end], rng) if population.cross and end > first else None
            )
            for start in range(first, end, block_snps):
                yield slice(start, min(start + block_snps, end)), start - first, meioses

    def draw(job: tuple[slice, int, Meioses | None]) -> Coded:
        block, along, meioses = job
        rng = np.random.default_rng([population.seed, _GENOTYPES, block.start])
        sites = _draw_sites(population, positions[block], rng)
        if meioses:
            return _offspring(population, sites, ancestry, meioses, along, rng)
        return _unrelated(population, sites, ancestry, rng)

    return parallel.streamed(draw, blocks())


def as_imputed(true: Coded, population: Population, start: int) -> Coded:
    """The expected copies, given a reading with noise that leaves about `dosage_r2` with the truth."""
    if population.dosage_r2 == 1:
        return true
    ploidy, rng = population.ploidy, np.random.default_rng([population.seed, _DOSAGES, start])
    copies = decode(true.codes, ploidy)
    counts = (
        np.array([(np.rint(copies) == count).sum(axis=1) for count in range(ploidy + 1)], np.float32) + 1e-3
    )
    levels, shares = np.arange(ploidy + 1, dtype=np.float32), counts / counts.sum(axis=0)
    variance = (levels**2 @ shares - (levels @ shares) ** 2)[:, None] * (1 / population.dosage_r2 - 1)
    readings = copies + np.sqrt(variance) * rng.standard_normal(copies.shape, np.float32)
    weights = shares[:, :, None] * np.exp(-np.square(readings - levels[:, None, None]) / (2 * variance))
    return Coded.of(encode(np.tensordot(levels, weights, 1) / weights.sum(axis=0), ploidy))
