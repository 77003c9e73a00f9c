"""Preconditioned L-BFGS, in the compact form of Byrd, Nocedal and Schnabel."""

from collections.abc import Iterator

import numpy as np

from fastgd._solvers.glm.families import Binary
from fastgd._solvers.glm.line_search import line_search
from fastgd._solvers.glm.objective import Objective, Point
from fastgd._solvers.glm.preconditioner import Preconditioner, preconditioner
from fastgd._solvers.glm.verdict import Goal
from fastgd._solvers.vectors import dot, times
from fastgd._statistics.loss import Sample
from fastgd._types import TINY, Floats


class _History:
    """The latest steps, and how the gradient changed over each, in the rows of two rings.

    The two loops of the usual recursion are triangular solves with steps @ changes.T, ordered by
    age. Keeping that inverse turns them into a few products. Where the preconditioner
    takes as long as a pass, keeps_scale spares applying it twice in a step.
    """

    def __init__(self, size: int, *, keeps_scale: bool) -> None:
        self.keeps_scale, self.scale = keeps_scale, 1.0
        self.limit = 10 if size > 50_000 else 30  # long vectors would take longer than the passes
        self.steps, self.changes = np.empty((2, self.limit, size))
        self.curvatures = np.zeros(self.limit)
        self.inverse = np.zeros((self.limit, self.limit))
        self.n_added = 0

    def add(self, before: Point, after: Point) -> None:
        step = (after.theta - before.theta).ravel("F")
        change = (after.gradient - before.gradient).ravel("F")
        if not (curvature := dot(step, change)) > TINY:
            return
        at, count = self.n_added % self.limit, min(self.n_added + 1, self.limit)
        self.steps[at], self.changes[at], self.curvatures[at] = step, change, curvature
        inverse = self.inverse[:count, :count]
        inverse[at] = inverse[:, at] = 0.0
        inverse[:, at] = inverse @ times(self.steps[:count], change) / -curvature
        inverse[at, at] = 1.0 / curvature
        self.n_added += 1

    def step(self, gradient: Floats, precondition: Preconditioner) -> Floats:
        if not self.n_added:
            return precondition(-gradient)
        count, last = min(self.n_added, self.limit), (self.n_added - 1) % self.limit
        steps, changes = self.steps[:count], self.changes[:count]
        inverse = self.inverse[:count, :count]

        def shaped(vector: Floats) -> Floats:
            return vector.reshape(gradient.shape, order="F")

        shares = inverse @ times(steps, gradient.ravel("F"))
        step = precondition(shaped(times(changes.T, shares)) - gradient)
        if self.n_added == 1 or not self.keeps_scale:
            change = shaped(changes[last])
            self.scale = self.curvatures[last] / max(dot(change, precondition(change)), TINY)
        step *= self.scale
        excess = self.curvatures[:count] * shares + times(changes, step.ravel("F"))
        step -= shaped(times(steps.T, excess @ inverse))
        return step


def iterate(objective: Objective, point: Point, goal: Goal) -> Iterator[tuple[Point, float]]:
    """Yield each point, from this one, with an estimate of its Newton decrement, while costs fall.

    The first point must come with its curvature.
    """
    history, decrement = _History(point.theta.size, keeps_scale=bool(objective.budget.width)), 0.0
    while True:
        if point.curvature:
            precondition = preconditioner(objective, point.curvature)
            history.n_added = 0  # the old pairs describe the curvature that was just replaced
        step = objective.problem.balanced(history.step(point.gradient, precondition))
        last_decrement, decrement = decrement, abs(dot(point.gradient, step))
        yield point, decrement
        if _is_first_binary_step(objective, point):
            step /= 1 - min(decrement / objective.problem.family.weight, 0.5)
        forecast = decrement * decrement / (last_decrement or TINY)
        # A new preconditioner would be wasted on a step that, at this rate, is the last.
        is_last = goal.is_near(point, forecast) and not goal.is_near(point, decrement)
        sample = None if is_last else objective.budget.next_sample()
        reached = line_search(objective, point, step, sample)
        if reached is None and point.curvature:
            return
        reached = reached or objective.at(point.theta, Sample(0))  # try again, with no history
        if not reached.curvature:
            history.add(point, reached)
        point = reached


def _is_first_binary_step(objective: Objective, point: Point) -> bool:
    """For two normal classes, the optimum is the first Newton step over 1 - R squared."""
    problem = objective.problem
    is_first = point.theta is problem.null_theta and isinstance(problem.family, Binary)
    return is_first and point.curvature is not None and point.curvature.hessians is not None
