"""Fixed-step logistic descent: its printed progress, and the verdict on how it ended."""

import math

import numpy as np

from fastgd._errors import DivergenceError, refuse_non_finite, warn_unconverged
from fastgd._kernels import kernels
from fastgd._types import Array, Floats, Matrix


class _Progress:
    """Prints as if the classes trained one after another: the first live, the others at the end."""

    def __init__(self, classes: Array | None) -> None:
        self.classes = classes
        self.reports: list[tuple[int, list[float]]] = []
        if classes is not None:
            print("Class: ", classes[0])

    def report(self, step: int, costs: list[float]) -> None:
        self.reports.append((step, costs))
        self._print_cost(step, costs[0])

    def finish(self) -> None:
        for output, label in enumerate(() if self.classes is None else self.classes[1:], start=1):
            print("Class: ", label)
            for step, costs in self.reports:
                self._print_cost(step, costs[output])

    @staticmethod
    def _print_cost(step: int, cost: float) -> None:
        print("Iteration: ", step, "Cost: ", np.array([[cost]]))


def descend(
    start: Floats,
    X: Matrix,
    y: Array,
    classes: Array | None,
    lam: float,
    n_steps: int,
    alpha: float,
    verbose: bool,
) -> Floats:
    """Descend from start. y holds binary targets or, with classes, the rows' class numbers."""
    if y.itemsize > 1 and classes is None and len(y) > 2**15 and (y == (y > 0)).all():
        y = y.astype(np.uint8)  # beside a narrow X, 8 bytes a row are a large share of each step
    refuse_non_finite("theta", start)
    if n_steps == 0:
        refuse_non_finite("X", X)
    # The loss's gradient is bounded, so only the penalty can make weights grow geometrically.
    growth = alpha * lam / len(X) - 1.0
    if growth > 1.0 and n_steps * math.log(growth) > math.log(1e6) and X.shape[1]:
        raise DivergenceError(
            f"The weights blow up: with lam={lam:g} on {len(X)} rows, each step multiplies them by "
            f"{-growth:.3g}. Lower alpha below {2 * len(X) / lam:.3g}, or lower lam."
        )

    first_class = -1 if classes is None else 0
    fused = kernels.FusedPass(
        X,
        y,
        kernels.SMOOTHED_LOG_LOSS,
        n_outputs=start.shape[1],
        first_class=first_class,
        repeated=True,
    )
    progress = _Progress(classes) if verbose else None
    descent = kernels.LogisticDescent(fused, lam, alpha)
    theta, overshoots = descent.run(start, n_steps, progress.report if progress else None)
    if not np.isfinite(theta).all():
        refuse_non_finite("X", X)
        raise DivergenceError("The weights overflowed. Scale the columns of X, or lower alpha.")
    if progress:
        progress.finish()

    for output in overshoots.nonzero()[0].tolist():
        exact = kernels.FusedPass(
            X, y, kernels.LOG_LOSS, first_class=-1 if classes is None else output
        )
        cost, _ = exact.means(theta[:, output], lam, cost=True, gradient=False)
        if not cost <= math.log(2):
            warn_unconverged(
                f"The descent ended oscillating, at a cost of {cost:.3g}; all-zero weights cost "
                "0.693. Scale the columns of X, lower alpha, or use fastgd.LogisticRegression."
            )
            break
    return theta
