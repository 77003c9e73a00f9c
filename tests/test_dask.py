"""Dask input gives the in-memory model, on the default scheduler and on a cluster."""

import functools
import os
import threading
import uuid

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from public_calls import DROP_IN
from scipy import sparse

import fastgd
from fastgd._data.dask import OnDask
from fastgd._data.rows import Added
from fastgd._input.arrays import as_design
from fastgd._input.ingest import Given

_rng = np.random.default_rng(0)
X = _rng.normal(size=(600, 4)) * [1, 10, 0.1, 1] + [0, 100, 0, 0]
SCORES = (X - X.mean(axis=0)) @ [1, 0.1, -10, 0] + _rng.logistic(size=600) + 1
X, SCORES = X[np.argsort(SCORES)], np.sort(SCORES)  # so that most chunks lack a class
WEIGHTS = _rng.random(600)
NAMES = np.array(["high", "low", "mid"])[[1, 2, 0]][np.digitize(SCORES, [0, 2])]

logistic = functools.partial(fastgd.LogisticRegression, tol=1e-9)
MODELS = {
    "binary": (logistic, SCORES > 0),
    "multinomial": (functools.partial(logistic, class_weight="balanced"), NAMES),
    "ovr": (functools.partial(logistic, multi_class="ovr"), np.digitize(SCORES, [0, 2])),
    "Ridge": (fastgd.Ridge, SCORES),
    "LinearRegression": (fastgd.LinearRegression, SCORES),
    "Regressor": (functools.partial(fastgd.Regressor, 0.1, 1e-9, 0, True), SCORES),
}


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        yield client


@pytest.fixture(params=["default scheduler", "cluster"])
def _anywhere(request):
    if request.param == "cluster":
        request.getfixturevalue("client")


def weights_of(model):
    if isinstance(model, fastgd.Regressor):
        return np.append(model.W, model.b)
    return np.append(model.coef_, model.intercept_)


def assert_same_fit(name, lazy, eager):
    actual, expected = (MODELS[name][0]().fit(*arguments) for arguments in (lazy, eager))
    assert_allclose(weights_of(actual), weights_of(expected), rtol=1e-6, atol=1e-8)
    assert_array_equal(getattr(actual, "classes_", 0), getattr(expected, "classes_", 0))
    return actual


def in_chunks(values, rows=200):
    return da.from_array(values, (rows, *values.shape[1:]))


def table(y):
    return pd.DataFrame(X, columns=list("abcd")).assign(y=y, weight=WEIGHTS)


@pytest.mark.usefixtures("_anywhere")
@pytest.mark.parametrize("name", MODELS)
def test_arrays(name):
    eager = (X, MODELS[name][1], WEIGHTS)[: 2 if name == "Regressor" else 3]
    lazy = [in_chunks(values) for values in eager]
    model = assert_same_fit(name, lazy, eager)
    assert model.score(*lazy) == pytest.approx(model.score(*eager))


@pytest.mark.parametrize("name", MODELS)
def test_frames_with_an_empty_partition(name):
    eager = table(MODELS[name][1])
    eager["kept"] = (eager.index < 150) | (eager.index >= 310)
    eager, lazy = (rows[rows.kept] for rows in (eager, dd.from_pandas(eager, npartitions=4)))
    model = assert_same_fit(name, *((rows[list("abcd")], rows.y) for rows in (lazy, eager)))
    predicted = model.predict(lazy[list("abcd")])
    assert isinstance(predicted, da.Array)
    assert predicted.compute().tolist() == pytest.approx(
        model.predict(eager[list("abcd")]).tolist()
    )
    assert model.score(lazy[list("abcd")], lazy.y) == pytest.approx(
        model.score(eager[list("abcd")], eager.y)
    )
    with pytest.raises(ValueError, match="order"):
        model.predict(lazy[list("badc")])


def unknown_lengths(values):
    return in_chunks(values)[in_chunks(WEIGHTS) >= 0]


