"""The distributions of y, each with its link: what holds of them whatever the rows."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy import special

from fastgd._kernels import kernels
from fastgd._statistics.loss import Loss
from fastgd._statistics.sampling import spans_of
from fastgd._types import TINY, Array, Floats

_TERMS = 48  # of a Tweedie series: nine standard deviations of its bell, to either side


class Derivatives(NamedTuple):
    """Of each row's loss by its scores, without its weight."""

    slopes: Floats  # outputs x rows
    expected: Floats  # contrasts x rows: Fisher's information
    observed: Floats | None  # likewise, if it differs
    pearson: Floats  # the squared Pearson residuals


class Distribution(ABC):
    name: str
    loss: Loss
    ratio_name: str | None = None  # of exp(coefficient)
    has_dispersion = False  # to be estimated
    # Whether the third derivative is bounded by the second, as the stopping test's proof needs.
    is_convex = True
    edges: tuple[float, ...] = ()  # values of y that only an infinite score predicts
    has_log_link = False  # or a logit
    at_edge, stall_advice = "their classes are predicted with certainty", ""  # for messages

    @abstractmethod
    def derivatives(self, y: Array, scores: Floats) -> Derivatives:
        """For rows x outputs scores."""

    def saturated_likelihood(self, y: Array, weights: Floats | None, dispersion: float) -> float:
        """The log-likelihood of means that equal y. Each row must have weight."""
        return 0.0


class Softmax(Distribution):
    name, ratio_name, edges = "Multinomial logistic", "odds ratio", (0.0, 1.0)
    has_log_link = True

    def __init__(self, n_classes: int) -> None:
        self.loss = Loss(kernels.SOFTMAX_LOSS, n_classes)

    def derivatives(self, y: Array, scores: Floats) -> Derivatives:
        p, own = special.softmax(scores.T, axis=0), (y, np.arange(len(y)))
        slopes, (a, b) = p.copy(), np.triu_indices(len(p), 1)
        slopes[own] = 0.0
        slopes[own] = -slopes.sum(axis=0)  # p - 1 would lose the digits of a small rest
        return Derivatives(slopes, p[a] * p[b], None, -slopes[own] / np.maximum(p[own], TINY))


class Scalar(Distribution):
    """y is a number between the limits, whose mean one score predicts."""

    limits = -math.inf, math.inf
    range_advice = ""

    def link(self, mean: float) -> float:
        return mean

    def means(self, scores: Floats) -> Floats:
        """It may overwrite the scores."""
        return scores

    def units(self, size: float) -> tuple[float, float]:
        """For a y of about that size: a change of score that matters, and a loss that does."""
        return 1.0, 1.0


class Normal(Scalar):
    name, loss, has_dispersion = "Linear", Loss(kernels.SQUARED_LOSS, 1), True

    def derivatives(self, y: Array, scores: Floats) -> Derivatives:
        errors = scores.T - y
        return Derivatives(errors, np.ones_like(errors), None, errors[0] ** 2)

    def saturated_likelihood(self, y: Array, weights: Floats | None, dispersion: float) -> float:
        of_weights = 0.0 if weights is None else float(np.log(weights).sum())
        return (of_weights - len(y) * float(np.log(2 * np.pi * dispersion))) / 2


class Proportion(Scalar):
    """The binomial distribution, with the trials as weights."""

    name, loss, ratio_name = "Binomial", Loss(kernels.BINOMIAL_LOSS, 1), "odds ratio"
    limits = edges = 0.0, 1.0
    has_log_link = True
    at_edge = "their outcomes are predicted with certainty"
    range_advice = (
        "It must lie in [0, 1]: pass successes / trials, and the trials as sample_weight."
    )

    def link(self, mean: float) -> float:
        return float(special.logit(mean))

    def means(self, scores: Floats) -> Floats:
        means: Floats = kernels.sigmoid(scores)
        return means

    def units(self, size: float) -> tuple[float, float]:
        return 1.0, min(size, 1.0 - size) or 1.0

    def derivatives(self, y: Array, scores: Floats) -> Derivatives:
        p, rest = kernels.sigmoid(scores.T), kernels.sigmoid(-scores.T)
        slopes, curvatures = p * (1.0 - y) - rest * y, p * rest
        return Derivatives(slopes, curvatures, None, (slopes**2 / np.maximum(curvatures, TINY))[0])

    def saturated_likelihood(self, y: Array, weights: Floats | None, dispersion: float) -> float:
        is_mixed = (y > 0) & (y < 1)  # the others add nothing
        y, trials = y[is_mixed].astype(np.float64), 1.0 if weights is None else weights[is_mixed]
        counts = np.array([y, 1.0 - y]) * trials
        terms = counts * np.log(counts / trials) - special.gammaln(counts + 1)
        return float((special.gammaln(trials + 1.0) + terms.sum(axis=0)).sum())


