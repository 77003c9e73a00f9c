"""Standard errors against statsmodels, and against their definitions where it has none."""

import pickle
import warnings

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, sparse, special, stats
from sklearn.base import clone
from sklearn.datasets import load_iris

from fastgd import (
    BinomialRegressor,
    GammaRegressor,
    Lasso,
    LassoCV,
    LinearRegression,
    LogisticRegression,
    PoissonRegressor,
    Ridge,
    TweedieRegressor,
)

_visits = sm.datasets.randhie.load()
X, VISITS = _visits.exog.to_numpy()[::10], _visits.endog.to_numpy()[::10] * 1.0
ROWS = np.arange(len(X))
WEIGHTS, OFFSET, GROUPS = 1.0 + ROWS % 4, np.sin(ROWS) / 2, ROWS // 45
LOG, F = sm.families.links.Log(), sm.families
MODELS = {
    "linear": (LinearRegression(), VISITS, None),
    "logistic": (LogisticRegression(C=np.inf), (VISITS > 1) * 1, F.Binomial()),
    "Poisson": (PoissonRegressor(alpha=0), VISITS, F.Poisson()),
    "gamma": (GammaRegressor(alpha=0), VISITS + 1, F.Gamma(LOG)),
    "Tweedie": (TweedieRegressor(power=1.4, alpha=0), VISITS, F.Tweedie(LOG, 1.4)),
    "inverse Gaussian": (TweedieRegressor(power=3, alpha=0), VISITS + 1, F.InverseGaussian(LOG)),
    "gamma, identity": (
        TweedieRegressor(power=2, link="identity", alpha=0),
        VISITS + 1,
        F.Gamma(F.links.Identity()),
    ),
}
COVARIANCES = ["classical", "HC0", "HC1", "HC2", "HC3", "cluster"]


def summary(model, X, y, cov="classical", groups=GROUPS, **given):
    groups = groups if cov == "cluster" else None
    return clone(model).fit(X, y, **given).summary(X, y, cov=cov, groups=groups, **given)


def options_of(cov):
    if cov == "cluster":
        return {"cov_type": cov, "cov_kwds": {"groups": GROUPS}}
    return {"cov_type": "nonrobust" if cov == "classical" else cov}


def assert_tables_agree(ours, theirs):
    assert_allclose(ours.coef, np.ravel(theirs.params, "F"), rtol=1e-6)
    assert_allclose(ours.std_err, np.ravel(theirs.bse, "F"), rtol=1e-6)
    assert_allclose(ours.p_value, np.ravel(theirs.pvalues, "F"), rtol=1e-6, atol=1e-12)
    intervals = np.reshape(theirs.conf_int(), (-1, 2)).T
    assert_allclose([ours.ci_low, ours.ci_high], intervals, rtol=1e-6, atol=1e-8)
    assert (ours.n_rows, ours.df_residual) == (theirs.nobs, theirs.df_resid)
    assert_allclose([ours.log_likelihood, ours.aic], [theirs.llf, theirs.aic], rtol=1e-6)


@pytest.mark.parametrize("cov", COVARIANCES)
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_least_squares_is_statsmodels(cov, weights, fit_intercept):
    model = LinearRegression(fit_intercept=fit_intercept)
    ours = summary(model, X, VISITS, cov, sample_weight=weights)
    design = sm.add_constant(X) if fit_intercept else X
    theirs = sm.WLS(VISITS, design, 1.0 if weights is None else weights)
    theirs = theirs.fit(use_t=True, **options_of(cov))
    assert_tables_agree(ours, theirs)
    assert_allclose(
        [ours.r2, ours.bic, ours.dispersion], [theirs.rsquared, theirs.bic, theirs.scale]
    )


@pytest.mark.filterwarnings("ignore:.*link function does not respect", "ignore:cov_type not fully")
@pytest.mark.parametrize("cov", ["classical", "HC0", "cluster"])
@pytest.mark.parametrize("is_plain", [True, False])
@pytest.mark.parametrize("name", list(MODELS)[1:])
def test_each_family_is_statsmodels(name, is_plain, cov):
    model, y, family = MODELS[name]
    weights = None if is_plain else WEIGHTS
    offset = {} if is_plain or name in ("logistic", "gamma, identity") else {"offset": OFFSET}
    ours = summary(model, X, y, cov, sample_weight=weights, **offset)
    use_t = cov == "cluster" or name not in ("logistic", "Poisson")
    theirs = sm.GLM(y, sm.add_constant(X), family, var_weights=weights, **offset)
    theirs = theirs.fit(use_t=use_t, tol=1e-13, tol_criterion="params", **options_of(cov))
    assert_tables_agree(ours, theirs)
    assert_allclose(
        [ours.deviance, ours.null_deviance, ours.bic, ours.dispersion * ours.df_residual],
        [theirs.deviance, theirs.null_deviance, theirs.bic_llf, theirs.pearson_chi2],
        rtol=1e-6,
    )


