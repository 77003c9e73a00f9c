"""Least squares with more rows than columns.

Tall data take one pass for the moments and a Cholesky solve. If the columns' correlations are
ill-conditioned, the solution is refined with passes over the residuals; if they are worse than
that, or singular, a blockwise QR takes over, which does not square the condition number.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg

from fastgd._data.centring import Centring
from fastgd._data.rows import Added, Data, Rows
from fastgd._errors import no_weight_error
from fastgd._solvers.least_squares.factor import Solution, Spectrum, cholesky, minimum_norm
from fastgd._statistics.moments import Moments, joint_moments
from fastgd._statistics.r_factor import r_factor
from fastgd._types import Array, Floats


class _Columns(NamedTuple):
    """The columns of X and y as the model sees them: centred, if it has an intercept."""

    centre: Floats
    gram: Floats
    sizes: Floats
    live: Array  # the numbers of the columns of X that can affect the fit


def _columns(moments: Moments, n_columns: int, fit_intercept: bool) -> _Columns:
    mean, gram, sizes = moments.mean, moments.products, moments.sizes
    assert gram is not None
    if fit_intercept:
        return _Columns(mean, gram, sizes, np.flatnonzero(~moments.is_constant()[:n_columns]))
    gram += np.outer(mean * moments.weight, mean[:n_columns])
    return _Columns(np.zeros_like(mean), gram, sizes, np.flatnonzero(sizes[:n_columns]))


def solve_tall(data: Data, alphas: Floats, fit_intercept: bool) -> Solution:
    n = data.shape[1]
    moments = data.total(joint_moments)
    if not moments.weight:
        raise no_weight_error()
    n_targets, deviations = len(moments.origin) - n, moments.deviations
    check_alphas(alphas, n_targets)
    if not alphas.all():
        moments.refuse_underflow(n)
    centre, gram, sizes, live = _columns(moments, n, fit_intercept)
    coef = np.zeros((n, n_targets))
    rank = 0
    find_spectrum: Callable[[], Array] = functools.partial(np.zeros, 0)
    refinable: list[tuple[tuple[Array, ...], float, Callable[[Floats], Floats]]] = []
    upper, n_refinements = None, 0

    for alpha in np.unique(alphas) if len(live) else ():
        targets = np.flatnonzero(np.broadcast_to(alphas == alpha, n_targets))
        block = np.ix_(live, targets)
        factor = cholesky(gram[:n, :n] if len(live) == n else gram[np.ix_(live, live)], alpha)
        if factor is not None:
            coef[block] = factor.solve(gram[n:].T[block])
            refinable.append((block, alpha, factor.solve))
            n_refinements = max(n_refinements, factor.n_refinements)
            rank, find_spectrum = len(live), factor.singular_values
            continue
        if upper is None:
            upper = data.total(r_factor, centre, fit_intercept).matrix
        root = upper[:n, live]
        find_spectrum = functools.partial(linalg.svdvals, root)
        coef[block], rank = minimum_norm(root, upper[:n, n + targets], alpha, sizes[live])

    # The weighted mean of the residuals about the rounded centre.
    rest = (moments.origin - centre) + moments.correction if fit_intercept else 0 * centre
    for _ in range(n_refinements):
        theta = np.vstack([rest[n:] - rest[:n] @ coef, coef])
        gradient = data.total(_gradient, theta, centre, deviations).value
        slopes = gradient[1:] - np.outer(rest[:n], gradient[0])
        for block, alpha, solve_normal in refinable:
            coef[block] -= solve_normal(slopes[block] + alpha * coef[block])
    intercept = (centre[n:] - centre[:n] @ coef) + (rest[n:] - rest[:n] @ coef)
    if alphas.any():
        return Solution(coef, intercept)
    return Solution(coef, intercept, rank, Spectrum(find_spectrum, min(data.shape)))


def check_alphas(alphas: Floats, n_targets: int) -> None:
    if len(alphas) not in (1, n_targets):
        raise ValueError(f"alpha has {len(alphas)} values, but y has {n_targets} targets.")


def _gradient(rows: Rows, theta: Floats, centre: Floats, deviations: Floats) -> Added:
    n = rows.X.shape[1]
    shift, centring = Centring(centre[:n, None]).split(deviations[:n])
    fused = rows.shifted(shift).squared_pass(rows.y - centre[n:])
    return Added(centring.centred_gradient(fused.totals(centring.uncentred(theta)).gradient))
