"""A path on tall data, read in place: one Hessian serves as many penalties as its steps can prove.

The quadratic model at one point is a small lasso, whose path the kernels follow. One more pass
gives the duality gap of each of its solutions.
"""

import itertools
import operator
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastgd._cached import cached_property
from fastgd._data.centring import Centring
from fastgd._data.rows import Added
from fastgd._kernels import kernels
from fastgd._solvers.cholesky import root_of
from fastgd._solvers.elastic_net import Net
from fastgd._solvers.glm.problem import Problem
from fastgd._solvers.paths.path import Path, PathSolver, urgencies
from fastgd._statistics import information
from fastgd._statistics.loss import LossRows
from fastgd._types import EPSILON, Array, Floats

_MOST_OUTPUTS = 32  # of one pass
_LENGTHS = 0.5 ** np.array([1, 2, 3, 5, 8, 12, 20, 30])  # to try, if a whole step raises the cost
_MOST_STEPS = 100  # of an inner solve, which commonly takes a few
_MOST_IDLE = 3  # steps that hardly lower the cost
_FADING_IDLE = 0.03  # what such a step counts while rows with a huge code fade, in dozens of them
_ROUNDING = 1e-13  # of a sum over the rows, against the size of its terms


class _Derivatives(NamedTuple):
    loss: float
    gradient: Floats
    hessian: Floats

    def merge(self, other: "_Derivatives") -> "_Derivatives":
        return _Derivatives(*map(operator.add, self, other))


def _derivatives(part: LossRows, theta: Floats, centring: Centring) -> _Derivatives:
    totals = part.fused.totals(theta)
    hessian = information.hessian(part, information.Counted(theta, 0.0), centring, len(theta))
    return _Derivatives(totals.cost, totals.gradient, hessian.value)


def _gaps(part: LossRows, theta: Floats, steps: Floats) -> Added:
    return Added(part.loss.step_gaps(part.rows, np.hstack([theta, *steps])))


class _Expansion:
    """The model about theta, as least squares on the root of the Hessian.

    Its unknowns are the free coefficients of the centred columns, output after output.
    """

    def __init__(self, problem: Problem, net: Net, theta: Floats, centring: Centring) -> None:
        self.theta, self.centring, self.free = theta, centring, np.flatnonzero(problem.free)
        self.loss, self.gradient, hessian = problem.data.total(_derivatives, theta, centring)
        k, n_blocks = theta.shape[1], len(hessian)
        self.recentred = problem.recentred(centring, np.einsum("iji->ij", hessian[..., 0]))
        size = n_blocks * len(self.free)
        hessian = hessian[:, self.free][..., self.free].reshape(size, size)
        root = root_of(hessian)
        slopes = centring.centred_gradient(self.gradient)[self.free, -n_blocks:].ravel("F")
        matrix = root.matrix
        if k > 1:  # the Hessian is that of the differences from the first class
            matrix = np.hstack([-matrix.reshape(size, n_blocks, -1).sum(axis=1), matrix])
        self.start = centring.centred(theta)[self.free].ravel("F")
        targets = np.einsum("ij,j", matrix, self.start) - root.solve_transposed(slopes)
        self.kernel = kernels.ProximalNewton(targets, None, kernels.SQUARED_LOSS, 1)
        self.kernel.add_dense(matrix, np.zeros(len(self.start)))
        self.net, self.made_up = np.tile(net.table(self.free), (k, 1)), matrix[root.rank :]
        self.sizes = np.linalg.norm(matrix, axis=0) * self.loss**0.5

    def steps(self, alphas: Floats, aim: float, moving: Array) -> tuple[Floats, Floats]:
        """The steps to the model's minima in those columns, and the model's duality gaps."""
        k = self.theta.shape[1]
        # The kernel's own intercept, its column 0, stays out of it.
        candidates = 1 + np.flatnonzero(np.tile(moving[self.free], k))
        start, net = np.append(0.0, self.start), np.vstack([np.zeros(3), self.net])
        values, _, facts = self.kernel.follow(alphas, start, net, candidates, aim / 10, _MOST_STEPS)
        changes = values[:, 1:, 0] - self.start
        # Where the Hessian has lost its curvature in rounding, the step must not rely on any.
        errors = np.abs(changes @ self.made_up.T @ self.made_up)
        l1, l2 = self.net.T[:2, None] * alphas[:, None]
        allowed = _ROUNDING * self.sizes + aim * l1 + np.sqrt(aim * self.loss * l2 / len(self.net))
        gaps = np.where((errors <= allowed).all(axis=1), facts[:, 1] * facts[:, 2], np.inf)
        steps = np.zeros((len(alphas), *self.theta.shape))
        steps[:, self.free] = changes.reshape(len(alphas), k, -1).transpose(0, 2, 1)
        steps[:, 0] -= np.einsum("j,ajk->ak", self.centring.centre[:, 0], steps[:, 1:])
        return steps, gaps


