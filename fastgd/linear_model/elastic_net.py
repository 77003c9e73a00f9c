"""The ElasticNet and Lasso estimators."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import MultiOutputMixin

from fastgd._input.ingest import Given
from fastgd._input.parameters import as_amount, as_share, require_one_of
from fastgd._kernels import with_team
from fastgd._solvers.elastic_net import Mix
from fastgd._types import UserData
from fastgd.linear_model._base import Training
from fastgd.linear_model._regression import LinearRegressor, Regression
from fastgd.linear_model._task import Penalised, warn_unless_converged


class ElasticNet(MultiOutputMixin, LinearRegressor, Penalised):  # type: ignore[misc]
    """Least squares with L1 and L2 penalties, fitted to its optimum with no scaling.

    As scikit-learn's, it minimises half the weighted mean squared error plus
    ``alpha * (l1_ratio * sum(abs(coef_)) + (1 - l1_ratio) * sum(coef_**2) / 2)``. X may be dense,
    sparse, a frame with text and categorical columns, or a Dask collection, and y may have several
    columns, each of which is fitted on its own.

    Parameters
    ----------
    alpha : float, default 1.0
        The strength of the penalty; 0 gives least squares.
    l1_ratio : float, default 0.5
        1 gives the lasso, and 0 ridge regression.
    fit_intercept : bool, default True
        The intercept is not penalised.
    max_iter : int, default 1000
        The most rounds of choosing columns, and the most steps in each.
    tol : float, default 1e-4
        The fit aims at a relative duality gap of ``tol**2``, and warns unless it proves 100 times
        that.
    warm_start : bool, default False
        Start from ``coef_``, unless the columns have changed.
    positive : bool, default False
        Keep the coefficients, but not the intercept, at 0 or above.
    penalty_factor : array-like of shape (n,), dict or None, default None
        Multiplies the penalty of each column of X; 0 leaves it free. A dict goes by label.
    standardize : bool, default False
        Penalise as if the numeric columns had unit variance. ``coef_`` stays in their own units.
    precompute, copy_X, random_state, selection
        Accepted, and without effect.

    Attributes
    ----------
    coef_ : ndarray of shape (n,) for one target, else (targets, n)
        Its zeros are exact.
    sparse_coef_ : sparse matrix of shape (targets, n)
    intercept_ : float for a flat y, else ndarray of shape (targets,)
    n_iter_ : int for one target, else a list
    dual_gap_ : float for one target, else ndarray of shape (targets,)
        The most by which the objective lies above its minimum.
    coef_names_, categories_, n_features_in_, feature_names_in_
        As in `Ridge`.

    Examples
    --------
    >>> ElasticNet(alpha=0.5).fit([[0, 1], [1, 0], [2, 1]], [0, 2, 4]).coef_.round(3)
    array([1.182, 0.   ])
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        penalty_factor: Any = None,
        standardize: bool = False,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.copy_X = copy_X
        self.tol = tol
        self.warm_start = warm_start
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.penalty_factor = penalty_factor
        self.standardize = standardize

    @with_team
    def fit(self, X: UserData, y: UserData, sample_weight: UserData = None) -> Self:
        """Fit to X of shape (m, n), y of shape (m,) or (m, targets), and optional weights."""
        is_penalised = bool(as_amount(self.alpha, "alpha"))
        self._store(
            self._fitted(self._prepare(Given(X, y, sample_weight), is_penalised=is_penalised))
        )
        return self

    @property
    def sparse_coef_(self) -> Any:
        """``coef_`` as a sparse matrix."""
        return sparse.csr_matrix(self._theta()[1:].T)

    def _prepare(self, given: Given, *, is_penalised: bool) -> Regression:
        either = (False, True)
        require_one_of(self, positive=either, warm_start=either, selection=("cyclic", "random"))
        return Regression(self, given, is_penalised=is_penalised)

    def _mix(self, training: Training) -> Mix:
        l1_ratio = as_share(self.l1_ratio, "l1_ratio")
        return training.mix._replace(
            l1_ratio=l1_ratio, positive=bool(self.positive), is_per_weight=True
        )

    def _fitted(self, rows: Regression) -> dict[str, Any]:
        alphas, stopping = np.array([as_amount(self.alpha, "alpha")]), self._stopping()
        mix = self._mix(rows.training)
        bundle = rows.bundle(mix if alphas[0] else mix._replace(l1_ratio=0.0), 1)
        start = self._warm_theta(rows.training, bundle.n_outputs) if self.warm_start else None
        if start is not None and self.positive:
            start = start.clip(0.0)
        fits = bundle.follow(alphas, start, **stopping)
        warn_unless_converged(fits.has_converged, alphas, stopping["max_iter"])
        n_iter, gaps = (np.resize(values, bundle.n_outputs) for values in (fits.n_iter, fits.gaps))
        gaps /= bundle.columns.weight
        return rows.attributes(fits.thetas[0]) | {
            "n_iter_": n_iter.tolist() if len(gaps) > 1 else int(n_iter[0]),
            "dual_gap_": gaps if len(gaps) > 1 else gaps[0],
        }


class Lasso(ElasticNet):
    """Least squares with an L1 penalty: `ElasticNet` with ``l1_ratio=1``.

    It minimises half the weighted mean squared error plus ``alpha * sum(abs(coef_))``, and has the
    other parameters and the attributes of `ElasticNet`.

    Examples
    --------
    >>> Lasso(alpha=0.5).fit([[0, 1], [1, 0], [2, 1]], [0, 2, 4]).coef_
    array([1.25, 0.  ])
    """

    l1_ratio = 1.0

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        penalty_factor: Any = None,
        standardize: bool = False,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.copy_X = copy_X
        self.tol = tol
        self.warm_start = warm_start
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.penalty_factor = penalty_factor
        self.standardize = standardize
