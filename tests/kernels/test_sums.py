"""The sums that the solvers ask for, against numpy: weighted, shifted, dense and sparse."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special

FORMS = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "csr": sparse.csr_array,
    "csr64": lambda X: _with_long_indices(sparse.csr_array(X)),
}
SHAPES = [(1, 1), (9, 3), (131, 17), (700, 66), (70, 600), (35, 4200)]


def _with_long_indices(X):
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def small_integers(rng, m, n):
    return (rng.integers(-4, 5, (m, n)) * (rng.random((m, n)) < 0.4)).astype(float)


def expected_terms(loss, scores, targets):
    """Each row's loss, residual and curvature."""
    if loss == "SQUARED_LOSS":
        return ((scores - targets) ** 2).sum(axis=1) / 2, scores - targets, np.ones_like(scores)
    if loss == "LOG_LOSS":
        p, normaliser = special.expit(scores), np.logaddexp(0, scores).sum(axis=1)
    else:
        p, normaliser = special.softmax(scores, axis=1), special.logsumexp(scores, axis=1)
    return normaliser - (scores * targets).sum(axis=1), p - targets, p * (1 - p)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("repeated", [False, True])
@pytest.mark.parametrize(
    ("loss", "k"), [("LOG_LOSS", 1), ("SQUARED_LOSS", 2), ("SOFTMAX_LOSS", 3), ("SOFTMAX_LOSS", 11)]
)
def test_totals(kernels, form, repeated, loss, k, rng):
    for m, n in SHAPES:
        X, labels, weights = small_integers(rng, m, n), rng.integers(0, k, m), rng.random(m)
        shift = None if "csr" in form or n == 66 else rng.normal(size=n)
        design = np.column_stack([np.ones(m), X if shift is None else X - shift])
        fused = kernels.FusedPass(
            FORMS[form](X),
            labels,
            getattr(kernels, loss),
            n_outputs=k,
            first_class=0,
            repeated=repeated,
            row_weights=weights,
            shift=shift,
            curvature=True,
        )
        for theta in (np.zeros((n + 1, k)), rng.normal(size=(n + 1, k)) / n**0.5):
            cost, *sections = fused.totals(theta, curvature=True)
            losses, residual, curvature = expected_terms(loss, design @ theta, np.eye(k)[labels])
            assert cost == pytest.approx(weights @ losses, rel=1e-11)
            assert_allclose(fused.row_curvatures(theta), curvature.T * weights, atol=1e-14)
            expected = [(design, residual), (design, curvature), (design**2, curvature)]
            for section, (columns, factors) in zip(sections, expected, strict=True):
                assert_allclose(section, (columns.T * weights) @ factors, rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("picked", [False, True])
@pytest.mark.parametrize("n_targets", [2, 21])
def test_gram(kernels, form, picked, n_targets, rng):
    for m, n in SHAPES[:-1]:
        X, shift = small_integers(rng, m, n), rng.normal(size=n + n_targets)
        picks = rng.integers(0, m, 2 * m) if picked else None
        rows = X[picks] if picked else X
        y, weights = rng.normal(size=(len(rows), n_targets)), rng.random(len(rows))
        design = np.column_stack([np.ones(len(rows)), np.hstack([rows, y]) - shift])
        gram, diagonal = kernels.gram(FORMS[form](X), shift, y=y, row_weights=weights, picks=picks)
        expected = (design.T * weights) @ design
        assert_allclose(gram, expected[:, : n + 1], rtol=1e-11, atol=1e-11)
        assert_allclose(diagonal, expected.diagonal(), rtol=1e-11)


@pytest.mark.parametrize("form", ["csr", "csr64"])
@pytest.mark.parametrize("n_targets", [0, 2, 21])
def test_gram_of_the_stored_values(kernels, form, n_targets, rng):
    for m, n in SHAPES[:-1]:
        X, shift, picks = (
            small_integers(rng, m, n),
            rng.normal(size=n_targets),
            rng.integers(0, m, m),
        )
        y, weights = rng.normal(size=(m, n_targets)), rng.random(m)
        design = np.column_stack([np.ones(m), X[picks], y - shift])
        gram, diagonal = kernels.gram(FORMS[form](X), shift, y=y, row_weights=weights, picks=picks)
        expected = (design.T * weights) @ design
        assert_allclose(gram, expected[:, : n + 1], rtol=1e-11, atol=1e-11)
        assert_allclose(diagonal, expected.diagonal(), rtol=1e-11)


@pytest.mark.parametrize("form", FORMS)
def test_links(kernels, form, rng):
    for m, n in SHAPES:
        X, theta, picks = small_integers(rng, m, n), rng.normal(size=(n + 1, 9)), np.arange(m)[::-2]
        scores = X[picks] @ theta[1:] + theta[0]
        for link, expected in {
            kernels.IDENTITY: scores,
            kernels.SOFTMAX: special.softmax(scores, axis=1),
            kernels.NORMALISED_SIGMOID: special.softmax(special.log_expit(scores), axis=1),
        }.items():
            actual, finite = kernels.predict(FORMS[form](X), theta, link, picks=picks)
            assert finite
            assert_allclose(actual, expected, rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("dtype", [*np.typecodes["AllInteger"], "f2"])
@pytest.mark.parametrize("order", "CF")
def test_every_dtype_is_read_in_place(kernels, dtype, order, rng):
    X = np.frombuffer(rng.bytes(8 * 90 * 21), dtype)[: 90 * 21].reshape((90, 21), order=order)
    X = np.where(np.isfinite(X), X, 0).copy(order)
    assert kernels.is_readable(X)
    scores, _ = kernels.predict(X, np.eye(22)[:, 1:], kernels.IDENTITY)
    assert (scores == X.astype(float)).all()


def test_every_float16(kernels):
    values = np.arange(2**16, dtype=np.uint16).view(np.float16)
    for X in (values[:, None], values[::-1, None]):
        scores, finite = kernels.predict(X, np.array([0.0, 1.0]), kernels.IDENTITY)
        assert not finite
        assert np.array_equal(scores, X, equal_nan=True)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("order", "CF")
def test_a_bad_value_surfaces_wherever_it_lies(kernels, bad, order):
    for m, n in [(19, 3), (19, 21)]:
        for at in np.ndindex(m, n):
            X, theta = np.ones((m, n), order=order), np.zeros(n + 1)
            X[at] = bad
            assert not kernels.predict(X, theta, kernels.SIGMOID)[1]
            fused = kernels.FusedPass(X, np.ones(m), kernels.SMOOTHED_LOG_LOSS)
            assert np.isnan(fused.means(theta, 0, cost=True, gradient=False)[0])
            assert np.isnan(fused.means(theta, 0, cost=False, gradient=True)[0])


def test_an_unknown_loss_is_refused(kernels):
    with pytest.raises(ValueError, match="no loss number 99"):
        kernels.FusedPass(np.ones((2, 1)), np.ones(2), 99)


def test_extent(kernels, rng):
    for length in (1, 7, 8, 255, 256, 257, 1000):
        values = rng.normal(size=length)
        assert kernels.extent(values) == (values.min(), values.max())
        values[rng.integers(length)] = np.nan
        assert np.isnan(kernels.extent(values)).all()


@pytest.mark.parametrize("size", [1, 2, 9, 20, 21, 131])
def test_factors(kernels, size, rng):
    matrices = np.array([np.corrcoef(rng.normal(size=(size, 3 * size + 2))) for _ in range(3)])
    matrices, vectors = matrices.reshape(3, size, size), rng.normal(size=(3, size))
    for used in (matrices, matrices[:1]):
        solved = vectors.copy()
        kernels.Factors(used).solve(solved.T)
        assert_allclose((used @ solved[:, :, None])[:, :, 0], vectors, atol=1e-10)


@pytest.mark.parametrize("m", [1, 7, 256, 1001])
@pytest.mark.parametrize("weighted", [False, True])
def test_target_sums(kernels, m, weighted, rng):
    y = np.column_stack([rng.normal(size=m) + 1e9, np.full(m, 0.1), rng.normal(size=m)])
    predicted, weights = y + rng.normal(size=y.shape), rng.random(m) if weighted else np.ones(m)
    if weighted and m > 1:
        y[0], weights[0] = 1e12, 0.0
    total, sums = kernels.target_sums(y, weights if weighted else None, predicted)
    near = y - y[-1]
    mean = np.average(near, axis=0, weights=weights)
    assert total == pytest.approx(weights.sum())
    assert_allclose(sums[0] - y[-1] + sums[1], mean, atol=1e-13)
    assert_allclose(sums[2:], [weights @ (near - mean) ** 2, weights @ (y - predicted) ** 2], 1e-12)


@pytest.mark.parametrize(("dtype", "n"), [("f8", 37), ("f4", 70)])
@pytest.mark.parametrize("k", [1, 2])
def test_an_X_that_is_read_in_several_streams(kernels, dtype, n, k, rng):
    """That takes over 32 MB in C order, rows of 256 bytes, and under three outputs."""
    X = rng.random((34_000_000 // n // np.dtype(dtype).itemsize, n), dtype)
    y, weights, theta = rng.random((len(X), k)), rng.random(len(X)), rng.normal(size=(n + 1, k)) / n
    scores = X @ theta[1:] + theta[0]
    assert_allclose(kernels.predict(X, theta, kernels.IDENTITY)[0], scores, atol=1e-13)
    losses, residual, curvature = expected_terms("LOG_LOSS", scores, y)
    fused = kernels.FusedPass(
        X, y, kernels.LOG_LOSS, n_outputs=k, row_weights=weights, curvature=True
    )
    totals = fused.totals(theta)
    assert totals.cost == pytest.approx(weights @ losses, rel=1e-11)
    assert_allclose(totals.gradient[1:], X.T @ (residual * weights[:, None]), atol=1e-8)
    assert_allclose(fused.row_curvatures(theta), curvature.T * weights, atol=1e-14)
