"""How much a fit may spend on curvature.

Work is counted as in the kernels, in multiply-adds, from shapes alone and never from a clock, so
that a fit is reproducible. The rule throughout is that of renting before buying: a costlier
matrix is made once the passes so far have cost about as much.
"""

import math

from fastgd._solvers import schur
from fastgd._solvers.glm.problem import Problem
from fastgd._statistics.loss import Sample

_PYTHON_WORK = 2e6  # of the interpreter, for one iteration or for one matrix
_ROUND_TRIP_WORK = 1e9
_MOST_FACTOR_BYTES = 1e9
_FEWEST_ROWS, _AMPLE_ROWS = 4, 200  # for each coefficient, in a sampled Hessian
_MOST_UNKNOWNS = 5000  # of an exact Hessian, which with its factor stays under 1 GB
_MOST_PASSES, _ALWAYS_AFFORDED = 500, 1e11  # half the default max_iter; a few seconds
_MOST_WAIT = 30  # passes, before each of many classes gets its own panel
_NEWTON_STEPS = 4  # that a fit typically still needs when it turns to Newton's method


class Budget:
    def __init__(self, problem: Problem, *, is_penalised: bool) -> None:
        self.n_rows, self.size = problem.survey.columns.n_rows, len(problem.free)
        self.n_outputs = k = problem.family.loss.n_outputs
        self.n_pairs = max(math.comb(k, 2), 1)
        self.n_blocks = max(k - 1, 1)
        self.unknowns = self.n_blocks * self.size
        self.exact_width = schur.exact_width(self.size, problem.data.level_counts)
        self.row_work = problem.survey.work.gram / self.n_rows
        in_memory = problem.rows is not None
        self.overhead = _PYTHON_WORK + (0 if in_memory else _ROUND_TRIP_WORK)
        self.pass_work = problem.survey.work.of_pass(k) + self.overhead
        # That of the preconditioner's panel, if there are columns of many levels.
        self.width = schur.cheap_width(self.size, problem.data.level_counts, self.pass_work)
        self.n_passes = self.last_refresh = 0
        self.credit = 0  # the passes that a like fit took, which this one may count on
        # Where overhead is most of a pass, one output can afford a new preconditioner every time.
        is_overhead = not in_memory or self.pass_work < 4.5 * _PYTHON_WORK
        ample_work = self._matrix_work(min(self.n_rows, _AMPLE_ROWS * self.size))
        self.is_cheap = k == 1 and is_overhead and ample_work < 2 * self.pass_work
        most_work = max(_MOST_PASSES * self.pass_work, _ALWAYS_AFFORDED)
        self.affords_newton = self.hessian_passes(1.0) * self.pass_work <= most_work
        # A Reduction commonly has a band or two of as many columns as there are rows.
        is_wide = in_memory and 2 * max(k - 1, 1) * self.n_rows < _MOST_UNKNOWNS < self.unknowns
        self.affords_reduction = is_penalised and is_wide and 2 * self.n_rows < self.size

    def _matrix_work(self, n_rows: float) -> float:
        return n_rows * self.row_work + self.size**3 / 2 + _PYTHON_WORK

    def hessian_passes(self, share: float) -> float:
        """The passes that take as long as the exact Hessian of a share of the rows."""
        if self.n_blocks * self.exact_width > _MOST_UNKNOWNS:
            return math.inf
        factor = self.unknowns**3 / 2
        if self.exact_width < self.size:
            factor = schur.work(self.size, self.exact_width, self.n_blocks)
        grams = self.n_pairs * (share * self.n_rows * self.row_work + _PYTHON_WORK)
        return (grams + factor + 2 * self.overhead) / self.pass_work

    def newton_is_due(self) -> bool:
        """Whether L-BFGS has taken so long that Newton's method would have been quicker."""
        # A fit of under some dozens of passes is not crawling, however cheap its Hessian.
        patience = min(max(_NEWTON_STEPS * self.hessian_passes(1.0), 30), _MOST_PASSES)
        return (self.affords_newton or self.affords_reduction) and self.n_passes >= patience

    def next_sample(self) -> Sample | None:
        """The curvature for a new preconditioner, if one is due: at passes 0, 2, 4, 8 and so on."""
        if self.width:
            return self._panels(self.width)
        so_far = self.n_passes + self.credit
        if self.n_passes and so_far < max(2 * self.last_refresh, 2) and not self.is_cheap:
            return None
        self.last_refresh = so_far
        allowance = self.pass_work * max(so_far, 4)
        # At the start all outputs have the same curvature, up to a factor.
        for n_matrices in (self.n_outputs, 1) if so_far else (1,):
            n_rows = (allowance / n_matrices - self._matrix_work(0)) / self.row_work
            fits = 8 * n_matrices * self.size**2 <= _MOST_FACTOR_BYTES
            if fits and n_rows >= min(self.n_rows, _FEWEST_ROWS * self.size):
                return Sample(n_matrices, min(n_rows, _AMPLE_ROWS * self.size) / self.n_rows)
        return Sample(0)

    def _panels(self, width: int) -> Sample | None:
        """From all rows, as a sample would miss the rare levels; so they are seldom renewed."""
        so_far, work = self.n_passes, schur.work(self.size, width)
        fits = 16 * self.n_outputs * self.size * width <= _MOST_FACTOR_BYTES
        n_matrices = self.n_outputs if so_far and fits else 1
        passes = n_matrices * (work + self.n_rows * self.row_work) / self.pass_work
        if 0 < so_far < self.last_refresh + max(self.last_refresh, min(4 * passes, _MOST_WAIT)):
            return None
        self.last_refresh = so_far
        return Sample(n_matrices, 1.0, width)
