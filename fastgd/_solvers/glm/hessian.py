"""The exact Hessian of the penalty and the counted rows, factored so as to reveal its rank."""

import numpy as np

from fastgd._solvers.glm.objective import Objective
from fastgd._solvers.pseudo_inverse import PseudoInverse
from fastgd._statistics import information
from fastgd._statistics.information import Counted
from fastgd._types import EPSILON, TINY, Floats

# Of a direction's scores, against the size of their terms. Along finer ones, the rounding of the
# gradient would steer the fit by more than the tolerance.
NOISE = 1000 * EPSILON


class Hessian:
    """Its unknowns are the free coefficients of the centred columns, block after block.

    A width holds the levels from there on fixed.
    """

    def __init__(
        self,
        objective: Objective,
        counted: Counted,
        *,
        coarseness: float = 1.0,
        width: int | None = None,
    ) -> None:
        self.problem, self.counted = objective.problem, counted
        self.centring, self.is_penalised = objective.centring, objective.is_penalised
        self.free = np.flatnonzero(self.problem.free[:width])
        self.l2 = objective.penalty.l2[self.free, 0]
        data, width = self.problem.data, width or objective.budget.exact_width
        blocks = data.total(information.hessian, counted, self.centring, width).value
        self.n_blocks, k = len(blocks), counted.theta.shape[1]
        sums = np.einsum("iji->ij", blocks[..., 0])  # of curvature times x, in each block
        self.recentred = self.problem.recentred(self.centring, sums)
        squares = np.hstack([np.einsum("ijij->ij", blocks[:, :width]), sums[:, width:]])
        # Shifted columns are computed on exactly, so only their own rounding counts.
        shift = self.problem.shift.centre * (30 * EPSILON / NOISE if self.is_penalised else 1.0)
        centre = np.append(0.0, np.hypot(self.centring.centre, shift))
        sizes = np.sqrt(squares + sums[:, :1] * centre**2)
        self.noise = self._noise(sums, squares, sizes) * coarseness
        # The penalty falls on the balanced coefficients, not on their differences from the first.
        penalty = (np.eye(self.n_blocks) - (k > 1) / k) * self.l2[:, None, None]
        self.inverse = PseudoInverse(blocks, self.free, penalty, self.noise, self._through_X)
        self.null, self.border = self.inverse.null, blocks[:, width:]

    @classmethod
    def of_all_rows(cls, objective: Objective, *, coarseness: float = 1.0) -> "Hessian":
        """That at the null fit, whose null space is the dependence of the columns.

        Curvatures count as null up to coarseness times the noise.
        """
        return cls(objective, Counted(objective.problem.null_theta, 0.0), coarseness=coarseness)

    def step(self, gradient: Floats) -> Floats:
        """The Newton step, which leaves the null directions alone."""
        return self._expanded(-self.inverse.solve(self._reduced(gradient)))

    def level_gradient(self, gradient: Floats) -> Floats:
        """That of the levels beyond the width, after the Newton step, if all were quadratic."""
        width = self.border.shape[3]
        step = np.zeros((self.n_blocks, width))
        step[:, self.free] = -self.inverse.solve(self._reduced(gradient)).reshape(self.n_blocks, -1)
        change = np.einsum("iljw,jw->li", self.border, step)
        if gradient.shape[1] > 1:
            change = np.hstack([-change.sum(axis=1, keepdims=True), change])
        result: Floats = (gradient[width:] + change) * self.problem.free[width:]
        return result

    def null_part(self, theta: Floats) -> Floats:
        """The part of theta that moves no counted row, beyond rounding."""
        centred = self.centring.centred(theta)[self.free]
        blocks = centred[:, 1:] - centred[:, :1] if theta.shape[1] > 1 else centred
        along = self.null.T @ (blocks.reshape(-1, 1, order="F") * self.noise**2)
        return self._expanded(self.null @ along)

    def null_decrement(self, gradient: Floats) -> float:
        """The Newton decrement along the null directions, with the penalty as their curvature."""
        slopes = self.null.T @ self._reduced(gradient)
        values, vectors = np.linalg.eigh(self.null.T @ self.inverse.penalty_times(self.null))
        return float(((vectors.T @ slopes)[:, 0] ** 2 / np.maximum(values, TINY)).sum())

    def null_shares(self, beyond: "Hessian | None" = None) -> Floats:
        """How much of the null space lies along each column; or of its part beyond another's."""
        null = self.null * self.noise
        if beyond is not None and beyond.null.size:
            other = self.inverse.orthonormal(beyond.null) * self.noise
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

    def _through_X(self, vectors: Floats) -> Floats:
        arguments = self.counted, self.centring, vectors
        product: Floats = self.problem.data.total(information.hessian_times, *arguments).value
        return product

    def _noise(self, sums: Floats, squares: Floats, sizes: Floats) -> Floats:
        """For each unknown, the root of the curvature that rounding alone can give it."""
        problem = self.problem
        if self.is_penalised:  # the penalty is exact, and decides what the dtype of X cannot
            noise: Floats = NOISE * np.hypot(sizes[:, self.free], np.sqrt(self.l2 + TINY))
            return noise.reshape(-1, 1)
        noise = sizes * np.maximum(np.append(0.0, problem.precision), NOISE)
        # A column that is constant on the counted rows has a size only on the others.
        is_constant = sizes == 0
        if problem.has_free_intercept:
            is_constant[:, 1:] |= (sums * (sums / sums[:, :1]) >= (1 - NOISE) * squares)[:, 1:]
        columns = problem.survey.columns
        overall = NOISE * np.append(columns.weight**0.5, columns.sizes)
        overall *= problem.family.curvature_unit**0.5
        return np.where(is_constant, overall, noise)[:, self.free].reshape(-1, 1)
