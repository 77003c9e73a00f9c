"""What the least-squares methods return."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import linalg

from fastgd._types import Array, Floats


class Spectrum(NamedTuple):
    """The singular values of X, which can take longer than the fit and so wait until asked for."""

    find: Callable[[], Array]  # the largest ones
    length: int

    def values(self) -> Floats:
        return np.concatenate([self.find(), np.zeros(self.length)])[: self.length]


class Solution(NamedTuple):
    coef: Floats  # n x targets
    intercept: Floats
    converged: bool
    rank: int | None = None  # it and the spectrum mean something only without a penalty
    spectrum: Spectrum | None = None
    n_iter: Array | None = None


def by_alpha(alphas: Floats) -> Iterator[tuple[float, slice | Array]]:
    """Each distinct alpha, and the targets that have it."""
    if len(alphas) == 1:
        return iter([(alphas[0], slice(None))])
    return ((alpha, np.flatnonzero(alphas == alpha)) for alpha in np.unique(alphas))


def roots_of_eigenvalues(gram: Floats, count: int) -> Floats:
    roots: Floats = np.sqrt(linalg.eigvalsh(gram, check_finite=False)[::-1][:count].clip(0))
    return roots


def refuse_other_count(alphas: Floats, n_targets: int) -> None:
    if len(alphas) not in (1, n_targets):
        raise ValueError(f"alpha has {len(alphas)} values, but y has {n_targets} targets.")
