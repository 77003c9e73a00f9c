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

from fastgd._data import lockstep
from fastgd._data.dask_blocks import Block, Measure, changed_error, join, whole_index
from fastgd._data.dask_pairing import check_indexes, is_stored, paired, share_tasks
from fastgd._data.hashing import fingerprint
from fastgd._data.rows import Rows, Sum, is_dask
from fastgd._errors import BadValueError, no_rows_error
from fastgd._kernels.threads import without_helpers
from fastgd._types import Array, UserData

_FAN_IN = 8


class _Step(NamedTuple):
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    is_by_row: bool = False  # whether the arguments have an entry for each row

    def for_rows(self, first: int, count: int) -> "_Step":
        if not self.is_by_row:
            return self
        return _Step(self.function, tuple(a[first : first + count] for a in self.arguments))


class _Chunk(NamedTuple):
    first_row: int
    measures: tuple[Measure, ...]
    blocks: tuple[Any, ...]  # of X, y and the row weights, delayed


class _Result(NamedTuple):
    """A statistic for each list of steps, and a fingerprint of the rows that gave them."""

    statistics: list[Any]
    fingerprint: int

    def merge(self, other: "_Result") -> "_Result":
        merged = [a.merge(b) for a, b in zip(self.statistics, other.statistics, strict=True)]
        return _Result(merged, self.fingerprint + other.fingerprint)


class OnDask(NamedTuple):
    chunks: list[_Chunk]
    check: Callable[..., Rows]
    scheduler: Any
    shape: tuple[int, int]
    fingerprints: set[int]  # of the passes so far, shared with the data that map returns
    steps: tuple[_Step, ...] = ()
    level_counts: tuple[int, ...] = ()

    @property
    def in_memory(self) -> None:
        return None

    def map(self, function: Callable[..., Any], *arguments: Any) -> "OnDask":
        return self._replace(steps=(*self.steps, _Step(function, arguments)))

    def beside(self, function: Callable[[Any, Array], Any], values: Array) -> "OnDask":
        return self._replace(steps=(*self.steps, _Step(function, (values,), is_by_row=True)))

    def total(self, function: Callable[..., Sum], *arguments: Any) -> Sum:
        statistic: Sum = lockstep.ask(self._one_pass, (*self.steps, _Step(function, arguments)))
        return statistic

    def _one_pass(self, each_steps: list[tuple[_Step, ...]]) -> list[Any]:
        sums = []
        for first_row, measures, blocks in self.chunks:
            span = first_row, measures[0].length
            own = [[step.for_rows(*span) for step in steps] for steps in each_steps]
            sums.append(_task(_run_steps, self.check, own, first_row, measures)(*blocks))
        while len(sums) > _FAN_IN:
            groups = range(0, len(sums), _FAN_IN)
            sums = [_task(_merge)(*sums[first : first + _FAN_IN]) for first in groups]
        # The last few are merged here, which saves a hop through the scheduler.
        result = _merge(*dask.compute(*sums, scheduler=self.scheduler, optimize_graph=False))
        if isinstance(result, BadValueError):
            raise result
        self.fingerprints.add(result.fingerprint)
        if len(self.fingerprints) > 1:
            raise changed_error()
        statistics: list[Any] = result.statistics
        return statistics

    def lazily(self, function: Callable[[Any], Array]) -> Any:
        """A Dask array of function(part), which has a float for each row."""
        steps, parts = [*self.steps, _Step(function, ())], []
        for first_row, measures, blocks in self.chunks:
            result = _task(_run_steps, self.check, [steps], first_row, measures)(*blocks)
            shape = (measures[0].length,)
            parts.append(dask.array.from_delayed(_task(_statistic_of)(result), shape, np.float64))
        return dask.array.concatenate(parts)


def _statistic_of(result: _Result | BadValueError) -> Any:
    if isinstance(result, BadValueError):
        raise result
    return result.statistics[0]


def _task(function: Callable[..., Any], *bound: Any) -> Any:
    """Bound arguments are hidden from Dask, which would search and hash them."""
    return dask.delayed(
        functools.partial(function, *bound), name=dask.utils.funcname(function), pure=False
    )


