"""Checks of the numbers and options that calls and estimators take."""

import math
import numbers
from typing import Any

import numpy as np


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
