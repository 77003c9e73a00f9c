"""Inputs that have broken other libraries, for all three estimators."""

import functools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastgd

MODELS = {
    "binary": functools.partial(fastgd.LogisticRegression, tol=1e-10),
    "multinomial": functools.partial(fastgd.LogisticRegression, tol=1e-10),
    "Ridge": fastgd.Ridge,
    "LinearRegression": fastgd.LinearRegression,
}


@pytest.fixture(params=MODELS)
def name(request):
    return request.param


def sample(name, rng, m=300):
    X = rng.integers(-3, 4, (m, 5)) * (rng.random((m, 5)) < 0.6) * 1.0
    y = X @ [1, -1, 0.5, 0, 0.2] + rng.logistic(size=m)
    return X, {"binary": y > 0, "multinomial": np.digitize(y, [-1, 1])}.get(name, y)


def assert_same_model(actual, expected, columns=slice(None)):
    assert_allclose(actual.coef_[..., columns], expected.coef_, atol=1e-8)
    assert_allclose(actual.intercept_, expected.intercept_, atol=1e-8)


def test_a_million_float32_rows(name, rng):
    X, y = sample(name, rng, 10**6)
    X = (X[:, :2] / 7 + 100).astype(np.float32)
    single, double = (type(MODELS[name]())().fit(values, y) for values in (X, X.astype(float)))
    assert_allclose(single.coef_, double.coef_, rtol=1e-9)
    assert single.coef_.dtype == np.float64


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_column_near_4e9(name, form, rng):
    X, y = sample(name, rng)
    X[:, 0] *= 150
    far = X + np.array([4e9, 0, 0, 0, 0])
    model, near = MODELS[name]().fit(form(far), y), MODELS[name]().fit(X, y)
    assert_allclose(model.coef_, near.coef_, rtol=1e-7)
    assert_allclose(model.predict(form(far)), near.predict(X), atol=1e-6)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_column_of_ones(name, form, rng):
    (X, y), weights = sample(name, rng), rng.random(300)
    model = MODELS[name]().fit(form(np.column_stack([X, np.ones(300)])), y, weights)
    assert_same_model(model, MODELS[name]().fit(X, y, weights), slice(5))
    assert_array_equal(model.coef_[..., 5], 0)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_copies", [1, 100], ids=["tall", "wide"])
def test_whole_weights_repeat_or_delete_rows(name, form, n_copies, rng):
    (X, y), counts = sample(name, rng, 100), rng.integers(0, 4, 100)
    X = np.tile(X, n_copies) + rng.normal(size=(100, 5 * n_copies))
    X[counts == 0] = 1e12  # rows of no weight may hold anything
    repeated = MODELS[name]().fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_same_model(MODELS[name]().fit(form(X), y, counts), repeated)


def read_only(X):
    X = sparse.csr_array(X)
    for part in (X.data, X.indices, X.indptr):
        part.flags.writeable = False
    return X


def long_indices(X):
    X = sparse.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def unsorted_duplicates(X):
    halves = sparse.csr_array(np.hstack([X / 2, X / 2]))
    return sparse.csr_array((halves.data, halves.indices % 5, halves.indptr), shape=X.shape)


def stored(X):
    return [getattr(X, part).tolist() for part in ("data", "indices") if hasattr(X, part)]


SPARSE_FORMS = [
    read_only,
    long_indices,
    unsorted_duplicates,
    lambda X: unsorted_duplicates(X).tocoo(),
    lambda X: sparse.csr_matrix(X.astype(np.int8)),
    lambda X: sparse.csc_matrix(X.astype(np.float32)),
    sparse.coo_array,
    sparse.lil_array,
    sparse.bsr_array,
]


@pytest.mark.parametrize("form", SPARSE_FORMS)
def test_sparse_forms(name, form, rng):
    X, y = sample(name, rng)
    values = form(X)
    before = stored(values)
    model, dense = MODELS[name]().fit(values, y), MODELS[name]().fit(X, y)
    assert_same_model(model, dense)
    assert model.score(values, y) == pytest.approx(dense.score(X, y))
    assert stored(values) == before


@pytest.mark.parametrize(
    ("form", "part"),
    [("csr", "indices"), ("csc", "indices"), ("csr", "indptr"), ("coo", "col"), ("coo", "row")],
)
@pytest.mark.parametrize("index", [-1, 10**6])
def test_sparse_indices_outside_the_shape(name, form, part, index, rng):
    X, y = sample(name, rng)
    values = sparse.csr_array(X).asformat(form)
    getattr(values, part)[3] = index
    for call in (MODELS[name]().fit, MODELS[name]().fit(X, y).score):
        with pytest.raises(ValueError, match="X is not a valid sparse matrix"):
            call(values, y)


def test_a_frame_of_mixed_columns(name, rng):
    X, y = sample(name, rng)
    X[:, 2:4] = X[:, 2:4] > 0
    dtypes = {"a": "float32", "b": "int", "c": "bool", "d": "boolean", "e": "Int16"}
    model = MODELS[name]().fit(pd.DataFrame(X, columns=list(dtypes)).astype(dtypes), y)
    assert_same_model(model, MODELS[name]().fit(X, y))
    assert model.feature_names_in_.tolist() == list(dtypes)
