"""The path of least squares: the choice of method."""

import contextlib
from collections.abc import Iterator

import numpy as np

from fastgd._cached import cached_property
from fastgd._data.design import Dense
from fastgd._data.rows import Data, Rows
from fastgd._kernels import kernels
from fastgd._solvers import least_squares
from fastgd._solvers.elastic_net import Mix, Net
from fastgd._solvers.least_squares.columns import Columns
from fastgd._solvers.paths.bundle import Bundle
from fastgd._solvers.paths.compression import compress
from fastgd._solvers.paths.path import Path, PathSolver, doubt_shared_codes
from fastgd._solvers.paths.spectral import Spectral, TallSpectral, WideSpectral
from fastgd._solvers.paths.working_set import (
    MOST_DENSE,
    OverfullError,
    WorkingSet,
    refuse_width_on_dask,
    room_beside,
)
from fastgd._statistics.loss import Loss
from fastgd._statistics.moments import Moments, column_moments, joint_moments, target_moments
from fastgd._types import TINY, Floats

_SQUARED = Loss(kernels.SQUARED_LOSS, 1)
_FIT_PASSES, _PENALTY_PASSES = 25, 3  # that a working set takes: at least, and for each penalty
_MOST_SPECTRAL = 2000  # rows or columns; with more, an eigendecomposition rivals many fits


def prefers_moments(data: Data, mix: Mix, n_alphas: int) -> bool:
    rows, (m, n) = data.in_memory, data.shape
    if mix.is_smooth:
        return n <= _MOST_SPECTRAL and (rows is None or n <= m)
    if rows is None:
        refuse_width_on_dask(n)
        return True
    work, passes = rows.X.work(), _FIT_PASSES + _PENALTY_PASSES * n_alphas
    return bool(2 * n <= m and n <= MOST_DENSE and work.gram + n**3 <= passes * work.of_pass(1))


class Squares:
    """One set of rows, with the sums that its targets and penalties share."""

    def __init__(
        self, data: Data, precision: Floats, fit_intercept: bool, moments: Moments | None
    ) -> None:
        """Without the joint moments, it begins with those of each column on its own."""
        self.data, self.moments = data, moments
        if moments:
            X, y = moments.split(data.shape[1])
        else:
            X, y = data.total(column_moments), data.total(target_moments)
        self.columns = Columns(X, y, fit_intercept, precision)

    @classmethod
    def for_path(
        cls, data: Data, precision: Floats, fit_intercept: bool, mix: Mix, n_alphas: int
    ) -> "Squares":
        """With the joint moments, if such a path repays them."""
        moments = data.total(joint_moments) if prefers_moments(data, mix, n_alphas) else None
        return cls(data, precision, fit_intercept, moments)

    @cached_property
    def products(self) -> Floats:
        products = (self.moments or self.data.total(joint_moments)).products
        assert products is not None
        return products

    def spectral(self, l2: Floats, least_alpha: float) -> Spectral:
        columns = self.columns.penalised(l2)
        if self.data.in_memory is not None and self.data.shape[1] > self.data.shape[0]:
            return WideSpectral(self.data.in_memory, columns, least_alpha)
        return TallSpectral(self.data, columns, self.products, least_alpha)

    def bundle(self, mix: Mix) -> Bundle:
        moments, targets = self.columns.moments, np.arange(len(self.columns.y_centre))
        net = mix.net(moments)
        if mix.is_smooth:
            return Bundle([_RidgePath(self, mix, net)], [targets], len(targets), net, moments)
        solvers: list[PathSolver] = [_SparsePath(self, mix, net, t) for t in targets.tolist()]
        return Bundle(solvers, list(targets[:, None]), len(targets), net, moments)

    def solve(self, mix: Mix, path: Path, index: int, targets: slice = slice(None)) -> None:
        """One fit with a ridge penalty or none."""
        solution = least_squares.solve(
            self.data,
            path.alphas[[index]] * mix.factors.any(),
            self.columns.precision,
            fit_intercept=self.columns.fit_intercept,
            max_iter=None,
            mix=mix,
        )
        path.thetas[index] = np.vstack([solution.intercept, solution.coef])[:, targets]
        path.gaps[index], path.n_iter[index] = 0.0 if solution.converged else np.inf, 1


class _RidgePath(PathSolver):
    def __init__(self, squares: Squares, mix: Mix, net: Net) -> None:
        self.squares, self.mix, self.net = squares, mix, net

    def follow(self, path: Path) -> Iterator[None]:
        squares, (m, n) = self.squares, self.squares.data.shape
        count = path.n_penalised * bool(self.net.l2.any())
        size = n if squares.data.in_memory is None else min(m, n)
        if count > 1 and size <= _MOST_SPECTRAL and squares.columns.live.any():
            spectral = squares.spectral(self.net.l2[1:], path.alphas[count - 1])
            path.thetas[:count] = spectral.thetas(path.alphas[:count])
            path.gaps[:count], path.n_iter[:count], path.n_done = 0.0, 1, count
            yield
        while len(path.pending):
            squares.solve(self.mix, path, path.n_done)
            path.n_done += 1
            yield


class _SparsePath(PathSolver):
    def __init__(self, squares: Squares, mix: Mix, net: Net, target: int) -> None:
        self.squares, self.mix, self.net, self.target = squares, mix, net, target

    @cached_property
    def _on_rows(self) -> WorkingSet:
        columns, rows = self.squares.columns, self.squares.data.in_memory
        rows = rows._replace(y=rows.y[:, self.target] - columns.y_centre[self.target])
        free = np.append(columns.fit_intercept, columns.live)
        return WorkingSet(rows, _SQUARED, self.net, free, room_beside(rows.X, len(free)))

    def _compressed(self, least_alpha: float) -> WorkingSet:
        columns, l1, l2 = self.squares.columns, self.net.l1[1:], self.net.l2[1:]
        # An L1 penalty keeps a coefficient under the cost over l1, as this ridge penalty would.
        ridge = least_alpha * l2 + (least_alpha * l1) ** 2 / (columns.y_norms.max() ** 2 + TINY)
        found = compress(self.squares.data, columns, self.squares.products, ridge)
        X = np.zeros((len(found.root) + 1, len(l1)), order="F")
        X[:-1, columns.live] = found.root
        y = np.append(found.targets[:, self.target], found.rest[self.target] ** 0.5)
        return WorkingSet(Rows(Dense(X), y), _SQUARED, self.net, np.append(False, columns.live))

    def largest_alpha(self) -> float:
        if not self.squares.moments:
            return self._on_rows.largest_alpha()
        # Only the free columns are fitted for it.
        return self._compressed(1e100).largest_alpha()

    def follow(self, path: Path) -> Iterator[None]:
        path.n_wanted = len(path.alphas) if self.mix.positive else path.n_penalised
        if not self.squares.moments and path.n_wanted:
            with contextlib.suppress(OverfullError):
                yield from self._on_rows.follow(path)
        columns, n_on_rows = self.squares.columns, path.n_done
        path.thetas[:n_on_rows, 0] += columns.y_centre[self.target]
        if len(path.pending):
            yield from self._compressed(path.pending[-1]).follow(path)
            thetas = path.thetas[n_on_rows:, :, 0].T
            thetas[0] = columns.intercepts(thetas[1:], self.target)
        doubt_shared_codes(path, self.squares.data, columns.moments)
        for index in range(path.n_done, len(path.alphas)):
            self.squares.solve(self.mix, path, index, slice(self.target, self.target + 1))
        path.n_done = len(path.alphas)
