"""The small dense solves of least squares. All decide on scaled columns, so units do not matter."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from fastgd._types import EPSILON, Array, Floats


class Spectrum(NamedTuple):
    """The singular values of X, which can take longer than the fit and so wait until asked for."""

    find: Callable[[], Array]  # the largest ones
    length: int

    def values(self) -> Floats:
        return np.concatenate([self.find(), np.zeros(self.length)])[: self.length]


class Solution(NamedTuple):
    coef: Floats  # n x targets
    intercept: Floats
    rank: int | None = None
    spectrum: Spectrum | None = None  # like the rank, only known without a penalty
    n_iter: Array | None = None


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


def cholesky(gram: Floats, alpha: float) -> Cholesky | None:
    """Factor gram + alpha I, or return None if its condition is beyond what refinement repairs."""
    norms = np.sqrt(gram.diagonal() + alpha)
    if not norms.all():
        return None
    scaled = gram / norms
    scaled /= norms[:, None]
    np.fill_diagonal(scaled, 1.0)
    size = lapack.dlange("1", scaled.T)
    upper, failed = lapack.dpotrf(scaled.T, overwrite_a=1)
    if failed or not (inverse_condition := lapack.dpocon(upper, size)[0]) > 1e-11:
        return None
    return Cholesky(upper, norms, 1.0 / inverse_condition)


def minimum_norm(matrix: Floats, right: Floats, alpha: float, sizes: Floats) -> tuple[Floats, int]:
    """The minimum-norm minimiser of |matrix @ x - right|² + alpha |x|², and the problem's rank.

    sizes are the norms of the columns before centring, which tell how much of them is rounding.
    """
    n = matrix.shape[1]
    if alpha or len(matrix) < n:
        matrix = np.vstack([matrix, alpha**0.5 * np.eye(n)])
        right = np.vstack([right, np.zeros((n, right.shape[1]))])
    norms = np.linalg.norm(matrix, axis=0)
    left, values, directions = linalg.svd(matrix / norms, full_matrices=False, check_finite=False)
    noise = EPSILON * (8 * np.linalg.norm(directions * (sizes / norms), axis=1) + n * values[0])
    kept = values > noise

    def solve(target: Floats) -> Floats:
        scaled = directions[kept].T @ (left[:, kept].T @ target / values[kept, None])
        unscaled: Floats = scaled / norms[:, None]
        return unscaled

    solution = solve(right)
    if not kept.all():
        # The norm is that in the columns' own units.
        null = _separate(directions[~kept], norms, noise[~kept].min()) / norms[:, None]
        null /= np.linalg.norm(null, axis=0)
        for _ in range(2):  # the first solution can be far longer than the last, and cancel
            solution -= null @ linalg.lstsq(null, solution, check_finite=False)[0]
            solution += solve(right - matrix @ solution)
    return solution, int(kept.sum())


def _separate(directions: Floats, norms: Floats, noise: float) -> Floats:
    """The null directions as columns, each expressing one column of X by larger ones.

    In the columns' own units, rounding along a tiny column would outweigh the real entries.
    """
    logs = np.log(norms / norms.min())
    # Favour small columns as pivots, but by no more than 1e6, or rounding would be chosen.
    favour = np.exp(-logs * 14 / max(logs.max(), 14))
    _, order = linalg.qr(directions * favour, mode="r", pivoting=True, check_finite=False)
    basis: Array = np.linalg.solve(directions[:, order[: len(directions)]], directions).T
    basis[np.abs(basis) < 1e2 * min(noise, 1e-9) * np.abs(basis).max(axis=0)] = 0.0
    return basis
