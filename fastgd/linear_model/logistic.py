"""The LogisticRegression estimator."""

import functools
import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy import sparse, special
from sklearn import get_config
from sklearn.base import ClassifierMixin
from sklearn.callback import CallbackSupportMixin, with_callbacks

from fastgd._data.rows import Added, Rows
from fastgd._errors import no_weight_error, warn_of_column_y
from fastgd._input import arrays
from fastgd._input.ingest import as_data
from fastgd._input.labels import as_labels, find_classes, outcomes_and_weights
from fastgd._input.parameters import as_amount, as_count, require_one_of
from fastgd._kernels import kernels
from fastgd._solvers.glm.solve import LogisticFit
from fastgd._statistics.loss import Survey, number_rows, survey
from fastgd._types import Array, Floats, UserData
from fastgd.linear_model._base import LinearModel


class LogisticRegression(CallbackSupportMixin, ClassifierMixin, LinearModel):  # type: ignore[misc]
    """L2-penalised logistic regression, fitted to its optimum with no tuning and no scaling.

    It minimises ``C * sum(weight * log_loss) + sum(coef_**2) / 2``, as scikit-learn's does. X may
    be dense, sparse, a frame or a Dask collection.

    Parameters
    ----------
    C : float, default 1.0
        The inverse of the penalty's strength; ``np.inf`` for none.
    alpha : float, default 1.0
        ``1 / C``, as scikit-learn 1.10 spells it. Set one of the two.
    fit_intercept : bool, default True
        The intercept is not penalised.
    class_weight : dict, "balanced" or None, default None
        Multiplies ``sample_weight``. A class whose rows have no weight is left out of the model.
    multi_class : {"multinomial", "ovr"}, default "multinomial"
        One softmax model, or a binary model for each class against the rest.
    tol : float, default 1e-4
        Stop when the gradient, measured against the curvature and the objective, is this small.
        The objective is then about ``tol**2`` (relative) above its minimum, in any units.
    max_iter : int, default 1000
        The most iterations; reaching it gives a ``ConvergenceWarning``.
    warm_start : bool, default False
        Start from the last fit, if that had the same classes and columns.
    verbose : int, default 0
        If not 0, print the objective after each iteration.
    penalty, l1_ratio, dual
        Accepted with the values of an L2 model; ``penalty=None`` means ``C=np.inf``.
    solver, random_state, n_jobs, intercept_scaling
        Accepted, and without effect. See `set_num_threads` for threads.

    Attributes
    ----------
    classes_ : ndarray of shape (k,)
    coef_ : ndarray of shape (k, n), or (1, n) for two classes
    intercept_ : ndarray of shape (k,), or (1,) for two classes
    n_iter_ : ndarray of shape (1,), or (k,) for one-vs-rest
    loss_curve_ : ndarray of shape (max(n_iter_) + 1,)
        The objective over ``C * sum(weight)``, at the start and after each iteration; for
        one-vs-rest, the sum over the classes.
    solver_ : "lbfgs"
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n,), if X had string column names

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> round(LogisticRegression().fit(X, y).score(X, y), 3)
    0.958
    """

    classes_: Array
    _one_vs_rest = False

    def __init__(
        self,
        C: float = 1.0,
        *,
        alpha: float = 1.0,
        fit_intercept: bool = True,
        class_weight: dict[Any, float] | str | None = None,
        multi_class: str = "multinomial",
        tol: float = 1e-4,
        max_iter: int = 1000,
        warm_start: bool = False,
        verbose: int = 0,
        penalty: str | None = "l2",
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        solver: str = "lbfgs",
        random_state: Any = None,
        n_jobs: int | None = None,
        intercept_scaling: float = 1,
    ) -> None:
        self.C = C
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.multi_class = multi_class
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.verbose = verbose
        self.penalty = penalty
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.solver = solver
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.intercept_scaling = intercept_scaling

    @with_callbacks  # type: ignore[untyped-decorator]
    def fit(self, X: UserData, y: UserData, sample_weight: UserData = None) -> Self:
        """Fit to X of shape (m, n), labels of shape (m,) and optional weights of shape (m,)."""
        require_one_of(
            self,
            multi_class=("multinomial", "ovr"),
            penalty=("l2", None, "deprecated"),
            l1_ratio=(0, None),
            dual=(False, True, "deprecated"),
            warm_start=(False, True),
        )
        penalty = self._penalty_strength()
        tol = as_amount(self.tol, "tol")
        max_iter = as_count(self.max_iter, "max_iter")
        data, attributes = self._training_data(X, y, sample_weight, _labels_to_fit)
        data = data.map(number_rows)
        found: Survey = data.total(survey)
        if not found.columns.weight:
            raise no_weight_error()
        classes, models = outcomes_and_weights(
            found.classes, found.class_totals, self.class_weight, self.multi_class == "ovr"
        )
        attributes |= {"classes_": classes, "solver_": "lbfgs", "_one_vs_rest": len(models) > 1}
        start = self._warm_theta(attributes)

        context = self._init_callback_context(max_subtasks=len(models) * max_iter)
        # With routing on, it is an error to offer weights to callbacks that did not ask for them.
        offers_weights = sample_weight is not None and not get_config()["enable_metadata_routing"]
        metadata = {"sample_weight": sample_weight} if offers_weights else None
        report = {"estimator": self, "X": X, "y": y, "metadata": metadata}
        context.call_on_fit_task_begin(**report)
        n_outputs = len(classes) if len(classes) > 2 else 1
        theta = np.zeros((data.shape[1] + 1, n_outputs))
        curves = []
        for index, model in enumerate(models):
            own = slice(index, index + 1) if len(models) > 1 else slice(None)
            fit = LogisticFit(data, found, *model, penalty, bool(self.fit_intercept))

            def so_far(fit: LogisticFit = fit, own: slice = own) -> dict[str, Any]:
                theta[:, own] = fit.theta
                return {**attributes, "coef_": theta[1:].T.copy(), "intercept_": theta[0].copy()}

            for _ in fit.steps(None if start is None else start[:, own], tol, max_iter):
                if self.verbose:
                    name = f"Class {classes[index]}, i" if len(models) > 1 else "I"
                    print(f"{name}teration {len(fit.costs) - 1}: {fit.costs[-1] / fit.weight:.12g}")
                step = context.subcontext(task_name="iteration")
                step.call_on_fit_task_begin(**report, reconstruction_attributes=so_far)
                if step.call_on_fit_task_end(**report, reconstruction_attributes=so_far):
                    break
            fitted = so_far()
            curves.append(np.divide(fit.costs, fit.weight))

        lengths = np.array([len(curve) for curve in curves], np.int32)
        rounds = np.arange(lengths.max())
        total_curve = sum(curve.take(rounds, mode="clip") for curve in curves)
        self._store({**fitted, "n_iter_": lengths - 1, "loss_curve_": total_curve})
        context.call_on_fit_task_end(**report, reconstruction_attributes={})
        return self

    def _penalty_strength(self) -> float:
        alpha = as_amount(self.alpha, "alpha")
        if self.C in (1, "deprecated"):  # the latter is scikit-learn's default
            return 0.0 if self.penalty is None else alpha
        if alpha != 1:
            raise ValueError(f"alpha={alpha:g} and C={self.C!r} are both set. Set only one.")
        unpenalised = self.penalty is None or math.inf == self.C
        return 0.0 if unpenalised else 1 / as_amount(self.C, "C", positive=True)

    def _warm_theta(self, attributes: dict[str, Any]) -> Floats | None:
        described = ("classes_", "_one_vs_rest", "n_features_in_", "feature_names_in_")
        if self.warm_start and all(
            np.array_equal(getattr(self, name, None), attributes.get(name))  # type: ignore[arg-type]
            for name in described
        ):
            return self._theta()
        return None

    def decision_function(self, X: UserData) -> Any:
        """Return the scores: of shape (m, k), or (m,) for the second of two classes."""
        theta = self._theta_for(X)
        return self._predictor(theta, kernels.IDENTITY, np.ravel if theta.shape[1] == 1 else None)(
            X
        )

    def predict(self, X: UserData) -> Any:
        """Return the most probable class of each row."""
        return self._classifier(X)(X)

    def _classifier(self, X: UserData) -> Callable[[UserData], Array]:
        theta = self._theta_for(X)
        return self._predictor(theta, kernels.IDENTITY, functools.partial(_top, self.classes_))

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
        classify = self._classifier(X)
        data = as_data(X, y, sample_weight, as_labels, sparse=True, reread=False)
        correct, weight = data.total(_count_correct, classify).value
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


