"""The LogisticRegression estimator."""

import functools
import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy import sparse, special
from sklearn.base import ClassifierMixin
from sklearn.callback import CallbackSupportMixin, with_callbacks

from fastgd._data.rows import Added, Rows
from fastgd._errors import no_weight_error, refuse_non_finite, warn_caller, warn_of_column_y
from fastgd._input import arrays
from fastgd._input.encoding import Encoding
from fastgd._input.labels import as_labels, find_classes, refuse_identifiers, refuse_measurements
from fastgd._input.parameters import as_amount, as_count, require_one_of
from fastgd._kernels import kernels
from fastgd._solvers.glm.penalty import Penalty
from fastgd._solvers.glm.problem import Intercept
from fastgd._solvers.glm.solve import solve
from fastgd._types import Array, Floats, UserData
from fastgd.linear_model._base import LinearModel
from fastgd.linear_model._classes import Census, Plan, census, number_rows
from fastgd.linear_model._reporting import Monitor, Reporter, warn_of

_OPTIONS = {
    "solver": ("lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga"),
    "multi_class": ("auto", "multinomial", "ovr", "deprecated"),
    "penalty": ("l2", None, "deprecated"),
    "l1_ratio": (0, None),
    "dual": (False, True, "deprecated"),
    "warm_start": (False, True),
}


