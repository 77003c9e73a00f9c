"""Logistic regression by fixed-step descent, with the tutorial code's names and numbers.

X has m rows and n columns. theta has n + 1 rows, the bias first, and the bias is not penalised.
"""

import math
from typing import Any

import numpy as np

from fastgd._data.design import Dense
from fastgd._errors import overflow_error
from fastgd._input.arrays import as_binary_targets, as_floats, as_matrix, as_theta
from fastgd._input.labels import as_labels, find_classes, refuse_identifiers, refuse_measurements
from fastgd._input.parameters import as_amount, as_count
from fastgd._kernels import kernels
from fastgd._solvers.descent.logistic import descend
from fastgd._types import Array, Floats, UserData

_START = 1.05


def sigmoid(z: UserData) -> Any:
    """Compute ``1 / (1 + exp(-z))`` without overflow.

    Parameters
    ----------
    z : scalar or array-like

    Returns
    -------
    scalar or array
        Of the shape of z. As with a ufunc, float32, frames and masked arrays keep their type.

    Examples
    --------
    >>> sigmoid([-1000, 0, 2])
    array([0.        , 0.5       , 0.88079708])
    """
    try:
        return kernels.sigmoid(z)
    except TypeError:  # boxed numbers, long doubles, or no numbers at all
        return kernels.sigmoid(z.astype(float) if hasattr(z, "iloc") else as_floats(z, "z"))


def _evaluate(
    theta: UserData, X: UserData, y: UserData, lam: float, loss: int, *, cost: bool, gradient: bool
) -> tuple[float, Floats]:
    X = as_matrix(X)
    n_rows, n_columns = X.shape
    theta = as_theta(theta, n_columns)
    fused = kernels.FusedPass(X, as_binary_targets(y, n_rows), loss)
    result = fused.means(theta, as_amount(lam, "lam"), cost=cost, gradient=gradient)
    if not math.isfinite(result[0]):
        raise overflow_error("X and theta", X=X, theta=theta)
    return result


def lr_cost(theta: UserData, X: UserData, y: UserData, lam: float) -> Floats:
    """Compute the penalised mean log loss, with 1e-8 added inside both logarithms.

    Parameters
    ----------
    theta : array-like of shape (n + 1,) or (n + 1, 1)
    X : array-like of shape (m, n)
    y : array-like of shape (m,) or (m, 1)
        Booleans, or numbers in [0, 1].
    lam : float
        The penalty is ``lam / (2 m)`` times the sum of the squared weights.

    Returns
    -------
    ndarray of shape (1, 1)

    Examples
    --------
    >>> lr_cost([0, 0], [[1], [2]], [0, 1], lam=1).round(4)
    array([[0.6931]])
    """
    cost, _ = _evaluate(theta, X, y, lam, kernels.SMOOTHED_LOG_LOSS, cost=True, gradient=False)
    return np.array(cost, ndmin=2)


def lr_gradient(theta: UserData, X: UserData, y: UserData, lam: float) -> Floats:
    """Compute the gradient of the penalised mean log loss.

    Parameters
    ----------
    theta, X, y, lam
        As for `lr_cost`.

    Returns
    -------
    ndarray of shape (n + 1, 1)

    Examples
    --------
    >>> lr_gradient([0, 0], [[1], [2]], [0, 1], lam=1)
    array([[ 0.  ],
           [-0.25]])
    """
    return _evaluate(theta, X, y, lam, kernels.SMOOTHED_LOG_LOSS, cost=False, gradient=True)[1]


def lr_cost_and_gradient(
    theta: UserData, X: UserData, y: UserData, lam: float
) -> tuple[float, Floats]:
    """Compute the exact cost and its gradient in one pass, for SciPy's optimisers.

    `lr_cost` flattens out at 18.4 a row, which stops an optimiser on unscaled data. This does not.

    Parameters
    ----------
    theta, X, y, lam
        As for `lr_cost`.

    Returns
    -------
    cost : float
    gradient : ndarray of shape (n + 1,)

    Examples
    --------
    >>> from scipy.optimize import minimize
    >>> data = ([[1], [2], [3], [4]], [0, 1, 0, 1], 1.0)
    >>> minimize(lr_cost_and_gradient, [0, 0], args=data, jac=True).x.round(2)
    array([-1.13,  0.45])
    """
    cost, gradient = _evaluate(theta, X, y, lam, kernels.LOG_LOSS, cost=True, gradient=True)
    return cost, gradient.ravel()


