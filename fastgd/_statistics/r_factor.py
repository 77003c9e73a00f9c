"""The R factor of a QR factorisation, taken a slab of rows at a time."""

import contextlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from fastgd._data.rows import Rows
from fastgd._kernels.blas import one_thread
from fastgd._statistics.sampling import spans_of
from fastgd._types import Floats

_THREADED_WIDTH = 1000  # with fewer columns, BLAS's threads gain nothing, and stall on a busy core


class RFactor(NamedTuple):
    of_columns: Floats  # R, square
    of_targets: Floats  # the same rows of Qᵀ y

    @classmethod
    def of(cls, blocks: Iterable[tuple[Floats, Floats]], width: int, n_targets: int) -> "RFactor":
        """That of blocks of columns and targets, stacked. It may overwrite them."""
        upper, projected = np.zeros((width, width), order="F"), np.zeros((width, n_targets))
        with one_thread() if width < _THREADED_WIDTH else contextlib.nullcontext():
            for block, targets in blocks:
                upper, vectors, factors, _ = lapack.dtpqrt(
                    0, min(width, 16), upper, block, overwrite_a=1, overwrite_b=1
                )
                if n_targets:
                    projected = lapack.dtpmqrt(0, vectors, factors, projected, targets, trans="T")[
                        0
                    ]
        return cls(upper, projected)

    def merge(self, other: "RFactor") -> "RFactor":
        blocks = ((part.of_columns.copy("F"), part.of_targets) for part in (self, other))
        return RFactor.of(blocks, *self.of_targets.shape)


def r_factor(rows: Rows, centre: Floats, y_centre: Floats, fit_intercept: bool) -> RFactor:
    """That of [1, X - centre] and y - y_centre; with no intercept, zeros stand for the ones.

    The column of ones removes what the rounding of the centre leaves behind.
    """
    width = len(centre) + 1

    def block(span: slice) -> tuple[Floats, Floats]:
        targets = rows.y[span] - y_centre
        values = np.empty((len(targets), width), order="F")
        values[:, 0] = fit_intercept
        np.subtract(rows.X.block(span), centre, out=values[:, 1:])
        if rows.weights is not None:
            roots = np.sqrt(rows.weights[span, None])
            values *= roots
            targets *= roots
        return values, targets

    spans = spans_of(len(rows.y), width + len(y_centre))
    return RFactor.of(map(block, spans), width, len(y_centre))
