"""Least squares with more columns than rows, through the m x m dual.

The weights are Xᵀ a, with (X Xᵀ + alpha I) a = y, which also gives them the minimum norm.
X Xᵀ squares the condition number, and in it a large column drowns the small ones. So where it is
ill-conditioned, each band of columns of like size is rotated into at most m columns instead, and
that smaller problem is solved.
"""

import functools

import numpy as np
from scipy import linalg

from fastgd._data.rows import Data
from fastgd._solvers.least_squares.bands import Reduced, WideMatrix
from fastgd._solvers.least_squares.columns import Columns
from fastgd._solvers.least_squares.factor import Cholesky, cholesky
from fastgd._solvers.least_squares.solution import (
    Solution,
    Spectrum,
    by_alpha,
    roots_of_eigenvalues,
)
from fastgd._types import Floats


def _solve_dual(
    matrix: WideMatrix, factor: Cholesky, alpha: float, targets: Floats
) -> Floats | None:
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
            return coef * matrix.scales[:, None]
    return None


def solve_wide(data: Data, columns: Columns, alphas: Floats) -> Solution:
    rows = data.in_memory
    matrix = WideMatrix(rows, columns, alphas.max())
    targets = (rows.y[matrix.kept] - columns.y_centre) * matrix.roots[:, None]
    gram = filled = matrix.gram()
    unit = matrix.roots / np.linalg.norm(matrix.roots)
    if columns.fit_intercept:  # centring leaves a null direction, in which y has no part: fill it
        filled = gram + np.outer(unit * gram.diagonal().mean(), unit)
    coef, reduced = np.empty((rows.X.shape[1], targets.shape[1])), None
    for alpha, chosen in by_alpha(alphas):
        row_noise = unit * np.linalg.norm(matrix.noise(alpha))
        factor = cholesky(filled, alpha, row_noise)
        if factor and (found := _solve_dual(matrix, factor, alpha, targets[:, chosen])) is not None:
            coef[:, chosen] = found
            rank = len(gram) - columns.fit_intercept
            find = functools.partial(roots_of_eigenvalues, gram, rank)
        else:
            reduced = reduced or Reduced(matrix)
            coef[:, chosen], rank = reduced.solve(alpha, targets[:, chosen])
            find = functools.partial(linalg.svdvals, reduced.columns)
    converged = reduced is None or columns.is_optimum(data, coef, alphas)
    spectrum = Spectrum(find, min(rows.X.shape))
    return Solution(coef, columns.intercepts(coef), converged, rank, spectrum)
