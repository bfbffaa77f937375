"""The inner loop of SMO, on a block whose matrix is at hand.

Pairs are chosen by the second-order rule of Fan, Chen and Lin (2005).
"""

from typing import Any

import numpy as np
from numba import types

from kernelkit.runtime.jit.compiler import compile_callback, instruction
from kernelkit.runtime.jit.pointers import pointer_to
from kernelkit.solvers.qp.smo.workspace import workspace_at

#: The float type of the loop, and its bytes. It is compiled with each.
real: Any = np.float64
width = 8

_INDEX_BITS = 2**11 - 1  # so a block has at most 2,048 variables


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


def _take_steps(
    table: int, size: int, padded: int, stride: int, most: int, goal: float, middle: float
) -> int:
    """Move pairs of the chosen variables until their gap is within `goal`, `most` times at most.

    The tile's rows are `stride` apart. Residuals are held relative to `middle`, to keep their
    digits. Leaves the new variables in `block_beta` and their residuals in `product`, and returns
    the number of steps.
    """
    work = workspace_at(table)
    beta, line, K = work.block_beta, stride * width, pointer_to(work.tile, real)
    residual = pointer_to(work.tile + padded * line, real)
    diagonal = pointer_to(work.tile + (padded + 1) * line, real)
    no_rise = pointer_to(work.tile + (padded + 2) * line, real)
    no_fall = pointer_to(work.tile + (padded + 3) * line, real)
    for k in range(padded):
        at, barrier = work.chosen[k], 0.0 if k < size else np.inf
        beta[k], residual[k] = work.beta[work.active[at]], work.residual[at] - middle
        no_rise[k], no_fall[k] = work.no_rise[at] + barrier, work.no_fall[at] + barrier
        diagonal[k] = K[k * stride + k]
    zero, least = real(0), _ranked(real(-np.inf), 0)
    resolution, tiny = (2e-7, 1e-30) if width == 4 else (1e-15, 1e-150)
    i = j = steps = 0
    length = 0.0
    while True:
        highest = lowest = least
        for k in range(padded):
            r = residual[k] - real(length) * (K[i * stride + k] - K[j * stride + k])
            residual[k] = r
            highest = max(highest, _ranked(r - no_rise[k], k))
            lowest = max(lowest, _ranked(-r - no_fall[k], k))
        i, j = highest & _INDEX_BITS, lowest & _INDEX_BITS
        top = residual[i] - no_rise[i]
        if steps == most or not top - residual[j] - no_fall[j] > goal:
            break
        own, best = diagonal[i], least
        floor = real(resolution * abs(own) + tiny)
        for k in range(padded):
            slope, cross = top - residual[k] - no_fall[k], K[i * stride + k]
            slope = slope if slope > zero else zero
            bend = (own - cross) + (diagonal[k] - cross)
            best = max(best, _ranked(slope * slope / (bend if bend > floor else floor), k))
        j = best & _INDEX_BITS if best > _INDEX_BITS else j
        upper, lower = (
            work.upper[work.active[work.chosen[i]]],
            work.lower[work.active[work.chosen[j]]],
        )
        room_i, room_j, cross = upper - beta[i], beta[j] - lower, K[i * stride + j]
        curvature = max((own - cross) + (diagonal[j] - cross), floor)
        length = min(np.float64(top - residual[j]) / curvature, min(room_i, room_j))
        reach = length * (1 + 1e-15)  # rooms that differ only by rounding are both used up
        raised = upper if reach >= room_i else min(beta[i] + length, upper)
        lowered = lower if reach >= room_j else max(beta[j] - length, lower)
        no_rise[i], no_fall[j] = 0 if raised < upper else np.inf, 0 if lowered > lower else np.inf
        no_fall[i] = 0 if raised > beta[i] else no_fall[i]
        no_rise[j] = 0 if lowered < beta[j] else no_rise[j]
        beta[i], beta[j], steps = raised, lowered, steps + 1
    for k in range(size):
        work.no_rise[work.chosen[k]], work.no_fall[work.chosen[k]] = no_rise[k], no_fall[k]
        work.product[k] = residual[k] + middle
    return steps


def compile_steps(dtype: Any) -> int:
    """The address of the loop for float32 or float64."""
    signature = "intp(intp, intp, intp, intp, intp, f8, f8)"
    return compile_callback(_take_steps, signature, real=dtype, width=np.dtype(dtype).itemsize)
