"""The elastic net, as a user states it and as it falls on each column of the design matrix."""

from typing import NamedTuple

import numpy as np

from fastgd._solvers.vectors import dot
from fastgd._statistics.moments import Moments
from fastgd._types import Array, Floats


class Net(NamedTuple):
    """For an alpha of 1, the sum of l1 |theta| + l2 theta² / 2. The intercept comes first."""

    l1: Floats
    l2: Floats
    positive: bool  # whether the coefficients, but not the intercept, must be at least 0

    def cost(self, theta: Floats) -> float:
        return float(dot(np.abs(theta), self.l1[:, None] + self.l2[:, None] / 2 * np.abs(theta)))

    def table(self, columns: Array) -> Floats:
        """As the kernels take it."""
        return np.array([self.l1[columns], self.l2[columns], self.positive & (columns > 0)]).T


class Mix(NamedTuple):
    """What becomes a Net once the rows are known, since each training fold has its own scale."""

    l1_ratio: float
    factors: Floats  # for each column
    is_standardised: Array  # likewise
    positive: bool = False
    is_per_weight: bool = False  # whether it is set against the mean loss, and not the sum
    intercept_scale: float = 0.0  # as the deviations are to the other columns

    @property
    def is_smooth(self) -> bool:
        """Whether it is a ridge penalty, or none."""
        return not (self.positive or (self.l1_ratio and self.factors.any()))

    def on(self, columns: Array) -> "Mix":
        return self._replace(
            factors=self.factors[columns], is_standardised=self.is_standardised[columns]
        )

    def net(self, columns: Moments) -> Net:
        scales = np.ones(len(self.factors) + 1)
        scales[0] = self.intercept_scale
        if self.is_standardised.any():
            np.copyto(
                scales[1:], columns.deviations, where=self.is_standardised & ~columns.is_constant()
            )
        factors = np.append(1.0, self.factors) * (columns.weight if self.is_per_weight else 1.0)
        factors *= scales
        return Net(self.l1_ratio * factors, (1 - self.l1_ratio) * factors * scales, self.positive)
