"""Block SMO: pick a block of variables, solve it on its own square tile, update the rest.

The block scheme follows ThunderSVM (Wen, Shi, Li, He and Chen, 2018), and setting aside variables
that have settled on a bound follows Joachims (1999).
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from kernelkit.arrays import Floats
from kernelkit.gram.operator import Gram
from kernelkit.runtime.threads import checkpoint
from kernelkit.solvers.active_set import ActiveSet
from kernelkit.solvers.box import Box
from kernelkit.solvers.pair_steps import STEP_COST

# Not powers of two: the columns of such a tile would all fall into the same few cache sets.
_SMALLEST_BLOCK, _USUAL_BLOCK, _LARGEST_BLOCK = 120, 504, 1000
_INNER_SHARE = 0.1  # of the gap; solving a block further is undone by the next one
_ROUND_COST = 1e5  # nanoseconds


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
    active = ActiveSet(beta, residual, box)
    usual = min(max(3 * math.isqrt(len(beta)), _SMALLEST_BLOCK), _USUAL_BLOCK)
    steps, work = 0, 0.0
    while work < budget:
        checkpoint()
        gap, free, distance = active.survey()
        on_gap(gap)
        if not gap > max(goal, 4 * blur * distance):
            break
        size = min(max(usual, free), _LARGEST_BLOCK)
        whole = len(active) <= 1.5 * size
        points = active.choose(len(active) if whole else size)
        inner_goal = goal if whole else max(0.9 * goal, _INNER_SHARE * gap)
        most = (100 if whole else 20) * len(points)
        taken, moved, change = active.solve(gram.block(points, points), inner_goal, most)
        steps += taken
        work += _ROUND_COST + len(points) * (taken * STEP_COST + len(points) * gram.cost)
        if not len(moved):
            break
        if not whole:
            active.lower_residuals(updates.matmul(change, active.points, moved))
            work += len(active) * (len(moved) * updates.cost + 10)
    return Descent(active.beta, steps, work)
