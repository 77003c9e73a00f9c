"""The Ridge and LinearRegression estimators."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from fastgd._data.rows import Rows
from fastgd._errors import warn_unconverged
from fastgd._input import arrays
from fastgd._input.parameters import as_amount, as_count, require_one_of
from fastgd._kernels import kernels
from fastgd._solvers.least_squares import solve
from fastgd._solvers.least_squares.solution import Solution, Spectrum
from fastgd._statistics.r2 import Errors, prediction_errors
from fastgd._types import Floats, UserData
from fastgd.linear_model._base import LinearModel

_UNCHECKED = (
    "The fit failed its check: the residuals are not orthogonal to the columns, which are too "
    "nearly dependent for float64. Drop some columns, or use Ridge with a larger alpha."
)
_UNCONVERGED = (
    "The sparse solver did not converge: the weights may not be the optimum, or not of minimum "
    "norm. Scale the columns, use Ridge with a larger alpha or max_iter, or pass a dense X."
)
_SOLVERS = ("auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs")


class _LeastSquares(MultiOutputMixin, RegressorMixin, LinearModel):  # type: ignore[misc]
    def _solve(
        self, X: UserData, y: UserData, weights: UserData, alphas: Floats, max_iter: int | None
    ) -> tuple[Solution, dict[str, Any]]:
        require_one_of(self, positive=(False,))
        y = y if hasattr(y, "ndim") else arrays.as_array(y, "y")
        data, encoding, precision, attributes = self._training(
            X, y, weights, arrays.as_target_columns, is_penalised=bool(alphas.any())
        )
        with encoding.naming_columns():
            solution = solve(
                data, alphas, precision, fit_intercept=bool(self.fit_intercept), max_iter=max_iter
            )
        if solution.spectrum:
            length = min(data.shape[0], encoding.n_coefs)
            solution = solution._replace(spectrum=solution.spectrum._replace(length=length))
        if not solution.converged:
            warn_unconverged(_UNCHECKED if solution.n_iter is None else _UNCONVERGED)
        coef, intercept = encoding.to_coef(solution.coef), solution.intercept
        if y.ndim == 1:
            coef, intercept = coef[0], intercept[0]
        attributes |= {"coef_": coef, "intercept_": intercept if self.fit_intercept else 0.0}
        return solution, attributes

    def predict(self, X: UserData) -> Any:
        """Return the predictions: of shape (m,), or (m, targets) if ``coef_`` is 2-D."""
        theta = self._theta_for(X)
        flatten = np.ravel if np.ndim(self.coef_) == 1 else None
        return self._predictor(theta, kernels.IDENTITY, flatten)(X)

    def score(self, X: UserData, y: UserData, sample_weight: UserData = None) -> float:
        """Return R², averaged over the targets, as scikit-learn's ``r2_score`` does."""
        predict = self._predictor(self._theta_for(X), kernels.IDENTITY)
        return float(
            self._scored(X, y, sample_weight, arrays.as_target_columns, _errors, predict).r2()
        )


def _errors(rows: Rows, predict: Callable[..., Floats]) -> Errors:
    return prediction_errors(rows, predict(rows.X, rows.weights))


class Ridge(_LeastSquares):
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
    positive : False
        Accepted with this value only.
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
    solver_ : {"direct", "sparse_cg"}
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
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.solver = solver
        self.positive = positive
        self.random_state = random_state

    def fit(self, X: UserData, y: UserData, sample_weight: UserData = None) -> Self:
        """Fit to X of shape (m, n), y of shape (m,) or (m, targets), and optional weights."""
        require_one_of(self, solver=_SOLVERS)
        alphas = np.array([as_amount(alpha, "alpha") for alpha in np.ravel(self.alpha)])
        max_iter = self.max_iter
        if max_iter is not None:
            max_iter = as_count(max_iter, "max_iter", positive=True)
        solution, attributes = self._solve(X, y, sample_weight, alphas, max_iter)
        if solution.coef.shape[1] == 1:  # as scikit-learn's Ridge, and unlike its LinearRegression
            attributes["coef_"] = attributes["coef_"].ravel()
        is_direct = solution.n_iter is None
        n_iter = np.ones(solution.coef.shape[1], np.int32) if is_direct else solution.n_iter
        self._store(
            {**attributes, "n_iter_": n_iter, "solver_": "direct" if is_direct else "sparse_cg"}
        )
        return self


class LinearRegression(_LeastSquares):
    """Plain least squares. Where many solutions fit equally well, it takes that of least norm.

    X may be dense, sparse, a frame with text and categorical columns, or a Dask collection, and
    y may have several columns.

    Parameters
    ----------
    fit_intercept : bool, default True
    positive : False
        Accepted with this value only.
    copy_X, tol, n_jobs
        Accepted, and without effect: X is never modified, and the fit runs to the optimum.

    Attributes
    ----------
    coef_ : ndarray of shape (n,) for a flat y, else (targets, n)
    intercept_ : float for a flat y, else ndarray of shape (targets,)
    rank_ : int, or None for large sparse X or many levels
        The rank of the centred X, decided on scaled columns and allowing for their dtype.
    singular_ : ndarray of shape (min(m, n),), or None for large sparse X or many levels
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

    def fit(self, X: UserData, y: UserData, sample_weight: UserData = None) -> Self:
        """Fit to X of shape (m, n), y of shape (m,) or (m, targets), and optional weights."""
        solution, attributes = self._solve(X, y, sample_weight, np.zeros(1), None)
        self._store({**attributes, "rank_": solution.rank, "_singular": solution.spectrum})
        return self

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
