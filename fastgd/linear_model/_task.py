"""What paths and cross-validation need of any model and its rows."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from fastgd._data.rows import Data
from fastgd._errors import warn_unconverged
from fastgd._input.ingest import Given
from fastgd._input.parameters import as_amount, as_amounts, as_count
from fastgd._solvers.elastic_net import Mix, Net
from fastgd._solvers.glm.problem import Problem
from fastgd._solvers.glm.solve import Fit
from fastgd._solvers.glm.verdict import Verdict
from fastgd._solvers.paths.bundle import Bundle
from fastgd._solvers.paths.glm import separation_by_free_columns
from fastgd._statistics.folds import Fold, RowLosses, gathered, joined, summed_losses
from fastgd._types import Array, Floats
from fastgd.linear_model._base import LinearModel, Training
from fastgd.linear_model._reporting import warn_of


class Equation(NamedTuple):
    problem: Problem
    outputs: Array  # of the model
    labels: list[Any] | None  # of those that have coefficients of their own, if there are others


class Supervised(ABC):
    """The encoded rows of a fit, or of one of its training folds."""

    training: Training
    data: Data
    n_outputs = 1  # of one of its solves
    row_losses: RowLosses  # those that cross-validation takes by default
    loss_scorer: str  # scikit-learn's name for them

    @abstractmethod
    def bundle(self, mix: Mix, n_alphas: int) -> Bundle: ...

    @abstractmethod
    def split(self, folds: list[Fold], mix: Mix, n_alphas: int) -> Iterator[Self]:
        """The training folds, for such paths."""

    @abstractmethod
    def coefficients(self, thetas: Floats) -> tuple[Floats, Any]:
        """coef_ and intercept_ for a theta, or stacks of them for a stack."""

    @abstractmethod
    def equations(self) -> Iterator[Equation]:
        """The parts of the model that are fitted apart."""

    def warn_of_path(self, mix: Mix, theta: Floats) -> None:
        """Of what holds at every alpha, as seen in the fit at one."""
        for problem, outputs, _ in () if mix.factors.all() else self.equations():
            fit = Fit(theta[:, outputs], 0.0, 0, Verdict())
            self.warn_of_fit(fit, "", problem, mix.net(problem.survey.columns), is_penalised=True)

    def warn_of_fit(
        self, fit: Fit, name: str, problem: Problem, net: Net, *, is_penalised: bool
    ) -> None:
        if is_penalised and (separated := separation_by_free_columns(problem, net, fit.theta)):
            fit = fit._replace(verdict=separated)
        warn_of(fit, name, self.training.encoding, problem.family, is_penalised=is_penalised)

    def as_given(self, y: Array) -> Array:
        """The user's y, from that of the rows."""
        return y

    def attributes(self, theta: Floats) -> dict[str, Any]:
        coef, intercept = self.coefficients(theta.copy("F"))
        return {
            **self.training.attributes,
            "coef_": np.ascontiguousarray(coef),
            "intercept_": intercept,
        }

    def y(self) -> Array:
        y: Array = joined(self.data.total(gathered))[0]
        return y

    def loss_sums(self, data: Data, thetas: Floats) -> Floats:
        """The weighted sum for each theta, and then the sum of the weights."""
        sums: Floats = data.total(summed_losses, thetas, self.row_losses).value
        return sums

    def held_out_loss(self, index: int, fold: Fold, thetas: Floats) -> Floats:
        """The weighted mean for each theta; NaN if the fold has no weight."""
        sums = self.loss_sums(fold.held_out(self.data), thetas)
        means: Floats = sums[:-1] / (sums[-1] or np.nan)
        return means


class Penalised(LinearModel, ABC):
    """An estimator that has an alpha."""

    @abstractmethod
    def _prepare(self, given: Given, *, is_penalised: bool) -> Supervised: ...

    @abstractmethod
    def _mix(self, training: Training) -> Mix: ...

    def _stopping(self) -> dict[str, Any]:
        """The tol and max_iter of its paths."""
        max_iter = as_count(self.max_iter, "max_iter", positive=True)
        return {"tol": as_amount(self.tol, "tol"), "max_iter": max_iter}

    @abstractmethod
    def _fitted(self, rows: Any) -> dict[str, Any]:
        """The attributes of its fit to those prepared rows."""

    def _penalty_strength(self) -> float:
        return float(as_amounts(self.alpha, "alpha").max())

    def _unpenalised_rows(self, given: Given) -> Supervised | None:
        if self._penalty_strength() and self.penalty_factor is None:
            return None
        rows = self._prepare(given, is_penalised=False)
        return None if self._penalty_strength() and rows.training.mix.factors.any() else rows


def warn_unless_converged(has_converged: Array, alphas: Floats, max_iter: int) -> None:
    if has_converged.all():
        return
    missed = np.atleast_1d(alphas.reshape(len(alphas), -1)[~has_converged].max(axis=1))
    where = f"alpha={missed.max():g}" + f" and {len(missed) - 1} weaker" * (len(missed) > 1)
    warn_unconverged(
        f"The fit could not confirm the optimum at {where} (C is 1 / alpha). "
        f"Raise max_iter (now {max_iter}) or "
        "tol, strengthen the penalty, or replace missing-value codes and other huge values."
    )
