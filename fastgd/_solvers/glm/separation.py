"""Signs that an unpenalised fit has no optimum, each with the columns that are to blame."""

import numpy as np
from scipy.sparse import linalg

from fastgd._solvers.glm.hessian import Hessian
from fastgd._solvers.glm.objective import LARGEST_MOVE, Curvature, Objective, Point
from fastgd._solvers.glm.verdict import FADED, Status, Verdict
from fastgd._statistics import information
from fastgd._statistics.information import Counted
from fastgd._types import TINY, Floats

_WITHIN_REACH = FADED**3  # the least curvature of a row that may yet stop the separating ones


def of_all_rows(objective: Objective, point: Point) -> Verdict:
    """A cost too low for any row to be classified wrongly."""
    problem = objective.problem
    # A hundredth of that cost also leaves every row a clear margin.
    ceiling = problem.family.least_error_cost * problem.survey.least_weight / 100
    if objective.is_penalised or point.cost >= ceiling:
        return Verdict()
    return _along(objective, point.theta)


def along_null_directions(objective: Objective, hessian: Hessian) -> Verdict:
    """A direction that all rows determine, and the counted ones do not, is left to faded rows."""
    if objective.is_penalised:
        return Verdict()
    # It must be well clear of the noise, or it may have fallen on either side of that.
    shares = hessian.null_shares(beyond=Hessian.of_all_rows(objective, coarseness=1e3))
    return Verdict(Status.SEPARATED, separating=shares) if shares.sum() > 0.5 else Verdict()


def may_be_stopped(objective: Objective, point: Point, step: Floats) -> bool:
    """Whether the step brings back a faded row, which will stop the others at a true optimum."""
    counted = objective.counted(point.theta, _WITHIN_REACH)
    return (
        objective.problem.data.total(information.largest_gain, counted, step).value
        > 1 + LARGEST_MOVE
    )


def by_single_columns(objective: Objective, point: Point) -> Verdict:
    """Null directions as far as the diagonal tells: columns whose rows have all faded."""
    total, null_theta = objective.problem.data.total, objective.problem.null_theta
    is_faded = total(information.diagonals, objective.counted(point.theta, FADED)).value == 0
    is_faded &= total(information.diagonals, Counted(null_theta, 0.0)).value > 0
    if not is_faded.any():
        return Verdict()
    return Verdict(Status.SEPARATED, separating=is_faded.any(axis=1) * 1.0)


def by_pure_levels(objective: Objective) -> Verdict:
    """Among many levels, those whose rows lack a class, or have only counts of 0."""
    problem = objective.problem
    if objective.is_penalised or not (objective.budget.width and problem.family.distribution.edges):
        return Verdict()
    weights = problem.data.total(problem.family.outcome_sums).value
    is_pure = problem.free[:, 0] & ~weights.all(axis=1)
    is_pure[: len(is_pure) - sum(problem.data.level_counts)] = False
    return Verdict(Status.SEPARATED, separating=is_pure * 1.0) if is_pure.any() else Verdict()


def by_conjugate_gradients(objective: Objective, point: Point, curvature: Curvature) -> Verdict:
    """Where the gradient has all but vanished, only separated rows move in a Newton step."""
    problem, centring = objective.problem, objective.centring
    counted, k = objective.counted(point.theta, _WITHIN_REACH), point.theta.shape[1]
    n_blocks = max(k - 1, 1)
    scale = (problem.free / np.sqrt(curvature.diagonals + TINY))[:, -n_blocks:].T[:, :, None]

    def times(vector: Floats) -> Floats:
        vectors = vector.reshape(scale.shape) * scale
        product = problem.data.total(information.hessian_times, counted, centring, vectors).value
        return np.ravel(product * scale)

    right = -np.ravel(centring.centred_gradient(point.gradient)[:, -n_blocks:].T * scale[:, :, 0])
    hessian = linalg.LinearOperator((scale.size,) * 2, times, dtype=np.float64)
    step = np.zeros_like(point.theta)
    solved, _ = linalg.cg(hessian, right, rtol=1e-4, maxiter=objective.budget.n_passes)
    step[:, -n_blocks:] = (solved.reshape(scale.shape) * scale)[:, :, 0].T
    step = centring.uncentred(step)
    if objective.moves_a_row(counted, step):
        return _along(objective, step)
    return Verdict()


def _along(objective: Objective, direction: Floats) -> Verdict:
    deviations = np.append(0.0, objective.problem.survey.columns.deviations)
    return Verdict(Status.SEPARATED, separating=(np.abs(direction).max(axis=1) * deviations) ** 2)
