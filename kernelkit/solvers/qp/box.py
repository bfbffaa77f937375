"""The quadratic program behind every support vector machine, and its optimality conditions.

    minimise ½βᵀKβ − tᵀβ   subject to   lower ≤ β ≤ upper,   Σβ fixed

For classification β = yα and t = y. With the residual r = t − Kβ, a point is optimal when some
b has r ≤ b wherever β can rise and r ≥ b wherever β can fall. That b is the intercept.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from kernelkit.arrays import Floats, Indices
from kernelkit.runtime.jit.compiler import compile_function, subroutine


class Box(NamedTuple):
    """The bounds on the variables."""

    lower: Floats
    upper: Floats

    @classmethod
    def up_to(cls, bounds: Floats) -> "Box":
        """The box between 0 and `bounds`, which may have either sign."""
        return cls(np.minimum(bounds, 0), np.maximum(bounds, 0))

    def take(self, indices: Indices | slice) -> "Box":
        """The bounds of some variables."""
        return Box(self.lower[indices], self.upper[indices])

    def feasible(self, beta: Floats, total: float) -> Floats:
        """A point in the box near `beta` that sums to `total`. Free variables move first."""
        beta = beta.clip(self.lower, self.upper)
        for movable in ((beta > self.lower) & (beta < self.upper), beta != 0, True):
            missing = total - beta.sum()
            if abs(missing) <= 1e-14 * np.abs(beta).sum():
                break
            room = ((self.upper if missing > 0 else self.lower) - beta) * movable
            if room.any():
                beta = (beta + room * min(1.0, missing / room.sum())).clip(self.lower, self.upper)
        return beta

    def snap(self, beta: Floats, pull: Floats, curvature: Floats, total: float) -> Floats:
        """Finish an interior point: put variables on the bounds that `pull` = r − b drives to."""
        reach = pull / (np.abs(curvature) + 1 / (self.upper - self.lower))
        snapped = np.where(beta - self.lower <= -reach, self.lower, beta)
        return self.feasible(np.where(self.upper - beta <= reach, self.upper, snapped), total)


class Measures(NamedTuple):
    """What a feasible point's residual says about it.

    Attributes
    ----------
    gap : the KKT gap, by which the least b allowed exceeds the greatest
    noise : how far rounding in the kernel's entries leaves the gap uncertain
    intercept : the mean residual of the free variables or, with none, the middle of b's interval
    objective : ½βᵀKβ − tᵀβ
    """

    gap: float
    noise: float
    intercept: float
    objective: float


@subroutine
def measure_point(
    beta: Any, residual: Any, targets: Any, lower: Any, upper: Any, rounding: Any, size: int
) -> tuple[float, float, float, float]:
    """The fields of `Measures`."""
    least = loosely_least = -np.inf
    greatest = loosely_greatest = np.inf
    largest = roughest = spread = free_sum = free_weight = 0.0
    for k in range(size):
        largest, roughest = max(largest, abs(beta[k])), max(roughest, rounding[k])
    for k in range(size):
        r, width = residual[k], upper[k] - lower[k]
        least = max(least, r) if beta[k] < upper[k] else least
        greatest = min(greatest, r) if beta[k] > lower[k] else greatest
        # A variable that only rounding keeps from its bound says nothing about b.
        margin = 1e-12 * min(width, largest)
        can_rise, can_fall = beta[k] < upper[k] - margin, beta[k] > lower[k] + margin
        loosely_least = max(loosely_least, r) if can_rise else loosely_least
        loosely_greatest = min(loosely_greatest, r) if can_fall else loosely_greatest
        if can_rise and can_fall:
            free_sum, free_weight = free_sum + width * r, free_weight + width
        spread += rounding[k] * beta[k] * roughest * beta[k]
    if free_weight:
        b = free_sum / free_weight
    elif abs(loosely_least + loosely_greatest) < np.inf:
        b = (loosely_least + loosely_greatest) / 2
    else:
        b = loosely_least if loosely_greatest == np.inf else loosely_greatest
    twice_objective = total = 0.0
    for k in range(size):
        twice_objective -= beta[k] * (targets[k] + (residual[k] - b))  # r − b cancels less
        total += beta[k]
    return least - greatest, math.sqrt(spread), b, (twice_objective - b * total) / 2


def measure(
    beta: Floats, residual: Floats, targets: Floats, box: Box, rounding: Floats
) -> Measures:
    """Measure a feasible point, given its residual and the Gram operator's `rounding()`."""
    compiled = compile_function(measure_point, "UniTuple(f8, 4)(" + "f8[::1], " * 6 + "intp)")
    return Measures(*compiled(beta, residual, targets, *box, rounding, len(beta)))


@register_jitable  # type: ignore[untyped-decorator]
def goal_for(tol: float, noise: float) -> float:
    """The gap to aim for, so that it meets `tol` together with the noise if it can."""
    return max(tol - noise, max(tol, noise) / 8)
