"""Fixed-step logistic training beside its peers, and the machine's limits."""

import importlib

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastgd
from fastgd import reference

# Rows, columns, classes (1 is binary), layout, dtype.
QUICK = [
    (100, 4, 3, "C", "float64"),
    (1797, 64, 10, "C", "float64"),
    (10_000, 13, 1, "frame", "float64"),
    (20_000, 37, 26, "F", "float64"),
    (1_000_000, 2, 1, "C", "float64"),
    (1_000_000, 10, 3, "C", "float64"),
    (1_000_000, 50, 1, "C", "float64"),
    (1_000_000, 50, 1, "C", "float32"),
    (1_000_000, 50, 1, "C", "uint8"),
    (1_000_000, 50, 1, "frame", "float64"),
    (30_000, 785, 10, "C", "float64"),
    (500, 20_000, 1, "C", "float64"),
]
FULL = [
    (100, 4, 1, "C", "float64"),
    (569, 30, 1, "C", "float64"),
    (5000, 200, 3, "C", "float32"),
    (100_000, 50, 5, "C", "float64"),
    (4_000_000, 6, 1, "F", "float64"),
    (2_500_000, 16, 1, "C", "float64"),
    (2_500_000, 16, 1, "C", "float32"),
    (300_000, 37, 10, "C", "float64"),
    (60_000, 785, 1, "C", "float64"),
    (60_000, 785, 1, "F", "float64"),
    (30_000, 785, 10, "F", "float64"),
    (30_000, 785, 10, "C", "float32"),
    (30_000, 785, 10, "C", "uint8"),
    (40_000, 300, 26, "C", "float64"),
    (2000, 9000, 1, "F", "float64"),
    (200, 3000, 10, "C", "float64"),
    (300, 50_000, 3, "C", "float64"),
]
PEERS = {"tuned numpy": "tuned_numpy", "JAX": "jitted_jax", "Numba": "fused_numba"}
LAM, ALPHA = 1.0, 0.01


def name_of(m, n, k, layout, dtype):
    return f"{m:,} x {n:,}, {'binary' if k == 1 else f'{k} classes'}, {layout}, {dtype}"


class Case:
    def __init__(self, m, n, k, layout, dtype):
        rng = np.random.default_rng(0)
        if dtype == "uint8":
            X = (rng.integers(0, n, (m, n), np.int16) < 3).view(np.uint8)
        else:
            X = rng.standard_normal((m, n), np.float32) / np.float32(n**0.5)
        self.values = np.asarray(X, dtype, order="C" if layout == "C" else "F")
        self.X = pd.DataFrame(self.values, copy=False) if layout == "frame" else self.values
        self.y, self.k = rng.permutation(m) % max(k, 2), k
        self.n_steps = int(np.clip(1e10 / (m * (n + 20) * (k + 2)), 20, 1000))
        self.name = name_of(m, n, k, layout, dtype)
        self.facts = {"shape": (m, n, k), "layout": layout, "dtype": dtype, "steps": self.n_steps}
        self.expected = self.trainer("tuned numpy")()

    def trainer(self, library):
        schedule = (LAM, self.n_steps, ALPHA)
        if library in PEERS:
            targets = self.y[:, None] == (1 if self.k == 1 else np.arange(self.k))
            peer = importlib.import_module(f"bench.peers.{PEERS[library]}")
            return peer.prepare(self.values, targets * 1.0, *schedule)
        module = fastgd if library == "fastgd" else reference
        if self.k == 1:
            return lambda: module.lr_train(self.X, self.y, *schedule, verbose=False)
        return lambda: module.lr_train_multi_class(self.X, self.y, *schedule, verbose=False)[0]

    def check(self, theta):
        assert_allclose(theta, self.expected, rtol=0, atol=1e-10)


@pytest.fixture(
    scope="module",
    params=[*QUICK, *(pytest.param(case, marks=pytest.mark.full) for case in FULL)],
    ids=lambda case: name_of(*case),
)
def case(request):
    return Case(*request.param)


@pytest.mark.parametrize(
    "library", [pytest.param("fastgd", marks=pytest.mark.all_cores), "reference", *PEERS]
)
def test_training(case, library, measure):
    measure(case.trainer(library), case.check, "descent", case.name, library, **case.facts)


@pytest.mark.all_cores
def test_bare_read(case, measure):
    from bench.peers.fused_numba import read

    words = case.values.ravel(order="K").view(np.uint64)
    total = read(words[:1]) * 0 + words.sum()
    check = lambda result: np.testing.assert_equal(result, total)  # noqa: E731
    measure(lambda: read(words), check, "descent", case.name, "bare read")


@pytest.mark.all_cores
def test_matrix_product_rate(measure):
    ones = np.ones((3000, 3000))
    twos = ones * 2
    check = lambda product: assert_allclose(product[0], 6000)  # noqa: E731
    measure(lambda: ones @ twos, check, "limits", "matrix product", "numpy", flops=2 * 3000**3)
