"""The exact Hessian of the penalty and the counted rows, factored so as to reveal its rank.

A Gram matrix loses a direction whose curvature is under 1e-16 of the rest, as that between two
columns that share a missing-value code. So only the well-determined part is factored from it. The
curvature of the other directions is measured again through X, which does not square the condition.
"""

import numpy as np

from fastgd._data.centring import Centring
from fastgd._solvers.cholesky import LEAST_PIVOT, partial_inverse
from fastgd._solvers.glm.objective import Objective
from fastgd._statistics import information
from fastgd._statistics.information import Counted
from fastgd._types import EPSILON, TINY, Floats

# Of a direction's scores, against the size of their terms. Along finer ones, the rounding of the
# gradient would steer the fit by more than the tolerance.
_NOISE = 1000 * EPSILON


class Hessian:
    """Its unknowns are the free coefficients of the centred columns, block after block."""

    def __init__(self, objective: Objective, counted: Counted, *, coarseness: float = 1.0) -> None:
        self.problem, self.counted = objective.problem, counted
        self.centring, self.is_penalised = objective.centring, objective.is_penalised
        self.free = np.flatnonzero(self.problem.free)
        self.l2 = objective.penalty.l2[self.free, 0]
        blocks = self.problem.data.total(information.hessian, counted, self.centring).value
        self.n_blocks, k = len(blocks), counted.theta.shape[1]
        sums = np.einsum("iij->ij", blocks[:, 0])  # of curvature times x, in each block
        self.recentred, pooled = self.centring, sums.sum(axis=0)[:, None]
        if self.problem.has_free_intercept and pooled[0, 0] > TINY:
            mean = Centring(self.centring.centre + pooled[1:] / pooled[0])
            self.recentred = mean.without_levels(self.problem.data.levels)
        squares = np.einsum("ijij->ij", blocks)
        # Shifted columns are computed on exactly, so only their own rounding counts.
        shift = self.problem.shift.centre * (30 * EPSILON / _NOISE if self.is_penalised else 1.0)
        centre = np.append(0.0, np.hypot(self.centring.centre, shift))
        sizes = np.sqrt(squares + sums[:, :1] * centre**2)
        self.noise = self._noise(sums, squares, sizes) * coarseness
        if len(self.free) < blocks.shape[1]:
            blocks = blocks.take(self.free, 1).take(self.free, 3)
        # The penalty falls on the balanced coefficients, not on their differences from the first.
        self.coupling = np.eye(self.n_blocks) - (k > 1) / k
        np.einsum("ijkj->ikj", blocks)[...] += self.coupling[:, :, None] * self.l2

        matrix = blocks.reshape(len(self.noise), len(self.noise))
        self.strong = partial_inverse(matrix, self.noise**2 / LEAST_PIVOT)
        self.weak = np.zeros((len(matrix), 0))  # directions of unit curvature
        self.null = self.weak  # those of none; orthonormal once multiplied by self.noise
        self._resolve(self.strong.rest)

    @classmethod
    def of_all_rows(cls, objective: Objective, *, coarseness: float = 1.0) -> "Hessian":
        """That at the null fit, whose null space is the dependence of the columns.

        Curvatures count as null up to coarseness times the noise.
        """
        return cls(objective, Counted(objective.problem.null_theta, 0.0), coarseness=coarseness)

    def step(self, gradient: Floats) -> Floats:
        """The Newton step, which leaves the null directions alone."""
        right = self._reduced(gradient)
        if self.null.size:  # the pseudo-inverse, or the step would depend on the pivots' order
            duals = self.null * self.noise**2
            solved = self._solve(right - duals @ (self.null.T @ right))
            solved -= self.null @ (duals.T @ solved)
        else:
            solved = self._solve(right)
        return self._expanded(-solved)

    def null_part(self, theta: Floats) -> Floats:
        """The part of theta that moves no counted row, beyond rounding."""
        centred = self.centring.centred(theta)[self.free]
        blocks = centred[:, 1:] - centred[:, :1] if theta.shape[1] > 1 else centred
        along = self.null.T @ (blocks.reshape(-1, 1, order="F") * self.noise**2)
        return self._expanded(self.null @ along)

    def null_decrement(self, gradient: Floats) -> float:
        """The Newton decrement along the null directions, with the penalty as their curvature."""
        slopes = self.null.T @ self._reduced(gradient)
        values, vectors = np.linalg.eigh(self.null.T @ self._penalty_times(self.null))
        return float(((vectors.T @ slopes)[:, 0] ** 2 / np.maximum(values, TINY)).sum())

    def null_shares(self, beyond: "Hessian | None" = None) -> Floats:
        """How much of the null space lies along each column; or of its part beyond another's."""
        null = self.null * self.noise
        if beyond is not None and beyond.null.size:
            other = self._orthonormal(beyond.null) * self.noise
            null = null - other @ (other.T @ null)
        shares = np.zeros(len(self.problem.free))
        shares[self.free] = (null**2).sum(axis=1).reshape(self.n_blocks, -1).sum(axis=0)
        return shares

    def _reduced(self, gradient: Floats) -> Floats:
        centred = self.centring.centred_gradient(gradient)[self.free, -self.n_blocks :]
        return centred.reshape(-1, 1, order="F")

    def _expanded(self, unknowns: Floats) -> Floats:
        theta = np.zeros_like(self.counted.theta)
        theta[self.free, -self.n_blocks :] = unknowns.reshape(self.n_blocks, -1).T
        return self.problem.balanced(self.centring.uncentred(theta))

    def _solve(self, right: Floats) -> Floats:
        solution: Floats = self.strong.solve(right) + self.weak @ (self.weak.T @ right)
        return solution

    def _noise(self, sums: Floats, squares: Floats, sizes: Floats) -> Floats:
        """For each unknown, the root of the curvature that rounding alone can give it."""
        problem = self.problem
        if self.is_penalised:  # the penalty is exact, and decides what the dtype of X cannot
            noise: Floats = _NOISE * np.hypot(sizes[:, self.free], np.sqrt(self.l2 + TINY))
            return noise.reshape(-1, 1)
        noise = sizes * np.maximum(np.append(0.0, problem.precision), _NOISE)
        # A column that is constant on the counted rows has a size only on the others.
        is_constant = sizes == 0
        if problem.has_free_intercept:
            is_constant[:, 1:] |= (sums * (sums / sums[:, :1]) >= (1 - _NOISE) * squares)[:, 1:]
        columns = problem.survey.columns
        overall = _NOISE * np.append(columns.weight**0.5, columns.sizes)
        return np.where(is_constant, overall, noise)[:, self.free].reshape(-1, 1)

    def _resolve(self, directions: Floats) -> None:
        """Take the directions' curvatures from the largest down, while they are above the noise."""
        while directions.shape[1]:
            directions = self._orthonormal(directions)
            products = self._times(directions)
            explained = self._solve(products)
            directions -= explained
            values, vectors = np.linalg.eigh(directions.T @ products)
            # The products' errors grow with the root of the largest curvature among them.
            is_known = values > max(values[-1], 1.0) ** 0.5
            if not is_known.any():
                self.null = self._orthonormal(directions)
                return
            directions = directions @ vectors
            self.weak = np.hstack([self.weak, directions[:, is_known] / np.sqrt(values[is_known])])
            directions = directions[:, ~is_known]

    def _orthonormal(self, directions: Floats) -> Floats:
        result: Floats = np.linalg.qr(directions * self.noise)[0] / self.noise
        return result

    def _times(self, directions: Floats) -> Floats:
        some = directions.reshape(self.n_blocks, len(self.free), -1)
        vectors = np.zeros((self.n_blocks, len(self.problem.free), directions.shape[1]))
        vectors[:, self.free] = some
        total = self.problem.data.total(
            information.hessian_times, self.counted, self.centring, vectors
        )
        product: Floats = total.value[:, self.free].reshape(directions.shape)
        return product + self._penalty_times(directions)

    def _penalty_times(self, directions: Floats) -> Floats:
        blocks = directions.reshape(self.n_blocks, len(self.free), -1)
        product: Floats = np.tensordot(self.coupling, blocks, 1) * self.l2[:, None]
        return product.reshape(directions.shape)
