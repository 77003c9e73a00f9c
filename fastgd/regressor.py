"""Linear regression by fixed-step descent, with the tutorial code's interface and numbers."""

import copy
import threading
from typing import Any, Self

import numpy as np

from fastgd._data.rows import Rows, is_dask
from fastgd._errors import not_fitted_error, overflow_error
from fastgd._input import arrays, order
from fastgd._input.ingest import Given, as_data, predict_lazily
from fastgd._input.parameters import as_amount, as_count
from fastgd._kernels import kernels
from fastgd._solvers.descent.linear import SquaredError, descend
from fastgd._statistics.r2 import Errors, prediction_errors
from fastgd._types import Array, Floats, UserData

_PARAMETERS = ("learning_rate", "tol", "seed", "normalize", "max_iter")
_per_thread = threading.local()


def _random_weights(seed: Any, count: int) -> Floats:
    # Making a RandomState takes longer than a small fit; seeding an old one does not.
    if not hasattr(_per_thread, "generator"):
        _per_thread.generator = np.random.RandomState()
    try:
        _per_thread.generator.seed(np.random.randint(100) if seed is None else seed)  # noqa: NPY002
    except (TypeError, ValueError):
        raise ValueError(f"seed must be None or an integer in [0, 2**32), not {seed!r}.") from None
    weights: Floats = _per_thread.generator.randn(count)
    return weights


def _as_y(y: UserData, n_rows: int) -> Array:
    return arrays.as_vector(y, n_rows, "y")[:, None]


