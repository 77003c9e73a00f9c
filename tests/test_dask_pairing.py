"""On Dask, a fit reads what it needs, and pairs each row with its own target or refuses."""

import itertools

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.dataframe.dask_expr._shuffle import DiskShuffle
from dask.dataframe.io.parquet.arrow import ArrowDatasetEngine
from distributed import Client
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastgd
from fastgd._data.hashing import Digest, fingerprint, row_hashes
from fastgd._data.rows import Added
from fastgd._input.arrays import as_design
from fastgd._input.ingest import Given, as_data

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")

N_ROWS, N_CHUNKS, FEATURES, COEF = 800, 8, ["a", "b"], [3, -2]
_rng = np.random.default_rng(0)
TABLE = pd.DataFrame(_rng.normal(size=(N_ROWS, 12)), columns=list("abcdefghijkl")).assign(
    y=lambda rows: rows[FEATURES] @ COEF,
    label=lambda rows: rows.y + _rng.logistic(size=N_ROWS) > 0,
    weight=_rng.random(N_ROWS),
    key=_rng.integers(0, 40, N_ROWS),
)
LOOKUP = pd.DataFrame({"key": range(40), "z": 1.0})
SHUFFLES = {
    "shuffle": lambda table: table.shuffle("key"),
    "merge": lambda table: table.merge(dd.from_pandas(LOOKUP, 2), on="key", broadcast=False),
    "broadcast": lambda table: table.merge(dd.from_pandas(LOOKUP, 2), on="key", broadcast=True),
    "sort": lambda table: table.sort_values("key"),
    "set_index": lambda table: table.set_index("key"),
}
APART = {
    "values": lambda X, y: (X.values, y.values),
    "to_dask_array": lambda X, y: (X.to_dask_array(True), y.to_dask_array(True)),
    "values of y": lambda X, y: (X, y.values),
    "y computed": lambda X, y: (X, y.compute()),
    "X computed": lambda X, y: (X.compute(), y),
    "y persisted": lambda X, y: (X, y.persist()),
    "X persisted": lambda X, y: (X.persist(), y),
}


@pytest.fixture
def table():
    return dd.from_pandas(TABLE, N_CHUNKS)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parquet")
    dd.from_pandas(TABLE, N_CHUNKS).to_parquet(folder)
    return folder


@pytest.fixture
def _cluster():
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with Client(processes=False, n_workers=2, **options):
        yield


def assert_right(*inputs):
    model = fastgd.LinearRegression().fit(*inputs)
    assert_allclose(model.coef_, COEF)
    assert model.score(*inputs) == pytest.approx(1)


def assert_refused(message, *inputs):
    fitted = fastgd.LinearRegression().fit(TABLE[FEATURES], TABLE.y)
    for call in (fastgd.LinearRegression().fit, fitted.score):
        with pytest.raises(ValueError, match=message):
            call(*inputs)


@pytest.mark.parametrize("apart", APART)
@pytest.mark.parametrize("shuffle", SHUFFLES)
def test_two_runs_of_a_shuffle_are_refused(table, shuffle, apart):
    rows = SHUFFLES[shuffle](table)
    assert_refused("same run of a shuffle.*persist", *APART[apart](rows[FEATURES], rows.y))


def test_weights_from_another_run_are_refused(table):
    rows = table.shuffle("key")
    assert_refused("X and sample_weight .* shuffle", rows[FEATURES], rows.y, rows.weight.values)


@pytest.mark.parametrize("shuffle", SHUFFLES)
def test_columns_of_one_shuffled_frame(table, shuffle):
    rows = SHUFFLES[shuffle](table)
    assert_right(rows[FEATURES], rows.y, rows.weight)
    assert_right(rows[FEATURES], rows.y.repartition(npartitions=3))
    rows = rows.persist()
    for apart in APART.values():
        assert_right(*apart(rows[FEATURES], rows.y))


@pytest.mark.usefixtures("_cluster")
@pytest.mark.parametrize("method", ["p2p", "tasks", "simple"])
@pytest.mark.parametrize("shuffle", ["shuffle", "merge"])
def test_the_shuffles_of_a_cluster(table, shuffle, method):
    with dask.config.set({"dataframe.shuffle.method": method}):
        rows = SHUFFLES[shuffle](table)
        assert_right(rows[FEATURES], rows.y)
        assert_refused("shuffle", rows[FEATURES].values, rows.y.values)
        rows = rows.persist()
        assert_right(rows[FEATURES], rows.y.compute())


