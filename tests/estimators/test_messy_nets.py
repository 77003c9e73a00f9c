"""Elastic nets on messy tables meet the optimality conditions, or warn; and they seldom warn."""

import warnings
from collections import defaultdict

import numpy as np
import oracles
import pytest
from messy_tables import (
    least_squares_frame,
    least_squares_table,
    logistic_frame,
    logistic_table,
    net_for,
)
from net_oracle import Objective
from sklearn.exceptions import ConvergenceWarning

from fastgd import ElasticNet, LogisticRegression, fit_path
from fastgd._solvers.paths import glm

DRAWS = {
    "least squares": least_squares_table,
    "least squares frame": least_squares_frame,
    "logistic": logistic_table,
    "logistic frame": logistic_frame,
}


def outcome(kind, seed):
    """Of a single fit, or for odd seeds of the end and the middle of a path."""
    table = DRAWS[kind](seed)
    net, weights = net_for(table, seed), oracles.weights_of(table)
    if table.X.shape[1] > 1000 and "frame" not in kind:  # the oracle factors the whole support
        table = table._replace(X=table.X[:, : 2000 if net.l1_ratio == 1 else 150])
    given = table.form(table.X)
    n_numbers = given.select_dtypes("number").shape[1] if "frame" in kind else given.shape[1]
    factors, scales = np.ones((2, table.X.shape[1]))
    factors[:n_numbers] = net.factors[:n_numbers]
    if net.standardize:
        X = table.X[weights > 0, :n_numbers]
        variances = np.average(
            (X - np.average(X, 0, weights[weights > 0])) ** 2, 0, weights[weights > 0]
        )
        scales[:n_numbers] = np.where(np.ptp(X, axis=0) > 0, variances**0.5, 1)
    options = {
        "l1_ratio": net.l1_ratio,
        "fit_intercept": table.fit_intercept,
        "penalty_factor": np.append(factors[:n_numbers], np.ones(given.shape[1] - n_numbers)),
        "standardize": net.standardize,
    }
    if is_regression := "least" in kind:
        model, alpha = ElasticNet(positive=net.positive, **options), net.share
        factors *= weights.sum()
    else:
        model, alpha = LogisticRegression(**options), net.share * weights.sum() / 5
    with warnings.catch_warnings(record=True, action="error") as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        if seed % 2:
            path = fit_path(
                model, given, table.y, alpha * 1.2 ** np.arange(20), sample_weight=table.weights
            )
            fits = list(zip(path.alphas, path.coefs, path.intercepts, strict=True))[::10]
        else:
            model.set_params(alpha=alpha).fit(given, table.y, table.weights)
            fits = [(alpha, model.coef_, model.intercept_)]
    if caught:
        return "separated" if "separated" in str(caught[0].message) else "warning"
    # An exact fit has no scale of its own, as in plain least squares.
    slack = (
        weights @ (1e-6 * np.var(table.y) + (4e3 * np.spacing(table.y * 1.0)) ** 2) * is_regression
    )
    for alpha, coef, intercept in fits:
        l1, l2 = (
            alpha * factors * scales * net.l1_ratio,
            alpha * factors * scales**2 * (1 - net.l1_ratio),
        )
        objective = Objective(
            table.X,
            table.y,
            l1,
            l2,
            weights,
            fit_intercept=table.fit_intercept,
            positive=net.positive and is_regression,
        )
        if (
            not objective.gap(coef, intercept, slack + 1e-9 * weights.sum() * (not is_regression))
            <= 1e-6
        ):
            return "miss"
    return "right"


def tall_outcome(kind, seed):
    """As if the table were too large for a working set."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(glm, "_FEW_VALUES", 0)
        return outcome(kind, seed)


@pytest.mark.parametrize("count", [30, pytest.param(1000, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("judge", "kind"), [*((outcome, kind) for kind in DRAWS), (tall_outcome, "logistic")]
)
def test_no_silent_miss_and_few_warnings(judge, kind, count):
    seeds = defaultdict(list)
    for seed in range(count):
        seeds[judge(kind, seed)].append(seed)
    assert not seeds["miss"]
    assert len(seeds["warning"]) < 0.03 * count + 1
