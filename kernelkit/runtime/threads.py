"""A team of threads that lives for one call.

Work is split into tasks that release the GIL, and BLAS is held to one thread meanwhile: its own
idle threads spin, and would take the cores from ours.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS before the controller looks for it)
import sklearn
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")


@cache
def _libraries() -> Any:
    return ThreadpoolController()


class _BlasGuard:
    """Holds BLAS to one thread while any team works.

    It counts its holders: overlapping `threadpool_limits` blocks in two threads would each restore
    what the other had set, and leave BLAS on one thread for good.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0
        self.allowed = 1
        self.limiter: Any = None

    def acquire(self) -> None:
        with self.lock:
            if not self.holders:
                limits = [library.num_threads for library in _libraries().lib_controllers]
                self.allowed = min(limits, default=os.cpu_count() or 1)
                self.limiter = _libraries().select(user_api="blas").limit(limits=1)
            self.holders += 1

    def release(self) -> None:
        with self.lock:
            self.holders -= 1
            if not self.holders:
                self.limiter.restore_original_limits()

    def forget_other_threads(self) -> None:
        """Start afresh in a forked child, where the holders no longer exist."""
        if self.holders:
            self.limiter.restore_original_limits()
        self.lock, self.holders = threading.Lock(), 0


_guard = _BlasGuard()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_guard.forget_other_threads)


class _Team:
    def __init__(self) -> None:
        self.pool: ThreadPoolExecutor | None = None
        self.busy = False
        self.stopping = False


_team: ContextVar[_Team | None] = ContextVar("kernelkit_team", default=None)


@contextmanager
def team() -> Iterator[_Team]:
    """Keep one set of threads for all `run_all` calls inside. Also works as a decorator."""
    current = _team.get()
    if current is not None:
        yield current
        return
    current = _Team()
    _guard.acquire()
    token = _team.set(current)
    try:
        yield current
    finally:
        _team.reset(token)
        _guard.release()
        if current.pool is not None:
            current.pool.shutdown()


@contextmanager
def threaded_blas(order: int) -> Iterator[None]:
    """Give the cores back to BLAS inside a team, to factor a matrix whose order is worth it."""
    current = _team.get()
    if current is None or current.busy or order < 1500:
        yield
        return
    _guard.release()
    try:
        yield
    finally:
        _guard.acquire()


def thread_count() -> int:
    """How many threads a `run_all` would use now. Concurrent calls share the allowed number."""
    with team() as current:
        return 1 if current.busy else max(1, _guard.allowed // max(1, _guard.holders))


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

    with team() as current:
        helpers = min(thread_count(), len(tasks)) - 1
        if helpers > 0:
            _share(work, current, helpers)
        else:
            work()
    return results


def _share(work: Callable[[], None], current: _Team, helpers: int) -> None:
    settings = sklearn.get_config()  # thread-local, and it holds the memory budget
    failures: list[BaseException] = []

    def help_out() -> None:
        _team.set(current)
        try:
            with sklearn.config_context(working_memory=settings["working_memory"]):
                work()
        except BaseException as failure:
            failures.append(failure)
            current.stopping = True

    if current.pool is None:
        current.pool = ThreadPoolExecutor(_guard.allowed - 1, thread_name_prefix="kernelkit")
    futures: list[Future[None]] = []
    try:
        current.busy = True
        futures.extend(current.pool.submit(help_out) for _ in range(helpers))
        work()
        wait(futures)
    except CancelledError:
        if not failures:
            raise
    finally:
        current.stopping = True
        wait(futures)
        current.busy = current.stopping = False
    if failures:
        raise failures[0]


def spans(length: int, size: int) -> list[slice]:
    """Cut `range(length)` into consecutive slices of at most `size`."""
    size = max(1, size)
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
