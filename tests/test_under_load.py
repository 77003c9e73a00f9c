"""Interrupts, forks, pools and threads. Checks that depend on timing are marked slow."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import joblib
import numpy as np
import pytest
import threadpoolctl
from numpy.testing import assert_array_equal
from scipy import sparse

import fastgd

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and interval timers")


def threaded_fits(_=None):
    """One vector of results from fits that are each large enough to start helpers."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(20_000, 30)), rng.integers(0, 3, 20_000)
    results = [
        fastgd.lr_train_multi_class(X, y, 1, 20, verbose=False)[0],
        fastgd.Regressor(0.1, 1e-6, 0, True).fit(X, y + X[:, 0]).W,
        fastgd.LogisticRegression().fit(X, y).predict_proba(X)[::1000],
        fastgd.Ridge().fit(X, y).coef_,
        fastgd.fit_path(fastgd.LogisticRegression(l1_ratio=1), X, y, [30, 20]).coefs,
        fastgd.fit_path(fastgd.Lasso(), X.reshape(300, -1), y[:300], [0.05, 0.04]).coefs,
        fastgd.LassoCV(alphas=3, eps=0.8).fit(X[:2000].reshape(200, -1), y[:200]).mse_path_,
        fastgd.ElasticNetCV(l1_ratio=0, alphas=30)
        .fit(X[:3000].reshape(180, -1), y[:180])
        .mse_path_,
    ]
    return np.concatenate([np.ravel(result) for result in results])


@pytest.fixture(scope="module")
def expected():
    fastgd.set_num_threads(1)
    return threaded_fits()


def python(code, **options):
    prelude = f"import sys; sys.path.append({str(Path(__file__).parent)!r})\n"
    return subprocess.Popen(
        [sys.executable, "-Pc", prelude + code], stdout=-1, text=True, **options
    )


@pytest.mark.parametrize("n_threads", [2, 3, 16])
def test_any_number_of_threads(n_threads, expected):
    fastgd.set_num_threads(n_threads)
    assert_array_equal(threaded_fits(), expected)


def test_eight_python_threads_at_once(expected):
    with ThreadPoolExecutor(8) as pool:
        assert_array_equal(list(pool.map(threaded_fits, range(8))), [expected] * 8)


@posix
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_after_and_during_a_threaded_fit(expected):
    fastgd.set_num_threads(2)
    threaded_fits()
    X, forked = np.random.default_rng(0).normal(size=(20_000, 30)), threading.Event()

    def keep_fitting():
        while not forked.is_set():
            fastgd.lr_train(X, X[:, 0] > 0, 1, 300, 0.1, verbose=False)

    with ThreadPoolExecutor(1) as background:
        fitting = background.submit(keep_fitting)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            forked.set()
            assert_array_equal(pool.map_async(threaded_fits, range(2)).get(120), [expected] * 2)
        fitting.result()


def test_spawn(expected):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert_array_equal(pool.apply_async(threaded_fits).get(120), expected)


def test_joblib_workers_share_the_cores(expected):
    jobs = [joblib.delayed(threaded_fits)(), joblib.delayed(fastgd.get_num_threads)()]
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        result, n_threads = joblib.Parallel(2)(jobs)
    assert_array_equal(result, expected)
    assert n_threads == 1


def test_an_atexit_handler(expected):
    code = """
import atexit, fastgd, test_under_load
fastgd.set_num_threads(2)
atexit.register(lambda: print(test_under_load.threaded_fits().tolist()))
"""
    assert python(code).communicate(timeout=120)[0] == f"{expected.tolist()}\n"


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_no_helper_outlives_its_call():
    fastgd.set_num_threads(8)
    threaded_fits()  # libraries start their own pools on first use
    before = set(os.listdir("/proc/self/task"))
    threaded_fits()
    time.sleep(0.01)  # a joined thread leaves the list a moment later
    assert set(os.listdir("/proc/self/task")) <= before


@pytest.mark.skipif(sys.platform != "linux", reason="lists threads in /proc")
def test_a_fit_starts_its_helpers_once(rng):
    X, y, seen = rng.normal(size=(50_000, 30)), rng.integers(0, 3, 50_000), []
    fastgd.set_num_threads(3)
    fastgd.LogisticRegression().fit(X, y)
    before = set(os.listdir("/proc/self/task"))

    def monitor(_):
        seen.append(frozenset(os.listdir("/proc/self/task")) - before)
        time.sleep(0.01)  # in which the helpers fall asleep

    with mock.patch("builtins.print", monitor):
        fastgd.LogisticRegression(verbose=1, tol=1e-8).fit(X, y)
    assert len(seen) > 1
    assert [len(helpers) for helpers in set(seen)] == [2]


