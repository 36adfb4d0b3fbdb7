"""What is taken out of a trait before its QTNs are sought, as SNPs would otherwise be fitted to it."""

from typing import NamedTuple

import numpy as np

from gwastool.core.arrays import Floats
from gwastool.core.significance import p_value
from gwastool.methods.prediction.mixed import solve
from gwastool.methods.prediction.target import Target
from gwastool.methods.trait import Trait

_FAMILIES_P = 1e-6
_LIMIT = 2.5 * np.sqrt(np.pi / 2)  # in mean absolute errors, which makes 2.5 standard deviations


class Offsets(NamedTuple):
    trained: Floats
    own: Floats  # of the target's samples


def family_offsets(target: Target, trait: Trait) -> Offsets | None:
    """For families that show in the missing calls, if they differ by more than their kinship explains."""
    if target.missing_patterns is None:
        return None
    (trained, own), response, design = target.missing_patterns, trait.standardised, trait.design
    count, freedom = len(trained), design.panel.n - len(design.covariates) - len(trained)
    weights = solve(design, np.vstack([response, trained]), trait.raw_null.ratio)[0]
    products = trained @ weights.T
    # The ridge gives no effect to a pattern that the covariates explain.
    effects = np.linalg.solve(
        products[:, 1:] + 1e-6 * np.diag(np.square(trained).sum(axis=1)), products[:, 0]
    )
    share = min(float(effects @ products[:, 0] / (weights[0] @ response)), 0.9999)
    if freedom < 2 * count or p_value(share, freedom, count) > _FAMILIES_P:
        return None
    effects *= 1 - (1 - share) / freedom / (share / count)  # as James and Stein shrink
    return Offsets(effects @ trained, effects @ own)


def without_outliers(trait: Trait) -> Floats:
    """The standardised values, with those that lie far from what their relatives predict drawn in."""
    values = trait.standardised
    if trait.tied:
        return values
    weights = solve(trait.design, values[None], trait.raw_null.ratio)[0][0]
    errors = weights * (weights @ values) / (weights @ weights)  # about those of leaving each sample out
    limit = _LIMIT * np.abs(errors).mean()
    drawn_in: Floats = values - errors + errors.clip(-limit, limit)
    return drawn_in
