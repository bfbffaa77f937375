"""The active set: the variables that a descent starts with, and shrinking (Joachims, 1999)."""

from typing import Any

import numpy as np

from kernelkit.runtime.jit.compiler import inlined, reinterpret, subroutine
from kernelkit.solvers.qp.smo.state import ActiveSet, Variables
from kernelkit.tuning import SMO_SAMPLE_PERIOD, SMO_SHRINK_FROM_SHARE

#: The stages. A large problem is first solved loosely on a sample, then on the variables that are
#: free or violate the optimality conditions at that answer, and from then on with all of them.
SAMPLE, VIOLATORS, EVERYTHING = range(3)


@subroutine
def activate(active: ActiveSet, variables: Variables, stage: int, intercept: float) -> None:
    """Make a stage's variables the active ones."""
    size = 0
    for k in range(variables.size):  # each is written, and kept only if `size` then moves on
        residual = variables.residual[k]
        can_rise = variables.beta[k] < variables.upper[k]
        can_fall = variables.beta[k] > variables.lower[k]
        active.variables[size] = k
        active.points[size] = variables.points[k]
        active.residual[size] = residual
        active.no_rise[size] = 0.0 if can_rise else np.inf
        active.no_fall[size] = 0.0 if can_fall else np.inf
        active.entered[size] = active.selected[size] = 0
        if stage == SAMPLE:
            size += k % SMO_SAMPLE_PERIOD < 2  # two neighbours, which in SVR belong to one row
        elif stage == VIOLATORS:
            size += (can_rise & (residual >= intercept)) | (can_fall & (residual <= intercept))
        else:
            size += 1
    active.size = size
    active.round = 0


@inlined
def _sortable(bits: Any) -> Any:
    """Turns a float's bits into an integer that sorts as the float does, and back.

    A search for the largest integer vectorises, and one for the largest float does not.
    """
    return bits ^ ((bits >> 63) & (2**63 - 1))


@subroutine
def find_extremes(active: ActiveSet) -> None:
    """Set `top`, `bottom` and `free`. After an overflow, `top` is NaN."""
    residual, no_rise, no_fall = active.residual, active.no_rise, active.no_fall
    highest = lowest = _sortable(reinterpret(-np.inf, np.int64))
    free = overflows = 0
    for k in range(active.size):
        highest = max(highest, _sortable(reinterpret(residual[k] - no_rise[k], np.int64)))
        lowest = max(lowest, _sortable(reinterpret(-residual[k] - no_fall[k], np.int64)))
        free += no_rise[k] + no_fall[k] == 0
        overflows += not abs(residual[k]) < np.inf
    active.top = np.nan if overflows else reinterpret(_sortable(highest), np.float64)
    active.bottom = -reinterpret(_sortable(lowest), np.float64)
    active.free = free


@subroutine
def shrink(active: ActiveSet) -> None:
    """Drop the variables that can't be half of a violating pair, if they are many."""
    residual, no_rise, no_fall = active.residual, active.no_rise, active.no_fall
    top, bottom = active.top, active.bottom
    kept = 0
    for k in range(active.size):
        kept += (residual[k] - no_rise[k] >= bottom) | (residual[k] + no_fall[k] <= top)
    if not top > bottom or active.size - kept < SMO_SHRINK_FROM_SHARE * active.size:
        return
    size = 0
    for k in range(active.size):  # each is copied, since a branch here could not be predicted
        keep = (residual[k] - no_rise[k] >= bottom) | (residual[k] + no_fall[k] <= top)
        active.variables[size] = active.variables[k]
        active.points[size] = active.points[k]
        active.entered[size] = active.entered[k]
        residual[size], no_rise[size], no_fall[size] = residual[k], no_rise[k], no_fall[k]
        size += keep
    active.size = size
