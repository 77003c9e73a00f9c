"""The coefficient of determination, from sums that add up over chunks of rows."""

from typing import NamedTuple

import numpy as np

from fastgd._data.rows import Rows
from fastgd._errors import no_weight_error
from fastgd._statistics.moments import Moments, target_errors
from fastgd._types import Floats


class Errors(NamedTuple):
    targets: Moments
    squared: Floats

    def merge(self, other: "Errors") -> "Errors":
        return Errors(self.targets.merge(other.targets), self.squared + other.squared)

    def r2(self) -> np.float64:
        """As scikit-learn's r2_score: the mean over the targets; a constant one scores 1 or 0."""
        if self.targets.n_rows < 2:
            from sklearn.metrics import r2_score

            return np.float64(r2_score([0.0], [0.0]))  # NaN, with its warning
        if not self.targets.weight:
            raise no_weight_error()
        scores = [
            1.0 - error / spread if spread else float(error == 0.0)
            for error, spread in zip(
                self.squared.tolist(), self.targets.squares.tolist(), strict=True
            )
        ]
        return np.float64(sum(scores) / len(scores))


def prediction_errors(rows: Rows, predicted: Floats) -> Errors:
    """The errors of (m, k) predictions against the (m, k) rows.y."""
    if predicted.shape != rows.y.shape:
        raise ValueError(f"y has {rows.y.shape[1]} targets; the model has {predicted.shape[1]}.")
    return Errors(*target_errors(rows, predicted))
