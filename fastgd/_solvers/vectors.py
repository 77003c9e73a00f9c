"""Products that stay clear of BLAS's threads, which would spin against the kernels' own."""

import numpy as np

from fastgd._kernels import kernels
from fastgd._types import Floats

_THREADED_LENGTH = 10_000  # where OpenBLAS starts to thread a dot product


def dot(a: Floats, b: Floats) -> float:
    """The sum of the products of two arrays of one shape."""
    a, b = a.ravel("F"), b.ravel("F")
    return float(a.dot(b) if len(a) <= _THREADED_LENGTH else np.einsum("i,i", a, b))


def times(matrix: Floats, right: Floats) -> Floats:
    if right.size == len(right):  # one column, which needs no copy for a bias
        product, _ = kernels.predict(matrix, right, kernels.IDENTITY, bias=0.0)
        return product.reshape(-1, *right.shape[1:])
    theta = np.vstack([np.zeros(right.shape[1]), right])
    return kernels.predict(matrix, theta, kernels.IDENTITY)[0]
