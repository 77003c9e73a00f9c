"""What the least-squares estimators share: their rows, and their predictions."""

import contextlib
import copy
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from fastgd._data.rows import Rows
from fastgd._errors import BadValueError
from fastgd._input import arrays
from fastgd._input.ingest import Given
from fastgd._kernels import kernels
from fastgd._solvers.elastic_net import Mix
from fastgd._solvers.glm.families import Amounts
from fastgd._solvers.glm.problem import Intercept, Problem
from fastgd._solvers.paths.bundle import Bundle
from fastgd._solvers.paths.least_squares import Squares, prefers_moments
from fastgd._statistics.distributions import Normal
from fastgd._statistics.folds import Fold, FoldMoments
from fastgd._statistics.moments import Moments, target_moments
from fastgd._statistics.r2 import Errors, prediction_errors
from fastgd._statistics.survey import survey
from fastgd._types import Array, Floats, UserData
from fastgd.linear_model._base import LinearModel
from fastgd.linear_model._task import Equation, Supervised

_MOST_FOLD_VALUES = 4e7  # of all the folds' moments, which with their merges stay under 1 GB


class Regression(Supervised):
    """keeps_one_target has coef_ stay 2-D for a y of one column, as in LinearRegression."""

    loss_scorer = "neg_mean_squared_error"

    def __init__(
        self,
        model: LinearModel,
        given: Given,
        *,
        is_penalised: bool,
        keeps_one_target: bool = False,
    ) -> None:
        y = given.y if hasattr(given.y, "ndim") else arrays.as_array(given.y, "y")
        self.training = model._training(
            given._replace(y=y), arrays.as_target_columns, is_penalised=is_penalised
        )
        self.data, self.fit_intercept = self.training.data, bool(model.fit_intercept)
        self.is_flat, self.keeps_one_target = y.ndim == 1, keeps_one_target
        self.row_losses = _squared_errors
        self.moments: Moments | None = None
        self.of_folds: FoldMoments | None = None
        self._squares: Squares | None = None

    def squares(self, mix: Mix, n_alphas: int) -> Squares:
        if self._squares is None:
            arguments = self.data, self.training.precision, self.fit_intercept
            with self.training.encoding.naming_columns():
                if self.moments:
                    self._squares = Squares(*arguments, self.moments)
                else:
                    self._squares = Squares.for_path(*arguments, mix, n_alphas)
        return self._squares

    def bundle(self, mix: Mix, n_alphas: int) -> Bundle:
        return self.squares(mix, n_alphas).bundle(mix)

    def split(self, folds: list[Fold], mix: Mix, n_alphas: int) -> Iterator[Self]:
        is_small = len(folds) * self.data.shape[1] ** 2 <= _MOST_FOLD_VALUES
        if is_small and prefers_moments(self.data, mix, n_alphas * len(folds)):
            # A bad value is left for the whole rows to report, with its true position.
            with contextlib.suppress(BadValueError):
                self.of_folds = FoldMoments.of(self.data, folds)
        self.moments = self.of_folds and self.of_folds.whole
        each = self.of_folds.training if self.of_folds else [None] * len(folds)
        return map(self.training_fold, folds, each)

    def training_fold(self, fold: Fold, moments: Moments | None = None) -> Self:
        part = copy.copy(self)
        part.data, part.moments, part._squares = fold.training(self.data), moments, None
        return part

    def held_out_loss(self, index: int, fold: Fold, thetas: Floats) -> Floats:
        errors = self.of_folds and self.of_folds.held_out[index].mean_squared_errors(thetas)
        return super().held_out_loss(index, fold, thetas) if errors is None else errors

    def warn_of_path(self, mix: Mix, theta: Floats) -> None:
        return  # an optimum always exists

    def equations(self) -> Iterator[Equation]:
        with self.training.encoding.naming_columns():
            found, n_targets = self.data.total(survey), len(self.data.total(target_moments).mean)
        intercept = Intercept.FREE if self.fit_intercept else Intercept.NONE
        for target in range(n_targets):
            data = self.data.map(_with_target, target)
            family, labels = Amounts(Normal(), data), [f"y{target}"] if n_targets > 1 else None
            problem = Problem(data, family, found, intercept, self.training.precision)
            yield Equation(problem, np.array([target]), labels)

    def as_given(self, y: Array) -> Array:
        return y[:, 0] if self.is_flat else y

    def coefficients(self, thetas: Floats) -> tuple[Floats, Any]:
        coef, intercept = self.training.encoding.to_coef(thetas[..., 1:, :]), thetas[..., 0, :]
        if thetas.shape[-1] == 1 and (self.is_flat or not self.keeps_one_target):
            coef = coef[..., 0, :]
        if not self.fit_intercept and thetas.ndim == 2:
            return coef, 0.0
        return coef, intercept.take(0, axis=-1) if self.is_flat else intercept.copy()


def _with_target(rows: Rows, target: int) -> Rows:
    return rows._replace(y=rows.y[:, target])


def _squared_errors(y: Array, scores: Floats) -> Floats:
    scores -= y[:, None]
    errors: Floats = np.square(scores, scores).mean(axis=2)
    return errors


class LinearRegressor(RegressorMixin, LinearModel):  # type: ignore[misc]
    def predict(self, X: UserData) -> Any:
        """Return the predictions: of shape (m,), or (m, targets) if ``coef_`` is 2-D."""
        theta = self._theta_for(X)
        flatten = np.ravel if np.ndim(self.coef_) == 1 else None
        return self._predictor(theta, kernels.IDENTITY, flatten)(X)

    def score(self, X: UserData, y: UserData, sample_weight: UserData = None) -> float:
        """Return R², averaged over the targets, as scikit-learn's ``r2_score`` does."""
        predict = self._predictor(self._theta_for(X), kernels.IDENTITY)
        return float(
            self._scored(
                Given(X, y, sample_weight), arrays.as_target_columns, _errors, predict
            ).r2()
        )


def _errors(rows: Rows, predict: Callable[..., Floats]) -> Errors:
    return prediction_errors(rows, predict(rows.X, rows.weights))
