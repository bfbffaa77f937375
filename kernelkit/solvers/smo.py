"""Block SMO: pick a block of variables, solve it on its own square tile, update the rest.

The block scheme follows ThunderSVM (Wen, Shi, Li, He and Chen, 2018), and setting aside variables
that have settled on a bound follows Joachims (1999).
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kernelkit.arrays import Floats
from kernelkit.gram.operator import Gram
from kernelkit.runtime.threads import checkpoint
from kernelkit.solvers.active_set import ActiveSet
from kernelkit.solvers.box import Box
from kernelkit.solvers.pair_steps import STEP_COST

P = dict(a=2.0, lo=128, hi=512, inner=0.1, whole=1.5, shrink=0.0, free=1.0, top=1024, sv=20)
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
    size = int(np.clip(P["a"] * math.sqrt(len(beta)) * 2, P["lo"], P["hi"]))
    steps, work = 0, 0.0
    while work < budget:
        checkpoint()
        gap, free, distance = active.survey(P["shrink"])
        on_gap(gap)
        if not gap > max(goal, 4 * blur * distance):
            break
        wanted = int(min(max(size, P["free"] * free), P["top"]))
        whole = len(active) <= P["whole"] * wanted
        points = active.choose(len(active) if whole else wanted)
        inner_goal = goal if whole else max(0.9 * goal, P["inner"] * gap)
        most = (200 if whole else P["sv"]) * len(points)
        taken, moved, change = active.solve(gram.block(points, points), inner_goal, most)
        steps += taken
        work += _ROUND_COST + len(points) * (taken * STEP_COST + len(points) * gram.cost)
        if not len(moved):
            break
        if not whole:
            active.lower_residuals(updates.matmul(change, active.points, moved))
            work += len(active) * (len(moved) * updates.cost + 10)
    return Descent(active.beta, steps, work)
