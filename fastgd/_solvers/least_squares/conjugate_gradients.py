"""Conjugate gradients on the normal equations, with one fused pass an iteration.

SciPy's LSMR took three times as long: it reads X twice an iteration, and its norms wake BLAS
threads, which spin against the passes.
"""

from collections.abc import Callable

import numpy as np

from fastgd._data.centring import Centring
from fastgd._data.rows import Added, Data, Rows
from fastgd._solvers.least_squares.columns import Columns
from fastgd._solvers.vectors import dot
from fastgd._types import Floats

Precondition = Callable[[Floats], Floats]

TOLERANCE = 1e-10  # of the preconditioned gradient, against the norm of the target


def _sums(rows: Rows, theta: Floats, target: int | None, y_centre: Floats) -> Added:
    """The gradient, and then the cost."""
    y = np.zeros((1, 1)) if target is None else rows.y[:, [target]] - y_centre[target]
    totals = rows.squared_pass(y).totals(theta)
    return Added(np.append(totals.gradient, totals.cost))


class ConjugateGradients:
    def __init__(self, data: Data, columns: Columns, max_iter: int | None) -> None:
        self.columns, self.max_iter = columns, max_iter or 10_000
        centring = Centring(columns.centre[:, None])
        self.shift, self.centring = centring.split(columns.moments.deviations, data.level_counts)
        self.data = data.map(Rows.shifted, self.shift)

    def evaluate(self, coef: Floats, alpha: float, target: int | None) -> tuple[float, Floats]:
        """Half the squared error and the objective's gradient; with no target, for a y of 0."""
        theta = self.centring.uncentred(np.append(0.0, coef)[:, None])
        sums = self.data.total(_sums, theta, target, self.columns.y_centre).value
        gradient = self.centring.centred_gradient(sums[:-1, None])[1:, 0]
        return sums[-1], (gradient + alpha * self.columns.factors * coef) * self.columns.live

    def improve(
        self,
        coef: Floats,
        gradient: Floats,
        alpha: float,
        goal: float,
        precondition: Precondition,
        *,
        minimum_norm: bool = False,
    ) -> int:
        """Update coef until the squared preconditioned gradient is under goal; count the steps.

        For the minimum norm, steps are not preconditioned, so they stay clear of the null space.
        """
        direction, last_size, first_size = np.zeros_like(coef), 1.0, dot(gradient, gradient)
        for count in range(self.max_iter):
            steepest = precondition(gradient)
            if dot(gradient, steepest) <= goal:
                return count
            steepest = gradient if minimum_norm else steepest
            size = dot(gradient, steepest)
            direction = direction * (size / last_size) - steepest
            change = self.evaluate(direction, alpha, None)[1]
            curvature = dot(direction, change)
            if not curvature > 0 or (minimum_norm and size < 1e-26 * first_size):
                return count  # only rounding is left to follow
            coef += direction * (size / curvature)
            gradient, last_size = gradient + change * (size / curvature), size
        return self.max_iter

    def probe(self, alpha: float, precondition: Precondition, seed: int = 0) -> Floats:
        """What is left of random weights after a fit to a target of zero: a null direction, or 0.

        They start at about the inverse of their column's norm.
        """
        coef = np.random.default_rng(seed).standard_normal(len(self.columns.live))
        coef *= np.sqrt(self.columns.inverse_diagonal(alpha))
        cost, gradient = self.evaluate(coef, alpha, None)
        self.improve(coef, gradient, alpha, TOLERANCE**2 * cost, precondition)
        return coef
