"""What every least-squares method needs to know of the columns."""

import copy

import numpy as np

from fastgd._data.centring import Centring
from fastgd._data.rows import Added, Data, Rows
from fastgd._errors import no_weight_error
from fastgd._statistics.moments import Moments
from fastgd._types import EPSILON, Array, Floats

_ARITHMETIC = 8 * EPSILON  # of a float64 column that was computed from others, and then centred

_LEFT_OVER = 1e-6  # of a scaled weight that started near 1; a determined one ends far lower
_NEGLIGIBLE = 1e-5  # of a column's squares; iteration then leaves null directions under 5 digits
_FREE = 1e-22  # of a column's squares: a penalty that only its rounding would feel
_COSINE = 1e-7  # between the residuals and a column; it leaves a gap of its square


class Columns:
    """The model's matrix is X - centre, with only its live columns, and its target y - y_centre.

    precision is the relative rounding of each column's dtype. An alpha falls on each column times
    its factor.
    """

    def __init__(self, X: Moments, y: Moments, fit_intercept: bool, precision: Floats) -> None:
        if not X.weight:
            raise no_weight_error()
        self.moments, self.fit_intercept, self.precision = X, fit_intercept, precision
        self.centre, self.y_centre = X.mean * fit_intercept, y.mean * fit_intercept
        self.means = np.concatenate([X.mean, y.mean])
        # The means of X - centre and y - y_centre, which are not 0 as the centres are rounded.
        self.excess = ((X.origin - self.centre) + X.correction) * fit_intercept
        self.y_excess = ((y.origin - self.y_centre) + y.correction) * fit_intercept
        self.sizes = X.sizes
        # The errors of a QR factorisation, or of a product with X, add up over the rows.
        self.summing_noise = 4 * EPSILON * X.n_rows**0.5
        self.live = ~X.is_constant() if fit_intercept else self.sizes > 0
        self.norms = (np.sqrt(X.squares) if fit_intercept else self.sizes) * self.live
        self.y_norms = np.sqrt(y.squares) if fit_intercept else y.sizes
        self.factors = np.ones(len(self.live))

    def penalised(self, factors: Floats) -> "Columns":
        columns = copy.copy(self)
        columns.factors = factors
        return columns

    def scales(self, alpha: float) -> Floats:
        """Those that give all columns one penalty. Free ones get it far under their rounding."""
        if not alpha:
            return np.ones(len(self.live))
        least = np.minimum(_FREE * self.norms**2 / alpha + ~self.live, 1.0)
        scales: Floats = np.where(self.factors > 0, self.factors, least) ** -0.5
        return scales

    def normal_equations(self, products: Floats) -> tuple[Floats, Floats]:
        """The two sides for the live columns, from the centred products of [X, y] with X."""
        n, live = len(self.live), np.flatnonzero(self.live)
        if not self.fit_intercept:
            products = products + np.outer(self.means * self.moments.weight, self.means[:n])
        return products[:n] if len(live) == n else products[np.ix_(live, live)], products[n:].T[
            live
        ]

    def noise(self, alpha: float) -> Floats:
        """The norm of each column's rounding. A penalty decides what the dtype of X cannot."""
        stored = self.sizes * (_ARITHMETIC if alpha else np.maximum(self.precision, _ARITHMETIC))
        noise: Floats = stored + self.norms * self.summing_noise
        return noise

    def coarsest(self, alpha: float) -> float:
        """The precision behind that noise."""
        return EPSILON if alpha else float(self.precision.max())

    def is_negligible(self, alpha: float) -> bool:
        """Whether iteration would not feel this penalty along a null direction."""
        if not alpha:
            return True
        is_felt = (alpha * self.factors >= _NEGLIGIBLE * self.norms**2)[self.live]
        return bool(2 * np.count_nonzero(is_felt) < len(is_felt))

    def median_norm(self) -> float:
        return float(np.median(self.norms[self.live])) if self.live.any() else 0.0

    def are_alike(self) -> bool:
        """Whether the norms are so near each other that scaling gains little."""
        return bool(
            self.norms.max(initial=0.0) <= 2 * self.norms.min(where=self.live, initial=np.inf)
        )

    def inverse_diagonal(self, alpha: float) -> Floats:
        inverse: Floats = self.live / (self.norms**2 + alpha * self.factors + ~self.live)
        return inverse

    def is_left_over(self, probe: Floats, alpha: float) -> Array:
        """The columns in which a probe has not died away."""
        return np.abs(probe) > _LEFT_OVER * np.sqrt(self.inverse_diagonal(alpha))

    def intercepts(self, coef: Floats, targets: int | slice = slice(None)) -> Floats:
        rounded: Floats = self.y_centre[targets] - self.centre @ coef
        return rounded + (self.y_excess[targets] - self.excess @ coef)

    def gradient(self, data: Data, coef: Floats, alphas: Floats) -> Floats:
        """Of half the objective, from a pass over the residuals."""
        shift, centring = Centring(self.centre[:, None]).split(
            self.moments.deviations, data.level_counts
        )
        theta = centring.uncentred(np.vstack([self.y_excess - self.excess @ coef, coef]))
        sums = centring.centred_gradient(data.total(_gradient, shift, self.y_centre, theta).value)
        gradient: Floats = sums[1:] - np.outer(self.excess, sums[0])
        gradient += np.outer(self.factors, alphas) * coef
        return gradient * self.live[:, None]

    def allowed_error(self, coef: Floats) -> Floats:
        """How far each target's predictions may lie from the best."""
        # Huge coefficients round their predictions, but they are no excuse for a poor fit.
        rounding = np.minimum(_ARITHMETIC * self.sizes @ np.abs(coef), self.y_norms / 100)
        allowed: Floats = _COSINE * self.y_norms + rounding
        return allowed

    def is_optimum(self, data: Data, coef: Floats, alphas: Floats) -> bool:
        """Whether the residuals are orthogonal to every column, as far as rounding lets them be."""
        norms = np.sqrt(self.norms[:, None] ** 2 + np.outer(self.factors, alphas))
        norms += ~self.live[:, None]
        columns = (self.noise(alphas.min()) * self.live / norms.T).max(axis=1)
        # A direction that was dropped as noise leaves its own small product.
        allowed = 10 * columns * self.y_norms + self.allowed_error(coef)
        return bool((np.abs(self.gradient(data, coef, alphas)) <= norms * allowed).all())


def _gradient(rows: Rows, shift: Floats, y_centre: Floats, theta: Floats) -> Added:
    return Added(rows.shifted(shift).squared_pass(rows.y - y_centre).totals(theta).gradient)
