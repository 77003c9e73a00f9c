"""A frame with text and categories gives the model of a one-hot encoder, in every library."""

import datetime
import io
import pickle
from decimal import Decimal

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import OneHotEncoder

from fastgd import LinearRegression, LogisticRegression, Regressor, Ridge

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

_rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "town": _rng.choice(np.array(["Oslo", "Bern", "Lima", None], object), 300),
        "age": _rng.integers(18, 80, 300).astype("int8"),
        "pet": _rng.choice(["dog", "cat"], 300),
        "mass": _rng.normal(70, 9, 300).astype("float32"),
        "smokes": _rng.random(300) < 0.3,
    }
)
NAMES = ["town[Bern]", "town[Lima]", "town[Oslo]", "town[nan]", "age", "pet[cat]", "pet[dog]"]
NAMES += ["mass", "smokes"]
_town, _pet = (OneHotEncoder().fit_transform(FRAME[[c]]).toarray() for c in ("town", "pet"))
ONE_HOT = np.column_stack([_town, FRAME.age, _pet, FRAME.mass, FRAME.smokes])
Y = (ONE_HOT - ONE_HOT.mean(axis=0)) @ [1, -1, 0, 2, 0.02, 0, 1, 0.1, 1] + _rng.normal(size=300)
LABELS = (Y > 0) * 1


def in_pieces(frame):
    """Each piece has its own dictionaries, in the order in which its values appear."""
    pieces = [pa.table(frame[first : first + 70]) for first in range(0, len(frame), 70)]
    return pa.concat_tables(pieces, promote_options="default").select(list(frame))


def through_parquet(frame):
    return pq.read_table(io.BytesIO(frame.astype({"town": "category"}).to_parquet(index=False)))


def as_polars(frame):
    return pl.from_arrow(in_pieces(frame), rechunk=False)


FORMS = {
    "pandas": lambda X: X,
    "objects": lambda X: X.astype(object),
    "python strings": lambda X: X.astype({"town": "string[python]"}),
    "nullable": lambda X: X.convert_dtypes().astype({"mass": "Float32"}),
    "Arrow-backed": lambda X: in_pieces(X).to_pandas(types_mapper=pd.ArrowDtype),
    "categories": lambda X: X.astype({"town": "category", "pet": "category"}),
    "sparse": lambda X: X.astype({"smokes": pd.SparseDtype(bool), "mass": "Sparse[float32]"}),
    "polars": as_polars,
    "polars categories": lambda X: as_polars(X).cast(
        {"town": pl.Categorical, "pet": pl.Enum(["cat", "dog"])}
    ),
    "Arrow": in_pieces,
    "Arrow batch": lambda X: pa.RecordBatch.from_pandas(X, preserve_index=False),
    "Parquet dictionary": through_parquet,
    "Dask": lambda X: dd.from_pandas(X, npartitions=3),
    "Dask, unknown categories": lambda X: dd.from_pandas(X, npartitions=3).astype(
        {"town": "category"}
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_model_is_that_of_an_encoder(form):
    X = FORMS[form](FRAME)
    plain = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12)
    for ours, theirs, y in [
        (Ridge(2.0), linear_model.Ridge(2.0), Y),
        (LogisticRegression(tol=1e-8), plain, LABELS),
        (LogisticRegression(tol=1e-8), plain, np.digitize(Y, [-1, 1])),
    ]:
        ours.fit(X, y)
        theirs.fit(ONE_HOT, y)
        assert ours.coef_names_.tolist() == NAMES
        assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)
        assert_allclose(np.asarray(ours.predict(X)), theirs.predict(ONE_HOT), atol=1e-9)
        assert ours.score(X, y) == pytest.approx(theirs.score(ONE_HOT, y))
    assert ours.n_features_in_ == 5
    assert list(ours.categories_) == ["town", "pet"]
    assert_array_equal(pd.isna(ours.categories_["town"]), [False, False, False, True])


