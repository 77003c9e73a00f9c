"""Several fits on the same remote rows, whose requests for sums share their passes."""

import itertools
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any, TypeVar

from fastgd._kernels.threads import without_helpers

_MOST_FITS = 10  # at a time; each adds its sums to what a chunk returns

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
OnePass = Callable[[list[Any]], list[Any]]  # from what each fit asks, to the answers


class _Meeting:
    """Where the fits leave their questions, and wait for the answers."""

    def __init__(self, n_running: int) -> None:
        self.condition, self.n_running, self.is_over = threading.Condition(), n_running, False
        self.asked: list[tuple[OnePass, Any, list[Any]]] = []

    def ask(self, one_pass: OnePass, question: Any) -> Any:
        answer: list[Any] = []
        with self.condition:
            self.asked.append((one_pass, question, answer))
            self.condition.notify_all()
            self.condition.wait_for(lambda: answer or self.is_over)
        if not answer:
            raise CancelledError
        return answer[0]

    def leave(self) -> None:
        with self.condition:
            self.n_running -= 1
            self.condition.notify_all()

    def answer_all(self) -> None:
        with self.condition:
            while self.condition.wait_for(lambda: len(self.asked) == self.n_running) and self.asked:
                passes, questions, answers = zip(*self.asked, strict=True)
                for answer, value in zip(answers, passes[0](list(questions)), strict=True):
                    answer.append(value)
                self.asked = []
                self.condition.notify_all()

    def end(self) -> None:
        """After an error or Ctrl-C, this releases the fits."""
        with self.condition:
            self.is_over = True
            self.condition.notify_all()


class _Local(threading.local):
    meeting: _Meeting | None = None


_local = _Local()


def ask(one_pass: OnePass, question: Any) -> Any:
    """Within in_lockstep, this waits until the other fits have their questions too."""
    if _local.meeting is None:
        return one_pass([question])[0]
    return _local.meeting.ask(one_pass, question)


def in_lockstep(function: Callable[[_Item], _Result], items: Iterator[_Item]) -> Iterator[_Result]:
    """Each fit has a thread, so that solvers need know nothing of it. This one runs the passes."""

    def run(meeting: _Meeting, item: _Item) -> _Result:
        _local.meeting = meeting
        try:
            with without_helpers():
                return function(item)
        finally:
            meeting.leave()

    while some := list(itertools.islice(items, _MOST_FITS)):
        meeting = _Meeting(len(some))
        with ThreadPoolExecutor(len(some)) as pool:
            try:
                results = [pool.submit(run, meeting, item) for item in some]
                meeting.answer_all()
            finally:
                meeting.end()
        yield from (result.result() for result in results)
