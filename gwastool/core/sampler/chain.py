"""A Markov chain over models, whose pool of terms and whose response may change between runs."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from gwastool.core import parallel
from gwastool.core.arrays import Bools, Floats, Ints
from gwastool.core.compiling.jit import specialised
from gwastool.core.compiling.simd import aligned_zeros
from gwastool.core.sampler import crowded, gibbs
from gwastool.core.sampler.gibbs import EMPTY, HERITABILITY, RATES, SIZES, SLOTS, TERMS, Draws
from gwastool.core.sampler.model import HERITABILITIES, SNPS, Background, Prior, unpooled_evidence
from gwastool.core.sampler.pool import pool_of, prepare_gram

_CROWDED_SLOTS, _CROWDED_SWEEPS = 96, 16  # the second is how many share an update of the priors


class BaseChain(ABC):
    """Rows are in the coordinates of the background. A thread runs one chain at a time."""

    def __init__(
        self, model: Background, prior: Prior, heritability: float, most_terms: int, seed: int
    ) -> None:
        self.model, self.prior = model, prior
        self._random = np.random.SeedSequence(seed).generate_state(1, np.uint64)
        self._sweep: Callable[..., None] | None = None
        self._slots, self._generator = np.full(most_terms, EMPTY), np.random.default_rng([seed, 2])
        self.at = np.zeros(gibbs.COUNTERS, np.int64)
        self.at[HERITABILITY] = np.abs(HERITABILITIES - heritability).argmin()
        self.at[SIZES : SIZES + 2] = np.abs(np.log(prior.sizes / 0.1)).argmin()
        self.at[RATES : RATES + 2] = prior.log_rate_priors.argmax()

    def use_pool(
        self, columns: Floats, kinds: Ints | Bools, shares: Floats, cutoff: float, held: Ints
    ) -> None:
        """From p terms' (p, d) columns, of which those `held` are in the model. See `Pool`.

        The SNPs outside the pool have chi-squares below `cutoff`.
        """
        self._unpooled = max(1 - float(shares[0, kinds == SNPS].sum()), 0)
        outside = np.zeros((2, len(self.prior.sizes)))
        outside[SNPS] = self._unpooled * unpooled_evidence(
            self.prior.sizes * (self.model.freedom + 1), cutoff
        )
        self._pool = pool_of(self.model, columns, kinds, shares, outside)
        self._slots[:] = EMPTY
        self._slots[: len(held)], self.at[TERMS], self.at[SLOTS] = held, len(held), len(held)

    def new_draws(self, sweeps: int) -> Draws:
        shape = sweeps, len(self._slots)
        return Draws(
            np.full(shape, EMPTY, np.int32),
            np.zeros(shape, np.float32),
            np.empty((sweeps, gibbs.COUNTERS), np.int64),
        )

    @property
    @abstractmethod
    def terms(self) -> Ints: ...

    @abstractmethod
    def run(self, draws: Draws, growing: bool) -> None: ...

    @abstractmethod
    def residuals(self) -> tuple[Floats, Floats]:
        """Rows r for which (x'r)^2 / x'Px is about x's chi-square: given all terms, then without each.

        Also returns each term's own chi-square.
        """


class Chain(BaseChain):
    """Of one trait."""

    def respond(self, response: Floats) -> None:
        self.response, self._updated = response.astype(np.float32), False
        self._response: gibbs.Response | None = None

    def _measured_response(self) -> gibbs.Response:
        if self._response is None:
            model, own = self.model, self.response
            projected = model.weights * own - ((model.basis @ own)[:, None] @ model.basis)[:, 0]
            self._response = gibbs.Response(projected @ self._pool.columns.T, (projected @ own).astype(float))
        return self._response

    def use_pool(
        self, columns: Floats, kinds: Ints | Bools, shares: Floats, cutoff: float, held: Ints
    ) -> None:
        super().use_pool(columns, kinds, shares, cutoff, held)
        room, size = len(self._slots), len(self._pool.columns)
        prepare_gram(self._pool, self.model, self.at[HERITABILITY], len(held))
        spread, work = aligned_zeros((room + 1, size), np.float32), aligned_zeros((6, size), np.float32)
        self._updated, self._response = False, None
        self._state = gibbs.State(
            self.at,
            self._slots,
            self._random,
            self._slots.copy(),
            np.empty((room, room)),
            np.empty(room + 1),
            spread,
            work,
        )

    @property
    def terms(self) -> Ints:
        return self._state.terms[: self.at[TERMS]]

    def run(self, draws: Draws, growing: bool) -> None:
        if self.at[SLOTS] > _CROWDED_SLOTS:
            self._run_crowded(draws, growing)
            return
        arguments = self._pool, self.model, self.prior, self._measured_response(), self._state, growing, draws
        self._sweep = self._sweep or specialised(gibbs.sweep, *arguments)
        self._sweep(*arguments)

    def _run_crowded(self, draws: Draws, growing: bool) -> None:
        shared = self._pool, self.model, self.prior
        if not self._updated:
            crowded.update_priors(*shared, self._measured_response(), self._state)
        for block in parallel.blocks(len(draws.terms), _CROWDED_SWEEPS // (4 if growing else 1)):
            crowded.sweep(
                *shared, self._state, self._draw_effects(self._generator)[0], growing, draws.part(block)
            )
            crowded.update_priors(*shared, self._measured_response(), self._state)
        self._updated = True

    def _current(self) -> tuple[Floats, Floats, Floats, float]:
        """The terms' columns, A^-1, their effects and the residual sum of squares."""
        count, state = len(self.terms), self._state
        return (
            self._pool.columns[self.terms],
            state.inverse[:count, :count],
            state.effects[:count],
            state.effects[-1],
        )

    def residuals(self) -> tuple[Floats, Floats]:
        (columns, inverse, effects, squares), level = self._current(), self.at[HERITABILITY]
        freed = effects / inverse.diagonal()
        # In single precision, as the columns are.
        combinations = np.vstack([-effects, freed[:, None] * inverse - effects], dtype=np.float32)
        rows = self.response + combinations @ columns
        basis, left = self.model.basis[level], squares + np.append(0, effects * freed)
        projected = rows * self.model.weights[level] - rows @ basis.T @ basis
        projected *= np.sqrt(self.model.freedom / left).astype(np.float32)[:, None]
        return projected, self.model.freedom * effects * freed / left[1:]

    def _draw_effects(self, random: np.random.Generator) -> tuple[Floats, float]:
        """With the standard deviation of the rest."""
        _, inverse, effects, squares = self._current()
        spread = float(np.sqrt(squares / random.chisquare(self.model.freedom)))
        return effects + np.linalg.cholesky(inverse) @ (spread * random.standard_normal(len(effects))), spread

    def effects(self, random: np.random.Generator) -> tuple[Floats, Floats, float]:
        """Of the `terms`: their expected effects and a draw of them, and a draw of the rest's variance."""
        drawn, spread = self._draw_effects(random)
        return self._current()[2].copy(), drawn, spread**2

    def draw_mean(self, random: np.random.Generator) -> tuple[Floats, float]:
        """A draw of Fa + Xb, and of the standard deviation of the rest."""
        (effects, spread), level = self._draw_effects(random), self.at[HERITABILITY]
        mean, basis = effects @ self._pool.columns[self.terms], self.model.basis[level]
        fixed = basis @ (self.response - mean) + spread * random.standard_normal(len(basis))
        return mean + fixed @ basis / self.model.weights[level], spread