LAYOUTS = {
    "unknown lengths": lambda y: (unknown_lengths(X), unknown_lengths(y)),
    "chunked differently": lambda y: (in_chunks(X, 250), in_chunks(y, 77)),
    "chunked along columns": lambda y: (da.from_array(X, (300, 3)), in_chunks(y, 300)),
    "empty chunks": lambda y: (in_chunks(X, (0, 300, 0, 300)), in_chunks(y, (100, 0, 500))),
    "more chunks than one sum takes": lambda y: (in_chunks(X, 30), in_chunks(y, 30)),
    "y in memory": lambda y: (in_chunks(X), y.tolist()),
    "X in memory": lambda y: (X, in_chunks(y)),
    "a frame and an array": lambda y: (dd.from_array(X, 250), in_chunks(y)),
}


@pytest.mark.parametrize("name", ["multinomial", "Ridge", "Regressor"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(name, layout):
    y = MODELS[name][1]
    lazy = LAYOUTS[layout](y)
    eager = pd.DataFrame(X) if isinstance(lazy[0], dd.DataFrame) else X
    assert_same_fit(name, lazy, (eager, y))


@pytest.mark.parametrize("name", ["binary", "Ridge"])
def test_sparse_chunks(name):
    lazy, y = in_chunks(X).map_blocks(sparse.csr_matrix), MODELS[name][1]
    model = assert_same_fit(name, (lazy, y), (X, y))
    assert_allclose(model.predict(lazy).compute(), model.predict(X))


def test_several_targets_and_a_dependent_column():
    values, y = np.column_stack([X, X[:, 0] - X[:, 1]]), np.column_stack([SCORES, WEIGHTS])
    assert_same_fit("LinearRegression", (in_chunks(values), in_chunks(y)), (values, y))


def logged_chunks(folder):
    """X as three chunks, each of which leaves a file whenever it is built."""

    def build(block):
        (folder / uuid.uuid4().hex).touch()
        return block

    return in_chunks(X).map_blocks(build, meta=X[:0])


def test_a_cluster_builds_each_chunk_once(client, tmp_path):
    logistic().fit(logged_chunks(tmp_path), SCORES > 0)
    assert len(os.listdir(tmp_path)) == 3


def test_a_cluster_reads_each_file_once_for_X_and_y(client, tmp_path):
    rows = dd.from_dask_array(logged_chunks(tmp_path), columns=list("abcd"))
    logistic().fit(rows[["b", "c"]], rows.a > 0)
    assert len(os.listdir(tmp_path)) == 3


@pytest.mark.parametrize("name", ["Ridge", "LinearRegression", "Regressor"])
def test_linear_models_stream_at_most_four_passes(name, tmp_path):
    powers = logged_chunks(tmp_path)[:, 1:2] ** np.arange(1, 5)  # ill-conditioned
    MODELS[name][0]().fit(powers, SCORES + X[:, 1])
    assert 3 <= len(os.listdir(tmp_path)) <= 4 * 3


@pytest.mark.parametrize("name", ["binary", "multinomial"])
@pytest.mark.parametrize("method", ["predict", "predict_proba", "decision_function"])
def test_predictions_are_lazy(name, method, tmp_path):
    model = logistic().fit(X, MODELS[name][1])
    lazy, expected = (getattr(model, method)(values) for values in (logged_chunks(tmp_path), X))
    assert (lazy.shape, lazy.dtype, os.listdir(tmp_path)) == (expected.shape, expected.dtype, [])
    model.fit(-X, MODELS[name][1])  # which must not change what was asked for before
    if method == "predict":
        assert_array_equal(lazy.compute(), expected)
    else:
        assert_allclose(lazy.compute(), expected)


@pytest.mark.usefixtures("_anywhere")
@pytest.mark.parametrize("name", ["binary", "Ridge", "Regressor"])
@pytest.mark.parametrize("argument", [0, 1], ids=["X", "y"])
def test_a_nan_gives_the_in_memory_error(name, argument):
    eager = [X.copy(), MODELS[name][1].astype(float)]
    eager[argument][[333, 555]] = np.nan
    messages = []
    for arguments in (eager, [in_chunks(values) for values in eager]):
        with pytest.raises(ValueError, match="row 333") as caught:
            MODELS[name][0]().fit(*arguments)
        messages.append(str(caught.value))
    assert messages[0] == messages[1]


def test_a_nan_in_a_lazy_prediction_is_found_at_its_row():
    values = X.copy()
    values[333, 2] = np.nan
    for lazy, place in [
        (in_chunks(values), "^X contains .* row 333, column 2"),
        (dd.from_array(values, 200), "^Chunk 1 of X contains .* row 133, column 2"),
    ]:
        with pytest.raises(ValueError, match=place):
            fastgd.Ridge().fit(X, SCORES).predict(lazy).compute()


def test_bad_shapes():
    with pytest.raises(ValueError, match="each of the 600 rows of X, but has 599"):
        fastgd.Ridge().fit(in_chunks(X), in_chunks(SCORES[1:]))
    with pytest.raises(ValueError, match="X has no rows"):
        fastgd.Ridge().fit(in_chunks(X)[:0], SCORES[:0])
    with pytest.raises(ValueError, match="X must be 2-D"):
        fastgd.Ridge().fit(in_chunks(SCORES), SCORES)
    with pytest.raises(ValueError, match="X has 2 features"):
        fastgd.Ridge().fit(X, SCORES).predict(in_chunks(X[:, :2]))


@pytest.mark.parametrize("name", DROP_IN)
def test_the_fixed_step_functions_refuse(name):
    with pytest.raises(TypeError, match=r"X is a Dask collection.*LogisticRegression"):
        DROP_IN[name](in_chunks(X[:, :3]), SCORES > 0)


def test_the_same_bits_on_every_scheduler(client):
    fits = []
    for scheduler in (client, "threads", "sync"):
        with dask.config.set(scheduler=scheduler):
            fits.append(fastgd.LogisticRegression().fit(in_chunks(X, 60), NAMES).coef_)
    assert_array_equal(fits, [fits[0]] * 3)


def test_chunks_start_no_helpers():
    fastgd.set_num_threads(8)
    seen = set()

    def note_threads(rows):
        seen.add((fastgd.get_num_threads(), threading.current_thread() is threading.main_thread()))
        return Added(0)

    data = fastgd._input.ingest.as_data(Given(in_chunks(X), SCORES), as_design, lambda y, _: y)
    data.total(note_threads)
    assert seen == {(1, False)}


def test_a_worker_killed_in_mid_fit(client, monkeypatch):
    total, passes = OnDask.total, []

    def kill_then_total(*arguments):
        passes.append(None)
        if len(passes) == 3:
            holders = client.has_what()
            busiest = max(holders, key=lambda worker: len(holders[worker]))
            nanny = next(n for n in client.cluster.workers.values() if n.worker_address == busiest)
            os.kill(nanny.pid, 9)
        return total(*arguments)

    monkeypatch.setattr(OnDask, "total", kill_then_total)
    assert_same_fit("binary", (in_chunks(X), in_chunks(SCORES > 0)), (X, SCORES > 0))
    assert len(passes) > 3


@pytest.mark.slow
def test_parquet_twice_the_memory_of_the_workers(tmp_path):
    limit, columns = 500 * 10**6, [f"x{j}" for j in range(50)]
    rng, truth = np.random.default_rng(0), np.linspace(-0.5, 0.5, 50)
    values = rng.standard_normal((4 * limit // 400, 50))
    y = values @ truth + rng.logistic(size=len(values)) > 0
    for part, rows in enumerate(np.array_split(np.arange(len(y)), 200)):
        frame = pd.DataFrame(values[rows], columns=columns).assign(y=y[rows])
        frame.to_parquet(tmp_path / f"{part:03}.parquet", use_dictionary=False)
    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": limit}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster):
        rows = dd.read_parquet(tmp_path)
        model = fastgd.LogisticRegression(tol=1e-7).fit(rows[columns], rows.y)
    assert_allclose(
        model.coef_, fastgd.LogisticRegression(tol=1e-7).fit(values, y).coef_, atol=1e-6
    )
