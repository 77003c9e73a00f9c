"""Keeps BLAS's threads asleep. Once woken, they spin for 100 ms against the kernels' helpers."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastgd._types import Floats

# Rows of a matrix. A smaller one wakes no threads; a larger one gains more than the passes lose.
_SMALL = range(24, 600)


@functools.cache
def _libraries() -> Any:
    import threadpoolctl

    return threadpoolctl.ThreadpoolController().select(user_api="blas").lib_controllers


def one_thread_if_small(size: int) -> contextlib.AbstractContextManager[None]:
    """For LAPACK calls on a matrix of this size."""
    return one_thread() if size in _SMALL else contextlib.nullcontext()


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    counts = [(blas, blas.num_threads) for blas in _libraries()]
    # threadpoolctl's own context would restore a 1 that another of our threads had just set.
    counts = [(blas, count) for blas, count in counts if count > 1]
    try:
        for blas, _ in counts:
            blas.set_num_threads(1)
        yield
    finally:
        for blas, count in counts:
            blas.set_num_threads(count)


def eigh(matrix: Floats) -> tuple[Floats, Floats]:
    """By numpy, whose products follow: SciPy has other threads, which would spin against those."""
    with one_thread_if_small(len(matrix)):
        return np.linalg.eigh(matrix)
