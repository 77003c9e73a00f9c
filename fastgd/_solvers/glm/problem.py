"""What is to be fitted, whatever the penalty: the rows, their family, and which columns count."""

from enum import Enum, auto

import numpy as np

from fastgd._data.centring import Centring
from fastgd._data.rows import Data
from fastgd._solvers.glm.families import Family
from fastgd._statistics.loss import LossRows
from fastgd._statistics.survey import Survey
from fastgd._types import TINY, Floats

_MOST_COPIED = 2**19  # values; a copy of a larger X takes longer than a typical fit gains from it


class Intercept(Enum):
    NONE = auto()
    PENALISED = auto()
    FREE = auto()  # only then can it absorb a centring, or a constant column


class Problem:
    """Solvers see the columns less their shift, and theta is in those terms until it is returned.

    precision is the relative rounding of each column's dtype.
    """

    def __init__(
        self, data: Data, family: Family, survey: Survey, intercept: Intercept, precision: Floats
    ) -> None:
        self.family, self.survey, self.precision = family, survey, precision
        self.given_data = data
        self.intercept, self.rows = intercept, data.in_memory  # no rows if they lie elsewhere
        self.has_free_intercept = intercept is Intercept.FREE
        columns = survey.columns
        self.free = np.ones((len(columns.origin) + 1, 1), bool)  # the others stay 0
        self.free[0] = intercept is not Intercept.NONE
        self.free[1:, 0] = ~columns.is_constant() if self.has_free_intercept else columns.sizes > 0
        mean = Centring(columns.mean[:, None] * self.has_free_intercept)
        shift, centring = mean.split(columns.deviations, data.level_counts)
        self.centring = centring.without_levels(data.level_counts)
        self.shift = Centring(shift[:, None])
        self.null_theta = np.zeros((len(self.free), family.loss.n_outputs), order="F")
        self.null_theta[0], self.null_cost = family.null_fit(self.has_free_intercept)
        repeated = self.rows is not None and survey.n_stored < _MOST_COPIED
        self.data = data.map(LossRows, family.loss, shift, repeated)

    def from_given(self, theta: Floats) -> Floats:
        """The solvers' theta for that of the columns as given. Constant ones have been shifted."""
        result: Floats = self.shift.centred(theta) * self.free
        return result

    def recentred(self, centring: Centring, sums: Floats) -> Centring:
        """On the curvature-weighted mean, from each block's sums of curvature times centred x."""
        pooled = sums.sum(axis=0)[:, None]
        if not (self.has_free_intercept and pooled[0, 0] > TINY):
            return centring
        mean = Centring(centring.centre + pooled[1:] / pooled[0])
        return mean.without_levels(self.data.level_counts)

    def balanced(self, theta: Floats) -> Floats:
        """In place: the softmax ignores what all classes share, and the penalty prefers none."""
        if (k := theta.shape[1]) > 1:
            theta -= theta.sum(axis=1, keepdims=True) / k
        return theta
