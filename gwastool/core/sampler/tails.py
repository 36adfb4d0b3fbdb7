"""What a SNP's evidence is worth when the residuals are far from normal.

A rare allele's few carriers then reach a high chi-square by chance more often than a normal trait's would.
The chance is that of the saddlepoint, with carriers drawn from the residuals at random. The variance follows
the expected value too, so a SNP that segregates in the most affected families is noisier than others.
"""

import numpy as np
from scipy import special

from gwastool.core import ranking
from gwastool.core.arrays import Floats
from gwastool.core.mixed.fit import Fit

_DECISIVE = 22.0  # about the chi-square at which a SNP becomes a call
_SHARES = np.geomspace(1e-5, 0.5, 24)
_TILTS = np.geomspace(0.5, 12, 24)
_CLASSES_A_SPREAD = 8
_STRATA = 12


def sample_variances(null: Fit) -> Floats:
    """(n,) of mean 1: the residual variance among samples for which the others predict about the same."""
    covariance, weights = null.covariance, null.whiten.root_weights**2
    axes, solved = covariance.vectors, null.probes(null.residual)
    diagonal = np.einsum("k,ki,ki->i", (weights[: len(axes)] - weights[-1]).astype(np.float32), axes, axes)
    predicted = covariance.restore(null.trait) - solved / (diagonal + weights[-1])
    strata = ranking.equal_count_bins(predicted, _STRATA)
    means = np.bincount(strata, solved**2) / np.maximum(np.bincount(strata), 1)
    variances: Floats = means[strata] / np.mean(solved**2)
    return variances


def tail_discounts(residual: Floats, carriers: Floats, variances: Floats) -> Floats:
    """Factors on SNPs' prior odds, given each one's share of carriers, and its samples' mean variance.

    They raise the chi-square that a SNP needs to one that chance gives as seldom as it does a normal trait's.
    """
    rounded, counts = np.unique(np.rint(residual / residual.std() * _CLASSES_A_SPREAD), return_counts=True)
    n, chances = len(residual), counts / len(residual)
    values = rounded - rounded @ chances
    values /= np.sqrt(values**2 @ chances)
    needed = np.full(len(_SHARES), _DECISIVE)
    for at, share in enumerate(_SHARES):
        sizes = n * np.array([share, 1 - share])
        for sign in (1, -1):
            steps = sign * np.array([1 - share, -share])[:, None] * values / np.sqrt(n * share * (1 - share))
            exponents = _TILTS[:, None, None] * steps + np.log(chances)
            scores = np.sum(special.softmax(exponents, axis=2) * steps, axis=2) @ sizes
            deviances = 2 * (_TILTS * scores - special.logsumexp(exponents, axis=2) @ sizes)
            needed[at] = max(needed[at], np.interp(_DECISIVE, deviances, scores**2))
    excess = np.interp(np.log(carriers + 1e-9), np.log(_SHARES), needed) - _DECISIVE
    # The variance scales the excess alone: a real QTN raises its own carriers' expected values too.
    excess *= variances.clip(min=1) ** 2
    discounts: Floats = np.exp(-excess.clip(max=120) / 2)
    return discounts
