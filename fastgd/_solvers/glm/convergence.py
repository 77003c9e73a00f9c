"""When a fit may stop. docs/architecture.md derives the test.

Count any of the rows. Let H be the Hessian of those and the penalty, g the whole gradient, and
gᵀH⁻¹g the Newton decrement. If the step -H⁻¹g moves no counted row's score by more than 1, the
objective is within the decrement of its minimum. A small decrement alone proves nothing: a few
rows can hold the curvature and be about to lose it, and those are the rows that move.
"""

import math

import numpy as np

from fastgd._solvers.glm import separation
from fastgd._solvers.glm.hessian import Hessian
from fastgd._solvers.glm.objective import Curvature, Objective, Point
from fastgd._solvers.glm.verdict import FADED, ROUNDING, Goal, Status, Verdict
from fastgd._solvers.vectors import dot
from fastgd._statistics import information
from fastgd._statistics.information import Counted
from fastgd._types import TINY, Floats

_WIDEST_RANGE = 1e7  # of a column, if its smaller values are to stand well clear of the noise
_INVOLVED = 1e-4  # a column's share of the null space, above which it is not rounding


def judge(objective: Objective, point: Point, hessian: Hessian, goal: Goal) -> Verdict:
    """The test, on the rows that this Hessian counts."""
    step = hessian.step(point.gradient)
    gap = abs(dot(point.gradient, step)) / point.cost
    if not gap <= goal.bound or objective.moves_a_row(hessian.counted, step):
        return Verdict()
    if hessian.null.size:
        if verdict := separation.along_null_directions(objective, hessian):
            return verdict
        if _null_space_is_in_doubt(objective, point, hessian, goal):
            return Verdict()
    return Verdict(Status.CONVERGED, gap)


def judge_without_levels(
    objective: Objective, point: Point, counted: Counted, width: int, goal: Goal
) -> Verdict:
    """The test on the first columns alone. The penalty bounds the levels beyond them."""
    hessian = Hessian(objective, counted, width=width)
    rest = level_gap(objective, point, hessian.level_gradient(point.gradient))
    verdict = judge(objective, point, hessian, goal._replace(bound=goal.bound - rest))
    return verdict._replace(gap=verdict.gap + rest)


def level_gap(objective: Objective, point: Point, gradient: Floats) -> float:
    """The penalty's bound for the last columns, which have this gradient."""
    return (
        float((gradient**2 / np.maximum(objective.penalty.l2[-len(gradient) :], TINY)).sum())
        / 2
        / point.cost
    )


def judge_all_rows(objective: Objective, point: Point, hessian: Hessian, goal: Goal) -> Verdict:
    """The test on all rows; and if only faded rows fail it, on the others."""
    if verdict := judge(objective, point, hessian, goal):
        return verdict
    others = objective.counted(point.theta, FADED)
    if objective.moves_a_row(others, hessian.step(point.gradient)):
        return verdict
    return judge(objective, point, Hessian(objective, others), goal)


def gap_without_hessian(objective: Objective, point: Point, curvature: Curvature) -> float:
    """The rows count for the intercepts, and the penalty bounds the rest.

    Where there is no Hessian to turn to, a gradient that is all but rounding is taken for 0. That
    makes this an estimate, and is the only way in which an unpenalised fit can pass.
    """
    squares = curvature.centring.centred_gradient(point.gradient) ** 2
    if not (objective.budget.affords_newton or objective.budget.affords_reduction):
        squares *= squares > ROUNDING * point.cost * curvature.diagonals
    terms = squares / np.maximum(2 * objective.penalty.l2, TINY)
    if objective.problem.has_free_intercept and objective.is_penalised:
        terms[0] = squares[0] / np.maximum(curvature.diagonals[0], TINY)
    return float(terms.sum()) / point.cost


def _null_space_is_in_doubt(
    objective: Objective, point: Point, hessian: Hessian, goal: Goal
) -> bool:
    """Whether the cost might still fall along a direction whose curvature is lost in rounding."""
    if objective.is_penalised and hessian.null_decrement(point.gradient) <= goal.bound * point.cost:
        return False
    # A slope along it is the rounding of dependent columns, and not worth following.
    # But huge codes too can make columns look dependent, by drowning their other values.
    problem, involved = objective.problem, np.flatnonzero(hessian.null_shares()[1:] > _INVOLVED)
    sizes = problem.survey.columns.sizes[involved] / problem.survey.columns.weight**0.5
    return problem.data.total(information.widest_range, involved, sizes).value > _WIDEST_RANGE


class Progress:
    """Notices when rounding has ended a method's progress."""

    _PATIENCE = 20  # iterations; L-BFGS's decrement does not fall steadily
    _LEAST_FALL = 1e-13  # of the cost, to be more than its rounding

    def __init__(self) -> None:
        self.cost, self.decrement, self.n_idle = math.inf, math.inf, 0

    def has_stalled(self, point: Point, decrement: float) -> bool:
        self.n_idle += 1
        if point.cost < self.cost * (1 - self._LEAST_FALL) or decrement < self.decrement / 2:
            self.cost, self.decrement, self.n_idle = min(point.cost, self.cost), decrement, 0
        return self.n_idle > self._PATIENCE
