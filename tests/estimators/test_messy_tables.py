"""Default fits on messy tables are right, or warn; and they seldom warn where an optimum exists."""

import warnings
from collections import defaultdict

import numpy as np
import oracles
import pytest
from messy_tables import least_squares_frame, least_squares_table, logistic_frame, logistic_table
from sklearn.exceptions import ConvergenceWarning

from fastgd import LinearRegression, LogisticRegression, Ridge
from fastgd._solvers.glm import budget

GAP = 1e-6


def fit(model, table):
    """The text of the fit's ConvergenceWarnings. Any other warning is an error."""
    with warnings.catch_warnings(record=True, action="error") as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        model.set_params(fit_intercept=table.fit_intercept)
        model.fit(table.form(table.X), table.y, table.weights)
    return " ".join(str(warning.message) for warning in caught)


def logistic_outcome(seed, draw=logistic_table, **options):
    table = draw(seed)
    model = LogisticRegression(alpha=table.alpha, **options)
    said = fit(model, table)
    if not table.alpha and oracles.is_separable(table):
        return "separation named" if "separated" in said else "other warning" if said else "miss"
    least = oracles.logistic_minimum(table)
    if not said:
        return "right" if oracles.logistic_objective(table, model) < least * (1 + GAP) else "miss"
    # Smooth columns can go on lowering the cost with ever larger coefficients, to 1e12 and beyond.
    if not table.alpha and oracles.logistic_minimum(table, oracles.RESOLUTION) < least * (1 - GAP):
        return "optimum out of reach"
    return "needless warning"


def least_squares_outcome(seed, draw=least_squares_table):
    table = draw(seed)
    model = Ridge(table.alpha) if table.alpha else LinearRegression()
    if fit(model, table):
        return "needless warning"
    found = oracles.squares_objective(table, model.coef_, model.intercept_)
    # An exact fit has no scale of its own. It must match y to six digits of its spread about the
    # model with no columns, or to the rounding of y.
    spread = np.var(table.y) if table.fit_intercept else np.mean(table.y**2)
    slack = oracles.weights_of(table) @ (1e-12 * spread + (4 * np.spacing(table.y)) ** 2)
    return "right" if found <= oracles.squares_minimum(table) * (1 + GAP) + slack else "miss"


@pytest.mark.parametrize(
    ("outcome", "draw", "count"),
    [
        (logistic_outcome, logistic_table, 100),
        (logistic_outcome, logistic_frame, 20),
        (least_squares_outcome, least_squares_table, 100),
        (least_squares_outcome, least_squares_frame, 100),
        pytest.param(logistic_outcome, logistic_table, 5000, marks=pytest.mark.slow),
        pytest.param(logistic_outcome, logistic_frame, 1200, marks=pytest.mark.slow),
        pytest.param(least_squares_outcome, least_squares_table, 5000, marks=pytest.mark.slow),
        pytest.param(least_squares_outcome, least_squares_frame, 4000, marks=pytest.mark.slow),
    ],
)
def test_no_silent_miss_and_few_needless_warnings(outcome, draw, count):
    seeds = defaultdict(list)
    for seed in range(count):
        seeds[outcome(seed, draw)].append(seed)
    print({name: len(found) for name, found in seeds.items()})
    assert not seeds["miss"]
    assert len(seeds["needless warning"]) < 0.005 * count
    assert len(seeds["other warning"]) < 0.005 * count


# The rarer tables that each need some rule of a solver: most come once in thousands of seeds.
HARD_LOGISTIC = [87, 205, 240, 246, 284, 477, 501, 508, 520, 527, 535, 563, 598, 755, 773, 1039]
HARD_LOGISTIC += [1326, 1382, 1448, 1651, 1888, 1938, 1968, 2067, 2258, 2892, 4018, 4182, 4998]
HARD_LOGISTIC += [739, 762, 1455, 2506, 2960]
HARD_LEAST_SQUARES = [197, 274, 476, 584, 858, 1149, 1245, 2338, 1628, 2695, 3102, 3445, 4408, 4652]


@pytest.mark.usefixtures("_either_solver")
@pytest.mark.parametrize("seed", HARD_LOGISTIC)
def test_hard_logistic_tables(seed):
    assert logistic_outcome(seed) in ("right", "separation named")


def test_a_separation_as_fine_as_rounding_warns():
    """Whether the warning can name it depends on the processor, and on the order of the rows."""
    assert logistic_outcome(2515) in ("separation named", "other warning")


@pytest.mark.parametrize("seed", [855, 912, 1232])
def test_hard_tables_with_no_exact_method_to_turn_to(seed, monkeypatch):
    monkeypatch.setattr(budget, "_MOST_UNKNOWNS", 0)
    # Rounding decides whether the first takes 300 iterations or 1,100.
    assert logistic_outcome(seed, max_iter=3000) == "right"


@pytest.mark.parametrize("seed", HARD_LEAST_SQUARES)
def test_hard_least_squares_tables(seed):
    assert least_squares_outcome(seed) == "right"


@pytest.mark.parametrize("seed", [807, 1528])
def test_hard_least_squares_frames(seed):
    assert least_squares_outcome(seed, least_squares_frame) == "right"
