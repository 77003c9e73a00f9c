"""The estimators inside scikit-learn, and beside their namesakes."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context, linear_model
from sklearn.calibration import CalibratedClassifierCV
from sklearn.callback import FitCallback, ProgressBar
from sklearn.datasets import load_diabetes, load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import fastgd

NAMES = ["LogisticRegression", "Ridge", "LinearRegression"]
ALL_NAMES = [*NAMES, "Lasso", "ElasticNet", "LassoCV", "ElasticNetCV", "RidgeCV"]
ALL_NAMES += ["LogisticRegressionCV", "PoissonRegressor", "GammaRegressor", "TweedieRegressor"]
ALL_NAMES += ["TweedieRegressorCV"]


class SquashedBinomial(fastgd.BinomialRegressor):
    """The checks have no tag for a y within [0, 1], so this brings theirs into that range."""

    def fit(self, X, y, sample_weight=None):
        return super().fit(X, self.squashed(y), sample_weight)

    def score(self, X, y, sample_weight=None):
        return super().score(X, self.squashed(y), sample_weight)

    @staticmethod
    def squashed(y):
        if y is None:
            return y
        return np.asarray(y) / (1 + np.abs(np.nan_to_num(np.asarray(y), posinf=0)))


VARIANTS = [
    SquashedBinomial(),
    fastgd.TweedieRegressor(power=1.5, l1_ratio=0.5),
    fastgd.TweedieRegressorCV(power=1, alphas=10),
    fastgd.LogisticRegression(multi_class="ovr"),
    fastgd.LogisticRegression(l1_ratio=0.9, standardize=True),
    fastgd.Lasso(positive=True, standardize=True),
    fastgd.RidgeCV(cv=3),
]


@estimator_checks.parametrize_with_checks(
    [*VARIANTS, *(getattr(fastgd, name)() for name in ALL_NAMES)]
)
def test_estimator_checks(estimator, check):
    if "sample_weight_equivalence" in check.func.__name__ and hasattr(estimator, "tol"):
        estimator.set_params(tol=1e-10)
    check(estimator)


@pytest.mark.parametrize("name", ALL_NAMES)
def test_feature_names(name):
    estimator_checks.check_dataframe_column_names_consistency(name, getattr(fastgd, name)())


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("y_shape", [(-1,), (-1, 1), (-1, 2)], ids=str)
@pytest.mark.filterwarnings("ignore:A column-vector y")
def test_parameters_attributes_and_methods_are_those_of_the_namesake(name, fit_intercept, y_shape):
    X, y = load_iris(return_X_y=True, as_frame=True)
    if y_shape[-1] == 2:
        y = y == 1 if name == "LogisticRegression" else np.column_stack([y, y**2])
    else:
        y = y.to_numpy().reshape(y_shape)
    exact = {"solver": "newton-cholesky", "tol": 1e-11} if name == "LogisticRegression" else {}
    theirs, ours = (
        getattr(module, name)(fit_intercept=fit_intercept, **exact).fit(X, y)
        for module in (linear_model, fastgd)
    )
    type(ours)(**theirs.get_params()).fit(X, y)
    for attribute in vars(theirs).keys() - theirs.get_params().keys():
        if not attribute.startswith("_") and getattr(theirs, attribute) is not None:
            assert np.shape(getattr(ours, attribute)) == np.shape(getattr(theirs, attribute))
    for attribute in ("coef_", "intercept_", "rank_", "singular_"):
        assert_allclose(getattr(ours, attribute, 0), getattr(theirs, attribute, 0), atol=1e-7)
    for method, _ in inspect.getmembers(type(theirs), inspect.isfunction):
        assert method.startswith("_") or hasattr(ours, method)
        if method.startswith(("predict", "decision")):
            assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), 1e-6, strict=True)
    weights = np.arange(150) % 4
    assert ours.score(X, y, weights) == pytest.approx(theirs.score(X, y, weights))


def test_grid_search_over_a_pipeline():
    X, y = load_iris(return_X_y=True)
    ours, theirs = (
        GridSearchCV(
            make_pipeline(StandardScaler(), module.LogisticRegression(tol=1e-8)),
            {"logisticregression__C": [0.01, 1, 100]},
            scoring="neg_log_loss",
            n_jobs=2,
        ).fit(X, y)
        for module in (fastgd, linear_model)
    )
    assert_allclose(*(search.cv_results_["mean_test_score"] for search in (ours, theirs)), 1e-3)


def test_grid_search_over_ridge():
    X, y = load_diabetes(return_X_y=True)
    ours, theirs = (
        GridSearchCV(module.Ridge(), {"alpha": [0.001, 0.1, 10]}, n_jobs=2).fit(X, y)
        for module in (fastgd, linear_model)
    )
    assert ours.best_score_ == pytest.approx(theirs.best_score_, rel=1e-10)


def test_calibration():
    X, y = load_iris(return_X_y=True)
    ours, theirs = (
        CalibratedClassifierCV(module.LogisticRegression(solver="newton-cg", tol=1e-9)).fit(X, y)
        for module in (fastgd, linear_model)
    )
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-4)


class Scorer(FitCallback):
    def __init__(self, stops=False):
        self.stops, self.scores = stops, []

    def setup(self, estimator, context): ...
    def teardown(self, estimator, context): ...
    def on_fit_task_begin(self, estimator, context): ...
    def on_fit_task_end(self, estimator, context, *, X=None, y=None, fitted_estimator=None):
        self.scores.append(fitted_estimator.score(X, y))
        return self.stops


@pytest.mark.parametrize("multi_class", ["multinomial", "ovr"])
@pytest.mark.parametrize("routing", [False, True])
def test_callbacks_follow_the_fit(multi_class, routing, capsys):
    X, y = load_iris(return_X_y=True)
    model, scorer = fastgd.LogisticRegression(multi_class=multi_class), Scorer()
    with config_context(enable_metadata_routing=routing):
        plain = model.fit(X, y, y + 1).coef_
        model.set_callbacks(ProgressBar(), scorer).fit(X, y, y + 1)
    assert_array_equal(model.coef_, plain)
    assert "100%" in capsys.readouterr().out
    assert len(scorer.scores) == model.n_iter_.sum() + 1
    assert scorer.scores[0] < scorer.scores[-1] == model.score(X, y)


def test_a_callback_can_stop_the_fit():
    model = fastgd.LogisticRegression().set_callbacks(Scorer(stops=True))
    assert model.fit(*load_iris(return_X_y=True)).n_iter_.tolist() == [1]


def test_alpha_is_the_inverse_of_C():
    X, y = load_iris(return_X_y=True)
    by_alpha, by_C = (fastgd.LogisticRegression(**p).fit(X, y) for p in ({"alpha": 4}, {"C": 0.25}))
    assert_array_equal(by_alpha.coef_, by_C.coef_)
    with pytest.raises(ValueError, match="Set only one"):
        fastgd.LogisticRegression(C=2, alpha=3).fit(X, y)


def test_sparsify_and_assigned_coefficients():
    X, y = load_iris(return_X_y=True)
    model = fastgd.LogisticRegression().fit(X, y)
    scores = model.decision_function(X)
    assert_array_equal(model.sparsify().decision_function(X), scores)
    model.densify().coef_ *= 2
    model.intercept_ = 2 * model.intercept_
    assert_allclose(model.decision_function(X), 2 * scores)
