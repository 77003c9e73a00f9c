"""Ridge and plain least squares: the choice of method."""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastgd._cached import cached_property
from fastgd._data.design import Sparse
from fastgd._data.one_hot import decoded
from fastgd._data.rows import Added, Data, InMemory, Rows
from fastgd._solvers import schur
from fastgd._solvers.elastic_net import Mix
from fastgd._solvers.least_squares.categorical import solve_with_levels
from fastgd._solvers.least_squares.columns import Columns
from fastgd._solvers.least_squares.iterative import solve_iteratively
from fastgd._solvers.least_squares.solution import Solution, refuse_other_count
from fastgd._solvers.least_squares.tall import solve_tall
from fastgd._solvers.least_squares.wide import solve_wide
from fastgd._statistics.moments import Moments, column_moments, joint_moments, target_moments
from fastgd._types import Floats

_LARGEST_FALLBACK = 4000  # rows or columns; a direct solve of more would take many minutes
_FEW_COLUMNS = 64  # up to here the moments are quicker than the dual, however few the rows
_MOST_LEVELS = 2000  # of small columns; factoring more takes longer than iterating
# Some hundreds of sparse passes, in multiply-adds of the direct methods: fixed, and for each value.
_ITERATING_WORK, _VALUE_WORK = 1e9, 2e4
_SMALL = 1e6  # rows times columns squared, up to which a QR takes no longer than iterating


def solve(
    data: Data,
    alphas: Floats,
    precision: Floats,
    *,
    fit_intercept: bool,
    max_iter: int | None,
    mix: Mix,
) -> Solution:
    """Minimise the weighted squared error plus alpha times the ridge penalty, for each target.

    alphas has one value for all targets, or one for each.
    """
    with np.errstate(all="ignore"):  # the results are checked
        return _Methods(data, alphas, precision, fit_intercept, max_iter, mix).first()


class _Surveyed(NamedTuple):
    X: Moments
    y: Moments
    work: Added

    def merge(self, other: "_Surveyed") -> "_Surveyed":
        return _Surveyed(self.X.merge(other.X), self.y.merge(other.y), self.work.merge(other.work))


def _survey(rows: Rows) -> _Surveyed:
    return _Surveyed(column_moments(rows), target_moments(rows), Added(rows.X.work().of_pass(1)))


@dataclasses.dataclass
class _Methods:
    data: Data
    alphas: Floats
    precision: Floats
    fit_intercept: bool
    max_iter: int | None
    mix: Mix

    def first(self) -> Solution:
        return next(filter(None, self._each()))

    def _each(self) -> Iterator[Solution | None]:
        """The methods' results, the quickest first. None is that of one that declined."""
        rows, (m, n), levels = self.data.in_memory, self.data.shape, self.data.level_counts
        is_sparse = rows is not None and isinstance(rows.X, Sparse)
        is_large = m * n * n > _SMALL
        if is_sparse and m * n * min(m, n) > _ITERATING_WORK + _VALUE_WORK * rows.X.n_stored:
            yield self._of_one_hot(rows)
            yield self._iteratively()
        elif is_large and (schur.widths(n + 1, levels) or sum(levels) > _MOST_LEVELS):
            yield from self._with_levels()
            yield self._iteratively()
        if rows is not None and n > max(m, _FEW_COLUMNS):
            yield solve_wide(self.data, self._surveyed[0], self.alphas)
        yield from self._by_moments(expects_dependence=is_large and (is_sparse or bool(levels)))

    @cached_property
    def _surveyed(self) -> tuple[Columns, float]:
        """The columns, and the work of a pass."""
        found = self.data.total(_survey)
        return self._columns(found.X, found.y), found.work.value

    def _iteratively(self) -> Solution | None:
        may_decline = not self.max_iter and min(self.data.shape) <= _LARGEST_FALLBACK
        return solve_iteratively(
            self.data, self._surveyed[0], self.alphas, self.max_iter, may_decline=may_decline
        )

    def _by_moments(self, *, expects_dependence: bool) -> Iterator[Solution | None]:
        data, alphas, n = self.data, self.alphas, self.data.shape[1]
        moments = data.total(joint_moments)
        assert moments.products is not None
        columns = self._columns(*moments.split(n))
        if expects_dependence:  # as among levels, which the QR would make dense
            yield solve_tall(data, columns, moments.products, alphas, may_decline=True)
            yield self._if_converged(solve_with_levels(data, columns, alphas, None, n + 1))
        yield solve_tall(data, columns, moments.products, alphas, may_decline=False)

    def _columns(self, X: Moments, y: Moments) -> Columns:
        refuse_other_count(self.alphas, len(y.origin))
        if not self.alphas.all():
            X.refuse_underflow()
        factors = self.mix._replace(l1_ratio=0.0).net(X).l2[1:]
        return Columns(X, y, self.fit_intercept, self.precision).penalised(factors)

    def _if_converged(self, solution: Solution | None) -> Solution | None:
        return solution if solution and (solution.converged or self.max_iter) else None

    def _with_levels(self) -> Iterator[Solution | None]:
        columns, pass_work = self._surveyed
        size, levels = self.data.shape[1] + 1, self.data.level_counts
        cheap = schur.cheap_width(size, levels, pass_work)
        for width in sorted({cheap, schur.exact_width(size, levels)}) if cheap else ():
            if schur.work(size, width) < np.inf:
                yield self._if_converged(
                    solve_with_levels(self.data, columns, self.alphas, self.max_iter, width)
                )

    def _of_one_hot(self, rows: Rows) -> Solution | None:
        if not (found := decoded(rows.X)):
            return None
        X, order = found
        data = InMemory(rows._replace(X=X), X.shape, X.level_counts)
        mix = self.mix.on(order)
        solution = dataclasses.replace(
            self, data=data, precision=self.precision[order], mix=mix
        ).first()
        return solution._replace(coef=solution.coef[np.argsort(order)])
