"""Whole frames: their dtypes, and which of them are read column by column."""

import functools
import sys
from typing import Any

import numpy as np

from fastgd._data.frame import StoredFrame
from fastgd._data.rows import is_dask
from fastgd._input.table import Table
from fastgd._types import EPSILON, Floats, UserData

_SHORT = 20_000  # rows; a shorter column is copied sooner than pandas hands it over
_MOST_COPY_BYTES = 64e6  # as in the kernels


def is_pandas_frame(values: UserData) -> bool:
    return "pandas" in sys.modules and isinstance(values, sys.modules["pandas"].DataFrame)


def is_frame(values: UserData) -> bool:
    """Whether it is a pandas, polars or Arrow frame in memory."""
    if not hasattr(type(values), "columns"):
        return False
    kinds = (
        ("pandas", "DataFrame"),
        ("polars", "DataFrame"),
        ("pyarrow", "Table"),
        ("pyarrow", "RecordBatch"),
    )
    return any(isinstance(values, getattr(sys.modules.get(m), name, ())) for m, name in kinds)


def header(X: UserData) -> UserData:
    """X in a form that narwhals takes; for a Dask collection, only its columns and dtypes."""
    if is_dask(X):
        return X._meta
    return sys.modules["pyarrow"].table(X) if is_frame(X) and hasattr(X, "num_rows") else X


def _in_narwhals(X: UserData) -> Any:
    import narwhals.stable.v2 as nw  # 20 ms, which the drop-in spends only on a frame

    return nw.from_native(header(X))


def holds_plain_numbers(X: UserData) -> bool:
    if is_pandas_frame(X):
        sparse = sys.modules["pandas"].SparseDtype
        return all(t.kind in "biuf" and not isinstance(t, sparse) for t in set(X.dtypes.tolist()))
    import narwhals.stable.v2 as nw

    return all(t.is_numeric() or t == nw.Boolean for t in _in_narwhals(X).schema.dtypes())


def read(X: UserData) -> Table:
    if is_pandas_frame(X):  # narwhals refuses repeated labels, which the drop-in takes
        columns = [column for _, column in X.items()]
    else:
        columns = [column.to_native() for column in _in_narwhals(X).iter_columns()]
    return Table.of(
        columns, list(header(X).column_names if hasattr(X, "num_rows") else X.columns), len(X)
    )


def in_place(X: UserData) -> StoredFrame | None:
    """The columns of a frame of numbers, unless an array of it is as good."""
    if isinstance(X, StoredFrame):
        return X
    if not is_frame(X) or (len(X) < _SHORT and 8 * len(X) * X.shape[1] < _MOST_COPY_BYTES):
        return None
    if not holds_plain_numbers(X):
        return None
    if is_pandas_frame(X) and np.may_share_memory(X.iloc[:1].to_numpy(), X.iloc[:1].to_numpy()):
        return None  # it is one array already
    columns: Any = read(X).columns
    return StoredFrame(len(X), [column.pieces for column in columns], [])


def without_arrow_dictionaries(values: UserData) -> UserData:
    """Arrow's own conversion to numpy gives a null in a dictionary column a real value."""
    pa = sys.modules.get("pyarrow")
    if pa and isinstance(values, pa.Table | pa.RecordBatch):
        return pa.table(list(map(without_arrow_dictionaries, values.columns)), values.column_names)
    if (
        pa
        and isinstance(values, pa.Array | pa.ChunkedArray)
        and pa.types.is_dictionary(values.type)
    ):
        return values.cast(values.type.value_type)
    return values


def precision_of(X: UserData, n_columns: int) -> Floats:
    """The relative rounding of each column as the user holds it, before any conversion."""
    if hasattr(X, "columns"):
        return np.array(
            [_precision(t) for t in (X.dtypes if hasattr(X, "dtypes") else X.schema.types)]
        )
    return np.full(n_columns, _precision(getattr(X, "dtype", None)))


@functools.lru_cache  # naming a dtype takes longer than checking a small X
def _precision(dtype: object) -> float:
    name = str(dtype).lower()
    if "float16" in name or "halffloat" in name:
        return float(np.finfo(np.float16).eps)
    is_single = "float32" in name or name in ("float", "float[pyarrow]", ">f4")
    return float(np.finfo(np.float32).eps) if is_single else EPSILON
