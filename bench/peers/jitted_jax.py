"""The whole loop under one jit, in float64, with the data already on the device."""

import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_enable_x64", True)


@jax.jit
def _descend(X, targets, lam, n_steps, alpha):
    def step(_, state):
        weights, bias = state
        residual = jax.nn.sigmoid(X @ weights + bias) - targets
        gradient = (residual.T @ X).T + lam * weights
        return weights - alpha / len(X) * gradient, bias - alpha * residual.mean(axis=0)

    shape = targets.shape[1:]
    start = jnp.full((X.shape[1], *shape), 1.05, float), jnp.full(shape, 1.05, float)
    weights, bias = jax.lax.fori_loop(0, n_steps, step, start)
    return jnp.concatenate([bias[None], weights]).reshape(len(weights) + 1, -1)


def prepare(X, targets, lam, n_steps, alpha):
    X, targets = jnp.asarray(np.asarray(X, np.float64)), jnp.asarray(targets.squeeze())
    _descend(X, targets, lam, 1, alpha).block_until_ready()
    return lambda: np.asarray(_descend(X, targets, lam, n_steps, alpha))
