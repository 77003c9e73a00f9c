"""What an iterative fit tells its user: callbacks, printed progress and warnings."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import get_config

from fastgd._errors import warn_unconverged
from fastgd._solvers.glm.solve import Fit
from fastgd._solvers.glm.verdict import Status
from fastgd._types import Array, Floats, UserData

_MOST_NAMED = 10


class Reporter:
    """Calls scikit-learn's callbacks around a fit."""

    def __init__(
        self,
        model: Any,
        X: UserData,
        y: UserData,
        sample_weight: UserData,
        most_steps: int,
    ) -> None:
        self.verbose = getattr(model, "verbose", 0)
        self.context = model._init_callback_context(max_subtasks=most_steps)
        # With routing on, it is an error to offer weights to callbacks that did not ask for them.
        offers_weights = sample_weight is not None and not get_config()["enable_metadata_routing"]
        metadata = {"sample_weight": sample_weight} if offers_weights else None
        self.arguments = {"estimator": model, "X": X, "y": y, "metadata": metadata}
        self.context.call_on_fit_task_begin(**self.arguments)

    def begin(self, name: str, **arguments: Any) -> Callable[[], bool]:
        """Begin a step. The result ends it, and tells whether a callback asks to stop."""
        step, arguments = self.context.subcontext(task_name=name), self.arguments | arguments
        step.call_on_fit_task_begin(**arguments)
        return functools.partial(step.call_on_fit_task_end, **arguments)

    def finish(self) -> None:
        self.context.call_on_fit_task_end(**self.arguments, reconstruction_attributes={})


class Monitor:
    """Follows one solve, which fills those outputs of theta, and keeps its costs over weight.

    fitted() gives the model's attributes so far.
    """

    end_step: Callable[[], bool]

    def __init__(
        self,
        reporter: Reporter | None,
        fitted: Callable[[], dict[str, Any]],
        name: str,
        theta: Floats,
        outputs: Array,
        weight: float,
    ) -> None:
        self.reporter, self.theta, self.outputs, self.weight = reporter, theta, outputs, weight
        self.fitted, self.label = fitted, f"{name}, iteration" if name else "Iteration"
        self.costs: list[float] = []

    def __call__(self, fit: Fit) -> bool:
        self.theta[:, self.outputs] = fit.theta
        self.costs.append(fit.cost / self.weight)
        if not self.reporter:
            return False
        if fit.n_iter:
            if self.reporter.verbose:
                print(f"{self.label} {fit.n_iter}: {self.costs[-1]:.12g}")
            if self.end_step():
                return True
        if not fit.verdict:
            self.end_step = self.reporter.begin("iteration", reconstruction_attributes=self.fitted)
        return False


def warn_of(fit: Fit, name: str, name_of: Callable[[int], str], *, is_penalised: bool) -> None:
    """Warn unless the fit converged, or a callback stopped it."""
    status, _, separating = fit.verdict
    prefix = f"{name}: " if name else ""
    if separating is not None:
        warn_unconverged(
            f"{prefix}Some rows can be separated by {_named(separating[1:], name_of)}: their "
            "classes are predicted with certainty, so without a penalty no optimum exists, or none "
            "that the data pin down. The fit stopped at finite coefficients. Penalise those "
            "columns, with a finite C and a positive penalty_factor, or drop or merge them."
        )
    elif status is Status.OUT_OF_ITERATIONS:
        remedy = (
            "strengthen the penalty" if is_penalised else "add a penalty: the classes may separate"
        )
        warn_unconverged(
            f"{prefix}The fit had not reached the optimum after max_iter={fit.n_iter} "
            f"iterations. Raise max_iter, or {remedy}."
        )
    elif status is Status.STALLED:
        warn_unconverged(
            f"{prefix}Rounding stopped the fit before it could confirm the optimum. Raise tol, "
            "replace missing-value codes and other huge values, or strengthen the penalty."
        )


def _named(shares: Floats, name_of: Callable[[int], str]) -> str:
    """The columns with at least a tenth of the largest share."""
    order = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares >= shares.max() / 10)]
    names = list(map(name_of, order[:_MOST_NAMED]))
    more = f" and {len(order) - len(names)} more" * (len(order) > len(names))
    return f"column{'s' * (len(order) > 1)} {', '.join(names)}{more}"
