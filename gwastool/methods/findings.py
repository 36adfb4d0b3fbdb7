"""What a method finds for one trait. SNPs are numbered as in the design's panel; NaN is "not computed"."""

from dataclasses import dataclass

import numpy as np

from gwastool.core.arrays import Floats, Ints
from gwastool.methods.genome import Window


@dataclass(frozen=True)
class Tests:
    """SNPs with effects in trait units per copy of A1."""

    snps: Ints
    effects: Floats
    errors: Floats
    minus_log10_p: Floats

    def take(self, indices: Ints) -> "Tests":
        return Tests(
            self.snps[indices], self.effects[indices], self.errors[indices], self.minus_log10_p[indices]
        )


@dataclass(frozen=True)
class Candidates:
    """The SNPs of a method's second stage, ascending."""

    snps: Ints
    found_by: list[str]
    columns: dict[str, Floats | Ints]  # the method's own, by their names in the table
    published: Tests  # those that pass the paper's rule
    best: Ints  # those that calling starts from: all, unless the method ranks a whole genome


@dataclass(frozen=True)
class CredibleSet:
    members: Window  # most probable first
    probabilities: Floats


@dataclass(frozen=True)
class Calls:
    tests: Tests
    credible_sets: list[CredibleSet]
    threshold: float  # for the first call
    at_limit: bool = False


@dataclass(frozen=True)
class LeastSquaresFit:
    explained: float  # share of the trait's variance, beyond the covariates
    aic: float
    bic: float


@dataclass(frozen=True)
class Findings:
    calls: Calls
    reported: Tests  # the calls, or the published list
    credible_sets: list[CredibleSet]  # of those, if they have any
    candidates: Candidates | None
    scan: Tests | None
    heritability: float
    inflation: float
    fit: LeastSquaresFit


def not_computed(count: int) -> Floats:
    return np.full(count, np.nan)
