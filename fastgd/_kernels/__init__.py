"""Load the widest build of the kernels that this processor runs, as ``kernels``."""

import functools
import importlib
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, ParamSpec, TypeVar

try:
    from fastgd._kernels._probe import supported_paths
except ModuleNotFoundError:
    raise ImportError(
        f"The compiled kernels of fastgd are missing from {os.path.dirname(__file__)}. If this is "
        "a source checkout, it hides any installed fastgd: start Python in another folder, or "
        "build in place with `make build` (then use .venv/bin/python) or `pip install -e .`."
    ) from None


def _choose_path() -> str:
    supported = supported_paths()
    asked = os.environ.get("FASTGD_SIMD", "").strip().lower() or supported[-1]
    if asked not in supported:
        raise ImportError(
            f"FASTGD_SIMD={asked} is not a path that this processor and this build of fastgd can "
            f"run. Unset it, or choose from: {', '.join(supported)}."
        )
    return asked


SIMD = _choose_path()

if TYPE_CHECKING:
    from fastgd._kernels import _baseline as kernels
else:
    kernels = importlib.import_module(f"fastgd._kernels._{SIMD}")

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def with_team(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Have a call of many passes start its helper threads once."""

    @functools.wraps(function)
    def call(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        with kernels.Team():
            return function(*arguments, **options)

    return call


__all__ = ["SIMD", "kernels", "supported_paths", "with_team"]
