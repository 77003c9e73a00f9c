"""The rivals of the estimators: each maps C and a tolerance to a function that fits."""

import importlib.util

from sklearn import linear_model


def _scikit_learn(module, solver):
    def build(C, tol, n_rows):
        return module().LogisticRegression(C=C, tol=tol, solver=solver, max_iter=10_000)

    return build


def intelex():
    return importlib.import_module("sklearnex.linear_model")


def _glum(C, tol, n_rows):
    from glum import GeneralizedLinearRegressor

    return GeneralizedLinearRegressor(
        family="binomial", alpha=1 / (C * n_rows), l1_ratio=0, gradient_tol=tol, max_iter=1000
    )


HAS_INTELEX = importlib.util.find_spec("sklearnex") is not None

# Likely winners come first, so that the search for a slower peer's tolerance can end early.
LOGISTIC = {
    "scikit-learn newton-cholesky": _scikit_learn(lambda: linear_model, "newton-cholesky"),
    "scikit-learn newton-cg": _scikit_learn(lambda: linear_model, "newton-cg"),
    **({"intelex": _scikit_learn(intelex, "lbfgs")} if HAS_INTELEX else {}),
    "scikit-learn lbfgs": _scikit_learn(lambda: linear_model, "lbfgs"),
    "glum": _glum,
}


def can_fit(peer, n_columns, n_classes):
    """glum has no multinomial model, and a dense Hessian of over 3,000 weights takes minutes."""
    if peer == "glum" and n_classes > 2:
        return False
    n_weights = n_columns * (n_classes if n_classes > 2 else 1)
    return n_weights <= 3000 or peer not in ("glum", "scikit-learn newton-cholesky")
