"""Each way to predict a trait. Besides the mixed models, they are those that Sun et al. (2019) compare."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gwastool.core.arrays import Floats, Ints
from gwastool.methods import tslrf
from gwastool.methods.averaging import sample_effects
from gwastool.methods.mblasso import mblasso
from gwastool.methods.prediction import mixed
from gwastool.methods.prediction.adjustments import Offsets, family_offsets, without_outliers
from gwastool.methods.prediction.target import Target
from gwastool.methods.trait import Trait
from gwastool.settings.methods import Prediction

_HIDDEN_UNITS = 5
_DRAWS = 128


@dataclass(frozen=True)
class Fitted:
    """In standard deviations of the trait, about its mean."""

    values: Floats  # of the target's samples
    effects: Floats | None = None  # of the design's SNPs, if the values are their sum and a constant
    variances: Callable[[], mixed.Variances] | None = None
    offsets: Offsets | None = None  # in the values, beside that sum


def _blup(target: Target, response: Floats, ratio: float) -> tuple[Floats, Floats | None]:
    """The fixed effects plus the polygenes, and the SNPs' effects."""
    weights, fixed = mixed.solve(target.design, response[None], ratio)
    polygenes, effects = target.polygenes(ratio * weights[0])
    return fixed[0] @ target.covariates + polygenes, effects


def _lmm(target: Target, trait: Trait, settings: Prediction) -> Fitted:
    null = trait.raw_null
    ratio, variance = null.ratio, null.ratio * null.squares / (null.freedom + 1)
    return Fitted(
        *_blup(target, trait.standardised, ratio), lambda: mixed.of_polygenes(target, ratio, variance)
    )


def _bayes(target: Target, trait: Trait, settings: Prediction) -> Fitted:
    """Any families' offsets, the QTNs' expected effects, and BLUP of what they leave."""
    design, offsets = trait.design, family_offsets(target, trait)
    rest = Trait(design, trait.standardised - offsets.trained, "raw") if offsets else trait
    response, unit = (rest.values, rest.spread) if offsets else (trait.standardised, 1)
    draws = sample_effects(Trait(design, unit * without_outliers(rest), "raw"), _DRAWS)
    trained, own = (panel.take(draws.snps).scores(draws.expected) for panel in (design.panel, target.panel))
    values, effects = _blup(target, response - trained, draws.heritability / (1 - draws.heritability))
    if effects is not None:
        effects[draws.snps] += draws.expected

    def variances() -> mixed.Variances:
        before, left = mixed.with_qtns(target, draws)
        if offsets is None:
            return mixed.Variances(before, left)
        between = offsets.trained.var()
        return mixed.Variances(before + between, left + between * (offsets.own == 0))

    return Fitted(values + own + (offsets.own if offsets else 0), effects, variances, offsets)


def _mblasso(target: Target, trait: Trait, settings: Prediction) -> Fitted:
    candidates, effects = mblasso(trait, settings.mblasso), np.zeros(target.panel.m)
    effects[candidates.snps] = found = candidates.columns["EFFECT"] / trait.spread
    trained, own = (found @ panel.centred(candidates.snps) for panel in (trait.design.panel, target.panel))
    return Fitted(own + target.fixed_part(trait.standardised - trained), effects)


def _forest(target: Target, trait: Trait, settings: Prediction, snps: Ints) -> tuple[Floats, Floats]:
    """Of the design's samples and of the target's, each by the trees that did not see it."""
    forest = tslrf.fit_forest(target.genotypes(snps), trait.adjusted, settings.tslrf, target.design.seed)
    out_of_bag, own = np.split(forest.predictions, [len(trait.values)])
    own[target.trained[0]] = out_of_bag[target.trained[1]]
    return out_of_bag, own


def _tslrf(target: Target, trait: Trait, settings: Prediction) -> Fitted:
    """A new sample has no whitened row: the forest takes genotypes, and BLUP what it leaves."""
    out_of_bag, own = _forest(target, trait, settings, np.sort(tslrf.lars_selection(trait, settings.tslrf)))
    left = trait.standardised - out_of_bag
    return Fitted(own + _blup(target, left, trait.null_fit(left).ratio)[0])


def _tsrf(target: Target, trait: Trait, settings: Prediction) -> Fitted:
    own = _forest(target, trait, settings, tslrf.stepwise_selection(trait, settings.tslrf))[1]
    return Fitted(own + target.fixed_part(trait.standardised))


def _rf(target: Target, trait: Trait, settings: Prediction) -> Fitted:
    own = _forest(target, trait, settings, np.arange(target.panel.m))[1]
    return Fitted(own + target.fixed_part(trait.standardised))


def _svr(target: Target, trait: Trait, settings: Prediction) -> Fitted:
    """The defaults of R's e1071: a radial kernel with gamma 1/m on standardised SNPs, which K determines."""
    from sklearn.svm import SVR

    (within, across, own), spread = target.kinships(), trait.adjusted.std()
    diagonal = within.diagonal()

    def similarity(kinship: Floats, theirs: Floats) -> Floats:
        kernel: Floats = np.exp((2 * kinship - theirs[:, None] - diagonal) / diagonal.mean())
        return kernel

    machine = SVR(kernel="precomputed").fit(similarity(within, diagonal), trait.adjusted / spread)
    return Fitted(machine.predict(similarity(across, own)) * spread + target.fixed_part(trait.standardised))


def _ann(target: Target, trait: Trait, settings: Prediction) -> Fitted:
    """Like R's nnet: one small logistic layer, and 100 quasi-Newton steps."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPRegressor

    warnings.simplefilter("ignore", ConvergenceWarning)
    trained, own = np.split(target.genotypes(np.arange(target.panel.m)).T, [len(trait.values)])
    network = MLPRegressor(
        hidden_layer_sizes=[_HIDDEN_UNITS],
        activation="logistic",
        solver="lbfgs",
        max_iter=100,
        random_state=target.design.seed % 2**32,
    ).fit(trained, trait.adjusted.astype(np.float32))
    return Fitted(network.predict(own) + target.fixed_part(trait.standardised))


PREDICTORS: dict[str, Callable[[Target, Trait, Prediction], Fitted]] = {
    "bayes": _bayes,
    "lmm": _lmm,
    "mblasso": _mblasso,
    "tslrf": _tslrf,
    "tsrf": _tsrf,
    "rf": _rf,
    "svr": _svr,
    "ann": _ann,
}
