"""Bring user data to the solvers: at once if it is in memory, chunk by chunk if it is on Dask."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from fastgd._data.design import Design
from fastgd._data.rows import Data, InMemory, Rows, is_dask
from fastgd._input.arrays import as_array, as_row_weights
from fastgd._input.order import check_index_order
from fastgd._types import Array, UserData

DesignCheck = Callable[[UserData], Any]
TargetCheck = Callable[[UserData, int], Array]


def _checked_rows(
    as_X: DesignCheck, as_y: TargetCheck, X: UserData, y: UserData, weights: UserData = None
) -> Rows:
    X = as_X(X)
    return Rows(X, as_y(y, X.shape[0]), as_row_weights(weights, X.shape[0]))


def _as_block(as_X: DesignCheck, name: str, block: UserData) -> Any:
    if name == "X":
        X = as_X(block) if block.shape[0] else block
        return X.values if isinstance(X, Design) else X  # a message can leave them unaligned
    return np.atleast_1d(as_array(block, name))


def as_data(
    X: UserData,
    y: UserData,
    sample_weight: UserData,
    as_X: DesignCheck,
    as_y: TargetCheck,
    *,
    reread: bool = True,
) -> Data:
    """The rows to fit or score. With reread, a cluster keeps its chunks for more passes."""
    if not is_dask(X):
        if is_dask(y) or is_dask(sample_weight):
            from fastgd._data.dask_pairing import computed

            y, sample_weight = computed(X, y, sample_weight)
        rows = _checked_rows(as_X, as_y, X, y, sample_weight)
        check_index_order(X, y=y, sample_weight=sample_weight)
        return InMemory(rows, rows.X.shape)
    from fastgd._data.dask import from_collections

    inputs = {"X": X, "y": y}
    check = functools.partial(_checked_rows, as_X, as_y)
    if np.isscalar(sample_weight):
        check = functools.partial(check, weights=sample_weight)
    elif sample_weight is not None:
        inputs["sample_weight"] = sample_weight
    return from_collections(inputs, functools.partial(_as_block, as_X), check, reread=reread)


def predict_lazily(
    method: Callable[[UserData], Array], X: UserData, on_zeros: Callable[[Array], Array]
) -> Any:
    """A Dask array of method's results on the chunks of X. on_zeros shows their shape and dtype."""
    from fastgd._data.dask import map_rows

    return map_rows(method, X, on_zeros)
