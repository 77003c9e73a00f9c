"""From class labels and their weights to the binary or multinomial models to fit."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from fastgd._data.rows import Data, Rows
from fastgd._input.labels import code_dtype, find_classes, refuse_measurements
from fastgd._input.parameters import as_amount
from fastgd._solvers.glm.families import Binary, Multinomial
from fastgd._solvers.glm.problem import Intercept, Problem
from fastgd._statistics.survey import Survey, survey
from fastgd._types import Array, Floats

# How far a class without weight scores below the others' mean: its probability is under 1e-17.
_ABSENT = 40.0


class Numbered(NamedTuple):
    """Rows whose y holds positions in the classes that occur among them."""

    rows: Rows
    classes: Array


def number_rows(rows: Rows) -> Numbered:
    classes, codes = find_classes(rows.y)
    refuse_measurements(classes, most_fractions=2)
    return Numbered(rows._replace(y=codes), classes)


class Census(NamedTuple):
    classes: Array
    counts: Array  # of the rows
    totals: Array  # of their weights
    survey: Survey

    def merge(self, other: "Census") -> "Census":
        classes, codes = find_classes(np.concatenate([self.classes, other.classes]))
        counts = np.bincount(codes, np.concatenate([self.counts, other.counts]))
        totals = np.bincount(codes, np.concatenate([self.totals, other.totals]))
        return Census(classes, counts, totals, self.survey.merge(other.survey))


def census(part: Numbered) -> Census:
    rows = part.rows
    k = len(part.classes)
    counts = np.bincount(rows.y, minlength=k)
    totals = counts * 1.0 if rows.weights is None else np.bincount(rows.y, rows.weights, k)
    return Census(part.classes, counts, totals, survey(rows))


class Task(NamedTuple):
    """One model to fit, which gives each class an outcome and a weight."""

    outcomes: Array
    weights: Floats
    outputs: Array  # the rows of coef_ that it fills

    def problem(
        self, data: Data, found: Census, intercept: Intercept, precision: Floats
    ) -> Problem:
        totals = np.bincount(self.outcomes, found.totals * self.weights).astype(np.float64)
        family = Multinomial(totals) if len(self.outputs) > 1 else Binary(totals)
        least_weight = found.survey.least_weight * self.weights[self.weights > 0].min()
        survey = found.survey._replace(least_weight=least_weight)
        rows = data.map(self._rows)
        return Problem(rows, family, survey, intercept, precision)

    def _rows(self, rows: Rows) -> Rows:
        y, weights, outcomes, class_weights = rows.y, rows.weights, self.outcomes, self.weights
        if (class_weights != 1.0).any():
            weights = class_weights.take(y) * (1.0 if weights is None else weights)
        if (outcomes != np.arange(len(outcomes))).any():
            y = outcomes.astype(code_dtype(len(outcomes))).take(y)
        return rows._replace(y=y, weights=weights)


class Plan:
    """The tasks. With a free intercept, a class without weight has its optimum at minus infinity,
    and is left out of them."""

    def __init__(
        self, found: Census, class_weight: object, *, one_vs_rest: bool, free_intercept: bool
    ) -> None:
        k = len(found.classes)
        if k < 2:
            raise ValueError(
                f"y has 1 class, {found.classes.tolist()}; a classifier needs at least 2 classes."
            )
        weights = _class_weights(found.classes, class_weight)
        if not (has_weight := weights * found.totals > 0).any():
            raise ValueError("class_weight is zero for every row that has a sample_weight.")
        self.kept = has_weight | (not free_intercept)
        self.n_outputs = k if k > 2 else 1
        self.one_vs_rest = one_vs_rest and k > 2
        kept = np.flatnonzero(self.kept)
        if len(kept) == 1:
            splits = []
        elif self.one_vs_rest:
            splits = [((np.arange(k) == c) * 1, np.array([c])) for c in kept]
        else:
            splits = [((self.kept.cumsum() - 1) * self.kept, kept if k > 2 else kept[:1])]
        self.tasks = []
        for outcomes, outputs in splits:
            if isinstance(class_weight, str):
                weights = _balanced(np.bincount(outcomes, found.totals))[outcomes]
            self.tasks.append(Task(outcomes, weights, outputs))

    def with_absent_classes(self, theta: Floats) -> Floats:
        """A copy in which those classes are never predicted, however far out a row lies."""
        theta = theta.copy("F")
        if self.kept.all():
            return theta
        if self.n_outputs == 1:
            theta[0] = _ABSENT if self.kept[1] else -_ABSENT
        else:
            theta[:, ~self.kept] = theta[:, self.kept].mean(axis=1, keepdims=True)
            theta[0, ~self.kept] -= _ABSENT
        return theta


def _class_weights(classes: Array, class_weight: object) -> Floats:
    if isinstance(class_weight, Mapping):
        labels = classes.tolist()
        unknown = [label for label in class_weight if label not in labels]
        if unknown and not all(label in class_weight for label in labels):
            raise ValueError(f"class_weight names {unknown}, but the classes in y are {labels}.")
        return np.array([as_amount(class_weight.get(c, 1.0), "class_weight") for c in labels])
    if class_weight is None or (isinstance(class_weight, str) and class_weight == "balanced"):
        return np.ones(len(classes))
    raise ValueError(f"class_weight must be a dict, 'balanced' or None, not {class_weight!r}.")


def _balanced(totals: Array) -> Floats:
    """Weights that give the outcomes equal totals, among those that have any."""
    share = totals.sum() / np.count_nonzero(totals)
    weights: Floats = share / np.where(totals > 0, totals, np.inf)
    return weights
