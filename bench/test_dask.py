"""LogisticRegression on two worker processes, beside dask-ml and beside the in-memory fit."""

import os
from unittest import mock

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster, wait

import fastgd
from bench import problems
from bench.optimum import Problem
from fastgd._data.dask import OnDask

pytestmark = [pytest.mark.all_cores, pytest.mark.filterwarnings("ignore")]


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None}
    with mock.patch.dict(os.environ):  # or its limits on threads would hold for later benchmarks
        cluster = LocalCluster(n_workers=2, threads_per_worker=1, **options)
    with cluster, Client(cluster) as client:
        yield client


def on_workers(client, values):
    parts = np.array_split(values, 8)
    futures = client.scatter(parts, hash=False)
    blocks = [da.from_delayed(f, p.shape, p.dtype) for f, p in zip(futures, parts, strict=True)]
    array = da.concatenate(blocks).persist()
    wait(array)
    return array


def distributed_problem(client, m, n):
    problem = Problem(f"{m:,} x {n}, 8 chunks", *problems.correlated(m, n))
    return problem, on_workers(client, problem.X), on_workers(client, problem.y)


@pytest.fixture(scope="module")
def medium(client):
    return distributed_problem(client, 500_000, 28)


@pytest.mark.parametrize(
    "solver",
    ["fastgd", "newton", *(pytest.param(s, marks=pytest.mark.full) for s in ("lbfgs", "admm"))],
)
def test_time_to_the_optimum(medium, solver, measure):
    from dask_ml.linear_model import LogisticRegression

    problem, X, y = medium
    if solver == "fastgd":
        fit = fastgd.LogisticRegression().fit
        measure(lambda: fit(X, y), problem.check, "dask", problem.name, solver)
        return

    def fit_at(tol):
        options = {"abstol": tol, "reltol": tol} if solver == "admm" else {}
        return LogisticRegression(solver=solver, tol=tol, solver_kwargs=options).fit(X, y)

    measure(problem.loosest_fit(fit_at), problem.check, "dask", problem.name, f"dask-ml {solver}")


@pytest.fixture(scope="module")
def large(client):
    return distributed_problem(client, 2_000_000, 50)


@pytest.mark.parametrize("what", ["fastgd", "in memory", "its round trips alone"])
def test_overhead(large, what, measure, monkeypatch):
    problem, X, y = large
    fit = fastgd.LogisticRegression().fit
    if what != "its round trips alone":
        data = (X, y) if what == "fastgd" else (problem.X, problem.y)
        measure(lambda: fit(*data), problem.check, "dask", problem.name, what)
        return

    passes, total = [], OnDask.total
    monkeypatch.setattr(OnDask, "total", lambda *given: passes.append(0) or total(*given))
    fit(X, y)
    lengths = X.map_blocks(lambda block: np.array([[len(block)]]), chunks=(1, 1), dtype=int)

    def round_trips():
        return {lengths.sum().compute() for _ in passes}

    def check(counts):
        assert counts == {len(problem.y)}

    measure(round_trips, check, "dask", problem.name, f"{len(passes)} round trips with no work")
