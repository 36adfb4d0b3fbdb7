"""The columns of a sampler's pool, in coordinates that follow its model."""

import numpy as np

from gwastool.core import parallel
from gwastool.core.arrays import Floats, Ints
from gwastool.core.covariance.interface import NOWHERE, Covariance, embedding_blocks
from gwastool.methods.design import Design
from gwastool.methods.sampling_space import SamplingSpace

_UNPOSED = 0.02  # a share of the residual variance
_TOLERANCE = 0.02  # the chain's effects stray further than this from those that were posed


class PoolColumns:
    def __init__(
        self, design: Design, space: SamplingSpace, covariance: Covariance, responses: Floats
    ) -> None:
        """`responses` are over the samples."""
        self._design, self._space, self.covariance, self._responses = design, space, covariance, responses
        self._posed_for: Ints = np.empty(0, np.int64)
        self._forget()

    def _forget(self) -> None:
        self._terms: Ints = np.empty(0, np.int64)
        self._columns: Floats = np.empty((0, self.covariance.n), np.float32)

    def _sites(self, terms: Ints) -> Ints:
        return self._design.panel.rows[terms % self._design.panel.m]

    def of(self, terms: Ints) -> Floats:
        """Of ascending terms of SNPs, with the groups' after them."""
        panel, groups = self._design.panel, self._space.groups_in(self.covariance)
        columns = np.empty((len(terms) + len(groups), panel.n), np.float32)
        known = np.isin(terms, self._terms, assume_unique=True)
        columns[np.flatnonzero(known)] = self._columns[np.searchsorted(self._terms, terms[known])]
        columns[len(terms) :], new = groups, np.flatnonzero(~known)
        new = new[np.argsort(terms[new] % panel.m, kind="stable")]  # neighbours share their windows

        def embed(block: slice) -> None:
            own = terms[new[block]]
            columns[new[block]] = self.covariance.embed(self._space.rows(own), self._sites(own))

        parallel.each(embed, embedding_blocks(len(new), panel.n))
        self._terms, self._columns = terms, columns
        return columns

    def _unposed(self, held: Ints, strengths: Floats) -> float:
        """The chi-square of the terms, less what each shares with the most similar of those posed for."""
        new = ~np.isin(held, self._posed_for)
        terms, earlier = (own[own < self._space.first_group] for own in (held[new], self._posed_for))
        shared = np.zeros(new.sum())
        if len(terms) and len(earlier):
            r = self._space.rows(terms) @ self._space.rows(earlier).T / self._design.panel.n
            shared[np.isin(held[new], terms)] = np.square(r).max(axis=1)
        return float(strengths[new] @ (1 - shared))

    def pose(self, held: Ints, strengths: Floats) -> Floats | None:
        """Move to coordinates that suit a model, once terms that they were not made for explain much.

        `strengths` are the chi-squares of the `held` terms. Returns the responses, if they have moved.
        """
        design, first_group = self._design, self._space.first_group
        if self.covariance.exact or self._unposed(held, strengths) < _UNPOSED * design.panel.n:
            return None
        own, groups = held[held < first_group], held[held >= first_group] - first_group
        members = [design.relatedness.groups.standardised(groups)] if len(groups) else []
        terms = np.vstack([self._space.rows(own), *members], dtype=np.float32)
        sites = np.append(self._sites(own), np.full(len(groups), NOWHERE))
        self.covariance, embedded = self.covariance.posed(
            design.covariates, self._responses, terms, sites, _TOLERANCE
        )
        self._posed_for = held
        self._forget()
        return embedded