def test_proportions_are_statsmodels_successes_and_failures():
    data = sm.datasets.star98.load()
    counts, design = data.endog.to_numpy(), data.exog.to_numpy()
    trials = counts.sum(axis=1)
    ours = summary(BinomialRegressor(alpha=0), design, counts[:, 0] / trials, sample_weight=trials)
    theirs = sm.GLM(counts, sm.add_constant(design), F.Binomial()).fit(tol=1e-13)
    assert_tables_agree(ours, theirs)
    assert ours.deviance == pytest.approx(theirs.deviance)
    assert "look too small" in str(ours)


CLASSES = np.digitize(VISITS, [1, 3, 7])


@pytest.mark.parametrize("cov", ["classical", "HC0"])
def test_the_multinomial_is_statsmodels(cov):
    ours = summary(LogisticRegression(C=np.inf), X[:, :6], CLASSES, cov)
    theirs = sm.MNLogit(CLASSES, sm.add_constant(X[:, :6]))
    theirs = theirs.fit(disp=False, tol=1e-13, **options_of(cov))
    assert_tables_agree(ours, theirs)
    assert ours.r2 == pytest.approx(theirs.prsquared)
    assert ours.names[[0, 1, 7]].tolist() == ["1: intercept", "1: x0", "2: intercept"]


def by_definition(design, information, observed, slopes, cov):
    """From each row's matrices and vector by its scores, weights included."""
    m, k = slopes.shape
    rows = [np.kron(np.eye(k), x) for x in design]
    inverse, bread = (
        np.linalg.inv(sum(x.T @ w @ x for x, w in zip(rows, each, strict=True)))
        for each in (information, observed)
    )
    power = {"HC2": 0.5, "HC3": 1.0}.get(cov, 0)
    scores = np.array(
        [
            x.T @ linalg.fractional_matrix_power(np.eye(k) - w @ x @ inverse @ x.T, -power).real @ r
            for x, w, r in zip(rows, information, slopes, strict=True)
        ]
    )
    scale = m / (m - len(bread)) if cov == "HC1" else 1.0
    if cov == "cluster":
        scores = pd.DataFrame(scores).groupby(GROUPS[:m]).sum().to_numpy()
        scale = len(scores) / (len(scores) - 1) * (m - 1) / (m - len(bread))
    return scale * bread @ scores.T @ scores @ bread


@pytest.mark.parametrize("cov", ["HC1", "HC2", "HC3", "cluster"])
@pytest.mark.parametrize("name", ["logistic", "Poisson", "gamma", "multinomial"])
def test_the_corrections_are_their_definitions(name, cov):
    model, y, _ = MODELS.get(name, (MODELS["logistic"][0], CLASSES, None))
    some, y, weights = X[:300, [0, 3, 5]], y[:300], WEIGHTS[:300]
    ours = summary(model, some, y, cov, GROUPS[:300], sample_weight=weights)
    design = sm.add_constant(some)
    scores = design @ ours.coef.reshape(-1, 4).T
    if name in ("logistic", "multinomial"):
        p = special.softmax(np.column_stack([0 * y, scores]), axis=1)[:, 1:]
        slopes = p - np.eye(y.max() + 1)[y, 1:]
        information = observed = np.array([np.diag(row) - np.outer(row, row) for row in p])
    elif name == "Poisson":
        slopes, information = np.exp(scores) - y[:, None], np.exp(scores)[:, None]
        observed = information
    else:
        observed = (y[:, None] / np.exp(scores))[:, None]
        slopes, information = 1 - observed[:, 0], np.ones_like(observed)
    w = weights[:, None, None]
    expected = by_definition(design, w * information, w * observed, w[:, 0] * slopes, cov)
    assert_allclose(ours.covariance, expected, rtol=1e-7)
    df = {"cluster": 6}.get(cov, 296 if name == "gamma" else np.inf)
    assert_allclose(ours.p_value, 2 * stats.t.sf(np.abs(ours.statistic), df))
    assert_allclose(ours.ci_high - ours.coef, stats.t.ppf(0.975, df) * ours.std_err)


