"""The proximal Newton kernel and the pass that judges steps, on every instruction set."""

import numpy as np
import pytest
from net_oracle import Objective
from numpy.testing import assert_allclose
from scipy import sparse, special


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize(
    ("m", "n", "density"), [(7, 3, 1), (45, 130, 1), (2100, 9, 1), (9000, 300, 0.003)]
)
def test_a_path_has_the_gaps_that_it_claims(kernels, n_classes, m, n, density, rng):
    X = rng.normal(size=(m, n)) * (rng.random((m, n)) < density)
    y = np.arange(m) % n_classes if n_classes else rng.normal(size=m)
    loss = {0: kernels.SQUARED_LOSS, 2: kernels.LOG_LOSS, 3: kernels.SOFTMAX_LOSS}[n_classes]
    weights, k = rng.integers(1, 4, m) * 1.0, 3 if n_classes == 3 else 1
    job = kernels.ProximalNewton(y, weights, loss, k)
    job.add_dense(X[:, :2], np.zeros(2))
    job.add_sparse(sparse.csc_array(X[:, 2:])) if density < 1 else job.add_dense(
        X[:, 2:], np.zeros(n - 2)
    )
    net, alphas = np.array([[0, 0, 0]] + [[0.9, 0.1, 0]] * n), np.geomspace(6, 2, 7)
    values, duals, facts = job.follow(
        alphas, np.zeros((n + 1, k)), net, np.arange(n + 1), 1e-8, 100
    )
    objective = Objective(X, y, 1.8, 0.2, weights, fit_intercept=True)
    theta = objective.theta(values[-1, 1:].T, values[-1, 0])
    assert (facts[:, 2] <= 1e-8).all()
    assert facts[-1, 1] == pytest.approx(float(objective.at(theta)[0]), rel=1e-12)
    assert objective.gap(values[-1, 1:].T, values[-1, 0]) <= facts[-1, 2] + 1e-13
    excess = np.abs(duals[-1] @ X + 0.2 * values[-1, 1:].T).max() - 1.8
    assert excess <= (2 * 0.2 * 1e-8 * facts[-1, 1]) ** 0.5  # which the L2 part turns into that gap


@pytest.mark.parametrize("k", [1, 3])
def test_the_costs_and_gaps_of_steps(kernels, k, rng):
    X, y = rng.normal(size=(333, 4)), np.arange(333) % max(k, 2)
    point, *steps = rng.normal(size=(4, 5, k)) * np.reshape([0.5, 0.01, 0.03, 9], (4, 1, 1))
    loss = kernels.SOFTMAX_LOSS if k > 1 else kernels.LOG_LOSS
    costs, gaps = kernels.step_gaps(X, y, loss, np.hstack([point, *steps]), k).T

    def scores(theta):
        own = X @ theta[1:] + theta[0]
        return own if k > 1 else np.hstack([0 * own, own])

    p = special.softmax(scores(point), axis=1)
    for step, cost, gap in zip(steps, costs, gaps, strict=True):
        logs, moves = special.log_softmax(scores(point + step), axis=1), scores(step)
        assert_allclose(cost, -logs[np.arange(333), y].sum())
        dual = p * (1 + moves - (p * moves).sum(axis=1, keepdims=True))
        exact = special.kl_div(dual, np.exp(logs)).sum()
        assert exact <= gap <= 5 * exact
    assert gaps[-1] == np.inf


def test_what_the_kernel_refuses(kernels):
    job = kernels.ProximalNewton(np.zeros(5), None, kernels.SQUARED_LOSS, 1)
    with pytest.raises(ValueError, match="5 x 2"):
        job.add_dense(np.zeros((4, 2)), np.zeros(2))
    with pytest.raises(ValueError, match="CSC"):
        job.add_sparse(sparse.csr_array((5, 2)))
    for candidates in ([1], [0, 0]):
        with pytest.raises(IndexError, match="distinct"):
            job.follow(
                np.ones(1), np.zeros((1, 1)), np.zeros((1, 3)), np.array(candidates), 1e-8, 9
            )
