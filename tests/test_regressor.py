import pickle
import re

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone, is_regressor
from sklearn.datasets import load_diabetes, load_digits
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastgd import DivergenceError, Regressor, reference

X, Y = load_diabetes(return_X_y=True)
FRAME = load_diabetes(as_frame=True, scaled=False).data
RAW = FRAME.to_numpy()


def fitted(features=RAW, y=Y, **settings):
    return Regressor(**{"seed": 0, "normalize": True, **settings}).fit(features, y)


@pytest.mark.parametrize(("features", "normalize"), [(X, False), (RAW, True), (FRAME, True)])
def test_numbers_and_text_equal_the_reference(features, normalize, capsys):
    plain = reference.Regressor(seed=0, normalize=normalize).fit(features, Y, verbose=True)
    text = capsys.readouterr().out
    fast = Regressor(seed=0, normalize=normalize).fit(features, Y, verbose=True)
    assert capsys.readouterr().out == text
    assert fast.n_iter_ == plain.n_iter_ == len(fast.loss_curve_) + 1
    assert_allclose(fast.W, plain.W, rtol=1e-11)
    assert type(fast.b) is np.float64
    assert_allclose(fast.loss_curve_, plain.loss_curve_, rtol=1e-11)
    assert_array_equal(fitted(features, normalize=normalize).W, fast.W)


def test_only_pandas_frames_use_the_sample_deviation():
    assert_allclose(fitted(pl.DataFrame(RAW)).W, fitted(RAW).W, rtol=1e-12)
    assert not np.allclose(fitted(FRAME).W, fitted(RAW).W, rtol=1e-4)


def test_noiseless_data_stops_at_the_same_round_with_exact_costs(rng):
    features = rng.normal(size=(200, 4))
    y = features @ [1e3, 2e3, 3e3, 4e3] + 1e4
    fast, plain = (cls(0.1, 1e-9, 0).fit(features, y) for cls in (Regressor, reference.Regressor))
    assert fast.n_iter_ == plain.n_iter_
    assert_allclose(fast.loss_curve_, plain.loss_curve_, rtol=1e-5)


def test_seeds():
    np.random.seed(0)  # noqa: NPY002
    drawn = fitted(seed=None).W
    assert_array_equal(drawn, fitted(seed=np.random.RandomState(0).randint(100)).W)
    before = np.random.get_state()[1:3]  # noqa: NPY002
    Regressor()
    fitted(seed=3)
    np.testing.assert_equal(np.random.get_state()[1:3], before)  # noqa: NPY002


def test_a_second_fit_starts_afresh():
    model = fitted()
    first = model.loss_curve_
    assert_array_equal(model.fit(RAW, Y).loss_curve_, first)


def test_assigned_weights_change_predictions():
    model = Regressor()
    assert model.W is None
    assert model.b is None
    model.W, model.b = [1, 2], 3
    assert model.predict([[1, 1], [0, 2]]).tolist() == [6, 7]
    assert type(model.predict([1, 1])) is np.float64
    model = fitted()
    model.W[:], model.b = 0, 5
    assert (model.predict(RAW) == 5).all()


@pytest.mark.parametrize("call", [lambda m: m.predict(X), lambda m: m.score(X, Y), Regressor.plot])
def test_use_before_fit(call):
    with pytest.raises(NotFittedError):
        call(Regressor())


@pytest.mark.parametrize("features", [RAW, np.tile(RAW[:20], 5)], ids=["tall", "wide"])
def test_divergence_gives_the_largest_stable_rate(features, capsys):
    y = Y[: len(features)]
    model = fitted(features, y)
    before = pickle.dumps(model.W), model.predict(features)
    with pytest.raises(DivergenceError, match="normalize=True") as caught:
        model.set_params(normalize=False).fit(features, y, verbose=True)
    design = np.column_stack([np.ones(len(y)), features])
    limit = 2 / np.linalg.eigvalsh(design.T @ design / len(y))[-1]
    assert (
        0.99 * limit < float(re.search(r"learning_rate is (\S+)\. ", str(caught.value))[1]) < limit
    )
    assert pickle.dumps(model.W) == before[0]
    assert_array_equal(model.predict(features), before[1])
    first_line = capsys.readouterr().out.splitlines()[0]
    reference.Regressor(seed=0).fit(features, y, verbose=True)
    assert first_line == capsys.readouterr().out.splitlines()[0]


def test_a_late_rise_keeps_a_useful_model_and_warns():
    with pytest.warns(ConvergenceWarning, match="largest stable"):
        model = fitted(learning_rate=0.502, tol=1e-9)
    assert_allclose(model.W, reference.Regressor(0.502, 1e-9, 0, True).fit(RAW, Y).W, rtol=1e-10)


def test_a_tol_that_stops_too_soon_warns():
    with pytest.warns(ConvergenceWarning, match="Lower tol.*LinearRegression"):
        model = fitted(y=Y / 1e4)
    assert_allclose(model.W, reference.Regressor(seed=0, normalize=True).fit(RAW, Y / 1e4).W)


@pytest.mark.parametrize("n_copies", [1, 2], ids=["independent", "duplicated"])
def test_a_stop_far_from_the_best_r2_warns(n_copies):
    features, y = np.tile(RAW, n_copies), Y / Y.std()
    best = r2_score(y, LinearRegression().fit(RAW, y).predict(RAW))
    with pytest.warns(ConvergenceWarning, match="short of the best") as caught:
        model = fitted(features, y, learning_rate=0.05, tol=2e-3)
    assert f"{best - model.score(features, y):.2f} short" in str(caught[0].message)
    assert_allclose(model.W, reference.Regressor(0.05, 2e-3, 0, True).fit(features, y).W)
    assert best - fitted(features, y, learning_rate=0.05, tol=1e-4).score(features, y) < 0.1