@pytest.mark.parametrize("cov", ["classical", "HC3", "cluster"])
@pytest.mark.parametrize("form", ["frame", "sparse", "Dask", "Dask frame"])
@pytest.mark.parametrize("name", ["linear", "gamma", "multinomial"])
def test_every_form_gives_the_table_of_the_array(name, form, cov):
    model, y, _ = MODELS.get(name, (MODELS["logistic"][0], CLASSES, None))
    frame = pd.DataFrame({"g": np.array(list("cab"))[ROWS % 3], "x": X[:, 0], "t": 1e6 + X[:, 5]})
    array = np.column_stack([frame.g == "b", frame.g == "c", frame.x, frame.t])
    given = {
        "frame": frame,
        "sparse": sparse.csr_array(array),
        "Dask": da.from_array(array, chunks=(500, -1)),
        "Dask frame": dd.from_pandas(frame, npartitions=3),
    }[form]
    labels, weights = [f"town {g}" for g in GROUPS], (WEIGHTS - 1) * (GROUPS != 3)
    ours = summary(model, given, y, cov, labels, sample_weight=weights)
    kept = weights > 0
    expected = summary(model, array[kept], y[kept], cov, GROUPS[kept], sample_weight=weights[kept])
    assert_allclose(ours.to_frame(), expected.to_frame(), rtol=1e-6)
    assert (ours.df, ours.aic) == (expected.df, pytest.approx(expected.aic))
    if "frame" in form and name != "multinomial":
        assert ours.names.tolist() == ["intercept", "g[b]", "g[c]", "x", "t"]


def test_hundreds_of_nested_levels():
    frame = pd.DataFrame({"x": X[:, 5], "town": ROWS % 200, "land": ROWS % 4})
    frame = frame.astype({"town": "category", "land": "category"})
    ours = summary(LinearRegression(), frame, VISITS, "cluster")
    design = sm.add_constant(pd.get_dummies(frame[["x", "town"]], drop_first=True) * 1.0)
    theirs = sm.OLS(VISITS, design).fit(**options_of("cluster"))
    assert ours.std_err[1] == pytest.approx(theirs.bse["x"])
    assert ours.std_err[ours.names == "town[8]"] == pytest.approx(theirs.bse["town_8"])
    assert {"town[7]", "land[3]"} < set(ours.collinear)


@pytest.mark.parametrize("cov", ["classical", "HC3", "cluster"])
def test_powers_of_x_keep_their_digits(cov, rng):
    """The last coefficient is the same in an orthogonal basis, up to a known factor."""
    x = np.linspace(2, 4, 225)
    y, degree = np.sin(3 * x) + rng.normal(size=len(x)) / 100, 8
    ours = summary(LinearRegression(), np.vander(x, degree + 1)[:, -2::-1], y, cov, ROWS[:225] % 30)
    basis = np.polynomial.chebyshev.chebvander(x - 3, degree)[:, 1:]
    easy = summary(LinearRegression(), basis, y, cov, ROWS[:225] % 30)
    assert ours.std_err[-1] == pytest.approx(easy.std_err[-1] * 2 ** (degree - 1), 1e-6)


