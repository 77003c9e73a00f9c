"""A loss and its derivatives, summed over a chunk of rows: one pass of an iterative solver."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from fastgd._data.design import Design, Index
from fastgd._data.rows import Added, Rows
from fastgd._kernels import kernels
from fastgd._kernels.totals import Totals
from fastgd._statistics.sampling import draws, slabs_of, spans_of
from fastgd._types import TINY, Array, Floats

_CANDIDATES = 8  # rows whose curvature is looked at, for each row that is drawn
_FEW_LINES = 4  # vectors of length m, so that no m x k array is made
_FEW_PRODUCTS = 10**6  # up to here, drawing rows takes longer than using them all


class Loss(NamedTuple):
    """A kernel's loss. With several outputs it is the softmax, and y holds class numbers."""

    kernel: int
    n_outputs: int
    power: float = 0.0  # of a Tweedie loss
    floor: float = 0.0  # a cost for each unit of weight, so that an exact fit has a relative gap

    def _options(self, rows: Rows) -> dict[str, Any]:
        return {"offsets": rows.offset, "power": self.power, "floor": self.floor}

    def step_gaps(self, rows: Rows, thetas: Floats) -> Floats:
        options = self._options(rows) | {"row_weights": rows.weights}
        return rows.X.step_gaps(rows.y, self.kernel, thetas, self.n_outputs, **options)

    def proximal_newton(self, rows: Rows) -> kernels.ProximalNewton:
        arguments = rows.y, rows.weights, self.kernel, self.n_outputs
        return kernels.ProximalNewton(*arguments, **self._options(rows))

    def costs(self, rows: Rows, thetas: Floats) -> Floats:
        """For a loss of one output, that of each column of thetas."""
        count = thetas.shape[1]
        rows = rows._replace(y=np.broadcast_to(rows.y[:, None], (len(rows.y), count)))
        return rows.fused_pass(self.kernel, n_outputs=count, **self._options(rows)).costs(thetas)

    def fused_pass(self, rows: Rows, *, repeated: bool = False) -> kernels.FusedPass:
        first_class = 0 if self.n_outputs > 1 else -1
        return rows.fused_pass(
            self.kernel,
            n_outputs=self.n_outputs,
            first_class=first_class,
            repeated=repeated,
            curvature=True,
            **self._options(rows),
        )


class Sample(NamedTuple):
    """A request for curvature: its sums, and a Hessian for each output, for their mean, or none."""

    n_matrices: int
    share: float = 0.0  # of the rows that each Hessian is estimated from
    width: int | None = None  # if only so many columns are wanted; then all rows are used


class LossSums(NamedTuple):
    totals: Totals
    hessians: Floats | None = None

    def merge(self, other: "LossSums") -> "LossSums":
        parts = zip((*self.totals, self.hessians), (*other.totals, other.hessians), strict=True)
        *totals, hessians = (None if a is None or b is None else a + b for a, b in parts)
        return LossSums(Totals._make(totals), hessians)  # type: ignore[arg-type]


