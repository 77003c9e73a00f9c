"""Ridge regression at many alphas, and its leave-one-out errors, from one eigendecomposition."""

import functools
import operator
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from fastgd._data.centring import Centring
from fastgd._data.rows import Data, Rows
from fastgd._kernels import kernels
from fastgd._kernels.blas import eigh
from fastgd._solvers.least_squares.bands import Reduced, WideMatrix
from fastgd._solvers.least_squares.columns import Columns
from fastgd._solvers.paths.compression import WORST_CONDITION, compress
from fastgd._solvers.vectors import times
from fastgd._statistics.sampling import spans_of
from fastgd._types import EPSILON, Array, Floats

_LEAST_REST = 1e-8  # 1 less a leverage; under it, an error is rounding divided by rounding
_GRADED = 1e4  # the ratio of the columns' norms from which an ordinary SVD blurs the small ones


class LeftOut(NamedTuple):
    """The errors of predicting each row from the others, for each alpha and target."""

    squares: Floats  # weighted sums
    fourth_powers: Floats
    pieces: list[Floats]  # of the rows x alphas x targets errors, if they are kept
    is_unknown: list[Array]  # pieces too: rows that must be refitted, and so far count as 0

    @classmethod
    def of(
        cls, errors: Floats, weights: Floats | None, keeps: bool, is_unknown: Array
    ) -> "LeftOut":
        errors[is_unknown] = 0.0
        squares = np.square(errors, None if keeps else errors)
        weighted = squares if weights is None else squares * weights[:, None, None]
        fourth_powers = np.einsum("iat,iat->at", weighted, squares)
        return cls(weighted.sum(axis=0), fourth_powers, [errors] * keeps, [is_unknown])

    def merge(self, other: "LeftOut") -> "LeftOut":
        return LeftOut(*map(operator.add, self, other))


class Spectral(ABC):
    """The columns are scaled so that they have the same penalty."""

    columns: Columns

    @abstractmethod
    def _coefs(self, alphas: Floats) -> Floats:
        """n x alphas x targets."""

    @abstractmethod
    def left_out(self, alphas: Floats, *, keeps: bool) -> LeftOut: ...

    def thetas(self, alphas: Floats) -> Floats:
        coefs = self._coefs(alphas).transpose(1, 0, 2)
        return np.concatenate([self.columns.intercepts(coefs)[:, None], coefs], axis=1)


def _eigenvectors(gram: Floats, least_alpha: float) -> tuple[Floats, Floats] | None:
    """The values and vectors, if the penalty or the least value stands clear of their rounding."""
    if gram.diagonal().max() > WORST_CONDITION * (gram.diagonal().min() + least_alpha):
        return None
    values, vectors = eigh(gram)
    is_clear = values[-1] < WORST_CONDITION * (values[0] + least_alpha)
    return (values.clip(0.0), vectors) if is_clear else None


def _singular_vectors(matrix: Floats, noise: Floats) -> tuple[Floats, Floats, Floats]:
    """Left, values and right, with vectors as columns. A value within the columns' noise is 0."""
    norms, (m, n) = np.linalg.norm(matrix, axis=0), matrix.shape
    if norms.max() < _GRADED * norms.min():
        left, values, right = linalg.svd(matrix, full_matrices=False, check_finite=False)
        right = right.T
    else:  # by Jacobi's method, with the pivoting that allows for scaled rows or columns
        values, left, right, work, *_ = lapack.dgejsv(matrix if m >= n else matrix.T, joba=2)
        values, left, right = values * work[0] / work[1], *(left, right)[:: 1 if m >= n else -1]
    floors = np.linalg.norm(right * (noise + EPSILON * n * norms)[:, None], axis=0)
    return left, values * (values > floors), right


class TallSpectral(Spectral):
    def __init__(self, data: Data, columns: Columns, products: Floats, least_alpha: float) -> None:
        self.data, self.columns, live = data, columns, columns.live
        scales, (gram, right) = (
            columns.scales(least_alpha)[live],
            columns.normal_equations(products),
        )
        if not live.any():
            self.values, vectors, self.products = scales, gram, right
        elif found := _eigenvectors(gram * scales * scales[:, None], least_alpha):
            self.values, vectors = found
            self.products = vectors.T @ (right * scales[:, None])
        else:
            root, targets, _ = compress(data, columns, products, least_alpha * columns.factors)
            noise = columns.noise(least_alpha)[live] * scales
            left, roots, vectors = _singular_vectors(root * scales, noise)
            left, vectors, roots = left[:, roots > 0], vectors[:, roots > 0], roots[roots > 0]
            self.values, self.products = roots**2, left.T @ targets * roots[:, None]
        self.directions = np.zeros((len(live), len(self.values)))
        self.directions[live] = vectors * scales[:, None]

    def _inverses(self, alphas: Floats) -> Floats:
        return 1 / (self.values[:, None] + alphas)

    def _coefs(self, alphas: Floats) -> Floats:
        along = self._inverses(alphas)[:, :, None] * self.products[:, None]
        return np.tensordot(self.directions, along, 1)

    def left_out(self, alphas: Floats, *, keeps: bool) -> LeftOut:
        columns, inverses = self.columns, self._inverses(alphas)
        centring = Centring(columns.centre[:, None])
        shift, centring = centring.split(columns.moments.deviations, self.data.level_counts)
        # The intercept is one more direction, of no penalty.
        theta = linalg.block_diag(1.0, self.directions)
        theta[0, 1:] -= columns.excess @ self.directions
        along = inverses[:, :, None] * self.products[:, None]
        along = np.insert(along, 0, columns.y_excess, axis=0)
        inverses = np.insert(inverses, 0, columns.fit_intercept / columns.moments.weight, axis=0)
        arguments = shift, columns.y_centre, centring.uncentred(theta), along, inverses, keeps
        return self.data.total(_left_out, *arguments)


