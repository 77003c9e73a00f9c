"""Rows on Dask. Each chunk runs the in-memory code where it lies, and only the sums travel."""

import functools
import itertools
import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import dask
import dask.array
import numpy as np

from fastgd._data.rows import Rows, Sum, is_dask
from fastgd._errors import BadValueError, no_rows_error
from fastgd._kernels.threads import without_helpers
from fastgd._types import Array, UserData

_FAN_IN = 8
Step = tuple[Callable[..., Any], tuple[Any, ...]]


class _Chunk(NamedTuple):
    first_row: int
    pieces: tuple[Any, ...]  # X, y and the row weights, delayed


class OnDask(NamedTuple):
    chunks: list[_Chunk]
    check: Callable[..., Rows]
    scheduler: Any
    shape: tuple[int, int]
    steps: tuple[Step, ...] = ()
    levels: tuple[int, ...] = ()

    @property
    def in_memory(self) -> None:
        return None

    def map(self, function: Callable[..., Any], *arguments: Any) -> "OnDask":
        return self._replace(steps=(*self.steps, (function, arguments)))

    def total(self, function: Callable[..., Sum], *arguments: Any) -> Sum:
        run = _task(_run_steps, self.check, (*self.steps, (function, arguments)))
        sums = [run(chunk.first_row, *chunk.pieces) for chunk in self.chunks]
        while len(sums) > _FAN_IN:
            groups = range(0, len(sums), _FAN_IN)
            sums = [_task(_merge)(*sums[first : first + _FAN_IN]) for first in groups]
        # The last few are merged here, which saves a hop through the scheduler.
        result: Sum = _merge(*dask.compute(*sums, scheduler=self.scheduler, optimize_graph=False))
        if isinstance(result, BadValueError):
            raise result
        return result


def _task(function: Callable[..., Any], *bound: Any) -> Any:
    """Bound arguments are hidden from Dask, which would search and hash them."""
    return dask.delayed(
        functools.partial(function, *bound), name=dask.utils.funcname(function), pure=False
    )


def _run_steps(
    check: Callable[..., Rows], steps: tuple[Step, ...], first_row: int, *pieces: Any
) -> Any:
    try:
        with without_helpers():
            result = check(*pieces)
            for function, arguments in steps:
                result = function(result, *arguments)
    except BadValueError as error:
        # Returned, not raised, so that the first bad row wins and not the fastest chunk.
        return error.moved_down(first_row)
    return result


def _merge(*sums: Any) -> Any:
    errors = [part for part in sums if isinstance(part, BadValueError)]
    return errors[0] if errors else functools.reduce(lambda a, b: a.merge(b), sums)


def _count_columns(X: UserData) -> int:
    if X.ndim != 2:
        raise ValueError(f"X must be 2-D, a row for each sample, but is {X.ndim}-D.")
    return int(X.shape[1] if isinstance(X, dask.array.Array) else len(X.columns))


def _whole_rows(array: Any) -> Any:
    return array.rechunk({axis: -1 for axis in range(1, array.ndim) if array.numblocks[axis] > 1})


def _blocks(values: UserData, convert: Any) -> tuple[list[Any], list[int] | None]:
    """Delayed blocks of whole rows, and their lengths if those are known."""
    if not is_dask(values):
        return [convert(dask.delayed(values, traverse=False))], [len(values)]
    # Optimised apart, X and y would each rebuild the frame that both are columns of.
    if not isinstance(values, dask.array.Array):
        return [convert(block) for block in values.to_delayed(optimize_graph=False)], None
    blocks = _whole_rows(values).to_delayed(optimize_graph=False).ravel()
    known = not math.isnan(values.shape[0])
    return [convert(block) for block in blocks], list(values.chunks[0]) if known else None


def _length(block: Any) -> int:
    return int(block.shape[0])


def _join(spans: list[slice], *blocks: Array) -> Array:
    return np.concatenate([block[span] for block, span in zip(blocks, spans, strict=True)])


