"""The covariance of an unpenalised fit, after a check that it is the optimum."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastgd._kernels.blas import one_thread_if_small
from fastgd._solvers.glm import small
from fastgd._solvers.glm.objective import LARGEST_MOVE
from fastgd._solvers.glm.penalty import Penalty
from fastgd._solvers.glm.problem import Problem
from fastgd._solvers.glm.solve import solve
from fastgd._solvers.glm.verdict import Goal, Status
from fastgd._solvers.whitening import Whitening
from fastgd._statistics import sandwich
from fastgd._statistics.clusters import Clusters
from fastgd._statistics.distributions import Normal
from fastgd._statistics.loss import LossRows
from fastgd._statistics.sandwich import Fitted
from fastgd._types import EPSILON, Array, Floats

ClusterSums = Callable[[LossRows, Fitted], Clusters]

_LEVERAGE_POWERS = {"HC2": 0.5, "HC3": 1.0}
_MOST_UNKNOWNS = 7000  # a dozen square matrices then take 5 GB
_TOL, _MOST_ITERATIONS = 1e-4, 200  # of the solve that tells whether an optimum exists
_FURTHEST = 1e-3  # standard errors from the optimum
_SOLVED = 1e-9  # of the spread of y: what an iterative least-squares solve may leave
_LEAST_REST = 1e-8  # 1 less a leverage; under it, a residual is rounding
_LEAST_SHARE = 1e-8  # of the model's own variance of a gradient; residuals of 0 leave less


class NoOptimumError(ValueError):
    """Its argument is each column's share in the separation."""


class Figures(NamedTuple):
    r2: float
    deviance: float
    null_deviance: float
    dispersion: float  # Pearson's estimate, even if the distribution fixes it at 1
    log_likelihood: float
    aic: float
    bic: float


class Estimates(NamedTuple):
    """For the coefficients block after block: each class against the first."""

    coef: Floats
    covariance: Floats
    is_aliased: Array  # then its covariances are NaN
    is_lone: Array  # whether it rests on one row or cluster, whose residuals tell nothing of it
    n_rows: int
    df_residual: int
    n_clusters: int | None
    figures: Figures


def estimate(problem: Problem, theta: Floats, cov: str, cluster_sums: ClusterSums) -> Estimates:
    coef = (theta[:, 1:] - theta[:, :1] if theta.shape[1] > 1 else theta).ravel("F")
    if len(coef) > _MOST_UNKNOWNS:
        raise ValueError(
            f"summary takes up to {_MOST_UNKNOWNS} coefficients, and this model has {len(coef)}. "
            "Drop some columns, or merge rare levels."
        )
    if not problem.free.any():
        raise ValueError("This model has no coefficient to estimate: X is 0 throughout.")
    at = _Optimum(problem, theta, cov)
    is_assumed = cov == "classical" and not at.distribution.has_dispersion
    if at.df < 1 and not is_assumed:
        raise ValueError(
            f"{at.sums.n_rows} rows leave no residual degrees of freedom beside {at.rank} "
            "coefficients, so their errors cannot be estimated. Fit more rows or fewer columns."
        )
    factor, is_lone = at.whitening.as_given(at.whitening.basis), np.zeros(len(coef), bool)
    clusters = problem.data.total(cluster_sums, at.fitted) if cov == "cluster" else None
    with one_thread_if_small(at.rank):
        if at.is_exact and not is_assumed:
            covariance = np.zeros((len(coef),) * 2)
        elif cov == "classical":
            covariance = factor @ factor.T * (1.0 if is_assumed else at.dispersion)
        else:
            covariance = factor @ at.robust(cov, clusters) @ factor.T
            covariance = (covariance + covariance.T) / 2
            is_lone = is_lone if cov in _LEVERAGE_POWERS else at.find_lone(clusters)
    is_aliased = at.whitening.find_aliased((factor**2).sum(axis=1))
    covariance[is_aliased] = covariance[:, is_aliased] = np.nan
    counts = at.sums.n_rows, at.df, len(clusters.labels) if clusters else None
    return Estimates(coef, covariance, is_aliased, is_lone & ~is_aliased, *counts, at.figures())


