"""The paths that make up one model: one for each target, or for each class against the rest."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastgd._solvers.elastic_net import Net
from fastgd._solvers.paths.path import Path, PathSolver
from fastgd._statistics.moments import Moments
from fastgd._types import Array, Floats

_NO_ALPHA = 1e-15  # where no column would enter at any alpha, as scikit-learn has it
# A ridge path runs from this multiple of all the columns' curvature to this share of the least.
_RIDGE_START, _RIDGE_END = 10.0, 1e-3


class Fits(NamedTuple):
    thetas: Floats  # alphas x (n + 1) x outputs
    gaps: Floats  # alphas x paths, in the units of the cost
    n_iter: Array  # likewise
    has_converged: Array  # for each alpha


class Bundle(NamedTuple):
    solvers: list[PathSolver]
    outputs: list[Array]  # that each of them fills
    n_outputs: int
    net: Net
    columns: Moments
    finish: Callable[[Floats], Floats] | None = None  # for a theta that has other outputs too
    row_curvature: float = 1.0  # of the loss, roughly

    def grid(self, count: int, eps: float) -> Floats:
        """Falling alphas. Under an L1 penalty, from the null fit to eps times its alpha."""
        if self.net.l1[1:].any():
            with np.errstate(all="ignore"):
                top = max((solver.largest_alpha() for solver in self.solvers), default=0.0)
            return np.geomspace(top, top * eps, count) if top else np.full(count, _NO_ALPHA)
        squares, l2 = self.columns.squares * self.row_curvature, self.net.l2[1:]
        counts = (l2 > 0) & ~self.columns.is_constant()
        curvatures = squares[counts] / l2[counts] if counts.any() else np.ones(1)
        return np.geomspace(_RIDGE_START * curvatures.sum(), _RIDGE_END * curvatures.min(), count)

    def follow(self, alphas: Floats, start: Floats | None, **options: Any) -> Fits:
        """alphas may come in any order. A single row of them has one for each solver."""
        each, size = alphas.reshape(len(alphas), -1).T, len(self.net.l1)
        order = (-each[0]).argsort(kind="stable")
        is_sorted = (order[1:] > order[:-1]).all()
        thetas = np.zeros((len(alphas), self.n_outputs, size)).transpose(0, 2, 1)
        gaps, n_iter = (
            np.zeros((len(alphas), len(self.solvers)), kind) for kind in (float, np.int32)
        )
        has_converged = np.ones(len(alphas), bool)
        for index, (solver, outputs) in enumerate(zip(self.solvers, self.outputs, strict=True)):
            own_start = None if start is None else start[:, outputs]
            path = Path(
                each[index % len(each), order], (size, len(outputs)), start=own_start, **options
            )
            with np.errstate(all="ignore"):  # the gaps tell
                for _ in solver.follow(path):
                    pass
                gaps[order, index], n_iter[order, index] = path.gaps * path.costs, path.n_iter
            has_converged[order] &= path.gaps <= path.bound
            if is_sorted and len(outputs) == self.n_outputs:
                thetas = path.thetas
            else:
                thetas[order[:, None], :, outputs] = path.thetas.transpose(0, 2, 1)
        if self.finish:
            thetas[:] = list(map(self.finish, thetas))
        return Fits(thetas, gaps, n_iter, has_converged)
