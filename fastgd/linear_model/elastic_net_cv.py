"""The ElasticNetCV and LassoCV estimators."""

from typing import Any, Self

from sklearn.callback import with_callbacks

from fastgd._errors import warn_of_column_y
from fastgd._input.ingest import Given
from fastgd._kernels import with_team
from fastgd._types import UserData
from fastgd.linear_model._regression import LinearRegressor
from fastgd.linear_model._search import NetSearch
from fastgd.linear_model.elastic_net import ElasticNet
from fastgd.linear_model.path import EPS


class ElasticNetCV(NetSearch, LinearRegressor):
    """`ElasticNet` with its ``alpha`` and ``l1_ratio`` chosen by cross-validation.

    Parameters
    ----------
    l1_ratio : float or list of float, default 0.5
    alphas : int or array-like, default 100
        Values; or a count, for a geometric grid from the least alpha that zeroes every penalised
        coefficient.
    eps : float, default 1e-3
        The last alpha of that grid over its first.
    cv : int, splitter, iterable of (train, test) or None, default None
        None means 5 folds. With ``groups``, a count keeps each group within one fold.
    scoring : str, callable or None, default None
        None means the mean squared error.
    verbose : int, default 0
        If not 0, print a line for each fold. scikit-learn's callbacks follow the folds too.
    fit_intercept, max_iter, tol, positive, penalty_factor, standardize
        As in `ElasticNet`.
    precompute, copy_X, n_jobs, random_state, selection
        Accepted, and without effect.

    Attributes
    ----------
    alpha_, l1_ratio_ : float
    alphas_ : ndarray of shape (alphas,), or (l1_ratios, alphas) if each has its own grid
        Falling.
    mse_path_ : ndarray of shape (alphas, folds), or (l1_ratios, alphas, folds) for several
        With a ``scoring``, minus its scores.
    coef_, intercept_, n_iter_, dual_gap_, coef_names_, categories_, n_features_in_
        Those of `ElasticNet` on all rows.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> model = ElasticNetCV(l1_ratio=[0.5, 1.0]).fit(*load_diabetes(return_X_y=True))
    >>> model.l1_ratio_, round(model.alpha_, 4)
    (1.0, 0.0038)
    """

    _plain, _path_name = ElasticNet, "mse_path_"

    def __init__(
        self,
        *,
        l1_ratio: Any = 0.5,
        eps: float = EPS,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        cv: Any = None,
        copy_X: bool = True,
        verbose: int = 0,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        scoring: Any = None,
        penalty_factor: Any = None,
        standardize: bool = False,
    ) -> None:
        self.l1_ratio = l1_ratio
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.tol = tol
        self.cv = cv
        self.copy_X = copy_X
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.scoring = scoring
        self.penalty_factor = penalty_factor
        self.standardize = standardize

    @with_callbacks  # type: ignore[untyped-decorator]
    @with_team
    def fit(
        self, X: UserData, y: UserData, sample_weight: UserData = None, groups: UserData = None
    ) -> Self:
        """Choose the penalty, and fit all rows with it. groups go to the splitter."""
        return self._choose(Given(X, y, sample_weight), groups)

    def _check_targets(self, rows: Any) -> None:
        if not rows.is_flat:
            if (n_targets := rows.y().shape[1]) > 1:
                raise ValueError(f"y has {n_targets} targets, and {type(self).__name__} takes one.")
            warn_of_column_y()
            rows.is_flat = True


class LassoCV(ElasticNetCV):
    """`Lasso` with its ``alpha`` chosen by cross-validation: `ElasticNetCV` with ``l1_ratio=1``.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> round(LassoCV().fit(*load_diabetes(return_X_y=True)).alpha_, 4)
    0.0038
    """

    l1_ratio = 1.0

    def __init__(
        self,
        *,
        eps: float = EPS,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        cv: Any = None,
        copy_X: bool = True,
        verbose: int = 0,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        scoring: Any = None,
        penalty_factor: Any = None,
        standardize: bool = False,
    ) -> None:
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.tol = tol
        self.cv = cv
        self.copy_X = copy_X
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.scoring = scoring
        self.penalty_factor = penalty_factor
        self.standardize = standardize
