"""The estimators for counts, rates, amounts and proportions."""

import math
import numbers
from typing import Any, Self

import numpy as np
from sklearn.callback import CallbackSupportMixin, with_callbacks

from fastgd._input.ingest import Given
from fastgd._input.parameters import as_amount, as_share, require_one_of
from fastgd._kernels import with_team
from fastgd._solvers.elastic_net import Mix
from fastgd._solvers.paths.glm import solve_net
from fastgd._statistics.distributions import Normal, Poisson, Proportion, Scalar, Tweedie
from fastgd._types import UserData
from fastgd.linear_model._amounts import AmountRegressor, AmountRows
from fastgd.linear_model._base import Training
from fastgd.linear_model._reporting import Monitor, Reporter
from fastgd.linear_model._task import Penalised, warn_unless_converged


class _Glm(CallbackSupportMixin, AmountRegressor, Penalised):  # type: ignore[misc]
    def __init__(
        self,
        *,
        alpha: float = 1.0,
        l1_ratio: float = 0.0,
        fit_intercept: bool = True,
        solver: str = "lbfgs",
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        verbose: int = 0,
        penalty_factor: Any = None,
        standardize: bool = False,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.verbose = verbose
        self.penalty_factor = penalty_factor
        self.standardize = standardize

    @with_callbacks  # type: ignore[untyped-decorator]
    @with_team
    def fit(
        self, X: UserData, y: UserData, sample_weight: UserData = None, offset: UserData = None
    ) -> Self:
        """Fit to X of shape (m, n) and y of shape (m,). The offset is added to each row's score."""
        given = Given(X, y, sample_weight, offset)
        rows = self._prepare(given, is_penalised=bool(self._penalty_strength()))
        reporter = Reporter(self, given, self._stopping()["max_iter"])
        self._store(self._fitted(rows, reporter))
        reporter.finish()
        return self

    def _prepare(self, given: Given, *, is_penalised: bool) -> AmountRows:
        require_one_of(self, solver=("lbfgs", "newton-cholesky"), warm_start=(False, True))
        return AmountRows(self, given, is_penalised=is_penalised)

    def _penalty_strength(self) -> float:
        return as_amount(self.alpha, "alpha")

    def _mix(self, training: Training) -> Mix:
        l1_ratio = as_share(self.l1_ratio, "l1_ratio")
        return training.mix._replace(l1_ratio=l1_ratio, is_per_weight=True)

    def _fitted(self, rows: AmountRows, reporter: Reporter | None = None) -> dict[str, Any]:
        alpha, mix, stopping = self._penalty_strength(), self._mix(rows.training), self._stopping()
        start = self._warm_theta(rows.training, 1) if self.warm_start else None
        if rows.is_normal:  # least squares has more direct methods
            alphas, mix = np.array([alpha]), mix if alpha else mix._replace(l1_ratio=0.0)
            fits = rows.bundle(mix, 1).follow(alphas, start, **stopping)
            warn_unless_converged(fits.has_converged, alphas, stopping["max_iter"])
            return rows.attributes(fits.thetas[0]) | {"n_iter_": int(fits.n_iter[0, 0])}
        problem = rows.problem()
        net, theta = mix.net(problem.survey.columns), problem.null_theta.copy()

        def fitted() -> dict[str, Any]:
            return rows.attributes(theta)

        monitor = Monitor(reporter, fitted, "", theta, np.arange(1), problem.family.weight)
        fit = solve_net(problem, net, alpha, start, monitor=monitor, **stopping)
        is_penalised = bool(alpha and mix.factors.any())
        rows.warn_of_fit(fit, "", problem, net, is_penalised=is_penalised)
        return fitted() | {"n_iter_": fit.n_iter}


class PoissonRegressor(_Glm):
    """A model for counts and rates, with a log link, fitted to its optimum with no scaling.

    As scikit-learn's, it minimises half the weighted mean deviance plus
    ``alpha * (l1_ratio * sum(abs(coef_)) + (1 - l1_ratio) * sum(coef_**2) / 2)``. X may be dense,
    sparse, a frame with text and categorical columns, or a Dask collection. For counts over
    unequal exposures, pass ``offset=np.log(exposure)``.

    Parameters
    ----------
    alpha : float, default 1.0
        The strength of the penalty. `summary` needs 0.
    l1_ratio : float, default 0.0
        The share of the L1 penalty, under which coefficients become exactly 0.
    fit_intercept, max_iter, tol, warm_start, verbose, penalty_factor, standardize
        As in `LogisticRegression`.
    solver : {"lbfgs", "newton-cholesky"}, default "lbfgs"
        Both give the same fit.

    Attributes
    ----------
    coef_ : ndarray of shape (n,)
    intercept_ : float
    n_iter_ : int
    coef_names_, categories_, n_features_in_, feature_names_in_
        As in `Ridge`.

    Examples
    --------
    >>> claims, years = [2, 4, 12], [1, 2, 2]
    >>> model = PoissonRegressor(alpha=0).fit([[0], [0], [1]], claims, offset=np.log(years))
    >>> model.predict([[0], [1]], offset=0).round(6)
    array([2., 6.])
    """

    def _distribution(self) -> Scalar:
        return Poisson()


class GammaRegressor(_Glm):
    """A model for positive amounts whose spread is proportional to their mean, with a log link.

    It has the parameters and attributes of `PoissonRegressor`.

    Examples
    --------
    >>> GammaRegressor(alpha=0).fit([[0], [0], [1]], [1, 3, 8]).predict([[0], [1]]).round(6)
    array([2., 8.])
    """

    def _distribution(self) -> Scalar:
        return Tweedie(2.0)


class BinomialRegressor(_Glm):
    """A model for proportions, with a logit link. Pass the trials as ``sample_weight``.

    It has the parameters and attributes of `PoissonRegressor`, and predicts proportions.

    Examples
    --------
    >>> model = BinomialRegressor(alpha=0).fit([[0], [0], [1]], [0, 1 / 3, 0.5], [1, 3, 10])
    >>> model.predict([[0], [1]]).round(6)
    array([0.25, 0.5 ])
    """

    def _distribution(self) -> Scalar:
        return Proportion()


class TweedieRegressor(_Glm):
    """A model for amounts whose variance is proportional to a power of their mean.

    It has the other parameters and the attributes of `PoissonRegressor`.

    Parameters
    ----------
    power : float, default 0
        0 is the normal distribution, 1 Poisson's, 2 the gamma and 3 the inverse Gaussian. Between
        1 and 2, y is a sum of a Poisson count of gamma amounts, and so often exactly 0.
    link : {"auto", "identity", "log"}, default "auto"
        "auto" is the identity for a power up to 0, and else the logarithm.

    Examples
    --------
    >>> model = TweedieRegressor(power=1.5, alpha=0).fit([[0], [0], [1], [1]], [0, 4, 0, 10])
    >>> model.predict([[0], [1]]).round(6)
    array([2., 5.])
    """

    def __init__(
        self,
        *,
        power: float = 0.0,
        link: str = "auto",
        alpha: float = 1.0,
        l1_ratio: float = 0.0,
        fit_intercept: bool = True,
        solver: str = "lbfgs",
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        verbose: int = 0,
        penalty_factor: Any = None,
        standardize: bool = False,
    ) -> None:
        self.power = power
        self.link = link
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.verbose = verbose
        self.penalty_factor = penalty_factor
        self.standardize = standardize

    def _distribution(self) -> Scalar:
        return tweedie_of(self)


def tweedie_of(model: Any) -> Scalar:
    require_one_of(model, link=("auto", "identity", "log"))
    if not (isinstance(model.power, numbers.Real) and math.isfinite(model.power)):
        raise ValueError(f"power must be a finite number, not {model.power!r}.")
    power = round(float(model.power), 6)  # the deviance divides by its distance from 1 and from 2
    has_log_link = model.link == "log" or (model.link == "auto" and power > 0)
    return Tweedie(power, has_log_link=has_log_link) if power or has_log_link else Normal()
