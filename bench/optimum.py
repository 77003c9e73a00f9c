"""A logistic problem with its optimum, and the search for the tolerance that a peer needs."""

import functools
import math
import time
import warnings

import numpy as np
import pytest

import fastgd

GAP = 1e-6


class Problem:
    def __init__(self, name, X, y, C):
        self.name, self.X, self.y, self.C = name, X, y, C
        self.best_peer_seconds = math.inf
        self.optimum = self.objective(fastgd.LogisticRegression(C, tol=1e-7).fit(X, y))

    def objective(self, model):
        """The penalised log loss, computed without fastgd."""
        scores = self.X @ np.atleast_2d(model.coef_).T + model.intercept_
        if scores.shape[1] == 1:
            scores = np.hstack([np.zeros_like(scores), scores])
        scores -= scores[np.arange(len(self.y)), self.y][:, None]
        return np.logaddexp.reduce(scores, axis=1).sum() + np.sum(model.coef_**2) / (2 * self.C)

    def gap(self, model):
        gap = self.objective(model) / self.optimum - 1
        assert gap > -1e-10, "a peer found a lower objective than the supposed optimum"
        return gap

    def check(self, model):
        assert self.gap(model) <= GAP

    def loosest_fit(self, fit_at, patience=math.inf):
        """The fit at the loosest tolerance that reaches the gap, if it could be the fastest.

        A fit that takes more seconds than patience counts as if it had reached the gap.
        """
        for step, tol in enumerate(np.geomspace(1e-1, 1e-12, 23)):
            start = time.perf_counter()
            with warnings.catch_warnings(action="ignore"):
                model = fit_at(tol)
            seconds = time.perf_counter() - start
            if seconds > max(3 * self.best_peer_seconds, 2.0):
                pytest.skip("several times as slow as another peer")
            if seconds > patience or self.gap(model) <= GAP:
                self.best_peer_seconds = min(self.best_peer_seconds, seconds)
                return functools.partial(fit_at, tol)
            if step and seconds > max(1.5 * self.best_peer_seconds, 0.05):
                pytest.skip("short of the gap, and already slower than another peer")
        pytest.skip("never reaches the gap")
