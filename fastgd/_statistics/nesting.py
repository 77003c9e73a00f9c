"""Which categorical columns of a frame are nested in others."""

import itertools
from typing import NamedTuple

import numpy as np

from fastgd._data.frame import Categorical
from fastgd._data.rows import Rows
from fastgd._statistics.sampling import spans_of
from fastgd._types import Array


class Nesting(NamedTuple):
    """The pairs of columns in which a fine level has one coarse level, as a town has its country.

    The keys are where the two start among the columns of the design matrix. The values have the
    coarse level of each fine one, or -1 if no row tells. In both, "no level" is one after the last.
    """

    parents: dict[tuple[int, int], Array]

    def merge(self, other: "Nesting") -> "Nesting":
        merged = {}
        for pair in sorted(self.parents.keys() & other.parents.keys()):
            ours, theirs = self.parents[pair], other.parents[pair]
            if ((ours == theirs) | (ours < 0) | (theirs < 0)).all():
                merged[pair] = np.maximum(ours, theirs)
        return Nesting(merged)


def nesting(rows: Rows, first: int) -> Nesting:
    """Among the categorical columns from that column on."""
    X = rows.X.values
    starts = itertools.accumulate((c.n_levels for c in X.categoricals), initial=len(X.numbers))
    columns = [(at, c) for at, c in zip(starts, X.categoricals, strict=False) if at >= first]
    pairs = itertools.combinations(columns, 2)
    found = {(i, j): _parents(coarse, fine) for (i, coarse), (j, fine) in pairs}
    return Nesting({pair: parents for pair, parents in found.items() if parents is not None})


def _parents(coarse: Categorical, fine: Categorical) -> Array | None:
    parents = np.full(fine.n_levels + 1, -1)
    of_fine, of_coarse = (column.level_of % (column.n_levels + 1) for column in (fine, coarse))
    for span in spans_of(len(fine.codes), 8):  # short, as the first tells most pairs apart
        children, theirs = of_fine[fine.codes[span]], of_coarse[coarse.codes[span]]
        is_new = parents[children] < 0
        parents[children[is_new]] = theirs[is_new]
        if (parents[children] != theirs).any():
            return None
    return parents