def _run_steps(
    check: Callable[..., Rows],
    each_steps: list[list[_Step]],
    first_row: int,
    measures: tuple[Measure, ...],
    *blocks: Block,
) -> _Result | BadValueError:
    for measure, block in zip(measures, blocks, strict=True):
        measure.verify(block)
    try:
        with without_helpers():
            rows = check(*(block.values for block in blocks))
            results = [functools.reduce(_after, steps, rows) for steps in each_steps]
    except BadValueError as error:
        # Returned, not raised, so that the first bad row wins and not the fastest chunk.
        return error.moved_down(first_row)
    return _Result(results, fingerprint(block.hashes for block in blocks))


def _after(part: Any, step: _Step) -> Any:
    return step.function(part, *step.arguments)


def _merge(*sums: Any) -> Any:
    errors = [part for part in sums if isinstance(part, BadValueError)]
    return errors[0] if errors else functools.reduce(lambda a, b: a.merge(b), sums)


def _count_columns(X: UserData) -> int:
    if X.ndim != 2:
        raise ValueError(f"X must be 2-D, a row for each sample, but is {X.ndim}-D.")
    return int(X.shape[1] if isinstance(X, dask.array.Array) else len(X.columns))


def _whole_rows(array: Any) -> Any:
    return array.rechunk({axis: -1 for axis in range(1, array.ndim) if array.numblocks[axis] > 1})


def _blocks(
    values: UserData, convert: Callable[[UserData], Any], hashed: bool
) -> tuple[list[Any], list[Measure] | None]:
    """Delayed blocks of whole rows, and their measures if those take no pass."""
    if not is_dask(values):
        block = Block.of(convert, hashed, values)
        return [dask.delayed(block, traverse=False)], [Measure.of(False, block)]
    build = _task(Block.of, convert, hashed)
    # Optimised apart, X and y would each rebuild what they share.
    if not isinstance(values, dask.array.Array):
        return list(map(build, values.to_delayed(optimize_graph=False))), None
    blocks = _whole_rows(values).to_delayed(optimize_graph=False).ravel()
    known = not math.isnan(values.shape[0])
    return list(map(build, blocks)), list(map(Measure, values.chunks[0])) if known else None


def _recut(blocks: list[Any], measures: list[Measure], wanted: list[int]) -> list[Any]:
    """The same rows in blocks of the wanted lengths."""
    starts = np.cumsum([0, *(measure.length for measure in measures)])
    recut = []
    for first, end in itertools.pairwise(np.cumsum([0, *wanted])):
        touched = range(np.searchsorted(starts, first, "right") - 1, np.searchsorted(starts, end))
        used = [i for i in touched if measures[i].length]
        spans = [slice(max(first - starts[i], 0), end - starts[i]) for i in used]
        cut = _task(join, [measures[i] for i in used], spans)
        recut.append(cut(*(blocks[i] for i in used)) if end > first else None)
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

    sources = paired(inputs)
    # Stored rows cannot change, except on a cluster, which rebuilds those of a lost worker.
    hashed = bool(on_cluster) or not all(map(is_stored, sources.values()))
    blocks, measures = {}, {}
    for name, values in sources.items():
        blocks[name], measures[name] = _blocks(values, functools.partial(convert, name), hashed)
    blocks = kept(blocks)
    measure = _task(Measure.of, hashed and not share_tasks(sources))
    unknown = {name: list(map(measure, blocks[name])) for name in blocks if not measures[name]}
    (measured,) = dask.compute(unknown, scheduler=scheduler, optimize_graph=False)
    known: dict[str, list[Measure]] = {name: measures[name] or measured[name] for name in blocks}
    lengths = {name: [part.length for part in known[name]] for name in blocks}

    n_rows = sum(lengths["X"])
    if not n_rows:
        raise no_rows_error(n_columns)
    check_indexes(inputs, {name: whole_index(known[name]) for name in blocks})
    for name in blocks:
        if sum(lengths[name]) != n_rows:
            raise ValueError(
                f"{name} must have one value for each of the {n_rows} rows of X, but has "
                f"{sum(lengths[name])}."
            )
        if lengths[name] != lengths["X"]:
            blocks[name] = kept(_recut(blocks[name], known[name], lengths["X"]))
            known[name] = list(map(Measure, lengths["X"]))
    chunks = map(
        _Chunk,
        itertools.accumulate(lengths["X"], initial=0),
        zip(*known.values(), strict=True),
        zip(*blocks.values(), strict=True),
    )
    filled = list(itertools.compress(chunks, lengths["X"]))
    return OnDask(filled, check, scheduler, (n_rows, n_columns), set())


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
