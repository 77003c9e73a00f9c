"""The rows of a logistic fit, with their classes."""

import copy
import functools
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from scipy import special

from fastgd._data.rows import Rows
from fastgd._errors import no_weight_error, warn_caller, warn_of_column_y
from fastgd._input import arrays
from fastgd._input.ingest import Given
from fastgd._input.labels import as_labels, code_dtype, refuse_identifiers
from fastgd._kernels import kernels
from fastgd._solvers.elastic_net import Mix
from fastgd._solvers.glm.problem import Intercept, Problem
from fastgd._solvers.paths.bundle import Bundle
from fastgd._solvers.paths.glm import GlmPath
from fastgd._solvers.paths.path import PathSolver
from fastgd._statistics.folds import Fold
from fastgd._types import EPSILON, Array, Floats, UserData
from fastgd.linear_model._base import LinearModel
from fastgd.linear_model._classes import Census, Numbered, Plan, census, number_rows
from fastgd.linear_model._task import Equation, Supervised


class Classification(Supervised):
    """Its y holds positions in the classes."""

    loss_scorer = "neg_log_loss"

    def __init__(
        self,
        model: LinearModel,
        given: Given,
        *,
        is_penalised: bool,
        intercept: Intercept,
        one_vs_rest: bool,
    ) -> None:
        self.training = model._training(given, _labels_to_fit, is_penalised=is_penalised)
        self.class_weight, self.intercept, self.one_vs_rest = (
            model.class_weight,
            intercept,
            one_vs_rest,
        )
        numbered = self.training.data.map(number_rows)
        with self.training.encoding.naming_columns():
            found = numbered.total(census)
            _check_census(found, is_penalised and bool(self.training.mix.factors.any()))
        self._plan(found)
        self.data = numbered.map(_renumbered, found.classes)
        self.row_losses = functools.partial(_log_losses, self.plan.one_vs_rest)
        self.training.attributes.update(classes_=found.classes, _one_vs_rest=self.plan.one_vs_rest)

    def _plan(self, found: Census) -> None:
        is_free = self.intercept is Intercept.FREE
        self.found = found
        self.plan = Plan(
            found, self.class_weight, one_vs_rest=self.one_vs_rest, free_intercept=is_free
        )
        self.n_outputs = 1 if self.plan.one_vs_rest else self.plan.n_outputs

    def problems(self) -> Iterator[Problem]:
        """One for each task of the plan."""
        arguments = self.data, self.found, self.intercept, self.training.precision
        return (task.problem(*arguments) for task in self.plan.tasks)

    def bundle(self, mix: Mix, n_alphas: int) -> Bundle:
        plan, columns = self.plan, self.found.survey.columns
        net = mix.net(columns)
        solvers: list[PathSolver] = [GlmPath(problem, net) for problem in self.problems()]
        finish = None if plan.kept.all() else plan.with_absent_classes
        outputs = [task.outputs for task in plan.tasks]
        return Bundle(solvers, outputs, plan.n_outputs, net, columns, finish)

    def split(self, folds: list[Fold], mix: Mix, n_alphas: int) -> Iterator[Self]:
        for fold in folds:
            part = copy.copy(self)
            part.data = fold.training(self.data)
            found = part.data.map(Numbered, self.found.classes).total(census)
            if not found.survey.columns.weight:
                raise no_weight_error()
            part._plan(found)
            yield part

    def equations(self) -> Iterator[Equation]:
        classes = self.found.classes
        for task, problem in zip(self.plan.tasks, self.problems(), strict=True):
            labels = classes[task.outputs[len(task.outputs) > 1 :]].tolist()
            yield Equation(problem, task.outputs, labels if len(classes) > 2 else None)

    def as_given(self, y: Array) -> Array:
        return self.found.classes.take(y)

    def coefficients(self, thetas: Floats) -> tuple[Floats, Any]:
        return self.training.encoding.to_coef(thetas[..., 1:, :]), thetas[..., 0, :].copy()


def _renumbered(part: Numbered, classes: Array) -> Rows:
    """A chunk may lack some of the classes."""
    if len(part.classes) == len(classes):
        return part.rows
    numbers = np.searchsorted(classes, part.classes).astype(code_dtype(len(classes)))
    return part.rows._replace(y=numbers.take(part.rows.y))


def _log_losses(one_vs_rest: bool, y: Array, scores: Floats) -> Floats:
    """With the probabilities clipped, as in scikit-learn's log_loss."""
    if scores.shape[2] == 1:
        p = kernels.sigmoid(scores[:, :, 0] * (2.0 * y - 1.0)[:, None])
    else:
        scores = special.log_expit(scores) if one_vs_rest else scores
        p = special.softmax(scores, axis=2)[np.arange(len(y)), :, y]
    losses: Floats = -np.log(p.clip(EPSILON, 1 - EPSILON, out=p))
    return losses


def _labels_to_fit(y: UserData, n_rows: int) -> Array:
    labels = as_labels(y, n_rows)
    if len((y if hasattr(y, "shape") else arrays.as_array(y, "y")).shape) == 2:
        warn_of_column_y()
    return labels


def _check_census(found: Census, is_penalised: bool) -> None:
    columns = found.survey.columns
    if not columns.weight:
        raise no_weight_error()
    if not is_penalised:
        columns.refuse_underflow()
    refuse_identifiers(found.counts)
    if columns.n_rows > 20 and len(found.classes) > round(columns.n_rows / 2):  # scikit-learn's
        warn_caller(
            f"The number of unique classes is greater than 50% of the number of samples: y has "
            f"{len(found.classes)} in {columns.n_rows} rows. It may hold measurements or row IDs.",
            UserWarning,
        )
