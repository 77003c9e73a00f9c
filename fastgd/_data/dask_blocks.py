"""One input's part of a chunk, and the check that rebuilding it gives what was measured."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastgd._data.dask_pairing import digest_index, index_of
from fastgd._data.hashing import Digest, row_hashes
from fastgd._types import Array, UserData


def changed_error() -> ValueError:
    return ValueError(
        "The Dask data changed between two passes over it. Dask rebuilds its chunks, so a random "
        "sample or shuffle of the rows, or a rewritten file, gives other rows each time. Seed the "
        "random step, or persist() the data or write it to files first, X and y as one table."
    )


class Block(NamedTuple):
    """The hashes travel with the values, so a cluster hashes a block only when it builds it."""

    values: Any
    hashes: Array  # one for each row, or no columns if the rows cannot change
    labels: Any = None  # the pandas index

    @classmethod
    def of(cls, convert: Callable[[UserData], Any], hashed: bool, raw: UserData) -> "Block":
        values = convert(raw)
        hashes = row_hashes(raw) if hashed else np.empty((values.shape[0], 0), np.uint64)
        return cls(values, hashes, index_of(raw))


class Measure(NamedTuple):
    """What is known of a block before the first pass of a fit."""

    length: int
    order: Digest | None = None  # of the rows, if they must stay in place
    labels: Digest | None = None

    @classmethod
    def of(cls, fix_order: bool, block: Block) -> "Measure":
        order = Digest.of(block.hashes) if fix_order else None
        return cls(len(block.hashes), order, digest_index(block.labels))

    def verify(self, block: Block) -> None:
        moved = self.order is not None and self.order != Digest.of(block.hashes)
        if moved or len(block.hashes) != self.length:
            raise changed_error()


def whole_index(measures: list[Measure]) -> Digest | None:
    parts = [measure.labels for measure in measures if measure.labels]
    return functools.reduce(Digest.merge, parts) if parts else None


def join(measures: list[Measure], spans: list[slice], *blocks: Block) -> Block:
    """A span of each block of y or of the row weights, end to end."""
    values, hashes = [], []
    for measure, span, block in zip(measures, spans, blocks, strict=True):
        measure.verify(block)
        values.append(block.values[span])
        hashes.append(block.hashes[span])
    return Block(np.concatenate(values), np.concatenate(hashes))
