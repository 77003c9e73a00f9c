"""What the path solvers fill in, and what they have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from fastgd._data.rows import Data
from fastgd._solvers.elastic_net import Net
from fastgd._solvers.vectors import dot
from fastgd._statistics.information import share_a_code
from fastgd._statistics.moments import Moments
from fastgd._types import TINY, Array, Floats

_LEAST_GAP = 1e-12  # relative; rounding leaves no less to prove
_HUGE = 1e9  # beside values of ordinary size, a smaller code does no harm
_LEAST_AIM = 1e-20  # though a step may still gain digits


class Path:
    """The fits at falling alphas. Those from n_done on are unfinished.

    A fit aims at a gap of tol², and must prove 100 times that; is_loose has it aim at the latter.
    """

    def __init__(
        self,
        alphas: Floats,
        shape: tuple[int, int],
        *,
        tol: float,
        max_iter: int,
        is_loose: bool = False,
        start: Floats | None = None,
    ) -> None:
        self.alphas, self.tol, self.max_iter, self.start = alphas, tol, max_iter, start
        self.bound = max(100 * tol**2, _LEAST_GAP)
        self.aim = max(tol**2 * (100 if is_loose else 1), _LEAST_AIM)
        # np.zeros would leave the system to hand over many small pages, one by one.
        self.thetas = np.full((len(alphas), *shape[::-1]), 0.0).transpose(0, 2, 1)
        self.costs, self.gaps = np.zeros(len(alphas)), np.full(len(alphas), np.inf)  # over the cost
        self.n_iter = np.zeros(len(alphas), np.int32)
        self.n_done, self.n_wanted = 0, len(alphas)
        self.n_penalised = int(np.count_nonzero(alphas))

    @property
    def pending(self) -> Floats:
        return self.alphas[self.n_done : self.n_wanted]

    @property
    def latest(self) -> Floats | None:
        """The best start for the next fit."""
        return self.thetas[self.n_done - 1] if self.n_done else self.start

    def forecast(self) -> Floats | None:
        """A better one for a ridge path, whose changes from alpha to alpha fade steadily."""
        if self.n_done < 3 or not self.pending.all():
            return self.latest
        earlier, last = np.diff(self.thetas[self.n_done - 3 : self.n_done], axis=0)
        ratio = np.clip(dot(last, earlier) / (dot(earlier, earlier) + TINY), 0.0, 1.0)
        theta: Floats = self.thetas[self.n_done - 1] + ratio * last
        return theta


class PathSolver(ABC):
    def largest_alpha(self) -> float:
        """The least at which every coefficient under an L1 penalty is 0."""
        raise NotImplementedError

    @abstractmethod
    def follow(self, path: Path) -> Iterator[None]:
        """Finish the pending fits. At each pause, the first of them holds its latest iterate."""


def urgencies(net: Net, slopes: Floats, is_penalised: Array) -> Floats:
    """The alpha under which each column would enter, for these (n + 1) x k slopes of the loss."""
    pulls = np.abs(slopes)
    if net.positive:
        pulls[1:] *= slopes[1:] < 0
    largest = pulls[:, 0] if pulls.shape[1] == 1 else pulls.T.copy().max(axis=0)
    return np.divide(largest, net.l1, out=np.zeros(len(pulls)), where=is_penalised)


def doubt_shared_codes(path: Path, data: Data, columns: Moments) -> None:
    """The gap excuses slopes within their rounding, which may hide the columns' difference."""
    sizes = columns.sizes / columns.weight**0.5
    if (
        len(huge := np.flatnonzero(sizes > _HUGE)) > 1
        and data.total(share_a_code, huge, sizes[huge]).value
    ):
        path.gaps[: path.n_done] = np.inf
