"""Holding BLAS to one thread while our own threads work. Its idle threads spin, and take cores."""

import os
import threading
import time
from collections.abc import Iterable
from functools import cache
from typing import Any, TypeAlias

import numpy as np
import scipy.linalg  # loads SciPy's BLAS before the controller looks for it
from threadpoolctl import OpenBLASController, ThreadpoolController

from kernelkit.tuning import BLAS_TRIAL_ORDER, BLAS_TRIAL_REPEATS, BLAS_TRIAL_TIME

#: For each of threadpoolctl's library controllers, a number of threads.
Limits: TypeAlias = dict[Any, int]


@cache
def _libraries() -> list[Any]:
    """Those that can use threads. One built without them (cvxopt's BLAS) is no user's limit."""
    return [
        library
        for library in ThreadpoolController().lib_controllers
        if library.info().get("threading_layer") not in ("disabled", "sequential")
    ]


@cache
def _blas(per_thread: bool) -> list[Any]:
    """The BLAS libraries with a limit for each thread, or those with one for the whole process."""
    return [
        library
        for library in _libraries()
        if library.user_api == "blas"
        and per_thread
        == (library.internal_api == "mkl" or library.info().get("threading_layer") == "openmp")
    ]


def _read_limits(libraries: Iterable[Any]) -> Limits:
    return {library: library.num_threads for library in libraries}


def _set_limits(limits: Limits) -> None:
    for library, limit in limits.items():
        library.set_num_threads(limit)


def limit_this_thread(threads: int) -> None:
    """Set the limit of the libraries that keep one for each thread."""
    _set_limits(dict.fromkeys(_blas(per_thread=True), threads))


def threads_have_cores() -> bool:
    """Whether BLAS's threads answer at once. Two on one core spin for a time slice at each step."""
    matrix = np.ones((BLAS_TRIAL_ORDER, BLAS_TRIAL_ORDER), order="F")
    for _ in range(BLAS_TRIAL_REPEATS):
        start = time.perf_counter_ns()
        scipy.linalg.blas.dsymv(1.0, matrix, matrix[:, 0])
        if time.perf_counter_ns() - start < BLAS_TRIAL_TIME:
            return True
    return False


class _Guard:
    """Keeps the user's limits while any thread holds BLAS, and puts them back after the last.

    Overlapping `threadpool_limits` blocks in two threads would each restore what the other had set,
    and leave BLAS on one thread for good.

    Each limit is recorded before it is changed, and forgotten only after it is restored. So
    `release` completes whatever Ctrl-C has cut short, be it `hold` or another `release`.

    Attributes
    ----------
    allowed : the user's limit on threads, as it was when the first holder came
    holders : for each thread that holds BLAS, the limits of the per-thread libraries before it did
    """

    def __init__(self) -> None:
        self.allowed = 1
        self.holders: dict[int, Limits] = {}
        self._process_limits: Limits = {}
        self._lent_to: int | None = None  # the holder for which BLAS has its threads back
        self.lock = threading.RLock()

    def hold(self) -> None:
        """Limit BLAS to one thread, until this thread and all other holders have released it."""
        with self.lock:
            if not self.holders:
                limits = _read_limits(_libraries())
                self.allowed = min(limits.values(), default=0) or os.cpu_count() or 1
                self._process_limits = {each: limits[each] for each in _blas(per_thread=False)}
            self.holders[threading.get_ident()] = _read_limits(_blas(per_thread=True))
            self._limit(1)

    def release(self) -> None:
        """End this thread's hold, if it has one."""
        holder = threading.get_ident()
        with self.lock:
            if holder in self.holders:
                self.take_back()
                _set_limits(self.holders[holder])
                if len(self.holders) == 1:
                    self._set_process_limits(self._process_limits)
                del self.holders[holder]

    def lend(self, threads: int) -> None:
        """Let BLAS use so many threads until `take_back`, if this thread is the only holder."""
        with self.lock:
            if len(self.holders) == 1:
                self._lent_to = threading.get_ident()
                self._limit(threads)

    def take_back(self) -> None:
        """Undo this thread's `lend`."""
        with self.lock:
            if self._lent_to == threading.get_ident():
                self._limit(1)
                self._lent_to = None

    def _limit(self, threads: int) -> None:
        self._set_process_limits(dict.fromkeys(self._process_limits, threads))
        limit_this_thread(threads)

    @staticmethod
    def _set_process_limits(limits: Limits) -> None:
        # threadpoolctl obeys only the first thread that set a limit, but any may be our last.
        OpenBLASController.clear_controlling_thread(force=True)
        _set_limits(limits)
        OpenBLASController.clear_controlling_thread()

    def before_fork(self) -> None:
        """Wait for BLAS's threads: OpenBLAS ends them at a fork, even in the middle of a call."""
        self.lock.acquire()
        while self._lent_to not in (None, threading.get_ident()):
            threading.Condition(self.lock).wait(0.01)

    def after_fork_in_child(self) -> None:
        """Start afresh: the other threads do not exist here."""
        if self.holders:
            self._set_process_limits(self._process_limits)
        _set_limits(self.holders.get(threading.get_ident(), {}))
        self.holders.clear()
        self._lent_to = None
        self.lock.release()


guard = _Guard()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=guard.before_fork,
        after_in_parent=guard.lock.release,
        after_in_child=guard.after_fork_in_child,
    )