def _recut(blocks: list[Any], lengths: list[int], wanted: list[int]) -> list[Any]:
    """The same rows in blocks of the wanted lengths."""
    if lengths == wanted:
        return blocks
    starts = np.cumsum([0, *lengths])
    recut = []
    for first, end in itertools.pairwise(np.cumsum([0, *wanted])):
        touched = range(np.searchsorted(starts, first, "right") - 1, np.searchsorted(starts, end))
        used = [i for i in touched if lengths[i]]
        spans = [slice(max(first - starts[i], 0), end - starts[i]) for i in used]
        recut.append(_task(_join, spans)(*(blocks[i] for i in used)) if end > first else None)
    return recut


def from_collections(
    inputs: dict[str, UserData],
    convert: Callable[[str, UserData], Any],
    check: Callable[..., Rows],
    *,
    reread: bool,
) -> OnDask:
    """Line up the chunks of X, which comes first, and of the other inputs.

    convert(name, block) runs when a block is built, and check(*blocks) in every pass.
    """
    n_columns = _count_columns(inputs["X"])
    scheduler = dask.base.get_scheduler(collections=[inputs["X"]])
    distributed = sys.modules.get("distributed")
    on_cluster = distributed and isinstance(getattr(scheduler, "__self__", 0), distributed.Client)

    def kept(blocks: Any) -> Any:
        """A cluster can spill to disk. Other schedulers rebuild a chunk for every pass instead."""
        if on_cluster and reread:
            return dask.persist(blocks, scheduler=scheduler, optimize_graph=False)[0]
        return blocks

    blocks, lengths = {}, {}
    for name, values in inputs.items():
        blocks[name], lengths[name] = _blocks(values, _task(convert, name))
    blocks = kept(blocks)
    unknown = {
        name: list(map(_task(_length), blocks[name])) for name in blocks if not lengths[name]
    }
    (measured,) = dask.compute(unknown, scheduler=scheduler, optimize_graph=False)
    known: dict[str, list[int]] = {name: lengths[name] or measured[name] for name in blocks}

    n_rows = sum(known["X"])
    if not n_rows:
        raise no_rows_error(n_columns)
    for name in blocks:
        if sum(known[name]) != n_rows:
            raise ValueError(
                f"{name} must have one value for each of the {n_rows} rows of X, but has "
                f"{sum(known[name])}."
            )
        if known[name] != known["X"]:
            blocks[name] = kept(_recut(blocks[name], known[name], known["X"]))
    starts = itertools.accumulate(known["X"], initial=0)
    chunks = zip(starts, known["X"], *blocks.values(), strict=False)
    filled = [_Chunk(start, tuple(pieces)) for start, length, *pieces in chunks if length]
    return OnDask(filled, check, scheduler, (n_rows, n_columns))


class _Predictor(NamedTuple):
    method: Callable[[UserData], Array]
    no_rows: Array
    lengths: tuple[float, ...]  # of the chunks; NaN where unknown

    def of_block(self, block: UserData, block_id: tuple[int, ...]) -> Array:
        try:
            with without_helpers():
                return self.method(block) if block.shape[0] else self.no_rows
        except BadValueError as error:
            if math.isnan(first_row := sum(self.lengths[: block_id[0]])):
                raise BadValueError(f"Chunk {block_id[0]} of X", *error.args[1:]) from None
            raise error.moved_down(int(first_row)) from None

    def of_partition(self, partition: UserData, partition_info: dict[str, int]) -> Array:
        return self.of_block(partition, (partition_info["number"],))


def map_rows(
    method: Callable[[UserData], Array], X: UserData, on_zeros: Callable[[Array], Array]
) -> Any:
    """A lazy array of method's result for each chunk of rows."""
    no_rows = on_zeros(np.zeros((1, _count_columns(X))))[:0]
    if not isinstance(X, dask.array.Array):
        predictor = _Predictor(method, no_rows, (math.nan,))
        return X.map_partitions(predictor.of_partition, meta=no_rows)
    return _whole_rows(X).map_blocks(
        _Predictor(method, no_rows, X.chunks[0]).of_block,
        chunks=(X.chunks[0], *no_rows.shape[1:]),
        drop_axis=1 if no_rows.ndim == 1 else None,
        meta=no_rows,
    )