class LogisticRegression(CallbackSupportMixin, ClassifierMixin, LinearModel):  # type: ignore[misc]
    """L2-penalised logistic regression, fitted to its optimum with no tuning and no scaling.

    It minimises ``C * sum(weight * log_loss) + sum(coef_**2) / 2``, as scikit-learn's does. X may
    be dense, sparse, a frame with text and categorical columns, or a Dask collection.

    Parameters
    ----------
    C : float, default 1.0
        The inverse of the penalty's strength; ``np.inf`` for none.
    alpha : float, default 1.0
        ``1 / C``, as scikit-learn 1.10 spells it. Set one of the two.
    fit_intercept : bool, default True
    class_weight : dict, "balanced" or None, default None
        Multiplies ``sample_weight``. A class whose rows have no weight gets a probability near 0.
    multi_class : {"auto", "multinomial", "ovr"}, default "auto"
        One softmax model, or a binary model for each class against the rest. "auto" is the
        softmax, unless ``solver="liblinear"``.
    tol : float, default 1e-4
        The objective ends about ``tol**2`` (relative) above its minimum, in any units, and is
        shown to be within 100 times that. With no penalty, the fit then goes on to the last digits.
    max_iter : int, default 1000
        The most iterations; reaching it gives a ``ConvergenceWarning``.
    warm_start : bool, default False
        Start from ``coef_`` and ``intercept_``, fitted or assigned, unless the classes or the
        columns have changed.
    verbose : int, default 0
        If not 0, print the objective after each iteration.
    penalty, l1_ratio, dual
        Accepted with the values of an L2 model; ``penalty=None`` means ``C=np.inf``.
    solver : str, default "lbfgs"
        Any of scikit-learn's. All give the same fit, but "liblinear" penalises the intercept too.
    intercept_scaling : float, default 1
        With "liblinear", the intercept is divided by this in the penalty.
    random_state, n_jobs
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
    coef_names_ : ndarray of str
        What each coefficient belongs to. A categorical column has one for each level.
    categories_ : dict
        The levels of each categorical column.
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
        multi_class: str = "auto",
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
        require_one_of(self, **_OPTIONS)
        strength = self._penalty_strength()
        tol, max_iter = as_amount(self.tol, "tol"), as_count(self.max_iter, "max_iter")
        data, encoding, precision, attributes = self._training(
            X, y, sample_weight, _labels_to_fit, is_penalised=bool(strength)
        )
        n_columns = data.shape[1]
        intercept, penalty = self._intercept_and_penalty(n_columns, strength)
        data = data.map(number_rows)
        with encoding.naming_columns():
            found = data.total(census)
            _check_census(found, strength)
        multi_class = self.multi_class
        plan = Plan(
            found,
            self.class_weight,
            one_vs_rest=multi_class == "ovr" or (multi_class, self.solver) == ("auto", "liblinear"),
            free_intercept=intercept is Intercept.FREE,
        )
        attributes |= {
            "classes_": found.classes,
            "solver_": "lbfgs",
            "_one_vs_rest": plan.one_vs_rest,
        }
        theta = np.zeros((n_columns + 1, plan.n_outputs), order="F")
        start = self._warm_theta(attributes, encoding, plan.n_outputs)

        def fitted() -> dict[str, Any]:
            whole = plan.with_absent_classes(theta)
            return {
                **attributes,
                "coef_": encoding.to_coef(whole[1:]),
                "intercept_": whole[0].copy(),
            }

        reporter = Reporter(self, X, y, sample_weight, len(plan.tasks) * max_iter, fitted)
        n_iter = np.zeros(plan.n_outputs if plan.one_vs_rest else 1, np.int32)
        curves = []
        for task in plan.tasks:
            problem = task.problem(data, found, intercept, precision)
            name = f"Class {found.classes[task.outputs[0]]}" if plan.one_vs_rest else ""
            monitor = Monitor(reporter, name, theta, task.outputs, problem.family.weight)
            own_start = None if start is None else start[:, task.outputs]
            solution = solve(
                problem, penalty, own_start, tol=tol, max_iter=max_iter, monitor=monitor
            )
            warn_of(solution, name, encoding.name_of, is_penalised=bool(strength))
            n_iter[task.outputs[0] * plan.one_vs_rest] = solution.n_iter
            curves.append(monitor.costs)

        rounds = np.arange(n_iter.max() + 1)
        loss_curve = sum((np.take(curve, rounds, mode="clip") for curve in curves), rounds * 0.0)
        self._store({**fitted(), "n_iter_": n_iter, "loss_curve_": loss_curve})
        reporter.finish()
        return self

    def _penalty_strength(self) -> float:
        alpha = as_amount(self.alpha, "alpha")
        if self.C in (1, "deprecated"):  # the latter is scikit-learn's default
            return 0.0 if self.penalty is None else alpha
        if alpha != 1:
            raise ValueError(f"alpha={alpha:g} and C={self.C!r} are both set. Set only one.")
        unpenalised = self.penalty is None or math.inf == self.C
        return 0.0 if unpenalised else 1 / as_amount(self.C, "C", positive=True)

    def _intercept_and_penalty(self, n_columns: int, strength: float) -> tuple[Intercept, Penalty]:
        if self.solver == "liblinear" and self.fit_intercept and strength:
            # liblinear's intercept is the coefficient of a constant column of this value.
            scaling = as_amount(self.intercept_scaling, "intercept_scaling", positive=True)
            return Intercept.PENALISED, Penalty.ridge(n_columns, strength, strength / scaling**2)
        intercept = Intercept.FREE if self.fit_intercept else Intercept.NONE
        return intercept, Penalty.ridge(n_columns, strength)

    def _warm_theta(
        self, attributes: dict[str, Any], encoding: Encoding, n_outputs: int
    ) -> Floats | None:
        """The fitted or assigned coefficients, unless the model says that they are another's."""
        if not (self.warm_start and hasattr(self, "coef_")):
            return None
        for name in ("classes_", "_one_vs_rest", "feature_names_in_"):
            if name in vars(self) and not np.array_equal(
                vars(self)[name], attributes.get(name, ())
            ):
                return None
        theta = self._theta()
        refuse_non_finite("coef_ or intercept_", theta.T)
        if self._categories and self._encoding().coef_names() != encoding.coef_names():
            return None
        is_alike = theta.shape == (encoding.n_coefs + 1, n_outputs)
        return encoding.to_design(theta) if is_alike else None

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
        total = self._scored(X, y, sample_weight, as_labels, _count_correct, *arguments)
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


def _labels_to_fit(y: UserData, n_rows: int) -> Array:
    labels = as_labels(y, n_rows)
    if len((y if hasattr(y, "shape") else arrays.as_array(y, "y")).shape) == 2:
        warn_of_column_y()
    return labels


def _check_census(found: Census, strength: float) -> None:
    columns = found.survey.columns
    if not columns.weight:
        raise no_weight_error()
    if not strength:
        columns.refuse_underflow()
    refuse_identifiers(found.counts)
    if columns.n_rows > 20 and len(found.classes) > round(columns.n_rows / 2):  # scikit-learn's
        warn_caller(
            f"The number of unique classes is greater than 50% of the number of samples: y has "
            f"{len(found.classes)} in {columns.n_rows} rows. It may hold measurements or row IDs.",
            UserWarning,
        )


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
