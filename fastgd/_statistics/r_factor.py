"""The R of a QR factorisation, taken a slab of rows at a time."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from fastgd._data.rows import Rows
from fastgd._types import Floats


def slabs(length: int, width: int, values: int = 2**17) -> Iterator[slice]:
    """Cut length lines of this width into pieces of about so many values."""
    size = max(values // width, 128)
    return (slice(first, first + size) for first in range(0, length, size))


def stacked_r_factor(blocks: Iterable[Floats], width: int) -> Floats:
    """The square R of the blocks stacked on each other. It may overwrite them."""
    upper = np.zeros((width, width), order="F")
    for block in blocks:
        upper = lapack.dtpqrt(0, min(width, 16), upper, block, overwrite_a=1, overwrite_b=1)[0]
    return upper


class RFactor(NamedTuple):
    upper: Floats  # of [1, X, y] if there is an intercept, else of [0, X, y], whose first row is 0

    @property
    def matrix(self) -> Floats:
        """The R of X and y once the intercept is projected out."""
        return self.upper[1:, 1:]

    def merge(self, other: "RFactor") -> "RFactor":
        blocks = (np.array(self.upper, order="F"), np.array(other.upper, order="F"))
        return RFactor(stacked_r_factor(blocks, len(self.upper)))


def r_factor(rows: Rows, centre: Floats, fit_intercept: bool) -> RFactor:
    """The column of ones removes what the rounding of the centre leaves behind."""
    n, width = rows.X.shape[1], len(centre) + 1

    def block(span: slice) -> Floats:
        values = np.empty((len(rows.y[span]), width), order="F")
        values[:, 0] = fit_intercept
        np.subtract(rows.X.block(span), centre[:n], out=values[:, 1 : n + 1])
        np.subtract(rows.y[span], centre[n:], out=values[:, n + 1 :])
        if rows.weights is not None:
            values *= np.sqrt(rows.weights[span, None])
        return values

    return RFactor(stacked_r_factor(map(block, slabs(len(rows.y), width)), width))
