"""The rows of a model for counts, proportions or amounts, and its predictions."""

import contextlib
import copy
import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from fastgd._data.rows import Added, Data, Rows, is_dask
from fastgd._errors import warn_of_column_y
from fastgd._input import arrays
from fastgd._input.ingest import Given, TargetCheck, as_data
from fastgd._kernels import kernels
from fastgd._solvers.elastic_net import Mix
from fastgd._solvers.glm.families import Amounts, without_columns
from fastgd._solvers.glm.problem import Intercept, Problem
from fastgd._solvers.paths.bundle import Bundle
from fastgd._solvers.paths.glm import GlmPath
from fastgd._solvers.paths.least_squares import Squares
from fastgd._statistics.distributions import Normal, Scalar
from fastgd._statistics.folds import Fold
from fastgd._statistics.loss import Loss
from fastgd._statistics.survey import survey
from fastgd._types import Floats, UserData
from fastgd.linear_model._base import LinearModel
from fastgd.linear_model._task import Equation, Supervised


class AmountRegressor(RegressorMixin, LinearModel):  # type: ignore[misc]
    _takes_offset = True

    def _distribution(self) -> Scalar:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        with contextlib.suppress(TypeError, ValueError):  # fit reports bad parameters
            tags.target_tags.positive_only = self._distribution().limits[0] >= 0
        return tags

    def predict(self, X: UserData, offset: UserData = None) -> Any:
        """Return the means, of shape (m,). A model that was fitted with an offset needs one."""
        theta, distribution = self._theta_for(X), self._distribution()
        self._check_offset(offset)
        if offset is None or np.isscalar(offset):
            shift = 0.0 if offset is None else arrays.as_offset(offset, 1)
            finish = functools.partial(_means, distribution, shift)
            return self._predictor(theta, kernels.IDENTITY, finish)(X)
        predict = self._predictor(theta, kernels.IDENTITY)
        data: Any = as_data(Given(X, 0, offset=offset), arrays.as_design, _no_y, reread=False)
        of_rows = functools.partial(_means_beside_offset, distribution, predict)
        with self._naming_columns(X, data.shape[1]):
            return data.lazily(of_rows) if is_dask(X) else of_rows(data.in_memory)

    def score(
        self, X: UserData, y: UserData, sample_weight: UserData = None, offset: UserData = None
    ) -> float:
        """Return D², the share of the deviance that is explained beyond an intercept and offset."""
        predict = self._predictor(self._theta_for(X), kernels.IDENTITY, np.ravel)
        self._check_offset(offset)
        distribution, given = self._distribution(), Given(X, y, sample_weight, offset)
        data = as_data(given, arrays.as_design, _targets_of(distribution))
        null_deviance = Amounts(distribution, data).null_deviance()
        with self._naming_columns(X, data.shape[1]):
            deviance = 2 * data.total(_cost_of, distribution.loss, predict).value[0]
        return float(1 - deviance / null_deviance if null_deviance > 0 else deviance <= 0)


def _no_y(y: UserData, n_rows: int) -> Floats:
    return np.zeros(0)


def _means(distribution: Scalar, offset: Any, scores: Floats) -> Floats:
    scores = scores.ravel()
    scores += offset
    return distribution.means(scores)


def _means_beside_offset(
    distribution: Scalar, predict: Callable[..., Floats], rows: Rows
) -> Floats:
    return _means(distribution, rows.offset, predict(rows.X))


def _cost_of(rows: Rows, loss: Loss, predict: Callable[..., Floats]) -> Added:
    scores = predict(rows.X, rows.weights) + (0.0 if rows.offset is None else rows.offset)
    return _costs(without_columns(rows)._replace(offset=scores), loss, np.zeros((1, 1)))


def _costs(rows: Rows, loss: Loss, thetas: Floats) -> Added:
    """Then the weight. A mean that overflows, or lies outside the range, costs infinitely much."""
    costs = np.nan_to_num(loss.costs(rows, thetas), nan=np.inf, posinf=np.inf)
    return Added(np.append(costs, len(rows.y) if rows.weights is None else rows.weights.sum()))


def _targets_of(distribution: Scalar) -> TargetCheck:
    return functools.partial(
        arrays.as_targets_within, *distribution.limits, distribution.range_advice
    )


class AmountRows(Supervised):
    """Its y holds numbers of a Scalar distribution."""

    loss_scorer = ""

    def __init__(self, model: AmountRegressor, given: Given, *, is_penalised: bool) -> None:
        self.distribution, self.fit_intercept = model._distribution(), bool(model.fit_intercept)
        y = given.y if hasattr(given.y, "ndim") else arrays.as_array(given.y, "y")
        self.training = model._training(
            given._replace(y=y), _targets_of(self.distribution), is_penalised=is_penalised
        )
        if y.ndim == 2:
            warn_of_column_y()
        self.data, self.is_normal = self.training.data, isinstance(self.distribution, Normal)
        self.is_penalised = is_penalised and bool(self.training.mix.factors.any())

    def problem(self) -> Problem:
        family = Amounts(self.distribution, self.data)
        with self.training.encoding.naming_columns():
            found = self.data.total(survey)
            if not self.is_penalised:
                found.columns.refuse_underflow()
        intercept = Intercept.FREE if self.fit_intercept else Intercept.NONE
        problem = Problem(self.data, family, found, intercept, self.training.precision)
        if math.isinf(problem.null_theta[0, 0]):
            raise ValueError(
                f"The mean of y is {family.mean:g} in the training rows, which no finite intercept "
                "predicts: no optimum exists. Fit more rows, or use another distribution."
            )
        if not math.isfinite(problem.null_cost):
            raise ValueError(
                "With coefficients of 0, the means overflow or lie outside their range. Pass the "
                "offset as a logarithm, as in np.log(exposure); with link='identity', fit an "
                "intercept and no offset."
            )
        return problem

    def equations(self) -> Iterator[Equation]:
        yield Equation(self.problem(), np.zeros(1, np.intp), None)

    def bundle(self, mix: Mix, n_alphas: int) -> Bundle:
        if self.is_normal:
            arguments = self.data.map(_less_offset), self.training.precision, self.fit_intercept
            with self.training.encoding.naming_columns():
                return Squares.for_path(*arguments, mix, n_alphas).bundle(mix)
        problem = self.problem()
        columns, curvature = problem.survey.columns, problem.family.curvature_unit / 4
        net = mix.net(columns)
        solver = GlmPath(problem, net)
        return Bundle([solver], [np.zeros(1, np.intp)], 1, net, columns, row_curvature=curvature)

    def split(self, folds: list[Fold], mix: Mix, n_alphas: int) -> Iterator[Self]:
        for fold in folds:
            part = copy.copy(self)
            part.data = fold.training(self.data)
            yield part

    def loss_sums(self, data: Data, thetas: Floats) -> Floats:
        sums: Floats = data.total(_costs, self.distribution.loss, thetas[..., 0].T).value
        sums[:-1] *= 2  # a cost is half a deviance
        return sums

    def coefficients(self, thetas: Floats) -> tuple[Floats, Any]:
        coef = self.training.encoding.to_coef(thetas[..., 1:, :])[..., 0, :]
        return coef, thetas[..., 0, :].take(0, axis=-1)


def _less_offset(rows: Rows) -> Rows:
    y = rows.y if rows.offset is None else rows.y - rows.offset
    return rows._replace(y=y[:, None], offset=None)
