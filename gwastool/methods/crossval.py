"""Ten-fold cross-validation. Every step that sees the trait is repeated in each fold.

The predictors are those that Sun et al. (2019) compare, and genomic BLUP (VanRaden 2008).
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from gwastool.core import parallel, ranking
from gwastool.core.arrays import Floats, Ints
from gwastool.core.covariance.kinship import kinship_snps
from gwastool.core.covariance.markers import Markers
from gwastool.methods import tslrf
from gwastool.methods.design import FOLDS, Design
from gwastool.methods.genome import Genome
from gwastool.methods.mblasso import mblasso
from gwastool.methods.relatedness import Relatedness
from gwastool.methods.trait import Trait
from gwastool.settings.methods import Model, Prediction

_HIDDEN_UNITS = 5


class Fold:
    """A design on the training samples, and what is needed to carry its fits to the held-out ones.

    The covariates and any kinship matrix do not depend on the trait, so they come from the whole design.
    """

    def __init__(self, whole: Design, number: int) -> None:
        self.held, self.kept = np.flatnonzero(whole.folds == number), np.flatnonzero(whole.folds != number)
        self.whole = whole.relatedness
        panel = whole.panel.store.panel(whole.panel.rows, whole.panel.samples[self.kept])
        varying = np.flatnonzero(panel.varies)
        covariates = whole.covariates
        genome = Genome(panel, whole.genome.chromosomes, whole.genome.positions, whole.genome.in_bp).take(
            varying
        )
        model = Model(seed=whole.seed)
        relatedness, kept = self.whole, np.ix_(self.kept, self.kept)
        self.design = Design(
            Relatedness(
                genome, model, (lambda: relatedness.kinship[kept]) if relatedness.has_matrix else None
            ),
            genome,
            covariates[1:, self.kept],
            [str(index) for index in range(1, len(covariates))],
        )
        self._held_panel = replace(self.design.panel, samples=whole.panel.samples[self.held])
        to_basis = np.linalg.lstsq(covariates[:, self.kept].T, self.design.covariates.T, rcond=1e-8)[0]
        self.held_covariates = to_basis.T @ covariates[:, self.held]

    def genotypes(self, snps: Ints) -> Floats:
        """(SNPs, samples), training samples first, centred on their means and signed as for any forest."""
        rows = np.hstack([panel.centred(snps, np.float32) for panel in (self.design.panel, self._held_panel)])
        rows *= ranking.orientation(rows)[:, None]
        return rows

    def fixed_part(self, response: Floats) -> Floats:
        return (self.design.covariates @ response) @ self.held_covariates

    def _kinship_times(self, vector: Floats) -> Floats:
        """Of the held-out samples with the others, scaled as the design's covariance is."""
        if not self.whole.has_matrix:
            panel = self.design.panel
            snps = kinship_snps(panel)
            markers = Markers(panel.take(snps))
            product: Floats = markers.combined(markers.loadings(vector[None]), self._held_panel.take(snps))[0]
            return product
        within, across = (self.whole.kinship[np.ix_(own, self.kept)] for own in (self.kept, self.held))
        means = within.mean(axis=0)
        scaled: Floats = (across - means) @ vector / (within.diagonal().mean() - means.mean())
        return scaled

    def blup(self, trait: Trait, response: Floats) -> Floats:
        """The fixed effects plus the polygenes, from a mixed model of `response`."""
        fit = trait.null_fit(response)
        polygenes = fit.ratio * self._kinship_times(fit.probes(fit.residual))
        predictions: Floats = fit.effects()[0] @ self.held_covariates + polygenes
        return predictions


def make_folds(design: Design) -> list[Fold]:
    return parallel.each(lambda number: Fold(design, number), range(FOLDS))


def _lmm(fold: Fold, trait: Trait, settings: Prediction) -> Floats:
    return fold.blup(trait, trait.standardised)


