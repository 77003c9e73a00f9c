"""The one place where user data become checked arrays.

X is not searched for NaN here: the kernels meet it anyway, and a separate pass would double the
time of a call. Some phrases in the messages are those that scikit-learn's estimator checks expect.
"""

import numbers
import sys
from typing import Any

import numpy as np

from fastgd._data.design import Dense, Design, Sparse
from fastgd._data.frame import Frame
from fastgd._data.rows import is_dask
from fastgd._errors import (
    BadValueError,
    OutOfRangeError,
    first_position,
    no_rows_error,
    refuse_non_finite,
)
from fastgd._input import frames
from fastgd._input.series import DATES, is_missing
from fastgd._input.table import Table
from fastgd._kernels import kernels
from fastgd._types import Array, Floats, Matrix, UserData

_FLOAT64 = np.dtype(np.float64)


def is_sparse(values: UserData) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(values)


def as_array(values: UserData, name: str) -> Array:
    """A plain array of whatever dtype the values have."""
    if type(values) is np.ndarray:
        return values
    if is_sparse(values) or is_dask(values):
        kind = "a Dask collection" if is_dask(values) else "a sparse matrix"
        others = ", or use fastgd.LogisticRegression, Ridge or LinearRegression" * (name == "X")
        raise TypeError(
            f"{name} is {kind}, which this call cannot take. Pass a dense array in memory{others}."
        )
    if isinstance(values, np.ndarray) and np.ma.is_masked(values):
        raise BadValueError(name, "a masked entry", first_position(np.ma.getmaskarray(values)))
    if values is None:
        raise ValueError(f"This call requires {name} to be passed, but the target {name} is None.")
    if frames.is_pandas_frame(values) and values.size > 1000:
        # numpy would box each value of a frame that mixes bool or nullable columns with others.
        dtypes = set(values.dtypes)
        plain = len(dtypes) == 1 and isinstance(next(iter(dtypes)), np.dtype)
        if not plain and all(dtype.kind in "biuf" for dtype in dtypes):
            values = values.to_numpy(np.float64, na_value=np.nan)
    try:
        return np.asarray(frames.without_arrow_dictionaries(values))
    except ValueError as error:
        raise ValueError(f"{name} must have rows of equal length: {error}") from None


def as_numbers(values: UserData, name: str) -> Array:
    """An array that the kernels can read: the same memory wherever its dtype allows."""
    if kernels.is_readable(values):
        return values
    array = as_array(values, name)
    if kernels.is_readable(array):
        return array
    if array.dtype.kind == "b":
        return array.view(np.uint8)
    if array.dtype.kind in "iuf":  # unaligned, byte-swapped or a long double
        return array.astype(np.float64)
    if array.dtype.kind == "O":
        return _unbox(array, name)
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must hold real numbers.")
    raise ValueError(
        f"{name} must hold numbers, but has dtype {array.dtype} (shape {array.shape}). "
        "Convert or encode text and dates first."
    )


def _unbox(boxed: Array, name: str) -> Floats:
    kinds = set(map(type, boxed.flat))
    if not boxed.ndim and not isinstance(boxed.item(), numbers.Number):
        remedy = " Call its collect() first." * hasattr(boxed.item(), "collect")
        raise TypeError(
            f"{name} must be an array or a frame in memory, not a {kinds.pop().__name__}.{remedy}"
        )
    refused = (str, bytes, complex, np.complexfloating, *DATES)
    if any(issubclass(kind, refused) for kind in kinds):
        at = first_position(np.vectorize(lambda value: isinstance(value, refused))(boxed))
        raise ValueError(
            f"{name} must hold real numbers, but has {np.atleast_1d(boxed)[at]!r} at position "
            f"{at}. Convert or encode text and dates first."
        )
    try:
        if not all(issubclass(kind, numbers.Real | np.bool_) for kind in kinds):
            boxed = np.where(np.vectorize(is_missing, otypes=[bool])(boxed), np.nan, boxed)
        return boxed.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise TypeError(f"{name} must hold numbers: {error}") from None


def as_floats(values: UserData, name: str) -> Floats:
    array = as_numbers(values, name)
    return array if array.dtype is _FLOAT64 else array.astype(np.float64, copy=False)


def as_dense(X: UserData) -> Matrix:
    """X as an array, or as the StoredFrame of a large frame of numbers."""
    if kernels.is_readable(X):
        return X
    columns = frames.in_place(X)
    return as_numbers(X, "X") if columns is None else columns


def as_matrix(X: UserData) -> Matrix:
    """The same, if it is 2-D and has rows."""
    matrix = as_dense(X)
    _check_shape(matrix.shape)
    return matrix


def as_dense_design(X: UserData) -> Design:
    if isinstance(X, Design):
        return X
    matrix = as_matrix(X)
    return Dense(matrix) if isinstance(matrix, np.ndarray) else Frame(matrix)


def is_plain(X: UserData) -> bool:
    """Whether each column of X is one of the design matrix, whatever its rows hold."""
    return frames.holds_plain_numbers(X) if frames.is_frame(X) else not is_sparse(X)


def as_design(X: UserData) -> Design | Table:
    """X for the estimators. A frame that holds more than plain numbers is yet to be encoded."""
    if type(X) is np.ndarray:
        return as_dense_design(X)
    if is_sparse(X):
        _check_shape(X.shape)
        return Sparse(_as_csr(X))
    return as_table(X) if isinstance(X, Table) or not is_plain(X) else as_dense_design(X)


