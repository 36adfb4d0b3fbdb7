"""What a rare allele's evidence is worth when the residuals are far from normal.

Its few carriers then reach a high chi-square by chance more often than a normal trait's would. The chance is
that of the saddlepoint, with carriers drawn from the residuals at random.
"""

import numpy as np
from scipy import special

from gwastool.core.arrays import Floats

_DECISIVE = 22.0  # about the chi-square at which a SNP becomes a call
_SHARES = np.geomspace(1e-5, 0.5, 24)
_TILTS = np.geomspace(0.5, 12, 24)
_CLASSES_A_SPREAD = 8


def tail_discounts(residual: Floats, carriers: Floats) -> Floats:
    """Factors on SNPs' prior odds, given the share of the samples that carry the rarer genotypes of each.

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
    discounts: Floats = np.exp(-excess.clip(max=120) / 2)
    return discounts
