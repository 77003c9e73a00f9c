"""LinearRegression on a sparse one-hot matrix, against scikit-learn at its default tolerance."""

import functools

import numpy as np
import pytest
from sklearn import linear_model
from sklearn.preprocessing import OneHotEncoder

import fastgd
from bench.path_problems import lectures, table

pytestmark = [pytest.mark.all_cores, pytest.mark.full]


def flights():
    frame = table("nycflights13", "flights").dropna(subset="arr_delay")
    X = frame[["carrier", "origin", "dest", "tailnum", "month", "hour"]]
    return OneHotEncoder().fit_transform(X), frame.arr_delay


def balanced(m, *level_counts):
    """Independent, even levels, on which plain iteration is at its best."""
    rng = np.random.default_rng(0)
    X = OneHotEncoder().fit_transform(np.transpose([rng.integers(0, k, m) for k in level_counts]))
    return X, X @ rng.normal(size=X.shape[1]) + rng.normal(size=m)


DATA = {
    "flights": flights,
    "InstEval": lambda: lectures()[:2],
    "500 and 50 even levels": functools.partial(balanced, 20_000, 500, 50),
    "1,000, 300 and 10 even levels": functools.partial(balanced, 50_000, 1000, 300, 10),
    "2,000 and 100 even levels": functools.partial(balanced, 200_000, 2000, 100),
}


@pytest.mark.parametrize("library", ["fastgd", "scikit-learn"])
@pytest.mark.parametrize("data", DATA)
def test_least_squares(data, library, measure):
    X, y = DATA[data]()
    y, model = (
        np.asarray(y, float),
        (fastgd if library == "fastgd" else linear_model).LinearRegression(),
    )

    def check(fitted):
        errors = X @ fitted.coef_ + fitted.intercept_ - y
        cosines = X.T @ errors / np.sqrt(np.ravel(X.sum(axis=0))) / np.linalg.norm(errors)
        assert np.abs(cosines).max() < (1e-8 if library == "fastgd" else 1e-3)

    case = f"{data}: {len(y):,} x {X.shape[1]:,}"
    measure(functools.partial(model.fit, X, y), check, "one_hot", case, library)
