"""Ridge and plain least squares: the choice of method."""

from fastgd._data.design import Sparse
from fastgd._data.rows import Data
from fastgd._errors import warn_unconverged
from fastgd._solvers.least_squares.factor import Solution
from fastgd._solvers.least_squares.sparse import solve_iteratively
from fastgd._solvers.least_squares.tall import check_alphas, solve_tall
from fastgd._solvers.least_squares.wide import solve_wide
from fastgd._types import Floats

_LARGEST_FALLBACK = 4000  # rows or columns; a direct solve of more would take many minutes
_UNCONVERGED = (
    "The sparse solver did not converge: the weights may not be the optimum, or not of minimum "
    "norm. Scale the columns, use Ridge with a larger alpha or max_iter, or pass a dense X."
)


def solve(data: Data, alphas: Floats, fit_intercept: bool, max_iter: int | None) -> Solution:
    """Minimise the weighted squared error plus alpha times the squared weights, for each target.

    alphas has one value for all targets, or one for each.
    """
    rows, (n_rows, n_columns) = data.in_memory, data.shape
    if rows is not None:
        check_alphas(alphas, rows.y.shape[1])
        # Some hundreds of sparse passes, against the dense products of the direct methods.
        side = min(n_rows, n_columns)
        if isinstance(rows.X, Sparse) and n_rows * n_columns * side > 1e9 + 2e4 * rows.X.n_stored:
            solution, converged = solve_iteratively(rows, alphas, fit_intercept, max_iter)
            if converged:
                return solution
            if max_iter or side > _LARGEST_FALLBACK:
                warn_unconverged(_UNCONVERGED)
                return solution
        if n_columns > max(n_rows, 64):
            return solve_wide(rows, alphas, fit_intercept)
    return solve_tall(data, alphas, fit_intercept)
