"""Selecting the working set from the active set."""

import math

import numpy as np

from kernelkit.runtime.jit.compiler import subroutine
from kernelkit.solvers.qp.smo.state import ActiveSet, WorkingSet
from kernelkit.tuning import (
    SMO_BISECTIONS,
    SMO_LARGEST_WORKING_SET,
    SMO_SELECTION_SLACK,
    SMO_USUAL_WORKING_SETS,
    SMO_WHOLE_UP_TO,
    SMO_WORKING_SET_PER_ROOT,
    SMO_WORKING_SET_UNIT,
)

_VECTOR = 16  # floats; a working set is padded to a multiple

#: No working set is larger than this.
LARGEST = int(SMO_WHOLE_UP_TO * SMO_LARGEST_WORKING_SET)

#: The marks in `selected`. NumPy integers: numba would compile a callee anew for each literal.
_STAYS, _ENTERS = np.int8(1), np.int8(2)


def longest_row(problem_size: int) -> int:
    """The most that a working set's `stride` can be."""
    return min(problem_size, LARGEST) + 2 * _VECTOR


@subroutine
def select_working_set(working: WorkingSet, active: ActiveSet, problem_size: int) -> None:
    """Set the working set's places and points. It is the whole active set, if that is small."""
    smallest, largest = SMO_USUAL_WORKING_SETS
    usual = min(max(SMO_WORKING_SET_PER_ROOT * int(math.sqrt(problem_size)), smallest), largest)
    units = (max(usual, active.free) + SMO_WORKING_SET_UNIT // 2) // SMO_WORKING_SET_UNIT
    wanted = min(units * SMO_WORKING_SET_UNIT, SMO_LARGEST_WORKING_SET)
    active.round += 1
    if active.size <= SMO_WHOLE_UP_TO * wanted:
        working.size = active.size
        for slot in range(active.size):
            working.places[slot] = slot
    else:
        _mark_candidates(active, wanted)
        _collect_marked(working, active)
    working.padded = (working.size + _VECTOR - 1) // _VECTOR * _VECTOR
    # At a power of two, a column of the block would hit the same few cache sets.
    working.stride = working.padded | _VECTOR
    for slot in range(working.padded):  # the padding repeats the last variable
        working.places[slot] = working.places[min(slot, working.size - 1)]
        working.points[slot] = active.points[working.places[slot]]


@subroutine
def _mark_candidates(active: ActiveSet, wanted: int) -> None:
    """Mark free variables that entered lately, and then the worst violators from both ends.

    The first get half of the room at most. Scores are up to 1, and only positive ones count.
    """
    scores, residual, selected = active.scores, active.residual, active.selected
    top, bottom = active.top, active.bottom
    per_round, per_gap = 1 / active.round, 1 / (top - bottom)
    for k in range(active.size):
        scores[k] = active.entered[k] * per_round - active.no_rise[k] - active.no_fall[k]
    wanted -= _mark_best(active, wanted // 2, _STAYS)
    for k in range(active.size):
        rising = (residual[k] - bottom) * per_gap - active.no_rise[k]
        scores[k] = 0.0 if selected[k] else rising
    wanted -= _mark_best(active, wanted // 2, _ENTERS)
    for k in range(active.size):
        falling = (top - residual[k]) * per_gap - active.no_fall[k]
        scores[k] = 0.0 if selected[k] else falling
    _mark_best(active, wanted, _ENTERS)


@subroutine
def _mark_best(active: ActiveSet, wanted: int, mark: np.int8) -> int:
    """Mark up to `wanted` variables with the highest scores, and count them.

    Bisection finds the threshold in a few vectorised counts, which is quicker than sorting.
    """
    scores, selected = active.scores, active.selected
    low, high = np.float32(0), np.float32(2)
    marked = 0  # the number of scores above `high`
    for _ in range(SMO_BISECTIONS):
        middle, above = (low + high) * np.float32(0.5), np.int32(0)
        for k in range(active.size):
            above = np.int32(above + (scores[k] > middle))
        if above > wanted:
            low = middle
        else:
            high, marked = middle, int(above)
        if wanted - marked <= SMO_SELECTION_SLACK * wanted:
            break
    for k in range(active.size):
        selected[k] = mark if scores[k] > high else selected[k]
    for k in range(active.size):  # near ties fill up the rest
        if marked == wanted:
            break
        if (scores[k] > low) & (scores[k] <= high):
            selected[k] = mark
            marked += 1
    return marked


@subroutine
def _collect_marked(working: WorkingSet, active: ActiveSet) -> None:
    """Make the marked variables the working set, and clear the marks."""
    size = 0
    for k in range(active.size):
        working.places[size] = k
        size += active.selected[k] != 0
    working.size = size
    for slot in range(size):
        k = working.places[slot]
        if active.selected[k] == _ENTERS:
            active.entered[k] = active.round
        active.selected[k] = 0
