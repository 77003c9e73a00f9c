"""When a fit may stop. docs/architecture.md derives the test.

Count any of the rows. Let H be the Hessian of those and the penalty, g the whole gradient, and
gᵀH⁻¹g the Newton decrement. If the step -H⁻¹g moves no counted row's score by more than 1, the
objective is within the decrement of its minimum. A small decrement alone proves nothing: a few
rows can hold the curvature and be about to lose it, and those are the rows that move.
"""

import math
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from fastgd._solvers.glm.hessian import Hessian
from fastgd._solvers.glm.objective import Curvature, Objective, Point
from fastgd._solvers.vectors import dot
from fastgd._statistics import information
from fastgd._statistics.information import Counted
from fastgd._types import TINY, Floats

MARGIN = 100  # a proof is loose, so it may allow this many times the gap that was aimed at
UNDERFLOW = 1e-200  # a floor that counts every row, as the kernels keep curvatures above 1e-261
FADED = 1e-9  # the curvature of a row that is as good as certain
ROUNDING = 1e-22  # a relative decrement that is near the rounding of the gradient
LARGEST_MOVE = 0.5  # half of what the proof allows, since separated rows move by about 1
_WIDEST_RANGE = 1e7  # of a column, if its smaller values are to stand well clear of the noise


class Status(Enum):
    RUNNING = auto()
    CONVERGED = auto()
    SEPARATED = auto()
    OUT_OF_ITERATIONS = auto()
    STALLED = auto()


class Verdict(NamedTuple):
    status: Status = Status.RUNNING
    gap: float = math.inf  # a bound on the cost above its minimum, over the cost
    separating: Floats | None = None  # how much each column has to do with the separation


def judge(
    objective: Objective, point: Point, hessian: Hessian, tol: float, limit: float = LARGEST_MOVE
) -> Verdict:
    """The test, on the rows that this Hessian counts."""
    step = hessian.step(point.gradient)
    gap = abs(dot(point.gradient, step)) / point.cost
    if not gap <= MARGIN * tol**2 or objective.largest_move(hessian.counted, step, limit) > limit:
        return Verdict()
    if hessian.null.size and not objective.is_penalised:
        # A direction that all rows determine, and the counted ones do not, is left to faded rows.
        # It must be well clear of the noise, or which side of that it fell on was mere chance.
        all_rows = Hessian(objective, Counted(objective.problem.null_theta, 0.0), coarseness=1e3)
        if (shares := hessian.null_shares(beyond=all_rows)).sum() > 0.5:
            return Verdict(Status.SEPARATED, gap, shares)
    if hessian.null.size and _null_space_is_in_doubt(objective, point, hessian, tol):
        return Verdict()
    return Verdict(Status.CONVERGED, gap)


def _null_space_is_in_doubt(
    objective: Objective, point: Point, hessian: Hessian, tol: float
) -> bool:
    """Whether the cost might still fall along a direction whose curvature is lost in rounding."""
    goal = MARGIN * tol**2 * point.cost
    if objective.is_penalised:
        if hessian.null_decrement(point.gradient) <= goal:
            return False
        if hessian.null_decrement(objective.penalty.gradient(point.theta)) > goal:
            return True
    # The loss's slope along it is then the rounding of dependent columns, and not worth following.
    # But huge codes too can make columns look dependent, by drowning their other values.
    problem, involved = objective.problem, np.flatnonzero(hessian.null_shares()[1:] > 1e-4)
    sizes = problem.survey.columns.sizes[involved] / problem.survey.columns.weight**0.5
    return problem.data.total(information.widest_range, involved, sizes).value > _WIDEST_RANGE


def penalty_bound(objective: Objective, point: Point, curvature: Curvature) -> float:
    """The gap with no Hessian: the rows count for the intercepts, the penalty for the rest."""
    squares = curvature.centring.centred_gradient(point.gradient) ** 2
    if not objective.budget.affords_newton:
        # With no Hessian to turn to, take a gradient that is all but rounding for 0.
        squares *= squares > ROUNDING * point.cost * curvature.diagonals
    terms = squares / np.maximum(2 * objective.penalty.l2, TINY)
    if objective.problem.is_centred:
        terms[0] = squares[0] / np.maximum(curvature.diagonals[0], TINY)
    return float(terms.sum()) / point.cost


def complete_separation(objective: Objective, point: Point) -> Verdict:
    """With no penalty, a cost too low for any row to be classified wrongly has no minimum."""
    problem = objective.problem
    # A hundredth of that cost also leaves every row a clear margin.
    ceiling = problem.family.least_error_cost * problem.survey.least_weight / 100
    if objective.is_penalised or point.cost >= ceiling:
        return Verdict()
    effects = np.abs(point.theta).max(axis=1) * np.append(0.0, problem.survey.columns.deviations)
    return Verdict(Status.SEPARATED, 1.0, effects**2)


def separation_by_a_column(objective: Objective, point: Point) -> Verdict:
    """The test's null directions as far as the diagonal tells: columns with only faded rows."""
    total, null_theta = objective.problem.data.total, objective.problem.null_theta
    is_faded = total(information.diagonals, Counted(point.theta, FADED)).value == 0
    is_faded &= total(information.diagonals, Counted(null_theta, 0.0)).value > 0
    if not is_faded.any():
        return Verdict()
    return Verdict(Status.SEPARATED, math.inf, is_faded.any(axis=1) * 1.0)


class Progress:
    """Notices when rounding has ended a method's progress."""

    _PATIENCE = 20  # iterations; L-BFGS's decrement does not fall steadily

    def __init__(self) -> None:
        self.cost, self.decrement, self.n_idle = math.inf, math.inf, 0

    def has_stalled(self, point: Point, decrement: float) -> bool:
        self.n_idle += 1
        if point.cost < self.cost * (1 - 1e-13) or decrement < self.decrement / 2:
            self.cost, self.decrement, self.n_idle = min(point.cost, self.cost), decrement, 0
        return self.n_idle > self._PATIENCE
