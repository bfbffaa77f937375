"""The compiled inner loop of SMO, on a block whose matrix is at hand.

Pairs are chosen by the second-order rule of Fan, Chen and Lin (2005).
"""

from typing import Any

import numpy as np

from kernelkit.runtime.compiler import inlined, reinterpret, subroutine

#: Rough nanoseconds that a step takes for each variable in the block.
STEP_COST = 0.6

#: The rows of an array of variables. A block has three more, for scratch.
BETA, RESIDUAL, LOWER, UPPER = range(4)
BLOCK_ROWS = 7

LARGEST_BLOCK = 2**12
_INDEX_BITS = LARGEST_BLOCK - 1
_MAGNITUDE_BITS = 2**63 - 1


@inlined
def _key(score: float, index: int) -> Any:
    """An integer that sorts as `score` does, with `index` in its lowest bits.

    A search for the largest integer vectorises, and a search for a position does not.
    """
    bits = reinterpret(score, np.int64)
    return ((bits ^ ((bits >> 63) & _MAGNITUDE_BITS)) & ~_INDEX_BITS) | index


@subroutine
def take_steps(K: Any, block: Any, size: int, goal: float, most: int) -> int:
    """Move pairs until the KKT gap is within `goal`, `most` times at most, and count the steps.

    `block` has `BLOCK_ROWS` rows, of which the first `size` columns are used.
    """
    beta, residual, lower, upper = block[BETA], block[RESIDUAL], block[LOWER], block[UPPER]
    diagonal, cannot_rise, cannot_fall = block[4], block[5], block[6]
    for k in range(size):
        diagonal[k] = K[k, k]
        cannot_rise[k] = 0.0 if beta[k] < upper[k] else np.inf
        cannot_fall[k] = 0.0 if beta[k] > lower[k] else np.inf
    i = j = 0
    length = 0.0
    for step in range(most + 1):
        row_i, row_j = K[i], K[j]
        highest = lowest = -_MAGNITUDE_BITS
        for k in range(size):
            r = residual[k] - length * (row_i[k] - row_j[k])
            residual[k] = r
            highest = max(highest, _key(r - cannot_rise[k], k))
            lowest = max(lowest, _key(-r - cannot_fall[k], k))
        i, j = highest & _INDEX_BITS, lowest & _INDEX_BITS
        top = residual[i] - cannot_rise[i]
        if step == most or not top - residual[j] - cannot_fall[j] > goal:
            return step
        row_i, own, best = K[i], diagonal[i], 0
        floor = 1e-15 * abs(own) + 1e-150
        for k in range(size):
            slope = top - residual[k] - cannot_fall[k]
            slope = slope if slope > 0 else 0.0
            curvature = own + diagonal[k] - 2 * row_i[k]
            gain = slope * slope / (curvature if curvature > floor else floor)
            best = max(best, (reinterpret(gain, np.int64) & ~_INDEX_BITS) | k)
        j = best & _INDEX_BITS if best > _INDEX_BITS else j
        room_i, room_j = upper[i] - beta[i], beta[j] - lower[j]
        curvature = max(own + diagonal[j] - 2 * row_i[j], floor)
        length = min((top - residual[j]) / curvature, min(room_i, room_j))
        reach = length * (1 + 1e-15)  # rooms that differ only by rounding are both used up
        beta[i] = upper[i] if reach >= room_i else min(beta[i] + length, upper[i])
        beta[j] = lower[j] if reach >= room_j else max(beta[j] - length, lower[j])
        for k in (i, j):
            cannot_rise[k] = 0.0 if beta[k] < upper[k] else np.inf
            cannot_fall[k] = 0.0 if beta[k] > lower[k] else np.inf
    return most
