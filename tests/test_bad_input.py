"""Bad input gets an error that names the argument and the cause, from every call it can reach."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from public_calls import BINARY, CALLS, DROP_IN, MODELS, THETA, WITH_THETA, WITH_Y, X, Y
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import fastgd

pytestmark = pytest.mark.filterwarnings("ignore:X has feature names")


def changed(values, value, *places, dtype=float):
    values = values.astype(dtype)
    for place in places:
        values[place] = value
    return values


def with_nan(convert):
    return lambda values, *places: convert(changed(values, np.nan, *places))


HOLES = {
    "NaN": with_nan(np.asarray),
    "NaN, Fortran order": with_nan(np.asfortranarray),
    "NaN, float32": with_nan(np.float32),
    "inf": lambda values, *places: changed(values, np.inf, *places),
    "-inf": lambda values, *places: changed(values, -np.inf, *places),
    "None": lambda values, *places: changed(values, None, *places, dtype=object).tolist(),
    "boxed pd.NA": lambda values, *places: changed(values, pd.NA, *places, dtype=object),
    "nullable": with_nan(lambda v: pd.DataFrame(v).astype("Float64").squeeze(axis=1)),
    "polars null": with_nan(
        lambda v: (pl.Series if v.ndim == 1 else pl.DataFrame)(v).fill_nan(None)
    ),
    "masked": with_nan(lambda v: np.ma.array(np.nan_to_num(v), mask=np.isnan(v))),
}
HOLE = "(NaN or a missing value|infinity|a masked entry)"


def refused_by(names, error, message, *arguments):
    for name in names:
        print(name)  # shown if the test fails
        with pytest.raises(error, match=message):
            CALLS[name](*arguments)


@pytest.mark.parametrize("hole", HOLES)
def test_a_hole_in_X(hole):
    values = HOLES[hole](X, (300, 0), (17, 2))
    refused_by(CALLS, ValueError, f"X contains {HOLE} at row 17, column 2", values, Y)


@pytest.mark.parametrize("hole", HOLES)
def test_a_hole_in_y(hole):
    refused_by(WITH_Y, ValueError, f"y contains {HOLE} at row 17", X, HOLES[hole](Y, 300, 17))


@pytest.mark.parametrize("hole", HOLES)
@pytest.mark.parametrize("row", [0, 2])
def test_a_hole_in_theta(hole, row):
    theta = HOLES[hole](THETA.ravel(), row)
    refused_by(WITH_THETA, ValueError, f"theta contains {HOLE} at row {row}", X, Y, theta)


@pytest.mark.parametrize("hole", [None, np.nan, pd.NA])
@pytest.mark.parametrize("form", [list, pd.Series, pd.Categorical])
def test_a_hole_in_text_labels(hole, form):
    labels = form(["a", "b", hole] + ["a"] * 397)
    names = ["lr_train_multi_class", "LogisticRegression.fit", "LogisticRegression.score"]
    refused_by(names, ValueError, "y contains NaN or a missing value at row 2", X, labels)


def test_a_hole_in_wide_or_sparse_X(rng):
    wide = changed(rng.normal(size=(20, 100)), np.nan, (7, 90))
    fits = [f"{name}.fit" for name in MODELS]
    for names, values in [(fits, wide), (fits[1:], sparse.csc_array(wide))]:
        refused_by(names, ValueError, "X contains NaN .* row 7, column 90", values, Y[:20])


def test_a_hole_in_X_is_found_with_no_steps_or_no_weight():
    values = changed(X, np.nan, (5, 1))
    with pytest.raises(ValueError, match="row 5, column 1"):
        fastgd.lr_train(values, Y, 1, 0, 0.1)
    for model in (fastgd.LogisticRegression(), fastgd.Ridge()):
        with pytest.raises(ValueError, match="row 5, column 1"):
            model.fit(values, Y, sample_weight=np.arange(400) != 5)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (X[:0], r"X has no rows \(shape \(0, 3\)\)"),
        (X[None], r"X must be 2-D.*\(1, 400, 3\)"),
        (X.astype(str), r"X must hold numbers.*\(400, 3\)"),
        (X.astype("datetime64[s]"), "X must hold numbers.*datetime64"),
        (X + 0j, "Complex data not supported: X"),
        ([[1, 2, 3], [1, 2]], "X must have rows of equal length"),
    ],
    ids=["empty", "3-D", "text", "dates", "complex", "ragged"],
)
def test_X_of_the_wrong_kind(values, message):
    refused_by(CALLS, ValueError, message, values, Y[: len(values)])


@pytest.mark.parametrize(("value", "named"), [("Oslo", "'Oslo'"), (pd.Timestamp(0), "Timestamp")])
def test_the_drop_in_takes_no_text_or_dates(value, named):
    names, frame = [*DROP_IN, "Regressor.fit"], pd.DataFrame({"a": Y, "b": value, "c": Y})
    refused_by(names, ValueError, rf"X must hold real.*{named}.*\(0, 1\)", frame, Y)


def test_a_lazy_frame():
    refused_by(DROP_IN, TypeError, "in memory, not a LazyFrame", pl.LazyFrame(X), Y)


def test_a_flat_X():
    names = set(CALLS) - {"Regressor.predict"}  # where it is one row
    refused_by(names, ValueError, r"X must be 2-D.*\(400,\).*reshape", X[:, 0], Y)


def test_lengths_that_disagree():
    for y in (Y[:-1], Y[:1], Y[None]):
        refused_by(WITH_Y, ValueError, "y must have one value for each of the 400 rows", X, y)
    refused_by(WITH_Y, ValueError, "y is None", X, None)


def test_widths_that_disagree():
    refused_by(WITH_THETA, ValueError, r"theta has shape \(4, 1\), but X has 2 col", X[:, :2], Y)
    methods = [name for name in CALLS if "." in name and not name.endswith("fit")]
    refused_by(methods, ValueError, "X has 2 features, but .* is expecting 3", X[:, :2], Y)


@pytest.mark.parametrize("y", [2 * Y - 1, Y + 1])
def test_binary_labels_outside_the_unit_interval(y):
    refused_by(BINARY, ValueError, r"y must lie in \[0, 1\].*lr_train_multi_class", X, y)


def test_measurements_are_not_classes(rng):
    names = ["lr_train_multi_class", "LogisticRegression.fit"]
    refused_by(names, ValueError, "400 distinct values.*measurements", X, rng.normal(size=400))
    halves = fastgd.lr_train_multi_class(X, np.arange(400) % 20 / 2, num_iters=1)[1]
    assert len(halves) == 20


def test_sparse_X_points_to_the_estimators():
    names = [*DROP_IN, "Regressor.fit", "Regressor.predict", "Regressor.score"]
    refused_by(names, TypeError, "X is a sparse matrix.*LogisticRegression", sparse.csr_array(X), Y)


def test_values_that_overflow():
    names = [f"{name}.fit" for name in MODELS]
    refused_by(names, ValueError, "so large that float64 overflows", X * 1e200, Y)


BAD_NUMBERS = [(-1, ValueError), (np.nan, ValueError), (np.inf, ValueError), ("1", TypeError)]


@pytest.mark.parametrize(("value", "error"), BAD_NUMBERS)
def test_bad_settings_of_the_functions(value, error):
    for name in ("lam", "num_iters", "alpha"):
        settings = {"lam": 1, "num_iters": 5, "alpha": 0.1, name: value}
        for call, first in [
            (fastgd.gradient_desc, [THETA]),
            (fastgd.lr_train, []),
            (fastgd.lr_train_multi_class, []),
        ]:
            with pytest.raises(error, match=f"^{name} must be"):
                call(*first, X, Y, **settings)
    for call in (fastgd.lr_cost, fastgd.lr_gradient, fastgd.lr_cost_and_gradient):
        with pytest.raises(error, match=r"^lam must be"):
            call(THETA, X, Y, value)


@pytest.mark.parametrize(
    ("model", "name", "value", "error"),
    [
        *(
            (model, name, value, error)
            for model, names in {
                "Regressor": ("learning_rate", "tol", "max_iter"),
                "LogisticRegression": ("tol", "max_iter"),
                "Ridge": ("alpha", "max_iter"),
            }.items()
            for name in names
            for value, error in BAD_NUMBERS
        ),
        ("Regressor", "learning_rate", 0, ValueError),
        ("Regressor", "seed", -1, ValueError),
        ("LogisticRegression", "max_iter", 2.5, ValueError),
        ("LogisticRegression", "C", 0, ValueError),
        ("LogisticRegression", "C", np.nan, ValueError),
        ("LogisticRegression", "penalty", "l0", ValueError),
        ("LogisticRegression", "l1_ratio", 1.5, ValueError),
        ("LogisticRegression", "multi_class", "all", ValueError),
        ("LogisticRegression", "class_weight", "equal", ValueError),
        ("LogisticRegression", "class_weight", {"cat": 2}, ValueError),
        ("LogisticRegression", "class_weight", {0: -1}, ValueError),
        ("Ridge", "alpha", [1, 2], ValueError),
        ("LinearRegression", "positive", "yes", ValueError),
        ("Lasso", "alpha", -1.0, ValueError),
        ("Lasso", "max_iter", 0, ValueError),
        ("Lasso", "penalty_factor", [1, 1], ValueError),
        ("Lasso", "penalty_factor", [1, -1, 1], ValueError),
        ("Ridge", "penalty_factor", {"age": 0}, ValueError),
        ("Ridge", "standardize", "yes", ValueError),
        ("LassoCV", "alphas", 0, ValueError),
        ("LassoCV", "alphas", [1.0, np.nan], ValueError),
        ("RidgeCV", "alphas", [0.0, 1.0], ValueError),
        ("RidgeCV", "scoring", ["r2"], TypeError),
        ("LogisticRegressionCV", "Cs", [0.0], ValueError),
        ("LinearRegression", "fit_intercept", "no", ValueError),
    ],
)
def test_bad_settings_of_the_models(model, name, value, error):
    with pytest.raises(error, match=f"^{name}"):
        getattr(fastgd, model)().set_params(**{name: value}).fit(X, Y)


@pytest.mark.parametrize("model", ["LogisticRegression", "Ridge", "LinearRegression"])
@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (-Y, "must not be negative"),
        (0 * Y, "is zero for every row"),
        (Y[1:], "must have one value for each"),
        (changed(Y, np.inf, 3), "contains infinity at row 3"),
    ],
)
def test_bad_sample_weights(model, weights, message):
    with pytest.raises(ValueError, match=f"sample_weight {message}"):
        MODELS[model]().fit(X, Y, weights)
    with pytest.raises(ValueError, match=f"sample_weight {message}"):
        MODELS[model]().fit(X, Y).score(X, Y, weights)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_reordered_or_missing_columns(name, frame):
    table = frame(dict(zip(["age", "mass", "size"], X.T, strict=True)))
    model = MODELS[name]().fit(table, Y)
    for columns, message in [(["mass", "age", "size"], "order"), (["age", "size"], "mass")]:
        with pytest.raises(ValueError, match=message):
            model.predict(table[columns])
        with pytest.raises(ValueError, match=message):
            model.score(table[columns], Y)


@pytest.mark.parametrize("name", MODELS)
def test_a_fit_that_raises_leaves_the_model_as_it_was(name):
    model = MODELS[name]()
    bad = pd.DataFrame(changed(X, np.nan, (399, 1))[:, :2], columns=["a", "b"])
    with pytest.raises(ValueError, match="row 399"):
        model.fit(bad, Y)
    with pytest.raises(NotFittedError):
        model.predict(X)
    before = pickle.dumps(model.fit(X, Y))
    with pytest.raises(ValueError, match="row 399"):
        model.fit(bad, Y)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("name", ["Regressor", "LogisticRegression"])
def test_warnings_point_at_the_caller(name):
    with pytest.warns(ConvergenceWarning) as caught:
        MODELS[name]().set_params(max_iter=1).fit(X, Y)
    assert [warning.filename for warning in caught] == [__file__]
