"""The Ridge and LinearRegression estimators."""

from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin

from fastgd._errors import warn_unconverged
from fastgd._input.ingest import Given
from fastgd._input.parameters import as_amounts, as_count, require_one_of
from fastgd._kernels import with_team
from fastgd._solvers.elastic_net import Mix
from fastgd._solvers.least_squares import solve
from fastgd._solvers.least_squares.solution import Solution, Spectrum, refuse_other_count
from fastgd._types import Floats, UserData
from fastgd.linear_model._base import Training
from fastgd.linear_model._regression import LinearRegressor, Regression
from fastgd.linear_model._task import Penalised, warn_unless_converged

_UNCHECKED = (
    "The fit failed its check: the residuals are not orthogonal to the columns, which are too "
    "nearly dependent for float64. Drop some columns, or use Ridge with a larger alpha."
)
_UNCONVERGED = (
    "The sparse solver did not converge: the weights may not be the optimum, or not of minimum "
    "norm. Scale the columns, use Ridge with a larger alpha or max_iter, or pass a dense X."
)
_SOLVERS = ("auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs")

_STOPPING = {"tol": 1e-5, "max_iter": 1000}  # where the optimum must be iterated to


def _solve(
    rows: Regression, mix: Mix, alphas: Floats, max_iter: int | None
) -> tuple[Solution, dict[str, Any]]:
    data, encoding, precision, *_ = rows.training
    if mix.positive:
        bundle = rows.bundle(mix, 1)
        refuse_other_count(alphas, bundle.n_outputs)
        stopping = _STOPPING | {"max_iter": max_iter or _STOPPING["max_iter"]}
        fits = bundle.follow(alphas[None], None, **stopping)
        warn_unless_converged(fits.has_converged, alphas[None], int(stopping["max_iter"]))
        theta = fits.thetas[0]
        return Solution(theta[1:], theta[0], True, n_iter=fits.n_iter[0]), rows.attributes(theta)
    alphas = alphas * mix.factors.any()
    with encoding.naming_columns():
        solution = solve(
            data, alphas, precision, fit_intercept=rows.fit_intercept, max_iter=max_iter, mix=mix
        )
    if solution.spectrum:
        length = min(data.shape[0], encoding.n_coefs)
        solution = solution._replace(spectrum=solution.spectrum._replace(length=length))
    if not solution.converged:
        warn_unconverged(_UNCHECKED if solution.n_iter is None else _UNCONVERGED)
    intercept = solution.intercept * rows.fit_intercept
    return solution, rows.attributes(np.vstack([intercept, solution.coef]))


class Ridge(MultiOutputMixin, LinearRegressor, Penalised):  # type: ignore[misc]
    """Least squares with an L2 penalty: ``sum(weight * error**2) + alpha * sum(coef_**2)``.

    X may be dense, sparse, a frame with text and categorical columns, or a Dask collection, and
    y may have several columns.

    Parameters
    ----------
    alpha : float or array-like of shape (targets,), default 1.0
        The strength of the penalty.
    fit_intercept : bool, default True
        The intercept is not penalised.
    max_iter : int or None, default None
        The most iterations on large sparse data or many levels; None means 10,000.
    positive : bool, default False
        Keep the coefficients, but not the intercept, at 0 or above.
    penalty_factor : array-like of shape (n,), dict or None, default None
        Multiplies the penalty of each column of X; 0 leaves it free. A dict goes by label.
    standardize : bool, default False
        Penalise as if the numeric columns had unit variance. ``coef_`` stays in their own units.
    solver : str, default "auto"
        Any of scikit-learn's; all give the same fit.
    copy_X, tol, random_state
        Accepted, and without effect: X is never modified, and the fit runs to the optimum.

    Attributes
    ----------
    coef_ : ndarray of shape (n,) for one target, else (targets, n)
    intercept_ : float for a flat y, else ndarray of shape (targets,)
    n_iter_ : ndarray of shape (targets,)
        A direct solve counts as 1.
    solver_ : {"direct", "sparse_cg", "active_set"}
    coef_names_ : ndarray of str
        What each coefficient belongs to. A categorical column has one for each level.
    categories_ : dict
        The levels of each categorical column.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n,), if X had string column names

    Examples
    --------
    >>> Ridge(alpha=2.0).fit([[0], [1], [2]], [0, 2, 4]).coef_
    array([1.])
    """

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
        penalty_factor: Any = None,
        standardize: bool = False,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.solver = solver
        self.positive = positive
        self.random_state = random_state
        self.penalty_factor = penalty_factor
        self.standardize = standardize

    @with_team
    def fit(self, X: UserData, y: UserData, sample_weight: UserData = None) -> Self:
        """Fit to X of shape (m, n), y of shape (m,) or (m, targets), and optional weights."""
        is_penalised = bool(as_amounts(self.alpha, "alpha").any())
        self._store(
            self._fitted(self._prepare(Given(X, y, sample_weight), is_penalised=is_penalised))
        )
        return self

    def _prepare(self, given: Given, *, is_penalised: bool) -> Regression:
        require_one_of(self, solver=_SOLVERS, positive=(False, True))
        return Regression(self, given, is_penalised=is_penalised)

    def _mix(self, training: Training) -> Mix:
        return training.mix._replace(positive=bool(self.positive))

    def _stopping(self) -> dict[str, Any]:
        return _STOPPING

    def _fitted(self, rows: Regression) -> dict[str, Any]:
        alphas, max_iter = as_amounts(self.alpha, "alpha"), self.max_iter
        if max_iter is not None:
            max_iter = as_count(max_iter, "max_iter", positive=True)
        solution, attributes = _solve(rows, self._mix(rows.training), alphas, max_iter)
        if solution.n_iter is None:
            ones = np.ones(solution.coef.shape[1], np.int32)
            return {**attributes, "n_iter_": ones, "solver_": "direct"}
        solver = "active_set" if self.positive else "sparse_cg"
        return {**attributes, "n_iter_": solution.n_iter, "solver_": solver}


