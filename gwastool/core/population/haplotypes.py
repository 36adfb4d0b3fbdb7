"""Draws genotypes in linkage disequilibrium for an admixed, partly inbred population.

A haplotype has an ancestral population and a place on a circle, which stands for the leaves of the local
genealogy. A SNP's derived allele covers an arc of the circle, as long as its frequency in that population,
so SNPs whose arcs overlap are correlated until recombination gives the haplotypes new places.
"""

from dataclasses import dataclass

import numpy as np

from gwastool.core.arrays import Bytes, Floats, Ints
from gwastool.core.compiling.jit import kernel
from gwastool.core.compiling.random import random_bits, scaled_below
from gwastool.core.genotypes.bed_code import HET, HOM_A1, HOM_A2, MISSING, pack
from gwastool.core.genotypes.dosage_code import Coded

_CIRCLE = 1 << 16
_CODE_OF_COPIES = HOM_A2 | HET << 2 | HOM_A1 << 4


@dataclass(frozen=True)
class Sites:
    """Consecutive SNPs of one chromosome."""

    frequencies: Floats  # (m, populations), of A1
    arc_centres: Floats  # (m,), as a share of the circle
    recombination: Floats  # (m,), expected events in a sample since the SNP before
    missing: Floats  # (m,), chance that a call is missing


@kernel
def _draw(
    stream: int,
    ancestry_limits: Ints,
    inbreeding: int,
    arc_starts: Ints,
    arc_lengths: Ints,
    recombinants: Ints,
    failures: Ints,
    places: Ints,
    origins: Ints,
    codes: Bytes,
) -> None:
    """Fill (m, n) `codes`, one SNP after another.

    `ancestry_limits` (n, K - 1) holds each sample's cumulative ancestry, and `arc_starts` and `arc_lengths`
    (m, K) each SNP's arc, all in steps of the circle. `recombinants` and `failures` (m,) count events, with
    -1 for every sample. `places` and `origins` (2, n) are the haplotypes' state.
    """
    n, draws = codes.shape[1], 0
    for snp in range(len(codes)):
        everyone = recombinants[snp] < 0
        for event in range(n if everyone else recombinants[snp]):
            choice, bits = random_bits(stream, draws), random_bits(stream, draws + 1)
            draws += 2
            sample = np.uint64(event) if everyone else scaled_below(choice, n)
            for side in range(2):
                places[side, sample] = np.uint16(bits)
                origin = 0
                for population in range(ancestry_limits.shape[1]):
                    origin += np.uint16(bits >> np.uint64(16)) >= ancestry_limits[sample, population]
                origins[side, sample] = origin
                # Identical by descent: the second haplotype reuses the bits of the first.
                bits >>= np.uint64(0 if np.uint16(choice) < inbreeding else 32)
        row = codes[snp]
        row[:] = 0
        # A pass for each population vectorises, where looking up each haplotype's own would not.
        for population in range(arc_starts.shape[1]):
            start, length = arc_starts[snp, population], arc_lengths[snp, population]
            for side in range(2):
                place, source = places[side], origins[side]
                for index in range(n):
                    row[index] += (source[index] == np.uint16(population)) & (
                        np.uint16(place[index] - start) < length
                    )
        for index in range(n):
            row[index] = (_CODE_OF_COPIES >> (2 * (row[index] & 3))) & 3
        for _ in range(failures[snp]):
            row[scaled_below(random_bits(stream, draws), n)] = MISSING
            draws += 1


def draw_genotypes(sites: Sites, ancestry: Floats, inbreeding: float, rng: np.random.Generator) -> Coded:
    """Diploid genotypes at `sites`, for samples with these (n, populations) ancestry proportions."""
    n = len(ancestry)
    # Events strike samples with replacement, so a Poisson count gives each sample its exact chance.
    unlinked = sites.recombination > 8
    unlinked[0] = True
    recombinants = np.where(unlinked, -1, rng.poisson(n * np.minimum(sites.recombination, 8)))
    failures = rng.poisson(-n * np.log1p(-sites.missing))
    lengths = np.minimum(np.rint(sites.frequencies * _CIRCLE), _CIRCLE - 1).astype(np.int64)
    starts = (sites.arc_centres * _CIRCLE).astype(np.int64)[:, None] - lengths // 2
    codes = np.empty((len(lengths), n), np.uint8)
    _draw(
        int(rng.integers(1 << 63)),
        np.rint(ancestry.cumsum(axis=1)[:, :-1] * _CIRCLE).astype(np.int32),
        round(inbreeding * _CIRCLE),
        starts.astype(np.uint16),
        lengths.astype(np.uint16),
        recombinants,
        failures,
        np.empty((2, n), np.uint16),
        np.empty((2, n), np.uint16),
        codes,
    )
    return Coded(pack(codes), 2, n)