class Bernoulli(Proportion):
    name, loss = "Logistic", Loss(kernels.LOG_LOSS, 1)
    at_edge = Distribution.at_edge


class Tweedie(Scalar):
    """The variance is the dispersion times the mean to this power."""

    has_dispersion, at_edge = True, "their means are predicted as 0"

    def __init__(self, power: float, *, has_log_link: bool = True) -> None:
        self.power, self.has_log_link = power, has_log_link
        self.name = "Gamma" if power == 2 else f"Tweedie (power {power:g})"
        kernel = kernels.TWEEDIE_LOSS if has_log_link else kernels.TWEEDIE_IDENTITY_LOSS
        self.loss, self.is_convex = Loss(kernel, 1, power), has_log_link and 1 <= power <= 2
        if has_log_link:
            self.ratio_name = "rate ratio" if power == 1 else "mean ratio"
            self.edges = (0.0,) * (0 < power < 2)
        else:
            self.stall_advice = " If the best fit has means near 0, take link='log'."
        if power >= 2:
            self.limits = math.ulp(0.0), math.inf
            self.range_advice = "It must be above 0. For zeros, take a Tweedie power under 2."
        elif power > 0:
            self.limits, self.range_advice = (0.0, math.inf), "It must not be negative."

    def link(self, mean: float) -> float:
        return (math.log(mean) if self.has_log_link else mean) if mean > 0 else -math.inf

    def means(self, scores: Floats) -> Floats:
        return np.exp(scores, scores) if self.has_log_link else scores

    def units(self, size: float) -> tuple[float, float]:
        return 1.0 if self.has_log_link else size, size ** (2 - self.power)

    def derivatives(self, y: Array, scores: Floats) -> Derivatives:
        power, scores = self.power, scores.T
        means = np.maximum(self.means(scores.copy()), TINY)
        errors = means - y
        per_error = means ** (1 - power if self.has_log_link else -power)
        slopes, expected = errors * per_error, per_error * means if self.has_log_link else per_error
        pearson = slopes[0] * (errors[0] / means[0] if self.has_log_link else errors[0])
        if power == 1 and self.has_log_link:
            return Derivatives(slopes, expected, None, pearson)
        bend = (1 - power) * slopes if self.has_log_link else -power * slopes / means
        return Derivatives(slopes, expected, expected + bend, pearson)

    def saturated_likelihood(self, y: Array, weights: Floats | None, dispersion: float) -> float:
        power, y = self.power, y.astype(np.float64)
        precisions = (1.0 if weights is None else weights) / np.float64(dispersion)
        if power in (0, 3):
            terms = (np.log(precisions / (2 * np.pi)) - special.xlogy(power, y)) / 2
        elif power == 2:
            terms = precisions * (np.log(precisions) - 1) - special.gammaln(precisions) - np.log(y)
        elif 1 < power < 2:
            return _compound_poisson(y[y > 0], np.broadcast_to(precisions, y.shape)[y > 0], power)
        else:
            return math.nan
        return float(terms.sum())


class Poisson(Tweedie):
    has_dispersion = False

    def __init__(self) -> None:
        super().__init__(1.0)
        self.name = "Poisson"

    def saturated_likelihood(self, y: Array, weights: Floats | None, dispersion: float) -> float:
        counts = y[y > 0].astype(np.float64)
        terms = counts * (np.log(counts) - 1) - special.gammaln(counts + 1)
        return float((terms if weights is None else terms * weights[y > 0]).sum())


def _compound_poisson(y: Floats, precisions: Floats, power: float) -> float:
    """The log density of y > 0 at a mean of y, which is a sum of a Poisson count of gamma amounts.

    It is Dunn and Smyth's series over that count, whose terms are a bell. Where the bell is wide,
    every few terms give the same sum.
    """
    shape, total = (2 - power) / (power - 1), -float(np.log(y).sum())
    expected = precisions * y ** (2 - power) / (2 - power)
    for span in spans_of(len(y), _TERMS):
        mean = expected[span]
        strides = np.floor(0.8 * np.sqrt(mean * (power - 1))).clip(1)
        counts = (mean.round() - _TERMS // 2 * strides).clip(1) + np.arange(_TERMS)[
            :, None
        ] * strides
        is_tabled = counts.max() < counts.size  # gammaln would take nine tenths of the time
        own = np.arange(counts.max() + 1) if is_tabled else counts
        norms = special.gammaln(own + 1) + special.gammaln(own * shape)
        terms = counts * ((1 + shape) * np.log(mean) + shape * math.log(shape))
        terms -= norms[counts.astype(np.intp)] if is_tabled else norms
        top = terms.max(axis=0)
        series = np.exp((terms - top).clip(-50)).sum(axis=0) * strides
        total += (top + np.log(series) - (1 + shape) * mean).sum()
    return total
