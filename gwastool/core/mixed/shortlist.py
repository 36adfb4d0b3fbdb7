"""Approximate mixed-model statistics for a whole genome, without embedding any SNP."""

import numpy as np

from gwastool.core import parallel
from gwastool.core.arrays import Floats
from gwastool.core.genotypes.interface import VECTORS_A_PASS, Panel
from gwastool.core.mixed.fit import Fit
from gwastool.core.regression.least_squares import without

_LEAST_EIGENVECTORS = 12


def whitened_squares(panel: Panel, fit: Fit) -> Floats:
    """Each SNP's squared length, whitened and less the fixed effects, to about 0.1%. A pass takes 32 axes."""
    fixed_probes, axes, roots = fit.probes(fit.basis), fit.covariance.vectors, fit.whiten.root_weights
    if len(axes) < panel.n:
        weights = np.append(roots[: len(axes)] ** 2 - roots[-1] ** 2, np.full(len(fixed_probes), -1))
        departures = panel.squared_products(np.vstack([axes, fixed_probes]), weights)[0]
        squares = roots[-1] ** 2 * panel.sum_squares + departures
    else:
        squares = np.zeros(panel.m)
        for block in parallel.blocks(panel.n, 16 * VECTORS_A_PASS):
            probes = axes[block] * roots[block, None] - fit.basis[:, block].T @ fixed_probes
            squares += panel.squared_products(probes)[0]
    # Below this, rounding error would pass for signal.
    floored: Floats = np.maximum(squares, 1e-3 * fit.whiten.median_weight() * panel.sum_squares)
    return floored


def rough_scan(panel: Panel, fit: Fit) -> tuple[Floats, Floats]:
    """`Fit.shares` and `whitened_squares`, roughly, in one pass for every 32 fixed effects.

    A SNP's parts along the fixed effects and the leading eigenvectors get their true weights, and the rest
    of it the mean weight. One weight for all would hide the SNPs that follow population structure.
    """
    fixed = len(fit.fixed)
    size = min(-(-(fixed + _LEAST_EIGENVECTORS + 1) // VECTORS_A_PASS) * VECTORS_A_PASS - 1, panel.n)
    leading = fit.covariance.leading(size - fixed)[1]
    known, size = np.linalg.qr(np.vstack([fit.fixed, leading]).T)[0].T, fixed + len(leading)
    whitened = without(fit.whiten(known), fit.basis)
    weights, turn = np.linalg.eigh(whitened @ whitened.T)
    mean_weight = fit.whiten.mean_weight(len(leading))
    probes = fit.covariance.restore(np.vstack([turn.T @ known, fit.whiten(fit.residual)]))
    last = np.eye(1, size + 1, size)[0]
    corrections, products = panel.squared_products(
        probes, np.append(weights / mean_weight - 1, 0), last / (mean_weight * fit.squares)
    )
    squares = np.maximum(panel.sum_squares + corrections, 1e-3 * panel.sum_squares)
    return products / squares, squares * mean_weight
