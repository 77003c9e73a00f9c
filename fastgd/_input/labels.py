"""Class labels: checking them, finding the classes, and numbering the rows by class."""

import numbers

import numpy as np

from fastgd._errors import BadValueError, refuse_non_finite
from fastgd._input.arrays import as_array, one_per_row
from fastgd._input.series import is_missing
from fastgd._kernels import kernels
from fastgd._types import Array, UserData

_MOST_SINGLETONS = 1000  # ImageNet with one image of each class still fits
_FEW_ROWS = 1000  # below this, sorting is quicker than the set-up of counting


def as_labels(y: UserData, n_rows: int) -> Array:
    labels = as_array(y, "y")
    if labels.dtype.kind in "US" and isinstance(y, list | tuple):
        # numpy would turn a NaN among strings into the class "nan".
        _distinct_objects(np.array(y, dtype=object).ravel())
    if labels.dtype.kind == "c":
        raise ValueError("Complex data not supported: y must hold class labels.")
    return one_per_row(labels, n_rows, "y")


def as_groups(groups: UserData, n_rows: int) -> Array:
    """Labels of clusters, of which none is missing."""
    # In a list, numpy would turn a NaN among strings into the label "nan".
    labels = np.array(groups, object) if isinstance(groups, list | tuple) else groups
    labels = one_per_row(as_array(labels, "groups"), n_rows, "groups")
    if labels.dtype.kind == "O":
        _distinct_objects(labels, "groups")
    for row in np.flatnonzero(labels != labels)[:1] if labels.dtype.kind in "fmM" else ():
        raise BadValueError("groups", "NaN or a missing value", (int(row),))
    return labels


def find_classes(labels: Array) -> tuple[Array, Array]:
    """np.unique(labels), and each row's position in it, as compactly as the kernels can read."""
    if labels.dtype.kind == "O":
        distinct = _distinct_objects(labels)
        positions = {label: number for number, label in enumerate(distinct)}
        classes = np.fromiter(distinct, object, len(distinct))
        codes = np.fromiter(map(positions.__getitem__, labels), np.int64, len(labels))
    elif (counted := _count_small_integers(labels)) is not None:
        return counted
    else:
        classes = np.unique(labels)
        if (classes != classes).any() or (classes.dtype.kind == "f" and np.isinf(classes).any()):
            refuse_non_finite("y", labels)
            _distinct_objects(labels.astype(object))
        codes = np.searchsorted(classes, labels)
    return classes, codes.astype(code_dtype(len(classes)))


def code_dtype(n_classes: int) -> type[np.uint8 | np.int64]:
    return np.uint8 if n_classes <= 256 else np.int64


def _count_small_integers(labels: Array) -> tuple[Array, Array] | None:
    """The usual labels need no sort, which would take longer than several passes over X."""
    if len(labels) < _FEW_ROWS or labels.dtype.kind not in "biuf":
        return None
    low, high = kernels.extent(labels if kernels.is_readable(labels) else labels.astype(np.float64))
    if not -1024 <= low <= high <= 1024:
        return None
    steps = labels.astype(np.intp)
    if labels.dtype.kind == "f" and (steps != labels).any():
        return None
    if low:
        steps -= int(low)
    present = np.zeros(int(high - low) + 1, bool)
    present[steps] = True
    classes = (np.flatnonzero(present) + int(low)).astype(labels.dtype)
    dtype = code_dtype(len(classes))
    if present.all():
        return classes, steps.astype(dtype)
    return classes, (np.cumsum(present) - 1).astype(dtype).take(steps)


def _distinct_objects(labels: Array, name: str = "y") -> list[object]:
    try:
        distinct = set(labels.tolist())
        if any(is_missing(label) or label in (np.inf, -np.inf) for label in distinct):
            row = next(i for i, y in enumerate(labels) if is_missing(y) or y in (np.inf, -np.inf))
            value = "NaN or a missing value" if is_missing(labels[row]) else "infinity"
            raise BadValueError(name, value, (row,))
        return sorted(distinct)
    except TypeError as error:
        raise TypeError(f"{name} must hold labels of one kind, numbers or text: {error}") from None


def refuse_measurements(classes: Array, most_fractions: int) -> None:
    """Raise if there are more than so many classes and some are not whole numbers."""
    if len(classes) > most_fractions and classes.dtype.kind in "fO":
        fractions = (c for c in classes if isinstance(c, numbers.Number) and c % 1)  # type: ignore[operator]
        if (example := next(fractions, None)) is not None:
            raise ValueError(
                f"Unknown label type: continuous. y has {len(classes)} distinct values such as "
                f"{example}, which look like measurements and not classes. Bin them, or fit a "
                "regression with fastgd.LinearRegression or Regressor."
            )


def refuse_identifiers(counts: Array) -> None:
    """Raise for classes of these sizes if they are row IDs, whose fit would take hours."""
    if (n_singletons := np.count_nonzero(counts == 1)) > _MOST_SINGLETONS:
        raise ValueError(
            f"y has {len(counts)} classes, of which {n_singletons} have a single row; the limit is "
            f"{_MOST_SINGLETONS}. It looks like row IDs or measurements. Check which column is y, "
            "merge the rare classes, or fit a regression with fastgd.LinearRegression."
        )
