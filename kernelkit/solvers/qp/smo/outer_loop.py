"""SMO from start to finish in compiled code: descents, and the measurements between them."""

import math
from typing import NamedTuple

import numpy as np

from kernelkit.runtime.jit.compiler import ZERO, subroutine
from kernelkit.runtime.jit.pointers import Doubles, Integers, atomic_add, record_reader
from kernelkit.runtime.jit.spin_pool import CANCELLED, FAILED
from kernelkit.solvers.qp.box import goal_for, measure_point
from kernelkit.solvers.qp.smo.active_set import EVERYTHING, SAMPLE, VIOLATORS, activate
from kernelkit.solvers.qp.smo.block_descent import descend
from kernelkit.solvers.qp.smo.residuals import refresh_exactly, refresh_roughly
from kernelkit.solvers.qp.smo.workspace import workspace_at

GAP, NOISE, INTERCEPT, OBJECTIVE, STEPS, TIME = range(6)
_STAGED_FROM = 6000  # variables
_MOST_MEASUREMENTS = 8  # in float32; a problem that needs more needs float64


class Orders(NamedTuple):
    """A queue of problems, from which all threads take their next by counting up `claimed`."""

    queue: Integers
    length: int
    claimed: Integers
    starts: Integers  # these five are the fields of `Problems`
    points: Integers
    targets: Doubles
    lower: Doubles
    upper: Doubles
    beta: Doubles
    budgets: Doubles
    outcomes: Doubles
    rounding: Doubles  # for each point: the exact operator's, and the root of the fast one's
    roughness: Doubles
    exact: int  # the addresses of their ports
    fast: int
    tol: float
    blur: float


_orders_at = record_reader(Orders)


def attempt_each(given: int, table: int) -> int:
    """Work through the `Orders` at one address, in the `Workspace` at another."""
    orders, work = _orders_at(given), workspace_at(table)
    board, beta, blur = work.board, work.beta, orders.blur
    while not board[CANCELLED]:
        ticket = atomic_add(orders.claimed, 0, 1)
        if ticket >= orders.length:
            break
        number, board[FAILED] = orders.queue[ticket], 0
        first, size = orders.starts[number], orders.starts[number + 1] - orders.starts[number]
        twins, cold, total = _take_up(given, table, first, size)
        outcomes, row, budget = orders.outcomes, number * (TIME + 1), orders.budgets[number]
        stage = ZERO + (EVERYTHING if size < _STAGED_FROM else SAMPLE if cold else VIOLATORS)
        active, measurements, stuck = ZERO, 0, False
        slop, last_gap = 0.0 if blur else np.inf, np.inf
        time = drift = noise = 0.0
        while not board[CANCELLED]:
            squared_distance = gap = b = 0.0
            if blur:
                time += refresh_roughly(table, orders.fast, size, active, twins)
                for k in range(size):
                    squared_distance += (beta[k] - work.exact_at[k]) * (beta[k] - work.exact_at[k])
            if cold or blur:
                gap, _, b, _ = _measure(table, size)
            reach = max(goal_for(orders.tol, noise), 4 * blur * math.sqrt(squared_distance))
            if stuck or time > budget or not gap > reach:
                _restore_sum(table, size, total)
                slop, spent = refresh_exactly(
                    table, orders.exact, size, twins, drift > 1e-10, orders.roughness, slop
                )
                gap, noise, b, outcomes[row + OBJECTIVE] = _measure(table, size)
                gap = np.nan if math.isnan(slop) or board[FAILED] else gap
                time, measurements, drift = time + spent, measurements + 1, drift + noise
                outcomes[row + GAP], outcomes[row + NOISE] = gap, noise
                outcomes[row + INTERCEPT], outcomes[row + TIME] = b, time
                stalled = measurements == _MOST_MEASUREMENTS or gap > last_gap if blur else stuck
                if stalled or time > budget or not gap > goal_for(orders.tol, noise):
                    for k in range(0 if math.isnan(gap) else size):
                        orders.beta[first + k] = beta[k]
                    break
                last_gap, squared_distance = gap, 0.0
            outcomes[row + GAP], cold = gap, False
            aim = gap / 4 if stage == SAMPLE else gap / 10 if stage == VIOLATORS else 0.0
            active, steps, spent = descend(
                table, orders.fast, size, activate(table, size, stage, b), twins,
                max(aim, 0.9 * goal_for(orders.tol, noise)), blur, squared_distance, budget - time,
            )  # fmt: skip
            outcomes[row + STEPS] += steps
            stuck = (steps == 0) & (stage == EVERYTHING) | (board[FAILED] != 0)
            time, stage = time + spent + 20 * size + 1e4, min(stage + 1, EVERYTHING)
    return 1


@subroutine
def _take_up(given: int, table: int, first: int, size: int) -> tuple[int, bool, float]:
    """Copy a problem in. Returns its number of repeated points, whether all is 0, and its sum."""
    orders, work = _orders_at(given), workspace_at(table)
    twins, cold, total, last = 0, True, 0.0, -1
    for k in range(size):
        point, beta = orders.points[first + k], orders.beta[first + k]
        work.points[k], work.beta[k], work.rounding[k] = point, beta, orders.rounding[point]
        work.lower[k], work.upper[k] = orders.lower[first + k], orders.upper[first + k]
        work.targets[k] = work.rough[k] = orders.targets[first + k]
        work.rough_at[k], work.exact_at[k], work.exact[k] = 0, 0, np.nan
        twins, cold, total, last = twins + (point == last), cold & (beta == 0), total + beta, point
    return twins, cold, total


@subroutine
def _measure(table: int, size: int) -> tuple[float, float, float, float]:
    w = workspace_at(table)
    return measure_point(w.beta, w.rough, w.targets, w.lower, w.upper, w.rounding, size)


@subroutine
def _restore_sum(table: int, size: int, total: float) -> None:
    """Millions of steps let the sum drift. A free variable makes up for it."""
    work, missing, magnitude = workspace_at(table), total, 0.0
    for k in range(size):
        missing, magnitude = missing - work.beta[k], magnitude + abs(work.beta[k])
    for k in range(size if abs(missing) > 1e-13 * magnitude else 0):
        if work.lower[k] + abs(missing) < work.beta[k] < work.upper[k] - abs(missing):
            work.beta[k] += missing
            return
