"""L1 and elastic-net fits and paths reach the optimum, with exact zeros, on every kind of X."""

import warnings

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from net_oracle import Objective
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from sklearn import linear_model
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import OneHotEncoder

from fastgd import ElasticNet, Lasso, LinearRegression, LogisticRegression, Ridge, fit_path
from fastgd._solvers.paths import glm, least_squares, working_set

X, Y = load_diabetes(return_X_y=True, scaled=False)
WEIGHTS = np.arange(len(Y)) % 4 * 1.0
FORMS = {
    "array": np.asarray,
    "sparse": sparse.csr_array,
    "frame": lambda X: pd.DataFrame(X).astype({1: "float32"}),
    "Dask": lambda X: da.from_array(X, chunks=(150, -1)),
}


def drawn(m, n, density=1.0, correlation=0.0):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(m, n)) + correlation * rng.normal(size=(m, 1))
    X *= rng.random((m, n)) < density
    signal = X[:, :20] @ rng.normal(size=20)
    return X, signal / signal.std() + rng.normal(size=m)


def gap(model, X, y, alpha, coef, intercept, weights=None):
    total = len(y) if weights is None else weights.sum()
    alpha = alpha * (total if isinstance(model, ElasticNet) else 1)
    options = {"fit_intercept": model.fit_intercept, "positive": getattr(model, "positive", False)}
    l1, l2 = alpha * model.l1_ratio, alpha * (1 - model.l1_ratio)
    return Objective(X, y, l1, l2, weights, **options).gap(coef, intercept)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("positive", [True, False])
@pytest.mark.parametrize("l1_ratio", [1.0, 0.3])
def test_the_model_is_scikit_learns(form, fit_intercept, positive, l1_ratio):
    options = {
        "alpha": 9.0,
        "l1_ratio": l1_ratio,
        "fit_intercept": fit_intercept,
        "positive": positive,
    }
    targets = np.column_stack([Y, 500 - Y])
    ours = ElasticNet(**options).fit(FORMS[form](X), targets, WEIGHTS)
    theirs = linear_model.ElasticNet(tol=1e-14, max_iter=10**6, **options).fit(X, targets, WEIGHTS)
    assert_allclose(ours.coef_, theirs.coef_, rtol=1e-3, atol=1e-4)
    assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)
    assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-4)
    assert (ours.sparse_coef_ != ours.coef_).sum() == 0
    assert (ours.dual_gap_ < 1e-6 * Y.var()).all()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("l1_ratio", [1.0, 0.5])
@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
def test_logistic_on_unscaled_columns(form, l1_ratio, load):
    X, y = load(return_X_y=True)
    X, weights = X.astype("float32").astype(float), np.arange(len(y)) % 4 * 1.0
    model = LogisticRegression(0.5, l1_ratio=l1_ratio).fit(FORMS[form](X), y, weights)
    assert gap(model, X, y, 2.0, model.coef_, model.intercept_, weights) < 1e-6
    assert 0 < np.count_nonzero(model.coef_) < model.coef_.size
    assert len(model.loss_curve_) == model.n_iter_[0] + 1


@pytest.mark.parametrize(
    "options", [{"solver": "saga"}, {"solver": "liblinear", "intercept_scaling": 3}]
)
def test_logistic_is_scikit_learns(options):
    scaled, y = (X - X.mean(axis=0)) / X.std(axis=0), Y > 190
    theirs = linear_model.LogisticRegression(
        C=0.1, l1_ratio=1, tol=1e-11, max_iter=10**5, **options
    )
    ours = LogisticRegression(0.1, penalty="l1", tol=1e-7, **options).fit(scaled, y)
    assert_allclose(ours.coef_, theirs.fit(scaled, y).coef_, atol=1e-6)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-6)


def test_one_vs_rest_and_the_spellings_of_the_penalty():
    X, y = load_wine(return_X_y=True)
    model = LogisticRegression(penalty="elasticnet", l1_ratio=0.7, multi_class="ovr").fit(X, y)
    for c in range(3):
        assert_allclose(model.coef_[c], LogisticRegression(l1_ratio=0.7).fit(X, y == c).coef_[0])
    ridge = LogisticRegression(penalty="l2", l1_ratio=0.7).fit(X, y)
    assert_array_equal(ridge.coef_, LogisticRegression().fit(X, y).coef_)
    with pytest.raises(ValueError, match="l1_ratio"):
        LogisticRegression(penalty="elasticnet", l1_ratio=None).fit(X, y)


