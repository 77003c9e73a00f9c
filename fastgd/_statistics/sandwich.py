"""The sums behind standard errors: the information, and the middle of the sandwich.

The unknowns are the coefficients of the centred columns, block after block, as in information.py.
A basis has directions among them as its columns. One that whitens makes the information 1.
"""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from fastgd._data.centring import Centring
from fastgd._data.design import Design
from fastgd._data.rows import Added, Rows
from fastgd._kernels import kernels
from fastgd._statistics.distributions import Derivatives, Distribution
from fastgd._statistics.information import add_to_blocks, contrasts
from fastgd._statistics.loss import LossRows
from fastgd._statistics.sampling import spans_of
from fastgd._types import Floats


class Fitted(NamedTuple):
    distribution: Distribution
    theta: Floats
    centring: Centring

    def uncentred(self, basis: Floats) -> Floats:
        """As blocks x (n + 1) x directions, each block a theta."""
        blocks = basis.reshape(-1, len(self.theta), basis.shape[1])
        return np.array([self.centring.uncentred(block) for block in blocks])

    def slabs(self, part: LossRows, least: int = 0) -> Iterator[tuple[Rows, Derivatives]]:
        """The derivatives include the rows' weights."""
        for span in spans_of(len(part.rows.y), self.theta.shape[1] ** 2, least):
            rows = part.rows.take(span)
            scores = rows.scores(self.theta)
            if rows.weights is not None:
                scores[rows.weights == 0] = 1.0  # valid under any link
            found = self.distribution.derivatives(rows.y, scores)
            for values in found:
                if values is not None and rows.weights is not None:
                    values *= rows.weights
            yield rows, found


class Sums(NamedTuple):
    matrices: dict[
        str, Floats
    ]  # "expected" and "observed" information, and the sandwich's "middle"
    n_rows: int = 0  # that have weight
    pearson: float = 0.0
    curvature: float = 0.0
    least_curvature: float = np.inf  # of a row with weight
    largest_leverage: float = 0.0

    def merge(self, other: "Sums") -> "Sums":
        ours, theirs = self.matrices, other.matrices
        return Sums(
            {name: ours[name] + own for name, own in theirs.items()} if ours else theirs,
            self.n_rows + other.n_rows,
            self.pearson + other.pearson,
            self.curvature + other.curvature,
            min(self.least_curvature, other.least_curvature),
            max(self.largest_leverage, other.largest_leverage),
        )


