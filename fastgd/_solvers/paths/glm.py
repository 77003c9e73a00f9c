"""The path of a generalised linear model: the choice of method."""

import copy
import math
from collections.abc import Callable, Iterator

import numpy as np

from fastgd._solvers.elastic_net import Net
from fastgd._solvers.glm.penalty import Penalty
from fastgd._solvers.glm.problem import Problem
from fastgd._solvers.glm.reduction import Reduction
from fastgd._solvers.glm.solve import Fit, solve
from fastgd._solvers.glm.verdict import Status, Verdict
from fastgd._solvers.paths.expansions import Expansions
from fastgd._solvers.paths.path import Path, PathSolver, doubt_shared_codes
from fastgd._solvers.paths.working_set import (
    OverfullError,
    WorkingSet,
    refuse_width_on_dask,
    room_beside,
)
from fastgd._statistics.information import Counted, largest_move
from fastgd._statistics.loss import LossRows
from fastgd._types import Floats

_FEW_VALUES = 2_000_000  # in an X that stays in cache, where passes cost less than their Python
_CHEAP_PASSES = 12  # that a Hessian may cost, if it is to beat the passes of a working set
_SUSPECT_SCORE = 5.0  # separating columns give some row far more, at any useful tolerance
_MOST_SMOOTH = 400  # unknowns under a ridge penalty; with more, L-BFGS is the quicker
_FEW_ALPHAS = 15  # of a ridge path, which then lie too far apart to share a Hessian
_CREDIT = 2  # passes that a fit may count on, for each iteration at the alpha before


def _working_set(problem: Problem, net: Net, room: float = np.inf) -> WorkingSet:
    loss, free = problem.family.loss, problem.free[:, 0]
    return WorkingSet(problem.rows, loss, net, free, room, problem.null_theta[0])


class _InRowSpan(PathSolver):
    """A ridge path on few rows, whose coefficients lie in the span of those."""

    def __init__(self, problem: Problem, net: Net) -> None:
        self.problem, self.net = problem, net

    def follow(self, path: Path) -> Iterator[None]:
        reduction = Reduction(self.problem, Penalty(self.net.l2[:, None]))
        small, l2 = reduction.problem, reduction.penalty.l2[:, 0]
        inner = Path(path.pending, small.null_theta.shape, tol=path.tol, max_iter=path.max_iter)
        yield from _working_set(small, Net(0 * l2, l2, False)).follow(inner)
        count, thetas = inner.n_done, reduction.expand(np.hstack(list(inner.thetas)))
        path.thetas[:count] = np.hsplit(thetas, count)
        path.costs[:count], path.gaps[:count] = inner.costs, inner.gaps
        path.n_iter[:count], path.n_done = inner.n_iter, count


def _proximal(problem: Problem, net: Net) -> PathSolver | None:
    """The method for the penalised fits; None where L-BFGS is the quicker."""
    rows, survey, loss = problem.rows, problem.survey, problem.family.loss
    k, m = loss.n_outputs, survey.columns.n_rows
    unknowns = k * len(problem.free)
    hessian_work = max(math.comb(k, 2), 1) * survey.work.gram + unknowns**3
    if not net.l1.any() and unknowns > _MOST_SMOOTH:
        is_short = rows is not None and k * m <= _MOST_SMOOTH and 2 * k * m < unknowns
        return _InRowSpan(problem, net) if is_short else None
    if rows is None:
        refuse_width_on_dask(unknowns)
        return Expansions(problem, net)
    if hessian_work <= _CHEAP_PASSES * survey.work.of_pass(k) and survey.n_stored > _FEW_VALUES:
        return Expansions(problem, net)
    return _working_set(problem, net, room_beside(rows.X, unknowns))


