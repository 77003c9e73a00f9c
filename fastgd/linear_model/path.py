"""fit_path: a model at many strengths of its penalty."""

import dataclasses
from typing import Any

import numpy as np

from fastgd._input.encoding import Encoding
from fastgd._input.ingest import Given
from fastgd._input.parameters import as_count_or_amounts
from fastgd._kernels import with_team
from fastgd._types import Array, Floats, UserData
from fastgd.linear_model import _plots
from fastgd.linear_model._task import Penalised, warn_unless_converged

EPS = 1e-3  # the last alpha of a path over its first, as in scikit-learn


@dataclasses.dataclass(frozen=True, eq=False)
class PenaltyPath:
    """The result of `fit_path`.

    Attributes
    ----------
    alphas : ndarray of shape (a,)
    coefs : ndarray of shape (a, ...)
        The estimator's ``coef_`` at each alpha.
    intercepts : ndarray of shape (a, ...)
        Its ``intercept_`` likewise.
    coef_names : ndarray of str
        Its ``coef_names_``.
    classes : ndarray, or None for a regressor
    """

    alphas: Floats
    coefs: Floats
    intercepts: Floats
    classes: Array | None
    _columns: tuple[Any, ...] = dataclasses.field(
        repr=False
    )  # to name them takes longer than a path

    @property
    def coef_names(self) -> Array:
        return np.array(Encoding(*self._columns).coef_names(), dtype=object)

    def plot(self, ax: Any = None) -> Any:
        """Draw each coefficient against alpha, name the largest, and return the matplotlib axes."""
        lines = self.coefs.reshape(len(self.alphas), -1, self.coefs.shape[-1])
        outputs = range(lines.shape[1]) if self.classes is None else self.classes
        return _plots.draw_path(ax, self.alphas, lines, self.coef_names, list(outputs))


@with_team
def fit_path(
    estimator: Any,
    X: UserData,
    y: UserData,
    alphas: Any = 100,
    *,
    sample_weight: UserData = None,
    offset: UserData = None,
) -> PenaltyPath:
    """Fit a penalised estimator at many values of its ``alpha``, far sooner than one by one.

    Parameters
    ----------
    estimator : Lasso, ElasticNet, Ridge, LogisticRegression, PoissonRegressor or the like
        It gives all settings but the strength of the penalty, and is left as it is.
    X, y, sample_weight, offset
        As in its ``fit``.
    alphas : int or array-like, default 100
        Values, in any order, which the result keeps; for `LogisticRegression`, ``1 / C``. A count
        gives a falling geometric grid. Under an L1 penalty it runs from the least alpha that zeroes
        every penalised coefficient to a thousandth of that.

    Returns
    -------
    PenaltyPath
        Each fit is within ``100 * tol**2`` (relative) of its minimum, or there is a warning.

    Examples
    --------
    >>> from fastgd import Lasso
    >>> path = fit_path(Lasso(), [[0, 1], [1, 0], [2, 1]], [0, 2, 4], alphas=[2.0, 1.0, 0.5])
    >>> path.coefs[:, 0]
    array([0.  , 0.5 , 1.25])
    """
    if not isinstance(estimator, Penalised):
        raise TypeError(
            "fit_path takes an instance of fastgd's Lasso, ElasticNet, Ridge, LogisticRegression "
            f"or another of its estimators that has an alpha, not {estimator!r}."
        )
    if getattr(estimator, "penalty", "") is None:
        raise ValueError("With penalty=None, alpha has no effect. Remove it to fit a path.")
    wanted, stopping = as_count_or_amounts(alphas, "alphas"), estimator._stopping()
    rows = estimator._prepare(Given(X, y, sample_weight, offset), is_penalised=bool(np.any(wanted)))
    count = wanted if isinstance(wanted, int) else len(wanted)
    bundle = rows.bundle(mix := estimator._mix(rows.training), count)
    alphas = bundle.grid(wanted, EPS) if isinstance(wanted, int) else wanted
    fits = bundle.follow(alphas, None, is_loose=True, **stopping)
    warn_unless_converged(fits.has_converged, alphas, stopping["max_iter"])
    rows.warn_of_path(mix, fits.thetas[-1])
    encoding = rows.training.encoding
    columns = encoding.n_features, encoding.labels, encoding.categories
    classes = rows.training.attributes.get("classes_")
    return PenaltyPath(alphas, *rows.coefficients(fits.thetas), classes, columns)
