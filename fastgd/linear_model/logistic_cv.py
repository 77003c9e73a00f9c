"""The LogisticRegressionCV estimator."""

from typing import Any, Self

import numpy as np
from sklearn.callback import with_callbacks
from sklearn.metrics import check_scoring

from fastgd._input.ingest import Given
from fastgd._input.parameters import as_amounts, as_count_or_amounts, require_one_of
from fastgd._kernels import with_team
from fastgd._types import Floats, UserData
from fastgd.linear_model._classifier import LinearClassifier
from fastgd.linear_model._scoring import weighted_score
from fastgd.linear_model._search import CrossValidated
from fastgd.linear_model.logistic import LogisticRegression


class LogisticRegressionCV(CrossValidated, LinearClassifier):
    """`LogisticRegression` with its ``C`` and ``l1_ratio`` chosen by cross-validation.

    Parameters
    ----------
    Cs : int or array-like, default 10
        Values; or a count, for a geometric grid from 1e-4 to 1e4.
    l1_ratios : array-like or None, default None
        None means 0 alone, or 1 with ``penalty="l1"``.
    cv : int, splitter, iterable of (train, test) or None, default None
        None means 5 stratified folds. With ``groups``, a count keeps each group within one fold.
    scoring : str, callable or None, default None
        None means the log loss here, and the accuracy in `score`.
    refit : bool, default True
        If false, the model is the mean of each fold's best, as are ``C_`` and ``l1_ratio_``.
    class_weight : dict, "balanced" or None, default None
        "balanced" is worked out in each training fold. Class weights do not enter the scores.
    verbose : int, default 0
        If not 0, print a line for each fold. scikit-learn's callbacks follow the folds too.
    fit_intercept, penalty, solver, tol, max_iter, intercept_scaling, multi_class, penalty_factor
        As in `LogisticRegression`, and so is ``standardize``.
    use_legacy_attributes : False
        Accepted with this value only.
    dual, n_jobs, random_state
        Accepted, and without effect.

    Attributes
    ----------
    C_, l1_ratio_ : float
    Cs_, l1_ratios_ : ndarray
    scores_ : ndarray of shape (folds, l1_ratios, Cs)
        The greater, the better: by default, minus the log loss.
    coefs_paths_ : ndarray of shape (folds, l1_ratios, Cs, k or 1, n), with a fitted intercept last
    n_iter_ : ndarray of shape (folds, l1_ratios, Cs)
    classes_, coef_, intercept_, coef_names_, categories_, n_features_in_
        Those of `LogisticRegression` on all rows.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = LogisticRegressionCV(l1_ratios=[1], standardize=True).fit(X, y)
    >>> round(model.C_, 2), int((model.coef_ != 0).sum())
    (0.36, 11)
    """

    _plain = LogisticRegression
    _loss_name = "log loss"

    def __init__(
        self,
        *,
        Cs: Any = 10,
        l1_ratios: Any = None,
        fit_intercept: bool = True,
        cv: Any = None,
        dual: bool = False,
        penalty: str = "auto",
        scoring: Any = None,
        solver: str = "lbfgs",
        tol: float = 1e-4,
        max_iter: int = 1000,
        class_weight: dict[Any, float] | str | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        refit: bool = True,
        intercept_scaling: float = 1,
        multi_class: str = "auto",
        random_state: Any = None,
        use_legacy_attributes: bool = False,
        penalty_factor: Any = None,
        standardize: bool = False,
    ) -> None:
        self.Cs = Cs
        self.l1_ratios = l1_ratios
        self.fit_intercept = fit_intercept
        self.cv = cv
        self.dual = dual
        self.penalty = penalty
        self.scoring = scoring
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.refit = refit
        self.intercept_scaling = intercept_scaling
        self.multi_class = multi_class
        self.random_state = random_state
        self.use_legacy_attributes = use_legacy_attributes
        self.penalty_factor = penalty_factor
        self.standardize = standardize

    @with_callbacks  # type: ignore[untyped-decorator]
    @with_team
    def fit(
        self, X: UserData, y: UserData, sample_weight: UserData = None, groups: UserData = None
    ) -> Self:
        """Choose the penalty, and fit all rows with it. groups go to the splitter."""
        Cs, l1_ratios = as_count_or_amounts(self.Cs, "Cs", positive=True), self._l1_ratios()
        Cs = np.logspace(-4, 4, Cs) if isinstance(Cs, int) else Cs
        models = [self._plain_model(l1_ratio=float(ratio)) for ratio in l1_ratios]
        given = Given(X, y, sample_weight)
        rows = models[0]._prepare(given, is_penalised=True)
        kept: list[Floats] = []
        found = self._search(rows, given, groups, models, 1 / Cs, self.scoring, keep=kept.append)
        thetas = np.reshape(kept, (-1, len(models), *kept[0].shape))
        scores, n_iter = (np.moveaxis(values, 2, 0) for values in (found.scores, found.n_iter))
        setting, best = found.best()
        C, l1_ratio = Cs[best], l1_ratios[setting]
        if self.refit:
            attributes = models[setting].set_params(C=C)._fitted(rows)
            del attributes["loss_curve_"], attributes["solver_"]
        else:
            folds = np.flatnonzero(~np.isnan(scores).all(axis=(1, 2)))
            settings, bests = np.divmod(
                np.nanargmax(scores[folds].reshape(len(folds), -1), 1), len(Cs)
            )
            attributes = rows.attributes(thetas[folds, settings, bests].mean(axis=0))
            C, l1_ratio = Cs[bests].mean(), l1_ratios[settings].mean()
        paths, intercepts = rows.coefficients(thetas)
        if self.fit_intercept:
            paths = np.concatenate([paths, intercepts[..., None]], axis=-1)
        self._store(
            attributes
            | found.curves(np.tile(Cs, (len(models), 1)), l1_ratios, self._loss_name)
            | {"C_": float(C), "l1_ratio_": float(l1_ratio), "Cs_": Cs, "l1_ratios_": l1_ratios}
            | {"scores_": scores, "coefs_paths_": paths, "n_iter_": n_iter}
        )
        found.reporter.finish()
        return self

    def score(self, X: UserData, y: UserData, sample_weight: UserData = None) -> float:
        """Return the ``scoring`` of the rows, or without one, their weighted accuracy."""
        if self.scoring is None:
            return super().score(X, y, sample_weight)
        return weighted_score(check_scoring(scoring=self.scoring), self, X, y, sample_weight)

    def _l1_ratios(self) -> Floats:
        penalties = ("auto", "l2", "l1", "elasticnet", "deprecated")
        require_one_of(self, penalty=penalties, refit=(True, False), use_legacy_attributes=(False,))
        if self.penalty == "elasticnet" and self.l1_ratios is None:
            raise ValueError('penalty="elasticnet" needs l1_ratios between 0 and 1.')
        if self.l1_ratios is None or self.penalty in ("l1", "l2"):
            return np.array([float(self.penalty == "l1")])
        return as_amounts(self.l1_ratios, "l1_ratios")
