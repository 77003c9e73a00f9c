"""A cached property. That of Python 3.11 has one lock for all instances, on which folds wait."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

_Value = TypeVar("_Value")


class cached_property(Generic[_Value]):
    def __init__(self, function: Callable[[Any], _Value]) -> None:
        self.function = function

    def __get__(self, instance: Any, owner: type | None = None) -> _Value:
        value = vars(instance)[self.function.__name__] = self.function(instance)
        return value
