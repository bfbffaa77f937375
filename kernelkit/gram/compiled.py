"""How compiled solvers reach a Gram operator.

An operator that is compiled itself offers a task (`jit/pointers.py`). Any other is called back in
Python. A task covers the `POINTS` from its start to its stop, against the `ROWS` from `TOP` to
`BOTTOM`. If `FACTORS` has no rows, it writes the entries to `OUT`, and fails if one is not finite.
Otherwise it adds FACTORS @ entries to `OUT`, which is then in float64.
"""

import ctypes
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kernelkit.arrays import Indices
from kernelkit.runtime.jit.compiler import subroutine
from kernelkit.runtime.jit.pointers import Integers, address_of, record_reader
from kernelkit.runtime.jit.spin_pool import JOB, Crew, share_out

if TYPE_CHECKING:
    from kernelkit.gram.operator import Gram

#: Where a job describes its arrays, and where it holds its numbers. With `MIRRORED`, the rows and
#: the points are the same, and an entry may count for its image too; images' products go to IMAGES.
ROWS, POINTS, FACTORS, OUT, IMAGES, TOP, BOTTOM, MIRRORED = 0, 3, 6, 9, 12, 15, 16, 17

#: Tasks start at multiples of this, and a product may write that much past its last point.
UNIT = 64

_TASK_TIME = 2e4  # nanoseconds
_MIRROR_FROM = 0.3  # nanoseconds an entry; below it, computing one is as quick as copying it


class CompiledTask(NamedTuple):
    """A task's address, a row of context for each thread, and the arrays that those describe."""

    task: int
    contexts: Indices
    arrays: Any


class Port(NamedTuple):
    """An operator as compiled code holds it. A callback has no contexts."""

    task: int
    contexts: Integers
    stride: int
    cost: float


_port_at = record_reader(Port)


def open_port(gram: "Gram", crew: Crew, dtype: Any, native: bool) -> int:
    """The address of a port to a symmetric operator, with blocks and factors in `dtype`."""
    if native:
        task, contexts, arrays = gram.compiled_task(crew.size)
        return crew.hold(Port(task, contexts, contexts.strides[0], gram.cost), arrays)
    job = crew.board[JOB:]

    def answer() -> None:
        points = _array(job, POINTS, np.intp)[0].copy()
        if job[FACTORS + 1]:
            factors = _array(job, FACTORS, dtype)[0].astype(np.float64)
            product = gram.matmul(factors, points, _array(job, ROWS, np.intp)[0].copy())
            _array(job, OUT, np.float64)[0, : len(points)] = product
        else:
            with np.errstate(over="ignore"):
                _array(job, OUT, dtype)[:, : len(points)] = gram.block(points, points)

    return crew.hold(Port(crew.callback(answer), 0, 0, gram.cost))


def _array(job: Indices, place: int, dtype: Any) -> Any:
    address, height, width = job[place : place + 3].tolist()
    height = 1 if place in (ROWS, POINTS) else height
    memory = ctypes.c_char * (height * width * np.dtype(dtype).itemsize)
    return np.frombuffer(memory.from_address(address), dtype).reshape(height, width)


@subroutine
def request(
    board: Any, place: int, rows: int, height: int, points: int, width: int, factors: int, out: int,
    stride: int,
) -> float:  # fmt: skip
    """Have a block written or, with `factors`, a product added. Arrays are given by address.

    A block is square, and its rows are `stride` apart. Returns a rough time in nanoseconds.
    """
    port = _port_at(place)
    board[JOB + ROWS], board[JOB + ROWS + 1], board[JOB + ROWS + 2] = rows, height, height
    board[JOB + POINTS], board[JOB + POINTS + 1], board[JOB + POINTS + 2] = points, width, width
    board[JOB + FACTORS], board[JOB + FACTORS + 2] = factors, height
    board[JOB + FACTORS + 1], board[JOB + OUT + 1] = (1, 1) if factors else (0, height)
    board[JOB + OUT], board[JOB + OUT + 2], board[JOB + BOTTOM] = out, stride, height
    board[JOB + MIRRORED] = not factors and port.cost > _MIRROR_FROM
    cost: float = height * port.cost + 5
    step = UNIT * (1 + int(_TASK_TIME / (UNIT * cost))) if port.stride else width
    share_out(board, port.task, address_of(port.contexts), port.stride, width, step, cost)
    return width * cost
