"""Slow, plain solvers that share nothing with fastgd.

Objectives, gradients and residuals are in long double. The directions come from LAPACK's QR or
SVD, which do not square the condition number. No oracle stops on a Newton decrement.
"""

import itertools

import numpy as np
from messy_tables import N_FLAWED
from scipy import linalg, optimize

LONG = np.longdouble
# Directions under this share of the columns' sizes need coefficients that float64 cannot hold.
RESOLUTION = 1e-12


def weights_of(table):
    return np.ones(len(table.y)) if table.weights is None else table.weights


def usual_sizes(X):
    """Of the columns' smaller non-zero values, whatever their codes."""
    return np.array([np.quantile(np.abs(x[x != 0]), 0.1) if x.any() else 1.0 for x in X.T])


def design_of(table):
    """[1, X] for the rows with weight, with many plain columns rotated into as few as the rows."""
    X = table.X[weights_of(table) > 0]
    if X.shape[1] > N_FLAWED + len(X):
        X = np.hstack([X[:, :N_FLAWED], np.linalg.qr(X[:, N_FLAWED:].T, "r").T])
    if not table.fit_intercept:
        return X.astype(LONG), np.full(X.shape[1], table.alpha), usual_sizes(X)
    # Moving a column changes nothing but the intercept. Its lowest size is clear of any code.
    centre = X[np.abs(X).argmin(axis=0), np.arange(X.shape[1])]
    design = np.column_stack([np.ones(len(X)), X.astype(LONG) - centre])
    return design, np.append(0, np.full(X.shape[1], table.alpha)), np.append(1, usual_sizes(X))


def log_losses(scores, y):
    """Each row's loss and probabilities, with the digits of tiny losses."""
    rows = np.arange(len(y))
    if scores.shape[1] == 1:
        scores = np.hstack([0 * scores, scores])
    tops = scores.argmax(axis=1)
    shifted = scores - scores[rows, tops][:, None]
    odds = np.exp(shifted.clip(-5000))
    odds[rows, tops] = 0
    rest = odds.sum(axis=1)
    odds[rows, tops] = 1
    return np.log1p(rest) - shifted[rows, y], odds / (1 + rest)[:, None]


def logistic_objective(table, model):
    coef = model.coef_.astype(LONG)
    losses, _ = log_losses(table.X @ coef.T + model.intercept_, table.y)
    return weights_of(table) @ losses + table.alpha * (coef**2).sum() / 2


def logistic_minimum(table, resolution=100 * RESOLUTION):
    """The lowest objective that damped Newton finds, going on until no step lowers it.

    A ridge of that resolution keeps it from fitting the rounding of dependent columns.
    """
    design, penalties, sizes = design_of(table)
    y, weights = (values[weights_of(table) > 0] for values in (table.y, weights_of(table)))
    n_classes, size = y.max() + 1, design.shape[1]
    # The scores are design @ theta @ spread; its rows are orthonormal, so the penalty is theta's.
    spread = np.array([[0.0, 1.0]]) if n_classes == 2 else linalg.helmert(n_classes)
    damped = penalties + weights.sum() * (resolution * sizes) ** 2

    def objective(theta, penalties=damped):
        losses, p = log_losses(design @ theta @ spread, y)
        return weights @ losses + penalties @ (theta**2).sum(axis=1) / 2, p

    theta = np.zeros((size, len(spread)), LONG)
    cost, p = objective(theta)
    for _ in range(300):
        residuals = p * (y[:, None] != np.arange(n_classes))
        residuals[np.arange(len(y)), y] = -residuals.sum(axis=1)
        gradient = design.T @ (residuals * weights[:, None]) @ spread.T + damped[:, None] * theta
        roots = [np.kron(np.diag(np.sqrt(damped)), np.eye(len(spread)))]
        for a, b in itertools.combinations(range(n_classes), 2):
            rows = (design * np.sqrt(weights * p[:, a] * p[:, b])[:, None]).astype(float)
            roots.append(np.kron(np.linalg.qr(rows, "r"), spread[:, a] - spread[:, b]))
        upper = np.linalg.qr(np.vstack(roots), "r")
        step = -linalg.cho_solve((upper, False), gradient.astype(float).ravel()).reshape(
            theta.shape
        )
        length, best = 1.0, objective(theta + step)
        while not best[0] < cost and length > 1e-18:
            length /= 3
            best = objective(theta + length * step)
        while (longer := objective(theta + 2 * length * step))[0] < best[0] and length < 4:
            length, best = 2 * length, longer
        if not best[0] < cost:
            break
        theta, (cost, p) = theta + length * step, best
    return objective(theta, penalties)[0]


