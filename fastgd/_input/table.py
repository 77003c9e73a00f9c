"""A frame's columns as they were given, before a model has said which levels it knows."""

from typing import Any, NamedTuple

import numpy as np

from fastgd._input import series
from fastgd._input.series import Coded, Column, Numbers, SparseNumbers
from fastgd._types import Array, UserData


class Table(NamedTuple):
    columns: list[Column]
    labels: list[Any]
    shape: tuple[int, int]

    @classmethod
    def of(cls, columns: list[UserData], labels: list[Any], n_rows: int) -> "Table":
        return cls(list(map(series.read, columns, labels)), labels, (n_rows, len(columns)))

    def numbers(self, position: int) -> Numbers | SparseNumbers:
        """That column as numbers, which categories may be."""
        column = self.columns[position]
        if not isinstance(column, Coded):
            return column
        series.refuse_other_objects(column.values, self.labels[position])
        for value in column.values:
            if not series.is_number(value):
                raise ValueError(
                    f"Column {self.labels[position]!r} of X must hold numbers, as it did at fit, "
                    f"but has {value!r}."
                )
        return Numbers([np.array([*column.values, None], np.float64)[column.codes]])

    def coded(self, position: int) -> Coded:
        """That column as codes, even if it is given as plain numbers."""
        column = self.columns[position]
        if isinstance(column, Coded):
            return column
        distinct, codes = np.unique(_as_array(column), return_inverse=True)
        values = [None if value != value else value for value in distinct.tolist()]
        return Coded.of(codes, values, is_declared=False)


def _as_array(column: Numbers | SparseNumbers) -> Array:
    if isinstance(column, Numbers):
        return np.concatenate(column.pieces)
    array = np.zeros(column.length, column.values.dtype)
    array[column.rows] = column.values
    return array
