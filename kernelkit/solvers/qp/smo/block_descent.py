"""Block SMO: pick a block of variables, solve it on its own square tile, update the rest.

The block scheme follows ThunderSVM (Wen, Shi, Li, He and Chen, 2018), and setting aside variables
that have settled on a bound follows Joachims (1999).
"""

import math

from kernelkit.gram.compiled import request
from kernelkit.runtime.jit.compiler import ZERO, subroutine
from kernelkit.runtime.jit.pointers import address_of, invoke
from kernelkit.runtime.jit.spin_pool import CANCELLED, FAILED, spend
from kernelkit.solvers.qp.smo.active_set import choose, survey
from kernelkit.solvers.qp.smo.workspace import LARGEST_BLOCK, add_column, multiply, workspace_at

_SMALLEST_BLOCK, _USUAL_BLOCK = 128, 512
_INNER_SHARE = 0.2  # of the gap; solving a block further is undone by the next one
_WHOLE_SHARE = 0.01  # if there is no other block; it then pays to set variables aside again
_VECTOR = 16  # blocks are filled up to a multiple, with variables that can't move
_STEP_COST = 0.25  # nanoseconds for each variable of a block, in float32


@subroutine
def descend(
    table: int, port: int, total: int, count: int, twins: int, goal: float, blur: float,
    squared_distance: float, budget: float,
) -> tuple[int, int, float]:  # fmt: skip
    """Improve the `count` active variables among `total`, until their gap seems within `goal`.

    It only seems so: variables set aside are not looked at again, and the entries may be off by
    `blur`, which adds up over the distance from the last exact residuals. It stops early when the
    time `budget` is spent. Returns the number still active, the number of steps, and the time.
    """
    work = workspace_at(table)
    board, chosen, rows = work.board, work.chosen, address_of(work.rows)
    usual = min(max(3 * int(math.sqrt(total)), _SMALLEST_BLOCK), _USUAL_BLOCK)
    steps, turn, time = 0, 0.0, 0.0
    while time < budget and not board[CANCELLED]:
        top, bottom, free, count = survey(table, count)
        gap, turn = top - bottom, turn + 1
        if not gap > max(goal, 4 * blur * math.sqrt(abs(squared_distance))):
            break
        size = min((max(usual, free) + 32) // 64 * 64, LARGEST_BLOCK)
        whole = count <= 3 * size // 2
        size = count if whole else choose(table, count, size, top, bottom, turn)
        padded = (size + _VECTOR - 1) // _VECTOR * _VECTOR
        for slot in range(padded):
            chosen[slot] = chosen[size - 1] if slot >= size else slot if whole else chosen[slot]
            work.rows[slot] = work.active_points[chosen[slot]]
        stride = padded | _VECTOR  # at a power of two, a column would hit the same few cache sets
        time += request(board, port, rows, padded, rows, padded, ZERO, work.tile, stride)
        if board[FAILED] or board[CANCELLED]:
            break
        aim = max(goal, _WHOLE_SHARE * gap) if whole else max(0.9 * goal, _INNER_SHARE * gap)
        most, middle = (100 if whole else 20) * size, top / 2 + bottom / 2
        taken = invoke(work.take_steps, table, size, padded, stride, most, aim, middle)
        own_time = taken * (padded * (2 - work.single) * _STEP_COST + 30) + 5 * count
        spend(board, own_time)
        steps, time, columns, moved = steps + taken, time + own_time, ZERO, False
        for slot in range(size):
            k, new = work.active[chosen[slot]], work.block_beta[slot]
            change, work.beta[k] = new - work.beta[k], new
            columns = add_column(work.columns, work.changes, columns, work.rows[slot], change)
            squared_distance += change * (2 * (new - work.exact_at[k]) - change)
            moved |= change != 0
            if whole:
                work.residual[slot] = work.product[slot]
        if not moved:
            break
        if not whole:
            time += multiply(table, port, work.single, count, columns, twins)
            for k in range(count):
                work.residual[k] -= work.product[k]
    return count, steps, time
