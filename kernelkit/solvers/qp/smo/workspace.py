"""The memory in which compiled SMO solves one problem after another."""

from typing import Any, NamedTuple

import numpy as np

from kernelkit.gram.compiled import UNIT, request
from kernelkit.runtime.jit.compiler import subroutine
from kernelkit.runtime.jit.pointers import Doubles, Integers, Singles, address_of, record_reader

#: The most variables in a block. A problem that is at most half as large again is one block.
LARGEST_BLOCK = 1344


class Workspace(NamedTuple):
    """Pointers to arrays with room for the largest problem."""

    board: Integers
    take_steps: int  # the address of the inner loop
    single: int  # whether descents are in float32
    tile: int  # the address of the block's matrix, and of four rows of workings after it
    # Each variable:
    points: Integers
    targets: Doubles
    lower: Doubles
    upper: Doubles
    rounding: Doubles
    beta: Doubles
    rough: Doubles  # the residuals at `rough_at`
    rough_at: Doubles
    exact: Doubles  # the float64 residuals at `exact_at`, or NaN
    exact_at: Doubles
    # The active variables, side by side:
    active: Integers
    active_points: Integers
    residual: Doubles
    no_rise: Doubles  # infinite at the upper bound, and otherwise 0
    no_fall: Doubles
    entered: Doubles  # the round in which each last entered a block
    # The block's places among those, and its variables:
    chosen: Integers
    block_beta: Doubles
    scores: Singles
    # The operands of a product:
    rows: Integers
    columns: Integers
    changes: Doubles
    product: Doubles


workspace_at = record_reader(Workspace)


def allocate(count: int, dtype: Any) -> tuple[list[int], Any]:
    """The addresses from `tile` on, for problems of up to `count` variables, and their memory."""
    length, side = (count + 2 * UNIT) // 8 * 64, min(count, 3 * LARGEST_BLOCK // 2) + 32
    arrays = len(Workspace._fields) - Workspace._fields.index("points")
    memory = np.empty(64 + arrays * length + side * (side + 4) * np.dtype(dtype).itemsize, np.uint8)
    first = (memory.ctypes.data + 63) // 64 * 64
    return [first + arrays * length, *range(first, first + arrays * length, length)], memory


@subroutine
def add_column(columns: Any, changes: Any, count: int, point: int, change: float) -> int:
    """Add to the `count` columns of the next product. Neighbours at one point share a column."""
    if change == 0:
        return count
    if count and columns[count - 1] == point:
        changes[count - 1] += change
        return count
    columns[count], changes[count] = point, change
    return count + 1


@subroutine
def multiply(table: int, port: int, single: int, count: int, columns: int, twins: int) -> float:
    """Set `product` to the matrix between `count` active points and the columns, times `changes`.

    `twins` says that neighbours may be at one point. Returns a rough time in nanoseconds.
    """
    work = workspace_at(table)
    rows = points = work.active_points
    distinct, factors = count, address_of(work.scores) if single else address_of(work.changes)
    if twins:
        rows, distinct, last = work.rows, 0, -1
        for k in range(count):
            rows[distinct] = points[k]
            distinct, last = distinct + (points[k] != last), points[k]
    for k in range(count + UNIT):
        work.product[k] = 0
    if not (count and columns):
        return 0.0
    for k in range(columns * single):
        work.scores[k] = work.changes[k]
    time: float = request(
        work.board, port, address_of(work.columns), columns, address_of(rows), distinct, factors,
        address_of(work.product), distinct + UNIT,
    )  # fmt: skip
    for k in range(count - 1 if twins else 0, 0, -1):
        work.product[k] = work.product[distinct - 1]
        distinct -= points[k] != points[k - 1]
    return time
