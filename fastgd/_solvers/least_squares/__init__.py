"""Ridge and plain least squares: the choice of method."""

import numpy as np

from fastgd._data.design import Sparse
from fastgd._data.rows import Data
from fastgd._solvers.least_squares.columns import Columns
from fastgd._solvers.least_squares.iterative import solve_iteratively
from fastgd._solvers.least_squares.solution import Solution
from fastgd._solvers.least_squares.tall import solve_tall
from fastgd._solvers.least_squares.wide import solve_wide
from fastgd._statistics.moments import Moments, column_moments, joint_moments, target_moments
from fastgd._types import Floats

_LARGEST_FALLBACK = 4000  # rows or columns; a direct solve of more would take many minutes
_FEW_COLUMNS = 64  # up to here the moments are quicker than the dual, however few the rows


def solve(
    data: Data, alphas: Floats, precision: Floats, *, fit_intercept: bool, max_iter: int | None
) -> Solution:
    """Minimise the weighted squared error plus alpha times the squared weights, for each target.

    alphas has one value for all targets, or one for each.
    """

    def columns_of(X: Moments, y: Moments) -> Columns:
        if len(alphas) not in (1, len(y.origin)):
            raise ValueError(f"alpha has {len(alphas)} values, but y has {len(y.origin)} targets.")
        if not alphas.all():
            X.refuse_underflow()
        return Columns(X, y, fit_intercept, precision)

    rows, (m, n) = data.in_memory, data.shape
    is_wide = rows is not None and n > max(m, _FEW_COLUMNS)
    # Some hundreds of sparse passes, against the dense products of the direct methods.
    is_sparse = rows is not None and isinstance(rows.X, Sparse)
    iterates = is_sparse and m * n * min(m, n) > 1e9 + 2e4 * rows.X.n_stored
    with np.errstate(all="ignore"):  # the results are checked
        if iterates or is_wide:
            columns = columns_of(column_moments(rows), target_moments(rows))
        if iterates:
            may_decline = not max_iter and min(m, n) <= _LARGEST_FALLBACK
            if solution := solve_iteratively(
                rows, columns, alphas, max_iter, may_decline=may_decline
            ):
                return solution
        if is_wide:
            return solve_wide(data, columns, alphas)
        moments = data.total(joint_moments)
        assert moments.products is not None
        return solve_tall(data, columns_of(*moments.split(n)), moments.products, alphas)
