"""The drop-in equals the reference on every instruction set, around every boundary."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastgd
from fastgd import reference

pytestmark = pytest.mark.usefixtures("kernels")

# Around vectors (2, 4, 8), register blocks (32, 64), tiles (16 to 256 rows) and panels.
SIZES = [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 25, 31, 32, 33, 41, 47, 48, 49, 57, 63, 64, 65]
ROWS = [*SIZES, 127, 128, 129, 255, 256, 257, 511, 513, 2047, 2048, 2049, 4097]
COLUMNS = [0, *SIZES, 127, 128, 129, 255, 256, 257, 513, 2049, 4097]
LAYOUTS = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "row gaps": lambda X: np.pad(X, 1, constant_values=_poison(X))[1:-1, 1:-1],
    "column gaps": lambda X: np.pad(X.T.copy(), 1, constant_values=_poison(X))[1:-1, 1:-1].T,
    "steps": lambda X: X.repeat(2, axis=1)[:, ::2],
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
}


def _poison(X):
    return np.nan if X.dtype.kind == "f" else 99


def assert_same_weights(actual, expected):
    assert actual.shape == expected.shape
    assert_allclose(actual, expected, rtol=0, atol=1e-11 * np.abs(expected).max(initial=0))


def check_logistic(X, n_classes, rng):
    m, n = X.shape
    theta = rng.normal(size=(n + 1, n_classes)) / (n + 1)
    y = rng.random(m)
    labels = rng.permutation(m) % n_classes
    assert_allclose(
        fastgd.lr_predict_prob_all(theta, X), reference.lr_predict_prob_all(theta, X), rtol=1e-12
    )
    arguments = (theta[:, 0], X, y, 0.7)
    assert_allclose(fastgd.lr_cost(*arguments), reference.lr_cost(*arguments), rtol=1e-12)
    assert_same_weights(fastgd.lr_gradient(*arguments), reference.lr_gradient(*arguments))
    fast, plain = (
        library.lr_train_multi_class(X, labels, 0.7, 3, 0.01 / (n + 1), verbose=False)[0] - 1.05
        for library in (fastgd, reference)
    )
    assert_allclose(fast, plain, rtol=1e-9, atol=1e-15)


def check_linear(X, rng, normalize):
    y = X @ rng.normal(size=X.shape[1]) + rng.normal(size=len(X))
    rate = 0.5 / (1 + X.shape[1] * (1 if normalize else np.mean(X.astype(float) ** 2)))
    fast, plain = (
        library.Regressor(rate, 1e-3, 0, normalize).fit(X, y) for library in (fastgd, reference)
    )
    assert fast.n_iter_ == plain.n_iter_
    assert_same_weights(np.append(fast.W, fast.b), np.append(plain.W, plain.b))
    assert_allclose(fast.loss_curve_, plain.loss_curve_, rtol=1e-9)
    assert_same_weights(fast.predict(X), plain.predict(X))
    assert fast.score(X, y) == pytest.approx(plain.score(X, y), abs=1e-12)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("n", "n_classes"), [(3, 1), (19, 3), (70, 2)])
def test_row_counts(order, n, n_classes, rng):
    for m in ROWS:
        check_logistic(np.asarray(rng.normal(size=(m, n)), order=order), n_classes, rng)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("m", "n_classes"), [(5, 1), (45, 4), (139, 1)])
def test_column_counts(order, m, n_classes, rng):
    for n in COLUMNS:
        check_logistic(np.asarray(rng.normal(size=(m, n)), order=order), n_classes, rng)


@pytest.mark.parametrize("n", [5, 43, 150])
def test_class_counts(n, rng):
    for n_classes in range(1, 13):
        check_logistic(rng.normal(size=(75, n)), n_classes, rng)


def test_more_classes_than_a_byte_holds(rng):
    check_logistic(rng.normal(size=(1200, 3)), 300, rng)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["f8", "f4", "u1", "i8", "?"])
def test_dtypes_and_layouts(layout, dtype, rng):
    for m, n in [(301, 2), (301, 5), (301, 11), (301, 43), (21, 150)]:
        X = LAYOUTS[layout]((rng.integers(0, 2, (m, n)) * rng.uniform(1, 3, (m, n))).astype(dtype))
        check_logistic(X, 1, rng)
        check_logistic(X, 7, rng)
        check_linear(X, rng, normalize=n != 5)


@pytest.mark.parametrize(
    ("m", "n", "dtype", "order"),
    [
        (70_001, 33, "f8", "C"),
        (70_001, 33, "f4", "F"),
        (401, 5301, "u1", "C"),
        (401, 5301, "f8", "F"),
    ],
)
def test_too_large_to_copy(m, n, dtype, order, rng):
    check_logistic(np.asarray(rng.uniform(0, 2, (m, n)), dtype, order), 3, rng)


@pytest.mark.parametrize("normalize", [False, True])
def test_linear_shapes(normalize, rng):
    for m, n in [*((300, n) for n in SIZES), *((m, 3) for m in ROWS[10:]), (20, 33), (50, 300)]:
        check_linear(rng.normal(size=(m, n)), rng, normalize)


def test_sigmoid_keeps_its_digits_in_both_tails(rng):
    z = np.concatenate([np.linspace(-667, 50, 20_001), rng.normal(size=1000) * 1e-9])
    assert_allclose(fastgd.sigmoid(z), reference.sigmoid(z), rtol=2e-15)
    assert_array_equal(fastgd.sigmoid(z[::-3]), fastgd.sigmoid(z)[::-3])
    single = z[z > -80].astype(np.float32)
    assert_allclose(fastgd.sigmoid(single), reference.sigmoid(single.astype(float)), rtol=1e-7)


def test_sigmoid_saturates_exactly():
    z = [-np.inf, -1e308, -1000, -710, 0, 40, 1000, 1e308, np.inf, np.nan]
    assert_array_equal(fastgd.sigmoid(z), [0, 0, 0, 0, 0.5, 1, 1, 1, 1, np.nan])


@pytest.mark.parametrize("reach", [30, 700, 1e4, 1e150])
def test_extreme_scores(reach):
    arguments = ([0, 1], np.linspace(-reach, reach, 41)[:, None], np.arange(41) % 2, 0)
    assert_allclose(fastgd.lr_cost(*arguments), reference.lr_cost(*arguments), atol=1e-8)
    fast, plain = (library.lr_cost_and_gradient(*arguments) for library in (fastgd, reference))
    assert fast[0] == pytest.approx(plain[0], rel=1e-13)
    assert_same_weights(fast[1], plain[1])


def test_exact_cost_of_sure_rows_keeps_its_digits():
    cost, gradient = fastgd.lr_cost_and_gradient([0, 1], [[100], [-100]], [1, 0], 0)
    assert cost == pytest.approx(np.exp(-100), rel=1e-13, abs=0)
    assert gradient[1] == pytest.approx(-100 * np.exp(-100), rel=1e-13, abs=0)


problems = st.tuples(st.integers(1, 300), st.integers(1, 70), st.integers(0, 2**32 - 1))


def random_problem(m, n, seed):
    rng = np.random.default_rng(seed)
    return rng.normal(size=n + 1), rng.normal(size=(m, n)), rng.random(m)


@given(problems, st.floats(0, 10))
def test_gradient_is_the_slope_of_the_cost(problem, lam):
    theta, X, y = random_problem(*problem)
    direction = np.cos(np.arange(len(theta))) * 1e-6
    ahead, behind = (
        fastgd.lr_cost_and_gradient(theta + sign * direction, X, y, lam)[0] for sign in (1, -1)
    )
    slope = fastgd.lr_gradient(theta, X, y, lam).ravel() @ direction
    assert (ahead - behind) / 2 == pytest.approx(slope, rel=1e-5, abs=1e-12)


@given(problems, st.integers(0, 130), st.booleans())
def test_a_split_run_gives_the_same_bits(problem, split, verbose):
    theta, X, y = random_problem(*problem)
    whole = fastgd.gradient_desc(theta, X, y, 0.5, 130, 0.05, verbose=False)
    half = fastgd.gradient_desc(theta, X, y, 0.5, split, 0.05, verbose=verbose)
    assert_array_equal(fastgd.gradient_desc(half, X, y, 0.5, 130 - split, 0.05), whole)


@given(problems)
def test_swapping_the_labels_mirrors_the_gradient(problem):
    theta, X, y = random_problem(*problem)
    assert_same_weights(
        fastgd.lr_gradient(-theta, X, 1 - y, 1), -fastgd.lr_gradient(theta, X, y, 1)
    )
