"""One trait on its design: standardised, and as the mixed model tests it."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from gwastool.core import ranking
from gwastool.core.arrays import Floats
from gwastool.core.mixed.fit import Fit
from gwastool.core.mixed.model import Model
from gwastool.core.parallel import once
from gwastool.core.regression.least_squares import without
from gwastool.core.regression.rank_regression import residual_scores
from gwastool.core.significance import normal_scores
from gwastool.errors import TraitError
from gwastool.io.tables.environments import Environments
from gwastool.methods.design import Design
from gwastool.methods.joint import JointTrait
from gwastool.methods.scales import has_ties, looks_normal, unevenness
from gwastool.settings.methods import Test

LEAST_SAMPLES = 30
_CLEARLY_BETTER = 0.9  # ratio of the variances that the covariates leave

Scale = Literal["values", "ranks", "ranked-residuals"]


class Trait:
    def __init__(
        self, design: Design, values: Floats, test: Test = "auto", factors: Sequence[str] = ()
    ) -> None:
        """`values` has one number for each of the design's samples, and is not constant.

        `factors` names the covariates of whole numbers that the design has as factors for this trait's sake.
        """
        self.design, self.values, self.factors = design, values, factors
        self.notes: list[str] = []  # for the screen
        self.details: list[str] = []  # for the log alone
        self.environments: Environments | None = None  # if `values` are their means
        self.joint: JointTrait | None = None  # those of them that are analysed together
        self.binary, self.tied, self._test = len(np.unique(values)) == 2, has_ties(values), test
        largest = np.abs(values).max()
        self.spread = float((values / largest).std(ddof=1) * largest)
        self.standardised = ranking.standardised(values)
        extreme = int(np.abs(self.standardised).argmax())
        if not self.binary and self.standardised[extreme] ** 2 > 0.8 * len(values):
            self.notes.append(
                f"one value, {values[extreme]:g}, holds most of the variance and sways BETA. Is it right?"
            )
        self.adjusted = ranking.settled(without(self.standardised, design.covariates))
        if self.adjusted.std() < 1e-5:
            raise TraitError("the covariates explain the trait completely; is it among them?")

    def null_fit(self, response: Floats) -> Fit:
        covariance, fixed, embedded = self.design.posed(response[None])
        return Fit.by_reml(covariance, fixed, embedded[0])

    @once
    def tests_scores(self) -> bool:
        """Ranks guard against skew and outliers, but bend a sum of effects. A normal trait needs none."""
        if self.binary or self._test == "raw":
            return False
        null = self.raw_null
        return self._test == "scores" or self.tied or not looks_normal(null.covariance.restore(null.residual))

    @once
    def _tested(self) -> tuple[Scale, Floats]:
        """Normal scores, taken before or after the covariates are removed, whichever fits better."""
        if not self.tests_scores:
            return "values", self.standardised
        covariates, scores = self.design.covariates, normal_scores(self.standardised)
        if len(covariates) == 1:
            return "ranks", scores
        left = without(scores, covariates)
        if self.tied:
            # Ranked residuals would order each tie by the covariates, however slight their effect.
            on_own_scale = self.adjusted.var() < _CLEARLY_BETTER * left.var() / scores.var()
            return ("values", self.standardised) if on_own_scale else ("ranks", scores)
        # Ranking first bends an effect that adds to the trait; ranking last, one that multiplies it.
        bins = ranking.equal_count_bins(scores - left, int(np.clip(len(left) // 15, 2, 10)))
        ranked_last = residual_scores(self.standardised, covariates)
        if unevenness(ranked_last, bins) < unevenness(left, bins):
            return "ranked-residuals", ranked_last
        return "ranks", scores

    @property
    def scale(self) -> Scale:
        return self._tested[0]

    @property
    def tested(self) -> Floats:
        return self._tested[1]

    @once
    def raw_null(self) -> Fit:
        """The model without SNPs, for the trait's own values. Effects come from these."""
        return self.null_fit(self.standardised)

    @once
    def tested_null(self) -> Fit:
        """The model without SNPs, for what P values come from."""
        return self.null_fit(self.tested) if self.tests_scores else self.raw_null

    @property
    def model(self) -> Model:
        """What loci are found in."""
        return self.joint.null if self.joint else self.tested_null

    @property
    def has_latent_values(self) -> bool:
        """Redrawing those of ties needs every eigenvector."""
        return self.tied and self.design.covariance.exact

    @property
    def has_any_ties(self) -> bool:
        return self.joint.tied if self.joint else self.tied
