"""Choosing the penalty, against scikit-learn at its default tolerance, which is the looser."""

import functools

import numpy as np
import pytest
from sklearn import datasets, linear_model

import fastgd
from bench.path_problems import DATA, standardised

pytestmark = [pytest.mark.all_cores, pytest.mark.filterwarnings("ignore")]


def bundled(load):
    X, y = load(return_X_y=True)
    return standardised(X), None, y


DATA = DATA | {
    "breast cancer": functools.partial(bundled, datasets.load_breast_cancer),
    "digits": functools.partial(bundled, datasets.load_digits),
}
LOGISTIC = {"scoring": "neg_log_loss", "use_legacy_attributes": False}
THREADS = {"": {}, ", 2 jobs": {"n_jobs": 2}}


def solvers(*names):
    return {f" {name}": {"solver": name, "max_iter": 1000} for name in names}


# The class, its settings, those that scikit-learn may choose among, and the data.
SEARCHES = {
    "LassoCV": (
        "LassoCV",
        {"eps": 0.01},
        THREADS,
        ["diabetes", "NCI60 genes", "Caravan", "flights"],
    ),
    "ElasticNetCV": (
        "ElasticNetCV",
        {"eps": 0.01},
        THREADS,
        ["QSAR fingerprints", "correlated (synthetic)"],
    ),
    "RidgeCV, 30 alphas": (
        "RidgeCV",
        {"alphas": np.geomspace(1e-2, 1e5, 30)},
        {"": {}},
        ["diabetes", "NCI60 genes", "flights", "wide (synthetic)"],
    ),
    "LogisticRegressionCV": (
        "LogisticRegressionCV",
        {"l1_ratios": [0], **LOGISTIC},
        solvers("newton-cholesky", "lbfgs", "newton-cg"),
        ["breast cancer", "digits", "NCI60 genes", "Caravan", "flights"],
    ),
    "LogisticRegressionCV, L1": (
        "LogisticRegressionCV",
        {"l1_ratios": [1], "Cs": np.geomspace(0.01, 10, 10), **LOGISTIC},
        solvers("liblinear"),  # saga takes tens of times as long
        ["breast cancer", "NCI60 genes"],
    ),
}
CASES = [
    pytest.param(search, data, library, marks=() if data == "diabetes" else pytest.mark.full)
    for search, (_, _, variants, names) in SEARCHES.items()
    for data in names
    for library in ["fastgd", *(f"scikit-learn{variant}" for variant in variants)]
    if not (data == "NCI60 genes" and "cholesky" in library)  # with a Hessian of 6,830 squared
]


@functools.lru_cache(1)
def loaded(data):
    return DATA[data]()


@pytest.mark.parametrize(("search", "data", "library"), CASES)
def test_search(search, data, library, measure):
    name, settings, variants, _ = SEARCHES[search]
    X, amounts, labels = loaded(data)
    y = np.asarray(labels, int) if "Logistic" in name else np.asarray(amounts, float)
    if library == "fastgd":
        model = getattr(fastgd, name)(**settings)
    else:
        model = getattr(linear_model, name)(
            **settings, **variants[library.removeprefix("scikit-learn")]
        )

    def check(fitted):
        """The tests compare the choices with an exact search; here, no fit may be of no use."""
        errors, null = (
            fitted.predict(X) - y,
            y - (np.bincount(y).argmax() if y.dtype == int else y.mean()),
        )
        size = np.count_nonzero if y.dtype == int else np.linalg.norm
        assert size(errors) <= 1.02 * size(null)

    case = f"{search}, {data}: {len(y):,} x {X.shape[1]:,}"
    measure(functools.partial(model.fit, X, y), check, "searches", case, library)
