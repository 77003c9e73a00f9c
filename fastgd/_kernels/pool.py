"""Independent fits side by side, where each is too small to share its own work among threads."""

import collections
import concurrent.futures
import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from fastgd._kernels import threads

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


@contextlib.contextmanager
def side_by_side(
    function: Callable[[_Item], _Result], items: Iterable[_Item], n_threads: int
) -> Iterator[Iterator[_Result]]:
    """The results in order. Leaving the block stops the kernels of those that are unfinished."""
    if n_threads < 2 or not threading.main_thread().is_alive():  # no thread starts during exit
        yield map(function, items)
        return
    stop = threading.Event()

    def run(item: _Item) -> _Result:
        threads.local.stop = stop
        with threads.without_helpers():
            return function(item)

    def results() -> Iterator[_Result]:
        pending: collections.deque[concurrent.futures.Future[_Result]] = collections.deque()
        for item in items:
            pending.append(pool.submit(run, item))
            if len(pending) > n_threads:  # so that few results wait in memory
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    with concurrent.futures.ThreadPoolExecutor(n_threads) as pool:
        try:
            yield results()
        finally:
            stop.set()
