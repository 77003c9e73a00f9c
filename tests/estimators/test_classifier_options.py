"""What LogisticRegression accepts has scikit-learn's meaning."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble, linear_model
from sklearn.calibration import CalibratedClassifierCV
from sklearn.callback import FitCallback
from sklearn.datasets import load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.multiclass import OneVsRestClassifier

import fastgd
from fastgd import LogisticRegression

X, Y = load_iris(return_X_y=True)


@pytest.mark.parametrize("multi_class", ["multinomial", "ovr"])
@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("kept", [[0, 2], [1]], ids=str)
def test_a_class_without_weight_is_never_predicted(multi_class, class_weight, kept):
    model = LogisticRegression(multi_class=multi_class, class_weight=class_weight)
    model.fit(X, Y, np.isin(Y, kept))
    assert model.classes_.tolist() == [0, 1, 2]
    assert_allclose(model.predict_proba(X)[:, kept].sum(axis=1), 1, rtol=1e-14)
    assert set(model.predict(np.vstack([X, X * 1e6, X * -1e6]))) == set(kept)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_a_class_without_weight_gives_the_limit_of_scikit_learn(fit_intercept):
    options = {"class_weight": {1: 0}, "fit_intercept": fit_intercept, "tol": 1e-10}
    theirs = linear_model.LogisticRegression(solver="newton-cg", **options).fit(X, Y)
    ours = LogisticRegression(**options).fit(X, Y)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-5)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("kept", [False, True])
def test_one_of_two_classes_without_weight(kept):
    model = LogisticRegression().fit(X, Y > 0, (Y > 0) == kept)
    assert_allclose(model.predict_proba(X)[:, int(kept)], 1)
    with pytest.raises(ValueError, match="class_weight is zero"):
        model.set_params(class_weight={kept: 0}).fit(X, Y > 0, (Y > 0) == kept)


def test_meta_estimators_with_a_class_without_weight():
    vote = ensemble.VotingClassifier([("only", LogisticRegression())], voting="soft")
    for model in (vote, CalibratedClassifierCV(LogisticRegression())):
        assert_array_equal(
            model.fit(X, Y, sample_weight=(Y != 1) * 1.0).predict(X[Y != 1]), Y[Y != 1]
        )
    bags = ensemble.BaggingClassifier(LogisticRegression(), n_estimators=20, random_state=0)
    assert bags.fit(X, np.arange(150) < 2).predict_proba(X)[50:, 1].max() < 0.1


@pytest.mark.parametrize("scaling", [1, 30])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_liblinear_penalises_the_intercept(scaling, n_classes):
    values, y = np.column_stack([X, np.ones(150)]), Y % n_classes
    options = {"solver": "liblinear", "intercept_scaling": scaling, "tol": 1e-10}
    theirs = OneVsRestClassifier(linear_model.LogisticRegression(**options)).fit(values, y)
    ours = LogisticRegression(**options).fit(values, y)
    assert_allclose(ours.intercept_, [m.intercept_[0] for m in theirs.estimators_], atol=1e-4)
    assert_allclose(ours.predict_proba(values), theirs.predict_proba(values), atol=1e-5)


def test_multi_class_auto_is_the_softmax():
    auto, softmax = (LogisticRegression(multi_class=m).fit(X, Y) for m in ("auto", "multinomial"))
    assert_array_equal(auto.coef_, softmax.coef_)


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(solver="lbgfs"),
        LogisticRegression(penalty="l3"),
        LogisticRegression(dual="no"),
        LogisticRegression(multi_class="all"),
        LogisticRegression(class_weight=np.ones(3)),
        LogisticRegression(intercept_scaling=0, solver="liblinear"),
        fastgd.Ridge(solver="qr"),
    ],
    ids=repr,
)
def test_bad_options_are_named(model):
    with pytest.raises(
        ValueError, match=r"^(solver|penalty|dual|multi|class_w|intercept)"
    ) as caught:
        model.fit(X, Y)
    assert "deprecated" not in str(caught.value)


@pytest.mark.parametrize("y", [Y, Y == 1], ids=["three", "two"])
def test_warm_start_from_assigned_attributes(y):
    best, model = LogisticRegression(tol=1e-10).fit(X, y), LogisticRegression(warm_start=True)
    model.coef_, model.intercept_ = best.coef_.tolist(), best.intercept_
    assert model.fit(X, y).n_iter_[0] == 0
    model.coef_, model.classes_ = -1000 * best.coef_, best.classes_.tolist()
    assert model.score(X, y) < 0.7
    assert model.fit(X, y).loss_curve_[0] > 100
    assert model.loss_curve_[-1] == pytest.approx(best.loss_curve_[-1])


class Watcher(FitCallback):
    def __init__(self):
        self.seen = []

    def setup(self, estimator, context): ...
    def teardown(self, estimator, context): ...
    def on_fit_task_begin(self, estimator, context, *, fitted_estimator=None):
        if context.task_name == "iteration":
            self.seen.append(fitted_estimator.coef_)

    on_fit_task_end = on_fit_task_begin


def test_a_step_begins_with_the_model_before_it():
    watcher = Watcher()
    model = LogisticRegression().set_callbacks(watcher).fit(X, Y)
    begins, ends = watcher.seen[::2], watcher.seen[1::2]
    assert len(begins) == len(ends) == model.n_iter_[0]
    assert_array_equal([*begins, model.coef_], [0 * model.coef_, *ends])


@pytest.mark.parametrize("kind", [float, Decimal, Fraction])
def test_measurements_of_any_type_are_refused(kind):
    measured = [kind(f"{value:.1f}") for value in X[:, 0]]
    for call in (LogisticRegression().fit, LogisticRegression().fit(X, Y).score):
        with pytest.raises(ValueError, match="continuous"):
            call(X, measured)


def test_two_fractions_may_be_classes():
    y = (Y > 0) + 0.5
    assert LogisticRegression().fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("ids", [np.arange(3000), np.arange(3000).astype(str)], ids=["int", "text"])
def test_row_ids_are_refused(ids):
    values = np.ones((3000, 1))
    for fit in (LogisticRegression().fit, fastgd.lr_train_multi_class):
        with pytest.raises(ValueError, match=r"3000 have a single row; the limit is 1000"):
            fit(values, ids)


def test_many_small_classes_are_fitted(rng):
    y = np.arange(2400) // 2
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert (
            len(LogisticRegression(max_iter=1).fit(rng.normal(size=(2400, 2)), y).classes_) == 1200
        )


def test_the_warning_of_many_classes_is_where_scikit_learn_has_it():
    values, _ = load_wine(return_X_y=True)
    with pytest.warns(UserWarning, match="greater than 50%"):
        LogisticRegression().fit(values[:22, :2], np.arange(22) % 12)
    with pytest.warns(UserWarning, match="column-vector") as caught:
        LogisticRegression().fit(values[:22, :2], np.arange(22)[:, None] % 11)
    assert len(caught) == 1
