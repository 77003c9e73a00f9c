"""The minimum of a problem's loss plus a penalty: L-BFGS, and Newton's method where it must be."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from fastgd._solvers.glm import convergence, lbfgs, newton
from fastgd._solvers.glm.convergence import MARGIN, Progress, Status, Verdict
from fastgd._solvers.glm.hessian import Hessian
from fastgd._solvers.glm.objective import Curvature, Objective, Point
from fastgd._solvers.glm.penalty import Penalty
from fastgd._solvers.glm.problem import Problem
from fastgd._solvers.glm.reduction import Reduction
from fastgd._statistics.information import Counted
from fastgd._statistics.loss import Sample
from fastgd._types import Floats


class Solution(NamedTuple):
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
    monitor: Callable[[Solution], bool] = lambda _: False,
) -> Solution:
    """Aim at a relative gap of tol squared. monitor sees every iterate, and may stop the fit."""
    iterates = enumerate(_iterates(Objective(problem, penalty), start, tol, max_iter))
    while True:
        with np.errstate(all="ignore"):  # trial steps may overflow, and faded rows underflow
            n_iter, (point, verdict) = next(iterates)
        if verdict.status is Status.RUNNING and n_iter >= max_iter:
            is_proved = verdict.gap < math.inf
            verdict = verdict._replace(
                status=Status.CONVERGED if is_proved else Status.OUT_OF_ITERATIONS
            )
        solution = Solution(problem.shift.uncentred(point.theta), point.cost, n_iter, verdict)
        if monitor(solution) or verdict.status is not Status.RUNNING:
            return solution


def _iterates(
    objective: Objective, start: Floats | None, tol: float, max_iter: int
) -> Iterator[tuple[Point, Verdict]]:
    problem, budget = objective.problem, objective.budget
    sample = budget.next_sample()
    if start is not None:
        point = objective.at(problem.balanced(problem.from_given(start)), sample)
        if not point.cost <= problem.null_cost:  # the first step is then to the null fit
            yield point, Verdict()
            start, objective.centring = None, problem.centring
    if start is None:
        point = objective.at(problem.null_theta, sample)

    examiner, progress = _Examiner(objective, tol), Progress()
    for point, decrement in lbfgs.iterate(objective, point, tol):  # noqa: B020
        verdict = examiner.examine(point, decrement)
        if verdict is None:
            break
        yield point, verdict
        if progress.has_stalled(point, decrement):
            break
    if budget.affords_newton:
        yield from newton.iterate(objective, point, tol)
    elif budget.affords_reduction:
        reduction = Reduction(problem, objective.penalty)
        found = solve(reduction.problem, reduction.penalty, None, tol=tol, max_iter=max_iter)
        yield objective.at(problem.from_given(reduction.expand(found.theta))), found.verdict
    else:
        yield point, examiner.last_word(point)


class _Examiner:
    """Puts L-BFGS's points to the stopping test, on as few rows as may pass it."""

    curvature: Curvature  # the latest

    def __init__(self, objective: Objective, tol: float) -> None:
        self.objective, self.budget, self.tol = objective, objective.budget, tol
        self.first_try: int | None = None  # the count of passes when a test was first wanted
        self.has_tried_some_rows = False

    def examine(self, point: Point, decrement: float) -> Verdict | None:
        """The verdict, or None if Newton's method should take over."""
        objective, budget = self.objective, self.budget
        self.curvature = point.curvature or self.curvature
        if (verdict := convergence.complete_separation(objective, point)).status != Status.RUNNING:
            return verdict
        if not decrement <= 2 * self.tol**2 * point.cost:
            return None if budget.newton_is_due() else Verdict()
        if not objective.is_penalised:
            if budget.affords_newton:
                return None
            if point.curvature:
                verdict = convergence.separation_by_a_column(objective, point)
            return verdict if verdict.status is Status.SEPARATED else self._by_the_penalty(point)

        self.first_try = self.first_try or budget.n_passes
        # Waiting for the penalty's bound costs passes, so a Hessian may cost as many, and a few.
        allowance = budget.n_passes - self.first_try + 4 + budget.n_passes / 8
        counted = self._some_rows(point, decrement)
        work = math.inf if self.has_tried_some_rows else budget.hessian_passes(counted.share)
        if work > 2:  # the penalty's bound takes about two passes to confirm
            verdict = self._by_the_penalty(point)
        if verdict.status is Status.RUNNING and work <= allowance:
            self.has_tried_some_rows = True
            verdict = convergence.judge(objective, point, Hessian(objective, counted), self.tol)
        if verdict.status is not Status.RUNNING:
            return verdict
        is_due = budget.newton_is_due() or budget.hessian_passes(1.0) <= allowance
        return None if is_due else verdict

    def last_word(self, point: Point) -> Verdict:
        """The verdict where L-BFGS has stalled and no Hessian is affordable."""
        verdict = self._by_the_penalty(self.objective.at(point.theta, Sample(0)))
        return Verdict(Status.STALLED) if verdict.status is Status.RUNNING else verdict

    def _by_the_penalty(self, point: Point) -> Verdict:
        objective, goal = self.objective, MARGIN * self.tol**2
        gap = convergence.penalty_bound(objective, point, point.curvature or self.curvature)
        if gap <= goal and (not point.curvature or point.curvature.hessians is not None):
            # That was a forecast: the bound needs each output's centre at this very point.
            self.curvature = objective.at(point.theta, Sample(0)).curvature or self.curvature
            gap = convergence.penalty_bound(objective, point, self.curvature)
        if gap > goal:
            return Verdict()
        if not objective.is_penalised:
            verdict = convergence.separation_by_a_column(objective, point)
            if verdict.status is Status.SEPARATED:
                return verdict
        return Verdict(Status.CONVERGED, gap)

    def _some_rows(self, point: Point, decrement: float) -> Counted:
        """A share of the rows raises the decrement by its inverse, if they are typical of all."""
        budget, weight = self.budget, self.objective.problem.family.weight
        mean_curvature = self.curvature.diagonals[0].sum() / weight
        typical = 2 * budget.unknowns / (budget.n_rows * mean_curvature)
        share = 2 * decrement / (MARGIN * self.tol**2 * point.cost) + typical
        return Counted(point.theta, mean_curvature / budget.n_pairs / 100, min(share, 1.0))
