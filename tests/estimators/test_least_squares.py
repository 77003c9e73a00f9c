"""Ridge and LinearRegression against an SVD, on the shapes that reach each of their methods."""

import tracemalloc
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from fastgd import LinearRegression, Ridge
from fastgd._solvers.least_squares import bands, tall


def by_svd(X, y, alpha, weights, fit_intercept):
    """The minimum-norm minimiser, as (targets, n) weights, and its intercepts."""
    centre, y_centre = (np.average(a, 0, weights) * fit_intercept for a in (X, y))
    roots = np.sqrt(weights)[:, None]
    left, values, right = np.linalg.svd((X - centre) * roots, full_matrices=False)
    gains = np.divide(
        values, values**2 + alpha, where=values > 1e-12 * np.linalg.norm(X), out=0 * values
    )
    coef = ((y - y_centre) * roots).T @ left * gains @ right
    return coef, y_centre - coef @ centre


def model_for(alpha, **options):
    return Ridge(alpha, **options) if alpha else LinearRegression(**options)


@pytest.mark.parametrize("shape", [(1, 1), (2, 5), (40, 40), (500, 7), (30, 200)], ids=str)
@pytest.mark.parametrize("alpha", [0, 0.7])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("flaw", [None, "dependent column", "repeated row"])
def test_direct_methods(shape, alpha, fit_intercept, form, flaw, rng):
    X = (rng.normal(size=shape) + 2) * rng.uniform(0.1, 10, shape[1])
    if flaw == "dependent column" and shape[1] > 2:
        X[:, 2] = X[:, 0] - X[:, 1]
    elif flaw == "repeated row":
        X[-1] = X[0]
    y, weights = rng.normal(size=(len(X), 3)), rng.random(len(X))
    model = model_for(alpha, fit_intercept=fit_intercept).fit(form(X), y, weights)
    coef, intercept = by_svd(X, y, alpha, weights, fit_intercept)
    assert_allclose(model.coef_, coef, atol=1e-9)
    assert_allclose(model.intercept_, intercept, atol=1e-8)


@pytest.mark.parametrize("shape", [(4000, 700), (700, 4000)], ids=str)
@pytest.mark.parametrize(("alpha", "fit_intercept"), [(0, True), (0, False), (0.7, True)])
def test_large_sparse_data(shape, alpha, fit_intercept, rng):
    X = sparse.random_array(shape, density=0.005, rng=rng).toarray()
    X[:, 0] += 5
    X[:, 3] = X[:, 1] - X[:, 2]
    y, weights = rng.normal(size=(len(X), 2)), rng.uniform(0.5, 2, len(X))
    model = model_for(alpha, fit_intercept=fit_intercept).fit(sparse.csr_array(X), y, weights)
    assert getattr(model, "solver_", "sparse_cg") == "sparse_cg"
    assert getattr(model, "rank_", None) is None
    coef, intercept = by_svd(X, y, alpha, weights, fit_intercept)
    assert_allclose(model.coef_, coef, atol=1e-6)
    assert_allclose(model.intercept_, intercept, atol=1e-5)


@pytest.mark.parametrize("is_singular", [False, True])
def test_large_sparse_data_in_any_units(is_singular, rng):
    X = sparse.random_array((4000, 700), density=0.005, rng=rng).toarray()
    X[:, 1] = X[:, 0] if is_singular else X[:, 1]
    y, units = rng.normal(size=4000), 10.0 ** rng.integers(-6, 7, 700)
    scaled = sparse.csr_array(X * units)
    expected = LinearRegression().fit(X, y).predict(X)
    assert_allclose(LinearRegression().fit(scaled, y).predict(scaled), expected, atol=1e-6)


def test_the_sparse_solver_warns_when_it_runs_out(rng):
    X = sparse.random_array((4000, 700), density=0.005, rng=rng)
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        assert Ridge(max_iter=2).fit(X, rng.normal(size=4000)).n_iter_.tolist() == [2]


@pytest.mark.parametrize("shape", [(100, 5), (20, 100)], ids=str)
def test_an_alpha_for_each_target(shape, rng):
    X, y, alphas = rng.normal(size=shape), rng.normal(size=(shape[0], 3)), [10, 0, 0.1]
    alone = [Ridge(alpha).fit(X, target).coef_ for alpha, target in zip(alphas, y.T, strict=True)]
    assert_allclose(Ridge(alphas).fit(X, y).coef_, alone, atol=1e-12)


def test_the_minimum_norm_solution_is_in_the_columns_own_units(rng):
    a, b, tiny = rng.normal(size=(3, 200)) * [[1], [1000], [1e-12]]
    model = LinearRegression().fit(np.column_stack([a, b, a - b, tiny]), 3 * a + 1e12 * tiny)
    assert_allclose(model.coef_, [2, 1, 1, 1e12], rtol=1e-8)
    assert model.rank_ == 3


def timestamps(rng, m):
    return np.round(1.7e9 + rng.uniform(0, 3e7, m))


