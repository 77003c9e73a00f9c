"""Held-out scores: the model's own loss, one of scikit-learn's scorers, or any function."""

import copy
import functools
import inspect
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.metrics import check_scoring, get_scorer
from sklearn.utils import _safe_indexing  # public, despite its name

from fastgd._data.rows import is_dask
from fastgd._errors import warn_caller
from fastgd._statistics.folds import Fold, gathered, gathered_offset, joined, repeated
from fastgd._types import Array, Floats, UserData
from fastgd.linear_model._task import Supervised

_MOST_GATHERED = 2**24  # scores at a time
_OF_PREDICTIONS = type(get_scorer("r2"))  # what names and make_scorer give


class Scoring:
    def __init__(self, scoring: Any, rows: Supervised, X: UserData) -> None:
        if not (scoring is None or isinstance(scoring, str) or callable(scoring)):
            raise TypeError(f"scoring must be one name, one scorer or None, not {scoring!r}.")
        self.rows, self.X = rows, X
        self.scorer = None if scoring is None else check_scoring(scoring=scoring)
        self.is_own_loss = scoring is None or scoring == rows.loss_scorer
        self.needs_X = not isinstance(self.scorer, _OF_PREDICTIONS)
        if self.needs_X and not self.is_own_loss and is_dask(X):
            raise ValueError(
                "On Dask, scoring must be a name or come from make_scorer, since a function would "
                "be handed the held-out rows of X."
            )

    def of(self, model: Any, index: int, fold: Fold, alphas: Floats, thetas: Floats) -> Floats:
        """For each theta; the greater, the better."""
        if self.is_own_loss:
            return -self.rows.held_out_loss(index, fold, thetas)
        data, scores = fold.held_out(self.rows.data), []
        if self.needs_X:
            y, weights, _ = joined(data.total(gathered))
            (offset,) = joined(data.total(gathered_offset))
            X = self.X.tocsr() if hasattr(self.X, "tocsr") else self.X
            X = _safe_indexing(X, repeated(fold.held_out_counts))
            models = (
                _with(model, self.rows.attributes(theta) | _strength(model, alpha))
                for alpha, theta in zip(alphas, thetas, strict=True)
            )
            return np.array([self._score(each, X, y, weights, offset) for each in models])
        step = max(_MOST_GATHERED // max(int(fold.held_out_counts.sum()) * thetas.shape[2], 1), 1)
        for first in range(0, len(thetas), step):
            y, weights, predicted = joined(data.total(gathered, thetas[first : first + step]))
            scores.append(self.of_scores(model, predicted, y, weights))
        return np.concatenate(scores)

    def of_scores(self, model: Any, scores: Any, y: Any, weights: Floats | None) -> Floats:
        """For rows x models x outputs scores, which the scorer gets as the X of an identity."""
        identity = np.eye(scores.shape[2])
        attributes = self.rows.training.attributes
        own: dict[str, Any] = {
            name: attributes[name] for name in ("classes_", "_one_vs_rest") if name in attributes
        }
        is_flat = not own and len(identity) == 1
        model = _with(model, {**own, "coef_": identity[0] if is_flat else identity})
        return np.array([self._score(model, each, y, weights) for each in scores.swapaxes(0, 1)])

    def _score(
        self,
        model: Any,
        X: UserData,
        y: Array,
        weights: Floats | None,
        offset: Floats | None = None,
    ) -> float:
        assert self.scorer
        if not (len(y) if weights is None else weights.any()):
            return np.nan
        scorer = self.scorer
        if offset is not None:
            if not _takes(scorer, "offset"):
                raise ValueError(
                    f"With an offset, {scorer!r} must take offset= and predict with it."
                )
            scorer = functools.partial(scorer, offset=offset)
        return weighted_score(scorer, model, X, self.rows.as_given(y), weights)


def weighted_score(scorer: Any, model: Any, X: UserData, y: UserData, weights: UserData) -> float:
    options = {} if weights is None else {"sample_weight": weights}
    if options and not _takes(scorer, "sample_weight"):
        warn_caller(f"{scorer!r} takes no sample_weight, so it counts all rows alike.", UserWarning)
        options = {}
    with config_context(enable_metadata_routing=False):  # the weights are ours to pass
        return float(scorer(model, X, y, **options))


def _strength(model: Any, alpha: float) -> dict[str, Any]:
    return {"C": 1 / alpha} if hasattr(model, "C") else {"alpha": alpha}


def _takes(scorer: Any, name: str) -> bool:
    function = scorer._score_func if isinstance(scorer, _OF_PREDICTIONS) else scorer
    parameters = inspect.signature(function).parameters.values()
    return any(p.name == name or p.kind is p.VAR_KEYWORD for p in parameters)


def _with(model: Any, attributes: dict[str, Any]) -> Any:
    model = copy.copy(model)
    model._store(attributes)
    return model
