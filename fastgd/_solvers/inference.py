"""The covariance of an unpenalised fit, after a check that it is the optimum."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg

from fastgd._solvers.blas import one_thread_if_small
from fastgd._solvers.cholesky import root_of
from fastgd._solvers.glm import small
from fastgd._solvers.glm.hessian import NOISE, Hessian
from fastgd._solvers.glm.objective import LARGEST_MOVE, Objective
from fastgd._solvers.glm.penalty import Penalty
from fastgd._solvers.glm.problem import Problem
from fastgd._solvers.glm.solve import solve
from fastgd._solvers.glm.verdict import FADED, Goal, Status
from fastgd._statistics import sandwich
from fastgd._statistics.clusters import Clusters
from fastgd._statistics.distributions import Normal
from fastgd._statistics.loss import LossRows
from fastgd._statistics.sandwich import Fitted
from fastgd._types import EPSILON, Array, Floats

LEVERAGE_POWERS = {"HC2": 0.5, "HC3": 1.0}
_MOST_UNKNOWNS = 7000  # a dozen square matrices then take 5 GB
_MOST_INFLATION = 1e6  # of a variance by collinearity, at which a Gram matrix keeps nine digits
_CLEAR_OF_NOISE = 1e-4  # the rounding of the columns, against the least of their own variation
_MOST_ROUNDS = 3  # of whitening; each resolves seven more digits of X
_TOL, _MOST_ITERATIONS = 1e-4, 200  # of the solve that tells whether an optimum exists
_FURTHEST = 1e-3  # standard errors from the optimum
_SOLVED = 1e-9  # of the spread of y: what an iterative least-squares solve may leave
_LEAST_REST = 1e-8  # 1 less a leverage; under it, a residual is rounding
_LEAST_SHARE = 1e-14  # of the model's own variance; a robust one under it is rounding


class NoOptimumError(ValueError):
    """Its argument is each column's share in the separation."""


class Figures(NamedTuple):
    n_rows: int
    df_residual: int
    n_clusters: int | None
    r2: float
    deviance: float
    null_deviance: float
    dispersion: float  # Pearson's estimate, even if the distribution fixes it at 1
    log_likelihood: float
    aic: float
    bic: float


