"""Threads among which compiled code shares out tasks, without going through Python.

Waking a sleeping thread takes longer than many such tasks do, so the helper threads spin on a
shared counter for as long as the compiled call lasts.
"""

import ctypes
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from kernelkit.runtime.jit.compiler import ZERO, subroutine
from kernelkit.runtime.jit.pointers import (
    Function,
    atomic_add,
    atomic_read,
    atomic_swap,
    call,
    invoke,
    shared_counter,
)
from kernelkit.runtime.jit.records import Callee, Integers, Record, Records, Untyped, compile_entry
from kernelkit.runtime.threads import checkpoint, run_with_helpers
from kernelkit.tuning import (
    POOL_CALLER_SPINS,
    POOL_HELPER_SPINS,
    POOL_POLL_TIME,
    POOL_SPANS_A_THREAD,
)

if sys.platform == "win32":
    _yield_core = ctypes.windll.kernel32.SwitchToThread
else:
    _yield_core = ctypes.CDLL(None).sched_yield
_as_callback = ctypes.CFUNCTYPE(ctypes.c_ssize_t)


class Task(Record):
    """A `function(context, job, start, stop)` that returns 0 on failure, and each thread's context.

    The context holds the function's data and scratch memory. The job says what is wanted this time.
    """

    function: Callee
    contexts: Records


class SpinPool(Record):
    """The calling thread and `threads` − 1 helpers. `poll` is called now and then."""

    threads: int
    poll: Callee
    yield_core: Callee
    waiting: Integers  # the number of spans that no thread has taken
    finished: Integers  # the number of spans that are done
    dismissed: Integers
    # The work that is being shared out: `range(start, stop)`, in spans of `span`.
    task: Task = None  # type: ignore[assignment]
    job: Untyped = None
    start: int = 0
    stop: int = 0
    span: int = 0
    failed: bool = False  # a task has returned 0
    cancelled: bool = False  # Python has raised an exception
    time: float = 0.0  # nanoseconds of work, estimated from counts of operations
    time_since_poll: float = 0.0

    def __init__(self, threads: int, poll: Callable[[], None]) -> None:
        def check_in() -> None:
            checkpoint()
            poll()

        super().__init__(
            threads=threads,
            yield_core=_yield_core,
            waiting=shared_counter(),
            finished=shared_counter(),
            dismissed=shared_counter(),
        )
        self._failures: list[BaseException] = []
        self.poll = self.callback(check_in)  # this needs the memory to exist
        # Only the address: `memory` would keep the callback, which keeps `memory` and the matrix.
        self.memory.poll = ctypes.c_ssize_t.from_buffer(self.poll).value

    def callback(self, action: Callable[[], None]) -> Function:
        """A C function that calls `action`. If that raises, so does `run`."""
        answers = _answers(action, self.memory, self._failures)
        next(answers)
        return _as_callback(answers.__next__)

    def run(self, function: Function, *records: Record) -> None:
        """Call a compiled function, while the helpers wait for what it shares out."""
        if self.threads == 1:
            call(function, *records)
        else:
            run_with_helpers(
                partial(call, function, *records),
                partial(call, compile_entry(_help), self),
                self.threads - 1,
                dismiss=partial(self.dismissed.fill, 1),
            )
        if self._failures:
            raise self._failures.pop()


def _answers(action: Callable[[], None], pool: Any, failures: list[Any]) -> Iterator[int]:
    """A generator, since Ctrl-C would strike a function on entry, before its `try` could see it."""
    try:
        while True:
            yield 1
            action()
    except GeneratorExit:
        raise
    except BaseException as failure:
        failures.append(failure)
        pool.cancelled = True
    while True:
        yield 0


@subroutine
def _take_spans(pool: SpinPool, thread: int) -> None:
    while atomic_read(pool.waiting) > 0:
        number = atomic_add(pool.waiting, -1) - 1
        if number >= 0:
            start = pool.start + number * pool.span
            stop = min(start + pool.span, pool.stop)
            if not invoke(pool.task.function, pool.task.contexts[thread], pool.job, start, stop):
                pool.failed = True
            atomic_add(pool.finished, 1)


def _help(pool: SpinPool, thread: int) -> int:
    while not atomic_read(pool.dismissed):
        for _ in range(POOL_HELPER_SPINS):
            if atomic_read(pool.waiting) > 0:
                _take_spans(pool, thread)
        invoke(pool.yield_core)
    return 1


@subroutine
def spend(pool: SpinPool, nanoseconds: float) -> None:
    """Count work done, and let Python have its turn when that is due."""
    pool.time += nanoseconds
    pool.time_since_poll += nanoseconds
    if pool.time_since_poll > POOL_POLL_TIME:
        pool.time_since_poll = 0.0
        invoke(pool.poll)


@subroutine
def share_out(pool: SpinPool, task: Task, job: Any, length: int, span: int, cost: float) -> None:
    """Run a task on `range(length)` in spans, the last first, and wait for all of them.

    An item takes `cost` nanoseconds. Long work is done in batches, with a poll between them.
    """
    pool.task, pool.job, pool.span = task, job, span
    batch = span * pool.threads * (POOL_SPANS_A_THREAD + int(POOL_POLL_TIME / (span * cost + 1)))
    pool.stop = 0
    while pool.stop < length and not pool.cancelled:
        pool.start, pool.stop = pool.stop, min(pool.stop + batch, length)
        count = (pool.stop - pool.start + span - 1) // span
        pool.finished[0] = 0
        atomic_swap(pool.waiting, count)
        _take_spans(pool, ZERO)
        spins = 0
        while atomic_read(pool.finished) < count:
            spins += 1
            if spins % POOL_CALLER_SPINS == 0:
                invoke(pool.yield_core)
        spend(pool, (pool.stop - pool.start) * cost)
