"""Rows in memory, and the interface through which solvers reach rows wherever they lie."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from fastgd._errors import overflow_error
from fastgd._kernels import kernels
from fastgd._types import Array, Floats, Matrix

Sum = TypeVar("Sum")


class Rows(NamedTuple):
    """Checked rows: all the data, or one chunk of it. X is dense or CSR."""

    X: Matrix
    y: Array
    weights: Floats | None = None

    @property
    def is_dense(self) -> bool:
        return isinstance(self.X, np.ndarray)

    def shifted(self, shift: Floats) -> Matrix:
        """Sparse X - shift. Only columns that are full already get a shift, so it stays sparse."""
        csr = type(self.X)
        return self.X - csr(np.ones((len(self.y), 1))) @ csr(shift[None]) if shift.any() else self.X

    def fused_pass(
        self, loss: int, shift: Floats | None = None, **options: Any
    ) -> kernels.FusedPass:
        """A pass over X - shift."""
        X = self.X
        if shift is not None and not self.is_dense:
            X, shift = self.shifted(shift), None
        return kernels.FusedPass(X, self.y, loss, row_weights=self.weights, shift=shift, **options)

    def squared_pass(
        self, y: Array, shift: Floats | None = None, **options: Any
    ) -> kernels.FusedPass:
        """A pass with the squared loss against y, which is broadcast to the rows."""
        y = np.broadcast_to(y, (self.X.shape[0], y.shape[1]))
        squared = kernels.SQUARED_LOSS
        return self._replace(y=y).fused_pass(squared, shift, n_outputs=y.shape[1], **options)

    def overflow_error(self) -> ValueError:
        return overflow_error(X=self.X, y=self.y if self.y.dtype.kind == "f" else None)


class Data(Protocol):
    """Parts of the rows. A solver sends functions to the parts and gets their results added up."""

    @property
    def in_memory(self) -> Any:
        """The only part, or None if the parts lie elsewhere and each total is a round trip."""

    @property
    def shape(self) -> tuple[int, int]:
        """That of the whole X."""

    def map(self, function: Callable[..., Any], *arguments: Any) -> "Data":
        """The data whose parts are function(part, *arguments)."""

    def total(self, function: Callable[..., Sum], *arguments: Any) -> Sum:
        """The sum of function(part, *arguments) over the parts, in a fixed order."""


class InMemory(NamedTuple):
    in_memory: Any
    shape: tuple[int, int]

    def map(self, function: Callable[..., Any], *arguments: Any) -> "InMemory":
        return InMemory(function(self.in_memory, *arguments), self.shape)

    def total(self, function: Callable[..., Sum], *arguments: Any) -> Sum:
        return function(self.in_memory, *arguments)


def predict(X: Matrix, theta: Floats, link: int) -> Floats:
    """The (m, k) predictions of kernels.predict, or an error that says why there are none."""
    result, finite = kernels.predict(X, theta, link)
    if not finite:
        error = overflow_error(X=X, theta=theta)
        if not np.isfinite(result).all():  # an infinite score still has a probability
            raise error
    return result
