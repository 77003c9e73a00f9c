"""Least squares with the levels of categorical columns: conjugate gradients, preconditioned with a
panel of the Gram matrix. Levels are often dependent, so the null space is found and projected out.
"""

import functools

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsmr

from fastgd._data.centring import Centring
from fastgd._data.rows import Added, Data, Rows
from fastgd._solvers import schur, schwarz
from fastgd._solvers.cholesky import LEAST_PIVOT
from fastgd._solvers.least_squares.columns import Columns
from fastgd._solvers.least_squares.conjugate_gradients import TOLERANCE, ConjugateGradients
from fastgd._solvers.least_squares.solution import (
    Solution,
    Spectrum,
    by_alpha,
    roots_of_eigenvalues,
)
from fastgd._solvers.pseudo_inverse import PseudoInverse
from fastgd._solvers.vectors import dot
from fastgd._types import TINY, Array, Floats

_MOST_PROBES = 8  # each takes as long as the fit
_FEW_DIRECTIONS = 4  # which a dense solve projects out sooner than a sparse one is set up
_ROUNDING = 1e-8  # of a null direction's largest term


def _panel(rows: Rows, centring: Centring, width: int) -> Added:
    return Added(rows.X.gram(centring.centre[:, 0], row_weights=rows.weights, width=width)[0])


def _times(rows: Rows, centring: Centring, vectors: Floats) -> Added:
    fused = rows.squared_pass(np.zeros((1, vectors.shape[1])))
    return Added(centring.centred_gradient(fused.totals(centring.uncentred(vectors)).gradient))


class _System:
    """The normal equations at one alpha. The panel has the intercept, and the solver has not."""

    def __init__(self, solver: ConjugateGradients, panel: Floats, alpha: float) -> None:
        self.solver, self.alpha = solver, alpha
        self.panel = panel.copy() if panel.shape[1] == len(panel) else panel  # see schur.inverse
        columns, data = solver.columns, solver.data
        self.free = np.append(columns.fit_intercept, columns.live)[:, None]
        self.l2 = np.append(0.0, alpha * columns.factors)[:, None]
        of_intercept = columns.moments.weight**0.5 * columns.summing_noise
        noise = np.hypot(columns.noise(alpha), columns.summing_noise * self.l2[1:, 0] ** 0.5)
        self.noise = np.append(of_intercept, noise)[:, None]
        nested = schwarz.nested_directions(data, panel.shape[1], self.free)
        # Columns that span it, as far as it is known. Under one penalty for all levels, a ridge
        # solution has no part in it either.
        is_even = alpha <= TINY or len(set(self.l2[nested.indices, 0])) < 2
        self.null = [nested[1:]] if is_even and nested.shape[1] else []
        is_felt = alpha > LEAST_PIVOT * columns.moments.weight / len(self.free)
        self.of_nesting = schwarz.of_nesting(nested, self.l2 * is_felt)
        self.of_panel = schwarz.of_panel(panel, data.level_counts, self.free, self._solver_of)

    def _solver_of(self, own: Array) -> schwarz.Solve:
        panel, penalty = self.panel[None, :, None], self.l2[own, :, None]
        inverse = PseudoInverse(panel, own, penalty, self.noise[own], self._through_X)
        null = np.zeros((len(self.free), inverse.null.shape[1]))
        null[own] = inverse.null
        self._add_null(null[1:])
        return inverse.solve

    def _through_X(self, vectors: Floats) -> Floats:
        centring = self.solver.centring.without_levels(self.solver.data.level_counts)
        product: Floats = self.solver.data.total(_times, centring, vectors[0]).value
        return product[None]

    def _add_null(self, directions: Floats) -> None:
        """In the columns' own units, rounding along a tiny one would outweigh the real entries."""
        terms = np.abs(directions) * self.solver.columns.sizes[:, None]
        directions = directions * (terms > _ROUNDING * terms.max(axis=0, initial=0.0))
        if directions.size:
            self.null.append(directions / np.linalg.norm(directions, axis=0))

    def precondition(self, gradient: Floats) -> Floats:
        right = np.append(0.0, gradient)[:, None]
        result: Floats = (self.of_panel(right) + self.of_nesting(right))[1:, 0]
        return result

    def without_null_part(self, coef: Floats) -> Floats:
        if not self.null:
            return coef
        if sum(part.shape[1] for part in self.null) <= _FEW_DIRECTIONS:
            null = np.hstack([part @ np.eye(part.shape[1]) for part in self.null])
            along = np.linalg.lstsq(null, coef)[0]
        else:
            null = sparse.hstack(list(map(sparse.csc_array, self.null)))
            along = lsmr(null, coef, atol=1e-14, btol=1e-14, maxiter=1000)[0]
        rest: Floats = coef - null @ along
        return rest

    def complete_null_space(self) -> bool:
        """Probe for what lies between the large columns. False if there is too much of it."""
        for seed in range(_MOST_PROBES):
            left = self.without_null_part(self.solver.probe(0.0, self.precondition, seed))
            if not self.solver.columns.is_left_over(left, 0.0).any():
                return True
            self._add_null(left[:, None])
        return False

    def _shortfall(self, coef: Floats, target: int) -> tuple[Floats, float]:
        """The gradient, and how far the predictions lie from the best."""
        gradient = self.solver.evaluate(coef, self.alpha, target)[1]
        return gradient, abs(dot(gradient, self.precondition(gradient))) ** 0.5

    def solve(self, target: int) -> tuple[Floats, int, bool]:
        """The weights, the count of iterations, and whether they converged."""
        solver, alpha, coef = self.solver, self.alpha, np.zeros(len(self.free) - 1)
        cost, gradient = solver.evaluate(coef, alpha, target)
        goal = TOLERANCE**2 * cost
        n_iter = solver.improve(coef, gradient, alpha, goal, self.precondition)
        coef = self.without_null_part(coef)
        # The second run starts from the true gradient, and so clears the first one's rounding.
        gradient, shortfall = self._shortfall(coef, target)
        if n_iter < solver.max_iter and shortfall**2 > 100 * goal:
            n_iter += solver.improve(coef, gradient, alpha, 100 * goal, self.precondition)
            coef = self.without_null_part(coef)
            _, shortfall = self._shortfall(coef, target)
        return coef, n_iter, shortfall <= solver.columns.allowed_error(coef[:, None])[target]