SHAPES = {
    "wide": (60, 2000, 1.0, 1.0),
    "tall": (30_000, 22, 1.0, 1.0),
    "sparse": (3000, 500, 0.02, 0.0),
}
MODELS = {
    "lasso": Lasso(),
    "net": ElasticNet(l1_ratio=0.5),
    "positive": Lasso(positive=True),
    "logistic": LogisticRegression(l1_ratio=1.0),
    "softmax": LogisticRegression(l1_ratio=0.9),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("name", MODELS)
def test_a_path_is_the_optimum_throughout(shape, name):
    (X, y), model = drawn(*SHAPES[shape]), MODELS[name]
    y = {"logistic": (y > 0) * 1, "softmax": np.digitize(y, [-1, 1])}.get(name, y)
    given = sparse.csr_array(X) if shape == "sparse" else X
    alphas = fit_path(model, given, y, 2).alphas[0] * np.geomspace(
        1, 0.15 if shape == "sparse" else 0.01, 40
    )
    path = fit_path(model, given, y, alphas)
    assert not path.coefs[0].any()
    assert path.coefs[1].any()
    for at in (1, 18, 39):
        assert gap(model, X, y, alphas[at], path.coefs[at], path.intercepts[at]) < 1e-6
    assert not hasattr(model, "coef_")


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("positive", [True, False])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_a_path_starts_where_the_first_column_enters(form, positive, fit_intercept):
    """The largest correlation is negative, and without an intercept y lies far from 0."""
    model, y = Lasso(positive=positive, fit_intercept=fit_intercept), 1e4 - Y
    path = fit_path(model, FORMS[form](X), y, sample_weight=WEIGHTS)
    slopes = X.T @ (WEIGHTS * (y - fit_intercept * np.average(y, weights=WEIGHTS))) / WEIGHTS.sum()
    top = slopes.max() if positive else np.abs(slopes).max()
    assert_allclose(path.alphas, np.geomspace(top, top / 1000, 100))
    assert not path.coefs[0].any()
    assert path.coefs[1:].any(axis=1).all()
    assert gap(model, X, y, path.alphas[-1], path.coefs[-1], path.intercepts[-1], WEIGHTS) < 1e-6


@pytest.mark.parametrize("form", ["array", "Dask"])
@pytest.mark.parametrize("model", [Lasso(), LogisticRegression(l1_ratio=1)], ids=str)
def test_a_path_starts_after_a_fit_of_the_free_columns(form, model):
    model = clone(model).set_params(penalty_factor=[0, 1, 0, *[1] * 7])
    path = fit_path(model, FORMS[form](X), Y > 140, 2)
    top = path.alphas[0]
    coefs = fit_path(model, X, Y > 140, [1.0001 * top, 0.999 * top]).coefs.reshape(2, -1)
    assert np.count_nonzero(coefs, axis=1).tolist() == [2, 3]


PENALISED = [
    Ridge(30.0),
    Ridge(30.0, positive=True),
    ElasticNet(0.3, tol=1e-7),
    LogisticRegression(0.1, tol=1e-8),
    LogisticRegression(0.1, tol=1e-7, l1_ratio=0.5),
]


@pytest.mark.parametrize("model", PENALISED, ids=str)
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("n_rows", [442, 9])
def test_a_path_has_the_fits_of_its_estimator(model, form, n_rows):
    given, y, alphas = FORMS[form](X[:n_rows]), Y[:n_rows] > 140, [0.1, 30.0, 2.0]
    path = fit_path(model, given, y, alphas)
    assert path.alphas.tolist() == alphas
    for alpha, coef, intercept in zip(alphas, path.coefs, path.intercepts, strict=True):
        single = clone(model).set_params(alpha=alpha, **{"C": 1} if hasattr(model, "C") else {})
        assert_allclose(coef, single.fit(given, y).coef_, atol=1e-4, strict=True)
        assert_allclose(intercept, single.intercept_, rtol=1e-3, atol=1e-4, strict=True)
    assert_array_equal(path.coef_names, single.coef_names_)


@pytest.mark.parametrize("model", PENALISED, ids=str)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(200, 25), (30, 90)], ids=str)
def test_standardize_is_a_scaler_in_the_columns_own_units(model, form, shape):
    (X, y), weights = drawn(*shape, 0.5), WEIGHTS[: shape[0]]
    X, y = X * np.geomspace(1e-3, 1e5, shape[1]), y > 0
    scales = np.sqrt(np.cov(X.T, aweights=weights, bias=True).diagonal())
    ours = clone(model).set_params(standardize=True).fit(form(X), y, weights)
    expected = clone(model).fit(X / scales, y, weights)
    assert_allclose(ours.coef_ * scales, expected.coef_, atol=1e-6)
    assert_allclose(ours.intercept_, expected.intercept_, atol=1e-6)


