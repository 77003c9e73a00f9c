"""The RidgeCV estimator."""

from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin
from sklearn.callback import with_callbacks

from fastgd._input.ingest import Given
from fastgd._input.parameters import as_amounts, require_one_of
from fastgd._kernels import with_team
from fastgd._solvers.elastic_net import Mix
from fastgd._solvers.paths.spectral import LeftOut
from fastgd._statistics.folds import Fold, gathered, joined
from fastgd._types import Floats, UserData
from fastgd.linear_model._regression import LinearRegressor, Regression
from fastgd.linear_model._reporting import Reporter
from fastgd.linear_model._scoring import Scoring
from fastgd.linear_model._search import CrossValidated, measure_of
from fastgd.linear_model.least_squares import Ridge

_MOST_REFITS = 200
_MOST_DECOMPOSED = 12_000  # rows or columns: some minutes, and several square matrices of 1 GB


class RidgeCV(CrossValidated, MultiOutputMixin, LinearRegressor):  # type: ignore[misc]
    """`Ridge` with its ``alpha`` chosen by leaving out each row in turn, or by folds.

    Parameters
    ----------
    alphas : array-like, default (0.1, 1.0, 10.0)
    cv : int, splitter, iterable of (train, test) or None, default None
        None leaves out each row, at the cost of about one fit; with ``groups`` or ``positive`` it
        means 5 folds. With ``groups``, a count keeps each group within one fold.
    scoring : str, callable or None, default None
        None means the mean squared error when each row is left out, and R² in folds. Left-out
        predictions are scored all together.
    store_cv_results, alpha_per_target : bool, default False
        Only when each row is left out: keep ``cv_results_``; choose an alpha for each target.
    fit_intercept, positive, penalty_factor, standardize
        As in `Ridge`. When each row is left out, the deviations are those of all rows.
    gcv_mode
        Accepted, and without effect.

    Attributes
    ----------
    alpha_, best_score_ : float, or ndarray of shape (targets,) with ``alpha_per_target``
    cv_results_ : ndarray of shape (m, alphas), or (m, targets, alphas) for a 2-D y
        Each row's squared error when it is left out; with a ``scoring``, its prediction.
    coef_, intercept_, coef_names_, categories_, n_features_in_
        Those of `Ridge` on all rows.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> RidgeCV([1e-3, 1e-2, 1e-1, 1]).fit(*load_diabetes(return_X_y=True)).alpha_
    0.01
    """

    _plain = Ridge

    def __init__(
        self,
        alphas: Any = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
        positive: bool = False,
        penalty_factor: Any = None,
        standardize: bool = False,
    ) -> None:
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.scoring = scoring
        self.cv = cv
        self.gcv_mode = gcv_mode
        self.store_cv_results = store_cv_results
        self.alpha_per_target = alpha_per_target
        self.positive = positive
        self.penalty_factor = penalty_factor
        self.standardize = standardize

    @with_callbacks  # type: ignore[untyped-decorator]
    @with_team
    def fit(
        self, X: UserData, y: UserData, sample_weight: UserData = None, groups: UserData = None
    ) -> Self:
        """Choose the penalty, and fit all rows with it. groups go to the splitter."""
        either, modes = (False, True), (None, "auto", "svd", "eigen")
        require_one_of(self, store_cv_results=either, alpha_per_target=either, gcv_mode=modes)
        leaves_one_out = self.cv is None and groups is None and not self.positive
        if not leaves_one_out and (self.store_cv_results or self.alpha_per_target):
            raise ValueError(
                "store_cv_results and alpha_per_target need each row to be left out: pass no cv, "
                "groups or positive."
            )
        alphas, model = (
            as_amounts(self.alphas, "alphas", positive=leaves_one_out),
            self._plain_model(),
        )
        given = Given(X, y, sample_weight)
        rows = model._prepare(given, is_penalised=bool(alphas.any()))
        if leaves_one_out:
            reporter = Reporter(self, given, 0)
            attributes = self._leave_one_out(model, rows, alphas)
        else:
            scoring = "r2" if self.scoring is None else self.scoring
            found = self._search(rows, given, groups, [model], alphas, scoring)
            reporter, (_, best) = found.reporter, found.best()
            attributes = found.curves(found.alphas, np.zeros(1), self._loss_name)
            attributes["alpha_"] = float(alphas[best])
            attributes["best_score_"] = float(np.nanmean(found.scores[0, best]))
            attributes |= model.set_params(alpha=alphas[best])._fitted(rows)
            del attributes["n_iter_"], attributes["solver_"]
        self.__dict__.pop("cv_results_", None)
        self._store(attributes)
        reporter.finish()
        return self

    def _leave_one_out(self, model: Ridge, rows: Regression, alphas: Floats) -> dict[str, Any]:
        (m, n), mix = rows.data.shape, model._mix(rows.training)
        if (size := n if rows.data.in_memory is None else min(m, n)) > _MOST_DECOMPOSED:
            raise ValueError(
                f"Leaving out each row needs a dense matrix of {size} x {size}. Pass cv=5 instead."
            )
        scoring, squares = Scoring(self.scoring, rows, None), rows.squares(mix, len(alphas))
        moments = squares.columns.moments
        if m < 2:
            raise ValueError("X has 1 sample, and leaving it out leaves none.")
        with np.errstate(all="ignore"):
            spectral = squares.spectral(mix.net(moments).l2[1:], alphas.min())
            left_out = spectral.left_out(
                alphas, keeps=self.store_cv_results or not scoring.is_own_loss
            )
        left_out = _with_refits(left_out, rows, mix, alphas)
        means = left_out.squares / moments.weight
        errors = np.sqrt(
            np.maximum(left_out.fourth_powers / moments.weight - means**2, 0.0) / (m - 1)
        )
        scores, attributes = -means, {}
        if left_out.pieces:
            y, weights, _ = joined(rows.data.total(gathered))
            misses = np.concatenate(left_out.pieces)
            results = misses**2 if self.scoring is None else misses + y[:, None]
            if self.store_cv_results:
                attributes["cv_results_"] = (
                    results[..., 0] if rows.is_flat else results.swapaxes(1, 2)
                )
            if not scoring.is_own_loss:
                each = [[t] for t in range(y.shape[1])] if self.alpha_per_target else [slice(None)]
                scores = np.transpose(
                    [scoring.of_scores(model, results[..., t], y[:, t], weights) for t in each]
                )
                errors = np.zeros_like(scores)
        if not self.alpha_per_target:
            scores, errors = (values.mean(axis=1, keepdims=True) for values in (scores, errors))
        best, sign = np.nanargmax(scores, axis=0), -1.0 if self.scoring is None else 1.0
        labels = [f"target {t}" * (len(best) > 1) for t in range(len(best))]
        curves = [(alphas, *curve) for curve in zip(sign * scores.T, errors.T, labels, strict=True)]
        chosen = alphas[best], np.nanmax(scores, axis=0)
        alpha, score = chosen if len(best) > 1 else (float(values[0]) for values in chosen)
        distinct, own = np.unique(alphas[best], return_inverse=True)
        thetas = spectral.thetas(distinct)
        attributes |= rows.attributes(thetas[own, :, np.arange(thetas.shape[2])].T)
        measure = measure_of(self.scoring, self._loss_name)
        return attributes | {
            "alpha_": alpha,
            "best_score_": score,
            "_curves": curves,
            "_measure": measure,
        }


def _with_refits(left_out: LeftOut, rows: Regression, mix: Mix, alphas: Floats) -> LeftOut:
    """A row that alone determines a coefficient has no shortcut: fit the other rows."""
    is_unknown = np.concatenate(left_out.is_unknown)
    if (count := np.count_nonzero(is_unknown)) > _MOST_REFITS:
        raise ValueError(
            f"{count} rows each determine a coefficient alone, so each would need its own fit to "
            f"be left out. Use alphas above {alphas.min():g}, penalise every column, or pass cv=5."
        )
    if count and left_out.pieces:
        left_out = left_out._replace(pieces=[np.concatenate(left_out.pieces)])
    for row in np.flatnonzero(is_unknown):
        is_row = np.arange(len(is_unknown)) == row
        fold = Fold(~is_row, is_row)
        fits = (
            rows.training_fold(fold)
            .bundle(mix, len(alphas))
            .follow(alphas, None, tol=0, max_iter=1)
        )
        y, weights, scores = joined(fold.held_out(rows.data).total(gathered, fits.thetas))
        for errors in left_out.pieces:
            errors[row] = scores[0] - y
        left_out = left_out.merge(LeftOut.of(scores - y, weights, False, is_row[:0]))
    return left_out
