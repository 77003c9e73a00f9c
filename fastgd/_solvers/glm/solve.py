"""The minimum of a problem's loss plus a penalty: L-BFGS, and Newton's method where it must be."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from fastgd._solvers.glm import lbfgs, newton, small
from fastgd._solvers.glm.convergence import Progress
from fastgd._solvers.glm.objective import Objective, Point
from fastgd._solvers.glm.penalty import Penalty
from fastgd._solvers.glm.problem import Problem
from fastgd._solvers.glm.reduction import Reduction
from fastgd._solvers.glm.schedule import Schedule
from fastgd._solvers.glm.verdict import Goal, Status, Verdict
from fastgd._types import Floats


class Fit(NamedTuple):
    theta: Floats  # of the columns as given; also the start from which to resume
    cost: float
    n_iter: int
    verdict: Verdict


def solve(
    problem: Problem,
    penalty: Penalty,
    start: Floats | None,
    *,
    tol: float,
    max_iter: int,
    monitor: Callable[[Fit], bool] = lambda _: False,
    credit: int = 0,
) -> Fit:
    """Aim at a relative gap of tol squared. monitor sees every iterate, and may stop the fit.

    credit is a count of passes that it is known to need, and may spend on curvature at once.
    """
    iterates = enumerate(_iterates(problem, penalty, start, tol, max_iter, credit))
    as_given = problem.shift.uncentred if problem.shift.centre.any() else np.copy
    while True:
        with np.errstate(all="ignore"):  # trial steps may overflow, and faded rows underflow
            n_iter, (theta, cost, verdict) = next(iterates)
        if not verdict and n_iter >= max_iter:
            is_proved = verdict.gap < math.inf
            verdict = verdict._replace(
                status=Status.CONVERGED if is_proved else Status.OUT_OF_ITERATIONS
            )
        solution = Fit(as_given(theta), cost, n_iter, verdict)
        if monitor(solution) or verdict:
            return solution


def _iterates(
    problem: Problem, penalty: Penalty, start: Floats | None, tol: float, max_iter: int, credit: int
) -> Iterator[tuple[Floats, float, Verdict]]:
    goal = Goal.of(tol)
    if start is None and (steps := small.newton_steps(problem, penalty, goal)):
        verdicts = [Verdict()] * (len(steps[0]) - 1) + [Verdict(Status.CONVERGED, goal.estimate)]
        yield from zip(*steps, verdicts, strict=True)
        return
    objective = Objective(problem, penalty)
    objective.budget.credit = credit
    for point, verdict in _points(objective, start, tol, max_iter):
        yield point.theta, point.cost, verdict


def _points(
    objective: Objective, start: Floats | None, tol: float, max_iter: int
) -> Iterator[tuple[Point, Verdict]]:
    problem, budget = objective.problem, objective.budget
    goal, sample = Goal.of(tol), budget.next_sample()
    if not problem.free.any():
        yield objective.at(problem.null_theta), Verdict(Status.CONVERGED, 0.0)
    if start is not None:
        point = objective.at(problem.balanced(problem.from_given(start)), sample)
        if not point.cost <= problem.null_cost:  # the first step is then to the null fit
            yield point, Verdict()
            start, objective.centring = None, problem.centring
    if start is None:
        point = objective.at(problem.null_theta, sample)

    schedule, progress = Schedule(objective, goal), Progress()
    for point, decrement in lbfgs.iterate(objective, point, goal):  # noqa: B020
        verdict = schedule.examine(point, decrement)
        if verdict is None:
            break
        yield point, verdict
        if progress.has_stalled(point, decrement):
            break
    if budget.affords_newton:
        yield from newton.iterate(objective, point, goal)
    elif budget.affords_reduction:
        reduction = Reduction(problem, objective.penalty)
        found = solve(reduction.problem, reduction.penalty, None, tol=tol, max_iter=max_iter)
        yield objective.at(problem.from_given(reduction.expand(found.theta))), found.verdict
    else:
        yield point, Verdict(Status.STALLED)
