"""One column of a pandas, polars or Arrow frame, as numpy arrays that share its memory."""

import datetime
import functools
import numbers
import sys
from collections.abc import Collection
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastgd._kernels import kernels
from fastgd._types import Array, UserData

DATES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)


class Numbers(NamedTuple):
    """A missing number is NaN."""

    pieces: list[Array]


class SparseNumbers(NamedTuple):
    rows: Array
    values: Array
    length: int


class Coded(NamedTuple):
    """Row i has values[codes[i]], or is missing if its code is -1."""

    codes: Array
    values: list[Any]
    is_declared: bool  # as categorical; if not, the values are in no order

    @classmethod
    def of(cls, codes: Array, values: list[Any], *, is_declared: bool) -> "Coded":
        """From values that have None for a missing one."""
        dtype = np.min_scalar_type(-len(values) - 1)
        if None in values:
            is_present = np.array([value is not None for value in [*values, None]])
            codes = np.where(is_present, is_present.cumsum() - 1, -1).astype(dtype)[codes]
            values = [value for value in values if value is not None]
        return cls(codes.astype(dtype, copy=False), values, is_declared)


Column: TypeAlias = Numbers | SparseNumbers | Coded


def is_missing(value: object) -> bool:
    missing_types = ("NoneType", "NAType", "NaTType", "MaskedConstant")
    return type(value).__name__ in missing_types or value != value


def is_number(value: object) -> bool:
    return isinstance(value, numbers.Number | np.bool_) and not isinstance(value, (complex, *DATES))


def in_order(values: Collection[Any]) -> list[Any]:
    try:
        return sorted(values)
    except TypeError:  # numbers among the text
        return sorted(values, key=str)


def united(first: list[Any], second: list[Any]) -> list[Any]:
    """The levels of two pieces of a column. An order is kept if it covers both."""
    small, large = sorted((first, second), key=len)
    return large if set(small) <= set(large) else in_order({*small, *large})


def read(column: UserData, label: object) -> Column:
    if isinstance(column, np.ndarray):
        return _from_numpy(column, label)
    if "pandas" in sys.modules and isinstance(column, sys.modules["pandas"].Series):
        return _from_pandas(column, label)
    return _from_narwhals(column, label)


def _unusable(label: object, kind: object, *, is_date: bool) -> ValueError:
    if is_date:
        return ValueError(
            f"Column {label!r} of X holds dates or durations ({kind}), whose numbers depend on "
            "their unit. Turn it into numbers, such as days since a start, or into categories, "
            "such as the month."
        )
    return ValueError(
        f"Column {label!r} of X must hold real numbers, text or categories, not {kind}."
    )


def refuse_other_objects(values: list[Any], label: object) -> None:
    """Dates, intervals and the like are levels only where they are declared so."""
    for value in values:
        if not (isinstance(value, str | bytes) or is_number(value)):
            raise _unusable(label, repr(value), is_date=isinstance(value, DATES))


def _from_numpy(values: Array, label: object) -> Column:
    if values.dtype.kind == "b":
        return Numbers([values.view(np.uint8)])
    if values.dtype.kind in "iuf":
        return Numbers([values if kernels.is_readable(values) else values.astype(np.float64)])
    if values.dtype.kind not in "OUST":
        raise _unusable(label, values.dtype, is_date=values.dtype.kind in "mM")
    try:
        codes, distinct = kernels.factorize(values.astype(object, copy=False))
    except TypeError as error:
        raise _unusable(label, error, is_date=False) from None
    if set(map(type, distinct)) - {type(None)} != {str}:
        distinct = [None if is_missing(value) else value for value in distinct]
        if all(value is None or is_number(value) for value in distinct):
            return Numbers([np.array(distinct, np.float64)[codes]])
    return Coded.of(codes, distinct, is_declared=False)