class GlmPath(PathSolver):
    def __init__(self, problem: Problem, net: Net) -> None:
        self.problem, self.net, self.is_smooth = problem, net, not net.l1.any()
        self.proximal = _proximal(problem, net)

    def largest_alpha(self) -> float:
        assert self.proximal
        return self.proximal.largest_alpha()

    def follow(self, path: Path) -> Iterator[None]:
        path.n_wanted = path.n_penalised * bool(self.net.l1.any() or self.net.l2.any())
        is_coarse = (
            self.is_smooth and path.n_wanted <= _FEW_ALPHAS and self.problem.rows is not None
        )
        is_wasteful = is_coarse and isinstance(self.proximal, Expansions)
        if self.proximal and path.n_wanted and self.problem.free.any() and not is_wasteful:
            try:
                yield from self.proximal.follow(path)
            except OverfullError:
                yield from Expansions(self.problem, self.net).follow(path)
            doubt_shared_codes(path, self.problem.given_data, self.problem.survey.columns)
        # L-BFGS and its Newton steps can tell separation, and see finer directions.
        is_left = np.arange(len(path.alphas)) >= path.n_done
        for index in np.flatnonzero(is_left | (self.is_smooth & ~(path.gaps <= path.bound))):
            path.n_done, penalty = int(index), Penalty(path.alphas[index] * self.net.l2[:, None])
            start, tol = path.forecast(), path.tol
            credit = _CREDIT * int(path.n_iter[max(path.n_done - 1, 0)])
            fit = solve(
                self.problem, penalty, start, tol=tol, max_iter=path.max_iter, credit=credit
            )
            path.thetas[index], path.costs[index], path.n_iter[index] = fit[:3]
            path.gaps[index] = 0.0 if fit.verdict.status is Status.CONVERGED else np.inf
            path.n_done += 1
            yield
        path.n_done = len(path.alphas)
        for theta in path.thetas:
            _balanced(theta, self.net)


def solve_net(
    problem: Problem,
    net: Net,
    alpha: float,
    start: Floats | None,
    *,
    tol: float,
    max_iter: int,
    monitor: Callable[[Fit], bool],
) -> Fit:
    """As glm.solve, under any elastic net. With an L1 part, an iteration is a whole round."""
    if not (alpha and net.l1.any() and problem.free.any()):
        penalty = Penalty(alpha * net.l2[:, None])
        return solve(problem, penalty, start, tol=tol, max_iter=max_iter, monitor=monitor)
    theta, loss = problem.null_theta, problem.null_cost
    if start is not None:
        theta = problem.from_given(start)
        loss = problem.data.total(LossRows.sums, theta, None, None).totals.cost
    fit = Fit(problem.shift.uncentred(theta), loss + alpha * net.cost(theta), 0, Verdict())
    start = start if fit.cost <= problem.null_cost else None
    path = Path(np.array([alpha]), theta.shape, tol=tol, max_iter=max_iter, start=start)
    rounds = GlmPath(problem, net).follow(path)
    while True:
        if path.n_done or not max_iter:
            doubt_shared_codes(path, problem.given_data, problem.survey.columns)
            status = Status.OUT_OF_ITERATIONS if fit.n_iter >= max_iter else Status.STALLED
            status = Status.CONVERGED if path.gaps[0] <= path.bound else status
            fit = fit._replace(verdict=Verdict(status, path.gaps[0]))
        if monitor(fit) or fit.verdict:
            return fit
        with np.errstate(all="ignore"):
            next(rounds)
        fit = Fit(_balanced(path.thetas[0], net), path.costs[0], int(path.n_iter[0]), Verdict())


def separation_by_free_columns(problem: Problem, net: Net, theta: Floats) -> Verdict:
    """A penalised fit has no optimum if that of its free columns alone has none."""
    free = problem.free & (net.l1 + net.l2 == 0)[:, None]
    if not (free[1:].any() and problem.family.distribution.edges):
        return Verdict()
    own = problem.from_given(theta) * free
    own[0] = -np.einsum("j,jk", problem.centring.centre[:, 0], own[1:])
    all_rows = Counted(problem.null_theta, 0.0)
    if problem.data.total(largest_move, all_rows, own, _SUSPECT_SCORE).value <= _SUSPECT_SCORE:
        return Verdict()
    alone = copy.copy(problem)
    alone.free = free
    verdict = solve(alone, Penalty(0.0 * free), None, tol=1e-4, max_iter=1000).verdict
    return verdict if verdict.status is Status.SEPARATED else Verdict()


def _balanced(theta: Floats, net: Net) -> Floats:
    """In place. The softmax ignores what all classes share, which only an L1 penalty can prefer."""
    if theta.shape[1] > 1:
        theta[net.l1 == 0] -= theta[net.l1 == 0].mean(axis=1, keepdims=True)
    return theta
