"""The models for counts, rates, amounts and proportions, and their offsets."""

import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from net_oracle import Deviance
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context, linear_model, metrics
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastgd import (
    BinomialRegressor,
    GammaRegressor,
    Lasso,
    LogisticRegression,
    PoissonRegressor,
    TweedieRegressor,
    TweedieRegressorCV,
    fit_path,
)
from fastgd._solvers.paths import glm

_visits = sm.datasets.randhie.load()
X, VISITS = _visits.exog.to_numpy()[::20], _visits.endog.to_numpy()[::20] * 1.0
WEIGHTS, OFFSET = np.arange(len(X)) % 4 * 1.0, np.sin(np.arange(len(X)))
FORMS = {
    "array": np.asarray,
    "sparse": sparse.csr_array,
    "frame": pd.DataFrame,
    "Dask": lambda X: da.from_array(X, chunks=(400, -1)),
}
# Each with its y, and the oracle's power.
MODELS = {
    "Poisson": (PoissonRegressor(), VISITS, 1),
    "gamma": (GammaRegressor(), VISITS + 0.5, 2),
    "Tweedie": (TweedieRegressor(power=1.5), VISITS * 300, 1.5),
    "binomial": (BinomialRegressor(), VISITS.clip(0, 5) / 5, None),
}


def gap(model, X, y, power, alpha, coef, intercept, weights=None, offset=0.0):
    weights = np.ones(len(y)) if weights is None else weights
    l1, l2 = (alpha * weights.sum() * share for share in (model.l1_ratio, 1 - model.l1_ratio))
    objective = Deviance(X, y, l1, l2, weights, power, offset, fit_intercept=model.fit_intercept)
    return objective.gap(coef, intercept)


@pytest.mark.usefixtures("kernels")
@pytest.mark.parametrize("alpha", [0, 0.1])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("PoissonRegressor", {}),
        ("PoissonRegressor", {"fit_intercept": False}),
        ("GammaRegressor", {}),
        *(("TweedieRegressor", {"power": power}) for power in (-1, 0, 0.5, 1, 1.3, 2, 3)),
        ("TweedieRegressor", {"power": 0, "link": "log"}),
        ("TweedieRegressor", {"power": 1, "link": "identity"}),
        ("TweedieRegressor", {"power": 2, "link": "identity"}),
    ],
)
def test_the_model_is_scikit_learns(name, options, alpha):
    y, scaled = VISITS.clip(0, 12) + 3, StandardScaler().fit_transform(X) / 4
    ours = globals()[name](alpha=alpha, tol=1e-7, **options).fit(scaled, y, WEIGHTS)
    theirs = getattr(linear_model, name)(alpha=alpha, tol=1e-11, max_iter=10_000, **options)
    theirs.fit(scaled, y, WEIGHTS)
    assert_allclose(ours.coef_, theirs.coef_, atol=2e-5)
    assert_allclose(ours.predict(scaled), theirs.predict(scaled), rtol=2e-5)
    assert ours.score(scaled, y, WEIGHTS) == pytest.approx(theirs.score(scaled, y, WEIGHTS), 1e-5)
    assert type(ours)(**theirs.get_params()).get_params().items() >= theirs.get_params().items()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("alpha", "l1_ratio"), [(0, 0), (0.02, 0), (0.02, 0.7)])
@pytest.mark.parametrize("name", MODELS)
def test_the_optimum_with_weights_and_an_offset(name, alpha, l1_ratio, form):
    model, y, power = MODELS[name]
    model = clone(model).set_params(alpha=alpha, l1_ratio=l1_ratio)
    model.fit(FORMS[form](X), y, WEIGHTS, OFFSET)
    assert gap(model, X, y, power, alpha, model.coef_, model.intercept_, WEIGHTS, OFFSET) < 1e-7
    scores = X @ model.coef_ + model.intercept_ + OFFSET
    means = np.exp(scores) if power else 1 / (1 + np.exp(-scores))
    assert_allclose(model.predict(FORMS[form](X), OFFSET), means)


@pytest.mark.parametrize("is_tall", [False, True])
@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("name", MODELS)
def test_a_path(name, l1_ratio, is_tall, monkeypatch):
    monkeypatch.setattr(glm, "_FEW_VALUES", 0 if is_tall else glm._FEW_VALUES)
    model, y, power = MODELS[name]
    model = clone(model).set_params(l1_ratio=l1_ratio)
    path = fit_path(model, X, y, 30, sample_weight=WEIGHTS, offset=OFFSET)
    if l1_ratio:
        assert [coef.any() for coef in path.coefs[:2]] == [False, True]
    for fit in list(zip(path.alphas, path.coefs, path.intercepts, strict=True))[::7]:
        assert gap(model, X, y, power, *fit, WEIGHTS, OFFSET) < 1e-6


