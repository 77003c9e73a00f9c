"""Keep the rows of X and of the other inputs in one order, or refuse them.

Two runs of a shuffle order the rows differently. On disk, they land as their tasks finish. The p2p
and task shuffles are repeatable, but the partitions of a merge or a sort depend on how many columns
were read, so X and y differ there too.
"""

from collections.abc import Mapping
from typing import Any

import dask
from dask.task_spec import Task

from fastgd._data.hashing import Digest, exact_hashes, is_pandas
from fastgd._data.rows import is_dask
from fastgd._errors import warn_of_index_order
from fastgd._types import UserData

# How Dask names the results of the steps that move rows between partitions.
_SHUFFLES = (
    "diskshuffle-",
    "simpleshuffle-",
    "taskshuffle-",
    "p2pshuffle-",
    "hashjoinp2p-",
    "broadcastjoin-",
)
_ADVICE = (
    "Rows are paired by position. Put the inputs in one Dask DataFrame, call "
    "table = table.persist() if it fits in memory, and pass its columns as they are: "
    "table[features] and table[target], with no .values, .compute() or .persist() on either."
)


def _is_dask_frame(values: UserData) -> bool:
    return is_dask(values) and hasattr(values, "map_partitions")


def _is_task(node: object) -> bool:
    """Not a persisted result, which keeps the name of the task that made it."""
    return isinstance(node, Task) or (isinstance(node, tuple) and dask.core.istask(node))


def _task_names(values: UserData) -> set[str]:
    graph = values.__dask_graph__() if is_dask(values) else {}
    keys = (key for key, node in graph.items() if _is_task(node))
    return {str(key[0] if isinstance(key, tuple) else key) for key in keys}


def _shuffled_apart(inputs: Mapping[str, UserData]) -> list[str]:
    """The inputs that do not come from the same shuffles as X."""
    shuffles = {
        name: {task for task in _task_names(values) if task.startswith(_SHUFFLES)}
        for name, values in inputs.items()
    }
    return [name for name in inputs if shuffles[name] != shuffles["X"]]


def _optimised_together(inputs: Mapping[str, UserData]) -> dict[str, UserData]:
    """Optimised apart, X and y would each read and shuffle the frame that both are columns of."""
    frames = {name: values for name, values in inputs.items() if _is_dask_frame(values)}
    if not frames:
        return dict(inputs)
    first, *others = frames.values()
    # Dask optimises one expression, so give it one that needs every input. It is never computed.
    whole = first.map_partitions(slice, *others, meta=(None, object), clear_divisions=True)
    parts = whole.optimize(fuse=False).expr.dependencies()
    optimised = zip(frames.items(), parts, strict=True)
    return {**inputs, **{name: type(frame)(part) for (name, frame), part in optimised}}


def paired(inputs: Mapping[str, UserData]) -> Mapping[str, UserData]:
    """The inputs, reading only the columns that they need and sharing every shuffle."""
    optimised = _optimised_together(inputs)
    if not _shuffled_apart(optimised):
        return optimised
    # The optimiser can part columns of one frame, as when only one of them needs a shuffle.
    if apart := _shuffled_apart(inputs):
        raise ValueError(
            f"X and {apart[0]} do not come from the same run of a shuffle (or merge, sort or "
            f"set_index), and each run can order the rows differently. {_ADVICE}"
        )
    return inputs


def share_tasks(inputs: Mapping[str, UserData]) -> bool:
    """Whether some step feeds every input. If none does, nothing can reorder them in unison."""
    return bool(set.intersection(*map(_task_names, inputs.values())))


def is_stored(values: UserData) -> bool:
    """Whether building a chunk only selects from data that is in memory."""
    return all(task.startswith("getitem-") for task in _task_names(values))


def index_of(values: UserData) -> Any:
    return values.index if is_pandas(values) else None


def digest_index(index: Any) -> Digest | None:
    return None if index is None else Digest.of(exact_hashes(index))


def _is_persisted(values: UserData) -> bool:
    steps = values.expr.walk() if _is_dask_frame(values) else ()
    return any(type(step).__name__ == "FromGraph" for step in steps)


def check_indexes(inputs: Mapping[str, UserData], indexes: Mapping[str, Digest | None]) -> None:
    """Persisting drops a shuffle from the graph, but may leave its trace in the index."""
    for name, index in indexes.items():
        pair = inputs["X"], inputs[name]
        # Beside a frame whose graph shows no shuffle, an index in memory is the user's own order.
        suspect = all(map(is_dask, pair)) or any(map(_is_persisted, pair))
        if not (index and indexes["X"] and index.is_reordering_of(indexes["X"])):
            continue
        if suspect:
            raise ValueError(
                f"X and {name} have the same index labels in different orders, as after two runs "
                f"of a shuffle. {_ADVICE} If the order is meant, drop the index of {name}."
            )
        if is_dask(inputs["X"]):  # in memory, the indexes themselves are compared later
            warn_of_index_order(name)


def computed(inputs: Mapping[str, UserData]) -> dict[str, UserData]:
    """The inputs in memory, for an X that is there already."""
    lazy = {name: values for name, values in paired(inputs).items() if is_dask(values)}
    results = {**inputs, **dict(zip(lazy, dask.compute(*lazy.values()), strict=True))}
    check_indexes(inputs, {name: digest_index(index_of(results[name])) for name in results})
    return results
