"""The order of a frame's columns and rows, as far as their labels tell it."""

import sys
from typing import Any

import numpy as np

from fastgd._errors import warn_of_index_order
from fastgd._input.frames import is_pandas_frame
from fastgd._types import UserData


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
