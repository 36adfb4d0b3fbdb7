"""What is predicted for every line: the trait, and in a trial each of its environments."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gwastool.core import parallel
from gwastool.core.arrays import Floats, Ints
from gwastool.core.regression.least_squares import without
from gwastool.errors import TraitError
from gwastool.methods.prediction.adjustments import Offsets
from gwastool.methods.prediction.mixed import Variances
from gwastool.methods.prediction.predictors import PREDICTORS
from gwastool.methods.prediction.target import Target, design_among
from gwastool.methods.trait import LEAST_SAMPLES, Trait
from gwastool.settings.methods import Prediction


@dataclass(frozen=True)
class Predicted:
    """In the trait's units."""

    observed: Floats  # of the design's samples, with NaN for those that an environment lacks
    values: Floats  # of the target's
    effects: Floats | None  # of the design's SNPs
    intercept: float  # the value of a line without any A1, if there are effects
    variances: Variances | None
    offsets: Offsets  # what the effects and the intercept leave of the values

    @property
    def reliabilities(self) -> Floats:
        if self.variances is None:
            return np.full(len(self.values), np.nan)
        shares: Floats = 1 - self.variances.left / (self.variances.before + 1e-300)
        return np.where(self.variances.before > 0, shares.clip(0, 1), 0)


def _predicted(target: Target, trait: Trait, settings: Prediction, rows: Ints) -> Predicted:
    """Its effects are those of the store's `rows`, which hold the design's."""
    fitted, panel = PREDICTORS[settings.method[0]](target, trait, settings), target.panel
    values = trait.values.mean() + trait.spread * fitted.values.astype(float)
    variances = None
    if fitted.variances:
        variances = Variances(*(trait.spread**2 * own.astype(float) for own in fitted.variances()))
    none = Offsets(np.zeros(len(trait.values)), np.zeros(panel.n))
    trained, own = fitted.offsets or none
    offsets = Offsets(trait.spread * trained, trait.spread * own)
    if fitted.effects is None:
        return Predicted(trait.values, values, None, np.nan, variances, offsets)
    effects = np.zeros(len(rows))
    effects[np.searchsorted(rows, panel.rows)] = tested = trait.spread * fitted.effects
    constant = np.mean(values - offsets.own - panel.scores(tested))
    intercept = constant - tested @ (panel.mean + panel.store.ploidy / 2)
    return Predicted(trait.values, values, effects, float(intercept), variances, offsets)


def _baselines(trait: Trait, main: Predicted) -> Floats:
    """Each line's mean, drawn towards its prediction as far as it lacks environments.

    The mean of a line that was grown in few holds their own deviations, which would then go unseen.
    """
    assert trait.environments
    if main.effects is None:
        return trait.values
    grown, design = np.isfinite(trait.environments.values), trait.design
    absent = (len(grown) - grown.sum(axis=0)) / (len(grown) - 1)
    fitted = design.panel.scores(main.effects) + main.offsets.trained
    left = without(trait.values - fitted, design.covariates)
    baselines: Floats = trait.values - absent * left
    return baselines


def _in_environment(
    target: Target, trait: Trait, main: Predicted, baselines: Floats, observed: Floats, settings: Prediction
) -> Predicted:
    """A multiple of the main effect, and a prediction of its own for what the `baselines` leave.

    That part is unknown, and so is the reliability, where too few lines were grown.
    """
    design, seen = trait.design, np.flatnonzero(~np.isnan(observed))
    means, own, slope, rest = trait.values[seen], observed[seen], 1.0, None
    if len(seen) >= LEAST_SAMPLES and np.ptp(means):
        if len(seen) < len(observed):
            target = Target(
                design_among(design, seen, matrix=False), target.panel.store, target.panel.samples
            )
        try:
            free = without(means, target.design.covariates)
            slope = float(free @ own / (free @ free + 1e-300))
            if (left := own - slope * baselines[seen]).std() > 1e-6 * own.std() > 0:
                rest = _predicted(target, Trait(target.design, left, "raw"), settings, design.panel.rows)
        except TraitError:
            slope = 1.0
    if rest is None:
        shift = float(np.mean(own - slope * means))
        zeros = np.zeros(len(main.values))
        rest = Predicted(own, zeros + shift, np.zeros(design.panel.m), shift, None, Offsets(0 * own, zeros))
    variances = None
    if main.variances and rest.variances:
        variances = Variances(
            *(slope**2 * one + other for one, other in zip(main.variances, rest.variances, strict=True))
        )
    effects = None if main.effects is None or rest.effects is None else slope * main.effects + rest.effects
    values, intercept = slope * main.values + rest.values, slope * main.intercept + rest.intercept
    offsets = main.offsets._replace(own=slope * main.offsets.own + rest.offsets.own)
    return Predicted(observed, values, effects, intercept, variances, offsets)


def predict(target: Target, trait: Trait, settings: Prediction) -> Iterator[tuple[str | None, Predicted]]:
    """For the trait itself, and then under the name of each environment."""
    main = _predicted(target, trait, settings, target.panel.rows)
    yield None, main
    if (places := trait.environments) and len(places.names) > 1:
        grown = [pair for pair in zip(places.names, places.values, strict=True) if np.isfinite(pair[1]).any()]
        baselines = _baselines(trait, main)
        yield from parallel.each(
            lambda own: (own[0], _in_environment(target, trait, main, baselines, own[1], settings)), grown
        )
