"""Least squares on large sparse data: LSMR on a centred operator, so X stays sparse."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, lsmr

from fastgd._data.rows import Rows
from fastgd._errors import warn_unconverged
from fastgd._kernels import kernels
from fastgd._solvers.centred import CentredProblem
from fastgd._solvers.factor import Solution
from fastgd._types import Floats

_TOLERANCE = 1e-10
_OUT_OF_ITERATIONS = 7  # LSMR's code


class _Operator:
    def __init__(self, problem: CentredProblem) -> None:
        self.problem = problem
        # Only columns far from zero need their centre subtracted before the products.
        far = problem.live & (problem.sizes > 1e3 * problem.norms)
        shift = np.where(far, problem.centre, 0.0)
        self.X, self.offset = problem.rows.shifted(shift), problem.centre - shift
        n_rows, n_columns = self.X.shape
        # At zero weights, the squared loss's gradient is -Xᵀ y: so the pass multiplies by y.
        self.factors, self.zero = np.empty(n_rows), np.zeros(n_columns + 1)
        self.fused = kernels.FusedPass(self.X, self.factors, kernels.SQUARED_LOSS)

    def times(self, coef: Floats) -> Floats:
        bias = -float(np.einsum("i,i", self.offset, coef))
        scores = kernels.predict(self.X, coef, kernels.IDENTITY, bias=bias)[0]
        return scores[:, 0] * self.problem.roots

    def transposed_times(self, vector: Floats) -> Floats:
        np.multiply(vector, self.problem.roots, out=self.factors)
        sums = self.fused.totals(self.zero)[1][0][:, 0]
        product: Floats = self.offset * sums[0] - sums[1:]
        return product

    def improve(
        self, coef: Floats, target: Floats, alpha: float, scale: Floats, max_iter: int
    ) -> tuple[int, bool]:
        """Run LSMR on the columns times scale, updating coef. Return its count and its success."""
        n_rows, n_columns = self.X.shape
        ridge = alpha**0.5 * scale
        operator = LinearOperator(
            (n_rows + n_columns, n_columns),
            lambda x: np.concatenate([self.times(x * scale), ridge * x]),
            lambda u: self.transposed_times(u[:n_rows]) * scale + ridge * u[n_rows:],
            dtype=np.float64,
        )
        right = np.concatenate([target, np.zeros(n_columns)])
        start = np.divide(coef, scale, out=np.zeros_like(coef), where=scale > 0)
        found, reason, count, *_ = lsmr(
            operator, right, 0, _TOLERANCE, _TOLERANCE, 0, max_iter, x0=start
        )
        coef[:] = found * scale
        return count, reason != _OUT_OF_ITERATIONS


def solve_iteratively(
    rows: Rows, alphas: Floats, fit_intercept: bool, max_iter: int | None
) -> Solution:
    problem = CentredProblem(rows, fit_intercept)
    operator, live = _Operator(problem), problem.live * 1.0
    limit = max_iter or 10_000
    n_targets = rows.y.shape[1]
    coef, n_iter = np.zeros((n_targets, len(live))), np.zeros(n_targets, np.int32)
    for index, alpha in enumerate(np.broadcast_to(alphas, n_targets)):
        arguments = coef[index], problem.targets[:, index], alpha
        if not alpha:
            # Unscaled steps stay clear of the null space, which makes the solution the shortest.
            n_iter[index], _ = operator.improve(*arguments, live, limit)
        scale = live / np.sqrt(problem.norms**2 + alpha + (1 - live))
        count, converged = operator.improve(*arguments, scale, limit)
        n_iter[index] += count
        if not converged:
            warn_unconverged(
                f"The sparse solver had not converged after {limit} iterations. Use Ridge with a "
                "larger alpha or max_iter, or pass a dense X, which is solved directly."
            )
    return problem.solution(coef.T, n_iter=n_iter)