def solve_with_levels(
    data: Data, columns: Columns, alphas: Floats, max_iter: int | None, width: int
) -> Solution | None:
    """None if the null space is beyond a panel of this width, which is then not an exact one."""
    solver, n = ConjugateGradients(data, columns, max_iter), data.shape[1]
    panel = solver.data.total(
        _panel, solver.centring.without_levels(data.level_counts), width
    ).value
    targets = np.arange(len(columns.y_centre))
    coef, n_iter, converged = np.empty((n, len(targets))), np.empty(len(targets), np.int32), True
    is_exact = width >= schur.exact_width(n + 1, data.level_counts)
    for alpha, chosen in by_alpha(alphas):
        system = _System(solver, panel, alpha)
        if columns.is_negligible(alpha):
            # Not 0, as any penalty decides what the dtype of X cannot.
            plain = _System(solver, panel, TINY) if alpha else system
            if not (is_exact or plain.complete_null_space()):
                return None
            system.null = plain.null
        for target in targets[chosen]:
            coef[:, target], n_iter[target], has_converged = system.solve(target)
            converged &= has_converged
    solution = Solution(coef, columns.intercepts(coef), converged, n_iter=n_iter)
    if width <= n:
        return solution
    rank = int(columns.live.sum()) - sum(directions.shape[1] for directions in system.null)
    centred = (
        panel[1:, 1:] - np.outer(panel[0, 1:], panel[0, 1:] / panel[0, 0]) * columns.fit_intercept
    )
    find = functools.partial(roots_of_eigenvalues, centred, rank)
    return solution._replace(rank=rank, spectrum=Spectrum(find, min(data.shape)))