def test_the_normal_distribution_is_least_squares_on_y_less_the_offset():
    ours = TweedieRegressor(alpha=0.1, l1_ratio=1).fit(X, VISITS, WEIGHTS, OFFSET)
    theirs = linear_model.Lasso(0.1, tol=1e-12).fit(X, VISITS - OFFSET, WEIGHTS)
    assert_allclose(ours.predict(X, OFFSET), theirs.predict(X) + OFFSET, atol=1e-6)
    assert ours.score(X, VISITS, WEIGHTS, OFFSET) == pytest.approx(
        theirs.score(X, VISITS - OFFSET, WEIGHTS)
    )


def test_proportions_are_their_trials_one_by_one(rng):
    trials = rng.integers(1, 6, len(X))
    successes = np.minimum(VISITS, trials)
    ours = BinomialRegressor(alpha=0).fit(X, successes / trials, trials)
    weights = np.append(successes, trials - successes)
    each = LogisticRegression(C=np.inf).fit(np.vstack([X, X]), np.repeat([1, 0], len(X)), weights)
    assert_allclose(ours.predict(X), each.predict_proba(X)[:, 1])


@pytest.mark.usefixtures("_either_solver")
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_a_first_step_that_overflows(l1_ratio, rng):
    x = np.append(rng.exponential(1, 999), 3000)[:, None]
    y = rng.poisson(np.exp(np.minimum(x[:, 0], 5))) * 1.0
    y[-1] = 1e6
    model = PoissonRegressor(alpha=1e-3, l1_ratio=l1_ratio).fit(x, y)
    assert gap(model, x, y, 1, 1e-3, model.coef_, model.intercept_) < 1e-7


@pytest.mark.usefixtures("_either_solver")
@pytest.mark.parametrize("code", [999_999, -999_999])
@pytest.mark.parametrize("name", MODELS)
def test_a_row_without_weight_may_hold_a_code(name, code):
    model, y, _ = MODELS[name]
    model, coded, kept = clone(model).set_params(alpha=0), X.copy(), WEIGHTS > 0
    coded[~kept, 5] = code
    expected = model.fit(X[kept], y[kept], WEIGHTS[kept]).summary(X, y, sample_weight=WEIGHTS)
    table = model.fit(coded, y, WEIGHTS).summary(coded, y, sample_weight=WEIGHTS)
    assert_allclose([table.coef, table.std_err], [expected.coef, expected.std_err], rtol=1e-7)


def test_a_free_column_of_zeros_is_named_at_a_loose_tolerance():
    marked = np.column_stack([X, (VISITS == 0) & (WEIGHTS == 1) & (OFFSET > 0.9)])
    with pytest.warns(ConvergenceWarning, match="by column 9:"):
        PoissonRegressor(alpha=0.01, tol=1e-2, penalty_factor={9: 0}).fit(marked, VISITS)


@pytest.mark.parametrize("name", ["Poisson", "gamma", "binomial"])
def test_the_intercept_beside_offsets_that_lie_far_apart(name):
    model, y, power = MODELS[name]
    offset, nothing = np.where(WEIGHTS == 0, 25.0, -25.0), np.zeros((len(y), 1))
    y = y * (1 if power is None else np.exp(offset))
    model = clone(model).fit(nothing, y, offset=offset)
    assert gap(model, nothing, y, power, 1, model.coef_, model.intercept_, None, offset) < 1e-9
    assert model.score(nothing, y, offset=offset) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("unit", [1e-15, 1e15])
def test_the_unit_of_y_does_not_matter(unit):
    marked = np.column_stack([X, (VISITS == 0) & (WEIGHTS == 1)])
    with pytest.warns(ConvergenceWarning, match="by column 9:"):
        PoissonRegressor(alpha=0).fit(marked, unit * VISITS)
    model = TweedieRegressor(power=2, link="identity", alpha=0)
    expected = model.fit(X, VISITS + 1).coef_
    assert_allclose(model.fit(X, unit * (VISITS + 1)).coef_ / unit, expected, rtol=1e-6)


@pytest.mark.parametrize("power", [0, 3, 4])
def test_a_deviance_that_is_not_convex_falls_to_a_stationary_point(power, capsys):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(60, 2))
        y = np.exp(x @ [1, -1] + rng.normal(size=60))
        model = TweedieRegressor(power=power, link="log", alpha=0, verbose=1).fit(x, y)
        costs = [float(line.split()[-1]) for line in capsys.readouterr().out.splitlines()]
        assert np.diff(costs).max() < 1e-9 * costs[0]
        slopes = (model.predict(x) - y) * model.predict(x) ** (1 - power)
        assert np.abs(slopes @ x).max() < 1e-7 * np.abs(slopes).sum()


