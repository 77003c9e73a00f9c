"""Least squares with more columns than rows, through the m x m dual.

The weights are Xᵀ a, with (X Xᵀ + alpha I) a = y, which also makes them the minimum-norm solution.
In X Xᵀ a large column drowns the small ones. So where it is ill-conditioned, each band of columns
of like size is rotated into at most m columns instead, and that smaller problem is solved.
"""

import functools
from collections.abc import Iterator

import numpy as np
from scipy import linalg

from fastgd._data.rows import Rows
from fastgd._solvers.least_squares.centred import CentredProblem
from fastgd._solvers.least_squares.factor import (
    Cholesky,
    Solution,
    Spectrum,
    cholesky,
    minimum_norm,
)
from fastgd._statistics.r_factor import slabs, stacked_r_factor
from fastgd._types import EPSILON, Array, Floats


class _Matrix:
    """The centred, weighted X, without the rows of no weight, a slab of columns at a time."""

    def __init__(self, problem: CentredProblem) -> None:
        self.problem, rows = problem, problem.rows
        self.X = rows.X.by_column()
        weights = np.ones(len(rows.y)) if rows.weights is None else rows.weights
        self.kept = np.flatnonzero(weights)
        self.roots = np.sqrt(weights[self.kept])

    def block(self, columns: slice | Array) -> Floats:
        block = self.X.block(columns=columns) - self.problem.centre[columns]
        block[:, ~self.problem.live[columns]] = 0.0
        has_weights = self.problem.rows.weights is not None
        return block[self.kept] * self.roots[:, None] if has_weights else block

    def blocks(self, columns: Array | None = None) -> Iterator[tuple[slice | Array, Floats]]:
        m, n = self.X.shape
        for span in slabs(n if columns is None else len(columns), m, max(2**17, 256 * m)):
            chosen = span if columns is None else columns[span]
            yield chosen, self.block(chosen)

    def add_transposed(self, coef: Floats, dual: Floats, columns: Array | None = None) -> Floats:
        """Add Xᵀ dual to coef, and return X coef, both on these columns alone."""
        fitted = np.zeros_like(dual)
        for chosen, block in self.blocks(columns):
            coef[chosen] += block.T @ dual
            fitted += block @ coef[chosen]
        return fitted

    def gram(self) -> Floats:
        gram = np.zeros((len(self.kept),) * 2, order="F")
        for _, block in self.blocks():
            gram = linalg.blas.dsyrk(1.0, block.T, 1.0, gram, trans=1, overwrite_c=1)
        gram += np.triu(gram, 1).T
        return gram


def _solve_dual(matrix: _Matrix, factor: Cholesky, alpha: float, targets: Floats) -> Floats:
    coef = np.zeros((matrix.X.shape[1], targets.shape[1]))
    dual, residual = np.zeros_like(targets), targets
    for _ in range(factor.n_refinements + 1):
        step = factor.solve(residual)
        dual += step
        residual = targets - alpha * dual - matrix.add_transposed(coef, step)
    return coef


class _Band:
    """Columns of like size, and at most m columns that span the same with weights as long."""

    def __init__(self, matrix: _Matrix, columns: Array) -> None:
        self.matrix, self.columns = matrix, columns
        self.sizes = matrix.problem.sizes[columns]
        self.to_dual: Floats | None = None
        if len(columns) <= len(matrix.kept):
            self.reduced = matrix.block(columns)
            return
        upper = stacked_r_factor((block.T for _, block in matrix.blocks(columns)), len(matrix.kept))
        _, values, directions = linalg.svd(upper, check_finite=False)
        size = np.linalg.norm(self.sizes)
        real = values > 8 * EPSILON * size
        self.reduced = directions[real].T * values[real]
        self.to_dual = directions[real].T / values[real]
        self.sizes = np.full(real.sum(), size)

    def expand(self, weights: Floats, coef: Floats) -> None:
        """Fill in the band's part of coef, from the weights of the reduced columns."""
        if self.to_dual is None:
            coef[self.columns] = weights
            return
        missing = weights
        for _ in range(4):  # the detour through the dual squares the condition number
            fitted = self.matrix.add_transposed(coef, self.to_dual @ missing, self.columns)
            missing = weights - self.to_dual.T @ fitted


class _Reduced:
    def __init__(self, matrix: _Matrix) -> None:
        live = np.flatnonzero(matrix.problem.live)
        norms, sizes = matrix.problem.norms[live], matrix.problem.sizes[live]
        decades = np.log10([norms.max(initial=0.0) / norms, np.maximum(sizes / norms, 1.0)])
        keys = (decades[0] // 4) * 100 + decades[1] // 4
        self.bands = [_Band(matrix, live[keys == key]) for key in np.unique(keys)]
        self.columns = np.hstack([matrix.block(live[:0]), *(band.reduced for band in self.bands)])
        self.n_columns = matrix.X.shape[1]

    def solve(self, alpha: float, targets: Floats) -> tuple[Floats, int]:
        coef = np.zeros((self.n_columns, targets.shape[1]))
        if not self.columns.size:
            return coef, 0
        sizes = np.concatenate([band.sizes for band in self.bands])
        weights, rank = minimum_norm(self.columns, targets, alpha, sizes)
        for band in self.bands:
            band.expand(weights[: len(band.sizes)], coef)
            weights = weights[len(band.sizes) :]
        return coef, rank


def solve_wide(rows: Rows, alphas: Floats, fit_intercept: bool) -> Solution:
    problem = CentredProblem(rows, fit_intercept)
    matrix = _Matrix(problem)
    targets = (rows.y[matrix.kept] - problem.y_centre) * matrix.roots[:, None]
    gram = filled = matrix.gram()
    if fit_intercept:  # centring leaves one null direction, in which y has no part: fill it in
        unit = matrix.roots / np.linalg.norm(matrix.roots)
        filled = gram + np.outer(unit * gram.diagonal().mean(), unit)
    coef, reduced = np.empty((rows.X.shape[1], targets.shape[1])), None
    for alpha in np.unique(alphas):
        chosen = np.broadcast_to(alphas == alpha, targets.shape[1])
        if (factor := cholesky(filled, alpha)) is not None:
            coef[:, chosen] = _solve_dual(matrix, factor, alpha, targets[:, chosen])
            rank = len(gram) - fit_intercept
            find = functools.partial(_roots_of_eigenvalues, gram, rank)
        else:
            reduced = reduced or _Reduced(matrix)
            coef[:, chosen], rank = reduced.solve(alpha, targets[:, chosen])
            find = functools.partial(linalg.svdvals, reduced.columns)
    if alphas.any():
        return problem.solution(coef)
    return problem.solution(coef, rank, Spectrum(find, min(rows.X.shape)))


def _roots_of_eigenvalues(gram: Floats, count: int) -> Floats:
    roots: Floats = np.sqrt(linalg.eigvalsh(gram, check_finite=False)[::-1][:count].clip(0))
    return roots