@pytest.mark.parametrize("y", [Y, RAW @ np.arange(10), Y + 1e9])
def test_tol_zero_stops_at_the_optimum(y):
    design = np.column_stack([np.ones(len(y)), RAW])
    best = design @ np.linalg.lstsq(design, y - y.mean(), rcond=None)[0] + y.mean()
    assert_allclose(fitted(y=y, tol=0, learning_rate=0.2).predict(RAW), best, rtol=1e-10)


def test_max_iter_bounds_the_fit():
    with pytest.warns(ConvergenceWarning, match="max_iter=5000"):
        assert fitted(X, normalize=False, max_iter=5000).n_iter_ == 5000


@pytest.mark.parametrize("n_copies", [1, 50], ids=["tall", "wide"])
@pytest.mark.parametrize("column", [0.0, 7.0, 0.1, np.resize([0.1 + 0.2, 0.3], 442)])
def test_a_constant_column_has_no_effect(column, n_copies):
    features = np.column_stack([np.tile(RAW, n_copies), np.broadcast_to(column, 442)])
    model = fitted(features, learning_rate=0.005, tol=0.1)
    features[:, -1] = 0.2
    without = fitted(features[:, :-1], learning_rate=0.005, tol=0.1)
    assert_allclose(model.predict(features), without.predict(features[:, :-1]), rtol=1e-11)


def test_digits_with_their_blank_pixels():
    features, y = load_digits(return_X_y=True)
    assert fitted(features, y, tol=1e-5).score(features, y) > 0.55


def test_units_do_not_matter_to_normalize():
    assert_allclose(fitted(RAW * np.logspace(-120, 120, 10)).W, fitted().W, rtol=1e-10)
    with pytest.raises(ValueError, match=r"column 0 of X underflow"):
        fitted(RAW * 1e-200)
    with pytest.raises(ValueError, match="overflows"):
        fitted(RAW * 1e200)


def test_float32_timestamps_get_float64_statistics(rng):
    stamps = (1.7e9 + rng.uniform(0, 1e5, (50_000, 1))).astype(np.float32)
    y = (stamps[:, 0] - 1.7e9).astype(float) / 1e3
    assert_allclose(fitted(stamps, y).W, reference.Regressor(0.01, 0.01, 0, True).fit(stamps, y).W)


def test_frame_columns_must_match():
    model = fitted(FRAME)
    assert model.predict(FRAME.iloc[0]) == model.predict(RAW[0])
    for other in (
        FRAME[FRAME.columns[::-1]],
        FRAME.iloc[0, ::-1],
        pl.from_pandas(FRAME.iloc[:, ::-1]),
    ):
        with pytest.raises(ValueError, match=r"\['s6', 's5'.*in that order"):
            model.predict(other)
    with pytest.raises(ValueError, match=r"missing \['bmi'\]"):
        model.score(FRAME.drop(columns="bmi"), Y)


def test_score_is_r2_also_for_a_constant_y():
    model = fitted()
    for y in (Y, pd.DataFrame(Y), np.full(442, 3.0), Y + 1e9):
        assert model.score(RAW, y) == pytest.approx(r2_score(y, model.predict(RAW)), rel=1e-9)
    model.W, model.b = np.zeros(10), 3.0
    assert model.score(RAW, np.full(442, 3.0)) == 1.0


def test_plot(monkeypatch):
    matplotlib.use("Agg")
    shown = []
    monkeypatch.setattr(plt, "show", lambda: shown.append(plt.gcf()))
    model = fitted()
    model.plot(figsize=(4, 3))
    (axes,) = shown[0].axes
    assert tuple(shown[0].get_size_inches()) == (4, 3)
    labels = (axes.get_title(), axes.get_xlabel(), axes.get_ylabel())
    assert labels == ("Iterations vs Cost", "Iterations", "Cost")
    assert_array_equal(axes.lines[0].get_data(), [range(1, model.n_iter_), model.loss_curve_])
    model.plot(ax=axes)
    assert (len(shown), len(axes.lines)) == (1, 2)
    plt.close("all")


def test_works_with_scikit_learn():
    model = Regressor(seed=0)
    assert is_regressor(model)
    assert clone(model).get_params() == model.get_params()
    grid = {"regressor__tol": [3.0, 0.01]}
    search = GridSearchCV(make_pipeline(StandardScaler(), model), grid, error_score="raise")
    search.fit(RAW, Y)
    assert_array_equal(pickle.loads(pickle.dumps(search)).predict(RAW), search.predict(RAW))
    assert search.score(RAW, Y) > 0.5
    with pytest.raises(ValueError, match="rate"):
        model.set_params(rate=1)


def test_a_pipeline_scores_with_metadata_routing():
    X, y = [[1], [2], [3], [4]], [3, 5, 7, 9]
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(StandardScaler(), Regressor(tol=1e-9, seed=0)).fit(X, y)
        assert pipeline.score(X, y) == pytest.approx(1)


def test_a_scalar_is_a_row_of_one_column():
    model = Regressor(tol=1e-14, seed=0).fit([[1], [2], [3], [4]], [3, 5, 7, 9])
    assert model.predict(5.0) == pytest.approx([11], 1e-4)