def _labels_to_fit(y: UserData, n_rows: int) -> Array:
    labels = as_labels(y, n_rows)
    if len((y if hasattr(y, "shape") else arrays.as_array(y, "y")).shape) == 2:
        warn_of_column_y()
    return labels


def _top(classes: Array, scores: Floats) -> Array:
    binary = scores.shape[1] == 1
    return classes.take((scores[:, 0] > 0).view(np.uint8) if binary else scores.argmax(axis=1))


def _log_probabilities(one_vs_rest: bool, scores: Floats) -> Any:
    if scores.shape[1] == 1:
        return special.log_expit(scores * [-1.0, 1.0])
    return special.log_softmax(special.log_expit(scores) if one_vs_rest else scores, axis=1)


def _count_correct(rows: Rows, classify: Callable[[UserData], Array]) -> Added:
    labels, _ = find_classes(rows.y)  # for its errors
    predicted = classify(rows.X)
    if isinstance(labels[0], str) != isinstance(predicted[0], str):
        raise ValueError(f"y has labels such as {labels[0]!r}; the model has {predicted[0]!r}.")
    correct = predicted == rows.y
    if rows.weights is None:
        return Added(np.array([np.count_nonzero(correct), len(correct)], np.float64))
    return Added(np.array([rows.weights.sum(where=correct), rows.weights.sum()]))
