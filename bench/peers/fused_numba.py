"""One fused parallel loop with fastmath, reading X in its own dtype. Also the bare read."""

import numba
import numpy as np


@numba.njit(parallel=True, fastmath=True, error_model="numpy", cache=True)
def _descend(X, targets, lam, n_steps, alpha, n_parts):
    m, n = X.shape
    k = targets.shape[1]
    weights, bias = np.full((k, n), 1.05), np.full(k, 1.05)
    parts = np.empty((n_parts, k + 1, n + 8))  # padded, so that threads share no cache line
    for _ in range(n_steps):
        for part in numba.prange(n_parts):
            sums = parts[part]
            for c in range(k):
                for j in range(n + 1):
                    sums[c, j] = 0.0
            for i in range(part * m // n_parts, (part + 1) * m // n_parts):
                for c in range(k):
                    score = bias[c]
                    for j in range(n):
                        score += X[i, j] * weights[c, j]
                    residual = 1.0 / (1.0 + np.exp(-score)) - targets[i, c]
                    sums[c, n] += residual
                    for j in range(n):
                        sums[c, j] += residual * X[i, j]
        for c in range(k):
            for j in range(n):
                weights[c, j] *= 1.0 - alpha * lam / m
            for part in range(n_parts):
                bias[c] -= alpha / m * parts[part, c, n]
                for j in range(n):
                    weights[c, j] -= alpha / m * parts[part, c, j]
    return weights, bias


def prepare(X, targets, lam, n_steps, alpha):
    X, n_parts = np.ascontiguousarray(X), numba.get_num_threads()
    _descend(X, targets, lam, 1, alpha, n_parts)

    def train():
        weights, bias = _descend(X, targets, lam, n_steps, alpha, n_parts)
        return np.vstack([bias, weights.T])

    return train


@numba.njit(parallel=True, cache=True)
def read(words):
    total = np.uint64(0)
    for i in numba.prange(len(words)):
        total += words[i]
    return total
