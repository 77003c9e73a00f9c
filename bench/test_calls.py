"""Every other call of the drop-in, beside the numpy code that it replaces."""

import contextlib
import functools
import io
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import datasets
from sklearn.preprocessing import scale

import fastgd
from fastgd import reference

pytestmark = pytest.mark.all_cores


@functools.lru_cache(maxsize=1)
def data(m, n):
    rng = np.random.default_rng(0)
    X, theta = rng.normal(size=(m, n)), rng.normal(size=(n + 1, 1))
    return X, theta, X @ theta[1:, 0] + rng.normal(size=m)


def sigmoid(size, library):
    z = data(size, 1)[2] if size > 1 else 0.3
    return lambda: library.sigmoid(z)


def single_pass(name, m, n, library):
    X, theta, y = data(m, n)
    others = () if name == "lr_predict_prob_all" else ((y[:, None] > 0) * 1.0, 1.0)
    return functools.partial(getattr(library, name), theta / n, X, *others)


def fit(m, n, library):
    X, _, y = data(m, n)

    def call():
        model = library.Regressor(seed=0, normalize=True)
        model.fit(X, y)
        return model.W

    return call


def use(name, normalize, m, n, library):
    X, _, y = data(max(m, 500), n)
    model = library.Regressor(seed=0, normalize=normalize)
    model.fit(X[:500], y[:500])
    return functools.partial(getattr(model, name), X[:m], *([y[:m]] if name == "score" else []))


def train(name, verbose, library):
    if name == "100,000 x 50":
        X, _, y = data(100_000, 50)
        arguments = X, np.digitize(y, [-6, -2, 2, 6]), 1, 100, 0.1
    elif name == "digits":
        X, y = datasets.load_digits(return_X_y=True)
        arguments = scale(X), y
    else:
        arguments = *datasets.load_iris(return_X_y=True), 0.9, 1500, 0.01
    options = {"verbose": verbose} if library in (fastgd, reference) else {}

    def call():
        with contextlib.redirect_stdout(io.StringIO()):
            return library.lr_train_multi_class(*arguments, **options)[0]

    return call


CALLS = {"sigmoid, a scalar": (sigmoid, 1), "sigmoid, 1,000,000": (sigmoid, 10**6)}
for m, n in [(1, 4), (150, 4), (5000, 50), (200_000, 50), (1_000_000, 10)]:
    for name in ("lr_cost", "lr_gradient", "lr_predict_prob_all")[0 if 1 < m < 10**6 else 2 :]:
        CALLS[f"{name}, {m:,} x {n}"] = (single_pass, name, m, n)
    for name in ("predict", "score")[: 1 + (m > 1)]:
        CALLS[f"Regressor.{name}, {m:,} x {n}"] = (use, name, False, m, n)
        CALLS[f"Regressor.{name}, normalize, {m:,} x {n}"] = (use, name, True, m, n)
for m, n in [(500, 13), (100, 2000), (500_000, 90)]:
    CALLS[f"Regressor.fit, normalize, {m:,} x {n:,}"] = (fit, m, n)
for name in ("iris", "digits", "100,000 x 50"):
    CALLS[f"lr_train_multi_class, {name}"] = (train, name, False)
    CALLS[f"lr_train_multi_class, {name}, printing"] = (train, name, True)


@functools.lru_cache(maxsize=1)
def expected(case):
    build, *arguments = CALLS[case]
    return build(*arguments, reference)()


@pytest.mark.parametrize("library", ["fastgd", "reference", "tutorial"])
@pytest.mark.parametrize("case", CALLS)
def test_call(case, library, tutorial, measure):
    module = {"fastgd": fastgd, "reference": reference, "tutorial": tutorial}[library]
    if module is None:
        pytest.skip("needs --tutorial")
    build, *arguments = CALLS[case]
    check = functools.partial(assert_allclose, desired=expected(case), rtol=1e-8, atol=1e-10)
    measure(build(*arguments, module), check, "calls", case, library)


IMPORT = """
import time, numpy
start = time.perf_counter()
from fastgd import (sigmoid, lr_cost, lr_gradient, gradient_desc, lr_train,
                    lr_train_multi_class, lr_predict_prob_all, Regressor)
lr_train(numpy.eye(4), numpy.arange(4) % 2, 1, 100, 0.1)
print(time.perf_counter() - start)
"""


def test_import(measure):
    """The child times itself: starting Python and numpy varies by more than fastgd takes."""

    def seconds():
        return float(subprocess.check_output([sys.executable, "-c", IMPORT]).split()[-1])

    best = min(seconds() for _ in range(5))
    measure(seconds, np.isfinite, "limits", "import", "fastgd", beyond_numpy=best)
