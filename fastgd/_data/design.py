"""The design matrix X: one interface for the solvers, and a class for each way of storing it.

Coefficients have one layout throughout. theta is (n + 1) x k, with the intercept in its first row
and a column for each output, and so are gradients. Gram matrices have the intercept first too.
"""

import functools
from abc import ABC, abstractmethod
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastgd._errors import BadValueError, overflow_error, refuse_non_finite, spell_non_finite
from fastgd._kernels import kernels
from fastgd._types import Array, Floats, Matrix

Index: TypeAlias = slice | Array
SCATTER_WORK = 30.0  # of a value that is read or added at an index
_DENSE_SHARE = 1 / 3  # of stored values, from which a column is quicker without its indices


class Work(NamedTuple):
    """Measured times, in multiply-adds of the dense products. A row's loss is worth 16 values."""

    reading: float  # of a fused pass, whatever its outputs
    output: float  # of each output in it
    gram: float

    @classmethod
    def of_dense(cls, m: int, n: int) -> "Work":
        return cls(8.0 * m * (n + 16), 2.0 * m * (n + 16), m * (n + 1) * (n / 2 + 60))

    def of_pass(self, n_outputs: int) -> float:
        return self.reading + n_outputs * self.output


class Design(ABC):
    """X, as the values that the kernels read.

    shifted and then take give views of it, values[picks] - shift. Those serve for fused_pass,
    predict, step_gaps, gram and take; the other methods describe the values.
    """

    def __init__(
        self, values: Matrix, shift: Floats | None = None, picks: Array | None = None
    ) -> None:
        self.values, self.shift, self.picks = values, shift, picks
        self.shape = values.shape[0] if picks is None else len(picks), int(values.shape[1])

    @property
    def n_stored(self) -> int:
        return int(self.values.size)

    @property
    def level_counts(self) -> tuple[int, ...]:
        """The last columns are the indicators of categorical columns with so many levels."""
        return ()

    @abstractmethod
    def work(self) -> Work: ...

    @abstractmethod
    def shifted(self, shift: Floats) -> "Design":
        """X - shift."""

    @abstractmethod
    def block(self, rows: Index = slice(None), columns: Index = slice(None)) -> Array:
        """Those entries of the values, as a dense array."""

    @abstractmethod
    def typical_row(self) -> Floats:
        """A quick guess at the columns' medians."""

    @abstractmethod
    def refuse_non_finite(self) -> None:
        """Raise for the first NaN or infinity."""

    def by_column(self) -> "Design":
        """The same matrix, stored so that blocks of whole columns are quick to take."""
        return self

    def columns_apart(self, columns: Array) -> tuple[Array, Floats, Matrix]:
        """Which of these rising columns are best held dense; those; and the others as CSC."""
        return (
            np.ones(len(columns), bool),
            self.block(columns=columns).astype(float, copy=False),
            None,
        )

    def transposed_times(self, lines: Floats, out: Floats) -> None:
        """out = [1, X].T @ lines.T, for an X that by_column gave."""
        vectors = np.zeros((len(lines), self.shape[0] + 1))
        vectors[:, 1:] = lines
        kernels.predict(self.values.T, vectors.T, kernels.IDENTITY, out=out[1:])
        out[0] = lines.sum(axis=1)

    def filled_columns(self) -> Array | None:
        """Which columns have stored values, if the others can be left out."""
        return None

    def with_columns(self, columns: Array) -> "Design":
        """Without the other columns, which are empty."""
        raise NotImplementedError

    def take(self, rows: Index) -> "Design":
        """Those rows, without a copy of their values."""
        picks = np.arange(*rows.indices(self.shape[0])) if isinstance(rows, slice) else rows
        return type(self)(
            self.values, self.shift, picks if self.picks is None else self.picks[rows]
        )

    def fused_pass(self, y: Array, loss: int, **options: Any) -> kernels.FusedPass:
        return kernels.FusedPass(
            self.values, y, loss, shift=self.shift, picks=self.picks, **options
        )

    def predict(self, theta: Floats, link: int) -> Floats:
        """The (m, k) predictions, or an error that says why there are none."""
        result, finite = kernels.predict(
            self.values, theta, link, shift=self.shift, picks=self.picks
        )
        if not finite:
            self.refuse_non_finite()
            error = overflow_error("X and theta", theta=theta)
            if not np.isfinite(result).all():  # an infinite score still has a probability
                raise error
        return result

    def step_gaps(self, *arguments: Any, **options: Any) -> Floats:
        return kernels.step_gaps(
            self.values, *arguments, shift=self.shift, picks=self.picks, **options
        )

    def gram(self, origin: Floats, **options: Any) -> tuple[Floats, Floats]:
        """kernels.gram about this origin."""
        if self.shift is not None:
            origin = origin + self.shift
        return kernels.gram(self.values, origin, picks=self.picks, **options)


