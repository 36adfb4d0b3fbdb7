"""What a method finds for one trait. SNPs are numbered as in the design's panel; NaN is "not computed"."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gwastool.core.arrays import Bools, Floats, Ints
from gwastool.core.genotypes.dominance import MODES
from gwastool.methods.genome import Window

MODE_NAMES = (*MODES, "partial")
PARTIAL = MODE_NAMES.index("partial")


class Dominance(NamedTuple):
    """What heterozygosity adds, in trait units. A SNP's P and effect allow for it unless its mode is 0."""

    effects: Floats
    errors: Floats
    modes: Ints  # places in MODE_NAMES


class ByEnvironment(NamedTuple):
    varies: Floats  # the probability that a SNP's effect differs between environments
    effects: Floats  # (SNPs, environments)
    errors: Floats
    clear: Bools  # whether the SNP acts there, additively or by dominance


@dataclass(frozen=True)
class Tests:
    """SNPs with effects in trait units per copy of A1."""

    snps: Ints
    effects: Floats
    errors: Floats
    minus_log10_p: Floats
    dominance: Dominance | None = None
    by_pattern: Floats | None = None  # (SNPs, 2) -log10 P for one effect everywhere, and for free effects
    by_environment: ByEnvironment | None = None

    def take(self, indices: Ints) -> Tests:
        def taken(part: Any) -> Any:
            if isinstance(part, tuple):
                return type(part)(*map(taken, part))
            return None if part is None else part[indices]

        return Tests(*map(taken, vars(self).values()))

    @property
    def nonadditive(self) -> Ints:
        return np.flatnonzero(self.dominance.modes if self.dominance else [])


@dataclass(frozen=True)
class Candidates:
    """The SNPs of a method's second stage, ascending."""

    snps: Ints
    found_by: list[str]
    columns: Mapping[str, Floats | Ints]  # the method's own, by their names in the table
    published: Tests  # those that pass the paper's rule
    best: Ints  # those that calling starts from: all, unless the method ranks a whole genome
    favourites: Ints  # those that it never loses sight of


@dataclass(frozen=True)
class CredibleSet:
    members: Window  # most probable first
    probabilities: Floats
    interval: tuple[int, int]  # the first and last position of those around the lead
    region: tuple[int, int]  # where the cause lies, typed or not
    twins: Ints  # of the lead, elsewhere in the genome


@dataclass(frozen=True)
class Loci:
    """Likeliest first. Each is tested given the calls. `lmm` has only calls, and no probabilities."""

    tests: Tests
    credible_sets: list[CredibleSet]
    called: Bools
    probabilities: Floats
    shrunken_effects: Floats
    hidden_groups: Ints  # those allowed for, by their numbers in the design


@dataclass(frozen=True)
class LeastSquaresFit:
    explained: float  # share of the trait's variance, beyond the covariates
    aic: float
    bic: float


@dataclass(frozen=True)
class Findings:
    loci: Loci
    threshold: float  # for a SNP tested alone
    published_rule: bool  # whether the paper's list is reported, rather than the calls
    reported: Tests
    candidates: Candidates | None
    candidate_probabilities: Floats
    scan: Tests | None
    heritability: float
    inflation: float
    fit: LeastSquaresFit  # of what is reported


def not_computed(count: int) -> Floats:
    return np.full(count, np.nan)
