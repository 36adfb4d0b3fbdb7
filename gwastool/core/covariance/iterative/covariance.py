"""A kinship held as some leading axes, with one weight for all the rest. It costs n m.

Three things make up for that weight. The axes grow until they hold the trait's solution (`solving`), so that
the numerators of tests are right. A SNP's rest is shrunk by the polygenes among its neighbours (`windows`),
which brings the denominators within a few percent. And the log determinant is that of the whole spectrum.
"""

import numpy as np

from gwastool.core import parallel, wide
from gwastool.core.arrays import Floats, Ints
from gwastool.core.covariance.interface import (
    NOWHERE,
    SLACK,
    TOLERANCE,
    Covariance,
    Lengths,
    embedding_blocks,
)
from gwastool.core.covariance.iterative.frame import Frame
from gwastool.core.covariance.iterative.lanczos import lanczos
from gwastool.core.covariance.iterative.solving import Extension, Known
from gwastool.core.covariance.iterative.windows import Windows
from gwastool.core.covariance.markers import Markers
from gwastool.core.genotypes.interface import VECTORS_A_PASS, Panel

_MOST_STEPS = 40  # of conjugate gradients


class _Kinship:
    """What every trait shares."""

    def __init__(self, panel: Panel, sites: Ints, places: Ints, components: int) -> None:
        self.markers = Markers(panel)
        self.basis = basis = lanczos(self.markers, components)
        self.windows, self.frame = Windows(self.markers, basis.loadings, sites, places), Frame(basis.vectors)
        self.trace_left = max(panel.n - float(basis.values.sum()), 1e-9)
        self._unlinked: parallel.Memo[float, float] = parallel.Memo()

    def mean_weight(self, ratio: float) -> float:
        """Of what the axes leave of a SNP. The average x'V^-1 x is the trace of V^-1 K."""
        values, counts, ceiling = self.basis.values, self.basis.counts, self.basis.ceiling
        left = (counts - 1) @ (values / (1 + ratio * values))
        return min(max(float(left) / self.trace_left, 1 / (1 + ratio * ceiling)), 1.0)

    def unlinked_weight(self, ratio: float) -> float:
        return self._unlinked.get(ratio, lambda: self.windows.unlinked_weight(ratio, self.mean_weight(ratio)))


