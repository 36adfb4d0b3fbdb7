"""A genotype store and a covariance written as plainly as they can be, from the interfaces alone."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from sklearn.metrics import mutual_info_score

from gwastool.core.covariance.interface import Covariance, Diagonal, Whitening
from gwastool.core.genotypes.interface import Panel, Store, Tally


def not_needed(*_):
    raise NotImplementedError("only qc and ancestries use this")


class PlainStore(Store):
    """(m, n) copies of A1, with NaN for a missing call. They need not be whole."""

    first_twins = coded = not_needed

    def __init__(self, copies, ploidy=2):
        self.copies, self.ploidy, self.sample_count = copies, ploidy, copies.shape[1]

    def count_by_sample(self, rows):
        calls = np.rint(self.copies[rows])
        return np.array([np.isnan(calls).sum(axis=0), ((calls > 0) & (calls < self.ploidy)).sum(axis=0)])

    def panel(self, rows, samples):
        values = self.copies[np.ix_(rows, samples)] - self.ploidy / 2
        mean = np.nanmean(values, axis=1)
        return PlainPanel(self, rows, samples, mean, np.nansum((values - mean[:, None]) ** 2, axis=1))


@dataclass(frozen=True)
class PlainPanel(Panel):
    prune = not_needed

    def take(self, snps):
        return PlainPanel(self.store, self.rows[snps], self.samples, self.mean[snps], self.sum_squares[snps])

    def copies(self, snps):
        return self.store.copies[np.ix_(self.rows[snps], self.samples)]

    def centred(self, snps, dtype=np.float64, scale=None):
        centred = np.nan_to_num(self.copies(snps) - self.store.ploidy / 2 - self.mean[snps, None])
        return (centred if scale is None else centred * scale[:, None]).astype(dtype)

    def tally(self):
        copies, ploidy = self.copies(slice(None)), self.store.ploidy
        mixed = (np.rint(copies) > 0) & (np.rint(copies) < ploidy)
        return Tally(np.isfinite(copies).sum(axis=1), mixed.sum(axis=1), np.nansum(copies, axis=1), ploidy)

    def squared_products(self, vectors, sum_weights=1.0, peak_weights=1.0):
        squares = (self.centred(slice(None)) @ vectors.T) ** 2
        return (squares * sum_weights).sum(axis=1), (squares * peak_weights).max(axis=1)

    def classes(self):
        calls = np.rint(self.copies(slice(None)))
        return np.array([(calls == count).sum(axis=1) for count in range(self.store.ploidy + 1)]).T

    def squared_deviations(self, vectors, sum_weights=1.0, peak_weights=1.0):
        rows = np.zeros((self.m, self.n))
        for row, calls in zip(rows, np.rint(self.copies(slice(None))), strict=True):
            called = calls[~np.isnan(calls)]
            curved = called * (self.store.ploidy - called)
            rest = curved - np.polyval(np.polyfit(called, curved, 1), called)
            row[~np.isnan(calls)] = rest / np.linalg.norm(rest) if rest.std() > 1e-6 else 0
        squares = (rows @ vectors.T) ** 2
        return (squares * sum_weights).sum(axis=1), (squares * peak_weights).max(axis=1)

    def mutual_information(self, bins):
        return np.array(
            [mutual_info_score(bins, row.astype(int)) for row in np.rint(self.copies(slice(None)))]
        )


class PlainWhitening(Whitening):
    def __init__(self, kinship, ratio):
        variance = ratio * kinship + np.eye(len(kinship))
        self._root = linalg.inv(linalg.sqrtm(variance).real)
        self._kinship, self.log_determinant = kinship, np.linalg.slogdet(variance)[1]

    def __call__(self, embedded):
        return embedded @ self._root

    def rows(self, block):
        return self._root[block]

    def mean_weight(self, skipped):
        return np.trace(self._root @ self._kinship @ self._root) / np.trace(self._kinship)

    def median_weight(self):
        return np.median(self._root.diagonal()) ** 2


class PlainDiagonal(Diagonal):
    def __init__(self, kinship):
        values, vectors = linalg.eigh(kinship)
        self.values, self._vectors = values[::-1].clip(min=0), vectors[:, ::-1]

    def embed(self, rows):
        return (rows @ self._vectors).astype(np.float32)

    def restore(self, embedded):
        return embedded @ self._vectors.T

    def redraw_within(self, residual, bounds, variances, random):
        precision, moved = self._vectors / variances @ self._vectors.T, residual.copy()
        for sample in np.flatnonzero(bounds[0] < bounds[1]):
            (low, high, leak), spread = bounds[:, sample], precision[sample, sample] ** -0.5
            mean = moved[sample] - precision[sample] @ moved * spread**2
            moved[sample] = random.normal(mean, spread)
            while not low < moved[sample] < high and random.random() > leak:
                moved[sample] = random.normal(mean, spread)
        return moved


class PlainCovariance(Covariance):
    """It works on the samples themselves."""

    most_negative = 0.0

    def __init__(self, matrix):
        self.n = len(matrix)
        centring = np.eye(self.n) - 1 / self.n
        self._kinship = centring @ matrix @ centring
        self._kinship /= self._kinship.diagonal().mean()

    def embed(self, rows):
        return rows.copy()

    restore = embed

    def leading(self, count):
        values, vectors = linalg.eigh(self._kinship)
        return values[::-1][:count], vectors.T[::-1][:count]

    def whitening(self, ratio):
        return PlainWhitening(self._kinship, ratio)

    def likelihood_terms(self, embedded):
        def terms(ratio):
            variance = ratio * self._kinship + np.eye(self.n)
            return embedded @ np.linalg.solve(variance, embedded.T), np.linalg.slogdet(variance)[1]

        return terms

    def diagonal(self):
        return PlainDiagonal(self._kinship)

    def lengths(self, embedded, ratios):
        return np.array([self.likelihood_terms(embedded)(ratio)[0].diagonal() for ratio in ratios]).T
