"""Columns of hundreds of levels: the optimum, the minimum norm, and few iterations."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import OneHotEncoder

from fastgd import LinearRegression, LogisticRegression, Ridge
from fastgd._data.design import Sparse
from fastgd._data.one_hot import decoded
from fastgd._solvers import schur
from fastgd._solvers.least_squares import tall

M = 12_000
STRUCTURES = {
    "one large": ["shop", "day"],
    "crossed": ["shop", "day", "buyer"],
    "nested": ["shop", "town", "buyer"],
    "in 3 regions": ["shop", "seller of 3"],
    "in 30 regions": ["shop", "seller of 30"],
}


@pytest.fixture(autouse=True)
def _narrow_panels(monkeypatch):
    """At this size every panel would be cheap, and the large columns solved together."""
    monkeypatch.setattr(schur, "_CHEAP_PASSES", 0.5)


def sales(structure, uneven=1.0):
    rng = np.random.default_rng(0)
    shares = np.arange(1, 401) ** -uneven
    shop = rng.choice(400, M, p=shares / shares.sum())
    columns = {
        "shop": shop,
        "day": rng.integers(0, 7, M),
        "buyer": rng.integers(0, 150, M),
        "town": rng.integers(0, 120, 400)[shop],
        "seller of 3": shop % 3 + 3 * rng.integers(0, 40, M),
        "seller of 30": shop % 30 + 30 * rng.integers(0, 4, M),
    }
    X = pd.DataFrame({name: columns[name] for name in STRUCTURES[structure]}).astype("category")
    levels = OneHotEncoder().fit_transform(X)
    X["price"] = rng.lognormal(3, 1, M)
    encoded = sparse.hstack([levels, X[["price"]].to_numpy()]).tocsr()
    return X, encoded, levels @ rng.normal(0, 0.4, levels.shape[1]) + rng.logistic(size=M)


def minimum_norm(dense, y, alpha=0.0):
    centred = dense - dense.mean(axis=0)
    gram = centred.T @ centred + alpha * np.eye(dense.shape[1])
    return np.linalg.pinv(gram, rtol=1e-12, hermitian=True) @ (centred.T @ y)


@pytest.mark.parametrize("structure", STRUCTURES)
@pytest.mark.parametrize(("n_classes", "C"), [(2, 1), (2, 300), (3, 1), (6, 1)])
def test_logistic(structure, n_classes, C):
    X, encoded, amounts = sales(structure)
    y = pd.qcut(amounts, n_classes, labels=False)

    def objective(model):
        scores = encoded @ model.coef_.T + model.intercept_
        scores = np.hstack([0 * scores, scores]) if n_classes == 2 else scores
        losses = np.logaddexp.reduce(scores, axis=1) - scores[np.arange(M), y]
        return C * losses.sum() + (model.coef_**2).sum() / 2

    model = LogisticRegression(C).fit(X, y)
    peer = linear_model.LogisticRegression(C=C, solver="newton-cg", tol=1e-7, max_iter=1000)
    assert objective(model) <= objective(peer.fit(encoded, y)) * (1 + 1e-6)
    assert model.n_iter_ <= (25 if C == 1 and "regions" not in structure else 60)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_timestamp_needs_no_exact_hessian(n_classes, monkeypatch):
    """The penalty alone could not bound its coefficient, whose gradient rounds to over 1."""
    X, _, amounts = sales("crossed")
    y, seconds = pd.qcut(amounts, n_classes, labels=False), np.linspace(0, 1e9, M)
    monkeypatch.setattr("fastgd._solvers.glm.newton.iterate", None)
    model = LogisticRegression().fit(X.assign(time=1e3 * (1e9 + seconds)), y)
    scaled = LogisticRegression(tol=1e-7).fit(X.assign(time=seconds / 1e4), y)
    assert model.loss_curve_[-1] == pytest.approx(scaled.loss_curve_[-1], rel=1e-6)


@pytest.mark.parametrize("structure", ["one large", "nested"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_unpenalised_logistic_to_the_last_digits(structure, n_classes):
    X, encoded, amounts = sales(structure, uneven=0.0)
    X, encoded = pd.concat([X] * 2), sparse.vstack([encoded] * 2)
    y = np.append(pd.qcut(amounts, n_classes, labels=False), np.arange(M) % n_classes)
    residuals = LogisticRegression(np.inf).fit(X, y).predict_proba(X) - np.eye(n_classes)[y]
    assert np.abs(encoded.T @ residuals / abs(encoded).sum(axis=0).T).max() < 1e-9


def test_levels_that_lack_a_class_are_named_without_an_exact_hessian(monkeypatch):
    X, _, amounts = sales("crossed", uneven=0.0)
    monkeypatch.setattr("fastgd._solvers.glm.newton.iterate", None)
    y, others = (amounts > 0) & (X.shop != 7), X.shop != 7
    with pytest.warns(ConvergenceWarning, match=r"by column 'shop\[7\]':"):
        model = LogisticRegression(np.inf).fit(X, y)
    peer = linear_model.LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-9)
    encoded = OneHotEncoder(drop="first").fit_transform(X[others].drop(columns="price"))
    encoded = sparse.hstack([encoded, X[others][["price"]].to_numpy()])
    expected = peer.fit(encoded, y[others]).predict_proba(encoded)
    assert_allclose(model.predict_proba(X[others]), expected, atol=1e-3)


@pytest.mark.parametrize("structure", STRUCTURES)
def test_ridge(structure):
    X, encoded, y = sales(structure)
    model = Ridge([1.0, 1e-3]).fit(X, np.column_stack([y, -y]))
    assert_allclose(model.coef_[0], minimum_norm(encoded.toarray(), y, 1.0), atol=1e-7)
    assert_allclose(model.coef_[1], minimum_norm(encoded.toarray(), -y, 1e-3), atol=1e-5)
    assert model.n_iter_.max() <= (120 if "regions" in structure else 60)


@pytest.mark.parametrize("structure", STRUCTURES)
def test_a_tiny_penalty_gives_the_minimum_norm(structure):
    X, encoded, y = sales(structure)
    expected = minimum_norm(encoded.toarray(), y)
    for alpha in (1e-8, 1e-13):
        model = Ridge(alpha).fit(X, y)
        assert_allclose(model.coef_, expected, atol=1e-5)
        assert model.n_iter_ <= 30


def test_a_tiny_penalty_gives_the_minimum_norm_of_wide_sparse_data(rng):
    X = sparse.random_array((900, 3000), density=0.01, rng=rng, format="csr")
    y = rng.normal(size=900)
    expected = np.linalg.lstsq(X.toarray() - X.mean(axis=0), y - y.mean())[0]
    assert_allclose(Ridge(1e-12).fit(X, y).coef_, expected, atol=1e-6)


@pytest.mark.parametrize(("n_columns", "n_levels"), [(60, 50), (30, 120)])
def test_many_categorical_columns_are_not_factored(n_columns, n_levels, rng, monkeypatch):
    monkeypatch.setattr(schur, "inverse", None)
    monkeypatch.setattr(tall, "cholesky", None)
    X = pd.DataFrame(rng.integers(0, n_levels, (M, n_columns))).astype("category")
    encoded, y = OneHotEncoder().fit_transform(X), rng.normal(size=M)
    assert_allclose(
        Ridge().fit(X, y).coef_, linear_model.Ridge(tol=1e-12).fit(encoded, y).coef_, atol=1e-7
    )


def test_a_number_that_the_levels_explain_without_an_intercept():
    X, _, y = sales("one large")
    X = X[["shop"]].assign(area=X.shop.astype(int) % 17 + 0.1)
    model = LinearRegression(fit_intercept=False).fit(X, y)
    encoded = np.column_stack([pd.get_dummies(X.shop), X.area]).astype(float)
    assert_allclose(model.coef_, np.linalg.lstsq(encoded, y, rcond=1e-10)[0], atol=1e-7)


def test_nested_levels_under_a_vanishing_penalty():
    X, _, amounts = sales("nested", uneven=0.0)
    X, y = pd.concat([X] * 2), np.append(amounts > 0, np.arange(M) % 2)
    expected = LogisticRegression(np.inf).fit(X, y).predict_proba(X)
    assert_allclose(LogisticRegression(1e20).fit(X, y).predict_proba(X), expected, atol=1e-3)


@pytest.mark.parametrize("structure", STRUCTURES)
def test_plain_least_squares_has_the_minimum_norm(structure, monkeypatch):
    monkeypatch.setattr(tall, "r_factor", None)  # which would take a thousand times as long
    X, encoded, y = sales(structure)
    assert_allclose(
        LinearRegression().fit(encoded, y).coef_, minimum_norm(encoded.toarray(), y), atol=1e-6
    )
    model = LinearRegression().fit(X, y)
    is_free = ~np.isin(model.coef_names_, [f"{c}[{v[0]}]" for c, v in model.categories_.items()])
    assert not model.coef_[~is_free].any()
    assert_allclose(model.coef_[is_free], minimum_norm(encoded.toarray()[:, is_free], y), atol=1e-6)


def test_a_few_dependent_levels_have_a_rank_and_singular_values(monkeypatch):
    monkeypatch.setattr(tall, "r_factor", None)
    rng = np.random.default_rng(0)
    encoded, y = OneHotEncoder().fit_transform(rng.integers(0, 9, (M, 3))), rng.normal(size=M)
    model, dense = LinearRegression().fit(encoded, y), encoded.toarray()
    assert_allclose(model.coef_, minimum_norm(dense, y), atol=1e-12)
    assert model.rank_ == 24
    assert_allclose(model.singular_, np.linalg.svdvals(dense - dense.mean(axis=0)), atol=1e-9)


@pytest.mark.parametrize(
    "model", [Ridge(), LinearRegression(), LogisticRegression(tol=1e-7)], ids=str
)
def test_dask_gives_the_same_model(model):
    X, _, y = sales("nested")
    expected = model.fit(X[:3000], y[:3000] > 0).coef_
    lazy = dd.from_pandas(X[:3000], npartitions=3)
    assert_allclose(model.fit(lazy, y[:3000] > 0).coef_, expected, atol=1e-5)


@pytest.mark.parametrize("drop", [None, "first"])
def test_decoding_a_one_hot_matrix(drop, rng):
    first, second = (
        OneHotEncoder(drop=drop).fit_transform(rng.integers(0, n, (500, 1))) for n in (30, 4)
    )
    X = sparse.csr_array(sparse.hstack([first, rng.integers(0, 3, (500, 2)), second]))
    frame, order = decoded(Sparse(X))
    assert frame.level_counts == (second.shape[1], first.shape[1])
    assert (frame.block() == X.toarray()[:, order]).all()
    words = sparse.random_array((500, 300), density=0.05, rng=rng, format="csr")
    assert decoded(Sparse(words)) is decoded(Sparse((words > 0) * 1.0)) is None
    pairs = sparse.csr_array(np.eye(3)[[0, 0, 1]] + np.eye(3)[[1, 2, 2]])  # two in every row
    frame, order = decoded(Sparse(pairs))
    assert (frame.block() == pairs.toarray()[:, order]).all()
    assert frame.level_counts == (1, 1, 1)


@pytest.mark.parametrize(
    "model", [Ridge(), LinearRegression(), LogisticRegression(tol=1e-8)], ids=str
)
def test_empty_columns_have_the_coefficient_zero(model, rng):
    X, y = sparse.random_array((200, 20), density=0.3, rng=rng, format="csr"), np.arange(200) % 3
    used = np.sort(rng.choice(5000, 20, replace=False))
    hashed = sparse.csr_array((X.data.copy(), used[X.indices], X.indptr), (200, 5000))
    expected = model.fit(X, y).coef_
    assert_allclose(model.fit(hashed, y).coef_[..., used], expected)
    assert np.count_nonzero(model.coef_) == expected.size
    hashed.data[0] = np.nan
    with pytest.raises(ValueError, match=f"column {hashed.indices[0]} "):
        model.fit(hashed, y)
