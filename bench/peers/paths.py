"""Each peer's L1 path as a function of its tolerance.

They get X in the layout that they prefer, and centred if they fit no intercept, before the clock
starts. celer has no intercept in logistic regression, and liblinear penalises it.
"""

import importlib
import os

import celer
import glmnet
import numpy as np
from scipy import sparse
from sklearn import linear_model

# Importing adelie has OpenMP bind its threads, and with them this one and all that it starts, each
# to one core. That is left to hold only while adelie runs.
_cores = os.sched_getaffinity(0)
adelie = importlib.import_module("adelie")
_adelie_cores = os.sched_getaffinity(0)
os.sched_setaffinity(0, _cores)
del os.environ["OMP_PROC_BIND"]


def by_column(X):
    return sparse.csc_matrix(X) if sparse.issparse(X) else np.asfortranarray(X)


def with_glmnet(problem):
    X, model = by_column(problem.X), glmnet.LogitNet if problem.is_logistic else glmnet.ElasticNet
    options = {
        "lambda_path": problem.alphas,
        "standardize": False,
        "n_splits": 0,
    }

    def fit(tol):
        fitted = model(alpha=1, tol=tol / 1000, **options).fit(X, problem.y)
        return fitted.coef_path_.reshape(X.shape[1], -1).T, fitted.intercept_path_

    return fit


def with_adelie(problem, n_threads):
    X, y = by_column(problem.X), problem.y * 1.0
    matrix = (adelie.matrix.sparse if sparse.issparse(X) else adelie.matrix.dense)(
        X, n_threads=n_threads
    )
    family = adelie.glm.binomial if problem.is_logistic else adelie.glm.gaussian
    options = {
        "lmda_path": problem.alphas,
        "early_exit": False,
        "progress_bar": False,
    }

    def fit(tol):
        os.sched_setaffinity(0, _adelie_cores)
        try:
            tols = {"tol": tol / 1000, "irls_tol": tol / 1000}
            state = adelie.grpnet(matrix, family(y), n_threads=n_threads, **tols, **options)
        finally:
            os.sched_setaffinity(0, _cores)
        return state.betas, state.intercepts

    return fit


def without_intercept(path, problem):
    X, y = by_column(problem.X), problem.y
    means, options = np.ravel(X.mean(axis=0)), {}
    if sparse.issparse(X):
        options = {"X_offset": means, "X_scale": np.ones(len(means))}
    else:
        X = X - means

    def fit(tol):
        coefs = path(X, y - y.mean(), alphas=problem.alphas, tol=tol, **options)[1].T
        return coefs, y.mean() - coefs @ means

    return fit


def celer_path(X, y, **options):
    return celer.celer_path(X, y, "lasso", max_iter=1000, **options)


def lasso_path(X, y, **options):
    return linear_model.lasso_path(X, y, max_iter=10**6, copy_X=False, **options)


def with_saga(problem):
    def fit(tol):
        options = {"solver": "saga", "l1_ratio": 1, "warm_start": True, "max_iter": 10**5}
        model, coefs, intercepts = linear_model.LogisticRegression(tol=tol, **options), [], []
        for alpha in problem.alphas:
            model.set_params(C=1 / (alpha * len(problem.y))).fit(problem.X, problem.y)
            coefs.append(model.coef_.copy())
            intercepts.append(model.intercept_.copy())
        return np.array(coefs), np.array(intercepts)

    return fit


PEERS = {
    "glmnet": with_glmnet,
    "adelie": lambda problem: with_adelie(problem, 1),
    "adelie, 2 threads": lambda problem: with_adelie(problem, 2),
    "scikit-learn": lambda p: with_saga(p) if p.is_logistic else without_intercept(lasso_path, p),
    "celer": lambda problem: without_intercept(celer_path, problem),
}
