"""A wide problem as one with a few times as many columns as rows, which has an exact Hessian.

Under a ridge penalty the coefficients lie in the span of the rows, and a rotation keeps their norm.
"""

import numpy as np

from fastgd._data.centring import Centring
from fastgd._data.design import Dense
from fastgd._data.rows import InMemory
from fastgd._solvers.glm.penalty import Penalty
from fastgd._solvers.glm.problem import Problem
from fastgd._solvers.least_squares.bands import Reduced, RowSpan, WideMatrix
from fastgd._solvers.least_squares.columns import Columns
from fastgd._statistics.moments import column_moments, target_moments
from fastgd._statistics.survey import survey
from fastgd._types import EPSILON, Floats


class Reduction:
    def __init__(self, problem: Problem, penalty: Penalty) -> None:
        rows = problem.rows
        has_weight = None if rows.weights is None else (rows.weights > 0) * 1.0
        plain = rows._replace(weights=has_weight)
        moments = column_moments(plain), target_moments(plain)
        columns = Columns(*moments, problem.has_free_intercept, problem.precision)
        matrix = WideMatrix(plain, columns.penalised(penalty.l2[1:, 0]), 1.0)
        self.reduced = span if (span := RowSpan(matrix)).is_exact else Reduced(matrix)
        self.centring = Centring(columns.centre[:, None])
        X = Dense(self.reduced.columns)
        rows = rows.take(matrix.kept)._replace(X=X)
        precision = np.full(X.shape[1], EPSILON)
        data = InMemory(rows, X.shape)
        self.problem = Problem(data, problem.family, survey(rows), problem.intercept, precision)
        self.penalty = Penalty.ridge(X.shape[1], 1.0, penalty.l2[0, 0])

    def expand(self, theta: Floats) -> Floats:
        """The coefficients of the columns as given."""
        return self.centring.uncentred(np.vstack([theta[:1], self.reduced.expand(theta[1:])]))
