"""Which columns of the training rows count: the levels of a frame, or a sparse X's filled ones."""

import re
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from fastgd._data.rows import Rows
from fastgd._input.series import Coded
from fastgd._input.table import Table
from fastgd._types import Array, Floats

# With a sign, a currency, separators of any country, an exponent or a percent sign.
_NUMBER = re.compile(r"[-+\u2212(<>$€£¥\s]*[.,]?\d[\d.,'\s]*(e[-+]?\d+)?[%)$€£¥\s]*", re.IGNORECASE)
_MOST_LOOKED_AT = 200  # levels; enough to tell what most of them are
_FEW_ROWS = 20  # up to here, text may well differ in every row
_NEARLY_ALL = 0.9


class Levels(NamedTuple):
    """The values of a categorical column, and whether a row has each. None is the missing one."""

    occurs: dict[Any, bool]
    is_declared: bool
    n_present: int  # rows that are not missing

    @classmethod
    def of(cls, column: Coded, weights: Floats | None) -> "Levels":
        codes, values, is_declared = column
        counts = _counts(codes, len(values))
        counted = counts if weights is None else _counts(codes[weights > 0], len(values))
        occurs = dict.fromkeys(values, False) | dict.fromkeys(compress(values, counted), True)
        if not (n_missing := int(counts[[value is None for value in values]].sum())):
            del occurs[None]
        return cls(occurs, is_declared, len(codes) - n_missing)

    def merge(self, other: "Levels") -> "Levels":
        """An order is kept if it covers both; Dask's unknown categories are sorted."""
        small, large = sorted((self.occurs, other.occurs), key=len)
        values = large if small.keys() - {None} <= large.keys() else _sorted({*small, *large})
        occurs = {v: small.get(v, False) or large.get(v, False) for v in (*values, *small)}
        is_declared = self.is_declared or other.is_declared
        return Levels(occurs, is_declared, self.n_present + other.n_present)

    def categories(self, *, only_occurring: bool) -> Array:
        """In their declared order, or sorted; a missing level comes last, as NaN."""
        values = [value for value, occurs in self.occurs.items() if occurs or not only_occurring]
        present = [value for value in values if value is not None]
        present = present if self.is_declared else _sorted(present)
        return np.fromiter(present + [np.nan] * (len(values) - len(present)), object)

    def refuse_mistakes(self, label: object) -> None:
        """Raise for text that was hardly meant as categories, unless it was declared so."""
        if self.is_declared:
            return
        values = [value for value in self.occurs if value is not None]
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


def _counts(codes: Array, n_values: int) -> Array:
    return np.roll(np.bincount(np.add(codes, 1, dtype=np.intp), minlength=n_values), -1)


def _sorted(values: Any) -> list[Any]:
    try:
        return sorted(value for value in values if value is not None) + [None] * (None in values)
    except TypeError:  # numbers among the text
        return sorted(values, key=str)


def _is_plain_number(text: Any) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


class Contents(NamedTuple):
    levels: dict[int, Levels]  # of the categorical columns, by position
    is_filled: Array | None = None  # for each column of a sparse matrix

    def merge(self, other: "Contents") -> "Contents":
        both = self.levels.keys() & other.levels.keys()
        levels = (
            self.levels | other.levels | {j: self.levels[j].merge(other.levels[j]) for j in both}
        )
        if self.is_filled is None or other.is_filled is None:
            return Contents(levels)
        return Contents(levels, self.is_filled | other.is_filled)


def contents(rows: Rows) -> Contents:
    X: Any = rows.X
    if not isinstance(X, Table):
        return Contents({}, X.filled_columns())
    coded = ((j, column) for j, column in enumerate(X.columns) if isinstance(column, Coded))
    return Contents({j: Levels.of(column, rows.weights) for j, column in coded})
