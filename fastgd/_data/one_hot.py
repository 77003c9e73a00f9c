"""The frame behind a sparse matrix that an encoder made of it."""

import numpy as np

from fastgd._data.design import Design
from fastgd._data.frame import Categorical, Frame, StoredFrame
from fastgd._types import Array, Matrix

_GLANCE = 10_000  # stored values, which are enough to turn down most other matrices
_MOST_FILL = 2  # entries of the frame for each stored value; more, and X was not made of one


def decoded(X: Design) -> tuple[Frame, Array] | None:
    """The frame, and the column of X for each of its own; or None.

    A run of columns of ones, no two of which share a row, is a categorical column.
    """
    csr, (m, n) = X.values, X.shape
    most_columns = _MOST_FILL * X.n_stored / m
    is_number = np.zeros(n, bool)
    for span in (slice(_GLANCE), slice(None)):
        is_number[csr.indices[span][csr.data[span] != 1.0]] = True
        if np.count_nonzero(is_number) > min(most_columns, n - 1):
            return None
    numbers, others = np.flatnonzero(is_number), np.flatnonzero(~is_number)
    ones = csr[:, others] if len(numbers) else csr
    found = _of_full_rows(ones) or _of_any_rows(ones, most_columns - len(numbers))
    if found is None:
        return None
    starts, codes = found
    sizes = np.diff(starts)
    by_size = np.argsort(sizes, kind="stable")
    categoricals = [
        Categorical(codes[g], np.r_[: sizes[g], -1].astype(np.int32), sizes[g]) for g in by_size
    ]
    dense = csr[:, numbers].toarray("F") if len(numbers) else np.zeros((m, 0))
    order = np.concatenate([numbers, *(others[starts[g] : starts[g + 1]] for g in by_size)])
    return Frame(StoredFrame(m, [[column] for column in dense.T], categoricals)), order


def _of_full_rows(ones: Matrix) -> tuple[list[int], Array] | None:
    """As _of_any_rows, in a quarter of the time, if each row has a level of every column."""
    (m, n), count = ones.shape, ones.indptr[1]
    if not count or (np.diff(ones.indptr) != count).any():
        return None
    codes = ones.indices[: m * count].reshape(m, count).T.astype(np.int32, "C")
    starts = [0, *codes[1:].min(axis=1).tolist(), n]
    if (codes.max(axis=1) >= starts[1:]).any():
        return None
    codes -= np.array(starts[:-1], np.int32)[:, None]
    return starts, codes


def _of_any_rows(ones: Matrix, most_columns: float) -> tuple[list[int], Array] | None:
    """Where each categorical column starts, and the end; and a line of codes for each."""
    m, n = ones.shape
    rows, columns = np.arange(m).repeat(np.diff(ones.indptr)), ones.indices.astype(np.intp)
    # For each column, the last one before it with which it or an earlier one shares a row.
    reach = np.full(n, -1)
    np.maximum.at(reach, columns[1:], np.where(rows[1:] == rows[:-1], columns[:-1], -1))
    reach, starts = np.maximum.accumulate(reach), [0]
    while starts[-1] < n:
        if len(starts) > most_columns:
            return None
        starts.append(int(np.searchsorted(reach, starts[-1])))
    group = np.arange(len(starts) - 1).repeat(np.diff(starts))
    codes = np.full((len(starts) - 1, m), -1, np.int32)
    own = (np.arange(n) - np.take(starts, group)).astype(np.int32)
    codes.ravel()[(group * m)[columns] + rows] = own[columns]
    return starts, codes
