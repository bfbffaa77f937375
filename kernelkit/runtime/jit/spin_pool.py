"""Threads to which compiled code hands tasks, without going through Python.

Waking a sleeping thread takes longer than many such tasks do, so the helpers spin on a shared
array, the *board*, for as long as the compiled call lasts.
"""

import ctypes
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from kernelkit.runtime.jit.compiler import ZERO, compile_callback, subroutine
from kernelkit.runtime.jit.pointers import (
    address_of,
    atomic_add,
    atomic_read,
    atomic_swap,
    invoke,
    pack,
)
from kernelkit.runtime.threads import checkpoint, run_with_helpers

# What the helpers watch has a cache line to itself.
_WAITING, _DISMISSED, _YIELD, _SIZE, _FINISHED = 0, 1, 2, 3, 16
_TASK, _CONTEXTS, _STRIDE, _START, _STOP, _STEP, _POLL, _SINCE_POLL = range(32, 40)

#: Places on the board: a task has failed; Python has raised; the table that tasks get as their job.
FAILED, CANCELLED, JOB = 40, 41, 48

_POLL_EVERY = 20_000_000  # nanoseconds of work
_SPINS = 2000  # before a waiting thread offers its core to others

if sys.platform == "win32":
    _give_way = ctypes.windll.kernel32.SwitchToThread
else:
    _give_way = ctypes.CDLL(None).sched_yield
_GIVE_WAY = ctypes.cast(_give_way, ctypes.c_void_p).value or 0
_on_two = ctypes.CFUNCTYPE(*[ctypes.c_ssize_t] * 3)
_as_callback = ctypes.CFUNCTYPE(ctypes.c_ssize_t)


class Crew:
    """A thread that runs compiled code, and `size` − 1 helpers. `poll` is called now and then."""

    def __init__(self, size: int, poll: Callable[[], None]) -> None:
        self.size, self.board = size, np.zeros(JOB + 24, dtype=np.intp)
        self.kept: list[Any] = []  # whatever compiled code knows only by its address
        self._failures: list[BaseException] = []

        def check_in() -> None:
            checkpoint()
            poll()

        self.board[_SIZE] = size
        self.board[_YIELD], self.board[_POLL] = _GIVE_WAY, self.callback(check_in)

    def callback(self, action: Callable[[], None]) -> int:
        """The address of a C function that calls `action`. If that raises, so does `run`."""
        answers = _answers(action, self.board, self._failures)
        next(answers)
        self.kept.append(_as_callback(answers.__next__))
        return ctypes.c_void_p.from_buffer(self.kept[-1]).value or 0

    def hold(self, record: tuple[Any, ...], *more: Any) -> int:
        """The address of a record. It lasts as long as the crew does, and so do `more` objects."""
        self.kept += [record, more, packed := pack(record)]
        return int(packed.ctypes.data)

    def run(self, function: int, first: int, second: int) -> None:
        """Call the C function at an address, on two integers."""
        if self.size == 1:
            _on_two(function)(first, second)
        else:
            serve = _on_two(compile_callback(_serve, "intp(CPointer(intp), intp)"))
            run_with_helpers(
                partial(_on_two(function), first, second), partial(serve, self.board.ctypes.data),
                self.size - 1, dismiss=partial(self.board.put, _DISMISSED, 1),
            )  # fmt: skip
        if self._failures:
            raise self._failures.pop()


def _answers(action: Callable[[], None], board: Any, failures: list[Any]) -> Iterator[int]:
    """A generator, since Ctrl-C would strike a function on entry, before its `try` could see it."""
    try:
        while True:
            yield 1
            action()
    except GeneratorExit:
        raise
    except BaseException as failure:
        failures.append(failure)
        board[CANCELLED] = 1
    while True:
        yield 0


@subroutine
def _take_tasks(board: Any, thread: Any) -> None:
    while atomic_read(board, _WAITING) > 0:
        ticket = atomic_add(board, _WAITING, -1)
        if ticket > 0:
            start = board[_START] + (ticket - 1) * board[_STEP]
            context = board[_CONTEXTS] + thread * board[_STRIDE]
            job = address_of(board) + 8 * JOB
            if not invoke(
                board[_TASK], context, job, start, min(start + board[_STEP], board[_STOP])
            ):
                board[FAILED] = 1
            atomic_add(board, _FINISHED, 1)


def _serve(board: Any, thread: int) -> int:
    while not atomic_read(board, _DISMISSED):
        for _ in range(_SPINS):
            if atomic_read(board, _WAITING) > 0:
                _take_tasks(board, thread)
        invoke(board[_YIELD])
    return 1


@subroutine
def spend(board: Any, nanoseconds: float) -> None:
    """Count work done, and let Python have its turn when that is due."""
    board[_SINCE_POLL] += int(nanoseconds)
    if board[_SINCE_POLL] > _POLL_EVERY:
        board[_SINCE_POLL] = 0
        invoke(board[_POLL])


@subroutine
def share_out(
    board: Any, task: int, contexts: int, stride: int, length: int, step: int, cost: float
) -> None:
    """Run a task on `range(length)` in spans of `step`, the last first, and wait for all of them.

    Each thread has its own context, `stride` bytes on from the last. An item takes `cost` ns.
    """
    board[_TASK], board[_CONTEXTS], board[_STRIDE], board[_STEP] = task, contexts, stride, step
    batch = step * board[_SIZE] * (8 + int(_POLL_EVERY / (step * cost + 1)))
    start = ZERO
    while start < length and not board[CANCELLED]:
        stop = min(start + batch, length)
        board[_START], board[_STOP], board[_FINISHED] = start, stop, 0
        count, spins = (stop - start + step - 1) // step, 0
        atomic_swap(board, _WAITING, count)
        _take_tasks(board, ZERO)
        while atomic_read(board, _FINISHED) < count:
            spins += 1
            if spins % (50 * _SPINS) == 0:
                invoke(board[_YIELD])
        spend(board, (stop - start) * cost)
        start = stop
