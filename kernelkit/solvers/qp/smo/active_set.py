"""The variables that block SMO has not set aside, and the choice of a block among them."""

from typing import Any

import numpy as np

from kernelkit.runtime.jit.compiler import inlined, reinterpret, subroutine
from kernelkit.solvers.qp.smo.workspace import workspace_at

#: A large problem is first solved roughly on a sample, and then on those that violate that answer.
SAMPLE, VIOLATORS, EVERYTHING = range(3)


@subroutine
def activate(table: int, size: int, stage: int, intercept: float) -> int:
    """Make a stage's variables the active ones, and count them."""
    work, count = workspace_at(table), 0
    for k in range(size):
        r, can_rise, can_fall = (
            work.rough[k],
            work.beta[k] < work.upper[k],
            work.beta[k] > work.lower[k],
        )
        work.active[count], work.active_points[count] = k, work.points[k]
        work.residual[count], work.entered[count] = r, 0
        work.no_rise[count] = 0.0 if can_rise else np.inf
        work.no_fall[count] = 0.0 if can_fall else np.inf
        violates = (can_rise & (r >= intercept)) | (can_fall & (r <= intercept))
        count += k % 16 < 2 if stage == SAMPLE else violates | (stage == EVERYTHING)
    return count


@inlined
def _flipped(bits: Any) -> Any:
    """Turns a float's bits into an integer that sorts as the float does, and back."""
    return bits ^ ((bits >> 63) & (2**63 - 1))


@subroutine
def survey(table: int, count: int) -> tuple[float, float, int, int]:
    """Set aside the variables that can't be half of a violating pair, if they are many.

    Returns the highest residual that can rise (NaN after an overflow), the lowest that can fall,
    the number of free variables, and the number still active.
    """
    work = workspace_at(table)
    residual, no_rise, no_fall = work.residual, work.no_rise, work.no_fall
    highest = lowest = _flipped(reinterpret(-np.inf, np.int64))
    free = broken = kept = at = 0
    for k in range(count):
        highest = max(highest, _flipped(reinterpret(residual[k] - no_rise[k], np.int64)))
        lowest = max(lowest, _flipped(reinterpret(-residual[k] - no_fall[k], np.int64)))
        free += no_rise[k] + no_fall[k] == 0
        broken += not abs(residual[k]) < np.inf
    top = np.nan if broken else reinterpret(_flipped(highest), np.float64)
    bottom = -reinterpret(_flipped(lowest), np.float64)
    for k in range(count):
        kept += (residual[k] - no_rise[k] >= bottom) | (residual[k] + no_fall[k] <= top)
    if not top > bottom or 32 * (count - kept) < count:
        return top, bottom, free, count
    for k in range(count):  # every one is copied, since a branch here could not be predicted
        r, rise, fall = residual[k], no_rise[k], no_fall[k]
        residual[at], no_rise[at], no_fall[at], work.entered[at] = r, rise, fall, work.entered[k]
        work.active[at], work.active_points[at] = work.active[k], work.active_points[k]
        at += (r - rise >= bottom) | (r + fall <= top)
    return top, bottom, free, kept


@subroutine
def choose(table: int, count: int, size: int, top: float, bottom: float, turn: float) -> int:
    """Fill `chosen` in ascending order for round number `turn`, and return how many it holds.

    Half of `size` is for the free variables that entered last, and the rest for the worst
    violators. Each part takes the scores above a threshold, which bisection finds in a few
    vectorised counts. Those that are taken have `entered` negative meanwhile.
    """
    work = workspace_at(table)
    entered, scores = work.entered, work.scores
    taken, gap = 0, top - bottom
    for part in range(3):
        values = entered if part == 0 else work.residual
        origin = 0.0 if part == 0 else bottom if part == 1 else top
        scale = 1 / (turn if part == 0 else gap if part == 1 else -gap)
        barrier = work.no_fall if part == 2 else work.no_rise
        second = work.no_rise if part == 1 else work.no_fall
        for k in range(count):
            score = (values[k] - origin) * scale - barrier[k] - second[k]
            scores[k] = score if entered[k] >= 0 else 0.0
        wanted, above = (size - taken) // (2 if part < 2 else 1), 0
        low, high = np.float32(0), np.float32(2)
        for _ in range(15):
            middle, found = (low + high) * np.float32(0.5), np.int32(0)
            for k in range(count):
                found = np.int32(found + (scores[k] > middle))
            if found > wanted:
                low = middle
            else:
                high, above = middle, int(found)
            if 32 * (wanted - above) <= wanted:
                break
        kept, stamp = (1.0, 0.0) if part == 0 else (0.0, turn)
        for k in range(count):
            entered[k] = -(kept * entered[k] + stamp) if scores[k] > high else entered[k]
        for k in range(count):  # near ties fill the part up
            if above == wanted:
                break
            if (scores[k] > low) & (scores[k] <= high):
                entered[k], above = -(kept * entered[k] + stamp), above + 1
        taken += above
    at = 0
    for k in range(count):
        work.chosen[at] = k
        at += entered[k] < 0
    for slot in range(taken):
        entered[work.chosen[slot]] *= -1
    return taken
