"""The TweedieRegressorCV estimator."""

from typing import Any, Self

from sklearn.callback import with_callbacks

from fastgd._input.ingest import Given
from fastgd._kernels import with_team
from fastgd._statistics.distributions import Scalar
from fastgd._types import UserData
from fastgd.linear_model._amounts import AmountRegressor
from fastgd.linear_model._search import NetSearch
from fastgd.linear_model.glm import TweedieRegressor, tweedie_of
from fastgd.linear_model.path import EPS


class TweedieRegressorCV(NetSearch, AmountRegressor):
    """`TweedieRegressor` with its ``alpha`` and ``l1_ratio`` chosen by cross-validation.

    A ``power`` of 1 chooses the penalty of a Poisson model, and 2 that of a gamma model.

    Parameters
    ----------
    l1_ratio : float or list of float, default 0.0
    alphas, eps, cv, verbose
        As in `ElasticNetCV`.
    scoring : str, callable or None, default None
        None means the mean deviance.
    power, link, fit_intercept, max_iter, tol, penalty_factor, standardize
        As in `TweedieRegressor`.

    Attributes
    ----------
    alpha_, l1_ratio_, alphas_
        As in `ElasticNetCV`.
    deviance_path_ : ndarray of shape (alphas, folds), or (l1_ratios, alphas, folds) for several
        With a ``scoring``, minus its scores.
    coef_, intercept_, n_iter_, coef_names_, categories_, n_features_in_
        Those of `TweedieRegressor` on all rows.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> round(TweedieRegressorCV(power=1, l1_ratio=1).fit(X, y).score(X, y), 2)
    0.51
    """

    _plain, _path_name, _loss_name = TweedieRegressor, "deviance_path_", "mean deviance"

    def __init__(
        self,
        *,
        power: float = 0.0,
        link: str = "auto",
        l1_ratio: Any = 0.0,
        alphas: Any = 100,
        eps: float = EPS,
        cv: Any = None,
        scoring: Any = None,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        verbose: int = 0,
        penalty_factor: Any = None,
        standardize: bool = False,
    ) -> None:
        self.power = power
        self.link = link
        self.l1_ratio = l1_ratio
        self.alphas = alphas
        self.eps = eps
        self.cv = cv
        self.scoring = scoring
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.penalty_factor = penalty_factor
        self.standardize = standardize

    @with_callbacks  # type: ignore[untyped-decorator]
    @with_team
    def fit(
        self,
        X: UserData,
        y: UserData,
        sample_weight: UserData = None,
        *,
        groups: UserData = None,
        offset: UserData = None,
    ) -> Self:
        """Choose the penalty, and fit all rows with it. groups go to the splitter."""
        return self._choose(Given(X, y, sample_weight, offset), groups)

    def _distribution(self) -> Scalar:
        return tweedie_of(self)
