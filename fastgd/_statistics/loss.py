"""What the logistic solver asks of labelled rows: a survey, then the loss and its derivatives.

The solver's parameters are k x (n + 1): weights of the centred columns, then the intercept.
"""

from typing import NamedTuple

import numpy as np

from fastgd._data.design import Dense
from fastgd._data.rows import Added, Rows
from fastgd._input.labels import code_dtype, find_classes, refuse_measurements
from fastgd._kernels import kernels
from fastgd._statistics.moments import Moments, column_moments
from fastgd._types import Array, Floats

_GOLDEN = 0.6180339887498949  # its multiples, modulo 1, spread evenly and follow no period
_RUN = 16  # sampled rows come in runs, which share cache lines when X is stored by column


class Numbered(NamedTuple):
    """Rows whose y holds positions in the classes that occur among them."""

    rows: Rows
    classes: Array


def number_rows(rows: Rows) -> Numbered:
    classes, codes = find_classes(rows.y)
    refuse_measurements(classes, most_fractions=2)
    return Numbered(rows._replace(y=codes), classes)


class Survey(NamedTuple):
    classes: Array
    class_totals: Floats  # of the row weights
    least_weight: float  # of the rows that have any
    columns: Moments
    bulk: Floats  # each column's low and high value, outliers aside
    n_stored: int
    is_dense: bool

    @property
    def bulk_squares(self) -> Floats:
        """The squared width of the bulk where outliers dwarf it, and infinity in other columns."""
        width = self.bulk[1] - self.bulk[0]
        squares = np.where(width > 0, width**2, 1.0)  # as for a column of zeros and a few ones
        return np.where(1e6 * self.columns.weight * squares < self.columns.squares, squares, np.inf)

    @property
    def centre(self) -> Floats:
        """The mean, unless outliers drag it from the other rows, which would then look constant."""
        mean, low = self.columns.mean, self.bulk[0]
        is_near = (low - mean) ** 2 * self.columns.weight < self.columns.squares
        return np.where(is_near & (self.bulk_squares < np.inf), low, mean)

    def merge(self, other: "Survey") -> "Survey":
        classes, codes = find_classes(np.concatenate([self.classes, other.classes]))
        totals = np.bincount(codes, np.concatenate([self.class_totals, other.class_totals]))
        return Survey(
            classes,
            totals.astype(np.float64),
            min(self.least_weight, other.least_weight),
            self.columns.merge(other.columns),
            self.bulk if self.columns.weight >= other.columns.weight else other.bulk,
            self.n_stored + other.n_stored,
            self.is_dense,
        )


