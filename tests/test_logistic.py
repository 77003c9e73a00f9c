"""The logistic functions on real data: numbers, shapes, printed text and verdicts."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from sklearn import datasets
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

import fastgd
from fastgd import reference

X, SPECIES = datasets.load_iris(return_X_y=True)
NAMES = np.array(["setosa", "versicolor", "virginica"])[SPECIES]


@pytest.mark.parametrize(
    ("features", "accuracy"), [(X, 0.92), (X[:, [1, 3]], 0.82), (np.hstack([X, X**2]), 1.0)]
)
def test_iris_models(features, accuracy):
    train, test, y_train, y_test = train_test_split(
        features, NAMES, test_size=0.33, random_state=42
    )
    theta, classes = fastgd.lr_train_multi_class(train, y_train, 0.9, 1500, 0.01)
    predicted = classes[fastgd.lr_predict_prob_all(theta, test).argmax(axis=1)]
    assert np.mean(predicted == y_test) == accuracy


@pytest.mark.usefixtures("kernels")
@pytest.mark.parametrize("labels", [SPECIES, NAMES, SPECIES * 1.0, SPECIES == 0])
@pytest.mark.parametrize("n_steps", [0, 100, 201])
def test_weights_and_text_equal_the_reference(labels, n_steps, capsys):
    expected, expected_classes = reference.lr_train_multi_class(X, labels, num_iters=n_steps)
    text = capsys.readouterr().out
    theta, classes = fastgd.lr_train_multi_class(X, labels, num_iters=n_steps)
    assert capsys.readouterr().out == text
    assert_allclose(theta, expected, atol=1e-11, rtol=0)
    assert_array_equal(classes, expected_classes, strict=True)


def test_printed_text(capsys):
    fastgd.lr_train_multi_class([[0.0], [0.0]], [0, 1], 0, 1)
    cost = "Iteration:  0 Cost:  [[0.82505845]]\n"
    assert capsys.readouterr().out == f"Class:  0\n{cost}Class:  1\n{cost}"
    fastgd.lr_train_multi_class(X, SPECIES, verbose=False)
    assert capsys.readouterr().out == ""


def test_an_error_while_printing_ends_the_fit(monkeypatch):
    monkeypatch.setattr("sys.stdout", object())
    with pytest.raises(AttributeError, match="write"):
        fastgd.lr_train(X, SPECIES == 0, 1, 10**15, 0.1)


@pytest.mark.parametrize("theta", [np.ones(5), np.ones((5, 1))])
@pytest.mark.parametrize("y", [SPECIES == 0, (SPECIES == 0)[:, None], pd.DataFrame(SPECIES == 0)])
def test_flat_and_column_arguments_agree(theta, y):
    clean = (np.ones((5, 1)), X, (SPECIES == 0) * 1.0, 1)
    assert_allclose(fastgd.lr_cost(theta, X, y, 1), reference.lr_cost(*clean), strict=True)
    assert_allclose(fastgd.lr_gradient(theta, X, y, 1), reference.lr_gradient(*clean), strict=True)
    expected = reference.gradient_desc(*clean, 10, 0.1)
    assert_allclose(fastgd.gradient_desc(theta, X, y, 1, 1e1, 0.1), expected, strict=True)
    assert fastgd.lr_predict_prob_all(theta, X).shape == (150, 1)
    assert (theta == 1).all()


def test_sigmoid_keeps_the_type_of_its_argument():
    assert type(fastgd.sigmoid(0)) is np.float64
    assert fastgd.sigmoid(np.zeros((2, 0, 3), np.float32)).dtype == np.float32
    assert fastgd.sigmoid(np.uint8(1)) == fastgd.sigmoid(1.0)
    assert fastgd.sigmoid(np.array([0, 0.0], dtype=object)).tolist() == [0.5, 0.5]
    assert fastgd.sigmoid(pd.Series([0.0], index=["a"])).equals(pd.Series([0.5], index=["a"]))
    mixed = pd.DataFrame({"a": [0.0], "b": [False]})
    assert fastgd.sigmoid(mixed).equals(pd.DataFrame({"a": [0.5], "b": [0.5]}))
    assert fastgd.sigmoid(np.ma.array([0.0, 1.0], mask=[0, 1])).tolist() == [0.5, None]
    with pytest.raises(ValueError, match="z must hold numbers"):
        fastgd.sigmoid(["a"])


def test_scipy_reaches_the_optimum_on_unscaled_data():
    features, y = X * 20, SPECIES == 1
    found = minimize(fastgd.lr_cost_and_gradient, np.ones(5), (features, y, 1), "L-BFGS-B", True)
    best = LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(features, y)
    optimum = reference.lr_cost_and_gradient(np.append(best.intercept_, best.coef_), features, y, 1)
    assert found.fun == pytest.approx(optimum[0], rel=1e-5)


def test_weights_that_blow_up_raise():
    with pytest.raises(fastgd.DivergenceError, match=r"alpha below 0\.075"):
        fastgd.lr_train_multi_class(X, SPECIES, lam=4000)
    with pytest.raises(fastgd.DivergenceError, match="overflowed"):
        fastgd.lr_train(X * 1e300, SPECIES == 0, 0, 10, 1e300)


@pytest.mark.parametrize("name", ["wine", "breast_cancer"])
@pytest.mark.parametrize("n_steps", [500, 1000, 1001])
@pytest.mark.parametrize("alpha", [0.1, 0.01])
def test_an_oscillating_end_warns(name, n_steps, alpha):
    features, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    with pytest.warns(ConvergenceWarning, match="Scale.*alpha.*LogisticRegression") as caught:
        fastgd.lr_train_multi_class(features, y, 1, n_steps, alpha)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("name", ["wine", "breast_cancer", "digits"])
@pytest.mark.parametrize("n_steps", [3, 60, 1000])
def test_standardised_data_gives_no_warning(name, n_steps):
    features, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    with warnings.catch_warnings(record=True, action="always") as caught:
        fastgd.lr_train_multi_class(scale(features), y, num_iters=n_steps)
    assert not caught
