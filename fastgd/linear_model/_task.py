"""What paths and cross-validation need of any model and its rows."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from fastgd._data.rows import Data
from fastgd._errors import warn_unconverged
from fastgd._solvers.elastic_net import Mix
from fastgd._solvers.paths.bundle import Bundle
from fastgd._statistics.folds import Fold, RowLosses, gathered, joined, summed_losses
from fastgd._types import Array, Floats, UserData
from fastgd.linear_model._base import LinearModel, Training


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

    def warn_of_path(self, mix: Mix, theta: Floats) -> None:
        """Of what holds at every alpha, as seen in the fit at one."""
        return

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

    def held_out_loss(self, index: int, fold: Fold, thetas: Floats) -> Floats:
        """The weighted mean for each theta; NaN if the fold has no weight."""
        sums = fold.held_out(self.data).total(summed_losses, thetas, self.row_losses).value
        means: Floats = sums[:-1] / (sums[-1] or np.nan)
        return means


class Penalised(LinearModel, ABC):
    """An estimator that has an alpha."""

    @abstractmethod
    def _prepare(
        self, X: UserData, y: UserData, sample_weight: UserData, *, is_penalised: bool
    ) -> Supervised: ...

    @abstractmethod
    def _mix(self, training: Training) -> Mix: ...

    @abstractmethod
    def _stopping(self) -> dict[str, Any]:
        """The tol and max_iter of its paths."""

    @abstractmethod
    def _fitted(self, rows: Any) -> dict[str, Any]:
        """The attributes of its fit to those prepared rows."""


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