def _mblasso(fold: Fold, trait: Trait, settings: Prediction) -> Floats:
    candidates, kept = mblasso(trait, settings.mblasso), len(fold.kept)
    signs = ranking.orientation(fold.design.panel.centred(candidates.snps))
    genetic = (candidates.columns["EFFECT"] * signs / trait.spread) @ fold.genotypes(candidates.snps)
    predictions: Floats = genetic[kept:] + fold.fixed_part(trait.standardised - genetic[:kept])
    return predictions


def _forest(fold: Fold, trait: Trait, settings: Prediction, snps: Ints) -> tuple[Floats, Floats]:
    """Out-of-bag predictions of the training samples, and predictions of the held-out ones."""
    predictions = tslrf.fit_forest(
        fold.genotypes(snps), trait.adjusted, settings.tslrf, fold.design.seed
    ).predictions
    return predictions[: len(fold.kept)], predictions[len(fold.kept) :]


def _tslrf(fold: Fold, trait: Trait, settings: Prediction) -> Floats:
    """A held-out sample has no whitened row: the forest takes genotypes, and BLUP what it leaves."""
    out_of_bag, held = _forest(fold, trait, settings, np.sort(tslrf.lars_selection(trait, settings.tslrf)))
    return held + fold.blup(trait, trait.standardised - out_of_bag)


def _tsrf(fold: Fold, trait: Trait, settings: Prediction) -> Floats:
    return _forest(fold, trait, settings, tslrf.stepwise_selection(trait, settings.tslrf))[
        1
    ] + fold.fixed_part(trait.standardised)


def _rf(fold: Fold, trait: Trait, settings: Prediction) -> Floats:
    return _forest(fold, trait, settings, np.arange(fold.design.panel.m))[1] + fold.fixed_part(
        trait.standardised
    )


def _svr(fold: Fold, trait: Trait, settings: Prediction) -> Floats:
    """The defaults of R's e1071: a radial kernel with gamma 1/m on standardised SNPs, which K determines."""
    from sklearn.svm import SVR

    kinship = fold.whole.kinship
    diagonal = kinship.diagonal()
    distances = diagonal[:, None] + diagonal[fold.kept] - 2 * kinship[:, fold.kept]
    similarity, spread = np.exp(-distances / diagonal.mean()), trait.adjusted.std()
    machine = SVR(kernel="precomputed").fit(similarity[fold.kept], trait.adjusted / spread)
    predictions: Floats = machine.predict(similarity[fold.held]) * spread + fold.fixed_part(
        trait.standardised
    )
    return predictions


def _ann(fold: Fold, trait: Trait, settings: Prediction) -> Floats:
    """Like R's nnet: one small logistic layer, and 100 quasi-Newton steps."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPRegressor

    warnings.simplefilter("ignore", ConvergenceWarning)
    inputs, kept = fold.genotypes(np.arange(fold.design.panel.m)).T, len(fold.kept)
    seed = fold.design.seed % 2**32
    network = MLPRegressor(
        hidden_layer_sizes=[_HIDDEN_UNITS],
        activation="logistic",
        solver="lbfgs",
        max_iter=100,
        random_state=seed,
    ).fit(inputs[:kept], trait.adjusted.astype(np.float32))
    predictions: Floats = network.predict(inputs[kept:]) + fold.fixed_part(trait.standardised)
    return predictions


_PREDICTORS: dict[str, Callable[[Fold, Trait, Prediction], Floats]] = {
    "mblasso": _mblasso,
    "tslrf": _tslrf,
    "tsrf": _tsrf,
    "rf": _rf,
    "lmm": _lmm,
    "svr": _svr,
    "ann": _ann,
}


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
            trait = Trait(fold.design, training)
            predictions[fold.held] += trait.spread * _PREDICTORS[method](fold, trait, settings)
            whole.details += [f"in a fold, {detail}" for detail in trait.details]

    parallel.each(predict, folds)
    errors = np.abs(predictions - values)
    mape = float(np.mean(errors / np.abs(values))) if values.all() else np.nan
    r = float(np.corrcoef(predictions, values)[0, 1]) if np.ptp(predictions) else np.nan
    return Accuracy(predictions, float(errors.mean()), mape, r)
