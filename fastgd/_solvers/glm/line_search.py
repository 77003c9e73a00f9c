"""The length of a step."""

import math

from fastgd._solvers.glm.objective import Objective, Point
from fastgd._solvers.vectors import dot
from fastgd._statistics.loss import Sample
from fastgd._types import Floats

_ARMIJO, _WOLFE = 1e-4, 0.9  # the textbook constants
_ROUNDING = 1e-12  # of a cost
_MOST_TRIALS = 60  # bisection then has used up the digits of the length
_TRUST_RADIUS = 20.0  # of a score in one step: from even odds to one in 500 million


def line_search(
    objective: Objective, start: Point, step: Floats, sample: Sample | None = None
) -> Point | None:
    """A lower point along step, or None. The first trial also takes the sample."""
    slope = dot(start.gradient, step)
    length = _trusted_length(objective, start, step, slope)
    best, short, long = None, 0.0, length
    is_convex = objective.problem.family.distribution.is_convex
    for attempt in range(_MOST_TRIALS if slope < 0 else 0):
        trial = objective.at(start.theta + length * step, None if attempt else sample)
        rise = trial.cost - start.cost
        end_slope = dot(trial.gradient, step) if math.isfinite(rise) else math.nan
        # A convex cost that is still falling has fallen, whatever the rounding of its value says.
        is_falling = end_slope <= 0 and (is_convex or rise <= _ROUNDING * start.cost)
        if rise <= _ARMIJO * length * slope or is_falling:
            if not attempt or end_slope > _WOLFE * slope:
                return trial
            best, short = trial, length  # too short for the Wolfe condition
        else:
            long = length
        if best is not None:
            length = (short + long) / 2
        elif math.isfinite(rise):
            length *= min(max(_cubic_minimum(slope, end_slope, rise / length), 0.01), 0.6)
        else:
            length *= 0.01
    return best


def _trusted_length(objective: Objective, start: Point, step: Floats, slope: float) -> float:
    """A trust region, for where no penalty restrains the coefficients."""
    # Only a row that is fitted badly overshoots, and the slope has its weight times its move.
    family, least_weight = objective.problem.family, objective.problem.survey.least_weight
    least_slope = _TRUST_RADIUS * least_weight * family.curvature_unit * family.score_unit**2
    if objective.restrains or -slope < least_slope:
        return 1.0
    counted = objective.counted(start.theta, math.exp(-_TRUST_RADIUS))
    return _TRUST_RADIUS / objective.largest_move(counted, step, _TRUST_RADIUS)


def _cubic_minimum(slope: float, end_slope: float, mean_slope: float) -> float:
    """The minimum, as a share of the step, of the cubic with these slopes."""
    bend = slope + end_slope - 3 * mean_slope
    root = math.sqrt(max(bend * bend - slope * end_slope, 0.0))
    divisor = end_slope - slope + 2 * root
    return 1.0 - (end_slope + root - bend) / divisor if 0 < divisor < math.inf else 0.1
