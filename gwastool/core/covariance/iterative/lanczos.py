"""One run of block Lanczos, which gives K's leading axes and the distribution of all its eigenvalues.

The distribution is the Gauss quadrature of the random first block.
"""

from typing import NamedTuple

import numpy as np

from gwastool.core.arrays import Floats
from gwastool.core.covariance.iterative.frame import new_axes
from gwastool.core.covariance.markers import Markers
from gwastool.core.genotypes.interface import VECTORS_A_PASS
from gwastool.core.wide import inner, mixed

MOST_RANK = 1024
_LEAST_STEPS = 4
_WORTH_A_STEP, _NEARLY_ALL = 0.02, 0.98  # of what is left of K's trace, and of the whole
_TRIED_RATIO, _SETTLED = 2, 0.004  # for the trace of V^-1
_CONVERGED, _A_COMPONENT = 0.01, 0.003  # residuals, as shares of the eigenvalue


class Basis(NamedTuple):
    """r axes Q, with QKQ' diagonal."""

    vectors: Floats  # (r, n)
    values: Floats  # (r,): descending
    loadings: Floats  # (m, r): ZQ'
    following: Floats  # (b, n): axes for what KQ' has outside Q
    coupling: Floats  # (r, b): QK on those
    counts: Floats  # (r,): how many of K's eigenvalues each of the `values` stands for
    ceiling: float  # above the eigenvalues that Q leaves out


def _counts(values: Floats, raw: Floats, residuals: Floats, n: int) -> Floats:
    """A converged value is one eigenvalue. The others are tilted, so that their number and sum are right."""
    single = (residuals < _CONVERGED * values) & (raw > 0.3) & (raw < 2.5)
    rest, powers = np.where(single, 0, raw), np.vstack([np.ones(len(values)), values])
    wanted = np.array([n - 1, n]) - powers @ single
    tilt = np.linalg.lstsq(powers * rest @ powers.T, wanted - powers @ rest, rcond=1e-6)[0]
    counts: Floats = single + rest * (1 + tilt @ powers).clip(min=0)
    return counts


def lanczos(markers: Markers, components: int) -> Basis:
    """It goes on until the leading `components` are accurate, and for as long as steps explain much of K."""
    n = markers.panel.n
    most = min(max(MOST_RANK, 4 * components), n // 3)
    # The same for every seed, since K does not depend on one.
    signs = 2 * np.random.default_rng(0).integers(2, size=(VECTORS_A_PASS, n)).astype(np.float32) - 1
    constant = np.full((1, n), n**-0.5, np.float32)
    vectors, products = (
        np.empty((most + VECTORS_A_PASS, n), np.float32),
        np.zeros((most + VECTORS_A_PASS,) * 2),
    )
    block, loadings, gains, rank, trace = new_axes(signs, [constant], 1e-3), [], [], 0, 0.0
    while True:
        own = slice(rank, rank := rank + len(block))
        vectors[own] = block
        loadings.append(markers.loadings(block))
        images = markers.combined(loadings[-1])
        products[own, :rank] = inner(images, vectors[:rank])
        gains.append(products.diagonal()[own].sum())
        block, explained = new_axes(images, [constant, vectors[:rank]], 1e-3), sum(gains)
        exhausted = rank >= most or not len(block)
        rewarding = gains[-1] > _WORTH_A_STEP * (n - explained) and explained < _NEARLY_ALL * n
        if not exhausted and (rewarding or len(gains) < _LEAST_STEPS - 1):
            continue
        values, turn = (part[..., ::-1] for part in np.linalg.eigh(products[:rank, :rank]))
        values, coupling = values.clip(min=0), turn[own].T @ (images @ block.T)
        residuals, first = np.linalg.norm(coupling, axis=1), turn[: loadings[0].shape[1]]
        counts = _counts(values, (n - 1) * np.mean(first**2, axis=0), residuals, n)
        trace, before = float(counts @ (1 / (1 + _TRIED_RATIO * values))), trace
        accurate = rank >= components and (residuals <= _A_COMPONENT * values + 1e-3)[:components].all()
        if exhausted or (accurate and abs(trace - before) < _SETTLED * trace):
            single, ceiling = turn.astype(np.float32), 4 * max(gains[-2:]) / VECTORS_A_PASS
            turned = mixed(single.T, vectors[:rank]), values, np.hstack(loadings) @ single
            return Basis(*turned, block, coupling, counts, ceiling if len(block) else 0)
