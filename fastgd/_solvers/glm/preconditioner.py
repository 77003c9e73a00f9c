"""Approximate inverse Hessians for the logistic solver, and how much to spend on them.

Work is counted as in the kernels, in multiply-adds, from shapes alone and never from a clock, so
that a fit is reproducible.
"""

import numpy as np

from fastgd._kernels import kernels
from fastgd._solvers.glm.lbfgs import Preconditioner
from fastgd._statistics.loss import Sample, Survey
from fastgd._types import Array, Floats

_PYTHON_WORK = 2e6  # of the interpreter, for one iteration or for one matrix
_ROUND_TRIP_WORK = 1e9
_MOST_FACTOR_BYTES = 1e9


class Budget:
    """Lets a new preconditioner cost about as much as the passes so far.

    So an easy problem ends before it pays for a factor, and a hard one soon gets the best.
    """

    def __init__(self, survey: Survey, n_outputs: int, in_memory: bool) -> None:
        self.n_rows, self.size = survey.columns.n_rows, len(survey.columns.origin) + 1
        self.n_outputs = n_outputs
        per_value = max(2 * n_outputs, 10) if survey.is_dense else 3 * n_outputs + 40
        self.pass_work = (survey.n_stored + 16 * self.n_rows) * per_value + _PYTHON_WORK
        self.pass_work += 0 if in_memory else _ROUND_TRIP_WORK
        self.n_passes = self.last_refresh = 0
        self.is_urgent = False
        # Where overhead is most of a pass, a binary fit can afford a Newton step every time.
        is_overhead = not in_memory or self.pass_work < 4.5 * _PYTHON_WORK
        ample_work = self._matrix_work(min(self.n_rows, 200 * self.size))
        self.is_cheap = n_outputs == 1 and is_overhead and ample_work < 2 * self.pass_work

    def _matrix_work(self, n_rows: float) -> float:
        return n_rows * self.size * (self.size / 2 + 60) + self.size**3 / 2 + _PYTHON_WORK

    def next_pass(self, may_refresh: bool) -> Sample | None:
        """Count a pass, and say which Hessians it should take, if any."""
        so_far, self.n_passes = self.n_passes, self.n_passes + 1
        is_due = so_far == 0 or so_far >= max(2 * self.last_refresh, 2)
        if not (may_refresh and (is_due or self.is_cheap or self.is_urgent)):
            return None
        self.last_refresh, self.is_urgent = so_far, False
        allowance = self.pass_work * max(so_far, 4)
        # At the start all outputs have the same curvature, up to a factor.
        for n_matrices in (self.n_outputs, 1) if so_far else (1,):
            fixed = self._matrix_work(0)
            n_rows = (allowance / n_matrices - fixed) / (self._matrix_work(1) - fixed)
            fits = 8 * n_matrices * self.size**2 <= _MOST_FACTOR_BYTES
            if fits and n_rows >= min(self.n_rows, 4 * self.size):
                return Sample(n_matrices, min(n_rows, 200 * self.size) / self.n_rows)
        return Sample(0)


def from_diagonals(diagonals: Floats, penalties: Floats, free: Array) -> Preconditioner:
    inverse = _inverse(np.maximum(diagonals, 0.0) + penalties, free)
    return lambda gradient: gradient * inverse


def _inverse(values: Floats, free: Array) -> Floats:
    inverse: Floats = free / np.where(values > 1e-290, values, np.inf)
    return inverse


def from_hessians(
    hessians: Floats, diagonals: Floats, penalties: Floats, free: Array
) -> Preconditioner:
    """Factor the sampled Hessians, which this overwrites. A single one serves all the outputs."""
    shares: Floats | float = 1.0
    if len(hessians) < len(diagonals):
        shares = np.maximum(diagonals[:, -1:] / max(diagonals[:, -1].mean(), 1e-290), 1e-3)
        diagonals = diagonals.mean(axis=0, keepdims=True)
    # A sample misjudges rare columns. Bring those within a factor of 2 of their exact diagonal,
    # and leave the others alone: any noise added to them would drown the small eigenvalues.
    exact = np.maximum(diagonals, 0.0)
    sampled = hessians.diagonal(axis1=1, axis2=2)
    ratios = np.minimum(2 * exact * _inverse(sampled, free), 1.0)
    scales = np.sqrt(_inverse(np.maximum(sampled * ratios, exact / 2) + penalties, free))
    shrink = np.sqrt(ratios) * scales
    hessians *= shrink[:, :, None]
    hessians *= shrink[:, None, :]
    factors, out_scales = kernels.Factors(hessians), scales / shares

    def precondition(gradient: Floats) -> Floats:
        result = gradient * scales
        factors.solve(result.T)
        result *= out_scales
        return result

    return precondition
