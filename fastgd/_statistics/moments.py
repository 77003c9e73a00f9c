"""Weighted means and centred sums of squares and products, from one pass and without cancelling.

Sums are taken about an origin near the mean, the median of a few rows: subtracting the mean from
raw sums afterwards would lose twice the digits by which a column's mean exceeds its spread. The
median is also exactly the value of a constant column, whose scatter is then exactly zero.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastgd._data.design import Dense
from fastgd._data.rows import Rows
from fastgd._errors import UnderflowError
from fastgd._kernels import kernels
from fastgd._types import EPSILON, TINY, Array, Floats

_CANCELLED = 1e-7  # a sum under this share of its terms has under nine digits
_ALL_ROWS = 1e-11  # the share of the weight that is lost in the rounding of a long sum


class Moments(NamedTuple):
    n_rows: int
    weight: float
    origin: Floats
    correction: Floats  # the mean less the origin; kept apart, it has digits that the mean lacks
    squares: Floats  # centred
    products: Floats | None = None  # centred, of every column with those of X

    @property
    def mean(self) -> Floats:
        return self.origin + self.correction

    @property
    def sizes(self) -> Floats:
        """The columns' norms before centring, to which their rounding is proportional."""
        sizes: Floats = np.hypot(np.sqrt(self.squares), self.mean * self.weight**0.5)
        return sizes

    @property
    def deviations(self) -> Floats:
        return np.sqrt(self.squares / self.weight)

    def is_constant(self) -> Array:
        """Which columns vary by no more than the rounding of their values."""
        return self.deviations <= 2 * EPSILON * np.abs(self.mean)

    def refuse_underflow(self) -> None:
        """Raise for a column so tiny that it would pass for constant, as its squares vanish."""
        if self.squares.min(initial=1.0) < TINY:
            for column in np.flatnonzero((self.squares < TINY) & (self.correction != 0.0))[:1]:
                raise UnderflowError("X", "tiny values", (0, int(column)))

    def split(self, n_columns: int) -> tuple["Moments", "Moments"]:
        """Those of the first columns and those of the others, without the products."""
        first, second = (
            Moments(self.n_rows, self.weight, self.origin[s], self.correction[s], self.squares[s])
            for s in (slice(n_columns), slice(n_columns, None))
        )
        return first, second

    def mean_squared_errors(self, thetas: Floats) -> Floats | None:
        """Of models x (n + 1) x targets coefficients, from joint moments; None if they cancel."""
        assert self.products is not None
        n, coefs = thetas.shape[1] - 1, thetas[:, 1:]
        lines = coefs.transpose(0, 2, 1)
        explained = (2 * self.products[n:] - lines @ self.products[:n]) * lines
        biases = thetas[:, 0] + lines @ self.mean[:n] - self.mean[n:]
        errors = self.squares[n:] - explained.sum(axis=2) + self.weight * biases**2
        sizes = np.sqrt(self.squares[n:]) + np.abs(lines) @ np.sqrt(self.squares[:n])
        is_exact = self.weight and (errors >= _CANCELLED * sizes**2).all()
        return errors.mean(axis=1) / self.weight if is_exact else None

    def merge(self, other: "Moments") -> "Moments":
        """Chan's formula for two sets of rows."""
        n_rows, weight = self.n_rows + other.n_rows, self.weight + other.weight
        if not (self.weight and other.weight):
            return (self if self.weight else other)._replace(n_rows=n_rows)
        gap = (other.origin - self.origin) + (other.correction - self.correction)
        share = other.weight / weight
        between = gap * (self.weight * share)
        squares, products = self.squares + other.squares + gap * between, None
        if self.products is not None and other.products is not None:
            products = self.products + other.products
            products += np.outer(gap, between[: products.shape[1]])
        correction = self.correction + gap * share
        return Moments(n_rows, weight, self.origin, correction, squares, products)


def _centred(
    n_rows: int, origin: Floats, sums: Floats, squares: Floats, products: Floats | None = None
) -> Moments:
    """The moments from sums of [1, X - origin]. It overwrites products, which may be large."""
    weight = float(sums[0])
    correction = sums[1:] / (weight or 1.0)
    scaled = correction * weight**0.5
    if products is not None:
        products -= scaled[:, None] * scaled[: products.shape[1]]
    squares = np.maximum(squares[1:] - scaled**2, 0.0)
    return Moments(n_rows, weight, origin, correction, squares, products)


def _about_good_origin(rows: Rows, origin: Floats, measure: Callable[[Floats], Moments]) -> Moments:
    for _ in range(4):
        with np.errstate(all="ignore"):
            moments = measure(origin)
            if not np.isfinite(moments.squares).all():
                raise rows.overflow_error()
            # Outliers or rows of no weight can mislead the median. Allow three digits to cancel.
            far = moments.correction**2 * (moments.weight / 1000) > moments.squares
        levels = slice(rows.X.shape[1] - sum(rows.X.level_counts), rows.X.shape[1])
        far[levels] = False  # they cannot be shifted
        if not far.any():
            break
        origin = np.where(far, moments.mean, origin)
    if rows.X.level_counts:
        _make_constant_levels_exact(moments, levels)
    return moments


def _make_constant_levels_exact(moments: Moments, levels: slice) -> None:
    """Summed about 0, a level that all rows have is left with rounding."""
    is_constant = moments.squares[levels] < _ALL_ROWS * moments.weight * moments.mean[levels]
    at = levels.start + np.flatnonzero(is_constant)
    moments.origin[at], moments.correction[at], moments.squares[at] = 1.0, 0.0, 0.0


def joint_moments(rows: Rows) -> Moments:
    """The moments of the columns of X and then those of y, with their products."""
    n_rows = rows.X.shape[0]
    y = rows.y if n_rows else np.zeros((1, rows.y.shape[1]))  # a chunk may have none of a fold
    origin = np.concatenate([rows.X.typical_row(), Dense(y).typical_row()])

    def measure(origin: Floats) -> Moments:
        gram, squares = rows.X.gram(origin, y=rows.y, row_weights=rows.weights)
        return _centred(n_rows, origin, gram[:, 0], squares, gram[1:, 1:])

    return _about_good_origin(rows, origin, measure)


def column_moments(rows: Rows) -> Moments:
    """The moments of each column of X on its own."""
    n_rows, n_columns = rows.X.shape

    def measure(origin: Floats) -> Moments:
        # The squared loss's curvature is the row's weight.
        fused = rows.shifted(origin).squared_pass(np.zeros((1, 1)), curvature=True)
        _, _, sums, squares = fused.totals(np.zeros(n_columns + 1), curvature=True)
        return _centred(n_rows, origin, sums[:, 0], squares[:, 0])

    return _about_good_origin(rows, rows.X.typical_row(), measure)


def target_moments(rows: Rows) -> Moments:
    """The moments of each column of y on its own."""
    return target_errors(rows, None)[0]


def target_errors(rows: Rows, predicted: Floats | None) -> tuple[Moments, Floats]:
    """The same, and each column's weighted sum of squared errors."""
    weight, sums = kernels.target_sums(rows.y, rows.weights, predicted)
    if weight != weight:
        raise rows.overflow_error()
    return Moments(len(rows.y), weight, sums[0], sums[1], sums[2]), sums[3]
