"""The gradient of each cluster of rows."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from fastgd._data.design import Design, Sparse
from fastgd._statistics.loss import LossRows
from fastgd._statistics.sampling import spans_of
from fastgd._statistics.sandwich import Fitted
from fastgd._types import Array, Floats, Matrix


class Clusters(NamedTuple):
    labels: Array  # of those that have weight
    gradients: Matrix  # sparse; a row for each, by the coefficients of the uncentred columns

    def merge(self, other: "Clusters") -> "Clusters":
        labels, codes = np.unique(np.concatenate([self.labels, other.labels]), return_inverse=True)
        stacked = sparse.vstack([self.gradients, other.gradients])
        return Clusters(labels, _summing(codes, np.ones(len(codes)), len(labels)) @ stacked)

    def middle(self, fitted: Fitted, basis: Floats) -> Floats:
        """That of the sandwich, within the basis."""
        directions = fitted.uncentred(basis).reshape(basis.shape)
        gradients, total = self.gradients.tocsr(), np.zeros((basis.shape[1],) * 2)
        for span in spans_of(len(self.labels), len(total), len(total)):
            along = gradients[span] @ directions
            total += along.T @ along
        return total


def clusters(part: LossRows, fitted: Fitted, labels: Array, codes: Array) -> Clusters:
    """codes has each row's position in the labels."""
    slopes = np.hstack([found.slopes for _, found in fitted.slabs(part)])
    blocks = [_sums(part.rows.X, codes, line, len(labels)) for line in slopes[len(slopes) > 1 :]]
    has_weight = np.bincount(codes, part.rows.weights, len(labels)) > 0
    return Clusters(labels[has_weight], sparse.hstack(blocks, "csr")[has_weight])


def _summing(codes: Array, factors: Floats, count: int) -> Matrix:
    return sparse.csc_array((factors, codes, np.arange(len(codes) + 1)), (count, len(codes)))


def _sums(X: Design, codes: Array, factors: Floats, count: int) -> Matrix:
    """Of [1, X] times the factors, for each code."""
    parts: list[Matrix] = [np.bincount(codes, factors, count)[:, None]]
    summing, n_numbers = _summing(codes, factors, count), X.shape[1] - sum(X.level_counts)
    if isinstance(X, Sparse):
        parts.append(summing @ X.values)
    else:
        parts.append(np.zeros((count, n_numbers)))
        for span in spans_of(len(codes), n_numbers + 1, count):
            block = X.block(span, slice(n_numbers))
            parts[1] += summing[:, span] @ (block if X.shift is None else block - X.shift)
    if X.level_counts:
        parts.append(summing @ X.columns_apart(np.arange(n_numbers, X.shape[1]))[2])
    return sparse.hstack(list(map(sparse.csr_array, parts)), "csr")
