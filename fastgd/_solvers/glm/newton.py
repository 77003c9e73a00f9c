"""Newton's method with the exact Hessian: for fits that L-BFGS cannot finish or cannot prove."""

from collections.abc import Iterator

from fastgd._solvers.glm import convergence
from fastgd._solvers.glm.convergence import (
    FADED,
    LARGEST_MOVE,
    UNDERFLOW,
    Progress,
    Status,
    Verdict,
)
from fastgd._solvers.glm.hessian import Hessian
from fastgd._solvers.glm.line_search import line_search
from fastgd._solvers.glm.objective import Objective, Point
from fastgd._solvers.vectors import dot
from fastgd._statistics.information import Counted

_SETTLED_MOVE = 0.05  # the rate at which further steps with the same Hessian then converge


def iterate(objective: Objective, point: Point, tol: float) -> Iterator[tuple[Point, Verdict]]:
    """Yield each point, from this one, until a verdict ends the fit."""
    progress = Progress()
    limit = LARGEST_MOVE if objective.is_penalised else _SETTLED_MOVE
    hessian = Hessian(objective, Counted(point.theta, UNDERFLOW))
    if hessian.null.size and not objective.is_penalised:
        # L-BFGS may have fitted the rounding of dependent columns, which these steps leave alone.
        point = objective.at(point.theta - hessian.null_part(point.theta))
        hessian = Hessian(objective, Counted(point.theta, UNDERFLOW))
    while True:
        objective.centring = hessian.recentred
        step = hessian.step(point.gradient)
        decrement = -dot(point.gradient, step)
        verdict = convergence.complete_separation(objective, point)
        if verdict.status is Status.RUNNING and decrement <= 2 * tol**2 * point.cost:
            verdict = _judge(objective, point, hessian, tol, limit)
        if verdict.status is Status.CONVERGED and not objective.is_penalised:
            yield from _last_digits(objective, point, hessian, verdict)
            return
        yield point, verdict
        stalled = progress.has_stalled(point, decrement)
        if stalled or (reached := line_search(objective, point, step)) is None:
            verdict = _judge(objective, point, hessian, tol, LARGEST_MOVE)
            yield point, Verdict(Status.STALLED) if verdict.status is Status.RUNNING else verdict
            return
        point, hessian = reached, Hessian(objective, Counted(reached.theta, UNDERFLOW))


def _judge(
    objective: Objective, point: Point, hessian: Hessian, tol: float, limit: float
) -> Verdict:
    """The test on all rows; and if only faded rows fail it, on the others."""
    verdict = convergence.judge(objective, point, hessian, tol, limit)
    if verdict.status is not Status.RUNNING:
        return verdict
    others, step = Counted(point.theta, FADED), hessian.step(point.gradient)
    if objective.largest_move(others, step, limit) > limit:
        return verdict
    return convergence.judge(objective, point, Hessian(objective, others), tol, limit)


def _last_digits(
    objective: Objective, point: Point, hessian: Hessian, verdict: Verdict
) -> Iterator[tuple[Point, Verdict]]:
    """Steps with one Hessian, down to rounding: a small gap still leaves few digits in a rare
    column's coefficient."""
    last = float("inf")
    while True:
        step = hessian.step(point.gradient)
        decrement = -dot(point.gradient, step) / point.cost
        if not convergence.ROUNDING < decrement < last / 4:
            yield point, verdict
            return
        yield point, verdict._replace(status=Status.RUNNING)
        point, last = objective.at(point.theta + step), decrement
