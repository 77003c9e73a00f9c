"""A frame as the design matrix: its columns stay where they are, and categorical ones are codes."""

import itertools
from typing import Any, NamedTuple

import numpy as np

from fastgd._data.design import SCATTER_WORK, Dense, Design, Index, Work
from fastgd._errors import refuse_non_finite
from fastgd._kernels import kernels
from fastgd._types import Array, Floats, Matrix


class Categorical(NamedTuple):
    """The indicator columns of n_levels levels. A row has at most one 1 among them."""

    codes: Array
    level_of: Array  # each code, as int32, or -1 for none; the last is that of negative codes
    n_levels: int


class StoredFrame:
    """What the kernels read: columns of numbers, each in pieces, and then the categorical ones.

    It takes slices as a 2-D array does, so the drop-in can hold one in place of an array.
    """

    ndim, dtype = 2, np.dtype(np.float64)

    def __init__(
        self, n_rows: int, numbers: list[list[Array]], categoricals: list[Categorical]
    ) -> None:
        self.numbers, self.categoricals = numbers, categoricals
        self.shape = n_rows, len(numbers) + sum(column.n_levels for column in categoricals)
        self.size = n_rows * (len(numbers) + len(categoricals))

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: slice | tuple[slice, Index]) -> Any:
        """A view of those rows; or if columns are named too, a dense array."""
        if isinstance(key, tuple):
            return self[key[0]]._dense(np.arange(self.shape[1])[key[1]])
        rows = range(len(self))[key]
        numbers = [_cut(pieces, rows) for pieces in self.numbers]
        categoricals = [column._replace(codes=column.codes[key]) for column in self.categoricals]
        return StoredFrame(len(rows), numbers, categoricals)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return self._dense(np.arange(self.shape[1]))

    def _dense(self, columns: Array) -> Floats:
        result, first = np.empty((len(self), len(columns)), order="F"), len(self.numbers)
        for at in np.flatnonzero(columns < first):
            np.concatenate(self.numbers[columns[at]], out=result[:, at])
        for codes, level_of, n_levels in self.categoricals:
            own = np.flatnonzero((first <= columns) & (columns < first + n_levels))
            result[:, own] = (columns[own, None] - first == level_of[codes]).T
            first += n_levels
        return result


def _cut(pieces: list[Array], rows: range) -> list[Array]:
    starts = itertools.accumulate(map(len, pieces), initial=0)
    return [
        piece[max(rows.start - at, (rows.start - at) % rows.step) : max(rows.stop - at, 0)][
            :: rows.step
        ]
        for piece, at in zip(pieces, starts, strict=False)
    ]


class Frame(Dense):
    """Levels are never shifted or centred, which would fill their columns."""

    values: StoredFrame

    @property
    def level_counts(self) -> tuple[int, ...]:
        return tuple(column.n_levels for column in self.values.categoricals)

    def work(self) -> Work:
        m, n, n_codes = self.shape[0], len(self.values.numbers), len(self.level_counts)
        dense = Work.of_dense(m, n)
        pairs = n_codes * (n_codes + 3 + n / 4) / 2
        return Work(
            dense.reading + SCATTER_WORK * m * n_codes,
            dense.output + 3 * m * n_codes,
            dense.gram + SCATTER_WORK * m * pairs,
        )

    def shifted(self, shift: Floats) -> Design:
        return super().shifted(self._without_levels(shift))

    def gram(self, origin: Floats, **options: Any) -> tuple[Floats, Floats]:
        return super().gram(self._without_levels(origin), **options)

    def columns_apart(self, columns: Array) -> tuple[Array, Floats, Matrix]:
        from scipy import sparse

        first = len(self.values.numbers)
        is_dense, places = columns < first, np.full(self.shape[1], -1, np.int32)
        places[columns[~is_dense]] = np.arange(np.count_nonzero(~is_dense))
        rows, own = [np.zeros(0, np.int32)], [places[:0]]
        for codes, level_of, n_levels in self.values.categoricals:
            place_of = np.where(level_of < 0, -1, places[first + level_of])
            if place_of.max() >= 0:
                rows.append(np.flatnonzero((place_of >= 0)[codes]).astype(np.int32))
                own.append(place_of[codes[rows[-1]]])
            first += n_levels
        entries = np.ones(sum(map(len, rows))), (np.concatenate(rows), np.concatenate(own))
        levels = sparse.csc_array(entries, (self.shape[0], np.count_nonzero(~is_dense)))
        return is_dense, self.block(columns=columns[is_dense]), levels

    def transposed_times(self, lines: Floats, out: Floats) -> None:
        fused = self.fused_pass(lines.T, kernels.SQUARED_LOSS, n_outputs=len(lines))
        np.negative(fused.totals(np.zeros(out.shape)).gradient, out)

    def _without_levels(self, origin: Floats) -> Floats:
        levels = slice(len(self.values.numbers), self.shape[1])
        assert not origin[levels].any()
        return np.delete(origin, levels)

    def _numbers(self) -> StoredFrame:
        return StoredFrame(len(self.values), self.values.numbers, [])

    def typical_row(self) -> Floats:
        return np.append(Dense(self._numbers()).typical_row(), np.zeros(sum(self.level_counts)))

    def refuse_non_finite(self) -> None:
        refuse_non_finite("X", self._numbers())
