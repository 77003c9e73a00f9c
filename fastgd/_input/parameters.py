"""Checks of the numbers and options that calls and estimators take."""

import math
import numbers
from typing import Any

import numpy as np

from fastgd._types import Floats


def as_amount(value: Any, name: str, *, positive: bool = False) -> float:
    """A finite number that is not negative."""
    if type(value) is not float and type(value) is not int:
        array = np.asarray(value)
        if array.size != 1 or not isinstance(array.item(), numbers.Real):
            raise TypeError(f"{name} must be a number, not {value!r}.")
        value = array.item()
    if not 0 <= value < math.inf or (positive and value == 0):
        bound = "above 0" if positive else "at least 0"
        raise ValueError(f"{name} must be finite and {bound}, not {value!r}.")
    return float(value)


def as_count(value: Any, name: str, *, positive: bool = False) -> int:
    count = as_amount(value, name, positive=positive)
    if not count.is_integer() or count >= 2.0**63:
        raise ValueError(f"{name} must be a whole number below 2**63, not {value!r}.")
    return int(count)


def as_share(value: Any, name: str) -> float:
    if (share := as_amount(value, name)) > 1:
        raise ValueError(f"{name} must lie between 0 and 1, not {value!r}.")
    return share


def as_amounts(values: Any, name: str, *, positive: bool = False) -> Floats:
    """One such number, or a flat list of at least one."""
    array = np.atleast_1d(values)
    if array.ndim > 1 or not array.size:
        raise ValueError(f"{name} must be a flat list of numbers, but has shape {array.shape}.")
    if array.dtype.kind not in "iuf":
        return np.array([as_amount(value, name, positive=positive) for value in array.tolist()])
    for extreme in (array.min(), array.max()):
        as_amount(extreme.item(), name, positive=positive)
    return array.astype(np.float64)


def as_count_or_amounts(values: Any, name: str, *, positive: bool = False) -> int | Floats:
    if isinstance(values, numbers.Integral):
        return as_count(values, name, positive=True)
    return as_amounts(values, name, positive=positive)


def as_penalty_factors(factors: Any, n_features: int, labels: list[Any] | None) -> Floats:
    """In the order of the columns, or by their labels, with 1 for those that a dict leaves out."""
    if factors is None:
        return np.ones(n_features)
    if hasattr(factors, "items"):
        by_label, labels = dict(factors.items()), labels or list(range(n_features))
        if unknown := by_label.keys() - set(labels):
            raise ValueError(f"penalty_factor names {sorted(map(str, unknown))}, which X lacks.")
        factors = [by_label.get(label, 1.0) for label in labels]
    values = as_amounts(factors, "penalty_factor")
    if len(values) != n_features:
        raise ValueError(
            f"penalty_factor has {len(values)} values, but X has {n_features} columns. A "
            "categorical column takes one for all its levels."
        )
    return values


def require_one_of(model: object, **allowed: tuple[object, ...]) -> None:
    for name, values in allowed.items():
        value = getattr(model, name)
        if isinstance(value, np.ndarray) or value not in values:
            # scikit-learn's get_params can give "deprecated", which nobody should be told to pass.
            offered = (repr(value) for value in values if value != "deprecated")
            raise ValueError(
                f"{name}={value!r} is not supported by fastgd.{type(model).__name__}, which takes "
                f"{' or '.join(offered)}."
            )
