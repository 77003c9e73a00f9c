"""The estimators beside their peers: time to a 1e-6 objective gap, least squares, prediction."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model

import fastgd
from bench import problems
from bench.optimum import GAP, Problem
from bench.peers import estimators as peers

QUICK = list(problems.LOGISTIC)[:3]
ON_ALL_CORES = pytest.param("fastgd", marks=pytest.mark.all_cores)


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(name, marks=() if name in QUICK else pytest.mark.full)
        for name in problems.LOGISTIC
    ],
)
def problem(request):
    return Problem(request.param, *problems.LOGISTIC[request.param]())


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("library", [ON_ALL_CORES, *peers.LOGISTIC])
def test_time_to_the_optimum(problem, library, measure):
    X, y, C = problem.X, problem.y, problem.C
    if library == "fastgd":
        fit = functools.partial(fastgd.LogisticRegression(C).fit, X, y)
    elif peers.can_fit(library, X.shape[1], y.max() + 1):
        fit = problem.loosest_fit(lambda tol: peers.LOGISTIC[library](C, tol, len(y)).fit(X, y))
    else:
        pytest.skip("not a problem for this solver")
    measure(fit, problem.check, "optimum", problem.name, library)


def module_of(library):
    if library == "intelex" and not peers.HAS_INTELEX:
        pytest.skip("scikit-learn-intelex is not installed")
    return (
        peers.intelex() if library == "intelex" else {"fastgd": fastgd}.get(library, linear_model)
    )


SHAPES = [(100, 5), (500_000, 90)]
MORE_SHAPES = [(5000, 50), (2_000_000, 4), (20_000, 500), (6000, 2000), (500, 10_000), "sparse"]


@pytest.fixture(
    scope="module",
    params=[*SHAPES, *(pytest.param(shape, marks=pytest.mark.full) for shape in MORE_SHAPES)],
    ids=str,
)
def regression(request):
    rng = np.random.default_rng(0)
    is_sparse = request.param == "sparse"
    X = problems.text_like(100_000, 5000)[0] if is_sparse else rng.normal(size=request.param)
    return X, X @ rng.normal(size=X.shape[1]) + rng.normal(size=X.shape[0])


@pytest.mark.parametrize("library", [ON_ALL_CORES, "scikit-learn", "intelex"])
@pytest.mark.parametrize("name", ["Ridge", "LinearRegression"])
def test_least_squares(regression, name, library, measure):
    X, y = regression

    def objective(model):
        errors = X @ model.coef_ + model.intercept_ - y
        return errors @ errors + (name == "Ridge") * model.coef_ @ model.coef_

    def check(model):
        assert objective(model) <= best * (1 + GAP) + 1e-12 * y @ y

    if (library, name) == ("intelex", "LinearRegression") and X.shape[1] > X.shape[0]:
        pytest.skip("it decomposes an n x n matrix, which takes many minutes")
    best = objective(getattr(fastgd, name)().fit(X, y))
    model = getattr(module_of(library), name)()
    if sparse.issparse(X) and library != "fastgd":  # iterative, so the loosest tol that gets there
        for tol in np.geomspace(1e-2, 1e-10, 17):
            if objective(model.set_params(tol=tol).fit(X, y)) <= best * (1 + GAP):
                break
    case = f"{name}, {'sparse ' * sparse.issparse(X)}{X.shape[0]:,} x {X.shape[1]:,}"
    measure(lambda: model.fit(X, y), check, "estimators", case, library)


@pytest.mark.parametrize("library", [ON_ALL_CORES, "scikit-learn"])
@pytest.mark.parametrize("method", ["predict_proba", "predict"])
@pytest.mark.parametrize("n_classes", [2, 10])
@pytest.mark.parametrize("m", [1, 1_000_000])
def test_prediction(m, n_classes, method, library, measure):
    X = np.random.default_rng(0).normal(size=(max(m, 1000), 20))
    y = np.arange(1000) % n_classes
    plain = linear_model.LogisticRegression().fit(X[:1000], y)
    model = module_of(library).LogisticRegression().fit(X[:1000], y)
    model.coef_, model.intercept_ = plain.coef_, plain.intercept_
    check = functools.partial(assert_allclose, desired=getattr(plain, method)(X[:m]))
    call = functools.partial(getattr(model, method), X[:m])
    measure(call, check, "estimators", f"{method}, {m:,} x 20, {n_classes} classes", library)