def test_a_fit_leaves_the_thread_count_of_blas_as_it_was(rng):
    X = rng.normal(size=(300, 60))
    with threadpoolctl.threadpool_limits(2, "blas"):
        before = threadpoolctl.threadpool_info()
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda _: fastgd.RidgeCV().fit(X, X[:, 0]), range(200)))
        assert threadpoolctl.threadpool_info() == before


def endless_descent():
    X = np.random.default_rng(0).normal(size=(20_000, 30))
    return lambda: fastgd.lr_train(X, X[:, 0] > 0, 1, 10**15, 0.1, verbose=False)


def interrupt(fit, after):
    """Send Ctrl-C from another thread, which needs the GIL. Return the delay of its effect."""
    sent = []

    def press():
        sent.append(time.perf_counter())
        os.kill(os.getpid(), signal.SIGINT)

    timer = threading.Timer(after, press)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):  # noqa: PT012
            timer.start()
            due = time.perf_counter() + after
            fit()
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous)
    return time.perf_counter() - min(due, *sent)


@posix
@pytest.mark.parametrize("n_threads", [1, 4])
def test_ctrl_c_stops_a_fit_and_the_library_works_afterwards(n_threads, expected):
    fastgd.set_num_threads(n_threads)
    interrupt(endless_descent(), 0.05)
    assert_array_equal(threaded_fits(), expected)


def long_fit(name):
    rng = np.random.default_rng(0)
    if name == "tiny descent":
        return lambda: fastgd.lr_train([[1.0]], [1], 1, 10**15, 0.1, verbose=False)
    if name == "rounds on the moments":
        return lambda: fastgd.Regressor(1e-12, 0, max_iter=10**15).fit([[1], [2]], [5, 9])
    if name == "sparse least squares":
        X = sparse.random_array((200_000, 200_000), density=3e-5, format="csr", rng=rng)
        return lambda: fastgd.LinearRegression().fit(X, np.arange(200_000.0) % 7)
    if name in ("factor", "coordinate descent"):
        X = rng.normal(size=(2500, 3000))
        X = X if name == "factor" else sparse.random_array((50_000, 9000), density=2e-3, rng=rng)
        model, y = fastgd.LogisticRegression(l1_ratio=1), np.arange(X.shape[0]) % 3
        return lambda: fastgd.fit_path(model, X, y, 1000)
    if name == "folds side by side":
        X = rng.normal(size=(900, 1000))
        return lambda: fastgd.LassoCV(alphas=10_000, eps=1e-5).fit(X, np.arange(900.0) % 7)
    X = rng.integers(0, 2, (100_000, 2500), np.uint8)
    y = np.arange(len(X)) % 200  # so that a single pass takes seconds
    return {
        "descent": lambda: fastgd.lr_train_multi_class(X, y, verbose=False),
        "moments": lambda: fastgd.Regressor(normalize=True).fit(X, y),
        "streaming": lambda: fastgd.Regressor(1e-9, 0).fit(X.T, y[:2500]),
        "LogisticRegression": lambda: fastgd.LogisticRegression().fit(X, y),
        "Ridge": lambda: fastgd.Ridge().fit(X, y),
        "wide Ridge": lambda: fastgd.Ridge().fit(X.T, y[:2500]),
    }[name]


@posix
@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "tiny descent",
        "rounds on the moments",
        "sparse least squares",
        "descent",
        "moments",
        "streaming",
        "LogisticRegression",
        "Ridge",
        "wide Ridge",
        "factor",
        "coordinate descent",
        "folds side by side",
    ],
)
def test_ctrl_c_takes_under_a_fifth_of_a_second(name):
    fit = long_fit(name)
    assert max(interrupt(fit, after) for after in (0.1, 0.5, 1.3)) < 0.2


@pytest.mark.slow
def test_two_processes_that_each_use_all_cores():
    code = """
import time, numpy, fastgd
fastgd.set_num_threads({})
X = numpy.random.default_rng(0).normal(size=(10_000, 24))
print(flush=True); input()
start = time.perf_counter()
fastgd.lr_train(X, X[:, 0] > 0, 1, 10_000, 0.1, verbose=False)
print(time.perf_counter() - start)
"""

    def side_by_side(n_threads):
        children = [python(code.format(n_threads), stdin=subprocess.PIPE) for _ in range(2)]
        for child in children:
            child.stdout.readline()
        for child in children:
            print(file=child.stdin, flush=True)
        return max(float(child.communicate()[0]) for child in children)

    assert side_by_side(None) < 2 * side_by_side(1)
