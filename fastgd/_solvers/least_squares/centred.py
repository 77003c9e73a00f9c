"""What the methods that form no n x n matrix need to know of the columns."""

import numpy as np

from fastgd._data.rows import Rows
from fastgd._errors import no_weight_error
from fastgd._solvers.least_squares.factor import Solution, Spectrum
from fastgd._statistics.moments import column_moments, target_moments
from fastgd._types import Array, Floats


class CentredProblem:
    """The matrix is X - centre, with only its live columns; the right side is y - y_centre."""

    def __init__(self, rows: Rows, fit_intercept: bool) -> None:
        columns, y_moments = column_moments(rows), target_moments(rows)
        if not columns.weight:
            raise no_weight_error()
        self.rows = rows
        self.centre, self.y_centre = columns.mean * fit_intercept, y_moments.mean * fit_intercept
        self.sizes, self.deviations = columns.sizes, columns.deviations
        self.live = ~columns.is_constant() if fit_intercept else self.sizes > 0
        self.norms = (np.sqrt(columns.squares) if fit_intercept else self.sizes) * self.live

    def solution(
        self,
        coef: Floats,
        rank: int | None = None,
        spectrum: Spectrum | None = None,
        n_iter: Array | None = None,
    ) -> Solution:
        return Solution(coef, self.y_centre - self.centre @ coef, rank, spectrum, n_iter)