@pytest.mark.parametrize("shape", [(300, 25, 1.0), (30, 90, 1.0), (4000, 900, 0.01)], ids=str)
def test_ridge_with_penalty_factors(shape):
    (X, y), factors = drawn(*shape), np.resize([1, 0.1, 7], shape[1])
    factors[[2, 5]], centred = 0, X - X.mean(axis=0)
    model, given = Ridge(3.0, penalty_factor=factors), sparse.csr_array(X) if shape[2] < 1 else X
    expected = np.linalg.solve(centred.T @ centred + np.diag(3 * factors), centred.T @ y)
    assert_allclose(model.fit(given, y).coef_, expected, atol=1e-8)
    assert_allclose(fit_path(model, given, y, [3.0, 1.0]).coefs[0], expected, atol=1e-8)


@pytest.mark.parametrize(
    "model",
    [ElasticNet(0.1), LogisticRegression(0.1), LogisticRegression(0.1, l1_ratio=1)],
    ids=str,
)
@pytest.mark.parametrize("shape", [(300, 25), (40, 600)], ids=str)
def test_penalty_factors(model, shape):
    (X, y), factors = drawn(*shape), np.resize([1, 0.1, 7], shape[1])
    factors[2], is_regression = 0, isinstance(model, ElasticNet)
    y, alpha = (y, 0.1 * len(y)) if is_regression else ((y > 0) * 1, 10)
    model = clone(model).set_params(penalty_factor=factors).fit(X, y)
    objective = Objective(X, y, *np.outer([model.l1_ratio, 1 - model.l1_ratio], alpha * factors))
    assert objective.gap(model.coef_, model.intercept_) < 1e-6


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("model", "same"),
    [
        (ElasticNet(0.1, l1_ratio=0), linear_model.Ridge(44.2)),
        (Lasso(0), linear_model.LinearRegression()),
        (Lasso(penalty_factor=[0] * 10), linear_model.LinearRegression()),
        (Ridge(penalty_factor=[0] * 10), linear_model.LinearRegression()),
    ],
    ids=str,
)
@pytest.mark.filterwarnings("error")
def test_the_limits_are_ridge_and_least_squares(form, model, same):
    assert_allclose(model.fit(FORMS[form](X), Y).coef_, same.fit(X, Y).coef_, rtol=1e-7)


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_a_free_column_that_separates_is_named(l1_ratio):
    y, factors = Y > 140, [*[1] * 10, 0]
    model = LogisticRegression(l1_ratio=l1_ratio, penalty_factor=factors)
    for fit in (model.fit, lambda X, y: fit_path(model, X, y, 3)):
        with pytest.warns(ConvergenceWarning, match="separated by column 10"):
            fit(np.column_stack([X, y & (np.arange(len(y)) < 9)]), y)
    model.fit(np.column_stack([X, 30.0 * y + X[:, 0]]), y)  # large scores, but an optimum


@pytest.mark.parametrize("shape", [(40, 600), (300, 200)], ids=str)
@pytest.mark.parametrize("largest", [1, 1e7])
def test_a_logistic_ridge_path_of_many_coefficients(shape, largest):
    X, y = drawn(*shape)
    X, y = X * np.geomspace(1, largest, shape[1]), np.digitize(y, [-1, 1])
    path = fit_path(LogisticRegression(), X, y, np.geomspace(100, 0.01, 5))
    for alpha, coef, intercept in zip(path.alphas, path.coefs, path.intercepts, strict=True):
        objective, single = (
            Objective(X, y, 0, alpha),
            LogisticRegression(alpha=alpha, tol=1e-6).fit(X, y),
        )
        ours, least = (
            objective.at(objective.theta(*fit))[0]
            for fit in [(coef, intercept), (single.coef_, single.intercept_)]
        )
        assert ours < least * (1 + 1e-6)


