"""What a trait's values look like, and their normal scores."""

import numpy as np

from gwastool.core.arrays import Floats, Ints
from gwastool.core.significance import normal_scores

_TIED_SHARE = 0.1
_MOST_ABNORMAL = 5.0  # a chi-square that one normal trait in twenty exceeds


def rank_transformed(values: Floats) -> Floats:
    return normal_scores(np.unique(values, return_inverse=True)[1].astype(float))


def has_ties(values: Floats) -> bool:
    largest = np.unique(values, return_counts=True)[1].max()
    return bool(largest > 1 and largest >= _TIED_SHARE * len(values))


def _scaled(residual: Floats) -> Floats:
    scaled: Floats = (residual - residual.mean()) / max(float(residual.std()), 1e-12)
    return scaled


def looks_normal(residual: Floats, among: int = 1) -> bool:
    """By its skew and kurtosis (Jarque and Bera 1987). Light tails do no harm, so do not count.

    `among` is how many are looked at, of which some would look odd by chance.
    """
    scaled = _scaled(residual)
    skew, excess = np.mean(scaled**3), max(float(np.mean(scaled**4)) - 3, 0)
    return bool(len(residual) * (skew**2 / 6 + excess**2 / 24) < _MOST_ABNORMAL + 2 * np.log(among))


def unevenness(residual: Floats, bins: Ints) -> float:
    """A chi-square for differences of mean and variance between the bins."""
    scaled = _scaled(residual)
    means, squares = np.bincount(bins, scaled), np.bincount(bins, scaled**2 - 1)
    return float(np.sum((means**2 + squares**2 / 2) / np.maximum(np.bincount(bins), 1)))
