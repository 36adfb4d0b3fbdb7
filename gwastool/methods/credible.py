"""Where a locus's cause lies: which SNPs it may be, and the stretch that holds it if it is none of them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gwastool.core import parallel, ranking
from gwastool.core.arrays import Floats, Ints
from gwastool.core.covariance.kinship import evenly_spaced
from gwastool.core.mixed.fit import Fit, embedded_snps
from gwastool.methods.design import Design
from gwastool.methods.findings import CredibleSet
from gwastool.methods.genome import Window

COVERAGE = 0.95
_LEAST_EXACT, _EXACT_PRODUCTS = 96, 50_000_000
_REFINEMENTS = 5
_LEADS_TOGETHER = 32


@dataclass(frozen=True)
class Neighbourhood:
    design: Design
    window: Window
    embedded: Floats | None  # if its SNPs are few

    def shares(self, fit: Fit) -> Floats:
        """The share of the fit's residual that each SNP would explain."""
        if self.embedded is not None:
            return fit.shares(self.embedded)
        distinct, which = np.unique(self.design.twins.first(self.window.snps), return_inverse=True)
        return _shares_of_many(self.design, fit, distinct)[which]


def neighbourhoods(design: Design, leads: Ints) -> Iterator[Neighbourhood]:
    """Many are embedded together, since each embedding reads all n^2 eigenvectors."""
    for block in parallel.blocks(len(leads), _LEADS_TOGETHER):
        windows = [design.genome.window(snp).neighbours() for snp in leads[block].tolist()]
        few = [window.snps if len(window.snps) <= _LEAST_EXACT else leads[:0] for window in windows]
        embedded = embedded_snps(design.panel, np.concatenate(few), design.covariance)
        for window, rows in zip(
            windows, np.split(embedded, np.cumsum(list(map(len, few)))[:-1]), strict=True
        ):
            yield Neighbourhood(design, window, rows if len(rows) else None)


def _shares_of_many(design: Design, fit: Fit, snps: Ints) -> Floats:
    """Embedding costs n^2 a SNP. So only the best and a sample are, and the others borrow their lengths."""
    panel = design.panel
    most = max(_LEAST_EXACT, _EXACT_PRODUCTS // panel.n**2)
    if len(snps) <= most:
        return fit.shares(embedded_snps(panel, snps, fit.covariance))
    plain = design.genome.products(snps, fit.probes(fit.residual)) ** 2 / panel.sum_squares[snps] + 1e-30
    shares, exact = np.zeros(len(snps)), np.zeros(len(snps), bool)
    chosen = np.union1d(evenly_spaced(len(snps), most // 4), ranking.top(plain, most // 2))
    for _ in range(_REFINEMENTS):
        shares[chosen], exact[chosen] = fit.shares(embedded_snps(panel, snps[chosen], fit.covariance)), True
        shares = plain * np.interp(np.arange(len(snps)), np.flatnonzero(exact), (shares / plain)[exact])
        best = ranking.top(shares, most // 3)
        if not len(chosen := best[~exact[best]]):
            break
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