class Inference:
    """Its unknowns are the coefficients block after block: each class against the first."""

    n_clusters: int | None = None

    def __init__(self, problem: Problem, theta: Floats, cov: str) -> None:
        self.problem, self.cov, self.distribution = problem, cov, problem.family.distribution
        self.coef = (theta[:, 1:] - theta[:, :1] if theta.shape[1] > 1 else theta).ravel("F")
        if len(self.coef) > _MOST_UNKNOWNS:
            raise ValueError(
                f"summary takes up to {_MOST_UNKNOWNS} coefficients, and this model has "
                f"{len(self.coef)}. Drop some columns, or merge rare levels."
            )
        self.theta, self.penalty = theta, Penalty(np.zeros((len(theta), 1)))
        self.fitted = Fitted(self.distribution, problem.shift.centred(theta), problem.centring)
        self.names = ["expected"] + ["observed"] * (cov != "classical")
        self.names += ["middle"] * (cov in ("HC0", "HC1"))
        totals = problem.data.total(sandwich.cost_and_gradient, self.fitted).value
        self.sums = problem.data.total(sandwich.sums, self.fitted, self.names)
        if not math.isfinite(totals[0] + self.sums.pearson):
            raise _not_optimum_error()
        self._whiten()
        self.rank = self.basis.shape[1]
        self.deviance, self.df = max(2 * totals[0], 0.0), self.sums.n_rows - self.rank
        self._check_optimum(float(np.linalg.norm(totals[1:] @ self.basis)))

    def _whiten(self) -> None:
        """Cholesky QR: where a Gram matrix has lost digits, measure it again along its root."""
        problem, information = self.problem, self.sums.matrices["expected"]
        kept = np.flatnonzero(np.resize(problem.free, len(self.coef)))
        if not len(kept):
            raise ValueError("This model has no coefficient to estimate: X is 0 throughout.")
        self.null, self.is_delicate = np.zeros((len(self.coef), 0)), False
        inverse, is_clear = _inverse_root(information[kept][:, kept])
        columns = problem.survey.columns
        noise = np.resize(
            np.append(0.0, columns.sizes * (problem.precision + NOISE)), len(self.coef)
        )
        variances = (inverse**2).sum(axis=1) * (self.sums.curvature / columns.weight)
        if not (is_clear and variances @ noise[kept] ** 2 < _CLEAR_OF_NOISE):
            kept = self._without_dependence(kept)
            inverse, is_clear = _inverse_root(information[kept][:, kept])
        self.basis = np.zeros((len(self.coef), len(kept)))
        self.basis[kept] = inverse
        for _ in range(0 if is_clear else _MOST_ROUNDS):
            self.is_delicate = True
            inverse, is_clear = _inverse_root(self._within_basis(["expected"]).matrices["expected"])
            self.basis = self.basis @ inverse
            if is_clear:
                break

    def _without_dependence(self, free: Array) -> Array:
        """Find the directions that move no score beyond rounding, and drop an unknown for each."""
        hessian = Hessian.of_all_rows(Objective(self.problem, self.penalty))
        if not (count := hessian.null.shape[1]):
            return free
        self.null = np.zeros((len(self.coef), count))
        self.null[free] = hessian.null
        _, order = linalg.qr((hessian.null * hessian.noise).T, mode="r", pivoting=True)
        return np.delete(free, order[:count])

    def _within_basis(self, names: list[str], power: float | None = None) -> sandwich.Sums:
        correction = None if power is None else (self.basis, power)
        basis, found = self.basis if self.is_delicate else None, self.sums
        if self.is_delicate or correction:
            found = self.problem.data.total(sandwich.sums, self.fitted, names, basis, correction)
        if self.is_delicate:
            return found
        with one_thread_if_small(self.rank):
            own = found.matrices.keys() & names
            matrices = {name: self.basis.T @ found.matrices[name] @ self.basis for name in own}
        return found._replace(matrices=matrices)

    def _check_optimum(self, distance: float) -> None:
        """distance is that of the Newton step, in standard errors for a dispersion of 1."""
        sums, family, columns = self.sums, self.problem.family, self.problem.survey.columns
        terms = np.append(1.0, columns.sizes / columns.weight**0.5) @ np.abs(self.theta).max(axis=1)
        rounding = 10 * EPSILON * (terms + bool(self.distribution.ratio_name))  # and the link's
        rounding = rounding * sums.curvature**0.5 + _SOLVED * family.null_deviance() ** 0.5
        self.is_exact = sums.pearson <= rounding**2
        # A row moves by at most the distance over the root of its curvature.
        is_steady = distance**2 < LARGEST_MOVE**2 * sums.least_curvature
        has_faded = sums.least_curvature < 1e3 * FADED * sums.curvature / sums.n_rows
        is_in_doubt = self.distribution.edges and (has_faded or not is_steady)
        if is_in_doubt and not small.newton_steps(self.problem, self.penalty, Goal.of(_TOL)):
            verdict = solve(
                self.problem, self.penalty, self.theta, tol=_TOL, max_iter=_MOST_ITERATIONS
            ).verdict
            if verdict.status is Status.SEPARATED:
                raise NoOptimumError(verdict.separating)
            if verdict.status is not Status.CONVERGED:
                raise ValueError(
                    "The optimum cannot be confirmed, so there are no standard errors. Drop nearly "
                    "dependent or separating columns, replace huge codes, and fit again."
                )
        if not distance <= _FURTHEST * (sums.pearson / max(self.df, 1)) ** 0.5 + rounding:
            raise _not_optimum_error()

    def covariance(self, clusters: Callable[[LossRows, Fitted], Clusters]) -> tuple[Floats, Array]:
        """That of the coefficients as given, NaN where unknown; and which of them are aliased."""
        problem, is_fixed = self.problem, not self.distribution.has_dispersion
        if self.df < 1 and not (is_fixed and self.cov == "classical"):
            raise ValueError(
                f"{self.sums.n_rows} rows leave no residual degrees of freedom beside {self.rank} "
                "coefficients, so their errors cannot be estimated. Fit more rows or fewer columns."
            )
        factor, null = (self._as_given(directions) for directions in (self.basis, self.null))
        variances = (factor**2).sum(axis=1)
        # A null direction's rounding gives a column at most the root of its variance.
        is_aliased = (null**2).sum(axis=1) > 100 * variances
        is_held = ~problem.free[:, 0]
        is_held[0] |= (is_held[1:] & (problem.survey.columns.mean != 0)).any()  # by a constant
        is_aliased |= np.resize(is_held, len(factor))
        dispersion = self.sums.pearson / max(self.df, 1)
        with one_thread_if_small(self.rank):
            if self.cov == "classical":
                covariance = factor @ factor.T * (1.0 if is_fixed else dispersion)
                is_unknown = is_aliased
            else:
                covariance = factor @ self._sandwich(clusters) @ factor.T
                covariance = (covariance + covariance.T) / 2
                is_unknown = is_aliased | (
                    covariance.diagonal() < _LEAST_SHARE * dispersion * variances
                )
        if self.is_exact and not (is_fixed and self.cov == "classical"):
            covariance[:], is_unknown = 0.0, is_aliased
        covariance[is_unknown] = covariance[:, is_unknown] = np.nan
        return covariance, is_aliased

    def _as_given(self, directions: Floats) -> Floats:
        if not directions.size:
            return directions
        blocks = map(self.problem.shift.uncentred, self.fitted.uncentred(directions))
        return np.vstack(list(blocks))

    def _sandwich(self, clusters: Callable[[LossRows, Fitted], Clusters]) -> Floats:
        """Within the basis. The corrections for small samples are those of Stata and R."""
        power, n_rows = LEVERAGE_POWERS.get(self.cov), self.sums.n_rows
        names = ["middle"] * (self.cov != "cluster") + ["observed"]
        found = self._within_basis(names, power)
        if not found.largest_leverage < 1 - _LEAST_REST:
            raise ValueError(
                f"{self.cov} is undefined, as some row has a leverage of 1: it alone determines a "
                "coefficient. Merge the levels that have a single row, or use cov='HC1'."
            )
        if self.cov == "cluster":
            each = self.problem.data.total(clusters, self.fitted)
            self.n_clusters = count = len(each.labels)
            if count < 2:
                raise ValueError("groups has one cluster. Clustered errors need many; use 'HC1'.")
            scale = count / (count - 1) * (n_rows - 1) / self.df
            middle = each.middle(self.fitted, self.basis) * scale
        else:
            middle = found.matrices["middle"]
            middle *= n_rows / self.df if self.cov == "HC1" else 1.0
        if "observed" not in found.matrices:
            return middle
        bread = np.linalg.inv(found.matrices["observed"])
        result: Floats = bread @ middle @ bread
        return result

    def figures(self) -> Figures:
        problem, n_rows, deviance = self.problem, self.sums.n_rows, self.deviance
        dispersion = self.sums.pearson / self.df if self.df > 0 else math.nan
        null_deviance, scale = problem.family.null_deviance(), 1.0
        if self.distribution.has_dispersion:
            scale = dispersion
        if isinstance(self.distribution, Normal):  # whose likelihood takes its own estimate
            scale = deviance / n_rows
            if not self._spans_a_constant():
                null_deviance = problem.family.null_deviance(fit_intercept=False)
        saturated = problem.data.total(sandwich.saturated_likelihood, self.distribution, scale)
        likelihood = float(saturated.value - deviance / np.float64(2 * scale))
        return Figures(
            n_rows,
            self.df,
            self.n_clusters,
            1 - deviance / null_deviance if null_deviance > 0 else math.nan,
            deviance,
            null_deviance,
            dispersion,
            likelihood,
            2 * self.rank - 2 * likelihood,
            math.log(n_rows) * self.rank - 2 * likelihood,
        )

    def _spans_a_constant(self) -> bool:
        """As a full set of levels does, with no intercept."""
        with_ones = self.sums.matrices["expected"][0]
        return bool(((with_ones @ self.basis) ** 2).sum() > (1 - 1e-9) * with_ones[0])


def _inverse_root(information: Floats) -> tuple[Floats, bool]:
    """A basis that whitens, and whether the matrix has the digits to vouch for it."""
    root = root_of(information)
    inverse = np.empty_like(information)
    with one_thread_if_small(len(inverse)):
        inverse[root.order] = linalg.lapack.dtrtri(root.upper)[0]
    inflation = (information.diagonal() * (inverse**2).sum(axis=1)).max()
    return inverse, root.rank == len(inverse) and inflation < _MOST_INFLATION


def _not_optimum_error() -> ValueError:
    return ValueError(
        "These coefficients are not the optimum of this data, so the table would be wrong. Pass "
        "the X, y, sample_weight and offset of the fit; or fit again, with no penalty or bound."
    )
