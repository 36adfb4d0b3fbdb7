"""Ten-fold cross-validation. Every step that sees the trait is repeated in each fold."""

from dataclasses import dataclass

import numpy as np

from gwastool.core import parallel
from gwastool.core.arrays import Floats
from gwastool.methods.design import FOLDS, Design
from gwastool.methods.prediction.predictors import PREDICTORS
from gwastool.methods.prediction.target import Fold
from gwastool.methods.trait import Trait
from gwastool.settings.methods import Prediction


def make_folds(design: Design) -> list[Fold]:
    return parallel.each(lambda number: Fold(design, number), range(FOLDS))


@dataclass(frozen=True)
class Accuracy:
    predictions: Floats  # trait units
    mae: float
    mape: float  # a fraction; NaN if a value is 0
    r: float


def cross_validate(method: str, folds: list[Fold], whole: Trait, settings: Prediction) -> Accuracy:
    values = whole.values
    predictions = np.empty(len(values))

    def predict(fold: Fold) -> None:
        training = values[fold.kept]
        predictions[fold.held] = training.mean()
        if np.ptp(training):
            trait = Trait(fold.design, training, "raw")
            predictions[fold.held] += trait.spread * PREDICTORS[method](fold, trait, settings).values
            whole.details += [f"in a fold, {detail}" for detail in trait.details]

    parallel.each(predict, folds)
    errors = np.abs(predictions - values)
    mape = float(np.mean(errors / np.abs(values))) if values.all() else np.nan
    r = float(np.corrcoef(predictions, values)[0, 1]) if np.ptp(predictions) else np.nan
    return Accuracy(predictions, float(errors.mean()), mape, r)
