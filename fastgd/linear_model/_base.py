"""What the estimators share: encoding, feature names, and prediction in memory or on Dask."""

import inspect
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from fastgd._data.design import Design
from fastgd._data.rows import Data, Sum, is_dask
from fastgd._errors import not_fitted_error, refuse_non_finite
from fastgd._input import arrays, frames, order
from fastgd._input.contents import Contents, contents
from fastgd._input.encoding import Encoding
from fastgd._input.ingest import Given, TargetCheck, as_data, predict_lazily
from fastgd._input.parameters import as_penalty_factors, require_one_of
from fastgd._kernels import with_team
from fastgd._solvers.elastic_net import Mix
from fastgd._types import Array, Floats, UserData
from fastgd.linear_model._inference import summarise
from fastgd.linear_model.summary import Summary

_OF_SOME_FITS = ("feature_names_in_", "_labels", "_categories", "_free", "_has_offset")


class Training(NamedTuple):
    data: Data
    encoding: Encoding
    precision: Floats  # of each column of the design matrix
    attributes: dict[str, Any]  # that describe the columns, to set once the fit succeeds
    mix: Mix  # a ridge penalty with the user's factors and scaling


class LinearModel(BaseEstimator):  # type: ignore[misc]
    coef_: Any
    intercept_: Any
    n_features_in_: int
    # A fit on a frame stores these where it needs them.
    _labels: list[Any] | None = None  # of the columns, if they are not feature_names_in_
    _categories: dict[int, Array] | None = None  # by position
    _free: Collection[int] = ()  # the positions of those without a penalty
    _has_offset = False
    _takes_offset = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A model that was stored before a parameter existed gets its default."""
        super().__setstate__(_defaults(type(self)) | state)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @property
    def categories_(self) -> dict[Any, Array]:
        """The levels of each categorical column, by its label."""
        encoding = self._encoding()
        return {encoding.label_of(j): levels for j, levels in encoding.categories.items()}

    @property
    def coef_names_(self) -> Array:
        """What each coefficient belongs to, such as "distance" or "carrier[UA]"."""
        return np.array(self._encoding().coef_names(), dtype=object)

    @with_team
    def summary(
        self,
        X: UserData,
        y: UserData,
        *,
        sample_weight: UserData = None,
        offset: UserData = None,
        cov: str = "classical",
        groups: UserData = None,
        level: float = 0.95,
    ) -> Summary:
        """Return the standard errors, tests and intervals of an unpenalised fit.

        Parameters
        ----------
        X, y, sample_weight, offset
            Those of the fit. A weight is a precision: the row is the mean of so many observations.
        cov : {"classical", "HC0", "HC1", "HC2", "HC3", "cluster"}, default "classical"
            The model's own covariance; one that is robust to unequal variances; or one that is also
            robust to correlation within ``groups``.
        groups : array-like of shape (m,), default None
            The cluster of each row.
        level : float, default 0.95
            Of the confidence intervals.
        """
        theta, given = self._theta_for(X), Given(X, y, sample_weight, offset, groups)
        self._check_offset(offset)
        return summarise(self, theta, given, cov, level)

    def _unpenalised_rows(self, given: Given) -> Any:
        """Its Supervised rows, or None if the model has a penalty."""
        return None

    def _check_offset(self, offset: UserData) -> None:
        if offset is None and self._has_offset:
            raise ValueError(
                f"This {type(self).__name__} was fitted with an offset, and needs one here too. "
                "Pass offset=np.log(exposure), or offset=0 for the rate in a unit of exposure."
            )

    def _encoding(self) -> Encoding:
        if not hasattr(self, "coef_"):
            raise not_fitted_error(self)
        labels = self._labels or list(getattr(self, "feature_names_in_", ())) or None
        if self._categories:
            return Encoding(self.n_features_in_, labels, self._categories, free=self._free)
        return Encoding(np.shape(self.coef_)[-1], labels, {})

    def _training(
        self,
        given: Given,
        as_y: TargetCheck,
        *,
        is_penalised: bool,
    ) -> Training:
        require_one_of(self, fit_intercept=(True, False))
        if given.offset is not None and not self._takes_offset:
            raise ValueError(
                f"{type(self).__name__} takes no offset. TweedieRegressor is least squares with "
                "one, and BinomialRegressor logistic regression."
            )
        X, data = given.X, as_data(given, arrays.as_design, as_y)
        header, labels, notes = frames.header(X), order.column_names(X), BaseEstimator()
        n_rows, n_features = data.shape
        if not n_features:
            raise ValueError(
                f"X has 0 feature(s) (shape={(n_rows, 0)}) while a minimum of 1 is required."
            )
        if labels is not None:
            validate_data(notes, header, skip_check_array=True)
        factors = as_penalty_factors(getattr(self, "penalty_factor", None), n_features, labels)
        is_free = (factors == 0) | (not is_penalised)
        found = Contents({}) if arrays.is_plain(header) else data.total(contents, is_free)
        encoding = Encoding.of(
            found, n_features, labels, is_free=is_free, fit_intercept=self.fit_intercept
        )
        attributes = {**vars(notes), "n_features_in_": n_features}
        if labels is not None and "feature_names_in_" not in attributes:
            attributes["_labels"] = labels
        if encoding.categories:
            attributes |= {"_categories": encoding.categories, "_free": encoding.free}
        if given.offset is not None:
            attributes["_has_offset"] = True
        precision = encoding.precision(frames.precision_of(X, n_features))
        data = data.map(encoding.training_rows)
        data = data._replace(shape=(n_rows, len(precision)), level_counts=encoding.level_counts)
        is_standardised = np.zeros(len(precision), bool)
        if hasattr(self, "standardize"):
            require_one_of(self, standardize=(False, True))
            is_standardised[: len(precision) - sum(encoding.level_counts)] = self.standardize
        mix = Mix(0.0, encoding.spread(factors), is_standardised)
        return Training(data, encoding, precision, attributes, mix)

    def _scored(
        self,
        given: Given,
        as_y: TargetCheck,
        function: Callable[..., Sum],
        *arguments: Any,
    ) -> Sum:
        """The total of a function over the rows, which are not encoded yet."""
        data = as_data(given, arrays.as_design, as_y, reread=False)
        with self._naming_columns(given.X, data.shape[1]):
            return data.total(function, *arguments)

    @staticmethod
    def _naming_columns(X: UserData, n_columns: int) -> AbstractContextManager[None]:
        return Encoding(n_columns, order.column_names(X), {}).naming_columns()

    def _store(self, attributes: dict[str, Any]) -> None:
        for name in _OF_SOME_FITS:
            self.__dict__.pop(name, None)
        self.__dict__.update(attributes)

    def _warm_theta(self, training: Training, n_outputs: int) -> Floats | None:
        """The fitted or assigned coefficients, unless the model says that they are another's."""
        if not hasattr(self, "coef_"):
            return None
        encoding, fitted = training.encoding, vars(self)
        for name in ("classes_", "_one_vs_rest", "feature_names_in_"):
            if name in fitted and not np.array_equal(
                fitted[name], training.attributes.get(name, ())
            ):
                return None
        theta = self._theta()
        refuse_non_finite("coef_ or intercept_", theta.T)
        if self._categories and self._encoding().coef_names() != encoding.coef_names():
            return None
        is_alike = theta.shape == (encoding.n_coefs + 1, n_outputs)
        return encoding.to_design(theta) if is_alike else None

    def _theta_for(self, X: UserData) -> Floats:
        """The weights, after a check of the column names of X."""
        theta = self._theta()
        if hasattr(X, "columns") or hasattr(self, "feature_names_in_"):
            header = frames.header(X) if hasattr(X, "columns") else X
            validate_data(self, header, reset=False, skip_check_array=True)
        if self._labels is not None:
            order.refuse_reordered(order.column_names(X), self._labels)
        return theta

    def _theta(self) -> Floats:
        """The (n + 1) x k weights, from attributes that users may have assigned."""
        if not hasattr(self, "coef_"):
            raise not_fitted_error(self)
        coef = np.atleast_2d(self.coef_.toarray() if arrays.is_sparse(self.coef_) else self.coef_)
        theta = np.empty((len(coef), coef.shape[1] + 1))
        theta[:, 0], theta[:, 1:] = getattr(self, "intercept_", 0.0), coef
        return theta.T

    def _predictor(
        self, theta: Floats, link: int, finish: Callable[[Floats], Array] | None = None
    ) -> Callable[..., Array]:
        encoding = self._encoding() if self._categories else None
        return _Predictor(type(self).__name__, theta, link, finish, encoding).predict


