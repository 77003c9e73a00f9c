"""Memory and scale. The kernels take their buffers from numpy, so tracemalloc sees them all."""

import contextlib
import gc
import sys
import timeit
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from public_calls import CALLS, X, Y
from scipy import sparse

import fastgd

FITS = {
    "descent": lambda X, y: fastgd.lr_train_multi_class(X, y, 1, 2, 1e-6, verbose=False),
    "gradient": lambda X, y: fastgd.lr_cost_and_gradient(np.zeros(X.shape[1] + 1), X, y == 0, 1),
    "Regressor": lambda X, y: fastgd.Regressor(1e-6, 1e9, 0).fit(X, y).score(X, y),
    "normalize": lambda X, y: fastgd.Regressor(1e-6, 1e9, 0, True).fit(X, y).predict(X),
    "LogisticRegression": lambda X, y: fastgd.LogisticRegression(max_iter=3).fit(X, y),
    "Ridge": lambda X, y: fastgd.Ridge().fit(X, y, y + 1.0).predict(X),
    "LinearRegression": lambda X, y: fastgd.LinearRegression().fit(X, y),
}

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def peak_bytes(call, *arguments):
    tracemalloc.start()
    try:
        call(*arguments)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def over_64_megabytes(dtype, order, n_columns=100):
    shape = 66_000_000 // (n_columns * np.dtype(dtype).itemsize), n_columns
    return np.random.default_rng(0).integers(0, 3, shape, np.uint8).astype(dtype, order=order)


@pytest.fixture(
    scope="module",
    params=[
        ("float64", "C"),
        ("float32", "F"),
        *(
            pytest.param(form, marks=pytest.mark.slow)
            for form in [("float64", "F"), ("float32", "C"), ("uint8", "C"), ("uint8", "F")]
        ),
    ],
    ids=str,
)
def large(request):
    return over_64_megabytes(*request.param)


@pytest.mark.parametrize(
    "model",
    [fastgd.LassoCV(), fastgd.RidgeCV(), fastgd.LogisticRegressionCV(Cs=2, l1_ratios=[1], cv=2)],
    ids=str,
)
def test_a_search_copies_no_fold(model, large):
    y = (large[:, 0] + np.arange(len(large)) % 3 > 1) * 1
    model.fit(large[:1000], y[:1000])  # imports
    assert peak_bytes(model.fit, large, y) < large.nbytes / 10 + 8 * y.nbytes


@pytest.mark.parametrize("fit", FITS)
def test_a_large_X_is_not_copied_and_no_m_by_k_array_is_made(fit, large):
    y = np.arange(len(large)) % 26
    FITS[fit](large[:1000], y[:1000])  # imports
    factors = 26 * 3 * 8 * 101**2 if fit == "LogisticRegression" else 0
    assert peak_bytes(FITS[fit], large, y) < large.nbytes / 10 + 3 * y.nbytes + factors


def mixed_frame(n_rows, n_columns):
    rng, dtypes = np.random.default_rng(0), ["f8", "f4", "i1", "u2", "i8", "?"]
    return pd.DataFrame(
        {f"x{j}": rng.integers(0, 2, n_rows).astype(dtypes[j % 6]) for j in range(n_columns)}
    )


def in_two_chunks(frame):
    table = pa.table(frame.select_dtypes(exclude=bool))  # Arrow packs those into bits
    return pa.concat_tables([table[:1234], table[1234:]])


@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize(
    "library",
    [
        pd.DataFrame,
        in_two_chunks,
        lambda X: pl.from_arrow(in_two_chunks(X), rechunk=False),
        lambda X: X.to_numpy("f2"),
        lambda X: X.to_numpy("i2"),
    ],
    ids=["pandas", "Arrow", "polars", "float16", "int16"],
)
def test_mixed_and_narrow_dtypes_are_not_copied(fit, library):
    frame, y = library(mixed_frame(200_000, 48)), np.arange(200_000) % 2
    FITS[fit](frame[:1000], y[:1000])  # imports
    assert peak_bytes(FITS[fit], frame, y) < 5 * y.nbytes


@pytest.mark.parametrize("fit", ["LogisticRegression", "Ridge", "LinearRegression"])
@pytest.mark.parametrize("n_rows", [300_000, pytest.param(3_000_000, marks=pytest.mark.slow)])
def test_categorical_columns_take_a_few_vectors(fit, n_rows, rng):
    sizes = [3] * 12 + [1000, 3000]
    levels = {f"c{j}": pd.Categorical(rng.integers(0, n, n_rows)) for j, n in enumerate(sizes)}
    frame, y = mixed_frame(n_rows, 6).assign(**levels), np.arange(n_rows) % 2
    panel = 8 * sum(sizes) * (6 + 36)
    assert peak_bytes(FITS[fit], frame, y) < 5 * y.nbytes + 8 * panel


