"""A Cholesky factor of as much of a positive semidefinite matrix as is well determined."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from fastgd._kernels import kernels
from fastgd._kernels.blas import one_thread_if_small
from fastgd._statistics.sampling import draws
from fastgd._types import TINY, Array, Floats

LEAST_PIVOT = 1e-9  # on a unit diagonal; it leaves a solve six digits
_LOST_PIVOT = 1e-14  # in the rounding of a Gram matrix


class PartialInverse(NamedTuple):
    solve: Callable[[Floats], Floats]  # for the well-determined unknowns; the others are 0
    rest: Floats  # for each of the others, a direction that is conjugate to all of those


def partial_inverse(matrix: Floats, least_diagonal: Floats) -> PartialInverse:
    """Pivots are measured against the diagonal, or that column if more. It overwrites matrix."""
    diagonal = matrix.diagonal()[:, None]
    is_unit = (diagonal >= least_diagonal).all()
    scale = np.maximum(diagonal, least_diagonal) ** -0.5
    matrix *= scale
    matrix *= scale.T
    if matrix.diagonal().max(initial=0.0) <= LEAST_PIVOT:  # LAPACK would take any first pivot
        return PartialInverse(np.zeros_like, np.diag(scale[:, 0]))
    solve, rest = (is_unit and _unpivoted(matrix)) or _pivoted(matrix)
    return PartialInverse(lambda right: solve(right * scale) * scale, rest * scale)


class Root(NamedTuple):
    """matrix.T @ matrix is the given one, but for a trace of curvature in the rows from rank on."""

    upper: Floats  # triangular
    order: Array  # of its columns in the given matrix
    rank: int

    @property
    def matrix(self) -> Floats:
        return self.upper.take(self.order.argsort(), axis=1)

    def solve_transposed(self, right: Floats) -> Floats:
        with one_thread_if_small(len(right)):
            solved: Floats = lapack.dtrtrs(self.upper, right[self.order], trans=1)[0]
        return solved


def root_of(matrix: Floats) -> Root:
    """By a pivoted Cholesky factorisation, on a unit diagonal."""
    norms = np.sqrt(np.maximum(matrix.diagonal(), TINY))
    with one_thread_if_small(len(matrix)):
        factor, order, rank, _ = lapack.dpstrf((matrix / norms / norms[:, None]).T, tol=_LOST_PIVOT)
    upper = np.triu(factor)
    if rank < len(matrix):
        upper[rank:, rank:] = _LOST_PIVOT**0.5 * np.eye(len(matrix) - rank)
    return Root(upper * norms[order - 1], order - 1, rank)


def jittered_inverse(matrix: Floats, least_diagonal: Floats) -> PartialInverse:
    """For a preconditioner, which must move in every direction. It overwrites matrix."""
    scale = np.maximum(matrix.diagonal()[:, None], LEAST_PIVOT * least_diagonal) ** -0.5
    matrix *= scale
    matrix *= scale.T
    solve = _factored(matrix)
    return PartialInverse(lambda right: solve(right * scale) * scale, matrix[:, :0])


def _factored(matrix: Floats) -> Callable[[Floats], Floats]:
    """Without LAPACK, whose threads would spin against the next passes."""
    factors = kernels.Factors(matrix[None])

    def solve(right: Floats) -> Floats:
        result = right.copy("F")
        factors.solve(result)
        return result

    return solve


def _unpivoted(matrix: Floats) -> PartialInverse | None:
    """The usual case. Without pivoting a tiny eigenvalue can hide; inverse iteration finds it."""
    solve = _factored(matrix)
    probe = solve(draws(np.arange(len(matrix)) ** 2)[:, None] - 0.5)
    if not np.abs(solve(probe)).max() * LEAST_PIVOT < np.abs(probe).max():
        return None
    return PartialInverse(solve, np.zeros((len(matrix), 0)))


def _pivoted(matrix: Floats) -> PartialInverse:
    with one_thread_if_small(len(matrix)):
        factor, order, rank, _ = lapack.dpstrf(matrix.T, tol=LEAST_PIVOT, overwrite_a=1)
        upper = np.asfortranarray(factor[:rank, :rank])
        dependence = linalg.solve_triangular(upper, factor[:rank, rank:], check_finite=False)
    kept, others = order[:rank] - 1, order[rank:] - 1

    def solve(right: Floats) -> Floats:
        result = np.zeros_like(right)
        with one_thread_if_small(rank):
            result[kept] = linalg.cho_solve((upper, False), right[kept], check_finite=False)
        return result

    rest = np.zeros((len(matrix), len(others)))
    rest[others, np.arange(len(others))], rest[kept] = 1.0, -dependence
    return PartialInverse(solve, rest)
