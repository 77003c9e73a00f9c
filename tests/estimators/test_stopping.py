"""The stopping test on the data that defeat a Newton decrement: codes, rare levels, separation."""

import re
import warnings

import dask.array as da
import numpy as np
import oracles
import pandas as pd
import pytest
import statsmodels.api as sm
from messy_tables import Table
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import datasets, linear_model
from sklearn.exceptions import ConvergenceWarning

from fastgd import LogisticRegression
from fastgd._solvers.glm import convergence

pytestmark = pytest.mark.usefixtures("_either_solver")


def problem(rng, m, n, k=2, bias=0.0):
    X = rng.normal(size=(m, n))
    scores = X @ rng.normal(size=(n, k)) / n**0.5 + rng.gumbel(size=(m, k))
    scores[:, -1] += bias
    return X, scores.argmax(axis=1)


def exact(X, y, C=1.0):
    return linear_model.LogisticRegression(C=C, solver="newton-cholesky", tol=1e-12).fit(X, y)


FORMS = [np.asarray, sparse.csr_array, lambda X: da.from_array(X, (len(X) // 3, -1))]


@pytest.mark.parametrize("code", [9999, 999_999_999, 1e12])
@pytest.mark.parametrize("share", [0.02, 0.9])
@pytest.mark.parametrize("C", [1, np.inf])
@pytest.mark.parametrize("m", [1000, 50_000])
def test_a_code_on_one_class_leaves_the_fit_of_the_other_rows(code, share, C, m, rng):
    X = rng.normal(size=(m, 3))
    y = X[:, 0] + X[:, 1] + rng.logistic(size=m) > -1
    coded = y & (rng.random(m) < share)
    X[coded, 0] = code
    expected = exact(X[~coded], y[~coded], C).coef_
    for order in (slice(None), slice(None, None, -1)):
        assert_allclose(LogisticRegression(C).fit(X[order], y[order]).coef_, expected, atol=1e-3)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("k", [2, 3])
def test_two_columns_that_share_a_code(form, k, rng):
    """Only their difference can act on the other rows, and a Gram matrix loses it."""
    X, y = problem(rng, 1500, 3, k)
    coded = rng.random(1500) < 0.2
    X[coded, :2] = 999_999_999
    tame = np.column_stack([X[:, 0] - X[:, 1], coded, X[:, 2]])
    model = LogisticRegression(np.inf).fit(form(X), y)
    assert_allclose(model.predict_proba(X), exact(tame, y, np.inf).predict_proba(tame), atol=1e-4)


def test_a_code_on_two_classes_of_three(rng):
    """Each class's own curvature is huge, but not that of the two moving together."""
    X, y = problem(rng, 2000, 2, 3)
    X[:, 0] = rng.normal(size=2000) + 2 * (y > 0)
    coded = (y > 0) & (rng.random(2000) < 0.3)
    X[coded, 0] = 999_999_999
    coef = LogisticRegression().fit(X, y).coef_[:, 0]
    assert coef[1] - coef[0] == pytest.approx(2, abs=0.3)


def test_codes_that_drown_a_direction_warn(rng):
    X, y = problem(rng, 300, 2)
    X *= 1e-4
    X[:60] = 1e12
    with pytest.warns(ConvergenceWarning, match="missing-value codes"):
        LogisticRegression(np.inf).fit(X, y)


@pytest.mark.parametrize("n_rows", [1, 4])
@pytest.mark.parametrize(("k", "bias"), [(2, 0), (2, -7), (3, 0), (3, -7)])
def test_a_rare_level_that_separates_is_named(n_rows, k, bias, rng):
    X, y = problem(rng, 30_000, 3, k, bias)
    frame = pd.DataFrame(X, columns=["a", "b", "c"]).assign(rare=0.0)
    frame.loc[np.flatnonzero(y == k - 1)[:n_rows], "rare"] = 1.0
    with pytest.warns(ConvergenceWarning, match="separated by column 'rare':"):
        model = LogisticRegression(np.inf).fit(frame, y)
    assert np.abs(model.coef_).max() < 60
    others = frame.rare == 0
    assert_allclose(model.coef_[:, :3], exact(X[others], y[others], np.inf).coef_, atol=1e-3)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("first", "named"), [(0, "column 2:"), (1, r"columns \d, \d, \d:")])
def test_a_level_that_separates_among_dummies(form, first, named, rng):
    """With all dummies the columns are dependent too; without, it is the reference level."""
    X, y = problem(rng, 3000, 2)
    levels = rng.integers(1, 4, 3000)
    levels[np.flatnonzero(y)[:3]] = 0
    with pytest.warns(ConvergenceWarning, match=f"separated by {named}"):
        model = LogisticRegression(np.inf).fit(form(np.hstack([X, np.eye(4)[levels, first:]])), y)
    assert np.abs(model.coef_).max() < 60


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_wide_data_on_which_lbfgs_crawls(form, fit_intercept, rng):
    X, y = problem(rng, 60, 6000, 4)
    X[:, 1:10] = X[:, :1] + X[:, 1:10] / 100
    X[:, :10] *= np.logspace(3, 8, 10)
    X[y > 0, 11] = 999_999_999
    table = Table(X, y, np.arange(60) % 5 * 1.0, 1.0, fit_intercept, form, "")
    model = LogisticRegression(fit_intercept=fit_intercept).fit(form(X), y, table.weights)
    assert oracles.logistic_objective(table, model) < oracles.logistic_minimum(table) * (1 + 1e-6)


def test_a_level_whose_rows_are_all_but_certain_has_an_optimum(rng):
    X, y = problem(rng, 2000, 1)
    rest = exact(X[2:], y[2:], np.inf)
    X[:2, 0], y[:2] = (np.array([10, -50]) - rest.intercept_) / rest.coef_[0], [1, 0]
    model = LogisticRegression(np.inf).fit(np.column_stack([X, np.arange(2000) < 2]), y)
    assert model.coef_[0, 1] == pytest.approx(20, abs=0.2)  # which evens the two margins


@pytest.mark.parametrize("seed", range(8))
def test_small_classes_that_separate_among_dummies(seed):
    rng = np.random.default_rng(seed)
    X, levels = rng.normal(size=(120, 2)), rng.geometric(0.25, 120).clip(max=12)
    y = np.digitize(X[:, 0] * 30 + X[:, 1] + rng.logistic(size=120) / 3, [0, 25, 45])
    X = np.column_stack([X, pd.get_dummies(levels)])
    with pytest.warns(ConvergenceWarning, match="separated"):
        assert np.abs(LogisticRegression(np.inf).fit(X, y).coef_).max() < 1e4


@pytest.mark.parametrize("k", [2, 3])
def test_no_coefficient_to_fit(k):
    model = LogisticRegression(np.inf, fit_intercept=False).fit(np.zeros((6, 1)), np.arange(6) % k)
    assert not model.coef_.any()


@pytest.mark.parametrize("weight", np.logspace(3, 6, 7))
def test_a_column_that_holds_next_to_none_of_the_cost_gets_its_digits(weight, rng):
    X, y = problem(rng, 500, 1)
    X[:8, 0], y[:8] = 0, np.arange(8) == 0
    weights = np.where(np.arange(500) < 8, 1, weight)
    model = LogisticRegression(np.inf).fit(np.column_stack([X, weights == 1]), y, weights)
    assert model.intercept_[0] + model.coef_[0, 1] == pytest.approx(-np.log(7), abs=1e-6)


def test_the_penalty_bounds_the_gap_with_the_curvature_of_the_last_point(monkeypatch, rng):
    """The centre of an earlier point can sit on rows that have faded since."""
    fresh, bound = [], convergence.gap_without_hessian

    def spy(objective, point, curvature):
        fresh.append(curvature is point.curvature)
        return bound(objective, point, curvature)

    monkeypatch.setattr(convergence, "gap_without_hessian", spy)
    LogisticRegression().fit(*problem(rng, 300, 3000))
    assert fresh[-2:] == [False, True]


def test_a_leak_is_named(rng):
    X, y = problem(rng, 500, 5)
    X[:, 3] = y * 1000
    with pytest.warns(ConvergenceWarning, match="separated by column 3:"):
        LogisticRegression(np.inf).fit(X, y)


def test_digits_separate_in_few_iterations():
    with pytest.warns(ConvergenceWarning, match="separated"):
        model = LogisticRegression(np.inf).fit(*datasets.load_digits(return_X_y=True))
    assert model.n_iter_[0] < 100


def many_levels(rng):
    """Too many columns for a Hessian, each with both classes."""
    levels = np.arange(60_000) // 10
    y = (np.arange(60_000) % 10 < 1 + levels % 9) * 1
    return sparse.csr_array((np.ones(60_000), (np.arange(60_000), levels))), y


def test_a_reference_level_that_separates_among_thousands_alike():
    levels = np.arange(24_000) // 4
    X = sparse.csr_array((np.ones(24_000), (np.arange(24_000), levels)))[:, 1:]
    with pytest.warns(ConvergenceWarning, match="separated"):
        LogisticRegression(np.inf).fit(X, np.tile([0, 1, 1, 1], 6000) * (levels > 0))


def test_thousands_of_levels_of_which_many_separate(rng):
    levels, numbers = rng.integers(0, 6000, 40_000), rng.normal(size=(40_000, 2))
    y = numbers[:, 0] + rng.normal(size=6000)[levels] + rng.logistic(size=40_000) > 0
    X = sparse.hstack([numbers, sparse.csr_array((np.ones(40_000), (np.arange(40_000), levels)))])
    with pytest.warns(ConvergenceWarning, match="separated by columns") as caught:
        LogisticRegression(np.inf).fit(X, y)
    for column in re.findall(r"(\d+),", str(caught[0].message)):
        assert len(set(y[levels == int(column) - 2])) == 1


def test_one_of_thousands_of_columns_on_a_row_that_is_certain_anyway(rng):
    X, y = many_levels(rng)
    numbers, rare = rng.normal(size=60_000) + y, np.arange(60_000) == 40
    numbers[40] = 1000
    with pytest.warns(ConvergenceWarning, match="separated by column 1:"):
        LogisticRegression(np.inf).fit(sparse.hstack([np.column_stack([numbers, rare]), X]), y)


def test_too_many_columns_for_a_hessian(rng):
    X, y = many_levels(rng)
    model = LogisticRegression(np.inf).fit(X, y)
    assert_allclose(model.predict_proba(X[::10])[:, 1], y.reshape(-1, 10).mean(axis=1), 1e-6)
    y[70:80] = 1
    with pytest.warns(ConvergenceWarning, match="separated by columns"):  # the reference level
        LogisticRegression(np.inf).fit(X[:, np.arange(6000) != 7], y)
    with pytest.warns(ConvergenceWarning, match="separated by column 7:"):
        assert np.abs(LogisticRegression(np.inf).fit(X, y).coef_).max() < 60


@pytest.mark.parametrize("C", [1e10, 1e30])
def test_a_huge_C_converges_quietly(C, rng):
    X, y = problem(rng, 10, 20)
    assert LogisticRegression(C).fit(X, y).score(X, y) == 1
    X, y = problem(rng, 500, 2)
    dummies = np.hstack([X, np.eye(3)[np.arange(500) % 3]])
    expected = exact(dummies[:, :-1], y, np.inf).predict_proba(dummies[:, :-1])
    assert_allclose(LogisticRegression(C).fit(dummies, y).predict_proba(dummies), expected, 1e-3)


@pytest.mark.parametrize("name", ["anes96", "fair", "spector", "rare"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_an_unpenalised_fit_has_the_digits_of_statsmodels(name, form, rng):
    if name == "rare":
        X, y = problem(rng, 200_000, 4, bias=-2)
        X = np.column_stack([X, np.arange(len(X)) % 9000 == 0])
    else:
        table = getattr(sm.datasets, name).load_pandas()
        X, y = table.exog.to_numpy(), table.endog.to_numpy()
        y = y > 0 if name == "fair" else y
    theirs = sm.MNLogit(y * 1, sm.add_constant(X)).fit(tol=1e-13, disp=False).params
    model = LogisticRegression(np.inf).fit(form(X), y)
    ours = np.vstack([model.intercept_, model.coef_.T])
    assert_allclose(ours if ours.shape[1] == 1 else ours[:, 1:] - ours[:, :1], theirs, rtol=1e-7)


def test_a_float32_total_gets_no_huge_coefficients(rng):
    X, y = problem(rng, 1000, 2)
    X = X.astype("f4")
    total = np.column_stack([X, X.sum(axis=1)])
    model = LogisticRegression(np.inf).fit(total, y)
    assert np.abs(model.coef_).max() < 10
    assert_allclose(
        model.predict_proba(total), exact(X.astype(float), y, np.inf).predict_proba(X), 1e-3
    )


def test_a_proved_fit_does_not_warn_at_max_iter(rng):
    X, y = problem(rng, 100_000, 5)
    n_iter = LogisticRegression(np.inf).fit(X, y).n_iter_[0]
    assert LogisticRegression(np.inf, max_iter=n_iter - 1).fit(X, y).n_iter_[0] == n_iter - 1


def test_no_numpy_warning_escapes_whatever_its_settings(rng):
    X, y = problem(rng, 300, 3, 3)
    X[y == 0, 0] *= 1e9
    with np.errstate(all="raise"), warnings.catch_warnings(action="error"):
        assert LogisticRegression().fit(X, y).score(X, y) > 0.5