def _from_pandas(series: Any, label: object) -> Column:
    pd, dtype = sys.modules["pandas"], series.dtype
    if isinstance(dtype, np.dtype):
        return _from_numpy(series.to_numpy(), label)
    array = series.array
    if isinstance(dtype, pd.CategoricalDtype):
        return Coded(array.codes, dtype.categories.tolist(), is_declared=True)
    if isinstance(array, pd.arrays.ArrowExtensionArray):
        return _from_narwhals(array.__arrow_array__(), label)
    if dtype.kind in "mM" or isinstance(dtype, pd.PeriodDtype):
        raise _unusable(label, dtype, is_date=True)
    if dtype.kind in "biuf" and isinstance(dtype, pd.SparseDtype):
        if not is_missing(dtype.fill_value) and dtype.fill_value == 0:
            return SparseNumbers(array.sp_index.indices, array.sp_values, len(array))
    elif dtype.kind in "biuf" and series.hasnans:
        return Numbers([series.to_numpy(np.float64, na_value=np.nan)])
    return _from_numpy(np.asarray(array), label)


def _from_narwhals(native: UserData, label: object) -> Column:
    import narwhals.stable.v2 as nw

    series = nw.from_native(native, series_only=True)
    if (is_arrow := series.implementation.is_pyarrow()) and _is_arrow_decimal(native):
        return _from_narwhals(native.cast("float64"), label)  # narwhals knows only one width
    dtype = series.dtype
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        codes, values = _arrow_codes(native, label) if is_arrow else _polars_codes(native)
        is_declared = dtype != nw.String
        return Coded.of(codes, values, is_declared=is_declared)
    has_nulls = series.null_count() > 0
    if not (dtype.is_numeric() or dtype == nw.Boolean):
        if dtype.is_temporal() or series.null_count() < len(series):
            raise _unusable(label, dtype, is_date=dtype.is_temporal())
        return Numbers([np.full(len(series), np.nan)])  # nothing but nulls has no dtype
    if dtype in (nw.Decimal, nw.Int128, nw.UInt128) or (has_nulls and dtype == nw.Boolean):
        native = series.cast(nw.Float64).to_native()
    chunks = native.chunks if is_arrow else native.get_chunks()
    arrays = [np.asarray(chunk) for chunk in chunks] or [np.zeros(0)]
    return Numbers([array.view(np.uint8) if array.dtype == bool else array for array in arrays])


def _is_arrow_decimal(column: Any) -> bool:
    return bool(sys.modules["pyarrow"].types.is_decimal(column.type))


def _arrow_codes(column: Any, label: object) -> tuple[Array, list[Any]]:
    pa, coded = sys.modules["pyarrow"], column.dictionary_encode()
    if pa.types.is_nested(kind := coded.type.value_type):
        raise _unusable(label, kind, is_date=False)
    chunks = coded.chunks or [pa.array([], coded.type)]
    if all(chunk.dictionary.equals(chunks[0].dictionary) for chunk in chunks[1:]):
        pieces = [_as_codes(chunk.indices) for chunk in chunks]
        return np.concatenate(pieces) if pieces[1:] else pieces[0], _values(chunks[0])
    # Arrow's own unification overflows narrow indices, and refuses a null in a dictionary.
    own = list(map(_values, chunks))
    values = list(dict.fromkeys(functools.reduce(united, own)))
    code_of = dict(zip(values, range(len(values)), strict=True))
    tables = (np.array([*map(code_of.get, some), -1], np.int32) for some in own)
    pieces = [table[_as_codes(c.indices)] for table, c in zip(tables, chunks, strict=True)]
    return np.concatenate(pieces), values


def _as_codes(indices: Any) -> Array:
    if indices.null_count:  # the index under a null can be anything
        indices = indices.cast("int32").fill_null(-1)
    codes: Array = indices.to_numpy()
    return codes


def _values(chunk: Any) -> list[Any]:
    return [None if is_missing(value) else value for value in chunk.dictionary.to_pylist()]


def _polars_codes(series: Any) -> tuple[Array, list[Any]]:
    pl = sys.modules["polars"]
    if series.dtype != pl.Enum:  # a Categorical's own codes depend on what else the process holds
        series = series.cast(pl.Enum(series.unique().drop_nulls().cast(pl.String).sort()))
    codes = series.to_physical()
    codes = codes.cast(pl.Int32).fill_null(-1) if series.null_count() else codes
    return codes.to_numpy(), series.dtype.categories.to_list()