@pytest.mark.parametrize("name", ["linear", "logistic", "Poisson"])
@pytest.mark.parametrize("cov", ["classical", "HC3"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_collinear_columns_are_named_and_the_others_right(name, cov, dtype):
    model, y, _ = MODELS[name]
    plain = (X[:, [0, 2, 5]] * [1, 1e-3, 1]).astype(dtype)
    whole = np.column_stack([plain, plain[:, 0] + plain[:, 1], 0 * plain[:, 0]])
    ours, expected = summary(model, whole, y, cov), summary(model, plain, y, cov)
    assert ours.collinear.tolist() == ["x0", "x1", "x3", "x4"]
    assert np.isnan(ours.to_frame().iloc[[1, 2, 4, 5], 1:]).all(axis=None)
    assert_allclose(ours.std_err[[0, 3]], expected.std_err[[0, 3]], rtol=1e-4)
    assert ours.df_residual == expected.df_residual
    assert "Collinear, so without standard errors: x0, x1, x3, x4." in str(ours)


@pytest.mark.parametrize("name", ["linear", "Poisson"])
def test_a_float32_total_of_columns_far_from_zero_is_collinear(name, rng):
    parts = (1e5 + rng.normal(size=(len(X), 2))).astype(np.float32)
    whole = np.column_stack([parts, parts.sum(axis=1), X[:, 5].astype(np.float32)])
    table = summary(MODELS[name][0], whole, VISITS)
    assert table.collinear.tolist() == ["x0", "x1", "x2"]


def test_an_exact_fit_that_was_iterated_to(rng):
    wide = sparse.random_array((8000, 900), density=0.005, rng=rng, format="csr")
    assert summary(LinearRegression(), wide, wide @ rng.normal(size=900)).std_err.max() < 1e-8


def test_too_many_coefficients():
    model = LinearRegression()
    model.coef_, model.intercept_ = np.zeros(7000), 0.0
    with pytest.raises(ValueError, match="up to 7000 coefficients"):
        model.summary(sparse.eye_array(7000), np.arange(7000))


def test_a_constant_column_and_empty_sparse_ones():
    assert summary(LinearRegression(), sm.add_constant(X), VISITS).collinear.tolist() == [
        "intercept",
        "x0",
    ]
    padded = sparse.hstack([sparse.csr_array((len(X), 3)), X])
    ours, expected = (summary(LinearRegression(), own, VISITS) for own in (padded, X))
    assert ours.collinear.tolist() == ["x0", "x1", "x2"]
    assert_allclose(np.delete(ours.std_err, [1, 2, 3]), expected.std_err)


def test_all_levels_stand_for_the_intercept():
    frame = pd.DataFrame({"g": pd.Categorical(ROWS % 3), "x": X[:, 5]})
    ours, usual = (summary(LinearRegression(fit_intercept=i), frame, VISITS) for i in (False, True))
    assert ours.names.tolist() == ["g[0]", "g[1]", "g[2]", "x"]
    assert ours.r2 == pytest.approx(usual.r2)


def test_models_that_are_fitted_apart():
    both = summary(LinearRegression(), X, np.column_stack([VISITS, CLASSES]), "HC1")
    second = summary(LinearRegression(), X, CLASSES, "HC1")
    assert_allclose(both.covariance[10:, 10:], second.covariance)
    assert np.isnan(both.covariance[:10, 10:]).all()
    assert (both.names[10], both.r2[1]) == ("y1: intercept", pytest.approx(second.r2))
    model = LogisticRegression(C=np.inf, multi_class="ovr")
    each = summary(model, X[:, :3], CLASSES)
    assert_allclose(each.std_err[4:8], summary(model, X[:, :3], CLASSES == 1).std_err)
    assert "each class against the rest" in str(each)


@pytest.mark.parametrize(
    "model",
    [
        Ridge(0),
        Lasso(0),
        Ridge(penalty_factor=np.zeros(9)),
        TweedieRegressor(alpha=0),
        LassoCV(alphas=[0]),
    ],
)
def test_any_unpenalised_fit_has_a_summary(model):
    expected = summary(LinearRegression(), X, VISITS)
    assert_allclose(summary(model, X, VISITS).to_frame(), expected.to_frame(), rtol=1e-8)


@pytest.mark.parametrize(
    "model", [Ridge(), Lasso(1e-9), LassoCV(), PoissonRegressor(), LogisticRegression(C=1e9)]
)
def test_a_penalised_model_has_none(model):
    with pytest.raises(ValueError, match=r"is penalised.*Fit without a penalty"):
        summary(model, X, CLASSES)


@pytest.mark.parametrize("name", MODELS)
def test_other_data_is_refused(name):
    model, y, _ = MODELS[name]
    model = clone(model).fit(X, y)
    for other in ({"X": X[1:], "y": y[1:]}, {"y": y[::-1]}, {"sample_weight": WEIGHTS}):
        with pytest.raises(ValueError, match="not the optimum of this data"):
            model.summary(**{"X": X, "y": y} | other)
    with pytest.raises(ValueError, match="other columns or levels"):
        model.summary(X[:, 1:], y)


def test_a_bound_that_holds_is_refused():
    with pytest.raises(ValueError, match="not the optimum"):
        summary(LinearRegression(positive=True), X, VISITS)


@pytest.mark.parametrize("level", [0, 2])
@pytest.mark.parametrize("n_levels", [4, 120])
@pytest.mark.parametrize("name", ["logistic", "Poisson", "Tweedie"])
def test_a_model_without_an_optimum_is_refused(name, n_levels, level):
    model, codes = MODELS[name][0], ROWS % n_levels
    frame = pd.DataFrame({"x": X[:, 5], "g": pd.Categorical(codes)})
    y = (ROWS // n_levels % 2) * (codes != level)
    with warnings.catch_warnings(action="ignore"):
        model = clone(model).fit(frame, y)
    with pytest.raises(ValueError, match=rf"by column 'g\[{level}\]':.*no standard errors"):
        model.summary(frame, y)


def test_complete_separation_is_refused_and_a_far_row_is_not():
    with warnings.catch_warnings(action="ignore"), pytest.raises(ValueError, match="no optimum"):
        summary(LogisticRegression(C=np.inf), *load_iris(return_X_y=True))
    model, y, _ = MODELS["logistic"]
    far = summary(model, np.append(X[:, 5], 1e6)[:, None], np.append(y, 1))
    assert_allclose(far.std_err, summary(model, X[:, [5]], y).std_err)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cov": "hc1"}, "cov must be one of"),
        ({"cov": "cluster"}, "go together"),
        ({"groups": GROUPS}, "go together"),
        ({"level": 95}, "level must lie"),
        ({"offset": OFFSET}, "takes no offset"),
        ({"cov": "cluster", "groups": 0 * GROUPS}, "one cluster"),
        ({"cov": "cluster", "groups": GROUPS[1:]}, "one value for each"),
        ({"cov": "cluster", "groups": np.where(ROWS == 7, np.nan, GROUPS)}, "groups.*row 7"),
        ({"cov": "cluster", "groups": ["a", "b", np.nan] + ["b"] * (len(X) - 3)}, "groups.*row 2"),
        (
            {"cov": "cluster", "groups": pd.Series(GROUPS, dtype="category").shift()},
            "groups.*row 0",
        ),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        LinearRegression().fit(X, VISITS).summary(X, VISITS, **options)


def test_what_the_residuals_cannot_tell():
    with pytest.raises(ValueError, match="no residual degrees of freedom"):
        summary(LinearRegression(), [[0], [1]], [1, 3])
    saturated = summary(PoissonRegressor(alpha=0), [[0], [1]], [4, 9])
    assert_allclose(saturated.std_err, np.sqrt([1 / 4, 1 / 4 + 1 / 9]))
    with pytest.raises(ValueError, match="leverage of 1"):
        summary(LinearRegression(), np.column_stack([X, ROWS == 5]), VISITS, "HC3")
    with pytest.raises(ValueError, match="Class weights"):
        summary(LogisticRegression(C=np.inf, class_weight="balanced"), X, VISITS > 1)
    exact = summary(LinearRegression(), X, X[:, 0] / 3 + 1)
    assert not exact.std_err.any()
    assert np.isnan([*exact.p_value, exact.log_likelihood]).all()
    means = summary(
        LinearRegression(), pd.DataFrame({"g": pd.Categorical(GROUPS)}), VISITS, "cluster"
    )
    assert np.isnan(means.p_value).all()
    assert "Resting on one cluster" in str(means)


@pytest.mark.parametrize("cov", ["HC1", "cluster"])
@pytest.mark.parametrize("name", ["linear", "Poisson"])
def test_a_coefficient_that_rests_on_one_row_or_cluster_has_no_test(name, cov):
    unit = GROUPS if cov == "cluster" else ROWS
    model, y = MODELS[name][0], VISITS + 1

    def untested(**columns):
        table = summary(model, pd.DataFrame({"x": X[:, 5], **columns}), y, cov)
        assert np.isfinite(table.std_err).all()
        return table.names[np.isnan(table.p_value)].tolist()

    assert untested(a=unit < 2, g=pd.Categorical(ROWS % 3)) == []
    assert untested(a=unit == 3, b=(unit == 4) * X[:, 0].max() * (ROWS - 200)) == ["a", "b"]
    assert untested(a=unit != 3) == ["intercept", "a"]
    assert untested(g=pd.Categorical(np.where(unit == 3, 9, ROWS % 3))) == ["g[9]"]
    assert untested(g=pd.Categorical(np.where(unit == 3, -1, ROWS % 2))) == [
        "intercept",
        "g[0]",
        "g[1]",
    ]


def test_a_row_that_is_predicted_very_badly(rng):
    x = np.append(rng.normal(size=20_000), -60)[:, None]
    y = np.append(rng.random(20_000) < special.expit(2 * x[:-1, 0]), 1)
    model = LogisticRegression(C=np.inf).fit(x, y)
    ours = model.summary(x, y, cov="HC0")
    assert ours.dispersion > 1e30
    assert_tables_agree(ours, sm.Logit(y, sm.add_constant(x)).fit(disp=False, cov_type="HC0"))
    with pytest.raises(ValueError, match="not the optimum"):
        model.summary(x[100:], y[100:])


def test_noise_far_under_the_spread_is_not_an_exact_fit(rng):
    t = np.arange(1000.0)[:, None] * 86400
    y = t[:, 0] * (1 + 2e-6) + 0.01 * rng.normal(size=1000)
    ours = summary(LinearRegression(), t, y)
    assert_allclose(ours.std_err, sm.OLS(y, sm.add_constant(t)).fit().bse, rtol=1e-5)
    low, high = str(ours).splitlines()[-2].split()[-2:]
    assert 1 < float(low) < float(high) < 1.00001


@pytest.mark.parametrize("power", [1.001, 1.01, 1.3, 1.9, 1.999])
@pytest.mark.parametrize("noise", [0.01, 1])
def test_the_tweedie_likelihood_is_that_of_a_poisson_sum_of_gammas(power, noise):
    y = 30 * np.exp(X[:40, 5] / 10 + noise * OFFSET[:40]) * (noise * ROWS[:40] < 38)
    model = TweedieRegressor(power=power, alpha=0).fit(X[:40, [5]], y)
    table, means = model.summary(X[:40, [5]], y), model.predict(X[:40, [5]])
    rates, total = means ** (2 - power) / (2 - power) / table.dispersion, 0.0
    for value, mean, rate in zip(y, means, rates, strict=True):
        counts = np.arange(max(int(rate - 40 * rate**0.5 - 300), 1), rate + 40 * rate**0.5 + 300)
        shape = (2 - power) / (power - 1)
        terms = stats.gamma.logpdf(value or 1, counts * shape, scale=mean / rate / shape)
        total += special.logsumexp(terms + stats.poisson.logpmf(counts, rate)) if value else -rate
    assert table.log_likelihood == pytest.approx(total, 1e-6, 1e-4)


@pytest.mark.parametrize(
    ("name", "cov"),
    [
        *((name, "classical") for name in ("linear", "logistic", "Poisson", "gamma")),
        ("linear", "HC3"),
        ("Poisson", "HC1"),
        ("linear", "cluster"),
    ],
)
def test_the_intervals_cover(name, cov, rng):
    """With unequal variances for the robust errors, and shared shocks for the clustered ones."""
    m, truth, covered = 400, np.array([0.3, 0.4, -0.2]), []
    for _ in range(400):
        groups = np.arange(m) % 50
        x = rng.normal(size=(m, 2)) + (cov == "cluster") * rng.normal(size=(50, 2))[groups]
        scores, noise = truth[0] + x @ truth[1:], rng.normal(size=m)
        noise = {"HC3": noise * x[:, 0], "cluster": noise + noise[groups]}.get(cov, noise)
        y = {
            "linear": scores + noise,
            "logistic": rng.random(m) < special.expit(scores),
            "Poisson": rng.poisson(np.exp(scores) * (rng.gamma(1, size=m) if cov == "HC1" else 1)),
            "gamma": np.exp(scores) * rng.gamma(3, 1 / 3, m),
        }[name]
        table = summary(MODELS[name][0], x, y, cov, groups)
        covered.append((table.ci_low < truth) & (truth < table.ci_high))
    assert np.mean(covered) == pytest.approx(0.95, abs=0.02)


def test_the_table_as_text_html_frame_and_picture():
    frame = pd.DataFrame({"$a$ & b": X[:, 5], "g": np.where(ROWS % 2, "<b>\nold", "<a>")})
    table = pickle.loads(pickle.dumps(summary(PoissonRegressor(alpha=0), frame, VISITS, "HC1")))
    title, _, _, _, header, _, *lines, _ = str(table).splitlines()
    assert title == "Poisson regression: 2,019 rows, 2,016 residual df, HC1 errors"
    assert " ".join(header.split()) == "coef std err z p rate ratio 95% low high"
    assert {len(line) for line in lines} == {len(header)}
    assert float(lines[1].split()[-3]) == pytest.approx(np.exp(table.coef[1]), 1e-3)
    page = table._repr_html_()
    assert "g[&lt;b&gt; old]" in page
    assert "$a$ &amp; b" in page
    assert_array_equal(table.to_frame().ratio_high, np.exp(table.ci_high))
    ax = table.plot()
    ax.figure.canvas.draw()
    assert [label.get_text() for label in ax.get_yticklabels()] == [r"\$a\$ & b", "g[<b>\nold]"]
    assert_allclose(
        ax.collections[0].get_segments()[0][:, 0], np.exp([table.ci_low, table.ci_high])[:, 1]
    )
