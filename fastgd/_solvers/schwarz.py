"""A preconditioner for frames with columns of many levels: the additive Schwarz method.

Each categorical column beyond a panel's width is solved exactly, together with the panel's own
columns, and the solutions are added. With one such column, that is the inverse.
"""

import itertools
from collections.abc import Callable

import numpy as np
from scipy import sparse

from fastgd._data.rows import Data
from fastgd._solvers import schur
from fastgd._solvers.cholesky import jittered_inverse
from fastgd._statistics.levels import nesting
from fastgd._types import TINY, Array, Floats

Solve = Callable[[Floats], Floats]


def of_panel(panel: Floats, levels: tuple[int, ...], l2: Floats, free: Array) -> Solve:
    size, width = panel.shape
    ends = [end for end in (size, *schur.widths(size, levels)) if end >= width]
    parts = []
    for end, first in itertools.pairwise(ends):
        own = np.r_[:width, first:end]
        own = own[free[own, 0]]
        least = np.full((len(own), 1), TINY)
        inverse = schur.inverse(
            panel[None, :, None], own, l2[own, :, None], least, jittered_inverse
        )
        parts.append((own, inverse.solve))

    def solve(right: Floats) -> Floats:
        result = np.zeros_like(right)
        for own, own_solve in parts:
            result[own] += own_solve(right[own])
        return result

    return solve


def of_nesting(data: Data, width: int, l2: Floats, free: Array) -> Solve:
    """One more term to add, for what no column sees on its own.

    Raising a country and lowering its towns moves no score, so only the penalty curves that way.
    """
    if not l2.any() or width == schur.exact_width(len(free), data.levels):
        return np.zeros_like
    parts = []
    for (coarse, fine), parents in data.total(nesting, width - 1).parents.items():
        children, n_coarse = np.flatnonzero(parents >= 0), parents.max() + 1
        rows = 1 + np.append(coarse + np.arange(n_coarse), fine + children)
        signs = np.append(np.ones(n_coarse), -np.ones(len(children))) * free[rows, 0]
        columns = np.append(np.arange(n_coarse), parents[children])
        parts.append(sparse.csc_array((signs, (rows, columns)), (len(free), n_coarse)))
    if not parts:
        return np.zeros_like
    directions = sparse.hstack(parts)
    transposed = directions.T
    curvatures = np.maximum(abs(transposed) @ l2, TINY)
    return lambda right: directions @ (transposed @ right / curvatures)
