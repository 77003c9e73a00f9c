"""The function to minimise: a problem's loss plus a penalty."""

import operator
from typing import NamedTuple

import numpy as np

from fastgd._cached import cached_property
from fastgd._data.centring import Centring
from fastgd._solvers import schwarz
from fastgd._solvers.glm.budget import Budget
from fastgd._solvers.glm.penalty import Penalty
from fastgd._solvers.glm.problem import Problem
from fastgd._solvers.vectors import dot
from fastgd._statistics import information
from fastgd._statistics.information import Counted
from fastgd._statistics.loss import LossRows, LossSums, Sample
from fastgd._types import TINY, Floats

LARGEST_MOVE = 0.5  # half of what the proof allows, since separated rows move by about 1
_DAMPING = 1e-12  # of a column's squares; far enough under FADED to let rows fade


class Curvature(NamedTuple):
    """Of the loss at one point, for each output on its own, on centred columns."""

    centring: Centring
    diagonals: Floats  # exact, in the layout of theta
    hessians: Floats | None  # sampled; or of all rows, but only their first columns


class Point(NamedTuple):
    theta: Floats
    cost: float
    gradient: Floats
    curvature: Curvature | None


class Objective:
    def __init__(self, problem: Problem, penalty: Penalty) -> None:
        self.problem, self.penalty = problem, penalty
        self.is_penalised = bool(penalty.l2.any())
        damping = np.append(0.0, problem.survey.columns.squares)[:, None]
        damping *= _DAMPING * problem.family.curvature_unit
        # Whether the penalty brings back a coefficient that overshoots into a flat tail.
        self.restrains = bool((penalty.l2 > damping).any())
        self.least_curvature = penalty.l2 if self.restrains else damping
        self.budget = Budget(problem, is_penalised=self.is_penalised)
        # It follows the curvature-weighted mean: the plain mean can sit on rows that have faded.
        self.centring = problem.centring

    @cached_property
    def nested(self) -> schwarz.Solve:
        """The part of a frame's preconditioner that is the same at every point."""
        rows = self.problem.data.map(operator.attrgetter("rows"))
        directions = schwarz.nested_directions(rows, self.budget.width or 0, self.problem.free)
        return schwarz.of_nesting(directions, self.penalty.l2 * self.restrains)

    def at(self, theta: Floats, sample: Sample | None = None) -> Point:
        """One pass."""
        self.budget.n_passes += 1
        sums = self.problem.data.total(LossRows.sums, theta, sample, self.centring.centre[:, 0])
        penalty_gradient = self.penalty.gradient(theta)
        cost = sums.totals.cost + dot(penalty_gradient, theta) / 2
        gradient = sums.totals.gradient * self.problem.free + penalty_gradient
        has_curvature = sample is not None and np.isfinite(cost)
        return Point(theta, cost, gradient, self._curvature(sums) if has_curvature else None)

    def _curvature(self, sums: LossSums) -> Curvature:
        firsts, diagonals = sums.totals.curvature_sums, sums.totals.curvature_squares
        centring = self.centring  # that of the Hessians, which had to be chosen before the pass
        if self.problem.has_free_intercept:
            pooled = firsts.sum(axis=1, keepdims=True)
            mean = Centring(pooled[1:] / max(pooled[0, 0], TINY))
            self.centring = mean.without_levels(self.problem.data.level_counts)
            if sums.hessians is None:
                centring = Centring(firsts[1:] / np.maximum(firsts[0], TINY))
            removed = centring.centre * (2 * firsts[1:] - centring.centre * firsts[0])
            diagonals[1:] = np.maximum(diagonals[1:] - removed, 0.0)
        return Curvature(centring, diagonals, sums.hessians)

    def counted(self, theta: Floats, floor: float) -> Counted:
        """For a floor that is stated for the log loss."""
        return Counted(theta, floor * self.problem.family.curvature_unit)

    def largest_move(self, counted: Counted, step: Floats, least: float) -> float:
        step = step / self.problem.family.score_unit
        return self.problem.data.total(information.largest_move, counted, step, least).value

    def moves_a_row(self, counted: Counted, step: Floats) -> bool:
        """Whether step moves a counted row further than the stopping test allows."""
        return self.largest_move(counted, step, LARGEST_MOVE) > LARGEST_MOVE
