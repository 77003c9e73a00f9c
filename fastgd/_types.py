"""Names for the kinds of array that pass between the layers."""

from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Floats: TypeAlias = np.ndarray[Any, np.dtype[np.float64]]
# What the kernels read as X; SciPy has no types, and is not imported until needed.
Matrix: TypeAlias = Any
# Whatever users hold: arrays, lists, frames, sparse matrices, Dask collections.
UserData: TypeAlias = Any

EPSILON = float(np.finfo(np.float64).eps)
TINY = 1e-290  # stands in for a divisor of 0; its inverse leaves room for a product
