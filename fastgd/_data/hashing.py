"""Hashes of rows, which tell whether two builds of a chunk hold the same ones."""

import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from fastgd._types import Array, UserData

_MODULUS = 2**64
_SLAB_SIZE = 2**17  # values rounded at a time, so that the copy is small and stays in cache


def _mix(hashes: Array) -> Array:
    """The finaliser of SplitMix64. Without it, swapping two rows' y would not change a sum."""
    hashes = (hashes ^ (hashes >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    hashes = (hashes ^ (hashes >> 27)) * np.uint64(0x94D049BB133111EB)
    mixed: Array = hashes ^ (hashes >> 31)
    return mixed


def _side_by_side(columns: Iterable[Array]) -> Array:
    hashes: Any = np.uint64(0)
    for column in columns:
        hashes = _mix(hashes + column)
    return np.asarray(hashes)


def _multipliers(columns: Array) -> Array:
    return _mix(columns.astype(np.uint64) + 1)


def _bits(numbers: Array) -> Array:
    """Rounded to float32, since the last bits of a lazy mean vary with the order of its rows."""
    with np.errstate(over="ignore"):
        return numbers.astype(np.float32, copy=False).view(np.uint32)


def _of_numbers(matrix: Array) -> Array:
    """Integer sums are exact, so a row's hash does not depend on its place in the matrix."""
    multipliers = _multipliers(np.arange(matrix.shape[1]))
    slabs = np.array_split(matrix, matrix.size // _SLAB_SIZE + 1)
    return np.concatenate([np.einsum("ij,j->i", _bits(slab), multipliers) for slab in slabs])


def _of_csr(matrix: Any) -> Array:
    sums = np.zeros(len(matrix.data) + 1, np.uint64)
    np.cumsum(_bits(matrix.data) * _multipliers(matrix.indices), out=sums[1:])
    return np.asarray(np.diff(sums[matrix.indptr]))


def _is_plain_number(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def exact_hashes(values: UserData) -> Array:
    """A hash of each row of a pandas object, such as an index, whatever its dtypes."""
    import pandas

    return np.asarray(pandas.util.hash_pandas_object(values, index=False))


def _of_frame(frame: UserData) -> Array:
    plain = np.array([_is_plain_number(dtype) for dtype in frame.dtypes], bool)
    if plain.all():
        return _of_numbers(frame.to_numpy(None if frame.dtypes.nunique() == 1 else np.float64))
    return _side_by_side([_of_frame(frame.iloc[:, plain]), exact_hashes(frame.iloc[:, ~plain])])


def is_pandas(values: UserData) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(values, pandas.DataFrame | pandas.Series)


def row_hashes(block: UserData) -> Array:
    """A uint64 for each row of an array, a sparse matrix, a frame or a series."""
    if hasattr(block, "tocsr"):
        return _of_csr(block.tocsr())
    if is_pandas(block):
        return _of_frame(block if block.ndim == 2 else block.to_frame())
    array = np.atleast_1d(block)
    matrix = array.reshape(len(array), np.prod(array.shape[1:], dtype=int))
    if _is_plain_number(matrix.dtype):
        return _of_numbers(matrix)
    import pandas

    return _of_frame(pandas.DataFrame(matrix))


def fingerprint(hashes: Iterable[Array]) -> int:
    """Of the rows of several inputs side by side: it depends on their pairing, not their order."""
    return int(_side_by_side(hashes).sum())


class Digest(NamedTuple):
    """Of a sequence of hashes. Those of its parts merge into the same one however it is cut."""

    length: int
    unordered: int
    ordered: int

    @classmethod
    def of(cls, hashes: Array) -> "Digest":
        mixed, positions = _mix(hashes), np.arange(len(hashes), dtype=np.uint64)
        return cls(len(hashes), int(mixed.sum()), int(mixed @ positions))

    def merge(self, other: "Digest") -> "Digest":
        return Digest(
            self.length + other.length,
            (self.unordered + other.unordered) % _MODULUS,
            (self.ordered + other.ordered + self.length * other.unordered) % _MODULUS,
        )

    def is_reordering_of(self, other: "Digest") -> bool:
        return self.unordered == other.unordered and self.ordered != other.ordered
