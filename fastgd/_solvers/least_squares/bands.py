"""Wide X as a few times m columns that give the same fits for the same norm of the weights.

Each band of columns of like size is rotated on its own, or the large would drown the small.
"""

from collections.abc import Iterator

import numpy as np
from scipy import linalg

from fastgd._data.design import Index
from fastgd._data.rows import Rows
from fastgd._kernels import kernels
from fastgd._kernels.blas import eigh
from fastgd._solvers.least_squares.columns import Columns
from fastgd._solvers.least_squares.factor import minimum_norm
from fastgd._statistics.r_factor import RFactor
from fastgd._statistics.sampling import spans_of
from fastgd._types import TINY, Array, Floats

_WORST_CONDITION = 1e3  # of X, at which X Xᵀ keeps ten digits
_DECADES = 2  # in a band; the SVD then keeps 13 digits of its smallest column


class WideMatrix:
    """The centred, weighted X, without the rows of no weight, a slab of columns at a time.

    The columns are scaled so that alpha falls on all alike.
    """

    def __init__(self, rows: Rows, columns: Columns, alpha: float) -> None:
        self.X, self.columns, self.scales = rows.X.by_column(), columns, columns.scales(alpha)
        self.multipliers = self.scales * columns.live
        self.has_weights = rows.weights is not None
        weights = np.ones(len(rows.y)) if rows.weights is None else rows.weights
        self.kept = np.flatnonzero(weights)
        self.roots = np.sqrt(weights[self.kept])
        # Whether the kernels can read X as it lies: centring its products cancels under one digit.
        self.is_in_place = (
            isinstance(self.X.values, np.ndarray)
            and (self.scales == 1.0).all()
            and (columns.sizes**2).sum() < 10 * (columns.norms**2).sum()
        )

    def block(self, chosen: Index) -> Floats:
        block = self.X.block(columns=chosen) - self.columns.centre[chosen]
        if (self.multipliers[chosen] != 1.0).any():
            block *= self.multipliers[chosen]
        return block[self.kept] * self.roots[:, None] if self.has_weights else block

    def blocks(self, chosen: Array | None = None) -> Iterator[tuple[Index, Floats]]:
        m, n = self.X.shape
        for span in spans_of(n if chosen is None else len(chosen), min(m, 512)):
            some = span if chosen is None else chosen[span]
            yield some, self.block(some)

    def noise(self, alpha: float) -> Floats:
        return self.columns.noise(alpha) * self.multipliers

    def coefficients(self, duals: Floats) -> Floats:
        """Those of the columns of X, for the weights Xᵀ duals of the scaled ones."""
        if self.is_in_place:
            lines = np.zeros((duals.shape[1], self.X.shape[0]))
            lines[:, self.kept] = duals.T * self.roots
            sums = np.empty((self.X.shape[1] + 1, len(lines)))
            self.X.transposed_times(lines, sums)
            sums[1:] -= np.outer(self.columns.centre, sums[0])
            return sums[1:] * self.multipliers[:, None]
        return np.vstack([block.T @ duals for _, block in self.blocks()]) * self.scales[:, None]

    def gram(self) -> Floats:
        if self.is_in_place:
            centre, m = self.columns.centre, self.X.shape[0]
            products, squares = kernels.gram(self.X.values.T, np.zeros(m + 1), y=centre)
            along = products[-1, 1 + self.kept] - squares[-1] / 2
            gram: Floats = products[1:, 1:][np.ix_(self.kept, self.kept)] - along - along[:, None]
            gram *= np.outer(self.roots, self.roots)
            return gram
        gram = np.zeros((len(self.kept),) * 2, order="F")
        for _, block in self.blocks():
            gram = linalg.blas.dsyrk(1.0, block.T, 1.0, gram, trans=1, overwrite_c=1)
        gram += np.triu(gram, 1).T
        return gram