def sums(
    part: LossRows,
    fitted: Fitted,
    kinds: list[str],
    basis: Floats | None = None,
    correction: tuple[Floats, float] | None = None,
) -> Sums:
    """Those matrices; within the basis if there is one, which keeps the digits of small directions.

    A correction is a whitening basis, and the power of 1 - leverage to divide each slope by.
    """
    total, k = Sums({}), fitted.theta.shape[1]
    for rows, found in fitted.slabs(part, fitted.theta.size**2 // k**2):
        slopes, leverage = found.slopes, 0.0
        if correction:
            slopes, leverage = _corrected(rows.X, found, fitted, *correction)
        # The slopes of a softmax add up to 0, so their outer product too is a sum over pairs.
        pairs = itertools.combinations(slopes, 2)
        middle = slopes**2 if k == 1 else np.array([-a * b for a, b in pairs])
        weights = {"expected": found.expected, "observed": found.observed, "middle": middle}
        matrices = {
            name: _gram(rows.X, own, fitted, basis)
            for name in kinds
            if (own := weights[name]) is not None
        }
        counts = True if rows.weights is None else rows.weights > 0
        n_rows = len(rows.y) if rows.weights is None else int(np.count_nonzero(counts))
        least = found.expected.min(where=counts, initial=np.inf)
        facts = n_rows, found.pearson.sum(), found.expected.sum(), least, leverage
        total = total.merge(Sums(matrices, *facts))
    return total


def _along(X: Design, thetas: Floats) -> Iterator[tuple[slice, Floats]]:
    """Slabs of blocks x rows x directions scores."""
    n_blocks, size, n_directions = thetas.shape
    for span in spans_of(X.shape[0], n_blocks * n_directions, size):
        yield span, np.array([X.take(span).predict(theta, kernels.IDENTITY) for theta in thetas])


def _gram(X: Design, weights: Floats, fitted: Fitted, basis: Floats | None) -> Floats:
    """The sum over the contrasts, each of which has a line of weights."""
    size, k = fitted.theta.shape
    if basis is None:
        blocks = np.zeros((max(k - 1, 1), size) * 2)
        of_X = functools.partial(X.gram, fitted.centring.centre[:, 0])
        for contrast, line in zip(contrasts(k), weights, strict=True):
            add_to_blocks(blocks, contrast, _signed(of_X, line))
        return blocks.reshape(len(blocks) * size, -1)
    total = np.zeros((basis.shape[1],) * 2)
    for span, scores in _along(X, fitted.uncentred(basis)):
        for contrast, line in zip(contrasts(k), weights, strict=True):
            along = sum(sign * scores[block] for block, sign in contrast)
            of_scores = functools.partial(kernels.gram, along, np.zeros(len(total)))
            total += _signed(of_scores, line[span])[1:, 1:]
    return total


def _signed(gram: Callable[..., tuple[Floats, Floats]], weights: Floats) -> Floats:
    """The kernel takes the roots of its weights."""
    if weights.min() >= 0:
        return gram(row_weights=weights)[0]
    return gram(row_weights=weights.clip(0.0))[0] - gram(row_weights=(-weights).clip(0.0))[0]


def _corrected(
    X: Design, found: Derivatives, fitted: Fitted, whitening: Floats, power: float
) -> tuple[Floats, float]:
    """The slopes times (1 - W Q) to the minus power, and the largest leverage.

    W is a row's information by its scores and Q their covariance. For one output, W Q is the
    leverage.
    """
    slopes, largest, k = found.slopes.copy(), 0.0, len(found.slopes)
    pairs = np.zeros((len(found.expected), max(k - 1, 1), 1, max(k - 1, 1), 1))
    for pair, contrast in zip(pairs, contrasts(k), strict=True):
        add_to_blocks(pair, contrast, np.ones((1, 1)))
    for span, scores in _along(X, fitted.uncentred(whitening)):
        covariance = np.einsum("aiq,biq->iab", scores, scores)
        if k == 1:
            leverages = covariance[:, 0, 0] * found.expected[0, span]
            slopes[0, span] /= (1 - leverages) ** power
        else:
            information = np.einsum("pi,pab->iab", found.expected[:, span], pairs[:, :, 0, :, 0])
            values, vectors = np.linalg.eigh(covariance)
            root = vectors * np.sqrt(values.clip(0.0))[:, None]
            leverages, vectors = np.linalg.eigh(root.mT @ information @ root)
            root, leverages = root @ vectors, leverages.clip(1e-100)
            gains = np.expm1(-power * np.log1p(-leverages)) / leverages
            own = slopes[1:, span].T[:, :, None]
            slopes[1:, span] += (information @ (root * gains[:, None]) @ root.mT @ own)[:, :, 0].T
            slopes[0, span] = -slopes[1:, span].sum(axis=0)
        largest = max(largest, leverages.max())
    return slopes, largest


def cost_and_gradient(part: LossRows, fitted: Fitted) -> Added:
    """Half the deviance, and then its gradient by the unknowns."""
    totals = fitted.distribution.loss.fused_pass(part.rows).totals(fitted.theta)
    gradient = fitted.centring.centred_gradient(totals.gradient)
    return Added(np.append(totals.cost, gradient[:, gradient.shape[1] > 1 :].ravel("F")))


def saturated_likelihood(part: LossRows, distribution: Distribution, dispersion: float) -> Added:
    y, weights = part.rows.y, part.rows.weights
    if weights is not None:
        y, weights = y[weights > 0], weights[weights > 0]
    return Added(distribution.saturated_likelihood(y, weights, dispersion))