@pytest.mark.parametrize("form", FORMS)
def test_any_library_may_predict_and_one_row_is_enough(form):
    model = pickle.loads(pickle.dumps(Ridge().fit(FRAME, Y)))
    for rows in ([0], [FRAME.town.isna().idxmax()], np.flatnonzero(FRAME.town == "Oslo")):
        X = FORMS[form](FRAME.iloc[rows].reset_index(drop=True))
        assert_allclose(
            np.asarray(model.predict(X)), ONE_HOT[rows] @ model.coef_ + model.intercept_
        )


@pytest.mark.parametrize("form", [pd.DataFrame.to_numpy, lambda X: X.to_numpy().tolist()])
def test_rows_without_names_may_predict(form):
    model = Ridge().fit(FRAME, Y)
    with pytest.warns(UserWarning, match="feature names"):
        assert_array_equal(model.predict(form(FRAME)), model.predict(FRAME))


def test_levels_match_by_value_and_keep_their_declared_order():
    months = pd.Categorical([3, 1, 2] * 9, categories=[3, 2, 1])
    model = LinearRegression().fit(pd.DataFrame({"month": months}), [7, 1, 5] * 9)
    assert model.coef_names_.tolist() == ["month[3]", "month[2]", "month[1]"]
    assert_allclose(model.coef_, [0, -2, -6])
    for given in (pd.Categorical([1, 3], categories=[1, 9, 3]), [1, 3], [1.0, 3.0]):
        assert_allclose(model.predict(pd.DataFrame({"month": given})), [1, 7])


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_without_a_penalty_the_first_level_is_the_reference(fit_intercept):
    table = FRAME.assign(town=FRAME.town.fillna("none"), y=Y, label=LABELS, smokes=FRAME.smokes * 1)
    terms = "town + age + pet + mass + smokes" + " - 1" * (not fit_intercept)
    for ours, theirs, y in [
        (LinearRegression(), smf.ols(f"y ~ {terms}", table).fit(), Y),
        (Ridge(0.0), smf.ols(f"y ~ {terms}", table).fit(), Y),
        (LogisticRegression(np.inf), smf.logit(f"label ~ {terms}", table).fit(disp=0), LABELS),
    ]:
        ours.set_params(fit_intercept=fit_intercept).fit(FRAME, y)
        expected = theirs.params.rename(
            lambda name: name.replace("[T.", "[").replace("none", "nan")
        )
        assert_allclose(ours.coef_.ravel(), expected.reindex(NAMES, fill_value=0), rtol=1e-6)


@pytest.mark.parametrize(
    "model", [Ridge(), LinearRegression(), LogisticRegression(np.inf)], ids=str
)
@pytest.mark.parametrize("weights", [None, np.linspace(0.1, 0.7, 300)], ids=["plain", "weights"])
def test_a_column_of_one_level_changes_nothing(model, weights):
    expected = model.fit(FRAME, LABELS, weights).coef_.ravel()
    assert_allclose(model.fit(FRAME.assign(k="a"), LABELS, weights).coef_.ravel(), [*expected, 0])
    alone = pd.DataFrame({"k": ["a"] * 300})
    assert model.fit(alone, LABELS, weights).coef_.ravel().tolist() == [0]
    assert model.predict(alone[:1]).shape == (1,)


@pytest.mark.parametrize("model", [LinearRegression(), LogisticRegression(np.inf)], ids=str)
@pytest.mark.parametrize("weights", [None, np.linspace(0.1, 0.7, 300)], ids=["plain", "weights"])
def test_a_column_of_one_level_can_stand_for_the_intercept(model, weights):
    model.set_params(fit_intercept=True).fit(FRAME, LABELS, weights)
    expected = np.append(model.intercept_, model.coef_)
    X = pd.concat([pd.DataFrame({"k": ["a"] * 300}), FRAME], axis=1)
    assert_allclose(
        model.set_params(fit_intercept=False).fit(X, LABELS, weights).coef_.ravel(), expected
    )


