"""When, and on which rows, L-BFGS's points are put to the stopping test: the cheapest way first."""

import math

from fastgd._solvers.glm import convergence, separation
from fastgd._solvers.glm.hessian import Hessian
from fastgd._solvers.glm.objective import Curvature, Objective, Point
from fastgd._solvers.glm.verdict import Goal, Status, Verdict
from fastgd._statistics.information import Counted
from fastgd._statistics.loss import Sample

_CURVATURE_PASSES = 2  # a pass that also sums the curvature takes as long as so many
_FREE_PASSES, _FREE_SHARE = 4, 1 / 8  # what a Hessian may cost at once, and of the fit so far


class Schedule:
    curvature: Curvature  # the latest

    def __init__(self, objective: Objective, goal: Goal) -> None:
        self.objective, self.budget, self.goal = objective, objective.budget, goal
        self.first_try: int | None = None  # the count of passes when a test was first wanted
        self.has_tried_some_rows, self.next_try = False, 0.0
        # That verdict is certain, so it spares the exact Hessians, which many levels make slow.
        self.has_pure_levels = separation.by_pure_levels(objective)

    def examine(self, point: Point, decrement: float) -> Verdict | None:
        """The verdict, or None if an exact method should take over."""
        self.curvature = point.curvature or self.curvature
        if verdict := separation.of_all_rows(self.objective, point):
            return verdict
        if not self.goal.is_near(point, decrement):
            return None if self.budget.newton_is_due() and not self.has_pure_levels else Verdict()
        if self.objective.is_penalised:
            return self._penalised(point, decrement)
        if self.has_pure_levels:
            return self.has_pure_levels
        return None if self.budget.affords_newton else self._without_hessian(point)

    def _penalised(self, point: Point, decrement: float) -> Verdict | None:
        objective, budget = self.objective, self.budget
        self.first_try = self.first_try or budget.n_passes
        # Waiting for the penalty's bound costs passes, so a Hessian may cost as many.
        waited = budget.n_passes - self.first_try
        allowance = waited + _FREE_PASSES + _FREE_SHARE * budget.n_passes
        if budget.width:
            return self._with_many_levels(point, decrement, budget.width)
        counted = self._some_rows(point, decrement, budget.unknowns)
        work = math.inf if self.has_tried_some_rows else budget.hessian_passes(counted.share)
        if work > _CURVATURE_PASSES and (verdict := self._without_hessian(point)):
            return verdict
        if work <= allowance:
            self.has_tried_some_rows = True
            if verdict := convergence.judge(
                objective, point, Hessian(objective, counted), self.goal
            ):
                return verdict
        is_due = budget.newton_is_due() or budget.hessian_passes(1.0) <= allowance
        return None if is_due else Verdict()

    def _with_many_levels(self, point: Point, decrement: float, width: int) -> Verdict | None:
        """The penalty's bound is tight for levels of few rows, and those are the costly ones."""
        objective, budget, goal = self.objective, self.budget, self.goal
        forecast = convergence.level_gap(objective, point, point.gradient[width:])
        if forecast <= goal.bound / 2 and budget.n_passes >= self.next_try:
            self.next_try = budget.n_passes * (1 + _FREE_SHARE) + _FREE_PASSES
            counted = self._some_rows(point, decrement, budget.n_blocks * width)
            if verdict := convergence.judge_without_levels(objective, point, counted, width, goal):
                return verdict
        return self._without_hessian(point) or (None if budget.newton_is_due() else Verdict())

    def _without_hessian(self, point: Point) -> Verdict:
        objective = self.objective
        self.curvature = point.curvature or self.curvature
        gap = convergence.gap_without_hessian(objective, point, self.curvature)
        is_fresh = point.curvature is not None and point.curvature.hessians is None
        if gap <= self.goal.bound and not is_fresh:
            # That was a forecast: the bound needs each output's centre at this very point.
            return self._without_hessian(objective.at(point.theta, Sample(0)))
        if not gap <= self.goal.bound:
            return Verdict()
        if objective.is_penalised:
            return Verdict(Status.CONVERGED, gap)
        return (
            separation.by_single_columns(objective, point)
            or separation.by_conjugate_gradients(objective, point, self.curvature)
            or Verdict(Status.CONVERGED, gap)
        )

    def _some_rows(self, point: Point, decrement: float, unknowns: int) -> Counted:
        """A share of the rows raises the decrement by its inverse, if they are typical of all.

        So take twice the share that the goal needs, and two units of curvature for each unknown.
        """
        budget, family = self.budget, self.objective.problem.family
        mean_curvature = self.curvature.diagonals[0].sum() / family.weight
        needed = decrement / (self.goal.bound * point.cost) if decrement else 0.0
        share = 2 * (needed + unknowns * family.curvature_unit / (budget.n_rows * mean_curvature))
        # Rows under this floor hold at most a hundredth of the curvature, and are the ones to move.
        return Counted(point.theta, mean_curvature / budget.n_pairs / 100, min(share, 1.0))