def test_a_repeatable_shuffle_can_mispair_too(folder):
    with dask.config.set({"dataframe.shuffle.method": "tasks"}):
        rows = SHUFFLES["merge"](dd.read_parquet(folder))
        X, y = rows[list("abcdefghijkl")].values, rows.y.values
    assert not np.allclose(X.compute()[:, :2] @ COEF, y.compute())
    with pytest.raises(ValueError, match="shuffle"):
        fastgd.LinearRegression().fit(X, y)


def test_arrays_that_share_a_shuffle_or_have_none(table):
    values = table.shuffle("key")[[*FEATURES, "y"]].values
    assert_right(values[:, :2], values[:, 2])
    order = _rng.permutation(N_ROWS)  # which dask.array calls a shuffle
    assert_right(da.from_array(TABLE[FEATURES].values, 100)[order], TABLE.y.values[order])


def test_a_shuffle_that_only_one_column_needs(table):
    rows = table.assign(weight=table.weight / table.key.nunique(split_out=2))
    assert_right(rows[FEATURES], rows.y, rows.weight)


def reordered(table, seeds):
    """Each build of a partition has its rows in the order of the next seed."""
    return table.map_partitions(
        lambda rows: rows.sample(frac=1, random_state=next(seeds)), meta=TABLE[:0]
    )


class Counter:
    """Like itertools.count, but hashed by Dask without being copied."""

    def __init__(self):
        self.counts = itertools.count()

    def __next__(self):
        return next(self.counts)

    def __reduce__(self):
        return int, (id(self),)


@pytest.mark.parametrize("pair", ["persist persist", "persist compute", "compute persist"])
def test_the_index_shows_a_shuffle_that_the_graph_has_lost(table, pair):
    rows = reordered(table, Counter())
    X, y = map(lambda part, how: getattr(part, how)(), (rows[FEATURES], rows.y), pair.split())
    assert_refused("different orders.*shuffle", X, y)


def test_the_index_shows_that_only_X_was_reordered(table):
    assert_refused("different orders", reordered(table, Counter())[FEATURES], table.y)


def test_another_index_is_paired_by_position(table):
    for index in (TABLE.index + 5, TABLE.index[::-1], TABLE.index.astype(str)):
        assert_right(table[FEATURES], TABLE.y.set_axis(index))
        assert_right(TABLE[FEATURES].set_axis(index), table.y)
    assert_right(table[FEATURES].persist(), TABLE.y.set_axis(TABLE.index + 5))
    assert_right(table[FEATURES].persist(), dd.from_pandas(TABLE.y, 3))


def test_rows_may_be_reordered_together(table):
    rows = reordered(table, Counter())
    assert_right(rows[FEATURES], rows.y)
    fits = [fastgd.LogisticRegression(tol=1e-9).fit(t[FEATURES], t.label) for t in (rows, TABLE)]
    assert_allclose(fits[0].coef_, fits[1].coef_, rtol=1e-6)


def test_rows_may_not_be_reordered_alone(table):
    rows = reordered(table, Counter())
    assert_refused("changed between", rows[FEATURES], TABLE.y.values)
    assert_refused("changed between", da.from_array(TABLE[FEATURES].values, 300), rows.y)


