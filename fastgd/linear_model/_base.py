"""What the estimators share: feature names, and prediction in memory or on Dask."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from fastgd._data.design import Design
from fastgd._data.rows import Data, is_dask
from fastgd._errors import not_fitted_error
from fastgd._input import arrays
from fastgd._input.ingest import TargetCheck, as_data, predict_lazily
from fastgd._input.parameters import require_one_of
from fastgd._types import Array, Floats, UserData


def _header(X: UserData) -> UserData:
    """Something with the columns of X that scikit-learn can look at without computing X."""
    return X._meta if is_dask(X) and hasattr(X, "columns") else X


class LinearModel(BaseEstimator):  # type: ignore[misc]
    coef_: Any
    intercept_: Any
    n_features_in_: int

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _training_data(
        self, X: UserData, y: UserData, sample_weight: UserData, as_y: TargetCheck
    ) -> tuple[Data, dict[str, Any]]:
        """The data, and the attributes that describe its columns, to set once the fit succeeds."""
        require_one_of(self, fit_intercept=(True, False))
        data = as_data(X, y, sample_weight, as_y, sparse=True)
        n_rows, n_columns = data.shape
        if not n_columns:
            raise ValueError(
                f"X has 0 feature(s) (shape={(n_rows, 0)}) while a minimum of 1 is required."
            )
        notes = BaseEstimator()
        if hasattr(X, "columns"):
            validate_data(notes, _header(X), skip_check_array=True)
        return data, {**vars(notes), "n_features_in_": n_columns}

    def _store(self, attributes: dict[str, Any]) -> None:
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.update(attributes)

    def _theta_for(self, X: UserData) -> Floats:
        """The weights, after a check of the column names of X."""
        theta = self._theta()
        if hasattr(X, "columns") or hasattr(self, "feature_names_in_"):
            validate_data(self, _header(X), reset=False, skip_check_array=True)
        return theta

    def _theta(self) -> Floats:
        """The kernels' (n + 1) x k weights, from attributes that users may have assigned."""
        if not hasattr(self, "coef_"):
            raise not_fitted_error(self)
        coef = np.atleast_2d(self.coef_.toarray() if arrays.is_sparse(self.coef_) else self.coef_)
        theta = np.empty((len(coef), coef.shape[1] + 1))
        theta[:, 0], theta[:, 1:] = getattr(self, "intercept_", 0.0), coef
        return theta.T

    def _predictor(
        self, theta: Floats, link: int, finish: Callable[[Floats], Array] | None = None
    ) -> Callable[[UserData], Array]:
        """A function of X that holds no reference to the model, so later fits cannot change it."""
        return functools.partial(_predict, type(self).__name__, theta, link, finish)


def _predict(
    model: str, theta: Floats, link: int, finish: Callable[[Floats], Array] | None, X: UserData
) -> Any:
    if is_dask(X):
        return predict_lazily(functools.partial(_predict, model, theta, link, finish), X)
    X = X if isinstance(X, Design) else arrays.as_design(X)
    arrays.check_width(X, len(theta) - 1, model)
    result = X.predict(theta, link)
    return result if finish is None else finish(result)