class _Band:
    """Columns of like size, and at most m columns that give the same fit for the same norm.

    The rotation V = Xᵀ U / values is too large to keep, and inexact along small singular values.
    But it comes out the same each time, so the fit of X V is exactly that of the weights V z, and
    the Cholesky factor of Vᵀ V makes it orthonormal.
    """

    def __init__(self, matrix: WideMatrix, chosen: Array) -> None:
        self.matrix, self.chosen, m = matrix, chosen, len(matrix.kept)
        self.to_rotation: Floats | None = None
        if len(chosen) <= m:
            self.reduced = matrix.block(chosen)
            return
        blocks = ((block.T, np.zeros((block.shape[1], 0))) for _, block in matrix.blocks(chosen))
        _, values, left = linalg.svd(RFactor.of(blocks, m, 0).of_columns, check_finite=False)
        is_real = values > np.linalg.norm(matrix.noise(np.inf)[chosen])
        self.to_rotation = left[is_real].T / values[is_real]
        reduced, overlaps = np.zeros_like(self.to_rotation), np.zeros((is_real.sum(),) * 2)
        for _, block in matrix.blocks(chosen):
            rotation = block.T @ self.to_rotation
            reduced += block @ rotation
            overlaps += rotation.T @ rotation
        self.correction = np.linalg.inv(np.linalg.cholesky(overlaps).T)
        self.reduced = reduced @ self.correction

    def noise(self, alpha: float) -> Floats:
        noise = self.matrix.noise(alpha)[self.chosen]
        if self.to_rotation is None:
            return noise
        # The largest singular value of a random matrix whose columns have these norms.
        largest = np.linalg.norm(noise) / len(self.reduced) ** 0.5 + noise.max()
        return np.full(self.reduced.shape[1], largest)

    def expand(self, weights: Floats) -> Floats:
        """The band's coefficients, from those of the reduced columns."""
        if self.to_rotation is None:
            return weights
        blocks, weights = self.matrix.blocks(self.chosen), self.correction @ weights
        return np.vstack([(block.T @ self.to_rotation) @ weights for _, block in blocks])


class RowSpan:
    """As Reduced, from X Xᵀ alone, which is ten times as quick where its condition allows it."""

    def __init__(self, matrix: WideMatrix) -> None:
        values, vectors = eigh(matrix.gram())
        rank = len(values) - matrix.columns.fit_intercept
        roots, vectors = np.sqrt(values[-rank:].clip(TINY)), vectors[:, -rank:]
        self.is_exact = roots[-1] < _WORST_CONDITION * roots[0]
        self.matrix, self.columns, self.to_duals = matrix, vectors * roots, vectors / roots

    def expand(self, weights: Floats) -> Floats:
        return self.matrix.coefficients(self.to_duals @ weights)


class Reduced:
    def __init__(self, matrix: WideMatrix) -> None:
        live = np.flatnonzero(matrix.columns.live)
        norms, sizes = matrix.columns.norms[live], matrix.columns.sizes[live]
        scaled = norms * matrix.scales[live]
        keys = np.log10([scaled.max(initial=0.0) / scaled, np.maximum(sizes / norms, 1.0)])
        distinct, numbers = np.unique(keys // _DECADES, axis=1, return_inverse=True)
        self.bands = [_Band(matrix, live[numbers.ravel() == i]) for i in range(distinct.shape[1])]
        self.columns = np.hstack([matrix.block(live[:0]), *(band.reduced for band in self.bands)])
        self.scales, self.coarsest = matrix.scales, matrix.columns.coarsest

    def expand(self, weights: Floats) -> Floats:
        """The coefficients of X, from those of the reduced columns."""
        coef = np.zeros((len(self.scales), weights.shape[1]))
        for band in self.bands:
            own, weights = np.split(weights, [band.reduced.shape[1]])
            coef[band.chosen] = band.expand(own)
        return coef * self.scales[:, None]

    def noise(self, alpha: float) -> Floats:
        return np.concatenate([[], *(band.noise(alpha) for band in self.bands)])

    def solve(self, alpha: float, targets: Floats) -> tuple[Floats, int]:
        if not self.columns.size:
            return self.expand(targets[:0]), 0
        noise = self.noise(alpha)
        weights, rank = minimum_norm(self.columns, targets, alpha, noise, self.coarsest(alpha))
        return self.expand(weights), rank
