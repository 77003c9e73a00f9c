"""The codes of a column, as the levels that a model knows. They match by value."""

from itertools import repeat

import numpy as np

from fastgd._errors import warn_caller
from fastgd._input.series import Coded
from fastgd._types import Array, Floats

_MOST_NAMED = 5


def level_of_codes(column: Coded, categories: Array) -> Array:
    """For each code and then for a missing value, its place in categories, or -1 if it has none."""
    known, missing = categories.tolist(), -1
    if known and known[-1] != known[-1]:
        known, missing = known[:-1], len(known) - 1
    if column.values == known:
        levels = np.arange(len(known) + 1, dtype=np.int32)
    else:
        places = dict(zip(known, range(len(known)), strict=True))
        levels = np.fromiter([*map(places.get, column.values, repeat(-1)), -1], np.int32)
    levels[-1] = missing
    return levels


def report_unseen(
    column: Coded, levels: Array, weights: Floats | None, label: object, *, is_free: bool
) -> None:
    """Warn or raise if a row with weight has a level that the model does not know."""
    codes, values, _ = column
    if levels[:-1].min(initial=0) >= 0 and (levels[-1] >= 0 or codes.min() >= 0):
        return
    unseen = np.unique(codes[(levels < 0)[codes] & (weights is None or weights > 0)])
    if not len(unseen):
        return
    names = [repr(values[c]) if c >= 0 else "a missing value (nan)" for c in unseen[:_MOST_NAMED]]
    more = f" and {len(unseen) - len(names)} more" * (len(unseen) > len(names))
    found = f"Column {label!r} of X has levels that the fit did not see: {', '.join(names)}{more}."
    if is_free:
        raise ValueError(
            f"{found} Without a penalty, a model has no estimate for them. Drop those rows, merge "
            "the rare levels before the fit, or use a penalty."
        )
    warn_caller(f"{found} They count 0, the value that the penalty gives them.", UserWarning)