class _Optimum:
    """The sums at theta. It raises unless that is the optimum."""

    def __init__(self, problem: Problem, theta: Floats, cov: str) -> None:
        self.problem, self.distribution = problem, problem.family.distribution
        self.fitted = Fitted(self.distribution, problem.shift.centred(theta), problem.centring)
        kinds = [
            "expected",
            *["observed"] * (cov != "classical"),
            *["middle"] * (cov in ("HC0", "HC1")),
        ]
        totals = problem.data.total(sandwich.cost_and_gradient, self.fitted).value
        self.sums = sums = problem.data.total(sandwich.sums, self.fitted, kinds)
        if not np.isfinite(totals).all():
            raise _not_optimum_error()
        self.whitening = Whitening(problem, self.fitted, sums)
        self.rank = self.whitening.basis.shape[1]
        self.deviance, self.df = max(2 * totals[0], 0.0), sums.n_rows - self.rank
        self.dispersion = sums.pearson / self.df if self.df > 0 else math.nan
        # For tolerances: one badly predicted row can make Pearson's estimate astronomical.
        self.rough_dispersion = min(sums.pearson, self.deviance) / max(self.df, 1)

        columns = problem.survey.columns
        terms = np.append(1.0, columns.sizes / columns.weight**0.5) @ np.abs(theta).max(axis=1)
        rounding = 10 * EPSILON * (terms + self.distribution.has_log_link) * sums.curvature**0.5
        self.is_exact = sums.pearson <= rounding**2
        # That of the Newton step, in standard errors for a dispersion of 1.
        distance = float(np.linalg.norm(totals[1:] @ self.whitening.basis))
        self._refuse_separation(theta, distance)
        slack = rounding + _SOLVED * problem.family.null_deviance() ** 0.5
        if not distance <= (_FURTHEST + self.whitening.blur) * self.rough_dispersion**0.5 + slack:
            raise _not_optimum_error()

    def _refuse_separation(self, theta: Floats, distance: float) -> None:
        sums, penalty = self.sums, Penalty(0.0 * self.problem.free)
        # A row moves by at most the distance over the root of its curvature.
        is_steady = distance**2 < LARGEST_MOVE**2 * sums.least_curvature
        if is_steady or not self.distribution.edges:
            return
        if small.newton_steps(self.problem, penalty, Goal.of(_TOL)):
            return
        verdict = solve(self.problem, penalty, theta, tol=_TOL, max_iter=_MOST_ITERATIONS).verdict
        if verdict.status is Status.SEPARATED:
            raise NoOptimumError(verdict.separating)
        if verdict.status is not Status.CONVERGED:
            raise ValueError(
                "The optimum cannot be confirmed, so there are no standard errors. Drop nearly "
                "dependent or separating columns, replace huge codes, and fit again."
            )

    def robust(self, cov: str, clusters: Clusters | None) -> Floats:
        """The sandwich within the basis. Its corrections are those of Stata and R."""
        n_rows, kinds = self.sums.n_rows, ["observed"] if clusters else ["observed", "middle"]
        found = self.whitening.within(kinds, _LEVERAGE_POWERS.get(cov))
        if not found.largest_leverage < 1 - _LEAST_REST:
            raise ValueError(
                f"{cov} is undefined, as some row has a leverage of 1: it alone determines a "
                "coefficient. Merge the levels that have a single row, or drop their rows."
            )
        if clusters:
            if (count := len(clusters.labels)) < 2:
                raise ValueError("groups has one cluster. Clustered errors need many; use 'HC1'.")
            middle = clusters.middle(self.fitted, self.whitening.basis)
            middle *= count / (count - 1) * (n_rows - 1) / self.df
        else:
            middle = found.matrices["middle"] * (n_rows / self.df if cov == "HC1" else 1.0)
        if "observed" not in found.matrices:
            return middle
        bread = np.linalg.inv(found.matrices["observed"])
        result: Floats = bread @ middle @ bread
        return result

    def find_lone(self, clusters: Clusters | None) -> Array:
        """At the optimum, a column that lies in one row or cluster has a gradient of 0 in each.

        So has the rest of a 0/1 column, or the reference of some levels, whose direction raises the
        intercept and lowers those columns.
        """
        size, centre = len(self.problem.free), self.fitted.centring.centre[:, 0]
        ends = size - np.cumsum([0, *self.problem.data.level_counts[::-1]])
        sets = list(map(slice, ends[1:], ends[:-1]))
        is_lone = np.zeros(len(self.whitening.basis), bool)
        for first in range(0, len(is_lone), size):
            block = slice(first, first + size)
            model = _uncentred(self.sums.matrices["expected"][block, block], centre)
            if clusters:
                robust = (clusters.gradients[:, block].T @ clusters.gradients[:, block]).toarray()
            else:
                robust = _uncentred(self.sums.matrices["middle"][block, block], centre)
            # It is positive along the directions that the residuals miss.
            excess = model * (_LEAST_SHARE * self.rough_dispersion) - robust
            own, least = is_lone[block], _LEAST_SHARE * model[0, 0] / self.sums.n_rows
            own[1:] = excess.diagonal()[1:] > 0
            if self.problem.has_free_intercept:
                has_rest = (_of_rests(excess) > 0) & (_of_rests(model) > least)
                for levels in sets:
                    has_rest[levels] |= (
                        _of_rest(excess, levels) > 0 and _of_rest(model, levels) > least
                    )
                own |= has_rest
                own[0] = has_rest.any()
        return is_lone

    def figures(self) -> Figures:
        problem, n_rows, deviance = self.problem, self.sums.n_rows, self.deviance
        null_deviance = problem.family.null_deviance()
        scale = self.dispersion if self.distribution.has_dispersion else 1.0
        if isinstance(self.distribution, Normal):  # whose likelihood takes its own estimate
            scale = deviance / n_rows
            null_deviance = problem.family.null_deviance(fit_intercept=self._spans_a_constant())
        likelihood = math.nan
        if not (self.is_exact and self.distribution.has_dispersion):
            saturated = problem.data.total(sandwich.saturated_likelihood, self.distribution, scale)
            likelihood = float(saturated.value - deviance / np.float64(2 * scale))
        return Figures(
            1 - deviance / null_deviance if null_deviance > 0 else math.nan,
            deviance,
            null_deviance,
            self.dispersion,
            likelihood,
            2 * self.rank - 2 * likelihood,
            math.log(n_rows) * self.rank - 2 * likelihood,
        )

    def _spans_a_constant(self) -> bool:
        """As an intercept does, or a full set of levels."""
        with_ones = self.sums.matrices["expected"][0]
        share = ((with_ones @ self.whitening.basis) ** 2).sum() / with_ones[0]
        return bool(self.problem.has_free_intercept or share > 1 - 1e-9)


def _uncentred(matrix: Floats, centre: Floats) -> Floats:
    result = matrix.copy()
    result[1:] += np.outer(centre, result[0])
    result[:, 1:] += np.outer(result[:, 0], centre)
    return result


def _of_rests(matrix: Floats) -> Floats:
    """Its quadratic form for 1 less each column."""
    forms: Floats = matrix[0, 0] - 2 * matrix[0] + matrix.diagonal()
    return forms


def _of_rest(matrix: Floats, columns: slice) -> float:
    """That for 1 less all these columns."""
    return float(matrix[0, 0] - 2 * matrix[0, columns].sum() + matrix[columns, columns].sum())


def _not_optimum_error() -> ValueError:
    return ValueError(
        "These coefficients are not the optimum of this data, so the table would be wrong. Pass "
        "the X, y, sample_weight and offset of the fit; or fit again, with no penalty or bound."
    )
