"""A Markov chain over joint models. Between sweeps it redraws the components and the priors.

The first component is a weighted mean of the environments. The others are contrasts, on which an effect that
is the same everywhere does not act. Left free, the mean would mix with the many contrasts and share their low
heritability, and its polygenes would pass for QTNs.
"""

import numpy as np
from scipy import special

from gwastool.core import parallel
from gwastool.core.arrays import Bools, Floats, Ints
from gwastool.core.compiling.jit import specialised
from gwastool.core.joint import gibbs
from gwastool.core.joint.components import channel
from gwastool.core.joint.fit import KIND_ODDS
from gwastool.core.joint.noise import LineNoise, SnpNoise
from gwastool.core.joint.patterns import (
    ALONE,
    FREE,
    SAME,
    evidence,
    factors_by_size,
    pattern_odds,
)
from gwastool.core.sampler.chain import BaseChain
from gwastool.core.sampler.gibbs import EMPTY, HERITABILITY, SIZES, TILT, Draws
from gwastool.core.sampler.model import GROUPS, HERITABILITIES, SNPS, Background, Prior, unpooled_evidence

_SWEEPS_AN_UPDATE = 8
_LEAST_EXCESS = 0.05


def _redraw_rows(matrix: Floats, products: Floats, freedom: int, random: np.random.Generator) -> None:
    """The first k rows t in turn, given (k, E, E) C with var(t'Y) = t'Ct (Waggoner and Zha 2003)."""
    roots = np.linalg.inv(np.linalg.cholesky(products))
    lengths = np.sqrt(random.chisquare(freedom - len(matrix) + 1, len(roots)))
    for row, noise in enumerate(random.standard_normal(roots.shape[:2])):
        axis = roots[row] @ np.linalg.inv(matrix)[:, row]
        axis /= np.sqrt(axis @ axis)
        matrix[row] = (noise + (lengths[row] - noise @ axis) * axis) @ roots[row]


