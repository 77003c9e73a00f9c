"""Options and timing. `make bench` runs the benchmarks; docs/performance.md has the method."""

import os
import runpy
import time
import timeit
import types
from importlib import metadata

import pytest


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run the full grids")
    parser.addoption("--one-core", action="store_true", help="give every library one thread")
    parser.addoption("--tutorial", help="a Python file with the tutorial's code, to time as well")


def pytest_configure(config):
    # Before any library starts its pool: JAX's cannot be resized later.
    if config.getoption("one_core"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", NUMBA_NUM_THREADS="1")
    config.cores = os.sched_getaffinity(0)


def pytest_collection_modifyitems(config, items):
    def is_wanted(item):
        if item.get_closest_marker("full") and not config.getoption("full"):
            return False
        return not config.getoption("one_core") or not item.get_closest_marker("all_cores")

    items[:] = filter(is_wanted, items)


def pytest_benchmark_update_machine_info(machine_info):
    from fastgd._kernels import SIMD

    names = ("numpy", "jax", "numba", "scikit-learn", "scikit-learn-intelex", "glum", "dask-ml")
    installed = {package.name: package.version for package in metadata.distributions()}
    machine_info.update(simd=SIMD, packages={n: installed[n] for n in names if n in installed})


@pytest.fixture(scope="session")
def tutorial(request):
    path = request.config.getoption("tutorial")
    return types.SimpleNamespace(**runpy.run_path(path)) if path else None


def wait_until_idle():
    """Thread pools spin for a while after their work, and would slow whoever is timed next."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.01)
        if time.process_time() - before < 0.002:
            return


@pytest.fixture
def measure(benchmark, pytestconfig):
    """Check a call's result, which also warms it up, and then time it."""

    def run(call, check, table, case, library, **facts):
        assert os.sched_getaffinity(0) == pytestconfig.cores, "a library has pinned this thread"
        wait_until_idle()
        start = time.perf_counter()
        result = call()
        seconds = time.perf_counter() - start
        check(result)
        if seconds < 0.5:  # a first call may import, and would leave a quick one few rounds
            seconds = min(seconds, timeit.timeit(call, number=1))
        wait_until_idle()
        benchmark.group = f"{table}: {case}"
        benchmark.extra_info.update(table=table, case=case, library=library, first=seconds, **facts)
        iterations = max(1, int(0.002 / seconds))
        rounds = min(max(int(0.25 / (seconds * iterations)), 1 if seconds > 1 else 2), 30)
        benchmark.pedantic(call, iterations=iterations, rounds=rounds)

    return run
