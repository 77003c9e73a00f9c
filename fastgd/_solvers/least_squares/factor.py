"""The small dense solves of least squares. All decide on scaled columns, so units do not matter."""

from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from fastgd._kernels.blas import one_thread_if_small
from fastgd._types import EPSILON, Array, Floats

_WORST_CONDITION = 1e11  # at which a round of refinement still gains five digits
_HARMLESS = 1e-7  # a relative change, well inside the promised 1e-6
_EXACT_FIT = 1e-9  # residuals this small beside y may change freely


class Cholesky(NamedTuple):
    upper: Floats  # of the matrix scaled to a unit diagonal
    norms: Floats
    condition: float

    @property
    def n_refinements(self) -> int:
        """A solve is off by about condition * EPSILON, and each refinement multiplies by that."""
        return (self.condition > 1e5) + (self.condition > 1e9)

    def singular_values(self) -> Array:
        """Those of any matrix whose Gram matrix was factored."""
        return np.linalg.svd(self.upper * self.norms, compute_uv=False)

    def solve(self, right: Floats) -> Floats:
        solution: Floats = lapack.dpotrs(self.upper, right / self.norms[:, None])[0]
        return solution / self.norms[:, None]


def cholesky(gram: Floats, alpha: Floats | float, noise: Floats) -> Cholesky | None:
    """Factor gram + alpha I, or return None unless its condition vouches for the solution.

    Refinement must be able to repair it, and no direction may be mere noise of the columns.
    """
    norms = np.sqrt(gram.diagonal() + alpha)
    if not norms.all():
        return None
    scaled = gram / norms
    scaled /= norms[:, None]
    np.fill_diagonal(scaled, 1.0)
    size = lapack.dlange("1", scaled.T)
    with one_thread_if_small(len(gram)):
        upper, failed = lapack.dpotrf(scaled.T, overwrite_a=1)
    least = max(1 / _WORST_CONDITION, (noise / norms).max() ** 2)
    if failed or not (inverse_condition := lapack.dpocon(upper, size)[0]) > least:
        return None
    return Cholesky(upper, norms, 1.0 / inverse_condition)


def minimum_norm(
    matrix: Floats, right: Floats, alpha: Floats | float, noise: Floats, precision: float
) -> tuple[Floats, int]:
    """A minimiser of |matrix @ x - right|² + alpha @ x², and the problem's rank.

    noise has the norms of the columns' rounding, and precision is that of their coarsest dtype. The
    fit comes first: the minimiser has the least norm, unless moving there would harm the fit.
    """
    n = matrix.shape[1]
    if np.any(alpha) or len(matrix) < n:
        matrix = np.vstack([matrix, alpha**0.5 * np.eye(n)])
        right = np.vstack([right, np.zeros((n, right.shape[1]))])
    # In units of each column's noise, rounding gives singular values under 1; so may the SVD's own.
    noise = np.hypot(noise, EPSILON * alpha**0.5)
    left, values, directions = linalg.svd(matrix / noise, full_matrices=False, check_finite=False)
    cutoff = 1 + EPSILON * n**0.5 * values[0]
    rank = int(np.count_nonzero(values > cutoff))

    def improved(x: Floats) -> Floats:
        projected = left[:, :rank].T @ (right - matrix @ x) / values[:rank, None]
        result: Floats = x + directions[:rank].T @ projected / noise[:, None]
        return result

    solution = improved(improved(np.zeros((n, right.shape[1]))))
    if rank in (0, n):
        return solution, rank
    # That has the least norm on scaled columns. What is wanted is that in their own units.
    null = _echelon(directions[rank:], noise) / noise[:, None]
    # In those units, rounding along a tiny column would outweigh the real entries.
    terms = np.abs(null) * np.linalg.norm(matrix, axis=0)[:, None]
    null[terms < min(100 * cutoff / values[rank - 1], _HARMLESS) * terms.max(axis=0)] = 0.0
    null /= np.linalg.norm(null, axis=0)
    minimal = solution
    for _ in range(2):  # the first solution can be far longer than the last, and cancel
        minimal = improved(minimal - null @ linalg.lstsq(null, minimal, check_finite=False)[0])
    before, after = (((right - matrix @ x) ** 2).sum(axis=0) for x in (solution, minimal))
    slack = max(precision, _EXACT_FIT) * np.linalg.norm(right, axis=0)
    is_harmless = after <= (np.sqrt(before * (1 + _HARMLESS)) + slack) ** 2
    return np.where(is_harmless, minimal, solution), rank


def _echelon(directions: Floats, norms: Floats) -> Floats:
    """The null directions as columns, each expressing one column of X by larger ones."""
    logs = np.log(norms / norms.min())
    # Favour small columns as pivots, but by no more than 1e6, or rounding would be chosen.
    favour = np.exp(-logs * 14 / max(logs.max(), 14))
    _, order = linalg.qr(directions * favour, mode="r", pivoting=True, check_finite=False)
    basis: Array = np.linalg.solve(directions[:, order[: len(directions)]], directions).T
    return basis
