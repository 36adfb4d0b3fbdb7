"""A genotype store written as plainly as it can be, from the interface alone."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics import mutual_info_score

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

    def squares_with_deviations(self, vectors, additive, curved):
        rows = np.zeros((self.m, self.n))
        for row, calls in zip(rows, np.rint(self.copies(slice(None))), strict=True):
            called = calls[~np.isnan(calls)]
            bent = called * (self.store.ploidy - called)
            rest = bent - np.polyval(np.polyfit(called, bent, 1), called)
            row[~np.isnan(calls)] = rest / np.linalg.norm(rest) if rest.std() > 1e-6 else 0
        squares = (rows @ vectors.T) ** 2
        own = (squares * curved[0]).sum(axis=1), (squares * curved[1]).max(axis=1)
        return np.array([self.squared_products(vectors, *additive), own])

    def mutual_information(self, bins):
        return np.array(
            [mutual_info_score(bins, row.astype(int)) for row in np.rint(self.copies(slice(None)))]
        )
