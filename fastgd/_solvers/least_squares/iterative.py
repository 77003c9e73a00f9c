"""Least squares on large sparse data: conjugate gradients, with one fused pass an iteration.

SciPy's LSMR took three times as long: it reads X twice an iteration, and its norms wake BLAS
threads, which spin against the passes.
"""

import numpy as np

from fastgd._data.centring import Centring
from fastgd._data.rows import Rows
from fastgd._kernels import kernels
from fastgd._solvers.least_squares.columns import Columns
from fastgd._solvers.least_squares.solution import Solution
from fastgd._solvers.vectors import dot
from fastgd._types import Array, Floats

_TOLERANCE = 1e-10  # of the gradient on scaled columns, against the norm of the target

_LEFT_OVER = 1e-6  # of a scaled weight that started near 1; a determined one ends far lower
_HUGE = 1e6  # times the median column: the tolerance then hides directions of ordinary size


class _Solver:
    def __init__(self, rows: Rows, columns: Columns, max_iter: int) -> None:
        self.columns, self.max_iter = columns, max_iter
        shift, self.centring = Centring(columns.centre[:, None]).split(
            columns.moments.deviations, rows.X.levels
        )
        self.rows = rows.shifted(shift)
        self.without_y = self.rows.squared_pass(np.zeros((1, 1)))

    def _evaluate(
        self, fused: kernels.FusedPass, alpha: float, coef: Floats
    ) -> tuple[float, Floats]:
        totals = fused.totals(self.centring.uncentred(np.append(0.0, coef)[:, None]))
        gradient = self.centring.centred_gradient(totals.gradient)[1:, 0]
        return totals.cost, (gradient + alpha * coef) * self.columns.live

    def _scaling(self, alpha: float) -> Floats:
        scaling: Floats = self.columns.live / (self.columns.norms**2 + alpha + ~self.columns.live)
        return scaling

    def _improve(
        self, coef: Floats, gradient: Floats, alpha: float, goal: float, *, scaled: bool
    ) -> int:
        """Update coef until the squared scaled gradient is under goal. Return the iterations."""
        scaling = self._scaling(alpha)
        direction, last_size, first_size = np.zeros_like(coef), 1.0, dot(gradient, gradient)
        for count in range(self.max_iter):
            steepest = gradient * scaling
            if dot(gradient, steepest) <= goal:
                return count
            steepest = steepest if scaled else gradient
            size = dot(gradient, steepest)
            direction = direction * (size / last_size) - steepest
            change = self._evaluate(self.without_y, alpha, direction)[1]
            curvature = dot(direction, change)
            if not curvature > 0 or (not scaled and size < 1e-26 * first_size):
                return count  # only rounding is left to follow
            coef += direction * (size / curvature)
            gradient, last_size = gradient + change * (size / curvature), size
        return self.max_iter

    def undetermined(self, alpha: float) -> Array:
        """The columns in which random weights outlast a fit to a target of zero."""
        scaling = self._scaling(alpha)
        coef = np.random.default_rng(0).standard_normal(len(scaling)) * np.sqrt(scaling)
        cost, gradient = self._evaluate(self.without_y, alpha, coef)
        self._improve(coef, gradient, alpha, _TOLERANCE**2 * cost, scaled=True)
        return np.abs(coef) > _LEFT_OVER * np.sqrt(scaling)

    def solve(self, target: int, alpha: float, is_singular: bool) -> tuple[Floats, int, bool]:
        """The weights, the count of iterations, and whether they converged."""
        y = self.rows.y[:, target] - self.columns.y_centre[target]
        fused, coef = self.rows.squared_pass(y[:, None]), np.zeros(self.rows.X.shape[1])
        cost, gradient = self._evaluate(fused, alpha, coef)
        goal, n_iter, converged = _TOLERANCE**2 * cost, 0, True
        # Unscaled steps are slower, but stay clear of the null space: the norm is minimal.
        # The second run starts from the true gradient, and so clears the first one's rounding.
        for scaled in (not is_singular, True):
            n_iter += self._improve(coef, gradient, alpha, goal, scaled=scaled)
            gradient = self._evaluate(fused, alpha, coef)[1]
            converged &= dot(gradient, gradient * self._scaling(alpha)) <= 100 * goal
            if scaled and n_iter >= self.max_iter:
                break
        return coef, n_iter, converged


def solve_iteratively(
    rows: Rows, columns: Columns, alphas: Floats, max_iter: int | None, *, may_decline: bool
) -> Solution | None:
    """The solution; or None, if that is allowed and it would not be the optimum."""
    solver = _Solver(rows, columns, max_iter or 10_000)
    is_huge = columns.norms > _HUGE * np.median(columns.norms[columns.live | ~columns.live.any()])
    is_wide = np.count_nonzero(columns.live) >= len(rows.y)
    needs_probe = is_huge.any() or not (alphas.all() or is_wide)
    undetermined = solver.undetermined(alphas.min()) if needs_probe else is_huge
    # Huge columns that share a code or a clock differ by what looks like no more than rounding.
    is_blind = (undetermined & is_huge).any()
    if is_blind and may_decline:
        return None
    has_null_space = bool(is_wide or undetermined.any())
    each_alpha = enumerate(np.broadcast_to(alphas, rows.y.shape[1]))
    fits = [solver.solve(index, alpha, has_null_space and not alpha) for index, alpha in each_alpha]
    each_coef, n_iter, converged = zip(*fits, strict=True)
    coef = np.column_stack(each_coef)
    is_optimum = all(converged) and not is_blind
    if may_decline and not is_optimum:
        return None
    return Solution(coef, columns.intercepts(coef), is_optimum, n_iter=np.array(n_iter, np.int32))
