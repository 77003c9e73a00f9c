"""A path in memory: the kernels follow it on a few columns, and one pass checks all the others."""

from collections.abc import Iterator

import numpy as np

from fastgd._cached import cached_property
from fastgd._data.design import Design
from fastgd._data.rows import Rows
from fastgd._solvers.elastic_net import Net
from fastgd._solvers.paths.path import Path, PathSolver, urgencies
from fastgd._statistics.loss import Loss
from fastgd._types import EPSILON, TINY, Array, Floats

MOST_DENSE = 5000  # unknowns of a Gram matrix, which with its factors stays near 1 GB
_MOST_COPY_VALUES = 8e6  # the 64 MB of the kernels' copies
_FEW_VALUES = 50_000  # in an X whose columns take longer to choose among than to work on
_SPARE_COLUMNS, _SPARE_SHARE = 100, 0.025  # beyond twice the support; a failed check costs a pass
_LEAST_RATIO = 0.4  # of alphas that share a working set; a longer way is taken in stages
_MOST_OUTPUTS = 24  # of one check, which is then bound by arithmetic and gains no more
_MOST_DUAL_VALUES = 2**22
_MOST_STAGES = 15  # after a fall of 1e6, the penalty no longer shapes the support


class OverfullError(Exception):
    """The working set would take more memory than it was allowed."""


def refuse_width_on_dask(unknowns: int) -> None:
    if unknowns > MOST_DENSE:
        raise ValueError(
            f"On Dask, a fit with an L1 penalty or positive=True may have {MOST_DENSE} "
            f"coefficients, and this one has {unknowns}. Compute X first, or use an L2 penalty."
        )


def room_beside(X: Design, unknowns: int) -> float:
    """The values that a working set may copy, where a Gram matrix could take its place."""
    if unknowns > MOST_DENSE or 2 * unknowns**2 > X.n_stored:
        return np.inf
    return max(_MOST_COPY_VALUES, X.n_stored / 10)


