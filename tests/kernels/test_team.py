"""Results do not depend on the threads. More threads than cores delays helpers at random."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastgd

CALLS = {
    "descent": lambda X, y: fastgd.lr_train_multi_class(X, y, 1, 41, 0.1, verbose=False)[0],
    "printing descent": lambda X, y: fastgd.lr_train(X, y == 0, 1, 101, 0.1),
    "gradient": lambda X, y: fastgd.lr_cost_and_gradient(np.ones(41), X, y == 0, 1)[1],
    "prediction": lambda X, y: fastgd.lr_predict_prob_all(np.ones((41, 4)), X),
    "moments": lambda X, y: fastgd.Regressor(0.1, 1e-6, 0, True).fit(X, y + X[:, 0]).W,
    "streaming": lambda X, y: fastgd.Regressor(1e-3, 1e-3, 0).fit(X[:2000].T, y[:40]).W,
    "many passes": lambda X, y: fastgd.LogisticRegression().fit(X, y).coef_,
    "a summary": lambda X, y: fastgd.PoissonRegressor(alpha=0).fit(X, y).summary(X, y).std_err,
}


@pytest.mark.usefixtures("kernels")
@pytest.mark.parametrize("call", CALLS)
def test_same_bits_on_any_number_of_threads(call, rng):
    X, y = rng.normal(size=(30_001, 40)), rng.integers(0, 3, 30_001)
    fastgd.set_num_threads(1)
    alone = CALLS[call](X, y)
    for n_threads in (2, 2, 3, 8, 100):
        fastgd.set_num_threads(n_threads)
        assert_array_equal(CALLS[call](X, y), alone)