class JointChain(BaseChain):
    def __init__(
        self,
        model: Background,
        prior: Prior,
        response: Floats,
        transform: Floats,
        noise: LineNoise | None,
        most_terms: int,
        seed: int,
    ) -> None:
        """`response` is (E, d), and `transform` makes the first components of it."""
        super().__init__(model, prior, 0.5, most_terms, seed)
        self._response, self._transform, self._noise = response, transform, noise
        same = self._usual.sum(axis=1)
        main = np.argmax(same**2 / np.var(transform @ response, axis=1))
        contrasts = np.delete(transform - np.outer(same / same[main], transform[main]), main, axis=0)
        self._transform = np.vstack([transform[main], contrasts])
        count = len(response)
        self._levels = np.full(count, self.at[HERITABILITY])
        # Places on the grids, for each kind of pattern and of term.
        self._sizes: Ints = np.full((3, 2), self.at[SIZES])
        self._rates: Ints = np.full((3, 2), prior.log_rate_priors.argmax())
        self._patterns = np.zeros(most_terms, np.int64)
        self._effects, self._seen = np.zeros((2, most_terms, count))

    def respond(self, response: Floats) -> None:
        self._response = response

    @property
    def _held(self) -> Ints:
        return np.flatnonzero(self._slots != EMPTY)

    @property
    def terms(self) -> Ints:
        return self._slots[self._held]

    @property
    def _usual(self) -> Floats:
        own = self._noise
        return self._transform if own is None else self._transform @ own.colour @ own.to_whitened

    def use_pool(
        self, columns: Floats, kinds: Ints | Bools, shares: Floats, cutoff: float, held: Ints
    ) -> None:
        for values in (self._patterns, self._effects):
            values[: len(held)] = values[self._held]
        super().use_pool(columns, kinds, shares, cutoff, held)
        model, count, self._lengths = self.model, len(self._response), self._pool.lengths.T
        self._snp_noise: SnpNoise | None = None
        # The best SNPs for the other patterns take up a smaller part of the pool.
        outside, sizes = self._unpooled, self.prior.sizes * (model.freedom + 1)
        free, alone = special.chdtri([count, 1], np.maximum(1 - outside, 1e-9) / [4, 8 * count])
        self._outside = np.zeros((3, 2, len(sizes)))
        self._outside[:, SNPS] = (
            self._pool.outside[SNPS],
            outside * unpooled_evidence(sizes / np.sqrt(count), free, count),
            outside * unpooled_evidence(sizes, alone, 1),
        )
        self._swept = False

    def _at_level(self, columns: Floats, level: int) -> Floats:
        """Rows times the P of one heritability."""
        basis = self.model.basis[level]
        projected: Floats = columns * self.model.weights[level] - columns @ basis.T @ basis
        return projected

    def whitened_pool(self) -> Floats:
        """The columns, whitened at a middling heritability."""
        level = len(HERITABILITIES) // 2
        whitened: Floats = self._at_level(self._pool.columns, level) / np.sqrt(self.model.weights[level])
        return whitened

    def allow_for(self, noise: SnpNoise) -> None:
        self._snp_noise = noise

    def _projected(self, rows: Floats) -> Floats:
        """Each component's row times its P."""
        basis = self.model.basis[self._levels]
        projected: Floats = (
            rows * self.model.weights[self._levels] - ((basis @ rows[:, :, None]).mT @ basis)[:, 0]
        )
        return projected

    def _residual(self) -> Floats:
        return self._transform @ self._response - self._effects[self._held].T @ self._pool.columns[self.terms]

    def _draw(self, logs: Floats) -> Ints:
        drawn: Ints = (logs + self._generator.gumbel(size=logs.shape)).argmax(axis=-1)
        return drawn

    def _products(self, rows: Floats) -> Floats:
        """(H, k, k) under P at each heritability."""
        explained = self.model.basis @ rows.T
        products: Floats = rows * self.model.weights[:, None] @ rows.T - explained.mT @ explained
        return products

    def _redraw_mean(self) -> None:
        """Its heritability with the effects that act on it alone, which would otherwise hold each other."""
        model, slots = self.model, np.flatnonzero((self._slots != EMPTY) & (self._patterns == SAME))
        terms, count = self._slots[slots], len(slots)
        columns = self._pool.columns[terms]
        rows = np.vstack([columns, self._residual()[0] + self._effects[slots, 0] @ columns], dtype=np.float32)
        products = self._products(rows).astype(float)
        products[:, range(count), range(count)] += (
            1 / self.prior.sizes[self._sizes[SAME, self._pool.kinds[terms]]]
        )
        roots = np.linalg.cholesky(products)
        logs = np.log(roots.diagonal(axis1=1, axis2=2))
        self._levels[0] = self._draw(
            -logs[:, :-1].sum(axis=1) - model.freedom * logs[:, -1] - model.log_determinants / 2
        )
        root = roots[self._levels[0]]
        noise = (
            self._generator.standard_normal(count)
            * root[-1, -1]
            / np.sqrt(self._generator.chisquare(model.freedom))
        )
        self._effects[slots, 0] = np.linalg.solve(root[:-1, :-1].T, root[-1, :-1] + noise)

    def _towards_equal_weights(self, products: Floats) -> Floats:
        """The prior precision of the mean's weights, which leave the plain ones only as far as they must.

        Weights that are learnt freely would cost a share (E - 1) / n of every QTN's chi-square.
        """
        plain = np.linalg.inv(self._transform).sum(axis=0)
        departures = np.column_stack([-plain[1:] / plain[0], np.eye(len(plain) - 1)])
        best = np.linalg.inv(products)[0]
        away = departures @ best
        chi_square = self.model.freedom * (away @ products[1:, 1:] @ away) / best[0]
        excess = max(chi_square / len(away) - 1, _LEAST_EXCESS)
        precision: Floats = departures.T @ products[1:, 1:] @ departures / excess
        return precision

    def _redraw_components(self) -> None:
        """Each heritability, and then each row of the transform."""
        self._redraw_mean()
        model, products, count = self.model, self._products(self._residual()), len(self._levels)
        squares = products.diagonal(axis1=1, axis2=2).T[1:]
        self._levels[1:] = self._draw(-(model.freedom * np.log(squares) + model.log_determinants) / 2)
        turn, own = np.eye(count), products[self._levels]
        _redraw_rows(turn, own[:1] + self._towards_equal_weights(own[0]), model.freedom, self._generator)
        _redraw_rows(turn[1:, 1:], own[1:, 1:, 1:], model.freedom, self._generator)
        self._transform, self._effects[:] = turn @ self._transform, self._effects @ turn.T
        self.at[HERITABILITY] = self._levels[0]

    def _redraw_priors(self) -> None:
        prior, held, terms = self.prior, self._held, self.terms
        kinds, patterns, grid = self._pool.kinds[terms], self._patterns[held], len(prior.sizes)
        rates = KIND_ODDS[:, None, None] * prior.rates
        logs = np.take_along_axis(rates, self._rates[:, :, None], axis=2) * self._outside
        if len(held):
            # Each kind's size takes every value in turn, while the other two stay.
            sizes = np.repeat(prior.sizes[self._sizes[:, kinds]][:, :, None], 3 * grid, axis=2)
            for kind in (SAME, FREE, ALONE):
                sizes[kind, :, kind * grid : (kind + 1) * grid] = prior.sizes
            known = (
                self._loadings[terms],
                self._lengths[terms][:, self._levels],
                self._usual,
                self._seen[held],
            )
            own = factors_by_size(*known, sizes)[patterns, np.arange(len(held))].reshape(-1, 3, grid)
            logs += np.einsum("tks,tg->kgs", own, np.eye(2)[kinds])
        self._sizes, counts = self._draw(logs), np.zeros((3, 2, 1))
        np.add.at(counts, (patterns.clip(max=ALONE), kinds), 1)
        unexplored = 1 - np.take_along_axis(self._outside, self._sizes[:, :, None], axis=2)
        self._rates = self._draw(prior.log_rate_priors + counts * np.log(rates) - rates * unexplored)
        self.at[TILT] = self._draw(np.log(self._pool.shares[:, terms]).sum(axis=1))
        self.at[SIZES + SNPS], self.at[SIZES + GROUPS] = self._sizes[SAME]

    def _stage(self) -> gibbs.Stage:
        pool, precisions, count = self._pool, self._lengths[:, self._levels], len(self._levels)
        uneven = self._noise and self._snp_noise and (self._noise, self._snp_noise)
        self._loadings, evening, unevening = channel(self._transform, precisions, uneven)
        prior = evidence(
            self._loadings, precisions, self._usual, self.prior.sizes[self._sizes[:, pool.kinds]]
        )
        rates = KIND_ODDS[:, None] * self.prior.rates[np.arange(2), self._rates]
        odds = pattern_odds(rates, count)[:, pool.kinds] * pool.shares[self.at[TILT]]
        prior.constants[:] += np.where(odds > 0, np.log(odds + 1e-300), -1e6)
        nothing = np.empty((0, 0, 0))
        parts = (
            1 / np.sqrt(precisions.T),
            nothing if evening is None else evening.transpose(1, 2, 0),
            nothing if unevening is None else unevening,
        )
        errors, evening, unevening = (np.ascontiguousarray(part, np.float32) for part in parts)
        return gibbs.Stage(self._levels, errors, evening, unevening, prior)

    def run(self, draws: Draws, growing: bool) -> None:
        for block in parallel.blocks(len(draws.terms), 2 if growing else _SWEEPS_AN_UPDATE):
            if self._swept:
                self._redraw_priors()
            self._redraw_components()
            stage, self._swept = self._stage(), True
            products = self._projected(self._residual()).astype(np.float32) @ self._pool.columns.T
            scratch = np.empty((2, *products.shape), np.float32), np.empty_like(stage.prior.constants)
            state = gibbs.State(
                self.at,
                self._slots,
                self._random,
                self._patterns,
                self._effects,
                self._seen,
                products,
                *scratch,
            )
            arguments = self._pool, self.model, stage, state, growing, draws.part(block)
            self._sweep = self._sweep or specialised(gibbs.sweep, *arguments)
            self._sweep(*arguments)

    def residuals(self) -> tuple[Floats, Floats]:
        """For an effect that is the same everywhere, and then for each term's own effects."""
        effects, columns = self._effects[self._held], self._pool.columns[self.terms]
        axes = np.vstack([self._usual.sum(axis=1), effects])
        axes /= np.linalg.norm(axes, axis=1, keepdims=True)
        rows, shares = axes @ self._projected(self._residual()), axes[1:] * effects
        for level in np.unique(self._levels):
            own = shares[:, self._levels == level].sum(axis=1, keepdims=True)
            rows[1:] += own * self._at_level(columns, level)
        return rows, np.sum(effects**2 * self._lengths[self.terms][:, self._levels], axis=1)

    def varying_residuals(self) -> tuple[Floats, Floats, float]:
        """As `residuals`: for the contrasts and for each environment. Also their usual heritability."""
        usual, projected = self._usual, self._projected(self._residual())
        alone = (usual / np.linalg.norm(usual, axis=0)).T @ projected
        return projected[1:], alone, float(HERITABILITIES[self._levels[1:]].mean())
