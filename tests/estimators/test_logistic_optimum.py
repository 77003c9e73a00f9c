"""LogisticRegression reaches the optimum by default, or says that it did not."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from sklearn import datasets, linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.multiclass import OneVsRestClassifier

from fastgd import LogisticRegression


def problem(rng, m, n, k=2):
    X = rng.normal(size=(m, n))
    scores = X @ rng.normal(size=(n, k)) / n**0.5 + rng.gumbel(size=(m, k))
    return X, np.append(np.arange(k), scores.argmax(axis=1)[k:])


def derivatives(model, X, y, weights=1.0):
    """The objective, its gradient and its Hessian in plain numpy, on centred columns."""
    X = X.toarray() if sparse.issparse(X) else np.asarray(X, float)
    centre = X.mean(axis=0) * model.fit_intercept
    design = np.column_stack([X - centre, np.full(len(X), model.fit_intercept)])
    theta = np.column_stack([model.coef_, model.intercept_ + model.coef_ @ centre])
    k, size = theta.shape
    scores = np.column_stack([np.zeros((len(X), int(k == 1))), design @ theta.T])
    logs, weights = special.log_softmax(scores, axis=1), np.broadcast_to(weights, len(X))
    targets, chances = y[:, None] == model.classes_, np.exp(logs[:, -k:])
    penalties = np.tile(np.append(np.ones(size - 1), 0), k) / model.C
    cost = -weights @ logs[targets] + penalties @ theta.ravel() ** 2 / 2
    gradient = (
        (chances - targets[:, -k:]).T * weights @ design
    ).ravel() + penalties * theta.ravel()
    mixed = (chances[:, :, None] * design[:, None]).reshape(len(X), -1)
    hessian = np.diag(penalties) - mixed.T * weights @ mixed
    for c in range(k):
        own = slice(c * size, (c + 1) * size)
        hessian[own, own] += design.T * (weights * chances[:, c]) @ design
    if k > 1:  # nothing depends on a shift of all intercepts, so give that direction curvature
        hessian[size - 1 :: size, size - 1 :: size] += hessian[size - 1, size - 1] / k
    return cost, gradient, hessian


def gap(model, X, y, weights=1.0):
    """Newton's estimate of the relative distance to the minimum."""
    cost, gradient, hessian = derivatives(model, X, y, weights)
    scale = 1 / np.sqrt(hessian.diagonal() + 1e-300)
    scaled = hessian * scale * scale[:, None] + 1e-13 * np.eye(len(scale))
    return gradient * scale @ np.linalg.solve(scaled, gradient * scale) / 2 / cost


@pytest.mark.parametrize("name", ["breast_cancer", "wine", "digits", "iris"])
@pytest.mark.parametrize("C", [1e-3, 1, 1e3])
def test_unscaled_data_sets(name, C):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    model = LogisticRegression(C).fit(X, y)
    assert gap(model, X, y) < 1e-6
    assert len(model.loss_curve_) == model.n_iter_[0] + 1
    assert model.loss_curve_[-1] == pytest.approx(derivatives(model, X, y)[0] / len(y))
    assert (np.diff(model.loss_curve_) <= 1e-12).all()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_one_huge_column_and_one_far_from_zero(form, rng):
    X, y = problem(rng, 100, 60)
    X[:, 0] *= 1e4
    X[:, 1] += 1e4
    assert gap(LogisticRegression().fit(form(X), y), X, y) < 1e-6


