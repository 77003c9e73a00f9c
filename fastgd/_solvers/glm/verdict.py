"""What a fit aims at, and what the stopping test says of a point."""

import math
from enum import Enum, auto
from typing import NamedTuple

from fastgd._solvers.glm.objective import Point
from fastgd._types import Floats

FADED = 1e-9  # the curvature of a row that is as good as certain
ROUNDING = 1e-22  # a relative decrement that is near the rounding of the gradient


class Goal(NamedTuple):
    """Gaps between the cost and its minimum, over the cost."""

    estimate: float  # at which the test is tried
    bound: float  # that the test must prove

    @classmethod
    def of(cls, tol: float) -> "Goal":
        return cls(tol**2, 100 * tol**2)  # a bound from few rows or from the penalty is loose

    def is_near(self, point: Point, decrement: float) -> bool:
        return decrement / 2 <= self.estimate * point.cost


class Status(Enum):
    RUNNING = auto()
    CONVERGED = auto()
    SEPARATED = auto()
    OUT_OF_ITERATIONS = auto()
    STALLED = auto()


class Verdict(NamedTuple):
    """It is true if it ends the fit."""

    status: Status = Status.RUNNING
    gap: float = math.inf  # the bound, once there is one
    separating: Floats | None = None  # the square of each column's part in it, the intercept first

    def __bool__(self) -> bool:
        return self.status is not Status.RUNNING
