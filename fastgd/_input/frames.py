"""What a frame says about its columns."""

import functools
import sys
from typing import Any

import numpy as np

from fastgd._types import EPSILON, Floats, UserData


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