def as_table(X: UserData) -> Table:
    """X column by column, whatever they hold."""
    if isinstance(X, Design):
        X = X.block()
    if frames.is_frame(X):
        X = frames.read(X)
    if isinstance(X, Table):
        _check_shape(X.shape)
        return X
    # In a list of rows, numpy would turn the numbers into text.
    array = np.array(X, dtype=object) if isinstance(X, list | tuple) else as_array(X, "X")
    _check_shape(array.shape)
    return Table.of(list(array.T), list(range(array.shape[1])), len(array))


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"X must be 2-D, a row for each sample, but has shape {shape}. Reshape your data: "
            "X.reshape(-1, 1) for one column, or X.reshape(1, -1) for one row."
        )
    if not shape[0]:
        raise no_rows_error(shape[1])


def _as_csr(X: Any) -> Matrix:
    from scipy import sparse

    try:
        # SciPy trusts indices too, so check before it converts, on a twin that shares the buffers.
        if X.format == "coo":
            X = sparse.coo_array((X.data, (X.row, X.col)), shape=X.shape)
        if X.format not in ("csr", "csc", "bsr"):
            X = X.tocsr()
        X = getattr(sparse, f"{X.format}_array")((X.data, X.indices, X.indptr), shape=X.shape)
        X.check_format(full_check=True)
        if (X.indptr[1:] < X.indptr[:-1]).any():  # which SciPy skips if nothing is stored
            raise ValueError("indptr must not decrease")
    except ValueError as error:
        raise ValueError(f"X is not a valid sparse matrix: {error}. Build it again.") from None
    X.data = as_floats(X.data, "X")
    X = X.tocsr()
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    X.data, X.indices, X.indptr = (
        np.require(part, requirements=["C", "A"]) for part in (X.data, X.indices, X.indptr)
    )
    return X


def one_per_row(values: Array, n_rows: int, name: str) -> Array:
    """A flat vector or a column, as a flat vector."""
    shape = values.shape
    if shape == (n_rows,):
        return values
    if shape == (n_rows, 1):
        return values[:, 0]
    raise ValueError(
        f"{name} must have one value for each of the {n_rows} rows of X, but has shape {shape}."
    )


def as_vector(values: UserData, n_rows: int, name: str) -> Array:
    return one_per_row(as_numbers(values, name), n_rows, name)


def as_target_columns(y: UserData, n_rows: int) -> Array:
    targets = as_numbers(y, "y")
    if targets.ndim == 2 and len(targets) == n_rows and targets.shape[1]:
        return targets
    return one_per_row(targets, n_rows, "y")[:, None]


def as_binary_targets(y: UserData, n_rows: int) -> Array:
    targets = one_per_row(as_numbers(y, "y"), n_rows, "y")
    low, high = kernels.extent(targets)
    if not 0.0 <= low <= high <= 1.0:
        refuse_non_finite("y", targets)
        raise ValueError(
            f"y must lie in [0, 1], but runs from {low:g} to {high:g}. Recode it, as in "
            "y == positive_label, or use lr_train_multi_class, which takes any labels."
        )
    return targets


def as_row_weights(sample_weight: UserData, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    weights = as_floats(sample_weight, "sample_weight")
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    weights = one_per_row(weights, n_rows, "sample_weight")
    if not kernels.extent(weights)[0] >= 0.0:
        refuse_non_finite("sample_weight", weights)
        if n_rows:
            raise ValueError(f"sample_weight must not be negative, but has {weights.min():g}.")
    return weights


def as_offset(offset: UserData, n_rows: int) -> Floats | None:
    if offset is None:
        return None
    values = as_floats(offset, "offset")
    values = one_per_row(
        values if values.ndim else np.broadcast_to(values, n_rows), n_rows, "offset"
    )
    if np.isnan(kernels.extent(values)[0]):
        for row in np.flatnonzero(values == -np.inf)[:1]:
            advice = "That is the log of an exposure of 0: drop such rows, which tell nothing."
            raise OutOfRangeError("offset", (-np.inf, advice), (int(row),))
        refuse_non_finite("offset", values)
    return values


def as_targets_within(low: float, high: float, advice: str, y: UserData, n_rows: int) -> Array:
    targets = as_vector(y, n_rows, "y")
    least, most = kernels.extent(targets)
    if not low <= least <= most <= high:
        refuse_non_finite("y", targets)
        wide = targets.astype(np.float64)
        for row in np.flatnonzero((wide < low) | (wide > high))[:1]:
            raise OutOfRangeError("y", (wide[row], advice), (int(row),))
    return targets


def as_theta(theta: UserData, n_columns: int, *, many: bool = False) -> Floats:
    """The weights, flat or as a column; or with a column for each class, if many allows."""
    weights = as_floats(theta, "theta")
    shape = weights.shape
    if shape in ((n_columns + 1,), (n_columns + 1, 1)):
        return weights
    if many and len(shape) == 2 and shape[0] == n_columns + 1 and shape[1]:
        return weights
    raise ValueError(
        f"theta has shape {shape}, but X has {n_columns} columns. It needs {n_columns + 1} rows, "
        f"the bias first, and {'a column for each class' if many else 'one column'}."
    )


def check_width(X: Array | Design | Table, n_fitted: int, model: str) -> None:
    if X.shape[1] != n_fitted:
        raise ValueError(
            f"X has {X.shape[1]} features, but {model} is expecting {n_fitted} features as input."
        )
