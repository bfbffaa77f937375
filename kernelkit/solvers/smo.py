"""Block SMO: pick a block of variables, solve it on its own square tile, update the rest.

The block scheme follows ThunderSVM (Wen, Shi, Li, He and Chen, 2018), and setting aside variables
that have settled on a bound follows Joachims (1999).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kernelkit.arrays import Floats, Indices
from kernelkit.gram.operator import Gram
from kernelkit.runtime.threads import checkpoint
from kernelkit.solvers.box import Box
from kernelkit.solvers.pair_steps import take_steps

BLOCK = 512
WHOLE_UP_TO = 700
INNER = 0.1
KEEP = 0.5
SHRINK = 0.0
_STEP_COST, _ROUND_COST = 0.7, 1e5  # nanoseconds: for each variable in a step; for a round
_STEPS_A_VARIABLE = 50


class Descent(NamedTuple):
    """The variables after a descent, its count of steps, and a rough time in nanoseconds."""

    beta: Floats
    steps: int
    work: float


def descend(
    gram: Gram, updates: Gram, box: Box, beta: Floats, residual: Floats, *, goal: float,
    blur: float, budget: float, on_gap: Callable[[float], None],
) -> Descent:  # fmt: skip
    """Improve `beta` until the KKT gap seems to be within `goal`, or the time `budget` is spent.

    It only seems so: variables set aside are not looked at again, and residuals are updated
    through `updates`, whose entries may be off by `blur`. The caller measures the true gap.
    """
    start, result = beta, beta.copy()
    active = np.arange(len(beta))
    beta, residual = beta.copy(), residual.copy()
    block = active[:0]
    steps, work, drift = 0, 0.0, 0.0
    while work < budget:
        checkpoint()
        rising = np.where(beta < box.upper, residual, -np.inf)
        falling = np.where(beta > box.lower, residual, np.inf)
        top, bottom = rising.max(), falling.min()
        on_gap(gap := top - bottom)
        if not gap > max(goal, 4 * blur * drift):
            break
        live = (rising >= bottom - SHRINK * gap) | (falling <= top + SHRINK * gap)
        if len(active) > WHOLE_UP_TO and np.count_nonzero(live) < 0.9 * len(active):
            kept = np.flatnonzero(live)
            block = np.searchsorted(kept, block[live[block]])
            active, beta, residual, box = active[kept], beta[kept], residual[kept], box.take(kept)
            rising, falling = rising[kept], falling[kept]
        whole = len(active) <= WHOLE_UP_TO
        block = np.arange(len(active)) if whole else _choose(rising, falling, block)
        points, moved = active[block], beta[block]
        inner_goal = goal if whole else max(0.9 * goal, INNER * gap)
        step_cost = len(block) * _STEP_COST + 50
        most = int(min(budget - work, 2e8) / step_cost) if whole else _STEPS_A_VARIABLE * len(block)
        own = residual[block]
        taken = take_steps(
            gram.block(points, points), moved, own, box.take(block), inner_goal, most + 1
        )
        changed = np.flatnonzero(moved != beta[block])
        change = (moved - beta[block])[changed]
        beta[block] = result[points] = moved
        steps += taken
        work += _ROUND_COST + taken * step_cost + len(block) ** 2 * gram.cost
        if not len(changed):
            break
        if whole:
            residual = own
            continue
        update = updates.matmul(change, active, points[changed])
        if not np.isfinite(update).all():
            break
        residual -= update
        work += len(active) * (len(changed) * updates.cost + 20)
        if blur:
            drift = float(np.linalg.norm(result - start))
    return Descent(result, steps, work)


def _choose(rising: Floats, falling: Floats, previous: Indices) -> Indices:
    """The worst violators in each direction, and the last block's free variables."""
    free = previous[rising[previous] == falling[previous]][: int(BLOCK * KEEP)]
    count = (BLOCK - len(free)) // 2
    highest = np.argpartition(rising, -count)[-count:]
    lowest = np.argpartition(falling, count)[:count]
    chosen = np.concatenate(
        [highest[rising[highest] > -np.inf], lowest[falling[lowest] < np.inf], free]
    )
    return chosen[np.sort(np.unique(chosen, return_index=True)[1])]