class LossRows:
    """Rows that are ready for many passes."""

    def __init__(self, rows: Rows, loss: Loss, shift: Floats, repeated: bool) -> None:
        self.rows, self.loss = rows.shifted(shift), loss
        self.fused = loss.fused_pass(self.rows, repeated=repeated)

    def sums(self, theta: Floats, sample: Sample | None, centre: Floats) -> LossSums:
        """The Hessians are those of the columns less centre."""
        totals = self.fused.totals(theta, curvature=sample is not None)
        if sample is None or not sample.n_matrices or not np.isfinite(totals.cost):
            return LossSums(totals)
        if sample.width or len(self.rows.y) * theta.size * self.loss.n_outputs < _FEW_PRODUCTS:
            lines = self._lines(theta, sample)
            drawn: Iterable[tuple[Design, Floats]] = ((self.rows.X, line) for line in lines)
        else:
            drawn = self._draw(theta, sample, totals.curvature_sums[0])
        hessians = np.empty((sample.n_matrices, len(theta), sample.width or len(theta)))
        for index, (X, weights) in enumerate(drawn):
            hessians[index], _ = X.gram(centre, row_weights=weights, width=sample.width)
        return LossSums(totals, hessians)

    def curvatures(self, theta: Floats, rows: Index) -> Floats:
        """Those rows' k x m second derivatives by their scores, without their weights."""
        some = self.rows.take(rows)
        if some.weights is not None:  # a row without any may lie where its curvature overflows
            some = some._replace(weights=np.sign(some.weights))
        return self.loss.fused_pass(some).row_curvatures(theta)

    def _lines(self, theta: Floats, sample: Sample) -> Iterator[Floats]:
        """For each Hessian, the weighted curvature of every row; a few of them at a time."""
        spans = spans_of(len(self.rows.y), self.loss.n_outputs)
        if len(spans) == 1 or self.loss.n_outputs <= _FEW_LINES:
            yield from self._pooled(self.fused.row_curvatures(theta), sample)
            return
        for first in range(0, sample.n_matrices, _FEW_LINES):
            lines = np.empty((min(sample.n_matrices - first, _FEW_LINES), len(self.rows.y)))
            for span in spans:
                curvatures = self.loss.fused_pass(self.rows.take(span)).row_curvatures(theta)
                lines[:, span] = self._pooled(curvatures, sample)[first : first + _FEW_LINES]
            yield from lines

    @staticmethod
    def _pooled(lines: Floats, sample: Sample) -> Floats:
        return lines.mean(axis=0, keepdims=True) if sample.n_matrices < len(lines) else lines

    def _draw(
        self, theta: Floats, sample: Sample, totals: Floats
    ) -> Iterator[tuple[Design, Floats]]:
        """For each Hessian, rows drawn in proportion to their curvature, and their weights."""
        n_rows = len(self.rows.y)
        slabs = slabs_of(n_rows, 2 * self.loss.n_outputs, _CANDIDATES * sample.share)
        stands_for = n_rows / sum(len(self.rows.y[slab]) for slab in slabs)
        totals = np.maximum(self._pooled(totals[:, None], sample), TINY)
        rates = sample.share * n_rows * stands_for / totals
        picks: list[list[Array]] = [[] for _ in totals]
        weights: list[list[Floats]] = [[] for _ in totals]
        for slab in slabs:
            numbers = np.arange(*slab.indices(n_rows)) if isinstance(slab, slice) else slab
            fused = self.loss.fused_pass(self.rows.take(slab))
            lines = self._pooled(fused.row_curvatures(theta), sample)
            inclusion = np.minimum(lines * rates, 1.0)
            for output, drawn in enumerate(inclusion > draws(numbers)):
                at = drawn.nonzero()[0]
                picks[output].append(numbers[at])
                weights[output].append(lines[output, at] / inclusion[output, at] * stands_for)
        for own_picks, own_weights in zip(picks, weights, strict=True):
            yield self.rows.X.take(np.concatenate(own_picks)), np.concatenate(own_weights)


def class_weights(part: LossRows) -> Added:
    """The (n + 1) x classes sums of each column over each class."""
    n_classes = max(part.loss.n_outputs, 2)
    fused = part.rows.fused_pass(kernels.SQUARED_LOSS, n_outputs=n_classes, first_class=0)
    return Added(-fused.totals(np.zeros((part.rows.X.shape[1] + 1, n_classes))).gradient)


def distances_from(part: LossRows, edges: Floats) -> Added:
    """The (n + 1) x edges sums of each column times the distance of y from that edge."""
    fused = part.rows.squared_pass(np.abs(part.rows.y[:, None] - edges))
    return Added(-fused.totals(np.zeros((part.rows.X.shape[1] + 1, len(edges)))).gradient)