@pytest.mark.parametrize("unit", [1, 2.0**20, 2.0**30])
@pytest.mark.parametrize("shape", [(1000, 3), (50, 55), (40, 100)], ids=str)
def test_dependencies_of_very_different_sizes(unit, shape, rng):
    m = shape[0]
    start, duration, plain = timestamps(rng, m), rng.integers(0, 3600, m), rng.normal(size=shape)
    one_hot, y = np.eye(4)[np.arange(m) % 4], plain[:, 0] + rng.normal(size=m)
    X = np.column_stack(
        [np.column_stack([start, start + duration, duration]) * unit, plain, one_hot]
    )
    model = LinearRegression().fit(X, y)
    tame = np.column_stack([(start - 1.7e9) / 1e7, duration / 1e3, plain, one_hot])
    coef, intercept = by_svd(tame, y[:, None], 0, np.ones(m), True)
    assert_allclose(model.predict(X), tame @ coef[0] + intercept, atol=1e-6)
    assert model.coef_[-4:].sum() == pytest.approx(0, abs=1e-8)
    assert model.coef_[1] == pytest.approx(model.coef_[0] + model.coef_[2], rel=1e-3)


@pytest.mark.parametrize("alpha", [0, 1])
@pytest.mark.parametrize("unit", [1e-3, 1, 1e6])
def test_a_huge_column_does_not_drown_the_others_of_wide_data(alpha, unit, rng):
    stamps, plain = timestamps(rng, 100), rng.normal(size=(100, 150))
    model = model_for(alpha).fit(np.column_stack([stamps * unit, plain]), plain[:, 0])
    # So large a column is as good as unpenalised, which equals projecting it out.
    basis = np.linalg.qr(np.column_stack([np.ones(100), stamps]))[0]
    rest = plain - basis @ (basis.T @ plain)
    assert_allclose(
        model.coef_[1:], by_svd(rest, rest[:, :1], alpha, np.ones(100), False)[0][0], atol=1e-7
    )
    assert getattr(model, "rank_", 99) == 99


def test_tiny_columns_count_in_wide_data(rng):
    X, y = rng.normal(size=(50, 201)) * np.append(1, np.full(200, 1e-14)), rng.normal(size=50)
    assert_allclose(LinearRegression().fit(X, y).predict(X), y, atol=1e-10)


def test_large_sparse_data_in_any_units_gets_the_minimum_norm_solution(rng):
    X = sparse.random_array((4000, 700), density=0.005, rng=rng) * 10 ** rng.uniform(-3, 3, 700)
    X = sparse.hstack([X, 10 * X.tocsc()[:, :50]])
    coef = LinearRegression().fit(X, rng.normal(size=4000)).coef_
    assert_allclose(coef[700:], 10 * coef[:50], rtol=1e-6)


def exactly(X, y):
    """The intercept and the weights, from the normal equations in rational arithmetic."""
    design = np.vectorize(Fraction)(np.column_stack([np.ones(len(X)), X, y]))
    system = (design.T @ design)[:-1]
    for i in range(len(system)):
        pivot = system[i] / system[i, i]
        system -= np.outer(system[:, i], pivot)
        system[i] = pivot
    return system[:, -1].astype(float)


@pytest.mark.parametrize("degree", [2, 4, 6, 9])
def test_ill_conditioned_polynomials(degree, rng):
    X = rng.uniform(3, 9, (60, 1)) ** np.arange(1, degree + 1)
    y = np.sin(X[:, 0]) + rng.normal(size=60) / 100
    model = LinearRegression().fit(X, y)
    assert_allclose(np.append(model.intercept_, model.coef_), exactly(X, y), rtol=1e-6)
    assert model.rank_ == degree


@pytest.mark.parametrize("shape", [(150, 300), (300, 150)], ids=str)
@pytest.mark.parametrize("alpha", [0, 1e-12, 1e-6])
@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_smooth_columns(shape, alpha, dtype, rng):
    t = rng.uniform(-2, 2, (shape[0], 1))
    X = np.cos(t * rng.normal(size=shape[1]) + rng.uniform(0, 7, shape[1])).astype(dtype)
    y = np.sin(2 * t[:, 0]) + rng.normal(size=len(t)) / 20
    assert model_for(alpha).fit(X, y).score(X, y) > 0.99


def test_dependent_columns_keep_their_fit_whatever_their_sizes(rng):
    a = np.round(rng.lognormal(11, size=500))
    X, y = np.column_stack([a, -a, a * 1e-22]), np.log(a)
    best = np.corrcoef(a, y)[0, 1] ** 2
    for values in (X, X.astype("f4")):
        assert LinearRegression().fit(values, y).score(values, y) == pytest.approx(best)


@pytest.mark.parametrize("m", [1000, 3000, 100_000])
@pytest.mark.parametrize("n_levels", [3, 4, 7])
def test_all_dummies_are_dependent_however_many_rows(m, n_levels, rng):
    model = LinearRegression().fit(np.eye(n_levels)[np.arange(m) % n_levels], rng.normal(size=m))
    assert model.rank_ == n_levels - 1
    assert model.coef_.sum() == pytest.approx(0, abs=1e-12)