def is_separable(table):
    """Whether a linear program finds a direction that helps some row and harms none."""
    design, _, _ = design_of(table)
    y = table.y[weights_of(table) > 0]
    signs, usual = np.eye(y.max() + 1)[:, 1:], usual_sizes(design)
    highest = np.maximum(np.abs(design).max(axis=0), usual)
    usual = np.maximum(usual, 1e-100 * highest)  # a shifted value may be all but 0
    # The program's tolerances cannot span a code and its column's other values. So it gets a try
    # without coded columns and one at each scale, and must leave the other rows exactly at rest.
    for scales in (np.where(highest > 1e7 * usual, np.inf, highest), usual, highest):
        scaled = (design / scales).astype(float)
        margins = np.vstack(
            [
                np.einsum("ij,ik->ijk", scaled[y != c], signs[y[y != c]] - signs[c])
                for c in range(len(signs))
            ]
        ).reshape(-1, scaled.shape[1] * signs.shape[1])
        rows = margins / np.abs(margins).max(axis=1, keepdims=True, initial=1e-300)
        found = optimize.linprog(-rows.sum(axis=0), -rows, np.zeros(len(rows)), bounds=(-1, 1))
        if found.success and found.fun < -1e-7:
            helped = rows @ found.x > 1e-7
            others = rows[~helped]
            norms = np.linalg.norm(others, axis=0)
            norms[norms == 0] = 1
            null = linalg.null_space(np.linalg.qr(others / norms, "r"), rcond=1e-14)
            direction = null @ (null.T @ (found.x * norms)) / norms
            if helped.any() and (rows[helped] @ direction > rows[helped] @ found.x / 2).all():
                return True
    # A cost under that of one misclassified row is a proof too.
    return logistic_minimum(table) < 0.5 * weights_of(table)[weights_of(table) > 0].min()


def squares_objective(table, coef, intercept):
    errors = table.X @ coef.astype(LONG) + intercept - table.y
    return weights_of(table) @ errors**2 + table.alpha * (coef.astype(LONG) ** 2).sum()


def squares_minimum(table):
    """The least objective, by an SVD of the scaled columns that is refined in long double.

    A ridge at the resolution charges coefficients for their rounding. Without it, or with a sharp
    cut in its place, smooth columns would have no one minimum to compare with.
    """
    weights, X, y = weights_of(table), table.X.astype(LONG), table.y.astype(LONG)
    centre, y_centre = (weights @ a / weights.sum() * table.fit_intercept for a in (X, y))
    roots, n = np.sqrt(weights), X.shape[1]
    sizes = np.sqrt(weights @ table.X**2 + table.alpha + 1e-300)
    damping = np.diag(np.sqrt(table.alpha + n * (RESOLUTION * sizes) ** 2 + 1e-300))
    matrix = np.vstack([(X - centre) * roots[:, None], damping])
    right = np.append((y - y_centre) * roots, np.zeros(n))
    left, values, directions = linalg.svd((matrix / sizes).astype(float), full_matrices=False)
    coef = np.zeros(n, LONG)
    for _ in range(3):
        coef += directions.T @ ((right - matrix @ coef).astype(float) @ left / values) / sizes
    return ((right - matrix @ coef) ** 2).sum()