def _schedule(lam: float, num_iters: int, alpha: float) -> tuple[float, int, float]:
    return as_amount(lam, "lam"), as_count(num_iters, "num_iters"), as_amount(alpha, "alpha")


def gradient_desc(
    theta: UserData,
    X: UserData,
    y: UserData,
    lam: float,
    num_iters: int,
    alpha: float,
    *,
    verbose: bool = True,
) -> Floats:
    """Take steps of ``theta -= alpha * lr_gradient(theta, X, y, lam)``.

    Parameters
    ----------
    theta, X, y, lam
        As for `lr_cost`. theta is the start, and is not modified.
    num_iters : int
        The number of steps.
    alpha : float
        The step size.
    verbose : bool, default True
        Print the cost before every hundredth step.

    Returns
    -------
    ndarray of shape (n + 1, 1)

    Raises
    ------
    DivergenceError
        If the weights blow up. A run that ends oscillating gives a ``ConvergenceWarning``.

    Examples
    --------
    >>> theta = gradient_desc([0, 0], [[-1], [1]], [0, 1], lam=1, num_iters=101, alpha=0.5)
    Iteration:  0 Cost:  [[0.69314716]]
    Iteration:  100 Cost:  [[0.52545706]]
    """
    schedule = _schedule(lam, num_iters, alpha)
    X = as_matrix(X)
    start = as_theta(theta, X.shape[1]).reshape(-1, 1)
    return descend(start, X, as_binary_targets(y, len(X)), None, *schedule, verbose)


def lr_train(
    X: UserData, y: UserData, lam: float, num_iters: int, alpha: float, *, verbose: bool = True
) -> Floats:
    """Train a binary model: `gradient_desc` from 1.05 everywhere.

    Parameters
    ----------
    X, y, lam, num_iters, alpha, verbose
        As for `gradient_desc`.

    Returns
    -------
    ndarray of shape (n + 1, 1)

    Examples
    --------
    >>> lr_train([[-1], [1]], [0, 1], lam=1, num_iters=500, alpha=0.5, verbose=False)[1].round(3)
    array([0.675])
    """
    X = as_matrix(X)
    start = np.full(X.shape[1] + 1, _START)
    return gradient_desc(start, X, y, lam, num_iters, alpha, verbose=verbose)


def lr_train_multi_class(
    X: UserData,
    y: UserData,
    lam: float = 1,
    num_iters: int = 1000,
    alpha: float = 0.1,
    *,
    verbose: bool = True,
) -> tuple[Floats, Array]:
    """Train one binary model for each class against the rest, all in one pass over X a step.

    Parameters
    ----------
    X, lam, num_iters, alpha, verbose
        As for `gradient_desc`.
    y : array-like of shape (m,) or (m, 1)
        Class labels: numbers or strings.

    Returns
    -------
    theta : ndarray of shape (n + 1, k)
    classes : ndarray of shape (k,)
        ``np.unique(y)``, in the order of the columns of theta.

    Examples
    --------
    >>> X = [[0, 0], [3, 0], [0, 3]]
    >>> theta, classes = lr_train_multi_class(X, ["a", "b", "c"], verbose=False)
    >>> classes[lr_predict_prob_all(theta, [[4, 0]]).argmax(axis=1)].tolist()
    ['b']
    """
    schedule = _schedule(lam, num_iters, alpha)
    X = as_matrix(X)
    classes, codes = find_classes(as_labels(y, len(X)))
    refuse_measurements(classes, most_fractions=20)
    refuse_identifiers(np.bincount(codes))
    start = np.full((X.shape[1] + 1, len(classes)), _START)
    return descend(start, X, codes, classes, *schedule, verbose), classes


def lr_predict_prob_all(theta: UserData, X: UserData) -> Floats:
    """Compute each model's probability for each row. Rows are not normalised.

    Parameters
    ----------
    theta : array-like of shape (n + 1,) or (n + 1, k)
    X : array-like of shape (m, n)

    Returns
    -------
    ndarray of shape (m, k), or (m, 1) for a flat theta

    Examples
    --------
    >>> lr_predict_prob_all([0, 1], [[0], [2]]).round(3)
    array([[0.5  ],
           [0.881]])
    """
    X = as_matrix(X)
    return Dense(X).predict(as_theta(theta, X.shape[1], many=True), kernels.SIGMOID)
