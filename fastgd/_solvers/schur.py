"""Inverses of Gram matrices whose last columns are the levels of categorical columns.

No row has two levels of one column, so their block is diagonal, and is eliminated by its Schur
complement. The matrix is given as a panel: all its rows, but only its first columns. Since levels
are 0 or 1, the diagonal beyond those is the panel's first column, the products with the intercept.
"""

import itertools
from collections.abc import Callable

import numpy as np

from fastgd._kernels import kernels
from fastgd._solvers.cholesky import LEAST_PIVOT, PartialInverse, partial_inverse
from fastgd._solvers.vectors import times
from fastgd._types import Array, Floats

_MANY_LEVELS = 100  # with fewer, eliminating them takes longer than factoring them
_MOST_PANEL_BYTES = 2.5e8  # with the kernel's sums and its scaled copy, under 1 GB
_ENTRY_WORK = 300  # of an entry of the panel, which is cleared, added up and copied several times
_CHEAP_PASSES = 16  # that a panel may cost; applying it then takes about one
_MOST_ELIMINATED = 8  # columns; each needs its own factor, so with more the diagonal is quicker


def widths(size: int, level_counts: tuple[int, ...]) -> list[int]:
    """Where each categorical column starts, from the last; none unless that has many levels."""
    if not level_counts or level_counts[-1] < _MANY_LEVELS:
        return []
    return [size - n for n in itertools.accumulate(reversed(level_counts))]


def exact_width(size: int, level_counts: tuple[int, ...]) -> int:
    """The least from which the whole matrix is known."""
    return max(widths(size, level_counts), default=size)


def cheap_width(size: int, level_counts: tuple[int, ...], pass_work: float) -> int | None:
    """That for a preconditioner; or None if no panel would repay its work, or fit in memory."""
    fitting = [width for width in widths(size, level_counts) if work(size, width) < np.inf]
    cheap = (width for width in fitting if work(size, width) <= _CHEAP_PASSES * pass_work)
    width = max(cheap, default=min(fitting, default=None))
    return width if width in widths(size, level_counts)[:_MOST_ELIMINATED] else None


def work(size: int, width: int, n_blocks: int = 1) -> float:
    """Of making a panel of the kernel's sums and inverting it; infinite if it is too large."""
    rows, columns = n_blocks * size, n_blocks * width
    if 8 * rows * columns > _MOST_PANEL_BYTES:
        return np.inf
    return rows * columns * (columns / 2 + _ENTRY_WORK)


def inverse(
    panel: Floats,
    free: Array,
    penalty: Floats,
    least_diagonal: Floats,
    invert: Callable[[Floats, Floats], PartialInverse] = partial_inverse,
) -> PartialInverse:
    """As partial_inverse, for the free rows and columns of a (b, size, b, width) panel.

    The unknowns run block after block. penalty has a b x b matrix for each free column. Those
    beyond the width must be levels of one column. It may overwrite a square panel.
    """
    n_blocks, width = len(panel), int(np.searchsorted(free, panel.shape[3]))
    corner = panel[:, : panel.shape[3]]
    if width < panel.shape[1]:
        corner = corner.take(free[:width], 1).take(free[:width], 3)
    np.einsum("ijkj->jik", corner)[...] += penalty[:width]
    corner = corner.reshape(n_blocks * width, n_blocks * width)
    if width == len(free):
        return invert(corner, least_diagonal)

    unknowns = np.arange(n_blocks * len(free)).reshape(n_blocks, -1)
    kept, levels = unknowns[:, :width].ravel(), unknowns[:, width:].T
    border = panel.transpose(1, 0, 2, 3)[free[width:]]
    roots, flat = _inverse_roots(border[..., 0] + penalty[width:], least_diagonal[levels, 0])
    border = border if width == panel.shape[3] else border.take(free[:width], 3)
    border = border.reshape(*levels.shape, len(kept))
    border = np.multiply(border, roots, border) if n_blocks == 1 else roots @ border
    border = border.reshape(levels.size, len(kept))
    # Pivots are measured against the diagonal before the subtraction, as is its rounding.
    least = np.maximum(corner.diagonal()[:, None], least_diagonal[kept])
    inner = invert(corner - kernels.gram(border, np.zeros(len(kept)))[0][1:, 1:], least)

    def completed(of_kept: Floats, scaled_right: Floats | float) -> Floats:
        result = np.empty((unknowns.size, of_kept.shape[1]))
        left = (scaled_right - times(border, of_kept)).reshape(*levels.shape, -1)
        result[kept], result[levels] = of_kept, np.einsum("lji,ljq->liq", roots, left)
        return result

    def solve(right: Floats) -> Floats:
        scaled = np.einsum("lij,ljq->liq", roots, right.take(levels, axis=0)).reshape(
            levels.size, -1
        )
        return completed(inner.solve(right[kept] - times(border.T, scaled)), scaled)

    level, direction = np.nonzero(flat.any(axis=2))
    rest = np.zeros((unknowns.size, len(level)))
    rest[levels[level], np.arange(len(level))[:, None]] = flat[level, direction]
    return PartialInverse(
        solve, np.hstack([completed(inner.rest, 0.0), rest]) if inner.rest.size else rest
    )


def _inverse_roots(blocks: Floats, least_diagonal: Floats) -> tuple[Floats, Floats]:
    """For each block, R with RᵀR its inverse; and as rows, the directions that this leaves out."""
    scale = np.maximum(np.einsum("lii->li", blocks), least_diagonal) ** -0.5
    blocks = blocks * scale[:, :, None] * scale[:, None]
    values, vectors = np.linalg.eigh(blocks) if blocks.shape[1] > 1 else (blocks[:, 0], 1.0)
    directions = (vectors * scale[:, :, None]).transpose(0, 2, 1)
    is_flat = (values <= LEAST_PIVOT)[:, :, None]
    return directions / np.sqrt(np.where(is_flat, np.inf, values[:, :, None])), directions * is_flat
