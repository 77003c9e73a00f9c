"""The LogisticRegression estimator."""

import math
from typing import Any, Self

import numpy as np
from sklearn.callback import CallbackSupportMixin, with_callbacks

from fastgd._input.ingest import Given
from fastgd._input.parameters import as_amount, as_count, as_share, require_one_of
from fastgd._kernels import with_team
from fastgd._solvers.elastic_net import Mix
from fastgd._solvers.glm.problem import Intercept
from fastgd._solvers.paths.glm import solve_net
from fastgd._types import UserData
from fastgd.linear_model._base import Training
from fastgd.linear_model._classification import Classification
from fastgd.linear_model._classifier import LinearClassifier
from fastgd.linear_model._reporting import Monitor, Reporter
from fastgd.linear_model._task import Penalised

_OPTIONS = {
    "solver": ("lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga"),
    "multi_class": ("auto", "multinomial", "ovr", "deprecated"),
    "penalty": ("auto", "l2", "l1", "elasticnet", None, "deprecated"),
    "dual": (False, True, "deprecated"),
    "warm_start": (False, True),
}


class LogisticRegression(CallbackSupportMixin, LinearClassifier, Penalised):  # type: ignore[misc]
    """Penalised logistic regression, fitted to its optimum with no tuning and no scaling.

    As scikit-learn's, it minimises ``C * sum(weight * log_loss)`` plus
    ``l1_ratio * sum(abs(coef_)) + (1 - l1_ratio) * sum(coef_**2) / 2``. X may be dense,
    sparse, a frame with text and categorical columns, or a Dask collection.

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
    l1_ratio : float, default 0.0
        The share of the L1 penalty, under which coefficients become exactly 0.
    penalty : {"auto", "l2", "l1", "elasticnet"} or None, default "auto"
        "l2" and "l1" overrule ``l1_ratio``, and None means ``C=np.inf``.
    penalty_factor : array-like of shape (n,), dict or None, default None
        Multiplies the penalty of each column of X; 0 leaves it free. A dict goes by label.
    standardize : bool, default False
        Penalise as if the numeric columns had unit variance. ``coef_`` stays in their own units.
    solver : str, default "lbfgs"
        Any of scikit-learn's. All give the same fit, but "liblinear" penalises the intercept too.
    intercept_scaling : float, default 1
        With "liblinear", the intercept is divided by this in the penalty.
    dual, random_state, n_jobs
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
        penalty: str | None = "auto",
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        solver: str = "lbfgs",
        random_state: Any = None,
        n_jobs: int | None = None,
        intercept_scaling: float = 1,
        penalty_factor: Any = None,
        standardize: bool = False,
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
        self.penalty_factor = penalty_factor
        self.standardize = standardize

    @with_callbacks  # type: ignore[untyped-decorator]
    @with_team
    def fit(self, X: UserData, y: UserData, sample_weight: UserData = None) -> Self:
        """Fit to X of shape (m, n), labels of shape (m,) and optional weights of shape (m,)."""
        given = Given(X, y, sample_weight)
        rows = self._prepare(given, is_penalised=bool(self._penalty_strength()))
        most_steps = len(rows.plan.tasks) * self._stopping()["max_iter"]
        reporter = Reporter(self, given, most_steps)
        self._store(self._fitted(rows, reporter))
        reporter.finish()
        return self

    def _prepare(self, given: Given, *, is_penalised: bool) -> Classification:
        require_one_of(self, **_OPTIONS)
        is_liblinear = self.solver == "liblinear"
        intercept = Intercept.PENALISED if is_liblinear and is_penalised else Intercept.FREE
        return Classification(
            self,
            given,
            is_penalised=is_penalised,
            intercept=intercept if self.fit_intercept else Intercept.NONE,
            one_vs_rest=self.multi_class == "ovr" or (self.multi_class == "auto" and is_liblinear),
        )

    def _mix(self, training: Training) -> Mix:
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            raise ValueError('penalty="elasticnet" needs an l1_ratio between 0 and 1.')
        l1_ratio = as_share(0.0 if self.l1_ratio is None else self.l1_ratio, "l1_ratio")
        mix = training.mix._replace(
            l1_ratio={"l1": 1.0, "l2": 0.0}.get(self.penalty or "", l1_ratio)
        )
        if self.solver == "liblinear" and self.fit_intercept:
            # liblinear's intercept is the coefficient of a constant column of this value.
            scaling = as_amount(self.intercept_scaling, "intercept_scaling", positive=True)
            return mix._replace(intercept_scale=1 / scaling)
        return mix

    def _stopping(self) -> dict[str, Any]:
        return {"tol": as_amount(self.tol, "tol"), "max_iter": as_count(self.max_iter, "max_iter")}

    def _fitted(self, rows: Classification, reporter: Reporter | None = None) -> dict[str, Any]:
        training, plan, alpha = rows.training, rows.plan, self._penalty_strength()
        net = self._mix(training).net(rows.found.survey.columns)
        is_penalised = bool(alpha and training.mix.factors.any())
        theta = np.zeros((len(net.l1), plan.n_outputs), order="F")
        start = self._warm_theta(training, plan.n_outputs) if self.warm_start else None

        def fitted() -> dict[str, Any]:
            return {**rows.attributes(plan.with_absent_classes(theta)), "solver_": "lbfgs"}

        n_iter, curves = np.zeros(plan.n_outputs if plan.one_vs_rest else 1, np.int32), []
        for task, problem in zip(plan.tasks, rows.problems(), strict=True):
            name = f"Class {rows.found.classes[task.outputs[0]]}" if plan.one_vs_rest else ""
            monitor = Monitor(reporter, fitted, name, theta, task.outputs, problem.family.weight)
            own_start = None if start is None else start[:, task.outputs]
            fit = solve_net(problem, net, alpha, own_start, monitor=monitor, **self._stopping())
            rows.warn_of_fit(fit, name, problem, net, is_penalised=is_penalised)
            n_iter[task.outputs[0] * plan.one_vs_rest] = fit.n_iter
            curves.append(monitor.costs)

        rounds = np.arange(n_iter.max() + 1)
        loss_curve = sum((np.take(curve, rounds, mode="clip") for curve in curves), rounds * 0.0)
        return {**fitted(), "n_iter_": n_iter, "loss_curve_": loss_curve}

    def _penalty_strength(self) -> float:
        alpha = as_amount(self.alpha, "alpha")
        if self.C in (1, "deprecated"):  # the latter is scikit-learn's default
            return 0.0 if self.penalty is None else alpha
        if alpha != 1:
            raise ValueError(f"alpha={alpha:g} and C={self.C!r} are both set. Set only one.")
        unpenalised = self.penalty is None or math.inf == self.C
        return 0.0 if unpenalised else 1 / as_amount(self.C, "C", positive=True)
