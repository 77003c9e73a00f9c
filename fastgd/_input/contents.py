"""Which columns of the training rows count: the levels of a frame, or a sparse X's filled ones."""

import re
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from fastgd._data.rows import Rows
from fastgd._input.series import Coded, in_order, refuse_other_objects, united
from fastgd._input.table import Table
from fastgd._types import Array, Floats

# With a sign, a currency, separators of any country, an exponent or a percent sign.
_NUMBER = re.compile(r"[-+\u2212(<>$€£¥\s]*[.,]?\d[\d.,'\s]*(e[-+]?\d+)?[%)$€£¥\s]*", re.IGNORECASE)
_MOST_LOOKED_AT = 200  # levels; enough to tell what most of them are
_FEW_ROWS = 20  # up to here, text may well differ in every row
_NEARLY_ALL = 0.9


class Levels(NamedTuple):
    values: list[Any]  # in their declared order, if they have one
    is_declared: bool
    n_present: int  # rows that are not missing
    has_missing: bool
    with_weight: set[Any] | None  # the values of such rows, with None for a missing one; if asked

    @classmethod
    def of(cls, column: Coded, weights: Floats | None, *, weighs: bool) -> "Levels":
        codes, values, is_declared = column
        n_present, with_weight = int(np.count_nonzero(codes >= 0)), None
        if weighs:
            occurs = np.zeros(len(values) + 1, bool)
            occurs[codes if weights is None else codes[weights > 0]] = True
            with_weight = set(compress([*values, None], occurs))
        return cls(values, is_declared, n_present, n_present < len(codes), with_weight)

    def merge(self, other: "Levels") -> "Levels":
        ours, theirs = self.with_weight, other.with_weight
        return Levels(
            united(self.values, other.values),
            self.is_declared or other.is_declared,
            self.n_present + other.n_present,
            self.has_missing or other.has_missing,
            None if ours is None or theirs is None else ours | theirs,
        )

    def categories(self) -> Array:
        """In their declared order, or sorted; a missing level comes last, as NaN."""
        values = list(dict.fromkeys(self.values)) if self.is_declared else in_order(self.values)
        has_missing = self.has_missing
        if self.with_weight is not None:
            values = [value for value in values if value in self.with_weight]
            has_missing = None in self.with_weight
        return np.fromiter(values + [np.nan] * has_missing, object)

    def refuse_mistakes(self, label: object) -> None:
        """Raise for text that was hardly meant as categories, unless it was declared so."""
        if self.is_declared:
            return
        values = self.values
        if set(map(type, values)) != {str}:
            refuse_other_objects(values, label)
        declare = "declare it categorical, as with astype('category')"
        some = values[:: len(values) // _MOST_LOOKED_AT + 1]
        numbers = [value for value in some if _NUMBER.fullmatch(str(value))]
        if 2 * len(numbers) > len(some):
            odd = next((value for value in values if not _is_plain_number(value)), values[0])
            raise ValueError(
                f"Column {label!r} of X is text, but mostly numbers; it has {odd!r}. Convert it to "
                f"numbers; or if they are codes, {declare}."
            )
        if self.n_present > _FEW_ROWS and len(values) > _NEARLY_ALL * self.n_present:
            raise ValueError(
                f"Column {label!r} of X is text with {len(values)} distinct values in "
                f"{self.n_present} rows, like an ID or free text. Drop it; or to give each value "
                f"its own coefficient, {declare}."
            )


def _is_plain_number(text: Any) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


class Contents(NamedTuple):
    levels: dict[int, Levels]  # of the categorical columns, by position
    is_filled: Array | None = None  # for each column of a sparse matrix
    # Those of any other column: in a chunk where all its text is missing, it passes for numbers.
    blank: Levels = Levels([], False, 0, True, None)

    def merge(self, other: "Contents") -> "Contents":
        levels = {
            j: self.levels.get(j, self.blank).merge(other.levels.get(j, other.blank))
            for j in self.levels | other.levels
        }
        is_filled = None
        if self.is_filled is not None and other.is_filled is not None:
            is_filled = self.is_filled | other.is_filled
        return Contents(levels, is_filled, self.blank.merge(other.blank))


def contents(rows: Rows, is_free: Array) -> Contents:
    """In a column that is free of any penalty, only the levels of rows with weight will count."""
    X: Any = rows.X
    if not isinstance(X, Table):
        return Contents({}, X.filled_columns())
    coded = ((j, column) for j, column in enumerate(X.columns) if isinstance(column, Coded))
    levels = {j: Levels.of(column, rows.weights, weighs=is_free[j]) for j, column in coded}
    with_weight = {None} if rows.weights is None or rows.weights.any() else set()
    return Contents(levels, blank=Levels([], False, 0, True, with_weight))
