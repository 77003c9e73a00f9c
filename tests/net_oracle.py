"""The elastic net's optimality conditions in long double, and descent wherever they fail.

It shares nothing with fastgd. A fit is right if that descent cannot lower its objective.
"""

import itertools

import numpy as np
from oracles import LONG, RESOLUTION, log_losses, usual_sizes
from scipy import linalg


class Objective:
    """A sum of squared errors over 2 or of log losses, plus l1 @ |coef| + l2 @ coef² / 2."""

    def __init__(self, X, y, l1, l2, weights=None, *, fit_intercept=True, positive=False):
        weights = np.ones(len(y)) if weights is None else weights
        X, self.y, self.weights = (np.asarray(a)[weights > 0] for a in (X, y, weights))
        self.centre = X[np.abs(X).argmin(axis=0), np.arange(X.shape[1])] * fit_intercept
        self.design = np.column_stack(
            [np.full(len(X), fit_intercept), X.astype(LONG) - self.centre]
        )
        self.l1, self.l2 = (np.append(0, np.broadcast_to(p, X.shape[1]))[:, None] for p in (l1, l2))
        self.positive = (np.arange(len(self.l1)) > 0)[:, None] & positive
        self.is_regression = self.y.dtype.kind == "f"
        # A ridge at the resolution of float64 keeps the descent from fitting rounding.
        sizes = (
            np.sqrt(self.weights @ X**2)
            if self.is_regression
            else usual_sizes(X) * weights.sum() ** 0.5
        )
        self.damping = np.append(1e-30, (100 * RESOLUTION * sizes) ** 2 + 1e-300)[:, None]

    def theta(self, coef, intercept):
        coef = np.atleast_2d(coef).T.astype(LONG)
        return np.vstack([intercept + self.centre @ coef, coef])

    def at(self, theta, damped=False):
        """The objective; and the residuals, or the probabilities."""
        used = theta.any(axis=1)
        scores, l2 = self.design[:, used] @ theta[used], self.l2 + damped * self.damping
        penalty = (self.l1 * np.abs(theta) + l2 * theta**2 / 2).sum()
        if self.is_regression:
            errors = scores - self.y[:, None]
            return self.weights @ errors[:, 0] ** 2 / 2 + penalty, errors
        losses, p = log_losses(scores, self.y)
        return self.weights @ losses + penalty, p

    def curvatures(self, errors):
        return 1.0

    def violations(self, theta, p):
        """The subgradient of least size, which is 0 at the optimum."""
        if not self.is_regression:
            p = p * (self.y[:, None] != np.arange(p.shape[1]))
            p[np.arange(len(p)), self.y] = -p.sum(axis=1)
        slopes = self.design.T @ (p[:, -theta.shape[1] :] * self.weights[:, None])
        slopes += (self.l2 + self.damping) * theta
        at_zero = np.minimum(slopes + self.l1, 0) + np.maximum(slopes - self.l1, 0) * ~self.positive
        return np.where(theta == 0, at_zero, slopes + self.l1 * np.sign(theta))

    def newton_step(self, moving, violations, p):
        columns, outputs = np.nonzero(moving)
        X, k = self.design[:, columns].astype(float), moving.shape[1]
        roots = [np.diag(np.sqrt(self.l2 + self.damping)[columns, 0].astype(float))]
        if self.is_regression:
            roots.append(X * np.sqrt(self.weights * self.curvatures(p))[:, None])
        for a, b in itertools.combinations(range(0 if self.is_regression else p.shape[1]), 2):
            signs = 1.0 if k == 1 else (outputs == a) * 1.0 - (outputs == b)
            curvatures = (self.weights * p[:, a] * p[:, b]).astype(float)
            roots.append(X * signs * np.sqrt(curvatures)[:, None])
        roots.append(np.diag(1e-13 * np.linalg.norm(np.vstack(roots), axis=0)))
        upper, step = np.linalg.qr(np.vstack(roots), "r"), np.zeros_like(violations)
        step[moving] = -linalg.cho_solve((upper, False), violations[moving].astype(float))
        return step

    def minimum(self, theta):
        (cost, p), is_signed = self.at(theta, True), (self.l1 > 0) | self.positive
        for _ in range(60):
            violations = self.violations(theta, p)
            urgency = np.abs(violations) / (self.l1 + 1e-300) * (theta == 0)
            signs = np.where(theta == 0, -np.sign(violations), np.sign(theta)) * is_signed
            moving = (
                (theta != 0)
                | ~is_signed
                | ((urgency == urgency.max(where=is_signed, initial=0)) & (urgency > 0))
            )
            trials = []
            for chosen in (moving, moving & ((theta != 0) | ~is_signed)):
                step = self.newton_step(chosen, violations, p)
                crosses = (signs * step < 0) & (theta != 0)
                first = (-theta[crosses] / step[crosses]).min(initial=1)
                for length in (1, first * (1 + 1e-15), *first * 0.2 ** np.arange(1, 6)):
                    trial = theta + length * step
                    trial[trial * signs < 0] = 0
                    trials.append((*self.at(trial, True), trial))
            best = min(trials, key=lambda trial: trial[0])
            if not best[0] < cost * (1 - 1e-15):
                break
            cost, p, theta = best
        return self.at(theta)[0]

    def gap(self, coef, intercept, slack=0.0):
        """How far the fit is above the minimum, over the minimum."""
        theta = self.theta(coef, intercept)
        assert (theta[self.positive[:, 0]] >= 0).all()
        return float(self.at(theta)[0] - (least := self.minimum(theta))) / (least + slack)


