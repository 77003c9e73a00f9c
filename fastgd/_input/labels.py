"""Class labels: checking them, finding the classes, and numbering the rows by class."""

from collections.abc import Mapping

import numpy as np

from fastgd._errors import BadValueError, refuse_non_finite
from fastgd._input.arrays import as_array, is_missing, one_per_row
from fastgd._input.parameters import as_amount
from fastgd._kernels import kernels
from fastgd._types import Array, Floats, UserData

_FEW_ROWS = 1000  # below this, sorting is quicker than the set-up of counting


def as_labels(y: UserData, n_rows: int) -> Array:
    labels = as_array(y, "y")
    if labels.dtype.kind in "US" and isinstance(y, list | tuple):
        # numpy would turn a NaN among strings into the class "nan".
        _distinct_objects(np.array(y, dtype=object).ravel())
    if labels.dtype.kind == "c":
        raise ValueError("Complex data not supported: y must hold class labels.")
    return one_per_row(labels, n_rows, "y")


def find_classes(labels: Array) -> tuple[Array, Array]:
    """np.unique(labels), and each row's position in it, as compactly as the kernels can read."""
    if labels.dtype.kind == "O":
        distinct = _distinct_objects(labels)
        numbers = {label: number for number, label in enumerate(distinct)}
        classes = np.fromiter(distinct, object, len(distinct))
        codes = np.fromiter(map(numbers.__getitem__, labels), np.int64, len(labels))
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
    offsets = labels.astype(np.intp)
    if labels.dtype.kind == "f" and (offsets != labels).any():
        return None
    if low:
        offsets -= int(low)
    present = np.zeros(int(high - low) + 1, bool)
    present[offsets] = True
    classes = (np.flatnonzero(present) + int(low)).astype(labels.dtype)
    dtype = code_dtype(len(classes))
    if present.all():
        return classes, offsets.astype(dtype)
    return classes, (np.cumsum(present) - 1).astype(dtype).take(offsets)


def _distinct_objects(labels: Array) -> list[object]:
    try:
        distinct = set(labels.tolist())
        if any(is_missing(label) or label in (np.inf, -np.inf) for label in distinct):
            row = next(i for i, y in enumerate(labels) if is_missing(y) or y in (np.inf, -np.inf))
            value = "NaN or a missing value" if is_missing(labels[row]) else "infinity"
            raise BadValueError("y", value, (row,))
        return sorted(distinct)
    except TypeError as error:
        raise TypeError(f"y must hold labels of one kind, numbers or text: {error}") from None


def refuse_measurements(classes: Array, most_fractions: int) -> None:
    """Raise if there are more than so many classes and some are not whole numbers."""
    if len(classes) > most_fractions and classes.dtype.kind in "fO":
        fractions = (c for c in classes if isinstance(c, float | np.floating) and c != int(c))
        if (example := next(fractions, None)) is not None:
            raise ValueError(
                f"Unknown label type: continuous. y has {len(classes)} distinct values such as "
                f"{example:g}, which look like measurements and not classes. Bin them, or fit a "
                "regression with fastgd.LinearRegression or Regressor."
            )


def outcomes_and_weights(
    classes: Array, totals: Floats, class_weight: object, one_vs_rest: bool
) -> tuple[Array, list[tuple[Array, Floats]]]:
    """The classes that have weight, and for each model to fit, every class's outcome and weight."""
    weights = np.ones(len(classes))
    if isinstance(class_weight, Mapping):
        labels = classes.tolist()
        unknown = [label for label in class_weight if label not in labels]
        if unknown and not all(label in class_weight for label in labels):
            raise ValueError(f"class_weight names {unknown}, but the classes in y are {labels}.")
        weights[:] = [as_amount(class_weight.get(label, 1.0), "class_weight") for label in labels]
    elif class_weight not in (None, "balanced"):
        raise ValueError(f"class_weight must be a dict, 'balanced' or None, not {class_weight!r}.")
    kept = weights * totals > 0
    if (n_kept := np.count_nonzero(kept)) < 2:
        raise ValueError(
            f"y has {n_kept} class with any weight, {classes[kept].tolist()}; a classifier needs "
            "at least 2 classes."
        )
    numbers = (kept.cumsum() - 1) * kept
    splits = (
        [(numbers == k) * 1 for k in range(n_kept)] if one_vs_rest and n_kept > 2 else [numbers]
    )
    models = []
    for outcomes in splits:
        if class_weight == "balanced":
            outcome_totals = np.bincount(outcomes, totals)
            weights = (totals.sum() / (len(outcome_totals) * outcome_totals))[outcomes]
        models.append((outcomes, weights))
    return classes[kept], models