class Regressor:
    """Linear regression by full-batch gradient descent from random weights.

    Parameters
    ----------
    learning_rate : float, default 0.01
        The step size.
    tol : float, default 0.01
        Stop once a round lowers the cost, half the mean squared error, by less than this.
    seed : int or None, default None
        Seeds the starting weights. None draws a seed from numpy's global generator at each fit.
    normalize : bool, default False
        Standardise the columns first: with ddof=1 for a pandas or Dask DataFrame, else ddof=0.
    max_iter : int, default 10_000_000
        The most rounds; reaching it gives a ``ConvergenceWarning``.

    Attributes
    ----------
    W : ndarray of shape (n,), or None before `fit`
        The weights, of the standardised columns if ``normalize`` is set. They may be assigned.
    b : float, or None before `fit`
        The bias. It may be assigned.
    n_iter_ : int
        The number of rounds.
    loss_curve_ : ndarray of shape (n_iter_ - 1,)
        The cost before each round but the last.

    Examples
    --------
    >>> X, y = [[1], [2], [3], [4]], [3, 5, 7, 9]
    >>> model = Regressor(tol=1e-12, seed=0, normalize=True).fit(X, y)
    >>> model.predict([[5]]).round(3)
    array([11.])
    """

    def __init__(
        self,
        learning_rate: float = 0.01,
        tol: float = 0.01,
        seed: int | None = None,
        normalize: bool = False,
        *,
        max_iter: int = 10_000_000,
    ) -> None:
        self.learning_rate = learning_rate
        self.tol = tol
        self.seed = seed
        self.normalize = normalize
        self.max_iter = max_iter
        self.W: Any = None
        self.b: Any = None
        self._mean: Floats | None = None
        self._scale: Floats | None = None
        self._columns: list[Any] | None = None

    def fit(self, X: UserData, y: UserData, verbose: bool = False) -> Self:
        """Descend until the cost stops falling. A fit that raises leaves the model as it was.

        Parameters
        ----------
        X : array-like or Dask collection of shape (m, n)
        y : array-like or Dask collection of shape (m,) or (m, 1)
        verbose : bool, default False
            Print the cost of every round.

        Raises
        ------
        DivergenceError
            If the cost rises and the model is worse than predicting the mean.
        """
        rate = as_amount(self.learning_rate, "learning_rate", positive=True)
        tol = as_amount(self.tol, "tol")
        max_iter = as_count(self.max_iter, "max_iter", positive=True)
        columns = order.column_names(X)
        ddof = int(columns is not None and hasattr(X, "iloc")) if self.normalize else None
        error = SquaredError(as_data(Given(X, y), arrays.as_dense_design, _as_y), ddof)
        theta = np.concatenate([[0.0], _random_weights(self.seed, error.n_columns)])
        costs = descend(error, theta, rate, tol, max_iter, verbose)

        self.W, self.b = theta[1:], theta[0]
        self._mean, self._scale = error.scaling
        self._columns = columns
        self.n_features_in_ = error.n_columns
        self.n_iter_, self.loss_curve_ = len(costs), costs[:-1]
        return self

    def _check_columns(self, X: UserData) -> None:
        if self.W is None or self.b is None:
            raise not_fitted_error(self)
        if self._columns is not None and (names := order.column_names(X)) is not None:
            order.check_column_names(names, self._columns)

    def predict(self, X: UserData) -> Any:
        """Predict the target of each row.

        Parameters
        ----------
        X : array-like or Dask collection of shape (m, n), or one flat row

        Returns
        -------
        ndarray of shape (m,)
            A scalar for a flat row, and a lazy array for Dask input.
        """
        self._check_columns(X)
        weights = arrays.as_floats(self.W, "W")
        if not kernels.is_readable(X):
            if is_dask(X):
                return predict_lazily(copy.deepcopy(self).predict, X, self.predict)
            X = arrays.as_dense(X)
            X = X if X.ndim else X.reshape(1, 1)
        rows = X[None] if X.ndim == 1 else arrays.as_matrix(X)
        arrays.check_width(rows, len(weights), "Regressor")
        result, finite = kernels.predict(
            rows, weights, kernels.IDENTITY, shift=self._mean, scale=self._scale, bias=self.b
        )
        if not finite:
            raise overflow_error("X and W", X=rows, W=weights, b=np.ravel(self.b))
        return result.ravel() if rows is X else result[0, 0]

    def score(self, X: UserData, y: UserData) -> np.float64:
        """Return R² of the predictions, as scikit-learn's ``r2_score`` does."""
        self._check_columns(X)
        return (
            as_data(Given(X, y), arrays.as_dense_design, _as_y, reread=False)
            .total(self._errors)
            .r2()
        )

    def _errors(self, rows: Rows) -> Errors:
        return prediction_errors(rows, self.predict(rows.X.values)[:, None])

    def plot(self, figsize: tuple[float, float] = (7, 5), *, ax: Any = None) -> None:
        """Draw the cost of each round. It needs matplotlib, from the ``plot`` extra.

        Parameters
        ----------
        figsize : (float, float), default (7, 5)
            The size of the new figure, in inches.
        ax : matplotlib Axes, optional
            Draw here, and do not show the figure.
        """
        if not self.__sklearn_is_fitted__():
            raise not_fitted_error(self)
        import matplotlib.pyplot as plt

        axes = plt.figure(figsize=figsize).gca() if ax is None else ax
        axes.plot(np.arange(1, self.n_iter_), self.loss_curve_)
        axes.set(title="Iterations vs Cost", xlabel="Iterations", ylabel="Cost")
        if ax is None:
            plt.show()

    # scikit-learn's protocol, without inheriting from it: importing it takes about a second.

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's arguments."""
        return {name: getattr(self, name) for name in _PARAMETERS}

    def set_params(self, **parameters: Any) -> Self:
        """Change the constructor's arguments."""
        if unknown := sorted(set(parameters) - set(_PARAMETERS)):
            raise ValueError(f"Regressor has no parameter {unknown}; it has {list(_PARAMETERS)}.")
        vars(self).update(parameters)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_iter_")

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import RegressorTags, Tags, TargetTags

        return Tags("regressor", TargetTags(required=True), regressor_tags=RegressorTags())

    def get_metadata_routing(self) -> Any:
        """Tell scikit-learn that no weights are wanted: ``Pipeline.score`` always offers them."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=self)
        request.score.add_request(param="sample_weight", alias=None)
        return request

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in self.get_params().items())
        return f"{type(self).__name__}({arguments})"