class WorkingSet(PathSolver):
    """free tells the columns that may have a coefficient, the intercept first.

    intercepts are those to start from.
    """

    def __init__(
        self,
        rows: Rows,
        loss: Loss,
        net: Net,
        free: Array,
        most_values: float = np.inf,
        intercepts: Floats | float = 0.0,
    ) -> None:
        self.X, self.net, self.free, self.k = rows.X.by_column(), net, free, loss.n_outputs
        self.is_penalised = free & (net.l1 > 0)
        self.room, self.n_rows = most_values, len(rows.y)
        self.centres = bool(free[0] and not (net.l1[0] or net.l2[0]))
        self.kernel = loss.proximal_newton(rows)
        # Of the packed columns: which they are, what was taken off them, and their coefficients.
        self.packed, self.centre = np.zeros(1, np.intp), np.zeros(1)
        self.values = np.full((1, self.k), intercepts)
        self.places = np.full(len(free), -1)
        self.places[0], self.buffer = 0, np.zeros(0)

    def largest_alpha(self) -> float:
        return float(self._first_urgencies.max())

    @cached_property
    def _first_urgencies(self) -> Floats:
        """After a fit of the columns that no L1 penalty holds."""
        values, duals, _ = self._run(np.ones(1), self.free & ~self.is_penalised, EPSILON, 100)
        self.values = values[0]
        return urgencies(self.net, self._slopes(duals), self.is_penalised)

    def follow(self, path: Path) -> Iterator[None]:
        is_chosen = self.X.n_stored > _FEW_VALUES and self.is_penalised.any()
        urgency = self._first_urgencies if is_chosen else np.zeros(len(self.free))
        reached, n_spare, n_stages = (
            urgency.max(),
            max(_SPARE_COLUMNS, int(_SPARE_SHARE * len(urgency))),
            0,
        )
        if path.latest is not None:
            self._start_at(path.latest)
            reached = path.alphas[max(path.n_done - 1, 0)]
        most = max(min(_MOST_OUTPUTS, _MOST_DUAL_VALUES // self.n_rows) // self.k, 1)
        while len(pending := path.pending):
            chosen = self._choose(urgency, n_spare) if is_chosen else self.free
            is_whole = np.count_nonzero(chosen) == np.count_nonzero(self.free)
            is_stage = (
                is_chosen and pending[0] < _LEAST_RATIO**2 * reached and n_stages < _MOST_STAGES
            )
            if is_stage:
                alphas, n_stages = np.array([_LEAST_RATIO * reached]), n_stages + 1
            elif is_whole:
                alphas = pending[: max(_MOST_DUAL_VALUES // (self.n_rows * self.k), 1)]
            else:
                alphas = pending[: np.clip((pending >= _LEAST_RATIO * reached).sum(), 1, most)]
            aim = max(path.aim, 1e-3 * is_stage)  # a stage is only a start
            values, duals, facts = self._run(alphas, chosen, aim, path.max_iter)
            n_right = len(alphas)
            if not is_whole:
                urgency, n_right = self._check(alphas, duals, chosen)
                n_spare = n_spare if n_right or is_stage else 2 * n_spare
            self.values = values[max(n_right - 1, 0)]
            reached = alphas[max(n_right - 1, 0)] if n_right or is_stage else reached
            self._record(path, values, facts, 0 if is_stage else n_right)
            yield

    def _start_at(self, theta: Floats) -> None:
        self._pack(np.flatnonzero(theta.any(axis=1) & self.free))
        self.values = theta[self.packed] * self.free[self.packed, None]
        self.values[0] += self.centre @ self.values

    def _choose(self, urgency: Floats, n_spare: int) -> Array:
        """The support, the columns without an L1 penalty, and those nearest to entering."""
        support = self.packed[self.values.any(axis=1)]
        count = 2 * len(support) + n_spare
        if 3 * count > 2 * np.count_nonzero(self.is_penalised):
            return self.free
        chosen = self.free & ~self.is_penalised
        chosen[support] = chosen[np.argpartition(urgency, -count)[-count:]] = True
        return chosen & self.free

    def _run(
        self, alphas: Floats, chosen: Array, aim: float, max_iter: int
    ) -> tuple[Floats, Floats, Floats]:
        columns = np.flatnonzero(chosen)
        self._pack(columns)
        net = self.net.table(self.packed)
        return self.kernel.follow(alphas, self.values, net, self.places[columns], aim, max_iter)

    def _pack(self, columns: Array) -> None:
        if not len(new := columns[self.places[columns] < 0] - 1):
            return
        self.room -= len(new) * self.X.n_stored / self.X.shape[1]
        if self.room < 0:
            raise OverfullError
        is_dense, dense, sparse = self.X.columns_apart(new)
        centre = np.zeros(len(new))
        if self.centres:  # the value nearest to 0, as the mean can sit on a missing-value code
            centre[: dense.shape[1]] = np.clip(0.0, dense.min(axis=0), dense.max(axis=0))
        self.kernel.add_dense(dense, centre[: dense.shape[1]])
        if not is_dense.all():
            self.kernel.add_sparse(sparse)
        new = 1 + np.append(new[is_dense], new[~is_dense])
        self.places[new] = len(self.packed) + np.arange(len(new))
        self.packed, self.centre = np.append(self.packed, new), np.append(self.centre, centre)
        self.values = np.vstack([self.values, np.zeros((len(new), self.k))])

    def _slopes(self, duals: Floats) -> Floats:
        lines = duals.reshape(-1, self.n_rows)
        if len(self.buffer) < (size := len(self.free) * len(lines)):
            self.buffer = np.empty(size + size // 4)  # fresh pages would double the time of a pass
        slopes = self.buffer[:size].reshape(-1, len(lines))
        self.X.transposed_times(lines, slopes)
        return slopes

    def _check(self, alphas: Floats, duals: Floats, chosen: Array) -> tuple[Floats, int]:
        """The new urgencies, and at how many alphas in a row no other column should enter."""
        duals /= np.maximum(alphas, TINY)[:, None, None]
        slopes = self._slopes(duals)
        urgency = urgencies(self.net, slopes[:, -self.k :], self.is_penalised)
        pulls = np.negative(slopes, slopes) if self.net.positive else np.abs(slopes, slopes)
        limits = np.where(self.is_penalised & ~chosen, self.net.l1, np.inf)
        columns, outputs = np.divmod(np.flatnonzero(pulls > limits[:, None]), pulls.shape[1])
        np.maximum.at(urgency, columns, pulls[columns, outputs] / limits[columns])
        return urgency, int(outputs.min(initial=pulls.shape[1])) // self.k

    def _record(self, path: Path, values: Floats, facts: Floats, n_right: int) -> None:
        first, count = path.n_done, max(n_right, 1)
        thetas, (losses, costs, gaps, _) = values[:count].copy(), facts[:count].T
        thetas[:, 0] -= np.einsum("j,ajk->ak", self.centre, thetas)
        span = slice(first, first + count)
        path.thetas[span, self.packed], path.costs[span] = thetas, costs
        path.n_iter[span] += 1
        if n_right:
            path.gaps[span], path.n_done = gaps, first + n_right
        else:
            path.costs[first] = losses[0] + path.alphas[first] * self.net.cost(path.thetas[first])
            path.n_done += int(path.n_iter[first] >= path.max_iter)
