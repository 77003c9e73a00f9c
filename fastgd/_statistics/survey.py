"""What an iterative solver needs to know of the rows before it starts."""

from typing import NamedTuple

import numpy as np

from fastgd._data.design import Work
from fastgd._data.rows import Rows
from fastgd._statistics.moments import Moments, column_moments


class Survey(NamedTuple):
    columns: Moments
    least_weight: float  # of the rows that have any
    n_stored: int
    work: Work

    def merge(self, other: "Survey") -> "Survey":
        return Survey(
            self.columns.merge(other.columns),
            min(self.least_weight, other.least_weight),
            self.n_stored + other.n_stored,
            Work._make(np.add(self.work, other.work)),
        )


def survey(rows: Rows) -> Survey:
    weights = rows.weights
    least = 1.0 if weights is None else float(weights.min(where=weights > 0, initial=np.inf))
    return Survey(column_moments(rows), least, rows.X.n_stored, rows.X.work())
