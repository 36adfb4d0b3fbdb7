"""Where a locus's cause lies: which SNPs it may be, and the stretch that holds it if it is none of them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gwastool.core import parallel, ranking
from gwastool.core.arrays import Bools, Floats, Ints, evenly_spaced
from gwastool.core.imputation import FULLY_CALLED
from gwastool.core.mixed.fit import embedded_rows
from gwastool.core.mixed.model import Model
from gwastool.methods.columns import Columns, filled_columns
from gwastool.methods.design import Design
from gwastool.methods.findings import CredibleSet
from gwastool.methods.genome import Window

COVERAGE = 0.95
_LEAST_EXACT, _EXACT_PRODUCTS = 96, 12_000_000
_REFINEMENTS = 5
_LEADS_TOGETHER, _SAMPLES_TOGETHER, _HELPERS = 32, 1 << 16, 48


@dataclass(frozen=True)
class Neighbourhood:
    """Its SNPs have their missing calls filled from each other."""

    design: Design
    window: Window
    nonadditive: bool
    few: tuple[Columns, Columns] | None  # over the samples and embedded, unless there are many

    def shares(self, fit: Model) -> Floats:
        """The share of the fit's residual that each SNP would explain."""
        if self.few:
            return self.few[1].shares(fit)
        distinct, which = np.unique(self.design.twins.first(self.window.snps), return_inverse=True)
        return _shares_of_many(self.design, fit, distinct, self.nonadditive)[which]

    def columns(self, snp: int, r2: Floats) -> Columns:
        """Of one SNP, over the samples, given its `r2` with the others. It has heterozygosity if any may."""
        design, snps = self.design, self.window.snps
        if self.few and self.nonadditive == design.dominance:
            return self.few[0].take(np.flatnonzero(snps == snp))
        helpers = snps[ranking.top(r2, _HELPERS)] if design.called_shares[snp] < 1 else snps[:0]
        snps = np.union1d(helpers, [snp])
        return filled_columns(design, snps, design.dominance).take(np.flatnonzero(snps == snp))

    def embedded(self, snp: int, columns: Columns, fit: Model) -> list[Floats]:
        """The rows by which a SNP with these `columns` enters the fit."""
        at, site = np.flatnonzero(self.window.snps == snp), self.design.panel.rows[[snp]]
        own = self.few[1].take(at) if self.few else columns.embedded(fit, site)
        return [rows[0] for rows in own[: 1 + self.nonadditive] if rows is not None]


def neighbourhoods(design: Design, fit: Model, leads: Ints, nonadditive: Bools) -> Iterator[Neighbourhood]:
    """As many as memory allows are embedded together, since each embedding reads all the axes."""

    def together(block: slice) -> list[Neighbourhood]:
        windows = [design.genome.neighbours(snp) for snp in leads[block].tolist()]
        pairs = list(zip(windows, nonadditive[block].tolist(), strict=True))
        few = [
            filled_columns(design, own.snps, both) if len(own.snps) <= _LEAST_EXACT else None
            for own, both in pairs
        ]
        rows = [part for own in few if own for part in own if part is not None]
        snps = [
            window.snps
            for window, own in zip(windows, few, strict=True)
            for part in own or ()
            if part is not None
        ]
        sites = design.panel.rows[np.concatenate([leads[:0], *snps])]
        whole = embedded_rows(np.vstack([np.empty((0, design.panel.n)), *rows]), sites, fit.covariance)
        parts = iter(np.split(whole, np.cumsum(list(map(len, rows)), dtype=np.int64)))
        return [
            Neighbourhood(
                design, window, both, own and (own, Columns(next(parts), next(parts) if both else None))
            )
            for (window, both), own in zip(pairs, few, strict=True)
        ]

    blocks = parallel.blocks(len(leads), min(max(_SAMPLES_TOGETHER // design.panel.n, 1), _LEADS_TOGETHER))
    waves = parallel.blocks(len(blocks), 4 * min(parallel.threads(), 4))
    for parts in parallel.ahead(lambda wave: parallel.each(together, blocks[wave]), waves):
        for found in parts:
            yield from found


def _rough_shares(design: Design, fit: Model, snps: Ints, nonadditive: bool) -> Floats:
    """Up to a factor that changes slowly along the genome."""
    panel, probes = design.panel, fit.residual_probes()
    plain: Floats = np.square(design.genome.products(snps, probes.T)).sum(axis=1) / panel.sum_squares[snps]
    if nonadditive:
        plain += panel.take(snps).squares_with_deviations(probes, (0, 0), (1, 0))[1, 0]
    return plain / design.called_shares[snps] + 1e-30


def _shares_of_many(design: Design, fit: Model, snps: Ints, nonadditive: bool) -> Floats:
    """Embedding costs n^2 a SNP. So only the best and a sample are, and the others borrow their lengths."""

    def exactly(chosen: Ints) -> Floats:
        return (
            filled_columns(design, chosen, nonadditive).embedded(fit, design.panel.rows[chosen]).shares(fit)
        )

    most = max(_LEAST_EXACT, _EXACT_PRODUCTS // design.panel.n**2)
    if len(snps) <= most:
        return exactly(snps)
    plain = _rough_shares(design, fit, snps, nonadditive)
    shares, exact = np.zeros(len(snps)), np.zeros(len(snps), bool)
    chosen = np.union1d(evenly_spaced(len(snps), most // 4), ranking.top(plain, most // 2))
    for _ in range(_REFINEMENTS):
        shares[chosen], exact[chosen] = exactly(snps[chosen]), True
        shares = plain * np.interp(np.arange(len(snps)), np.flatnonzero(exact), (shares / plain)[exact])
        best = ranking.top(shares, most // 3)
        if exact[best].all():
            break
        # Gaps are filled from the SNPs that are tested together.
        chosen = best if design.called_shares[snps[best]].min() < FULLY_CALLED else best[~exact[best]]
    return shares.clip(max=1 - 1e-15)


def located(design: Design, lead: int, members: Window, probabilities: Floats, around: Ints) -> CredibleSet:
    """The interval spans the members among the ascending SNPs `around` the lead. The others are twins."""
    genome = design.genome
    near = around[np.searchsorted(around[:-1], members.snps)] == members.snps
    positions = genome.positions[members.snps[near]].tolist()
    interval, twins = (min(positions), max(positions)), members.snps[~near & (members.r2 > 1 - 1e-9)]
    region = design.relatedness.regions.around(genome.chromosomes[lead], genome.positions[lead], *interval)
    return CredibleSet(members, probabilities, interval, region, twins)


def credible_set(design: Design, lead: int, neighbours: Window, shares: Floats, freedom: int) -> CredibleSet:
    """Weigh the lead's neighbours and their twins by their likelihood ratios, and keep the best 95%."""
    snps, sources = design.twins.of(neighbours.snps)
    log_ratios = -(freedom + 1) / 2 * np.log1p(-shares[sources])
    weights = np.exp(log_ratios - log_ratios.max())
    weights /= weights.sum()
    order, r2 = ranking.descending(weights), neighbours.r2[sources]
    last = order[np.searchsorted(np.cumsum(weights[order]), COVERAGE)]
    # Identical SNPs are in or out together.
    kept = order[(weights[order] >= weights[last] * (1 - 1e-6)) | (r2[order] > 1 - 1e-9)]
    return located(design, lead, Window(snps[kept], r2[kept]), weights[kept], neighbours.snps)
