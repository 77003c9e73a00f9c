"""Fits to counts, amounts and proportions in messy tables are right, or warn; and seldom warn."""

import warnings
from collections import defaultdict

import numpy as np
import oracles
import pytest
from messy_tables import amounts_table
from net_oracle import Deviance
from sklearn.exceptions import ConvergenceWarning

from fastgd import BinomialRegressor, TweedieRegressor


def is_separable(table, power):
    """A row between the edges is one of each class, and a count of 0 one of the first."""
    is_low, is_high = table.y < (1 if power is None else np.inf), table.y > 0
    rows = np.append(np.flatnonzero(is_low), np.flatnonzero(is_high))
    classes = np.repeat([0, 1], [is_low.sum(), is_high.sum()])
    weights = oracles.weights_of(table)[rows]
    twin = table._replace(X=table.X[rows], y=classes, weights=weights)
    return not (is_low & is_high).all() and oracles.is_separable(twin)


def outcome(seed):
    table, power, offset = amounts_table(seed)
    l1_ratio, weights = (0, 0, 0.5, 1)[seed % 4], oracles.weights_of(table)
    model = BinomialRegressor() if power is None else TweedieRegressor(power=power)
    model.set_params(alpha=table.alpha, l1_ratio=l1_ratio, fit_intercept=table.fit_intercept)
    with warnings.catch_warnings(record=True, action="error") as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        model.fit(table.form(table.X), table.y, table.weights, offset)
    said = " ".join(str(warning.message) for warning in caught)
    if not table.alpha and is_separable(table, power):
        return "separation named" if "separated" in said else "warning" if said else "miss"
    if said:
        return "warning"
    l1, l2 = (table.alpha * weights.sum() * share for share in (l1_ratio, 1 - l1_ratio))
    arguments = table.X, table.y, l1, l2, weights, power, 0.0 if offset is None else offset
    objective = Deviance(*arguments, fit_intercept=table.fit_intercept)
    with np.errstate(all="ignore"):
        # An exact fit has no scale of its own.
        gap = objective.gap(model.coef_, model.intercept_, 1e-9 * objective.size)
    return "right" if gap <= 1e-6 else "miss"


@pytest.mark.usefixtures("_either_solver")
@pytest.mark.parametrize("count", [60, pytest.param(2000, marks=pytest.mark.slow)])
def test_no_silent_miss_and_few_warnings(count):
    seeds = defaultdict(list)
    for seed in range(count):
        seeds[outcome(seed)].append(seed)
    assert not seeds["miss"]
    assert len(seeds["warning"]) < 0.03 * count + 1


@pytest.mark.parametrize("seed", [100, 982])
def test_hard_tables(seed):
    """Rows without weight that overflow; and two columns that share a code of 1e12, under L1."""
    assert outcome(seed) != "miss"
