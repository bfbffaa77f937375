"""A team of threads that lives for one call, and runs tasks that release the GIL."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

import sklearn

from kernelkit.runtime.blas import guard, thread_limit

T = TypeVar("T")
R = TypeVar("R")


class _Team:
    def __init__(self) -> None:
        self.pool: ThreadPoolExecutor | None = None
        self.busy = False
        self.stopping = False


_team: ContextVar[_Team | None] = ContextVar("kernelkit_team", default=None)
if hasattr(os, "register_at_fork"):  # a child would wait for ever on its parent's threads
    os.register_at_fork(after_in_child=lambda: _team.set(None))


@contextmanager
def team() -> Iterator[_Team]:
    """Keep one set of threads for all `run_all` calls inside. Also works as a decorator."""
    current = _team.get()
    if current is not None:
        yield current
        return
    current = _Team()
    guard.acquire()
    token = _team.set(current)
    try:
        with thread_limit(1):
            yield current
    finally:
        _team.reset(token)
        guard.release()
        if current.pool is not None:
            current.pool.shutdown()


@contextmanager
def threaded_blas(order: int) -> Iterator[None]:
    """Give the cores back to BLAS inside a team, to factor a matrix whose order is worth it."""
    current = _team.get()
    if current is None or current.busy or order < 1500:
        yield
        return
    guard.release()
    try:
        with thread_limit(guard.allowed):
            yield
    finally:
        guard.acquire()


def thread_count() -> int:
    """How many threads a `run_all` would use now. Concurrent calls share the allowed number."""
    with team() as current:
        return 1 if current.busy else max(1, guard.allowed // max(1, guard.holders))


def checkpoint() -> None:
    """Leave a task whose call has failed or been interrupted in another thread."""
    current = _team.get()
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
    results: list[Any] = [None] * len(tasks)
    queue = iter(range(len(tasks)))

    def work() -> None:
        for number in queue:
            checkpoint()
            results[number] = function(tasks[number])

    with team():
        helpers = min(thread_count(), len(tasks)) - 1
        if helpers > 0:
            run_with_helpers(work, lambda _: work(), helpers)
        else:
            work()
    return results


def run_with_helpers(
    work: Callable[[], Any], assist: Callable[[int], Any], helpers: int,
    dismiss: Callable[[], Any] = lambda: None,
) -> None:  # fmt: skip
    """Inside a team, call `work` here, and `assist(1)`, `assist(2)`, … on other threads.

    `dismiss` is called when `work` ends in any way, before the helpers are waited for.
    """
    current = _team.get()
    assert current is not None
    budget = sklearn.get_config()["working_memory"]  # each thread has its own setting
    failures: list[BaseException] = []

    def help_out(number: int) -> None:
        _team.set(current)
        try:
            with thread_limit(1), sklearn.config_context(working_memory=budget):
                assist(number)
        except BaseException as failure:
            failures.append(failure)
            current.stopping = True

    if current.pool is None:
        current.pool = ThreadPoolExecutor(guard.allowed - 1, thread_name_prefix="kernelkit")
    futures: list[Future[None]] = []
    try:
        current.busy = True
        futures.extend(current.pool.submit(help_out, 1 + k) for k in range(helpers))
        work()
        dismiss()
        wait(futures)
    except CancelledError:
        if not failures:
            raise
    finally:
        dismiss()
        current.stopping = True
        wait(futures)
        current.busy = current.stopping = False
    if failures:
        raise failures[0]


def spans(length: int, size: int) -> list[slice]:
    """Cut `range(length)` into consecutive slices of at most `size`."""
    size = max(1, size)
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
