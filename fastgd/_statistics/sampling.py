"""Slabs of rows, and samples that need no random generator, so that fits are reproducible."""

import numpy as np

from fastgd._data.design import Index
from fastgd._types import Array, Floats

_GOLDEN = 0.6180339887498949  # its multiples, modulo 1, spread evenly and follow no period
_RUN = 16  # sampled rows come in runs, which share cache lines when X is stored by column
_SLAB_VALUES = 2**17  # so that no m x k array is made


def draws(numbers: Array) -> Floats:
    """A stand-in for a uniform draw from [0, 1), for each of these whole numbers."""
    multiples: Floats = (numbers + 1) * _GOLDEN
    multiples -= np.floor(multiples)
    return multiples


def spans_of(length: int, width: int, least: int = 0) -> list[slice]:
    """Cut so many lines into pieces that are small at width values a line."""
    size = max(_SLAB_VALUES // width, 128, least)
    return [slice(first, first + size) for first in range(0, length, size)]


def slabs_of(n_rows: int, width: int, share: float = 1.0, least: int = 0) -> list[Index]:
    """About that share of the rows, from all over, in such pieces."""
    n_runs = int(n_rows * share) // _RUN
    if share > 0.5 or n_runs < 4:
        return list(spans_of(n_rows, width, least))
    runs, gap = np.arange(n_runs), n_rows / n_runs
    starts = (runs * gap + draws(runs) * (gap - _RUN)).astype(np.intp)
    numbers = np.ravel(starts[:, None] + np.arange(_RUN))
    return [numbers[span] for span in spans_of(len(numbers), width, least)]
