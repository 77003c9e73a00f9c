"""Newton's method with the exact Hessian: for fits that L-BFGS cannot finish or cannot prove."""

import math
from collections.abc import Iterator

from fastgd._solvers.glm import separation
from fastgd._solvers.glm.convergence import Progress, judge_all_rows
from fastgd._solvers.glm.hessian import Hessian
from fastgd._solvers.glm.line_search import line_search
from fastgd._solvers.glm.objective import Objective, Point
from fastgd._solvers.glm.verdict import ROUNDING, Goal, Status, Verdict
from fastgd._solvers.vectors import dot
from fastgd._statistics.information import Counted

# Against the mean cost. A row with a code of 1e12 can hold its column at 1e-16; with much less, a
# row would magnify the rounding of the solve into huge steps.
_LEAST_CURVATURE = 1e-20


def iterate(objective: Objective, point: Point, goal: Goal) -> Iterator[tuple[Point, Verdict]]:
    """Yield each point, from this one, until a verdict ends the fit."""
    progress = Progress()
    point, hessian = _start(objective, point)
    while True:
        objective.centring = hessian.recentred
        step = hessian.step(point.gradient)
        decrement = -dot(point.gradient, step)
        verdict = separation.of_all_rows(objective, point)
        if not verdict and goal.is_near(point, decrement):
            verdict = judge_all_rows(objective, point, hessian, goal)
            is_separated = verdict.status is Status.SEPARATED
            if is_separated and separation.may_be_stopped(objective, point, step):
                verdict = Verdict()
        if verdict.status is Status.CONVERGED and not objective.is_penalised:
            yield from _last_digits(objective, point, hessian, verdict)
            return
        yield point, verdict
        stalled = progress.has_stalled(point, decrement)
        if stalled or (reached := line_search(objective, point, step)) is None:
            verdict = judge_all_rows(objective, point, hessian, goal)
            yield point, verdict or Verdict(Status.STALLED)
            return
        point, hessian = reached, _hessian_at(objective, reached)


def _hessian_at(objective: Objective, point: Point) -> Hessian:
    family = objective.problem.family
    floor = _LEAST_CURVATURE * point.cost / family.weight / family.score_unit**2
    return Hessian(objective, Counted(point.theta, floor))


def _start(objective: Objective, point: Point) -> tuple[Point, Hessian]:
    """L-BFGS may have fitted the rounding of dependent columns, which these steps leave alone."""
    hessian = _hessian_at(objective, point)
    if objective.is_penalised or not hessian.null.size:
        return point, hessian
    all_rows = Hessian.of_all_rows(objective)
    if not all_rows.null.size:
        return point, hessian
    point = objective.at(point.theta - all_rows.null_part(point.theta))
    return point, _hessian_at(objective, point)


def _last_digits(
    objective: Objective, point: Point, hessian: Hessian, verdict: Verdict
) -> Iterator[tuple[Point, Verdict]]:
    """Steps with one Hessian, down to rounding: a small gap leaves a rare column few digits."""
    # The test bounds how far the curvature changes, so each step must halve the decrement. A loss
    # that is not convex overstates its curvature, and gains less.
    last, rate = math.inf, 0.5 if objective.problem.family.distribution.is_convex else 0.99
    while True:
        step = hessian.step(point.gradient)
        decrement = -dot(point.gradient, step) / point.cost
        if not ROUNDING < decrement < last * rate:
            yield point, verdict
            return
        yield point, verdict._replace(status=Status.RUNNING)
        point, last = objective.at(point.theta + step), decrement
