"""The errors and the warning that fastgd raises."""

import sys
import warnings
from typing import Self

import numpy as np

from fastgd._types import Array, Matrix


class DivergenceError(ValueError):
    """Fixed-step descent moved away from the optimum: its step is too large for the data."""


class ColumnError(ValueError):
    """A fault in some values. Its arguments are the input's name, the fault, and its position.

    They stay apart so that Dask can correct the row, and an estimator the column, whose label it
    adds to the position.
    """

    @property
    def column(self) -> int | None:
        name, _, (_, *column) = self.args
        return column[0] if column and name == "X" else None

    def about(self, column: int, label: object) -> Self:
        name, fault, (row, *_) = self.args
        return type(self)(name, fault, (row, column) if label == column else (row, column, label))

    def _named(self) -> str:
        return "".join(f", named {label!r}" for label in self.args[2][2:])


class BadValueError(ColumnError):
    """An entry is missing or infinite."""

    def moved_down(self, n_rows: int) -> Self:
        name, value, (row, *column) = self.args
        return type(self)(name, value, (row + n_rows, *column))

    def __str__(self) -> str:
        name, value, (row, *column) = self.args
        place = f"row {row}" + (f", column {column[0]}" if column else "")
        return (
            f"{name} contains {value} at {place} (counting from 0){self._named()}. "
            "Drop or fill in missing and infinite values first."
        )


class OutOfRangeError(BadValueError):
    """Its fault is the value, and what to make of it."""

    def __str__(self) -> str:
        name, (value, advice), (row,) = self.args
        return f"{name} is {value:g} at row {row} (counting from 0). {advice}"


class UnderflowError(ColumnError):
    def __str__(self) -> str:
        return f"The squares of column {self.column} of X underflow{self._named()}. Scale it up."


def refuse_non_finite(name: str, values: Matrix) -> None:
    """Raise for the first NaN or infinity. This search runs only once a kernel has met one."""
    if values.dtype.kind == "f" and values.size:
        slab_rows = max(2**20 * len(values) // values.size, 1)
        for first in range(0, len(values), slab_rows):
            slab = np.asarray(values[first : first + slab_rows])
            if not np.isfinite(slab).all():
                row, *column = first_position(~np.isfinite(slab))
                raise BadValueError(
                    name, spell_non_finite(slab[(row, *column)]), (first + row, *column)
                )


def first_position(flags: Array) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(np.argmax(flags), flags.shape))) or (0,)


def spell_non_finite(value: float) -> str:
    return "NaN or a missing value" if np.isnan(value) else "infinity"


def overflow_error(names: str, **inputs: Matrix) -> ValueError:
    """Raise for the input that made a result non-finite; if all are finite, return an error."""
    for name, values in inputs.items():
        refuse_non_finite(name, values)
    return ValueError(
        f"The values in {names} are so large that float64 overflows. Scale them down."
    )


def no_rows_error(n_columns: int) -> ValueError:
    return ValueError(f"X has no rows (shape {(0, n_columns)}); at least one sample is needed.")


def no_weight_error() -> ValueError:
    return ValueError("sample_weight is zero for every row; at least one weight must be positive.")


def warn_caller(message: str, category: type[Warning]) -> None:
    """Attribute the warning to the user's line, past the wrapper that callbacks put on fit."""
    frame, level = sys._getframe(), 1
    inner = ("fastgd.", "sklearn.callback.")
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(inner):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def warn_unconverged(message: str) -> None:
    from sklearn.exceptions import ConvergenceWarning

    warn_caller(message, ConvergenceWarning)


def warn_of_column_y() -> None:
    """scikit-learn's classifiers warn of a y that is a column, and its checks insist on that."""
    from sklearn.exceptions import DataConversionWarning

    message = "A column-vector y was passed when a 1d array was expected. Pass y.ravel()."
    warn_caller(message, DataConversionWarning)


def warn_of_index_order(name: str) -> None:
    warn_caller(
        f"{name} has the index of X in another order, and rows are paired by position. To pair "
        f"them by index, pass {name}.loc[X.index]; if the positions are right, pass "
        f"{name}.to_numpy().",
        UserWarning,
    )


def not_fitted_error(model: object) -> Exception:
    from sklearn.exceptions import NotFittedError

    error: Exception = NotFittedError(f"This {type(model).__name__} is not fitted: call fit first.")
    return error