@pytest.mark.parametrize("form", ["array", "Dask"])
@pytest.mark.parametrize("seed", range(4))
def test_levels_that_separate_three_classes_under_a_weak_penalty(form, seed):
    """The L1 cost is flat along some directions, in which the loss goes on fading."""
    rng = np.random.default_rng(seed)
    places = rng.integers(0, 9, 600)
    X, y = (
        np.column_stack([np.eye(9)[places], rng.poisson(9, (600, 3))]),
        np.digitize(places, [3, 7]),
    )
    model = LogisticRegression(1e4, l1_ratio=1).fit(FORMS[form](X), y)
    assert gap(model, X, y, 1e-4, model.coef_, model.intercept_) < 1e-6


def test_a_path_may_end_at_no_penalty():
    assert_allclose(fit_path(Lasso(), X, Y, [1, 0]).coefs[1], LinearRegression().fit(X, Y).coef_)
    path = fit_path(LogisticRegression(l1_ratio=1), X, Y > 140, [1, 0])
    assert_allclose(path.coefs[1], LogisticRegression(np.inf).fit(X, Y > 140).coef_, rtol=1e-5)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("alpha", [0.0, 50.0])
def test_positive_least_squares(form, alpha):
    matrix = np.vstack([X - X.mean(axis=0), alpha**0.5 * np.eye(10)])
    expected, _ = optimize.nnls(matrix, np.append(Y - Y.mean(), np.zeros(10)))
    model = Ridge(alpha, positive=True) if alpha else LinearRegression(positive=True)
    assert_allclose(model.fit(FORMS[form](X), Y).coef_, expected, rtol=1e-6)


def test_a_sparse_truth_without_noise(rng):
    X, truth = rng.normal(size=(256, 512)), rng.normal(size=512) * (rng.random(512) < 0.1)
    model = Lasso(4e-5).fit(X, X @ truth)
    assert gap(model, X, X @ truth, 4e-5, model.coef_, model.intercept_) < 1e-6
    assert_allclose(model.coef_, truth, atol=1e-3)


@pytest.mark.parametrize("model", [Lasso(1e-3), LogisticRegression(100, l1_ratio=1)], ids=str)
@pytest.mark.parametrize("form", ["array", "Dask"])
def test_duplicates_and_a_full_set_of_dummies(model, form):
    more = np.column_stack(
        [X * np.geomspace(1, 1e6, 10), X[:, :3], np.eye(5)[np.arange(len(X)) % 5]]
    )
    y = Y if isinstance(model, Lasso) else (Y > 140) * 1
    model.fit(FORMS[form](more), y)
    assert (
        gap(
            model,
            more,
            y,
            1e-3 if isinstance(model, Lasso) else 0.01,
            model.coef_,
            model.intercept_,
        )
        < 1e-6
    )


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.filterwarnings("error")
def test_a_constant_y(form):
    path = fit_path(Lasso(), FORMS[form](X), np.full(len(X), 0.1))
    assert not path.coefs.any()
    assert_allclose(path.intercepts, 0.1)
    assert (path.alphas > 0).all()


@pytest.mark.parametrize(
    "model", [Lasso(0.01), LogisticRegression(0.3, l1_ratio=1, tol=1e-7)], ids=str
)
@pytest.mark.parametrize("lazy", [False, True])
def test_a_frame_with_levels(model, lazy, rng):
    frame = pd.DataFrame({"shop": rng.integers(0, 40, len(X)), "bmi": X[:, 2], "sex": X[:, 1]})
    frame, y = (
        frame.astype({"shop": "category", "sex": "category"}),
        Y + 30 * (frame.shop % 3) > 170,
    )
    encoded = np.column_stack([pd.get_dummies(frame.shop), X[:, 2] / X[:, 2].std(), X[:, 1] == 2])
    expected = clone(model).set_params(penalty_factor=[2] * 40 + [1, 0]).fit(encoded, y)
    model = clone(model).set_params(penalty_factor={"shop": 2, "sex": 0}, standardize=True)
    model.fit(dd.from_pandas(frame, npartitions=3) if lazy else frame, y)
    coef = np.ravel(expected.coef_)
    assert_allclose(
        np.ravel(model.coef_), [*coef[:40], coef[40] / X[:, 2].std(), 0, coef[41]], atol=1e-5
    )
    with pytest.raises(ValueError, match="'sex'"):
        model.predict(frame.assign(sex=3.0))
    with pytest.warns(UserWarning, match="'shop'"):
        model.predict(frame.assign(shop=99))


