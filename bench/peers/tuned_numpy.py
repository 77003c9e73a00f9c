"""All classes in one BLAS call each way, into preallocated arrays, with no cost."""

import numpy as np


def prepare(X, targets, lam, n_steps, alpha):
    m, n = X.shape
    # BLAS is quicker on a narrow X when its columns are contiguous.
    X = np.asfortranarray(X, np.float64) if n < 32 else np.asarray(X, np.float64)
    targets = np.ascontiguousarray(targets.T)
    residual, gradient = np.empty_like(targets), np.empty((len(targets), n))

    def train():
        weights, bias = np.full_like(gradient, 1.05), np.full((len(targets), 1), 1.05)
        for _ in range(n_steps):
            np.dot(-weights, X.T, out=residual)
            np.subtract(residual, bias, out=residual)
            np.exp(residual, out=residual)
            np.add(residual, 1.0, out=residual)
            np.reciprocal(residual, out=residual)
            np.subtract(residual, targets, out=residual)
            np.dot(residual, X, out=gradient)
            weights *= 1 - alpha * lam / m
            weights -= alpha / m * gradient
            bias -= alpha / m * residual.sum(axis=1, keepdims=True)
        return np.hstack([bias, weights]).T

    return train
