"""Fixed-step descent on the squared error, with the tutorial's iterates and stopping round.

The loss is quadratic, so after one pass for the moments a round costs n squared, not m times n.
Where n is so large that the moments would cost more than the rounds, each round reads X instead.
"""

import math
from typing import NamedTuple

import numpy as np

from fastgd._data.rows import Added, Data, Rows
from fastgd._errors import DivergenceError, warn_unconverged
from fastgd._kernels import kernels
from fastgd._statistics.moments import column_moments, joint_moments, target_moments
from fastgd._types import EPSILON, TINY, Floats

_MOST_SHORTFALL = 0.1  # of R², before a fit warns


class Scaling(NamedTuple):
    """The model's columns are (X - mean) * scale; a constant column has a scale of 0."""

    mean: Floats | None = None
    scale: Floats | None = None

    def fused_pass(self, rows: Rows, *, repeated: bool = False) -> kernels.FusedPass:
        rows = rows if self.mean is None else rows.shifted(self.mean)
        return rows.fused_pass(kernels.SQUARED_LOSS, scale=self.scale, repeated=repeated)


def _squared_error(rows: Rows, theta: Floats, scaling: Scaling) -> Added:
    fused = scaling.fused_pass(rows)
    return Added(fused.means(theta, 0.0, cost=True, gradient=False)[0] * len(rows.y))


class SquaredError:
    """Half the mean squared error of theta, bias first. ddof is None for unscaled columns."""

    descent: kernels.LinearDescent

    def __init__(self, data: Data, ddof: int | None) -> None:
        self.data = data
        rows = data.in_memory
        # The moments cost about n / 40 passes, and a fit takes some hundreds of rounds.
        streams = rows is not None and rows.X.shape[1] > min(max(len(rows.y), 32), 3000)
        if streams:
            targets = target_moments(rows)
            columns = targets if ddof is None else column_moments(rows)
            self.n_columns = rows.X.shape[1]
        else:
            targets = columns = data.total(joint_moments)
            self.n_columns = len(columns.origin) - 1
        n_rows, n = targets.n_rows, self.n_columns
        self.n_rows = n_rows
        self.y_variance = float(targets.squares[-1]) / n_rows
        self.y_mean = float(targets.mean[-1])

        self.scaling = Scaling()
        if ddof is not None:
            columns.split(n)[0].refuse_underflow()
            deviation = np.sqrt(columns.squares[:n] / max(n_rows - ddof, 1))
            deviation[columns.is_constant()[:n]] = np.inf
            self.scaling = Scaling(columns.mean[:n], 1.0 / deviation)

        self.covariance: Floats | None = None
        if streams:
            fused = self.scaling.fused_pass(rows, repeated=True)
            self.descent = kernels.StreamingDescent(fused)
            self.round_work = rows.X.n_stored
            return
        assert columns.products is not None
        self.covariance, self.means = np.empty((n + 1, n + 1)), columns.mean
        self.covariance[:, :n], self.covariance[:n, n] = columns.products, columns.products[n]
        np.fill_diagonal(self.covariance, columns.squares)
        self.covariance /= n_rows
        if self.scaling.scale is not None:
            scale = np.concatenate([self.scaling.scale, [1.0]])
            self.covariance *= scale
            self.covariance *= scale[:, None]
            # What is left of a column's mean once its rounded mean is subtracted.
            self.means[:n] = ((columns.origin - self.means) + columns.correction)[:n] * scale[:n]
        self.descent = kernels.MomentDescent(self.covariance, self.means)
        self.round_work = n * n

    def cost(self, theta: Floats) -> float:
        if self.covariance is not None:
            mix = np.concatenate([theta[1:], [-1.0]])
            mean_error = theta[0] + mix @ self.means
            cost = float(mix @ self.covariance @ mix + mean_error**2) / 2
            # The moments spare a pass, unless more than four digits cancel in them.
            terms = np.abs(mix) @ np.sqrt(self.covariance.diagonal())
            mean_terms = np.abs(mix) @ np.abs(self.means)
            if terms**2 + abs(mean_error) * mean_terms < 1e4 * cost:
                return cost
        return float(self.data.total(_squared_error, theta, self.scaling).value) / self.n_rows

    def least_cost(self) -> float:
        """That of the best model, as far as the moments tell; without them, that of the mean."""
        if self.covariance is None:
            return self.y_variance / 2
        n = self.n_columns
        scale = np.maximum(self.covariance.diagonal()[:n, None], TINY) ** -0.5
        with_y = self.covariance[:n, n:] * scale
        solved = with_y.copy("F")
        kernels.Factors((self.covariance[:n, :n] * scale * scale.T)[None]).solve(solved)
        return max(self.y_variance - float(with_y[:, 0] @ solved[:, 0]), 0.0) / 2

    def largest_stable_rate(self) -> float:
        """2 over the Hessian's largest eigenvalue."""
        from scipy.sparse.linalg import LinearOperator, eigsh

        size = self.n_columns + 1
        if size == 1:
            return 2.0
        at_zero = self.descent.gradient_at(np.zeros(size))
        reach = 1.0 + math.sqrt(self.y_variance) + abs(self.y_mean)  # far enough to outweigh y

        def times_hessian(vector: Floats) -> Floats:
            return (self.descent.gradient_at(vector.ravel() * reach) - at_zero) / reach

        hessian = LinearOperator((size, size), times_hessian, dtype=np.float64)
        start = np.random.default_rng(0).standard_normal(size)
        return 2.0 / float(eigsh(hessian, 1, v0=start, tol=1e-6, return_eigenvectors=False)[0])


