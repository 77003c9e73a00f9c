"""From the columns of X to those of the design matrix, and from its coefficients back to coef_.

coef_ follows X, with the levels of each categorical column in its place. The design matrix has the
numbers first and then the categorical columns, the largest last, as the kernels and solvers want.
It leaves out what has the coefficient 0 anyway: reference levels, and empty sparse columns.
"""

import contextlib
import functools
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from fastgd._data.design import Design, Sparse
from fastgd._data.frame import Categorical, Frame, StoredFrame
from fastgd._data.rows import Rows
from fastgd._errors import ColumnError
from fastgd._input.arrays import as_table
from fastgd._input.contents import Contents
from fastgd._input.matching import level_of_codes, report_unseen
from fastgd._input.series import Numbers, SparseNumbers
from fastgd._input.table import Table
from fastgd._types import EPSILON, Array, Floats


class Encoding:
    """categories has the levels of each categorical column, by its position in X.

    free has the positions of those without a penalty, for which an unseen level is an error.
    """

    def __init__(
        self,
        n_features: int,
        labels: list[Any] | None,
        categories: dict[int, Array],
        *,
        has_reference: frozenset[int] = frozenset(),
        filled: Array | None = None,
        free: Collection[int] = (),
    ) -> None:
        self.n_features, self.labels, self.categories = n_features, labels, categories
        self.has_reference, self.filled, self.free = has_reference, filled, free
        sizes = {j: len(levels) - (j in has_reference) for j, levels in categories.items()}
        self.by_size = sorted(filter(sizes.__getitem__, sizes), key=sizes.__getitem__)
        self.level_counts = tuple(sizes[j] for j in self.by_size)
        self.changes_nothing = not categories and filled is None
        self.n_coefs = n_features + sum(len(levels) - 1 for levels in categories.values())

    @classmethod
    def of(
        cls,
        found: Contents,
        n_features: int,
        labels: list[Any] | None,
        *,
        is_free: Array,
        fit_intercept: bool,
    ) -> "Encoding":
        categories = {}
        for j, levels in sorted(found.levels.items()):
            levels.refuse_mistakes(labels[j] if labels else j)
            categories[j] = levels.categories()
        free = [j for j in categories if is_free[j]]
        has_reference = frozenset(free[not fit_intercept :])
        filled = None if found.is_filled is None else np.flatnonzero(found.is_filled)
        if filled is not None and not 0 < len(filled) < 0.9 * n_features:  # not worth new indices
            filled = None
        return cls(
            n_features, labels, categories, has_reference=has_reference, filled=filled, free=free
        )

    @functools.cached_property
    def _widths(self) -> Array:
        widths = np.ones(self.n_features, np.intp)
        widths[list(self.categories)] = [len(levels) for levels in self.categories.values()]
        return widths

    @functools.cached_property
    def positions(self) -> Array:
        """Where in coef_ each column of the design matrix has its coefficient."""
        if not self.categories:
            return np.arange(self.n_features) if self.filled is None else self.filled
        ends = self._widths.cumsum()
        levels = (
            np.arange(ends[j] - n, ends[j])
            for j, n in zip(self.by_size, self.level_counts, strict=True)
        )
        return np.concatenate([np.delete(ends - 1, list(self.categories)), *levels])

    def _features(self) -> Array:
        """The column of X that each column of the design matrix comes from."""
        return np.arange(self.n_features).repeat(self._widths)[self.positions]

    def to_design(self, theta: Floats) -> Floats:
        """From the intercept and coef_."""
        if self.changes_nothing:
            return theta
        return np.asfortranarray(theta[np.append(0, self.positions + 1)])

    def to_coef(self, coefficients: Floats) -> Floats:
        """The k x n_coefs array, from an n x k one; or a stack of them. It may be a view."""
        lines = coefficients.swapaxes(-1, -2)
        if self.changes_nothing:
            return lines
        coef = np.zeros((*lines.shape[:-1], self.n_coefs))
        used = np.flatnonzero(lines.any(axis=tuple(range(lines.ndim - 1))))
        coef[..., self.positions[used]] = lines[..., used]
        return coef

    def spread(self, of_features: Floats) -> Floats:
        """A value for each column of the design matrix, from one for each column of X."""
        return of_features if self.changes_nothing else of_features[self._features()]

    def precision(self, of_features: Floats) -> Floats:
        precision = self.spread(of_features)
        precision[len(precision) - sum(self.level_counts) :] = EPSILON
        return precision

    def coef_names(self) -> list[str]:
        labels = self.labels or [f"x{j}" for j in range(self.n_features)]
        names = [[f"{label}"] for label in labels]
        for j, levels in self.categories.items():
            names[j] = [f"{labels[j]}[{level}]" for level in levels]
        return [name for own in names for name in own]

    def label_of(self, position: int) -> Any:
        return self.labels[position] if self.labels else position

    def referenced_levels(self) -> list[range]:
        """Where in coef_ the levels lie of each column whose first level is the reference."""
        if not self.has_reference:
            return []
        ends = self._widths.cumsum()
        return [range(ends[j] - self._widths[j], ends[j]) for j in sorted(self.has_reference)]

    def name_of(self, position: int) -> str:
        """What a message calls that entry of coef_."""
        return repr(self.coef_names()[position]) if self.labels else str(position)

    @contextlib.contextmanager
    def naming_columns(self) -> Iterator[None]:
        """Have an error about a column of the design matrix name that of X."""
        try:
            yield
        except ColumnError as error:
            if error.column is None:
                raise
            j = int(self._features()[error.column])
            raise error.about(j, self.label_of(j)) from None

    def training_rows(self, rows: Rows) -> Rows:
        return rows._replace(X=self.design(rows.X, rows.weights))

    def design(self, X: Design | Table, weights: Floats | None) -> Design:
        X = as_table(X) if self.categories else X
        if not isinstance(X, Table):
            return X if self.filled is None else X.with_columns(self.filled)
        numbers = [X.numbers(j) for j in range(self.n_features) if j not in self.categories]
        categoricals = [self._matched(X, j, weights) for j in self.by_size]
        dense = [column.pieces for column in numbers if isinstance(column, Numbers)]
        if len(dense) < len(numbers):
            return _as_sparse(X.shape[0], numbers, categoricals)
        return Frame(StoredFrame(X.shape[0], dense, categoricals))

    def _matched(self, X: Table, position: int, weights: Floats | None) -> Categorical:
        column, categories = X.coded(position), self.categories[position]
        levels = level_of_codes(column, categories)
        report_unseen(
            column, levels, weights, self.label_of(position), is_free=position in self.free
        )
        skipped = position in self.has_reference
        return Categorical(
            column.codes, np.maximum(levels - skipped, -1), len(categories) - skipped
        )


def _as_sparse(
    n_rows: int, numbers: list[Numbers | SparseNumbers], categoricals: list[Categorical]
) -> Sparse:
    """A frame with sparse columns becomes one sparse matrix."""
    stored = [
        (np.arange(n_rows), np.concatenate(column.pieces))
        if isinstance(column, Numbers)
        else column[:2]
        for column in numbers
    ]
    rows, values = (np.concatenate(parts) for parts in zip(*stored, strict=True))
    starts = np.cumsum([0, *(len(own) for own, _ in stored)])
    parts = [sparse.csc_array((values.astype(np.float64), rows, starts), (n_rows, len(numbers)))]
    for codes, level_of, n_levels in categoricals:
        rows = np.flatnonzero(level_of[codes] >= 0)
        entries = np.ones(len(rows)), (rows, level_of[codes[rows]])
        parts.append(sparse.csc_array(entries, (n_rows, n_levels)))
    return Sparse(sparse.hstack(parts).tocsr())
