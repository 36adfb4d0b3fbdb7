"""Lines that differ in their noise, and what that does to each SNP's scores.

A filled cell has no noise of its own, so a SNP whose carriers were grown more widely than most has noisier
products with the table. So has one whose carriers vary more, as those of a skewed trait or a score may.
"""

from typing import NamedTuple

import numpy as np

from gwastool.core.arrays import Floats

_LEAST_NOISE = 0.02  # relatives carry some of an absent line's polygenes, so no direction is free of noise
_LEAST_KEPT = 1e-3
_OWN_SHARE = 0.25  # a line's residuals alone would take a few quiet carriers for certain


class SnpNoise(NamedTuple):
    """Of p SNPs."""

    roots: Floats  # (p, E, E): Cholesky factors of the noise, in coordinates where the average SNP's is I
    inverse_roots: Floats
    attenuations: Floats  # (p, E, E): take true effects to those in the filled table


class LineNoise(NamedTuple):
    colour: Floats  # (E, E): a root of the filled table's covariance
    to_whitened: Floats  # (E, E): takes true effects to the average SNP's filled ones, in those coordinates
    expected: Floats  # (n, E * E): each line's covariance there, given the cells that it has. It averages I
    assumed: Floats  # the same, or with what the line's residuals say

    def turn(self, transform: Floats) -> Floats:
        """The rotation from those coordinates to the standardised components."""
        coloured = transform @ self.colour
        left, _, right = np.linalg.svd(coloured / np.linalg.norm(coloured, axis=1, keepdims=True))
        turn: Floats = left @ right
        return turn

    def heeding(self, transform: Floats, residuals: Floats) -> LineNoise:
        """`residuals` (E, n) are the components', whitened, over the lines and of variance 1."""
        own = (residuals.T @ self.turn(transform)).astype(np.float32)
        squares = (own[:, :, None] * own[:, None]).reshape(len(own), -1)
        return self._replace(assumed=(1 - _OWN_SHARE) * self.expected + _OWN_SHARE * squares)

    def of_snps(self, whitened: Floats) -> SnpNoise:
        """From (p, n) whitened genotypes over the lines. Each line counts by its share of a SNP's squares."""
        count, unit = len(self.colour), whitened.astype(np.float32)
        unit /= np.linalg.norm(unit, axis=1, keepdims=True) + 1e-30
        # Each environment's own mean takes the part of a SNP that only tells who was grown there.
        shifts = (unit @ self.expected).reshape(-1, count, count)
        taken, squares = shifts @ shifts / unit.shape[1], np.square(unit)

        def averaged(by_line: Floats, share: float) -> Floats:
            means: Floats = (squares @ by_line).reshape(-1, count, count) - share * taken
            return (means + _LEAST_NOISE * np.eye(count)) / (1 + _LEAST_NOISE)

        expected = averaged(self.expected, 1)
        roots = np.linalg.cholesky(
            expected if self.assumed is self.expected else averaged(self.assumed, 1 - _OWN_SHARE)
        )
        return SnpNoise(roots, np.linalg.inv(roots), self.colour @ expected @ self.to_whitened)

    def attenuations(self, centred: Floats, weights: Floats) -> Floats:
        """Those of `SnpNoise` exactly, from (p, n) genotypes and the `weights` that give their effects."""
        count, n = len(self.colour), centred.shape[1]
        whole, by_weight, by_genotype = (
            (rows.astype(np.float32) @ self.expected).reshape(-1, count, count)
            for rows in (centred * weights, weights, centred)
        )
        kept = (whole - by_weight @ by_genotype / n + _LEAST_KEPT * np.eye(count)) / (1 + _LEAST_KEPT)
        attenuations: Floats = self.colour @ kept @ self.to_whitened
        return attenuations
