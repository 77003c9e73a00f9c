"""Least squares with more columns than rows, through the m x m dual.

The weights are Xᵀ a, with (X Xᵀ + alpha I) a = y, which also makes them the shortest solution.
"""

import functools
from collections.abc import Callable, Iterator

import numpy as np
from scipy import linalg

from fastgd._data.rows import Rows
from fastgd._data.triangle import as_dense, slabs, stacked_triangle
from fastgd._solvers.centred import CentredProblem
from fastgd._solvers.factor import Solution, Spectrum, cholesky
from fastgd._types import EPSILON, Floats


class _Dual:
    def __init__(self, rows: Rows, fit_intercept: bool) -> None:
        self.problem = CentredProblem(rows, fit_intercept)
        self.X = rows.X if rows.is_dense else rows.X.tocsc()
        weights = np.ones(len(rows.y)) if rows.weights is None else rows.weights
        self.kept = np.flatnonzero(weights)
        self.roots = np.sqrt(weights[self.kept])
        self.fit_intercept = fit_intercept

    def blocks(self) -> Iterator[tuple[slice, Floats]]:
        """Slabs of the problem's columns, without the rows that have no weight."""
        problem = self.problem
        for span in slabs(self.X.shape[1], self.X.shape[0], max(2**17, 256 * len(self.kept))):
            block = as_dense(self.X[:, span]) - problem.centre[span]
            block[:, ~problem.live[span]] = 0.0
            if problem.rows.weights is not None:
                block = block[self.kept] * self.roots[:, None]
            yield span, block

    @functools.cached_property
    def gram(self) -> Floats:
        gram = np.zeros((len(self.kept),) * 2, order="F")
        for _, block in self.blocks():
            gram = linalg.blas.dsyrk(1.0, block.T, 1.0, gram, trans=1, overwrite_c=1)
        gram += np.triu(gram, 1).T
        return gram

    @functools.cached_property
    def spectrum(self) -> tuple[Floats, Floats]:
        """The singular values that are not rounding, and their directions among the rows."""
        upper = stacked_triangle((block.T for _, block in self.blocks()), len(self.kept))
        _, values, directions = linalg.svd(upper, check_finite=False)
        real = values > 8 * EPSILON * np.linalg.norm(self.problem.sizes[self.problem.live])
        return values[real], directions[real]

    def solver(self, alpha: float) -> tuple[Callable[[Floats], Floats], int, int]:
        """A function that solves the dual, how often to refine its answer, and the rank."""
        gram = self.gram
        if self.fit_intercept:
            # Centring leaves one null direction, in which y has no part: fill it in.
            unit = self.roots / np.linalg.norm(self.roots)
            gram = gram + np.outer(unit * gram.diagonal().mean(), unit)
        if (factor := cholesky(gram, alpha)) is not None:
            return factor.solve, factor.n_refinements, len(self.kept) - self.fit_intercept
        values, directions = self.spectrum
        gains = 1.0 / (values**2 + alpha)[:, None]
        return lambda right: directions.T @ (gains * (directions @ right)), 4, len(values)

    def solve(self, alpha: float, targets: Floats) -> tuple[Floats, int]:
        solve_dual, n_refinements, rank = self.solver(alpha)
        coef = np.zeros((self.X.shape[1], targets.shape[1]))
        dual, residual = np.zeros_like(targets), targets
        for round_ in range(n_refinements + 1):
            step = solve_dual(residual)
            dual += step
            residual = targets - alpha * dual
            for span, block in self.blocks():
                coef[span] += block.T @ step
                if round_ < n_refinements:
                    residual -= block @ coef[span]
        return coef, rank


def solve_wide(rows: Rows, alphas: Floats, fit_intercept: bool) -> Solution:
    dual = _Dual(rows, fit_intercept)
    targets = (rows.y[dual.kept] - dual.problem.y_centre) * dual.roots[:, None]
    coef = np.empty((rows.X.shape[1], targets.shape[1]))
    for alpha in np.unique(alphas):
        chosen = np.broadcast_to(alphas == alpha, targets.shape[1])
        coef[:, chosen], rank = dual.solve(alpha, targets[:, chosen])
    if alphas.any():
        return dual.problem.solution(coef)
    if "spectrum" in vars(dual):
        find: Callable[[], Floats] = dual.spectrum[0].copy
    else:
        find = functools.partial(_roots_of_eigenvalues, dual.gram, rank)
    return dual.problem.solution(coef, rank, Spectrum(find, min(rows.X.shape)))


def _roots_of_eigenvalues(gram: Floats, count: int) -> Floats:
    roots: Floats = np.sqrt(linalg.eigvalsh(gram, check_finite=False)[::-1][:count].clip(0))
    return roots
