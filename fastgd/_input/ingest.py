"""Bring user data to the solvers: at once if it is in memory, chunk by chunk if it is on Dask."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastgd._data.design import Design
from fastgd._data.rows import Data, InMemory, Rows, is_dask
from fastgd._input.arrays import as_array, as_offset, as_row_weights
from fastgd._input.labels import as_groups
from fastgd._input.order import check_index_order
from fastgd._types import Array, UserData

DesignCheck = Callable[[UserData], Any]
TargetCheck = Callable[[UserData, int], Array]


class Given(NamedTuple):
    """What a user passes for the rows."""

    X: UserData
    y: UserData
    sample_weight: UserData = None
    offset: UserData = None
    groups: UserData = None

    def beside_X(self) -> dict[str, UserData]:
        return dict(zip(self._fields[1:], self[1:], strict=True))


def _checked_rows(as_X: DesignCheck, as_y: TargetCheck, given: Given) -> Rows:
    X = as_X(given.X)
    m = X.shape[0]
    groups = None if given.groups is None else as_groups(given.groups, m)
    weights, offset = as_row_weights(given.sample_weight, m), as_offset(given.offset, m)
    return Rows(X, as_y(given.y, m), weights, offset, groups)


def _checked_chunk(
    as_X: DesignCheck, as_y: TargetCheck, scalars: Given, names: list[str], *blocks: Any
) -> Rows:
    return _checked_rows(as_X, as_y, scalars._replace(**dict(zip(names, blocks, strict=True))))


def _as_block(as_X: DesignCheck, name: str, block: UserData) -> Any:
    if name == "X":
        X = as_X(block) if block.shape[0] else block
        return X.values if isinstance(X, Design) else X  # a message can leave them unaligned
    return np.atleast_1d(as_array(block, name))


def as_data(given: Given, as_X: DesignCheck, as_y: TargetCheck, *, reread: bool = True) -> Data:
    """The rows to fit or score. With reread, a cluster keeps its chunks for more passes."""
    if not is_dask(given.X):
        if any(map(is_dask, given)):
            from fastgd._data.dask_pairing import computed

            given = Given(**computed(given._asdict()))
        rows = _checked_rows(as_X, as_y, given)
        check_index_order(given.X, **given.beside_X())
        return InMemory(rows, rows.X.shape)
    from fastgd._data.dask import from_collections

    inputs = {
        name: values
        for name, values in given._asdict().items()
        if not (values is None or np.isscalar(values))
    }
    scalars = given._replace(**dict.fromkeys(inputs))
    check = functools.partial(_checked_chunk, as_X, as_y, scalars, list(inputs))
    return from_collections(inputs, functools.partial(_as_block, as_X), check, reread=reread)


def predict_lazily(
    method: Callable[[UserData], Array], X: UserData, on_zeros: Callable[[Array], Array]
) -> Any:
    """A Dask array of method's results on the chunks of X. on_zeros shows their shape and dtype."""
    from fastgd._data.dask import map_rows

    return map_rows(method, X, on_zeros)
