"""What traits with the same samples and covariates share. Each part is computed once, when first needed."""

from collections.abc import Sequence

import numpy as np

from gwastool.core.arrays import Bools, Floats, Ints, evenly_spaced
from gwastool.core.covariance.interface import Covariance, Whitening
from gwastool.core.genotypes.dominance import shows_dominance
from gwastool.core.genotypes.interface import Panel
from gwastool.core.mixed.fit import Fit
from gwastool.core.mixed.shortlist import rough_scan, whitened_squares
from gwastool.core.mixed.thresholds import gaussian_threshold
from gwastool.core.parallel import Memo, once
from gwastool.errors import TraitError
from gwastool.methods.covariates import covariate_basis
from gwastool.methods.genome import Genome
from gwastool.methods.relatedness import Relatedness
from gwastool.methods.sampling_space import SamplingSpace
from gwastool.methods.twins import Twins
from gwastool.settings.methods import GeneAction

FOLDS = 10
_LEAST_SCREENED, _MOST_SCREENED = 300, 500
_LEAST_FREEDOM = 10
_INFLATION_SNPS = 20_000
_LOG_RATIO_STEP, _LEAST_LOG_RATIO = 0.25, -9


def screen_size(samples: int) -> int:
    """The papers' n / log n would make time grow with the cube of the samples."""
    return min(samples - 1, int(np.clip(samples / np.log(max(samples, 2)), _LEAST_SCREENED, _MOST_SCREENED)))


class Design:
    def __init__(
        self,
        relatedness: Relatedness,
        genome: Genome,
        covariates: Floats,
        covariate_names: Sequence[str],
        gene_action: GeneAction = "auto",
    ) -> None:
        """`genome` holds the SNPs to test, which may be fewer than the relatedness comes from."""
        self.relatedness, self.genome, self.panel, self.seed = (
            relatedness,
            genome,
            genome.panel,
            relatedness.model.seed,
        )
        self._gene_action = gene_action
        self._thresholds: Memo[float, float] = Memo()
        self._lengths: Memo[int, Floats] = Memo()
        self.notes: list[str] = []  # for the log
        self._covariates, self._covariate_names = covariates, covariate_names

    @property
    def covariance(self) -> Covariance:
        return self.relatedness.covariance

    @once
    def covariates(self) -> Floats:
        """Orthonormal rows: the intercept, the user's covariates, components and ancestries."""
        structure = self.relatedness.covariates
        basis, dropped = covariate_basis(np.vstack([self._covariates, *structure.values()]))
        if self.panel.n - len(basis) < _LEAST_FREEDOM:
            raise TraitError(f"too many covariates for {self.panel.n} samples")
        if dropped:
            names = [*self._covariate_names, *structure]
            listed = ", ".join(names[index] for index in dropped)
            self.notes.append(f"Covariates dropped as constant or explained by the others: {listed}")
        return basis

    @once
    def _embedded_covariates(self) -> Floats:
        return self.covariance.embed(self.covariates)

    def posed(self, responses: Floats) -> tuple[Covariance, Floats, Floats]:
        """A covariance for their models without SNPs, with the covariates and the responses embedded."""
        posed, embedded = self.covariance.posed(
            self.covariates, responses, responses[:0], self.panel.rows[:0]
        )
        own = posed is self.covariance
        return posed, self._embedded_covariates if own else posed.embed(self.covariates), embedded

    def fit_at(self, embedded: Floats, ratio: float) -> Fit:
        """Without SNPs, in the coordinates that all traits share."""
        return Fit.at(self.covariance, self._embedded_covariates, embedded, ratio)

    def _typical_fit(self, heritability: float) -> Fit:
        """For what depends on the model but not on the trait."""
        return self.fit_at(np.cos(np.arange(self.panel.n)), heritability / (1 - heritability))

    def gaussian_threshold(self, alpha: float) -> float:
        """It depends on the panel far more than on the trait, so traits share that of heritability 0.5."""
        return self._thresholds.get(
            alpha,
            lambda: gaussian_threshold(
                self.panel, self.genome.order, self._typical_fit(0.5), alpha, self.seed
            ),
        )

    def threshold_of_more_tests(self, threshold: float, alpha: float, times: float) -> float:
        """There are never more tests than SNPs."""
        return max(threshold / times, min(threshold, alpha / self.panel.m))

    @once
    def _typical_scan(self) -> tuple[Floats, Floats]:
        return rough_scan(self.panel, self._typical_fit(0.5))

    def rough_lengths(self, heritability: float) -> Floats:
        """x'Px for each SNP, where V is hK + (1 - h) I."""
        scan = (
            self._typical_scan
            if heritability == 0.5
            else rough_scan(self.panel, self._typical_fit(heritability))
        )
        return scan[1] / (1 - heritability)

    @once
    def called_shares(self) -> Floats:
        return (self.panel.tally().called / self.panel.n).astype(np.float32)

    @once
    def shows_dominance(self) -> Bools:
        return shows_dominance(self.panel.classes())

    @once
    def dominance(self) -> bool:
        """Whether a locus may act other than additively."""
        wanted = self.relatedness.outbred if self._gene_action == "auto" else self._gene_action == "genotypic"
        return wanted and bool(self.shows_dominance.any())

    @once
    def twins(self) -> Twins:
        return Twins([*self._typical_scan, self.panel.sum_squares])

    @once
    def sampling(self) -> SamplingSpace:
        return SamplingSpace(self)

    @once
    def plain_sampling(self) -> SamplingSpace:
        return SamplingSpace(self, plain=True)

    @once
    def inflation_panel(self) -> Panel:
        # Each SNP costs n^2, so large panels use fewer.
        count = np.clip(_INFLATION_SNPS * (1000 / self.panel.n) ** 2, _INFLATION_SNPS // 4, _INFLATION_SNPS)
        whole = self.relatedness.genome.panel
        return whole.take(evenly_spaced(whole.m, int(count)))

    def inflation_lengths(self, null: Fit) -> Floats:
        """`whitened_squares` of the inflation panel. Traits share those of the nearest ratio on a grid."""
        step = round(max(np.log(null.ratio), _LEAST_LOG_RATIO) / _LOG_RATIO_STEP)
        near = self.fit_at(null.trait, np.exp(step * _LOG_RATIO_STEP))
        lengths = self._lengths.get(step, lambda: whitened_squares(self.inflation_panel, near))
        return lengths * Whitening(self.covariance, null.ratio).mean_weight(0) / near.whiten.mean_weight(0)

    @once
    def folds(self) -> Ints:
        return np.random.default_rng(self.seed).permutation(self.panel.n) % FOLDS

    def screen_size(self, given: int | None) -> int:
        return given or screen_size(self.panel.n)
