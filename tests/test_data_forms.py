"""Data as people hold it gives the result of a clean array, and is never modified."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from public_calls import CALLS, MODELS, THETA, WITH_THETA, WITH_Y, X, Y

import fastgd
from fastgd._input import frames

pytestmark = pytest.mark.filterwarnings(
    "ignore:X has feature names", "ignore:A column-vector y", "ignore::PendingDeprecationWarning"
)


def unaligned(values):
    return np.frombuffer(b"." + values.tobytes(), values.dtype, offset=1).reshape(values.shape)


def frame(values):
    return pd.DataFrame(values, columns=list("abc"))


X_FORMS = {
    "list": np.ndarray.tolist,
    "tuples": lambda X: tuple(map(tuple, X)),
    "matrix": np.asmatrix,
    "masked, with nothing masked": lambda X: np.ma.array(X, mask=False),
    "big-endian": lambda X: X.astype(">f8"),
    "unaligned": unaligned,
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "sliced": lambda X: X.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3],
    "Fortran": np.asfortranarray,
    "record fields": lambda X: np.array([(0, row) for row in X], "u1, 3f8")["f1"],
    **{
        dtype: lambda X, dtype=dtype: X.astype(dtype)
        for dtype in ("float16", "float32", "longdouble", "uint8", "int8", "uint64", "object")
    },
    "read_csv": lambda X: pd.read_csv(io.StringIO(frame(X.astype(int)).to_csv(index=False))),
    "mixed frame": lambda X: frame(X).astype({"a": "int8", "b": "Int64", "c": "Float32"}),
    "small mixed frame": lambda X: frame(X).astype({"a": object, "b": "UInt8"}),
    "Arrow-backed frame": lambda X: frame(X).astype("double[pyarrow]"),
    "shuffled index": lambda X: frame(X).set_axis(np.arange(len(X))[::-1]),
    "polars": lambda X: pl.DataFrame(X).cast({"column_0": pl.Int16}),
    "Arrow table": lambda X: pa.table(dict(zip("abc", X.T, strict=True))),
}
Y_FORMS = {
    "list": np.ndarray.tolist,
    "column": lambda y: y[:, None],
    "matrix": lambda y: np.asmatrix(y).T,
    "reversed": lambda y: y[::-1].copy()[::-1],
    "unaligned": unaligned,
    **{dtype: lambda y, dtype=dtype: y.astype(dtype) for dtype in ("?", "u1", ">i4", "f4", "O")},
    **{
        f"Series of {dtype}": lambda y, dtype=dtype: pd.Series(y).astype(dtype)
        for dtype in ("int", "Int64", "boolean", "category", "int8[pyarrow]")
    },
    "one-column frame": pd.DataFrame,
    "get_dummies": lambda y: pd.get_dummies(y, drop_first=True),
    "polars": pl.Series,
    "Arrow": pa.array,
}


@pytest.fixture(scope="module")
def clean():
    return {name: call(X, Y) for name, call in CALLS.items()}


def assert_same(actual, expected, name):
    assert np.shape(actual) == np.shape(expected), name
    assert_allclose(actual, expected, rtol=1e-10, atol=1e-13, err_msg=name)


@pytest.mark.parametrize("form", X_FORMS)
def test_forms_of_X(form, clean):
    values = X_FORMS[form](X)
    for name, call in CALLS.items():
        assert_same(call(values, Y), clean[name], name)
    assert_array_equal(np.asarray(values, float), X)


def test_categories_that_are_numbers_stay_so_for_the_drop_in_and_a_model_of_numbers(clean):
    values = frame(X).astype({"a": "category"})
    for name in CALLS.keys() - {f"{model}.fit" for model in MODELS if model != "Regressor"}:
        assert_same(CALLS[name](values, Y), clean[name], name)


@pytest.mark.parametrize("form", ["mixed frame", "Arrow-backed frame", "polars", "Arrow table"])
def test_frames_that_are_read_in_place(form, clean, monkeypatch):
    monkeypatch.setattr(frames, "_SHORT", 0)
    assert frames.in_place(X_FORMS[form](X)) is not None
    test_forms_of_X(form, clean)
    holed = frame(X).astype({"a": "f4"})
    holed.iloc[7, 2] = np.nan
    for call in CALLS.values():
        with pytest.raises(ValueError, match="row 7, column 2"):
            call(holed, Y)


@pytest.mark.parametrize("form", Y_FORMS)
def test_forms_of_y(form, clean):
    values = Y_FORMS[form](Y)
    for name in WITH_Y:
        assert_same(CALLS[name](X, values), clean[name], name)
    assert_array_equal(np.asarray(values, float).ravel(), Y)


@pytest.mark.parametrize(
    "form", [np.ravel, np.asmatrix, pd.DataFrame, np.ndarray.tolist, unaligned]
)
def test_forms_of_theta(form, clean):
    for name, call in WITH_THETA.items():
        assert_same(call(X, Y, form(THETA)), clean[name], name)


def test_read_only_memmaps(tmp_path, clean):
    np.save(tmp_path / "X.npy", X)
    np.save(tmp_path / "y.npy", Y)
    mapped = [np.load(tmp_path / name, mmap_mode="r") for name in ("X.npy", "y.npy")]
    for name, call in CALLS.items():
        assert_same(call(*mapped), clean[name], name)


@pytest.mark.parametrize("part", [X[:1], X[:, :1]], ids=["a row", "a column"])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_broadcast_arrays(part):
    values = np.broadcast_to(part, X.shape)
    for name, call in CALLS.items():
        assert_same(call(values, Y), call(values.copy(), Y), name)


@pytest.mark.parametrize("n_rows", [30, 400])
def test_get_dummies_beside_numbers(n_rows):
    values = pd.get_dummies(frame(X[:n_rows]).assign(b=X[:n_rows, 1] > 1), columns=["b"])
    values = values.drop(columns="c")
    for name, call in CALLS.items():
        assert_same(call(values, Y[:n_rows]), call(values.to_numpy(float), Y[:n_rows]), name)


@pytest.mark.parametrize(
    "form",
    [
        np.ndarray.tolist,
        pd.Series,
        pd.Categorical,
        pl.Series,
        lambda labels: pd.Series(labels, dtype="string[pyarrow]"),
        lambda labels: pl.Series(labels, dtype=pl.Categorical),
    ],
)
def test_forms_of_text_labels(form):
    numbers = X[:, 0].astype(int)
    labels = form(np.array(["ant", "bee", "cat", "dog"])[numbers])
    theta, classes = fastgd.lr_train_multi_class(X, labels, 1, 10, verbose=False)
    assert classes.tolist() == ["ant", "bee", "cat", "dog"]
    assert_array_equal(theta, fastgd.lr_train_multi_class(X, numbers, 1, 10, verbose=False)[0])
    model, plain = (fastgd.LogisticRegression().fit(X, y) for y in (labels, numbers))
    assert_array_equal(model.predict(X), classes[plain.predict(X)])
    assert model.score(X, labels) == plain.score(X, numbers)


def test_large_integer_labels_stay_distinct():
    labels = 2**62 + np.tile(Y.astype(np.int64), 3)
    model = fastgd.LogisticRegression().fit(np.tile(X, (3, 1)), labels)
    assert model.classes_.tolist() == [2**62, 2**62 + 1]


def test_numbers_of_any_type_as_settings():
    expected = fastgd.lr_train(X, Y, 1, 1000, 0.125, verbose=False)
    actual = fastgd.lr_train(X, Y, np.uint8(1), 1e3, np.float32(0.125), verbose=False)
    assert_array_equal(actual, expected)
