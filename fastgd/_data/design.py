"""The design matrix X: one interface for the solvers, and a class for each way of storing it.

Coefficients have one layout throughout. theta is (n + 1) x k, with the intercept in its first row
and a column for each output, and so are gradients. Gram matrices have the intercept first too.
"""

from abc import ABC, abstractmethod
from typing import Any, TypeAlias

import numpy as np

from fastgd._errors import BadValueError, overflow_error, refuse_non_finite, spell_non_finite
from fastgd._kernels import kernels
from fastgd._types import Array, Floats, Matrix

Index: TypeAlias = slice | Array


class Design(ABC):
    """A matrix that the kernels read, less a shift of its columns."""

    def __init__(self, values: Matrix, shift: Floats | None = None) -> None:
        self.values, self.shift = values, shift
        self.shape: tuple[int, int] = values.shape

    @property
    def n_stored(self) -> int:
        return int(self.values.size)

    @abstractmethod
    def pass_work(self, n_outputs: int) -> float:
        """The time of a fused pass, in multiply-adds of the dense products."""

    @abstractmethod
    def shifted(self, shift: Floats) -> "Design":
        """X - shift."""

    @abstractmethod
    def block(self, rows: Index = slice(None), columns: Index = slice(None)) -> Array:
        """Those entries as a dense array, without the shift."""

    @abstractmethod
    def typical_row(self) -> Floats:
        """A quick guess at the columns' medians."""

    @abstractmethod
    def refuse_non_finite(self) -> None:
        """Raise for the first NaN or infinity."""

    def by_column(self) -> "Design":
        """The same matrix, stored so that blocks of whole columns are quick to take."""
        return self

    def fused_pass(self, y: Array, loss: int, **options: Any) -> kernels.FusedPass:
        return kernels.FusedPass(self.values, y, loss, shift=self.shift, **options)

    def predict(self, theta: Floats, link: int, picks: Array | None = None) -> Floats:
        """The (m, k) predictions, or an error that says why there are none."""
        result, finite = kernels.predict(self.values, theta, link, shift=self.shift, picks=picks)
        if not finite:
            self.refuse_non_finite()
            error = overflow_error("X and theta", theta=theta)
            if not np.isfinite(result).all():  # an infinite score still has a probability
                raise error
        return result

    def gram(self, origin: Floats, **options: Any) -> Floats:
        """kernels.gram about this origin."""
        if self.shift is not None:
            origin = origin + self.shift
        return kernels.gram(self.values, origin, **options)


class Dense(Design):
    def pass_work(self, n_outputs: int) -> float:
        return (self.n_stored + 16 * self.shape[0]) * max(2 * n_outputs, 10)

    def shifted(self, shift: Floats) -> Design:
        return Dense(self.values, shift) if shift.any() else self

    def block(self, rows: Index = slice(None), columns: Index = slice(None)) -> Array:
        block: Array = self.values[rows, columns]
        return block

    def typical_row(self) -> Floats:
        count = 9 if self.shape[1] < 10_000 else 3  # sorting more would rival a pass over wide X
        few = np.sort(self.values[:: -(-self.shape[0] // count)], axis=0)
        median: Floats = few[len(few) // 2].astype(np.float64)
        return median

    def refuse_non_finite(self) -> None:
        refuse_non_finite("X", self.values)


class Sparse(Design):
    """A SciPy matrix of float64 values with checked indices. The kernels read it as CSR."""

    def pass_work(self, n_outputs: int) -> float:
        return (self.n_stored + 16 * self.shape[0]) * (3 * n_outputs + 40)

    def shifted(self, shift: Floats) -> Design:
        """Only columns that are full already get a shift, so the result stays sparse."""
        if not shift.any():
            return self
        csr = type(self.values)
        return Sparse(self.values - csr(np.ones((self.shape[0], 1))) @ csr(shift[None]))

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
        return Sparse(self.values.tocsc())
