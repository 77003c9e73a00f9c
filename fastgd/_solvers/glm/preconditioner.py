"""Approximate inverse Hessians for L-BFGS, which treat each output on its own."""

import functools
from collections.abc import Callable

import numpy as np

from fastgd._kernels import kernels
from fastgd._solvers import schur, schwarz
from fastgd._solvers.cholesky import jittered_inverse
from fastgd._solvers.glm.objective import Curvature, Objective
from fastgd._types import TINY, Array, Floats

Preconditioner = Callable[[Floats], Floats]


def preconditioner(objective: Objective, curvature: Curvature) -> Preconditioner:
    problem, l2 = objective.problem, objective.least_curvature
    centring, diagonals, hessians = curvature
    if hessians is None:
        solve = _from_diagonals(diagonals + l2, problem.free)
    elif hessians.shape[2] < hessians.shape[1]:
        solve = _from_panels(hessians, diagonals, objective)
    else:
        solve = _from_hessians(hessians, diagonals, l2, problem.free)
    return lambda gradient: problem.balanced(
        centring.uncentred(solve(centring.centred_gradient(gradient)))
    )


def _inverse(values: Floats, free: Array) -> Floats:
    inverse: Floats = free / np.where(values > TINY, values, np.inf)
    return inverse


def _from_diagonals(diagonals: Floats, free: Array) -> Preconditioner:
    inverse = _inverse(diagonals, free)
    return lambda gradient: gradient * inverse


def _shares(diagonals: Floats) -> Floats:
    """Each output's curvature against their mean."""
    shares: Floats = np.maximum(diagonals[0] / max(diagonals[0].mean(), TINY), 1e-3)
    return shares


def _from_panels(panels: Floats, diagonals: Floats, objective: Objective) -> Preconditioner:
    """The Hessians of a frame with many levels. A single one serves all the outputs."""
    problem, l2, shares = objective.problem, objective.least_curvature, _shares(diagonals)

    def solver_of(panel: Floats, own: Array) -> Preconditioner:
        least = np.full((len(own), 1), TINY)
        return schur.inverse(
            panel[None, :, None], own, l2[own, :, None], least, jittered_inverse
        ).solve

    levels, free = problem.data.level_counts, problem.free
    solves = [schwarz.of_panel(p, levels, free, functools.partial(solver_of, p)) for p in panels]

    def solve(gradient: Floats) -> Floats:
        if len(solves) == 1:
            return solves[0](gradient) / shares + objective.nested(gradient)
        each = [solve(gradient[:, [output]]) for output, solve in enumerate(solves)]
        return np.hstack(each) + objective.nested(gradient)

    return solve


def _from_hessians(hessians: Floats, diagonals: Floats, l2: Floats, free: Array) -> Preconditioner:
    """Factor the sampled Hessians, which this overwrites. A single one serves all the outputs."""
    shares: Floats | float = 1.0
    if len(hessians) < diagonals.shape[1]:
        shares = _shares(diagonals)
        diagonals = diagonals.mean(axis=1, keepdims=True)
    # A sample misjudges rare columns. Bring those within a factor of 2 of their exact diagonal,
    # and leave the others alone: any noise added to them would drown the small eigenvalues.
    sampled = hessians.diagonal(axis1=1, axis2=2).T
    ratios = np.minimum(2 * diagonals * _inverse(sampled, free), 1.0)
    scales = np.sqrt(_inverse(np.maximum(sampled * ratios, diagonals / 2) + l2, free))
    shrink = (np.sqrt(ratios) * scales).T
    hessians *= shrink[:, :, None]
    hessians *= shrink[:, None, :]
    factors, out_scales = kernels.Factors(hessians), np.asfortranarray(scales / shares)

    def solve(gradient: Floats) -> Floats:
        result = np.multiply(gradient, scales, order="F")
        factors.solve(result)
        result *= out_scales
        return result

    return solve
