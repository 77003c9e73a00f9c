"""Rows in memory, and the interface through which solvers reach rows wherever they lie."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from fastgd._data.design import Design, Index
from fastgd._errors import overflow_error
from fastgd._kernels import kernels
from fastgd._types import Array, Floats, UserData


class Statistic(Protocol):
    """What a function makes of some rows, such that two merge into that of all their rows."""

    def merge(self, other: Self) -> Self: ...


Sum = TypeVar("Sum", bound=Statistic)


class Rows(NamedTuple):
    """Checked rows: all the data, or one chunk of it."""

    X: Design
    y: Array
    weights: Floats | None = None
    offset: Floats | None = None  # added to the scores under a Loss
    groups: Array | None = None  # the labels of the rows' clusters

    def shifted(self, shift: Floats) -> "Rows":
        return self._replace(X=self.X.shifted(shift))

    def take(self, rows: Index) -> "Rows":
        others: list[Any] = [None if own is None else own[rows] for own in self[2:]]
        return Rows(self.X.take(rows), self.y[rows], *others)

    def fused_pass(self, loss: int, **options: Any) -> kernels.FusedPass:
        return self.X.fused_pass(self.y, loss, row_weights=self.weights, **options)

    def squared_pass(self, y: Array, **options: Any) -> kernels.FusedPass:
        """A pass with the squared loss against y, which is broadcast to the rows."""
        y = np.broadcast_to(y, (self.X.shape[0], y.shape[1]))
        return self._replace(y=y).fused_pass(kernels.SQUARED_LOSS, n_outputs=y.shape[1], **options)

    def scores(self, theta: Floats) -> Floats:
        scores = self.X.predict(theta, kernels.IDENTITY)
        if self.offset is not None:
            scores += self.offset[:, None]
        return scores

    def overflow_error(self) -> ValueError:
        self.X.refuse_non_finite()
        return overflow_error("X and y" if self.y.dtype.kind == "f" else "X", y=self.y)


class Added(NamedTuple):
    """A statistic that merges by addition."""

    value: Any

    def merge(self, other: "Added") -> "Added":
        return Added(self.value + other.value)


class Data(Protocol):
    """Parts of the rows. A solver sends functions to the parts and gets their results merged."""

    @property
    def in_memory(self) -> Any:
        """The only part, or None if the parts lie elsewhere and each total is a round trip."""

    @property
    def shape(self) -> tuple[int, int]:
        """That of the whole X."""

    @property
    def level_counts(self) -> tuple[int, ...]:
        """Those of its Design."""

    def _replace(self, *, shape: tuple[int, int], level_counts: tuple[int, ...]) -> "Data": ...

    def map(self, function: Callable[..., Any], *arguments: Any) -> "Data":
        """The data whose parts are function(part, *arguments)."""

    def beside(self, function: Callable[[Any, Array], Any], values: Array) -> "Data":
        """As map, with each part's own share of values, which has an entry for each row."""

    def total(self, function: Callable[..., Sum], *arguments: Any) -> Sum:
        """function(part, *arguments), merged over the parts in a fixed order."""


class InMemory(NamedTuple):
    in_memory: Any
    shape: tuple[int, int]
    level_counts: tuple[int, ...] = ()

    def map(self, function: Callable[..., Any], *arguments: Any) -> "InMemory":
        return InMemory(function(self.in_memory, *arguments), self.shape, self.level_counts)

    def beside(self, function: Callable[[Any, Array], Any], values: Array) -> "InMemory":
        return self.map(function, values)

    def total(self, function: Callable[..., Sum], *arguments: Any) -> Sum:
        return function(self.in_memory, *arguments)


def is_dask(values: UserData) -> bool:
    return hasattr(type(values), "__dask_graph__")