class Iterative(Covariance):
    exact = False

    def __init__(self, kinship: _Kinship, values: Floats, vectors: Floats, frame: Frame) -> None:
        self._kinship, self.vectors, self._frame, self.n = kinship, vectors, frame, vectors.shape[1]
        rest, self._known = self.n - len(values), Known.nothing(kinship.basis)
        self.values = np.append(values, np.full(rest, kinship.trace_left / rest))

    @classmethod
    def of(cls, panel: Panel, sites: Ints, places: Ints, components: int) -> Iterative:
        """The panel is in the genome's order, and each of the ascending `sites` has a place in it."""
        kinship = _Kinship(panel, sites, places, components)
        return cls(kinship, kinship.basis.values, kinship.basis.vectors, kinship.frame)

    def embed(self, rows: Floats, sites: Ints | None = None) -> Floats:
        return self._frame.embed(rows)

    def restore(self, embedded: Floats) -> Floats:
        return self._frame.restore(embedded)

    def weights(self, ratio: float) -> Floats:
        weights, rank = np.full(self.n, self._kinship.mean_weight(ratio)), len(self.vectors)
        weights[:rank] = 1 / (1 + ratio * self.values[:rank])
        return weights

    def log_determinant(self, ratio: float) -> float:
        return float(self._kinship.basis.counts @ np.log1p(ratio * self._kinship.basis.values))

    def lengths(self, rows: Floats, sites: Ints) -> Lengths:
        kinship, rows = self._kinship, rows.astype(np.float32, copy=False)
        leading = rows @ kinship.basis.vectors.T
        overlaps, local_values = kinship.windows.overlaps(rows, leading, sites)
        leading *= leading
        rest = np.einsum("ij,ij->i", rows, rows) - leading.sum(axis=1)

        def at(ratio: float) -> Floats:
            weight = kinship.unlinked_weight(ratio)
            taken = np.sum(overlaps / (np.float32(1 / max(ratio * weight, 1e-30)) + local_values), axis=1)
            weights = (1 / (1 + ratio * kinship.basis.values)).astype(np.float32)
            lengths: Floats = leading @ weights + np.float32(weight) * (rest - taken).clip(min=0)
            return lengths

        return lambda ratios: np.column_stack([at(ratio) for ratio in ratios])

    def _solved(self, rows: Floats, ratio: float, slack: float) -> tuple[Floats, Floats]:
        """By conjugate gradients, whose gains shrink so evenly that those to come can be added."""
        weights, residuals = self.weights(ratio).astype(np.float32), self.embed(rows.astype(np.float32))
        directions, lengths, gains = residuals * weights, np.zeros(len(rows)), np.zeros(len(rows))
        sizes = np.einsum("ij,ij->i", residuals, directions) + 1e-30
        solutions = np.zeros(rows.shape, np.float32)
        for number in range(_MOST_STEPS):
            over_samples = self.restore(directions)
            loadings = self._kinship.markers.loadings(over_samples)
            bends = np.einsum("ij,ij->i", directions, directions) + ratio * np.square(loadings).sum(axis=0)
            steps = (sizes / (bends + 1e-30)).astype(np.float32)
            gains, earlier = steps * sizes, gains
            lengths += gains
            solutions += steps[:, None] * over_samples
            rates = (gains / (earlier + 1e-30)).clip(max=0.7)
            to_come = gains * rates / (1 - rates)
            # The first step gains so much that the first rate is too low to trust.
            if np.all((to_come if number > 1 else gains) <= slack * lengths + 1e-20):
                break
            images = directions + np.float32(ratio) * self.embed(self._kinship.markers.combined(loadings))
            residuals -= steps[:, None] * images
            sizes, before = np.einsum("ij,j,ij->i", residuals, weights, residuals) + 1e-30, sizes
            directions = residuals * weights + (sizes / before)[:, None] * directions
        return solutions, lengths + to_come

    def solved(self, rows: Floats, ratio: float, slack: float = SLACK) -> tuple[Floats, Floats]:
        blocks = parallel.blocks(len(rows), VECTORS_A_PASS)
        parts = parallel.each(lambda own: self._solved(rows[own], ratio, slack), blocks)
        solutions, lengths = zip(*parts, strict=True)
        return np.vstack(solutions), np.concatenate(lengths)

    def _rough_effects(self, fixed: Floats, responses: Floats) -> Floats:
        """Generalised least squares on the leading axes alone."""
        rows, count = np.vstack([fixed, responses], dtype=np.float32), len(fixed)
        basis, weight = self._kinship.basis, self._kinship.mean_weight(1)
        leading = (rows @ basis.vectors.T).astype(float)
        products = weight * (rows @ rows.T) + leading * (1 / (1 + basis.values) - weight) @ leading.T
        among = products[:count, :count] + np.diag(1e-4 * products.diagonal()[:count] + 1e-30)
        effects: Floats = np.linalg.solve(among, products[:count, count:]).T
        return effects

    def posed(
        self, covariates: Floats, responses: Floats, terms: Floats, sites: Ints, tolerance: float = TOLERANCE
    ) -> tuple[Covariance, Floats]:
        """The axes hold the solution for what the terms leave. Errors grow as effects depart from theirs."""
        effects = self._rough_effects(np.vstack([terms, covariates], dtype=np.float32), responses)
        explained = effects[:, : len(terms)].astype(np.float32)
        rest = responses - explained @ terms
        residuals = rest - effects[:, len(terms) :] @ covariates
        residuals -= residuals.mean(axis=1, keepdims=True)
        residuals /= np.linalg.norm(residuals, axis=1, keepdims=True) + 1e-30
        kinship, freedom = self._kinship, self.n - len(terms) - len(covariates)
        extension = Extension(
            kinship.markers, kinship.basis, self._known, residuals.astype(np.float32), freedom, tolerance
        )
        posed = _Posed(kinship, extension, covariates)
        blocks = embedding_blocks(len(terms), self.n)
        parts = parallel.each(lambda own: explained[:, own] @ posed.embed(terms[own], sites[own]), blocks)
        return posed, sum(parts, posed.embed(rest))


class _Posed(Iterative):
    def __init__(self, kinship: _Kinship, extension: Extension, covariates: Floats) -> None:
        values, vectors, self._to_shared = extension.spectrum()
        super().__init__(kinship, values, vectors, Frame(vectors))
        self._known = extension.known()
        heritability = float(np.mean(extension.ratios / (1 + extension.ratios)))
        ratio, self._covariates = heritability / (1 - heritability), covariates.astype(np.float32)
        weight = kinship.unlinked_weight(ratio)
        self._strength, self._stretch = (
            ratio * weight,
            np.float32(np.sqrt(weight / kinship.mean_weight(ratio))),
        )
        self._covariates_on_axes = self._covariates @ vectors.T

    def embed(self, rows: Floats, sites: Ints | None = None) -> Floats:
        if sites is None:
            return super().embed(rows)
        single, placed = rows.astype(np.float32, copy=False), (sites != NOWHERE)[:, None]
        leading, fixed = wide.inner(single, self.vectors), single @ self._covariates.T
        # What the covariates explain stays as they have it, or they would no longer explain it.
        moved = fixed @ self._covariates
        np.copyto(moved, single, where=~placed)
        free, shared = single - moved, (leading - fixed @ self._covariates_on_axes) @ self._to_shared
        self._kinship.windows.shrink(free, shared, sites, self._strength)
        free *= self._stretch
        moved += free
        embedded = super().embed(moved)
        embedded[:, : len(self.vectors)] = leading
        return embedded.astype(rows.dtype, copy=False)
