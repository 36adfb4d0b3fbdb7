"""The model of a field trial, fitted by REML (Patterson and Thompson 1971).

    plot = environment + line + line x environment + design factors + noise

Environments are fixed. Lines are random for the variances, and then fixed for their adjusted means. Lines and
their interactions are absorbed in closed form, so only environments and design levels enter a dense matrix.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize, sparse

from gwastool.core.arrays import Floats, Ints

MOST_LEVELS = 10_000  # of environments and design factors together
_LARGEST_RATIO = 1e6
# Environments that share no line are then compared as if their lines were equally good.
_ENVIRONMENT_RIDGE = 1e-8


@dataclass(frozen=True)
class TrialFit:
    """A variance is NaN if the plots cannot tell it from the residual, which then holds it."""

    lines: Ints  # ascending
    means: Floats  # adjusted, in the average environment
    line_variance: float
    interaction_variance: float
    design_variances: Floats
    residual_variance: float
    heritability: float  # of a line's mean, at the average precision


def _indicators(codes: Ints) -> sparse.csr_array:
    """(len(codes), levels that occur)"""
    places = np.unique(codes, return_inverse=True)[1]
    return sparse.csr_array((np.ones(len(places)), places, np.arange(len(places) + 1)))


class _Plots:
    """Ratios are to the residual variance: of lines, of the interaction, and of each design factor."""

    def __init__(self, values: Floats, lines: Ints, environments: Ints, factors: Sequence[Ints]) -> None:
        blocks = [_indicators(codes) for codes in (environments, *factors)]
        self.sizes = [block.shape[1] for block in blocks]
        self.columns = sparse.hstack([*blocks, sparse.csr_array(values[:, None])], format="csr")
        cells = _indicators(lines * (environments.max() + 1) + environments).T.tocsr()
        self.replicates, self._sums = cells.sum(axis=1), cells @ self.columns
        self._of_line = (cells @ _indicators(lines)).sign().T.tocsr()
        self._gram = (self.columns.T @ self.columns).toarray()

    def by_line(self, interaction: float) -> tuple[sparse.csr_array, Floats]:
        """Each line's weighted sums of the columns, and its weight."""
        kept = 1 / (1 + interaction * self.replicates)
        return self._of_line @ (self._sums * kept[:, None]), self._of_line @ (self.replicates * kept)

    def _system(self, ratios: Floats) -> tuple[Floats, Floats, float]:
        """The mixed-model equations with the trait as their last row, the columns' scales, and log det."""
        (totals, weights), (line, interaction) = self.by_line(ratios[1]), ratios[:2]
        taken = totals.T @ (totals * (line / (1 + line * weights) if line < np.inf else 1 / weights)[:, None])
        if interaction:
            taken += self._sums.T @ (
                self._sums * (interaction / (1 + interaction * self.replicates))[:, None]
            )
        scales = np.repeat([1, *np.sqrt(ratios[2:]), 1], [*self.sizes, 1])
        system = (self._gram - taken.toarray()) * scales * scales[:, None]
        system[np.diag_indices_from(system)] += np.repeat(
            [_ENVIRONMENT_RIDGE, *[1] * len(ratios[2:]), 1e-12], [*self.sizes, 1]
        )
        return system, scales, np.log1p(interaction * self.replicates).sum() + np.log1p(line * weights).sum()

    def deviance(self, ratios: Floats) -> tuple[float, float]:
        """With the residual variance."""
        system, _, log_determinant = self._system(ratios)
        roots = linalg.cholesky(system.T, overwrite_a=True, check_finite=False).diagonal()
        freedom = self.columns.shape[0] - self.sizes[0]
        squares = roots[-1] ** 2
        return log_determinant + 2 * np.log(roots[:-1]).sum() + freedom * np.log(squares), squares / freedom

    def effects(self, ratios: Floats) -> Floats:
        """Of the environments and the design levels. An infinite ratio makes the lines fixed."""
        system, scales, _ = self._system(ratios)
        solved: Floats = linalg.cho_solve(linalg.cho_factor(system[:-1, :-1]), system[:-1, -1]) * scales[:-1]
        return solved


def _reml(plots: _Plots, free: Ints) -> Floats:
    def ratios_at(logs: Floats) -> Floats:
        ratios = np.zeros(len(plots.sizes) + 1)
        ratios[free] = np.expm1(logs)  # this reaches 0, and takes a large ratio in its stride
        return ratios

    def deviance(logs: Floats) -> float:
        return plots.deviance(ratios_at(logs))[0]

    start, bounds = np.full(len(free), 0.3), optimize.Bounds(0, np.log(_LARGEST_RATIO))
    found = optimize.minimize(
        deviance, start, method="L-BFGS-B", bounds=bounds, options={"eps": 1e-6, "ftol": 1e-11}
    )
    return ratios_at(found.x)


def fit_trial(values: Floats, lines: Ints, environments: Ints, factors: Sequence[Ints]) -> TrialFit:
    """Every argument has an entry for each plot. A design factor's codes differ between environments."""
    centre, spread, distinct = values.mean(), values.std() or 1, np.unique(lines)
    if len(distinct) == len(values) and not np.ptp(environments):  # nothing to adjust by
        return TrialFit(
            distinct, values[np.argsort(lines)], np.nan, np.nan, np.full(len(factors), np.nan), np.nan, np.nan
        )
    plots = _Plots((values - centre) / spread, lines, environments, factors)
    (places, *levels), cells = plots.sizes, len(plots.replicates)
    known = np.array(
        [
            len(distinct) < len(values),
            len(distinct) < cells < len(values),
            *(places < count < len(values) for count in levels),
        ]
    )
    ratios: Floats = np.zeros(len(known))
    noise = np.nan
    if known[0] and values.std() and len(values) > places + 1:
        ratios = _reml(plots, np.flatnonzero(known))
        noise = float(plots.deviance(ratios)[1] * spread**2)
    start = plots.effects(ratios)[:places]
    rest = _Plots(
        (values - centre) / spread - plots.columns[:, :places] @ start, lines, environments, factors
    )
    effects, (totals, weights) = rest.effects(np.append(np.inf, ratios[1:])), rest.by_line(ratios[1])
    means = totals @ np.append(-effects, 1) / weights + np.mean(start + effects[:places])
    variances = np.where(known, ratios * noise, np.nan)
    heritability = variances[0] / (variances[0] + noise * np.mean(1 / weights))
    return TrialFit(
        distinct, centre + spread * means, variances[0], variances[1], variances[2:], noise, heritability
    )
