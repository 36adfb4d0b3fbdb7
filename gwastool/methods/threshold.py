"""The P that a SNP tested alone must beat."""

import numpy as np

from gwastool.core.mixed.fit import Fit
from gwastool.core.mixed.shortlist import rough_scan
from gwastool.core.mixed.thresholds import permutation_threshold
from gwastool.methods.trait import Trait

_SPARSE_KURTOSIS = 4
_MORE_TESTS = 1.5  # in a genotypic scan, as in an F2 (Lander and Kruglyak 1995)


def genome_wide_threshold(trait: Trait, alpha: float, genotypic: bool) -> float:
    """Ties fatten the tails, so a tied trait's is the stricter of the Gaussian one and its permutations'."""
    design, null, nulls = trait.design, trait.tested_null, []
    if trait.tied:
        unmixed = Fit.at(null.covariance, null.fixed, null.trait, ratio=0)
        squares = np.square(null.covariance.restore(unmixed.residual))
        # Where a few lines hold most of the residual, some rare SNP matches them by chance. Decorrelating
        # would hide that, by smearing them.
        sparse = np.mean(squares**2) > _SPARSE_KURTOSIS * np.mean(squares) ** 2
        nulls = [null, unmixed] if sparse and null.heritability > 0.01 else [null]
    permuted = [
        permutation_threshold(design.panel, fit, rough_scan(design.panel, fit)[1], alpha, design.seed)
        for fit in nulls
    ]
    threshold = min([design.gaussian_threshold(alpha), *permuted])
    return design.threshold_of_more_tests(threshold, alpha, _MORE_TESTS) if genotypic else threshold
