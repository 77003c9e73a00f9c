"""The optimum of L2-penalised logistic regression, binary or multinomial.

The objective is the weighted sum of the log losses plus penalty / 2 times the squared weights.
"""

import math
from collections.abc import Iterator

import numpy as np

from fastgd._data.centring import Centring
from fastgd._data.rows import Data
from fastgd._errors import warn_unconverged
from fastgd._solvers.glm import lbfgs, preconditioner
from fastgd._solvers.glm.lbfgs import Point, Preconditioner, dot
from fastgd._statistics.loss import LossRows, Sample, Survey, Task, uncentred
from fastgd._types import Array, Floats

_MARGIN = 100  # an estimate of the gap must be this much smaller than a proven bound on it
_ROUNDING = 1e-20  # a relative gap near which the gradient is lost in rounding
_NO_OPTIMUM = (
    "The classes can be separated, so without a penalty no optimum exists: the weights would "
    "grow for ever. The fit stopped at finite weights. Use a finite C."
)


class LogisticFit:
    """One model. Each class of the survey has an outcome, 0 or 1 if binary, and a weight."""

    def __init__(
        self,
        data: Data,
        survey: Survey,
        outcomes: Array,
        class_weights: Floats,
        penalty: float,
        fit_intercept: bool,
    ) -> None:
        columns = survey.columns
        n_columns = len(columns.origin)
        totals = np.bincount(outcomes, survey.class_totals * class_weights)
        self.weight = float(totals.sum())
        self.least_weight = survey.least_weight * class_weights[class_weights > 0].min()
        self.shape = (len(totals) if len(totals) > 2 else 1, n_columns + 1)
        self.penalty = penalty
        self.penalties = np.append(np.full(n_columns, penalty), 0.0)
        self.bulk_squares = np.append(survey.bulk_squares, np.inf)
        self.free = np.ones(n_columns + 1, bool)
        self.cold = np.zeros(self.shape)
        self.centre, shift = np.zeros(n_columns), np.zeros(n_columns)
        if not penalty:
            columns.refuse_underflow(n_columns)
        if fit_intercept:
            self.centre = survey.centre
            self.free[:-1] = ~columns.is_constant()
            deviations = np.where(self.free[:-1], columns.deviations, np.inf)
            shift, _ = Centring(self.centre[:, None]).split(deviations)
            odds = np.log(totals)
            self.cold[:, -1] = odds - odds.mean() if len(totals) > 2 else odds[1] - odds[0]
        else:
            self.free[-1] = False
        shares = totals / self.weight if fit_intercept else 1 / len(totals)
        self.cold_cost = -float((totals * np.log(shares)).sum())

        task = Task(survey.classes, outcomes, class_weights, self.shape[0], self.centre, shift)
        in_memory = data.in_memory is not None
        # A copy of a larger X would take longer to make than a typical fit gains from it.
        self.data = data.map(LossRows, task, in_memory and survey.n_stored < 2**19)
        self.budget = preconditioner.Budget(survey, self.shape[0], in_memory)
        self.has_factor = False
        self.diagonals: list[Floats] = []  # of the Hessian, at the last two new preconditioners
        self.costs: list[float] = []
        self.position = self.cold.ravel()

    @property
    def theta(self) -> Floats:
        """The (n + 1) x k weights of the columns as given, bias first."""
        return uncentred(self.position.reshape(self.shape), self.centre)

    def _evaluate(self, position: Floats, may_refresh: bool) -> Point:
        parameters = position.reshape(self.shape)
        sample = self.budget.next_pass(may_refresh)
        cost, gradient, diagonals, hessians = self.data.total(LossRows.sums, parameters, sample)
        pull = (parameters * self.penalties).ravel()

        def new_preconditioner() -> Preconditioner:
            assert isinstance(diagonals, np.ndarray)
            self.diagonals = [*self.diagonals[-1:], diagonals]
            self.has_factor = isinstance(hessians, np.ndarray)
            if isinstance(hessians, np.ndarray):
                solve = preconditioner.from_hessians(hessians, diagonals, self.penalties, self.free)
            else:
                solve = preconditioner.from_diagonals(diagonals, self.penalties, self.free)
            return lambda vector: self._balanced(solve(vector.reshape(self.shape))).ravel()

        gradient *= self.free
        cost += dot(pull, position) / 2
        return Point(
            position, cost, gradient.ravel() + pull, new_preconditioner if sample else None
        )

    def _balanced(self, parameters: Floats) -> Floats:
        """The softmax ignores a shift common to all classes, and the penalty prefers none."""
        if len(parameters) > 1:
            parameters -= parameters.sum(axis=0) / len(parameters)
        return parameters

    def _first_point(self, start: Floats | None) -> Point:
        if start is not None:
            warm = np.column_stack([start[1:].T, start[0] + self.centre @ start[1:]]) * self.free
            point = self._evaluate(self._balanced(warm).ravel(), True)
            if point.cost < self.cold_cost:
                return point
            self.budget.n_passes = 0
        cold = self._evaluate(self.cold.ravel(), True)
        return cold._replace(new_preconditioner=lambda: self._first_preconditioner(cold))

    def _first_preconditioner(self, cold: Point) -> Preconditioner:
        """For two normal classes, the optimum is the first Newton step over 1 - R squared."""
        assert cold.new_preconditioner
        precondition = cold.new_preconditioner()
        if not self.has_factor or self.shape[0] > 1:
            return precondition
        explained = dot(cold.gradient, precondition(cold.gradient)) / self.weight
        return lambda vector: precondition(vector) / (1 - min(explained, 0.5))

    def _gap(self, point: Point, step: Floats) -> float:
        """An estimate of how far the cost is above its minimum."""
        gap = abs(dot(point.gradient, step)) / 2
        if self.has_factor:
            # The estimate can be low by the condition number, which goes as the iterations squared.
            gap *= max(len(self.costs) / 10, 1.0) ** 2
        else:
            # A diagonal can miss a shallow valley; the penalty bounds how deep that can be.
            gradient = point.gradient.reshape(self.shape)[:, :-1].ravel()
            bound = dot(gradient, gradient) / (2 * self.penalty) if self.penalty else math.inf
            gap = min(max(gap, bound / _MARGIN), gap * 1e8)
        # Slow progress shows that the preconditioner, and so the estimate, is poor.
        recent = self.costs[-1 - len(self.costs) // 8] - point.cost
        return max(gap, recent / _MARGIN if recent > 1e-13 * point.cost else 0.0)

    def _has_settled(self, point: Point, tol: float) -> bool:
        """Whether the curvature has stopped falling; if not, have it taken afresh.

        An outlier on the right side holds most of its column's curvature, which fades as the fit
        goes on. Until it has, the cost looks flat however much the other rows have to gain.
        """
        gradient = point.gradient.reshape(self.shape)
        unbounded = gradient**2 > self.penalties * (20 * tol * tol * point.cost)
        if not unbounded[:, :-1].any():
            return True
        if (with_outliers := self.bulk_squares < np.inf).any():
            ordinary = self.diagonals[-1][:, -1:] * self.bulk_squares[with_outliers] + self.penalty
            if (gradient[:, with_outliers] ** 2 > ordinary * (2 * tol * tol * point.cost)).any():
                return False  # at the curvature of its other rows, a column has far to go
        before = self.diagonals[0 if point.new_preconditioner else -1]
        now: Floats | float = self.diagonals[-1]
        if not point.new_preconditioner:
            parameters = point.position.reshape(self.shape)
            now = self.data.total(LossRows.sums, parameters, Sample(0)).diagonals
        has_fallen = bool((unbounded & (now + self.penalties < 0.7 * before)).any())
        self.budget.is_urgent = has_fallen
        return not has_fallen

    def steps(self, start: Floats | None, tol: float, max_iter: int) -> Iterator[None]:
        """Yield after each iteration, until the relative gap is under tol squared, or warn."""
        least_gap, n_idle, separates = math.inf, 0, False
        for point, step, precondition in lbfgs.iterate(self._evaluate, self._first_point(start)):
            self.position = point.position
            self.costs.append(point.cost)
            if len(self.costs) > 1:
                yield
            # A row on the wrong side costs at least its weight times ln 2.
            if not self.penalty and point.cost < 0.01 * self.least_weight:
                return warn_unconverged(_NO_OPTIMUM)
            gap = self._gap(point, step) / max(point.cost, 1e-300)
            if gap <= tol * tol:  # one wall of curvature can shrink the whole step, but not this
                plain_gap = dot(point.gradient, precondition(point.gradient)) / (2 * point.cost)
                gap = max(gap, plain_gap / 30)  # with room for an outdated preconditioner
            if gap <= tol * tol:
                # Where classes separate, the curvature never settles, and rounding soon hides why.
                separates = separates or self._separates(point, step)
                is_spent = point.new_preconditioner and gap < (_ROUNDING if self.penalty else 1e-13)
                if is_spent or self._has_settled(point, tol):
                    return warn_unconverged(_NO_OPTIMUM) if separates else None
                least_gap = math.inf
            elif len(self.costs) > 1 and self.costs[-2] - point.cost > 100 * tol * tol * point.cost:
                separates = False  # that was only an outlier's plateau
            if len(self.costs) > max_iter:
                return warn_unconverged(
                    f"The fit had not reached the optimum after max_iter={max_iter} iterations. "
                    "Raise max_iter, or strengthen the penalty with a smaller C."
                )
            least_gap, n_idle = (gap, 0) if gap < least_gap else (least_gap, n_idle + 1)
            if n_idle > 20 and least_gap < _ROUNDING:
                break
        if separates:
            return warn_unconverged(_NO_OPTIMUM)
        return warn_unconverged(
            "Rounding stopped the fit before it could confirm the optimum, at a relative gradient "
            f"of {math.sqrt(least_gap):.1e}. Raise tol, clip outliers, or use a smaller C."
        )

    def _separates(self, point: Point, step: Floats) -> bool:
        """If only some classes separate, the next step moves scores that hardly affect the cost."""
        if self.penalty:
            return False
        without_outliers = step.reshape(self.shape) * (self.bulk_squares == np.inf)
        moved = self.data.total(LossRows.squared_scores, without_outliers).value
        return bool(moved > max(1e6 * abs(dot(point.gradient, step)), 0.1 * self.least_weight))
