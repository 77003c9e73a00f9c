"""The pseudo-inverse of a Gram matrix, to the precision of the X that it came from.

A Gram matrix loses a direction whose curvature is under 1e-16 of the rest, as that between two
columns that share a missing-value code. So only the well-determined part is factored from it. The
curvature of the other directions is measured again through X, which does not square the condition.
"""

from collections.abc import Callable

import numpy as np

from fastgd._solvers import schur
from fastgd._solvers.cholesky import LEAST_PIVOT
from fastgd._types import Array, Floats


class PseudoInverse:
    """Of a panel plus a penalty, as schur.inverse takes them.

    noise has, for each unknown, the root of the curvature that rounding alone can give it.
    through_X multiplies (blocks, n + 1, q) vectors by the whole matrix, without the penalty.
    """

    def __init__(
        self,
        panel: Floats,
        free: Array,
        penalty: Floats,
        noise: Floats,
        through_X: Callable[[Floats], Floats],
    ) -> None:
        self.shape, self.free, self.penalty, self.noise = panel.shape[:2], free, penalty, noise
        self.strong = schur.inverse(panel, free, penalty, noise**2 / LEAST_PIVOT)
        self.weak = np.zeros((len(noise), 0))  # directions of unit curvature
        self.null = self.weak  # those of none; orthonormal once multiplied by the noise
        self._resolve(self.strong.rest, through_X)

    def solve(self, right: Floats) -> Floats:
        """It leaves the null directions alone, or the result would depend on the pivots' order."""
        if not self.null.size:
            return self._any_solution(right)
        duals = self.null * self.noise**2
        solved = self._any_solution(right - duals @ (self.null.T @ right))
        solved -= self.null @ (duals.T @ solved)
        return solved

    def orthonormal(self, directions: Floats) -> Floats:
        result: Floats = np.linalg.qr(directions * self.noise)[0] / self.noise
        return result

    def penalty_times(self, directions: Floats) -> Floats:
        blocks = directions.reshape(self.shape[0], len(self.free), -1)
        product: Floats = np.einsum("jik,kjq->ijq", self.penalty, blocks)
        return product.reshape(directions.shape)

    def _any_solution(self, right: Floats) -> Floats:
        solution: Floats = self.strong.solve(right) + self.weak @ (self.weak.T @ right)
        return solution

    def _resolve(self, directions: Floats, through_X: Callable[[Floats], Floats]) -> None:
        """Take the directions' curvatures from the largest down, while they are above the noise."""
        while directions.shape[1]:
            directions = self.orthonormal(directions)
            vectors = np.zeros((*self.shape, directions.shape[1]))
            vectors[:, self.free] = directions.reshape(self.shape[0], len(self.free), -1)
            products = through_X(vectors)[:, self.free].reshape(directions.shape)
            products += self.penalty_times(directions)
            directions -= self._any_solution(products)
            values, vectors = np.linalg.eigh(directions.T @ products)
            # The products' errors grow with the root of the largest curvature among them.
            is_known = values > max(values[-1], 1.0) ** 0.5
            if not is_known.any():
                self.null = self.orthonormal(directions)
                return
            directions = directions @ vectors
            self.weak = np.hstack([self.weak, directions[:, is_known] / np.sqrt(values[is_known])])
            directions = directions[:, ~is_known]
