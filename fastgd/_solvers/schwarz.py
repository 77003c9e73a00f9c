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
from fastgd._statistics.nesting import nesting
from fastgd._types import Array, Floats, Matrix

Solve = Callable[[Floats], Floats]


def of_panel(
    panel: Floats, level_counts: tuple[int, ...], free: Array, solver_of: Callable[[Array], Solve]
) -> Solve:
    """solver_of(columns) inverts the matrix of those columns."""
    size, width = panel.shape
    ends = [end for end in (size, *schur.widths(size, level_counts)) if end >= width]
    parts = [np.r_[:width, first:end] for end, first in itertools.pairwise(ends)]
    parts = [own[free[own, 0]] for own in parts or [np.arange(size)]]
    solves = list(map(solver_of, parts))

    def solve(right: Floats) -> Floats:
        result = np.zeros_like(right)
        for own, own_solve in zip(parts, solves, strict=True):
            result[own] += own_solve(right.take(own, axis=0))  # several times as quick as indexing
        return result

    return solve


def nested_directions(data: Data, width: int, free: Array) -> Matrix:
    """Sparse columns that raise a country and lower its towns, which moves no score.

    No categorical column sees them on its own.
    """
    size = len(free)
    directions = [sparse.csc_array((size, 0))]
    if width >= schur.exact_width(size, data.level_counts):
        return directions[0]
    n_levels = dict(
        zip(schur.widths(size, data.level_counts), reversed(data.level_counts), strict=True)
    )
    for (coarse, fine), parents in data.total(nesting, width - 1).parents.items():
        n_coarse, children = n_levels[coarse + 1], np.flatnonzero(parents[:-1] >= 0)
        rows = 1 + np.append(coarse + np.arange(n_coarse), fine + children)
        signs = np.append(np.ones(n_coarse), -np.ones(len(children))) * free[rows, 0]
        columns = np.append(np.arange(n_coarse), parents[children])
        # A reference level can be neither raised nor lowered.
        is_whole = np.append(free[rows[:n_coarse], 0], False) & (
            np.arange(n_coarse + 1) != parents[-1]
        )
        directions.append(
            sparse.csc_array((signs, (rows, columns)), (size, n_coarse + 1))[:, is_whole]
        )
    return sparse.hstack(directions)


def of_nesting(directions: Matrix, l2: Floats) -> Solve:
    """One more term to add, since only the penalty curves along those directions."""
    if not (l2.any() and directions.shape[1]):
        return np.zeros_like
    transposed = directions.T
    curvatures = abs(transposed) @ l2
    curvatures[curvatures == 0] = np.inf  # between free columns
    return lambda right: directions @ (transposed @ right / curvatures)
