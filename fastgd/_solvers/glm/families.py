"""The distributions of y. Each names its loss in the kernels and knows its fit without columns."""

import math
from abc import ABC, abstractmethod

import numpy as np

from fastgd._kernels import kernels
from fastgd._statistics.loss import Loss
from fastgd._types import Floats


class Family(ABC):
    """The loss is half the deviance, so never negative. Its third derivative is bounded by its
    second, as the stopping test needs."""

    loss: Loss
    weight: float  # of all the rows
    # A row of unit weight that is classified wrongly costs at least this.
    least_error_cost = 0.0

    @abstractmethod
    def null_fit(self, fit_intercept: bool) -> tuple[Floats, float]:
        """The best intercepts, or zeros, when all coefficients are 0; and the cost there."""


class _Classes(Family):
    """y numbers the classes, which have these total weights."""

    least_error_cost = math.log(2)

    def __init__(self, totals: Floats) -> None:
        self.totals, self.weight = totals, float(totals.sum())

    def null_fit(self, fit_intercept: bool) -> tuple[Floats, float]:
        shares = self.totals if fit_intercept else np.ones(len(self.totals))
        logs = np.log(shares / shares.sum())
        return self._scores(logs), -float(self.totals @ logs)

    @abstractmethod
    def _scores(self, log_probabilities: Floats) -> Floats: ...


class Multinomial(_Classes):
    """A score for each class."""

    def __init__(self, totals: Floats) -> None:
        super().__init__(totals)
        self.loss = Loss(kernels.SOFTMAX_LOSS, len(totals))

    def _scores(self, log_probabilities: Floats) -> Floats:
        return log_probabilities - float(log_probabilities.mean())


class Binomial(_Classes):
    """Two classes with one score, the log odds of the second."""

    loss = Loss(kernels.LOG_LOSS, 1)

    def _scores(self, log_probabilities: Floats) -> Floats:
        scores: Floats = np.diff(log_probabilities)
        return scores