@pytest.mark.usefixtures("_either_solver")
def test_the_rounding_of_a_float32_total_is_not_fitted(rng):
    parts = (1e5 + rng.normal(size=(len(X), 2))).astype(np.float32)
    whole, model = np.column_stack([parts, parts.sum(axis=1)]), PoissonRegressor(alpha=0)
    expected = model.fit(parts, VISITS).predict(parts)
    assert_allclose(model.fit(whole, VISITS).predict(whole), expected, rtol=3e-3)


def test_mostly_zeros_an_elastic_net_and_many_columns(rng):
    wide = rng.normal(size=(400, 600))
    y = 1000 * rng.gamma(2 * rng.poisson(0.1 * np.exp(wide[:, :3].sum(axis=1) / 2)))
    model = TweedieRegressor(power=1.5, alpha=1.0, l1_ratio=0.5).fit(wide, y)
    assert np.mean(y == 0) > 0.8
    assert 10 < np.count_nonzero(model.coef_) < 400
    assert gap(model, wide, y, 1.5, 1.0, model.coef_, model.intercept_) < 1e-7


@pytest.mark.usefixtures("_either_solver")
@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
@pytest.mark.parametrize("power", [1, 1.5, 2, np.arange(1, 2.1, 0.1)[-1]])
def test_an_exact_fit_in_any_unit(power, unit):
    model = TweedieRegressor(power=power, alpha=0).fit(X, unit * np.exp(X @ np.full(9, 0.1)))
    assert_allclose(model.coef_, 0.1, rtol=1e-8)
    model.set_params(alpha=1, l1_ratio=1).fit(X, np.full(len(X), unit))
    assert_allclose(model.predict(X), unit)


@pytest.mark.parametrize("n_levels", [5, 150])
@pytest.mark.parametrize("level", [0, 3])
@pytest.mark.parametrize("name", ["Poisson", "Tweedie", "binomial"])
def test_a_level_of_zeros_is_named(name, level, n_levels):
    model, y, _ = MODELS[name]
    codes = np.arange(len(X)) % n_levels
    frame = pd.DataFrame({"x": X[:, 0], "g": pd.Categorical(codes)})
    y = np.where(codes == level, 0, y.clip(0.1, None if name != "binomial" else 0.9))
    with pytest.warns(ConvergenceWarning, match=rf"by column 'g\[{level}\]':.*no optimum"):
        clone(model).set_params(alpha=0).fit(frame, y)
    with pytest.warns(ConvergenceWarning, match=rf"by column 'g\[{level}\]':.*no optimum"):
        clone(model).set_params(penalty_factor={"g": 0}).fit(frame, y)


@pytest.mark.parametrize("form", ["array", "Dask"])
@pytest.mark.parametrize(
    ("name", "value"), [("Poisson", -1), ("gamma", 0), ("Tweedie", -0.5), ("binomial", 2)]
)
def test_a_value_out_of_range_has_its_row(name, value, form):
    model, y, _ = MODELS[name]
    is_bad = np.arange(len(y)) == 700
    with pytest.raises(ValueError, match=f"y is {value} at row 700"):
        clone(model).fit(FORMS[form](X), np.where(is_bad, value, y))
    with pytest.raises(ValueError, match=r"offset is -inf at row 700.*exposure of 0"):
        clone(model).fit(FORMS[form](X), y, offset=np.where(is_bad, -np.inf, 0))


def test_what_has_no_fit():
    with pytest.raises(ValueError, match="mean of y is 0"):
        PoissonRegressor().fit(X, 0 * VISITS)
    with pytest.raises(ValueError, match="offset as a logarithm"):
        PoissonRegressor().fit(X, VISITS, offset=1000.0 * np.arange(len(X)))
    with pytest.raises(ValueError, match="power must be"):
        TweedieRegressor(power="1").fit(X, VISITS)
    with pytest.raises(ValueError, match="Lasso takes no offset"):
        fit_path(Lasso(), X, VISITS, offset=OFFSET)


def test_a_model_with_an_offset_needs_one():
    model = pickle.loads(pickle.dumps(PoissonRegressor(alpha=0).fit(X, VISITS, offset=OFFSET)))
    for call in (
        model.predict,
        lambda X: model.score(X, VISITS),
        lambda X: model.summary(X, VISITS),
    ):
        with pytest.raises(ValueError, match="fitted with an offset"):
            call(X)
    assert_allclose(model.predict(X, offset=0) * np.exp(OFFSET), model.predict(X, OFFSET))
    assert model.fit(X, VISITS).predict(X).shape == VISITS.shape


