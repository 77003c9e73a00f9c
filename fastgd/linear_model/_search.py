"""The one mechanism of cross-validation: a path for each fold, judged on its held-out rows."""

import contextlib
import numbers
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.callback import CallbackSupportMixin
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, check_cv

from fastgd._data.lockstep import in_lockstep
from fastgd._data.rows import is_dask
from fastgd._errors import not_fitted_error
from fastgd._input import arrays
from fastgd._input.ingest import Given
from fastgd._input.order import check_index_order
from fastgd._input.parameters import as_amount, as_amounts, as_count_or_amounts, as_share
from fastgd._kernels import blas
from fastgd._kernels.pool import side_by_side
from fastgd._kernels.threads import get_num_threads
from fastgd._solvers.paths.bundle import Fits
from fastgd._statistics.folds import Fold
from fastgd._types import Array, Floats, UserData
from fastgd.linear_model import _plots
from fastgd.linear_model._base import LinearModel
from fastgd.linear_model._reporting import Reporter
from fastgd.linear_model._scoring import Scoring
from fastgd.linear_model._task import Penalised, Supervised, warn_unless_converged

_FOLDS = 5
# Stored values times outputs, between which folds run side by side. With fewer, the time is
# Python's, which one thread at a time may run; with more, a pass has work for every thread.
_FEWEST_SHARED, _MOST_SHARED = 10_000, 1_000_000


class Searched(NamedTuple):
    alphas: Floats  # settings x alphas
    scores: Floats  # settings x alphas x folds; the greater, the better
    n_iter: Array  # likewise
    scoring: Any
    reporter: Reporter  # to finish, once the model is fitted

    def best(self) -> tuple[int, int]:
        """The setting and the alpha of the best mean."""
        if not (counts := self._counted()).any():
            raise ValueError(
                "No fold has a score. Their held-out rows have no weight, or are too "
                "few for the scoring: R² needs two, and 'neg_mean_squared_error' one."
            )
        setting, alpha = divmod(
            np.nanargmax(self.scores[..., counts].mean(axis=2)), self.alphas.shape[1]
        )
        return int(setting), int(alpha)

    def curves(self, strengths: Floats, l1_ratios: Floats, loss_name: str) -> dict[str, Any]:
        """The attributes from which plot draws. A score is shown as it is, and a loss as a loss."""
        scores = self.scores[..., self._counted()] * (-1.0 if self.scoring is None else 1.0)
        with np.errstate(invalid="ignore"):  # a deviance may be infinite
            errors = scores.std(axis=2) / max(scores.shape[2] - 1, 1) ** 0.5
        labels = [f"l1_ratio={ratio:g}" * (len(l1_ratios) > 1) for ratio in l1_ratios]
        curves = list(zip(strengths, scores.mean(axis=2), errors, labels, strict=True))
        return {"_curves": curves, "_measure": measure_of(self.scoring, loss_name)}

    def _counted(self) -> Array:
        """The folds that have a score."""
        return np.asarray(~np.isnan(self.scores).all(axis=(0, 1)))


def measure_of(scoring: Any, loss_name: str) -> str:
    return loss_name if scoring is None else scoring if isinstance(scoring, str) else "score"


