"""The folds of a cross-validation, as weights and views of the rows, and the sums over them."""

import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastgd._data.rows import Added, Data, Rows
from fastgd._statistics.moments import Moments, joint_moments
from fastgd._statistics.sampling import spans_of
from fastgd._types import Array, Floats

# From y and the rows x models x outputs scores, which it may overwrite: the rows x models losses.
RowLosses = Callable[[Array, Floats], Floats]


class Fold(NamedTuple):
    counts: Array  # how often each row is trained on
    held_out_counts: Array  # and how often it is scored

    def training(self, data: Data) -> Data:
        return data.beside(_reweighted, self.counts)

    def held_out(self, data: Data) -> Data:
        return data.beside(_picked, self.held_out_counts)


def _reweighted(rows: Rows, counts: Array) -> Rows:
    return rows._replace(weights=counts * (1.0 if rows.weights is None else rows.weights))


def repeated(counts: Array) -> Array:
    """The numbers of the rows, each so many times."""
    picks = np.flatnonzero(counts)
    return picks.repeat(counts[picks].astype(np.intp))


def _picked(rows: Rows, counts: Array) -> Rows:
    picks = repeated(counts)
    is_run = len(picks) and picks[-1] - picks[0] + 1 == len(picks) and counts.max() == 1
    return rows.take(slice(picks[0], picks[-1] + 1) if is_run else picks)


class _Each(NamedTuple):
    parts: list[Moments]

    def merge(self, other: "_Each") -> "_Each":
        return _Each(list(map(Moments.merge, self.parts, other.parts)))


def _by_number(rows: Rows, numbers: Array, count: int) -> _Each:
    return _Each([joint_moments(_picked(rows, numbers == number)) for number in range(count)])


class FoldMoments(NamedTuple):
    whole: Moments
    training: list[Moments]
    held_out: list[Moments]

    @classmethod
    def of(cls, data: Data, folds: list[Fold]) -> "FoldMoments | None":
        """From one pass, if each row is held out once and trained on in all the other folds."""
        numbers = np.full(data.shape[0], -1, np.min_scalar_type(-len(folds)))
        for number, (counts, held_out_counts) in enumerate(folds):
            is_held_out = held_out_counts > 0
            is_partition = (counts == ~is_held_out).all() and held_out_counts.max() == 1
            if not is_partition or (numbers[is_held_out] >= 0).any():
                return None
            numbers[is_held_out] = number
        if numbers.min() < 0 or len(folds) < 2:
            return None
        each = data.beside(functools.partial(_by_number, count=len(folds)), numbers)
        parts = each.total(_itself).parts
        before = list(itertools.accumulate(parts, Moments.merge))
        after = list(itertools.accumulate(parts[::-1], Moments.merge))[::-1]
        between = map(Moments.merge, before[:-2], after[2:])
        return cls(before[-1], [after[1], *between, before[-2]], parts)


def _itself(each: _Each) -> _Each:
    return each


def _scores(rows: Rows, thetas: Floats) -> Floats:
    """rows x models x outputs, from models x (n + 1) x outputs."""
    theta = thetas.transpose(0, 2, 1).reshape(-1, thetas.shape[1]).T
    return rows.scores(theta).reshape(-1, len(thetas), thetas.shape[2])


def summed_losses(rows: Rows, thetas: Floats, row_losses: RowLosses) -> Added:
    """The weighted sum for each model, and then the sum of the weights."""
    sums, (n_models, size, k) = np.zeros(len(thetas) + 1), thetas.shape
    for span in spans_of(len(rows.y), n_models * k, size):  # or copying thetas would take longer
        some = rows.take(span)
        weights = np.ones(len(some.y)) if some.weights is None else some.weights
        sums[:-1] += np.einsum("i,ij->j", weights, row_losses(some.y, _scores(some, thetas)))
        sums[-1] += weights.sum()
    return Added(sums)


def gathered(rows: Rows, thetas: Floats | None = None) -> Added:
    """A list with y, the weights, and the scores of these models, for each chunk."""
    return Added([(rows.y, rows.weights, None if thetas is None else _scores(rows, thetas))])


def gathered_offset(rows: Rows) -> Added:
    return Added([(rows.offset,)])


def joined(chunks: Added) -> tuple[Any, ...]:
    """The arrays that were gathered in pieces."""
    pieces = zip(*chunks.value, strict=True)
    return tuple(None if parts[0] is None else np.concatenate(parts) for parts in pieces)
