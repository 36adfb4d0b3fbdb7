"""Samples multi-locus models of a trait, among a pool of SNPs that follows the chain over the genome."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from gwastool.core import parallel, ranking
from gwastool.core.arrays import Floats, Ints
from gwastool.core.covariance.interface import Covariance
from gwastool.core.genotypes.interface import VECTORS_A_PASS
from gwastool.core.joint.chain import JointChain
from gwastool.core.sampler.chain import BaseChain, Chain
from gwastool.core.sampler.gibbs import EMPTY, HERITABILITY, SIZES, SLOTS, Draws
from gwastool.core.sampler.model import HERITABILITIES, SNPS
from gwastool.core.sampler.tails import sample_variances, tail_discounts
from gwastool.methods.joint import JointTrait
from gwastool.methods.latent import LatentValues
from gwastool.methods.pool_columns import PoolColumns
from gwastool.methods.sampling_space import SamplingSpace
from gwastool.methods.trait import Trait

_SWEEPS, _MORE_SWEEPS = 320, 1280
_MOST_TERMS, _SAMPLES_A_TERM = 1000, 4
_STOPS = 4  # models that each pass over the genome is made for
_SWEEPS_A_STOP, _LAST_BURN_IN, _MOST_PASSES = 4, 10, 20
_NEW_SNPS, _NEW_A_TERM, _RIVALS_A_NEW = 150, 3, 0.6
_CURVED_A_NEW, _MOST_ADDITIVE = 0.2, 5  # beyond that ratio of chi-squares, a SNP is as good as additive
_CURVED_FREELY, _CURVED_A_TERM = 300, 12  # more new SNPs are tried for dominance only as terms show it
_SWEEPS_A_REDRAW, _SWEEPS_A_DRAW = 2, 4
_MOST_PROBES = 2 * VECTORS_A_PASS
_Probes = tuple[Floats, Floats, Floats]  # the arguments of `Panel.squared_products`


class _Freed(NamedTuple):
    """A term of the model at one stop."""

    row: Floats  # the residual without it
    strength: float  # its chi-square
    stop: int


@dataclass(frozen=True)
class Models:
    """Draws from the posterior. See `SamplingSpace` for the terms."""

    terms: Ints  # (draws, slots), with EMPTY
    doubts: Floats  # see `Draws`
    effect_variance: float  # the typical phi of SNPs
    runners_up: Ints  # SNPs that might have entered, best first
    full: bool  # whether the models ran out of room
    covariance: Covariance  # posed for such models


@dataclass(frozen=True)
class EffectDraws:
    """Of a plain model's QTNs, in the trait's units for a copy of A1."""

    snps: Ints
    expected: Floats  # (SNPs,) over all the models
    drawn: Floats  # (draws, SNPs)
    heritability: float  # the polygenes' share of the rest
    variance: float  # of the rest


class _Sampler(ABC):
    _residuals_add: bool  # whether the residual without a term is that of the whole model, plus the term

    def __init__(self, trait: Trait, space: SamplingSpace, chain: BaseChain, columns: PoolColumns) -> None:
        """The chain is in the coordinates of the `columns`."""
        self._panel, self._space, self.chain, self._columns = trait.design.panel, space, chain, columns
        self._eligible = space.well_carried if trait.has_any_ties and not space.plain else None
        self.pool: Ints = np.empty(0, np.int64)
        self.runners_up: Ints = self.pool
        self._residual: Floats | None = None

    @property
    def covariance(self) -> Covariance:
        return self._columns.covariance

    @abstractmethod
    def _respond(self, embedded: Floats) -> None: ...

    @abstractmethod
    def settle(self) -> None:
        """Prepare the chain, once it has its first pool."""

    def _discounts(self, terms: Ints, columns: Floats) -> Floats | int:
        """Factors on the terms' prior odds."""
        return 1

    def fill(self, terms: Ints, cutoff: float) -> None:
        """Pool these terms, the model's and every group. The other SNPs' chi-squares are below `cutoff`."""
        space, m, first_group = self._space, self._panel.m, self._space.first_group
        groups = len(space.groups)
        held = self.pool[self.chain.terms] if len(self.pool) else self.pool
        own = held[held < first_group]
        terms = np.unique(np.concatenate([terms, own, own % m, space.with_dominance(own % m)]))
        terms = terms if self._eligible is None else terms[self._eligible[terms % m]]
        columns, self.pool = self._columns.of(terms), np.append(terms, first_group + space.groups)
        shares = space.shares(terms) * self._discounts(terms, columns)
        shares = np.hstack([shares, np.full((len(shares), groups), 1 / max(groups, 1))])
        self.chain.use_pool(
            columns, self.pool >= first_group, shares, cutoff, np.searchsorted(self.pool, held)
        )

    def run(self, sweeps: int, growing: bool) -> Draws:
        draws = self.chain.new_draws(sweeps)
        self.chain.run(draws, growing)
        return draws

    def _scales(self, heritability: float) -> Floats:
        scales = self._space.score_scales(heritability)
        return scales if self._eligible is None else scales * self._eligible

    def _probes(self, whole: list[Floats], without: list[_Freed], count: int) -> _Probes:
        """For each SNP's mean chi-square given `whole` models, and its best as a rival to one of their SNPs.

        Rivals are scaled by that SNP's chi-square, or those of the strongest QTN would take every place.
        In a large model, SNPs of like strength share a probe. Few of them are linked, so each has its rivals.
        """
        usual = max(special.chdtri(1, min(count / self._panel.m, 0.5)), 6)
        room = -(-(len(whole) + len(self.chain.terms)) // VECTORS_A_PASS) * VECTORS_A_PASS - len(whole)
        strongest = sorted(without, key=lambda own: -own.strength)[:room]
        sharing = max(-(-len(strongest) // (_MOST_PROBES - len(whole))), 1) if self._residuals_add else 1
        sets = [strongest[block] for block in parallel.blocks(len(strongest), sharing)]
        rows = [sum((own.row - whole[own.stop] for own in others), first.row) for first, *others in sets]
        probes = self.covariance.restore(np.array([*whole, *rows], np.float32))
        means = np.append(np.full(len(whole), 1 / len(whole)), np.zeros(len(sets)))
        peaks = np.append(np.ones(len(whole)), [2 * usual / max(own[-1].strength, 2 * usual) for own in sets])
        return probes.astype(float), means, peaks

    def _scores(self, probes: _Probes) -> Floats:
        """(kinds, 2, m) for new SNPs and for rivals: additive, and then by any deviations."""
        vectors, means, peaks = probes
        if self._space.may_curve is None:
            return np.array([self._panel.squared_products(*probes)])
        # Deviations hardly follow the kinship, so a probe's own length gives their variance.
        scales = (np.arange(len(vectors)) < _MOST_PROBES) / np.mean(vectors**2, axis=1)
        return self._panel.squares_with_deviations(vectors, (means, peaks), (means * scales, peaks * scales))

    def _curved(self, new: Floats, rivals: Floats, additive: Floats, count: int) -> Ints:
        """The SNPs that dominance suits best, given their `additive` chi-squares, and the best rivals."""
        best = ranking.top((new + np.minimum(additive, _MOST_ADDITIVE * new)), int(count * _CURVED_A_NEW))
        rivals[best] = 0
        return np.append(best, ranking.top(rivals, len(best) // 2))

    def _more(self, count: int) -> Ints:
        """SNPs for the pool beside the best `count` for the chain's residuals."""
        return self.pool[:0]

    def explore(self, favourites: Ints, sweeps: int) -> None:
        """Run on, and refill the pool with the genome's best SNPs for the models at some stops."""
        chain, space, first_group = self.chain, self._space, self._space.first_group
        whole, without, visited, levels = [], dict[int, _Freed](), [], []
        for stop in range(_STOPS):
            draws = self.run(sweeps, growing=True)
            visited.append(self.pool[draws.terms[draws.terms != EMPTY]])
            rows, strengths = chain.residuals()
            whole.append(rows[0])
            freed = zip(self.pool[chain.terms].tolist(), rows[1:], strengths.tolist(), strict=True)
            without |= {term: _Freed(row, own, stop) for term, row, own in freed if term < first_group}
            levels.append(int(chain.at[HERITABILITY]))
        count = _NEW_SNPS + _NEW_A_TERM * len(chain.terms)
        scale = self._scales(HERITABILITIES[sorted(levels)[_STOPS // 2]])
        probes = self._probes(whole, list(without.values()), count)
        scores = self._scores(probes)
        new, rivals = scores[0] * scale
        best = ranking.top(new, count)
        rivals[best], self.runners_up = 0, self._space.terms[best[ranking.descending(new[best])]]
        seen, times = np.unique(np.concatenate(visited), return_counts=True)
        snps = np.concatenate(
            [favourites, best, self._more(count), ranking.top(rivals, int(count * _RIVALS_A_NEW))]
        )
        kept = [space.terms[snps], seen[(times > 1) & (seen < first_group)]]
        if space.may_curve is not None:
            held = self.pool[chain.terms]
            most = _CURVED_FREELY + _CURVED_A_TERM * int(
                np.sum((held >= self._panel.m) & (held < first_group))
            )
            by_itself, as_a_rival = scores[1] * space.may_curve
            curved = space.terms[self._curved(by_itself, as_a_rival, new, min(count, most))]
            kept += [curved, space.with_dominance(curved)]
        self._residual = probes[0][0]
        if (responses := self._columns.pose(self.pool[chain.terms], strengths)) is not None:
            chain.model = space.background(self.covariance)
            self._respond(responses)
        self.fill(np.concatenate(kept), max(float(new[best].min()), 0.01))

    def burn_in(self, candidates: Ints, favourites: Ints) -> None:
        self.fill(self._space.terms[candidates], cutoff=10)
        self.settle()
        self.explore(favourites[:_NEW_SNPS], _SWEEPS_A_STOP // 2)
        for _ in range(_MOST_PASSES):
            before = len(self.chain.terms)
            self.explore(favourites[:_NEW_SNPS], _SWEEPS_A_STOP)
            if len(self.chain.terms) <= 1.2 * before + 8:
                break
        self.run(_LAST_BURN_IN, growing=True)


def _room(trait: Trait) -> int:
    design = trait.design
    return min(
        max(design.panel.n // _SAMPLES_A_TERM, 12), design.panel.n - len(design.covariates) - 2, _MOST_TERMS
    )


class _SingleSampler(_Sampler):
    chain: Chain
    _residuals_add = True

    def __init__(self, trait: Trait, space: SamplingSpace) -> None:
        design, null, heed_ties = trait.design, trait.tested_null, trait.tied and not space.plain
        chain = Chain(
            space.background(null.covariance), space.prior, null.heritability, _room(trait), design.seed
        )
        super().__init__(trait, space, chain, PoolColumns(design, space, null.covariance, trait.tested[None]))
        self._latent = LatentValues(trait) if heed_ties and trait.has_latent_values else None
        self._variances: Floats | None = None
        if heed_ties and not self._latent:
            # In the design's coordinates, whose axes do not hold the trait itself.
            own = design.fit_at(design.covariance.embed(trait.tested), null.ratio)
            self._variances = sample_variances(own).astype(np.float32)
        self.chain.respond(null.trait)

    def _discounts(self, terms: Ints, columns: Floats) -> Floats | int:
        if self._residual is None or self._variances is None:
            return 1
        weights = self.chain.model.weights[self.chain.at[HERITABILITY]]
        squares = np.square(self.covariance.restore(columns[: len(terms)] * weights))
        noise = squares @ self._variances / squares.sum(axis=1)
        return tail_discounts(self._residual, self._space.carriers(terms), noise)

    def _respond(self, embedded: Floats) -> None:
        self.chain.respond(embedded[0])

    def settle(self) -> None:
        if self._latent:  # the values settle around one term first, or others would stick to its exceptions
            self.chain.at[SLOTS] = 1
            self.run(2 * _LAST_BURN_IN, growing=False)

    def run(self, sweeps: int, growing: bool) -> Draws:
        draws = self.chain.new_draws(sweeps)
        for block in parallel.blocks(sweeps, _SWEEPS_A_REDRAW if self._latent else sweeps):
            if self._latent and block.start:
                self._latent.redraw(self.chain)
            self.chain.run(draws.part(block), growing)
        return draws


class _JointSampler(_Sampler):
    chain: JointChain
    _residuals_add = False

    def __init__(self, trait: Trait, joint: JointTrait) -> None:
        space, null, seed = trait.design.sampling, joint.null, trait.design.seed
        data = null.traits, null.transform, null.noise
        room = min(_room(trait), max((null.freedom - len(null.fits)) // 2, 1))
        chain = JointChain(space.background(null.covariance), space.prior, *data, room, seed)
        responses = np.vstack([joint.tested, joint.tested.mean(axis=0)])
        super().__init__(trait, space, chain, PoolColumns(trait.design, space, null.covariance, responses))
        self._noise = null.noise

    def _respond(self, embedded: Floats) -> None:
        self.chain.respond(embedded[:-1])

    def settle(self) -> None:
        self.run(_LAST_BURN_IN, growing=True)

    def fill(self, terms: Ints, cutoff: float) -> None:
        super().fill(terms, cutoff)
        if self._noise:
            self.chain.allow_for(self._noise.of_snps(self.covariance.restore(self.chain.whitened_pool())))

    def _more(self, count: int) -> Ints:
        """The best for free effects, and for those of one environment."""
        contrasts, alone, heritability = self.chain.varying_residuals()
        probes = self.covariance.restore(np.vstack([contrasts, alone]))
        summed, scale = (np.arange(len(probes)) < len(contrasts)).astype(float), self._scales(heritability)
        free, best = self._panel.squared_products(probes, summed, 1 - summed)
        return np.append(ranking.top(free * scale, count // 2), ranking.top(best * scale, count // 4))


def sample_models(trait: Trait, candidates: Ints, favourites: Ints) -> Iterator[Models]:
    """The usual number of draws, and then those with many more.

    The first pool holds the `candidates`, and every later one the `favourites`.
    """
    sampler = (
        _JointSampler(trait, trait.joint) if trait.joint else _SingleSampler(trait, trait.design.sampling)
    )
    sampler.burn_in(candidates, favourites)
    chain = sampler.chain
    draws, slots = chain.new_draws(0), slice(chain.at[SLOTS])
    for sweeps in _SWEEPS, _MORE_SWEEPS:
        draws = draws.followed_by(sampler.run(sweeps, growing=False))
        terms = np.append(sampler.pool, EMPTY)[draws.terms[:, slots]]
        phi = np.exp(np.log(chain.prior.sizes)[draws.at[:, SIZES + SNPS]].mean())
        full = np.mean(terms != EMPTY) > 0.9 and terms.shape[1] == draws.terms.shape[1]
        yield Models(
            terms, draws.doubts[:, slots], float(phi), sampler.runners_up, bool(full), sampler.covariance
        )


def sample_effects(trait: Trait, draws: int) -> EffectDraws:
    design, none = trait.design, np.empty(0, np.int64)
    sampler, random = _SingleSampler(trait, design.plain_sampling), np.random.default_rng([design.seed, 3])
    sampler.burn_in(none, none)
    chain, expected, drawn = sampler.chain, np.zeros(len(sampler.pool)), np.zeros((draws, len(sampler.pool)))
    rests = np.empty((draws, 2))
    for own, rest in zip(drawn, rests, strict=True):
        sampler.run(_SWEEPS_A_DRAW, growing=False)
        means, own[chain.terms], variance = chain.effects(random)
        expected[chain.terms] += means / draws
        rest[:] = HERITABILITIES[chain.at[HERITABILITY]], variance * trait.spread**2
    held, panel = np.flatnonzero(expected), design.panel
    snps = sampler.pool[held]
    scales = trait.spread * np.sqrt(panel.n / panel.sum_squares[snps])
    scales *= ranking.orientation(panel.centred(snps, np.float32))
    return EffectDraws(snps, expected[held] * scales, drawn[:, held] * scales, *rests.mean(axis=0).tolist())