def survey(part: Numbered) -> Survey:
    rows, weights = part.rows, part.rows.weights
    least = 1.0 if weights is None else float(weights.min(where=weights > 0, initial=np.inf))
    totals = np.bincount(rows.y, weights).astype(np.float64)
    columns = column_moments(rows)
    few = np.sort(rows.X.block(slice(None, None, -(-len(rows.y) // 9))), axis=0).astype(np.float64)
    bulk = few[[len(few) // 3, -1 - len(few) // 3]]
    return Survey(
        part.classes, totals, least, columns, bulk, rows.X.n_stored, isinstance(rows.X, Dense)
    )


class Task(NamedTuple):
    """One model to fit. A class of the survey has an outcome, 0 or 1 if binary, and a weight."""

    classes: Array
    outcomes: Array
    class_weights: Floats
    n_outputs: int
    centre: Floats
    shift: Floats  # the part of the centre that must be subtracted before any product


class Sample(NamedTuple):
    """A request for Hessians: one for each output, one for their mean, or only the diagonals."""

    n_matrices: int
    share: float = 0.0  # of the rows


class Sums(NamedTuple):
    cost: float
    gradient: Floats
    diagonals: Floats | float = 0.0  # of the outputs' Hessians, over all the rows
    hessians: Floats | float = 0.0  # estimated from the sample

    def merge(self, other: "Sums") -> "Sums":
        return Sums._make(a + b for a, b in zip(self, other, strict=True))


class LossRows:
    """Rows ready for passes with the log loss, or with the softmax loss for several outputs."""

    def __init__(self, part: Numbered, task: Task, repeated: bool) -> None:
        self.task = task
        known = np.searchsorted(task.classes, part.classes)
        outcomes, class_weights = task.outcomes[known], task.class_weights[known]
        y, weights = part.rows.y, part.rows.weights
        if (class_weights != 1.0).any():
            weights = class_weights.take(y) * (1.0 if weights is None else weights)
        if (outcomes != np.arange(len(known))).any():
            y = outcomes.astype(code_dtype(task.n_outputs)).take(y)
        self.X, self.rows = part.rows.X, Rows(part.rows.X, y, weights).shifted(task.shift)
        # The rest of the centre is subtracted by algebra, so that X can be read in place.
        self.rest = task.centre - task.shift
        binary = task.n_outputs == 1
        self.link = kernels.SIGMOID if binary else kernels.SOFTMAX
        self.fused = self.rows.fused_pass(
            kernels.LOG_LOSS if binary else kernels.SOFTMAX_LOSS,
            n_outputs=task.n_outputs,
            first_class=int(binary),
            repeated=repeated,
            curvature=True,
        )

    def sums(self, parameters: Floats, sample: Sample | None) -> Sums:
        cost, *sections = self.fused.totals(
            uncentred(parameters, self.rest), curvature=sample is not None
        )
        gradient = self._centred(sections[0])
        if sample is None or not np.isfinite(cost):
            return Sums(cost, gradient)
        first, diagonals = sections[1].T, _bias_last(sections[2])
        diagonals[:, :-1] -= self.rest * (2 * first[:, 1:] - self.rest * first[:, :1])
        if not sample.n_matrices:
            return Sums(cost, gradient, diagonals)
        return Sums(cost, gradient, diagonals, self._hessians(parameters, sample, first[:, 0]))

    def _centred(self, section: Floats) -> Floats:
        gradient = _bias_last(section)
        gradient[:, :-1] -= gradient[:, -1:] * self.rest
        return gradient

    def squared_scores(self, parameters: Floats) -> Added:
        fused = self.rows.squared_pass(np.zeros((1, len(parameters))))
        return Added(2 * fused.totals(uncentred(parameters, self.rest)).cost)

    def _hessians(self, parameters: Floats, sample: Sample, totals: Floats) -> Floats:
        """Each from rows drawn in proportion to their curvature, which few rows may hold."""
        X, centre = self.X, self.task.centre
        n_rows = X.shape[0]
        theta = uncentred(parameters, centre)
        if n_rows * theta.size * len(theta) < 10**6:  # drawing would take longer than it saves
            curvature = self._curvature(theta, np.arange(n_rows), sample.n_matrices)
            return np.array(
                [
                    np.roll(X.gram(centre, row_weights=weights)[0], -1, (0, 1))
                    for weights in curvature
                ]
            )
        if sample.n_matrices == 1:
            totals = totals.mean(keepdims=True)
        candidates = _spread_rows(n_rows, 8 * sample.share)
        stands_for = n_rows / len(candidates)
        rates = (sample.share * n_rows * stands_for / np.maximum(totals, 1e-290))[:, None]
        picks: list[list[Array]] = [[] for _ in totals]
        weights: list[list[Floats]] = [[] for _ in totals]
        slab_rows = max(2**16 // len(parameters), 256)  # so that no m x k array is made
        for first in range(0, len(candidates), slab_rows):
            slab = candidates[first : first + slab_rows]
            curvature = self._curvature(theta, slab, sample.n_matrices)
            probabilities = np.minimum(curvature * rates, 1.0)
            turns = np.arange(first + 1, first + len(slab) + 1) * _GOLDEN
            for output, drawn in enumerate(probabilities > turns - np.floor(turns)):
                at = drawn.nonzero()[0]
                picks[output].append(slab[at])
                weights[output].append(
                    curvature[output, at] / probabilities[output, at] * stands_for
                )
        hessians = np.empty((len(totals), len(centre) + 1, len(centre) + 1))
        for output in range(len(totals)):
            drawn, their_weights = np.concatenate(picks[output]), np.concatenate(weights[output])
            hessians[output] = np.roll(
                X.take(drawn).gram(centre, row_weights=their_weights)[0], -1, (0, 1)
            )
        return hessians

    def _curvature(self, theta: Floats, slab: Array, n_matrices: int) -> Floats:
        probabilities = self.X.take(slab).predict(theta, self.link)
        curvature = np.ascontiguousarray(probabilities.T)
        curvature *= 1.0 - curvature
        if n_matrices < len(curvature):
            curvature = curvature.mean(axis=0, keepdims=True)
        return curvature if self.rows.weights is None else curvature * self.rows.weights[slab]


def _spread_rows(n_rows: int, share: float) -> Array:
    """About that share of the row numbers, in order, from all over: rows may be sorted by class."""
    if share > 0.5 or n_rows * share < 4 * _RUN:
        return np.arange(n_rows)
    runs = np.arange(int(n_rows * share) // _RUN)
    gap = n_rows / len(runs)
    starts = (runs * gap + (runs * _GOLDEN % 1.0) * (gap - _RUN)).astype(np.intp)
    return np.ravel(starts[:, None] + np.arange(_RUN))


def uncentred(parameters: Floats, centre: Floats) -> Floats:
    """The kernels' (n + 1) x k theta, bias first, for columns that still contain the centre."""
    theta = np.empty_like(parameters)
    theta[:, 1:] = parameters[:, :-1]
    theta[:, 0] = parameters[:, -1] - np.einsum("kj,j->k", parameters[:, :-1], centre)
    return theta.T


def _bias_last(section: Floats) -> Floats:
    return np.concatenate([section[1:].T, section[:1].T], axis=1)
