"""Holding BLAS to one thread while our own threads work. Its idle threads spin, and take cores."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS before the controller looks for it)
from threadpoolctl import OpenBLASController, ThreadpoolController


@cache
def _libraries() -> list[Any]:
    """Those that can use threads. One built without them (cvxopt's BLAS) is no user's limit."""
    return [
        library
        for library in ThreadpoolController().lib_controllers
        if library.info().get("threading_layer") not in ("disabled", "sequential")
    ]


@cache
def _blas(process_wide: bool) -> list[Any]:
    """The BLAS libraries with one limit for the whole process, or those with one a thread."""
    return [
        library
        for library in _libraries()
        if library.user_api == "blas"
        and process_wide
        == (library.internal_api != "mkl" and library.info().get("threading_layer") != "openmp")
    ]


def _set_limits(libraries: Sequence[Any], limits: Sequence[int]) -> list[int]:
    """Set limits, and return the earlier ones."""
    earlier = [library.num_threads for library in libraries]
    # threadpoolctl obeys only the first thread that set a limit, but any of ours may be the last.
    OpenBLASController.clear_controlling_thread(force=True)
    for library, limit in zip(libraries, limits, strict=True):
        library.set_num_threads(limit)
    OpenBLASController.clear_controlling_thread()
    return earlier


@contextmanager
def thread_limit(limit: int) -> Iterator[None]:
    """Limit the libraries that keep a limit for each thread, in this thread."""
    libraries = _blas(process_wide=False)
    earlier = _set_limits(libraries, [limit] * len(libraries)) if libraries else []
    try:
        yield
    finally:
        if libraries:
            _set_limits(libraries, earlier)


class _Guard:
    """Holds the process-wide libraries to one thread while it has any holders.

    Overlapping `threadpool_limits` blocks in two threads would each restore what the other had set,
    and leave BLAS on one thread for good.

    Attributes
    ----------
    allowed : the user's limit on threads, as it was when the first holder came
    """

    def __init__(self) -> None:
        self.lock, self.holders, self.allowed = threading.Lock(), 0, 1
        self.earlier: list[int] = []

    def acquire(self) -> None:
        with self.lock:
            if not self.holders:
                limits = [library.num_threads for library in _libraries()]
                self.allowed = min(limits) if limits else os.cpu_count() or 1
                shared = _blas(process_wide=True)
                self.earlier = _set_limits(shared, [1] * len(shared))
            self.holders += 1

    def release(self) -> None:
        with self.lock:
            self.holders -= 1
            if not self.holders:
                _set_limits(_blas(process_wide=True), self.earlier)

    def forget_other_threads(self) -> None:
        """Start afresh in a forked child, where the holders no longer exist."""
        if self.holders:
            _set_limits(_blas(process_wide=True), self.earlier)
        self.lock, self.holders = threading.Lock(), 0


guard = _Guard()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=guard.forget_other_threads)
