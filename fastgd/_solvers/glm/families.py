"""A distribution with what the rows say of it: its fit without columns, and its scale."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from fastgd._cached import cached_property
from fastgd._data.design import Dense
from fastgd._data.rows import Added, Data, Rows
from fastgd._errors import no_weight_error
from fastgd._statistics.distributions import Bernoulli, Distribution, Scalar, Softmax
from fastgd._statistics.loss import Loss, LossRows, class_weights, distances_from
from fastgd._statistics.moments import Moments, target_moments
from fastgd._types import Floats

_FLOOR = 1e-9  # of the terms of a deviance; under it, an exact fit would have only their rounding
_MOST_STEPS = 100  # for the intercept beside an offset, which commonly takes four
_LONGEST_STEP = 4.0  # of those; on the flat side of a loss, Newton's own has no bound
_NULL_GAP = 1e-13  # relative, at which those steps end


class Family(ABC):
    """The loss is half the deviance, so never negative."""

    distribution: Distribution
    loss: Loss
    weight: float  # of all the rows
    # A row of unit weight that is classified wrongly costs at least this.
    least_error_cost = 0.0
    has_offset = False
    # The solvers' constants are for the log loss. These are what their 1 becomes.
    score_unit = curvature_unit = 1.0

    def null_deviance(self, *, fit_intercept: bool = True) -> float:
        return 2 * self.null_fit(fit_intercept)[1]

    def outcome_sums(self, part: LossRows) -> Added:
        """Sums of each column, of which a 0 means that a level's rows all share one extreme."""
        return class_weights(part)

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
        self.distribution = Softmax(len(totals))
        self.loss = self.distribution.loss

    def _scores(self, log_probabilities: Floats) -> Floats:
        return log_probabilities - float(log_probabilities.mean())


class Binary(_Classes):
    """Two classes with one score, the log odds of the second."""

    distribution, loss = Bernoulli(), Bernoulli.loss

    def _scores(self, log_probabilities: Floats) -> Floats:
        scores: Floats = np.diff(log_probabilities)
        return scores


class Amounts(Family):
    """y holds counts, proportions or measurements, and the rows may have offsets."""

    distribution: Scalar

    def __init__(self, distribution: Scalar, data: Data) -> None:
        self.distribution, self.data = distribution, data.map(without_columns)
        y, offset = self.data.total(_moments)
        if not y.weight:
            raise no_weight_error()
        self.weight, self.mean = y.weight, y.mean.item()
        self.has_offset, self.mean_offset = (
            offset is not None,
            offset.mean.item() if offset else 0.0,
        )
        size = self.mean if distribution.limits[0] >= 0 else y.sizes.item() / y.weight**0.5
        self.score_unit, cost = distribution.units(size or 1.0)
        self.curvature_unit = 4 * cost / self.score_unit**2  # the log loss has 1 / 4 at even odds
        self.loss = distribution.loss._replace(floor=_FLOOR * cost)

    def outcome_sums(self, part: LossRows) -> Added:
        return distances_from(part, np.array(self.distribution.edges))

    def null_fit(self, fit_intercept: bool) -> tuple[Floats, float]:
        intercept = self._with_intercept[0] if fit_intercept else 0.0
        cost = self.null_deviance(fit_intercept=fit_intercept) / 2
        return np.array([intercept]), cost + self.loss.floor * self.weight

    def null_deviance(self, *, fit_intercept: bool = True) -> float:
        return 2 * (self._with_intercept[1] if fit_intercept else self._sums_at(0.0)[0])

    def _sums_at(self, intercept: float) -> list[float]:
        sums = self.data.total(_at_intercept, self.distribution.loss, intercept).value
        return list(sums)

    @cached_property
    def _with_intercept(self) -> tuple[float, float]:
        """Where y lies on an edge throughout, the intercept is infinite and the cost 0."""
        intercept = self.distribution.link(self.mean) - self.mean_offset
        if math.isinf(intercept):
            return intercept, 0.0
        low, high = -math.inf, math.inf
        for _ in range(_MOST_STEPS):
            cost, slope, curvature = self._sums_at(intercept)
            least = _NULL_GAP * (cost + self.loss.floor * self.weight) * curvature
            if not (self.has_offset and math.isfinite(cost) and slope**2 > least):
                break
            low, high = (intercept, high) if slope < 0 else (low, intercept)
            longest = _LONGEST_STEP * self.score_unit
            intercept -= np.clip(slope / curvature, -longest, longest)
            intercept = intercept if low < intercept < high else (low + high) / 2
        return intercept, cost


def without_columns(rows: Rows) -> Rows:
    return rows._replace(X=Dense(np.empty((len(rows.y), 0))))


class _Moments(NamedTuple):
    y: Moments
    offset: Moments | None

    def merge(self, other: "_Moments") -> "_Moments":
        offset = self.offset and other.offset and self.offset.merge(other.offset)
        return _Moments(self.y.merge(other.y), offset)


def _moments(rows: Rows) -> _Moments:
    offset = None if rows.offset is None else target_moments(rows._replace(y=rows.offset))
    return _Moments(target_moments(rows), offset)


def _at_intercept(rows: Rows, loss: Loss, intercept: float) -> Added:
    totals = loss.fused_pass(rows).totals(np.array([intercept], np.float64), curvature=True)
    return Added(np.array([totals.cost, totals.gradient.item(), totals.curvature_sums.item()]))
