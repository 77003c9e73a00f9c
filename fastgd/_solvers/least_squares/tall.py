"""Least squares with more rows than columns.

They take one pass for the moments and a Cholesky solve. If the columns' correlations are
ill-conditioned, the solution is refined with passes over the residuals; if they are worse than
that, or singular, a blockwise QR takes over, which does not square the condition number.
"""

import functools
from collections.abc import Callable

import numpy as np
from scipy import linalg

from fastgd._data.rows import Data
from fastgd._solvers.least_squares.columns import Columns
from fastgd._solvers.least_squares.factor import Cholesky, cholesky, minimum_norm
from fastgd._solvers.least_squares.solution import Solution, Spectrum, by_alpha
from fastgd._statistics.r_factor import r_factor
from fastgd._types import Array, Floats


def solve_tall(
    data: Data, columns: Columns, products: Floats, alphas: Floats, *, may_decline: bool
) -> Solution | None:
    """products are the centred ones of [X, y] with X.

    The result is None if that is allowed and the QR would be needed.
    """
    n, live = data.shape[1], np.flatnonzero(columns.live)
    gram, right = columns.normal_equations(products)
    factors = columns.factors[live]

    @functools.lru_cache(1)  # a factor for each target's alpha would take too much memory
    def factor_at(alpha: float) -> Cholesky | None:
        return cholesky(gram, alpha * factors, columns.noise(alpha)[live])

    coef, found = np.zeros((n, right.shape[1])), np.zeros_like(right)
    upper, rank, n_refinements = None, 0, 0
    find_spectrum: Callable[[], Array] = functools.partial(np.zeros, 0)
    for alpha, targets in by_alpha(alphas) if len(live) else ():
        if factor := factor_at(alpha):
            found[:, targets] = factor.solve(right[:, targets])
            n_refinements = max(n_refinements, factor.n_refinements)
            rank, find_spectrum = len(live), factor.singular_values
            continue
        if may_decline:
            return None
        if upper is None:
            upper = data.total(r_factor, columns.centre, columns.y_centre, columns.fit_intercept)
        # The first row and column are the intercept's.
        root, projected = upper.of_columns[1:, 1 + live], upper.of_targets[1:, targets]
        noise, precision = columns.noise(alpha)[live], columns.coarsest(alpha)
        found[:, targets], rank = minimum_norm(root, projected, alpha * factors, noise, precision)
        find_spectrum = functools.partial(linalg.svdvals, root)

    coef[live] = found
    for _ in range(n_refinements):
        gradient = columns.gradient(data, coef, alphas)[live]
        for alpha, targets in by_alpha(alphas):
            if factor := factor_at(alpha):
                found[:, targets] -= factor.solve(gradient[:, targets])
        coef[live] = found
    converged = upper is None or columns.is_optimum(data, coef, alphas)
    spectrum = Spectrum(find_spectrum, min(data.shape))
    return Solution(coef, columns.intercepts(coef), converged, rank, spectrum)
