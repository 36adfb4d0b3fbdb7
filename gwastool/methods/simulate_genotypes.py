"""Makes a panel: its map, its samples' ancestry, and its genotypes a block at a time."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from gwastool.core import parallel
from gwastool.core.arrays import Bytes, Floats, Ints
from gwastool.core.population.haplotypes import Sites, draw_genotypes
from gwastool.settings.simulation import Population

_MAP, _ANCESTRY, _GENOTYPES = range(3)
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


def name_samples(count: int) -> pl.DataFrame:
    names = [f"S{number:0{len(str(count))}}" for number in range(1, count + 1)]
    return pl.DataFrame({"FID": names, "IID": names})


def draw_ancestry(population: Population) -> Floats:
    """(n, populations) proportions: Dirichlet draws, or equal groups of unmixed samples."""
    if population.admixture == 0:
        homes = np.arange(population.samples) * population.populations // population.samples
        return np.eye(population.populations)[homes]
    rng = np.random.default_rng([population.seed, _ANCESTRY])
    return rng.dirichlet(np.full(population.populations, population.admixture), population.samples)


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


def genotype_blocks(population: Population, positions: Ints, ancestry: Floats) -> Iterator[Bytes]:
    """Packed rows in order. Blocks are drawn apart, so each starts at a recombination hotspot."""
    ends = _chromosome_sizes(population).cumsum()
    block_snps = max(64, min(_BLOCK_SNPS, (1 << 25) // population.samples))
    blocks = [
        slice(start, min(start + block_snps, end))
        for first, end in zip([0, *ends[:-1]], ends, strict=True)
        for start in range(first, end, block_snps)
    ]

    def draw(block: slice) -> Bytes:
        rng = np.random.default_rng([population.seed, _GENOTYPES, block.start])
        sites = _draw_sites(population, positions[block], rng)
        return draw_genotypes(sites, ancestry, population.inbreeding, rng)

    for wave in parallel.blocks(len(blocks), 4 * parallel.threads()):
        yield from parallel.each(draw, blocks[wave])
