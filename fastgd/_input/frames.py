"""What a frame says about its columns."""

import sys
from typing import Any

import numpy as np

from fastgd._types import UserData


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