def descend(
    error: SquaredError, theta: Floats, rate: float, tol: float, max_iter: int, verbose: bool
) -> Floats:
    """Update theta in place, and return the cost before each round."""
    y_squared = error.y_variance + error.y_mean**2
    least_fall = max(tol, EPSILON**2 * y_squared, 5e-324)
    live = verbose and error.data.in_memory is not None  # elsewhere a cost may be a round trip
    batch = max(2**26 // (error.round_work + 4000), 8) if live else 4096
    start, n_rounds = theta.copy(), 0
    pending: list[Floats] = []
    history: list[Floats] = []
    done = False
    with np.errstate(all="ignore"):
        while not done:
            falls = error.descent.run(theta, rate, least_fall, min(batch, max_iter - n_rounds))
            pending.append(falls)
            n_rounds += len(falls)
            done = error.descent.finished or n_rounds == max_iter
            if live or done:
                falls = np.concatenate(pending)
                costs = _costs_along(error, start, theta, falls)
                if verbose:
                    numbered = enumerate(costs[:-1].tolist(), n_rounds - len(falls))
                    print("\n".join(f"Iteration: {i}, Cost: {cost:.3f}" for i, cost in numbered))
                history.append(costs[:-1])
                start, pending = theta.copy(), []

    beats_the_mean = costs[-1] <= error.y_variance / 2 + 1e-20 * y_squared
    # Rounding alone can raise the cost too, but by far less than this.
    if not falls[-2:].min() >= -1e-20 * (y_squared + history[0][0]):
        _report_rise(error, rate, beats_the_mean)
    elif not error.descent.finished:
        warn_unconverged(
            f"The cost was still falling after max_iter={max_iter} rounds. Raise max_iter or tol, "
            "set normalize=True, or use fastgd.LinearRegression."
        )
    elif not beats_the_mean:
        warn_unconverged(
            f"The cost fell by less than tol={tol:g} while the model was still worse than "
            "predicting the mean of y. Lower tol, or use fastgd.LinearRegression."
        )
    elif (shortfall := _r2_shortfall(error, costs[-1] - 1e-20 * y_squared)) > _MOST_SHORTFALL:
        warn_unconverged(
            f"The cost fell by less than tol={tol:g} while R² was still {shortfall:.2f} short of "
            "the best that these columns allow. Lower tol, or use fastgd.LinearRegression."
        )
    return np.concatenate(history)


def _r2_shortfall(error: SquaredError, cost: float) -> float:
    if 2 * cost <= _MOST_SHORTFALL * error.y_variance or not error.n_columns:
        return 0.0  # which spares the factorisation
    return 2 * (cost - error.least_cost()) / error.y_variance


def _refuse_overflow(rows: Rows) -> Added:
    raise rows.overflow_error()


def _costs_along(error: SquaredError, start: Floats, end: Floats, falls: Floats) -> Floats:
    """The costs from start to end, added up from the lower end so that nothing cancels."""
    if falls.sum() >= 0:
        return np.concatenate([[error.cost(end)], falls[::-1]]).cumsum()[::-1]
    first = error.cost(start)
    if not math.isfinite(first):
        error.data.total(_refuse_overflow)
    return np.concatenate([[first], -falls]).cumsum()


def _report_rise(error: SquaredError, rate: float, beats_the_mean: bool) -> None:
    limit = error.largest_stable_rate()
    unit = 10.0 ** (math.floor(math.log10(limit)) - 2)
    scaling = "set normalize=True, " if error.scaling.scale is None else ""
    message = (
        f"The cost rose: learning_rate={rate:g} is too large for this X, whose largest stable "
        f"learning_rate is {math.floor(limit / unit) * unit:.3g}. Lower it, {scaling}or use "
        "fastgd.LinearRegression."
    )
    if not beats_the_mean:
        raise DivergenceError(message)
    warn_unconverged(message)
