"""The cross-validated estimators choose what an exact search over the plain estimator chooses."""

import pickle
import threading

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context, linear_model, metrics, model_selection
from sklearn.base import clone
from sklearn.callback import ProgressBar
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine
from sklearn.pipeline import make_pipeline

from fastgd import (
    ElasticNet,
    ElasticNetCV,
    Lasso,
    LassoCV,
    LogisticRegression,
    LogisticRegressionCV,
    Ridge,
    RidgeCV,
)
from fastgd._data.dask import OnDask

X, Y = load_diabetes(return_X_y=True, scaled=False)
WINE, GRAPES = load_wine(return_X_y=True)
FORMS = {
    "array": np.asarray,
    "sparse": sparse.csr_array,
    "frame": pd.DataFrame,
    "Dask": lambda X: da.from_array(X, chunks=(len(X) // 2 + 1, -1)),
}
SPLITTERS = {
    "runs": model_selection.KFold(3),
    "shuffled": model_selection.KFold(3, shuffle=True, random_state=0),
    "in time": model_selection.TimeSeriesSplit(2),
    "bootstrap": [(np.arange(300) ** 2 % 97, np.arange(100, 170) // 3 * 3)],
}


def searched(model, X, y, grid, cv, scoring, weights=None, groups=None):
    """The settings x folds scores of fits to copies of the training rows."""
    scorer, scores = metrics.get_scorer(scoring), []
    weights = np.ones(len(y)) if weights is None else weights
    for train, test in model_selection.check_cv(cv).split(X, y, groups):
        models = (
            clone(model).set_params(**own).fit(X[train], y[train], weights[train]) for own in grid
        )
        scores.append([scorer(m, X[test], y[test], sample_weight=weights[test]) for m in models])
    return np.transpose(scores)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("splitter", SPLITTERS)
def test_elastic_net(form, splitter):
    cv, weights, options = (
        SPLITTERS[splitter],
        np.arange(len(Y)) % 4,
        {"standardize": True, "tol": 1e-7},
    )
    model = ElasticNetCV(l1_ratio=[0.5, 1], alphas=5, cv=cv, **options).fit(
        FORMS[form](X), Y, weights
    )
    grid = [
        {"l1_ratio": r, "alpha": a}
        for r, own in zip([0.5, 1], model.alphas_, strict=True)
        for a in own
    ]
    errors = -searched(ElasticNet(**options), X, Y, grid, cv, "neg_mean_squared_error", weights)
    assert_allclose(model.mse_path_, errors.reshape(2, 5, -1), rtol=1e-6)
    best = grid[errors.mean(axis=1).argmin()]
    assert best == {"l1_ratio": model.l1_ratio_, "alpha": model.alpha_}
    assert_allclose(model.coef_, ElasticNet(**best, **options).fit(X, Y, weights).coef_, rtol=1e-5)


@pytest.mark.parametrize("shape", [(442, 10), (40, 2000)], ids=str)
def test_lasso_is_scikit_learns(shape, rng):
    X = rng.normal(size=shape)
    y = X[:, :3] @ [3, -2, 1] + rng.normal(size=len(X))
    ours = LassoCV(alphas=20, eps=0.02).fit(X, y)
    theirs = linear_model.LassoCV(alphas=20, eps=0.02, tol=1e-12, max_iter=10**5).fit(X, y)
    for name in ("alphas_", "alpha_", "mse_path_", "coef_", "intercept_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-5, strict=True)
    LassoCV(**theirs.get_params()).fit(X, y)


def test_an_exact_fit_has_its_small_errors():
    y, alphas = X @ np.arange(10.0), [1e-7, 1e-8]
    grid = [{"alpha": alpha} for alpha in alphas]
    errors = -searched(Lasso(), X, y, grid, 5, "neg_mean_squared_error")
    assert_allclose(LassoCV(alphas=alphas).fit(X, y).mse_path_, errors, rtol=1e-3)


def by_coefficients(model, X, y, sample_weight=None):
    return model.score(X, y, sample_weight) - np.count_nonzero(model.coef_) / X.shape[1] / 10


@pytest.mark.parametrize("form", ["array", "Dask"])
@pytest.mark.parametrize(
    ("scoring", "options"),
    [
        (None, {}),
        (None, {"multi_class": "ovr"}),
        (None, {"class_weight": "balanced"}),
        ("accuracy", {"class_weight": {0: 3}}),
        ("roc_auc_ovr", {}),
    ],
)
def test_logistic(form, scoring, options):
    cv, options = model_selection.StratifiedKFold(2), {"standardize": True, "tol": 1e-6, **options}
    weights, Cs = np.arange(len(WINE)) % 3 + 1.0, [0.03, 3.0]
    model = LogisticRegressionCV(Cs=Cs, l1_ratios=[0, 1], cv=cv, scoring=scoring, **options)
    model.fit(FORMS[form](WINE), GRAPES, weights)
    grid = [{"l1_ratio": ratio, "C": C} for ratio in (0, 1) for C in Cs]
    scores = searched(
        LogisticRegression(**options), WINE, GRAPES, grid, cv, scoring or "neg_log_loss", weights
    )
    assert_allclose(model.scores_, scores.T.reshape(2, 2, 2), atol=1e-4)
    best = grid[scores.mean(axis=1).argmax()]
    assert best == {"l1_ratio": model.l1_ratio_, "C": model.C_}
    expected = LogisticRegression(**best, **options).fit(WINE, GRAPES, weights)
    assert_allclose(model.predict_proba(WINE), expected.predict_proba(WINE), atol=1e-4)


@pytest.mark.parametrize("refit", [True, False])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("y", [GRAPES, np.where(GRAPES, "no", "yes")], ids=["three", "text"])
def test_logistic_is_scikit_learns(refit, fit_intercept, y):
    options = {"Cs": [0.01, 1], "l1_ratios": [0], "refit": refit, "fit_intercept": fit_intercept}
    options |= {"scoring": "neg_log_loss", "use_legacy_attributes": False, "tol": 1e-9}
    scaled = (WINE - WINE.mean(axis=0)) / WINE.std(axis=0)
    theirs = linear_model.LogisticRegressionCV(solver="newton-cholesky", **options).fit(scaled, y)
    ours = LogisticRegressionCV(**options).fit(scaled, y)
    for name in ("C_", "l1_ratio_", "Cs_", "scores_", "coefs_paths_", "coef_", "intercept_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-5, strict=True)
    assert ours.score(scaled, y) == pytest.approx(theirs.score(scaled, y), abs=1e-5)
    assert ours.n_iter_.shape == theirs.n_iter_.shape


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("form", ["array", "Dask"])
def test_a_training_fold_that_lacks_a_class(l1_ratio, form):
    X, y = WINE[:150], np.repeat(["a", "b", "c"], 50)
    model = LogisticRegressionCV(
        Cs=[1.0], l1_ratios=[l1_ratio], cv=model_selection.KFold(3), tol=1e-7
    )
    first = model.fit(FORMS[form](X), y).coefs_paths_[0, 0, 0]
    scores = X[50:] @ first[:, :-1].T + first[:, -1]
    assert np.isfinite(model.scores_).all()
    weights = np.arange(150) >= 50
    expected = LogisticRegression(l1_ratio=l1_ratio, tol=1e-7).fit(X, y, weights).predict(X[50:])
    assert_array_equal(model.classes_[scores.argmax(axis=1)], expected)
    assert set(expected) == {"b", "c"}
    assert (scores[:, 0] < scores.max(axis=1) - 30).all()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.filterwarnings("error")
def test_a_column_that_is_zero_in_a_training_fold_and_a_constant_y(form):
    rare, grid = np.column_stack([X, np.arange(len(X)) < 5]), [{"alpha": 0.01}]
    model = LassoCV(alphas=[0.01], standardize=True).fit(FORMS[form](rare), Y)
    errors = -searched(Lasso(standardize=True), rare, Y, grid, 5, "neg_mean_squared_error")
    assert_allclose(model.mse_path_, errors, rtol=1e-6)
    for model in (LassoCV(), RidgeCV()):
        assert not model.fit(FORMS[form](rare), np.full(len(X), 0.1)).coef_.any()


@pytest.mark.parametrize("form", ["array", "sparse", "frame"])
def test_a_function_may_score_the_model_and_its_rows(form):
    model = LassoCV(alphas=[30.0, 1.0], scoring=by_coefficients).fit(FORMS[form](X), Y)
    scores = searched(Lasso(), X, Y, [{"alpha": 30.0}, {"alpha": 1.0}], 5, by_coefficients)
    assert_allclose(-model.mse_path_, scores, rtol=1e-6)
    with pytest.raises(ValueError, match="make_scorer"):
        model.fit(FORMS["Dask"](X), Y)


@pytest.mark.parametrize("cv", [None, model_selection.LeaveOneGroupOut()])
def test_groups_stay_together(cv):
    groups, alphas = np.arange(len(Y)) % 7, [1.0, 1e4]
    model = RidgeCV(alphas, cv=cv).fit(X, Y, groups=pd.Series(groups).astype(str))
    splitter, grid = cv or model_selection.GroupKFold(5), [{"alpha": alpha} for alpha in alphas]
    scores = searched(Ridge(), X, Y, grid, splitter, "r2", groups=groups).mean(axis=1)
    assert (model.alpha_, model.best_score_) == (1.0, pytest.approx(scores[0]))


def test_levels_that_only_a_held_out_fold_has(rng):
    frame = pd.DataFrame({"shop": pd.Categorical(np.arange(len(Y)) // 30), "bmi": X[:, 2]})
    encoded, grid = pd.get_dummies(frame).to_numpy(float), [{"alpha": 0.1}]
    errors = -searched(Lasso(), encoded, Y, grid, 5, "neg_mean_squared_error")
    model = pickle.loads(pickle.dumps(LassoCV(alphas=[0.1]).fit(frame, Y)))
    assert_allclose(model.mse_path_, errors, rtol=1e-6)
    assert_allclose(model.predict(frame), Lasso(0.1).fit(encoded, Y).predict(encoded))


LEFT_OUT = {
    "tall": X[:40],
    "wide": X[:8],
    "whole numbers": X[:40].astype(np.int16),
    "tall, in any units": X[:40] * np.geomspace(1e-3, 1e9, 10),
    "wide, in any units": X[:8] * np.geomspace(1e-3, 1e7, 10),
    "wide, far from 0": X[:8] + np.eye(10)[0] * 1e9,
    "dependent": np.column_stack([X[:40], X[:40, 0], np.eye(4)[np.arange(40) % 4]]),
}


@pytest.mark.parametrize("name", LEFT_OUT)
@pytest.mark.parametrize("form", ["array", "sparse", "frame"])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_leaving_one_out(name, form, fit_intercept):
    X, alphas, rows = LEFT_OUT[name], [1e-6, 0.1, 100], np.arange(len(LEFT_OUT[name]))
    y, weights = Y[rows], rows % 4 * 1.0
    options = {
        "fit_intercept": fit_intercept,
        "penalty_factor": np.resize([1, 3, 1, 1, 1, 1, 0], X.shape[1]),
    }
    model = RidgeCV(alphas, store_cv_results=True, **options).fit(FORMS[form](X), y, weights)
    errors = np.array(
        [
            [
                (Ridge(a, **options).fit(X, y, weights * (rows != i)).predict(X[[i]])[0] - y[i])
                ** 2
                for a in alphas
            ]
            for i in rows
        ]
    )
    assert_allclose(model.cv_results_, errors, rtol=1e-4)
    assert model.best_score_ == pytest.approx(-(weights @ errors).min() / weights.sum(), rel=1e-4)


@pytest.mark.parametrize("shape", [(50, 10), (10, 50)], ids=str)
def test_ridge_with_tiny_alphas_and_no_noise(shape, rng):
    X = rng.normal(size=shape)
    y = X @ rng.normal(size=shape[1])
    model = RidgeCV([1e-16, 1e-15, 1e-14]).fit(X, y)
    assert_allclose(model.coef_, Ridge(model.alpha_).fit(X, y).coef_)
    left_out = model_selection.cross_val_predict(Ridge(model.alpha_), X, y, cv=len(y))
    assert model.best_score_ == pytest.approx(-np.mean((left_out - y) ** 2), rel=1e-9, abs=1e-20)


@pytest.mark.parametrize("form", ["array", "Dask"])
@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
@pytest.mark.parametrize("alpha_per_target", [False, True])
def test_ridge_is_scikit_learns(form, scoring, alpha_per_target, rng):
    options = {"scoring": scoring, "alpha_per_target": alpha_per_target, "store_cv_results": True}
    y, alphas = np.column_stack([Y, rng.normal(size=len(Y))]), np.geomspace(0.01, 1e6, 9)
    ours = RidgeCV(alphas, **options).fit(FORMS[form](X), y)
    theirs = linear_model.RidgeCV(alphas, **options).fit(X, y)
    for name in ("alpha_", "best_score_", "cv_results_", "coef_", "intercept_"):
        assert_allclose(
            getattr(ours, name), getattr(theirs, name), rtol=1e-6, atol=1e-9, strict=True
        )


@pytest.mark.parametrize("form", ["array", "Dask"])
@pytest.mark.parametrize(("n_rows", "factor"), [(40, 0), (40, 1), (9, 0)])
def test_leaving_out_a_row_that_has_a_column_to_itself(form, n_rows, factor):
    rows, alphas, y = np.arange(n_rows), [1e-15 if n_rows > 9 else 0.1, 1.0], Y[:n_rows]
    own, options = np.column_stack([X[:n_rows], rows == 3]), {"penalty_factor": {10: factor}}
    model = RidgeCV(alphas, store_cv_results=True, **options).fit(FORMS[form](own), y)
    each = [
        model_selection.cross_val_predict(Ridge(a, **options), own, y, cv=n_rows) for a in alphas
    ]
    errors = (np.transpose(each) - y[:, None]) ** 2
    assert_allclose(model.cv_results_, errors, rtol=1e-5)
    assert model.best_score_ == pytest.approx(-errors.mean(axis=0).min())


def test_a_function_sees_the_penalty_and_may_lack_weights():
    model = LassoCV(alphas=[3.0, 0.1], scoring=lambda model, X, y: -model.alpha)
    with pytest.warns(UserWarning, match="takes no sample_weight"):
        assert model.fit(X, Y, np.ones(len(Y))).mse_path_[:, 0].tolist() == [3.0, 0.1]
    model = LogisticRegressionCV(Cs=[1.0, 4.0, 2.0], scoring=lambda model, X, y: model.C)
    assert model.fit(WINE, GRAPES).C_ == 4.0


def test_groups_are_routed_unasked():
    model, groups = LassoCV(cv=model_selection.GroupKFold(3)), np.arange(len(Y)) % 7
    with config_context(enable_metadata_routing=True):
        routed = make_pipeline(clone(model)).fit(X, Y, groups=groups)[0]
    assert_array_equal(routed.mse_path_, model.fit(X, Y, groups=groups).mse_path_)


def test_a_scorer_sees_left_out_predictions_in_the_units_of_y():
    weights, seen = np.arange(30) % 3 + 1.0, []
    scorer = metrics.make_scorer(
        lambda y, predicted, sample_weight: seen.append((y, predicted)) or 0
    )
    RidgeCV([5.0], scoring=scorer).fit(X[:30], Y[:30], weights)
    options = {"cv": 30, "params": {"sample_weight": weights}}
    assert_array_equal(seen[0][0], Y[:30])
    assert_allclose(
        seen[0][1], model_selection.cross_val_predict(Ridge(5.0), X[:30], Y[:30], **options)
    )


def test_least_squares_on_dask_reads_x_once_for_all_folds(monkeypatch):
    passes, total = [], OnDask.total
    monkeypatch.setattr(OnDask, "total", lambda *arguments: passes.append(1) or total(*arguments))
    ElasticNetCV(l1_ratio=[0.5, 1]).fit(FORMS["Dask"](X), Y)
    assert len(passes) == 2  # and once for the y that the splitter gets


@pytest.mark.parametrize(
    "model", [LassoCV(), RidgeCV(), RidgeCV(cv=3), LogisticRegressionCV()], ids=str
)
def test_pictures_progress_and_bad_values(model, capsys):
    model = clone(model).set_callbacks(ProgressBar())
    ax = model.fit(X, Y > 140).plot()
    assert "100%" in capsys.readouterr().out
    assert (ax.get_xscale(), len(ax.collections)) == ("log", 1)
    assert ax.lines[-1].get_xdata()[0] == getattr(model, ax.get_xlabel() + "_")
    with pytest.raises(ValueError, match="row 400, column 0"):
        model.fit(np.where(np.arange(len(X))[:, None] == 400, np.nan, X), Y > 140)


def test_logistic_folds_on_dask_share_their_passes(monkeypatch):
    X, y = load_breast_cancer(return_X_y=True)
    X, sizes, one_pass = X[:, :5], [], OnDask._one_pass
    monkeypatch.setattr(OnDask, "_one_pass", lambda s, q: sizes.append(len(q)) or one_pass(s, q))
    model = LogisticRegressionCV(Cs=[0.1, 1, 10], l1_ratios=[1], cv=12, tol=1e-6)
    scores = model.fit(da.from_array(X, chunks=(300, -1)), y).scores_
    assert max(sizes) == 10
    assert len(sizes) < sum(sizes) / 2.5
    assert_allclose(scores, model.fit(X, y).scores_, rtol=1e-5)


def test_an_interrupted_pass_ends_all_the_folds(monkeypatch):
    X, y = load_breast_cancer(return_X_y=True)
    one_pass, before = OnDask._one_pass, set(threading.enumerate())

    def interrupted(data, questions):
        if len(questions) > 1:
            raise KeyboardInterrupt
        return one_pass(data, questions)

    monkeypatch.setattr(OnDask, "_one_pass", interrupted)
    with pytest.raises(KeyboardInterrupt), dask.config.set(scheduler="synchronous"):
        LogisticRegressionCV().fit(da.from_array(X), y)
    assert set(threading.enumerate()) <= before