class Dense(Design):
    def work(self) -> Work:
        return Work.of_dense(*self.shape)

    def shifted(self, shift: Floats) -> Design:
        return type(self)(self.values, shift) if shift.any() else self

    def take(self, rows: Index) -> Design:
        if isinstance(rows, slice) and self.picks is None:  # a view is read faster than picks
            return type(self)(self.values[rows], self.shift)
        return super().take(rows)

    def block(self, rows: Index = slice(None), columns: Index = slice(None)) -> Array:
        block: Array = self.values[rows, columns]
        return block

    def typical_row(self) -> Floats:
        count = 9 if self.shape[1] < 10_000 else 3  # sorting more would rival a pass over wide X
        few = np.sort(self.values[:: -(-len(self.values) // count), :], axis=0)
        median: Floats = few[len(few) // 2].astype(np.float64)
        return median

    def refuse_non_finite(self) -> None:
        refuse_non_finite("X", self.values)


class Sparse(Design):
    """A SciPy matrix of float64 values with checked indices. The kernels read it as CSR."""

    def work(self) -> Work:
        values = self.n_stored + 16.0 * self.shape[0]
        gram = min(self._scattered_gram_work(), Work.of_dense(*self.shape).gram)
        return Work(40 * values, 3 * values, gram)

    def _scattered_gram_work(self) -> float:
        in_row = self.n_stored / self.values.shape[0] + 3
        return float(SCATTER_WORK * self.shape[0] * in_row**2 / 2)

    def gram(self, origin: Floats, **options: Any) -> tuple[Floats, Floats]:
        """From the stored values, centred by algebra; unless dense tiles are quicker."""
        if self._scattered_gram_work() >= Work.of_dense(*self.shape).gram:
            return super().gram(origin, **options)
        n = self.shape[1]
        gram, raw = super().gram(origin[n:], **options)
        if not origin[:n].any():
            return gram, raw
        centre = np.concatenate([[0.0], origin[:n], np.zeros(len(origin) - n)])
        sums = gram[:, 0] - gram[0, 0] / 2 * centre
        squares = raw - 2 * centre * sums
        if (far := centre * (squares < raw / 1000)).any():  # over three digits would cancel
            return self.shifted(far[1 : n + 1]).gram(origin - far[1:], **options)
        gram -= np.outer(centre, sums[: n + 1])
        gram -= np.outer(sums, centre[: n + 1])
        return gram, squares

    def shifted(self, shift: Floats) -> Design:
        """Only columns that are full already get a shift, so the result stays sparse."""
        if not shift.any():
            return self
        csr = type(self.values)
        ones = csr(np.ones((self.values.shape[0], 1)))
        return Sparse(self.values - ones @ csr(shift[None]), picks=self.picks)

    def block(self, rows: Index = slice(None), columns: Index = slice(None)) -> Array:
        block: Array = self.values[rows, columns].toarray()
        return block

    def typical_row(self) -> Floats:
        return np.zeros(self.shape[1])

    def refuse_non_finite(self) -> None:
        X = self.values
        for at in np.flatnonzero(~np.isfinite(X.data))[:1]:
            row = int(np.searchsorted(X.indptr, at, side="right")) - 1
            raise BadValueError("X", spell_non_finite(X.data[at]), (row, int(X.indices[at])))

    def by_column(self) -> Design:
        return self._by_column

    @functools.cached_property  # the folds of a search share it
    def _by_column(self) -> Design:
        return Sparse(self.values.tocsc())

    def columns_apart(self, columns: Array) -> tuple[Array, Floats, Matrix]:
        X, starts = self.values, self.values.indptr
        is_dense = starts[columns + 1] - starts[columns] > _DENSE_SHARE * X.shape[0]
        dense = X[:, columns[is_dense]].toarray() if is_dense.any() else np.zeros((X.shape[0], 0))
        return is_dense, dense, X[:, columns[~is_dense]]

    def filled_columns(self) -> Array:
        is_filled, indices = np.zeros(self.shape[1], bool), self.values.indices
        for first in range(0, len(indices), step := max(8 * len(is_filled), 2**14)):
            is_filled[indices[first : first + step]] = True
            if is_filled.all():  # commonly after a few rows
                break
        return is_filled

    def with_columns(self, columns: Array) -> Design:
        X = self.values
        numbers = np.zeros(self.shape[1], X.indices.dtype)
        numbers[columns] = np.arange(len(columns))
        return Sparse(type(X)((X.data, numbers[X.indices], X.indptr), (X.shape[0], len(columns))))
