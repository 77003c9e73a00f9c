"""Least squares with more columns than rows, through the m x m dual.

The weights are Xᵀ a, with (X Xᵀ + alpha I) a = y, which also gives them the minimum norm.
X Xᵀ squares the condition number, and in it a large column drowns the small ones. So where it is
ill-conditioned, each band of columns of like size is rotated into at most m columns instead, and
that smaller problem is solved.
"""

import functools
from collections.abc import Iterator

import numpy as np
from scipy import linalg

from fastgd._data.design import Index
from fastgd._data.rows import Data, Rows
from fastgd._solvers.least_squares.columns import Columns
from fastgd._solvers.least_squares.factor import Cholesky, cholesky, minimum_norm
from fastgd._solvers.least_squares.solution import Solution, Spectrum, by_alpha
from fastgd._statistics.r_factor import RFactor
from fastgd._statistics.sampling import spans_of
from fastgd._types import Array, Floats

_DECADES = 2  # in a band; the SVD then keeps 13 digits of its smallest column


class _Matrix:
    """The centred, weighted X, without the rows of no weight, a slab of columns at a time."""

    def __init__(self, rows: Rows, columns: Columns) -> None:
        self.X, self.columns = rows.X.by_column(), columns
        self.has_weights = rows.weights is not None
        weights = np.ones(len(rows.y)) if rows.weights is None else rows.weights
        self.kept = np.flatnonzero(weights)
        self.roots = np.sqrt(weights[self.kept])

    def block(self, chosen: Index) -> Floats:
        block = self.X.block(columns=chosen) - self.columns.centre[chosen]
        block -= self.columns.rest[chosen]
        block[:, ~self.columns.live[chosen]] = 0.0
        return block[self.kept] * self.roots[:, None] if self.has_weights else block

    def blocks(self, chosen: Array | None = None) -> Iterator[tuple[Index, Floats]]:
        m, n = self.X.shape
        for span in spans_of(n if chosen is None else len(chosen), min(m, 512)):
            some = span if chosen is None else chosen[span]
            yield some, self.block(some)

    def gram(self) -> Floats:
        gram = np.zeros((len(self.kept),) * 2, order="F")
        for _, block in self.blocks():
            gram = linalg.blas.dsyrk(1.0, block.T, 1.0, gram, trans=1, overwrite_c=1)
        gram += np.triu(gram, 1).T
        return gram


def _solve_dual(matrix: _Matrix, factor: Cholesky, alpha: float, targets: Floats) -> Floats | None:
    """The coefficients, or None if refinement does not solve the dual equations."""
    coef = np.zeros((matrix.X.shape[1], targets.shape[1]))
    dual, residual = np.zeros_like(targets), targets
    goal = 1e-11 * np.linalg.norm(targets, axis=0)
    for _ in range(4):  # each round gains five digits or more
        step = factor.solve(residual)
        dual += step
        residual = targets - alpha * dual
        for some, block in matrix.blocks():
            coef[some] += block.T @ step
            residual -= block @ coef[some]
        if (np.linalg.norm(residual, axis=0) <= goal).all():
            return coef
    return None


class _Band:
    """Columns of like size, and at most m columns that give the same fit for the same norm.

    The rotation V = Xᵀ U / values is too large to keep, and inexact along small singular values.
    But it comes out the same each time, so the fit of X V is exactly that of the weights V z, and
    the Cholesky factor of Vᵀ V makes it orthonormal.
    """

    def __init__(self, matrix: _Matrix, chosen: Array) -> None:
        self.matrix, self.chosen, m = matrix, chosen, len(matrix.kept)
        self.to_rotation: Floats | None = None
        if len(chosen) <= m:
            self.reduced = matrix.block(chosen)
            return
        blocks = ((block.T, np.zeros((block.shape[1], 0))) for _, block in matrix.blocks(chosen))
        _, values, left = linalg.svd(RFactor.of(blocks, m, 0).of_columns, check_finite=False)
        is_real = values > np.linalg.norm(matrix.columns.noise(np.inf)[chosen])
        self.to_rotation = left[is_real].T / values[is_real]
        reduced, overlaps = np.zeros_like(self.to_rotation), np.zeros((is_real.sum(),) * 2)
        for _, block in matrix.blocks(chosen):
            rotation = block.T @ self.to_rotation
            reduced += block @ rotation
            overlaps += rotation.T @ rotation
        self.correction = np.linalg.inv(np.linalg.cholesky(overlaps).T)
        self.reduced = reduced @ self.correction

    def noise(self, alpha: float) -> Floats:
        noise = self.matrix.columns.noise(alpha)[self.chosen]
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


class _Reduced:
    def __init__(self, matrix: _Matrix) -> None:
        live = np.flatnonzero(matrix.columns.live)
        norms, sizes = matrix.columns.norms[live], matrix.columns.sizes[live]
        keys = np.log10([norms.max(initial=0.0) / norms, np.maximum(sizes / norms, 1.0)])
        distinct, numbers = np.unique(keys // _DECADES, axis=1, return_inverse=True)
        self.bands = [_Band(matrix, live[numbers.ravel() == i]) for i in range(distinct.shape[1])]
        self.columns = np.hstack([matrix.block(live[:0]), *(band.reduced for band in self.bands)])
        self.n_columns, self.coarsest = matrix.X.shape[1], matrix.columns.coarsest

    def solve(self, alpha: float, targets: Floats) -> tuple[Floats, int]:
        coef = np.zeros((self.n_columns, targets.shape[1]))
        if not self.columns.size:
            return coef, 0
        noise = np.concatenate([band.noise(alpha) for band in self.bands])
        weights, rank = minimum_norm(self.columns, targets, alpha, noise, self.coarsest(alpha))
        for band in self.bands:
            own, weights = np.split(weights, [band.reduced.shape[1]])
            coef[band.chosen] = band.expand(own)
        return coef, rank


def solve_wide(data: Data, columns: Columns, alphas: Floats) -> Solution:
    rows = data.in_memory
    matrix = _Matrix(rows, columns)
    targets = (rows.y[matrix.kept] - columns.y_centre - columns.y_rest) * matrix.roots[:, None]
    gram = filled = matrix.gram()
    unit = matrix.roots / np.linalg.norm(matrix.roots)
    if columns.fit_intercept:  # centring leaves a null direction, in which y has no part: fill it
        filled = gram + np.outer(unit * gram.diagonal().mean(), unit)
    coef, reduced = np.empty((rows.X.shape[1], targets.shape[1])), None
    for alpha, chosen in by_alpha(alphas):
        row_noise = unit * np.linalg.norm(columns.noise(alpha) * columns.live)
        factor = cholesky(filled, alpha, row_noise)
        if factor and (found := _solve_dual(matrix, factor, alpha, targets[:, chosen])) is not None:
            coef[:, chosen] = found
            rank = len(gram) - columns.fit_intercept
            find = functools.partial(_roots_of_eigenvalues, gram, rank)
        else:
            reduced = reduced or _Reduced(matrix)
            coef[:, chosen], rank = reduced.solve(alpha, targets[:, chosen])
            find = functools.partial(linalg.svdvals, reduced.columns)
    converged = reduced is None or columns.is_optimum(data, coef, alphas)
    spectrum = Spectrum(find, min(rows.X.shape))
    return Solution(coef, columns.intercepts(coef), converged, rank, spectrum)


def _roots_of_eigenvalues(gram: Floats, count: int) -> Floats:
    roots: Floats = np.sqrt(linalg.eigvalsh(gram, check_finite=False)[::-1][:count].clip(0))
    return roots