def _defaults(estimator: type) -> dict[str, Any]:
    parameters = inspect.signature(estimator).parameters.values()
    return {p.name: p.default for p in parameters if p.default is not p.empty}


class _Predictor(NamedTuple):
    """It holds no reference to the model, so later fits cannot change it."""

    model: str
    theta: Floats
    link: int
    finish: Callable[[Floats], Array] | None
    encoding: Encoding | None  # if there are categorical columns

    def predict(self, X: UserData, weights: Floats | None = None) -> Any:
        """Rows without weight may have any levels."""
        if is_dask(X):
            return predict_lazily(self.predict, X, self._on_zeros)
        design = arrays.as_table(X) if self.encoding else arrays.as_design(X)
        self._check_width(design)
        if isinstance(design, Design) and not hasattr(type(X), "columns"):
            return self._finished(design.predict(self.theta, self.link))
        encoding = self.encoding or Encoding(design.shape[1], order.column_names(X), {})
        with encoding.naming_columns():
            theta = encoding.to_design(self.theta)
            return self._finished(encoding.design(design, weights).predict(theta, self.link))

    def _on_zeros(self, zeros: Array) -> Array:
        self._check_width(zeros)
        return self._finished(np.zeros((1, self.theta.shape[1])))

    def _check_width(self, X: Any) -> None:
        n_fitted = self.encoding.n_features if self.encoding else len(self.theta) - 1
        arrays.check_width(X, n_fitted, self.model)

    def _finished(self, result: Floats) -> Array:
        return result if self.finish is None else self.finish(result)
