"""The kernels on columns and codes, against numpy on a one-hot array."""

import types

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

DTYPES = ["f8", "f4", "f2", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]
SHAPES = [
    (1, 1, [1]),
    (9, 0, [3, 5]),
    (700, 3, [0, 2, 7, 300]),
    (1500, 23, [4]),
    (300, 700, [2, 2]),
    (2100, 9, []),
]


def frame_and_array(rng, m, n_numbers, sizes):
    """Columns in uneven pieces, some empty or strided, and codes of which some have no level."""
    columns = rng.integers(0, 5, (n_numbers, m))
    numbers = []
    for j, column in enumerate(columns):
        stored = column.astype(DTYPES[j % len(DTYPES)]).repeat(1 + j % 2)[:: 1 + j % 2]
        numbers.append(np.split(stored, np.sort(rng.integers(0, m + 1, j % 4))))
    categoricals, parts = [], [columns.T]
    for j, size in enumerate(sizes):
        levels = rng.integers(-1, size, size + 2).astype(np.int32)
        if size == 7:  # as at a fit, which needs no table
            levels = np.array([*range(size), -1], np.int32)
        codes = rng.integers(-1, len(levels) - 1, m).astype(
            "i2" if size > 100 else ["i1", "i4"][j % 2]
        )
        categoricals.append((codes, levels, size))
        parts.append(levels[codes, None] == np.arange(size))
    array = np.hstack(parts).astype(float)
    return types.SimpleNamespace(
        numbers=numbers, categoricals=categoricals, shape=array.shape
    ), array


def cases(rng, picked):
    for m, n_numbers, sizes in SHAPES:
        frame, array = frame_and_array(rng, m, n_numbers, sizes)
        picks, shift = rng.integers(0, m, m + 3) if picked else None, rng.normal(size=n_numbers)
        array[:, :n_numbers] -= shift
        array = array[picks] if picked else array
        yield frame, picks, shift, np.column_stack([np.ones(len(array)), array]), sizes


@pytest.mark.parametrize("picked", [False, True])
@pytest.mark.parametrize("repeated", [False, True])
@pytest.mark.parametrize("k", [1, 3, 11])
def test_totals(kernels, picked, repeated, k, rng):
    for frame, picks, shift, design, _ in cases(rng, picked):
        y, weights = rng.random((len(design), k)), rng.random(len(design))
        options = {"shift": shift, "picks": picks}
        fused = kernels.FusedPass(
            frame,
            y,
            kernels.LOG_LOSS,
            n_outputs=k,
            row_weights=weights,
            curvature=True,
            repeated=repeated,
            **options,
        )
        for theta in rng.normal(size=(2, design.shape[1], k)) / 30:
            scores = design @ theta
            assert_allclose(
                kernels.predict(frame, theta, kernels.IDENTITY, **options)[0], scores, atol=1e-12
            )
            p = special.expit(scores)
            expected = [(design, p - y), (design, p * (1 - p)), (design**2, p * (1 - p))]
            _, *sections = fused.totals(theta, curvature=True)
            for section, (columns, factors) in zip(sections, expected, strict=True):
                assert_allclose(section, (columns.T * weights) @ factors, atol=1e-9)


@pytest.mark.parametrize("picked", [False, True])
def test_gram_at_every_width(kernels, picked, rng):
    for frame, picks, shift, design, sizes in cases(rng, picked):
        y, weights = rng.normal(size=(len(design), 2)), rng.random(len(design))
        whole = np.hstack([design, y - 1])
        expected = (whole.T * weights) @ whole
        for width in 1 + len(shift) + np.cumsum([0, *sizes]):
            gram, diagonal = kernels.gram(
                frame, np.append(shift, [1, 1]), y=y, row_weights=weights, picks=picks, width=width
            )
            assert_allclose(gram, expected[:, :width], atol=1e-9)
            assert_allclose(diagonal, expected.diagonal(), atol=1e-9)


def test_columns_that_do_not_fit_the_shape_are_refused(kernels, rng):
    for shape in [(9, 4), (8, 5)]:
        frame, _ = frame_and_array(rng, 8, 1, [3])
        frame.shape = shape
        with pytest.raises(ValueError, match="column"):
            kernels.predict(frame, np.zeros(shape[1] + 1), kernels.IDENTITY)


@pytest.mark.parametrize("count", [0, 1, 50_000])
def test_factorize(kernels, count, rng):
    words = np.array([f"word {n}" for n in rng.integers(0, 20_000, count)], object)
    words = words.repeat(3)[::-2]  # some share an address, and some are only equal
    codes, distinct = kernels.factorize(words)
    assert distinct == list(dict.fromkeys(words))
    assert [distinct[code] for code in codes] == words.tolist()