@pytest.mark.parametrize("y_chunks", [N_CHUNKS, 3])
def test_a_length_that_changes(table, y_chunks):
    builds = Counter()
    rows = table.map_partitions(lambda rows: rows[next(builds) // N_CHUNKS :], meta=TABLE[:0])
    assert_refused("changed between", rows[FEATURES], rows.y.repartition(npartitions=y_chunks))


@pytest.mark.parametrize("column", ["a", "label", "weight"])
def test_a_random_column(table, column):
    seeds = Counter()

    def permute(rows):
        order = np.random.default_rng(next(seeds)).permutation(len(rows))
        return rows.assign(**{column: rows[column].values[order]})

    rows = table.map_partitions(permute, meta=TABLE[:0])
    with pytest.raises(ValueError, match=r"changed between.*persist"):
        fastgd.LogisticRegression().fit(rows[FEATURES], rows.label, rows.weight)


def count_rows(rows):
    return Added(len(rows.y))


def test_one_value_of_a_file_rewritten_in_mid_fit(tmp_path):
    TABLE.to_csv(tmp_path / "rows.csv")
    rows = dd.from_map(pd.read_csv, [tmp_path / "rows.csv"])
    data = as_data(Given(rows[FEATURES], rows.y), as_design, lambda y, _: y)
    assert data.total(count_rows) == data.total(count_rows) == Added(N_ROWS)
    TABLE.assign(b=TABLE.b.mask(TABLE.index == 333, 0)).to_csv(tmp_path / "rows.csv")
    with pytest.raises(ValueError, match="changed between"):
        data.map(lambda rows: rows).total(count_rows)


def test_the_rounding_of_a_lazy_mean_is_not_a_change(table):
    rows = reordered(table, Counter())
    fits = [
        fastgd.LogisticRegression(tol=1e-9).fit(t[FEATURES] - t[FEATURES].mean(), t.label)
        for t in (rows, TABLE)
    ]
    assert_allclose(fits[0].coef_, fits[1].coef_, rtol=1e-6)


def test_persisted_rows_are_not_hashed(table, monkeypatch):
    monkeypatch.delattr("fastgd._data.dask_blocks.row_hashes")
    rows = table.persist()
    assert_right(rows[FEATURES], rows.y)
    assert_right(rows[FEATURES].values.persist(), TABLE.y)


FORMS = {
    "array": lambda values: values,
    "Fortran order": np.asfortranarray,
    "sparse": sparse.csc_array,
    "text": lambda values: values.astype(str),
    "frame": pd.DataFrame,
    "frame of several dtypes": lambda values: pd.DataFrame(values).astype({0: int}),
    "frame with text": lambda values: pd.DataFrame(values).astype({0: str}),
    "frame of extension dtypes": lambda v: pd.DataFrame(v).astype({0: "category", 1: "Float64"}),
}


@pytest.mark.parametrize("form", FORMS)
def test_hashes_follow_their_rows(form):
    values = np.array([[0, 0], [1, 0], [0, 1], [1, 1], [-1, -1], [1, 2], [2, 1], [0, 1e300]])
    hashes = row_hashes(FORMS[form](values))
    assert len(set(hashes)) == len(values)
    assert_array_equal(row_hashes(FORMS[form](values[::-1])), hashes[::-1])
    assert row_hashes(FORMS[form](values[:0])).shape == (0,)


def test_a_fingerprint_sees_pairing_and_a_digest_sees_order():
    X, y = row_hashes(TABLE[FEATURES]), row_hashes(TABLE.label)
    assert fingerprint([X, y]) == fingerprint([X[::-1], y[::-1]]) != fingerprint([X, y[::-1]])
    assert Digest.of(X[:300]).merge(Digest.of(X[300:])) == Digest.of(X)
    assert Digest.of(X[::-1]).is_reordering_of(Digest.of(X))


@pytest.fixture
def reads(monkeypatch):
    """The columns of each read of a Parquet file."""
    read, reads = ArrowDatasetEngine.read_partition.__func__, []

    def spy(engine, fs, pieces, columns, *arguments, **options):
        reads.append(set(columns) - {"__null_dask_index__"})
        return read(engine, fs, pieces, columns, *arguments, **options)

    monkeypatch.setattr(ArrowDatasetEngine, "read_partition", classmethod(spy))
    return reads


SELECTIONS = {
    "columns": (lambda t: (t[FEATURES], t.y), {"y"}),
    "weights": (lambda t: (t[FEATURES], t.y, t.weight), {"y", "weight"}),
    "derived": (lambda t: (t[FEATURES].fillna(0) * 2, t.y + 1), {"y"}),
    "filtered": (lambda t: (t[t.c > 0][FEATURES], t[t.c > 0].y), {"y", "c"}),
    "y in memory": (lambda t: (t[FEATURES], TABLE.y), set()),
    "shuffled": (lambda t: (t.shuffle("key")[FEATURES], t.shuffle("key").y), {"y", "key"}),
}


@pytest.mark.parametrize("selection", SELECTIONS)
def test_a_pass_reads_the_needed_columns_once(folder, reads, selection):
    select, others = SELECTIONS[selection]
    X, y, *weights = select(dd.read_parquet(folder))
    data = as_data(Given(X, y, *weights), as_design, lambda y, _: y)
    data.total(count_rows)
    assert reads == [{*FEATURES, *others}] * N_CHUNKS * 2  # one pass measures the chunks


@pytest.mark.xfail(
    dask.__version__.startswith("2025.1."), reason="It also writes shuffles that nothing reads."
)
def test_a_pass_shuffles_once(table, monkeypatch):
    write, writes = DiskShuffle._shuffle_group, []
    spy = staticmethod(lambda *arguments: writes.append(write(*arguments)))
    monkeypatch.setattr(DiskShuffle, "_shuffle_group", spy)
    rows = table.shuffle("key")
    as_data(Given(rows[FEATURES], rows.y, rows.weight), as_design, lambda y, _: y)
    assert len(writes) == N_CHUNKS


def test_a_prediction_reads_the_needed_columns(folder, reads):
    model = fastgd.LinearRegression().fit(TABLE[FEATURES], TABLE.y)
    assert_allclose(model.predict(dd.read_parquet(folder)[FEATURES]).compute(), TABLE.y)
    assert reads == [set(FEATURES)] * N_CHUNKS
