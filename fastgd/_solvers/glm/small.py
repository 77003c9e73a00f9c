"""A small, well-conditioned problem: the kernels take all its Newton steps, free of Python's cost.

Their duality gap proves the optimum, but tells nothing of dependent columns or of separation. So
the steps count only if they converge soon, and on a Hessian that is clear of both.
"""

import numpy as np

from fastgd._solvers.glm.hessian import NOISE
from fastgd._solvers.glm.penalty import Penalty
from fastgd._solvers.glm.problem import Problem
from fastgd._solvers.glm.verdict import ROUNDING, Goal
from fastgd._types import Floats

_MOST_WORK = 8e6  # of a Hessian; with more, the passes of L-BFGS outweigh its Python
_STEPS, _MOST_ROUNDS = 4, 5  # separation takes over 40 steps to look like convergence
_LEAST_PIVOT = 1e-6  # of a column's curvature in the null fit
_LEAST_VARIATION = 1e4  # of a pivot, over the square of its column's rounding


def newton_steps(problem: Problem, penalty: Penalty, goal: Goal) -> tuple[Floats, Floats] | None:
    """The thetas from the null fit to the optimum, and their costs; or None."""
    rows, family, columns = problem.rows, problem.family, problem.survey.columns
    free, size = np.flatnonzero(problem.free), len(problem.free)
    is_small = rows is not None and 0 < columns.n_rows * size * (size / 2 + 60) < _MOST_WORK
    if not (
        is_small and len(free) and family.loss.n_outputs == 1 and family.distribution.is_convex
    ):
        return None
    aim = goal.estimate if penalty.l2[free[free > 0]].all() else ROUNDING  # or it may separate
    if goal.estimate < ROUNDING:  # finer than the kernels' gap can tell
        return None
    kernel = family.loss.proximal_newton(rows)
    centre = (problem.shift.centre + problem.centring.centre)[:, 0]
    kernel.add_dense(rows.X.block().astype(np.float64, copy=False), centre)
    net, alphas = np.zeros((size, 3)), np.ones(_STEPS)
    net[:, 1:2] = penalty.l2
    thetas, costs = [problem.null_theta[None]], [np.array([problem.null_cost])]
    for _ in range(_MOST_ROUNDS):
        values, _, facts = kernel.follow(alphas, thetas[-1][-1], net, free, aim, 1)
        is_done = facts[:, 2] <= aim
        count = is_done.argmax() + 1 if is_done.any() else _STEPS
        thetas.append(values[:count])
        costs.append(facts[:count, 1])
        if is_done.any():
            break
    sizes = columns.sizes**2
    least = _LEAST_PIVOT * (columns.squares if problem.has_free_intercept else sizes)
    least += _LEAST_VARIATION * sizes * (problem.precision + NOISE) ** 2
    least = np.concatenate([[_LEAST_PIVOT * columns.weight], least]) * family.curvature_unit / 4
    if not (is_done.any() and (kernel.pivots() > least)[free].all()):
        return None
    steps = np.concatenate(thetas)
    steps[:, 0] -= problem.centring.centre[:, 0] @ steps[:, 1:]
    return steps, np.concatenate(costs)
