"""What finding and placing loci may ask of a fitted mixed model, of one trait or a joint one."""

from collections.abc import Callable
from typing import Protocol, Self

from gwastool.core.arrays import Floats
from gwastool.core.covariance.interface import Covariance


class Model(Protocol):
    """Rows are embedded in the covariance's coordinates."""

    @property
    def covariance(self) -> Covariance: ...

    @property
    def fixed(self) -> Floats: ...

    @property
    def freedom(self) -> int:
        """Residual degrees of freedom once one more SNP is fitted."""

    def refitted(self, fixed: Floats) -> Self:
        """With these fixed effects, and the variances estimated again."""

    def adding(self, embedded: Floats) -> Self:
        """With one more fixed effect, at the same variances."""

    def leaving_out(self, index: int) -> Self: ...

    def residual_probes(self) -> Floats:
        """Rows over the samples, whose squared products with a SNP sum to its share, up to a factor."""

    def shares(self, embedded: Floats) -> Floats:
        """The share of the residual sum of squares that each row would explain, or 0 if it adds nothing."""

    def pair_shares(self, genotypes: Floats, heterozygosity: Floats) -> Floats:
        """Of each SNP's two rows together."""

    def contest(self, embedded: Floats) -> Callable[[Self], Floats]:
        """What gives these rows' `shares` again and again, as this model grows by `adding`."""
