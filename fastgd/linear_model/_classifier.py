"""The predictions of the logistic estimators."""

import functools
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy import sparse, special
from sklearn.base import ClassifierMixin

from fastgd._data.rows import Added, Rows
from fastgd._errors import no_weight_error
from fastgd._input.ingest import Given
from fastgd._input.labels import as_labels, find_classes, refuse_measurements
from fastgd._kernels import kernels
from fastgd._types import Array, Floats, UserData
from fastgd.linear_model._base import LinearModel


class LinearClassifier(ClassifierMixin, LinearModel):  # type: ignore[misc]
    classes_: Array
    _one_vs_rest = False

    def decision_function(self, X: UserData) -> Any:
        """Return the scores: of shape (m, k), or (m,) for the second of two classes."""
        theta = self._theta_for(X)
        return self._predictor(theta, kernels.IDENTITY, np.ravel if theta.shape[1] == 1 else None)(
            X
        )

    def predict(self, X: UserData) -> Any:
        """Return the most probable class of each row."""
        return self._classifier(X)(X)

    def _classifier(self, X: UserData) -> Callable[..., Array]:
        theta = self._theta_for(X)
        top = functools.partial(_top, np.asarray(self.classes_))
        return self._predictor(theta, kernels.IDENTITY, top)

    def predict_proba(self, X: UserData) -> Any:
        """Return the (m, k) probabilities, in the order of ``classes_``. Each row sums to 1."""
        theta = self._theta_for(X)
        if theta.shape[1] == 1:  # two sigmoids, since 1 - p would lose the digits of a small rest
            return self._predictor(theta * [-1.0, 1.0], kernels.SIGMOID)(X)
        link = kernels.NORMALISED_SIGMOID if self._one_vs_rest else kernels.SOFTMAX
        return self._predictor(theta, link)(X)

    def predict_log_proba(self, X: UserData) -> Any:
        """Return the logarithms of `predict_proba`, finite even where it underflows."""
        theta = self._theta_for(X)
        finish = functools.partial(_log_probabilities, self._one_vs_rest)
        return self._predictor(theta, kernels.IDENTITY, finish)(X)

    def score(self, X: UserData, y: UserData, sample_weight: UserData = None) -> float:
        """Return the weighted share of the rows that are classified correctly."""
        arguments = self._classifier(X), np.asarray(self.classes_)
        total = self._scored(Given(X, y, sample_weight), as_labels, _count_correct, *arguments)
        correct, weight = total.value
        if not weight:
            raise no_weight_error()
        return float(correct / weight)

    def sparsify(self) -> Self:
        """Store ``coef_`` as a sparse matrix."""
        self.coef_ = sparse.csr_matrix(self._theta()[1:].T)
        return self

    def densify(self) -> Self:
        """Store ``coef_`` as an array, as `fit` does."""
        self.coef_ = self._theta()[1:].T.copy()
        return self


def _top(classes: Array, scores: Floats) -> Array:
    binary = scores.shape[1] == 1
    return classes.take((scores[:, 0] > 0).view(np.uint8) if binary else scores.argmax(axis=1))


def _log_probabilities(one_vs_rest: bool, scores: Floats) -> Any:
    if scores.shape[1] == 1:
        return special.log_expit(scores * [-1.0, 1.0])
    return special.log_softmax(special.log_expit(scores) if one_vs_rest else scores, axis=1)


def _count_correct(rows: Rows, classify: Callable[..., Array], classes: Array) -> Added:
    labels, _ = find_classes(rows.y)
    known = set(classes.tolist())
    refuse_measurements(labels[[label not in known for label in labels.tolist()]], most_fractions=0)
    predicted = classify(rows.X, rows.weights)
    if isinstance(labels[0], str) != isinstance(predicted[0], str):
        raise ValueError(f"y has labels such as {labels[0]!r}; the model has {predicted[0]!r}.")
    correct = predicted == rows.y
    if rows.weights is None:
        return Added(np.array([np.count_nonzero(correct), len(correct)], np.float64))
    return Added(np.array([rows.weights.sum(where=correct), rows.weights.sum()]))
