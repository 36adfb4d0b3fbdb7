"""How a locus's effects may differ between environments, and the Bayes factor of each pattern.

The effect is the same everywhere, or it has a free deviation in each environment besides, or it belongs to
one environment. Given its pattern it is normal, much as in Urbut et al. (2019).
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from gwastool.core.arrays import Floats, Ints
from gwastool.core.compiling.jit import kernel
from gwastool.core.joint.fit import KIND_ODDS, Scores

SAME, FREE, ALONE = range(3)  # the kinds of pattern. Those from ALONE up are each environment's


def kinds_of_patterns(environments: int) -> Ints:
    return np.arange(ALONE + environments).clip(max=ALONE)


def pattern_odds(kind_odds: Floats, environments: int) -> Floats:
    """Along the first axis."""
    odds: Floats = kind_odds[kinds_of_patterns(environments)]
    odds[ALONE:] /= environments
    return odds


class Evidence(NamedTuple):
    """The priors of p SNPs' effects on their z scores, for R patterns. In single precision."""

    directions: Floats  # (R, E, p): the means of z for an effect of one prior standard deviation
    spreads: Floats  # (E, p): the variances that free deviations add
    probes: Floats  # (R, E, p): a log Bayes factor has the square of the product with z
    constants: Floats  # (R, p): and this


def evidence(loadings: Floats, precisions: Floats, usual: Floats, sizes: Floats) -> Evidence:
    """From (p, E, E) `loadings` and (p, E) `precisions`, for components of variance 1 and standardised SNPs.

    `usual` (E, E) takes effects in the environments to those on the components, for the average SNP. `sizes`
    (3, p) are each kind's prior variances, as shares of the variance in its direction.
    """
    count, by_environment = len(usual), loadings.transpose(2, 1, 0)
    directions = np.empty((ALONE + count, *precisions.T.shape), np.float32)
    directions[:ALONE] = by_environment.sum(axis=0) * np.sqrt(sizes[SAME] / np.sum(usual.sum(axis=1) ** 2))
    directions[ALONE:] = by_environment * np.sqrt(sizes[ALONE] / np.sum(usual**2, axis=0)[:, None, None])
    # Many small deviations are as easy to see as a few large ones.
    spreads = np.ascontiguousarray(precisions.T * sizes[FREE] / np.sqrt(count), np.float32)
    probes = directions.copy()
    probes[FREE] /= 1 + spreads
    widths = 1 + np.einsum("rkp,rkp->rp", probes, directions)
    probes /= np.sqrt(2 * widths)[:, None]
    constants = -np.log(widths) / 2
    constants[FREE] -= np.log1p(spreads).sum(axis=0) / 2
    return Evidence(directions, spreads, probes, constants)


@kernel
def log_factors(prior: Evidence, z: Floats, out: Floats) -> None:
    """Fill (R, p) `out` with the log Bayes factors of the (E, p) scores."""
    size = out.shape[1]
    for pattern in range(len(out)):
        row, constants = out[pattern], prior.constants[pattern]
        for snp in range(size):
            row[snp] = 0
        for component in range(len(z)):
            probe, own = prior.probes[pattern, component], z[component]
            for snp in range(size):
                row[snp] += probe[snp] * own[snp]
        for snp in range(size):
            row[snp] = row[snp] * row[snp] + constants[snp]
    row = out[FREE]
    for component in range(len(z)):
        spread, own = prior.spreads[component], z[component]
        for snp in range(size):
            row[snp] += own[snp] * own[snp] * spread[snp] / (np.float32(2) + np.float32(2) * spread[snp])


def factors_by_size(loadings: Floats, precisions: Floats, usual: Floats, z: Floats, sizes: Floats) -> Floats:
    """(R, p, S) log Bayes factors of (p, E) scores, for each SNP's (3, p, S) choices of sizes."""
    loadings, precisions, z = (np.repeat(part, sizes.shape[2], axis=0) for part in (loadings, precisions, z))
    prior = evidence(loadings, precisions, usual, sizes.reshape(3, -1))
    out = np.empty_like(prior.constants)
    log_factors(prior, np.ascontiguousarray(z.T, np.float32), out)
    return out.reshape(len(out), *sizes.shape[1:])


def chances_of_varying(scores: Scores, sizes: Floats) -> Floats:
    """That each standardised SNP's effect is not the same everywhere, if it has one of these `sizes`."""
    shares, grid = scores.free_shares.clip(min=1e-9), sizes[::2]
    # The scores are in units that hold their own effect, which would understate a large one.
    z = scores.z * np.sqrt(-np.log1p(-shares) / shares)[:, None]
    main, others = (part.ravel() for part in np.meshgrid(grid, grid))
    chances = np.empty(len(z))
    for snp, loadings in enumerate(scores.loadings):
        even = np.full((1, len(loadings)), float(scores.residuals))
        usual, choices = loadings / np.sqrt(scores.residuals), np.array([main, others, others])[:, None]
        logs = special.logsumexp(factors_by_size(loadings[None], even, usual, z[[snp]], choices), axis=(1, 2))
        chances[snp] = 1 - special.softmax(logs + np.log(pattern_odds(KIND_ODDS, len(usual))))[SAME]
    return chances