@given(
    seed=st.integers(0, 2**32 - 1),
    shape=st.sampled_from([(12, 1), (30, 150), (200, 20), (3000, 8)]),
    k=st.integers(2, 4),
    C=st.sampled_from([1e-4, 1, 1e3]),
    fit_intercept=st.booleans(),
    form=st.sampled_from([np.asarray, np.asfortranarray, sparse.csr_array]),
)
def test_any_units_and_weights(seed, shape, k, C, fit_intercept, form):
    rng = np.random.default_rng(seed)
    X, y = problem(rng, *shape, k)
    X = (X + rng.normal(size=shape[1]) * 3) * 10 ** rng.uniform(-2, 2, shape[1])
    weights = rng.lognormal(size=len(y))
    model = LogisticRegression(C, fit_intercept=fit_intercept).fit(form(X), y, weights)
    assert gap(model, X, y, weights) < 1e-6


@pytest.mark.parametrize("outlier", [1e6, 1e8, 1e13])
@pytest.mark.parametrize("shape", [(200, 2), (100_000, 2), (300, 900)], ids=str)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_an_outlier_on_the_right_side_changes_nothing(outlier, shape, form, rng):
    X = rng.normal(size=shape)
    y = 3 * X[:, 0] + rng.logistic(size=len(X)) > 0
    X[0, 0], y[0] = outlier, True
    least = LogisticRegression(tol=1e-7).fit(X[1:], y[1:]).loss_curve_[-1] * (len(y) - 1)
    assert LogisticRegression().fit(form(X), y).loss_curve_[-1] * len(y) == pytest.approx(
        least, 1e-6
    )


@pytest.mark.parametrize("spread", [1e-2, 1e-4, 1e-6])
def test_hundreds_of_nearly_equal_columns(spread, rng):
    X, y = problem(rng, 5000, 300)
    X = (X[:, :1] + spread * X) * 100
    assert gap(LogisticRegression().fit(X, y), X, y) < 1e-6


def test_an_outlier_in_a_column_of_zeros_and_ones(rng):
    X = np.column_stack([rng.random(300) < 0.1, rng.normal(size=300)])
    y = 3 * X[:, 0] + rng.logistic(size=300) > 0
    X[0, 0], y[0] = 1e10, True
    least = LogisticRegression(tol=1e-7).fit(X[1:], y[1:]).loss_curve_[-1] * 299
    assert LogisticRegression().fit(X, y).loss_curve_[-1] * 300 == pytest.approx(least, 1e-6)


@pytest.mark.parametrize("C", [1, 100])
def test_an_outlier_among_three_classes(C):
    X, y = datasets.load_iris(return_X_y=True)
    X[149, 2] = 99_999_999
    least = LogisticRegression(C, tol=1e-7).fit(X[:149], y[:149]).loss_curve_[-1] * 149
    assert LogisticRegression(C).fit(X, y).loss_curve_[-1] * 150 == pytest.approx(least, 1e-6)


def test_sampled_curvature_with_sorted_rows_and_rare_columns(rng):
    X, y = problem(rng, 60_000, 10, 3)
    X = np.hstack([X * 100, (rng.random((60_000, 10)) < 1e-4) * 50.0])
    order = np.argsort(y)
    assert gap(LogisticRegression().fit(X[order], y[order]), X, y) < 1e-6


def test_the_stopping_rule_ignores_units(rng):
    X, y = problem(rng, 500, 6)
    units = 2.0 ** np.array([-40, -10, 0, 5, 20, 40])
    plain, scaled = (LogisticRegression(np.inf).fit(values, y) for values in (X, X * units))
    assert_array_equal(scaled.n_iter_, plain.n_iter_)
    assert_allclose(scaled.coef_ * units, plain.coef_, rtol=1e-9)


@pytest.mark.parametrize("k", [2, 3])
def test_a_smaller_tol_gives_a_smaller_gradient(k, rng):
    X, y = problem(rng, 2000, 30, k)
    for tol in (1e-2, 1e-4, 1e-6, 1e-9, 1e-12):
        assert gap(LogisticRegression(tol=tol).fit(X, y), X, y) ** 0.5 < 3 * tol
    with pytest.warns(ConvergenceWarning, match="Rounding stopped the fit"):
        model = LogisticRegression(tol=0).fit(X, y)
    assert gap(model, X, y) ** 0.5 < 1e-14