def test_sparse_frames_and_empty_columns_stay_small(rng):
    y, words = rng.integers(0, 10, 5000), rng.integers(0, 1000, 5000)
    frame = pd.get_dummies(pd.DataFrame({"x": y * 1.0, "w": words}), columns=["w"], sparse=True)
    assert peak_bytes(FITS["LogisticRegression"], frame, y) < 8 * frame.size / 4
    hashed = sparse.csr_array((np.ones(5000), (np.arange(5000), words * 250)), (5000, 250_000))
    assert peak_bytes(FITS["LogisticRegression"], hashed, y) < 2 * 8 * 10 * 250_000


@pytest.mark.slow
@pytest.mark.parametrize("fit", FITS)
def test_frames_memmaps_and_narrow_arrays_are_not_copied(fit, tmp_path):
    values = over_64_megabytes("float64", "F")
    np.save(tmp_path / "X.npy", values)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    for X_large in (pd.DataFrame(values), mapped, over_64_megabytes("float64", "C", 8)):
        y = np.arange(len(X_large)) % 2
        FITS[fit](X_large[:1000], y[:1000])
        assert peak_bytes(FITS[fit], X_large, y) < values.nbytes / 10 + 4 * y.nbytes


@pytest.mark.slow
@pytest.mark.parametrize("fit", FITS)
def test_wide_data_forms_no_n_by_n_matrix(fit, rng):
    wide = rng.normal(size=(200, 200_000))
    assert peak_bytes(FITS[fit], wide, np.arange(200) % 2) < wide.nbytes / 10 + 40 * wide[0].nbytes


@pytest.mark.parametrize("fit", ["LogisticRegression", "Ridge", "LinearRegression"])
def test_sparse_X_is_not_made_dense(fit, rng):
    values = sparse.random_array((20_000, 2000), density=0.003, format="csr", rng=rng)
    assert peak_bytes(FITS[fit], values, np.arange(20_000) % 3) < 8 * 20_000 * 2000 / 20


@pytest.mark.slow
@pytest.mark.parametrize("name", CALLS)
def test_ten_thousand_calls_leak_nothing(name, monkeypatch):
    monkeypatch.setattr("builtins.print", lambda *_: None)

    def repeat(count):
        for _ in range(count):
            CALLS[name](X[:40], Y[:40])
            with contextlib.suppress(ValueError):
                CALLS[name](X[:40] * np.nan, Y[:40])
        gc.collect()
        sys._clear_type_cache()  # which keeps up to 4,096 names that numpy looked up
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        before = repeat(500)
        assert repeat(5000) - before < 20_000  # a leak of one float a call would be 240,000
    finally:
        tracemalloc.stop()


@pytest.mark.slow
@pytest.mark.parametrize("fit", FITS)
def test_ten_times_the_rows_take_about_ten_times_as_long(fit, rng):
    values, y = rng.standard_normal((3_000_000, 40)), np.arange(3_000_000) % 3
    small, whole = (
        min(timeit.repeat(lambda m=m: FITS[fit](values[:m], y[:m]), number=1, repeat=5))
        for m in (300_000, 3_000_000)
    )
    assert whole < 16 * small


@pytest.mark.slow
@pytest.mark.parametrize("order", "CF")
def test_more_than_two_to_the_31_values(order):
    n_rows = 2**25 + 1000
    values, y = np.zeros((n_rows, 64), np.uint8, order), np.zeros(n_rows, np.uint8)
    values[-1, -1], y[-1] = 200, 1
    gradient = fastgd.lr_gradient(np.zeros(65), values, y, 0)
    assert_allclose(gradient[1:, 0], np.append(np.zeros(63), -100 / n_rows))
    model = fastgd.LinearRegression().fit(values, y)
    assert_allclose(model.coef_[-1], 1 / 200)
    assert_allclose(model.predict(values)[-2:], [0, 1], atol=1e-12)


@pytest.mark.parametrize(
    "call",
    [
        lambda: fastgd.lr_predict_prob_all(np.zeros((2, 1000)), np.broadcast_to(1.0, (10**13, 1))),
        lambda: fastgd.lr_train(np.broadcast_to(1.0, (2, 10**15)), [0, 1], 1, 1, 1),
        lambda: fastgd.Ridge().fit(np.broadcast_to(1.0, (10**7, 10**7)), np.zeros(10**7)),
    ],
    ids=["result", "weights", "moments"],
)
def test_a_request_that_cannot_fit_raises(call):
    with pytest.raises(MemoryError):
        call()
