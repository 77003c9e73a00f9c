# The interface of every kernel build; the .pxi files document it.
from collections.abc import Callable
from typing import Any, TypeGuard, final

import numpy as np
from numpy.typing import NDArray

from fastgd._kernels.totals import Totals
from fastgd._types import Array, Floats, Matrix

SQUARED_LOSS: int
LOG_LOSS: int
SMOOTHED_LOG_LOSS: int
SOFTMAX_LOSS: int
BINOMIAL_LOSS: int
TWEEDIE_LOSS: int
TWEEDIE_IDENTITY_LOSS: int
IDENTITY: int
SIGMOID: int
SOFTMAX: int
NORMALISED_SIGMOID: int
sigmoid: np.ufunc

def is_readable(values: object) -> TypeGuard[Array]: ...
def extent(vector: Array) -> tuple[float, float]: ...
def factorize(objects: Array) -> tuple[NDArray[np.int32], list[Any]]: ...
def target_sums(
    y: Array, row_weights: Array | None = None, predicted: Floats | None = None
) -> tuple[float, Floats]: ...
def predict(
    X: Matrix,
    theta: Floats,
    link: int,
    *,
    shift: Floats | None = None,
    scale: Floats | None = None,
    picks: NDArray[np.intp] | None = None,
    bias: float | None = None,
    out: Floats | None = None,
) -> tuple[Floats, bool]: ...
def gram(
    X: Matrix,
    shift: Floats,
    *,
    y: Array | None = None,
    row_weights: Array | None = None,
    picks: NDArray[np.intp] | None = None,
    width: int | None = None,
) -> tuple[Floats, Floats]: ...
def step_gaps(
    X: Matrix,
    y: Array,
    loss: int,
    thetas: Floats,
    width: int,
    *,
    row_weights: Array | None = None,
    shift: Floats | None = None,
    picks: NDArray[np.intp] | None = None,
    offsets: Array | None = None,
    power: float = 0.0,
    floor: float = 0.0,
) -> Floats: ...

@final
class Team:
    def __enter__(self) -> None: ...
    def __exit__(self, *_: object) -> None: ...

@final
class ProximalNewton:
    def __init__(
        self,
        y: Array,
        row_weights: Array | None,
        loss: int,
        n_outputs: int,
        *,
        offsets: Array | None = None,
        power: float = 0.0,
        floor: float = 0.0,
    ) -> None: ...
    def add_dense(self, block: Floats, centre: Floats) -> None: ...
    def add_sparse(self, block: Matrix) -> None: ...
    def pivots(self) -> Floats: ...
    def follow(
        self,
        alphas: Floats,
        start: Floats,
        net: Floats,
        candidates: Array,
        aim: float,
        max_iter: int,
    ) -> tuple[Floats, Floats, Floats]: ...

@final
class FusedPass:
    def __init__(
        self,
        X: Matrix,
        y: Array,
        loss: int,
        *,
        n_outputs: int = 1,
        first_class: int = -1,
        repeated: bool = False,
        row_weights: Array | None = None,
        shift: Floats | None = None,
        scale: Floats | None = None,
        curvature: bool = False,
        picks: NDArray[np.intp] | None = None,
        offsets: Array | None = None,
        power: float = 0.0,
        floor: float = 0.0,
    ) -> None: ...
    def costs(self, theta: Floats) -> Floats: ...
    def row_curvatures(self, theta: Floats) -> Floats: ...
    def means(
        self, theta: Floats, lam: float, *, cost: bool, gradient: bool
    ) -> tuple[float, Any]: ...
    def totals(self, theta: Floats, *, curvature: bool = False) -> Totals: ...

@final
class LogisticDescent:
    def __init__(self, job: FusedPass, lam: float, alpha: float) -> None: ...
    def run(
        self, theta: Floats, n_steps: int, report: Callable[[int, list[float]], None] | None
    ) -> tuple[Floats, Floats]: ...

@final
class Factors:
    def __init__(self, matrices: Floats) -> None: ...
    def solve(self, vectors: Floats) -> None: ...

class LinearDescent:
    @property
    def finished(self) -> bool: ...
    def run(self, theta: Floats, rate: float, least_fall: float, most_rounds: int) -> Floats: ...
    def gradient_at(self, theta: Floats) -> Floats: ...

@final
class StreamingDescent(LinearDescent):
    def __init__(self, fused: FusedPass) -> None: ...

@final
class MomentDescent(LinearDescent):
    def __init__(self, covariance: Floats, means: Floats) -> None: ...