def test_max_iter_too_small():
    with pytest.warns(ConvergenceWarning, match="max_iter=3"):
        model = LogisticRegression(max_iter=3).fit(*datasets.load_digits(return_X_y=True))
    assert model.n_iter_.tolist() == [3]


@pytest.mark.parametrize(
    ("X", "y"),
    [
        (np.arange(50.0)[:, None], np.arange(50) > 20),
        ([[0], [1], [1], [2]], [0, 0, 1, 1]),
        datasets.load_iris(return_X_y=True),
    ],
    ids=["a threshold", "a tie at the threshold", "one class of three"],
)
def test_separable_classes_have_no_optimum(X, y):
    with pytest.warns(ConvergenceWarning, match="no optimum exists"):
        model = LogisticRegression(C=np.inf).fit(X, y)
    assert np.isfinite(model.coef_).all()
    for seed in range(10):  # other orders round differently
        order = np.random.default_rng(seed).permutation(len(y))
        with pytest.warns(ConvergenceWarning, match="no optimum exists"):
            LogisticRegression(C=np.inf).fit(np.take(X, order, axis=0), np.take(y, order))
    assert model.n_iter_[0] < 200
    assert model.score(X, y) >= 0.75


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_one_vs_rest(class_weight):
    X, y = (values[30:] for values in datasets.load_iris(return_X_y=True))
    options = {"class_weight": class_weight, "tol": 1e-11, "solver": "newton-cholesky"}
    ours = LogisticRegression(multi_class="ovr", **options).fit(X, y)
    theirs = OneVsRestClassifier(linear_model.LogisticRegression(**options)).fit(X, y)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), rtol=1e-6)
    assert_allclose(ours.predict_log_proba(X), np.log(theirs.predict_proba(X)), atol=1e-6)
    assert ours.n_iter_.shape == (3,)


def test_one_vs_rest_scores_all_near_minus_1000():
    X, y = datasets.load_iris(return_X_y=True)
    model = LogisticRegression(multi_class="ovr").fit(X, y)
    model.intercept_ -= 1000
    expected = special.softmax(model.decision_function(X), axis=1)
    assert_allclose(model.predict_proba(X), expected, rtol=1e-10)


@pytest.mark.parametrize("class_weight", ["balanced", {0: 3.0, 2: 0.5}])
def test_class_weights(class_weight, rng):
    X, y = problem(rng, 300, 4, 3)
    options = {"class_weight": class_weight, "tol": 1e-11, "solver": "newton-cholesky"}
    weights = rng.random(300)
    ours = LogisticRegression(**options).fit(X, y, weights)
    theirs = linear_model.LogisticRegression(**options).fit(X, y, weights)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), rtol=1e-7)


@pytest.mark.parametrize("multi_class", ["multinomial", "ovr"])
def test_warm_start(multi_class):
    X, y = datasets.load_wine(return_X_y=True, as_frame=True)
    warm = LogisticRegression(warm_start=True, multi_class=multi_class).fit(X, y)
    assert warm.fit(X, y).n_iter_.max() <= 2
    for X_new, y_new in [
        (X[y > 0], y[y > 0]),
        (X, y + 1),
        (X.iloc[:, :5], y),
        (X.iloc[:, ::-1], y),
        (pd.DataFrame(X.to_numpy()), y),
    ]:
        cold = LogisticRegression(multi_class=multi_class).fit(X_new, y_new)
        assert_array_equal(warm.fit(X, y).fit(X_new, y_new).coef_, cold.coef_)


def test_verbose_prints_the_loss_curve(capsys):
    model = LogisticRegression(verbose=1).fit(*datasets.load_iris(return_X_y=True))
    printed = [float(line.split()[-1]) for line in capsys.readouterr().out.splitlines()]
    assert_allclose(printed, model.loss_curve_[1:], rtol=1e-11)
