"""Bring user data to the solvers: at once if it is in memory, chunk by chunk if it is on Dask."""

import functools
from collections.abc import Callable
from typing import Any

from fastgd._data.rows import Data, InMemory, Rows
from fastgd._inputs import as_matrix, as_row_weights, is_dask
from fastgd._types import Array, UserData

TargetCheck = Callable[[UserData, int], Array]


def _checked_rows(
    X: UserData, y: UserData, weights: UserData, as_y: TargetCheck, sparse: bool, empty: bool
) -> Rows:
    X = as_matrix(X, sparse=sparse, empty=empty)
    return Rows(X, as_y(y, X.shape[0]), as_row_weights(weights, X.shape[0]))


def as_data(
    X: UserData,
    y: UserData,
    sample_weight: UserData,
    as_y: TargetCheck,
    *,
    sparse: bool,
    reread: bool = True,
) -> Data:
    """The rows to fit or score. With reread, a cluster keeps its chunks for more passes."""
    if not (is_dask(X) or is_dask(y) or is_dask(sample_weight)):
        return InMemory(_checked_rows(X, y, sample_weight, as_y, sparse, False))
    from fastgd._data.dask import OnDask

    check = functools.partial(_checked_rows, as_y=as_y, sparse=sparse, empty=True)
    return OnDask.from_collections(X, y, sample_weight, check, reread)


def predict_lazily(method: Callable[[UserData], Any], X: UserData, n_columns: int) -> Any:
    """A Dask array of method's results on the chunks of X."""
    from fastgd._data.dask import map_rows

    return map_rows(method, X, n_columns)
