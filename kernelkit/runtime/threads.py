"""A team of threads that lives for one call, and runs tasks that release the GIL."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial, wraps
from queue import SimpleQueue
from typing import Any, ParamSpec, TypeVar

import joblib
import sklearn

from kernelkit.runtime.blas import guard, limit_this_thread, threads_have_cores
from kernelkit.tuning import THREADED_BLAS_FROM_ORDER

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R")


class _Team:
    """The threads that help one calling thread.

    `ThreadPoolExecutor` would refuse work once the main thread has ended, and Ctrl-C can leave
    its locks held.

    Attributes
    ----------
    jobs : what the helpers are to call; `None` tells them all to end
    busy : whether the helpers have work
    stopping : whether that work has failed or been interrupted
    """

    def __init__(self) -> None:
        self.helpers: list[threading.Thread] = []
        self.jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self.busy = self.stopping = False

    def start(self, count: int) -> int:
        """Have `count` helpers running, or as many as the system allows. Returns how many."""
        with suppress(RuntimeError):
            while len(self.helpers) < count:
                helper = threading.Thread(
                    target=self._serve, args=[self.jobs], name="kernelkit", daemon=True
                )
                helper.start()
                self.helpers.append(helper)
        return min(count, len(self.helpers))

    def stop(self) -> None:
        """End the helpers, and wait for them."""
        self.jobs.put(None)
        for helper in self.helpers:
            helper.join()
        self.helpers = []
        self.jobs = SimpleQueue()

    def _serve(self, jobs: SimpleQueue[Callable[[], None] | None]) -> None:
        _this_thread.team = self
        limit_this_thread(1)
        while job := jobs.get():
            job()
            del job  # it may hold large arrays
        jobs.put(None)  # for the next helper


class _ThisThread(threading.local):
    team: _Team | None = None


_this_thread = _ThisThread()
if hasattr(os, "register_at_fork"):  # a child would wait for ever on its parent's threads
    os.register_at_fork(after_in_child=lambda: setattr(_this_thread, "team", None))


def team() -> Callable[[Callable[P, R]], Callable[P, R]]:
    """A decorator: all `run_all` calls inside share one set of threads, and BLAS uses just one.

    It can't be a `with` block, since Ctrl-C may strike before the first line of an `__exit__`.
    """

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        @wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> R:
            return _in_team(partial(function, *args, **kwargs))

        return call

    return decorate


def _in_team(call: Callable[[], R]) -> R:
    if _this_thread.team is not None:
        return call()
    current = _Team()
    try:
        try:
            guard.hold()
            _this_thread.team = current
            return call()
        finally:
            _end_team(current)
    except BaseException:
        _end_team(current)  # Ctrl-C may have struck in the first
        raise


def _end_team(current: _Team) -> None:
    _this_thread.team = None
    guard.release()
    current.stop()


@contextmanager
def threaded_blas(order: int, many_steps: bool = False) -> Iterator[None]:
    """Give the cores back to BLAS inside a team, to factor a matrix whose order is worth it.

    With `many_steps`, as in `eigh`, BLAS's threads wait for each other at every column. They are
    then used only if no other work keeps them from their cores.
    """
    current = _this_thread.team
    if current is None or current.busy or order < THREADED_BLAS_FROM_ORDER:
        yield
        return
    try:
        guard.lend(min(guard.allowed, joblib.cpu_count()))
        if many_steps and not threads_have_cores():
            guard.take_back()
        yield
    finally:
        guard.take_back()


@team()
def thread_count() -> int:
    """How many threads a `run_all` would use now. Concurrent calls share the allowed number."""
    assert _this_thread.team is not None
    return 1 if _this_thread.team.busy else max(1, guard.allowed // len(guard.holders))


def checkpoint() -> None:
    """Leave a task whose call has failed or been interrupted in another thread."""
    current = _this_thread.team
    if current is not None and current.stopping:
        raise CancelledError


def run_all(function: Callable[[T], R], tasks: Sequence[T]) -> list[R]:
    """Apply `function` to each task, and return the results in order.

    The calling thread works too. Calls from inside a task run serially. When a task raises, or on
    Ctrl-C, all threads have stopped by the time the exception leaves.
    """
    checkpoint()
    if len(tasks) == 1:
        return [function(tasks[0])]
    return _in_team(partial(_share_out, function, tasks))


def _share_out(function: Callable[[T], R], tasks: Sequence[T]) -> list[R]:
    results: list[Any] = [None] * len(tasks)
    threads = min(thread_count(), len(tasks))
    # A deque is safe to share without the GIL, unlike an iterator. Each thread ends on a `None`.
    waiting = deque([*range(len(tasks)), *[None] * (threads + 1)])

    def work() -> None:
        for number in iter(waiting.popleft, None):
            checkpoint()
            results[number] = function(tasks[number])

    if threads > 1:
        run_with_helpers(work, lambda _: work(), threads - 1)
    else:
        work()
    return results


def run_with_helpers(
    work: Callable[[], Any],
    assist: Callable[[int], Any],
    helpers: int,
    dismiss: Callable[[], Any] = lambda: None,
) -> None:
    """Inside a team, call `work` here, and `assist(1)`, `assist(2)`, … on other threads.

    `work` must be able to finish alone. `dismiss` is called when it ends in any way, before the
    helpers are waited for.
    """
    current = _this_thread.team
    assert current is not None
    budget = sklearn.get_config()["working_memory"]  # each thread has its own setting
    failures: list[BaseException] = []
    finished: SimpleQueue[int] = SimpleQueue()

    def help_out(number: int) -> None:
        try:
            with sklearn.config_context(working_memory=budget):
                assist(number)
        except BaseException as failure:
            failures.append(failure)
            current.stopping = True
        finished.put(number)

    try:
        current.busy = True
        started = current.start(helpers)
        for number in range(1, started + 1):
            current.jobs.put(partial(help_out, number))
        work()
        dismiss()
        for _ in range(started):
            finished.get()
    except BaseException as failure:
        current.stopping = True
        dismiss()
        current.stop()
        if not (failures and isinstance(failure, CancelledError)):
            raise
    finally:
        current.busy = current.stopping = False
    if failures:
        raise failures[0]


def spans(length: int, size: int) -> list[slice]:
    """Cut `range(length)` into consecutive slices of at most `size`."""
    size = max(1, size)
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
