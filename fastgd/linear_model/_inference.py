"""From a fitted model and its rows to a Summary, or to the reason why there is none."""

import numbers
from typing import Any

import numpy as np
from scipy import linalg

from fastgd._input.encoding import Encoding
from fastgd._input.ingest import Given
from fastgd._input.labels import find_classes
from fastgd._solvers.inference import Figures, Inference, NoOptimumError
from fastgd._statistics.clusters import Clusters, clusters
from fastgd._statistics.loss import LossRows
from fastgd._statistics.sandwich import Fitted
from fastgd._types import Floats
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
    encoding = rows.training.encoding
    _check_same_columns(model, rows)
    names = np.append("intercept", model.coef_names_)
    is_shown = np.append(bool(model.fit_intercept), np.ones(encoding.n_coefs, bool))
    is_shown[[1 + levels.start for levels in encoding.referenced_levels()]] = False
    # The unknown of each line. A column that the design leaves out takes the intercept's, as NaN.
    unknowns = np.zeros(len(names), np.intp)
    unknowns[1 + encoding.positions] = 1 + np.arange(len(encoding.positions))
    is_empty = (np.append(0, unknowns[1:] == 0) > 0)[is_shown]
    names, unknowns, theta = names[is_shown], unknowns[is_shown], encoding.to_design(theta)

    lines, coefs, covariances, aliased, figures = [], [], [], [], []
    equations = list(rows.equations())
    if not hasattr(model, "classes_") and len(equations) != theta.shape[1]:
        raise ValueError(f"y has {len(equations)} targets; the model has {theta.shape[1]}.")
    for problem, outputs, labels in equations:
        distribution = problem.family.distribution
        try:
            with np.errstate(all="ignore"):  # the results are checked
                inference = Inference(problem, theta[:, outputs], cov)
                covariance, is_aliased = inference.covariance(_clusters)
                figures.append(inference.figures())
        except NoOptimumError as error:
            raise ValueError(
                f"{no_optimum(error.args[0], encoding, distribution)} So there are no standard "
                "errors. Drop or merge those columns, and fit again."
            ) from None
        picks = np.ravel(np.arange(0, len(covariance), len(theta))[:, None] + unknowns)
        empty = np.resize(is_empty, len(picks))
        covariance = covariance[np.ix_(picks, picks)]
        covariance[empty] = covariance[:, empty] = np.nan
        lines += [f"{label}: {name}" for label in labels or () for name in names] or list(names)
        coefs.append(np.where(empty, 0.0, inference.coef[picks]))
        covariances.append(covariance)
        aliased.append(is_aliased[picks] | empty)
    if not figures:
        raise ValueError("Only one class has weight, so no optimum exists. Fit more rows.")
    title = distribution.name
    if len(outputs) > 1:
        title += f" regression against class {model.classes_[outputs[0]]}"
    else:
        title += " regression" + ", each class against the rest" * getattr(
            model, "_one_vs_rest", False
        )
    arrays = (
        np.array(lines, object),
        np.concatenate(coefs),
        _joined(covariances),
        np.concatenate(aliased),
    )
    return Summary.of(title, distribution, cov, level, *arrays, _stacked(figures))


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
    def levels(encoding: Encoding) -> list[str]:
        return Encoding(encoding.n_features, None, encoding.categories).coef_names()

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


def _joined(covariances: list[Floats]) -> Floats:
    """That between equations which were fitted apart is not estimated."""
    if len(covariances) == 1:
        return covariances[0]
    is_known = linalg.block_diag(*map(np.ones_like, covariances))
    return np.where(is_known, linalg.block_diag(*covariances), np.nan)


def _stacked(each: list[Figures]) -> dict[str, Any]:
    """The counts are the same in all equations."""
    figures: dict[str, Any] = each[0]._asdict()
    for name in Figures._fields[3:] if len(each) > 1 else ():
        figures[name] = np.array([getattr(own, name) for own in each])
    return figures