class Expansions(PathSolver):
    def __init__(self, problem: Problem, net: Net) -> None:
        self.problem, self.net, self.free = problem, net, problem.free[:, 0]
        self.is_penalised = self.free & (net.l1 > 0)

    def _expand(self, theta: Floats, centring: Centring) -> _Expansion:
        return _Expansion(self.problem, self.net, theta, centring)

    @cached_property
    def _first(self) -> _Expansion:
        return self._expand(self.problem.null_theta, self.problem.centring)

    def largest_alpha(self) -> float:
        at, moving = self._first, self.free & ~self.is_penalised
        for _ in range(_MOST_STEPS if moving[1:].any() else 0):
            (step,), _ = at.steps(np.ones(1), EPSILON, moving)
            (loss, _), *_ = self.problem.data.total(_gaps, at.theta, step[None]).value
            last, at = at, self._expand(self._lower(at, 0.0, step, loss), at.recentred)
            if not at.loss < last.loss * (1 - _ROUNDING):
                break
        slopes = at.centring.centred_gradient(at.gradient)
        return float(urgencies(self.net, slopes, self.is_penalised).max())

    def follow(self, path: Path) -> Iterator[None]:
        problem, span, n_idle = self.problem, 4, 0.0
        start = path.latest
        at = (
            self._first
            if start is None
            else self._expand(problem.from_given(start), problem.centring)
        )
        while True:
            alphas = path.pending[: min(span, max(_MOST_OUTPUTS // at.theta.shape[1], 1))]
            steps, gaps = at.steps(alphas, path.aim, self.free)
            losses, of_rows = problem.data.total(_gaps, at.theta, steps).value.T
            thetas = at.theta + steps
            costs = losses + alphas * list(map(self.net.cost, thetas))
            gaps = (gaps + of_rows) / costs
            n_right = len(list(itertools.takewhile(bool, gaps <= path.aim)))
            path.n_iter[path.n_done] += 1
            if n_right:
                # A Hessian serves penalties on both sides of its own, so take the next further on.
                ahead = min(n_right + n_right // 3, len(alphas) - 1)
                theta, n_idle = thetas[ahead if costs[ahead] <= costs[0] else n_right - 1], 0
            else:
                theta = self._lower(at, alphas[0], steps[0], losses[0])
                before = at.loss + alphas[0] * self.net.cost(at.theta)
                is_idle = abs(costs[0] - before) <= (path.aim / 1000 + _ROUNDING) * before
                n_idle = is_idle * (n_idle + (_FADING_IDLE if np.isinf(of_rows[0]) else 1.0))
                n_right = int(n_idle >= _MOST_IDLE or path.n_iter[path.n_done] >= path.max_iter)
                if not costs[0] <= before * (1 + _ROUNDING):
                    thetas[0], costs[0], gaps[0] = at.theta, before, np.inf
            for i in range(max(n_right, 1)):
                index = path.n_done + i
                path.thetas[index] = problem.shift.uncentred(thetas[i])
                path.costs[index], path.gaps[index] = costs[i], gaps[i]
            path.n_done += n_right
            yield
            if not len(path.pending):
                return
            at, span = self._expand(theta, at.recentred), 2 * n_right + 2

    def _lower(self, at: _Expansion, alpha: float, step: Floats, loss: float) -> Floats:
        """The end of the step, which has that loss; if that is higher, the best point before it."""
        before = at.loss + alpha * self.net.cost(at.theta)
        if loss + alpha * self.net.cost(at.theta + step) <= before * (1 + _ROUNDING):
            return at.theta + step
        steps = np.multiply.outer(_LENGTHS, step)
        losses = self.problem.data.total(_gaps, at.theta, steps).value[:, 0]
        costs = losses + alpha * np.array(list(map(self.net.cost, at.theta + steps)))
        best: Floats = at.theta + steps[np.argmin(np.nan_to_num(costs, nan=np.inf))]
        return best
