"""The penalty on the coefficients."""

from typing import NamedTuple

import numpy as np

from fastgd._types import Floats


class Penalty(NamedTuple):
    """Half the sum of l2 times the squares of theta."""

    l2: Floats  # (n + 1) x 1, the intercept's first

    @classmethod
    def ridge(cls, n_columns: int, strength: float, on_intercept: float = 0.0) -> "Penalty":
        l2 = np.full((n_columns + 1, 1), strength)
        l2[0] = on_intercept
        return cls(l2)

    def gradient(self, theta: Floats) -> Floats:
        return theta * self.l2
