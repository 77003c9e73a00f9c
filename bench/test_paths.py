"""An L1 path of 100 penalties, and a single fit, each within 1e-6 of its optimum."""

import timeit

import pytest

from bench.path_problems import DATA, PathProblem
from bench.peers.paths import PEERS

pytestmark = [pytest.mark.all_cores, pytest.mark.filterwarnings("ignore")]

# From a cold start, a single logistic fit of these holds glmnet or adelie for minutes.
STALLS = ("Caravan", "flights")
QUICK = ("NCI60 genes", "diabetes")
CASES = [
    pytest.param(
        (name, kind, table),
        id=f"{table}-{kind}-{name}",
        marks=() if name in QUICK else pytest.mark.full,
    )
    for table in ("paths", "single")
    for kind in ("lasso", "logistic")
    for name in DATA
    if table == "paths" or kind == "lasso" or name not in STALLS
]


@pytest.fixture(scope="module", params=CASES)
def case(request):
    name, kind, table = request.param
    return table, PathProblem(name, kind == "logistic", is_single=table == "single")


@pytest.mark.parametrize("library", ["fastgd", *PEERS])
def test_l1(case, library, measure):
    table, problem = case
    if library == "celer" and problem.is_logistic:
        pytest.skip("it fits no intercept")
    if library == "scikit-learn" and problem.is_logistic and problem.X.size > 10**4:
        pytest.skip("saga takes minutes")
    if library == "scikit-learn" and "sparse" in problem.name:
        pytest.skip("its path takes over a minute at the loosest tolerance")
    if "adelie" in library and problem.name.startswith("Logistic, flights"):
        pytest.skip("it takes many minutes at the loosest tolerance")
    if library == "fastgd":
        measure(problem.fit, problem.check, table, problem.name, library)
        return
    patience = max(10 * timeit.timeit(problem.fit, number=1), 1.0)
    call = problem.loosest_fit(PEERS[library](problem), min(patience, 5.0))
    measure(call, lambda _: None, table, problem.name, library)  # the search has checked it
