"""Preconditioned L-BFGS for a convex objective. It knows no loss and no storage format."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from fastgd._kernels import kernels
from fastgd._types import Floats

Preconditioner = Callable[[Floats], Floats]


class Point(NamedTuple):
    position: Floats
    cost: float
    gradient: Floats
    # If not None, a call that makes a new approximation of the inverse Hessian from this point.
    new_preconditioner: Callable[[], Preconditioner] | None


# Evaluates a position; True says that the result may bring a new preconditioner.
Objective = Callable[[Floats, bool], Point]


def dot(a: Floats, b: Floats) -> float:
    # BLAS would wake its threads for long vectors, and they would spin against the kernels' own.
    return float(a.dot(b) if len(a) <= 10_000 else np.einsum("i,i", a, b))


def _times(matrix: Floats, vector: Floats) -> Floats:
    return kernels.predict(matrix, vector, kernels.IDENTITY, bias=0.0)[0][:, 0]


class _History:
    """The latest steps, and how the gradient changed over each, in the rows of two rings.

    The two loops of the usual recursion are triangular solves with steps @ changes.T, ordered by
    age. Keeping that inverse turns them into a few products.
    """

    def __init__(self, size: int) -> None:
        self.limit = 10 if size > 50_000 else 30
        self.steps, self.changes = np.empty((2, self.limit, size))
        self.curvatures = np.zeros(self.limit)
        self.inverse = np.zeros((self.limit, self.limit))
        self.n_added = 0

    def add(self, before: Point, after: Point) -> None:
        step, change = after.position - before.position, after.gradient - before.gradient
        if not (curvature := dot(step, change)) > 1e-290:
            return
        at, count = self.n_added % self.limit, min(self.n_added + 1, self.limit)
        self.steps[at], self.changes[at], self.curvatures[at] = step, change, curvature
        inverse = self.inverse[:count, :count]
        inverse[at] = inverse[:, at] = 0.0
        inverse[:, at] = inverse @ _times(self.steps[:count], change) / -curvature
        inverse[at, at] = 1.0 / curvature
        self.n_added += 1

    def direction(self, gradient: Floats, precondition: Preconditioner) -> Floats:
        if not self.n_added:
            return precondition(-gradient)
        count, last = min(self.n_added, self.limit), (self.n_added - 1) % self.limit
        steps, changes = self.steps[:count], self.changes[:count]
        inverse = self.inverse[:count, :count]
        shares = inverse @ _times(steps, gradient)
        direction = precondition(_times(changes.T, shares) - gradient)
        predicted = dot(changes[last], precondition(changes[last]))
        direction *= self.curvatures[last] / max(predicted, 1e-290)
        excess = self.curvatures[:count] * shares + _times(changes, direction)
        direction -= _times(steps.T, excess @ inverse)
        return direction


def _line_search(objective: Objective, start: Point, direction: Floats) -> Point | None:
    slope, length = dot(start.gradient, direction), 1.0
    best, short, long = None, 0.0, 1.0
    for attempt in range(60 if slope < 0 else 0):
        trial = objective(start.position + length * direction, attempt == 0)
        rise = trial.cost - start.cost
        end_slope = dot(trial.gradient, direction) if math.isfinite(rise) else math.nan
        # Near the optimum the costs differ by less than their rounding; the slopes still tell.
        is_level = rise <= 1e-12 * start.cost and end_slope < -0.9 * slope
        if rise <= 1e-4 * length * slope or is_level:
            if not attempt or end_slope > 0.9 * slope:
                return trial
            # Still as steep, with a wall ahead: only a step up to it teaches its curvature.
            best, short = trial, length
        else:
            long = length
        if best is not None:
            length = (short + long) / 2
        elif math.isfinite(rise):
            length *= min(max(_lowest_point(slope, end_slope, rise / length), 0.01), 0.6)
        else:
            length *= 0.01
    return best


def _lowest_point(slope: float, end_slope: float, mean_slope: float) -> float:
    """The minimum, as a share of the step, of the cubic with these slopes."""
    bend = slope + end_slope - 3 * mean_slope
    root = math.sqrt(max(bend * bend - slope * end_slope, 0.0))
    divisor = end_slope - slope + 2 * root
    return 1.0 - (end_slope + root - bend) / divisor if 0 < divisor < math.inf else 0.1


def iterate(objective: Objective, point: Point) -> Iterator[tuple[Point, Floats, Preconditioner]]:
    """Yield each point, from this one, with its next step and preconditioner, while costs fall."""
    history = _History(len(point.position))
    while True:
        if point.new_preconditioner:
            precondition = point.new_preconditioner()
            history.n_added = 0  # the old pairs describe the curvature that was just replaced
        direction = history.direction(point.gradient, precondition)
        yield point, direction, precondition
        reached = _line_search(objective, point, direction)
        if reached is None:
            return
        if not reached.new_preconditioner:
            history.add(point, reached)
        point = reached
