"""What an iterative fit tells its user: callbacks, printed progress and warnings."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import get_config

from fastgd._errors import warn_unconverged
from fastgd._input.encoding import Encoding
from fastgd._input.ingest import Given
from fastgd._solvers.glm.families import Family
from fastgd._solvers.glm.solve import Fit
from fastgd._solvers.glm.verdict import Status
from fastgd._statistics.distributions import Bernoulli, Distribution, Softmax
from fastgd._types import Array, Floats

_MOST_NAMED = 10
_MOVING = 1e-9  # of the largest share; a smaller one is rounding


class Reporter:
    """Calls scikit-learn's callbacks around a fit."""

    def __init__(
        self,
        model: Any,
        given: Given,
        most_steps: int,
    ) -> None:
        X, y, sample_weight, *_ = given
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


def warn_of(fit: Fit, name: str, encoding: Encoding, family: Family, *, is_penalised: bool) -> None:
    """Warn unless the fit converged, or a callback stopped it."""
    status, _, separating = fit.verdict
    prefix, distribution = f"{name}: " if name else "", family.distribution
    if separating is not None:
        warn_unconverged(
            f"{prefix}{no_optimum(separating, encoding, distribution)} The fit stopped at finite "
            f"coefficients. Penalise those columns, with {_penalty_of(distribution)} and a "
            "positive penalty_factor, or drop or merge them."
            + " If the offset is an exposure, pass its logarithm."
            * family.has_offset
        )
    elif status is Status.OUT_OF_ITERATIONS:
        remedy = "strengthen the penalty" if is_penalised else "add a penalty: rows may separate"
        warn_unconverged(
            f"{prefix}The fit had not reached the optimum after max_iter={fit.n_iter} "
            f"iterations. Raise max_iter, or {remedy}.{distribution.stall_advice}"
        )
    elif status is Status.STALLED:
        warn_unconverged(
            f"{prefix}Rounding stopped the fit before it could confirm the optimum. Raise tol, "
            "replace missing-value codes and other huge values, or strengthen the penalty."
            f"{distribution.stall_advice}"
        )


def _penalty_of(distribution: Distribution) -> str:
    return "a finite C" if isinstance(distribution, Bernoulli | Softmax) else "a positive alpha"


def no_optimum(shares: Floats, encoding: Encoding, distribution: Distribution) -> str:
    """For each column's share in a direction that separates rows, the intercept's first."""
    return (
        f"Some rows can be separated by {_named(shares, encoding)}: {distribution.at_edge}, so "
        "without a penalty no optimum exists, or none that the data pin down."
    )


def _named(shares: Floats, encoding: Encoding) -> str:
    """The columns with at least a tenth of the largest share."""
    moves = shares > _MOVING * shares.max()
    of_coefs = encoding.to_coef(shares[1:, None])[0].copy()
    for levels in encoding.referenced_levels() if moves[0] else ():
        others = of_coefs[levels.start + 1 : levels.stop]
        # Where the intercept and all other levels move, it is the reference that goes its own way.
        if len(others) and (others > _MOVING * shares.max()).all():
            of_coefs[levels.start], others[:] = others.max(), 0.0
    order = np.argsort(-of_coefs, kind="stable")[
        : np.count_nonzero(of_coefs >= of_coefs.max() / 10)
    ]
    names = list(map(encoding.name_of, order[:_MOST_NAMED]))
    more = f" and {len(order) - len(names)} more" * (len(order) > len(names))
    return f"column{'s' * (len(order) > 1)} {', '.join(names)}{more}"