def test_a_declared_level_that_no_row_has():
    X = FRAME.astype({"pet": pd.CategoricalDtype(["ant", "dog", "cat"])})
    ant = X[:1].assign(pet="ant")
    ridge, plain = Ridge().fit(X, Y), LinearRegression().fit(X, Y)
    assert dict(zip(ridge.coef_names_, ridge.coef_, strict=True))["pet[ant]"] == 0
    assert np.isfinite(ridge.predict(ant))
    assert plain.categories_["pet"].tolist() == ["dog", "cat"]
    assert_allclose(plain.predict(X), LinearRegression().fit(FRAME, Y).predict(FRAME))
    with pytest.raises(ValueError, match=r"'pet'.*'ant'"):
        plain.predict(ant)


def test_rows_without_weight_show_no_level():
    kept = FRAME.town != "Bern"
    model = LinearRegression().fit(FRAME, Y, kept * 1.0)
    assert_allclose(model.coef_, LinearRegression().fit(FRAME[kept], Y[kept]).coef_)
    assert model.score(FRAME, Y, kept * 1.0) == pytest.approx(model.score(FRAME[kept], Y[kept]))
    with pytest.raises(ValueError, match="Bern"):
        model.predict(FRAME)


@pytest.mark.parametrize(("level", "named"), [("eel", "'eel'"), (None, "a missing value")])
def test_an_unseen_level(level, named):
    X, zeroed = FRAME[:2].assign(pet=["dog", level]), ONE_HOT[:2].copy()
    zeroed[:, 5:7] = [[0, 1], [0, 0]]
    model = Ridge().fit(FRAME, Y)
    with pytest.warns(UserWarning, match=f"'pet'.*{named}") as caught:
        assert_allclose(model.predict(X), zeroed @ model.coef_ + model.intercept_)
    assert caught[0].filename == __file__
    for model in (LinearRegression(), LogisticRegression(penalty=None)):
        with pytest.raises(ValueError, match=f"'pet'.*{named}"):
            model.fit(FRAME, LABELS).score(X, [0, 1])


@pytest.mark.parametrize("dtype", [object, "category"])
def test_dask_partitions_that_lack_levels(dtype):
    order = np.argsort(FRAME.town.fillna("").to_numpy(), kind="stable")[::-1]
    X, y = FRAME.iloc[order].reset_index(drop=True), Y[order]
    lazy = dd.from_pandas(X, npartitions=9).astype({"town": dtype})
    for model in (Ridge(), LinearRegression()):
        expected = model.fit(X, y).coef_
        assert_allclose(model.fit(lazy, y).coef_, expected)
        assert model.coef_names_.tolist() == NAMES


@pytest.mark.parametrize("weight", [0.0, 1.0])
@pytest.mark.parametrize("blank", [slice(100), slice(200, 300)])
def test_a_dask_partition_whose_text_is_all_missing(blank, weight):
    X, weights = FRAME.astype({"pet": object}), np.ones(300)
    X.iloc[blank, 2], weights[blank] = None, weight
    with dask.config.set({"dataframe.convert-string": False}):
        lazy = dd.from_pandas(X, npartitions=3)
    for model in (Ridge(), LinearRegression()):
        expected = model.fit(X, Y, weights).coef_
        assert_allclose(model.fit(lazy, Y, weights).coef_, expected)


def test_a_declared_order_holds_on_dask():
    X = FRAME.astype({"pet": pd.CategoricalDtype(["dog", "cat"])})
    model = Ridge().fit(dd.from_pandas(X, npartitions=3), Y)
    assert model.categories_["pet"].tolist() == ["dog", "cat"]