class Deviance(Objective):
    """Half the Tweedie deviance with a log link, or for a power of None the binomial one."""

    def __init__(self, X, y, l1, l2, weights, power, offset=0.0, *, fit_intercept=True):
        super().__init__(X, y * 1.0, l1, l2, weights, fit_intercept=fit_intercept)
        self.power, self.offset = power, np.broadcast_to(offset, len(y))[weights > 0]
        self.y, mean = self.y.astype(LONG), np.average(y, weights=weights)
        self.size = weights.sum() * (1.0 if power is None else mean ** (2 - power))
        sizes = usual_sizes(X[weights > 0]) * self.size**0.5
        self.damping = np.append(1e-30, (100 * RESOLUTION * sizes) ** 2 + 1e-300)[:, None]

    def at(self, theta, damped=False):
        """The objective; and two columns, the curvatures and the residuals."""
        scores, l2 = self.design @ theta[:, 0] + self.offset, self.l2 + damped * self.damping
        penalty = (self.l1 * np.abs(theta) + l2 * theta**2 / 2).sum()
        y, p, log_y = self.y, self.power, np.log(np.where(self.y > 0, self.y, 1))
        mean = np.exp(scores.clip(-2000, 2000))
        if p is None:
            losses = y * (np.logaddexp(0, -scores) + log_y)
            losses += (1 - y) * (np.logaddexp(0, scores) + np.log1p(-np.where(y < 1, y, 0)))
            slopes, curvatures = (mean * (1 - y) - y) / (1 + mean), mean / (1 + mean) ** 2
        else:
            if p == 1:
                losses = y * (log_y - scores) - y + mean
            elif p == 2:
                losses = scores - log_y + y / mean - 1
            else:
                losses = y ** (2 - p) / (1 - p) / (2 - p) - y * mean ** (1 - p) / (1 - p)
                losses += mean ** (2 - p) / (2 - p)
            slopes = (mean - y) * mean ** (1 - p)
            curvatures = mean ** (1 - p) * ((2 - p) * mean + (p - 1) * y)
        return self.weights @ losses + penalty, np.column_stack([curvatures, slopes])

    def curvatures(self, derivatives):
        return derivatives[:, 0].clip(0, 1e200).astype(float)
