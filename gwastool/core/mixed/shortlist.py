"""Approximate mixed-model statistics for a whole genome, without rotating any SNP."""

import numpy as np

from gwastool.core import parallel
from gwastool.core.arrays import Floats
from gwastool.core.genotypes.packed.products import LANES, squared_products
from gwastool.core.genotypes.packed.store import Panel
from gwastool.core.mixed.fit import Fit
from gwastool.core.regression.least_squares import without

_LEAST_EIGENVECTORS = 12


def whitened_squares(panel: Panel, fit: Fit) -> Floats:
    """Each SNP's squared length, whitened and less the fixed effects, to about 0.1%. Takes n / 32 passes."""
    vectors, weights = fit.spectrum.vectors, fit.root_weights
    fixed_probes = fit.probes(fit.basis)
    squares = np.zeros(panel.m)
    for block in parallel.blocks(panel.n, 16 * LANES):
        probes = vectors[block] * weights[block, None] - fit.basis[:, block].T @ fixed_probes
        squares += squared_products(panel, probes)[0]
    # Below this, rounding error would pass for signal.
    return np.maximum(squares, 1e-3 * np.median(weights) ** 2 * panel.sum_squares)


def rough_scan(panel: Panel, fit: Fit) -> tuple[Floats, Floats]:
    """`Fit.shares` and `whitened_squares`, roughly, in one pass for every 32 fixed effects.

    A SNP's parts along the fixed effects and the leading eigenvectors get their true weights, and the rest
    of it the mean weight. One weight for all would hide the SNPs that follow population structure.
    """
    fixed, values = len(fit.fixed), fit.spectrum.values
    size = min(-(-(fixed + _LEAST_EIGENVECTORS + 1) // LANES) * LANES - 1, panel.n)
    leading = np.eye(size - fixed, panel.n)
    known = np.linalg.qr(np.vstack([fit.fixed, leading]).T)[0].T
    whitened = without(known * fit.root_weights, fit.basis)
    weights, turn = np.linalg.eigh(whitened @ whitened.T)
    rest = slice(len(leading), None)
    mean_weight = np.average(fit.root_weights[rest] ** 2, weights=values[rest] + 1e-9)
    probes = np.vstack([turn.T @ known, fit.residual * fit.root_weights]) @ fit.spectrum.vectors
    last = np.eye(1, size + 1, size)[0]
    corrections, products = squared_products(
        panel, probes, np.append(weights / mean_weight - 1, 0), last / (mean_weight * fit.squares)
    )
    squares = np.maximum(panel.sum_squares + corrections, 1e-3 * panel.sum_squares)
    return products / squares, squares * mean_weight