HOLDERS = {
    "array": np.asarray,
    "sparse": sparse.csr_array,
    "pandas": lambda X: pd.DataFrame(X).astype({1: "f8"}),
    "polars": pl.DataFrame,
    "Arrow": lambda X: pa.table({str(j): x for j, x in enumerate(X.T)}),
}


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize("dtype", ["f4", "f2"])
def test_a_rounded_total_is_dependent(holder, dtype, rng):
    if dtype == "f2" and (
        holder == "sparse" or (holder == "polars" and not hasattr(pl, "Float16"))
    ):
        pytest.skip("that library has no float16")
    X = (rng.normal(size=(500, 2)) + 3).astype(dtype)
    y = 3 * X[:, 0] + rng.normal(size=500) / 10
    model = LinearRegression().fit(HOLDERS[holder](np.column_stack([X, X.sum(axis=1)])), y)
    assert model.rank_ == 2
    assert_allclose(model.coef_, [2, -1, 1], atol=0.03)


def test_a_rounded_row_of_wide_data_is_dependent(rng):
    X = rng.normal(size=(20, 100)).astype("f4") + 100
    X[0] = (X[1] + X[2]) / 2
    model = LinearRegression().fit(X, rng.normal(size=20))
    assert model.rank_ == 18
    assert np.abs(model.coef_).max() < 1


def test_a_float32_column_that_varies_by_ten_roundings_is_real(rng):
    steps = rng.integers(0, 11, 500)
    X = np.column_stack([np.float32(1000) + steps * np.spacing(np.float32(1000)), rng.random(500)])
    model = LinearRegression().fit(X.astype("f4"), steps)
    assert model.rank_ == 2
    assert model.score(X, steps) == pytest.approx(1)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_wide_columns_that_underflow(form, rng):
    with pytest.raises(ValueError, match="underflow"):
        LinearRegression().fit(form(rng.normal(size=(20, 100)) * 1e-200), np.arange(20))


def test_the_dual_is_refined_until_coded_rows_fit(rng):
    X, y = rng.normal(size=(30, 100)), rng.normal(size=30) + 1e6
    X[:9, 0] = 999_999_999
    assert_allclose(Ridge(1e-12, fit_intercept=False).fit(X, y).predict(X), y, rtol=1e-11)


@pytest.mark.parametrize(("module", "shape"), [(tall, (50, 5)), (bands, (10, 100))])
def test_a_wrong_solve_fails_the_check(module, shape, monkeypatch, rng):
    X, solve = rng.normal(size=shape), module.minimum_norm
    X[:, 1] = X[:, 0]
    X[1] = X[0]
    monkeypatch.setattr(module, "minimum_norm", lambda *given: (solve(*given)[0] * 1.001, 0))
    with pytest.warns(ConvergenceWarning, match="not orthogonal"):
        LinearRegression().fit(X, X[:, 2] + rng.normal(size=len(X)))


@pytest.mark.parametrize("is_singular", [False, True])
@pytest.mark.parametrize("alphas", [0, np.logspace(-2, 2, 200).repeat(20)], ids=["one", "many"])
def test_memory_is_linear_in_the_targets(is_singular, alphas, rng):
    X, Y = rng.normal(size=(300, 150)), rng.normal(size=(300, 4000))
    X[:, 0] = X[:, is_singular * 1]
    tracemalloc.start()
    model = Ridge(alphas).fit(X, Y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * Y.nbytes
    coef, _ = by_svd(X, Y[:, -1:], np.max(alphas), np.ones(300), True)
    assert_allclose(model.coef_[-1:], coef, atol=1e-10)


@pytest.mark.parametrize("alpha", [0, 1])
@pytest.mark.parametrize("shape", [(4000, 700), (9000, 4500)], ids=["direct", "too large"])
def test_huge_sparse_columns_that_differ_by_little(alpha, shape, rng):
    start, duration = (
        np.round(1.7e15 + rng.uniform(0, 3e13, shape[0])),
        rng.integers(0, 900, shape[0]),
    )
    others = sparse.random_array(shape, density=0.003, rng=rng)
    X = sparse.hstack([np.column_stack([start, start + duration]), others])
    if shape[1] > 4000:
        with pytest.warns(ConvergenceWarning, match="did not converge"):
            model_for(alpha).fit(X, duration)
    else:
        assert model_for(alpha).fit(X, duration).score(X, duration) > 0.999


@pytest.mark.parametrize("alpha", [0, 1])
def test_large_sparse_X_of_zeros(alpha, rng):
    y = rng.normal(size=4000)
    model = model_for(alpha).fit(sparse.csr_array((4000, 700)), y)
    assert not model.coef_.any()
    assert model.intercept_ == pytest.approx(y.mean())
