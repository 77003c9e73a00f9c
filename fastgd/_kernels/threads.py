"""How many threads a kernel may use."""

import contextlib
import contextvars
import functools
import math
import operator
import os
import threading
from collections.abc import Iterator

# Read once, as OpenMP does: starting a Dask cluster sets it to 1 in the client too.
_OMP_THREADS = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
_chosen: int | None = None
_alone = contextvars.ContextVar("fastgd_alone", default=False)


class _Local(threading.local):
    team: object = None  # the kernels' Team for this thread's present call
    stop: threading.Event | None = None  # in place of Ctrl-C, which reaches only the main thread


local = _Local()


def set_num_threads(n: int | None) -> None:
    """Set the most threads that a call may use. Results do not depend on it.

    Parameters
    ----------
    n : int or None
        The count, the calling thread included. None restores the default: the cores this
        process may use, limited by its cgroup's quota and by ``OMP_NUM_THREADS`` at import.

    Examples
    --------
    >>> import fastgd
    >>> fastgd.set_num_threads(1)
    >>> fastgd.get_num_threads()
    1
    >>> fastgd.set_num_threads(None)
    """
    global _chosen
    if n is not None and not hasattr(n, "__index__"):
        raise TypeError(f"n must be a whole number of threads or None, not {n!r}.")
    if n is not None and n < 1:
        raise ValueError(f"n must be at least 1 thread, or None for the default, not {n}.")
    _chosen = None if n is None else operator.index(n)


def get_num_threads() -> int:
    """Return the most threads that a call may use.

    Examples
    --------
    >>> import fastgd
    >>> fastgd.get_num_threads() >= 1
    True
    """
    if _alone.get():
        return 1
    if _chosen is not None:
        return _chosen
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    asked = int(_OMP_THREADS) if _OMP_THREADS.isdecimal() else None
    return min((limit for limit in (cores, asked, _cgroup_quota()) if limit), default=1)


@functools.cache
def _cgroup_quota(root: str = "/sys/fs/cgroup") -> int | None:
    # joblib knows this too, but importing it takes longer than most fits do.
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with contextlib.suppress(OSError, ValueError):
            words: list[str] = []
            for name in names:
                with open(f"{root}/{name}", encoding="ascii") as file:
                    words += file.read().split()
            quota, period = map(int, words)
            return math.ceil(quota / period) if quota > 0 else None
    return None


@contextlib.contextmanager
def without_helpers() -> Iterator[None]:
    """Start no helpers from this thread: for callers with a pool of their own."""
    token = _alone.set(True)
    try:
        yield
    finally:
        _alone.reset(token)