@pytest.mark.parametrize("model", [Lasso(0.01), LogisticRegression(l1_ratio=1)], ids=str)
def test_a_warm_start_and_too_few_iterations(model):
    X, y = drawn(60, 2000)
    model = clone(model).set_params(warm_start=True)
    cold, n_iter = model.fit(X, y > 0).coef_, model.n_iter_
    assert_allclose(model.fit(X, y > 0).coef_, cold, atol=1e-3)
    assert model.n_iter_ == 1 < n_iter
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model.set_params(warm_start=False, max_iter=1).fit(X, y > 0)


@pytest.mark.parametrize("model", [Lasso(0.001), LogisticRegression(l1_ratio=1)], ids=str)
def test_a_working_set_that_outgrows_its_room(model, monkeypatch):
    X, y = drawn(3000, 500)
    expected = model.fit(X, y > 0).coef_
    monkeypatch.setattr(working_set, "_MOST_COPY_VALUES", 0)
    monkeypatch.setattr(glm, "_FEW_VALUES", np.inf)
    assert_allclose(model.fit(X, y > 0).coef_, expected, atol=1e-4)


def crossed_levels(rng):
    """Two columns of many levels, one nested in a third, and a number."""
    m, town = 4000, rng.integers(0, 400, 4000)
    codes = town, rng.integers(0, 300, m), town % 7
    X = sparse.hstack(
        [OneHotEncoder().fit_transform(np.transpose(codes)), rng.normal(5, 1, (m, 1))]
    )
    return X.tocsr(), X @ rng.normal(size=X.shape[1]) + rng.normal(size=m)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(
    "model", [Lasso(), ElasticNet(positive=True), LogisticRegression(l1_ratio=1)]
)
def test_a_path_that_keeps_hundreds_of_levels(model, fit_intercept, rng, monkeypatch):
    monkeypatch.setattr(least_squares, "MOST_DENSE", 0)  # as if there were thousands
    X, y = crossed_levels(rng)
    y, weights = (
        y if isinstance(model, ElasticNet) else (y > np.median(y)) * 1,
        rng.integers(0, 3, len(y)),
    )
    model, alphas = clone(model).set_params(fit_intercept=fit_intercept), np.geomspace(3, 0.3, 12)
    alphas /= len(y) if isinstance(model, ElasticNet) else 1
    path = fit_path(model, X, y, alphas, sample_weight=weights)
    assert np.count_nonzero(path.coefs[-1]) > 400
    last = alphas[-1], path.coefs[-1], path.intercepts[-1]
    assert gap(model, X.toarray(), y, *last, weights) < 1e-6


def test_descent_that_idles_just_short_of_its_aim_goes_on(rng):
    """Few rows for each level make it crawl. A warning would be an error here."""
    codes = np.arange(3000) // 20, rng.zipf(1.2, 3000) % 900, np.arange(3000) // 20 % 4
    frame = pd.DataFrame(np.transpose([*codes, codes[1] % 14])).astype("category")
    y = rng.integers(1, 6, 3000) + codes[0] % 3 / 4
    with warnings.catch_warnings(action="error"):
        path = fit_path(Lasso(tol=1e-5), frame, y)
    assert np.count_nonzero(path.coefs[-1]) > 500


def test_what_fit_path_refuses():
    for estimator in (LinearRegression(), linear_model.Lasso(), Lasso):
        with pytest.raises(TypeError, match="fastgd's Lasso"):
            fit_path(estimator, X, Y)
    with pytest.raises(ValueError, match="penalty=None"):
        fit_path(LogisticRegression(penalty=None), X, Y > 140)
    with pytest.raises(ValueError, match="Compute X first"):
        Lasso().fit(da.ones((4, 6000)), [1, 2, 3, 4])


def test_the_picture_of_a_path():
    frame = pd.DataFrame(X).add_prefix("_$")
    ax = fit_path(Lasso(standardize=True), frame, Y).plot()
    assert (ax.get_xscale(), len(ax.lines)) == ("log", 10)
    assert len(ax.get_legend().get_texts()) == 10
    ax.figure.canvas.draw()
    assert fit_path(LogisticRegression(), *load_wine(return_X_y=True), 5).plot(ax) is ax