def _left_out(
    rows: Rows,
    shift: Floats,
    y_centre: Floats,
    theta: Floats,
    along: Floats,
    inverses: Floats,
    keeps: bool,
) -> LeftOut:
    """Leaving a row out divides its error by 1 less its leverage."""
    rows, parts = rows.shifted(shift), []
    for span in spans_of(len(rows.y), max(theta.shape[1], along[0].size), 4 * len(theta)):
        X, y, weights, *_ = rows.take(span)
        coordinates = X.predict(theta, kernels.IDENTITY)
        errors = times(coordinates, along.reshape(len(along), -1)).reshape(-1, *along.shape[1:])
        errors -= (y - y_centre)[:, None]
        coordinates *= coordinates if weights is None else coordinates * weights[:, None]
        rests = 1.0 - times(coordinates, inverses)
        errors /= rests[:, :, None]
        least = rests[:, inverses[-1].argmax()]
        parts.append(LeftOut.of(errors, weights, keeps, least < _LEAST_REST))
    return functools.reduce(LeftOut.merge, parts)


class WideSpectral(Spectral):
    """The vectors are those of X Xᵀ. That of the intercept has an infinite value."""

    def __init__(self, rows: Rows, columns: Columns, least_alpha: float) -> None:
        self.rows, self.columns, self.reduced = rows, columns, None
        self.matrix = matrix = WideMatrix(rows, columns, least_alpha)
        gram, unit = matrix.gram(), matrix.roots / np.linalg.norm(matrix.roots)
        top = (2 * gram.trace() + least_alpha) * columns.fit_intercept
        if found := _eigenvectors(gram + np.outer(top * unit, unit), least_alpha):
            self.values, self.vectors = found
        else:
            self.reduced = Reduced(matrix)
            blank = np.zeros((len(unit), max(len(unit) - self.reduced.columns.shape[1], 0)))
            whole = np.column_stack([self.reduced.columns, top**0.5 * unit, blank])
            noise = np.append(self.reduced.noise(least_alpha), np.zeros(1 + blank.shape[1]))
            left, roots, right = _singular_vectors(whole, noise)
            self.values, self.vectors = roots[::-1] ** 2, left[:, ::-1]
            self.right = (right * roots)[: self.reduced.columns.shape[1], ::-1]
        if columns.fit_intercept:
            self.values[-1] = np.inf
        targets = (rows.y[matrix.kept] - columns.y_centre) * matrix.roots[:, None]
        self.products = self.vectors.T @ targets

    def _along(self, alphas: Floats) -> Floats:
        return self.products[:, None] / (self.values[:, None] + alphas)[:, :, None]

    def _coefs(self, alphas: Floats) -> Floats:
        along = self._along(alphas).reshape(len(self.values), -1)
        if self.reduced:
            coefs = self.reduced.expand(self.right @ along)
        else:
            coefs = self.matrix.coefficients(self.vectors @ along)
        return coefs.reshape(len(coefs), len(alphas), -1)

    def left_out(self, alphas: Floats, *, keeps: bool) -> LeftOut:
        duals = np.tensordot(self.vectors, self._along(alphas), 1)
        diagonals = self.vectors**2 @ (1 / (self.values[:, None] + alphas))
        errors = np.empty((len(self.rows.y), *duals.shape[1:]))
        if len(duals) < len(errors):  # a row without weight is left out already
            thetas = np.hstack(list(self.thetas(alphas)))
            scores = self.rows.X.predict(thetas, kernels.IDENTITY).reshape(errors.shape)
            errors = scores - self.rows.y[:, None]
        errors[self.matrix.kept] = -duals / (diagonals * self.matrix.roots[:, None])[:, :, None]
        is_unknown = np.zeros(len(errors), bool)
        is_unknown[self.matrix.kept] = (diagonals < _LEAST_REST * np.median(diagonals, 0)).any(
            axis=1
        )
        return LeftOut.of(errors, self.rows.weights, keeps, is_unknown)
