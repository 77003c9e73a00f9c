"""The exact Hessian of a loss over chosen rows, and how far a step moves their scores.

The softmax's Hessian is a sum over pairs of classes: a row adds p[a] p[b] of curvature along the
difference of the two scores. Written so, nothing cancels, and a row may count in some pairs only.
The first class is the reference, so there are k - 1 blocks; a loss of one output has one.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastgd._data.centring import Centring
from fastgd._data.design import Index
from fastgd._data.rows import Added, Rows
from fastgd._kernels import kernels
from fastgd._statistics.loss import LossRows
from fastgd._statistics.sampling import slabs_of
from fastgd._types import Array, Floats

_CODED = 1e11  # the range of a column whose rounding can hide a millionth of the cost

Contrast = tuple[tuple[int, float], ...]  # the blocks whose scores it adds up, and their signs


class Counted(NamedTuple):
    """The rows, among a share of all, whose curvature at theta is above a floor."""

    theta: Floats
    floor: float
    share: float = 1.0


class Largest(NamedTuple):
    value: float

    def merge(self, other: "Largest") -> "Largest":
        return max(self, other)


def contrasts(n_outputs: int) -> list[Contrast]:
    """One for each pair of classes, in the order of itertools.combinations."""
    pairs = itertools.combinations(range(max(n_outputs, 2)), 2)
    return [((b - 1, 1.0), (a - 1, -1.0)) if a else ((b - 1, 1.0),) for a, b in pairs]


def add_to_blocks(blocks: Floats, contrast: Contrast, gram: Floats) -> None:
    for (i, sign), (j, other_sign) in itertools.product(contrast, repeat=2):
        block = blocks[i, :, j]
        (np.add if sign == other_sign else np.subtract)(block, gram, out=block)


def _contrasts(
    part: LossRows, counted: Counted, least_rows: int = 0
) -> Iterator[tuple[Contrast, Rows]]:
    """Each contrast with its counted rows, whose weights include their curvature."""
    k = part.loss.n_outputs
    for slab in slabs_of(len(part.rows.y), k, counted.share, least_rows):
        rows = part.rows.take(slab)
        if k == 1:
            yield ((0, 1.0),), _weighted(rows, part.curvatures(counted.theta, slab)[0], counted)
            continue
        p = rows.X.predict(counted.theta, kernels.SOFTMAX).T.copy()
        for (a, b), contrast in zip(itertools.combinations(range(k), 2), contrasts(k), strict=True):
            yield contrast, _weighted(rows, p[a] * p[b], counted)


def _weighted(rows: Rows, curvature: Floats, counted: Counted) -> Rows:
    counts = curvature > counted.floor
    curvature *= counts if rows.weights is None else counts * rows.weights
    rows = rows._replace(weights=curvature)
    return rows if 2 * np.count_nonzero(counts) > len(counts) else rows.take(counts.nonzero()[0])


def hessian(part: LossRows, counted: Counted, centring: Centring, width: int) -> Added:
    """The Hessian on centred columns, of shape (blocks, n + 1, blocks, width)."""
    size, k = counted.theta.shape
    result = np.zeros((max(k - 1, 1), size, max(k - 1, 1), width))
    # A slab may be as large as the result, or the matrices would take longer than their rows.
    for contrast, rows in _contrasts(part, counted, result.size // k):
        gram, _ = rows.X.gram(centring.centre[:, 0], row_weights=rows.weights, width=width)
        add_to_blocks(result, contrast, gram)
    return Added(result)


def hessian_times(part: LossRows, counted: Counted, centring: Centring, vectors: Floats) -> Added:
    """The product with (blocks, n + 1, q) vectors. Taken through X, it keeps small curvatures."""
    result, zeros = np.zeros_like(vectors), np.zeros((1, vectors.shape[2]))
    for contrast, rows in _contrasts(part, counted):
        theta = centring.uncentred(np.sum([sign * vectors[i] for i, sign in contrast], axis=0))
        product = centring.centred_gradient(rows.squared_pass(zeros).totals(theta).gradient)
        for i, sign in contrast:
            result[i] += sign * product
    return Added(result)


def diagonals(part: LossRows, counted: Counted) -> Added:
    """The diagonal of each output's Hessian, uncentred and in the layout of theta."""
    result, zeros = np.zeros_like(counted.theta), np.zeros((len(counted.theta), 1))
    for slab in slabs_of(len(part.rows.y), part.loss.n_outputs, counted.share):
        for output, curvature in enumerate(part.curvatures(counted.theta, slab)):
            rows = _weighted(part.rows.take(slab), curvature, counted)
            totals = rows.squared_pass(zeros[:1], curvature=True).totals(zeros, curvature=True)
            result[:, output] += totals.curvature_squares[:, 0]
    return Added(result)


def largest_move(part: LossRows, counted: Counted, step: Floats, least: float) -> Largest:
    """The most that step moves a counted row's score, or a difference of two; or least if more."""
    largest, k = least, part.loss.n_outputs
    for slab in slabs_of(len(part.rows.y), k, counted.share):
        moves = part.rows.X.take(slab).predict(step, kernels.IDENTITY)
        if np.abs(kernels.extent(moves.ravel())).max() * min(k, 2) <= largest:
            continue  # the usual case, which needs no curvature
        counts = _counts(part, slab, part.curvatures(counted.theta, slab), counted)
        moves = np.where(counts, moves.T, np.nan)
        spans = np.abs(moves[0]) if k == 1 else np.fmax.reduce(moves) - np.fmin.reduce(moves)
        largest = np.fmax.reduce(spans, initial=largest)
    return Largest(largest)


def largest_gain(part: LossRows, counted: Counted, step: Floats) -> Largest:
    """The largest factor by which step raises a counted row's curvature."""
    largest = 0.0
    for slab in slabs_of(len(part.rows.y), part.loss.n_outputs, counted.share):
        before, after = (part.curvatures(counted.theta + s, slab) for s in (0.0, step))
        largest = np.max(
            after / before, where=_counts(part, slab, before, counted), initial=largest
        )
    return Largest(largest)


def _counts(part: LossRows, slab: Index, curvatures: Floats, counted: Counted) -> Array:
    has_weight = part.rows.weights is None or part.rows.weights[slab] > 0
    return (curvatures > counted.floor) & has_weight


def widest_range(part: LossRows, columns: Array, sizes: Floats) -> Largest:
    """The largest ratio, among these columns, of its size to its smaller non-zero values."""
    return Largest(np.fmax.reduce(_ranges(_sample(part.rows, columns), sizes), initial=0.0))


def share_a_code(rows: Rows, columns: Array, sizes: Floats) -> Largest:
    """Whether huge values that these columns share drown the others by eleven digits."""
    values = _sample(rows, columns)
    values = values[:, _ranges(values, sizes) > _CODED]
    upper = np.asarray(np.linalg.qr(values / np.linalg.norm(values, axis=0), "r"))
    return Largest(float((np.abs(upper.diagonal()) < 10 / _CODED).any()))


def _sample(rows: Rows, columns: Array) -> Floats:
    return rows.X.block(slice(None, None, max(len(rows.y) // 256, 1)), columns).astype(np.float64)


def _ranges(values: Floats, sizes: Floats) -> Floats:
    lows = [np.quantile(x[x > 0], 0.1) if x.any() else np.inf for x in np.abs(values.T)]
    ranges: Floats = sizes / np.array(lows)
    return ranges