def test_arrow_chunks_with_dictionaries_of_their_own():
    words = [[f"w{i:03}" for i in range(first, first + 100)] for first in (100, 0)]
    words[1][7] = None
    indices = pa.array([*range(100), None], pa.int8())
    column = pa.chunked_array([pa.DictionaryArray.from_arrays(indices, own) for own in words])
    plain = pd.DataFrame({"word": pd.Categorical(column.to_pylist())})
    model, expected = (Ridge().fit(X, Y[:202]) for X in (pa.table({"word": column}), plain))
    assert_array_equal(model.coef_names_, expected.coef_names_)
    assert_allclose(model.coef_, expected.coef_)


def test_arrow_decimals_are_numbers():
    for kind in (pa.decimal128(5, 1), pa.decimal256(5, 1)):
        X = pa.table({"price": pa.array([Decimal("1.5"), Decimal("2.5")], kind)})
        assert_allclose(LinearRegression().fit(X, [3, 5]).coef_, [2])


def test_numbers_among_text_are_levels():
    X = pd.DataFrame({"size": ["small", "large", 42] * 2})
    assert Ridge().fit(X, range(6)).categories_["size"].tolist() == [42, "large", "small"]


def test_declared_intervals_match_plain_ones():
    X = pd.DataFrame({"age": pd.cut(FRAME.age, [0, 40, 99])})
    model = Ridge().fit(X, Y)
    assert_array_equal(model.predict(X.astype(object)), model.predict(X))


def test_a_lazy_frame_is_told_to_collect():
    with pytest.raises(TypeError, match=r"collect\(\)"):
        Ridge().fit(as_polars(FRAME).lazy(), Y)


LIBRARIES = [pd.DataFrame, pl.DataFrame, pa.table, lambda X: dd.from_dict(X, npartitions=2)]


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([*map(str, np.arange(59) % 7), "?"], r"mostly numbers.*'\?'.*Convert.*categorical"),
        (["1,5", "2,25", "-3,0"] * 20, "mostly numbers"),
        (["12%", "7.5 %", "n/a"] * 20, "mostly numbers"),
        (["$1,200", "$30"] * 30, "mostly numbers"),
        ([f"id{min(i, 57)}" for i in range(60)], "58 distinct values.*Drop.*categorical"),
        ([datetime.datetime(2020, 1, 1)] * 60, "dates or durations"),
        ([datetime.timedelta(1)] * 60, "dates or durations"),
        ([1.0] * 41 + [None] * 19, "missing value at row 41, column 1"),
        ([1] * 41 + [None] * 19, "missing value at row 41, column 1"),
    ],
)
def test_columns_that_are_refused(library, values, message):
    for others in (["a", "b"] * 30, np.ones(60)):
        for model in (Ridge(), LogisticRegression()):
            with pytest.raises(ValueError, match=message) as caught:
                model.fit(library({"other": others, "odd": values}), [0, 1] * 30)
            assert "'odd'" in str(caught.value)


@pytest.mark.parametrize("library", LIBRARIES[:3])
@pytest.mark.parametrize("value", [datetime.date(2020, 1, 1), datetime.time(1), [1]])
def test_other_things_are_refused(library, value):
    with pytest.raises(ValueError, match="Column 'odd'"):
        Ridge().fit(library({"odd": [value] * 2}), [0, 1])


@pytest.mark.parametrize("values", [["1", "2", "?"] * 20, [f"id{i}" for i in range(60)]])
def test_declaring_text_categorical_overrides_the_doubts(values):
    X = pd.DataFrame({"code": pd.Categorical(values)})
    for frame in (X, pl.from_pandas(X), pa.table(X), dd.from_pandas(X, npartitions=2)):
        assert len(Ridge().fit(frame, np.arange(60)).coef_) == len(set(values))


def test_a_few_rows_may_all_differ():
    assert len(Ridge().fit(pd.DataFrame({"a": list("wxyz")}), range(4)).coef_) == 4


