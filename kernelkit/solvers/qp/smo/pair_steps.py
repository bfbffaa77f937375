"""The inner loop of SMO: raise one variable and lower another, within the working set.

Pairs are chosen by the second-order rule of Fan, Chen and Lin (2005), as in LIBSVM.
"""

from typing import Any

import numpy as np
from numba import types

from kernelkit.runtime.jit.compiler import ZERO, inlined, instruction
from kernelkit.solvers.qp.smo.state import Solver, WorkingSet
from kernelkit.solvers.qp.smo.working_set import LARGEST

#: The float type of the loop. It is compiled with each.
real: Any = np.float64

#: The bits that hold a place in the working set.
_INDEX_BITS = 2 ** LARGEST.bit_length() - 1


def take_steps(solver: Solver, goal: float, most_steps: int) -> int:
    """Move pairs until the working set's gap is within `goal`, and count the steps."""
    working = solver.working
    # Residuals are held relative to the middle of their range, to keep their digits.
    middle = solver.active.top / 2 + solver.active.bottom / 2
    _load(solver, middle)
    resolution, tiny = (2e-7, 1e-30) if solver.descent.is_float32 else (1e-15, 1e-150)
    i = j = steps = ZERO
    length = 0.0
    while True:
        i, j = _update_and_find_extremes(working, i, j, real(length), real)
        top = working.residual[i] - working.no_rise[i]
        if steps == most_steps or not top - working.residual[j] - working.no_fall[j] > goal:
            break
        # LIBSVM's τ: less curvature than this is rounding, or comes from an indefinite kernel.
        least_curvature = real(resolution * abs(working.diagonal[i]) + tiny)
        j = _best_partner(working, i, j, least_curvature, real)
        length = _move_pair(working, i, j, least_curvature)
        steps += 1
    _store(solver, middle)
    return int(steps)


@instruction
def _ranked(typing: Any, score: Any, index: Any) -> Any:
    """An integer of the float's width that sorts as `score` does, with `index` in its lowest bits.

    A search for the largest integer vectorises, and a search for a position does not.
    """
    integer = types.int32 if score.bitwidth == 32 else types.int64

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = context.get_value_type(integer)
        bits = builder.bitcast(args[0], kind)
        flips = builder.lshr(builder.ashr(bits, kind(score.bitwidth - 1)), kind(1))
        return builder.or_(builder.and_(builder.xor(bits, flips), kind(~_INDEX_BITS)), args[1])

    return integer(score, integer), emit


@inlined
def _update_and_find_extremes(
    working: WorkingSet, i: int, j: int, length: Any, real: Any
) -> tuple[int, int]:
    """Apply the last step to the residuals. In the same pass, find the most violating pair: the
    highest residual that can rise, and the lowest that can fall."""
    K, row_i, row_j = working.block, i * working.stride, j * working.stride
    highest = lowest = _ranked(real(-np.inf), 0)
    for k in range(working.padded):
        residual = working.residual[k] - length * (K[row_i + k] - K[row_j + k])
        working.residual[k] = residual
        highest = max(highest, _ranked(residual - working.no_rise[k], k))
        lowest = max(lowest, _ranked(-residual - working.no_fall[k], k))
    return highest & _INDEX_BITS, lowest & _INDEX_BITS


@inlined
def _best_partner(working: WorkingSet, i: int, lowest: int, least_curvature: Any, real: Any) -> int:
    """The variable that gains most by falling as i rises: slope² / curvature, ignoring bounds."""
    K, row_i, diagonal = working.block, i * working.stride, working.diagonal
    top, own, zero = working.residual[i], diagonal[i], real(0)
    best = _ranked(real(-np.inf), 0)
    for k in range(working.padded):
        slope = top - working.residual[k] - working.no_fall[k]
        slope = slope if slope > zero else zero
        curvature = (own - K[row_i + k]) + (diagonal[k] - K[row_i + k])
        curvature = curvature if curvature > least_curvature else least_curvature
        best = max(best, _ranked(slope * slope / curvature, k))
    return best & _INDEX_BITS if best > _INDEX_BITS else lowest  # every gain may underflow to 0


@inlined
def _move_pair(working: WorkingSet, i: int, j: int, least_curvature: Any) -> float:
    """Raise βᵢ and lower βⱼ, to the minimum on that line or to a bound. Returns by how much."""
    beta, no_rise, no_fall = working.beta, working.no_rise, working.no_fall
    upper, lower = working.upper[i], working.lower[j]
    room_i, room_j = upper - beta[i], beta[j] - lower
    cross = working.block[i * working.stride + j]
    curvature = max((working.diagonal[i] - cross) + (working.diagonal[j] - cross), least_curvature)
    slope = np.float64(working.residual[i] - working.residual[j])
    length: float = min(slope / curvature, min(room_i, room_j))
    reach = length * (1 + 1e-15)  # rooms that differ only by rounding are both used up
    raised = upper if reach >= room_i else min(beta[i] + length, upper)
    lowered = lower if reach >= room_j else max(beta[j] - length, lower)
    no_rise[i] = 0 if raised < upper else np.inf
    no_fall[j] = 0 if lowered > lower else np.inf
    no_fall[i] = 0 if raised > beta[i] else no_fall[i]
    no_rise[j] = 0 if lowered < beta[j] else no_rise[j]
    beta[i], beta[j] = raised, lowered
    return length


@inlined
def _load(solver: Solver, middle: float) -> None:
    variables, active, working = solver.variables, solver.active, solver.working
    for slot in range(working.padded):
        place = working.places[slot]
        k = active.variables[place]
        padding = 0.0 if slot < working.size else np.inf
        working.beta[slot] = variables.beta[k]
        working.lower[slot] = variables.lower[k]
        working.upper[slot] = variables.upper[k]
        working.residual[slot] = active.residual[place] - middle
        working.no_rise[slot] = active.no_rise[place] + padding
        working.no_fall[slot] = active.no_fall[place] + padding
        working.diagonal[slot] = working.block[slot * working.stride + slot]


@inlined
def _store(solver: Solver, middle: float) -> None:
    active, working = solver.active, solver.working
    for slot in range(working.size):
        active.no_rise[working.places[slot]] = working.no_rise[slot]
        active.no_fall[working.places[slot]] = working.no_fall[slot]
        if working.size == active.size:  # otherwise one product updates all residuals
            active.residual[slot] = working.residual[slot] + middle