@pytest.mark.parametrize("name", ["Poisson", "gamma", "binomial"])
def test_the_null_model_of_the_score_has_the_offset(name):
    model, y, _ = MODELS[name]
    families = {"Poisson": sm.families.Poisson(), "binomial": sm.families.Binomial()}
    family = families.get(name, sm.families.Gamma(sm.families.links.Log()))
    whole, null = (
        sm.GLM(y, design, family, offset=2 * OFFSET).fit(tol=1e-13)
        for design in (sm.add_constant(X), np.ones(len(y)))
    )
    model = clone(model).set_params(alpha=0).fit(X, y, offset=2 * OFFSET)
    assert model.score(X, y, offset=2 * OFFSET) == pytest.approx(1 - whole.deviance / null.deviance)


def test_a_dask_frame_with_its_offset():
    frame = pd.DataFrame({"x": X[:, 0], "g": X[:, 1].astype(str) + "a", "y": VISITS, "o": OFFSET})
    lazy = dd.from_pandas(frame, npartitions=3)
    ours, theirs = (
        PoissonRegressor(alpha=0).fit(f[["x", "g"]], f.y, offset=f.o) for f in (lazy, frame)
    )
    expected = theirs.predict(frame[["x", "g"]], frame.o)
    assert_allclose(ours.predict(lazy[["x", "g"]], lazy.o).compute(), expected)
    assert_allclose(ours.predict(lazy[["x", "g"]], OFFSET).compute(), expected)
    assert ours.score(lazy[["x", "g"]], lazy.y, offset=lazy.o) == pytest.approx(
        theirs.score(frame[["x", "g"]], frame.y, offset=frame.o)
    )
    with pytest.warns(UserWarning, match="offset has the index of X in another order"):
        theirs.predict(frame[["x", "g"]], frame.o[::-1])


def test_the_offset_is_routed():
    with config_context(enable_metadata_routing=True):
        model = PoissonRegressor().set_fit_request(offset=True).set_score_request(offset=True)
        scores = cross_val_score(model, X, VISITS, params={"offset": OFFSET}, cv=KFold(2))
        pipeline = make_pipeline(StandardScaler(), model.set_predict_request(offset=True))
        pipeline.fit(X, VISITS, offset=OFFSET)
        assert_allclose(pipeline.predict(X, offset=1.0), np.e * pipeline.predict(X, offset=0))
    first, second = np.array_split(np.arange(len(X)), 2)
    model.fit(X[second], VISITS[second], offset=OFFSET[second])
    assert scores[0] == model.score(X[first], VISITS[first], offset=OFFSET[first])


def deviance_with_offset(model, X, y, sample_weight, offset):
    options = {"sample_weight": sample_weight, "power": model.power}
    return -metrics.mean_tweedie_deviance(y, model.predict(X, offset), **options)


@pytest.mark.parametrize(
    ("power", "form", "scoring"),
    [
        *((1.5, form, None) for form in FORMS),
        (0, "array", None),
        (1, "array", "neg_mean_poisson_deviance"),
        (1.5, "array", deviance_with_offset),
    ],
)
def test_a_search_is_that_over_the_plain_estimator(power, form, scoring):
    options = {"l1_ratio": [0, 1], "alphas": [3, 0.1, 1e-3], "cv": 3, "scoring": scoring}
    search = TweedieRegressorCV(power=power, tol=1e-6, **options)
    search.fit(FORMS[form](X), VISITS, WEIGHTS, offset=OFFSET)
    expected = np.empty((2, 3, 3))
    for i, j, k in np.ndindex(expected.shape):
        train, test = list(KFold(3).split(X))[k]
        model = TweedieRegressor(power=power, l1_ratio=i, alpha=options["alphas"][j], tol=1e-6)
        model.fit(X[train], VISITS[train], WEIGHTS[train], OFFSET[train])
        held_out = X[test], VISITS[test], WEIGHTS[test], OFFSET[test]
        expected[i, j, k] = -deviance_with_offset(model, *held_out)
    assert_allclose(search.deviance_path_, expected, rtol=1e-5)
    i, j = np.unravel_index(expected.mean(axis=2).argmin(), (2, 3))
    assert (search.l1_ratio_, search.alpha_) == (i, options["alphas"][j])
    model.set_params(l1_ratio=i, alpha=search.alpha_).fit(FORMS[form](X), VISITS, WEIGHTS, OFFSET)
    assert_array_equal(search.predict(X, OFFSET), model.predict(X, OFFSET))
    assert search.plot().get_ylabel().startswith("held-out")


def test_a_scorer_cannot_leave_out_the_offset():
    search = TweedieRegressorCV(power=1, alphas=3, scoring=lambda model, X, y: model.score(X, y))
    with pytest.raises(ValueError, match="must take offset="):
        search.fit(X, VISITS, offset=OFFSET)
