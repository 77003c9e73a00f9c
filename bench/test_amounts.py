"""Counts and amounts: fits to a gap of 1e-6, and unpenalised fits with robust errors."""

import functools

import glum
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn import linear_model, metrics

import fastgd
from bench.optimum import Problem
from bench.path_problems import table

pytestmark = [pytest.mark.all_cores, pytest.mark.filterwarnings("ignore")]

POWERS = {"Poisson": 1, "Gamma": 2, "Tweedie": 1.5}
ALPHA = 1e-4


def synthetic(m, n):
    """Correlated columns of mixed units. The result has counts, and positive amounts."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(m, n)) + 0.5 * rng.normal(size=(m, 1))
    means = np.exp(X @ rng.normal(size=n) * 0.7 / n**0.5)
    return X * np.geomspace(0.1, 100, n), rng.poisson(means), means * rng.gamma(2, 0.5, m)


def flights():
    """The minutes of delay, and those in the air."""
    frame = table("nycflights13", "flights").dropna(subset="arr_delay")
    X = frame[["distance", "sched_dep_time", "day", "carrier", "origin", "month"]]
    X = pd.get_dummies(X, columns=["carrier", "origin", "month"], drop_first=True)
    return X, frame.arr_delay.clip(0), frame.air_time


def visits():
    frame = table("AER", "NMES1988")
    X = pd.get_dummies(frame.loc[:, "health":], drop_first=True)
    return X, frame.visits, frame.visits + 1


def crimes():
    frame = table("AER", "Guns")
    X = frame[["prisoners", "afam", "cauc", "male", "population", "income", "density"]]
    return X.iloc[::8], frame.murder.iloc[::8] // 4, frame.violent.iloc[::8]


DATA = {
    "synthetic": functools.partial(synthetic, 300_000, 25),
    "synthetic, larger": functools.partial(synthetic, 1_000_000, 50),
    "flights": flights,
    "NMES1988": visits,
    "Guns": crimes,
}
LARGE, QUICK = list(DATA)[:3], ("synthetic", "Guns")


class Amounts(Problem):
    def __init__(self, data, family):
        X, counts, amounts = (np.ascontiguousarray(own, float) for own in DATA[data]())
        targets = {"Gamma": amounts, "Logistic": (counts > 0) * 1.0, "Linear": amounts}
        targets["Tweedie"] = counts * amounts / amounts.mean()
        self.X, self.y, self.family = X, targets.get(family, counts), family
        self.name = f"{family}, {data}: {len(X):,} x {X.shape[1]}"
        self.best_peer_seconds = np.inf

    def with_sklearn(self, tol):
        options = {"alpha": ALPHA, "solver": "newton-cholesky", "tol": tol}
        return penalised(linear_model, self.family, **options).fit(self.X, self.y)

    def with_glum(self, tol):
        family = glum.TweedieDistribution(POWERS[self.family])
        options = {"alpha": ALPHA, "l1_ratio": 0, "link": "log", "gradient_tol": tol}
        return glum.GeneralizedLinearRegressor(family=family, **options).fit(self.X, self.y)

    @functools.cached_property
    def optimum(self):
        return self.objective(self.with_sklearn(1e-11))

    def objective(self, model):
        means = np.exp(self.X @ model.coef_ + model.intercept_)
        deviance = metrics.mean_tweedie_deviance(self.y, means, power=POWERS[self.family])
        return (deviance + ALPHA * model.coef_ @ model.coef_) / 2

    def errors(self):
        others = {
            "Linear": fastgd.LinearRegression(),
            "Logistic": fastgd.LogisticRegression(np.inf),
        }
        model = others.get(self.family) or penalised(fastgd, self.family, alpha=0)
        return model.fit(self.X, self.y).summary(self.X, self.y, cov="HC0").std_err

    def errors_by_statsmodels(self, by_glm):
        """Its column of ones is added before the clock starts."""
        y, design, log = self.y, sm.add_constant(self.X), sm.families.links.Log()
        models = {"Linear": sm.OLS, "Logistic": sm.Logit, "Poisson": sm.Poisson}
        family = sm.families.Gamma(log) if self.family == "Gamma" else sm.families.Tweedie(log, 1.5)
        if by_glm:
            families = {"Poisson": sm.families.Poisson(), "Logistic": sm.families.Binomial()}
            build = functools.partial(sm.GLM, family=families.get(self.family, family))
        else:
            build = models[self.family]

        def fit():
            fitted = build(y, design).fit(cov_type="HC0", disp=False)
            # It computes these on demand. A summary has them, and the null deviance too.
            return (fitted.bse, fitted.pvalues, fitted.conf_int(), fitted.aic)[0]

        return fit


def penalised(library, family, **options):
    power = {"power": POWERS[family]} if family == "Tweedie" else {}
    return getattr(library, f"{family}Regressor")(**power, **options)


def cases(names, libraries):
    return [
        pytest.param(data, family, library, marks=() if data in QUICK else pytest.mark.full)
        for data in names
        for family, peers in libraries.items()
        for library in ("fastgd", *peers)
    ]


problem_of = functools.lru_cache(1)(Amounts)


@pytest.mark.parametrize(
    ("data", "family", "library"), cases(LARGE, dict.fromkeys(POWERS, ("scikit-learn", "glum")))
)
def test_fit(data, family, library, measure):
    problem = problem_of(data, family)
    if library == "fastgd":
        call = functools.partial(penalised(fastgd, family, alpha=ALPHA).fit, problem.X, problem.y)
    else:
        call = problem.loosest_fit(problem.with_glum if library == "glum" else problem.with_sklearn)
    measure(call, problem.check, "amounts", problem.name, library)


OWN, GLM = "statsmodels", "statsmodels GLM"
METHODS = {"Linear": [OWN], "Logistic": [OWN, GLM], "Poisson": [OWN, GLM], "Gamma": [GLM]}


@pytest.mark.parametrize(
    ("data", "family", "library"),
    cases([data for data in DATA if "larger" not in data], METHODS | {"Tweedie": [GLM]}),
)
def test_robust_errors(data, family, library, measure):
    problem = problem_of(data, family)
    theirs = problem.errors_by_statsmodels(library == GLM or family in ("Gamma", "Tweedie"))
    ours, other = (problem.errors, theirs) if library == "fastgd" else (theirs, problem.errors)

    def check(errors):
        np.testing.assert_allclose(errors, other(), rtol=1e-4)  # statsmodels' default tolerance

    measure(ours, check, "errors", problem.name, library)
