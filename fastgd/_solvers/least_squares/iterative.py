"""Least squares by conjugate gradients on scaled columns, for large sparse data."""

import functools

import numpy as np

from fastgd._data.rows import Data
from fastgd._solvers.least_squares.columns import Columns
from fastgd._solvers.least_squares.conjugate_gradients import TOLERANCE, ConjugateGradients
from fastgd._solvers.least_squares.solution import Solution
from fastgd._solvers.vectors import dot
from fastgd._types import Floats

_HUGE = 1e6  # times the median column: the tolerance then hides directions of ordinary size


def _solve(
    solver: ConjugateGradients, target: int, alpha: float, is_singular: bool
) -> tuple[Floats, int, bool]:
    """The weights, the count of iterations, and whether they converged."""
    scaled = functools.partial(np.multiply, solver.columns.inverse_diagonal(alpha))
    coef = np.zeros(len(solver.columns.live))
    cost, gradient = solver.evaluate(coef, alpha, target)
    goal, n_iter, converged = TOLERANCE**2 * cost, 0, True
    # The second run starts from the true gradient, and so clears the first one's rounding.
    for minimum_norm in (is_singular, False):
        count = solver.improve(coef, gradient, alpha, goal, scaled, minimum_norm=minimum_norm)
        if count:
            n_iter, gradient = n_iter + count, solver.evaluate(coef, alpha, target)[1]
        converged &= dot(gradient, scaled(gradient)) <= 100 * goal
        if not minimum_norm and n_iter >= solver.max_iter:
            break
    return coef, n_iter, converged


def solve_iteratively(
    data: Data, columns: Columns, alphas: Floats, max_iter: int | None, *, may_decline: bool
) -> Solution | None:
    """The solution; or None, if that is allowed and it would not be the optimum."""
    solver, alpha = ConjugateGradients(data, columns, max_iter), alphas.min()
    is_huge = columns.norms > _HUGE * columns.median_norm()
    # Wide data has a null space, and columns that are alike lose nothing by assuming one.
    has_null_space = np.count_nonzero(columns.live) >= data.shape[0] or columns.are_alike()
    undetermined = is_huge
    if is_huge.any() or (columns.is_negligible(alpha) and not has_null_space):
        scaled = functools.partial(np.multiply, columns.inverse_diagonal(alpha))
        undetermined = columns.is_left_over(solver.probe(alpha, scaled), alpha)
    # Huge columns that share a code or a clock differ by what looks like no more than rounding.
    is_blind = (undetermined & is_huge).any()
    if is_blind and may_decline:
        return None
    has_null_space = bool(has_null_space or undetermined.any())
    each_alpha = enumerate(np.broadcast_to(alphas, len(columns.y_centre)))
    fits = [
        _solve(solver, index, alpha, has_null_space and columns.is_negligible(alpha))
        for index, alpha in each_alpha
    ]
    each_coef, n_iter, converged = zip(*fits, strict=True)
    coef = np.column_stack(each_coef)
    is_optimum = all(converged) and not is_blind
    if may_decline and not is_optimum:
        return None
    return Solution(coef, columns.intercepts(coef), is_optimum, n_iter=np.array(n_iter, np.int32))
