import importlib
import sys

import matplotlib
import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import fastgd
from fastgd._kernels import supported_paths

matplotlib.use("agg")
settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=30,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=supported_paths())
def kernels(request, monkeypatch):
    """Runs the test once on each instruction set of this machine."""
    build = importlib.import_module(f"fastgd._kernels._{request.param}")
    for name, module in list(sys.modules.items()):
        if name.startswith("fastgd.") and hasattr(module, "kernels"):
            monkeypatch.setattr(module, "kernels", build)
    return build


@pytest.fixture(autouse=True)
def _default_threads():
    yield
    fastgd.set_num_threads(None)


@pytest.fixture(params=["small", "general"])
def _either_solver(request, monkeypatch):
    """Small tables would otherwise seldom reach the solver that large ones get."""
    if request.param == "general":
        monkeypatch.setattr("fastgd._solvers.glm.small._MOST_WORK", 0)
