"""From a fitted model and its rows to a Summary, or to the reason why there is none."""

import numbers
from typing import Any

import numpy as np
from scipy import linalg

from fastgd._input.encoding import Encoding
from fastgd._input.ingest import Given
from fastgd._input.labels import find_classes
from fastgd._solvers.inference import Estimates, Figures, NoOptimumError, estimate
from fastgd._statistics.clusters import Clusters, clusters
from fastgd._statistics.loss import LossRows
from fastgd._statistics.sandwich import Fitted
from fastgd._types import Array, Floats
from fastgd.linear_model._reporting import no_optimum
from fastgd.linear_model.summary import Summary

_COVARIANCES = ("classical", "HC0", "HC1", "HC2", "HC3", "cluster")


def summarise(model: Any, theta: Floats, given: Given, cov: str, level: float) -> Summary:
    _check_options(model, given, cov, level)
    rows = model._unpenalised_rows(given)
    if rows is None:
        raise ValueError(
            f"This {type(model).__name__} is penalised. Its coefficients are shrunk, so standard "
            "errors and p-values would mislead. Fit without a penalty: LinearRegression, "
            "LogisticRegression(C=np.inf), or alpha=0."
        )
    _check_same_columns(model, rows)
    encoding, equations = rows.training.encoding, list(rows.equations())
    if not equations:
        raise ValueError("Only one class has weight, so no optimum exists. Fit more rows.")
    if not hasattr(model, "classes_") and len(equations) != theta.shape[1]:
        raise ValueError(f"y has {len(equations)} targets; the model has {theta.shape[1]}.")
    first, theta = equations[0], encoding.to_design(theta)
    distribution = first.problem.family.distribution
    try:
        with np.errstate(all="ignore"):  # the results are checked
            each = [
                estimate(own.problem, theta[:, own.outputs], cov, _clusters) for own in equations
            ]
    except NoOptimumError as error:
        raise ValueError(
            f"{no_optimum(error.args[0], encoding, distribution)} So there are no standard "
            "errors. Drop or merge those columns, and fit again."
        ) from None

    names, unknowns = _lines(model, encoding)
    labels = [label for own in equations for label in own.labels or ()]
    names = np.array([f"{label}: {name}" for label in labels for name in names] or names, object)
    blocks = np.arange(len(names) // len(unknowns))[:, None] * len(theta)
    lines = _picked(_stacked(each), np.where(unknowns < 0, -1, blocks + unknowns).ravel())
    title = f"{distribution.name} regression"
    if len(first.outputs) > 1:
        title += f" against class {model.classes_[first.outputs[0]]}"
    elif getattr(model, "_one_vs_rest", False):
        title += ", each class against the rest"
    is_intercept = np.resize(unknowns == 0, len(names))
    return Summary.of(title, distribution, cov, level, names, is_intercept, lines)


def _lines(model: Any, encoding: Encoding) -> tuple[Array, Array]:
    """Each line's name, and its row of theta; or -1 for an empty column, which the design lacks."""
    unknowns = np.full(encoding.n_coefs + 1, -1)
    unknowns[0], unknowns[1 + encoding.positions] = 0, 1 + np.arange(len(encoding.positions))
    hidden = [0] * (not model.fit_intercept) + [
        1 + own.start for own in encoding.referenced_levels()
    ]
    is_shown = np.ones(len(unknowns), bool)
    is_shown[hidden] = False
    return np.array(["intercept", *model._encoding().coef_names()], object)[is_shown], unknowns[
        is_shown
    ]


def _picked(found: Estimates, picks: Array) -> Estimates:
    is_empty, covariance = picks < 0, found.covariance[picks][:, picks]
    covariance[is_empty] = covariance[:, is_empty] = np.nan
    return found._replace(
        coef=np.where(is_empty, 0.0, found.coef[picks]),
        covariance=covariance,
        is_aliased=found.is_aliased[picks] | is_empty,
        is_lone=found.is_lone[picks] & ~is_empty,
    )


def _check_options(model: Any, given: Given, cov: str, level: float) -> None:
    if not (isinstance(cov, str) and cov in _COVARIANCES):
        raise ValueError(f"cov must be one of {', '.join(map(repr, _COVARIANCES))}, not {cov!r}.")
    if (cov == "cluster") != (given.groups is not None):
        raise ValueError("cov='cluster' and groups go together: pass both, or neither.")
    if not (isinstance(level, numbers.Real) and 0 < level < 1):
        raise ValueError(f"level must lie between 0 and 1, as 0.95 does, not {level!r}.")
    if cov == "classical" and getattr(model, "class_weight", None) is not None:
        raise ValueError(
            "Class weights are not counts of observations, so classical errors would be wrong. "
            "Pass cov='HC1', or fit without class_weight."
        )


def _check_same_columns(model: Any, rows: Any) -> None:
    def levels(encoding: Encoding) -> object:
        each = {j: list(map(str, own)) for j, own in encoding.categories.items()}
        return encoding.n_features, each

    classes = rows.training.attributes.get("classes_", ())
    if levels(rows.training.encoding) != levels(model._encoding()):
        fault = "X has other columns or levels"
    elif not np.array_equal(classes, getattr(model, "classes_", ())):
        fault = "y has other classes"
    else:
        return
    raise ValueError(f"{fault} than at fit. Pass the data of the fit, or fit again.")


def _clusters(part: LossRows, fitted: Fitted) -> Clusters:
    assert part.rows.groups is not None
    return clusters(part, fitted, *find_classes(part.rows.groups))


def _stacked(each: list[Estimates]) -> Estimates:
    """Equations that were fitted apart have the same counts, and an unknown covariance."""
    if len(each) == 1:
        return each[0]
    coefs, covariances, aliased, lone, *_, figures = zip(*each, strict=True)
    is_known = linalg.block_diag(*map(np.ones_like, covariances))
    return each[0]._replace(
        coef=np.concatenate(coefs),
        covariance=np.where(is_known, linalg.block_diag(*covariances), np.nan),
        is_aliased=np.concatenate(aliased),
        is_lone=np.concatenate(lone),
        figures=Figures._make(np.transpose(figures)),
    )