@pytest.mark.parametrize("form", ["pandas", "polars", "sparse"])
def test_errors_at_predict_name_the_column(form):
    model, holed = Ridge().fit(FRAME, Y), FRAME.assign(mass=FRAME.mass.mask(FRAME.index == 7))
    for call in (model.predict, lambda X: model.score(X, Y)):
        with pytest.raises(ValueError, match=r"row 7, column 3.*'mass'"):
            call(FORMS[form](holed))
        with pytest.raises(ValueError, match=r"'age'.*must hold numbers.*'old'"):
            call(FORMS[form](FRAME.assign(age="old")))


def test_other_messages_name_the_column_too():
    with pytest.raises(ValueError, match=r"column 3 of X underflow, named 'mass'"):
        LinearRegression().fit(FRAME.assign(mass=FRAME.mass.astype(float) * 1e-200), Y)
    with pytest.warns(UserWarning, match=r"separated by column 'town\[Lima\]'"):
        LogisticRegression(np.inf).fit(FRAME, LABELS * (FRAME.town != "Lima"))


@pytest.mark.parametrize("labels", [[0, 1, 2, 3, 4], [2024, 2023, 1.5, 7, 0]])
def test_reordered_columns_raise_whatever_their_labels(labels):
    X = FRAME.set_axis(labels, axis=1)
    model = Ridge().fit(X, Y)
    assert list(model.categories_) == [labels[0], labels[2]]
    with pytest.raises(ValueError, match="order"):
        model.predict(X.iloc[:, [0, 3, 2, 1, 4]])
    assert_array_equal(model.predict(X.set_axis(range(10, 15), axis=1)), model.predict(X))


def test_a_refit_forgets_the_frame():
    model = Ridge().fit(FRAME, Y).fit(ONE_HOT, Y)
    assert (model.categories_, model.coef_names_[1]) == ({}, "x1")
    assert vars(model).keys() == vars(Ridge().fit(ONE_HOT, Y)).keys()


def test_a_warm_start_needs_the_same_levels():
    model = LogisticRegression(warm_start=True).fit(FRAME, LABELS)
    cold_cost, last_cost = model.loss_curve_[[0, -1]]
    assert model.fit(FRAME, LABELS).loss_curve_[0] == pytest.approx(last_cost)
    assert model.fit(FRAME.replace("Bern", "Rome"), LABELS).loss_curve_[0] == cold_cost


@pytest.mark.parametrize("form", ["pandas", "Dask"])
def test_an_index_in_another_order_warns_and_is_paired_by_position(form):
    X, y = FORMS[form](FRAME), pd.Series(Y).sort_values()
    with pytest.warns(UserWarning, match=r"y\.loc\[X\.index\].*y\.to_numpy"):
        model = Ridge().fit(X, y)
    assert_array_equal(model.coef_, Ridge().fit(X, y.to_numpy()).coef_)
    with pytest.warns(UserWarning, match="sample_weight has the index"):
        model.score(X, Y, y.abs())
    Ridge().fit(X, y.set_axis(range(5, 305)))  # other labels say nothing of an order
    Ridge().fit(X, y.set_axis([0] * 300))


def test_an_arrow_null_is_never_a_value():
    table = through_parquet(FRAME)
    for y in (table["town"], table["town"].chunk(0)):
        with pytest.raises(ValueError, match="y contains NaN or a missing value"):
            LogisticRegression().fit(ONE_HOT, y)
    numbers = pa.chunked_array([pa.array([1.0, None, 2.0] * 100).dictionary_encode()])
    for model in (Ridge(), Regressor()):
        with pytest.raises(ValueError, match="y contains NaN or a missing value at row 1"):
            model.fit(ONE_HOT, pa.table({"y": numbers}))
    with pytest.raises(ValueError, match="X contains NaN or a missing value at row 1"):
        Regressor().fit(pa.table({"x": numbers}), Y)


def test_cross_validation():
    scores = cross_val_score(Ridge(), FRAME, Y)
    assert_allclose(scores, cross_val_score(linear_model.Ridge(), ONE_HOT, Y))
