"""The expectation-maximisation Bayesian lasso (Xu 2010). Rows are variables.

Each effect u_j is N(0, v_j), and the prior on v_j drives most variances to 0. A step takes the posterior of u
given v, and then sets v_j to E[u_j^2] / 3.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from gwastool.core.arrays import Floats

_MOST_ITERATIONS = 200
_TOLERANCE = 1e-8
# Such a variance shrinks threefold each iteration, and its effect is far below any that is tested.
_VANISHED = 1e-11


@dataclass(frozen=True)
class BlassoFit:
    effects: Floats
    residual_variance: float
    converged: bool  # false if it stopped at its cap of iterations


def _inverse_root(matrix: Floats) -> Floats:
    """R with R'R the inverse of the identity plus `matrix`, which is overwritten."""
    matrix.flat[:: len(matrix) + 1] += 1
    root: Floats = lapack.dtrtri(
        np.linalg.cholesky(np.asarray(matrix, np.float64)).T, lower=0, overwrite_c=1
    )[0].T
    return root


def _posterior(genotypes: Floats, gram: Floats | None, ratios: Floats, data: Floats) -> tuple[Floats, Floats]:
    """With H = I + Z diag(ratios) Z': `data` times H's inverse, and each SNP's share of variance left."""
    spread = np.sqrt(ratios)
    if gram is None:
        scaled = genotypes * spread[:, None]
        root = _inverse_root(scaled.T @ scaled)
        whitened = scaled @ root.T
        return data @ root.T @ root, 1 - np.einsum("ij,ij->i", whitened, whitened)
    root = _inverse_root(gram * spread * spread[:, None])
    effects = (data @ genotypes.T * spread) @ root.T @ root * spread
    return data - effects @ genotypes, np.einsum("ij,ij->j", root, root)


def em_blasso(genotypes: Floats, trait: Floats, covariates: Floats) -> BlassoFit:
    """Shrunken effects of (k, n) genotypes, beside (c, n) covariates. The trait has unit variance."""
    count, n = genotypes.shape
    data = np.vstack([covariates, trait])
    fixed = np.linalg.solve(covariates @ covariates.T, covariates @ trait)
    residual = trait - fixed @ covariates
    noise = residual @ residual / n
    squares = np.einsum("ij,ij->i", genotypes, genotypes)
    variances = (genotypes @ residual / squares) ** 2 + noise / squares
    live, gram, all_effects = np.arange(count), None, np.zeros(count)
    for _ in range(_MOST_ITERATIONS):
        if not len(live):
            break
        if gram is None and len(live) <= n:
            gram = genotypes @ genotypes.T
        solved, unexplained = _posterior(genotypes, gram, variances / noise, data)
        new_fixed = np.linalg.solve(solved[:-1] @ covariates.T, solved[:-1] @ trait)
        error = solved[-1] - new_fixed @ solved[:-1]
        all_effects[live] = effects = variances / noise * (genotypes @ error)
        new_variances = (effects**2 + variances * unexplained) / 3
        # The floor keeps H invertible when the SNPs explain the trait exactly.
        new_noise = max((trait - new_fixed @ covariates) @ error / n, 1e-9)
        change = np.concatenate([new_fixed - fixed, [new_noise - noise], new_variances - variances])
        fixed, noise, variances = new_fixed, new_noise, new_variances
        if change @ change / (len(fixed) + 1 + count) < _TOLERANCE:
            break
        if not (keep := variances > _VANISHED * noise).all():
            all_effects[live[~keep]] = 0
            live, genotypes, variances = live[keep], genotypes[keep], variances[keep]
            gram = None if gram is None else gram[keep][:, keep]
    else:
        return BlassoFit(all_effects, float(noise), converged=False)
    return BlassoFit(all_effects, float(noise), converged=True)
