"""A trait in several environments, or several traits together, on one design."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gwastool.core import ranking
from gwastool.core.arrays import Floats
from gwastool.core.joint.cells import Cells
from gwastool.core.joint.fit import JointFit
from gwastool.core.mixed.fit import Fit
from gwastool.core.parallel import once
from gwastool.core.regression.least_squares import without
from gwastool.errors import TraitError
from gwastool.io.tables.environments import Environments
from gwastool.methods.design import Design
from gwastool.methods.scales import has_ties, looks_normal, rank_transformed
from gwastool.settings.methods import Test
from gwastool.wording import some_of

MOST_ENVIRONMENTS, _LINES_AN_ENVIRONMENT = 100, 4
_CONTRASTS = 2
_LEAST_FOR_TIES = 30  # among fewer lines, two equal values say nothing of the trait


def _each_changed(values: Floats, change: Callable[[Floats], Floats]) -> Floats:
    changed = values.copy()
    for row in changed:
        if len(np.unique(own := row[~np.isnan(row)])) > 1:
            row[~np.isnan(row)] = change(own)
    return changed


def ranked_environments(given: Environments) -> Environments:
    return Environments(given.names, _each_changed(given.values, rank_transformed), np.sign(given.units))


@dataclass
class JointTrait:
    design: Design
    environments: Environments
    test: Test

    @once
    def spreads(self) -> Floats:
        """(E,) the trait's units in one of ours."""
        units = self.environments.units
        return units * float(np.nanstd(self.environments.values / units[:, None], axis=1).mean())

    @once
    def _values(self) -> Floats:
        values = self.environments.values
        return ranking.settled((values - np.nanmean(values, axis=1, keepdims=True)) / self.spreads[:, None])

    @once
    def tied(self) -> bool:
        return any(
            len(own := row[~np.isnan(row)]) >= _LEAST_FOR_TIES and has_ties(own) for row in self._values
        )

    @once
    def _cells(self) -> Cells:
        return Cells(self._values, self.design.covariates)

    def _fit(self, filled: Floats, cells: Cells) -> JointFit:
        # The mean is more heritable than any environment, and so needs a solution of its own.
        covariance, fixed, embedded = self.design.posed(np.vstack([filled, filled.mean(axis=0)]))
        return JointFit.by_reml(covariance, fixed, embedded[:-1], None if cells.complete else cells.noise())

    @property
    def raw(self) -> Floats:
        """(E, n), with absent cells filled."""
        return self._cells.filled()

    @once
    def raw_null(self) -> JointFit:
        """Of the trait's own values. Effects come from these."""
        return self._fit(self.raw, self._cells)

    @once
    def ranked(self) -> list[bool]:
        """Which environments are tested on their normal scores."""
        if self.test != "auto":
            return [self.test == "scores"] * len(self._values)
        # Subpopulations may differ by more than the noise, and make a normal trait look skewed.
        null = self.raw_null
        fits = (Fit.by_reml(null.covariance, null.fixed, row) for row in null.traits)
        residuals = null.covariance.restore(np.array([fit.residual for fit in fits]))
        pairs = zip(residuals, ~np.isnan(self._values), strict=True)
        return [self.tied or not looks_normal(row[seen], len(residuals)) for row, seen in pairs]

    @once
    def _tested(self) -> tuple[Floats, Cells]:
        values, cells, ranked = self._values.copy(), self._cells, np.array(self.ranked)
        if ranked.any():
            values[ranked] = _each_changed(values[ranked], lambda own: rank_transformed(own) * own.std())
            cells = Cells(values, self.design.covariates)
        return cells.filled(tamed=self.test != "raw"), cells

    @property
    def tested(self) -> Floats:
        """(E, n), with absent cells filled."""
        return self._tested[0]

    @once
    def null(self) -> JointFit:
        """The model without SNPs, for what P values come from."""
        filled, cells = self._tested
        if np.array_equal(filled, self.raw):
            return self.raw_null
        fit = self._fit(filled, cells)
        # Ranks make each environment normal, but not the table: a line's noise may still follow its level.
        return fit.heeding_residuals(cells.noise()) if any(self.ranked) else fit

    def contrasts(self) -> Floats:
        """(k, n): the ways in which lines differ most in their response to the environments."""
        deviations = without(self.tested - self.tested.mean(axis=0), self.design.covariates)
        axes = np.linalg.eigh(deviations @ deviations.T)[1][:, ::-1]
        rows: Floats = axes[:, : min(_CONTRASTS, len(axes) - 1)].T @ deviations
        return rows * ranking.orientation(rows)[:, None]


def _explained(row: Floats, covariates: Floats) -> bool:
    seen = ~np.isnan(row)
    if len(covariates) == 1 or seen.sum() <= len(covariates) + _LINES_AN_ENVIRONMENT:
        return False
    values, known = ranking.standardised(row[seen]), covariates[:, seen].T
    return bool((values - known @ np.linalg.lstsq(known, values)[0]).std() < 1e-5)


def joined(
    design: Design, given: Environments, test: Test, to_rank: bool, notes: list[str]
) -> JointTrait | None:
    """None if only the means can be analysed. What is left out goes to `notes`."""
    varying = given.varying()
    most = min(MOST_ENVIRONMENTS, (design.panel.n - len(design.covariates)) // _LINES_AN_ENVIRONMENT)
    if len(varying.names) > most:
        notes.append(f"its means are analysed, as {design.panel.n} samples can join only {most} environments")
        return None
    own = varying.independent()
    for before, after, cause in (
        (given, varying, "too few samples differ"),
        (varying, own, "the others give its values"),
    ):
        if idle := [name for name in before.names if name not in after.names]:
            notes.append(f"in the means but not in the joint model, as {cause}: {some_of(idle)}")
    for name, row in zip(own.names, own.values, strict=True):
        if _explained(row, design.covariates):
            raise TraitError(f"the covariates explain {name} completely; leave it out of them")
    if to_rank:
        own = ranked_environments(own)
    return JointTrait(design, own, test) if len(own.names) > 1 else None
