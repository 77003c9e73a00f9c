"""Whole frames: their labels, their dtypes, and which of them are read column by column."""

import functools
import sys
from typing import Any

import numpy as np

from fastgd._data.frame import Columns
from fastgd._data.rows import is_dask
from fastgd._errors import warn_of_index_order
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
    return all(t.is_numeric() or t.is_boolean() for t in _in_narwhals(X).schema.dtypes())


def read(X: UserData) -> Table:
    if is_pandas_frame(X):  # narwhals refuses repeated labels, which the drop-in takes
        columns = [column for _, column in X.items()]
    else:
        columns = [column.to_native() for column in _in_narwhals(X).iter_columns()]
    return Table.of(columns, column_names(X) or [], len(X))


def in_place(X: UserData) -> Columns | None:
    """The columns of a frame of numbers, unless an array of it is as good."""
    if isinstance(X, Columns):
        return X
    if not is_frame(X) or (len(X) < _SHORT and 8 * len(X) * X.shape[1] < _MOST_COPY_BYTES):
        return None
    if not holds_plain_numbers(X):
        return None
    if is_pandas_frame(X) and np.may_share_memory(X.iloc[:1].to_numpy(), X.iloc[:1].to_numpy()):
        return None  # it is one array already
    columns: Any = read(X).columns
    return Columns(len(X), [column.pieces for column in columns], [])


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


def check_index_order(X: UserData, **others: UserData) -> None:
    """Rows are paired by position, which pandas users may not expect."""
    for name, values in others.items() if is_pandas_frame(X) else ():
        index = values.index if hasattr(values, "iloc") else X.index
        if not index.equals(X.index) and index.isin(X.index).all() and X.index.isin(index).all():
            warn_of_index_order(name)


def column_names(X: UserData) -> list[Any] | None:
    """The labels of a frame's columns, or of a pandas Series that is one of its rows."""
    if type(X) is np.ndarray:
        return None
    if "pandas" in sys.modules and isinstance(X, sys.modules["pandas"].Series):
        return X.index.tolist() if X.index.inferred_type == "string" else None
    if not hasattr(X, "columns"):
        return None
    names = getattr(X, "column_names", X.columns)  # an Arrow table's columns are its data
    return list(names.tolist() if hasattr(names, "tolist") else names)


def check_column_names(names: list[Any], fitted: list[Any]) -> None:
    if names != fitted:
        missing = [name for name in fitted if name not in names]
        unseen = [name for name in names if name not in fitted]
        fault = f"missing {missing}, unexpected {unseen}" if missing or unseen else f"{names}"
        raise ValueError(
            f"The columns of X differ from those at fit: {fault}. Pass {fitted}, in that order."
        )


def refuse_reordered(names: list[Any] | None, fitted: list[Any]) -> None:
    """Labels such as 0, 1, 2 may be mere positions, so only another order of them is a fault."""
    if names is not None and names != fitted and set(names) == set(fitted):
        check_column_names(names, fitted)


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
