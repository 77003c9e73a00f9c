"""A basis in which the information of a fit is the identity, and what lies outside it."""

import numpy as np
from scipy import linalg

from fastgd._kernels.blas import one_thread_if_small
from fastgd._solvers.cholesky import root_of
from fastgd._solvers.glm.hessian import NOISE, Hessian
from fastgd._solvers.glm.objective import Objective
from fastgd._solvers.glm.penalty import Penalty
from fastgd._solvers.glm.problem import Problem
from fastgd._statistics import sandwich
from fastgd._statistics.sandwich import Fitted, Sums
from fastgd._types import Array, Floats

_MOST_INFLATION = 1e6  # of a variance by collinearity, at which a Gram matrix keeps nine digits
_CLEAR_OF_NOISE = 1e-2  # the rounding of the columns, against the least of their own variation
_MOST_ROUNDS = 3  # each resolves seven more digits of X


class Whitening:
    """By Cholesky QR: where a Gram matrix has lost digits, it is summed again along its root."""

    def __init__(self, problem: Problem, fitted: Fitted, sums: Sums) -> None:
        self.problem, self.fitted, self.sums = problem, fitted, sums
        information, columns = sums.matrices["expected"], problem.survey.columns
        size = len(information)
        kept = np.flatnonzero(np.resize(problem.free, size))
        self.null = np.zeros((size, 0))  # the directions that move no score beyond rounding
        inverse, is_clear = _inverse_root(information[kept][:, kept])
        noise = np.resize(np.append(0.0, columns.sizes * (problem.precision + NOISE)), size)
        self.noise = noise * (sums.curvature / columns.weight) ** 0.5
        if not (is_clear and np.linalg.norm(inverse.T * self.noise[kept]) < _CLEAR_OF_NOISE):
            self.null, kept = _dependence(problem, kept, size)
            inverse, is_clear = _inverse_root(information[kept][:, kept])
        self.basis, self.is_delicate = np.zeros((size, len(kept))), not is_clear
        self.basis[kept] = inverse
        for _ in range(_MOST_ROUNDS):
            if is_clear:
                break
            inverse, is_clear = _inverse_root(self.within(["expected"]).matrices["expected"])
            self.basis = self.basis @ inverse

    @property
    def blur(self) -> float:
        """The standard errors by which ways of leaving out the null directions can differ."""
        return 3 * float(np.linalg.norm(self.basis.T * self.noise)) if self.null.size else 0.0

    def within(self, kinds: list[str], leverage_power: float | None = None) -> Sums:
        """Those matrices of sandwich.sums, within the basis."""
        total, basis = self.problem.data.total, self.basis
        correction = None if leverage_power is None else (basis, leverage_power)
        if self.is_delicate:
            return total(sandwich.sums, self.fitted, kinds, basis, correction)
        found = (
            total(sandwich.sums, self.fitted, kinds, None, correction) if correction else self.sums
        )
        with one_thread_if_small(len(basis)):
            matrices = {k: basis.T @ own @ basis for k, own in found.matrices.items() if k in kinds}
        return found._replace(matrices=matrices)

    def as_given(self, directions: Floats) -> Floats:
        """In the coefficients of the columns before any centring."""
        if not directions.size:
            return directions
        return np.vstack(list(map(self.problem.shift.uncentred, self.fitted.uncentred(directions))))

    def find_aliased(self, variances: Floats) -> Array:
        """The coefficients that the data cannot tell apart. variances are for a dispersion of 1."""
        # The rounding of a null direction gives a coefficient at most the root of its variance.
        is_aliased = (self.as_given(self.null) ** 2).sum(axis=1) > 100 * variances
        is_held = ~self.problem.free[:, 0]
        is_held[0] |= self.problem.survey.columns.mean[is_held[1:]].any()  # by a constant column
        result: Array = is_aliased | np.resize(is_held, len(variances))
        return result


def _dependence(problem: Problem, free: Array, size: int) -> tuple[Floats, Array]:
    """The null directions, and the free unknowns less one for each."""
    hessian = Hessian.of_all_rows(Objective(problem, Penalty(0.0 * problem.free)))
    null = np.zeros((size, hessian.null.shape[1]))
    null[free] = hessian.null
    if not null.size:
        return null, free
    _, order = linalg.qr((hessian.null * hessian.noise).T, mode="r", pivoting=True)
    return null, np.delete(free, order[: null.shape[1]])


def _inverse_root(information: Floats) -> tuple[Floats, bool]:
    """A basis that whitens, and whether the matrix has the digits to vouch for it."""
    root = root_of(information)
    inverse = np.empty_like(information)
    with one_thread_if_small(len(inverse)):
        inverse[root.order] = linalg.lapack.dtrtri(root.upper)[0]
    inflation = (information.diagonal() * (inverse**2).sum(axis=1)).max()
    return inverse, root.rank == len(inverse) and inflation < _MOST_INFLATION