class CrossValidated(CallbackSupportMixin, LinearModel):  # type: ignore[misc]
    """It passes the parameters that they share to a plain estimator, and takes on its best fit."""

    # With metadata routing on, groups reach the splitter unasked, as they do in scikit-learn.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}
    _plain: ClassVar[type[Penalised]]
    _loss_name: ClassVar[str] = "mean squared error"
    cv: Any
    _measure: str
    _curves: list[tuple[Floats, Floats, Floats, str]]

    def _plain_model(self, **overrides: Any) -> Any:
        shared = {name: vars(self)[name] for name in vars(self._plain()).keys() & vars(self).keys()}
        return self._plain(**shared | overrides)

    def _unpenalised_rows(self, given: Given) -> Any:
        is_penalised = np.any(getattr(self, "alpha_", 1.0))
        return None if is_penalised else self._plain_model(alpha=0.0)._unpenalised_rows(given)

    def _folds(self, rows: Supervised, X: UserData, groups: UserData) -> list[Fold]:
        n_rows, cv = rows.data.shape[0], self.cv
        if groups is not None:
            check_index_order(X, groups=groups)
            groups = arrays.as_array(groups.compute() if is_dask(groups) else groups, "groups")
            groups = arrays.one_per_row(groups, n_rows, "groups")
        is_count = cv is None or isinstance(cv, numbers.Integral)
        if is_count and groups is not None:
            cv = (StratifiedGroupKFold if is_classifier(self) else GroupKFold)(
                _FOLDS if cv is None else cv
            )
        y = rows.y() if is_count else rows.as_given(rows.y())  # numbers are sorted sooner than text
        if cv is None and is_classifier(self):  # so that the least of tables can be fitted
            cv = int(np.clip(np.bincount(y).max(), 2, _FOLDS))
        X = np.empty((n_rows, 0)) if is_count or is_dask(X) else X
        splits = check_cv(cv, y, classifier=is_classifier(self)).split(X, y, groups)
        if not (folds := [_as_fold(train, test, n_rows) for train, test in splits]):
            raise ValueError(f"cv={self.cv!r} gave no folds. A generator serves only one fit.")
        return folds

    def _search(
        self,
        rows: Supervised,
        given: Given,
        groups: UserData,
        models: list[Any],
        wanted: int | Floats,
        scoring: Any,
        eps: float = 0.0,
        keep: Callable[[Floats], None] = lambda _: None,
    ) -> Searched:
        """Each model is a setting. keep sees its thetas in each fold, fold after fold."""
        folds, judge = self._folds(rows, given.X, groups), Scoring(scoring, rows, given.X)
        mixes, stopping = [model._mix(rows.training) for model in models], models[0]._stopping()
        count = wanted if isinstance(wanted, int) else len(wanted)
        parts = rows.split(folds, max(mixes, key=lambda mix: mix.l1_ratio), count)
        # After the split, whose sums over the folds may spare the whole rows their pass.
        bundles = (rows.bundle(mix, count) for mix in mixes)
        alphas = np.array(
            [b.grid(wanted, eps) if isinstance(wanted, int) else wanted for b in bundles]
        )
        scores = np.empty((*alphas.shape, len(folds)))
        n_iter, has_converged = np.zeros(scores.shape, np.int32), np.ones(alphas.shape, bool)
        progress = Reporter(self, given, len(folds))

        def fitted(part: Supervised) -> list[Fits]:
            each = zip(mixes, alphas, strict=True)
            return [part.bundle(mix, count).follow(own, None, **stopping) for mix, own in each]

        with _each_fold(fitted, parts, rows) as results:
            for index, fold in enumerate(folds):
                end_step = progress.begin("fold")
                for setting, fits in enumerate(next(results)):
                    arguments = models[setting], index, fold, alphas[setting], fits.thetas
                    scores[setting, :, index] = judge.of(*arguments)
                    n_iter[setting, :, index] = fits.n_iter.max(axis=1, initial=0)
                    has_converged[setting] &= fits.has_converged
                    keep(fits.thetas)
                if progress.verbose:
                    print(f"Fold {index + 1} of {len(folds)}")
                end_step()
        warn_unless_converged(has_converged.ravel(), alphas.ravel(), stopping["max_iter"])
        return Searched(alphas, scores, n_iter, scoring, progress)

    def plot(self, ax: Any = None) -> Any:
        """Draw the mean held-out error and its standard error; return the matplotlib axes."""
        if not hasattr(self, "_curves"):
            raise not_fitted_error(self)
        name = "C" if hasattr(self, "C_") else "alpha"
        curves = list(map(_plots.Curve._make, self._curves))
        return _plots.draw_curves(
            ax, curves, getattr(self, f"{name}_"), name, f"held-out {self._measure}"
        )


class NetSearch(CrossValidated):
    """A regressor that chooses its alpha on a grid, and its l1_ratio."""

    _path_name: ClassVar[str]  # of the attribute with the held-out losses

    def _check_targets(self, rows: Any) -> None:
        return

    def _choose(self, given: Given, groups: UserData) -> Self:
        l1_ratios = as_amounts(self.l1_ratio, "l1_ratio")
        wanted = as_count_or_amounts(self.alphas, "alphas")
        wanted = wanted if isinstance(wanted, int) else np.sort(wanted)[::-1]
        eps = as_share(as_amount(self.eps, "eps", positive=True), "eps")
        models = [self._plain_model(l1_ratio=float(ratio)) for ratio in l1_ratios]
        rows = models[0]._prepare(given, is_penalised=bool(np.any(wanted)))
        self._check_targets(rows)
        found = self._search(rows, given, groups, models, wanted, self.scoring, eps)
        setting, best = found.best()
        model = models[setting].set_params(alpha=float(found.alphas[setting, best]))
        has_grids = len(models) > 1 and isinstance(wanted, int)
        self._store(
            model._fitted(rows)
            | found.curves(found.alphas, l1_ratios, self._loss_name)
            | {
                "alpha_": model.alpha,
                "l1_ratio_": model.l1_ratio,
                "alphas_": found.alphas if has_grids else found.alphas[0],
                self._path_name: -found.scores if len(models) > 1 else -found.scores[0],
            }
        )
        found.reporter.finish()
        return self


@contextlib.contextmanager
def _each_fold(
    fitted: Callable[[Supervised], list[Fits]], parts: Iterator[Supervised], rows: Supervised
) -> Iterator[Iterator[list[Fits]]]:
    own = rows.data.in_memory
    if own is None:
        with blas.one_thread():
            yield in_lockstep(fitted, parts)
        return
    if not _FEWEST_SHARED < own.X.n_stored * rows.n_outputs < _MOST_SHARED:
        yield map(fitted, parts)
        return
    # Folds would change the thread count of BLAS under each other, and with it the last digits.
    with blas.one_thread(), side_by_side(fitted, parts, get_num_threads()) as results:
        yield results


def _as_fold(train: Array, test: Array, n_rows: int) -> Fold:
    numbers = np.arange(n_rows)  # so that masks and negative indices work too
    counts = [np.bincount(numbers[own], minlength=n_rows) for own in (train, test)]
    if not counts[0].any():
        raise ValueError("cv gave a fold without training rows.")
    return Fold(*(own.astype(np.min_scalar_type(own.max())) for own in counts))
