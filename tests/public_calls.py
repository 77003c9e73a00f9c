"""Every public call that takes data, as a function of X (m x 3) and a y of zeros and ones."""

import functools

import numpy as np

import fastgd

_rng = np.random.default_rng(0)
# Small whole numbers, which every dtype holds exactly.
X = _rng.integers(0, 4, (400, 3)).astype(float)
Y = (X @ [1, -1, 0.5] + _rng.normal(size=400) > 0.7).astype(float)
THETA = np.array([[0.1], [0.2], [-0.3], [0.4]])

MODELS = {
    "Regressor": lambda: fastgd.Regressor(0.05, 1e-9, seed=0),
    "LogisticRegression": fastgd.LogisticRegression,
    "Ridge": fastgd.Ridge,
    "LinearRegression": fastgd.LinearRegression,
    "Lasso": lambda: fastgd.Lasso(0.01),
    "L1 logistic": lambda: fastgd.LogisticRegression(l1_ratio=1, tol=1e-7),
    "PoissonRegressor": lambda: fastgd.PoissonRegressor(alpha=0),
    "BinomialRegressor": lambda: fastgd.BinomialRegressor(alpha=0),
}


@functools.cache
def fitted(name):
    return MODELS[name]().fit(X, Y)


def _fit(name, X_train, y):
    model = MODELS[name]().fit(X_train, y)
    return np.append(
        *((model.W, model.b) if name == "Regressor" else (model.coef_, model.intercept_))
    )


def _use(name, method, X, y):
    return getattr(fitted(name), method)(X, *([y] if method == "score" else []))


WITH_THETA = {
    "lr_cost": lambda X, y, theta=THETA: fastgd.lr_cost(theta, X, y, 1),
    "lr_gradient": lambda X, y, theta=THETA: fastgd.lr_gradient(theta, X, y, 1),
    "lr_cost_and_gradient": lambda X, y, theta=THETA: np.append(
        *fastgd.lr_cost_and_gradient(theta, X, y, 1)
    ),
    "gradient_desc": lambda X, y, theta=THETA: fastgd.gradient_desc(theta, X, y, 1, 20, 0.1),
    "lr_predict_prob_all": lambda X, y, theta=THETA: fastgd.lr_predict_prob_all(theta, X),
}
DROP_IN = WITH_THETA | {
    "lr_train": lambda X, y: fastgd.lr_train(X, y, 1, 20, 0.1, verbose=False),
    "lr_train_multi_class": lambda X, y: fastgd.lr_train_multi_class(X, y, 1, 20)[0],
}
CALLS = dict(DROP_IN)
for _name in MODELS:
    CALLS[f"{_name}.fit"] = functools.partial(_fit, _name)
    for _method in ("predict", "score", "predict_proba", "predict_log_proba", "decision_function"):
        if hasattr(MODELS[_name](), _method):
            CALLS[f"{_name}.{_method}"] = functools.partial(_use, _name, _method)

WITH_Y = [name for name in CALLS if "predict" not in name and "decision" not in name]
BINARY = [name for name in DROP_IN if name in WITH_Y and name != "lr_train_multi_class"]
