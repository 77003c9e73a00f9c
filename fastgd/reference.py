"""The drop-in in plain numpy: the tests' oracle and the benchmarks' baseline.

It shares no arithmetic with the kernels and checks no input. See the fast twins for details.
"""

from typing import Any, Self

import numpy as np

from fastgd._types import Array, Floats, UserData


def sigmoid(z: UserData) -> Any:
    """The logistic function."""
    with np.errstate(over="ignore"):
        return 1.0 / (1.0 + np.exp(np.multiply(z, -1.0)))


def _columns(values: UserData) -> Floats:
    array = np.asarray(values, dtype=np.float64)
    return array.reshape(len(array), -1) if array.ndim == 1 else array


def _scores(theta: UserData, X: UserData) -> Floats:
    scores: Floats = _columns(X) @ _columns(theta)[1:] + _columns(theta)[0]
    return scores


def _penalty(theta: UserData, lam: float, n_rows: int) -> float:
    return float(lam * np.sum(_columns(theta)[1:] ** 2) / (2 * n_rows))


def lr_predict_prob_all(theta: UserData, X: UserData) -> Floats:
    """Each model's probability for each row."""
    return _columns(sigmoid(_scores(theta, X)))


def lr_cost(theta: UserData, X: UserData, y: UserData, lam: float) -> Floats:
    """The penalised mean log loss, with 1e-8 inside both logarithms."""
    chance, target = lr_predict_prob_all(theta, X), _columns(y)
    likelihood = target * np.log(chance + 1e-8) + (1 - target) * np.log(1 - chance + 1e-8)
    return np.full((1, 1), _penalty(theta, lam, len(target)) - likelihood.mean())


def lr_gradient(theta: UserData, X: UserData, y: UserData, lam: float) -> Floats:
    """The gradient of the penalised mean log loss."""
    residual = lr_predict_prob_all(theta, X) - _columns(y)
    slopes = _columns(X).T @ residual + lam * _columns(theta)[1:]
    return np.vstack([residual.sum(axis=0), slopes]) / len(residual)


def lr_cost_and_gradient(
    theta: UserData, X: UserData, y: UserData, lam: float
) -> tuple[float, Floats]:
    """The exact cost and its flat gradient."""
    scores, target = _scores(theta, X), _columns(y)
    losses = target * np.logaddexp(0, -scores) + (1 - target) * np.logaddexp(0, scores)
    cost = float(losses.mean()) + _penalty(theta, lam, len(target))
    return cost, lr_gradient(theta, X, y, lam).ravel()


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
    """Fixed steps down the gradient."""
    weights, X, y = _columns(theta).copy(), _columns(X), _columns(y)
    for step in range(int(num_iters)):
        if verbose and step % 100 == 0:
            print("Iteration: ", step, "Cost: ", lr_cost(weights, X, y, lam))
        weights -= alpha * lr_gradient(weights, X, y, lam)
    return weights


def lr_train(
    X: UserData, y: UserData, lam: float, num_iters: int, alpha: float, *, verbose: bool = True
) -> Floats:
    """Descent from 1.05 everywhere."""
    start = np.full(np.shape(X)[1] + 1, 1.05)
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
    """One binary model for each class."""
    classes, models = np.unique(y), []
    for label in classes:
        if verbose:
            print("Class: ", label)
        models.append(lr_train(X, np.asarray(y) == label, lam, num_iters, alpha, verbose=verbose))
    return np.hstack(models), classes


class Regressor:
    """Linear regression by descent, until the cost falls by less than tol."""

    def __init__(
        self,
        learning_rate: float = 0.01,
        tol: float = 0.01,
        seed: int | None = None,
        normalize: bool = False,
    ) -> None:
        self.learning_rate, self.tol, self.seed, self.normalize = (
            learning_rate,
            tol,
            seed,
            normalize,
        )
        self.W: Any = None
        self.b: Any = None

    def _prepared(self, X: UserData) -> Floats:
        values: Floats = np.asarray(X, dtype=np.float64)
        return (values - self._mean) / self._deviation if self.normalize else values

    def fit(self, X: UserData, y: UserData, verbose: bool = False) -> Self:
        """Descend from random weights."""
        if self.normalize:
            self._mean: Floats = _columns(X).mean(axis=0)
            self._deviation: Floats = _columns(X).std(axis=0, ddof=int(hasattr(X, "iloc")))
        X, y = self._prepared(X), _columns(y).ravel()
        seed = np.random.randint(100) if self.seed is None else self.seed  # noqa: NPY002
        self.W, self.b = np.random.RandomState(seed).randn(X.shape[1]), 0.0
        costs: list[float] = []
        while len(costs) < 2 or costs[-2] - costs[-1] >= self.tol:
            errors = X @ self.W + self.b - y
            costs.append(np.mean(errors**2) / 2)
            if verbose:
                print(f"Iteration: {len(costs) - 1}, Cost: {costs[-1]:.3f}")
            self.W = self.W - self.learning_rate * (errors @ X) / len(y)
            self.b = self.b - self.learning_rate * errors.mean()
        self.n_iter_, self.loss_curve_ = len(costs), np.array(costs[:-1])
        return self

    def predict(self, X: UserData) -> Any:
        """The prediction for each row."""
        return self._prepared(X) @ self.W + self.b

    def score(self, X: UserData, y: UserData) -> float:
        """The coefficient of determination."""
        y = _columns(y).ravel()
        return float(1 - np.mean((self.predict(X) - y) ** 2) / np.var(y))

    def plot(self, figsize: tuple[float, float] = (7, 5)) -> None:
        """Show the cost of each round."""
        import matplotlib.pyplot as plt

        axes = plt.figure(figsize=figsize).gca()
        axes.plot(range(1, self.n_iter_), self.loss_curve_)
        axes.set(title="Iterations vs Cost", xlabel="Iterations", ylabel="Cost")
        plt.show()
