"""Tall least squares as a problem of as many rows as columns, which has the same errors."""

from typing import NamedTuple

import numpy as np

from fastgd._data.rows import Data
from fastgd._solvers.cholesky import root_of
from fastgd._solvers.least_squares.columns import Columns
from fastgd._solvers.least_squares.factor import cholesky
from fastgd._statistics.r_factor import r_factor
from fastgd._types import Floats

WORST_CONDITION = 1e9  # of a Gram matrix, at which its rounding leaves seven digits
_NEARLY_EXACT = 1e-6  # a share of y's squares, under which the rounding of those would show


class Compressed(NamedTuple):
    """|X coef - y|² is |root coef - targets|² + rest, for the live, centred, weighted columns."""

    root: Floats
    targets: Floats
    rest: Floats


def compress(data: Data, columns: Columns, products: Floats, least_ridge: Floats) -> Compressed:
    """From the moments; or from one more pass, for a QR, if their rounding could matter.

    least_ridge is the curvature that the weakest penalty gives each column.
    """
    live, (gram, right) = columns.live, columns.normal_equations(products)
    squares = columns.y_norms**2
    if not live.any():
        return Compressed(gram, right, squares)
    factor = cholesky(gram, least_ridge[live], columns.noise(1.0)[live])
    if factor and factor.condition < WORST_CONDITION:
        root = root_of(gram)
        targets = root.solve_transposed(right)[: root.rank]
        rest = squares - (targets**2).sum(axis=0)
        if (rest >= _NEARLY_EXACT * squares).all():
            return Compressed(root.matrix[: root.rank], targets, rest)
    upper = data.total(r_factor, columns.centre, columns.y_centre, columns.fit_intercept)
    targets = upper.of_targets[1:]  # the first row and column are the intercept's
    rest = np.maximum(squares - (targets**2).sum(axis=0), 0.0)
    return Compressed(upper.of_columns[1:, 1:][:, live], targets, rest)