class LinearRegression(MultiOutputMixin, LinearRegressor):  # type: ignore[misc]
    """Plain least squares. Where many solutions fit equally well, it takes that of least norm.

    X may be dense, sparse, a frame with text and categorical columns, or a Dask collection, and
    y may have several columns.

    Parameters
    ----------
    fit_intercept : bool, default True
    positive : bool, default False
        Keep the coefficients, but not the intercept, at 0 or above.
    copy_X, tol, n_jobs
        Accepted, and without effect: X is never modified, and the fit runs to the optimum.

    Attributes
    ----------
    coef_ : ndarray of shape (n,) for a flat y, else (targets, n)
    intercept_ : float for a flat y, else ndarray of shape (targets,)
    rank_ : int, or None for large sparse X, many levels or ``positive``
        The rank of the centred X, decided on scaled columns and allowing for their dtype.
    singular_ : ndarray of shape (min(m, n),), or None likewise
        The singular values of the centred X, computed on first use.
    coef_names_ : ndarray of str
        What each coefficient belongs to. A categorical column has one for each level.
    categories_ : dict
        The levels of each categorical column.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n,), if X had string column names

    Examples
    --------
    >>> model = LinearRegression().fit([[4e9], [4e9 + 1], [4e9 + 2]], [1, 3, 5])
    >>> model.coef_
    array([2.])
    """

    _singular: Spectrum | Floats | None

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = 1e-6,
        n_jobs: int | None = None,
        positive: bool = False,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.tol = tol
        self.n_jobs = n_jobs
        self.positive = positive

    @with_team
    def fit(self, X: UserData, y: UserData, sample_weight: UserData = None) -> Self:
        """Fit to X of shape (m, n), y of shape (m,) or (m, targets), and optional weights."""
        rows = self._unpenalised_rows(Given(X, y, sample_weight))
        mix = rows.training.mix._replace(positive=bool(self.positive))
        solution, attributes = _solve(rows, mix, np.zeros(1), None)
        self._store({**attributes, "rank_": solution.rank, "_singular": solution.spectrum})
        return self

    def _unpenalised_rows(self, given: Given) -> Regression:
        require_one_of(self, positive=(False, True))
        return Regression(self, given, is_penalised=False, keeps_one_target=True)

    @property
    def singular_(self) -> Floats | None:
        """The singular values, computed on first use."""
        if isinstance(self._singular, Spectrum):
            self._singular = self._singular.values()
        return self._singular

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the singular values, not the means to find them."""
        fitted = {"_singular": self.singular_} if hasattr(self, "_singular") else {}
        return {**super().__getstate__(), **fitted}
